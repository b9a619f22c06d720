"""The penetration depth of two convex shapes, by the expanding polytope algorithm (EPA).

A polytope inside the Minkowski difference a - b is expanded at its nearest face to the origin,
until that face lies on the boundary of the difference.
"""

import math

from ...arrays import Record
from ...geometry.closest import closest_on_triangle
from ...jit import inline
from ...numerics.vectors import (
    ZERO,
    Vec,
    apply,
    cross,
    dot,
    load,
    perpendicular,
    scale,
    store,
    sub,
    unit,
)
from .gjk import add_support_point
from .scratch import MAX_EPA_ITERATIONS
from .shape import Pose

_TOLERANCE = 1e-6  # Of a's max_extent: the least expansion that counts as progress.
_FACES = ((0, 1, 2), (1, 0, 3), (2, 1, 3), (0, 2, 3))  # Of a tetrahedron.


@inline
def penetration(
    a: Record, b: Record, pose: Pose, layer: int, guess: Vec, scratch: Record
) -> tuple[float, Vec, Vec]:
    """The gap, which is negative, the normal, and the deepest point of a. See `gjk.distance`.

    The gap is 0 if the polytope is degenerate.
    """
    points, faces, planes = scratch.minkowski_points, scratch.faces, scratch.planes
    if not _seed(a, b, pose, layer, guess, scratch):
        return 0.0, guess, load(points[0, 1])
    count, best = 4, 0
    for newest in range(4, MAX_EPA_ITERATIONS + 4):
        best = 0
        for face in range(count):
            best = face if planes[face, 3] < planes[best, 3] else best
        apex = add_support_point(a, b, pose, layer, load(planes[best]), newest, scratch)
        is_done = dot(apex, load(planes[best])) - planes[best, 3] < _TOLERANCE * a.max_extent
        if is_done or newest == MAX_EPA_ITERATIONS + 3:
            break
        count = _expand(scratch, count, newest)
        if not count:
            return 0.0, guess, load(points[0, 1])
    i, j, k = faces[best, 0], faces[best, 1], faces[best, 2]
    corners = (load(points[i, 0]), load(points[j, 0]), load(points[k, 0]))
    weights = closest_on_triangle(ZERO, corners)
    on_a = apply((load(points[i, 1]), load(points[j, 1]), load(points[k, 1])), weights)
    return -planes[best, 3], scale(load(planes[best]), -1.0), on_a


@inline
def _seed(a: Record, b: Record, pose: Pose, layer: int, guess: Vec, scratch: Record) -> bool:
    """Build a first tetrahedron, which need not contain the origin. False if a - b is flat."""
    points, direction, along, height = scratch.minkowski_points, guess, guess, 0.0
    for corner in range(4):
        for side in (1.0, -1.0):
            point = add_support_point(a, b, pose, layer, scale(direction, side), corner, scratch)
            offset = sub(point, load(points[0, 0]))
            height = dot(offset, direction)
            if corner == 0 or abs(height) > _TOLERANCE * a.max_extent:
                break
        else:
            return False
        if corner == 1:
            along = unit(offset, guess)
            direction = perpendicular(along)
        elif corner == 2:
            direction = unit(cross(along, offset), guess)
    for face in range(4):
        i, j, k = _FACES[face]
        _set_face(scratch, face, i, k if height > 0.0 else j, j if height > 0.0 else k)
    return True


@inline
def _expand(scratch: Record, count: int, apex: int) -> int:
    """Replace the faces that a new vertex can see by a fan from that vertex to their horizon.

    Returns the new number of faces, or 0 if rounding has torn the polytope so that they do not fit.
    """
    faces, planes, horizon = scratch.faces, scratch.planes, scratch.horizon
    kept = edges = 0
    for face in range(count):
        if dot(load(planes[face]), load(scratch.minkowski_points[apex, 0])) <= planes[face, 3]:
            _set_face(scratch, kept, faces[face, 0], faces[face, 1], faces[face, 2])
            kept += 1
            continue
        for side in range(3):
            tail, head = faces[face, side], faces[face, (side + 1) % 3]
            for edge in range(edges):
                if horizon[edge, 0] == head and horizon[edge, 1] == tail:
                    edges -= 1
                    horizon[edge, 0], horizon[edge, 1] = horizon[edges, 0], horizon[edges, 1]
                    break
            else:
                horizon[edges, 0], horizon[edges, 1], edges = tail, head, edges + 1
    if kept + edges > len(faces):
        return 0
    for edge in range(edges):
        _set_face(scratch, kept + edge, horizon[edge, 0], horizon[edge, 1], apex)
    return kept + edges


@inline
def _set_face(scratch: Record, face: int, i: int, j: int, k: int) -> None:
    """A face without area is given an infinite distance, so that it is never the nearest."""
    points = scratch.minkowski_points
    corner = load(points[i, 0])
    normal = unit(cross(sub(load(points[j, 0]), corner), sub(load(points[k, 0]), corner)), ZERO)
    scratch.faces[face, 0], scratch.faces[face, 1], scratch.faces[face, 2] = i, j, k
    store(scratch.planes[face], normal)
    scratch.planes[face, 3] = dot(normal, corner) if dot(normal, normal) else math.inf
