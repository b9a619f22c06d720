"""The planes that keep one segment of a rope out of what is near it."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from ....arrays import Array, Layout, Record
from ....collision.capsule import INTERSECTING, MeshContacts, collide_capsule, surface_displacement
from ....collision.convex.gjk import distance
from ....collision.convex.scratch import Scratches
from ....collision.convex.shape import SURFACE, Convexes, from_local, to_local
from ....collision.reduction import DROPPED, NEVER_REDUNDANT, Candidate, insert_contact
from ....geometry.bvh import NO_TRIANGLE, aabb_around, aabb_of, next_triangle, overlap
from ....jit import inline
from ....numerics.cubic import weights_at
from ....numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add_scaled,
    add_to,
    apply,
    clamp,
    dot,
    lerp,
    load,
    norm,
    store,
    sub,
    unit,
)
from ..broad_phase import PieceBvh
from ..records import CollisionScene, RigidStep, current_pose, start_pose

PLANES = 4  # The most for a segment.

NODE = np.dtype(
    [*((name, "f8", 3) for name in ("point", "last", "velocity")), ("share", "f8")], align=True
)
PLANE = np.dtype(
    [
        *((name, "i8") for name in ("node", "body")),
        *((name, "f8") for name in ("along", "distance", "friction", "turning")),
        # Where the axis would touch; how that place moves in the step; and how the surface does.
        *((name, "f8", 3) for name in ("normal", "point", "shift", "carry")),
    ],
    align=True,
)
Nodes = Annotated[Array, Layout(NODE, 1)]
Planes = Annotated[Array, Layout(PLANE, 1)]


class Room(NamedTuple):
    planes: Planes
    found: Planes  # On one piece.
    ends: Planes  # Two.
    segments: Convexes  # One, of two vertices.
    scratches: Scratches
    touches: MeshContacts


@inline
def find_planes(
    strand: Record,
    nodes: Nodes,
    node: int,
    length: float,
    scene: CollisionScene,
    index: PieceBvh,
    room: Room,
    out: Planes,
    step: RigidStep,
) -> int:
    """For one segment, where everything was at the start of the step. In order along it."""
    head, tail, count = load(nodes[node].point), load(nodes[node + 1].point), 0
    speed = max(norm(load(nodes[node].velocity)), norm(load(nodes[node + 1].velocity)))
    near = 2.0 * strand.radius + 0.5 * length * nodes[node].share + 1.5 * speed * step.dt
    box, leaf = aabb_around(head, tail, near), NO_TRIANGLE
    while node != strand.cut:
        leaf = next_triangle(index.tree, index.aabbs, ZERO, box, leaf)
        if leaf == NO_TRIANGLE:
            break
        piece = scene.pieces[index.leaves[leaf, 0] // 2]
        body, is_end = scene.bodies[piece.body], piece.body in (strand.bodies[0], strand.bodies[1])
        if (
            is_end
            or body.is_ghost
            or not (
                scene.collision_filter[strand.layer, piece.column]
                and overlap(box, aabb_of(piece.aabb, 0))
            )
        ):
            continue
        # Lying flat, a segment needs its node held up too. One that cuts in is met at both nodes.
        is_cutting, ends = False, 0
        for start, stop in ((0.0, 1.0), (0.0, 0.0), (1.0, 1.0)):
            if start == stop and not is_cutting and (start or piece.shape < 0):
                continue
            found = _touch(
                lerp(head, tail, start), lerp(head, tail, stop), near, piece, scene, room, step
            )
            is_cutting |= found == INTERSECTING
            for plane in room.found[: max(found, 0)]:
                plane.node, plane.along = node, start + (stop - start) * plane.along
                add_to(plane.point, load(plane.normal), strand.radius)
                count = _add(out, count, plane, head, tail)
            if is_cutting and found > 0:
                room.ends[ends], ends = room.found[0], ends + 1
        if ends == 2:
            _bridge(room.ends[0], room.ends[1])
            count = _add(out, count, room.ends[0], head, tail)
    for slot in range(1, count):
        while slot and out[slot].along < out[slot - 1].along:
            out[count] = out[slot]
            out[slot] = out[slot - 1]
            out[slot - 1] = out[count]
            slot -= 1
    return count


@inline
def _touch(
    head: Vec,
    tail: Vec,
    near: float,
    piece: Record,
    scene: CollisionScene,
    room: Room,
    step: RigidStep,
) -> int:
    """Put planes on the piece's surface in `room.found`. Returns how many, or CROSSED."""
    body = scene.bodies[piece.body]
    if piece.shape < 0:
        part, touches = scene.surfaces.parts[~piece.shape], room.touches
        reach = near + part.thickness + part.speed * (step.end - step.start)
        count = collide_capsule(
            head, tail, reach, scene.surfaces, part, weights_at(step.start), touches, 0.25
        )
        for index in range(count):
            touch, plane = touches[index], room.found[index]
            carry = surface_displacement(touch, scene.surfaces, weights_at(step.end))
            normal = load(touch.normal)
            point = add_scaled(load(touch.point), normal, part.thickness)
            _set(plane, touch.along, normal, point, ZERO, carry)
            plane.body, plane.friction = piece.body, part.friction
        return count

    shape, segment, then = scene.shapes[piece.shape], room.segments[0], start_pose(body)
    now = current_pose(body)
    reach = near + shape.radius + norm(sub(now[1], then[1])) + body.margin
    store(segment.vertices[0, SURFACE], head)
    store(segment.vertices[1, SURFACE], tail)
    guess = unit(sub(head, from_local(then, load(shape.centre))), (0.0, 0.0, 1.0))
    apart, normal, point = distance(segment, shape, then, SURFACE, guess, reach, room.scratches[0])
    if apart == 0.0 and head == tail:  # A node that is inside leaves by the nearest face.
        apart, local = -math.inf, to_local(then, head)
        for face in range(shape.face_count):
            height = dot(load(shape.planes[face]), local) - shape.planes[face, 3]
            if height > apart:
                apart, normal, point = height, apply(then[0], load(shape.planes[face])), head
    if apart == 0.0 or not -near < apart < reach:
        return 0 if apart else INTERSECTING
    along = dot(sub(point, head), sub(tail, head)) / max(
        dot(sub(tail, head), sub(tail, head)), TINY
    )
    point, plane = add_scaled(point, normal, shape.radius - apart), room.found[0]
    carry = sub(from_local(now, to_local(then, point)), point)
    _set(plane, clamp(along, 0.0, 1.0), normal, point, sub(now[1], then[1]), carry)
    plane.body, plane.friction = piece.body, body.friction
    return 1


@inline
def _bridge(plane: Record, other: Record) -> None:
    """Move a plane half way round to another, as if the surface between them were an arc."""
    normal = unit(lerp(load(plane.normal), load(other.normal), 0.5), load(plane.normal))
    chord, bend = (
        sub(load(other.point), load(plane.point)),
        sub(load(other.normal), load(plane.normal)),
    )
    add_to(plane.point, chord, 0.5)
    add_to(plane.point, normal, max(dot(chord, bend), 0.0) / 8.0)
    store(plane.normal, normal)
    plane.along = 0.5


@inline
def _set(plane: Record, along: float, normal: Vec, point: Vec, travel: Vec, carry: Vec) -> None:
    """A plane goes with its body, but does not go round with a wheel."""
    plane.along = along
    store(plane.normal, normal)
    store(plane.point, point)
    store(plane.shift, add_scaled(travel, normal, dot(sub(carry, travel), normal)))
    store(plane.carry, carry)


@inline
def _add(planes: Planes, count: int, plane: Record, head: Vec, tail: Vec) -> int:
    """Add a plane to the segment's nearest few, and return their number."""
    normal = load(plane.normal)
    plane.distance = dot(sub(lerp(head, tail, plane.along), load(plane.point)), normal)
    new = Candidate(plane.along, plane.distance, normal)
    index, count = insert_contact(planes[:PLANES], count, new, NEVER_REDUNDANT)
    if index != DROPPED:
        planes[index] = plane
    return count
