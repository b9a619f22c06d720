"""Finding all that a strand could touch during a step, while it is still clear of it.

So each contact knows which side the rope belongs on, however fast it comes.
"""

import math

from ...arrays import Record
from ...jit import inline
from ...numerics.vectors import (
    Vec,
    load,
    norm,
    scale,
    store,
)
from .contacts import recall, relative_move
from .records import EARTH, Ropes, Step

TAPER = 0.25  # It thins toward a pin, which may lie on a surface, or hold other ropes too.
_PARTING = 0.5  # Times the root of the thickness, in m/s. It then hops by a hundredth of that.
_SLIDING = 0.1  # A share of the motion, by which the last plane may have missed the true surface.
_DEEPEST = 0.3  # In thicknesses. What is crushed further pushes no harder.


@inline
def open_contact(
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
    contact.node, contact.along = segment_at(ropes.strands[number], place)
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
def segment_at(strand: Record, place: float) -> tuple[int, float]:
    segment = min(int(place), strand.stop - 2)
    return segment, place - segment


@inline
def arc_at(ropes: Ropes, strand: Record, place: float) -> float:
    segment, along = segment_at(strand, place)
    return ropes.nodes[segment].arc + along * ropes.nodes[segment].share


@inline
def free_length(ropes: Ropes, strand: Record, place: float) -> float:
    """Along the rope to the nearer pin, or to where it enters the collider that hides that pin."""
    arc = arc_at(ropes, strand, place)
    from_start = arc - strand.buried[0] if strand.is_held[0] else math.inf
    from_end = 1.0 - arc - strand.buried[1] if strand.is_held[1] else math.inf
    return strand.length * min(from_start, from_end)


@inline
def travel_of(ropes: Ropes, capsule: Record) -> float:
    head, tail = ropes.nodes[capsule.head], ropes.nodes[capsule.tail]
    return max(norm(load(head.guess)) + head.leeway, norm(load(tail.guess)) + tail.leeway)
