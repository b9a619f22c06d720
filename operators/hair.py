"""The operators for hair: style presets, and those that pin, tie and stiffen selected points."""

from bpy.props import BoolProperty, FloatProperty

from ..addon import authoring
from ..addon.blender.settings import has_kind
from ..addon.blender.types import Context, Object
from ..core.errors import BakeError
from ..core.settings.hair import STYLES
from .base import Operator, active_object, with_properties
from .presets import preset_operator


def _active_hair(context: Context) -> Object:
    obj = active_object(context, "CURVES")
    authoring.check_editable(obj)
    if obj.data.library or obj.data.override_library:
        raise BakeError(obj.name, "its curves are linked from another file", "Make them local")
    if not has_kind(obj, "HAIR"):
        raise BakeError(obj.name, "it has no Hair", "Press Hair first")
    return obj


@with_properties(
    weight=FloatProperty(
        name="Weight",
        description="1 pins exactly, less pins on a spring, and 0 unpins",
        default=1.0,
        min=0.0,
        max=1.0,
        subtype="FACTOR",
    )
)
class PHYSBAKE_OT_pin_hair(Operator):
    """Set the weight of the selected points in the hair's Pins. A soft selection blends it in"""

    bl_idname = "physbake.pin_hair"
    bl_label = "Pin Hair"

    def run(self, context: Context) -> None:
        from ..addon.kinds.hair.attributes import assign

        assign(_active_hair(context), "pin_attribute", self.weight)


@with_properties(
    untie=BoolProperty(name="Untie", description="Take the selected points out of their ties")
)
class PHYSBAKE_OT_tie_hair(Operator):
    """Tie the strands together at their selected points, with a new band, or untie them"""

    bl_idname = "physbake.tie_hair"
    bl_label = "Tie Hair"

    def run(self, context: Context) -> None:
        from ..addon.kinds.hair.attributes import tie

        tie(_active_hair(context), self.untie)


@with_properties(
    factor=FloatProperty(
        name="Factor",
        description="The factor on Bending. Below 1 the hair is limper",
        default=10.0,
        min=0.0,
        soft_max=100.0,
    )
)
class PHYSBAKE_OT_stiffen_hair(Operator):
    """Set the factor on Bending at the selected points. A soft selection blends it in"""

    bl_idname = "physbake.stiffen_hair"
    bl_label = "Stiffen Hair"

    def run(self, context: Context) -> None:
        from ..addon.kinds.hair.attributes import assign

        assign(_active_hair(context), "bending_attribute", self.factor, default=1.0)


CLASSES = (
    preset_operator("HAIR", STYLES, "Style", "Make the selected hair limp or stiff"),
    PHYSBAKE_OT_pin_hair,
    PHYSBAKE_OT_tie_hair,
    PHYSBAKE_OT_stiffen_hair,
)
