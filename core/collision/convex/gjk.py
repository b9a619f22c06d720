"""The distance between two convex shapes, by the Gilbert-Johnson-Keerthi algorithm (GJK).

The distance is that from the origin to the Minkowski difference a - b. Each iteration adds a
support point of the difference to a simplex, and keeps the part that is nearest to the origin. See
van den Bergen, "Smooth Mesh Contacts with GJK" (Game Physics Pearls, 2010, chapter 5).
"""

import math

from ...arrays import Record
from ...geometry.closest import closest_on_triangle
from ...jit import inline, signed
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
from .shape import IDENTITY_POSE, Pose, support_point

_MAX_ITERATIONS = 40  # A backstop, in case rounding keeps the search from converging.
_TOLERANCE = 1e-9  # The relative gap between the distance's upper and lower bound at convergence.
# A squared distance below this fraction of a simplex point's squared length is only rounding error.
_ZERO_RATIO = 1e-16


@inline
def add_support_point(
    a: Record, b: Record, pose: Pose, layer: int, direction: Vec, slot: int, scratch: Record
) -> Vec:
    """Store the support point of a - b in a slot of the scratch, and return it."""
    on_a = support_point(a, layer, IDENTITY_POSE, direction)
    point = sub(on_a, support_point(b, layer, pose, scale(direction, -1.0)))
    store(scratch.minkowski_points[slot, 0], point)
    store(scratch.minkowski_points[slot, 1], on_a)
    return point


@inline
def distance(
    a: Record, b: Record, pose: Pose, layer: int, guess: Vec, cutoff: float, scratch: Record
) -> tuple[float, Vec, Vec]:
    """The distance without the radii, the normal, and the nearest point of a.

    layer: SURFACE or CORE. guess: a first estimate of the normal.

    The distance is 0 where the shapes overlap. Beyond `cutoff` it may be only a lower bound.
    """
    simplex = scratch.minkowski_points
    nearest = add_support_point(a, b, pose, layer, scale(guess, -1.0), signed(0), scratch)
    on_a, count = load(simplex[0, 1]), 1
    for _ in range(_MAX_ITERATIONS):
        square = dot(nearest, nearest)
        if square <= _ZERO_RATIO * dot(load(simplex[0, 0]), load(simplex[0, 0])) + TINY:
            return 0.0, guess, on_a
        new = add_support_point(a, b, pose, layer, scale(nearest, -1.0), count, scratch)
        bound = dot(nearest, new)
        if square - bound <= _TOLERANCE * square:
            break
        if bound > 0.0 and bound * bound > cutoff * cutoff * square:
            return bound / math.sqrt(square), unit(nearest, guess), on_a
        count, closer, closer_on_a = _reduce_simplex(scratch, count)
        if count == 4:
            return 0.0, guess, on_a
        if dot(closer, closer) >= square:  # Rounding errors allow no further progress.
            break
        nearest, on_a = closer, closer_on_a
    return math.sqrt(dot(nearest, nearest)), unit(nearest, guess), on_a


@inline
def _reduce_simplex(scratch: Record, newest: int) -> tuple[int, Vec, Vec]:
    """Reduce the simplex to the corners that span its nearest point to the origin.

    Returns their number, that point, and the point of a that corresponds to it. The number is 4 if
    the simplex contains the origin.
    """
    simplex, apex = scratch.minkowski_points, load(scratch.minkowski_points[newest, 0])
    min_square, first, second, weights = math.inf, 0, 0, (0.0, 0.0, 1.0)
    if newest == 1:
        edge = sub(apex, load(simplex[0, 0]))
        fraction = clamp(dot(apex, edge) / max(dot(edge, edge), TINY), 0.0, 1.0)
        min_square, weights = 0.0, (fraction, 0.0, 1.0 - fraction)
    for face in range((0, 0, 1, 3)[newest]):
        p, q = load(simplex[face, 0]), load(simplex[(face + 1) % 3, 0])
        if newest == 3:
            normal = cross(sub(p, apex), sub(q, apex))
            if dot(normal, apex) * dot(normal, sub(load(simplex[(face + 2) % 3, 0]), apex)) < 0.0:
                continue  # The origin is on the inner side of this face.
        barycentric = closest_on_triangle(ZERO, (p, q, apex))
        point = apply((p, q, apex), barycentric)
        if dot(point, point) < min_square:
            min_square, weights = dot(point, point), barycentric
            first, second = face, (face + 1) % 3
    if min_square == math.inf:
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
