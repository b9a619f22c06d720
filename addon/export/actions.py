"""Finding the actions that fit a rig, and playing one temporarily on a whole character."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import bpy

from ..blender import compat, tags
from ..blender.placing import WIDTHS
from ..blender.transaction import Transaction
from ..blender.types import ID, Action, Object, Struct

# A data path that ends in a custom property, as in `pose.bones["a"]["name"]`.
_CUSTOM_PROPERTY = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]', re.DOTALL)


def actions_for(rig: Object) -> list[Action]:
    """The artist's actions that can move the rig, except those that only other rigs use."""
    others = {
        each for obj in bpy.data.objects if obj != rig and obj.pose for each in _own_actions(obj)
    }
    own = _own_actions(rig)
    allowed = (each for each in bpy.data.actions if each in own or each not in others)
    return [each for each in allowed if not tags.is_tagged(each) and fits(each, rig)]


def fits(action: Action, rig: Object) -> bool:
    """Whether any of the action's F-curves applies to the rig."""
    return bool(_curves_for(rig, action, _slot_for(rig, action)))


def play(
    action: Action,
    rig: Object,
    others: Iterable[ID],
    other_clips: Sequence[Action],
    trial: Transaction,
) -> None:
    """Make `action` the rig's only animation, until `trial` is undone.

    others: further objects and shape keys. Each plays the action too, if it already uses it.
    other_clips: the actions of all the clips. Bones that only those key are put at rest, instead of
    staying where the last clip left them.
    """
    for owner in (rig, *others):
        if owner != rig and action not in _own_actions(owner):
            continue
        if owner.animation_data is None:
            owner.animation_data_create()
            trial.on_failure(owner.animation_data_clear)
        animation, slot = owner.animation_data, _slot_for(owner, action)
        actions = dict.fromkeys([*other_clips, *_own_actions(owner)])
        paths = {
            curve.data_path
            for each in actions
            for curve in _curves_for(owner, each, _slot_for(owner, each))
        }
        for path in sorted(paths):
            _put_at_rest(owner, path, trial)
        trial.on_failure(setattr, animation, "use_nla", animation.use_nla)
        trial.on_failure(_assign, animation, animation.action, compat.slot_of(animation))
        compat.assign(animation, action, slot)
        animation.use_nla = False


def _assign(animation: Struct, action: Action | None, slot: Struct | None) -> None:
    if action:
        compat.assign(animation, action, slot)
    else:
        animation.action = None


def _players(owner: ID) -> list[Struct]:
    """The animation data and the NLA strips through which `owner` plays the artist's actions."""
    animation = owner.animation_data
    tracks = animation.nla_tracks if animation else ()
    players = (animation, *(strip for track in tracks for strip in track.strips))
    return [each for each in players if each and each.action and not tags.is_tagged(each.action)]


def _own_actions(owner: ID) -> list[Action]:
    return [player.action for player in _players(owner)]


def _slot_for(owner: ID, action: Action) -> Struct | None:
    """The action's slot that `owner` already uses, or else the one with most F-curves for it."""
    if not compat.HAS_SLOTS:
        return None
    known = (compat.slot_of(each) for each in _players(owner) if each.action == action)
    slots = [slot for slot in action.slots if slot.target_id_type in {owner.id_type, "UNSPECIFIED"}]
    best = max(slots, key=lambda slot: len(_curves_for(owner, action, slot)), default=None)
    return next(filter(None, known), best)


def _curves_for(owner: ID, action: Action, slot: Struct | None) -> list[Struct]:
    """The F-curves whose paths resolve on `owner`.

    Any object's action would resolve on a rig, so one that the rig does not use must key a bone.
    """
    found = []
    for curve in compat.curves_in(action, slot):
        with suppress(ValueError):
            owner.path_resolve(curve.data_path)
            found.append(curve)
    is_foreign = getattr(owner, "pose", None) and action not in _own_actions(owner)
    moves_bones = any(each.data_path.startswith("pose.") for each in found)
    return [] if is_foreign and not moves_bones else found


def _put_at_rest(owner: ID, path: str, trial: Transaction) -> None:
    """Reset a bone's transform channel. Any path's value is restored when `trial` is undone."""
    value: Any = owner.path_resolve(path)
    kept = value[:] if hasattr(value, "__len__") else value
    if custom := _CUSTOM_PROPERTY.fullmatch(path):
        holder = owner.path_resolve(custom[1]) if custom[1] else owner
        trial.on_failure(holder.__setitem__, bpy.utils.unescape_identifier(custom[2]), kept)
        return
    above, _, name = path.rpartition(".")
    holder = owner.path_resolve(above) if above else owner
    trial.on_failure(setattr, holder, name, kept)
    if isinstance(holder, bpy.types.PoseBone) and name in WIDTHS:
        setattr(holder, name, holder.bl_rna.properties[name].default_array)
