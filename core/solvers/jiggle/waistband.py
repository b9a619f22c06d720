"""Lifting a skirt's top edge out of the way of a thigh that rises into it.

No joint can move a chain's root, so this moves the chain's animated pose instead.
"""

from ...arrays import Block
from ...geometry.closest import closest_between_segments
from ...jit import inline
from ...numerics.cubic import Weights, point_at
from ...numerics.vectors import ZERO, add_to, lerp, load, norm, sub, unit
from .pairs import WAISTBAND
from .segments import radius_at
from .state import Island


@inline
def lift_waistband(island: Island, limbs: Block, when: Weights, blend: float) -> None:
    """Push each part of it straight out of each limb. blend: the fraction of that to apply."""
    bones = island.bones
    for pair in island.pairs:
        if pair.kind > WAISTBAND:
            break
        if pair.kind < WAISTBAND:
            continue
        edge, limb = island.segments[pair.first], island.segments[pair.second]
        p, q = load(bones[edge.bones[0]].animated_head), load(bones[edge.bones[1]].animated_head)
        a, b = point_at(limbs, 2 * limb.limb, when), point_at(limbs, 2 * limb.limb + 1, when)
        s, t = closest_between_segments(p, q, a, b)
        offset = sub(lerp(p, q, s), lerp(a, b, t))
        depth = pair.ratio * (radius_at(edge, s) + radius_at(limb, t)) - norm(offset)
        if depth > 0.0:
            for side, weight in enumerate((1.0 - s, s)):
                root, shift = edge.bones[side], depth * weight / (s * s + (1.0 - s) ** 2)
                for bone in bones[root : bones[root].stop]:
                    add_to(bone.animated_head, unit(offset, ZERO), blend * shift)
                    add_to(bone.animated_tail, unit(offset, ZERO), blend * shift)
