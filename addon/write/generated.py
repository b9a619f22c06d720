"""An object of ours that shows a bake in place of a mesh that cannot take shape keys."""

from contextlib import suppress

import bpy

from .. import tags
from ..bpy_types import Object, Scene, Struct
from .bake import Bake
from .layer import Layer, layers_of

_ROLE = "result"


def source_of(obj: Object) -> Object | None:
    """The object whose bake this one shows."""
    return tags.details_of(obj).get("source") if tags.has_role(obj, _ROLE) else None


def results_of(obj: Object) -> list[Object]:
    # A result holds a reference to its source, so most objects can be ruled out at once.
    if obj.users <= 1:
        return []
    return [each for each in bpy.data.objects if source_of(each) == obj and not each.library]


def collection_beside(obj: Object, scene: Scene) -> Struct:
    """A collection of this scene that can take a new object, the object's own if possible."""
    within = {scene.collection, *scene.collection.children_recursive}
    for collection in obj.users_collection:
        if collection in within and not (collection.library or collection.override_library):
            return collection
    return scene.collection


class GeneratedBake(Bake):
    def __init__(self, result: Object) -> None:
        self._result = result
        self._source = tags.details_of(result)["source"]

    @classmethod
    def adopt(cls, result: Object, source: Object) -> "GeneratedBake":
        """Tag a new result. It starts muted."""
        tags.tag(result, _ROLE, source=source)
        result.hide_viewport = result.hide_render = True
        return cls(result)

    @property
    def muted(self) -> bool:
        return "hidden" not in tags.details_of(self._result)

    def mute(self) -> None:
        if not self.muted:
            hidden = tags.details_of(self._result).pop("hidden")
            _swap(self._result, self._source, list(hidden))

    def unmute(self) -> None:
        if self.muted:
            source = self._source
            hidden = [int(source.hide_viewport), int(source.hide_render)]
            tags.details_of(self._result)["hidden"] = hidden
            _swap(source, self._result, hidden)

    def remove(self) -> None:
        self.mute()
        mesh = self._result.data
        bpy.data.objects.remove(self._result)
        if mesh.users == 0:
            for layer in layers_of(mesh.shape_keys, Layer):
                layer.remove()
            bpy.data.meshes.remove(mesh)


def _swap(leaving: Object, coming: Object, hidden: list[int]) -> None:
    """One object takes the other's place in the viewport, the render and the selection."""
    selected = active = False
    layer = bpy.context.view_layer
    with suppress(RuntimeError):  # It is not in this view layer.
        selected, active = leaving.select_get(), layer.objects.active == leaving
    leaving.hide_viewport = leaving.hide_render = True
    coming.hide_viewport, coming.hide_render = map(bool, hidden)
    with suppress(RuntimeError):
        coming.select_set(selected)
        if active:
            layer.objects.active = coming
