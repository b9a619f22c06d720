"""Adding, removing and reordering skin layers, and applying presets to the whole stack."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ....core.errors import BakeError
from ....core.geometry.transforms import transform_points
from ....core.geometry.weld import diagonal
from ....core.settings.declare import Unit, specs
from ....core.settings.skin import LAYER_TYPES
from ....core.settings.skin_presets import StackPreset
from ... import authoring
from ...blender import arrays, tags
from ...blender.animation import all_curves
from ...blender.names import unused_name
from ...blender.types import Object, Struct
from ...read import stack

_LAYER_PATH = re.compile(r"(physbake\.skin\.layers\[)(\d+)(\].*)")
_LINKED = "this layer belongs to the linked file"


def add_layer(obj: Object, layer_type: str, **values: Any) -> Struct:
    """Append a layer. `values` replace its defaults, with lengths as fractions of the character."""
    authoring.add_kind(obj, "SKIN")
    skin, entry = obj.physbake.skin, LAYER_TYPES[layer_type]
    # A library override matches layers by name.
    name = unused_name(entry.choice.label, skin.layers)
    layer = skin.layers.add()
    layer.name, layer.type = name, layer_type
    # Layer types share properties, but not their defaults.
    for setting, spec in specs(entry.settings).items():
        if spec.unit is not Unit.COLLECTION:
            value = values.get(setting, spec.default)
            if spec.size_ratio:
                unit = (
                    1.0
                    if spec.unit is Unit.LENGTH
                    else bpy.context.scene.unit_settings.scale_length
                )
                value *= unit * character_size(obj)
            setattr(layer, setting, value)
    skin.active_layer = len(skin.layers) - 1
    return layer


def remove_layer(obj: Object, index: int) -> None:
    skin = obj.physbake.skin
    order = [place for place in range(len(skin.layers)) if place != index]
    try:
        skin.layers.remove(index)
    except TypeError:
        raise BakeError(obj.name, _LINKED, "Switch it off instead") from None
    _renumber_keys(obj, order)
    skin.active_layer = min(skin.active_layer, len(skin.layers) - 1)


def move_layer(obj: Object, index: int, place: int) -> None:
    skin = obj.physbake.skin
    order = list(range(len(skin.layers)))
    order.insert(place, order.pop(index))
    try:
        skin.layers.move(index, place)
    except TypeError:
        raise BakeError(obj.name, _LINKED, "Move it there") from None
    _renumber_keys(obj, order)
    skin.active_layer = place


def needs_tissues(obj: Object) -> bool:
    """Whether any of its layers tells a skull from a belly."""
    return any(
        layer.type == "FLESH"
        or (not layer.holds_back if layer.type == "UNTANGLE" else layer.spares_bones)
        for layer in obj.physbake.skin.layers
        if layer.enabled
    )


def check_can_replace(obj: Object) -> None:
    reference = obj.override_library and obj.override_library.reference
    if reference and tags.has_settings(reference) and reference.physbake.skin.layers:
        raise BakeError(obj.name, "its layers belong to the linked file", "Use the preset there")


def apply_preset(obj: Object, preset: StackPreset) -> None:
    """Replace the stack, but keep the muscles, pushers and vertex groups that were chosen."""
    layers = obj.physbake.skin.layers
    kept: dict[str, dict[str, Any]] = defaultdict(dict)
    for layer in reversed(layers):
        kept["DYNAMICS" if layer.type == "JIGGLE" else layer.type] |= _references(layer)
        if layer.type == "FLESH" and layer.muscles:
            kept["COLLIDE"].setdefault("muscles", layer.muscles)
    for index in reversed(range(len(layers))):
        remove_layer(obj, index)
    for layer_type, values in preset.layers.items():
        if layer_type != "SKINNING" or stack.deforming_rig(obj):
            layer = add_layer(obj, layer_type, **values)
            for setting, value in kept[layer_type].items():
                setattr(layer, setting, value)


def _references(layer: Struct) -> dict[str, Any]:
    """The collections and vertex groups that a layer has chosen, by setting."""
    return {
        name: getattr(layer, name)
        for name, spec in specs(LAYER_TYPES[layer.type].settings).items()
        if spec.unit in {Unit.COLLECTION, Unit.VERTEX_GROUP} and getattr(layer, name)
    }


def _renumber_keys(obj: Object, order: Sequence[int]) -> None:
    """Update the F-curves, whose paths name a layer by index, and delete those of removed layers.

    order: the old index of each layer that remains.
    """
    for curves, curve in all_curves(obj):
        if match := _LAYER_PATH.fullmatch(curve.data_path):
            if int(match[2]) in order:
                curve.data_path = f"{match[1]}{order.index(int(match[2]))}{match[3]}"
            else:
                curves.remove(curve)


def character_size(obj: Object) -> float:
    """The diagonal, at rest and in Blender units, of all the meshes on the object's rig."""
    bpy.context.view_layer.update()  # A script may have scaled it without updating.
    rig = stack.deforming_rig(obj)
    meshes = [
        each for each in bpy.context.scene.objects if rig and stack.deforming_rig(each) == rig
    ]
    points = [
        transform_points(arrays.transform_of(each.matrix_world), arrays.positions_of(each.data))
        for each in {obj, *meshes}
        if each.type == "MESH"
    ]
    size = diagonal(np.concatenate(points))
    return size if np.isfinite(size) and size > 0.0 else 1.0


def hide_from_renders(muscles: Struct, skin: Object) -> None:
    """Hide a collection of muscles, unless it contains the skin too, as after a wrong click."""
    objects = list(muscles.all_objects)
    if skin not in objects:
        for each in (muscles, *(obj for obj in objects if obj.type == "MESH")):
            if not each.library:
                each.hide_render = True
