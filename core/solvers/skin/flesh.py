"""The kernels of the dynamics layer, whose page has the equation.

Its state is (4, n, 3): each vertex's offset and the one a step before, then the same of its
velocity. Both velocities are relative to the present one of the animation.
"""

import math
from typing import NamedTuple

from ...arrays import Floats, PointCurves, Points, Transforms
from ...jit import inline, kernel
from ...numerics.lanes import Lanes
from ...numerics.sparse import Sparse
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    ZERO,
    Vec,
    add,
    add_scaled,
    apply,
    cofactors,
    cross,
    determinant,
    dot,
    lerp,
    load,
    load_mat,
    mix,
    norm,
    scale,
    store,
    store_mat,
    sub,
)
from .limit import LEASH, share_within

LEAD = 2.0 / 3.0  # BDF2 is a backward Euler step of this length, from an extrapolated state.
_OFFSET, _OLD_OFFSET, _VELOCITY, _OLD_VELOCITY = range(4)
_LOOSE_FIT = 1e-3  # Keeps the fit of a ring that is nearly a line from turning about it.


class Springs(NamedTuple):
    stiffnesses: Floats
    dampers: Floats
    depth_limits: Floats
    limit: float
    bone_hold: float


class Clock(NamedTuple):
    step: float
    frame_time: float
    share: float  # Of the frame, at the end of the step.
    viscous_share: float  # Of the coupling between neighbours.


@inline
def _extrapolated(now: Vec, before: Vec) -> Vec:
    return add_scaled(now, sub(now, before), 1 / 3)


@kernel
def step_alone(
    start: int,
    stop: int,
    springs: Springs,
    clock: Clock,
    curves: PointCurves,
    winds: Points,
    old_bearings: PointCurves,
    bearings: PointCurves,
    state: PointCurves,
    alone: Points,
    coupled: Points,
) -> None:
    """alone: each offset after a step without neighbours. coupled: what of it they resist."""
    lead = LEAD * clock.step
    middle = clock.share - 0.5 * clock.step / clock.frame_time
    for vertex in range(start, stop):
        c0, c1 = load(curves[0, vertex]), load(curves[1, vertex])
        c2, c3 = load(curves[2, vertex]), load(curves[3, vertex])
        bend = lerp(sub(sub(c2, c1), sub(c1, c0)), sub(sub(c3, c2), sub(c2, c1)), middle)
        kick = scale(bend, -6.0 * clock.step / clock.frame_time**2)
        velocity = add(load(state[_VELOCITY, vertex]), kick)
        coasting = _extrapolated(velocity, add(load(state[_OLD_VELOCITY, vertex]), kick))
        store(state[_OLD_VELOCITY, vertex], velocity)

        base = _extrapolated(load(state[_OFFSET, vertex]), load(state[_OLD_OFFSET, vertex]))
        drag, pull = 1.0 + lead * springs.dampers[vertex], lead * lead * springs.stiffnesses[vertex]
        push = add_scaled(coasting, load(winds[vertex]), lead)
        offset = scale(add_scaled(scale(base, drag), push, lead), 1.0 / (drag + pull))

        radial = lerp(load(old_bearings[0, vertex]), load(bearings[0, vertex]), clock.share)
        axis = lerp(load(old_bearings[1, vertex]), load(bearings[1, vertex]), clock.share)
        moved = add_scaled(add(radial, offset), axis, -dot(axis, offset))
        depth, hold = norm(radial), springs.bone_hold * pull
        if depth > TINY:
            excess = 1.0 - depth / max(norm(moved), 0.5 * depth)
            offset = add_scaled(offset, moved, -excess * hold / (drag + pull + hold))

        # A dent may be deeper than the leash, and comes out in its own time.
        leash = LEASH * min(springs.limit, springs.depth_limits[vertex])
        if dot(offset, offset) > leash * leash:
            offset = scale(offset, min(max(leash, norm(base)) / norm(offset), 1.0))
        store(alone[vertex], offset)
        store(coupled[vertex], add_scaled(offset, base, -clock.viscous_share))


@kernel
def fit_rings(start: int, stop: int, links: Sparse, points: Points, fits: Transforms) -> None:
    """For each vertex, the inverse inertia of its neighbours round it, and then L points."""
    for vertex in range(start, stop):
        own, bulge, moments = load(points[vertex]), ZERO, (ZERO, ZERO, ZERO)
        for entry in range(links.starts[vertex], links.starts[vertex + 1]):
            edge, weight = sub(load(points[links.columns[entry]]), own), links.values[entry]
            bulge = add_scaled(bulge, edge, -weight)
            outer = (scale(edge, edge[0]), scale(edge, edge[1]), scale(edge, edge[2]))
            moments = mix(moments, 1.0, outer, abs(weight))
        size = moments[0][0] + moments[1][1] + moments[2][2]
        inertia = mix(IDENTITY, 1.0 + _LOOSE_FIT, moments, -1.0 / (size + TINY))
        gain = 1.0 / (determinant(inertia) * size + TINY)
        store_mat(fits[vertex], mix(cofactors(inertia), gain, IDENTITY, 0.0))
        store(fits[vertex, 3], bulge)


@kernel
def pulls(
    start: int,
    stop: int,
    links: Sparse,
    points: Points,
    fits: Transforms,
    elastic_share: float,
    state: PointCurves,
    coupled: Points,
    out: Lanes,
) -> None:
    """A vertex is drawn to its place in its ring, as that is best turned to fit the offsets."""
    offsets = state[_OFFSET]
    for vertex in range(start, stop):
        place, offset, own = load(points[vertex]), load(offsets[vertex]), load(coupled[vertex])
        pull = torque = ZERO
        for entry in range(links.starts[vertex], links.starts[vertex + 1]):
            other, weight = links.columns[entry], links.values[entry]
            pull = add_scaled(pull, sub(load(coupled[other]), own), weight)
            turn = cross(sub(load(points[other]), place), sub(load(offsets[other]), offset))
            torque = add_scaled(torque, turn, abs(weight))
        turned = cross(apply(load_mat(fits[vertex]), torque), load(fits[vertex, 3]))
        store(out[vertex], add_scaled(pull, turned, elastic_share))


@kernel
def finish(
    start: int,
    stop: int,
    step: float,
    alone: Points,
    corrections: Lanes,
    dents: Points,
    state: PointCurves,
) -> None:
    for vertex in range(start, stop):
        before = load(state[_OFFSET, vertex])
        base = _extrapolated(before, load(state[_OLD_OFFSET, vertex]))
        after = add(add(load(alone[vertex]), load(corrections[vertex])), load(dents[vertex]))
        store(state[_OLD_OFFSET, vertex], before)
        store(state[_OFFSET, vertex], after)
        store(state[_VELOCITY, vertex], scale(sub(after, base), 1.0 / (LEAD * step)))


@kernel
def show(start: int, stop: int, springs: Springs, state: PointCurves, shown: Points) -> None:
    """The limit by depth is met in every stride, so it bends the motion gently from the start."""
    for vertex in range(start, stop):
        offset = load(state[_OFFSET, vertex])
        length = norm(offset)
        share = 1.0 / math.sqrt(1.0 + (length / springs.depth_limits[vertex]) ** 2)
        store(shown[vertex], scale(offset, share * share_within(share * length, springs.limit)))
