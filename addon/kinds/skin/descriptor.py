"""The descriptor of skin."""

from typing import Any

from bpy import props

from ....core.settings.declare import specs
from ....core.settings.skin import LAYER_TYPES, CollideSettings
from ...blender.property_groups import (
    OVERRIDABLE,
    assignments,
    copy_group,
    declared,
    enum_items,
    list_of,
    new_group,
    property_of,
)
from ...blender.types import Context, Object, Struct
from ...descriptor import KindClasses, Trait
from ..mesh import MeshKind
from . import layers


class SkinKind(MeshKind):
    name, icon, presets = "SKIN", "MOD_SMOOTH", ("Body Type", "skin_preset")
    traits = Trait.SECONDARY | Trait.SHARES_SEAMS

    def classes(self) -> KindClasses:
        from .reader import SkinReader

        return self.mesh_parts(SkinReader)

    def properties(self) -> dict[str, Any]:
        """The stack of layers. One property group has the settings of all the layer types."""
        types = enum_items(entry.choice for entry in LAYER_TYPES.values())
        members = {
            "name": props.StringProperty(name="Name", override=OVERRIDABLE),
            "type": props.EnumProperty(
                name="Type", items=types, options=set(), override=OVERRIDABLE
            ),
        }
        # Where layer types share a setting, the property has the first type's default.
        for entry in LAYER_TYPES.values():
            own = declared(entry.settings)
            # Checksums depend on the properties' order, so those of newer types come last.
            if entry.is_new:
                members |= {name: each for name, each in own.items() if name not in members}
            else:
                members = own | members
        members["muscles"] = property_of(specs(CollideSettings)["muscles"], update=_hide_muscles)
        layer = new_group("layer", members)
        return {
            "layers": list_of(layer),
            "active_layer": props.IntProperty(
                name="Active Layer", min=0, options=set(), override=OVERRIDABLE
            ),
        }

    def after_button(self, obj: Object) -> None:
        """Add a first layer, so that the panel has settings to show. A script adds its own."""
        if not obj.physbake.skin.layers:
            layers.add_layer(obj, "JIGGLE")

    def measured_meshes(self, obj: Object) -> list[Object]:
        from ...read.flesh import meshes_skinned_to
        from ...read.stack import deforming_rig

        rig = deforming_rig(obj) if layers.needs_tissues(obj) else None
        scenes = obj.users_scene[:1] if rig else ()
        return [mesh for scene in scenes for mesh in meshes_skinned_to(rig, scene) if mesh != obj]

    def check_can_receive(self, target: Object) -> None:
        layers.check_can_replace(target)

    def copy_settings(self, source: Object, target: Object) -> None:
        for index in reversed(range(len(target.physbake.skin.layers))):
            layers.remove_layer(target, index)
        for layer in source.physbake.skin.layers:
            twin = layers.add_layer(target, layer.type)
            twin.name = layer.name
            copy_group(layer, twin, LAYER_TYPES[layer.type].settings)

    def preset_lines(self, obj: Object) -> list[str]:
        lines = ["layers = bpy.context.object.physbake.skin.layers"]
        lines.append("for _ in range(len(layers)):\n    bpy.ops.physbake.remove_layer()")
        for layer in obj.physbake.skin.layers:
            lines += [f"bpy.ops.physbake.add_layer(type={layer.type!r})", "settings = layers[-1]"]
            lines += assignments(layer, LAYER_TYPES[layer.type].settings)
        return lines

    def tools(self, context: Context) -> list[tuple[str, str]]:
        return (
            [("add_muscle", "META_ELLIPSOID"), ("propose_muscles", "MOD_ARMATURE")]
            if context.mode == "POSE"
            else []
        )


def _hide_muscles(layer: Struct, context: Context) -> None:
    if layer.muscles:
        layers.hide_from_renders(layer.muscles, layer.id_data)
