"""A triangle mesh as a sheet along which things spread, by distance and not by edges."""

from functools import cached_property

import numpy as np

from ..arrays import Array, Floats, Points, Triangles
from ..numerics.multigrid import Multigrid
from ..numerics.sparse import Sparse, sparse

_LARGEST_COTANGENT = 100.0  # A sliver counts as this stout.
_NEGLIGIBLE = 1e-3  # The diagonal of a square weighs nothing, and would only cost time.
_LEAST_MASS = 1e-4  # Of the mean.
_LEAST_ANCHOR = 2e-6  # Of a vertex's links. Any less would be lost in single precision.


class Membrane:
    def __init__(self, points: Points, triangles: Triangles) -> None:
        self._points, count = points, len(points)
        tails, heads = np.roll(triangles, -1, axis=1), np.roll(triangles, -2, axis=1)
        sides = points[heads] - points[tails]  # Each is opposite its corner.
        squares = np.einsum("tci,tci->tc", sides, sides)
        areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2.0
        stout = np.maximum(areas, squares.max(axis=1, initial=1e-300) / (2.0 * _LARGEST_COTANGENT))
        # (triangles, 3): half the cotangent at each corner, which is the weight of the side there.
        self.side_weights = (squares.sum(axis=1)[:, None] - 2.0 * squares) / (8.0 * stout[:, None])

        masses = _corner_areas(triangles, areas, self.side_weights * squares, count)
        self.mean_area = float(masses.mean()) or 1.0
        self.masses = np.maximum(masses / self.mean_area, _LEAST_MASS)

        rows, columns = np.append(tails, heads), np.append(heads, tails)
        self._edges = sparse((count, count), rows, columns, np.tile(self.side_weights.ravel(), 2))
        self._links = self._edges.only(abs(self._edges.values) > _NEGLIGIBLE)

    @cached_property
    def lengths(self) -> Sparse:
        """Of the edges."""
        spans = self._points[self._edges.rows()] - self._points[self._edges.columns]
        return self._edges._replace(values=np.sqrt(np.einsum("ei,ei->e", spans, spans)))

    def scaled_links(self, distance: float) -> Sparse:
        """The weights in distance² L, where L x sums w (x - neighbour), in the unit of `masses`."""
        return self._links._replace(values=self._links.values * (distance**2 / self.mean_area))

    def diffusion(self, distance: float, anchors: Array | float = 1.0) -> Multigrid:
        """It solves (anchors M + distance² L) x = b. An effect falls to 1/e over the distance."""
        return self.diffusion_along(self.scaled_links(distance), anchors)

    def diffusion_along(self, links: Sparse, anchors: Array | float) -> Multigrid:
        least = _LEAST_ANCHOR * links.row_sums(abs(links.values))
        own = links.row_sums(links.values) + np.maximum(self.masses * anchors, least)
        return Multigrid(links._replace(values=-links.values).with_diagonal(own))


def _corner_areas(triangles: Triangles, areas: Floats, wedges: Array, count: int) -> Floats:
    """The area nearest to each vertex. Unlike thirds, it is the same however quads are split."""
    wedges = np.maximum(wedges, 0.0) + 1e-300
    shares = (1.0 - wedges / wedges.sum(axis=1, keepdims=True)) / 2.0
    return np.bincount(triangles.ravel(), (shares * areas[:, None]).ravel(), count) * 1.0
