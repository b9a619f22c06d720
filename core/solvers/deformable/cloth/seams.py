"""The seams of a cloth: stitches between its own nodes, which close over time and then hold."""

import math

import numpy as np

from ....arrays import Array, Floats, IndexTable, Points, Triangles
from ....geometry.normals import area_vectors
from ....geometry.weld import average_over_welds, diagonal, min_over_welds
from ....numerics.graphs import components, connected_parts
from ..explicit.constants import MAX_CONTRACTION_RATE
from . import constants


class Seams:
    """`weld_ids` has the same number for the nodes that are sewn together."""

    def __init__(self, stitches: IndexTable, node_count: int, tolerance: float) -> None:
        """tolerance: the length, in metres, below which a stitch counts as closed."""
        self.stitches, self._tolerance = stitches, tolerance
        self.weld_ids = components(node_count, *stitches.T)
        self._progress, self._first_lengths = 0.0, np.zeros(len(stitches))

    @property
    def are_closed(self) -> bool:
        return self._progress == 1.0 or not len(self.stitches)

    def close(
        self, limits: Array, positions: Points, progress: float, dt: float, edge: float
    ) -> None:
        """Shorten the stitches' strain limits for one step, easing in and out.

        progress: the fraction of the sewing that this step does. edge: the cloth's edge length.
        """
        if not self._progress:
            self._first_lengths = np.linalg.norm(np.subtract(*positions[self.stitches.T]), axis=1)
            self._progress = float(self._first_lengths.max() < self._tolerance)
        before, self._progress = self._progress, min(self._progress + progress, 1.0)
        was, now = (
            self._first_lengths * math.cos(math.pi / 2.0 * x) ** 2 for x in (before, self._progress)
        )
        # They close at an even speed through the step, or each step would start with a jerk.
        limits["max_length"], limits["max_speed"] = now, (was - now) / dt
        limits["max_speed"] += edge * (MAX_CONTRACTION_RATE if before == 1.0 else 1.0)

    def shown(self, points: Points) -> Points:
        """A closed stitch yields a little, and light would show through. So its ends are joined."""
        if not len(self.stitches):
            return points
        means = np.column_stack([average_over_welds(axis, self.weld_ids) for axis in points.T])
        is_closed = np.linalg.norm(means - points, axis=1) < self._tolerance
        return np.where(is_closed[:, None] & self.are_closed, means, points)

    def laid_apart(self, rest: Points, triangles: Triangles) -> Points:
        """The panels, far from each other. Parts that touch at rest would never collide."""
        if not len(self.stitches):
            return rest
        panel_of = connected_parts(len(rest), triangles)
        return rest + np.outer(panel_of, (2.0 * diagonal(rest), 0.0, 0.0))

    def max_gaps(self, rest: Points, triangles: Triangles) -> Floats | None:
        """For each node, the widest gap that it can keep from the cloth beyond a seam.

        That cloth may be as near as the least height of the triangles along the seam.
        """
        if not len(self.stitches):
            return None
        longest = np.linalg.norm(rest[triangles] - rest[np.roll(triangles, 1, axis=1)], axis=2)
        heights = 2.0 * np.linalg.norm(area_vectors(rest, triangles), axis=1) / longest.max(axis=1)
        is_beside = np.isin(triangles, self.stitches).any(axis=1)
        gaps = np.full(len(rest), np.inf)
        np.minimum.at(gaps, triangles[is_beside], constants.SEAM_GAP * heights[is_beside, None])
        return min_over_welds(gaps, self.weld_ids)[self.weld_ids]
