"""The panel for an ocean."""

from ..addon.blender.types import Layout, Object
from ..addon.write.tension import tension_modifier
from .base import split_column
from .kinds import SettingsPanel


class Ocean(SettingsPanel):
    bl_label, kind = "Ocean", "OCEAN"

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        split_column(layout).prop(obj.physbake, "colliders", text="Floats")
        if not tension_modifier(obj):
            layout.operator("physbake.add_foam", icon="MATERIAL")
