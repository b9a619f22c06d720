"""Solving contacts, four manifolds at a time.

In a manifold's frame, let u and w be the velocity and the angular velocity of body a relative to
body b, at the origin. A point at (x, y) has the gap C and the normal impulse p, with

    C >= 0,  p >= 0        J v = uz + wx y - wy x

C follows the bodies' motion in the step, to first order. The target for J v is

    -C / h                 if C > 0 (speculative: the gap may just close), solved rigidly
    -bias_rate C           in an overlap, up to the depenetration speed, solved softly (softness.py)
    -e J v                 in an impact with the restitution e, solved rigidly

The points are iterated on the three numbers (uz, wx, wy) alone, which is cheap, and lets a box that
lands flat stay flat. Friction then acts once for the manifold, at its centre of pressure (cx, cy):

    sliding    J v = (ux - wz cy, uy + wz cx)    |impulse| <= mu P
    rolling    J v = (wx, wy)                    |impulse| <= r P
    twist      J v = wz                          |impulse| <= (mu s + TWIST_RESISTANCE r) P

P is the sum of p, mu the friction coefficient and r the rolling lever. s is the root mean square
distance of the points from the centre of pressure, weighted by p.
"""

from ...arrays import Indices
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
from ...numerics.vectors import add, add_scaled, apply, apply_transposed, cross, scale, sub
from . import constants as const
from . import contact_batches as rows
from .contact_batches import BATCH_ROWS, BODY_A, BODY_B, FIRST_POINT, IMPULSE, POINT_ROWS, X, Y
from .integrate import ANGULAR_VELOCITY, MOTION_ROWS, TRANSLATION, VELOCITY
from .records import LANES
from .softness import Softness

_TINY = 1e-18  # It guards divisions by an impulse, in single precision.

WideVec = tuple[Row, Row, Row]  # A vector for each lane.
Motion = tuple[WideVec, WideVec]  # A linear part and an angular part.


@inline
def warm_start(batch: Lanes, slots: Indices, motions: Lanes) -> None:
    """Apply the accumulated impulses of the last substep again."""
    a, b = _gather(motions, slots, VELOCITY)
    total, x, y, _ = _centre_of_pressure(batch)
    px, py = load_row(batch, rows.TANGENT_IMPULSE), load_row(batch, rows.TANGENT_IMPULSE + 1)
    friction = _vector(batch, rows.ANGULAR_IMPULSE)
    angular = add(friction, (total * y, zero_row() - total * x, x * py - y * px))
    a, b = _apply_impulse(batch, a, b, (px, py, total), angular)
    _scatter(motions, slots[:LANES], a)
    _scatter(motions, slots[LANES:], b)


@inline
def solve(batch: Lanes, slots: Indices, motions: Lanes, soft: Softness) -> None:
    """One pass over a batch: the normal impulses, and then friction."""
    a, b = _gather(motions, slots, VELOCITY)
    moved_a, moved_b = _gather(motions, slots, TRANSLATION)
    one, zero = zero_row() + 1.0, zero_row()
    (_, _, dz), (tilt_x, tilt_y, _) = _relative(batch, moved_a, moved_b, zero + soft.elapsed)
    (_, _, uz), (wx, wy, _) = _relative(batch, a, b, one)
    impacts = _set_targets(batch, (dz, tilt_x, tilt_y), (uz, wx, wy), soft)

    motion, added, added_x, added_y = (uz, wx, wy), zero, zero, zero
    has_impact = max(numbers_of(impacts)) > 0.0
    for iteration in range(const.IMPACT_ITERATIONS if has_impact else const.CONTACT_ITERATIONS):
        for at in range(FIRST_POINT, BATCH_ROWS, POINT_ROWS):
            x, y, p = _point(batch, at)
            error = load_row(batch, at + rows.TARGET) - motion[0] - motion[1] * y + motion[2] * x
            dp = load_row(batch, at + rows.SOFT_MASS) * error
            dp = _max(dp - load_row(batch, at + rows.IMPULSE_SCALE) * p, zero - p)
            if iteration >= const.CONTACT_ITERATIONS:  # No lane may depend on its neighbours.
                dp = where_above(impacts, 0.0, dp, zero)
            store_row(batch, at + IMPULSE, p + dp)
            motion = add_scaled(motion, _vector(batch, at + rows.RESPONSE), dp)
            added, added_x, added_y = added + dp, added_x + dp * y, added_y - dp * x
    a, b = _apply_impulse(batch, a, b, (zero, zero, added), (added_x, added_y, zero))

    total, x, y, spread = _centre_of_pressure(batch)
    (ux, uy, _), (wx, wy, wz) = _relative(batch, a, b, one)
    limit = load_row(batch, rows.FRICTION) * total
    old_x, old_y, _ = _vector(batch, rows.TANGENT_IMPULSE)
    old, mass = _vector(batch, rows.ANGULAR_IMPULSE), load_row(batch, rows.TANGENT_MASS)
    px, py = _clamp_length(old_x - mass * (ux - wz * y), old_y - mass * (uy + wz * x), limit)
    mass, lever = load_row(batch, rows.ROLLING_MASS), load_row(batch, rows.ROLLING_LEVER)
    roll_x, roll_y = _clamp_length(old[0] - mass * wx, old[1] - mass * wy, lever * total)
    limit = limit * row_sqrt(spread) + const.TWIST_RESISTANCE * lever * total
    twist = zero - _max(zero - limit, load_row(batch, rows.TWIST_MASS) * wz - old[2])
    twist, linear = _max(zero - limit, twist), (px - old_x, py - old_y, zero)
    angular = sub((roll_x, roll_y, twist + x * linear[1] - y * linear[0]), old)
    a, b = _apply_impulse(batch, a, b, linear, angular)
    _scatter(motions, slots[:LANES], a)
    _scatter(motions, slots[LANES:], b)

    # The impulse of a bounce is not accumulated, or the next pass would take it back. Friction
    # keeps the same fraction as the normal impulses do.
    kept = zero
    for at in range(FIRST_POINT, BATCH_ROWS, POINT_ROWS):
        p = load_row(batch, at + IMPULSE) * load_row(batch, at + rows.KEPT)
        store_row(batch, at + IMPULSE, p)
        kept = kept + p
    fraction = kept / (total + _TINY)
    for offset, impulse in enumerate((px, py, roll_x, roll_y, twist)):
        store_row(batch, rows.TANGENT_IMPULSE + offset, impulse * fraction)


@always_inline
def _set_targets(batch: Lanes, moved: WideVec, motion: WideVec, soft: Softness) -> Row:
    """Set each point's target velocity and softness. The result is positive for an impact.

    motion: (uz, wx, wy). moved: its integral since the start of the step.
    """
    zero, restitution, max_excess = zero_row(), load_row(batch, rows.RESTITUTION), zero_row()
    for at in range(FIRST_POINT, BATCH_ROWS, POINT_ROWS):
        x, y = load_row(batch, at + X), load_row(batch, at + Y)
        mass = load_row(batch, at + rows.MASS)
        gap = load_row(batch, at + rows.GAP) + moved[0] + moved[1] * y - moved[2] * x
        closing = motion[2] * x - motion[0] - motion[1] * y
        allowed = _max(gap, zero) * (1.0 / soft.h)
        bias = zero - _max(gap * soft.bias_rate, zero - load_row(batch, rows.DEPENETRATION_SPEED))
        # A point that has only just bounced, or that bears a load, is being pressed and must hold.
        cooldown = load_row(batch, at + rows.COOLDOWN) * 0.5
        impact = (closing - _max(allowed, zero + const.RESTITUTION_THRESHOLD)) * mass
        excess = impact - const.IMPACT_IMPULSE_RATIO * load_row(batch, at + IMPULSE)
        bounces = where_above(excess * restitution, 0.0, 1.0, 0.0)
        bounces = where_above(cooldown, const.BOUNCE_COOLDOWN, 0.0, bounces)
        is_rigid = where_above(gap, 0.0, 1.0, bounces)
        target = where_above(gap, 0.0, zero - allowed, bias)
        store_row(batch, at + rows.TARGET, where_above(bounces, 0.0, restitution * closing, target))
        mass_scale = where_above(is_rigid, 0.0, 1.0, soft.mass_scale)
        store_row(batch, at + rows.SOFT_MASS, mass * mass_scale)
        impulse_scale = where_above(is_rigid, 0.0, 0.0, soft.impulse_scale)
        store_row(batch, at + rows.IMPULSE_SCALE, impulse_scale)
        cooldown = where_above(cooldown, const.BOUNCE_COOLDOWN, cooldown, bounces)
        store_row(batch, at + rows.COOLDOWN, cooldown)
        store_row(batch, at + rows.KEPT, 1.0 - bounces)
        max_excess = _max(max_excess, excess)
    return max_excess


@always_inline
def _centre_of_pressure(batch: Lanes) -> tuple[Row, Row, Row, Row]:
    """P, cx, cy and s²."""
    total = sum_x = sum_y = spread = zero_row()
    for at in range(FIRST_POINT, BATCH_ROWS, POINT_ROWS):
        x, y, p = _point(batch, at)
        total, sum_x, sum_y = total + p, sum_x + p * x, sum_y + p * y
        spread = spread + p * (x * x + y * y)
    inverse = 1.0 / (total + _TINY)
    x, y = sum_x * inverse, sum_y * inverse
    return total, x, y, _max(spread * inverse - x * x - y * y, zero_row())


@always_inline
def _relative(batch: Lanes, a: Motion, b: Motion, time: Row) -> Motion:
    """The motion of a relative to b, in the manifold's frame.

    time: the factor on the kinematic motion: 1 for velocities, the elapsed time for displacements.
    """
    axes, kinematic = _matrix(batch, rows.AXES), rows.KINEMATIC_MOTION
    at_a = add(a[0], cross(a[1], _vector(batch, BODY_A + rows.ARM)))
    at_b = add(b[0], cross(b[1], _vector(batch, BODY_B + rows.ARM)))
    u = add_scaled(apply_transposed(axes, sub(at_a, at_b)), _vector(batch, kinematic), time)
    w = add_scaled(apply_transposed(axes, sub(a[1], b[1])), _vector(batch, kinematic + 3), time)
    return u, w


@always_inline
def _apply_impulse(
    batch: Lanes, a: Motion, b: Motion, linear: WideVec, angular: WideVec
) -> tuple[Motion, Motion]:
    """The velocities after an impulse on a, in the manifold's frame, and its opposite on b."""
    linear = apply(_matrix(batch, rows.AXES), linear)
    angular = apply(_matrix(batch, rows.AXES), angular)
    dw_a = _angular_response(batch, BODY_A, linear, angular)
    dw_b = _angular_response(batch, BODY_B, linear, angular)
    new_a = add_scaled(a[0], linear, load_row(batch, BODY_A + rows.INVERSE_MASS)), add(a[1], dw_a)
    new_b = sub(b[0], scale(linear, load_row(batch, BODY_B + rows.INVERSE_MASS))), sub(b[1], dw_b)
    return new_a, new_b


@always_inline
def _angular_response(batch: Lanes, body: int, linear: WideVec, angular: WideVec) -> WideVec:
    inverse_inertia = _matrix(batch, body + rows.INVERSE_INERTIA)
    return apply(inverse_inertia, add(angular, cross(_vector(batch, body + rows.ARM), linear)))


@always_inline
def _clamp_length(x: Row, y: Row, limit: Row) -> tuple[Row, Row]:
    length = row_sqrt(x * x + y * y)
    fraction = where_above(length, limit, limit / length, 1.0)
    return x * fraction, y * fraction


@always_inline
def _max(a: Row, b: Row) -> Row:
    return where_above(a, b, a, b)


@always_inline
def _point(batch: Lanes, at: int) -> tuple[Row, Row, Row]:
    """A point's place (x, y), and its accumulated impulse."""
    return load_row(batch, at + X), load_row(batch, at + Y), load_row(batch, at + IMPULSE)


@always_inline
def _vector(batch: Lanes, at: int) -> WideVec:
    return (load_row(batch, at), load_row(batch, at + 1), load_row(batch, at + 2))


@always_inline
def _matrix(batch: Lanes, at: int) -> tuple[WideVec, WideVec, WideVec]:
    return (_vector(batch, at), _vector(batch, at + 3), _vector(batch, at + 6))


@always_inline
def _gather(motions: Lanes, slots: Indices, row: int) -> tuple[Motion, Motion]:
    """Load a linear row and the angular one after it, for the four bodies a and the four b."""
    a, b = slots[:LANES], slots[LANES:]
    of_a = _gather_row(motions, a, row), _gather_row(motions, a, row + 1)
    return of_a, (_gather_row(motions, b, row), _gather_row(motions, b, row + 1))


@always_inline
def _gather_row(motions: Lanes, slots: Indices, row: int) -> WideVec:
    x, y, z, _ = transposed_rows(
        load_row(motions, MOTION_ROWS * slots[0] + row),
        load_row(motions, MOTION_ROWS * slots[1] + row),
        load_row(motions, MOTION_ROWS * slots[2] + row),
        load_row(motions, MOTION_ROWS * slots[3] + row),
    )
    return x, y, z


@always_inline
def _scatter(motions: Lanes, slots: Indices, velocities: Motion) -> None:
    """Write back four bodies' velocities."""
    (x, y, z), (u, v, w) = velocities
    linear, angular = transposed_rows(x, y, z, zero_row()), transposed_rows(u, v, w, zero_row())
    for lane in range(LANES):
        if slots[lane]:  # All threads read slot 0, so a write would take their cache line away.
            store_row(motions, MOTION_ROWS * slots[lane] + VELOCITY, linear[lane])
            store_row(motions, MOTION_ROWS * slots[lane] + ANGULAR_VELOCITY, angular[lane])
