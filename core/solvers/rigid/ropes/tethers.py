"""Solving a taut rope, as one constraint on all that it is tied to or wraps.

Its spans together are no longer than the rope leaves them, and it weighs nothing. At each wrap,
friction lets the tensions on the two sides differ as far as the capstan equation allows. After Game
Physics Pearls (2010), section 8.3.
"""

import math

from ....arrays import Record
from ....jit import inline
from ....numerics.lanes import Lanes, load_row, vector_of
from ....numerics.quaternions import axes_of, load_quat
from ....numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add,
    add_scaled,
    apply,
    clamp,
    cross,
    dot,
    load,
    norm,
    scale,
    store,
    sub,
    unit,
)
from ..constants import GRAVITY
from ..integrate import (
    MOTION_ROWS,
    ROTATION,
    inverse_masses,
    pose_after,
    set_velocities,
    velocities_of,
)
from ..records import Bodies
from ..softness import Softness, required_rate

_EASING = 0.3  # Of sqrt(g length): the speed at which a rope that is too short draws in.


@inline
def prepare(tether: Record, bodies: Bodies, motions: Lanes, elapsed: float) -> None:
    """A rope slides over what it wraps, so only at the ends do its arms turn with the body."""
    tether.error, last, leaving = -tether.length - tether.payout * elapsed, tether.count - 1, ZERO
    for station in range(tether.count):
        body = bodies[tether.bodies[station]]
        centre, turn = pose_after(body, elapsed)
        centre = add_scaled(centre, load(tether.velocities[station]), elapsed)
        for side in range(2):
            arm = load(tether.arms[station, side])
            store(
                tether.levers[station, side],
                arm if 0 < station < last else apply(axes_of(turn), arm),
            )
        if station:
            span = sub(add(centre, load(tether.levers[station, 0])), leaving)
            store(tether.directions[station - 1], unit(span, ZERO))
            tether.error += norm(span)
        leaving = add(centre, load(tether.levers[station, 1]))
    for station in range(1, last):
        body = bodies[tether.bodies[station]]
        turned = (
            vector_of(load_row(motions, MOTION_ROWS * body.slot + ROTATION))
            if body.slot
            else scale(load(body.angular_velocity), elapsed)
        )
        tether.error -= dot(turned, _wrench(tether, station, 1.0, 1.0)[1])


@inline
def _wrench(tether: Record, station: int, before: float, after: float) -> tuple[Vec, Vec]:
    """On a station's body, from these tensions in the spans on its two sides."""
    back = scale(load(tether.directions[station - 1]), -before) if station else ZERO
    onward = scale(load(tether.directions[station]), after) if station < tether.count - 1 else ZERO
    torque = add(
        cross(load(tether.levers[station, 0]), back), cross(load(tether.levers[station, 1]), onward)
    )
    return add(back, onward), torque


@inline
def _push(body: Record, motions: Lanes, wrench: tuple[Vec, Vec], seconds: float) -> None:
    (velocity, spin), (ease, turning) = (
        velocities_of(body, motions),
        inverse_masses(body, axes_of(load_quat(body.orientation))),
    )
    velocity = add_scaled(velocity, wrench[0], ease * seconds)
    set_velocities(body, motions, velocity, add_scaled(spin, apply(turning, wrench[1]), seconds))


@inline
def warm_start(tether: Record, bodies: Bodies, motions: Lanes, seconds: float) -> None:
    for station in range(tether.count):
        wrench = _wrench(tether, station, tether.tensions[station - 1], tether.tensions[station])
        _push(bodies[tether.bodies[station]], motions, wrench, seconds)


@inline
def _weights(station: int, wrap: int) -> tuple[float, float]:
    """For the spans on a station's two sides. Those before the wrap lose what the others gain."""
    return -1.0 if 0 < station <= wrap else 1.0, -1.0 if station < wrap else 1.0


@inline
def solve(tether: Record, bodies: Bodies, motions: Lanes, soft: Softness) -> None:
    """The length is "wrap 0". It comes first, since it limits the friction, and last."""
    tensions, spans = tether.tensions, tether.count - 1
    for turn in range(spans + (spans > 1)):
        wrap = turn % spans
        stretching, ease = tether.payout * (1.0 if wrap else -1.0), TINY
        for station in range(tether.count):
            body, (before, after) = bodies[tether.bodies[station]], _weights(station, wrap)
            (force, torque), (velocity, spin) = (
                _wrench(tether, station, before, after),
                velocities_of(body, motions),
            )
            stretching -= dot(force, add(velocity, load(tether.velocities[station]))) + dot(
                torque, spin
            )
            lightness, turning = inverse_masses(body, axes_of(load_quat(body.orientation)))
            visits = 0  # A block that it wraps twice yields to both.
            for other in range(tether.count):
                visits += tether.bodies[other] == tether.bodies[station]
            ease += visits * (lightness * dot(force, force) + dot(torque, apply(turning, torque)))
        firmness, mean = 1.0 / (ease * soft.h), 0.0
        for span in range(spans):
            mean += tensions[span] / spans

        if wrap:
            difference = tensions[wrap] - tensions[wrap - 1]
            most = tether.friction[wrap] * max(tensions[wrap] + tensions[wrap - 1], 0.0)
            change = 0.5 * (
                clamp(difference + 2.0 * firmness * stretching, -most, most) - difference
            )
        else:
            if tether.error < 0.0:
                change = firmness * (stretching + tether.error / soft.h)
            else:
                mending = min(
                    soft.bias_rate * tether.error, _EASING * math.sqrt(GRAVITY * abs(tether.length))
                )
                change = (
                    soft.mass_scale * firmness * (stretching + mending) - soft.impulse_scale * mean
                )
            change = max(change, -mean)
            tether.substep_rate = required_rate(max(mean + change, 0.0) * ease, math.inf)
        for station in range(tether.count if ease > TINY else 0):
            before, after = _weights(station, wrap)
            tensions[station] += change * after * (station < spans)
            wrench = _wrench(tether, station, change * before, change * after)
            _push(bodies[tether.bodies[station]], motions, wrench, soft.h)
