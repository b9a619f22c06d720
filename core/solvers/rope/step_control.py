"""Judging, after a step has been solved, whether it was short enough for its contacts.

Each measure is an excess: how many times as long the step was as it should have been.
"""

import math

from ...arrays import Record
from ...geometry.closest import closest_between_segments
from ...jit import inline
from ...numerics.vectors import Vec, add_scaled, clamp, dot, lerp, load, norm, scale, sub
from .constants import MAX_DT_EXCESS, MAX_DT_SHRINK, MAX_OVERRUN, MAX_PLANE_ERROR
from .contacts import depth_of, relative_dx
from .proxies import travel_of
from .records import RopeProblem, RopeState


@inline
def dt_excess(ropes: RopeState, problem: RopeProblem, has_colliders: bool) -> float:
    """The excess of an island's step. has_colliders: it has any, or any proxies."""
    members, excess = problem.strands, 0.0
    for contact in problem.springs[problem.hold_count :]:
        excess = max(excess, _contact_excess(ropes, contact))
    for index in problem.proxies:
        if travel_of(ropes.proxies[index], ropes.proxies[index].dx) > ropes.proxies[index].margin:
            return max(excess, MAX_DT_EXCESS)
    for number in members:
        strand = ropes.strands[number]
        if has_colliders or strand.is_curled or len(members) > 1:
            for node in ropes.nodes[strand.first : strand.stop]:
                if norm(sub(load(node.dx), load(node.predicted_dx))) > node.margin:
                    return max(excess, MAX_DT_EXCESS)  # It went where no contacts were searched.
    return min(excess, MAX_DT_SHRINK)


@inline
def _contact_excess(ropes: RopeState, contact: Record) -> float:
    """A contact's plane stands for a curved surface, and holds only for a short slide."""
    capsule, dx, excess = ropes.capsules[contact.capsule], relative_dx(ropes, contact), 0.0
    if contact.normal_force > 0.0:
        length = norm(sub(load(ropes.points[capsule.tail]), load(ropes.points[capsule.head])))
        excess = norm(dx) / max(contact.thickness, capsule.radius, 0.25 * length)
    if contact.separation + dot(dx, load(contact.normal)) < norm(dx):
        excess = max(excess, _overrun(ropes, contact.node, contact.along, dx, contact))
        if contact.other >= 0:
            node, along = contact.other_node, contact.other_along
            excess = max(excess, _overrun(ropes, node, along, scale(dx, -1.0), contact))
    # The plane's error, against the true closest points, grows with the square of the step.
    height = _height(ropes, contact, 0.0)
    expected = height - contact.separation - depth_of(contact)
    error = expected - _height(ropes, contact, 1.0)
    if error > 0.0 and height > 0.5 * contact.distance:  # Otherwise another contact is nearer.
        allowed = MAX_PLANE_ERROR * max(expected, 0.3 * contact.thickness)
        excess = max(excess, math.sqrt(error / allowed))
    return excess


@inline
def _overrun(ropes: RopeState, segment: int, along: float, dx: Vec, contact: Record) -> float:
    """How far a contact slid along its segment, as a ratio to how far it was allowed to."""
    edge = sub(load(ropes.points[segment + 1]), load(ropes.points[segment]))
    length, thickness = norm(edge), contact.thickness
    if not 0.0 < along < 1.0 or length < thickness:
        return 0.0
    slide = dot(dx, edge) / length
    to_end = length * (along if slide > 0.0 else 1.0 - along)
    return abs(slide) / (to_end + MAX_OVERRUN * clamp(contact.distance, 0.3 * thickness, thickness))


@inline
def _height(ropes: RopeState, contact: Record, fraction: float) -> float:
    """The distance between the closest points along the normal, after a fraction of the step."""
    head, tail = _axis_at(ropes, contact.capsule, fraction)
    if contact.other >= 0:
        a, b = _axis_at(ropes, contact.other, fraction)
    else:
        a = b = add_scaled(load(contact.point), load(contact.surface_dx), fraction)
    s, t = closest_between_segments(head, tail, a, b)
    return dot(sub(lerp(head, tail, s), lerp(a, b, t)), load(contact.normal))


@inline
def _axis_at(ropes: RopeState, capsule: int, fraction: float) -> tuple[Vec, Vec]:
    head, tail = ropes.capsules[capsule].head, ropes.capsules[capsule].tail
    start = add_scaled(load(ropes.points[head]), load(ropes.nodes[head].dx), fraction)
    return start, add_scaled(load(ropes.points[tail]), load(ropes.nodes[tail].dx), fraction)
