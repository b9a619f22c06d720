"""Smoothing the creases in which an embedded mesh intersects itself.

Contact cannot open a fold that is smaller than an element, because the same nodes carry both its
sides. Such folds are removed from the output by Laplacian smoothing. The simulation is not changed.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Flags, Points
from ...numerics.graphs import neighbours_in, owners_of
from ...threads import parallel_map
from .broad_phase import Query
from .intersections import intersecting_triangles
from .meshes import MeshSet, refit

_MAX_ITERATIONS = 24  # Of smoothing, for one mesh in one frame.
_ITERATIONS_PER_RING = 4  # While a fold persists, the smoothing widens by one ring this often.
_MIN_DEPTH = 1e-5  # In thicknesses of the mesh. A shallower intersection is only rounding.
_MIN_DYNAMIC_WEIGHT = 0.9  # Points below this are partly pinned, and are not smoothed.


class CreaseSmoother:
    """It works on its own copy of the points and the AABBs, so that contact's stay untouched."""

    def __init__(self, meshes: MeshSet, max_moves: dict[int, float]) -> None:
        """max_moves: for each mesh to smooth, how far a point may be moved, in metres."""
        self._meshes, self._max_moves, arrays = meshes, max_moves, meshes.arrays
        paths = np.stack([arrays.rest] * 2)
        self._arrays = arrays._replace(
            paths=paths,
            searched=paths,
            searched_rows=np.zeros_like(arrays.searched_rows),
            triangle_aabbs=np.zeros_like(arrays.triangle_aabbs),
            bvh_aabbs=np.zeros_like(arrays.bvh_aabbs),
            dirty_bvh_nodes=np.ones_like(arrays.dirty_bvh_nodes),
            node_rings=np.full_like(arrays.node_rings, -1),
        )
        self._edges = {}
        self._intersects_at_rest = np.zeros(len(arrays.rest), bool)  # These are left as modelled.
        for index in max_moves:
            mesh, first = meshes.all[index], meshes.ranges[index].start
            neighbours = neighbours_in(len(mesh.rest), mesh.triangles)
            self._edges[index] = (owners_of(neighbours) + first, neighbours.items + first)
            self._refit(index)
            self._intersects_at_rest |= self._intersecting(index, [index])

    def smoothed(self, indices: Sequence[int], nearby: dict[int, list[int]]) -> Points:
        """The points of all meshes, with the creases of the meshes `indices` smoothed.

        nearby: for each of those meshes, the others that it must not be smoothed into.
        """
        start = self._meshes.arrays.paths[0]
        self._arrays.paths[:] = start

        def has_crease(index: int) -> bool:
            self._refit(index)
            return bool(self._creased(index).any())

        for index, is_creased in zip(indices, parallel_map(has_crease, indices), strict=True):
            if is_creased:
                parallel_map(self._refit, nearby[index])
                self._smooth(index, nearby[index], start)
        return self._arrays.paths[0]

    def _smooth(self, index: int, others: list[int], start: Points) -> None:
        paths, own = self._arrays.paths, self._meshes.ranges[index]
        tails, heads = self._edges[index]
        is_movable = self._meshes.embedding.dynamic_weights > _MIN_DYNAMIC_WEIGHT
        is_movable &= ~self._intersecting(index, others)
        for iteration in range(_MAX_ITERATIONS):
            if not (is_creased := self._creased(index)).any():
                break
            for _ in range(iteration // _ITERATIONS_PER_RING):
                is_creased[tails[is_creased[heads]]] = True
            chosen = (is_creased & is_movable)[tails]
            points, starts, counts = np.unique(tails[chosen], return_index=True, return_counts=True)
            if not len(points):
                break
            before = paths[0, own].copy()
            means = np.add.reduceat(paths[0, heads[chosen]], starts) / counts[:, None]
            goals = 0.3 * paths[0, points] + 0.7 * means
            is_near = np.linalg.norm(goals - start[points], axis=1) < self._max_moves[index]
            paths[:, points[is_near]] = goals[is_near]
            while True:  # Undo the moves that made the mesh intersect another one.
                self._refit(index)
                has_moved = (paths[0, own] != before).any(axis=1)
                if not (is_undone := has_moved & self._intersecting(index, others)[own]).any():
                    break
                paths[:, own][:, is_undone] = before[is_undone]

    def _creased(self, index: int) -> Flags:
        return self._intersecting(index, [index]) & ~self._intersects_at_rest

    def _intersecting(self, index: int, others: list[int]) -> Flags:
        """For each point, whether its triangle is in an intersection of one mesh with `others`."""
        meshes, arrays = self._meshes, self._arrays
        found, depth = np.zeros(len(arrays.rest), bool), _MIN_DEPTH * meshes.all[index].thickness
        for other in others:
            query = Query(meshes.bvhs[index], meshes.bvhs[other], 0.0, 0.0)
            found[arrays.triangles[intersecting_triangles(arrays, query, depth)]] = True
        return found

    def _refit(self, index: int) -> None:
        own, rows = self._meshes.ranges[index], self._arrays.searched_rows.reshape(-1, 2, 4)
        rows[own, :, :3] = self._arrays.paths[0, own, None]
        refit(self._meshes.bvhs[index], self._arrays)
