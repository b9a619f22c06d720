"""Measuring the space that each body takes up during a whole simulation."""

import math

import numpy as np

from ..arrays import Array
from ..geometry.aabbs import merged, whole
from ..model.scene import Scene, TrackCollider
from ..model.source import Sample, Source
from ..model.tracks import Frame, Tracks

# The world lets systems share their steps if they could meet within a frame, at twice their speed
# or that of the fastest collider. An extent is widened by more than that: by this many of the
# longest moves from frame to frame, and by this fraction of the body's size for moves in between.
_MARGIN_MOVES, _MARGIN_SIZES = 3.0, 0.1


class Extents:
    """Give it to `simulate` as the source, and `add` each frame.

    Bodies whose extents do not overlap cannot have changed each other's motion. That does not hold
    for a loop or a pre-roll, whose frames are not all put out.
    """

    def __init__(self, scene: Scene, source: Source) -> None:
        self._scene, self._source = scene, source
        self._samples: dict[tuple[int, int], Sample] = {}
        # By each body's name: its AABB on the last frame, over all frames, and its margin.
        self._last: dict[str, Array] = {}
        self._unions: dict[str, Array] = {}
        self._margins: dict[str, float] = {}

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        sample = self._samples[stage, frame] = self._source.read(stage, frame, earlier)
        return sample

    def add(self, frame: Frame) -> None:
        fall = math.hypot(*self._scene.gravity) * self._scene.frame_time**2
        for index, stage in enumerate(self._scene.stages if frame.number >= 0 else ()):
            sample = self._samples[index, frame.number]
            before = self._samples.pop((index, frame.number - 1), sample)
            fixed = (each.name for each in stage.colliders if not isinstance(each, TrackCollider))
            moves = [_move(before[name, "surface"], sample[name, "surface"]) for name in fixed]
            for body in stage.bodies:
                name, own = body.name, body.animation(sample, frame.tracks)
                aabb = whole(body.aabbs(frame.tracks[name], own))
                if name not in self._last:
                    size = _move(aabb[0, 0], aabb[0, 1])
                    self._last[name] = self._unions[name] = aabb
                    self._margins[name] = _MARGIN_SIZES * size
                margin = _MARGIN_MOVES * (max([*moves, _move(self._last[name], aabb)]) + fall)
                self._margins[name] = max(self._margins[name], margin)
                self._last[name], self._unions[name] = aabb, merged(self._unions[name], aabb)

    @property
    def aabbs(self) -> dict[str, Array]:
        """By each body's name, the (1, 2, 3) extent of the frames so far."""
        signs = np.array([[-1.0], [1.0]])
        return {name: aabb + self._margins[name] * signs for name, aabb in self._unions.items()}


def _move(start: Array, end: Array) -> float:
    """The largest change of any coordinate, or 0 if one is infinite."""
    if start is end or not (np.isfinite(start).all() and np.isfinite(end).all()):
        return 0.0
    return float(abs(end - start).max(initial=0.0))
