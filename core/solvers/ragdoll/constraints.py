"""Projected Gauss-Seidel on contacts, joint limits and pins.

A block is four scalar constraints, one in each lane of a SIMD register. With u the ragdolls'
velocities, M their articulated mass matrix, J the constraints' Jacobian and p their impulses,

    J u = J u_free + W p        W = J M^-1 J^T = Y^T Y        z = Y p

An impulse on a link reaches only the joints between it and the hips. Scaled by each such joint's
R (articulation.py), it becomes one short column of Y. So a block feels the inertia of the whole
ragdoll, and reading its velocity or applying its impulse costs one short sum over z.

The rows of Y and z come in threes, called nodes. Link i's joint is node 2i. If that link is the
hips, their translation is node 2i + 1. Each proxy's rotation and translation follow in the same
way (proxies.py). An entry is one block's part of Y at one node.
"""

import math
from typing import Any

from ...arrays import Indices, Record
from ...jit import inline
from ...numerics.lanes import (
    Lanes,
    Row,
    four_rows,
    load_row,
    numbers_of,
    row_of,
    store_row,
    transposed_rows,
    zero_row,
)
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    apply,
    apply_transposed,
    clamp,
    cross,
    dot,
    load,
    load_mat,
    scale,
    store,
    sub,
)
from . import constants as const
from .proxies import inverse_root_inertia, node_of, velocities_of
from .records import AWAKE, CONTACT, LIMIT, Links, ProxySet, RagdollIsland, Ragdolls

WideVec = Any  # The x, y and z of four vectors, as three registers.
Four = tuple[float, float, float, float]  # A number for each lane.


@inline
def init_block(block: Record, kind: int, link: int, other: int, point: Vec) -> Record:
    """Start a block whose fourth lane is unused. link, other: its sides' links, or -1."""
    block.kind, block.links[0], block.links[1] = kind, link, other
    block.proxies[0] = block.proxies[1] = -1
    block.low[3] = block.impulse[3] = block.change[:] = 0.0
    store(block.point, point)
    store(block.directions[3], ZERO)
    return block


@inline
def prepare_constraints(
    ragdolls: Ragdolls, links: Links, island: RagdollIsland, count: int
) -> None:
    """Find each block's entries, free velocities and W, and apply its warm-start impulses."""
    nodes, responses, changes = island.nodes, island.responses, island.changes
    entry = 0
    for block in island.blocks[:count]:
        point, (a, b, c) = load(block.point), load_mat(block.directions)
        rolling = load(block.directions[3])
        x, y, z, _ = transposed_rows(row_of(a), row_of(b), row_of(c), row_of(rolling))
        # A limit's lanes and a contact's rolling lane are angular. All others are linear.
        is_limit = 1.0 if block.kind == LIMIT else 0.0
        is_angular = row_of((is_limit, is_limit, is_limit, 1.0))
        couple, force = scale((x, y, z), is_angular), scale((x, y, z), 1.0 - is_angular)

        block.first = entry
        # Through the first member, each block of a proxy learns that another has moved it.
        block.ragdolls[0] = block.ragdolls[1] = island.members[0]
        free, is_pivot = zero_row(), block.links[0] < 0
        for side, index in enumerate(block.proxies):
            if index >= 0:
                proxy, sign = island.proxies.records[index], 1.0 - 2.0 * side
                own = scale(force, sign)
                torque = add(scale(couple, sign), cross(sub(point, load(proxy.pose[3])), own))
                v, w = velocities_of(proxy, 0.0 if is_pivot else 1.0)
                free = free + dot(torque, w) + dot(own, v)
                if not proxy.is_kinematic:
                    node, response = (
                        node_of(links, index),
                        apply(inverse_root_inertia(proxy), torque),
                    )
                    entry = _add_entry(nodes, responses, entry, node, response)
                    response = scale(own, 1.0 / math.sqrt(proxy.mass))
                    entry = _add_entry(nodes, responses, entry, node + 1, response)

        one, two = int(block.links[0]), int(block.links[1])
        torque = torque2 = force2 = scale(force, -1.0)
        if one >= 0:
            link = links[one]
            torque = add(couple, cross(sub(point, load(link.pivot)), force))
            free = free + dot(torque, load(link.angular_velocity))
            free = free + dot(force, load(link.velocity))
            block.ragdolls[0] = link.ragdoll
            if block.proxies[1] < 0:
                block.ragdolls[1] = link.ragdoll
            if ragdolls[link.ragdoll].state != AWAKE:
                one = -1
        if two >= 0:
            other = links[two]
            torque2 = sub(cross(sub(point, load(other.pivot)), force2), couple)
            free = free + dot(torque2, load(other.angular_velocity))
            free = free + dot(force2, load(other.velocity))
            if ragdolls[other.ragdoll].state == AWAKE:
                block.ragdolls[1] = other.ragdoll
            else:
                two = -1

        # Both unit impulses are propagated toward the hips, the one on the later link first. From
        # a common ancestor they go on as one.
        while max(one, two) >= 0:
            if two > one:
                one, torque, force, two, torque2, force2 = two, torque2, force2, one, torque, force
            if two == one:
                torque, force, two = add(torque, torque2), add(force, force2), -1
            link = links[one]
            r = load_mat(link.inverse_factor)
            response = apply(r, torque)
            entry = _add_entry(nodes, responses, entry, 2 * one, response)
            angular_velocity = apply_transposed(r, response)
            force = sub(force, apply_transposed(load_mat(link.b), angular_velocity))
            if link.parent < 0:
                response = apply(load_mat(ragdolls[link.ragdoll].inverse_factor), force)
                entry = _add_entry(nodes, responses, entry, 2 * one + 1, response)
            else:
                arm = sub(load(link.pivot), load(links[link.parent].pivot))
                torque = add(scale(angular_velocity, link.drive_gain), cross(arm, force))
            one = link.parent
        block.stop = entry
        u, p = block.free_velocity, block.impulse
        u[0], u[1], u[2], u[3] = numbers_of(free)
        _set_effective_mass(block, responses)
        if block.kind == CONTACT and block.links[1] >= 0 and block.low[0] > 0.0:
            mass = min(links[block.links[0]].mass, links[block.links[1]].mass)
            block.low[0] *= min(block.inverse_mass[0, 0] * mass / const.MIN_INVERSE_MASS_RATIO, 1.0)
        impulse = (float(p[0]), float(p[1]), float(p[2]), float(p[3]))
        _apply_impulse(block, nodes, responses, changes, impulse)


@inline
def _add_entry(nodes: Indices, responses: Lanes, entry: int, node: int, response: WideVec) -> int:
    rows = transposed_rows(response[0], response[1], response[2], zero_row())
    for lane in range(4):
        store_row(responses, 4 * entry + lane, rows[lane])
    nodes[entry] = node
    return entry + 1


@inline
def _horizontal_sums(a: Row, b: Row, c: Row, d: Row) -> Four:
    a, b, c, d = transposed_rows(a, b, c, d)
    return numbers_of((a + b) + (c + d))


@inline
def _set_effective_mass(block: Record, responses: Lanes) -> None:
    """Find the upper triangle of the block's own W, and invert its diagonal."""
    aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = zero_row()
    for entry in range(block.first, block.stop):
        a, b, c, d = four_rows(responses, entry)
        aa, ab, ac, ad, bb = aa + a * a, ab + a * b, ac + a * c, ad + a * d, bb + b * b
        bc, bd, cc, cd, dd = bc + b * c, bd + b * d, cc + c * c, cd + c * d, dd + d * d
    w, mass = block.inverse_mass, block.effective_mass
    w[0, 0], w[0, 1], w[0, 2], w[0, 3] = _horizontal_sums(aa, ab, ac, ad)
    w[1, 1], w[1, 2], w[1, 3], w[2, 2] = _horizontal_sums(bb, bc, bd, cc)
    w[2, 3], w[3, 3], _, _ = _horizontal_sums(cd, dd, dd, dd)
    for lane in range(4):
        mass[lane] = 1.0 / w[lane, lane] if w[lane, lane] > 0.0 else 0.0
    if block.kind == CONTACT:
        # Both tangents take the larger eigenvalue. With a mass each, the friction that is
        # projected onto the cone would not oppose the sliding.
        mean, skew = 0.5 * (w[1, 1] + w[2, 2]), 0.5 * (w[1, 1] - w[2, 2])
        largest = mean + math.sqrt(skew * skew + float(w[1, 2]) ** 2)
        mass[1] = mass[2] = 1.0 / largest if largest > 0.0 else 0.0


@inline
def _apply_impulse(
    block: Record, nodes: Indices, responses: Lanes, changes: Lanes, p: Four
) -> None:
    """Add Y p to z."""
    for entry in range(block.first, block.stop):
        a, b, c, d = four_rows(responses, entry)
        change = (a * p[0] + b * p[1]) + (c * p[2] + d * p[3])
        store_row(changes, nodes[entry], load_row(changes, nodes[entry]) + change)


@inline
def solve_constraints(ragdolls: Ragdolls, island: RagdollIsland, count: int, effort: float) -> None:
    """Iterate over the blocks. A ragdoll that has converged is skipped until another moves it."""
    nodes, responses, changes = island.nodes, island.responses, island.changes
    for member in island.members:
        ragdolls[member].residual[1] = math.inf
    # A heap gives up sooner: its worst contact converges slowly, and is hidden by the other bodies.
    doubling = const.TOLERANCE_DOUBLING * effort / len(island.members) ** 0.25
    mass_ratio = _mass_ratio(ragdolls[island.members[0]], island.proxies)
    doubling, least = doubling * mass_ratio**0.25, const.VELOCITY_TOLERANCE
    # At a high ratio an iteration mends little of the error. What is left would keep a stack under
    # a resting ragdoll swaying.
    if ragdolls[island.members[0]].rest_timer > 0.0:
        least /= math.sqrt(mass_ratio)
    is_conjugate, square, last_square = len(island.proxies.active) > 0, 0.0, 0.0
    for iteration in range(const.MAX_ITERATIONS):
        now, last = iteration & 1, ~iteration & 1
        tolerance = least * (1.0 + (iteration / doubling) ** 2)
        has_converged = True
        for member in island.members:
            ragdoll = ragdolls[member]
            ragdoll.residual[now] = 0.0
            if ragdoll.residual[last] < tolerance * ragdoll.size / ragdoll.time_scale:
                ragdoll.residual[last] = 0.0
            has_converged &= ragdoll.residual[last] == 0.0
        if has_converged:
            break
        if is_conjugate:
            _extrapolate(island, count, square / last_square if square < last_square else 0.0)
            square, last_square = 0.0, square
        for block in island.blocks[:count]:
            one, two = ragdolls[block.ragdolls[0]].residual, ragdolls[block.ragdolls[1]].residual
            if one[last] + two[last] == 0.0 and not is_conjugate:
                continue
            a = b = c = d = zero_row()
            for entry in range(block.first, block.stop):
                change, rows = load_row(changes, nodes[entry]), four_rows(responses, entry)
                a, b = a + rows[0] * change, b + rows[1] * change
                c, d = c + rows[2] * change, d + rows[3] * change
            du, w = _horizontal_sums(a, b, c, d), block.inverse_mass
            p = _solve_contact(block, du) if block.kind == CONTACT else _solve_ranges(block, du)
            residual = max(abs(p[0]) * w[0, 0], abs(p[1]) * w[1, 1], abs(p[2]) * w[2, 2])
            if is_conjugate:
                for lane in range(4):
                    block.change[lane] = p[lane]
                    square += p[lane] * p[lane] * w[lane, lane]
            if residual > 0.0 or p[3] != 0.0:
                _apply_impulse(block, nodes, responses, changes, p)
                one[now] = max(one[now], residual * block.lever)
                two[now] = max(two[now], residual * block.lever)


@inline
def _mass_ratio(ragdoll: Record, proxies: ProxySet) -> float:
    """The greatest between a ragdoll and a proxy, either way round. It slows the convergence."""
    ratio = 1.0
    for index in proxies.active:
        proxy = proxies.records[index]
        if not proxy.is_kinematic:
            ratio = max(ratio, proxy.mass / ragdoll.mass, ragdoll.mass / proxy.mass)
    return ratio


@inline
def _extrapolate(island: RagdollIsland, count: int, beta: float) -> None:
    """A step of the nonsmooth nonlinear conjugate gradient method (Silcowitz-Hansen et al., 2010).

        p += beta d        d = beta d + the last iteration's change of p

    beta is the ratio of the last two iterations' squared changes, or 0 to restart if they grow.
    Gauss-Seidel alone needs about as many iterations as the ratio of two masses that press on each
    other, and this about the square root of that.
    """
    for block in island.blocks[:count]:
        d = block.direction
        step = (beta * d[0], beta * d[1], beta * d[2], beta * d[3])
        if beta > 0.0:
            _apply_impulse(block, island.nodes, island.responses, island.changes, step)
        for lane in range(4):
            block.impulse[lane] += step[lane]
            d[lane] = step[lane] + block.change[lane]


@inline
def _solve_contact(block: Record, du: Four) -> Four:
    """Project a contact's impulses (contacts.py), and return their change.

    du: what all impulses so far have added to the block's velocities.
    """
    p, w, mass = block.impulse, block.inverse_mass, block.effective_mass
    free, low = block.free_velocity, block.low
    normal = max(_kept(block) * p[0] - (du[0] + free[0] - low[0]) * mass[0], 0.0)
    if normal == 0.0 and p[0] == 0.0:
        return (0.0, 0.0, 0.0, 0.0)
    d0 = normal - p[0]
    x = p[1] - (du[1] + free[1] - low[1] + w[0, 1] * d0) * mass[1]
    y = p[2] - (du[2] + free[2] - low[2] + w[0, 2] * d0) * mass[2]
    square, max_friction = x * x + y * y, block.friction * normal
    if square > max_friction * max_friction:
        ratio = max_friction / math.sqrt(square)
        x, y = x * ratio, y * ratio
    d1, d2, max_rolling = x - p[1], y - p[2], block.rolling_lever * normal
    rolling_velocity = du[3] + free[3] + w[0, 3] * d0 + w[1, 3] * d1 + w[2, 3] * d2
    rolling = clamp(p[3] - rolling_velocity * mass[3], -max_rolling, max_rolling)
    d3 = rolling - p[3]
    p[0], p[1], p[2], p[3] = normal, x, y, rolling
    return (d0, d1, d2, d3)


@inline
def _kept(block: Record) -> float:
    """The fraction of its impulse that an iteration keeps. Pivots never contradict each other."""
    return 1.0 - const.REGULARISATION * (block.links[0] >= 0)


@inline
def _solve_ranges(block: Record, du: Four) -> Four:
    """Keep three velocities between their `low` and `high`, and return the change of impulse."""
    w = block.inverse_mass
    d0 = _solve_range(block, 0, du[0])
    d1 = _solve_range(block, 1, du[1] + w[0, 1] * d0)
    d2 = _solve_range(block, 2, du[2] + w[0, 2] * d0 + w[1, 2] * d1)
    return (d0, d1, d2, 0.0)


@inline
def _solve_range(block: Record, lane: int, du: float) -> float:
    old, mass = block.impulse[lane], block.effective_mass[lane]
    kept, velocity = _kept(block) * old, du + block.free_velocity[lane]
    up = kept + (block.low[lane] - velocity) * mass
    down = kept + (block.high[lane] - velocity) * mass
    new = clamp(max(up, 0.0) + min(down, 0.0), -block.max_impulse, block.max_impulse)
    block.impulse[lane] = new
    return new - old
