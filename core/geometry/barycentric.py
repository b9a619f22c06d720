"""Binding points to a triangle mesh, so that they follow it as it deforms."""

from copy import copy

import numpy as np

from ..arrays import Array, Floats, Indices, PointCurves, Points, Transforms, Triangles
from ..jit import inline, kernel, signed
from ..numerics.cubic import Weights, point_at
from ..numerics.vectors import (
    ZERO,
    Mat,
    Vec,
    apply,
    cross,
    load,
    load_mat,
    multiply,
    norm,
    store,
    store_mat,
    sub,
    transpose,
    unit,
)
from .bvh import NO_TRIANGLE, Bvh, aabb_around, leaves_for, next_triangle, refit, sort_for_bvh
from .closest import closest_on_triangle
from .normals import area_vectors
from .transforms import transform_vectors
from .weld import diagonal


class BarycentricBinding:
    """Binds each query point to the nearest point of a mesh, and to that triangle's rotation.

    corners: (queries, 3), the vertices of each query's triangle.
    weights: (queries, 3), the barycentric weights of the nearest point.
    """

    def __init__(self, points: Points, triangles: Triangles, queries: Points) -> None:
        self.corners, self.weights = nearest_points(points, triangles, queries)
        self._first = points[self.corners]

    def picked(self, rows: Array) -> "BarycentricBinding":
        """The binding of only these queries."""
        some = copy(self)
        some.corners, some.weights = self.corners[rows], self.weights[rows]
        some._first = self._first[rows]
        return some

    def carry(self, points: Points, mesh: Points) -> Points:
        """Move one point for each query, rigidly, with the mesh whose vertices are now `mesh`."""
        carriers = self.carriers(mesh.take(self.corners, axis=0))
        return transform_vectors(carriers, points) + carriers[:, 3]

    def carriers(self, corners: Array) -> Transforms:
        """The rigid motion of each query since binding, given its `corners`, (queries, 3, 3)."""
        carriers = np.empty((len(corners), 4, 3))
        _rigid_motions(self._first, np.ascontiguousarray(corners), self.weights, carriers)
        return carriers


@inline
def _frame(corners: Mat) -> Mat:
    along = unit(sub(corners[1], corners[0]), ZERO)
    normal = unit(cross(along, sub(corners[2], corners[0])), ZERO)
    return along, cross(normal, along), normal


@kernel
def _rigid_motions(first: PointCurves, now: PointCurves, weights: Points, out: Transforms) -> None:
    for index in range(len(weights)):
        before, after, bary = load_mat(first[index]), load_mat(now[index]), load(weights[index])
        rotation = multiply(_frame(after), transpose(_frame(before)))
        store_mat(out[index], rotation)
        store(out[index, 3], sub(apply(after, bary), apply(rotation, apply(before, bary))))


class NearestPoints:
    """Finds the nearest points of a mesh.

    Slivers are left out, since their frames are unstable, unless the mesh is a line.
    """

    def __init__(self, points: Points, triangles: Triangles) -> None:
        sides = points[triangles] - points[np.roll(triangles, 1, axis=1)]
        longest = np.maximum((sides**2).sum(axis=2).max(axis=1), 1e-300)
        aspect = np.linalg.norm(area_vectors(points, triangles), axis=1) / longest
        self._triangles = triangles = sort_for_bvh(points, triangles[aspect >= 1e-3 * aspect.max()])
        bvh = Bvh(0, leaves_for(len(triangles)), 0, len(triangles))
        aabbs = np.zeros((1, 4 * bvh.leaf_count, 3))
        refit(bvh, points[None], triangles, aabbs)
        self._mesh, self._reach = (bvh, aabbs, points[None], triangles), 1e-3 * diagonal(points)

    def __call__(self, queries: Points) -> tuple[Triangles, Points]:
        """For each query, the corners and the weights of its nearest point."""
        found, weights = np.empty(len(queries), np.int32), np.empty((len(queries), 3))
        _nearest(*self._mesh, queries, self._reach, found, weights)
        return self._triangles[found], weights


def nearest_points(
    points: Points, triangles: Triangles, queries: Points
) -> tuple[Triangles, Points]:
    return NearestPoints(points, triangles)(queries)


def distances_to(points: Points, triangles: Triangles, queries: Points) -> Floats:
    """From each query to the nearest point of a mesh."""
    corners, weights = nearest_points(points, triangles, queries)
    return np.linalg.norm(np.einsum("qk,qki->qi", weights, points[corners]) - queries, axis=1)


@kernel
def _nearest(
    bvh: Bvh,
    aabbs: PointCurves,
    points: PointCurves,
    triangles: Triangles,
    queries: Points,
    first_reach: float,
    found: Indices,
    weights: Points,
) -> None:
    for index in range(len(queries)):
        query = load(queries[index])
        found[index], _, own = nearest_triangle(
            bvh, aabbs, points, triangles, (0.0, 0.0, 0.0), query, first_reach
        )
        store(weights[index], own)


@inline
def nearest_triangle(
    bvh: Bvh,
    aabbs: PointCurves,
    points: PointCurves,
    triangles: Triangles,
    when: Weights,
    query: Vec,
    reach: float,
) -> tuple[int, Mat, Vec]:
    """The triangle that is nearest to a query, its corners, and the weights of its nearest point.

    It searches the BVH within `reach` of the query, and triples that until it holds a point.
    """
    least, triangle, found = np.inf, NO_TRIANGLE, (signed(0), (ZERO, ZERO, ZERO), ZERO)
    while True:
        aabb = aabb_around(query, query, min(reach, least))
        triangle = next_triangle(bvh, aabbs, when, aabb, triangle)
        if triangle != NO_TRIANGLE:
            a, b, c = triangles[triangle]
            corners = (
                point_at(points, a, when),
                point_at(points, b, when),
                point_at(points, c, when),
            )
            weights = closest_on_triangle(query, corners)
            distance = norm(sub(apply(corners, weights), query))
            if distance < least:
                least, found = distance, (triangle, corners, weights)
        elif least <= reach:
            return found
        else:
            reach *= 3.0


def affine_weights(points: Points, place: Points, flatness: float) -> Floats:
    """The least weights that sum to 1 and give a place, in the directions that the points span.

    flatness: they do not span a direction in which they spread less than this, over their length.
    """
    centre = points.mean(axis=0)
    return 1.0 / len(points) + (place - centre) @ np.linalg.pinv(points - centre, flatness)
