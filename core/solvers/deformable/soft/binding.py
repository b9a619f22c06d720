"""Binding each node to a triangle of the mesh, from which it takes its paint and its animation."""

import numpy as np

from ....arrays import Array, Floats, Points, Triangles
from ....collision.shapes import sum_rows
from ....geometry.barycentric import BarycentricBinding
from ....geometry.tetrahedra.fill import TetrahedralMesh
from ....geometry.tetrahedra.shape import boundary_of
from ....geometry.transforms import best_rigid_fit, transform_points
from ....numerics.graphs import Lists, owners_of
from .constants import (
    EDGE_TOLERANCE,
    FITTING_ROUNDS,
    FITTING_SWEEPS,
    MAX_INNER_PIN_WEIGHT,
    PIN_TOLERANCE,
)


class NodeBinding:
    """An outer node is bound to the nearest point of the mesh. An inner one copies an outer one."""

    def __init__(
        self, rest: Points, triangles: Triangles, filling: TetrahedralMesh, neighbours: Lists
    ) -> None:
        self._filling, self._neighbours, nodes = filling, neighbours, filling.nodes
        outer = np.unique(boundary_of(filling.tetrahedra))
        source = _nearest_outer(nodes, outer, neighbours)
        self._is_inner = outer[source] != np.arange(len(nodes))
        self._binding = BarycentricBinding(rest, triangles, nodes[outer]).picked(source)
        self._corners, self._weights = self._binding.corners, self._binding.weights
        sizes = np.linalg.norm(np.ptp(rest[self._corners], axis=1), axis=1, keepdims=True)
        min_weights = EDGE_TOLERANCE * np.minimum(filling.element_size / sizes, 1.0)
        self._uses_corner = self._weights > min_weights

    def nodes_from(self, points: Points) -> Points:
        """Where the nodes are when the mesh is at `points`."""
        return self._binding.carry(self._filling.nodes, points)

    def fitted_nodes(self, points: Points) -> Points:
        """The same for a mesh that is much deformed. The inside follows the surface smoothly."""
        filling, count = self._filling, len(self._filling.nodes)
        corners, weights = filling.corners[: len(points)], filling.weights[: len(points)]
        tails, (starts, heads) = owners_of(self._neighbours), self._neighbours
        sums = np.bincount(corners.ravel(), abs(weights).ravel(), count).clip(1e-30)[:, None]
        rigid = transform_points(
            best_rigid_fit(filling.carried(filling.nodes, len(points)), points), filling.nodes
        )
        moves = self.nodes_from(points) - rigid
        for _ in range(FITTING_ROUNDS):
            for _ in range(FITTING_SWEEPS):
                means = sum_rows(tails, moves[heads], count) / np.diff(starts)[:, None]
                moves[self._is_inner] = means[self._is_inner]
            errors = points - filling.carried(rigid + moves, len(points))
            shares = (weights[:, :, None] * errors[:, None]).reshape(-1, 3)
            moves += (
                0.5 * sum_rows(corners.ravel(), shares, count) / sums * ~self._is_inner[:, None]
            )
        return rigid + moves

    def interpolate(self, values: Floats) -> Floats:
        """A value for each node, from one for each vertex."""
        return (values[self._corners] * self._weights).sum(axis=1)

    def pins(self, values: Floats) -> Floats:
        """A pin weight for each node, from one for each vertex.

        A node is pinned no more than the least pinned corner of its face. Otherwise, pinning one
        end of a coarse mesh would also hold its long sides.
        """
        pins = np.where(self._uses_corner, values[self._corners], 1.0).min(axis=1)
        pins[self._is_inner] = np.minimum(pins[self._is_inner], MAX_INNER_PIN_WEIGHT)
        # Pinned vertices that fall between the nodes pin the nearest node.
        nodes, weights = self._filling.corners[: len(values)], self._filling.weights[: len(values)]
        firmest = np.where(weights > 0.0, pins[nodes], 0.0).max(axis=1)
        missed = np.flatnonzero(firmest < values - PIN_TOLERANCE)
        np.maximum.at(pins, nodes[missed, weights[missed].argmax(axis=1)], values[missed])
        return pins


def _nearest_outer(nodes: Points, outer: Array, neighbours: Lists) -> Array:
    """For each node, the index in `outer` of a near outer node, by a flood fill inwards."""
    source = np.full(len(nodes), -1)
    source[outer] = np.arange(len(outer))
    tails, heads = owners_of(neighbours), neighbours.items
    while (front := (source[tails] < 0) & (source[heads] >= 0)).any():
        reached, options = tails[front], source[heads[front]]
        order = np.lexsort((((nodes[reached] - nodes[outer[options]]) ** 2).sum(axis=1), reached))
        best = order[np.unique(reached[order], return_index=True)[1]]
        source[reached[best]] = options[best]
    return source
