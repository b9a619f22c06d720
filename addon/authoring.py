"""Adding kinds and layers to objects, with defaults that suit their size."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import BakeError
from ..core.geometry.weld import diagonal
from ..core.kinds import KINDS
from ..core.settings.declare import Settings, specs
from ..core.settings.jiggle import BoneSettings
from ..core.settings.skin import LAYER_TYPES
from . import arrays, bone_edits, tags
from .bpy_types import Object, Struct
from .names import unused_name
from .properties import group_of
from .read.chains import bone_lengths
from .write import bakes


def check_editable(obj: Object) -> None:
    if obj.library:
        raise BakeError(obj.name, "it is linked from another file", "Make a library override of it")


def add_kind(obj: Object, kind: str) -> None:
    group_of(obj, kind).enabled = True
    obj.physbake.version = max(obj.physbake.version, tags.FORMAT_VERSION)
    if obj.type == "ARMATURE":
        _prepare_bones(obj)
    else:
        _fit_lengths(group_of(obj, kind), KINDS[kind].settings, size_of(obj))


def remove_kind(obj: Object, kind: str) -> None:
    """The settings stay, so adding the kind again brings them back."""
    if KINDS[kind].solver:
        bakes.clear(obj)
    group_of(obj, kind).enabled = False


def add_layer(obj: Object, layer_type: str) -> Struct:
    add_kind(obj, "SKIN")
    skin, entry = obj.physbake.skin, LAYER_TYPES[layer_type]
    name = unused_name(entry.choice.label, skin.layers)  # An override tells layers apart by name.
    layer = skin.layers.add()
    layer.name, layer.type = name, layer_type
    # Layer types share properties, but not their defaults.
    for setting, spec in specs(entry.settings).items():
        if spec.size_share is None:
            setattr(layer, setting, spec.default)
    _fit_lengths(layer, entry.settings, size_of(obj))
    skin.active_layer = len(skin.layers) - 1
    return layer


def size_of(obj: Object) -> float:
    """The diagonal of a mesh, in the world's Blender units."""
    size = diagonal(arrays.positions_of(obj.data) * _world_scale(obj))
    return size if np.isfinite(size) else 0.0


def _prepare_bones(rig: Object) -> None:
    lengths = bone_lengths(rig) * _world_scale(rig).mean()
    for bone, length in zip(rig.pose.bones, lengths, strict=True):
        _fit_lengths(bone.physbake.jiggle, BoneSettings, length)
    if rig.mode == "POSE":
        bone_edits.set_with_falloff(bone_edits.selected_bones(rig), "enabled", True, 1.0)


def _world_scale(obj: Object) -> Array:
    return np.linalg.norm(arrays.transform_of(obj.matrix_world)[:3], axis=1)


def _fit_lengths(group: Struct, settings: type[Settings], size: float) -> None:
    for name, spec in specs(settings).items():
        if spec.size_share and not group.is_property_set(name):
            setattr(group, name, spec.size_share * size)
