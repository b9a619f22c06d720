"""The distance between two convex shapes, after Gilbert, Johnson and Keerthi.

It is that from the origin to their difference a - b, which a simplex of its points closes in on.
"""

import math
from typing import Any

import numpy as np

from ...arrays import Record
from ...geometry.closest import closest_on_triangle
from ...jit import inline
from ...numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    apply,
    clamp,
    cross,
    dot,
    load,
    scale,
    store,
    sub,
    unit,
)
from .shape import HOME, Pose, extreme

_FIRST: Any = np.int64(0)  # For a plain 0, numba would compile a function twice.
_MOST_TURNS = 40
_CONVERGED = 1e-9
_TOUCHING = 1e-16  # Of the squares of the distance and of the simplex's size.


@inline
def add_difference(
    a: Record, b: Record, pose: Pose, layer: int, direction: Vec, slot: int, scratch: Record
) -> Vec:
    """Put the point of a - b that is furthest along a direction in a slot, and return it."""
    own = extreme(a, layer, HOME, direction)
    point = sub(own, extreme(b, layer, pose, scale(direction, -1.0)))
    store(scratch.differences[slot, 0], point)
    store(scratch.differences[slot, 1], own)
    return point


@inline
def distance(
    a: Record, b: Record, pose: Pose, layer: int, guess: Vec, reach: float, scratch: Record
) -> tuple[float, Vec, Vec]:
    """With the normal from b to a, and the nearest point of a. It is 0 where they overlap.

    Beyond `reach` it may be only a lower bound.
    """
    simplex = scratch.differences
    nearest = add_difference(a, b, pose, layer, scale(guess, -1.0), _FIRST, scratch)
    on_a, count = load(simplex[0, 1]), 1
    for _ in range(_MOST_TURNS):
        square = dot(nearest, nearest)
        if square <= _TOUCHING * dot(load(simplex[0, 0]), load(simplex[0, 0])) + TINY:
            return 0.0, guess, on_a
        new = add_difference(a, b, pose, layer, scale(nearest, -1.0), count, scratch)
        bound = dot(nearest, new)
        if square - bound <= _CONVERGED * square:
            break
        if bound > 0.0 and bound * bound > reach * reach * square:
            return bound / math.sqrt(square), unit(nearest, guess), on_a
        count, closer, closer_on_a = _reduce(scratch, count)
        if count == 4:
            return 0.0, guess, on_a
        if dot(closer, closer) >= square:  # Rounding has the last word.
            break
        nearest, on_a = closer, closer_on_a
    return math.sqrt(dot(nearest, nearest)), unit(nearest, guess), on_a


@inline
def _reduce(scratch: Record, newest: int) -> tuple[int, Vec, Vec]:
    """Keep the corners round the nearest point. Returns their number, that point, and its own of a.

    All four are kept if they hold the origin.
    """
    simplex, apex = scratch.differences, load(scratch.differences[newest, 0])
    least, first, second, weights = math.inf, 0, 0, (0.0, 0.0, 1.0)
    if newest == 1:
        edge = sub(apex, load(simplex[0, 0]))
        share = clamp(dot(apex, edge) / max(dot(edge, edge), TINY), 0.0, 1.0)
        least, weights = 0.0, (share, 0.0, 1.0 - share)
    for face in range((0, 0, 1, 3)[newest]):
        p, q = load(simplex[face, 0]), load(simplex[(face + 1) % 3, 0])
        if newest == 3:
            normal = cross(sub(p, apex), sub(q, apex))
            if dot(normal, apex) * dot(normal, sub(load(simplex[(face + 2) % 3, 0]), apex)) < 0.0:
                continue  # The origin is on the inner side of this face.
        shares = closest_on_triangle(ZERO, (p, q, apex))
        point = apply((p, q, apex), shares)
        if dot(point, point) < least:
            least, first, second, weights = dot(point, point), face, (face + 1) % 3, shares
    if least == math.inf:
        return 4, ZERO, ZERO
    points = (load(simplex[first, 0]), load(simplex[second, 0]), apex)
    sources = (load(simplex[first, 1]), load(simplex[second, 1]), load(simplex[newest, 1]))
    count = 0
    for corner in range(3):
        if weights[corner] > 0.0:
            store(simplex[count, 0], points[corner])
            store(simplex[count, 1], sources[corner])
            count += 1
    return count, apply(points, weights), apply(sources, weights)
