"""The rigid shapes of other systems, as unknowns of the ragdolls' own solve.

A shape's system takes the world's step first, under a steady load L from the ragdolls. The proxy
follows that motion at the velocity b, and adds a velocity u of its own:

    M (u' - u) = J^T p - L dt

    M       its mass and inertia
    J, p    the Jacobian and impulses of its contacts with links, and of its pivots
            (proxy_contacts.py). A contact bounds J (b + u), and a pivot J u.

At the end of the world's step h, the system is given M u and the shift that u has made. With L h,
that is exactly the sum of J^T p. L then follows the mean force F:

    F = L + M u / h        L <- L + s (F - L)        s = LOAD_GAIN m g / (m g + |F|)

So a steady push comes to act inside the shape's own solver, where friction or a joint's limit can
hold against it, and u falls to zero. A light shape under a great force is held back by something
that the ragdolls do not know of, and there a quick L would oscillate. Hence s falls as the force
outgrows the weight m g.
"""

import math

from ...arrays import Counts, Flags, Points, Record, Table
from ...collision.shapes import TETRAHEDRON
from ...jit import inline, kernel
from ...numerics.lanes import Lanes, load_row, store_row, vector_of, zero_row
from ...numerics.vectors import (
    TINY,
    ZERO,
    Mat,
    Vec,
    add_scaled,
    add_to,
    apply,
    apply_transposed,
    cross,
    lerp,
    load,
    load_mat,
    multiply,
    norm,
    rotation,
    rotation_vector_between,
    scale,
    scale_columns,
    store,
    store_mat,
    sub,
    transpose,
)
from . import constants as const
from .records import Links, Proxies, ProxySet

Motion = tuple[Vec, Vec]  # A linear part, and an angular one.


@kernel
def follow(proxies: Proxies, near: Counts, nodes: Points, is_kinematic: Flags, dt: float) -> None:
    """Aim some proxies at where their system has taken their nodes, in a step of dt."""
    for index in near:
        proxy = proxies[index]
        proxy.is_kinematic = is_kinematic[4 * index]
        for row in range(4):
            vector = ZERO
            for corner in range(4):
                weight = TETRAHEDRON[corner, row] / proxy.extents[row] if row < 3 else 1.0
                vector = add_scaled(vector, load(nodes[4 * index + corner]), 0.25 * weight)
            store(proxy.pose[row], load(proxy.end_pose[row]))
            store(proxy.end_pose[row], vector)
        move = sub(load(proxy.end_pose[3]), load(proxy.pose[3]))
        turn = rotation_vector_between(load_mat(proxy.pose), load_mat(proxy.end_pose))
        store(proxy.base_velocity[0], scale(move, 1.0 / dt))
        store(proxy.base_velocity[1], scale(turn, 1.0 / dt))


@inline
def node_of(links: Links, proxy: int) -> int:
    """The node of its rotation in constraints.py. That of its translation follows."""
    return 2 * (len(links) + proxy)


@inline
def velocities_of(proxy: Record, base_weight: float) -> Motion:
    """u + base_weight b."""
    own, base = proxy.velocity, proxy.base_velocity
    linear = add_scaled(load(own[0]), load(base[0]), base_weight)
    return linear, add_scaled(load(own[1]), load(base[1]), base_weight)


@inline
def inverse_root_inertia(proxy: Record) -> Mat:
    """The R for which R^T R is the inverse of its inertia."""
    x, y, z = load(proxy.inertia)
    roots = (1.0 / math.sqrt(x), 1.0 / math.sqrt(y), 1.0 / math.sqrt(z))
    return transpose(scale_columns(load_mat(proxy.pose), roots))


@inline
def size_of(proxy: Record, motion: Motion) -> float:
    """The furthest that a translation and a rotation take any point of a proxy."""
    return norm(motion[0]) + norm(motion[1]) * proxy.reach


@inline
def relieve_proxies(proxies: ProxySet, links: Links, changes: Lanes, dt: float) -> None:
    """Begin a step by taking back the loads, which their system has applied already."""
    for index in proxies.active:
        _apply_load(proxies.records[index], -dt)
        store_row(changes, node_of(links, index), zero_row())
        store_row(changes, node_of(links, index) + 1, zero_row())


@inline
def integrate_proxies(
    proxies: ProxySet, links: Links, changes: Lanes, dt: float, solved_dt: float
) -> None:
    """Add what the solve has found to u, and move. dt is under solved_dt if a step is cut short."""
    for index in proxies.active:
        proxy, node = proxies.records[index], node_of(links, index)
        turning = apply_transposed(inverse_root_inertia(proxy), vector_of(load_row(changes, node)))
        add_to(proxy.velocity[0], vector_of(load_row(changes, node + 1)), proxy.mass**-0.5)
        add_to(proxy.velocity[1], turning, 1.0)
        velocity, angular_velocity = velocities_of(proxy, 1.0)
        _move(proxy.pose, (velocity, angular_velocity), dt)
        for part in range(2):
            add_to(proxy.shift[part], load(proxy.velocity[part]), dt)
        _apply_load(proxy, solved_dt - dt)


@kernel
def hand_over(
    proxies: Proxies, active: Counts, dt: float, impulses: Points, shifts: Points, forces: Points
) -> float:
    """End the world's step, and fill the arrays of `Impulses`.

    Returns the greatest shift, over the one that is tolerated.
    """
    excess = 0.0
    for index in active:
        proxy, first = proxies[index], 4 * index
        shift = (load(proxy.shift[0]), load(proxy.shift[1]))
        ratio = size_of(proxy, shift) / proxy.half_thickness
        excess = max(excess, ratio / const.PROXY_TOLERANCE)
        kept = min(const.MAX_SHIFT / (ratio + TINY), 1.0)
        shift = (scale(shift[0], kept), scale(shift[1], kept))
        momentum = _times_mass(proxy, velocities_of(proxy, 0.0))
        _update_load(proxy, momentum, dt)
        _spread(proxy, momentum, impulses[first:])
        _spread(proxy, _times_mass(proxy, shift), shifts[first:])
        _spread(proxy, (load(proxy.load[0]), load(proxy.load[1])), forces[first:])
        _move(proxy.end_pose, shift, 1.0)
        proxy.velocity[:] = proxy.shift[:] = 0.0
    return excess


@inline
def _apply_load(proxy: Record, dt: float) -> None:
    r = inverse_root_inertia(proxy)
    add_to(proxy.velocity[0], load(proxy.load[0]), dt / proxy.mass)
    add_to(proxy.velocity[1], apply_transposed(r, apply(r, load(proxy.load[1]))), dt)


@inline
def _update_load(proxy: Record, momentum: Motion, dt: float) -> None:
    old, lever = (load(proxy.load[0]), load(proxy.load[1])), norm(load(proxy.extents))
    force = (add_scaled(old[0], momentum[0], 1.0 / dt), add_scaled(old[1], momentum[1], 1.0 / dt))
    size, weight = norm(force[0]) + norm(force[1]) / lever, proxy.mass * const.GRAVITY
    kept = min(const.MAX_LOAD_RATIO * size / (norm(old[0]) + norm(old[1]) / lever + TINY), 1.0)
    gain = const.LOAD_GAIN * weight / (weight + size)
    if size < const.MIN_LOAD * weight:
        kept = gain = 0.0
    for part in range(2):
        store(proxy.load[part], lerp(scale(old[part], kept), force[part], gain))


@inline
def _times_mass(proxy: Record, motion: Motion) -> Motion:
    axes = load_mat(proxy.end_pose)
    angular = apply(scale_columns(axes, load(proxy.inertia)), apply_transposed(axes, motion[1]))
    return scale(motion[0], proxy.mass), angular


@inline
def _spread(proxy: Record, wrench: Motion, out: Points) -> None:
    """The vectors on a proxy's four nodes that have this sum, and this moment about its centre."""
    axes, (x, y, z) = load_mat(proxy.end_pose), load(proxy.extents)
    inverses = (1.0 / (y * y + z * z), 1.0 / (z * z + x * x), 1.0 / (x * x + y * y))
    turning = apply(scale_columns(axes, inverses), apply_transposed(axes, wrench[1]))
    for corner in range(4):
        arm = apply(scale_columns(axes, (x, y, z)), load(TETRAHEDRON[corner]))
        store(out[corner], add_scaled(scale(wrench[0], 0.25), cross(turning, arm), 0.25))


@inline
def _move(pose: Table, motion: Motion, dt: float) -> None:
    add_to(pose[3], motion[0], dt)
    store_mat(pose, multiply(rotation(scale(motion[1], dt)), load_mat(pose)))
