"""Choosing the lap of a simulation that repeats best, and closing its seam.

The end of the chosen lap is cross-faded into the end of the lap before it. That one ended where the
chosen lap begins, so the motion runs smoothly through the seam, and pinned points stay pinned.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..geometry.normals import unit_rows
from ..geometry.transforms import bone_rotations, compose, transform_points
from ..geometry.weld import diagonal
from ..model.scene import Body
from ..model.tracks import Note, Track, Tracks, VertexTrack
from ..numerics.rotations import axes_of_rotation_vectors, rotation_vectors_of
from .cycle import IDENTITY, Cycle, repeated

# The names of the fields of tracks, by how a root motion acts on them.
_TRANSFORMS, _POINTS, _VECTORS = {"transforms", "frames"}, {"points"}, {"offsets", "leanings"}

# A gap is the difference between two successive laps, as a fraction of the body's size.
_CONVERGED_GAP = 2e-5  # Below this the motion repeats, and no more laps are run.
_WARNING_GAP = 0.25  # Above this the cross-fade would show, and the artist is warned.
# In seconds. A blend of two different motions is smaller than either, so the fade is kept short.
_MAX_FADE_TIME = 1.0
_MAX_IDLE_LAPS = 4  # The search ends after this many laps without gain, as when a flag flutters.
_MAX_TIME = 30.0  # In simulated seconds. It bounds the cost of a motion that settles slowly.


class Laps:
    """It takes the frames of lap after lap, without their root motion, and keeps the best lap."""

    def __init__(self, cycle: Cycle, bodies: Sequence[Body], frame_time: float) -> None:
        self._cycle, self._length, self._frame_time = cycle, cycle.length, frame_time
        self._root_motions = {body.name: cycle.root_motion_of(body) for body in bodies}
        self._sizes = {body.name: cycle.size_of(body) for body in bodies}
        self._fade = min(max(round(_MAX_FADE_TIME / frame_time), 4), cycle.length)  # In frames.
        self._lap: list[Tracks] = []  # The frames of the current lap so far.
        self._previous: list[Tracks] = []  # The last lap's fading frames, and this one's first.
        self._count = self._idle = 0
        # The best lap's gap for each body, its score, and its frames. The last repeats the first.
        self._gaps = {"": math.inf}
        self._score = math.inf
        self._best: list[Tracks] = []

    def add(self, tracks: Tracks) -> bool:
        """Take the next frame. Returns whether further laps would be of no use."""
        self._lap.append(self._shifted(tracks, -self._count))
        if len(self._lap) <= self._length:
            return False
        if self._previous:
            self._score_lap()
        self._previous, self._lap = self._lap[-1 - self._fade :], [self._shifted(self._lap[-1], -1)]
        self._count += 1
        is_late = self._count * self._length * self._frame_time >= _MAX_TIME
        has_converged = max(self._gaps.values()) < _CONVERGED_GAP
        return bool(self._best) and (has_converged or self._idle >= _MAX_IDLE_LAPS or is_late)

    def loop(self) -> list[Tracks]:
        """The frames of the finished loop. The last is the first, moved by the root motion."""
        for name, track in self._best[0].items():
            if isinstance(track, VertexTrack) and self._length > 2:
                self._best[0][name] = VertexTrack(track.offsets + self._seam_correction(name))
        return [*self._best[:-1], self._shifted(self._best[0], 1)]

    def _seam_correction(self, name: str) -> Array:
        """The (n, 3) shift of the first frame's vertices that smooths the seam.

        A jolt on the seam looks like a fault, even if it belongs to the motion. So a vertex is
        shifted if its acceleration there is greater than any on the other frames.
        """
        offsets = [each[name][0] for each in (self._shifted(self._best[-2], -1), *self._best)]
        cage = self._cycle.read(0, self._length - 1, {})[name, "cage"]
        cages = [transform_points(repeated(self._root_motions[name], -1), cage)]
        cages += (self._cycle.read(0, frame, {})[name, "cage"] for frame in range(self._length + 1))
        own = _acceleration(offsets, 1)
        inner = range(2, len(cages) - 1)
        others = (_acceleration(cages, frame) + _acceleration(offsets, frame) for frame in inner)
        inside, seam = max(_lengths(each).max() for each in others), _acceleration(cages, 1) + own
        # Only the simulation's own part of the jolt is removed, so pinned vertices do not move.
        shifts = np.clip(_lengths(seam) - 0.98 * inside, 0.0, _lengths(own) / 2.0)
        return (unit_rows(seam) * shifts[:, None]).astype(np.float32)

    def notes(self) -> tuple[Note, ...]:
        """Warnings about the bodies whose best lap still differs much from the one before."""
        remedy = "Pin it, give it more damping, or bake a longer range"
        return tuple(
            Note(name, f"it never came to repeat, so its loop blends over {gap:.0%} of it", remedy)
            for name, gap in self._gaps.items()
            if gap > _WARNING_GAP
        )

    def _score_lap(self) -> None:
        """Score the lap that has just ended. If it is the best so far, cross-fade and keep it."""
        pairs = list(zip(self._lap[-1 - self._fade :], self._previous, strict=True))
        gaps = {
            name: max(_gap(now[name], then[name], size) for now, then in pairs)
            for name, size in self._sizes.items()
        }
        # Of two laps with the same gap, the smoother one is better: the other may hold a snag.
        jolts = (
            _rms(_acceleration([each[name][0] for each in self._lap[frame - 1 : frame + 2]], 1))
            / size
            for name, size in self._sizes.items()
            if size and isinstance(self._lap[0][name], VertexTrack)
            for frame in range(1, self._length)
        )
        worst = max(gaps.values())
        score = worst + min(max(jolts, default=0.0), worst)
        self._idle = 0 if score < 0.95 * self._score else self._idle + 1
        if score < self._score or not self._best:
            times = np.linspace(0.0, 1.0, self._fade + 1)[1:-1]
            faded = [
                {name: _blended(now[name], then[name], s * s * (3.0 - 2.0 * s)) for name in now}
                for s, (now, then) in zip(times, pairs[1:-1], strict=True)
            ]
            self._gaps, self._score = gaps, score
            self._best = [*self._lap[: -self._fade], *faded, self._shifted(self._lap[0], 1)]

    def _shifted(self, tracks: Tracks, laps: int) -> Tracks:
        """The tracks, moved by the root motion of so many laps."""
        shifted = dict(tracks)
        for name, track in tracks.items():
            if (motion := self._root_motions[name]) is not IDENTITY:
                shifted[name] = _transformed(track, repeated(motion, laps))
        return shifted


def _transformed(track: Track, motion: Array) -> Track:
    def field(name: str, values: Array) -> Array:
        if name in _TRANSFORMS:
            return compose(motion, values)
        if name in _POINTS | _VECTORS:
            linear = np.vstack([motion[:3], motion[3] * (name in _POINTS)])
            return transform_points(linear, values).astype(values.dtype)
        return values

    return track._make(map(field, track._fields, track))


def _blended(start: Track, end: Track, weight: float) -> Track:
    def field(name: str, a: Array, b: Array) -> Array:
        if name in _TRANSFORMS:
            return _blended_transforms(a, b, weight)
        return (a + weight * (b - a)).astype(a.dtype) if name in _POINTS | _VECTORS else a

    return start._make(map(field, start._fields, start, end))


def _blended_transforms(a: Array, b: Array, weight: float) -> Array:
    """Interpolate (n, 4, 3) transforms by rotating them, since a linear blend would shrink them."""
    rotations = rotation_vectors_of(bone_rotations(a).swapaxes(-1, -2) @ bone_rotations(b))
    axes, result = a[:, :3], a + weight * (b - a)
    stretch = b[:, :3] @ axes_of_rotation_vectors(-rotations) - axes
    result[:, :3] = (axes + weight * stretch) @ axes_of_rotation_vectors(weight * rotations)
    return result


def _acceleration(frames: Sequence[Array], frame: int) -> Array:
    """The second difference of (n, 3) positions on a frame."""
    return frames[frame - 1] - 2.0 * frames[frame] + frames[frame + 1]


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("vi,vi->v", vectors, vectors))


def _rms(vectors: Array) -> float:
    return float(np.sqrt(np.einsum("vi,vi->", vectors, vectors) / len(vectors)))


def _gap(a: Track, b: Track, size: float) -> float:
    """The difference between two tracks, as a fraction of the body's size.

    A rotation counts by how far it moves a point at a tenth of that size.
    """
    name, first, second = a._fields[0], a[0], b[0]
    if not len(first):
        return 0.0
    angle = 0.0
    if name in _TRANSFORMS:
        angle = 0.1 * abs(bone_rotations(first) - bone_rotations(second)).max()
        first, second = first[:, 3], second[:, 3]
    size = size if name in _VECTORS else max(size, diagonal(first))
    return float(max(angle, _rms(first - second) / (size or 1.0)))
