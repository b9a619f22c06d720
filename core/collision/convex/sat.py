"""How deep two polyhedra overlap, by separating axes."""

import math

from ...arrays import Record
from ...geometry.closest import closest_between_segments
from ...jit import inline
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    apply,
    apply_transposed,
    cross,
    dot,
    lerp,
    load,
    norm,
    scale,
    sub,
)
from .shape import HOME, SURFACE, Pose, extreme, placed, support

_PARALLEL = 1e-3


@inline
def separation(a: Record, b: Record, pose: Pose) -> tuple[float, Vec, Vec]:
    """The greatest along any axis, with that axis from b to a, and the point of a that sets it."""
    best, normal, on_a = -math.inf, ZERO, ZERO
    for face in range(a.face_count + b.face_count):
        gap, axis, point = _along_face(a, b, pose, face)
        if gap > best:
            best, normal, on_a = gap, axis, point

    # Faces are preferred, or a resting contact would flicker between the two.
    best_edges = best + 0.5 * (a.skin + b.skin)
    for far in range(b.edge_count):
        r = placed(pose, load(b.vertices[b.edges[far, 0], SURFACE]))
        s = placed(pose, load(b.vertices[b.edges[far, 1], SURFACE]))
        far_arc = (
            scale(apply(pose[0], load(b.planes[b.edges[far, 2]])), -1.0),
            scale(apply(pose[0], load(b.planes[b.edges[far, 3]])), -1.0),
        )
        for near in range(a.edge_count):
            arc = (load(a.planes[a.edges[near, 2]]), load(a.planes[a.edges[near, 3]]))
            if not _arcs_cross(arc, far_arc):
                continue
            p = load(a.vertices[a.edges[near, 0], SURFACE])
            q = load(a.vertices[a.edges[near, 1], SURFACE])
            axis = cross(sub(q, p), sub(s, r))
            if norm(axis) > _PARALLEL * norm(sub(q, p)) * norm(sub(s, r)):
                axis = scale(axis, math.copysign(1.0 / norm(axis), -dot(axis, add(arc[0], arc[1]))))
                gap = dot(sub(p, r), axis)
                if gap > best_edges:
                    best = best_edges = gap
                    normal, on_a = axis, lerp(p, q, closest_between_segments(p, q, r, s)[0])
    return best, normal, on_a


@inline
def clearest_face(
    a: Record, b: Record, pose: Pose, travel: Vec, normal: Vec
) -> tuple[float, float, Vec]:
    """Of the faces at their nearest corners, that which leaves most room once b has travelled.

    Returns that room, the gap before, and the axis from b to a.
    """
    near, far = (
        support(a, SURFACE, scale(normal, -1.0)),
        support(b, SURFACE, apply_transposed(pose[0], normal)),
    )
    best = (-math.inf, 0.0, normal)
    for face in range(a.face_count + b.face_count):
        if (
            a.members[face] >> near
            if face < a.face_count
            else b.members[face - a.face_count] >> far
        ) & 1:
            gap, axis, _ = _along_face(a, b, pose, face)
            if min(gap, gap - dot(travel, axis)) > best[0]:
                best = (min(gap, gap - dot(travel, axis)), gap, axis)
    return best


@inline
def _along_face(a: Record, b: Record, pose: Pose, face: int) -> tuple[float, Vec, Vec]:
    """As `separation`. The faces of b are numbered after those of a."""
    if face < a.face_count:
        axis = scale(load(a.planes[face]), -1.0)
        highest = extreme(b, SURFACE, pose, axis)
        gap = -a.planes[face, 3] - dot(highest, axis)
        return gap, axis, add_scaled(highest, axis, gap)
    axis = apply(pose[0], load(b.planes[face - a.face_count]))
    lowest = extreme(a, SURFACE, HOME, scale(axis, -1.0))
    return dot(sub(lowest, pose[1]), axis) - b.planes[face - a.face_count, 3], axis, lowest


@inline
def _arcs_cross(one: tuple[Vec, Vec], two: tuple[Vec, Vec]) -> bool:
    """On the Gauss map, an edge is the arc between its faces' normals. Only two edges whose arcs
    cross make a face of the difference a - b."""
    pole, far_pole = cross(one[1], one[0]), cross(two[1], two[0])
    start, end = dot(two[0], pole), dot(two[1], pole)
    far_start, far_end = dot(one[0], far_pole), dot(one[1], far_pole)
    return start * end < 0.0 and far_start * far_end < 0.0 and start * far_end > 0.0
