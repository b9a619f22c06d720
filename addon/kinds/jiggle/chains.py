"""Finding the bones that a rig's jiggle bake keys, and splitting them into chains."""

from collections.abc import Iterable

from ...blender.types import Object, PoseBone
from ...read.chains import depth_first, ik_chains


def jiggle_bones(bones: Iterable[PoseBone]) -> list[PoseBone]:
    """The bones on which the artist has enabled Jiggle."""
    return [bone for bone in bones if bone.physbake.jiggle.enabled]


def members(rig: Object) -> list[PoseBone]:
    """The jiggle bones and the bones that must be baked with them, depth first.

    Those are the bones between two jiggle bones, and every bone of an IK chain that contains one.
    IK overrides keyframes, so the bake must switch it off and key the whole chain.
    """
    chosen = set(jiggle_bones(rig.pose.bones))
    solved_together = ik_chains(rig)
    count = 0
    while count != len(chosen):
        count = len(chosen)
        for chain in solved_together:
            if chain & chosen:
                chosen |= chain
        for bone in list(chosen):
            ancestors = bone.parent_recursive
            highest = max((i for i, above in enumerate(ancestors) if above in chosen), default=0)
            chosen.update(ancestors[:highest])
    return [bone for bone in depth_first(rig) if bone in chosen]


def split(bones: list[PoseBone]) -> list[list[PoseBone]]:
    """Split the result of `members` into connected chains, which may branch."""
    chains: list[list[PoseBone]] = []
    chosen = set(bones)
    for bone in bones:
        if bone.parent in chosen:
            chains[-1].append(bone)
        else:
            chains.append([bone])
    return chains
