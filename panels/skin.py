"""The panels for the stack of skin layers, and for its tools."""

import bpy

from ..addon.blender.types import Context, Layout, Struct
from ..addon.write.tension import tension_modifier
from ..core.settings.declare import specs
from ..core.settings.skin import LAYER_TYPES
from ..operators.skin_layers import takes_presets
from .base import KindPanel, draw_settings, split_column, subject
from .main import Main
from .presets import draw_presets

_ICONS = {
    "JIGGLE": "FORCE_HARMONIC",
    "SKINNING": "MOD_ARMATURE",
    "COLLIDE": "MOD_SHRINKWRAP",
    "RELAX": "MOD_MESHDEFORM",
    "SMOOTH": "MOD_SMOOTH",
    "DYNAMICS": "MOD_WAVE",
    "UNTANGLE": "MOD_PHYSICS",
    "FLESH": "MOD_SOFT",
    "WRINKLES": "MOD_NOISE",
    "CLOTH": "MOD_CLOTH",
}
_ONLY_FOR_SPLINES = ("tightness", "twist_falloff")


class PHYSBAKE_UL_layers(bpy.types.UIList):
    def draw_item(
        self,
        context: Context,
        layout: Layout,
        skin: Struct,
        layer: Struct,
        icon: int,
        active_holder: Struct,
        active_name: str,
    ) -> None:
        layout.prop(layer, "name", text="", emboss=False, icon=_ICONS[layer.type])
        layout.prop(layer, "enabled", text="")


class Skin(KindPanel):
    bl_label = "Skin"
    parent = Main
    kind = "SKIN"

    def draw(self, context: Context) -> None:
        if not (obj := subject(context)):
            return
        layout, skin = self.layout, obj.physbake.skin
        draw_presets(self.layout, context, self.kind)
        row = layout.row()
        row.template_list("PHYSBAKE_UL_layers", "", skin, "layers", skin, "active_layer", rows=3)
        buttons = row.column(align=True)
        buttons.operator_menu_enum("physbake.add_layer", "type", text="", icon="ADD")
        buttons.operator("physbake.remove_layer", text="", icon="REMOVE")
        if len(skin.layers) > 1:
            buttons.separator()
            for direction in ("UP", "DOWN"):
                move = buttons.operator("physbake.move_layer", text="", icon=f"TRIA_{direction}")
                move.direction = direction

        if not skin.layers:
            layout.label(text="Empty: all of it jiggles", icon="INFO")
        elif layer := _active_layer(context):
            if takes_presets(layer):
                layout.operator_menu_enum(
                    "physbake.layer_preset", "preset", text="Preset", icon="PRESET"
                )
            _draw_layer(layout, layer, advanced=False)


class PaintAndWind(KindPanel):
    bl_label = "Paint and Wind"
    bl_options = {"DEFAULT_CLOSED"}
    parent = Skin
    kind = "SKIN"

    @classmethod
    def poll(cls, context: Context) -> bool:
        layer = _active_layer(context) if super().poll(context) else None
        own = specs(LAYER_TYPES[layer.type].settings).values() if layer else ()
        return any(spec.advanced for spec in own)

    def draw(self, context: Context) -> None:
        _draw_layer(self.layout, _active_layer(context), advanced=True)


class SkinTools(KindPanel):
    bl_label = "Tools"
    bl_options = {"DEFAULT_CLOSED"}
    parent = Skin
    kind = "SKIN"

    def draw(self, context: Context) -> None:
        column = self.layout.column()
        column.operator("physbake.weights_from_depth", icon="MOD_VERTEX_WEIGHT")
        column.operator("physbake.transfer_weights", icon="MOD_DATA_TRANSFER")
        if (obj := subject(context)) and not tension_modifier(obj):
            column.operator("physbake.add_tension_map", icon="GEOMETRY_NODES")
        column.operator("physbake.add_wrinkle_material", icon="MATERIAL")


def _active_layer(context: Context) -> Struct:
    """The active skin layer, or None."""
    obj = subject(context)
    skin = obj and obj.physbake.skin
    return skin.layers[skin.active_layer] if skin and skin.active_layer < len(skin.layers) else None


def _draw_layer(layout: Layout, layer: Struct, advanced: bool) -> None:
    column = split_column(layout)
    column.active = layer.enabled
    unused = ("enabled", *(() if layer.method == "SPLINE" else _ONLY_FOR_SPLINES))
    draw_settings(column, layer, LAYER_TYPES[layer.type].settings, advanced, unused)
    if layer.type == "FLESH" and not advanced:
        layout.operator("physbake.propose_muscles", icon="MOD_ARMATURE")
    if layer.type in {"COLLIDE", "DYNAMICS", "FLESH", "CLOTH"} and not advanced:
        column.prop(layer.id_data.physbake, "colliders")
