"""The pairs that may need a constraint, and finding those that do in a substep.

Contacts are speculative, as those of contacts.py are: the normal is taken at the start of the
substep, and the plane moves with the shapes until its end.
"""

import math
from typing import Annotated

import numpy as np

from ...arrays import Array, Flags, Floats, Layout, Points, Record
from ...collision.capsule import MeshContacts, collide_capsule, surface_displacement
from ...collision.surfaces import Substep, Surfaces, contains
from ...jit import inline, kernel
from ...numerics.vectors import TINY, ZERO, add, dot, load, norm, reject, store, sub, unit
from . import constants as const
from .bone import Bones
from .constraints import add_segment, start_constraint
from .segments import Segments, closest_fractions, point_on, radius_at

# The kinds of pair, in their order within an island.
LINK = 0  # The two ends of a rung, which may not part further than a distance.
WAISTBAND = 1  # The rung between two roots, and a limb. It makes no constraint (waistband.py).
COLLIDER = 2  # A rung, and the collider that it is closest to.
CONTACT = 3  # Two segments.

PAIR = np.dtype(
    [
        ("kind", "i8"),
        ("first", "i8"),  # A segment's index in the island. It is never a limb.
        ("second", "i8"),  # Another, or the same again.
        # A link's greatest length, over that of the bone at its first end. For a contact, the
        # least distance over the sum of the radii: below 1 if the two were modelled overlapping.
        ("ratio", "f8"),
        ("min_chord", "f8"),  # The fraction of its length to which a link may shorten for a bulge.
        ("max_impulse", "f8"),  # In masses of the first segment's chain, times lengths of its bone.
        ("force", "f8"),  # That of the last substep, for the warm start.
    ],
    align=True,
)
Pairs = Annotated[Array, Layout(PAIR, 1)]


@inline
def constrain_link(pair: Record, rung: Record, bones: Bones, dt: float, out: Record) -> bool:
    """C = length - |x1 - x0| >= 0. Cloth folds, so a link does not push."""
    length = pair.ratio * bones[rung.bones[0]].length
    span = sub(load(rung.next_ends[1]), load(rung.next_ends[0]))
    # A parabola over the chord c is about sqrt(c² + 16/3 bulge²) long.
    bulge = reject(load(rung.bulge), unit(span, ZERO))
    shortened = length * length - 16.0 / 3.0 * dot(bulge, bulge)
    length = math.sqrt(max(shortened, (pair.min_chord * length) ** 2))
    excess = norm(sub(load(rung.ends[1]), load(rung.ends[0]))) - length
    start_constraint(out, unit(span, ZERO), length + _tolerated(excess, dt))
    out.is_link = True
    add_segment(out, rung, 0.0, 1.0)
    add_segment(out, rung, 1.0, -1.0)
    return True


@inline
def constrain_contact(pair: Record, a: Record, b: Record, dt: float, out: Record) -> bool:
    """C = n . (xa - xb) - distance >= 0. Returns whether the two are near enough to need it."""
    between, reach = sub(load(a.centre), load(b.centre)), a.bound + b.bound
    if dot(between, between) > const.CONTACT_MARGIN**2 * reach * reach:
        return False
    s, t = closest_fractions(a, b)
    offset = sub(point_on(a.ends, s), point_on(b.ends, t))
    normal, distance = unit(offset, ZERO), pair.ratio * (radius_at(a, s) + radius_at(b, t))
    distance += 4.0 * s * (1.0 - s) * max(-dot(normal, load(a.bulge)), 0.0)
    next_offset = sub(point_on(a.next_ends, s), point_on(b.next_ends, t))
    if dot(normal, next_offset) > const.CONTACT_MARGIN * distance:
        return False
    start_constraint(out, normal, _tolerated(distance - norm(offset), dt) - distance)
    add_segment(out, a, s, 1.0)
    add_segment(out, b, t, -1.0)
    return True


@inline
def constrain_to_colliders(
    rung: Record,
    surfaces: Surfaces,
    is_near: Flags,
    densities: Floats,
    step: Substep,
    hits: MeshContacts,
    out: Record,
) -> bool:
    """The same for a rung's tightest contact with a collider. The bones have their own."""
    head, tail, least = load(rung.ends[0]), load(rung.ends[1]), math.inf
    travel = max(norm(sub(load(rung.next_ends[0]), head)), norm(sub(load(rung.next_ends[1]), tail)))
    for index, part in enumerate(surfaces.parts):
        if not is_near[index] or densities[index] > 0.0:
            continue
        radius = rung.radii[0] + part.thickness
        margin = const.CONTACT_MARGIN * (radius + travel + part.speed * step.fraction)
        count = collide_capsule(head, tail, margin, surfaces, part, step.start, hits, 1.0)
        if count <= 0 or (part.closed and contains(surfaces, part, head, step.start)):
            continue
        for hit in hits[:count]:
            normal = load(hit.normal)
            surface = add(load(hit.point), surface_displacement(hit, surfaces, step.end))
            offset = _tolerated(radius - hit.distance, step.dt) - radius - dot(normal, surface)
            gap = offset + dot(normal, point_on(rung.next_ends, hit.along))
            if gap < least:
                least = gap
                start_constraint(out, normal, offset)
                add_segment(out, rung, hit.along, 1.0)
    return least < math.inf


@inline
def _tolerated(violation: float, dt: float) -> float:
    """The part of an existing violation that is left for later. Undone at once, it would pop."""
    return max(violation, 0.0) * const.RECOVERY_TIME / (const.RECOVERY_TIME + dt)


@inline
def substeps_to_resolve(pairs: Pairs, segments: Segments) -> float:
    """The substeps that the contacts need, if the segments' motion is that of a whole frame."""
    substeps = 0.0
    for pair in pairs:
        if pair.kind != CONTACT:
            continue
        a, b = segments[pair.first], segments[pair.second]
        between, reach = sub(load(a.centre), load(b.centre)), a.bound + b.bound
        if dot(between, between) > reach * reach:
            continue
        s, t = closest_fractions(a, b)
        offset = sub(point_on(a.ends, s), point_on(b.ends, t))
        travel = norm(sub(sub(point_on(a.next_ends, s), point_on(b.next_ends, t)), offset))
        radii = radius_at(a, s) + radius_at(b, t)
        if norm(offset) < radii + const.CONTACT_MARGIN * travel:
            substeps = max(substeps, travel / (const.MAX_TRAVEL_PER_SUBSTEP * radii + TINY))
    return min(substeps, const.MAX_PAIR_SUBSTEPS)


@kernel
def measure_contacts(pairs: Pairs, segments: Segments, ratios: Floats, normals: Points) -> None:
    """For each contact at the segments' `ends`: its distance over its radii, and its normal."""
    for index, pair in enumerate(pairs):
        a, b = segments[pair.first], segments[pair.second]
        s, t = closest_fractions(a, b)
        offset = sub(point_on(a.ends, s), point_on(b.ends, t))
        ratios[index] = norm(offset) / (radius_at(a, s) + radius_at(b, t) + TINY)
        store(normals[index], unit(offset, ZERO))
