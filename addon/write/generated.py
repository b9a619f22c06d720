"""An object of ours that shows a bake in place of one that cannot show it itself."""

from contextlib import suppress

import bpy

from .. import tags
from ..bpy_types import ID, Object, Scene, Struct
from ..transaction import Transaction
from .bake import Bake
from .curves import discard
from .layer import Layer, layers_of
from .strips import actions_with_role

RESULT = "result"
_SHOWN = -1  # As `physbake.replaced`: no result stands in for the object.
_LISTS = {
    "MESH": "meshes",
    "ARMATURE": "armatures",
    "VOLUME": "volumes",
    "NODETREE": "node_groups",
    "MATERIAL": "materials",
}


def source_of(obj: Object) -> Object | None:
    """The object whose bake this one shows. A copy of a result has none: it is the artist's."""
    source = tags.details_of(obj).get("source") if tags.has_role(obj, RESULT) else None
    return source if source and source.physbake.result == obj else None


def generated_bakes(obj: Object) -> list["GeneratedBake"]:
    result = obj.physbake.result
    if result and source_of(result) == obj:
        return [GeneratedBake(obj, result)]
    # The result was deleted, or this is a copy of its source. It may still be hidden.
    return [GeneratedBake(obj, None)] if result or obj.physbake.replaced != _SHOWN else []


def collection_beside(obj: Object, scene: Scene) -> Struct:
    """A collection of this scene that can take a new object, the object's own if possible."""
    within = {scene.collection, *scene.collection.children_recursive}
    for collection in obj.users_collection:
        if collection in within and not (collection.library or collection.override_library):
            return collection
    return scene.collection


class GeneratedBake(Bake):
    def __init__(self, source: Object, result: Object | None) -> None:
        self._source = source
        self._result = result

    @classmethod
    def adopt(cls, source: Object, result: Object, transaction: Transaction) -> "GeneratedBake":
        """Make a new object the source's result. It starts muted."""
        tags.tag(result, RESULT, source=source)
        result.hide_viewport = result.hide_render = True
        result.physbake.result = None
        transaction.on_failure(setattr, source.physbake, "result", source.physbake.result)
        source.physbake.result = result
        bake = cls(source, result)
        transaction.on_failure(bake.remove)
        return bake

    @property
    def muted(self) -> bool:
        return self._source.physbake.replaced == _SHOWN

    def mute(self) -> None:
        if not self.muted:
            _swap(self._result, self._source, self._source.physbake.replaced)
            self._source.physbake.replaced = _SHOWN

    def unmute(self) -> None:
        if self.muted and self._result:
            source = self._source
            source.physbake.replaced = source.hide_viewport + 2 * source.hide_render
            _swap(source, self._result, source.physbake.replaced)

    def remove(self) -> None:
        settings = self._source.physbake
        # Unless a new result has taken over already.
        if settings.result in {None, self._result} or source_of(settings.result) != self._source:
            self.mute()
            settings.result = None
        if self._result is None:
            return
        for child in self._result.children:
            offset, how, bone = (
                child.matrix_parent_inverse.copy(),
                child.parent_type,
                child.parent_bone,
            )
            child.parent = settings.result or self._source
            if child.parent.pose:
                child.parent_type, child.parent_bone = how, bone
            child.matrix_parent_inverse = offset
        rig = tags.details_of(self._result).get("rig")
        if self._result.pose and settings.result and settings.result.type == "ARMATURE":
            _hand_over(self._result, settings.result)
        delete(self._result)
        if rig and not any(each.find_armature() == rig for each in rig.children):
            delete(rig)


def delete(made: Object) -> None:
    """With the data and the actions that were made for it."""
    try:
        data = made.data
    except ReferenceError:  # It went with the bake that it had joined.
        return
    key = getattr(data, "shape_keys", None)
    actions = {*actions_with_role(made, RESULT), *actions_with_role(key, RESULT)}
    trees = [each.node_group for each in made.modifiers if each.type == "NODES"]
    helpers = [*trees, *getattr(data, "materials", ())]
    bpy.data.objects.remove(made)
    if data and data.users == 0:
        for layer in layers_of(key, Layer):
            layer.remove()
        if key:
            key.animation_data_clear()
        discard_unused(data)
    for action in actions:
        discard(action)
    for each in dict.fromkeys(helpers):  # In order, since the nodes use the materials.
        if tags.has_role(each, tags.FRAMES) and not each.users:
            discard_unused(each)


def discard_unused(data: ID) -> None:
    with suppress(ReferenceError):  # It went with the object that it was made for.
        getattr(bpy.data, _LISTS[data.id_type]).remove(data)


def _hand_over(old: Object, new: Object) -> None:
    """What the artist has bound to a rope's bones stays bound through the next bake."""
    for collection in old.users_collection:
        collection.objects.unlink(old)
    old.user_remap(new)


def _swap(leaving: Object | None, coming: Object, hidden: int) -> None:
    """One object takes the other's place in the viewport, the render and the selection."""
    layer = bpy.context.view_layer
    coming.hide_viewport, coming.hide_render = bool(hidden & 1), bool(hidden & 2)
    if leaving is None:
        return
    with suppress(RuntimeError):  # They are not in this view layer.
        coming.hide_set(leaving.hide_get())
        coming.select_set(leaving.select_get())
        if layer.objects.active == leaving:
            layer.objects.active = coming
    leaving.hide_viewport = leaving.hide_render = True
