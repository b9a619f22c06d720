"""Refining a mesh by longest-edge bisection."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Points, Triangles


def _mean(a: Array, b: Array) -> Array:
    return (a + b) / 2.0


class Refinement(NamedTuple):
    parents: list[Array]  # For each round of splits, (n, 2): the ends of each new midpoint's edge.
    triangles: Triangles  # The pieces of the split triangles. Midpoints follow the old points.
    unsplit: Triangles  # The other triangles. With the pieces they make a whole surface.

    def extend(self, values: Array, blend: Callable[[Array, Array], Array] = _mean) -> Array:
        """Values at the old points, with those at the midpoints after them."""
        for ends in self.parents:
            values = np.concatenate([values, blend(values[ends[:, 0]], values[ends[:, 1]])])
        return values


def refine(points: Points, triangles: Triangles, max_length: float, max_pieces: int) -> Refinement:
    """Halve each triangle's longest edge until none is too long, or there are `max_pieces`."""
    parents: list[Array] = []
    pieces: list[Array] = []
    while True:
        lengths = np.linalg.norm(points[triangles] - points[np.roll(triangles, -1, axis=1)], axis=2)
        is_long = lengths.max(axis=1) > max_length
        if sum(map(len, pieces)) + 2 * is_long.sum() > max_pieces:
            is_long[:] = False
        pieces.append(triangles[~is_long])
        if not is_long.any():
            return Refinement(
                parents, np.vstack([pieces[0][:0], *pieces[1:]]).astype(np.int32), pieces[0]
            )
        order = (lengths[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[is_long], order, axis=1).T.astype(np.int64)
        keys, middle = np.unique(np.minimum(a, b) << 32 | np.maximum(a, b), return_inverse=True)
        parents.append(np.column_stack([keys >> 32, keys & 0xFFFFFFFF]))
        middle = middle + len(points)
        points = np.concatenate([points, points[parents[-1]].mean(axis=1)])
        triangles = np.vstack([np.column_stack([a, middle, c]), np.column_stack([middle, b, c])])
