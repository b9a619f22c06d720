"""The meshes that take part in contact, stored in one set of arrays.

A mesh's vertices are called points, and the simulation's degrees of freedom are called nodes. A
point is an animated position plus a weighted sum of four nodes. A collider's points have no
weights, each point of a shell or a rod is one node, and an FEM body's are embedded in tetrahedra.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...arrays import (
    Flags,
    Floats,
    IndexTable,
    Indices,
    PointCurves,
    Points,
    Table,
    Triangles,
)
from ...geometry.bvh import Bvh, leaves_for, sort_for_bvh, triangles_of
from ...geometry.normals import area_vectors, outward_sign
from ...jit import kernel, unsigned
from ...numerics.graphs import edge_keys
from ...numerics.lanes import Lanes, LaneTable, lanes_of, row_of, store_row
from ...numerics.vectors import add_scaled, dot, load, store, sub
from ...threads import parallel_for, parallel_map
from .aabb import refit_aabbs
from .self_culling import MAX_PATCH_NEIGHBOURS, find_patch_neighbours, notches, refit_normal_bounds

# How far a mesh may drift before it is searched again. More finds more pairs, but less often.
_MARGIN = 1.5  # In thicknesses.
_SOLID_MARGIN = 0.04  # In elements.
_CODIM_MARGIN = 0.12  # In edges.
_SHELL_MARGIN = 0.4  # In thicknesses. With more, its minor pairings would be listed at rest.
# The fraction of a collider that may be open, as for eyes, while it still has an inside.
_MAX_OPEN_FRACTION = 0.1


class Codim(NamedTuple):
    """The parameters of a codimensional mesh: a shell or a set of rods, whose points are its nodes.

    Any two of its parts can collide. A rod's segment is a triangle that repeats its last corner.
    """

    edge_length: float  # The median, in metres.
    weld_ids: Indices | None = None  # (points,): points that are sewn together have the same id.
    keeps_intersections: bool = False  # Whether self-intersections are left, and not depenetrated.
    may_tunnel: bool = False  # Whether its parts only push each other, and can be forced through.
    max_gaps: Floats | None = None  # (points,): the widest that each keeps from its own mesh.
    layer: int = 0  # Where two shells intersect, the one with the higher layer belongs outside.


class Solid(NamedTuple):
    """The parameters of an FEM body. Its triangles face outwards."""

    element_size: float  # In metres.
    max_force: float  # In N: the most that one of its points bears where it has no room to yield.


@dataclass(frozen=True, eq=False)
class CollisionMesh:
    """One body or collider, as contact sees it. A collider has only the first five fields."""

    name: str
    rest: Points  # Welded, in world space.
    triangles: Triangles
    thickness: float  # In metres. Two meshes keep the sum of theirs apart.
    friction: float
    collides_with: frozenset[str] | None = None  # Names of meshes. Its own is for self-collision.
    nodes: IndexTable | None = None  # (points, 4): the nodes that carry each point.
    solid: Solid | None = None
    codim: Codim | None = None

    @property
    def look_ahead(self) -> float:
        """How far beyond their gap its pairs are listed, in metres."""
        if self.codim:
            return _CODIM_MARGIN * self.codim.edge_length
        for_solid = _SOLID_MARGIN * self.solid.element_size if self.solid else 0.0
        return 0.0 if self.nodes is None else max(_MARGIN * self.thickness, for_solid)

    @property
    def margin(self) -> float:
        """How far it may drift from where it was last searched, in metres."""
        return min(self.look_ahead, _SHELL_MARGIN * self.thickness if self.is_shell else np.inf)

    @property
    def is_shell(self) -> bool:
        return bool(self.codim) and self.has_faces

    @property
    def has_faces(self) -> bool:
        return bool(self.triangles[0, 1] != self.triangles[0, 2])

    @cached_property
    def sorted_triangles(self) -> Triangles:
        return sort_for_bvh(self.rest, self.triangles)

    @cached_property
    def owned_features(self) -> Indices:
        return _owned_features(self.sorted_triangles)

    @cached_property
    def outward(self) -> float:
        """1 or -1 if its normals face out of or into a solid, and 0 if it has no inside."""
        if self.codim or not self.has_faces:
            return 0.0
        edges = edge_keys(self.triangles, np.roll(self.triangles, 1, axis=1))
        open_edges = (np.unique(edges, return_counts=True)[1] == 1).mean()
        areas = area_vectors(self.rest, self.triangles)
        open_area, area = np.linalg.norm(areas.sum(axis=0)), np.linalg.norm(areas, axis=1).sum()
        is_closed = open_edges < _MAX_OPEN_FRACTION and open_area < _MAX_OPEN_FRACTION * area
        is_solid = self.nodes is not None or is_closed
        return outward_sign(self.rest, self.triangles) if is_solid else 0.0


class MeshArrays(NamedTuple):
    """The geometry of all meshes, for kernels. A patch is the triangles under one BVH node."""

    paths: PointCurves  # (2, points, 3): where each point is, and where it is going.
    searched: PointCurves  # The paths as they were when each point was last searched.
    searched_rows: Lanes  # (2 points, 4): the same in single precision, a point's two ends in turn.
    dirty_triangles: Flags  # Those whose `searched` has just changed.
    dirty_bvh_nodes: Flags  # Those above a dirty triangle.
    triangle_aabbs: LaneTable  # (triangles, 4, 4): a `PathAabb` round `searched`.
    bvh_aabbs: LaneTable  # (BVH nodes, 4, 4).
    normal_bounds: Lanes  # (2 BVH nodes, 4): the AABB of the normals of each patch of a shell.
    patch_neighbours: IndexTable  # For each patch of a shell, those on its level that it touches.
    rest: Points
    weld_ids: Indices  # (points,): points with the same id never collide.
    triangles: Triangles  # In the order of the BVHs.
    owned_features: Indices  # (triangles,): bits 0 to 2 for the corners it owns, 3 to 5 for edges.


class Embedding(NamedTuple):
    """Point i is at  animated[i] + the sum over k of  weights[i, k] x[nodes[i, k]]."""

    animated: Points
    nodes: IndexTable
    weights: Table
    dynamic_weights: Floats  # (points,): the sum of the weights on nodes that contact can move.


class MeshSet:
    """Mesh i has the points `ranges[i]` and the BVH `bvhs[i]`."""

    def __init__(self, meshes: Sequence[CollisionMesh]) -> None:
        self.all: list[CollisionMesh] = []
        self.ranges: list[slice] = []
        self.bvhs: list[Bvh] = []
        self._ends, self._has_codim = (0, 0, 0), any(mesh.codim for mesh in meshes)
        self.arrays, self.embedding = _, (_, nodes, weights, _) = self._append(meshes)
        self._is_notch = np.zeros(len(nodes), bool)
        for mesh, own, bvh in zip(meshes, self.ranges, self.bvhs, strict=True):
            if mesh.nodes is not None:
                nodes[own] = mesh.nodes
            if mesh.codim:
                self.embedding.animated[own], weights[own, 0] = 0.0, 1.0
                if mesh.codim.weld_ids is not None:
                    self.arrays.weld_ids[own] = own.start + mesh.codim.weld_ids
            if mesh.is_shell:
                find_patch_neighbours(bvh, self.arrays.triangles, self.arrays.patch_neighbours)
                self._is_notch[own] = notches(mesh.rest, mesh.triangles)

    def add_colliders(self, meshes: Sequence[CollisionMesh]) -> None:
        """Put them after all other meshes, which keep their indices and their state."""
        arrays, embedding = self._append(meshes)
        self.embedding = Embedding(*map(partial(np.append, axis=0), self.embedding, embedding))
        joined = {
            name: np.concatenate([old, new], axis=int(name in ("paths", "searched")))
            for name, old, new in zip(MeshArrays._fields, self.arrays, arrays, strict=True)
        }
        self.arrays = MeshArrays(**joined)

    def _append(self, meshes: Sequence[CollisionMesh]) -> tuple[MeshArrays, Embedding]:
        """Number the parts of some more meshes, and return their rows of the arrays."""
        topologies = parallel_map(_topology, meshes)
        points, nodes, triangles = starts = self._ends
        for mesh, (corners, *_) in zip(meshes, topologies, strict=True):
            corners += points
            self.all.append(mesh)
            self.ranges.append(slice(points, points := points + len(mesh.rest)))
            self.bvhs.append(bvh := Bvh(nodes, leaves_for(len(corners)), triangles, len(corners)))
            nodes, triangles = nodes + 2 * bvh.leaf_count, triangles + len(corners)
        self._ends = (points, nodes, triangles)
        self._roots = np.array([bvh.first_node + 1 for bvh in self.bvhs])
        point_count, bvh_size, triangle_count = np.subtract(self._ends, starts)
        rest = np.concatenate([mesh.rest for mesh in meshes])
        arrays = MeshArrays(
            np.stack([rest, rest]),
            np.stack([rest, rest]),
            lanes_of(np.repeat(rest, 2, axis=0)),
            np.zeros(triangle_count, bool),
            np.zeros(bvh_size, bool),
            np.zeros((triangle_count, 4, 4), np.float32),
            np.zeros((bvh_size, 4, 4), np.float32),
            np.zeros((2 * bvh_size, 4), np.float32),
            np.full((bvh_size * self._has_codim, MAX_PATCH_NEIGHBOURS), -1, np.int32),
            rest,
            np.arange(starts[0], points, dtype=np.int32),
            *map(np.concatenate, zip(*topologies, strict=True)),
        )
        corners, weights = np.zeros((point_count, 4), np.int32), np.zeros((point_count, 4))
        return arrays, Embedding(rest.copy(), corners, weights, np.zeros(point_count))

    def set_path_ends(self, meshes: Sequence[int], nodes: Points, end: int) -> Floats:
        """Set the start (0) or the end (1) of some meshes' paths from the positions of all nodes.

        Returns the furthest that a point of each has drifted since it was searched, in metres.
        """
        ranges = np.array(
            [(self.ranges[e].start, self.ranges[e].stop) for e in meshes], np.int32
        ).reshape(-1, 2)
        arrays, count = self.arrays, int(np.diff(ranges).sum())

        def embed(start: int, stop: int) -> Floats:
            squares = np.zeros(len(ranges))
            _embed(
                start,
                stop,
                ranges,
                self.embedding,
                nodes,
                arrays.searched[end],
                arrays.paths[end],
                squares,
            )
            return squares

        return np.sqrt(np.maximum.reduce(parallel_for(embed, count, weight=0.3)))

    def update_bvh(self, mesh: int, min_drift: float = -1.0, culls: bool = True) -> None:
        """Copy to `searched` the paths that have drifted over `min_drift`, and refit round them.

        culls: False to leave a shell's normals unbounded there, which is quicker if that is little.
        """
        own, arrays, bvh = self.ranges[mesh], self.arrays, self.bvhs[mesh]
        is_dirty, is_shell = np.empty(own.stop, bool), self.all[mesh].is_shell
        _mark_dirty(own.start, own.stop, bvh, arrays, min_drift, is_shell, is_dirty)
        refit(bvh, arrays)
        if is_shell and not culls:
            nodes = slice(bvh.first_node, bvh.first_node + 2 * bvh.leaf_count)
            arrays.normal_bounds.reshape(-1, 8)[nodes][arrays.dirty_bvh_nodes[nodes]] = -1.0
        elif is_shell:
            inputs = (
                arrays.searched_rows,
                arrays.triangles,
                self._is_notch,
                arrays.dirty_bvh_nodes,
            )
            scratch = np.empty((2 * own.stop, 4), np.float32)
            refit_normal_bounds(bvh, *inputs, scratch, arrays.normal_bounds)

    def has_pins(self, mesh: int) -> bool:
        return not self.embedding.dynamic_weights[self.ranges[mesh]].all()

    def cut(self, mesh: int, is_cut: Flags) -> bool:
        """Shrink to a point each segment that starts at a flagged point of a line.

        Returns whether any of those was still whole.
        """
        bvh, first = self.bvhs[mesh], self.ranges[mesh].start
        own = slice(bvh.first_triangle, bvh.first_triangle + bvh.triangle_count)
        segments = self.arrays.triangles[own]
        is_new = is_cut[segments[:, 0] - first] & (segments[:, 0] != segments[:, 1])
        if is_new.any():
            segments[is_new] = segments[is_new, :1]
            self.arrays.owned_features[own] = _owned_features(segments)
        return bool(is_new.any())

    def aabbs(self) -> tuple[Points, Points]:
        """The low and the high corner of each mesh's AABB, as it was last searched."""
        roots = self.arrays.bvh_aabbs[self._roots, :, :3]
        return roots[:, :2].min(axis=1).astype(float), -roots[:, 2:].min(axis=1).astype(float)


def refit(bvh: Bvh, arrays: MeshArrays) -> None:
    inputs = (arrays.searched_rows, arrays.triangles, arrays.dirty_bvh_nodes)
    refit_aabbs(bvh, *inputs, arrays.triangle_aabbs, arrays.bvh_aabbs)


def _topology(mesh: CollisionMesh) -> tuple[Triangles, Indices]:
    """One mesh's part of the last two fields of `MeshArrays`, with its own numbering of points."""
    return mesh.sorted_triangles.copy(), mesh.owned_features


def _owned_features(triangles: Triangles) -> Indices:
    """Each vertex and each edge is owned by one triangle, so that no pair is found twice."""
    following = np.roll(triangles, -1, axis=1)
    edges = edge_keys(triangles, following)
    bits = np.zeros((2, triangles.size), np.int32)
    for row, keys in zip(bits, (triangles, edges), strict=True):
        row[np.unique(keys, return_index=True)[1]] = 1
    bits[1] &= (triangles != following).ravel()
    return (np.hstack(list(bits.reshape(2, -1, 3))) << np.arange(6)).sum(axis=1, dtype=np.int32)


@kernel
def _embed(
    start: int,
    stop: int,
    ranges: IndexTable,
    embedding: Embedding,
    nodes: Points,
    old: Points,
    out: Points,
    squares: Floats,
) -> None:
    """Compute points from nodes. `start` and `stop` count through the ranges of points in turn.

    `squares` takes the largest squared distance of a point from `old`, for each range.
    """
    for index in range(len(ranges)):
        first, count, furthest = ranges[index, 0], ranges[index, 1] - ranges[index, 0], 0.0
        for point in range(first + max(start, 0), first + min(stop, count)):
            at = unsigned(point)
            position = load(embedding.animated[at])
            for k in range(4):
                node, weight = unsigned(embedding.nodes[at, k]), embedding.weights[at, k]
                position = add_scaled(position, load(nodes[node]), weight)
            store(out[at], position)
            drift = sub(position, load(old[at]))
            furthest = max(furthest, dot(drift, drift))
        squares[index], start, stop = furthest, start - count, stop - count


@kernel
def _mark_dirty(
    start: int,
    stop: int,
    bvh: Bvh,
    arrays: MeshArrays,
    min_drift: float,
    spreads: bool,
    is_dirty: Flags,
) -> None:
    """Update `searched` for the points that have drifted, and mark their triangles and BVH nodes.

    spreads: whether to mark the next ring of triangles too, whose normal bounds depend on these.
    is_dirty: scratch, with a flag for each point.
    """
    paths, searched, min_square = arrays.paths, arrays.searched, min_drift * abs(min_drift)
    for point in range(start, stop):
        first, last = load(paths[0, point]), load(paths[1, point])
        drifts = (sub(first, load(searched[0, point])), sub(last, load(searched[1, point])))
        is_dirty[point] = max(dot(drifts[0], drifts[0]), dot(drifts[1], drifts[1])) > min_square
        if is_dirty[point]:
            store(searched[0, point], first)
            store(searched[1, point], last)
            store_row(arrays.searched_rows, 2 * point, row_of(first))
            store_row(arrays.searched_rows, 2 * point + 1, row_of(last))
    if spreads:
        own = range(bvh.first_triangle, bvh.first_triangle + bvh.triangle_count)
        for index in own:
            a, b, c = arrays.triangles[index]
            arrays.dirty_triangles[index] = is_dirty[a] | is_dirty[b] | is_dirty[c]
        for index in own:
            for point in arrays.triangles[index]:
                is_dirty[point] |= arrays.dirty_triangles[index]
    dirty_nodes = arrays.dirty_bvh_nodes[bvh.first_node :]
    for leaf in range(bvh.leaf_count, 2 * bvh.leaf_count):
        dirty_nodes[leaf] = False
        start, stop = triangles_of(bvh, leaf)
        for index in range(start, stop):
            a, b, c = arrays.triangles[index]
            arrays.dirty_triangles[index] = is_dirty[a] | is_dirty[b] | is_dirty[c]
            dirty_nodes[leaf] |= arrays.dirty_triangles[index]
    for node in range(bvh.leaf_count - 1, 0, -1):
        dirty_nodes[node] = dirty_nodes[2 * node] | dirty_nodes[2 * node + 1]
