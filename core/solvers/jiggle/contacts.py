"""Finding a bone's contacts with colliders, for one substep.

Contacts are speculative. They are found where things are at the start of the substep, as far out
as anything can travel in it, and each is a plane that moves with its triangle until the end. So
nothing tunnels, however fast it moves.
"""

from typing import Annotated

import numpy as np

from ...arrays import Array, Layout, Record
from ...collision.capsule import (
    INTERSECTING,
    MeshContacts,
    collide_capsule,
    keep_nearest,
    surface_displacement,
)
from ...collision.friction import mix_friction
from ...collision.rays import offset_to_surface, segment_crossings
from ...collision.reduction import DROPPED, NEVER_REDUNDANT, Candidate, insert_contact
from ...collision.surfaces import Substep, Surfaces, contains, diagonal_of
from ...jit import inline
from ...numerics.cubic import Weights
from ...numerics.vectors import Vec, add, dot, lerp, load, norm, store, sub
from .constants import (
    DEPENETRATION_SPEED,
    MERGE_FRACTION,
    MIN_RADIUS,
    ROOT_FRACTION_WITHOUT_CONTACT,
)

# The point x on the bone's axis must keep  normal . (x - anchor) + separation >= 0.
CONTACT = np.dtype(
    [
        ("along", "f8"),  # Where x is, from 0 at the bone's head to 1 at its tail.
        ("distance", "f8"),  # The gap that would be left if the bone went on undisturbed.
        ("normal", "f8", 3),
        ("anchor", "f8", 3),  # Where x would end up if it stuck to the surface.
        ("separation", "f8"),  # The gap at the start of the substep.
        ("friction", "f8"),
        ("force", "f8"),  # The solver's latest estimate, along the normal.
    ],
    align=True,
)
Contacts = Annotated[Array, Layout(CONTACT, 2)]  # (bones, MAX_CONTACTS)


@inline
def collide_bone(
    bone: Record,
    root: Vec,
    surfaces: Surfaces,
    part: Record,
    step: Substep,
    hits: MeshContacts,
    contacts: Array,
) -> None:
    """Add one collider's contacts to the bone's. If they are too many, the tightest are kept.

    root: the head of the bone's chain. hits: scratch.
    """
    head, tail = load(bone.last_head), load(bone.position)
    next_head, next_tail = load(bone.head), load(bone.tail)
    radius = max(bone.radius, MIN_RADIUS * bone.length) + part.thickness
    travel = max(norm(sub(next_head, head)), norm(sub(next_tail, tail)))
    margin = 1.5 * (radius + travel + part.speed * step.fraction)
    first, last = ROOT_FRACTION_WITHOUT_CONTACT if bone.parent < 0 else 0.0, 1.0
    start, when = lerp(head, tail, first), step.start

    # A chain whose root is inside a closed collider cannot leave it, and treats it as a shell.
    is_buried = part.closed and contains(surfaces, part, tail, when)
    must_exit, count = is_buried and not contains(surfaces, part, root, when), 0
    if not must_exit:
        count = collide_capsule(start, tail, margin, surfaces, part, when, hits, MERGE_FRACTION)
    if count == INTERSECTING and part.closed and not contains(surfaces, part, root, when):
        enters, leaves = segment_crossings(surfaces, part, when, start, tail)
        must_exit, last = True, first + (1.0 - first) * 0.5 * (enters + leaves)
    if must_exit:
        first, count = last, find_exit(lerp(head, tail, last), surfaces, part, when, hits)
    elif count == INTERSECTING:
        # The bone grows through the surface, as a plant does, so only its tail takes contacts.
        first, count = 1.0, collide_capsule(tail, tail, margin, surfaces, part, when, hits, 1.0)

    for hit in hits[:count]:
        along, normal = first + hit.along * (last - first), load(hit.normal)
        anchor = add(lerp(head, tail, along), surface_displacement(hit, surfaces, step.end))
        separation = hit.distance - radius
        gap = separation + dot(normal, sub(lerp(next_head, next_tail, along), anchor))
        new, kept = Candidate(along, gap, normal), bone.contact_count
        index, bone.contact_count = insert_contact(contacts, kept, new, NEVER_REDUNDANT)
        if index != DROPPED:
            contact = contacts[index]
            contact.separation = max(separation, -DEPENETRATION_SPEED * bone.length * step.dt)
            contact.friction, contact.force = mix_friction(bone.friction, part.friction), 0.0
            store(contact.anchor, anchor)


@inline
def find_exit(
    point: Vec, surfaces: Surfaces, part: Record, when: Weights, hits: MeshContacts
) -> int:
    """Find the contact that draws a point out of a solid by the shortest way. Returns 1, or 0."""
    depth = norm(offset_to_surface(surfaces, part, when, point, diagonal_of(part)))
    count = collide_capsule(point, point, 1.001 * depth, surfaces, part, when, hits, 1.0)
    keep_nearest(hits, count, True)
    return min(count, 1)
