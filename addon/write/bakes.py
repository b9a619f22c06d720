"""Finding the bakes on objects, checking that they can be changed, and muting them.

The add-on keeps no list of bakes, which undo, Append and duplicating would put out of step. They
are found anew from the tags on actions, node groups and objects.
"""

from collections.abc import Container, Iterable

from ...core.errors import BakeError
from ..blender import tags
from ..blender.curves import discarding_together
from ..blender.settings import is_simulated
from ..blender.transaction import Transaction
from ..blender.types import Object, Scene
from ..descriptor import Descriptor, Trait, descriptors_of
from ..read.context import BakeContext
from .bake import Bake, ModifierBake
from .followers import FOLLOWER, PoseBake
from .generated import earlier_results, generated_bakes, source_of
from .layer import NlaLayer, check_not_tweaking, layers_of
from .played import played_bakes
from .shape_keys import ShapeBake

# A cause and a remedy.
FROM_A_LIBRARY = (
    "it has a bake from its library, which an override cannot take off",
    "Clear it in that file, or make the object local",
)


def bakes_of(obj: Object) -> list[Bake]:
    return bakes_on([obj])


def bakes_on(objects: Iterable[Object]) -> list[Bake]:
    return [bake for _, bake in bakes_by_object(objects)]


def holders_for(obj: Object) -> list[Object]:
    """The other objects on which a part of this one's bake is stored."""
    return [
        *(other for each in _tying(obj) for other in each.bake_holders(obj)),
        *_keyed_carriers(obj),
    ]


def bakes_by_object(objects: Iterable[Object]) -> list[tuple[Object, Bake]]:
    """Each bake with the object that it is on. Shape keys on a shared mesh are listed once."""
    pairs, meshes = [], set()
    for obj in dict.fromkeys(each for own in objects for each in (own, *holders_for(own))):
        if not (is_locked(obj) or tags.has_role(obj, tags.RESULT)):
            has_keys = obj.type == "MESH" and not obj.data.library and obj.data not in meshes
            meshes.add(obj.data)
            pairs += [(obj, bake) for bake in _bakes_in(obj, has_keys)]
    return pairs


def _bakes_in(obj: Object, has_keys: bool) -> list[Bake]:
    found: list[Bake] = [*layers_of(obj, PoseBake)]
    if has_keys:
        found += (ShapeBake(obj, layer) for layer in layers_of(obj.data.shape_keys, NlaLayer))
    found += (ModifierBake(each) for each in obj.modifiers if tags.is_bake_modifier(each))
    found += played_bakes(obj)
    found += generated_bakes(obj) if tags.has_settings(obj) else ()
    return found


def has_library_bake(obj: Object) -> bool:
    """Whether the object overrides a baked one. Blender restores that bake on every load."""
    original = obj.override_library and obj.override_library.reference
    return bool(original and _bakes_in(original, original.type == "MESH"))


def is_locked(obj: Object) -> bool:
    """Whether the object's bakes belong to a library, and so cannot be changed."""
    return obj.library is not None or has_library_bake(obj)


def dependants_of(obj: Object) -> list[Object]:
    """The other objects that this one's bake moves."""
    return [other for each in _tying(obj) for other in each.dependants(obj)]


def _tying(obj: Object) -> list[Descriptor]:
    return descriptors_of(obj, Trait.TIES_OBJECTS)


def carriers_of(obj: Object) -> list[Object]:
    """The objects whose animation moves this one: parents, rigs, a surface and attachments."""
    found = [obj, *(other for each in _tying(obj) for other in each.carriers(obj))]
    for each in found:
        rigs = (modifier.object for modifier in each.modifiers if modifier.type == "ARMATURE")
        nearest = (each.parent, *rigs, each.data.surface if each.type == "CURVES" else None)
        found += [other for other in dict.fromkeys(nearest) if other and other not in found]
    return found[1:]


def serving_layer(obj: Object, context: BakeContext, transaction: Transaction) -> PoseBake:
    """A muted layer to write on, for an object that is keyed for the sake of what it carries."""
    bake = PoseBake.to_write_on(obj, context, transaction)
    bake.fade(context.fade_frames)
    bake.details["serves"] = not is_simulated(obj)
    return bake


def _keyed_carriers(obj: Object) -> list[Object]:
    """The object's carriers that have a layer only for the sake of what they carry."""
    carriers = carriers_of(obj) if tags.has_settings(obj) else []
    layers = {each: layers_of(each, NlaLayer) for each in carriers}
    return [each for each in carriers if any(layer.details.get("serves") for layer in layers[each])]


def with_sources(objects: Iterable[Object]) -> list[Object]:
    """The artist's own objects: a result is replaced by its source, and followers are left out."""
    theirs = (obj for obj in objects if not tags.has_role(obj, FOLLOWER))
    return list(dict.fromkeys(source_of(obj) or obj for obj in theirs))


def check_can_change(objects: Iterable[Object], baked: Container[Object] = ()) -> None:
    """Raise a BakeError if Edit Mode or the NLA's Tweak Mode would prevent changing bakes.

    baked: the objects that are about to get a bake, whether or not they have one now.
    """
    for obj in objects:
        if obj.mode == "EDIT":
            raise BakeError(obj.name, "it is in Edit Mode", "Leave Edit Mode first")
        if obj in baked or bakes_of(obj):
            results = earlier_results(obj)
            for each in (obj, *results, *filter(None, (each.find_armature() for each in results))):
                check_not_tweaking(each)
                check_not_tweaking(getattr(each.data, "shape_keys", None))


def set_muted(obj: Object, mute: bool) -> None:
    for bake in bakes_of(obj):
        (bake.mute if mute else bake.unmute)()


def set_aside(bakes: Iterable[Bake], transaction: Transaction) -> None:
    with discarding_together():
        for bake in bakes:
            bake.set_aside(transaction)


def refresh(scene: Scene) -> None:
    """Evaluate the animation on the current frame again, over any values that were left behind."""
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
