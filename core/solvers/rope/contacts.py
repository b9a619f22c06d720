"""The force of a contact, which is a penalty spring that hardens exponentially.

    u = (1 - s) dx[i] + s dx[i + 1] - (the same of the other side)        J = [1 - s, s]
    depth = -separation - n . u
    N = w (exp(depth / a) - 1)
    F = F_last - t k (the part of u across n),  but no more than  friction N

u is the relative displacement in this step, of the point at the fraction s of segment i, and n is
the contact's normal, which is fixed for the step. N and F are the normal and friction forces. w is
the capsule's weight, a is CONTACT_SOFTNESS times the thickness, k = (N + w) / a is the normal
stiffness, and t is TANGENT_STIFFNESS.

Depth grows only with the logarithm of the force, so one law carries both a light rope and a heavy
load. Each Newton iteration adds its tangent to the strand's own matrix, so a contact feels the
whole rope and its load.
"""

import math

from ...arrays import Record, Table
from ...jit import inline
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    ZERO,
    Mat,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    combine,
    dot,
    lerp,
    load,
    load_mat,
    norm,
    outer,
    reject,
    scale,
    store,
    store_mat,
    sub,
)
from .constants import (
    CONTACT_SOFTNESS,
    FRICTION_ERROR_WEIGHT,
    HEAVY_LOAD,
    RELEASE_RATIO,
    TANGENT_STIFFNESS,
)
from .proxies import add_proxy_spring, point_motion, push_point, row_of
from .records import NewtonScratch, RopeContacts, RopeState


@inline
def assemble_contact(ropes: RopeState, contact: Record, system: NewtonScratch) -> None:
    """Linearise a contact, and add its force and the banded part of its Hessian to the system."""
    normal, softness = load(contact.normal), CONTACT_SOFTNESS * contact.thickness
    contact.stiffness = k = (contact.normal_force + contact.reference_force) / softness
    contact.preload = contact.normal_force - k * (contact.separation + depth_of(contact))
    store(contact.dx, relative_dx(ropes, contact))
    normal_force, friction_force, sticking = forces_of(contact, 0.0)
    force = add_scaled(friction_force, normal, normal_force)
    store(contact.force, force)

    # A sliding contact takes the secant. With the true derivative, friction would overshoot.
    tangent_k, normal_k = TANGENT_STIFFNESS * k * sticking, k if normal_force > 0.0 else 0.0
    hessian = combine(IDENTITY, tangent_k, outer(normal, normal), normal_k - tangent_k)
    store_mat(contact.hessian, hessian)
    if normal_force > 0.0 or sticking > 0.0:
        _add_to_both_sides(ropes, contact, system)


@inline
def assemble_hold(ropes: RopeState, hold: Record, system: NewtonScratch) -> None:
    """Add the plain spring that ties an end to a proxy."""
    force = scale(relative_dx(ropes, hold), -hold.stiffness)
    store(hold.force, force)
    store_mat(hold.hessian, combine(IDENTITY, hold.stiffness, IDENTITY, 0.0))
    _add_to_both_sides(ropes, hold, system)
    if hold.proxy >= 0:
        # The arm turns with the proxy, so the pull resists a turn. This is its geometric stiffness.
        proxy, segment = ropes.proxies[hold.proxy], ropes.nodes[hold.node]
        stiffness = max(segment.tension, 0.0) * norm(load(hold.arm))
        store_mat(proxy.blocks[2], combine(load_mat(proxy.blocks[2]), 1.0, IDENTITY, stiffness))
        add_to(system.force[row_of(ropes, hold.proxy) + 1], load(proxy.dx[1]), -stiffness)


@inline
def _add_to_both_sides(ropes: RopeState, contact: Record, system: NewtonScratch) -> None:
    force, hessian = load(contact.force), load_mat(contact.hessian)
    _add_spring(system, contact.node, contact.along, force, hessian)
    if contact.other_node >= 0:
        _add_spring(system, contact.other_node, contact.other_along, scale(force, -1.0), hessian)
    elif contact.proxy >= 0:
        arm = load(contact.arm)
        add_proxy_spring(ropes, system, contact.proxy, arm, scale(force, -1.0), hessian)


@inline
def gather_change(ropes: RopeState, contact: Record, change: Table) -> None:
    """Store what an iteration's change of the nodes does to the contact's relative displacement."""
    own = _interpolate(change, contact.node, contact.along)
    store(contact.change, sub(own, other_motion(ropes, contact, change)))


@inline
def other_motion(ropes: RopeState, contact: Record, dx: Table) -> Vec:
    """How a displacement of all the unknowns moves a contact's other side."""
    if contact.other_node >= 0:
        return _interpolate(dx, contact.other_node, contact.other_along)
    if contact.proxy >= 0:
        return point_motion(dx, row_of(ropes, contact.proxy), load(contact.arm))
    return ZERO


@inline
def slope_correction(contact: Record, alpha: float) -> float:
    """What the contact adds to the energy's slope along the change, beyond its Hessian's estimate.

    alpha: the fraction of the change. It is not zero where the contact opens, closes or slips.
    """
    normal_force, friction_force, _ = forces_of(contact, alpha)
    change = load(contact.change)
    force = add_scaled(friction_force, load(contact.normal), normal_force)
    linear = add_scaled(load(contact.force), apply(load_mat(contact.hessian), change), -alpha)
    return dot(sub(linear, force), change)


@inline
def update_normal_force(contact: Record, alpha: float) -> float:
    """Choose the force about which to linearise next, after a fraction of the change.

    Returns the contact's remaining error, in thicknesses.
    """
    old, reference = contact.normal_force, contact.reference_force
    new, friction_force, _ = forces_of(contact, alpha)
    normal, change = load(contact.normal), scale(load(contact.change), alpha)
    linear_force = sub(load(contact.force), apply(load_mat(contact.hessian), change))
    linear = dot(linear_force, normal)
    depth = max(-contact.separation - dot(add(load(contact.dx), change), normal), 0.0)
    depth /= contact.thickness
    force_error = abs(new - linear) + contact.friction * abs(new - old)
    error = abs(depth - CONTACT_SOFTNESS * math.log1p(new / reference))
    error += CONTACT_SOFTNESS * force_error / (max(new, old) + reference)
    # The secant can hold more than friction does, which under a heavy load would lock the rope.
    slip_error = norm(sub(reject(linear_force, normal), friction_force))
    error += FRICTION_ERROR_WEIGHT * slip_error / (max(new, old) + HEAVY_LOAD * reference)
    # Tangents of this law that are taken from below close in on the answer without passing it.
    exact = reference * math.expm1(min(depth / CONTACT_SOFTNESS, 100.0))
    contact.normal_force = min(new or RELEASE_RATIO * old, exact)
    return error


@inline
def apply_coupling(
    ropes: RopeState, contacts: RopeContacts, dx: Table, gain: float, forces: Table
) -> float:
    """Multiply by H, the part of the Hessian that joins the two sides of each contact.

    Adds  gain H dx  to `forces`, and returns  dx . H dx.
    """
    total = 0.0
    for contact in contacts:
        if is_coupling(contact):
            a, s, b, t = contact.node, contact.along, contact.other_node, contact.other_along
            dx_a, dx_b = _interpolate(dx, a, s), other_motion(ropes, contact, dx)
            k = load_mat(contact.hessian)
            on_a, on_b = apply(k, dx_b), apply(k, dx_a)
            _scatter(forces, a, s, scale(on_a, -gain))
            if b >= 0:
                _scatter(forces, b, t, scale(on_b, -gain))
            else:
                row = row_of(ropes, contact.proxy)
                push_point(forces, row, load(contact.arm), scale(on_b, -gain))
            total -= 2.0 * dot(dx_a, on_a)
    return total


@inline
def is_coupling(contact: Record) -> bool:
    """Whether it is active, and its other side gives way."""
    hessian, gives_way = contact.hessian, contact.other_node >= 0 or contact.proxy >= 0
    return gives_way and hessian[0, 0] + hessian[1, 1] + hessian[2, 2] > 0.0


@inline
def remove_bounce(ropes: RopeState, contact: Record) -> None:
    """BDF2 extrapolates a sudden stop into a bounce. This clears that history along the normal."""
    normal = load(contact.normal)
    node = ropes.nodes[contact.node + int(contact.along > 0.5)]
    add_to(node.velocity, normal, dot(sub(load(node.mean_velocity), load(node.velocity)), normal))
    store(node.acceleration, reject(load(node.acceleration), normal))


@inline
def pushes_proxy(ropes: RopeState, contact: Record) -> bool:
    """Whether it is a contact with a proxy that gives way, and is closed or about to close."""
    depth = -contact.separation - dot(relative_dx(ropes, contact), load(contact.normal))
    return contact.proxy >= 0 and (contact.normal_force > 0.0 or depth > 0.0)


@inline
def depth_of(contact: Record) -> float:
    """The depth at which the force law gives the contact's normal force."""
    ratio = contact.normal_force / contact.reference_force
    return CONTACT_SOFTNESS * contact.thickness * math.log1p(ratio)


@inline
def forces_of(contact: Record, alpha: float) -> tuple[float, Vec, float]:
    """The linearised N, and F, after a fraction of the change.

    The third value is the fraction of the tangential spring's force that friction can hold.
    """
    u, normal = add_scaled(load(contact.dx), load(contact.change), alpha), load(contact.normal)
    normal_force = max(contact.preload - contact.stiffness * dot(u, normal), 0.0)
    tangent_k = TANGENT_STIFFNESS * contact.stiffness
    spring = add_scaled(load(contact.friction_force), reject(u, normal), -tangent_k)
    sticking = min(contact.friction * contact.normal_force / max(norm(spring), TINY), 1.0)
    return normal_force, scale(spring, sticking), sticking


@inline
def relative_dx(ropes: RopeState, contact: Record) -> Vec:
    nodes, a, b = ropes.nodes, contact.node, contact.other_node
    dx = lerp(load(nodes[a].dx), load(nodes[a + 1].dx), contact.along)
    if b < 0:
        return sub(dx, load(contact.surface_dx))
    return sub(dx, lerp(load(nodes[b].dx), load(nodes[b + 1].dx), contact.other_along))


@inline
def _add_spring(
    system: NewtonScratch, segment: int, along: float, force: Vec, hessian: Mat
) -> None:
    row, after, rest = system.rows[segment], system.rows[segment + 1], 1.0 - along
    store_mat(row.diagonal, combine(load_mat(row.diagonal), 1.0, hessian, rest * rest))
    store_mat(row.upper, combine(load_mat(row.upper), 1.0, hessian, rest * along))
    store_mat(after.diagonal, combine(load_mat(after.diagonal), 1.0, hessian, along * along))
    _scatter(system.force, segment, along, force)


@inline
def _interpolate(values: Table, segment: int, along: float) -> Vec:
    return lerp(load(values[segment]), load(values[segment + 1]), along)


@inline
def _scatter(forces: Table, segment: int, along: float, force: Vec) -> None:
    add_to(forces[segment], force, 1.0 - along)
    add_to(forces[segment + 1], force, along)
