"""Finding all that a strand could touch during a step, while it is still clear of it.

So each contact knows which side the rope belongs on, however fast it comes.
"""

import math

from ...arrays import Indices, Record
from ...collision.surfaces import Surfaces, corners_at, tree_of
from ...collision.touches import CROSSED, Touches, find_touches
from ...geometry.closest import closest_between_segments
from ...geometry.tree import NO_TRIANGLE, Box, box_around, fit_boxes, next_triangle, overlap
from ...jit import inline
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    apply,
    dot,
    lerp,
    load,
    norm,
    scale,
    store,
    sub,
    unit,
)
from .contacts import recall, relative_move
from .records import EARTH, Contacts, Meeting, Ropes, Step

_TAPER = 0.25  # It thins toward a pin, which may lie on a surface, or hold other ropes too.
_TIGHTEST_LOOP = 0.55  # Two places on a rope keep apart by this share of the rope between them.
_PARTING = 0.5  # Times the root of the thickness, in m/s. It then hops by a hundredth of that.
_SLIDING = 0.1  # A share of the motion, by which the last plane may have missed the true surface.
_DEEPEST = 0.3  # In thicknesses. What is crushed further pushes no harder.
_STRAIGHT = 0.3  # If all its segments have this much of one direction, it cannot meet itself.


@inline
def meet_colliders(
    ropes: Ropes,
    number: int,
    meeting: Meeting,
    surfaces: Surfaces,
    step: Step,
    touches: Touches,
    contacts: Contacts,
    count: int,
) -> int:
    """Append a strand's contacts, and return how many there now are."""
    strand, parts = ropes.strands[number], surfaces.parts
    meets, swept = meeting.colliders[strand.rope], 0.0
    for collider in range(len(parts)):
        swept = max(swept, meets[collider] * parts[collider].speed * (step.end - step.start))
    now, then = weights_at(step.start), weights_at(step.end)
    for index in range(strand.first_triangle, strand.capsule_stop):
        capsule = ropes.capsules[index]
        travel = _travel_of(ropes, capsule)
        capsule.clear_of_colliders -= travel + swept
        if capsule.clear_of_colliders > 0.0 or capsule.is_broken:
            continue
        head, tail = load(ropes.points[capsule.head]), load(ropes.points[capsule.tail])
        spare = 0.0 if capsule.remembered else 2.0 * (capsule.radius + norm(sub(tail, head)))
        capsule.clear_of_colliders = spare
        same_place = min(0.1, 0.5 * capsule.radius / max(norm(sub(tail, head)), TINY))
        for collider in range(len(parts)):
            part = parts[collider]
            moving = part.speed * (step.end - step.start)
            reach = capsule.radius + part.thickness + travel + moving
            bounds = (load(part.low), load(part.high))
            if not (meets[collider] and overlap(box_around(head, tail, reach + spare), bounds)):
                continue
            found = find_touches(
                head, tail, reach + spare, surfaces, part, now, touches, same_place
            )
            if found == CROSSED:
                capsule.clear_of_colliders = 0.0
                if (
                    min(
                        _free_length(ropes, strand, capsule.head + 0.0),
                        _free_length(ropes, strand, capsule.tail + 0.0),
                    )
                    > 4.0 * capsule.radius
                ):
                    strand.crossed = collider
            for slot in range(found):
                touch = touches[slot]
                capsule.clear_of_colliders = min(capsule.clear_of_colliders, touch.distance - reach)
                place = capsule.head + touch.along * (capsule.tail - capsule.head)
                thickness = min(
                    capsule.radius + part.thickness, _TAPER * _free_length(ropes, strand, place)
                )
                is_next_ones = touch.along == 1.0 and not ropes.nodes[capsule.tail].is_gap
                if (
                    touch.distance > reach
                    or thickness <= 0.0
                    or is_next_ones
                    or count == len(contacts)
                ):
                    continue
                contact = contacts[count]
                contact.other, contact.other_node = ~collider, -1
                contact.friction = math.sqrt(strand.friction * part.friction)
                point = apply(corners_at(surfaces, touch.triangle, then), load(touch.weights))
                store(contact.carried, sub(point, load(touch.point)))
                store(contact.point, load(touch.point))
                _open(
                    ropes,
                    contact,
                    number,
                    index,
                    place,
                    scale(load(touch.normal), touch.distance),
                    thickness,
                    step,
                )
                count += 1
    return count


@inline
def meet_ropes(
    ropes: Ropes, members: Indices, meeting: Meeting, step: Step, contacts: Contacts, count: int
) -> int:
    """Of each pair of capsules, the earlier one looks for the later."""
    strands, reach, is_due = ropes.strands, 0.0, False
    for number in members:
        reach = max(reach, strands[number].reach)
    for number in members:
        is_due |= _mark_due(ropes, strands[number], reach, len(members) == 1)
    if not is_due:
        return count
    for number in members:
        fit_boxes(tree_of(strands[number]), ropes.points, meeting.corners, meeting.boxes[0])
    for place in range(len(members)):
        own = strands[members[place]]
        for number in members[place + int(not own.is_curled) :]:
            other = strands[number]
            margin = own.radius + other.radius + 2.0 * reach + _spare(own)
            is_near = overlap(box_around(load(own.low), load(own.high), margin), _bounds(other))
            if is_near and meeting.ropes[own.rope, other.rope]:
                count = _meet_strand(
                    ropes, members[place], number, meeting, reach, step, contacts, count
                )
    return count


@inline
def _mark_due(ropes: Ropes, strand: Record, reach: float, is_alone: bool) -> bool:
    """Returns whether any of its capsules has used up its clearance."""
    was_curled = strand.is_curled
    strand.is_curled = strand.meets_itself and _is_curled(ropes, strand)
    is_due = False
    for index in range(strand.first_triangle, strand.first_triangle + strand.triangle_count):
        capsule = ropes.capsules[index]
        if is_alone and not strand.is_curled:
            break
        capsule.clear_of_ropes -= _travel_of(ropes, capsule) + reach
        capsule.is_due = capsule.clear_of_ropes <= 0.0 or strand.is_curled > was_curled
        if capsule.is_due:
            capsule.clear_of_ropes, is_due = _spare(strand), True
    return is_due


@inline
def _is_curled(ropes: Ropes, strand: Record) -> bool:
    points = ropes.points
    axis = unit(sub(load(points[strand.stop - 1]), load(points[strand.first])), ZERO)
    for index in range(strand.first, strand.stop - 1):
        ahead = dot(sub(load(points[index + 1]), load(points[index])), axis)
        if ahead < _STRAIGHT * strand.length * ropes.nodes[index].share:
            return True
    return False


@inline
def _meet_strand(
    ropes: Ropes,
    number: int,
    other_number: int,
    meeting: Meeting,
    reach: float,
    step: Step,
    contacts: Contacts,
    count: int,
) -> int:
    own, strand, nodes, points = (
        ropes.strands[number],
        ropes.strands[other_number],
        ropes.nodes,
        ropes.points,
    )
    tree, radii = tree_of(strand), own.radius + strand.radius
    for index in range(own.first_triangle, own.first_triangle + own.triangle_count):
        capsule = ropes.capsules[index]
        if capsule.is_broken or not capsule.is_due:
            continue
        head, tail = load(points[capsule.head]), load(points[capsule.tail])
        needed = radii + _travel_of(ropes, capsule) + reach
        box, found = box_around(head, tail, needed + capsule.clear_of_ropes), NO_TRIANGLE
        while True:
            found = next_triangle(tree, meeting.boxes, (0.0, 0.0, 0.0), box, found)
            if found == NO_TRIANGLE:
                break
            other = ropes.capsules[found]
            if other.head <= capsule.tail or other.is_broken:
                continue
            a, b = load(points[other.head]), load(points[other.tail])
            s, t = closest_between_segments(head, tail, a, b)
            apart = sub(lerp(head, tail, s), lerp(a, b, t))
            distance = norm(apart)
            capsule.clear_of_ropes = max(min(capsule.clear_of_ropes, distance - needed), 0.0)
            # Where a neighbour is nearer, the contact is the neighbour's.
            if distance > needed or (s == 1.0 and not nodes[capsule.tail].is_gap):
                continue
            if t == 1.0 and not nodes[other.tail].is_gap:
                continue
            is_joint = t == 0.0 and other.head > strand.first and not nodes[other.head - 1].is_gap
            if is_joint and dot(apart, sub(load(points[other.head - 1]), a)) > 0.0:
                continue
            place = capsule.head + s * (capsule.tail - capsule.head)
            other_place = other.head + t * (other.tail - other.head)
            between = (
                _arc_at(ropes, strand, other_place) - _arc_at(ropes, own, place)
            ) * own.length
            thickness = min(own.radius, _TAPER * max(_free_length(ropes, own, place), 0.0))
            thickness += min(
                strand.radius, _TAPER * max(_free_length(ropes, strand, other_place), 0.0)
            )
            if number == other_number:
                thickness = min(thickness, _TIGHTEST_LOOP * between)
            closing = _closing(ropes, capsule, other)
            if (
                not 1e-6 * radii < distance < thickness + closing
                or thickness < 1e-3 * radii
                or count == len(contacts)
            ):
                continue
            contact = contacts[count]
            contact.other, contact.friction = found, math.sqrt(own.friction * strand.friction)
            contact.other_node, contact.other_along = _segment_at(strand, other_place)
            _open(ropes, contact, number, index, place, apart, thickness, step)
            count += 1
    return count


@inline
def _open(
    ropes: Ropes,
    contact: Record,
    number: int,
    capsule: int,
    place: float,
    apart: Vec,
    thickness: float,
    step: Step,
) -> None:
    contact.strand, contact.capsule = number, capsule
    contact.node, contact.along = _segment_at(ropes.strands[number], place)
    contact.distance, contact.thickness = norm(apart), thickness
    store(contact.normal, scale(apart, 1.0 / contact.distance))
    own, strand = ropes.capsules[capsule], ropes.strands[number]
    # An overlap that no force made, as one that was drawn, is undone slowly. It would explode.
    depth = max(own.depth, ropes.capsules[max(capsule - 1, strand.first_triangle)].depth)
    depth = max(depth, ropes.capsules[min(capsule + 1, strand.capsule_stop - 1)].depth)
    parting = _PARTING * math.sqrt(thickness) * step.seconds + _SLIDING * norm(
        relative_move(ropes, contact)
    )
    contact.gap = max(contact.distance - thickness, -min(depth + parting, _DEEPEST * thickness))
    share = ropes.nodes[own.tail].arc - ropes.nodes[own.head].arc
    contact.weight = (
        strand.weight if share == 0.0 else EARTH * strand.density * strand.length * share
    )
    recall(ropes, contact)


@inline
def _segment_at(strand: Record, place: float) -> tuple[int, float]:
    segment = min(int(place), strand.stop - 2)
    return segment, place - segment


@inline
def _arc_at(ropes: Ropes, strand: Record, place: float) -> float:
    segment, along = _segment_at(strand, place)
    return ropes.nodes[segment].arc + along * ropes.nodes[segment].share


@inline
def _free_length(ropes: Ropes, strand: Record, place: float) -> float:
    """Along the rope to the nearer pin, or to where it enters the collider that hides that pin."""
    arc = _arc_at(ropes, strand, place)
    from_start = arc - strand.buried[0] if strand.is_held[0] else math.inf
    from_end = 1.0 - arc - strand.buried[1] if strand.is_held[1] else math.inf
    return strand.length * min(from_start, from_end)


@inline
def _travel_of(ropes: Ropes, capsule: Record) -> float:
    head, tail = ropes.nodes[capsule.head], ropes.nodes[capsule.tail]
    return max(norm(load(head.guess)) + head.leeway, norm(load(tail.guess)) + tail.leeway)


@inline
def _closing(ropes: Ropes, capsule: Record, other: Record) -> float:
    """How much nearer two capsules can come. Those that fly together need no contact."""
    most = 0.0
    for a in (capsule.head, capsule.tail):
        for b in (other.head, other.tail):
            here, there = ropes.nodes[a], ropes.nodes[b]
            most = max(
                most, norm(sub(load(here.guess), load(there.guess))) + here.leeway + there.leeway
            )
    return most


@inline
def _spare(strand: Record) -> float:
    return 2.0 * (strand.radius + strand.length / strand.triangle_count)


@inline
def _bounds(strand: Record) -> Box:
    return load(strand.low), load(strand.high)
