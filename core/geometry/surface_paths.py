"""Moving along a mesh: shortest paths by its edges, and walks over its faces."""

import numpy as np

from ..arrays import Flags, Floats, Indices, Points, Triangles
from ..jit import always_inline, kernel
from ..numerics.graphs import Lists, cells_around, neighbours_in
from ..numerics.sparse import CsrMatrix
from ..numerics.vectors import Vec, add, apply, cross, dot, load, reject, store, sub
from ..threads import parallel_for
from .closest import closest_on_triangle, load_corners, project_on_triangle

# From vertex to vertex, in the search for a nearest point. It only bounds the time.
_MAX_STEPS = 64


def propagate_max(lengths: CsrMatrix, values: Floats, floor: float) -> Indices:
    """Raise each value, in place, to the highest of the others minus the path length to it.

    Values at or under the floor do not propagate. Returns the vertex that each value came from.
    """
    sources = np.arange(len(values), dtype=np.int32)
    _propagate(lengths, values, floor, sources, np.empty_like(sources), np.zeros(len(values), bool))
    return sources


def walk_to_nearest(
    points: Points, triangles: Triangles, queries: Points, starts: Indices
) -> tuple[Triangles, Points]:
    """For each query, the corners and weights of the nearest point that a walk from a vertex finds.

    Unlike a search in space, it never ends on another layer. A vertex without a face finds itself.
    """
    corners, weights = starts.repeat(3).reshape(-1, 3), np.tile([1.0, 0.0, 0.0], (len(starts), 1))
    mesh = (cells_around(len(points), triangles), triangles, points)
    parallel_for(_walk, len(queries), *mesh, queries, corners, weights, weight=30.0)
    return corners, weights


class SurfaceProjection:
    """Changes each vertex's offset, in place, so that it ends on the surface.

    It ends at the nearest point that a walk over the mesh reaches. A search in space would let it
    jump to another limb.
    """

    def __init__(self, count: int, triangles: Triangles) -> None:
        self._mesh = (neighbours_in(count, triangles), cells_around(count, triangles), triangles)

    def __call__(self, points: Points, normals: Points, offsets: Points) -> None:
        parallel_for(_project, len(points), *self._mesh, points, normals, offsets, weight=4.0)


@kernel
def _propagate(
    edges: CsrMatrix, values: Floats, floor: float, sources: Indices, queue: Indices, queued: Flags
) -> None:
    count, head, tail = len(values), 0, 0
    for vertex in range(count):
        if values[vertex] > floor:
            queue[tail], queued[vertex], tail = vertex, True, tail + 1
    while head < tail:
        vertex, head = queue[head % count], head + 1
        queued[vertex] = False
        for entry in range(edges.starts[vertex], edges.starts[vertex + 1]):
            other, value = edges.columns[entry], values[vertex] - edges.values[entry]
            if value > values[other] and value > floor:
                values[other], sources[other] = value, sources[vertex]
                if not queued[other]:
                    queue[tail % count], queued[other], tail = other, True, tail + 1


@kernel
def _walk(
    start: int,
    stop: int,
    around: Lists,
    triangles: Triangles,
    points: Points,
    queries: Points,
    corners: Triangles,
    weights: Points,
) -> None:
    for query in range(start, stop):
        goal, least, before = load(queries[query]), np.inf, np.nan
        while least != before:  # Try all the triangles that touch the best one so far.
            before, (a, b, c) = least, corners[query]
            for vertex in (a, b, c):
                for entry in range(around.starts[vertex], around.starts[vertex + 1]):
                    triangle = triangles[around.items[entry]]
                    places = load_corners(points, triangle)
                    own = closest_on_triangle(goal, places)
                    square = _distance2(apply(places, own), goal)
                    if square < least:
                        least = square
                        store(weights[query], own)
                        for k in range(3):
                            corners[query, k] = triangle[k]


@kernel
def _project(
    start: int,
    stop: int,
    neighbours: Lists,
    around: Lists,
    triangles: Triangles,
    points: Points,
    normals: Points,
    offsets: Points,
) -> None:
    for vertex in range(start, stop):
        origin, offset, normal = load(points[vertex]), load(offsets[vertex]), load(normals[vertex])
        goal = add(origin, reject(offset, normal))
        nearest = _nearest_vertex(neighbours, points, vertex, goal)
        point = _nearest_point(around, triangles, points, nearest, load(normals[nearest]), goal)
        store(offsets[vertex], sub(point, origin))


@always_inline
def _distance2(a: Vec, b: Vec) -> float:
    return dot(sub(a, b), sub(a, b))


@always_inline
def _nearest_vertex(neighbours: Lists, points: Points, nearest: int, goal: Vec) -> int:
    """Descend along edges from the vertex `nearest` to a local minimum of the distance."""
    least, at = _distance2(load(points[nearest]), goal), -1
    while nearest != at:
        at = nearest
        for entry in range(neighbours.starts[at], neighbours.starts[at + 1]):
            gap = _distance2(load(points[neighbours.items[entry]]), goal)
            if gap < least:
                least, nearest = gap, neighbours.items[entry]
    return nearest


@always_inline
def _nearest_point(
    around: Lists, triangles: Triangles, points: Points, at: int, normal: Vec, goal: Vec
) -> Vec:
    best = load(points[at])
    least, across = _distance2(best, goal), cross(sub(goal, best), normal)
    # The goal nearly always lies over the face that is in its direction from the vertex.
    for entry in range(around.starts[at], around.starts[at + 1]):
        face = triangles[around.items[entry]]
        own = 0 if face[0] == at else 1 if face[1] == at else 2
        left, right = load(points[face[own - 1]]), load(points[face[own - 2]])
        if dot(sub(right, best), across) >= 0.0 >= dot(sub(left, best), across):
            is_over, weights = project_on_triangle(goal, (best, right, left))
            if is_over:
                return apply((best, right, left), weights)
    for _ in range(_MAX_STEPS if least > 0.0 else 0):
        onward = at
        for entry in range(around.starts[at], around.starts[at + 1]):
            a, b, c = triangles[around.items[entry]]
            corners = (load(points[a]), load(points[b]), load(points[c]))
            weights = closest_on_triangle(goal, corners)
            point = apply(corners, weights)
            square = _distance2(point, goal)
            if square < least:
                best, least, onward = point, square, _next_vertex(at, a, b, c, weights)
        if onward == at:
            break
        at = onward
    return best


@always_inline
def _next_vertex(at: int, a: int, b: int, c: int, weights: Vec) -> int:
    """The vertex to search round next. It is `at` unless the point is on the opposite side."""
    u, v, w = weights
    if (u if at == a else v if at == b else w) > 0.0:
        return at
    return np.int64(a if u >= max(v, w) else b if v >= w else c)  # type: ignore[return-value]
