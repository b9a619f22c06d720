"""The operator that applies a preset to jiggle bones."""

from ..addon import authoring
from ..addon.blender.types import Context
from ..addon.kinds.jiggle import bone_edits
from ..core.errors import BakeError
from ..core.settings.jiggle import PRESETS
from .base import Operator, active_object, choice_property, with_properties

_PRESETS = {preset.choice.name: preset for preset in PRESETS}


@with_properties(preset=choice_property(PRESETS))
class PHYSBAKE_OT_bone_preset(Operator):
    """Make the selected bones jiggle like this. Outside Pose Mode, change all jiggle bones"""

    bl_idname = "physbake.bone_preset"
    bl_label = "Jiggle Preset"

    def run(self, context: Context) -> None:
        rig = active_object(context, "ARMATURE")
        authoring.check_editable(rig)
        bones = bone_edits.bones_to_edit(context)
        if not bones:
            raise BakeError(rig.name, "no bone is selected", "Select some in Pose Mode")
        for owner in {bone.id_data for bone in bones}:
            authoring.add_kind(owner, "JIGGLE")
        bone_edits.apply_preset(bones, _PRESETS[self.preset].settings)


CLASSES = (PHYSBAKE_OT_bone_preset,)
