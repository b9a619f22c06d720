"""What acts in a joint: friction, damping, muscle and limits. And pins."""

import math

from ...arrays import Array, Record
from ...jit import inline
from ...numerics.cubic import Weights, point_at
from ...numerics.vectors import (
    IDENTITY,
    ZERO,
    Mat,
    Vec,
    add,
    add_scaled,
    apply,
    clamp,
    cross,
    dot,
    frame_along_y,
    load,
    load_mat,
    multiply,
    norm,
    scale,
    store,
    sub,
    transpose,
    turn_between,
    unit,
)
from .articulation import in_world
from .blocks import open_block
from .records import LIMIT, PIN, Blocks, Links, Step

# Full muscles, in radians and in sizes a second squared. They go with strength to the fourth.
_MUSCLE_TURN, _MUSCLE_LIFT = 6000.0, 200.0
_MUSCLE_RATE = 25.0  # Errors that full muscles undo in a second.
_MUSCLE_SLIP = 1.0  # The error, in radians a second, at which they give all they have.
_CREEP = 2e-4  # In radians a beat: under this speed, joint friction acts as damping.
_STIFFENING = 4.0  # Of joint friction, as the body settles.
_CLOSING = 0.5  # In beats, for a widened limit.
_BRAKING = 0.05  # In beats, for a joint that is released on its way through a limit.
_NEAR_LIMIT = 0.1
_DOUBLED_BACK = 2.3  # A swing from the middle beyond which twist and side blur into each other.
_PIN_APPROACH = 0.6  # In sizes a beat.


@inline
def pose_at(animation: Array, index: int, when: Weights) -> tuple[Mat, Vec]:
    x, y = point_at(animation, 4 * index, when), point_at(animation, 4 * index + 1, when)
    return frame_along_y(x, y), point_at(animation, 4 * index + 3, when)


@inline
def resist(doll: Record, links: Links, animation: Array, step: Step) -> None:
    """Set each joint's grip and drive.

    Friction and muscle are limited torques. Each acts as the damping that would give that torque
    at the joint's last speed, so it is part of the direct solve, and never chatters.
    """
    creep = _CREEP / doll.beat + 0.1 * doll.speed / doll.size
    stiffening = 1.0 + _STIFFENING * doll.settling
    doll.grip = 0.0
    store(doll.drive, ZERO)
    for index in range(doll.first, doll.stop):
        link = links[index]
        spin, strength = load(link.spin), doll.support
        link.grip = 0.0
        store(link.drive, ZERO)
        if link.parent >= 0:
            spin, strength = sub(spin, load(links[link.parent].spin)), link.strength
            link.grip = doll.kick * (
                link.damping + stiffening * link.friction / max(norm(spin), creep)
            )
        if strength == 0.0:
            continue

        (now, place), (soon, next_place) = (
            pose_at(animation, index, step.start),
            pose_at(animation, index, step.end),
        )
        if link.parent >= 0:
            above = load_mat(links[link.parent].axes)
            now = multiply(
                multiply(above, transpose(pose_at(animation, link.parent, step.start)[0])), now
            )
            soon = multiply(
                multiply(above, transpose(pose_at(animation, link.parent, step.end)[0])), soon
            )
            _widen(link, _angles(link, above, soon)[0], ZERO, min(2.0 * strength, 1.0))
        else:
            error, onward = sub(place, load(link.pivot)), sub(next_place, place)
            most = _MUSCLE_LIFT * max(doll.size, 1.0) * strength**4
            wanted, grip = _muscle(
                error, onward, load(link.velocity), most, doll.size, strength, step
            )
            doll.grip = grip * doll.mass * doll.kick
            store(doll.drive, scale(wanted, doll.grip))
        error, onward = turn_between(load_mat(link.axes), now), turn_between(now, soon)
        wanted, grip = _muscle(error, onward, spin, _MUSCLE_TURN * strength**4, 1.0, strength, step)
        grip *= link.load * doll.kick
        link.grip += grip
        store(link.drive, scale(wanted, grip))


@inline
def _muscle(
    error: Vec, onward: Vec, velocity: Vec, most: float, span: float, strength: float, step: Step
) -> tuple[Vec, float]:
    """The velocity that it wants, and how hard it pulls toward that, for each unit of inertia."""
    # It closes no faster than it could brake, or it would overshoot for ever.
    rate = min(_MUSCLE_RATE * strength, math.sqrt(most / (norm(error) + 1e-12)), 1.0 / step.seconds)
    wanted = add_scaled(scale(onward, 1.0 / step.seconds), error, rate)
    return wanted, most / max(norm(sub(wanted, velocity)), _MUSCLE_SLIP * span * strength)


@inline
def _angles(link: Record, parent: Mat, axes: Mat) -> tuple[Vec, Mat]:
    """Bend, twist and side, from the middle of the range, and the gradient of each.

    The joint swings by the vector (bend, 0, side), and then twists about its y axis.
    """
    socket = multiply(parent, load_mat(link.socket))
    x, y, z = multiply(transpose(socket), multiply(axes, load_mat(link.limb)))
    sine, cosine = math.sqrt(y[0] * y[0] + y[2] * y[2]), max(y[1], -0.99)
    swing = math.atan2(sine, y[1])
    about = unit((y[2], 0.0, -y[0]), (1.0, 0.0, 0.0))
    across = scale(cross(y, about), swing / max(sine, 0.1) if swing > 0.2 else 1.0)
    gradients = (
        add_scaled(scale(about, about[0]), across, about[2]),
        scale(add(y, IDENTITY[1]), 1.0 / (1.0 + cosine)),
        add_scaled(scale(about, about[2]), across, -about[0]),
    )
    twist = math.atan2(z[0] - x[2], x[0] + z[2])
    return (swing * about[0], twist, swing * about[2]), multiply(socket, gradients)


@inline
def _widen(link: Record, angles: Vec, onward: Vec, share: float) -> None:
    is_doubled_back = math.hypot(angles[0], angles[2]) > _DOUBLED_BACK
    for axis in range(3):
        for side in range(2):
            sign = 2.0 * side - 1.0
            beyond = (math.pi if is_doubled_back else sign * angles[axis]) - link.range[axis]
            if beyond > 0.0:
                beyond = share * (beyond + max(sign * onward[axis], 0.0))
                link.widening[side, axis] = max(link.widening[side, axis], beyond)


@inline
def admit_pose(doll: Record, links: Links) -> None:
    """Widen each limit that the pose is beyond."""
    for index in range(doll.first + 1, doll.stop):
        link = links[index]
        parent = links[link.parent]
        angles, gradients = _angles(link, load_mat(parent.axes), load_mat(link.axes))
        onward = apply(transpose(gradients), sub(load(link.spin), load(parent.spin)))
        _widen(link, angles, scale(onward, _BRAKING * doll.beat), 1.0)


@inline
def add_limits(doll: Record, links: Links, step: Step, blocks: Blocks, count: int) -> int:
    """A block for each joint that could reach a limit in this step."""
    remaining = math.exp(-step.seconds / (_CLOSING * doll.beat))
    near = _NEAR_LIMIT + 8.0 * doll.speed * step.seconds / doll.size
    for index in range(doll.first + 1, doll.stop):
        link = links[index]
        parent = links[link.parent]
        angles, gradients = _angles(link, load_mat(parent.axes), load_mat(link.axes))
        block = open_block(blocks[count], LIMIT, index, link.parent, load(link.pivot))
        block.most, block.lever = math.inf, 0.15 * doll.size
        room = math.inf
        for axis in range(3):
            below = link.range[axis] + link.widening[0, axis] + angles[axis]
            above = link.range[axis] + link.widening[1, axis] - angles[axis]
            link.widening[0, axis] *= remaining
            link.widening[1, axis] *= remaining
            room = min(room, below, above)
            block.low[axis] = -max(below, 0.5 * below) / step.seconds
            block.high[axis] = max(max(above, 0.5 * above) / step.seconds, block.low[axis])
            block.impulse[axis] = link.limit_force[axis] * doll.kick
            store(block.directions[axis], gradients[axis])
        store(link.limit_force, ZERO)
        count += room < near
    return count


@inline
def add_pins(doll: Record, links: Links, step: Step, blocks: Blocks, count: int) -> int:
    for index in range(doll.first, doll.stop):
        link = links[index]
        if link.pin_force_limit == 0.0:
            continue
        point, place = in_world(link, load(link.pin_point)), point_at(link.pin_curve, 0, step.start)
        error, onward = sub(place, point), sub(point_at(link.pin_curve, 0, step.end), place)
        closing = clamp(
            0.5 * norm(error), 0.0, _PIN_APPROACH * doll.size / doll.beat * step.seconds
        )
        wanted = scale(add_scaled(onward, unit(error, ZERO), closing), 1.0 / step.seconds)
        block = open_block(blocks[count], PIN, index, -1, point)
        block.most, block.lever = link.pin_force_limit * doll.kick, 1.0
        for axis in range(3):
            block.low[axis] = block.high[axis] = wanted[axis]
            block.impulse[axis] = dot(load(link.pin_force), IDENTITY[axis]) * doll.kick
            store(block.directions[axis], IDENTITY[axis])
        doll.is_touching, doll.calm = True, 0.0
        count += 1
    return count
