"""Finding the contacts between strands, and of a strand with itself.

Of each pair of capsules, the earlier one queries the BVH that holds the later. A capsule that has
found itself clear is not queried again until that clearance could have been closed.
"""

from ...arrays import Indices, Record
from ...collision.friction import mix_friction
from ...collision.surfaces import bvh_of, swept_aabb
from ...geometry.bvh import NO_TRIANGLE, aabb_around, fit_aabbs, next_triangle, overlap
from ...geometry.closest import closest_between_segments
from ...jit import inline
from ...numerics.vectors import ZERO, dot, lerp, load, norm, sub, unit
from .constants import SELF_CONTACT_RATIO, STRAIGHT_COSINE, TAPER
from .contact_setup import (
    arc_at,
    distance_to_pin,
    init_contact,
    max_travel_of,
    place_on,
    segment_at,
)
from .records import RopeBroadPhase, RopeContacts, RopeState


@inline
def add_rope_contacts(
    ropes: RopeState, members: Indices, broad: RopeBroadPhase, dt: float, contacts: RopeContacts
) -> int:
    """Put an island's contacts at the front of `contacts`, and return their number."""
    strands, travel, needs_query, count = ropes.strands, 0.0, False, 0
    for number in members:
        travel = max(travel, strands[number].max_travel)
    for number in members:
        needs_query |= _update_clearances(ropes, strands[number], travel, len(members) == 1)
    if not needs_query:
        return 0
    for number in members:
        fit_aabbs(bvh_of(strands[number]), ropes.points, broad.triangles, broad.boxes[0])
    for index in range(len(members)):
        one = strands[members[index]]
        for number in members[index + int(not one.is_curled) :]:
            two = strands[number]
            margin = one.radius + two.radius + 2.0 * travel + _extra_margin(one)
            is_near = overlap(aabb_around(load(one.low), load(one.high), margin), swept_aabb(two))
            if is_near and broad.rope_filter[one.rope, two.rope]:
                count += _collide_strands(ropes, one, two, broad, travel, dt, contacts[count:])
    return count


@inline
def _update_clearances(ropes: RopeState, strand: Record, travel: float, is_alone: bool) -> bool:
    """Mark the capsules that have used up their clearance, and return whether there are any.

    travel: the furthest that any node of the island can move in this step.
    """
    was_curled = strand.is_curled
    strand.is_curled = strand.self_collision and _is_curled(ropes, strand)
    if is_alone and not strand.is_curled:
        return False
    needs_query, first = False, strand.first_triangle
    for capsule in ropes.capsules[first : first + strand.triangle_count]:
        capsule.rope_clearance -= max_travel_of(ropes, capsule) + travel
        capsule.needs_query = capsule.rope_clearance <= 0.0 or strand.is_curled > was_curled
        if capsule.needs_query:
            capsule.rope_clearance, needs_query = _extra_margin(strand), True
    return needs_query


@inline
def _is_curled(ropes: RopeState, strand: Record) -> bool:
    points = ropes.points
    axis = unit(sub(load(points[strand.stop - 1]), load(points[strand.first])), ZERO)
    for index in range(strand.first, strand.stop - 1):
        ahead = dot(sub(load(points[index + 1]), load(points[index])), axis)
        if ahead < STRAIGHT_COSINE * strand.length * ropes.nodes[index].fraction:
            return True
    return False


@inline
def _collide_strands(
    ropes: RopeState,
    one: Record,
    two: Record,
    broad: RopeBroadPhase,
    travel: float,
    dt: float,
    contacts: RopeContacts,
) -> int:
    """Query the BVH of `two` for the marked capsules of `one`, which may be the same strand."""
    nodes, points, radii, count = ropes.nodes, ropes.points, one.radius + two.radius, 0
    for index in range(one.first_triangle, one.first_triangle + one.triangle_count):
        capsule = ropes.capsules[index]
        if capsule.is_broken or not capsule.needs_query:
            continue
        head, tail = load(points[capsule.head]), load(points[capsule.tail])
        needed = radii + max_travel_of(ropes, capsule) + travel
        box, found = aabb_around(head, tail, needed + capsule.rope_clearance), NO_TRIANGLE
        while True:
            found = next_triangle(bvh_of(two), broad.boxes, ZERO, box, found)
            if found == NO_TRIANGLE:
                break
            other = ropes.capsules[found]
            if other.head <= capsule.tail or other.is_broken:
                continue
            a, b = load(points[other.head]), load(points[other.tail])
            s, t = closest_between_segments(head, tail, a, b)
            offset = sub(lerp(head, tail, s), lerp(a, b, t))
            distance = norm(offset)
            capsule.rope_clearance = max(min(capsule.rope_clearance, distance - needed), 0.0)
            # A contact at a shared node is left to the next capsule, or to a nearer one before.
            if distance > needed or (s == 1.0 and not nodes[capsule.tail].is_gap):
                continue
            if t == 1.0 and not nodes[other.tail].is_gap:
                continue
            is_shared = t == 0.0 and other.head > two.first and not nodes[other.head - 1].is_gap
            if is_shared and dot(offset, sub(load(points[other.head - 1]), a)) > 0.0:
                continue
            place, other_place = place_on(one, capsule, s), place_on(two, other, t)
            thickness = _radius_at(ropes, one, place) + _radius_at(ropes, two, other_place)
            if one.first == two.first:
                between = (arc_at(ropes, one, other_place) - arc_at(ropes, one, place)) * one.length
                thickness = min(thickness, SELF_CONTACT_RATIO * between)
            # Axes that coincide have no normal, and ropes that meet at a pin have no thickness.
            is_near = 1e-6 * radii < distance < thickness + _max_approach(ropes, capsule, other)
            if is_near and thickness >= 1e-3 * radii and count < len(contacts):
                contact = contacts[count]
                contact.capsule, contact.other, contact.thickness = index, found, thickness
                contact.proxy, contact.friction = -1, mix_friction(one.friction, two.friction)
                contact.other_node, contact.other_along = segment_at(two, other_place)
                init_contact(ropes, one, contact, place, offset, dt, False)
                count += 1
    return count


@inline
def _radius_at(ropes: RopeState, strand: Record, place: float) -> float:
    return min(strand.radius, TAPER * max(distance_to_pin(ropes, strand, place), 0.0))


@inline
def _max_approach(ropes: RopeState, capsule: Record, other: Record) -> float:
    """How much nearer two capsules can come in this step. It is small if they fly together."""
    largest = 0.0
    for a in (ropes.nodes[capsule.head], ropes.nodes[capsule.tail]):
        for b in (ropes.nodes[other.head], ropes.nodes[other.tail]):
            relative = norm(sub(load(a.predicted_dx), load(b.predicted_dx)))
            largest = max(largest, relative + a.margin + b.margin)
    return largest


@inline
def _extra_margin(strand: Record) -> float:
    """How much further than it must a capsule queries, to gain clearance."""
    return 2.0 * (strand.radius + strand.length / strand.triangle_count)
