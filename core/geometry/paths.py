"""Moving along a mesh: by its edges, and over its faces."""

import numpy as np

from ..arrays import Flags, Floats, Indices, Points, Triangles
from ..jit import inline, kernel
from ..numerics.graphs import Lists
from ..numerics.sparse import Sparse
from ..numerics.vectors import Vec, add, apply, dot, load, store, sub
from ..threads import in_parallel
from .closest import closest_on_triangle

_MOST_STEPS = 64


def edge_lengths(edges: Sparse, points: Points) -> Sparse:
    spans = points[edges.rows()] - points[edges.columns]
    return edges._replace(values=np.linalg.norm(spans, axis=1))


def spread(lengths: Sparse, values: Floats, floor: float) -> Indices:
    """Raise each value, in place, to the highest of the others less the length of the way there.

    Values at or under the floor do not spread. Returns the vertex that each value came from.
    """
    sources = np.arange(len(values), dtype=np.int32)
    _spread(lengths, values, floor, sources, np.empty_like(sources), np.zeros(len(values), bool))
    return sources


def slide(around: Lists, triangles: Triangles, points: Points, offsets: Points) -> None:
    """Change each vertex's offset so that it ends on the surface, at the nearest place that it
    can walk to. A search in space would let it jump to another limb."""
    in_parallel(_slide, len(points), around, triangles, points, offsets, weight=8.0)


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
    start: int, stop: int, around: Lists, triangles: Triangles, points: Points, offsets: Points
) -> None:
    for vertex in range(start, stop):
        origin, offset = load(points[vertex]), load(offsets[vertex])
        goal, best, least, at = add(origin, offset), origin, dot(offset, offset), vertex
        for _ in range(_MOST_STEPS if least > 0.0 else 0):
            onward = at
            for entry in range(around.starts[at], around.starts[at + 1]):
                a, b, c = triangles[around.items[entry]]
                corners = (load(points[a]), load(points[b]), load(points[c]))
                weights = closest_on_triangle(goal, corners)
                place = apply(corners, weights)
                gap = dot(sub(place, goal), sub(place, goal))
                if gap < least:
                    best, least = place, gap
                    onward = _next_vertex(at, a, b, c, weights)
            if onward == at:
                break
            at = onward
        store(offsets[vertex], sub(best, origin))


@inline
def _next_vertex(at: int, a: int, b: int, c: int, weights: Vec) -> int:
    """The corner to look round next: none if the place is not on the side that is opposite."""
    u, v, w = weights
    if (u if at == a else v if at == b else w) > 0.0:
        return at
    return np.int64(a if u >= max(v, w) else b if v >= w else c)  # type: ignore[return-value]
