"""Each kind's menu of presets: ours, and then the artist's own."""

from pathlib import Path

import bpy

from ..addon.blender.types import Context, Layout
from ..addon.kinds import DESCRIPTORS
from ..operators.sharing import preset_folder, preset_menu
from .base import subject

_OURS = {name: each.presets for name, each in DESCRIPTORS.items() if each.presets}
_UNCHOSEN = "Presets"  # Blender keeps the name of the last one that was used in a menu's label.


def draw_presets(layout: Layout, context: Context, kind: str) -> None:
    """With Copy to Selected, where it would do something."""
    row = layout.row(align=True)
    row.context_pointer_set("object", subject(context))
    if kind in _OURS:
        row.menu(preset_menu(kind), text=_OURS[kind][0], icon="PRESET")
    if len(context.selected_objects) > 1:
        layout.operator("physbake.copy_settings", icon="COPYDOWN").kind = kind


class _Presets:
    bl_label = _UNCHOSEN
    kind: str
    layout: Layout

    def draw(self, context: Context) -> None:
        layout, folder = self.layout, preset_folder(self.kind)
        layout.operator_enum(f"physbake.{_OURS[self.kind][1]}", "preset")
        if any(any(Path(each).glob("*.py")) for each in bpy.utils.preset_paths(folder)):
            layout.separator()
            bpy.types.Menu.draw_preset(self, context)
        layout.separator()
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("physbake.save_preset", text="Save Preset...", icon="ADD").kind = self.kind
        if (name := type(self).bl_label) != _UNCHOSEN:
            remove = layout.operator("physbake.save_preset", text=f"Remove {name}", icon="REMOVE")
            remove.kind, remove.remove_active = self.kind, True


def _menu_for(kind: str) -> type:
    # Blender's `draw_preset` reads these two attributes.
    members = {"preset_subdir": preset_folder(kind), "preset_operator": "script.execute_preset"}
    return type(preset_menu(kind), (_Presets, bpy.types.Menu), {"kind": kind, **members})


MENUS = tuple(map(_menu_for, _OURS))
