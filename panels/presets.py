"""Each kind's menu of presets: the built-in ones, and then those that the artist has saved."""

from pathlib import Path

import bpy

from ..addon.blender.types import Context, Layout
from ..addon.kinds import DESCRIPTORS
from ..operators.sharing import preset_folder, preset_menu
from .base import subject

_BUILT_IN = {name: each.presets for name, each in DESCRIPTORS.items() if each.presets}
# Blender replaces a menu's label by the name of the last preset that was used.
_DEFAULT_LABEL = "Presets"


def draw_presets(layout: Layout, context: Context, kind: str) -> None:
    """Draw a kind's menu of presets, and Copy to Selected if several objects are selected."""
    row = layout.row(align=True)
    row.context_pointer_set("object", subject(context))
    if kind in _BUILT_IN:
        row.menu(preset_menu(kind), text=_BUILT_IN[kind][0], icon="PRESET")
    if len(context.selected_objects) > 1:
        layout.operator("physbake.copy_settings", icon="COPYDOWN").kind = kind


class _Presets:
    bl_label = _DEFAULT_LABEL
    kind: str
    layout: Layout

    def draw(self, context: Context) -> None:
        layout, folder = self.layout, preset_folder(self.kind)
        layout.operator_enum(f"physbake.{_BUILT_IN[self.kind][1]}", "preset")
        if any(any(Path(each).glob("*.py")) for each in bpy.utils.preset_paths(folder)):
            layout.separator()
            bpy.types.Menu.draw_preset(self, context)
        layout.separator()
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("physbake.save_preset", text="Save Preset...", icon="ADD").kind = self.kind
        if (name := type(self).bl_label) != _DEFAULT_LABEL:
            remove = layout.operator("physbake.save_preset", text=f"Remove {name}", icon="REMOVE")
            remove.kind, remove.remove_active = self.kind, True


def _menu_for(kind: str) -> type:
    # Blender's `draw_preset` reads these two attributes.
    members = {"preset_subdir": preset_folder(kind), "preset_operator": "script.execute_preset"}
    return type(preset_menu(kind), (_Presets, bpy.types.Menu), {"kind": kind, **members})


MENUS = tuple(map(_menu_for, _BUILT_IN))
