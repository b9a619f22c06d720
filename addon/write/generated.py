"""Results: generated objects that show a bake in place of a source that cannot show it itself.

The source is hidden while its result is shown. The next bake goes into the same result, so that the
artist's edits and pointers to it remain. Clear deletes a result, unless the artist has edited it or
something points at it. It is then parked: hidden and without its bake, until the next one.
"""

from collections.abc import Iterator
from contextlib import suppress

import bpy

from ..blender import tags
from ..blender.transaction import Transaction
from ..blender.types import ID, Object, Scene, Struct
from . import baselines, result_baselines
from .bake import Bake
from .deletion import delete
from .merge import can_take_fixes, merge_result, park
from .strips import result_actions_of

_SHOWN = -1  # The value of `physbake.replaced` while no result stands in for the source.
# Otherwise it holds the source's own visibility, in these bits.
_FLAGS = {"hide_viewport": 1, "hide_render": 2}
# The types of ID that use an object just by containing or displaying it.
_NO_POINTERS = {"COLLECTION", "SCENE", "SCREEN", "WORKSPACE", "WINDOWMANAGER"}


def source_of(obj: Object) -> Object | None:
    """The object whose bake this one shows. A copy of a result has none: it is the artist's."""
    source = _made_for(obj)
    return source if source and source.physbake.result == obj else None


def result_name(source: Object) -> str:
    """The name of the object that will show the source's next bake."""
    last = next(iter(earlier_results(source)), None)
    return last.name if last and baselines.is_renamed(last) else f"{source.name} physbake"


def earlier_results(source: Object) -> list[Object]:
    """The result that shows the source's last bake, and the one that is parked, if they exist."""
    found = (source.physbake.result, source.physbake.parked) if tags.has_settings(source) else ()
    return [each for each in found if _made_for(each) == source]


def generated_bakes(obj: Object) -> list["GeneratedBake"]:
    result = obj.physbake.result
    if result and source_of(result) == obj:
        return [GeneratedBake(obj, result)]
    # The result was deleted, or this object is a copy of a source. It may still need unhiding.
    return [GeneratedBake(obj, None)] if result or obj.physbake.replaced != _SHOWN else []


def collection_beside(obj: Object, scene: Scene) -> Struct:
    """A collection of the scene that can take a new object, if possible one that has `obj`."""
    within = {scene.collection, *scene.collection.children_recursive}
    for collection in obj.users_collection:
        if collection in within and not (collection.library or collection.override_library):
            return collection
    return scene.collection


class GeneratedBake(Bake):
    """A bake on a result. Muting it hides the result and shows the source again."""

    def __init__(self, source: Object, result: Object | None) -> None:
        self._source = source
        self._result = result
        self._rig: Object | None = None
        self._must_stay = self._has_edited_content = False

    @classmethod
    def adopt(cls, source: Object, result: Object, transaction: Transaction) -> "GeneratedBake":
        """Make a new object the source's result, and return its bake, muted."""
        tags.tag(result, tags.RESULT, source=source)
        result.hide_viewport = result.hide_render = True
        result.physbake.result = result.physbake.parked = None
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
            hidden = self._source.physbake.replaced
            if self._result:
                _note_visibility(self._result, hidden)
            _swap(self._result, self._source, hidden)
            self._source.physbake.replaced = _SHOWN

    def unmute(self) -> None:
        if self.muted and self._result:
            source = self._source
            hidden = sum(bit for name, bit in _FLAGS.items() if getattr(source, name))
            source.physbake.replaced = hidden
            _swap(source, self._result, hidden)
            _apply_visibility(self._result)

    def record_baseline(self) -> None:
        for made in filter(None, (self._result, _rig_of(self._result))):
            result_baselines.record_baseline(made)
            shape_actions = (bake.action for bake in result_baselines.shape_bakes_of(made))
            for each in (made, *result_actions_of(made), *shape_actions):
                baselines.record_name(each)

    def remove(self) -> None:
        self._release_source()
        if result := self._result:
            rig, place = _rig_of(result), result.matrix_parent_inverse @ result.matrix_basis
            for child in filter(_can_move_to_source, result.children):
                offset, child.parent = place @ child.matrix_parent_inverse, self._source
                child.matrix_parent_inverse = offset
            delete(result)
            if rig and not _meshes_on(rig):
                delete(rig)

    def detect_edits(self, transaction: Transaction) -> None:
        if (result := self._result) is None:
            return
        rig = _rig_of(result)
        # If the artist's copy of the mesh is bound to the rig, the rig stays as it is for that
        # copy.
        self._rig = None if not rig or any(map(_is_copy, _meshes_on(rig))) else rig
        family = list(filter(None, (result, self._rig)))
        if not self.muted and source_of(result):
            _note_visibility(result, self._source.physbake.replaced)
        if self._rig and source_of(result):
            _note_visibility(self._rig, 0)
        self._has_edited_content = any(map(result_baselines.has_edited_content, family))
        self._must_stay = any(map(result_baselines.is_edited, family)) or _is_pointed_at(family)

    def keep(self) -> str:
        return f'in the hidden object "{_kept_copy_of(self._result).name}"'

    def retire(self, transaction: Transaction) -> Iterator[str]:
        """Merge the source's new result into this one. Without one, park or delete this one."""
        # `exchange_results` may have given the result another source.
        self._source = _made_for(self._result) or self._source
        has_successor = self._release_source()
        if (result := self._result) is None:
            return
        if self.keep_reason:
            yield f"its last bake is kept {self.keep()}, because {self.keep_reason}"
        # The artist deleted it, and only the source's pointer kept it.
        if not result.users_collection:
            self.remove()
        elif has_successor and self._source.physbake.result.type == result.type:
            yield from self._merge_new_result(transaction)
        elif self._must_stay:
            for each in filter(None, (result, self._rig)):
                yield from park(each, transaction)
            self._source.physbake.parked = result
            why = "you edited it or something points at it"
            yield f'"{result.name}" is kept, hidden and without its bake, because {why}'
        else:
            self.remove()

    def _merge_new_result(self, transaction: Transaction) -> Iterator[str]:
        """Move the source's new bake into this result, and delete the new object."""
        old, new = self._result, self._source.physbake.result
        old_rig, new_rig = self._rig, _rig_of(new)
        assert old
        if (self._has_edited_content or not can_take_fixes(old, new)) and not self.keep_reason:
            yield f'your edits to the mesh or bones of "{old.name}" are kept {self.keep()}'
        # A rig with a baseline has been merged already, for another mesh on it.
        if old_rig and new_rig and not result_baselines.has_baseline(new_rig):
            yield from merge_result(old_rig, new_rig, transaction)
            old_rig.hide_viewport = old_rig.hide_render = False
            _apply_visibility(old_rig)
        _swap(new, old, self._source.physbake.replaced)
        yield from merge_result(old, new, transaction)
        _apply_visibility(old)
        if old_rig and not _meshes_on(old_rig):
            delete(old_rig)

    def _release_source(self) -> bool:
        """Show the source again, unless it has a new result. Returns whether it has one."""
        result = self._source.physbake.result
        if result not in {None, self._result} and source_of(result) == self._source:
            return True
        self.mute()
        self._source.physbake.result = None
        return False


def unpark(source: Object, transaction: Transaction) -> Iterator[str]:
    """Move the source's new bake into its parked result, if that is of the same type."""
    result, parked = source.physbake.result, source.physbake.parked
    is_pair = _made_for(parked) == _made_for(result) == source
    if is_pair and parked.type == result.type and parked.users_collection:
        bake = GeneratedBake(source, parked)
        bake.detect_edits(transaction)
        source.physbake.parked = None
        yield from bake._merge_new_result(transaction)


def exchange_results(first: Object, second: Object, transaction: Transaction) -> None:
    """Make the next bake of each source go into the other's last result. Both must be set aside."""
    for source, other in ((first, second), (second, first)):
        if _made_for(result := source.physbake.result) == source:
            transaction.on_failure(tags.details_of(result).__setitem__, "source", source)
            tags.details_of(result)["source"] = other


def _made_for(obj: Object | None) -> Object | None:
    """The source that a result, or a copy of one, was made for."""
    return tags.details_of(obj).get("source") if tags.has_role(obj, tags.RESULT) else None


def _rig_of(result: Object | None) -> Object | None:
    """The armature that was generated for a result. That has no source of its own."""
    return tags.details_of(result).get("rig") if result else None


def _meshes_on(rig: Object) -> list[Object]:
    return [each for each in rig.children if each.find_armature() == rig]


def _is_copy(obj: Object) -> bool:
    """Whether the artist has duplicated this object from a result."""
    source = _made_for(obj)
    return source is not None and obj not in earlier_results(source)


def _can_move_to_source(child: Object) -> bool:
    """Whether a result's child would move just the same as a child of the result's source."""
    is_plain = child.parent_type == "OBJECT" and not (child.constraints or child.modifiers)
    source = _made_for(child.parent)
    return is_plain and source is not None and child.parent.parent == source


def _is_pointed_at(family: list[Object]) -> bool:
    """Whether anything of the artist's points at one of these objects."""

    def is_theirs(user: ID) -> bool:
        if user.id_type != "OBJECT":
            return user.id_type not in _NO_POINTERS
        if tags.has_role(user, tags.RESULT):
            return _is_copy(user)
        if user.parent in family and _can_move_to_source(user):
            return False
        return not (tags.has_settings(user) and user.physbake.result in family)

    users = bpy.data.user_map(subset=family).values()
    return any(is_theirs(user) for each in users for user in each)


def _kept_copy_of(result: Object) -> Object:
    """A hidden copy of a result and its rig, with data of its own, that belongs to no bake."""
    copy, rig = result.copy(), _rig_of(result)
    copy.name, copy.data = f"{result.name} kept", result.data.copy()
    copy.hide_viewport = copy.hide_render = True
    tags.tag(copy, tags.RESULT)
    for collection in result.users_collection or [bpy.context.scene.collection]:
        collection.objects.link(copy)
    if rig:
        offset, copy.parent = copy.matrix_parent_inverse.copy(), _kept_copy_of(rig)
        copy.matrix_parent_inverse = offset
        for modifier in copy.modifiers:
            if modifier.type == "ARMATURE" and modifier.object == rig:
                modifier.object = copy.parent
    return copy


def _note_visibility(result: Object, hidden: int) -> None:
    """Record the result's visibility flags that differ from the bits in `hidden`."""
    own = {name: getattr(result, name) for name in _FLAGS}
    theirs = {name: flag for name, flag in own.items() if flag != bool(hidden & _FLAGS[name])}
    tags.details_of(result)["visibility"] = theirs


def _apply_visibility(result: Object) -> None:
    for name, flag in tags.details_of(result).get("visibility", {}).items():
        setattr(result, name, bool(flag))


def _swap(leaving: Object | None, coming: Object, hidden: int) -> None:
    """Give `coming` the selection of `leaving` and the visibility bits `hidden`. Hide `leaving`."""
    layer = bpy.context.view_layer
    for name, bit in _FLAGS.items():
        setattr(coming, name, bool(hidden & bit))
    if leaving is None:
        return
    with suppress(RuntimeError):  # They are not in this view layer.
        coming.hide_set(leaving.hide_get())
        coming.select_set(leaving.select_get())
        if layer.objects.active == leaving:
            layer.objects.active = coming
    leaving.hide_viewport = leaving.hide_render = True
