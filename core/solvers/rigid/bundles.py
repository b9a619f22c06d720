"""Manifolds as the solver holds them, four to a bundle.

A bundle is a run of rows, each of which holds one number of four manifolds. A manifold has axes of
its own, two tangents and the normal, in which its points lie at (x, y).
"""

import math
from typing import Any

from ...arrays import Indices, Record
from ...collision.convex.scratch import POINTS
from ...collision.convex.shape import placed
from ...jit import inline
from ...numerics.lanes import (
    Lanes,
    store_row,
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
from .motion import mobility_of
from .records import NONE, Bodies, Manifolds, pose_of
from .softness import rate_for

# The rows of a bundle. First its axes, and for each body its arm, inverse mass and inverse inertia.
AXES, SIDES, SIDE = 0, 9, 13
ARM, EASE, TURNING = 0, 3, 4
DRIFT = 35  # The relative velocity and spin that come from what is not awake.
FRICTION, ROLLING, BOUNCE, EASING, SLIDE_MASS, TWIST_MASS, ROLL_MASS = range(41, 48)
GRIP, TORQUE = 48, 50  # Impulses: two along the tangents, and three about the axes.
FIRST_POINT, POINT = 53, 13
X, Y, GAP, MASS, RESPONSE = range(5)  # The response is of uz, wx and wy.
PUSH, TARGET, GAIN, LEAK, RINGING, KEPT = range(7, 13)
BUNDLE = FIRST_POINT + POINTS * POINT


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
        body, at, (ease, turning) = (a, b)[side], SIDES + side * SIDE, mobilities[side]
        store(out[at + ARM :], arms[side])
        out[at + EASE] = ease
        for axis in range(3):
            store(out[at + TURNING + 3 * axis :], turning[axis])
        if not body.slot:
            velocity = add_scaled(
                velocity,
                add(load(body.velocity), cross(load(body.spin), arms[side])),
                1.0 - 2.0 * side,
            )
            spin = add_scaled(spin, load(body.spin), 1.0 - 2.0 * side)
    for axis in range(3):
        store(out[AXES + 3 * axis :], axes[axis])
    store(out[DRIFT:], apply_transposed(axes, velocity))
    store(out[DRIFT + 3 :], apply_transposed(axes, spin))

    (ease_a, turning_a), (ease_b, turning_b) = mobilities
    ease, sliding = ease_a + ease_b, 0.0
    for point in range(manifold.count):
        at, on_a = (
            FIRST_POINT + point * POINT,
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
        out[at + X], out[at + Y], out[at + MASS] = x, y, 1.0 / (lift + tilt_x * y - tilt_y * x)
        out[at + GAP] = dot(sub(on_a, placed(pose_of(b), load(manifold.anchors[point, 1]))), normal)
        out[at + PUSH] = manifold.pushes[point] * seconds
        store(out[at + RESPONSE :], (lift, tilt_x, tilt_y))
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
    out[SLIDE_MASS], out[TWIST_MASS] = (
        1.0 / (ease + sliding),
        1.0 / dot(normal, apply(turning, normal)),
    )
    out[ROLL_MASS] = 1.0 / _greatest(
        dot(axes[0], about_x), dot(axes[1], apply(turning, axes[1])), dot(axes[1], about_x)
    )
    out[FRICTION], out[ROLLING] = manifold.friction, max(a.rolling, b.rolling)
    out[BOUNCE] = max(a.restitution, b.restitution)
    out[EASING] = min(a.easing, b.easing)
    out[GRIP], out[GRIP + 1], _ = scale(apply_transposed(axes, load(manifold.grip)), seconds)
    store(out[TORQUE:], scale(apply_transposed(axes, load(manifold.torque)), seconds))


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
                _lane(bundle, AXES, lane),
                _lane(bundle, AXES + 3, lane),
                _lane(bundle, AXES + 6, lane),
            )
            x, y, _ = _lane(bundle, GRIP, lane)
            store(manifold.grip, scale(apply(axes, (x, y, 0.0)), 1.0 / seconds))
            store(manifold.torque, scale(apply(axes, _lane(bundle, TORQUE, lane)), 1.0 / seconds))
            for point in range(manifold.count):
                at = FIRST_POINT + point * POINT
                manifold.pushes[point] = bundle[at + PUSH, lane] / seconds
                burden = max(burden, manifold.pushes[point] / bundle[at + MASS, lane])
            manifold.rate = rate_for(burden, bodies[manifold.a].thickness)


@inline
def _lane(bundle: Lanes, row: int, lane: int) -> Vec:
    return (float(bundle[row, lane]), float(bundle[row + 1, lane]), float(bundle[row + 2, lane]))
