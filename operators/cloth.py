"""The operators for cloth: fabric presets, Sew and Convert Cloth."""

from ..addon.blender.types import Context
from ..addon.blender.work import SteppedJob
from ..addon.write import bakes
from ..core.settings.cloth import FABRICS
from .base import Operator, chosen_objects
from .presets import preset_operator
from .running import JobOperator


class PHYSBAKE_OT_sew(JobOperator):
    """Close the seams of the selected cloths round their colliders, and keep that as their start"""

    bl_idname = "physbake.sew"
    bl_label = "Sew"
    bl_options = {"UNDO"}

    def start(self, context: Context, in_window: bool) -> SteppedJob:
        from ..addon.bake.first_frame import first_tracks
        from ..addon.kinds.cloth.sewing import SewJob

        context.view_layer.update()  # A script may have moved something without updating.
        return SewJob(context.scene, chosen_objects(context), in_window, first_tracks)


class PHYSBAKE_OT_convert_cloth(Operator):
    """Take over the Cloth modifiers of the selected meshes, and switch those off"""

    bl_idname = "physbake.convert_cloth"
    bl_label = "Convert Cloth"

    def run(self, context: Context) -> None:
        from ..addon.kinds.cloth.convert import ClothConverter

        warnings: list[str] = []
        count = ClothConverter.convert(chosen_objects(context), context.scene, warnings)
        bakes.refresh(context.scene)
        self.report({"INFO"}, f"Converted {count} {'mesh' if count == 1 else 'meshes'}")
        self.warn(warnings)


CLASSES = (
    preset_operator("CLOTH", FABRICS, "Fabric", "Make the selected cloths of a real fabric"),
    PHYSBAKE_OT_sew,
    PHYSBAKE_OT_convert_cloth,
)
