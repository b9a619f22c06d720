"""Rigid bodies as other systems see them: four nodes each, and their joints and contacts."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Block, Counts, CountTable, Flags, Floats, Points, Record
from ...collision.convex.scratch import MAX_MANIFOLD_POINTS
from ...collision.shapes import PivotFriction, Pivots
from ...jit import inline, kernel
from ...numerics.quaternions import axes_of, load_quat, rotated_by, store_quat
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    apply_transposed,
    cross,
    dot,
    load,
    norm,
    scale,
    store,
    store_mat,
    sub,
)
from .constants import LIMIT_MARGIN, SPECULATIVE_MARGIN, WAKE_ACCELERATION, WAKE_TIME
from .joints import HINGE, is_breakable
from .records import AWAKE, KINEMATIC, Bodies, Joints, Manifolds, blow_speed, current_pose

# For each type of joint (joints.py), how many points its two bodies have in common. A hinge's limit
# may add one.
_PIVOT_COUNTS = (3, 1, 2, 0, 1, 0, 0)


class SolidNodes(NamedTuple):
    bodies: Counts  # The body of each shape.
    shapes: Counts  # The shape of each body. It is -1 for one that cannot be pushed.
    local: Block  # (shapes, 4, 3): its nodes, in that body's space.


@kernel
def read_nodes(
    bodies: Bodies, solids: SolidNodes, positions: Points, velocities: Points, is_kinematic: Flags
) -> None:
    for shape, index in enumerate(solids.bodies):
        body = bodies[index]
        axes, centre = current_pose(body)
        for corner in range(4):
            node, arm = 4 * shape + corner, apply(axes, load(solids.local[shape, corner]))
            turning = cross(load(body.angular_velocity), arm)
            store(positions[node], add(centre, arm))
            store(velocities[node], add(load(body.velocity), turning))
            is_kinematic[node] = body.state == KINEMATIC


@kernel
def set_loads(
    bodies: Bodies, solids: SolidNodes, forces: Points, is_given: Flags, source: int, loads: Block
) -> None:
    """Replace the steady forces of one source. A body bears the sum of all sources'.

    is_given: for each shape. loads: (shapes, sources, 6), the force and the torque of each.
    """
    for shape, index in enumerate(solids.bodies):
        body = bodies[index]
        if body.state == KINEMATIC or not is_given[shape]:
            continue
        force, torque = _wrench(body, solids.local[shape], forces[4 * shape :])
        store(loads[shape, source], force)
        store(loads[shape, source, 3:], torque)
        body.load[:] = 0.0
        for each in loads[shape]:
            add_to(body.load[0], load(each), 1.0)
            add_to(body.load[1], load(each[3:]), 1.0)


@kernel
def apply_impulses(
    bodies: Bodies, solids: SolidNodes, impulses: Points, gradual: Points, shifts: Points, dt: float
) -> None:
    """The arguments are those of `Impulses`, with no rows for None.

    A push that is too weak to wake a sleeping body leaves it alone.
    """
    for shape, index in enumerate(solids.bodies):
        body, local, own = bodies[index], solids.local[shape], slice(4 * shape, 4 * shape + 4)
        if body.state == KINEMATIC:
            continue
        linear, angular = _response(body, _wrench(body, local, impulses[own]))
        if norm(linear) + norm(angular) * body.max_extent > dt * max(
            WAKE_ACCELERATION, blow_speed(body) / WAKE_TIME
        ):
            body.state, body.sleep_timer = AWAKE, 0.0
        if body.state != AWAKE:
            continue
        add_to(body.velocity, linear, 1.0)
        add_to(body.angular_velocity, angular, 1.0)
        if len(gradual):
            linear, angular = _response(body, _wrench(body, local, gradual[own]))
            add_to(body.velocity, linear, -1.0)
            add_to(body.angular_velocity, angular, -1.0)
        if len(shifts):
            translation, rotation = _response(body, _wrench(body, local, shifts[own]))
            if translation != ZERO or rotation != ZERO:
                add_to(body.position, translation, 1.0)
                store(body.origin, load(body.position))
                store_quat(body.orientation, rotated_by(load_quat(body.orientation), rotation))
                store_mat(body.axes, axes_of(load_quat(body.orientation)))


@inline
def _wrench(body: Record, local: Points, vectors: Points) -> tuple[Vec, Vec]:
    """The sum of vectors on a body's nodes, and their moment about its centre."""
    axes, total, moment = current_pose(body)[0], ZERO, ZERO
    for corner in range(4):
        vector, arm = load(vectors[corner]), apply(axes, load(local[corner]))
        total, moment = add(total, vector), add(moment, cross(arm, vector))
    return total, moment


@inline
def _response(body: Record, wrench: tuple[Vec, Vec]) -> tuple[Vec, Vec]:
    axes, inertia = current_pose(body)[0], body.inertia
    x, y, z = apply_transposed(axes, wrench[1])
    angular = apply(axes, (x / inertia[0], y / inertia[1], z / inertia[2]))
    return scale(wrench[0], 1.0 / body.mass), angular


def pivots_of(
    bodies: Bodies, joints: Joints, manifolds: Manifolds, solids: SolidNodes
) -> tuple[Pivots, PivotFriction]:
    """Those of the joints that hold and cannot break, and of closed contacts and hinge limits."""
    size = max(_PIVOT_COUNTS) * len(joints) + MAX_MANIFOLD_POINTS * len(manifolds)
    ends, coefficients = np.empty((size, 2), np.int64), np.zeros(size)
    points, normals, slips = np.zeros((3, size, 3))
    count = _find_pivots(bodies, joints, manifolds, ends, points, normals, coefficients, slips)
    pivots = Pivots(solids.shapes[ends[:count]], points[:count], normals[:count])
    return pivots, PivotFriction(coefficients[:count], slips[:count])


@kernel
def _find_pivots(
    bodies: Bodies,
    joints: Joints,
    manifolds: Manifolds,
    ends: CountTable,
    points: Points,
    normals: Points,
    coefficients: Floats,
    slips: Points,
) -> int:
    count = 0
    for joint in joints:
        if joint.is_broken or is_breakable(joint):
            continue
        (axes, centre), a, b = current_pose(bodies[joint.a]), bodies[joint.a], bodies[joint.b]
        frame, lever = axes_of(load_quat(joint.frames[0])), min(a.max_extent, b.max_extent)
        for number in range(_PIVOT_COUNTS[joint.type]):  # Its origin, then along z, then along y.
            local = add_scaled(load(joint.anchors[0]), frame[-number], lever * (number > 0))
            ends[count, 0], ends[count, 1] = joint.a, joint.b
            store(points[count], add(centre, apply(axes, local)))
            count += 1
        side = _limit_reached(joint)
        if side:  # It stops a point beside the axis, as a contact would.
            point = add(centre, apply(axes, add_scaled(load(joint.anchors[0]), frame[0], lever)))
            ends[count, 0], ends[count, 1] = joint.a, joint.b
            store(points[count], point)
            store(normals[count], apply(axes, scale(frame[1], side)))
            store(slips[count], sub(_velocity_at(a, point), _velocity_at(b, point)))
            count += 1
    for manifold in manifolds:
        a, b = bodies[manifold.a], bodies[manifold.b]
        (axes_a, centre_a), (axes_b, centre_b) = current_pose(a), current_pose(b)
        normal = apply(axes_b, load(manifold.normal))
        for anchors in manifold.anchors[: manifold.count]:
            on_a = add(centre_a, apply(axes_a, load(anchors[0])))
            on_b = add(centre_b, apply(axes_b, load(anchors[1])))
            if dot(sub(on_a, on_b), normal) < SPECULATIVE_MARGIN * max(a.min_extent, b.min_extent):
                ends[count, 0], ends[count, 1] = manifold.a, manifold.b
                store(points[count], on_a)
                store(normals[count], normal)
                store(slips[count], _slip(manifold, a, b, on_a))
                coefficients[count] = manifold.friction
                count += 1
    return count


@inline
def _limit_reached(joint: Record) -> float:
    """1 for a hinge at its upper limit, -1 for one at its lower limit, and otherwise 0."""
    row = joint.locked_count
    if joint.type != HINGE or row == joint.row_count:
        return 0.0
    below, above = joint.angle - joint.low[row], joint.high[row] - joint.angle
    return math.copysign(1.0, below - above) if min(below, above) < LIMIT_MARGIN else 0.0


@inline
def _slip(manifold: Record, a: Record, b: Record, point: Vec) -> Vec:
    """The velocity of a at a point, over that of b or of the collider's surface."""
    motion, arm = manifold.surface_motion, sub(point, load(manifold.anchors[0, 1]))
    surface = add(load(motion[0]), cross(load(motion[1]), arm))
    return sub(sub(_velocity_at(a, point), _velocity_at(b, point)), surface)


@inline
def _velocity_at(body: Record, point: Vec) -> Vec:
    arm = sub(point, load(body.position))
    return add(load(body.velocity), cross(load(body.angular_velocity), arm))
