"""Rays and nearest points, against one of a set of surfaces."""

import math

from ..arrays import Record
from ..geometry.closest import closest_on_triangle, crossing
from ..geometry.tree import NO_TRIANGLE, box_around, next_triangle
from ..jit import inline
from ..numerics.cubic import Weights
from ..numerics.vectors import ZERO, Vec, add_scaled, apply, cross, dot, norm, sub, unit
from .surfaces import Surfaces, corners_at, tree_of


@inline
def cast(
    surfaces: Surfaces, part: Record, when: Weights, origin: Vec, direction: Vec, length: float
) -> tuple[float, Vec, float, Vec]:
    """The distance and the normal of the first hit, and of the last. With none, -1 and zero."""
    end = add_scaled(origin, direction, length)
    tree, box = tree_of(part), box_around(origin, end, 0.0)
    first, first_normal, last, last_normal = math.inf, ZERO, -1.0, ZERO
    triangle = NO_TRIANGLE
    while True:
        triangle = next_triangle(tree, surfaces.boxes, when, box, triangle, (origin, end))
        if triangle == NO_TRIANGLE:
            break
        a, b, c = corners = corners_at(surfaces, triangle, when)
        along = length * crossing(origin, end, corners)
        if along >= 0.0:
            normal = unit(cross(sub(b, a), sub(c, a)), ZERO)
            if along < first:
                first, first_normal = along, normal
            if along > last:
                last, last_normal = along, normal
    return min(first, last), first_normal, last, last_normal


@inline
def way_out(surfaces: Surfaces, part: Record, when: Weights, point: Vec, reach: float) -> Vec:
    """From a point to the nearest one on the surface, or zero if none is in reach."""
    tree, way, triangle = tree_of(part), ZERO, NO_TRIANGLE
    while True:
        box = box_around(point, point, reach)
        triangle = next_triangle(tree, surfaces.boxes, when, box, triangle)
        if triangle == NO_TRIANGLE:
            return way
        corners = corners_at(surfaces, triangle, when)
        gap = sub(apply(corners, closest_on_triangle(point, corners)), point)
        if norm(gap) < reach:
            way, reach = gap, norm(gap)


@inline
def is_near(part: Record, point: Vec, reach: float) -> bool:
    """Whether a point is in reach of the box that the part sweeps during the frame."""
    near = True
    for axis in range(3):
        near &= part.low[axis] - reach <= point[axis] <= part.high[axis] + reach
    return near


@inline
def faces_alike(direction: Vec, normal: Vec, other: Vec) -> bool:
    return (dot(direction, normal) > 0.0) == (dot(direction, other) > 0.0)
