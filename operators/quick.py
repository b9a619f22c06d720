"""The operator behind the Quick Effects menu."""

from ..addon.blender.types import Context, Struct
from ..addon.demo.quick_effects import EFFECTS
from ..addon.write import bakes
from .base import Operator, choice_property, leave_mode, select_only, with_properties


@with_properties(effect=choice_property(EFFECTS.values(), "Effect"))
class PHYSBAKE_OT_quick_effect(Operator):
    """Set up a working simulation, and switch the preview on"""

    bl_idname = "physbake.quick_effect"
    bl_label = "Quick Effect"
    bl_options = {"UNDO"}

    @classmethod
    def description(cls, context: Context, properties: Struct) -> str:
        return f"{EFFECTS[properties.effect].choice.tip}. Then press play"

    def execute(self, context: Context) -> set[str]:
        status = super().execute(context)
        if "FINISHED" in status and not context.scene.physbake.preview:
            context.scene.physbake.preview = True
        return status

    def run(self, context: Context) -> None:
        if not (EFFECTS[self.effect].uses_bones and context.mode == "POSE"):
            leave_mode(context)
        chosen = bakes.with_sources(context.selected_objects)
        select_only(context, EFFECTS[self.effect].set_up(context.scene, chosen))


CLASSES = (PHYSBAKE_OT_quick_effect,)
