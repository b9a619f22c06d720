"""The limits of joints, and pins."""

import math

from ...arrays import Record
from ...jit import inline
from ...numerics.cubic import point_at
from ...numerics.vectors import (
    IDENTITY,
    ZERO,
    Mat,
    Vec,
    add,
    add_scaled,
    apply_transposed,
    clamp,
    cross,
    dot,
    load,
    load_mat,
    multiply,
    norm,
    scale,
    store,
    sub,
    transpose,
    unit,
)
from .articulation import in_world
from .blocks import open_block
from .records import LIMIT, PIN, Blocks, Links, Step

_CLOSING = 0.5  # In beats, for a widened limit.
_BRAKING = 0.05  # In beats, for a joint that is released on its way through a limit.
_NEAR_LIMIT = 0.1
_DOUBLED_BACK = 2.3  # A swing from the middle beyond which twist and side blur into each other.
_PIN_APPROACH = 0.6  # In sizes a beat.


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
def admit(link: Record, parent: Mat, axes: Mat, turn: Vec, share: float) -> None:
    """Widen each limit that a pose is beyond, by a share of that, and of a further turn."""
    angles, gradients = _angles(link, parent, axes)
    onward = apply_transposed(gradients, turn)
    is_doubled_back = math.hypot(angles[0], angles[2]) > _DOUBLED_BACK
    for axis in range(3):
        for side in range(2):
            sign = 2.0 * side - 1.0
            beyond = (math.pi if is_doubled_back else sign * angles[axis]) - link.range[axis]
            if beyond > 0.0:
                beyond = share * (beyond + max(sign * onward[axis], 0.0))
                link.widening[side, axis] = max(link.widening[side, axis], beyond)


@inline
def admit_release(doll: Record, links: Links) -> None:
    for link in links[doll.first + 1 : doll.stop]:
        parent = links[link.parent]
        turn = scale(sub(load(link.spin), load(parent.spin)), _BRAKING * doll.beat)
        admit(link, load_mat(parent.axes), load_mat(link.axes), turn, 1.0)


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
