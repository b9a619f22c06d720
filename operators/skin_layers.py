"""The operators that edit the stack of skin layers, and apply presets to it."""

from bpy.props import EnumProperty

from ..addon.blender.types import Context, Struct
from ..addon.kinds.skin import layers
from ..core.errors import BakeError
from ..core.settings.skin import LAYER_TYPES
from ..core.settings.skin_presets import JIGGLE_LAYER_PRESETS, STACK_PRESETS
from .base import Operator, active_mesh, choice_property, with_properties
from .kinds import suitable_for

_PRESETS = {preset.choice.name: preset for preset in JIGGLE_LAYER_PRESETS}
_STACKS = {preset.choice.name: preset for preset in STACK_PRESETS}


@with_properties(type=choice_property(LAYER_TYPES.values(), "Type"))
class PHYSBAKE_OT_add_layer(Operator):
    """Add a layer to the end of the active mesh's skin"""

    bl_idname = "physbake.add_layer"
    bl_label = "Add Skin Layer"

    def run(self, context: Context) -> None:
        layers.add_layer(active_mesh(context), self.type)


class PHYSBAKE_OT_remove_layer(Operator):
    """Remove the active skin layer"""

    bl_idname = "physbake.remove_layer"
    bl_label = "Remove Skin Layer"

    def run(self, context: Context) -> None:
        skin = _skin_with_active_layer(context)
        layers.remove_layer(skin.id_data, skin.active_layer)


@with_properties(
    direction=EnumProperty(
        name="Direction", items=[("UP", "Up", "Earlier", 0), ("DOWN", "Down", "Later", 1)]
    )
)
class PHYSBAKE_OT_move_layer(Operator):
    """Move the active skin layer. Each layer works on the result of those above it"""

    bl_idname = "physbake.move_layer"
    bl_label = "Move Skin Layer"

    def run(self, context: Context) -> None:
        skin = _skin_with_active_layer(context)
        place = skin.active_layer + (-1 if self.direction == "UP" else 1)
        if 0 <= place < len(skin.layers):
            layers.move_layer(skin.id_data, skin.active_layer, place)


@with_properties(preset=choice_property(JIGGLE_LAYER_PRESETS))
class PHYSBAKE_OT_layer_preset(Operator):
    """Set the active skin layer to a kind of flesh"""

    bl_idname = "physbake.layer_preset"
    bl_label = "Layer Preset"

    def run(self, context: Context) -> None:
        skin = _skin_with_active_layer(context)
        layer = skin.layers[skin.active_layer]
        if not takes_presets(layer):
            cause = f'the layer "{layer.name}" has no spring'
            raise BakeError(skin.id_data.name, cause, "Click on a Jiggle or a Dynamics layer")
        for name, value in _PRESETS[self.preset].values.items():
            setattr(layer, name, value)


@with_properties(preset=choice_property(STACK_PRESETS))
class PHYSBAKE_OT_skin_preset(Operator):
    """Replace the skin layers of the selected meshes with a whole stack for a kind of body"""

    bl_idname = "physbake.skin_preset"
    bl_label = "Skin Preset"

    def run(self, context: Context) -> None:
        meshes = suitable_for(context, "SKIN")
        for obj in meshes:
            layers.check_can_replace(obj)
        for obj in meshes:
            layers.apply_preset(obj, _STACKS[self.preset])


def takes_presets(layer: Struct) -> bool:
    return layer.type in {"JIGGLE", "DYNAMICS"}


def _skin_with_active_layer(context: Context) -> Struct:
    obj = active_mesh(context)
    if obj.physbake.skin.active_layer >= len(obj.physbake.skin.layers):
        raise BakeError(obj.name, "it has no active skin layer", "Add one, or click on one")
    return obj.physbake.skin


CLASSES = (
    PHYSBAKE_OT_add_layer,
    PHYSBAKE_OT_remove_layer,
    PHYSBAKE_OT_move_layer,
    PHYSBAKE_OT_layer_preset,
    PHYSBAKE_OT_skin_preset,
)
