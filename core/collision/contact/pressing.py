"""Pressing two triangles that cross to the two sides of a plane, each into its own solid.

That shortens the contour along which the surfaces cross, until it is gone. The solids' normals are
those from before the pressing, since a face that is pressed may turn over, and would then be
pressed the wrong way ever after. Faces that do not face each other have no side to go to, and are
relaxed.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, IndexTable, Indices, Points, Triangles
from ...geometry.closest import Corners, intersect_triangle, load_corners
from ...jit import always_inline, inline, kernel
from ...numerics.graphs import Lists
from ...numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add_scaled,
    add_to,
    apply_transposed,
    cross,
    dot,
    load,
    norm,
    scale,
    sub,
    unit,
)

_SWEEPS = 6  # In one call. The triangles that they bring near each other need a new search.
# Between the plane's normal and the direction in which both triangles go into their solids.
_MIN_COSINE = 0.3
# Two triangles face each other if their normals differ by this much, which is about 40 degrees.
_MIN_OPPOSITION = 0.7
# The most by which a point's move may exceed its neighbour's, for each metre between the two.
_MAX_SLOPE = 0.4
_JOINED_GAP = 0.5  # The part of the gap that two triangles get if they have a corner in common.
_RELAXATION = 0.5  # The fraction of the way to its neighbours' mean.


class PressedSurface(NamedTuple):
    points: Points
    start: Points  # The points before the pressing,
    normals: Points  # and their normals then.
    triangles: Triangles
    neighbours: Lists
    gaps: Floats  # For each point, in metres. One with 0 does not move.
    max_steps: Floats  # The furthest that one press moves each.
    is_exempt: Flags  # Two triangles that both have such a point may cross.
    stamps: Indices  # The last sweep of this call in which each point moved, from 1.


@kernel
def press_apart(surface: PressedSurface, near: IndexTable) -> None:
    """near: the pairs of triangles that may cross."""
    points, stamps, is_exempt = surface.points, surface.stamps, surface.is_exempt
    for point in range(len(stamps)):
        stamps[point] = 0
    for sweep in range(1, _SWEEPS + 1):
        for row in range(len(near)):
            ours, theirs = surface.triangles[near[row, 0]], surface.triangles[near[row, 1]]
            (a, b, c), (d, e, f) = (ours[0], ours[1], ours[2]), (theirs[0], theirs[1], theirs[2])
            if max(stamps[a], stamps[b], stamps[c], stamps[d], stamps[e], stamps[f]) < sweep - 1:
                continue
            if do_cross(points, is_exempt, ours, theirs):
                _part(surface, ours, theirs, sweep)


@always_inline
def do_cross(points: Points, is_exempt: Flags, ours: Array, theirs: Array) -> bool:
    """Whether two triangles cross that may not."""
    may_cross = (is_exempt[ours[0]] | is_exempt[ours[1]] | is_exempt[ours[2]]) & (
        is_exempt[theirs[0]] | is_exempt[theirs[1]] | is_exempt[theirs[2]]
    )
    return not may_cross and (_pierces(points, ours, theirs) or _pierces(points, theirs, ours))


@always_inline
def _pierces(points: Points, edges: Array, face: Array) -> bool:
    """Whether an edge of one triangle passes through another, which it is not joined to."""
    corners, (a, b, c) = load_corners(points, face), load_corners(points, edges)
    normal = _normal_of(corners)
    heights = apply_transposed((sub(a, corners[0]), sub(b, corners[0]), sub(c, corners[0])), normal)
    if min(heights) > 0.0 or max(heights) < 0.0:
        return False
    found = False
    for k in range(3):
        tail, head, is_joined = edges[k], edges[(k + 1) % 3], False
        for corner in face:
            is_joined |= corner in (tail, head)
        found |= (
            not is_joined
            and intersect_triangle(load(points[tail]), load(points[head]), corners) >= 0.0
        )
    return found


@inline
def _normal_of(corners: Corners) -> Vec:
    return cross(sub(corners[1], corners[0]), sub(corners[2], corners[0]))


@inline
def _part(surface: PressedSurface, ours: Array, theirs: Array, sweep: int) -> None:
    first = load_corners(surface.points, ours)
    second = load_corners(surface.points, theirs)
    gaps = surface.gaps
    our_gap = max(gaps[ours[0]], gaps[ours[1]], gaps[ours[2]])
    their_gap = max(gaps[theirs[0]], gaps[theirs[1]], gaps[theirs[2]])
    if not our_gap + their_gap:
        return
    away, is_joined = ZERO, False
    for k in range(3):  # What cannot move may be a sheet, whose normal says nothing of its sides.
        away = add_scaled(away, load(surface.normals[ours[k]]), (our_gap > 0.0) / -3.0)
        away = add_scaled(away, load(surface.normals[theirs[k]]), (their_gap > 0.0) / 3.0)
        for corner in theirs:
            is_joined |= ours[k] == corner
    is_facing = norm(away) > _MIN_OPPOSITION or not our_gap * their_gap
    if is_facing:
        axis = _shortest_way_out(first, second, unit(away, ZERO))
        low, high = min(apply_transposed(first, axis)), max(apply_transposed(second, axis))
        share = our_gap / (our_gap + their_gap)
        gap = max(our_gap, their_gap) * (_JOINED_GAP if is_joined else 1.0)
        plane = low + share * (high - low)
        for k in range(3):
            _press(surface, ours[k], axis, plane + share * gap, sweep)
            _press(surface, theirs[k], scale(axis, -1.0), (1.0 - share) * gap - plane, sweep)
    for k in range(3 * (is_joined or not is_facing)):
        _relax(surface, ours[k], sweep)
        _relax(surface, theirs[k], sweep)


@inline
def _shortest_way_out(first: Corners, second: Corners, away: Vec) -> Vec:
    """Of the separating axes that point roughly `away`, that along which the overlap is least."""
    best, least = away, np.inf
    for k in range(12):
        axis = away
        if k < 9:
            i, j = k // 3, k % 3
            axis = cross(sub(first[i], first[(i + 1) % 3]), sub(second[j], second[(j + 1) % 3]))
        elif k < 11:
            axis = _normal_of(first if k == 9 else second)
        axis = unit(axis, ZERO)
        cosine = dot(axis, away)
        axis = scale(axis, np.sign(cosine))
        overlap = max(apply_transposed(second, axis)) - min(apply_transposed(first, axis))
        if abs(cosine) > _MIN_COSINE and overlap < least:
            best, least = axis, overlap
    return best


@inline
def _press(surface: PressedSurface, point: int, axis: Vec, height: float, sweep: int) -> None:
    """Raise a point to a height along an axis. Its neighbours follow, so that no spike forms."""
    points, start = surface.points, surface.start
    depth = min(height - dot(load(points[point]), axis), surface.max_steps[point])
    if depth <= 0.0 or not surface.gaps[point]:
        return
    add_to(points[point], axis, depth)
    surface.stamps[point] = sweep
    move = dot(sub(load(points[point]), load(start[point])), axis)
    for entry in range(surface.neighbours.starts[point], surface.neighbours.starts[point + 1]):
        other = surface.neighbours.items[entry]
        lag = move - dot(sub(load(points[other]), load(start[other])), axis)
        lag -= _MAX_SLOPE * norm(sub(load(start[other]), load(start[point])))
        if lag > 0.0 and surface.gaps[other]:
            add_to(points[other], axis, min(lag, 0.5 * depth))
            surface.stamps[other] = sweep


@inline
def _relax(surface: PressedSurface, point: int, sweep: int) -> None:
    first, stop = surface.neighbours.starts[point], surface.neighbours.starts[point + 1]
    if surface.gaps[point]:
        mean = ZERO
        for entry in range(first, stop):
            mean = add_scaled(
                mean, load(surface.points[surface.neighbours.items[entry]]), 1.0 / (stop - first)
            )
        move = sub(mean, load(surface.points[point]))
        add_to(
            surface.points[point],
            move,
            min(_RELAXATION, surface.max_steps[point] / (norm(move) + TINY)),
        )
        surface.stamps[point] = sweep
