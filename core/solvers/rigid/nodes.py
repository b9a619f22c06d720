"""Rigid bodies as other systems see them: four nodes each, and their joints and contacts."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Block, Counts, CountTable, Flags, Points, Record
from ...collision.convex.scratch import MAX_MANIFOLD_POINTS
from ...collision.shapes import Pivots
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
from .constants import SPECULATIVE_MARGIN, WAKE_ACCELERATION
from .records import AWAKE, KINEMATIC, Bodies, Joints, Manifolds, current_pose

# For each type of joint (joints.py), how many points its two bodies have in common.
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
def apply_impulses(
    bodies: Bodies, solids: SolidNodes, impulses: Points, shifts: Points, forces: Points, dt: float
) -> None:
    """The arguments are those of `Impulses`, with no rows for None.

    A push that is too weak to wake a sleeping body leaves it alone.
    """
    for shape, index in enumerate(solids.bodies):
        body, local, own = bodies[index], solids.local[shape], slice(4 * shape, 4 * shape + 4)
        if body.state == KINEMATIC:
            continue
        if len(forces):
            force, torque = _wrench(body, local, forces[own])
            store(body.load[0], force)
            store(body.load[1], torque)
        linear, angular = _response(body, _wrench(body, local, impulses[own]))
        if norm(linear) + norm(angular) * body.max_extent > WAKE_ACCELERATION * dt:
            body.state, body.sleep_timer = AWAKE, 0.0
        if body.state != AWAKE:
            continue
        add_to(body.velocity, linear, 1.0)
        add_to(body.angular_velocity, angular, 1.0)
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


def pivots_of(bodies: Bodies, joints: Joints, manifolds: Manifolds, solids: SolidNodes) -> Pivots:
    """Those of the joints that hold and cannot break, and of the contacts that are closed."""
    size = max(_PIVOT_COUNTS) * len(joints) + MAX_MANIFOLD_POINTS * len(manifolds)
    ends, (points, normals) = np.empty((size, 2), np.int64), np.zeros((2, size, 3))
    count = _find_pivots(bodies, joints, manifolds, ends, points, normals)
    return Pivots(solids.shapes[ends[:count]], points[:count], normals[:count])


@kernel
def _find_pivots(
    bodies: Bodies,
    joints: Joints,
    manifolds: Manifolds,
    ends: CountTable,
    points: Points,
    normals: Points,
) -> int:
    count = 0
    for joint in joints:
        if joint.is_broken or joint.break_force < math.inf:
            continue
        (axes, centre), a, b = current_pose(bodies[joint.a]), bodies[joint.a], bodies[joint.b]
        frame, lever = axes_of(load_quat(joint.frames[0])), min(a.max_extent, b.max_extent)
        for number in range(_PIVOT_COUNTS[joint.type]):  # Its origin, then along z, then along y.
            local = add_scaled(load(joint.anchors[0]), frame[-number], lever * (number > 0))
            ends[count, 0], ends[count, 1] = joint.a, joint.b
            store(points[count], add(centre, apply(axes, local)))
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
                count += 1
    return count
