"""Deleting the data-blocks that were made for a generated object."""

from contextlib import suppress

import bpy

from ..blender import tags
from ..blender.curves import discard
from ..blender.types import ID, Object
from .layer import Layer, layers_of
from .strips import result_actions_of

_LISTS = {
    "MESH": "meshes",
    "ARMATURE": "armatures",
    "VOLUME": "volumes",
    "NODETREE": "node_groups",
    "MATERIAL": "materials",
}


class UsedData:
    """What an object uses now, to be deleted once nothing does."""

    def __init__(self, made: Object) -> None:
        self._data = data = made.data
        self._actions = result_actions_of(made)
        trees = [each.node_group for each in made.modifiers if each.type == "NODES"]
        # In this order, since the nodes use the materials.
        helpers = dict.fromkeys([*trees, *getattr(data, "materials", ())])
        self._helpers = [each for each in helpers if tags.has_role(each, tags.FRAMES)]

    def discard(self) -> None:
        with suppress(ReferenceError):  # It went with another object.
            if self._data and not self._data.users:
                if key := getattr(self._data, "shape_keys", None):
                    for layer in layers_of(key, Layer):
                        layer.remove()
                    key.animation_data_clear()
                discard_unused(self._data)
        for action in self._actions:
            with suppress(ReferenceError):
                discard(action if tags.is_tagged(action) else None)
        for helper in self._helpers:
            with suppress(ReferenceError):
                if not helper.users:
                    cache_file = tags.details_of(helper).get("cache_file")
                    discard_unused(helper)
                    if cache_file and not cache_file.users:
                        bpy.data.batch_remove([cache_file])


def delete(made: Object) -> None:
    """With the data and the actions that were made for it."""
    with suppress(ReferenceError):  # It went with the bake that it had joined.
        parts = UsedData(made)
        bpy.data.objects.remove(made)
        parts.discard()


def discard_unused(data: ID) -> None:
    with suppress(ReferenceError):  # It went with the object that it was made for.
        getattr(bpy.data, _LISTS[data.id_type]).remove(data)
