"""For each vertex of some solids, the nearest triangle that faces it, in another solid or its own.

Each BVH node bounds its triangles' normals as well as their corners. In its own solid, a vertex
skips the nodes that face the way it does, which are all its surroundings. In another it takes the
nearest triangle however that faces, since only that one tells whether it is inside.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array, CountTable, Flags, Floats, Indices, Points, Triangles
from ...geometry.bvh import Bvh, triangles_of
from ...geometry.closest import closest_on_triangle, load_corners
from ...jit import always_inline, inline, kernel
from ...numerics.graphs import Lists
from ...numerics.lanes import (
    Lanes,
    LaneTable,
    Row,
    four_rows,
    load_row,
    numbers_of,
    row_cross,
    row_dot,
    row_min,
    row_of,
    row_sqrt,
    store_row,
    vector_of,
    zero_row,
)
from ...numerics.vectors import ZERO, Vec, apply, cross, dot, load, norm, sub, unit
from ...threads import parallel_for
from .meshes import Embedding

NONE = -1
# The largest cosine between the normals of a vertex and of a triangle that it can touch. Within one
# solid it is lower, so that the surface round the vertex is left out.
_MAX_COSINE, _MAX_OWN_COSINE = 0.3, -0.3
_TIE = 1e-3  # Distances that differ by less than this fraction count as the same.
# One side needs a point with this dynamic weight. See narrow_phase.py.
_MIN_DYNAMIC_WEIGHT = 0.3
_REST_TOUCHING = 0.2  # In gaps. Parts of a solid that were modelled this near never collide.
_BEHIND_COSINE = 0.5  # Within this angle of its normal, a vertex is right behind a triangle.
# A vertex has entered its own solid through a triangle only if it is within this angle of its
# normal,
_ENTERED_COSINE = 0.9
_MAX_OWN_DEPTH = (
    0.3  # and no deeper than this many reaches. Anything else would pull the solid inside out.
)
_QUERY_WORK = 4.0  # Of one vertex, in the units of `threads.parallel_for`.


class Solids(NamedTuple):
    """Surfaces whose triangles face outwards. Solid i has the points from `starts[i]` on."""

    starts: Indices
    bvhs: CountTable  # The fields of each one's `Bvh`.
    triangles: Triangles
    rest: Points
    embedding: Embedding
    thicknesses: Floats  # Two solids keep the sum of theirs apart, in metres.


class Bounds(NamedTuple):
    """The state of `Solids` in single precision.

    Points are relative to the first of their solid.
    """

    points: Lanes
    normals: Lanes  # Of the points.
    face_normals: Lanes
    # For each BVH node, the low corner of its AABB, the high one negated, and the same for normals.
    nodes: LaneTable


class FacingQuery(NamedTuple):
    points: Points
    moves: Points  # How far each is expected to move in the step.
    mean_moves: Points  # Of each solid.
    reaches: Floats  # How far a vertex looks into each solid, beyond its move relative to the mean,
    max_reaches: Floats  # and at most. A vertex that is deeper than this has lost its contact.
    others: Lists  # For each solid, those that it may touch.
    last_solids: Indices  # For each point, the solid that it pressed on in the last step, or NONE.
    looks_at_itself: Flags  # For each point, whether it may touch its own solid.


class FacingSearch:
    def __init__(self, solids: Solids) -> None:
        self.solids = solids
        (points, nodes) = (solids.starts[-1], solids.bvhs[-1, 0] + 2 * solids.bvhs[-1, 1])
        counts = (points, points, solids.bvhs[-1, 2:].sum())
        rows = [np.zeros((count, 4), np.float32) for count in counts]
        self.bounds = Bounds(rows[0], rows[1], rows[2], np.zeros((nodes, 4, 4), np.float32))
        self.solid_of = np.repeat(
            np.arange(len(solids.bvhs), dtype=np.int32), np.diff(solids.starts)
        )

    def refit(self, points: Points, solids: Sequence[int] | Array) -> None:
        chosen = np.array(solids, np.int32)
        weight = len(self.bounds.face_normals) / len(self.solids.bvhs)
        parallel_for(_refit, len(chosen), chosen, self.solids, points, self.bounds, weight=weight)

    def nearest(self, query: FacingQuery, vertices: Indices) -> tuple[Indices, Floats]:
        """A triangle, or NONE, for each of some points, and its distance.

        Refit the solids first.
        """
        found = np.empty(len(vertices), np.int32), np.empty(len(vertices))
        inputs = (self.solids, self.bounds, query, self.solid_of, vertices)
        parallel_for(_find_nearest, len(vertices), *inputs, *found, weight=_QUERY_WORK)
        return found


@always_inline
def _bvh_of(solids: Solids, solid: int) -> Bvh:
    fields = solids.bvhs[solid]
    return Bvh(fields[0], fields[1], fields[2], fields[3])


@inline
def _unit(row: Row) -> Row:
    return row / row_sqrt(row_dot(row, row) + 1e-37)


@kernel
def _refit(
    start: int, stop: int, chosen: Indices, solids: Solids, points: Points, out: Bounds
) -> None:
    for solid in chosen[start:stop]:
        bvh, own = _bvh_of(solids, solid), range(solids.starts[solid], solids.starts[solid + 1])
        origin = load(points[solids.starts[solid]])
        for point in own:
            store_row(out.points, point, row_of(sub(load(points[point]), origin)))
            store_row(out.normals, point, zero_row())
        for node in range(2 * bvh.leaf_count - 1, 0, -1):
            if node < bvh.leaf_count:
                ours = four_rows(out.nodes, bvh.first_node + 2 * node)
                theirs = four_rows(out.nodes, bvh.first_node + 2 * node + 1)
                for k in range(4):
                    store_row(
                        out.nodes, 4 * (bvh.first_node + node) + k, row_min(ours[k], theirs[k])
                    )
                continue
            low = high = least = most = zero_row() + 1e30
            first, last = triangles_of(bvh, node)
            for triangle in range(first, last):
                i = solids.triangles[triangle, 0]
                j = solids.triangles[triangle, 1]
                k = solids.triangles[triangle, 2]
                a, b, c = load_row(out.points, i), load_row(out.points, j), load_row(out.points, k)
                normal = _unit(row_cross(b - a, c - a) * 1e6)  # A tiny area's square would vanish.
                store_row(out.face_normals, triangle, normal)
                for corner in (i, j, k):
                    store_row(out.normals, corner, load_row(out.normals, corner) + normal)
                low = row_min(row_min(low, a), row_min(b, c))
                high = row_min(row_min(high, -a), row_min(-b, -c))
                least, most = row_min(least, normal), row_min(most, -normal)
            for k, row in enumerate((low, high, least, most)):
                store_row(out.nodes, 4 * (bvh.first_node + node) + k, row)
        for point in own:
            store_row(out.normals, point, _unit(load_row(out.normals, point)))


@kernel
def _find_nearest(
    start: int,
    stop: int,
    solids: Solids,
    bounds: Bounds,
    query: FacingQuery,
    solid_of: Indices,
    vertices: Indices,
    found: Indices,
    distances: Floats,
) -> None:
    for index in range(start, stop):
        point, found[index], least = vertices[index], NONE, np.inf
        own = solid_of[point]
        normal = load_row(bounds.normals, point)
        place = load(query.points[point])
        for entry in range(query.others.starts[own], query.others.starts[own + 1]):
            other = query.others.items[entry]
            if other == own and not query.looks_at_itself[point]:
                continue
            move, mean = load(query.moves[point]), load(query.mean_moves[other])
            # Something else may stop either of two solids in this very step.
            reach = max(norm(sub(move, mean)), max(norm(move), norm(mean)) * (other != own))
            reach += query.reaches[other]
            if query.last_solids[point] == other or reach > query.max_reaches[other]:
                reach = query.max_reaches[other]
            reach, bvh, node = min(reach, least), _bvh_of(solids, other), 1
            local = row_of(sub(place, load(query.points[solids.starts[other]])))
            max_cosine = _MAX_OWN_COSINE if other == own else 2.0
            while node:
                low, high, least_normal, most_normal = four_rows(
                    bounds.nodes, bvh.first_node + node
                )
                outside = row_min(row_min(local - low, -(high + local)), zero_row())
                cosines = row_min(normal * least_normal, -(normal * most_normal))
                is_near = numbers_of(row_dot(outside, outside))[0] < reach * reach
                if is_near & (numbers_of(row_dot(cosines, zero_row() + 1.0))[0] < max_cosine):
                    if node < bvh.leaf_count:
                        node *= 2
                        continue
                    first, last = triangles_of(bvh, node)
                    for triangle in range(first, last):
                        facing = vector_of(load_row(bounds.face_normals, triangle))
                        if dot(facing, vector_of(normal)) < max_cosine:
                            distance = _distance(
                                solids, query, point, triangle, facing, own, other, reach
                            )
                            if distance < reach:
                                found[index], reach, least = triangle, distance, distance
                while node & 1:  # Climb out of every subtree that is finished.
                    node >>= 1
                node += node > 0
        distances[index] = least
        facing = vector_of(load_row(bounds.face_normals, max(found[index], 0)))
        if dot(facing, vector_of(normal)) > _MAX_COSINE:
            found[index] = NONE


@always_inline
def _distance(
    solids: Solids,
    query: FacingQuery,
    point: int,
    triangle: int,
    facing: Vec,
    own: int,
    other: int,
    reach: float,
) -> float:
    """From a vertex to a triangle, or infinity if the two cannot be in contact."""
    face, place = solids.triangles[triangle], load(query.points[point])
    gap = solids.thicknesses[own] + solids.thicknesses[other]
    corners = load_corners(query.points, face)
    height = dot(sub(place, corners[0]), facing)
    # From behind, its own face may be the far side of a thin part. Only a known contact is not.
    max_depth = _MAX_OWN_DEPTH * query.max_reaches[own] if query.last_solids[point] == own else gap
    is_far_side = own == other and -height > max_depth
    if abs(height) > reach or is_far_side:
        return np.inf
    weights = closest_on_triangle(place, corners)
    # Of the faces round a sharp edge, the one that it is most squarely over tells its side best.
    distance = norm(sub(place, apply(corners, weights))) * (1.0 + _TIE) - _TIE * abs(height)
    dynamic = solids.embedding.dynamic_weights
    nearest = face[0 if weights[0] > max(weights[1], weights[2]) else 1 + (weights[2] > weights[1])]
    if distance > reach or max(dynamic[point], dynamic[nearest]) < _MIN_DYNAMIC_WEIGHT:
        return np.inf
    if own == other and (
        0.0 < -height < _ENTERED_COSINE * distance
        or _have_common_node(solids.embedding, point, nearest)
        or rest_clearance(solids, point, face, weights, query.max_reaches[own])
        < _REST_TOUCHING * gap
    ):
        return np.inf
    return distance


@inline
def _have_common_node(embedding: Embedding, a: int, b: int) -> bool:
    """Contact cannot part such points. It could only hold their element inside out."""
    found = False
    for k in range(16):
        found |= embedding.nodes[a, k >> 2] == embedding.nodes[b, k & 3]
    return found


@inline
def rest_clearance(solids: Solids, point: int, face: Array, weights: Vec, reach: float) -> float:
    """How far a vertex is from a place on a triangle at rest, or 0 if it is right behind that."""
    a, b, c = corners = load_corners(solids.rest, face)
    across = sub(load(solids.rest[point]), apply(corners, weights))
    normal = unit(cross(sub(b, a), sub(c, a)), ZERO)
    is_behind = dot(across, normal) < -_BEHIND_COSINE * norm(across)
    return 0.0 if is_behind and norm(across) < 2.0 * reach else norm(across)
