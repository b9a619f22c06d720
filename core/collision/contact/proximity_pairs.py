"""Proximity pairs, each a vertex and a triangle or two edges, and how far they may safely move.

The safe step is found by conservative advancement, with no root finding. The plane between a
pair's closest points separates its two sides. Every point moves in a straight line, so the
separation along that plane's normal is concave in time, and stays above the chord between its first
and last values. Unlike a bound by distance alone, this does not slow a pair that slides.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ...arrays import Array, Layout, PointCurves, Record
from ...geometry.closest import closest_between_segments, closest_on_triangle
from ...jit import always_inline, inline, kernel
from ...numerics.vectors import ZERO, Vec, add_scaled, dot, lerp, load, norm, scale, store, sub

Points4 = tuple[Vec, Vec, Vec, Vec]
Weights4 = tuple[float, float, float, float]

PAIR = np.dtype(
    [
        ("key", "i8"),  # It identifies the pair from one search to the next.
        ("points", "i4", 4),
        ("split", "i4"),  # How many points are on the first side: 1 (vertex) or 2 (edge).
        ("is_active", "?"),  # Whether it is close enough to be a constraint.
        ("is_unsafe", "?"),  # Whether it cuts the step short.
        ("is_known", "?"),  # Whether any substeps have taken it into account.
        ("gap", "f8"),  # The distance that its sides should keep, in metres.
        ("goal", "f8"),  # The distance that they must reach in this step.
        ("weights", "f8", 4),  # The points, so weighted, sum to the vector across the pair.
        ("normal", "f8", 3),  # From the second side to the first.
        ("force", "f8", 3),  # On the first side.
    ],
    align=True,
)
ProximityPairs = Annotated[Array, Layout(PAIR, 1)]
_RAW = f"V{PAIR.itemsize}"  # numpy copies records a field at a time, and raw bytes much faster.

# These are fractions of a pair's gap.
ACTIVE_DISTANCE = 1.2  # A pair that comes this close becomes a constraint.
MIN_DISTANCE_PER_STEP = 0.3  # One step may bring a pair this close, or this fraction as close.
_MIN_DISTANCE = 0.02  # No number of steps may bring it closer than this.
MAX_OPENING = 0.25  # A pair that is too close opens by this in a step. More would make it jump.
TOUCHING = 1e-5  # A pair this close has no reliable normal, and is ignored.

_MAX_ADVANCES = 100  # Iterations of conservative advancement. The time reached is safe anyway.


def join(parts: Sequence[ProximityPairs]) -> ProximityPairs:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(_RAW) for part in parts]).view(PAIR)


def select(pairs: ProximityPairs, is_kept: Array) -> ProximityPairs:
    return pairs if is_kept.all() else pairs.view(_RAW).compress(is_kept).view(PAIR)


@inline
def load_points4(positions: Array, points: Array) -> Points4:
    a, b, c, d = points[0], points[1], points[2], points[3]
    return load(positions[a]), load(positions[b]), load(positions[c]), load(positions[d])


@inline
def lerp_points4(a: Points4, b: Points4, t: float) -> Points4:
    return lerp(a[0], b[0], t), lerp(a[1], b[1], t), lerp(a[2], b[2], t), lerp(a[3], b[3], t)


@inline
def weighted_sum(points: Points4, weights: Weights4 | Array) -> Vec:
    total = ZERO
    for k in range(4):
        total = add_scaled(total, points[k], weights[k])
    return total


@inline
def separation(points: Points4, split: int, normal: Vec) -> float:
    """Along the normal, from the highest point of the second side to the lowest of the first."""
    a, b = dot(points[0], normal), dot(points[1], normal)
    c, d = dot(points[2], normal), dot(points[3], normal)
    return a - max(b, c, d) if split == 1 else min(a, b) - max(c, d)


@inline
def closest(points: Points4, split: int) -> tuple[float, Vec, Weights4]:
    """The distance between the two sides, and the normal and the weights at the closest points."""
    a, b, c, d = points
    if split == 1:
        u, v, w = closest_on_triangle(a, (b, c, d))
        weights = (1.0, -u, -v, -w)
    else:
        s, t = closest_between_segments(a, b, c, d)
        weights = (1.0 - s, s, t - 1.0, -t)
    across = weighted_sum(points, weights)
    distance = norm(across)
    return distance, scale(across, 1.0 / max(distance, 1e-300)), weights


@kernel
def linearise(start: int, stop: int, pairs: ProximityPairs, paths: PointCurves) -> float:
    """Take each pair's normal and weights where it first comes too close, or else at the end.

    A pair that bears a force stays active. Returns the fraction of the step that is safe.
    """
    safe = 1.0
    for pair in pairs[start:stop]:
        force = load(pair.force)
        active_distance = np.inf if dot(force, force) > 0.0 else ACTIVE_DISTANCE * pair.gap
        safe = min(safe, _advance(pair, paths, active_distance))
    return safe


@kernel
def safe_fraction(start: int, stop: int, pairs: ProximityPairs, paths: PointCurves) -> float:
    """Returns what `linearise` would, sooner. It updates only the pairs that may be unsafe."""
    safe = 1.0
    for pair in pairs[start:stop]:
        first, last = load_points4(paths[0], pair.points), load_points4(paths[1], pair.points)
        normal, limit, pair.is_unsafe = load(pair.normal), MIN_DISTANCE_PER_STEP * pair.gap, False
        if min(separation(first, pair.split, normal), separation(last, pair.split, normal)) < limit:
            safe = min(safe, _advance(pair, paths, np.inf))
    return safe


@kernel
def longest_slide(pairs: ProximityPairs, paths: PointCurves) -> float:
    """The furthest that the sides of an active pair move past each other in the step."""
    longest = 0.0
    for pair in pairs:
        if pair.is_active:
            first, last = load_points4(paths[0], pair.points), load_points4(paths[1], pair.points)
            longest = max(longest, norm(sub(sub(last[0], last[3]), sub(first[0], first[3]))))
    return longest


@kernel
def end_apart(pairs: ProximityPairs, paths: PointCurves) -> bool:
    """Whether each unsafe pair ends the step as far apart as a safe one would."""
    for pair in pairs:
        if pair.is_unsafe:
            distance = closest(load_points4(paths[1], pair.points), pair.split)[0]
            if distance < MIN_DISTANCE_PER_STEP * pair.gap:
                return False
    return True


@always_inline
def _advance(pair: Record, paths: PointCurves, active_distance: float) -> float:
    """Update one pair by conservative advancement. Returns its safe fraction of the step."""
    first, last = load_points4(paths[0], pair.points), load_points4(paths[1], pair.points)
    normal = load(pair.normal)
    least = min(separation(first, pair.split, normal), separation(last, pair.split, normal))
    pair.is_active, pair.is_unsafe = least < active_distance, False
    if not pair.is_active:
        return 1.0

    # If the old normal separates the sides well throughout, only the end of the step is examined.
    time, limit = (1.0 if least >= (1.0 - MAX_OPENING) * pair.gap else 0.0), 0.0
    pair.goal = pair.gap
    for _ in range(_MAX_ADVANCES):
        distance, normal, weights = closest(lerp_points4(first, last, time), pair.split)
        if time == 0.0:
            limit = max(MIN_DISTANCE_PER_STEP * min(distance, pair.gap), _MIN_DISTANCE * pair.gap)
            limit = min(limit, 0.999 * distance)
            pair.goal = min(distance + MAX_OPENING * pair.gap, pair.gap)
        if time == 1.0 or distance < (1.5 * limit if time > 0.0 else TOUCHING * pair.gap):
            break
        final = separation(last, pair.split, normal)
        if final >= limit:
            time = 1.0
        else:
            time += (1.0 - time) * (distance - limit) / (distance - final)

    pair.is_active = (time < 1.0 or distance < active_distance) and distance >= TOUCHING * pair.gap
    pair.is_unsafe = pair.is_active and time < 1.0
    if not pair.is_active:
        store(pair.force, ZERO)
    store(pair.normal, normal)
    pair.weights[0], pair.weights[1], pair.weights[2], pair.weights[3] = weights
    return time if pair.is_active else 1.0
