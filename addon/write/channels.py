"""Describing how Blender's bones inherit from their parents, so the core can solve for channels."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...core.geometry.armature import INHERIT_SCALE, JOINT
from ...core.geometry.transforms import compose, invert
from ..blender.types import PoseBone
from ..read.bones import parents_of, rests_of


def joints_of(bones: Sequence[PoseBone], parents: Array) -> Array:
    """A JOINT record for each bone. `parents` are indices into `bones`, or -1."""
    joints = np.zeros(len(bones), JOINT)
    joints["parent"] = parents
    own, rig = [bone.bone for bone in bones], bones[0].id_data
    rests = np.concatenate([rests_of(rig), [np.eye(4, 3)]])
    rows = [rig.pose.bones.find(bone.name) for bone in bones]
    above = parents_of(rig)[rows]
    joints["rest"] = compose(invert(rests[above]), rests[rows])
    joints["parent_rest"] = rests[above, :3]
    joints["inherit_scale"] = [INHERIT_SCALE.index(b.inherit_scale) if b.parent else 0 for b in own]
    joints["inherit_rotation"] = [bone.use_inherit_rotation or not bone.parent for bone in own]
    joints["local_location"] = [bone.use_local_location for bone in own]
    joints["connected"] = [bone.use_connect and bone.parent is not None for bone in own]
    return joints
