"""A rig's simulated transforms as the values of its pose bones' properties."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...core.geometry.armature import INHERIT_SCALE, JOINT
from ...core.numerics import rotations
from .. import arrays
from ..bpy_types import PoseBone
from ..read.bones import ROTATIONS

WIDTHS = {"location": 3, "scale": 3, **ROTATIONS}


def rotation_property(mode: str) -> str:
    named = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return named.get(mode, "rotation_euler")


def rotation_values(mode: str, axes: Array, first: Array) -> Array:
    """axes: (frames, bones, 3, 3), as continuous curves that start near `first`."""
    if mode == "QUATERNION":
        return rotations.continuous_quaternions(axes, first)
    if mode == "AXIS_ANGLE":
        return rotations.continuous_axis_angles(axes, first)
    return rotations.continuous_eulers(axes, first, mode)


def joints_of(bones: Sequence[PoseBone], parents: Array) -> Array:
    joints = np.zeros(len(bones), JOINT)
    joints["parent"] = parents
    for joint, pose_bone in zip(joints, bones, strict=True):
        bone, rest = pose_bone.bone, pose_bone.bone.matrix_local
        if bone.parent:
            rest = bone.parent.matrix_local.inverted() @ rest
            joint["parent_rest"] = arrays.transform_of(bone.parent.matrix_local)[:3]
            joint["inherit_scale"] = INHERIT_SCALE.index(bone.inherit_scale)
        joint["rest"] = arrays.transform_of(rest)
        joint["inherit_rotation"] = bone.use_inherit_rotation or not bone.parent
        joint["local_location"] = bone.use_local_location
        joint["connected"] = bone.use_connect and bone.parent is not None
    return joints
