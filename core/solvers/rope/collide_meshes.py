"""Finding the contacts between a strand and the colliders.

A capsule that has found itself far from them is not queried again until it could have closed that
clearance.
"""

from ...arrays import Flags, Record
from ...collision.capsule import INTERSECTING, MeshContacts, collide_capsule
from ...collision.friction import mix_friction
from ...collision.surfaces import Surfaces, corners_at, swept_aabb
from ...geometry.bvh import aabb_around, overlap
from ...jit import inline
from ...numerics.cubic import weights_at
from ...numerics.vectors import apply, clamp, cross, dot, load, norm, scale, store, sub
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
from .records import RopeContacts, RopeState, RopeStep


@inline
def add_mesh_contacts(
    ropes: RopeState,
    strand: Record,
    collides: Flags,
    surfaces: Surfaces,
    step: RopeStep,
    hits: MeshContacts,
    contacts: RopeContacts,
) -> int:
    """Put a strand's contacts at the front of `contacts`, and return their number.

    collides: its filter, with a flag for each collider. hits: scratch.
    """
    fraction, start, end = step.end - step.start, weights_at(step.start), weights_at(step.end)
    collider_travel, count = 0.0, 0
    for collider, part in enumerate(surfaces.parts):
        collider_travel = max(collider_travel, collides[collider] * part.speed * fraction)
    intersected, strand.intersected = strand.intersected, -1
    for index in range(strand.first_triangle, strand.capsule_stop):
        capsule = ropes.capsules[index]
        travel = max_travel_of(ropes, capsule)
        capsule.collider_clearance -= travel + collider_travel
        if capsule.collider_clearance > 0.0 or capsule.is_broken:
            continue
        head, tail = load(ropes.points[capsule.head]), load(ropes.points[capsule.tail])
        length, radius, clearance = norm(sub(tail, head)), capsule.radius, capsule.extra_margin
        merge_fraction = merge_fraction_of(capsule, head, tail)
        for collider, part in enumerate(surfaces.parts):
            needed = radius + part.thickness + travel + part.speed * fraction
            reach = needed + capsule.extra_margin
            box = aabb_around(head, tail, reach)
            if not (collides[collider] and overlap(box, swept_aabb(part))):
                continue
            found, (p, q) = INTERSECTING, predicted_axis(ropes, capsule)
            if may_look_ahead(capsule, (head, tail), (p, q), part.speed * fraction):
                found = collide_capsule(p, q, reach, surfaces, part, end, hits, merge_fraction)
            is_ahead = found != INTERSECTING
            if is_ahead:
                clearance = 0.0
            else:
                found = collide_capsule(
                    head, tail, reach, surfaces, part, start, hits, merge_fraction
                )
            if found == INTERSECTING:
                clearance, strand.intersected = 0.0, collider
                if not is_beside_pin(ropes, strand, capsule):
                    strand.warn_collider = collider
                continue
            for hit in hits[:found]:
                clearance = min(clearance, hit.distance - needed)
                place = place_on(strand, capsule, hit.along)
                thickness = thickness_at(ropes, strand, capsule, hit.along, part.thickness)
                normal = load(hit.normal)
                if hit.distance > needed or thickness <= 0.0:
                    continue
                # A strand that runs through a collider is left to slide out, and not held inside.
                a, b, c = corners_at(surfaces, hit.triangle, end)
                if collider == intersected and dot(normal, cross(sub(b, a), sub(c, a))) < 0.0:
                    continue
                if count == len(contacts):
                    continue
                contact = contacts[count]
                contact.capsule, contact.other, contact.other_node = index, ~collider, -1
                contact.proxy, contact.thickness = -1, thickness
                contact.friction = mix_friction(strand.friction, part.friction)
                point = apply(corners_at(surfaces, hit.triangle, start), load(hit.weights))
                store(contact.surface_dx, sub(apply((a, b, c), load(hit.weights)), point))
                store(contact.point, point)
                offset = scale(normal, hit.distance)
                init_contact(ropes, strand, contact, place, offset, step.dt, is_ahead)
                count += 1
        # A margin far beyond the nearest surface would only turn up more of its triangles.
        capsule.collider_clearance = clearance
        capsule.extra_margin = clamp(2.0 * clearance + 0.2 * radius, 0.0, 4.0 * (radius + length))
    return count
