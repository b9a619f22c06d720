"""The nodes and triangles of a cloth, and which of its vertices each node stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....arrays import Array, Flags, Floats, IndexTable, Indices, Points, Triangles
from ....errors import BakeError
from ....geometry.bvh import order_for_bvh
from ....geometry.normals import area_vectors
from ....geometry.sides import is_back_face, wound_alike
from ....geometry.weld import average_over_welds
from ....model.cloth import Cloth
from ....numerics.graphs import components, neighbours_in, owners_of
from ..explicit.constants import MIN_PART_NODES
from .constants import MIN_TRIANGLE_ASPECT
from .seams import least_lengths, welded_panels


@dataclass(frozen=True, eq=False)
class ClothMesh:
    """Its nodes are the welded vertices that have a face, or are sewn to one that has."""

    cloth_rest: Points  # Of all the vertices, and the triangles over those.
    cloth_triangles: Triangles
    labels: Indices  # For each vertex. Those that are welded have the same one.
    node_of: Indices  # For each vertex, or -1.
    vertices: Array  # For each node, one of its vertices.
    triangles: Triangles
    has_plane: Flags  # For each triangle. The others are too thin to bear a force.
    areas: Floats  # Of each triangle.
    cloth_diagonals: IndexTable  # The pairs of vertices between which quads are split.
    stitches: IndexTable  # The pairs of nodes that are sewn together.

    @cached_property
    def rest(self) -> Points:
        return self.cloth_rest[self.vertices]

    @cached_property
    def faces(self) -> Triangles:
        return self.triangles[self.has_plane]

    @property
    def diagonals(self) -> IndexTable:
        return self.node_of[self.cloth_diagonals]

    @cached_property
    def edges(self) -> Array:
        neighbours = neighbours_in(len(self.vertices), self.triangles)
        edges = np.column_stack([owners_of(neighbours), neighbours.items])
        return edges[edges[:, 0] < edges[:, 1]]

    @cached_property
    def lengths(self) -> Floats:
        """Of the edges, at rest."""
        return least_lengths(self.edges, self.cloth_rest, self.cloth_triangles, self.node_of)

    @cached_property
    def threads(self) -> IndexTable:
        """The stitches of the nodes that have no face, which serve as their edges."""
        is_lone = np.bincount(self.triangles.ravel(), minlength=len(self.vertices)) == 0
        return self.stitches[is_lone[self.stitches].any(axis=1)]

    def node_areas(self) -> Floats:
        thirds = np.repeat(self.areas[self.has_plane] / 3.0, 3)
        return np.bincount(self.faces.ravel(), thirds, len(self.vertices)) * 1.0

    def mean_of(self, weights: Floats) -> Floats:
        """A value for each node, from one for each vertex."""
        return average_over_welds(weights, self.labels)[self.vertices]

    def greatest_of(self, weights: Floats | float) -> Floats:
        greatest = np.zeros(self.labels.max() + 1)
        np.maximum.at(greatest, self.labels, weights)
        return greatest[self.labels[self.vertices]]


def mesh_of(cloth: Cloth) -> ClothMesh:
    stitches = cloth.seams if cloth.settings.sewing_time else cloth.seams[:0]
    labels, chosen, triangles = welded_panels(cloth.rest, cloth.triangles, stitches)
    points = cloth.rest[chosen]
    triangles = wound_alike(points, triangles[~is_back_face(points, triangles)])
    corners = points[triangles]
    longest = np.square(corners - np.roll(corners, 1, axis=1)).sum(axis=2).max(axis=1)
    areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
    if not (has_plane := areas > MIN_TRIANGLE_ASPECT * longest).any():
        raise BakeError(cloth.name, "it has no faces with any size", "Model it, or remove Cloth")
    # The nodes keep the order of their vertices, which suits the processor's cache.
    sewn = labels[stitches]
    seam_of = components(len(chosen), *sewn.T)
    used = np.flatnonzero(np.isin(seam_of, seam_of[triangles]))
    used = used[np.argsort(chosen[used])]
    if len(used) >= 2 * MIN_PART_NODES:  # Neighbours must then be in the same part.
        used = used[order_for_bvh(points, used[:, None])]
    node_of = np.full(len(chosen), -1, np.int32)
    node_of[used] = np.arange(len(used))
    order, seams = np.argsort(node_of[triangles].min(axis=1), kind="stable"), node_of[sewn]
    return ClothMesh(
        cloth.rest,
        cloth.triangles,
        labels,
        node_of[labels],
        chosen[used],
        node_of[triangles[order]],
        has_plane[order],
        areas[order],
        cloth.diagonals,
        seams[(seams >= 0).all(axis=1) & (seams[:, 0] != seams[:, 1])],
    )
