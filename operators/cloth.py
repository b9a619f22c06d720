"""Fabrics for cloth, styles for hair, and inflating a mesh."""

from bpy.props import EnumProperty, FloatProperty

from ..addon.bpy_types import Context
from ..addon.properties import enum_items
from ..addon.write import bakes
from ..core.settings.cloth import FABRICS
from ..core.settings.hair import STYLES
from .base import Operator, prepare_kernels, with_properties
from .kinds import apply_preset, suitable


@with_properties(
    preset=EnumProperty(name="Fabric", items=enum_items(each.choice for each in FABRICS))
)
class PHYSBAKE_OT_cloth_preset(Operator):
    """Make the selected cloths of a real fabric"""

    bl_idname = "physbake.cloth_preset"
    bl_label = "Cloth Fabric"

    def run(self, context: Context) -> None:
        apply_preset(context, "CLOTH", FABRICS, self.preset)


@with_properties(
    preset=EnumProperty(name="Style", items=enum_items(each.choice for each in STYLES))
)
class PHYSBAKE_OT_hair_preset(Operator):
    """Make the selected hair limp or stiff"""

    bl_idname = "physbake.hair_preset"
    bl_label = "Hair Style"

    def run(self, context: Context) -> None:
        apply_preset(context, "HAIR", STYLES, self.preset)


@with_properties(
    distance=FloatProperty(
        name="Distance",
        description="How far the surface moves out. Below 0 it moves in",
        default=0.01,
        min=-1e6,
        max=1e6,
        soft_min=-0.1,
        soft_max=0.1,
        step=0.1,
        precision=3,
        subtype="DISTANCE",
    )
)
class PHYSBAKE_OT_inflate(Operator):
    """Give the selected meshes a shape key that swells or shrinks them, and crosses nowhere"""

    bl_idname = "physbake.inflate"
    bl_label = "Inflate"

    def run(self, context: Context) -> None:
        meshes = suitable(context, "SKIN", "Inflate")
        bakes.check_can_change(meshes)
        prepare_kernels(context)
        from ..addon.inflate import check_can_inflate, inflate

        for obj in meshes:
            check_can_inflate(obj)
        for obj in {obj.data: obj for obj in meshes}.values():
            if warning := inflate(obj, self.distance):
                self.report({"WARNING"}, warning)


CLASSES = (PHYSBAKE_OT_cloth_preset, PHYSBAKE_OT_hair_preset, PHYSBAKE_OT_inflate)
