"""The torques in each joint: friction, damping and muscle.

Together they give the joint the angular impulse  d - k w,  where w is its angular velocity after
the step, d its `drive` and k its `drive_gain`. Friction and muscle are bounded torques. Each acts
as the damper that would give that torque at the joint's last velocity, so it is part of the direct
solve in articulation.py, and cannot chatter.
"""

import math

from ...arrays import Array, Record
from ...collision.surfaces import Substep
from ...jit import inline
from ...numerics.cubic import Weights, point_at
from ...numerics.vectors import (
    ZERO,
    Mat,
    Vec,
    add_scaled,
    clamp,
    frame_along_y,
    load,
    load_mat,
    multiply,
    norm,
    rotation_vector_between,
    scale,
    store,
    store_mat,
    sub,
    transpose,
)
from . import constants as const
from .articulation import relative_angular_velocity
from .joints import widen_limits
from .records import Links


@inline
def animated_pose(animation: Array, index: int, when: Weights) -> tuple[Mat, Vec]:
    """The orientation and pivot that the animation gives a link."""
    x, y = point_at(animation, 4 * index, when), point_at(animation, 4 * index + 1, when)
    return frame_along_y(x, y), point_at(animation, 4 * index + 3, when)


@inline
def follow_animation(ragdoll: Record, links: Links, animation: Array, step: Substep) -> None:
    """Pose a kinematic ragdoll at the start of a step, and give it the velocities of that step."""
    for index in range(ragdoll.first, ragdoll.stop):
        link = links[index]
        start, pivot = animated_pose(animation, index, step.start)
        end, next_pivot = animated_pose(animation, index, step.end)
        store_mat(link.orientation, start)
        store(link.pivot, pivot)
        store(link.angular_velocity, scale(rotation_vector_between(start, end), 1.0 / step.dt))
        store(link.velocity, scale(sub(next_pivot, pivot), 1.0 / step.dt))


@inline
def clear_drives(ragdoll: Record, links: Links) -> None:
    ragdoll.drive_gain = 0.0
    store(ragdoll.drive, ZERO)
    for link in links[ragdoll.first : ragdoll.stop]:
        link.drive_gain = 0.0
        store(link.drive, ZERO)


@inline
def set_drives(
    ragdoll: Record, links: Links, animation: Array, step: Substep, gravity: Vec
) -> None:
    """Set each joint's drive and gain. The hips' own muscle, the support, acts on the world."""
    creep_speed = const.CREEP_SPEED / ragdoll.time_scale + 0.1 * ragdoll.speed / ragdoll.size
    friction_scale = 1.0 + const.SETTLING_FRICTION * ragdoll.settling
    clear_drives(ragdoll, links)
    for index in range(ragdoll.first, ragdoll.stop):
        link = links[index]
        w = relative_angular_velocity(links, link, link.parent)
        strength = link.strength if link.parent >= 0 else ragdoll.support
        if link.parent >= 0:
            friction = friction_scale * link.friction / max(norm(w), creep_speed)
            link.drive_gain = ragdoll.force_dt * (link.damping + friction)
        if strength == 0.0:
            continue

        start, start_pivot = animated_pose(animation, index, step.start)
        end, end_pivot = animated_pose(animation, index, step.end)
        if link.parent >= 0:  # The target is the animated joint angle, on the simulated parent.
            parent = load_mat(links[link.parent].orientation)
            start = _reparent(start, animated_pose(animation, link.parent, step.start)[0], parent)
            end = _reparent(end, animated_pose(animation, link.parent, step.end)[0], parent)
            widen_limits(link, parent, end, ZERO, min(2.0 * strength, 1.0))
        else:
            error, travel = sub(start_pivot, load(link.pivot)), sub(end_pivot, start_pivot)
            limits = _limits(const.MUSCLE_LINEAR_ACCELERATION, max(ragdoll.size, 1.0), strength)
            target, gain = _servo(error, travel, load(link.velocity), limits, step.dt)
            borne = (strength - const.MIN_SUPPORT) / (const.FULL_SUPPORT - const.MIN_SUPPORT)
            ragdoll.drive_gain = gain * ragdoll.mass * ragdoll.force_dt
            lift = scale(gravity, -clamp(borne, 0.0, 1.0) * ragdoll.mass * ragdoll.force_dt)
            store(ragdoll.drive, add_scaled(lift, target, ragdoll.drive_gain))
        error = rotation_vector_between(load_mat(link.orientation), start)
        limits = _limits(const.MUSCLE_ANGULAR_ACCELERATION, 1.0, strength)
        target, gain = _servo(error, rotation_vector_between(start, end), w, limits, step.dt)
        gain *= link.subtree_inertia * ragdoll.force_dt
        link.drive_gain += gain
        store(link.drive, scale(target, gain))


@inline
def _reparent(orientation: Mat, old_parent: Mat, new_parent: Mat) -> Mat:
    return multiply(multiply(new_parent, transpose(old_parent)), orientation)


@inline
def _limits(accelerations: tuple[float, float], unit: float, strength: float) -> Vec:
    """A muscle's greatest acceleration, its greatest gain on the error, and its saturation speed.

    unit: of length in metres, or 1 for an angle.
    """
    acceleration = unit * (accelerations[0] * strength**2 + accelerations[1] * strength**8)
    return acceleration, const.MUSCLE_GAIN * strength, const.MUSCLE_SATURATION * unit * strength


@inline
def _servo(error: Vec, travel: Vec, velocity: Vec, limits: Vec, dt: float) -> tuple[Vec, float]:
    """A muscle's target velocity, and its damping rate toward that, in 1/s.

    error: from the link to its animation. travel: of the animation during the step.
    """
    acceleration, max_rate, saturation = limits
    # It closes in no faster than it could brake, or it would overshoot for ever.
    rate = min(max_rate, math.sqrt(acceleration / (norm(error) + 1e-12)), 1.0 / dt)
    target = add_scaled(scale(travel, 1.0 / dt), error, rate)
    return target, acceleration / max(norm(sub(target, velocity)), saturation)
