"""Choosing how many substeps an island takes in a frame."""

import math

from ...arrays import Array
from ...collision.surfaces import Surfaces, swept_aabb
from ...geometry.bvh import aabb_around, overlap
from ...jit import inline
from ...model.jiggle import MAX_LENGTH_RATIO
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    TINY,
    add,
    add_scaled,
    load,
    norm,
    scale,
    store,
    sub,
)
from . import constants as const
from .pairs import (
    LINK,
    substeps_to_resolve,
)
from .segments import place_segments
from .state import Island


@inline
def count_substeps(
    island: Island, curves: Array, first: int, limbs: Array, duration: float, surfaces: Surfaces
) -> float:
    """The most that anything in it needs. Its bones must be animated to the middle of the frame."""
    substeps = _substeps_for_pairs(island, limbs, duration)
    for index, bone in enumerate(island.bones):
        if bone.parent < 0:
            own = _substeps_for_chain(island, index, curves, first, duration, surfaces)
            substeps = max(substeps, own)
    return substeps


@inline
def _substeps_for_pairs(island: Island, limbs: Array, duration: float) -> float:
    """Enough substeps for the links and the contacts, if the bones keep their velocities."""
    if len(island.pairs) == 0:
        return 0.0
    for bone in island.bones:  # These two fields are posed again before anything else reads them.
        store(bone.tail, add_scaled(load(bone.position), load(bone.velocity), duration))
        if bone.parent < 0:
            travel = scale(sub(load(bone.animated_head), load(bone.last_head)), 2.0)
        else:
            travel = scale(load(island.bones[bone.parent].velocity), duration)
        store(bone.head, add(load(bone.last_head), travel))
    place_segments(island.segments, island.bones, limbs, weights_at(0.0), weights_at(1.0))
    # Links come first among an island's pairs.
    for_links = duration / const.MAX_LINKED_DT if island.pairs[0].kind == LINK else 0.0
    return max(for_links, substeps_to_resolve(island.pairs, island.segments))


@inline
def _substeps_for_chain(
    island: Island, root: int, curves: Array, first: int, duration: float, surfaces: Surfaces
) -> float:
    """Enough substeps to resolve the springs and any collider nearby. It fills in `is_near`."""
    bones, row = island.bones, 4 * (first + root) + 3
    frequency = extent = travel = root_travel = 0.0
    thinnest = math.inf
    for bone in bones[root : bones[root].stop]:
        frequency = max(frequency, bone.frequency if bone.enabled else 0.0)
        thinnest = min(thinnest, max(bone.radius, 0.05 * bone.length))
        gap, max_ratio = 0.0, MAX_LENGTH_RATIO if bone.stretch > 0.0 else 1.0
        if bone.parent >= 0:
            gap = norm(sub(load(bone.animated_head), load(bones[bone.parent].animated_tail)))
        extent += gap + bone.radius + bone.length * max_ratio
        travel = max(travel, norm(load(bone.velocity)) * duration)
    for control in range(3):
        root_travel += norm(sub(load(curves[control + 1, row]), load(curves[control, row])))

    rate = max(2.0 * math.pi * frequency / const.MAX_PHASE_PER_SUBSTEP, 1.0 / const.MAX_DT)
    substeps, head = rate * duration, load(bones[root].animated_head)
    for index, part in enumerate(surfaces.parts):
        box = aabb_around(head, head, 1.25 * extent + root_travel + part.thickness)
        collides = island.collider_filter[root, index]
        island.is_near[root, index] = collides and overlap(box, swept_aabb(part))
        if island.is_near[root, index]:
            # A contact's plane is a fair model of a surface for about one radius.
            needed = (max(travel, root_travel) + part.speed) / (thinnest + part.thickness + TINY)
            substeps = max(substeps, min(needed, const.MAX_COLLISION_SUBSTEPS))
    return substeps
