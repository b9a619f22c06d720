"""Measuring the space that each body takes up during a whole simulation."""

import math
from collections import defaultdict

import numpy as np

from ..arrays import Array
from ..geometry.aabbs import NOWHERE, aabbs_widened, merged, whole
from ..model.scene import Scene, TrackCollider
from ..model.source import DURATION, Sample, Source
from ..model.tracks import Frame, Tracks
from .kinds import KINDS

# A later stage, or a kind outside the world's broad phase, may meet a body from some way off. So an
# extent is widened by this many of its longest moves between frames, and by its kind's reach.
_MARGIN_MOVES = 3.0
_MAX_WAITING_AABBS = 2000  # For each body. They take 100 kB.


class Extents:
    """Give it to `simulate` as the source, and `add` each frame.

    Bodies whose extents do not overlap cannot have changed each other's motion. That does not hold
    for a loop or a pre-roll, whose frames are not all put out, or for a scene of one body that is
    not `is_partial`.
    """

    def __init__(self, scene: Scene, source: Source) -> None:
        self._scene, self._source = scene, source
        self._frame_time = scene.frame_time  # The longest so far.
        self._samples: dict[tuple[int, int], Sample] = {}
        # By each body's name: its AABBs on the frames that are yet to be reduced, with the longest
        # move of a collider on each.
        self._waiting: defaultdict[str, list[tuple[Array, float]]] = defaultdict(list)
        # Likewise: its AABB on the last reduced frame, and over all of those; its longest move;
        # and its reach in metres.
        self._last: dict[str, Array] = {}
        self._unions: dict[str, Array] = {}
        self._moves: dict[str, float] = {}
        self._reaches: dict[str, float] = {}
        self._kinds = {e.name: KINDS[e.kind] for stage in scene.stages for e in stage.bodies}
        self._sweeps = np.tile(NOWHERE, (len(self._kinds), 1, 1))  # The unions of `Frame.sweeps`.

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        sample = self._samples[stage, frame] = self._source.read(stage, frame, earlier)
        self._frame_time = max(self._frame_time, *sample.get(DURATION, [0.0]))
        return sample

    def add(self, frame: Frame) -> None:
        if frame.sweeps:
            self._sweeps = merged(self._sweeps, np.concatenate(frame.sweeps))
        for index, stage in enumerate(self._scene.stages if frame.number >= 0 else ()):
            sample = self._samples[index, frame.number]
            before = self._samples.pop((index, frame.number - 1), sample)
            fixed = (each.name for each in stage.colliders if not isinstance(each, TrackCollider))
            moves = (_move(before[name, "surface"], sample[name, "surface"]) for name in fixed)
            move = max(moves, default=0.0)
            for body in stage.bodies:
                aabbs = body.aabbs(frame.tracks[body.name], body.animation(sample, frame.tracks))
                (waiting := self._waiting[body.name]).append((aabbs, move))
                if len(waiting) * len(aabbs) > _MAX_WAITING_AABBS:
                    self._reduce(body.name)

    @property
    def aabbs(self) -> dict[str, Array]:
        """By each body's name, the (1, 2, 3) extent of the frames so far."""
        for name in list(self._waiting):
            self._reduce(name)
        margins = {name: self._reaches[name] + _MARGIN_MOVES * e for name, e in self._moves.items()}
        return {
            name: merged(aabbs_widened(self._unions[name], margins[name]), sweep[None])
            for name, sweep in zip(self._kinds, self._sweeps, strict=True)
            if name in margins
        }

    def _reduce(self, name: str) -> None:
        """Take in a body's waiting frames. Many at once cost hardly more than one."""
        parts, moves = zip(*self._waiting.pop(name), strict=True)
        aabbs = np.concatenate(whole(np.array(parts)))
        if name not in self._last:
            self._last[name] = self._unions[name] = aabbs[:1]
            self._reaches[name] = self._kinds[name].reach * _move(parts[0][:, 0], parts[0][:, 1])
        path = np.concatenate([self._last[name], aabbs])
        is_finite = np.isfinite(path).all(axis=(1, 2))
        is_move = is_finite[:-1] & is_finite[1:]
        longest = max(*moves, _move(path[:-1][is_move], path[1:][is_move]))
        fall = math.hypot(*self._scene.strongest_gravity()) * self._frame_time**2
        self._moves[name] = max(self._moves.get(name, 0.0), longest + fall)
        self._last[name], self._unions[name] = aabbs[-1:], merged(self._unions[name], whole(aabbs))


def _move(start: Array, end: Array) -> float:
    """The largest change of any coordinate, or 0 if one is infinite, or has come or gone."""
    if start is end or start.shape != end.shape or not np.isfinite([start, end]).all():
        return 0.0
    return float(abs(end - start).max(initial=0.0))
