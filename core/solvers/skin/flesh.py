"""The kernels of the dynamics layer, whose page has the equation.

Its state is (4, n, 4): each node's offset and the one a step before, then the same of its
velocity. Both velocities are relative to the present one of the animation.
"""

import math

from ...arrays import Floats, Floats32, PointCurves, Points
from ...jit import inline, kernel
from ...numerics.lanes import (
    Lanes,
    LaneTable,
    Row,
    flushed,
    load_row,
    row_cross,
    row_dot,
    row_of,
    row_sqrt,
    store_row,
    vector_of,
    where_above,
    zero_row,
)
from ...numerics.sparse import Sparse
from ...numerics.vectors import add, add_scaled, load, norm, scale, store, sub
from .limit import share_within

LEAD = 2.0 / 3.0  # BDF2 is a backward Euler step of this length, from an extrapolated state.
_OFFSET, _OLD_OFFSET, _VELOCITY, _OLD_VELOCITY = range(4)
_LOOSE_FIT = 1e-3  # Keeps the fit of a ring that is nearly a line from turning about it.
_TINY = 1e-18  # Its square is still a single-precision number.


@inline
def _extrapolated(now: Row, before: Row) -> Row:
    return now + (now - before) * (1 / 3)


@kernel
def read_curves(start: int, stop: int, curves: PointCurves, out: LaneTable) -> None:
    """out: the acceleration at the start and at the end, and the place half way, from node 0."""
    origin = load(curves[0, 0])
    for node in range(start, stop):
        c0, c1 = load(curves[0, node]), load(curves[1, node])
        c2, c3 = load(curves[2, node]), load(curves[3, node])
        store_row(out[0], node, row_of(sub(sub(c2, c1), sub(c1, c0))) * 6.0)
        store_row(out[1], node, row_of(sub(sub(c3, c2), sub(c2, c1))) * 6.0)
        middle = add_scaled(scale(add(c0, c3), 0.125), add(c1, c2), 0.375)
        store_row(out[2], node, row_of(sub(middle, origin)))


@kernel
def step_alone(
    start: int,
    stop: int,
    springs: Lanes,
    leashes: Floats32,
    clock: Floats32,
    accelerations: LaneTable,
    winds: Lanes,
    old_bearings: LaneTable,
    bearings: LaneTable,
    state: LaneTable,
    out: LaneTable,
) -> None:
    """out: each offset after a step without neighbours, what of that they resist, and the offset
    that the last two steps foresee."""
    lead, early_kick, late_kick, share, viscous_share = clock
    for node in range(start, stop):
        keep, give, drive, hold = (
            springs[node, 0],
            springs[node, 1],
            springs[node, 2],
            springs[node, 3],
        )
        kick = load_row(accelerations[0], node) * early_kick
        kick = (kick + load_row(accelerations[1], node) * late_kick) * drive
        velocity = load_row(state[_VELOCITY], node)
        coasting = _extrapolated(velocity, load_row(state[_OLD_VELOCITY], node)) + kick
        store_row(state[_OLD_VELOCITY], node, velocity + kick)
        if len(winds):
            coasting = coasting + load_row(winds, node) * lead * drive
        now, before = load_row(state[_OFFSET], node), load_row(state[_OLD_OFFSET], node)
        base = _extrapolated(now, before)
        offset = base * keep + coasting * give

        radial, axis = load_row(old_bearings[0], node), load_row(old_bearings[1], node)
        radial = radial + (load_row(bearings[0], node) - radial) * share
        axis = axis + (load_row(bearings[1], node) - axis) * share
        moved = radial + offset - axis * row_dot(axis, offset)
        depth = row_dot(radial, radial)
        ratio = row_sqrt(depth / (row_dot(moved, moved) + _TINY))
        offset = offset + moved * ((where_above(ratio, 2.0, 2.0, ratio) - 1.0) * hold)

        # A dent may be deeper than the leash, and comes out in its own time.
        length, leash = vector_of(row_dot(offset, offset))[0], leashes[node] ** 2
        if length > leash:
            leash = max(leash, vector_of(row_dot(now, now))[0])
            offset = offset * math.sqrt(min(leash / length, 1.0))
        store_row(out[0], node, offset)
        store_row(out[1], node, offset - base * viscous_share)
        store_row(out[2], node, now + (now - before))


@kernel
def fit_rings(start: int, stop: int, links: Sparse, places: Lanes, fits: LaneTable) -> None:
    """For each node, the inverse inertia of its neighbours round it."""
    for node in range(start, stop):
        own = load_row(places, node)
        x = y = z = size = zero_row()
        for entry in range(links.starts[node], links.starts[node + 1]):
            edge, weight = load_row(places, links.columns[entry]) - own, links.values[entry]
            weighted, (along_x, along_y, along_z) = edge * weight, vector_of(edge)
            size = size + weighted * edge
            x, y, z = x + weighted * along_x, y + weighted * along_y, z + weighted * along_z
        per_size = 1.0 / (row_dot(size, 1.0) + _TINY)
        x = row_of((1.0 + _LOOSE_FIT, 0.0, 0.0)) - x * per_size
        y = row_of((0.0, 1.0 + _LOOSE_FIT, 0.0)) - y * per_size
        z = row_of((0.0, 0.0, 1.0 + _LOOSE_FIT)) - z * per_size
        gain = per_size / row_dot(x, row_cross(y, z))
        store_row(fits[node], 0, row_cross(y, z) * gain)
        store_row(fits[node], 1, row_cross(z, x) * gain)
        store_row(fits[node], 2, row_cross(x, y) * gain)


@kernel
def turn_rings(
    start: int,
    stop: int,
    links: Sparse,
    places: Lanes,
    fits: LaneTable,
    foreseen: Lanes,
    turns: Lanes,
) -> None:
    """The small rotation of each node's ring that best fits the offsets."""
    for node in range(start, stop):
        place, offset, torque = load_row(places, node), load_row(foreseen, node), zero_row()
        for entry in range(links.starts[node], links.starts[node + 1]):
            other = links.columns[entry]
            moment = row_cross(load_row(places, other) - place, load_row(foreseen, other) - offset)
            torque = torque + moment * links.values[entry]
        fit, (x, y, z) = fits[node], vector_of(torque)
        store_row(turns, node, load_row(fit, 0) * x + load_row(fit, 1) * y + load_row(fit, 2) * z)


@kernel
def pulls(
    start: int,
    stop: int,
    links: Sparse,
    places: Lanes,
    turns: Lanes,
    freedom: float,
    coupled: Lanes,
    out: Lanes,
) -> None:
    """Each edge resists what the turns of the rings at its ends do not explain.

    With only a node's own ring the forces would have no energy, and would flutter on a real mesh.
    """
    for node in range(start, stop):
        place, turn, own = load_row(places, node), load_row(turns, node), load_row(coupled, node)
        pull = explained = zero_row()
        for entry in range(links.starts[node], links.starts[node + 1]):
            other, weight = links.columns[entry], links.values[entry]
            pull = pull + (load_row(coupled, other) - own) * weight
            swing = row_cross(turn + load_row(turns, other), load_row(places, other) - place)
            explained = explained + swing * weight
        store_row(out, node, pull - explained * (0.5 * freedom))


@kernel
def finish(
    start: int, stop: int, step: float, alone: Lanes, corrections: Lanes, state: LaneTable
) -> None:
    per_lead = 1.0 / (LEAD * step)
    for node in range(start, stop):
        before = load_row(state[_OFFSET], node)
        base = _extrapolated(before, load_row(state[_OLD_OFFSET], node))
        after = flushed(load_row(alone, node) + load_row(corrections, node))
        store_row(state[_OLD_OFFSET], node, before)
        store_row(state[_OFFSET], node, after)
        store_row(state[_VELOCITY], node, (after - base) * per_lead)


@kernel
def show(
    start: int, stop: int, depth_limits: Floats, limit: float, offsets: Lanes, shown: Points
) -> None:
    """The limit by depth is met in every stride, so it bends the motion gently from the start."""
    for node in range(start, stop):
        offset = vector_of(load_row(offsets, node))
        length = norm(offset)
        share = 1.0 / math.sqrt(1.0 + (length / depth_limits[node]) ** 2)
        store(shown[node], scale(offset, share * share_within(share * length, limit)))
