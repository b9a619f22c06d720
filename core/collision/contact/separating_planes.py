"""Planes that keep the corners of two moving triangles apart, which reject most of their pairings.

A plane's normal turns evenly from n_0 at the start of the step to n_1 at its end. The vector d
between two corners changes evenly too, so their separation along the normal is a parabola, whose
Bezier controls are

    n_0 . d_0,    (n_0 . d_1 + n_1 . d_0) / 2,    n_1 . d_1

It is never below the least of these. A fixed normal would lose sight of cloth on a swinging limb.

Each wide row holds the start of the step in its first half, and the end in its second.
"""

from ...arrays import Array
from ...jit import always_inline, inline
from ...numerics.lanes import (
    Row,
    halves_of,
    joined_rows,
    load_wide_row,
    mask_above,
    row_cross,
    row_dot,
    row_min,
    row_sqrt,
    spread_lanes,
    transposed_rows,
)
from ...numerics.vectors import dot

Rows3 = tuple[Row, Row, Row]


@always_inline
def moving_corners(paths: Array, triangle: Array) -> Rows3:
    a, b = load_wide_row(paths, triangle[0]), load_wide_row(paths, triangle[1])
    return a, b, load_wide_row(paths, triangle[2])


@inline
def normal_of(corners: Rows3) -> Row:
    return row_cross(corners[1] - corners[0], corners[2] - corners[0])


@inline
def coordinates_of(corners: Rows3, origin: Row) -> Rows3:
    """The x, the y and the z of three corners from an origin, with a corner in each lane."""
    a, b, c = corners[0] - origin, corners[1] - origin, corners[2] - origin
    x, y, z, _ = transposed_rows(a, b, c, c)
    return x, y, z


@inline
def _swapped(row: Row) -> Row:
    start, end = halves_of(row)
    return joined_rows(end, start)


@inline
def _least(own: Row, mixed: Row) -> Row:
    start, end = halves_of(row_min(own, mixed))
    return row_min(start, end)


@inline
def _clearance(own: Row, mixed: Row) -> Row:
    """The least separation with ours above theirs, and in the second half with ours below."""
    return joined_rows(_least(own, mixed), _least(-own, -mixed))


@always_inline
def clearances(ours: Rows3, theirs: Rows3, axis: Row) -> Rows3:
    """For each of our corners, its `_clearance` from their three. Both are `coordinates_of`."""
    axis = axis / row_sqrt(row_dot(axis, axis) + 1e-37)
    normal, other = spread_lanes(axis), spread_lanes(_swapped(axis) * 0.5)
    our_mixed, their_mixed, their_own = dot(ours, other), dot(theirs, other), dot(theirs, normal)
    a, b, c = spread_lanes(dot(ours, normal))
    d, e, f = spread_lanes(our_mixed + _swapped(our_mixed))
    their_mixed = their_mixed + _swapped(their_mixed)
    first = _clearance(a - their_own, d - their_mixed)
    second = _clearance(b - their_own, e - their_mixed)
    return first, second, _clearance(c - their_own, f - their_mixed)


@inline
def corner_masks(rows: Rows3, distance: Row) -> tuple[int, int]:
    """For ours over `distance` above theirs, and below. Bit 3 a + b is our corner a, their b."""
    a, b, c = (
        mask_above(rows[0], distance),
        mask_above(rows[1], distance),
        mask_above(rows[2], distance),
    )
    both = (a & 0x77) | (b & 0x77) << 8 | (c & 0x77) << 16
    return _packed(both), _packed(both >> 4)


@inline
def _packed(bits: int) -> int:
    return bits & 7 | bits >> 5 & 56 | bits >> 10 & 448
