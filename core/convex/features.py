"""The planes that a mesh itself suggests: those of its faces, and through its concave edges."""

import numpy as np

from ..arrays import Array, Points, Triangles
from ..geometry.normals import area_vectors, unit_rows
from ..geometry.weld import split_at_gaps
from .piece import ON_PLANE, Piece

_CREASE = 0.2  # The sine of the least angle that counts.
_MOST_TRIANGLES = 20_000  # Of a piece, that are looked at.


class Features:
    def __init__(self, points: Points, triangles: Triangles) -> None:
        areas = area_vectors(points, triangles)
        normals, sizes = unit_rows(areas), np.linalg.norm(areas, axis=1)
        planes = np.column_stack([normals, (normals * points[triangles[:, 0]]).sum(axis=1)])
        self._labels = np.zeros(len(triangles), np.int32)
        for column in planes.T:
            self._labels = split_at_gaps(self._labels, column, 5.0 * ON_PLANE)
        self._planes = np.empty((self._labels.max() + 1, 4))
        by_size = np.argsort(sizes, kind="stable")
        self._planes[self._labels[by_size]] = planes[by_size]  # The largest is the most exact.
        self._creases, self._sharpness = _creases(points, triangles, normals)

    @property
    def plane_count(self) -> int:
        return len(self._planes)

    def faces_of(self, piece: Piece, count: int) -> Array:
        """The planes of its largest faces that do not lie on its hull, largest first."""
        chosen = self._sample(piece)
        sizes = np.linalg.norm(area_vectors(piece.points, piece.triangles[chosen]), axis=1)
        labels, owners = np.unique(self._labels[piece.sources[chosen]], return_inverse=True)
        order = np.argsort(-np.bincount(owners, sizes), kind="stable")[:400]
        return _cutting(self._planes[labels[order]], piece)[:count]

    def creases_of(self, piece: Piece, count: int) -> Array:
        sources = np.unique(piece.sources[self._sample(piece)])
        sources = sources[self._sharpness[sources] > 0.0]
        order = np.argsort(-self._sharpness[sources], kind="stable")[: 4 * count]
        return _cutting(self._creases[sources[order]], piece)[:count]

    def _sample(self, piece: Piece) -> Array:
        return np.flatnonzero(piece.sources >= 0)[:: len(piece.sources) // _MOST_TRIANGLES + 1]


def _cutting(planes: Array, piece: Piece) -> Array:
    heights = np.einsum("pi,ni->pn", planes[:, :3], piece.hull.vertices) - planes[:, 3:]
    return planes[np.minimum(heights.max(axis=1), -heights.min(axis=1)) > 10.0 * ON_PLANE]


def _creases(points: Points, triangles: Triangles, normals: Points) -> tuple[Array, Array]:
    """For each triangle, the plane that halves its deepest concave edge, and how much it counts."""
    tails, heads = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    keys = np.minimum(tails, heads).astype(np.int64) * len(points) + np.maximum(tails, heads)
    order = np.argsort(keys, kind="stable")
    pairs = np.flatnonzero(np.diff(keys[order]) == 0)
    one, other = order[pairs], order[pairs + 1]
    edges = points[heads[one]] - points[tails[one]]
    sharpness = -(np.cross(normals[one // 3], normals[other // 3]) * edges).sum(axis=1)
    creased = np.flatnonzero(sharpness > _CREASE * np.linalg.norm(edges, axis=1))
    creased = creased[np.argsort(sharpness[creased], kind="stable")]
    one, other = one[creased], other[creased]
    across = unit_rows(normals[one // 3] - normals[other // 3])
    planes, weights = np.zeros((len(triangles), 4)), np.zeros(len(triangles))
    planes[one // 3] = np.column_stack([across, (across * points[tails[one]]).sum(axis=1)])
    weights[one // 3] = sharpness[creased]
    return planes, weights
