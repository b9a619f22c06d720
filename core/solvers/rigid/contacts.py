"""Solving contacts, four manifolds at a time.

A bundle is a run of rows, each of which holds one number of four manifolds. A manifold has axes of
its own, two tangents and the normal, in which its points lie at (x, y). There a relative velocity
u and spin w part a point at the speed  uz + wx y - wy x.  The points are swept several times on
those three numbers alone, which is cheap, and lets a box that lands flat stay flat. Friction then
acts once, at the centre of pressure.
"""

import math
from typing import Any

from ...arrays import Indices, Record
from ...collision.convex.scratch import POINTS
from ...collision.convex.shape import placed
from ...jit import always_inline, inline
from ...numerics.lanes import (
    Lanes,
    Row,
    load_row,
    numbers_of,
    row_sqrt,
    store_row,
    transposed_rows,
    where_above,
    zero_row,
)
from ...numerics.vectors import (
    Vec,
    add,
    add_scaled,
    apply,
    apply_transposed,
    cross,
    dot,
    load,
    perpendicular,
    scale,
    store,
    sub,
)
from .islands import LANES
from .motion import ROWS, SHIFT, SPIN, TURN, VELOCITY, mobility_of
from .records import NONE, Bodies, Manifolds, pose_of
from .softness import Pass, rate_for

# The rows of a bundle. First its axes, and for each body its arm, inverse mass and inverse inertia.
_AXES, _SIDES, _SIDE = 0, 9, 13
_ARM, _EASE, _TURNING = 0, 3, 4
_DRIFT = 35  # The relative velocity and spin that come from what is not awake.
_FRICTION, _ROLLING, _BOUNCE, _EASING, _SLIDE_MASS, _TWIST_MASS, _ROLL_MASS = range(41, 48)
_GRIP, _TORQUE = 48, 50  # Impulses: two along the tangents, and three about the axes.
_FIRST_POINT, _POINT = 53, 13
_X, _Y, _GAP, _MASS, _RESPONSE = range(5)  # The response is of uz, wx and wy.
_PUSH, _TARGET, _GAIN, _LEAK, _RINGING, _KEPT = range(7, 13)
BUNDLE = _FIRST_POINT + POINTS * _POINT

_SWEEPS, _SWEEPS_IN_A_BLOW = 2, 12
_GENTLE = 0.2  # Metres a second. What is slower does not bounce.
_TINY = 1e-18

Rows = tuple[Row, Row, Row]
Twist = tuple[Rows, Rows]


@inline
def prepare(
    bundle: Lanes,
    slots: Indices,
    chosen: Indices,
    manifolds: Manifolds,
    bodies: Bodies,
    seconds: float,
) -> None:
    """slots: for the bodies a and then b of each lane. chosen: the manifold of each."""
    for row in range(BUNDLE):
        store_row(bundle, row, zero_row())
    for lane in range(LANES):
        slots[lane] = slots[LANES + lane] = 0
        if chosen[lane] != NONE:
            manifold = manifolds[chosen[lane]]
            a, b = bodies[manifold.a], bodies[manifold.b]
            slots[lane], slots[LANES + lane] = a.slot, b.slot
            _prepare_lane(bundle[:, lane], manifold, a, b, seconds)


@inline
def _prepare_lane(out: Any, manifold: Record, a: Record, b: Record, seconds: float) -> None:
    normal = apply(pose_of(b)[0], load(manifold.normal))
    tangent = perpendicular(normal)
    axes = (tangent, cross(normal, tangent), normal)
    first = placed(pose_of(a), load(manifold.anchors[0, 0]))
    height = dot(sub(first, placed(pose_of(b), load(manifold.anchors[0, 1]))), normal)
    arms = (sub(first, load(a.origin)), sub(add_scaled(first, normal, -height), load(b.origin)))
    mobilities = (mobility_of(a, pose_of(a)[0]), mobility_of(b, pose_of(b)[0]))
    velocity, spin = scale(load(manifold.drift[0]), -1.0), scale(load(manifold.drift[1]), -1.0)
    for side in range(2):
        body, at, (ease, turning) = (a, b)[side], _SIDES + side * _SIDE, mobilities[side]
        store(out[at + _ARM :], arms[side])
        out[at + _EASE] = ease
        for axis in range(3):
            store(out[at + _TURNING + 3 * axis :], turning[axis])
        if not body.slot:
            velocity = add_scaled(
                velocity,
                add(load(body.velocity), cross(load(body.spin), arms[side])),
                1.0 - 2.0 * side,
            )
            spin = add_scaled(spin, load(body.spin), 1.0 - 2.0 * side)
    for axis in range(3):
        store(out[_AXES + 3 * axis :], axes[axis])
    store(out[_DRIFT:], apply_transposed(axes, velocity))
    store(out[_DRIFT + 3 :], apply_transposed(axes, spin))

    (ease_a, turning_a), (ease_b, turning_b) = mobilities
    ease, sliding = ease_a + ease_b, 0.0
    for point in range(manifold.count):
        at, on_a = (
            _FIRST_POINT + point * _POINT,
            placed(pose_of(a), load(manifold.anchors[point, 0])),
        )
        x, y, _ = apply_transposed(axes, sub(on_a, first))
        offset = apply(axes, (x, y, 0.0))
        arm_a, arm_b = add(arms[0], offset), add(arms[1], offset)
        turn_a, turn_b = (
            apply(turning_a, cross(arm_a, normal)),
            apply(turning_b, cross(arm_b, normal)),
        )
        lift = ease + dot(add(cross(turn_a, arms[0]), cross(turn_b, arms[1])), normal)
        tilt_x, tilt_y, _ = apply_transposed(axes, add(turn_a, turn_b))
        out[at + _X], out[at + _Y], out[at + _MASS] = x, y, 1.0 / (lift + tilt_x * y - tilt_y * x)
        out[at + _GAP] = dot(
            sub(on_a, placed(pose_of(b), load(manifold.anchors[point, 1]))), normal
        )
        out[at + _PUSH] = manifold.pushes[point] * seconds
        store(out[at + _RESPONSE :], (lift, tilt_x, tilt_y))
        # One mass for both tangents, or friction would not oppose the very way that it slides.
        a_x, a_y, b_x, b_y = (
            cross(arm_a, axes[0]),
            cross(arm_a, axes[1]),
            cross(arm_b, axes[0]),
            cross(arm_b, axes[1]),
        )
        from_a, from_b = apply(turning_a, a_x), apply(turning_b, b_x)
        along_y = dot(a_y, apply(turning_a, a_y)) + dot(b_y, apply(turning_b, b_y))
        sliding = max(
            sliding,
            _greatest(
                dot(a_x, from_a) + dot(b_x, from_b), along_y, dot(a_y, from_a) + dot(b_y, from_b)
            ),
        )

    turning = (
        add(turning_a[0], turning_b[0]),
        add(turning_a[1], turning_b[1]),
        add(turning_a[2], turning_b[2]),
    )
    about_x = apply(turning, axes[0])
    out[_SLIDE_MASS], out[_TWIST_MASS] = (
        1.0 / (ease + sliding),
        1.0 / dot(normal, apply(turning, normal)),
    )
    out[_ROLL_MASS] = 1.0 / _greatest(
        dot(axes[0], about_x), dot(axes[1], apply(turning, axes[1])), dot(axes[1], about_x)
    )
    out[_FRICTION], out[_ROLLING] = manifold.friction, max(a.rolling, b.rolling)
    out[_BOUNCE] = max(a.restitution, b.restitution)
    out[_EASING] = min(a.easing, b.easing)
    out[_GRIP], out[_GRIP + 1], _ = scale(apply_transposed(axes, load(manifold.grip)), seconds)
    store(out[_TORQUE:], scale(apply_transposed(axes, load(manifold.torque)), seconds))


@inline
def _greatest(xx: float, yy: float, xy: float) -> float:
    """Of the eigenvalues of a symmetric 2 x 2 matrix."""
    return 0.5 * (xx + yy) + math.sqrt(0.25 * (xx - yy) ** 2 + xy * xy)


@inline
def remember(
    bundle: Lanes, chosen: Indices, manifolds: Manifolds, bodies: Bodies, seconds: float
) -> None:
    for lane in range(LANES):
        if chosen[lane] != NONE:
            manifold, burden = manifolds[chosen[lane]], 0.0
            axes = (
                _lane(bundle, _AXES, lane),
                _lane(bundle, _AXES + 3, lane),
                _lane(bundle, _AXES + 6, lane),
            )
            x, y, _ = _lane(bundle, _GRIP, lane)
            store(manifold.grip, scale(apply(axes, (x, y, 0.0)), 1.0 / seconds))
            store(manifold.torque, scale(apply(axes, _lane(bundle, _TORQUE, lane)), 1.0 / seconds))
            for point in range(manifold.count):
                at = _FIRST_POINT + point * _POINT
                manifold.pushes[point] = bundle[at + _PUSH, lane] / seconds
                burden = max(burden, manifold.pushes[point] / bundle[at + _MASS, lane])
            manifold.rate = rate_for(burden, bodies[manifold.a].thickness)


@inline
def _lane(bundle: Lanes, row: int, lane: int) -> Vec:
    return (float(bundle[row, lane]), float(bundle[row + 1, lane]), float(bundle[row + 2, lane]))


@inline
def warm_start(bundle: Lanes, slots: Indices, motions: Lanes) -> None:
    a, b = (
        _gather(motions, slots[:LANES], VELOCITY, SPIN),
        _gather(motions, slots[LANES:], VELOCITY, SPIN),
    )
    push, x, y, _ = _pressure(bundle)
    grip_x, grip_y = load_row(bundle, _GRIP), load_row(bundle, _GRIP + 1)
    torque = add(_rows(bundle, _TORQUE), (push * y, zero_row() - push * x, x * grip_y - y * grip_x))
    a, b = _pushed(bundle, a, b, (grip_x, grip_y, push), torque)
    _scatter(motions, slots[:LANES], a)
    _scatter(motions, slots[LANES:], b)


@inline
def solve(bundle: Lanes, slots: Indices, motions: Lanes, sweep: Pass) -> None:
    a, b = (
        _gather(motions, slots[:LANES], VELOCITY, SPIN),
        _gather(motions, slots[LANES:], VELOCITY, SPIN),
    )
    gone_a, gone_b = (
        _gather(motions, slots[:LANES], SHIFT, TURN),
        _gather(motions, slots[LANES:], SHIFT, TURN),
    )
    one, zero = zero_row() + 1.0, zero_row()
    (_, _, lift), (tilt_x, tilt_y, _) = _relative(bundle, gone_a, gone_b, zero + sweep.elapsed)
    (_, _, rise), (roll_x, roll_y, _) = _relative(bundle, a, b, one)
    is_struck = _aim(bundle, (lift, tilt_x, tilt_y), (rise, roll_x, roll_y), sweep)

    motion, push, torque_x, torque_y = (rise, roll_x, roll_y), zero, zero, zero
    for _ in range(_SWEEPS_IN_A_BLOW if is_struck else _SWEEPS):
        for at in range(_FIRST_POINT, BUNDLE, _POINT):
            x, y, old = (
                load_row(bundle, at + _X),
                load_row(bundle, at + _Y),
                load_row(bundle, at + _PUSH),
            )
            miss = load_row(bundle, at + _TARGET) - motion[0] - motion[1] * y + motion[2] * x
            change = _larger(
                load_row(bundle, at + _GAIN) * miss - load_row(bundle, at + _LEAK) * old, zero - old
            )
            store_row(bundle, at + _PUSH, old + change)
            motion = add_scaled(motion, _rows(bundle, at + _RESPONSE), change)
            push, torque_x, torque_y = push + change, torque_x + change * y, torque_y - change * x
    a, b = _pushed(bundle, a, b, (zero, zero, push), (torque_x, torque_y, zero))

    push, x, y, spread = _pressure(bundle)
    (slide_x, slide_y, _), spin = _relative(bundle, a, b, one)
    limit, (old_x, old_y, _), old_torque = (
        load_row(bundle, _FRICTION) * push,
        _rows(bundle, _GRIP),
        _rows(bundle, _TORQUE),
    )
    mass = load_row(bundle, _SLIDE_MASS)
    grip_x, grip_y = _within(
        old_x - mass * (slide_x - spin[2] * y), old_y - mass * (slide_y + spin[2] * x), limit
    )
    mass = load_row(bundle, _ROLL_MASS)
    torque_x, torque_y = _within(
        old_torque[0] - mass * spin[0],
        old_torque[1] - mass * spin[1],
        load_row(bundle, _ROLLING) * push,
    )
    # A ball has no spread, and would spin on the spot for ever.
    limit = limit * row_sqrt(spread) + 0.3 * load_row(bundle, _ROLLING) * push
    twist = _larger(
        zero - limit,
        zero - _larger(zero - limit, load_row(bundle, _TWIST_MASS) * spin[2] - old_torque[2]),
    )
    force = (grip_x - old_x, grip_y - old_y, zero)
    torque = sub((torque_x, torque_y, twist + x * force[1] - y * force[0]), old_torque)
    a, b = _pushed(bundle, a, b, force, torque)
    _scatter(motions, slots[:LANES], a)
    _scatter(motions, slots[LANES:], b)

    # A bounce is over at once. If it were remembered, the next pass would take it back.
    kept = zero
    for at in range(_FIRST_POINT, BUNDLE, _POINT):
        impulse = load_row(bundle, at + _PUSH) * load_row(bundle, at + _KEPT)
        store_row(bundle, at + _PUSH, impulse)
        kept = kept + impulse
    share = kept / (push + _TINY)
    for offset, impulse in enumerate((grip_x, grip_y, torque_x, torque_y, twist)):
        store_row(bundle, _GRIP + offset, impulse * share)


@always_inline
def _aim(bundle: Lanes, moved: Rows, motion: Rows, sweep: Pass) -> bool:
    """Set how fast and how firmly each point is to part. Returns whether any is struck."""
    zero, bounce, blow = zero_row(), load_row(bundle, _BOUNCE), zero_row()
    for at in range(_FIRST_POINT, BUNDLE, _POINT):
        x, y, mass = (
            load_row(bundle, at + _X),
            load_row(bundle, at + _Y),
            load_row(bundle, at + _MASS),
        )
        gap = load_row(bundle, at + _GAP) + moved[0] + moved[1] * y - moved[2] * x
        closing = motion[2] * x - motion[0] - motion[1] * y
        room = _larger(gap, zero) * (1.0 / sweep.seconds)
        mending = zero - _larger(gap * sweep.mending, zero - load_row(bundle, _EASING))
        # What is struck again at once, or bears a load, is being pressed, and must hold instead.
        ringing = load_row(bundle, at + _RINGING) * 0.5
        excess = (closing - _larger(room, zero + _GENTLE)) * mass - 2.0 * load_row(
            bundle, at + _PUSH
        )
        is_hit = where_above(ringing, 0.1, 0.0, where_above(excess * bounce, 0.0, 1.0, 0.0))
        is_firm = where_above(gap, 0.0, 1.0, is_hit)
        target = where_above(
            is_hit, 0.0, bounce * closing, where_above(gap, 0.0, zero - room, mending)
        )
        store_row(bundle, at + _TARGET, target)
        store_row(bundle, at + _GAIN, mass * where_above(is_firm, 0.0, 1.0, sweep.gain))
        store_row(bundle, at + _LEAK, where_above(is_firm, 0.0, 0.0, sweep.leak))
        store_row(bundle, at + _RINGING, where_above(ringing, 0.1, ringing, is_hit))
        store_row(bundle, at + _KEPT, 1.0 - is_hit)
        blow = _larger(blow, excess)
    return max(numbers_of(blow)) > 0.0


@always_inline
def _pressure(bundle: Lanes) -> tuple[Row, Row, Row, Row]:
    """The whole push, its centre, and the mean square of its distance from that."""
    push = middle_x = middle_y = spread = zero_row()
    for at in range(_FIRST_POINT, BUNDLE, _POINT):
        x, y, own = (
            load_row(bundle, at + _X),
            load_row(bundle, at + _Y),
            load_row(bundle, at + _PUSH),
        )
        push, middle_x, middle_y = push + own, middle_x + own * x, middle_y + own * y
        spread = spread + own * (x * x + y * y)
    share = 1.0 / (push + _TINY)
    x, y = middle_x * share, middle_y * share
    return push, x, y, _larger(spread * share - x * x - y * y, zero_row())


@always_inline
def _relative(bundle: Lanes, a: Twist, b: Twist, drift: Row) -> Twist:
    """Of a against b, at the first point, along the manifold's axes. drift: how much to add."""
    axes = _matrix(bundle, _AXES)
    at_a = add(a[0], cross(a[1], _rows(bundle, _SIDES + _ARM)))
    at_b = add(b[0], cross(b[1], _rows(bundle, _SIDES + _SIDE + _ARM)))
    return (
        add_scaled(apply_transposed(axes, sub(at_a, at_b)), _rows(bundle, _DRIFT), drift),
        add_scaled(apply_transposed(axes, sub(a[1], b[1])), _rows(bundle, _DRIFT + 3), drift),
    )


@always_inline
def _pushed(bundle: Lanes, a: Twist, b: Twist, force: Rows, torque: Rows) -> tuple[Twist, Twist]:
    """By impulses on a, at the first point, along the manifold's axes."""
    force, torque = apply(_matrix(bundle, _AXES), force), apply(_matrix(bundle, _AXES), torque)
    near, far = _SIDES, _SIDES + _SIDE
    turn_a = apply(
        _matrix(bundle, near + _TURNING), add(torque, cross(_rows(bundle, near + _ARM), force))
    )
    turn_b = apply(
        _matrix(bundle, far + _TURNING), add(torque, cross(_rows(bundle, far + _ARM), force))
    )
    return (
        (add_scaled(a[0], force, load_row(bundle, near + _EASE)), add(a[1], turn_a)),
        (sub(b[0], scale(force, load_row(bundle, far + _EASE))), sub(b[1], turn_b)),
    )


@always_inline
def _within(x: Row, y: Row, limit: Row) -> tuple[Row, Row]:
    length = row_sqrt(x * x + y * y)
    share = where_above(length, limit, limit / length, 1.0)
    return x * share, y * share


@always_inline
def _larger(a: Row, b: Row) -> Row:
    return where_above(a, b, a, b)


@always_inline
def _rows(bundle: Lanes, at: int) -> Rows:
    return (load_row(bundle, at), load_row(bundle, at + 1), load_row(bundle, at + 2))


@always_inline
def _matrix(bundle: Lanes, at: int) -> tuple[Rows, Rows, Rows]:
    return (_rows(bundle, at), _rows(bundle, at + 3), _rows(bundle, at + 6))


@always_inline
def _gather(motions: Lanes, slots: Indices, linear: int, angular: int) -> Twist:
    return _across(motions, slots, linear), _across(motions, slots, angular)


@always_inline
def _across(motions: Lanes, slots: Indices, row: int) -> Rows:
    x, y, z, _ = transposed_rows(
        load_row(motions, ROWS * slots[0] + row),
        load_row(motions, ROWS * slots[1] + row),
        load_row(motions, ROWS * slots[2] + row),
        load_row(motions, ROWS * slots[3] + row),
    )
    return x, y, z


@always_inline
def _scatter(motions: Lanes, slots: Indices, motion: Twist) -> None:
    (x, y, z), (u, v, w) = motion
    velocities, spins = transposed_rows(x, y, z, zero_row()), transposed_rows(u, v, w, zero_row())
    for lane in range(LANES):
        if slots[lane]:  # All threads read slot 0, and would take its cache line from each other.
            store_row(motions, ROWS * slots[lane] + VELOCITY, velocities[lane])
            store_row(motions, ROWS * slots[lane] + SPIN, spins[lane])
