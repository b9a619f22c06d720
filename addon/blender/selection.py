"""The selected and the active pose bone of an armature, in any mode and any version of Blender."""

from . import compat
from .types import Object, PoseBone


def selected_bones(rig: Object) -> list[PoseBone]:
    return [bone for bone in rig.pose.bones if compat.selection_holder(bone).select]


def active_bone(rig: Object) -> PoseBone | None:
    active = rig.data.bones.active
    return rig.pose.bones.get(active.name) if active else None
