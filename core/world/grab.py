"""A simulation that runs on without end while its animation holds still, and that a hand can drag.

The hand is an attachment, like a ragdoll's pin: it draws a place on a body along, with a force that
is bounded, so that pulling against pins or colliders does no harm.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Array, Points
from ..geometry.weld import diagonal
from ..model.attachment import Attachment, Side
from ..model.scene import Scene, object_name
from ..model.source import Sample, Source
from ..model.tracks import Tracks
from ..settings.joint import JointSettings
from ..settings.timing import NEVER

_NAME = "\0hand"
_STRENGTH = 8.0  # The hand's greatest force, in weights of the body.
_RADIUS = 0.05  # Of what it holds, in sizes of the body.
_REACH = 0.1  # In sizes of a body: how far a ray may miss it.
_DEPTH_WEIGHT = 0.1  # How much a nearer point may miss the ray by more, for each metre.


class Hand:
    """The `Source` of such a simulation. Set its `target`, and to let go, `is_closed`."""

    def __init__(self, source: Source) -> None:
        self.target, self.is_closed = np.zeros(3), False
        self.samples: dict[int, Sample] = {}  # The first frame's, for each stage.
        self._source = source

    def endless(self, scene: Scene, body: str = "", size: float = 0.0) -> Scene:
        """The scene to simulate, in which it holds the part of a body that is at its target."""
        stages = []
        for stage in scene.stages:
            held = [self._on(body, size) for each in stage.bodies if each.name == body]
            stages.append(replace(stage, explosions=(), attachments=(*stage.attachments, *held)))
        self.is_closed = bool(body)
        return replace(scene, stages=tuple(stages), frame_count=NEVER, changing_gravity=None)

    def _on(self, body: str, size: float) -> Attachment:
        sides = Side(object_name(body), self.target), Side("", self.target)
        settings = JointSettings(type="BALL", radius=_RADIUS * size)
        return Attachment(_NAME, sides, self._frames(), settings, is_pin=True)

    def _frames(self) -> Array:
        return np.tile(np.vstack([np.eye(3), self.target]), (2, 1, 1))

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        if earlier or stage not in self.samples:
            self.samples[stage] = self._source.read(stage, 0, earlier)
        controls = np.array([0.0, _STRENGTH, 0.0, self.is_closed])
        own = {(_NAME, "frames"): self._frames(), (_NAME, "controls"): controls}
        return {**self.samples[stage], **own}


def picked(points: Points, origin: Array, direction: Array) -> tuple[float, Array] | None:
    """The point that a ray means, with a score that is lower for a better one, or None.

    direction: a unit vector, or zero for the point that is nearest to the origin.
    """
    depths = (points - origin) @ direction
    misses = np.linalg.norm(points - origin - np.outer(depths, direction), axis=1)
    scores = np.where(misses <= _REACH * diagonal(points), misses + _DEPTH_WEIGHT * depths, np.inf)
    best = scores.argmin()
    return (float(scores[best]), points[best]) if np.isfinite(scores[best]) else None
