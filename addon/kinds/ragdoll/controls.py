"""Finding a rig's controls, and the bone of the ragdoll that each one has to follow.

A control is a bone with a custom shape that is neither simulated nor locked. No name is looked at.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.geometry.transforms import compose, invert
from ....core.geometry.weld import diagonal
from ...blender.types import Object, PoseBone
from ...read.bones import rests_of
from .members import RagdollBones

_MAX_DISTANCE = 0.002  # In sizes of the rig: how near two bones' heads are if they coincide,
_MIN_COSINE = 0.9  # and how nearly they point the same way.


class Controls(NamedTuple):
    bones: list[PoseBone]  # Parents come first.
    leaders: Array  # For each, an index among the ragdoll's members.
    offsets: Array  # (n, 4, 3): each one's rest transform, relative to its leader's.


def controls_of(rig: Object, members: RagdollBones) -> Controls:
    rests = dict(zip(rig.pose.bones, rests_of(rig), strict=True))
    own, links = np.array([rests[bone] for bone in members.bones]), _links_of(members)
    size, simulated = diagonal(own[:, 3]), set(members.bones)
    is_link = links == np.arange(len(links))

    def distances(bone: PoseBone) -> Array:
        return np.linalg.norm(own[:, 3] - rests[bone][3], axis=1)

    def coinciding(bone: PoseBone) -> list[int]:
        """The members that lie where a bone does, with the links first."""
        is_aligned = own[:, 1] @ rests[bone][1] > _MIN_COSINE
        found = np.flatnonzero(is_aligned & (distances(bone) < _MAX_DISTANCE * size))
        return sorted(found.tolist(), key=lambda at: not is_link[at])

    leaders: dict[PoseBone, int] = {}
    for bone in sorted(rig.pose.bones, key=lambda each: len(each.parent_recursive)):
        if bone in simulated or not _is_control(bone) or _is_root(bone, simulated):
            continue
        # A pivot, as for a heel, stays as it is on the control above it.
        nearest = leaders.get(bone.parent, int(distances(bone).argmin()))
        leader = next(iter(coinciding(bone)), nearest)
        # A face or a finger rides on a part of the mechanism that follows the same link.
        above = (each for each in bone.parent_recursive if not _is_control(each))
        ridden = (at for each in above for at in coinciding(each) if at != leader)
        if is_link[leader] or all(links[at] != links[leader] for at in ridden):
            leaders[bone] = leader
    rows = np.array(list(leaders.values()), int)
    offsets = compose(invert(own[rows]), np.reshape([rests[each] for each in leaders], (-1, 4, 3)))
    return Controls(list(leaders), rows, offsets)


def _is_control(bone: PoseBone) -> bool:
    return bool(bone.custom_shape) and not all((*bone.lock_location, *bone.lock_rotation))


def _is_root(bone: PoseBone, simulated: set[PoseBone]) -> bool:
    return not bone.parent and not simulated.isdisjoint(bone.children_recursive)


def _links_of(members: RagdollBones) -> Array:
    """For each member, the nearest one at or above it that has a joint of its own."""
    links = np.arange(len(members.bones))
    for at, (parent, part) in enumerate(zip(members.parents, members.parts, strict=True)):
        if parent >= 0 and part.settings.joint == "FIXED":
            links[at] = links[parent]
    return links
