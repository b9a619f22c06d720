"""Removing bakes, for Clear or for a new bake, while keeping whatever the artist has changed."""

from collections.abc import Iterable, Iterator, Sequence

import bpy

from ..blender import compat, tags
from ..blender.animation import players_in
from ..blender.curves import discarding_together
from ..blender.transaction import Transaction
from ..blender.types import ID, Object, Scene, Struct
from ..caches import store
from ..problems import Problem
from . import bakes, ledger
from .edits import adopt_edits, remember_space
from .generated import unpark
from .layer import BAKE, NlaLayer, layers_of
from .leftovers import delete_orphans, remove_leftovers
from .shape_keys import baked_keys, fix_keys
from .strips import keep_in_a_track, remove_strip, strips_with_role


def sync_with_edits(objects: Sequence[Object], scene: Scene, is_clearing: bool = False) -> None:
    """Bring these objects' bakes in line with what the artist has done, before they are read.

    This records missing baselines, adopts edited transforms, and removes the remains of deleted
    bakes.
    """
    free = [obj for obj in objects if _can_change(obj)]
    record_baselines(free)
    adopt_edits(free, scene)
    remove_leftovers(free, is_clearing)


def record_baselines(objects: Iterable[Object]) -> None:
    """Record a baseline for each of these objects' bakes that has none."""
    for bake in bakes.bakes_on(objects):
        bake.record_baseline()


def clear(
    objects: Sequence[Object], scene: Scene, in_all_scenes: bool = False
) -> tuple[int, list[Problem]]:
    """Remove the objects' bakes. Returns their number, and a message for each thing that stays.

    in_all_scenes: also remove a bake that another scene shows too.
    """
    bakes.check_can_change(objects)
    sync_with_edits(objects, scene, is_clearing=True)
    shared = {} if in_all_scenes else ledger.shown_elsewhere(scene)
    spared = [obj for obj in objects if obj in shared]
    locked = list(filter(bakes.has_library_bake, objects))
    untouched = {each for obj in spared for each in (obj, *bakes.holders_for(obj))}
    with Transaction() as transaction:
        last = LastBakes([obj for obj in objects if obj not in untouched], scene, transaction)
        messages = last.retire()
    ledger.forget(spared, [scene])
    messages += (Problem.about(obj.name, ". ".join(bakes.FROM_A_LIBRARY)) for obj in locked)
    for obj in spared[:1]:
        others = f" So do those of {len(spared) - 1} more objects." if len(spared) > 1 else ""
        cause = f'its bake stays, because the scene "{shared[obj].name}" shows it too'
        messages.append(Problem.about(obj.name, f"{cause}.{others} Press Clear there as well"))
    return last.count, messages


def unseen_fixes(objects: set[Object]) -> Iterator[Problem]:
    """Warn of shape keys that are fixes, where the bake is no longer in that mesh's shape keys."""
    for obj in sorted(objects, key=lambda each: each.name_full):
        if (keys := fix_keys(obj)) and not baked_keys(obj) and bakes.bakes_of(obj):
            cause = f'its fix "{keys[0].name}" does not show, because the bake has another form now'
            yield Problem.about(obj.name, f"{cause}. Go back to that form, or add a new fix")


class LastBakes:
    """The bakes that some objects have now, which a transaction is about to replace or clear."""

    def __init__(self, objects: Sequence[Object], scene: Scene, transaction: Transaction) -> None:
        self._objects, self._scene, self._transaction = objects, scene, transaction
        self._messages: list[Problem] = []
        self._bakes = bakes.bakes_by_object(objects)
        shared = ledger.shown_elsewhere(scene)
        for obj in [each for each in objects if each in shared]:
            shared |= dict.fromkeys(bakes.holders_for(obj), shared[obj])
        for obj, bake in self._bakes:
            if obj in shared:
                bake.keep_reason = f'the scene "{shared[obj].name}" showed it too'
            bake.detect_edits(transaction)

    @property
    def count(self) -> int:
        return len(self._bakes)

    def set_aside(self) -> None:
        """Mute the bakes, so that a new one does not take their motion for the animation."""
        for obj in (each for each in self._objects if not bakes.is_locked(each)):
            for owner in _animated_parts(obj):
                self._say(obj, self._mute_copies(owner))
        bakes.set_aside((bake for _, bake in self._bakes), self._transaction)

    def retire(self) -> list[Problem]:
        """Commit the transaction, remove these bakes, and record the baselines of the new ones.

        Returns a message for each thing that is kept.
        """
        theirs = [each for each in bakes.with_sources(self._objects) if not tags.is_ours(each)]
        self._transaction.commit(lambda: self._retire(theirs))
        record_baselines(theirs)
        for obj in theirs:
            remember_space(obj)
        store.delete_replaced()
        return self._messages

    def _retire(self, theirs: list[Object]) -> None:
        ledger.forget(theirs, bpy.data.scenes)
        muted = [obj for obj in theirs if tags.has_settings(obj) and obj.physbake.mute]
        parking = [obj for obj in self._scene.objects if _has_parked_result(obj)]
        with discarding_together():
            for obj in parking:
                self._say(obj, unpark(obj, self._transaction))
            for obj, bake in self._bakes:
                self._say(obj, bake.retire(self._transaction))
        for obj in muted:
            if not obj.library:
                obj.physbake.mute = False
        self._hand_over_used_actions()
        delete_orphans()

    def _mute_copies(self, owner: ID) -> Iterator[str]:
        """Mute any action from the owner's own bake that the artist has put into its animation."""
        names = {owner.name, *(layer.details.get("owner") for layer in layers_of(owner, NlaLayer))}
        for player in list(_borrowing_players(owner)):
            action, slot = player.action, compat.slot_of(player)
            if tags.details_of(action).get("owner", owner.name) not in names:
                continue
            if player == owner.animation_data:
                track = keep_in_a_track(owner, action, slot)
                self._transaction.on_failure(compat.assign, player, action, slot)
                self._transaction.on_failure(remove_strip, track, track.strips[0])
                player.action = None
            else:
                self._transaction.on_failure(setattr, player, "mute", False)
                player.mute = True
            why = "or the new bake would start from it"
            yield f'its action "{action.name}" comes from its last bake. It is kept, muted, {why}'

    def _hand_over_used_actions(self) -> None:
        """Untag the baked actions that only the artist's own animation plays, so they are kept."""
        owners = [(obj, each) for obj in self._scene.objects for each in _animated_parts(obj)]
        used = {player.action: obj for obj, owner in owners for player in _borrowing_players(owner)}
        everything = (*bpy.data.objects, *bpy.data.shape_keys) if used else ()
        laid = {layer.action for owner in everything for layer in layers_of(owner, NlaLayer)}
        for action, obj in used.items():
            if action not in laid and not action.library:
                tags.untag(action)
                self._say(obj, [f'it plays "{action.name}" from a bake, which is kept as yours'])

    def _say(self, obj: Object, texts: Iterable[str]) -> None:
        self._messages += (Problem.about(obj.name, text) for text in texts)


def _can_change(obj: Object) -> bool:
    is_tweaking = any(each.animation_data.use_tweak_mode for each in _animated_parts(obj))
    return not (bakes.is_locked(obj) or obj.mode == "EDIT" or is_tweaking or tags.is_ours(obj))


def _has_parked_result(obj: Object) -> bool:
    return tags.has_settings(obj) and obj.physbake.parked is not None


def _animated_parts(obj: Object) -> list[ID]:
    parts = (obj, getattr(obj.data, "shape_keys", None))
    return [each for each in parts if each and each.animation_data]


def _borrowing_players(owner: ID) -> Iterator[Struct]:
    """The strips and the AnimData that play a baked action outside any layer."""
    ours = {strip for _, strip in strips_with_role(owner, BAKE)}
    players = players_in(owner.animation_data)
    return (each for each in players if each not in ours and tags.has_role(each.action, BAKE))
