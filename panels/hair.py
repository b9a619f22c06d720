"""The panels for hair."""

from ..addon.blender.types import Layout, Object
from .base import split_column
from .kinds import DetailsPanel, SettingsPanel

# For each attribute's setting: its operator, and the arguments that assign and that remove.
_ASSIGNING: dict[str, tuple[str, str, float | bool, float | bool]] = {
    "pin_attribute": ("physbake.pin_hair", "weight", 1.0, 0.0),
    "tie_attribute": ("physbake.tie_hair", "untie", False, True),
    "bending_attribute": ("physbake.stiffen_hair", "factor", 10.0, 1.0),
}


class Hair(SettingsPanel):
    bl_label, kind = "Hair", "HAIR"

    def hidden(self, obj: Object) -> set[str]:
        return set(_ASSIGNING)

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        column = split_column(layout)
        for setting, (operator, argument, *values) in _ASSIGNING.items():
            row = column.row(align=True)
            # Any name may be typed, since a modifier can make the attribute.
            row.prop_search(
                obj.physbake.hair, setting, obj.data, "attributes", results_are_suggestions=True
            )
            for icon, value in zip(("ADD", "REMOVE"), values, strict=True):
                setattr(row.operator(operator, text="", icon=icon), argument, value)
        if not obj.data.surface:
            layout.label(text="No surface: it follows the object", icon="INFO")


class HairDetails(DetailsPanel):
    bl_label, kind, parent = "Guides and Air", "HAIR", Hair
    shows_colliders = True
