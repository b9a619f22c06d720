"""The panels for hair."""

from ..addon.blender.types import Layout, Object
from .kinds import DetailsPanel, SettingsPanel


class Hair(SettingsPanel):
    bl_label, kind = "Hair", "HAIR"

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        if not obj.data.surface:
            layout.label(text="No surface: it follows the object", icon="INFO")


class HairDetails(DetailsPanel):
    bl_label, kind, parent = "Twist and Air", "HAIR", Hair
    shows_colliders = True
