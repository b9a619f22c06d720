"""The capsules with which chains meet each other and their own body.

Every such shape is a segment with a radius at each end:

    a bone     from its head to its tail
    a tip      a sphere at its tail, so that a bone lying along a limb is held at both ends
    a rung     from a point on one bone to a point on a bone of the neighbouring chain. The rungs
               lie close together, and make the surface between linked chains.
    a limb     a capsule of the character's body, which follows the animation
"""

from typing import Annotated

import numpy as np

from ...arrays import Array, Block, Layout, Record
from ...geometry.closest import closest_between_segments
from ...jit import inline
from ...numerics.cubic import Weights, point_at
from ...numerics.vectors import Vec, lerp, load, norm, store, sub
from .bone import Bones

KINEMATIC = -1  # In place of a bone, for the ends of a limb.

SEGMENT = np.dtype(
    [
        ("bones", "i8", 2),  # For each end, its bone's index in the island, or KINEMATIC.
        ("alongs", "f8", 2),  # Where that end is, from 0 at the bone's head to 1 at its tail.
        ("limb", "i8"),  # Its index among the body's capsules, if it is one.
        ("radii", "f8", 2),
        # A rung at rest, in the axes of the bone at each of its ends, and in lengths of that bone.
        ("spans", "f8", (2, 3)),
        # Scratch for one substep.
        ("ends", "f8", (2, 3)),  # At its start.
        ("next_ends", "f8", (2, 3)),  # At its end, if nothing is in the way.
        ("bulge", "f8", 3),  # Of the mesh, from the middle of a rung. See skinning.py.
        ("centre", "f8", 3),  # With `bound`, a sphere that holds it throughout.
        ("bound", "f8"),
    ],
    align=True,
)
Segments = Annotated[Array, Layout(SEGMENT, 1)]


@inline
def place_segments(
    segments: Segments, bones: Bones, limbs: Block, start: Weights, end: Weights
) -> None:
    """Move the segments from the bones' last pose to their present one.

    limbs: (4, 2 * capsules, 3), the Bezier controls of the ends of the body's capsules.
    """
    for segment in segments:
        for side in range(2):
            if segment.bones[side] == KINEMATIC:
                row = 2 * segment.limb + side
                before, after = point_at(limbs, row, start), point_at(limbs, row, end)
            else:
                bone, along = bones[segment.bones[side]], segment.alongs[side]
                before = lerp(load(bone.last_head), load(bone.position), along)
                after = lerp(load(bone.head), load(bone.tail), along)
            store(segment.ends[side], before)
            store(segment.next_ends[side], after)
        centre = point_on(segment.ends, 0.5)
        store(segment.centre, centre)
        segment.bound = 0.0
        for side in range(2):
            before, after = load(segment.ends[side]), load(segment.next_ends[side])
            reach = max(norm(sub(before, centre)), norm(sub(after, centre)))
            segment.bound = max(segment.bound, reach + segment.radii[side])


@inline
def point_on(ends: Array, fraction: float) -> Vec:
    return lerp(load(ends[0]), load(ends[1]), fraction)


@inline
def radius_at(segment: Record, fraction: float) -> float:
    return segment.radii[0] + fraction * (segment.radii[1] - segment.radii[0])


@inline
def closest_fractions(a: Record, b: Record) -> tuple[float, float]:
    """Where two segments are closest at the start of the substep."""
    return closest_between_segments(
        load(a.ends[0]), load(a.ends[1]), load(b.ends[0]), load(b.ends[1])
    )
