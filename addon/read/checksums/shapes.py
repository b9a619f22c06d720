"""An object's data as plain values for a checksum: its mesh, curves, text, lattice or bones."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ....core.steps import run_to_end
from ...blender import arrays
from ...blender.metaballs import family_of
from ...blender.types import ID, Object, Struct
from ...write.shape_keys import baked_keys, fix_keys
from ..stack import cage_settings
from .structs import StructReader

_MAX_PYTHON_VERTICES = 30_000  # Up to here, a Python loop reads weights faster than nodes start.
_DERIVED = ("eval_time", "texspace_location", "texspace_size")  # These follow from the rest.
# Blender's attributes for edges and face corners, each with its number of components.
_TOPOLOGY = ((".edge_verts", 2), (".corner_vert", 1))


def shape_of(obj: Object, structs: StructReader) -> Iterator[Any]:
    """The values that make up the object's shape. `structs` is the reader for its data."""
    data = obj.data
    if obj.type == "MESH":
        yield arrays.positions_of(data)
        for name, width in _TOPOLOGY:
            if name in data.attributes:
                yield arrays.read(data.attributes[name].data, "value", width, dtype=np.int32)
        yield len(data.polygons)
        yield from _weights_of(obj)
        yield from _key_shapes(obj)
    elif obj.type == "CURVES":
        yield arrays.positions_of(data) if data.points else None
        yield len(data.curves), data.surface and structs.follow(data.surface)
    elif obj.type == "FONT":
        yield structs.read(data, "", skip=_DERIVED)
        yield [structs.read(each, "") for each in (*data.text_boxes, *data.body_format)]
    elif obj.type == "META":
        yield structs.read(data, "", skip=_DERIVED)
        yield [structs.read(each, each.path_from_id()) for each in data.elements]
        yield [structs.follow(each) for each in family_of(obj) if each != obj]
    elif obj.type in {"CURVE", "SURFACE"}:
        yield structs.read(data, "", skip=_DERIVED)
        for spline in data.splines if not data.animation_data else ():
            yield structs.read(spline, "")
            yield arrays.read(spline.points, "co", 4)
            for name in ("co", "handle_left", "handle_right"):
                yield arrays.read(spline.bezier_points, name, 3)
        yield from _key_shapes(obj)
    elif obj.type == "LATTICE":
        yield arrays.read(data.points, "co_deform", 3)
        yield from _key_shapes(obj)
    elif obj.type == "ARMATURE":
        yield data.pose_position
        yield arrays.read(data.bones, "matrix_local", 16)
        yield arrays.read(data.bones, "tail_local", 3)
        for bone in data.bones:
            yield bone.parent and bone.parent.name, structs.read(bone, bone.path_from_id())


def attributes_of(obj: Object, names: list[str]) -> Iterator[Any]:
    """The values of some attributes. If a modifier must make one, it may use any of the others."""
    if not names:
        return
    attributes = obj.data.attributes
    if not all(name in attributes for name in names):
        names = sorted(each.name for each in attributes if not each.name.startswith("."))
    for each in (attributes[name] for name in names):
        if each.data_type in arrays.ATTRIBUTE_TYPES:
            field, width, dtype = arrays.ATTRIBUTE_TYPES[each.data_type]
            yield each.domain
            yield arrays.read(each.data, field, width, dtype=dtype)


def own_keys(obj: Object) -> list[Struct]:
    """The artist's shape keys, without the Basis, those of a bake, and fixes."""
    key: ID = getattr(obj.data, "shape_keys", None)
    baked = {*baked_keys(obj), *fix_keys(obj)} if key and obj.type == "MESH" else set()
    # A fix that is the Rest Shape does change the motion.
    baked -= {key.key_blocks.get(getattr(cage_settings(obj), "rest_key", ""))} if key else set()
    return [block for block in key.key_blocks[1:] if block not in baked] if key else []


def _key_shapes(obj: Object) -> Iterator[Any]:
    for block in own_keys(obj):
        for each in (block, block.relative_key):
            yield arrays.read(each.points if obj.type == "MESH" else each.data, "co", 3)


def _weights_of(obj: Object) -> Iterator[Any]:
    if not obj.vertex_groups:
        return
    if len(obj.data.vertices) <= _MAX_PYTHON_VERTICES:
        yield from arrays.weights_of(obj.data)
        return
    from ..weights import read_weights

    names = obj.vertex_groups.keys()
    for pair in run_to_end(read_weights(bpy.context.scene, obj.data, names)).values():
        yield from pair
