"""Moving along a mesh: by its edges, and over its faces."""

import numpy as np

from ..arrays import Flags, Floats, Indices, Points, Triangles
from ..jit import always_inline, kernel
from ..numerics.graphs import Lists, cells_around, neighbours_in
from ..numerics.sparse import Sparse
from ..numerics.vectors import Vec, add, add_scaled, apply, cross, dot, load, store, sub
from ..threads import in_parallel
from .closest import closest_on_triangle, project_on_triangle

_MOST_STEPS = 64


def spread(lengths: Sparse, values: Floats, floor: float) -> Indices:
    """Raise each value, in place, to the highest of the others less the length of the way there.

    Values at or under the floor do not spread. Returns the vertex that each value came from.
    """
    sources = np.arange(len(values), dtype=np.int32)
    _spread(lengths, values, floor, sources, np.empty_like(sources), np.zeros(len(values), bool))
    return sources


class Slide:
    """Changes each vertex's offset so that it ends on the surface, at the nearest place that it
    can walk to. A search in space would let it jump to another limb."""

    def __init__(self, count: int, triangles: Triangles) -> None:
        self._mesh = (neighbours_in(count, triangles), cells_around(count, triangles), triangles)

    def __call__(self, points: Points, normals: Points, offsets: Points) -> None:
        in_parallel(_slide, len(points), *self._mesh, points, normals, offsets, weight=4.0)


@kernel
def _spread(
    lengths: Sparse, values: Floats, floor: float, sources: Indices, queue: Indices, waits: Flags
) -> None:
    count, head, tail = len(values), 0, 0
    for vertex in range(count):
        if values[vertex] > floor:
            queue[tail], waits[vertex], tail = vertex, True, tail + 1
    while head < tail:
        vertex, head = queue[head % count], head + 1
        waits[vertex] = False
        for entry in range(lengths.starts[vertex], lengths.starts[vertex + 1]):
            other, value = lengths.columns[entry], values[vertex] - lengths.values[entry]
            if value > values[other] and value > floor:
                values[other], sources[other] = value, sources[vertex]
                if not waits[other]:
                    queue[tail % count], waits[other], tail = other, True, tail + 1


@kernel
def _slide(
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
        goal = add(origin, add_scaled(offset, normal, -dot(offset, normal)))
        nearest = _nearest_vertex(neighbours, points, vertex, goal)
        place = _nearest_place(around, triangles, points, nearest, load(normals[nearest]), goal)
        store(offsets[vertex], sub(place, origin))


@always_inline
def _gap(a: Vec, b: Vec) -> float:
    return dot(sub(a, b), sub(a, b))


@always_inline
def _nearest_vertex(neighbours: Lists, points: Points, nearest: int, goal: Vec) -> int:
    least, at = _gap(load(points[nearest]), goal), -1
    while nearest != at:
        at = nearest
        for entry in range(neighbours.starts[at], neighbours.starts[at + 1]):
            gap = _gap(load(points[neighbours.items[entry]]), goal)
            if gap < least:
                least, nearest = gap, neighbours.items[entry]
    return nearest


@always_inline
def _nearest_place(
    around: Lists, triangles: Triangles, points: Points, at: int, normal: Vec, goal: Vec
) -> Vec:
    best = load(points[at])
    least, across = _gap(best, goal), cross(sub(goal, best), normal)
    # Nearly always it is over the face that lies in its direction from the nearest vertex.
    for entry in range(around.starts[at], around.starts[at + 1]):
        face = triangles[around.items[entry]]
        own = 0 if face[0] == at else 1 if face[1] == at else 2
        left, right = load(points[face[own - 1]]), load(points[face[own - 2]])
        if dot(sub(right, best), across) >= 0.0 >= dot(sub(left, best), across):
            is_over, weights = project_on_triangle(goal, (best, right, left))
            if is_over:
                return apply((best, right, left), weights)
    for _ in range(_MOST_STEPS if least > 0.0 else 0):
        onward = at
        for entry in range(around.starts[at], around.starts[at + 1]):
            a, b, c = triangles[around.items[entry]]
            corners = (load(points[a]), load(points[b]), load(points[c]))
            weights = closest_on_triangle(goal, corners)
            place = apply(corners, weights)
            if _gap(place, goal) < least:
                best, least, onward = place, _gap(place, goal), _next_vertex(at, a, b, c, weights)
        if onward == at:
            break
        at = onward
    return best


@always_inline
def _next_vertex(at: int, a: int, b: int, c: int, weights: Vec) -> int:
    """The corner to look round next: none if the place is not on the side that is opposite."""
    u, v, w = weights
    if (u if at == a else v if at == b else w) > 0.0:
        return at
    return np.int64(a if u >= max(v, w) else b if v >= w else c)  # type: ignore[return-value]
