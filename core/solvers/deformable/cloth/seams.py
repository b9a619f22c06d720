"""The seams of a cloth: stitches between its own nodes, which close over time and then hold."""

import math

import numpy as np

from ....arrays import Array, Flags, Floats, IndexTable, Indices, Points, Triangles
from ....geometry.normals import area_vectors
from ....geometry.weld import (
    average_over_welds,
    diagonal,
    distinct_triangles,
    min_over_welds,
    welded,
)
from ....numerics.graphs import components, connected_parts, edge_keys
from . import constants


def welded_panels(
    rest: Points, triangles: Triangles, stitches: IndexTable
) -> tuple[Indices, Indices, Triangles]:
    """As `welded`, but it also collapses the tiny edges that real patterns have along seams."""
    labels, chosen, triangles = welded(rest, triangles)
    edges = np.stack([triangles, np.roll(triangles, 1, axis=1)]).reshape(2, -1)
    if not (len(stitches) and edges.size):
        return labels, chosen, triangles
    lengths = np.linalg.norm(np.subtract(*rest[chosen[edges]]), axis=1)
    is_tiny = lengths < constants.MIN_SEAM_EDGE * np.median(lengths)
    is_tiny &= np.isin(edges, labels[stitches]).any(axis=0)
    merged = components(len(chosen), *edges[:, is_tiny])
    is_tiny &= (
        np.bincount(merged)[merged[edges[0]]] <= constants.MAX_COLLAPSED
    )  # Not a fine border.
    merged = components(len(chosen), *edges[:, is_tiny])
    kept = np.unique(merged, return_index=True)[1]
    return merged[labels], chosen[kept], distinct_triangles(merged[triangles])


def least_lengths(
    edges: IndexTable, rest: Points, triangles: Triangles, node_of: Indices
) -> Floats:
    """For each edge between nodes, the length of the shortest that it stands for in the mesh.

    The collapse of a tiny edge lengthens its neighbours, which must not show as stretch.
    """
    tails, heads = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    keys, wanted = edge_keys(node_of[tails], node_of[heads]), edge_keys(*edges.T)
    lengths = np.linalg.norm(rest[tails] - rest[heads], axis=1)
    order = np.lexsort((lengths, keys))
    return lengths[order[keys[order].searchsorted(wanted)]]


class Seams:
    """`weld_ids` has the same number for the nodes that are sewn together."""

    def __init__(self, stitches: IndexTable, node_count: int, edge: float) -> None:
        """edge: the length of the cloth's edges. A stitch that starts under half that is closed."""
        self.stitches, self._edge = stitches, edge
        self.weld_ids = components(node_count, *stitches.T)
        self._progress, self._first_lengths = 0.0, np.zeros(len(stitches))
        self._rate = 1.0  # In edges a second: how fast a stitch may catch up. It bounds its force.

    def keeping(self, is_kept: Flags, node_count: int) -> "Seams":
        """Some of its stitches, as far closed as they are, in a cloth that may have more nodes."""
        kept = Seams(self.stitches[is_kept], node_count, self._edge)
        kept._progress, kept._rate = self._progress, self._rate
        kept._first_lengths = self._first_lengths[is_kept]
        return kept

    @property
    def are_closed(self) -> bool:
        return self._progress == 1.0 or not len(self.stitches)

    def close(self, limits: Array, positions: Points, progress: float, dt: float) -> None:
        """Shorten the stitches' strain limits for one step, easing in and out.

        progress: the fraction of the sewing that this step does.
        """
        if not self._progress:
            self._first_lengths = np.linalg.norm(np.subtract(*positions[self.stitches.T]), axis=1)
            if self._first_lengths.max() < self._edge / 2.0:
                self._progress, self._rate = 1.0, constants.CLOSED_STITCH_RATE
        before, self._progress = self._progress, min(self._progress + progress, 1.0)
        # The longest close first. So panels wrap their limbs before short stitches draw them aside.
        longest = (
            self._first_lengths.max() * math.cos(math.pi / 2.0 * x) ** 2
            for x in (before, self._progress)
        )
        was, now = (np.minimum(self._first_lengths, each) for each in longest)
        # They close at an even speed through the step, or each step would start with a jerk.
        limits["max_length"], limits["max_speed"] = now, (was - now) / dt
        if before == 1.0:
            self._rate = min(
                self._rate * math.exp(dt / constants.TIGHTENING_TIME), constants.CLOSED_STITCH_RATE
            )
        limits["max_speed"] += self._edge * self._rate

    def shown(self, points: Points) -> Points:
        """A closed stitch yields a little, and light would show through. So its ends are joined."""
        if not len(self.stitches):
            return points
        means = np.column_stack([average_over_welds(axis, self.weld_ids) for axis in points.T])
        is_closed = np.linalg.norm(means - points, axis=1) < self._edge / 2.0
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
