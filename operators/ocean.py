"""The operators for oceans: their presets, and Add Water and Foam."""

from ..addon.blender.types import Context
from ..addon.kinds.ocean.foam import add_foam
from ..core.settings.ocean import SEAS
from .base import Operator
from .kinds import suitable_for
from .presets import preset_operator


class PHYSBAKE_OT_add_foam(Operator):
    """Give the selected oceans a water material, with foam on the crests that are squeezed most"""

    bl_idname = "physbake.add_foam"
    bl_label = "Add Water and Foam"

    def run(self, context: Context) -> None:
        for obj in suitable_for(context, "OCEAN"):
            add_foam(obj)


CLASSES = (preset_operator("OCEAN", SEAS), PHYSBAKE_OT_add_foam)
