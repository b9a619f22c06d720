"""The descriptor of ragdolls."""

from typing import Any

import bpy
from bpy import props

from ....core.settings.ragdoll import CapsuleSettings, HitSettings, PartSettings
from ...blender.property_groups import OVERRIDABLE, declared, list_of, new_group
from ...blender.types import Object
from ...descriptor import Descriptor, KindClasses, Trait
from . import overlay


class RagdollKind(Descriptor):
    name, icon, presets = "RAGDOLL", "OUTLINER_OB_ARMATURE", ("Preset", "ragdoll_preset")
    traits = Trait.BONE_SETTINGS | Trait.FALLS | Trait.SHAPES | Trait.ATTACHABLE | Trait.GRABBED
    overlays = {"capsules": overlay.capsules, "limits": overlay.limits, "pins": overlay.pins}

    def classes(self) -> KindClasses:
        from .reader import RagdollReader
        from .writer import RagdollWriter

        return KindClasses(RagdollReader, RagdollWriter)

    def bone_properties(self) -> dict[str, Any]:
        return {
            **declared(PartSettings),
            "capsules": list_of(new_group("capsule", declared(CapsuleSettings))),
            "hits": list_of(new_group("hit", declared(HitSettings))),
            # The bone's distance from its parent when its capsules were fitted. With it, they
            # follow Apply Scale.
            "span": props.FloatProperty(options={"HIDDEN"}, override=OVERRIDABLE),
        }

    def prepare(self, obj: Object) -> None:
        """Fit joints and capsules, unless the rig has been set up before."""
        bpy.context.view_layer.update()  # A new armature has no pose until then.
        if not any(bone.physbake.ragdoll.enabled for bone in obj.pose.bones):
            from .set_up import set_up_ragdoll

            set_up_ragdoll(obj, bpy.context.scene)
        super().prepare(obj)
