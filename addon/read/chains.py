"""The order of a rig's bones, its IK chains, and how long its bones really are."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats
from ..blender import arrays
from ..blender.types import Object, PoseBone, Struct

# Where children typically lie this many lengths away, the lengths are an importer's guesses.
_MAX_CHILD_DISTANCE = 4.0
# A shorter last bone would spin at the slightest push, and take its flesh with it.
_MIN_TIP_RATIO = 0.05


def ik_chains(rig: Object) -> list[set[PoseBone]]:
    found = (ik_chain(bone, each) for bone in rig.pose.bones for each in bone.constraints)
    return [chain for chain in found if chain]


def bone_lengths(rig: Object) -> Floats:
    """How far the flesh of each pose bone reaches along it, in the armature's units."""
    bones = rig.data.bones
    if not bones:
        return np.empty(0)
    lengths = arrays.read(bones, "length").astype(np.float64)
    heads = arrays.read(bones, "head_local", 3)
    index = {bone.name: number for number, bone in enumerate(bones)}
    parents = np.array([index[bone.parent.name] if bone.parent else -1 for bone in bones])
    children = np.flatnonzero(parents >= 0)
    above = parents[children]

    if len(children) >= 4:
        gaps = np.linalg.norm(heads[children] - heads[above], axis=1)
        usual_gap = np.median(gaps / lengths[above])
        if usual_gap > _MAX_CHILD_DISTANCE:
            # A connected child sits on its parent's tail, so that tail is meant.
            factors = np.full(len(bones), usual_gap)
            factors[above[arrays.read(bones, "use_connect", dtype=bool)[children]]] = 1.0
            lengths *= factors
    tips = children[~np.isin(children, above)]
    lengths[tips] = np.maximum(lengths[tips], _MIN_TIP_RATIO * lengths[parents[tips]])
    return lengths[[index[bone.name] for bone in rig.pose.bones]]


def ik_chain(bone: PoseBone, constraint: Struct) -> set[PoseBone]:
    """Empty for a constraint that is not IK."""
    if constraint.type not in {"IK", "SPLINE_IK"}:
        return set()
    line = [bone, *bone.parent_recursive]
    # Without Use Tail, the count starts at the bone's parent.
    skipped = 1 if constraint.type == "IK" and not constraint.use_tail else 0
    return set(line[: constraint.chain_count + skipped] if constraint.chain_count else line)


def depth_first(rig: Object) -> Iterator[PoseBone]:
    stack = [bone for bone in reversed(rig.data.bones) if bone.parent is None]
    while stack:
        bone = stack.pop()
        yield rig.pose.bones[bone.name]
        stack.extend(reversed(bone.children))
