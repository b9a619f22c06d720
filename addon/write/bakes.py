"""The bakes that are in a scene: finding, muting and removing them."""

from collections.abc import Container, Iterable

from ...core.errors import BakeError
from .. import tags
from ..bpy_types import Object, Scene
from .bake import Bake
from .followers import FOLLOWER, PoseBake
from .generated import GeneratedBake, results_of, source_of
from .layer import Layer, check_not_tweaking, layers_of
from .shape_keys import ShapeBake


def bakes_of(obj: Object) -> list[Bake]:
    if obj.library or source_of(obj):
        return []
    found: list[Bake] = [*layers_of(obj, PoseBake)]
    if obj.type == "MESH":
        if not obj.data.library:
            found += (ShapeBake(obj, layer) for layer in layers_of(obj.data.shape_keys, Layer))
        found += map(GeneratedBake, results_of(obj))
    return found


def result_of(obj: Object) -> Object | None:
    return next(iter(results_of(obj)), None)


def with_sources(objects: Iterable[Object]) -> list[Object]:
    """The artist's own objects: a result is replaced by its source, and followers are left out."""
    theirs = (obj for obj in objects if not tags.has_role(obj, FOLLOWER))
    return list(dict.fromkeys(source_of(obj) or obj for obj in theirs))


def check_can_change(objects: Iterable[Object], baked: Container[Object] = ()) -> None:
    """Refuse, before any is touched, if the bakes on these, or new ones on `baked`, are locked."""
    for obj in objects:
        if obj.mode == "EDIT":
            raise BakeError(obj.name, "it is in Edit Mode", "Leave Edit Mode first")
        if obj in baked or bakes_of(obj):
            check_not_tweaking(obj)
            check_not_tweaking(getattr(obj.data, "shape_keys", None))


def set_muted(obj: Object, mute: bool) -> None:
    for bake in bakes_of(obj):
        (bake.mute if mute else bake.unmute)()


def remove_all(bakes: Iterable[Bake]) -> None:
    for bake in bakes:
        bake.remove()


def clear(obj: Object) -> bool:
    """Returns whether there was a bake."""
    bakes = bakes_of(obj)
    remove_all(bakes)
    if bakes and obj.physbake.mute:
        obj.physbake.mute = False
    return bool(bakes)


def refresh(scene: Scene) -> None:
    """Play the animation again on the current frame, over whatever values were left behind."""
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
