"""Ropes and hair of an earlier stage, as a collider."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Flags, Points, Triangles
from ..geometry.normals import unit_rows
from ..model.scene import TrackCollider
from ..model.source import Span


@dataclass(frozen=True, eq=False)
class TubeCollider(TrackCollider):
    """An open prism round each segment of some lines."""

    radius: float
    sides: int
    rows: Array  # Which of a track's points it uses.
    tips: Flags  # For each of those, whether it ends a line. A track's "gaps" are further ends.

    is_closed = False

    def channels(self, track: Any) -> dict[str, Array]:
        gaps = self.tips | track.gaps[self.rows] if hasattr(track, "gaps") else self.tips
        return {"surface": track.points[self.rows], "gaps": gaps.astype(float)}

    def padding(self, span: Span) -> float:
        return self.radius

    def segments(self) -> Triangles:
        """Its lines as they begin. A segment is a triangle that repeats its last corner."""
        return (np.flatnonzero(~self.tips)[:, None] + (0, 1, 1)).astype(np.int32)

    def mesh(self, span: Span) -> tuple[Points, Points, Triangles]:
        pairs = np.flatnonzero(span.end[self.name, "gaps"] == 0.0)[:, None] + (0, 1)
        start, end = (each[self.name, "surface"][pairs] for each in (span.start, span.end))
        # Both ends of the span take their first corner from one direction, so no prism twists.
        tangents = end[:, 1] - end[:, 0]
        across = np.eye(3)[abs(tangents).argmin(axis=1)]

        here = np.arange(self.sides)
        onward, far = np.roll(here, -1), self.sides
        prism = np.column_stack([here, onward, onward + far, here, onward + far, here + far])
        triangles = prism.reshape(-1, 3) + 2 * self.sides * np.arange(len(pairs))[:, None, None]
        return self._rings(start, across), self._rings(end, across), triangles.reshape(-1, 3)

    def _rings(self, segments: Array, across: Points) -> Points:
        """The corners round both ends of (n, 2, 3) segments. across: not parallel to them."""
        tangents = unit_rows(segments[:, 1] - segments[:, 0])
        first = unit_rows(np.cross(tangents, across))
        angles = np.arange(self.sides)[:, None] * (2.0 * np.pi / self.sides)
        arms = np.cos(angles) * first[:, None] + np.sin(angles) * np.cross(tangents, first)[:, None]
        return (segments[:, :, None] + self.radius * arms[:, None]).reshape(-1, 3)
