"""Polylines, in plain numpy, so that the viewport can use them without compiling."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, IndexTable, Indices, Points
from ..errors import BakeError


@dataclass(frozen=True, eq=False)
class Strand:
    points: Points  # (n, 3), as drawn on the first frame.
    lengths: Floats  # Of its segments. Where those cut corners, the points are a little closer.
    is_settled: bool = False  # Whether its points are a start state, whose free ends must stay.


def lengths_of(points: Points) -> Floats:
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def arcs_of(lengths: Floats) -> Floats:
    """Each point's arc length, as a fraction of the whole."""
    arcs = np.append(0.0, np.cumsum(lengths))
    return arcs / arcs[-1] if arcs[-1] else np.linspace(0.0, 1.0, len(arcs))


def points_along(points: Points, fractions: Floats) -> Points:
    """The points at these fractions of the arc length."""
    arcs = arcs_of(lengths_of(points))
    return np.stack([np.interp(fractions, arcs, column) for column in points.T], axis=1)


def resampled(points: Points, segments: int) -> Points:
    return points_along(points, np.linspace(0.0, 1.0, segments + 1))


def with_ends(points: Points, arcs: Floats, ends: Points) -> Points:
    """Move the two ends to `ends`, and blend their displacements linearly in between."""
    shifts = ends - points[[0, -1]]
    return points + shifts[0] + arcs[:, None] * (shifts[1] - shifts[0])


def total_turning(points: Points) -> float:
    """The sum of the angles between neighbouring segments, in radians."""
    segments = np.diff(points, axis=0)
    sines = np.linalg.norm(np.cross(segments[:-1], segments[1:]), axis=1)
    return float(np.arctan2(sines, (segments[:-1] * segments[1:]).sum(axis=1)).sum())


def chains_in(name: str, edges: IndexTable, opens_loops: bool) -> list[Indices]:
    """The vertices of each chain of edges, from its lower-numbered end.

    opens_loops: start and end a closed chain on its lowest vertex. Otherwise it is refused.
    """
    edges = np.sort(edges[edges[:, 0] != edges[:, 1]], axis=1).astype(np.int64)
    _, distinct = np.unique(edges[:, 0] << 32 | edges[:, 1], return_index=True)
    tails, heads = edges[distinct].ravel(), edges[distinct, ::-1].ravel()
    degrees = np.bincount(tails)
    for vertex in np.flatnonzero(degrees > 2)[:1]:
        cause = f"a rope cannot branch, but {degrees[vertex]} edges meet at vertex {vertex}"
        raise BakeError(name, cause, "Rip that vertex, or delete all but two of its edges")

    # Each edge is two half-edges, called steps. A step leads on to the other step from its head.
    steps = np.arange(len(tails))
    following = np.bincount(tails, steps).astype(int)[heads] - (steps ^ 1)
    is_last = degrees[heads] == 1
    last, left = _list_ranking(np.where(is_last, steps, following))
    if (is_looped := ~is_last[last]).any():
        if not opens_loops:
            vertex = tails[is_looped].min()
            cause = f"its edges close into a loop at vertex {vertex}"
            raise BakeError(name, cause, "Rip that vertex, so that the rope has two ends")
        lowest = _min_ahead(np.where(is_looped, following, steps), heads)
        is_last |= is_looped & (heads == lowest)
        last, left = _list_ranking(np.where(is_last, steps, following))

    first = last[steps ^ 1] ^ 1
    rank = tails[first] * len(steps) + first  # Both ways round a loop start on one vertex.
    forward = steps[rank < rank[steps ^ 1]]
    forward = forward[np.lexsort((-left[forward], rank[forward]))]
    runs = np.split(forward, np.flatnonzero(left[forward] == 0) + 1)[:-1]
    return [np.append(tails[run], heads[run[-1]]).astype(np.int32) for run in runs]


def _list_ranking(following: Array) -> tuple[Array, Array]:
    """The last step of each step's chain, and how many follow it, by pointer jumping."""
    left = (following != np.arange(len(following))).astype(int)
    for _ in range(len(following).bit_length()):
        left, following = left + left[following], following[following]
    return following, left


def _min_ahead(following: Array, values: Array) -> Array:
    for _ in range(len(following).bit_length()):
        values, following = np.minimum(values, values[following]), following[following]
    return values
