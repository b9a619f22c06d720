"""Integrating a strand in time, by the second-order backward difference (BDF2).

    dx = dt ((1 - b) mean_velocity + b v')        v' = v + dt ((1 - b) acceleration + b f / m)

v and v' are a node's velocity before and after the step, m is its mass and f the force on it at the
end. The mean velocity and the acceleration are those of the last step. With r the ratio of this
step's length to the last one's, b = (1 + r) / (1 + 2 r): 2/3 for equal steps, and 1 (backward
Euler) without a history. BDF2 keeps the energy of a swing, and damps waves too quick for the step.
"""

import math

from ...arrays import Record
from ...geometry.bvh import union
from ...jit import inline
from ...numerics.cubic import point_at, weights_at
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    add_to,
    clamp,
    lerp,
    load,
    norm,
    reject,
    scale,
    store,
    sub,
    unit,
)
from .constants import LEANING_TIME, PIN_CATCH_TIME, SLEEP_SPEED, TENSION_FILTER_TIME
from .records import RopeFrame, RopeState, RopeStep


@inline
def time_scale_of(strand: Record, frame: RopeFrame) -> float:
    """The time in which it swings through about a radian."""
    return math.sqrt(strand.length / frame.g)


@inline
def predict(ropes: RopeState, strand: Record, step: RopeStep, frame: RopeFrame) -> None:
    """Set each node's inertia and free displacement, and extrapolate its displacement.

    The free displacement has gravity, wind, drag and damping in it. The last two are implicit.
    """
    nodes, points, dt, is_pinned = ropes.nodes, ropes.points, step.dt, strand.is_pinned
    first, last, when = strand.first, strand.stop - 1, weights_at(step.end)
    b = _implicit_weight(strand, dt)
    length = point_at(strand.lengths, 0, when)[0]
    if frame.is_settling:  # It is paid out to its length about as fast as it falls.
        max_change = min(0.5 * frame.g * dt * dt, 0.05 * strand.length)
        length = clamp(length, strand.length - max_change, strand.length + max_change)
    strand.next_length = length
    strand.weight = frame.g * (strand.density * length + strand.loads[0] + strand.loads[1])

    decay = math.exp(-dt / PIN_CATCH_TIME)
    to_start = add_scaled(point_at(strand.ends, 0, when), load(strand.pin_offsets[0]), decay)
    to_end = add_scaled(point_at(strand.ends, 1, when), load(strand.pin_offsets[1]), decay)
    to_start, to_end = sub(to_start, load(points[first])), sub(to_end, load(points[last]))
    # Damping acts on the motion relative to the pins, so a rope that is carried does not trail.
    carried = (to_start if is_pinned[0] else to_end, to_end if is_pinned[1] else to_start)
    damping = _damping_rate(ropes, strand, frame)
    damping /= 1.0 + damping * b * dt

    gravity, last_fraction, max_travel = load(frame.gravity), 0.0, 0.0
    for index in range(first, last + 1):
        node = nodes[index]
        rope_mass = mass = 0.5 * strand.density * length * (last_fraction + node.fraction)
        velocity, acceleration = load(node.velocity), load(node.acceleration)
        predicted = scale(add_scaled(velocity, acceleration, 0.5 * dt), dt)
        if index == first or index == last:  # noqa: SIM109
            end = int(index == last)
            mass += strand.loads[end]
            predicted = (to_start, to_end)[end] if is_pinned[end] else predicted
        velocity = add_scaled(velocity, acceleration, (1.0 - b) * dt)

        tangent = sub(load(points[min(index + 1, last)]), load(points[max(index - 1, first)]))
        tangent = unit(tangent, ZERO)
        across = reject(add(velocity, load(strand.scene_velocity)), tangent)
        drag = strand.drag * norm(across)
        air = add_scaled(reject(load(node.wind), tangent), across, -drag / (1.0 + drag * b * dt))
        relative = add_scaled(velocity, lerp(carried[0], carried[1], node.arc), -1.0 / dt)
        external = add_scaled(add_scaled(gravity, air, rope_mass / mass), relative, -damping)
        velocity = add_scaled(velocity, external, b * dt * (mass / (mass + node.ballast)))

        store(node.free_dx, scale(lerp(load(node.mean_velocity), velocity, b), dt))
        store(node.predicted_dx, predicted)
        store(node.dx, predicted)
        node.inertia, node.trial_tension = (mass + node.ballast) / (b * dt) ** 2, node.tension
        travel = norm(predicted)
        node.margin = 0.5 * strand.radius + 0.1 * length * max(last_fraction, node.fraction)
        # While it settles, it has no velocity to extrapolate, and its steps grow.
        node.margin += 2.5 * node.travel if frame.is_settling else 0.25 * travel
        last_fraction, max_travel = node.fraction, max(max_travel, travel + node.margin)
    strand.max_travel = max_travel
    _add_hold(ropes, strand, first, to_start)
    _add_hold(ropes, strand, last, to_end)


@inline
def _add_hold(ropes: RopeState, strand: Record, index: int, to_goal: Vec) -> None:
    """Make the spring that holds an end, if any, a part of its node's inertia."""
    end, node = int(index != strand.first), ropes.nodes[index]
    stiffness = strand.hold_stiffness[end]
    if stiffness > 0.0:
        node.inertia += stiffness
        store(node.free_dx, lerp(load(node.free_dx), to_goal, stiffness / node.inertia))
        store(strand.hold_goals[end], add(load(ropes.points[index]), to_goal))


@inline
def integrate(ropes: RopeState, strand: Record, dt: float, frame: RopeFrame) -> None:
    """Move the nodes by their solved displacements, and update all that follows from a step."""
    nodes, points, b = ropes.nodes, ropes.points, _implicit_weight(strand, dt)
    rate, weight = 0.0 if frame.is_settling else 1.0 / dt, 1.0 - math.exp(-dt / TENSION_FILTER_TIME)
    box = ((math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf))
    max_travel, tautest = 0.0, strand.first
    for index in range(strand.first, strand.stop):
        node = nodes[index]
        mean_velocity = scale(load(node.dx), rate)
        velocity = lerp(load(node.mean_velocity), mean_velocity, 1.0 / b)
        store(node.acceleration, scale(sub(velocity, load(node.velocity)), rate))
        store(node.velocity, velocity)
        store(node.mean_velocity, mean_velocity)
        point = add(load(points[index]), load(node.dx))
        store(points[index], point)
        node.tension, node.travel = node.trial_tension, norm(load(node.dx))
        node.filtered_tension += weight * (node.tension - node.filtered_tension)
        tautest = index if node.filtered_tension > nodes[tautest].filtered_tension else tautest
        box, max_travel = union(box, (point, point)), max(max_travel, node.travel)

    store(strand.low, box[0])
    store(strand.high, box[1])
    strand.length, strand.speed = strand.next_length, max_travel / dt
    strand.last_dt = math.inf if frame.is_settling else dt
    time_scale = time_scale_of(strand, frame)
    is_still = strand.speed * time_scale < SLEEP_SPEED * strand.length
    strand.sleep_timer = strand.sleep_timer + dt / time_scale if is_still else 0.0
    for end, offset in enumerate(strand.pin_offsets):
        store(offset, scale(load(offset), math.exp(-dt / PIN_CATCH_TIME)))
        _update_leaning(ropes, strand, end, dt, frame.g)
        tip = load(points[strand.stop - 1 if end else strand.first])
        stretch = sub(tip, load(strand.hold_goals[end]))
        add_to(strand.hold_impulses[end], stretch, strand.hold_stiffness[end] * dt)
    if 0.0 < strand.break_force < nodes[tautest].filtered_tension and not frame.is_settling:
        _break_segment(ropes, strand, tautest)


@inline
def _implicit_weight(strand: Record, dt: float) -> float:
    ratio = dt / strand.last_dt
    return (1.0 + ratio) / (1.0 + 2.0 * ratio)


@inline
def _damping_rate(ropes: RopeState, strand: Record, frame: RopeFrame) -> float:
    """2 z w, in 1/s, for the damping ratio z and the frequency w of the strand's slowest swing."""
    length, mass = strand.length, strand.density * strand.length
    if strand.is_pinned[0] and strand.is_pinned[1]:
        # It swings as a simple pendulum of four fifths of a parabola's sag.
        span = norm(sub(load(ropes.points[strand.first]), load(ropes.points[strand.stop - 1])))
        pendulum = 0.35 * math.sqrt(max(length**2 - span**2, (0.01 * length) ** 2))
    elif strand.is_pinned[0] or strand.is_pinned[1]:
        # A bare chain swings as a pendulum of 0.692 of its length, and a heavy load as one of all.
        hung = strand.loads[int(strand.is_pinned[0])]
        pendulum = length * (hung + 0.346 * mass) / (hung + 0.5 * mass)
    else:
        return 0.0
    return 2.0 * strand.damping * math.sqrt((norm(load(frame.gravity)) or frame.g) / pendulum)


@inline
def _update_leaning(ropes: RopeState, strand: Record, end: int, dt: float, g: float) -> None:
    """Turn a load toward its rope as firmly as that pulls, so that a slack rope leaves it alone."""
    segment = strand.stop - 2 if end else strand.first
    edge = sub(load(ropes.points[segment + 1]), load(ropes.points[segment]))
    leaning, node, weight = load(strand.leanings[end]), ropes.nodes[segment], strand.loads[end] * g
    tautness = clamp(2.0 * node.tension / weight, 0.0, 1.0) ** 2 if weight > 0.0 else 1.0
    fraction = 0.0 if node.is_gap else 1.0 - math.exp(-dt * tautness / LEANING_TIME)
    target = unit(scale(edge, 1.0 - 2.0 * end), leaning)
    store(strand.leanings[end], unit(lerp(leaning, target, fraction), leaning))


@inline
def _break_segment(ropes: RopeState, strand: Record, segment: int) -> None:
    ropes.nodes[segment].is_gap, strand.sleep_timer = True, 0.0
    for node in ropes.nodes[strand.first : strand.stop]:
        node.tension = node.filtered_tension = 0.0
    for capsule in ropes.capsules[strand.first_triangle : strand.capsule_stop]:
        capsule.is_broken |= capsule.head <= segment < capsule.tail
