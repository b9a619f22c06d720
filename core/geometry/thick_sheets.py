"""Finding the parts of a mesh that are thick sheets, with two sides and a rim, and their fronts.

A ray along each triangle's normal finds the opposite wall. A closed part is a thick sheet if most
of it has such a wall, parallel and at much the same small depth. Its triangles are then given two
colours, so that neighbours agree and opposites differ. The colours meet on the rim.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import (
    Array,
    Flags,
    Floats,
    IndexTable,
    Indices,
    PointCurves,
    Points,
    Table,
    Triangles,
)
from ..jit import kernel
from ..numerics.graphs import max_by_label, two_colouring
from ..numerics.vectors import add, add_scaled, load, scale
from ..threads import parallel_for
from .barycentric import distances_to
from .borders import border_edges
from .bvh import NO_TRIANGLE, Bvh, aabb_around, leaves_for, next_triangle, order_for_bvh, refit
from .closest import intersect_triangle, load_corners
from .normals import area_vectors, unit_rows
from .sides import wedges_of

# Over the square root of a part's area: the length of the holes' borders that it may have, and
# still count as closed. A pillowcase has 1.4.
_MAX_BORDER = 0.5
_PARALLEL_COSINE = 0.7  # Between the normal of a triangle, and the reversed one of its opposite.
_DEPTH_RANGE = (0.4, 2.0)  # As multiples of the part's thickness. A cushion tapers more than this.
_MIN_WALL_FRACTION = 0.7  # Of a part's area. The rest is its rim, and its creases.
_RIM_WIDTH = 1.25  # In thicknesses, from the line on which the two sides meet.
_RAY_WORK = 30.0  # In the units of `threads.parallel_for`.


class Sides(NamedTuple):
    """For each triangle. Those of a part that is not a thick sheet are all front, at depth 0."""

    is_front: Flags
    depths: Floats  # How far along its normal the opposite wall is. It is negative if behind.


def closed_parts(points: Points, triangles: Triangles, part_of: Indices) -> Flags:
    """For each part, whether it has at most small holes. part_of: for each vertex."""
    edges, count = border_edges(triangles), part_of.max() + 1
    lengths = np.linalg.norm(np.subtract(*points[edges.T]), axis=1)
    areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
    sizes = np.sqrt(np.bincount(part_of[triangles[:, 0]], areas, count))
    return np.bincount(part_of[edges[:, 0]], lengths, count) < _MAX_BORDER * sizes


def find_sides(points: Points, triangles: Triangles, part_of: Indices, max_ratio: float) -> Sides:
    """The mesh must be welded and wound alike.

    max_ratio: the greatest thickness of a sheet, over the square root of one side's area.
    """
    sides = Sides(np.ones(len(triangles), bool), np.zeros(len(triangles)))
    closed = np.flatnonzero(closed_parts(points, triangles, part_of)[part_of[triangles[:, 0]]])
    if not (len(closed) and max_ratio):
        return sides
    closed = closed[order_for_bvh(points, triangles[closed])]
    triangles = triangles[closed]
    parts = np.unique(part_of[triangles[:, 0]], return_inverse=True)[1].astype(np.int32)
    normals = area_vectors(points, triangles)
    areas, normals = np.linalg.norm(normals, axis=1), unit_rows(normals)
    totals = np.bincount(parts, areas)[parts]
    limits = max_ratio * np.sqrt(totals / 2.0)

    hits, depths = _opposite_walls(points, triangles, normals, parts, _DEPTH_RANGE[1] * limits)
    # The inside is the way in which more rays end on a parallel wall.
    cosines = -np.einsum("ti,wti->wt", normals, normals[hits]) * (hits >= 0)
    ahead, behind = (np.bincount(parts, areas * (each > _PARALLEL_COSINE)) for each in cosines)
    inward = np.where(ahead > behind, 1.0, -1.0)[parts]
    hits, depths, cosines = (np.where(inward > 0.0, a, b) for a, b in (hits, depths, cosines))

    is_wall = cosines > _PARALLEL_COSINE
    thicknesses = _weighted_medians(depths, areas * is_wall, parts)
    is_wall &= (depths > _DEPTH_RANGE[0] * thicknesses) & (depths < _DEPTH_RANGE[1] * thicknesses)
    is_thick = np.bincount(parts, areas * is_wall)[parts] > _MIN_WALL_FRACTION * totals
    is_thick &= thicknesses <= limits
    if not is_thick.any():
        return sides

    # The surest relations come first: those between walls, in the order of their flatness.
    wedges = wedges_of(points, triangles)
    neighbours, edges = wedges.sides // 2, wedges.corners[:2]
    bends = 1.0 - np.einsum("ei,ei->e", *normals[neighbours])
    doubts = np.append(bends + 2.0 * ~is_wall[neighbours].all(axis=0), 1.0 - cosines[is_wall])
    pairs = np.hstack([neighbours, [np.flatnonzero(is_wall), hits[is_wall]]])
    order = np.argsort(doubts, kind="stable")
    colours = two_colouring(len(triangles), pairs.T[order], order >= len(bends))
    # The larger side is the front, which for a garment is the outside.
    is_front = colours == (np.bincount(parts, areas * is_wall * (colours - 0.5)) > 0.0)[parts]

    is_divide = np.not_equal(*is_front[neighbours]) & is_thick[neighbours[0]]
    unsure = np.flatnonzero(is_front & is_thick & ~is_wall)
    if is_divide.any():
        divide = np.ascontiguousarray(edges[[0, 1, 1]].T[is_divide], np.int32)
        gaps = distances_to(points, divide, points[triangles[unsure]].mean(axis=1))
        is_front[unsure] = gaps > _RIM_WIDTH * thicknesses[unsure]
    sides.is_front[closed] = is_front | ~is_thick
    sides.depths[closed] = inward * np.where(is_wall, depths, thicknesses) * is_thick
    return sides


def _weighted_medians(values: Floats, weights: Floats, labels: Array) -> Floats:
    """For each value, the median of those that have its label."""
    order = np.lexsort((values, labels))
    totals = np.bincount(labels, weights)
    middles = (np.cumsum(totals) - totals / 2.0)[labels[order]]
    is_below = np.cumsum(weights[order]) - weights[order] <= middles
    medians = np.empty_like(values)
    medians[order] = max_by_label(labels[order], values[order] * is_below)
    return medians


def _opposite_walls(
    points: Points, triangles: Triangles, normals: Points, parts: Indices, reaches: Floats
) -> tuple[IndexTable, Table]:
    """(2, triangles): the first triangle of the same part, or -1, ahead of each and behind it.

    Also returns their distances. The triangles must be in the order of a BVH.
    """
    count = len(triangles)
    bvh = Bvh(0, leaves_for(count), 0, count)
    aabbs = np.zeros((1, 4 * bvh.leaf_count, 3))
    refit(bvh, points[None], triangles, aabbs)
    hits, depths = np.full((2, count), -1, np.int32), np.array([reaches, reaches])
    mesh = (bvh, aabbs, points, triangles, normals, parts)
    parallel_for(_cast_rays, count, *mesh, hits, depths, weight=_RAY_WORK)
    return hits, depths


@kernel
def _cast_rays(
    start: int,
    stop: int,
    bvh: Bvh,
    aabbs: PointCurves,
    points: Points,
    triangles: Triangles,
    normals: Points,
    parts: Indices,
    hits: IndexTable,
    depths: Table,
) -> None:
    for own in range(start, stop):
        a, b, c = load_corners(points, triangles[own])
        centre, normal = scale(add(add(a, b), c), 1.0 / 3.0), load(normals[own])
        reach, other = depths[0, own], NO_TRIANGLE
        ray = (add_scaled(centre, normal, reach), add_scaled(centre, normal, -reach))
        aabb = aabb_around(ray[0], ray[1], 0.0)
        while True:
            other = next_triangle(bvh, aabbs, (0.0, 0.0, 0.0), aabb, other, ray)
            if other == NO_TRIANGLE:
                break
            if other != own and parts[other] == parts[own]:
                along = intersect_triangle(ray[0], ray[1], load_corners(points, triangles[other]))
                way, depth = int(along > 0.5), abs(2.0 * along - 1.0) * reach
                if depth < depths[way, own]:  # A miss is three times the reach away.
                    hits[way, own], depths[way, own] = other, depth
