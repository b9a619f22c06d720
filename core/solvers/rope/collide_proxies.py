"""Finding the springs between strands and proxies: those of contacts, and those of held ends.

A proxy's surface never moves in its local space, so a capsule is taken there to query it.
"""

import math

from ...arrays import Indices, Record, Table
from ...collision.capsule import INTERSECTING, MeshContacts, collide_capsule
from ...collision.friction import mix_friction
from ...collision.surfaces import corners_at, swept_aabb
from ...geometry.bvh import aabb_around, overlap
from ...jit import inline
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    apply,
    apply_transposed,
    cross,
    dot,
    load,
    load_mat,
    scale,
    store,
    sub,
)
from .constants import HOLD_STIFFNESS, PIN_CATCH_TIME
from .contact_setup import (
    init_contact,
    is_beside_pin,
    max_travel_of,
    may_look_ahead,
    merge_fraction_of,
    place_on,
    predicted_axis,
    thickness_at,
)
from .records import RopeBroadPhase, RopeContacts, RopeState


@inline
def add_holds(ropes: RopeState, strand: Record, dt: float, springs: RopeContacts) -> int:
    """Put the springs of a strand's held ends at the front of `springs`. Returns their number."""
    count = 0
    for end, index in enumerate(strand.holders):
        if index < 0:
            continue
        proxy, spring, count = ropes.proxies[index], springs[count], count + 1
        spring.node, spring.along = strand.stop - 2 if end else strand.first, float(end)
        spring.other_node, spring.proxy = -1, -1 if proxy.is_kinematic else index
        mass = proxy.joined_mass + strand.density * strand.length + strand.loads.sum()
        spring.stiffness = HOLD_STIFFNESS * mass / dt**2
        arm = apply(load_mat(proxy.predicted_pose), load(strand.anchors[end]))
        goal, decay = add(load(proxy.predicted_pose[3]), arm), math.exp(-dt / PIN_CATCH_TIME)
        goal = add_scaled(goal, load(strand.pin_offsets[end]), decay)
        store(spring.arm, arm)
        store(spring.surface_dx, sub(goal, load(ropes.points[spring.node + end])))
        store(spring.change, ZERO)
    return count


@inline
def add_proxy_contacts(
    ropes: RopeState,
    strand: Record,
    members: Indices,
    broad: RopeBroadPhase,
    dt: float,
    hits: MeshContacts,
    contacts: RopeContacts,
) -> int:
    """Put a strand's contacts with some proxies at the front of `contacts`. Returns the count."""
    bounds, count = aabb_around(load(strand.low), load(strand.high), strand.max_travel), 0
    for index in members:
        proxy = ropes.proxies[index]
        centre, reach = load(proxy.pose[3]), proxy.reach + proxy.thickness + proxy.max_travel
        if not broad.proxy_filter[strand.rope, index]:
            continue
        is_near = overlap(bounds, aabb_around(centre, centre, reach + strand.radius))
        first = strand.first_triangle + (0 if is_near else strand.triangle_count)
        for capsule in range(first, strand.capsule_stop):  # The balls of its loads are larger.
            count += _collide(ropes, strand, capsule, index, broad, dt, hits, contacts[count:])
    return count


@inline
def _collide(
    ropes: RopeState,
    strand: Record,
    capsule_index: int,
    proxy_index: int,
    broad: RopeBroadPhase,
    dt: float,
    hits: MeshContacts,
    contacts: RopeContacts,
) -> int:
    capsule, proxy = ropes.capsules[capsule_index], ropes.proxies[proxy_index]
    surfaces, when = broad.proxy_surfaces, weights_at(0.0)
    part = surfaces.parts[proxy.part]
    head = _to_local(proxy.pose, load(ropes.points[capsule.head]))
    tail = _to_local(proxy.pose, load(ropes.points[capsule.tail]))
    reach = capsule.radius + proxy.thickness + max_travel_of(ropes, capsule) + proxy.max_travel
    if capsule.is_broken or not overlap(aabb_around(head, tail, reach), swept_aabb(part)):
        return 0
    merge_fraction = merge_fraction_of(capsule, head, tail)
    found, (a, b) = INTERSECTING, predicted_axis(ropes, capsule)
    a, b = _to_local(proxy.predicted_pose, a), _to_local(proxy.predicted_pose, b)
    if may_look_ahead(capsule, (head, tail), (a, b), 0.0):
        found = collide_capsule(a, b, reach, surfaces, part, when, hits, merge_fraction)
    is_ahead = found != INTERSECTING
    if not is_ahead:
        found = collide_capsule(head, tail, reach, surfaces, part, when, hits, merge_fraction)
    axes = load_mat(proxy.predicted_pose if is_ahead else proxy.pose)
    column, count = broad.collider_filter.shape[1] + proxy_index, 0
    if found == INTERSECTING:
        proxy.is_crossed = True
        if not is_beside_pin(ropes, strand, capsule):
            strand.warn_collider = column
        return 0
    for hit in hits[:found]:
        place = place_on(strand, capsule, hit.along)
        thickness = thickness_at(ropes, strand, capsule, hit.along, proxy.thickness)
        # A strand that runs through a proxy is left to slide out, and not held inside.
        a, b, c = corners_at(surfaces, hit.triangle, when)
        is_inside = proxy.was_crossed and dot(load(hit.normal), cross(sub(b, a), sub(c, a))) < 0.0
        if thickness <= 0.0 or is_inside or count == len(contacts):
            continue
        contact, arm, count = contacts[count], apply(axes, load(hit.point)), count + 1
        contact.capsule, contact.other, contact.other_node = capsule_index, ~column, -1
        contact.proxy = -1 if proxy.is_kinematic else proxy_index
        contact.thickness = thickness
        contact.friction = mix_friction(strand.friction, proxy.friction)
        store(contact.arm, arm)
        point = _to_world(proxy.pose, load(hit.point))
        store(contact.point, point)
        store(contact.surface_dx, sub(_to_world(proxy.predicted_pose, load(hit.point)), point))
        offset = apply(axes, scale(load(hit.normal), hit.distance))
        init_contact(ropes, strand, contact, place, offset, dt, is_ahead)
    return count


@inline
def _to_local(pose: Table, point: Vec) -> Vec:
    return apply_transposed(load_mat(pose), sub(point, load(pose[3])))


@inline
def _to_world(pose: Table, local: Vec) -> Vec:
    return add(load(pose[3]), apply(load_mat(pose), local))
