"""The shapes of other systems, as the walls of a fluid."""

from collections.abc import Sequence
from operator import is_not

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.colliders import still_colliders
from ...collision.interior import inside_of
from ...collision.shapes import Others, sum_rows


class Obstacles:
    """The surfaces of some of the shapes, as one mesh. `owners` has each triangle's shape."""

    def __init__(self, others: Others, shapes: Sequence[int]) -> None:
        self.shapes, self._others = shapes, others
        self._surfaces = surfaces = [others.all[index].surface for index in shapes]
        self.mesh, counts = others.joined(shapes, surfaces), [len(m.triangles) for m in surfaces]
        self.owners = np.repeat(np.array(shapes, int), counts)
        self.frictions = np.repeat([others.all[index].friction for index in shapes], counts)

    @property
    def is_outdated(self) -> bool:
        """Whether one of the shapes has torn."""
        now = (self._others.all[index].surface for index in self.shapes)
        return any(map(is_not, now, self._surfaces))

    def points(self) -> Points:
        return self.mesh.points(self._others.nodes.positions)

    def masses(self) -> Floats:
        return self._others.nodes.masses

    def velocities(self) -> Points:
        """The mean velocity of each shape's nodes."""
        others = self._others
        return (others.sums(others.nodes.velocities) / np.diff(others.starts)[:, None])[self.shapes]

    def hold(self, points: Points) -> Flags:
        """Whether each point is inside a shape."""
        others, is_inside = self._others, np.zeros(len(points), bool)
        for index in self.shapes:
            surface = others.all[index].surface
            corners = surface.points(others.nodes.positions[others.nodes_of(index)])
            alone = still_colliders([(corners, surface.triangles)])
            is_inside |= inside_of(alone, 0, points)
        return is_inside

    def on_nodes(self, triangles: Array, weights: Array, vectors: Points) -> Points:
        """The forces on all the nodes that amount to forces at places on its triangles."""
        parts = (weights[:, :, None] * vectors[:, None]).reshape(-1, 3)
        on_points = sum_rows(self.mesh.triangles[triangles].ravel(), parts, len(self.mesh.weights))
        return self.mesh.on_nodes(on_points, len(self._others.owners))
