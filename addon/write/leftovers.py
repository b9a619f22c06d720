"""Removing what is left of a bake whose action, track or object the artist has deleted.

Deleting one part of a bake leaves the others behind, such as shape keys that nothing plays, or the
artist's action in a locked track.
"""

from collections.abc import Iterable

import bpy

from ...core.world.kinds import KINDS
from ..blender import tags
from ..blender.animation import all_curves, drop_empty_animation
from ..blender.curves import discarding_together
from ..blender.settings import group_of
from ..blender.types import ID, Object, Struct
from . import baselines, key_baselines
from .base_pose import POSE, restore_base_pose
from .followers import FOLLOWER, all_followers, delete_empties
from .layer import BAKE, NlaLayer, layers_of
from .push_down import PUSHED_DOWN, reactivate_action
from .shape_keys import remove_keys
from .strips import is_our_track, remove_strip, strips_with_role


def has_leftovers(obj: Object) -> bool:
    return bool(is_abandoned(obj) or _orphaned_keys(obj))


def remove_leftovers(objects: Iterable[Object], is_clearing: bool) -> None:
    with discarding_together():
        for obj in objects:
            for owner in filter(is_abandoned, (obj, _key_of(obj))):
                _restore(owner)
            if keys := _orphaned_keys(obj):
                _remove_orphaned_keys(obj, keys, is_clearing)


def _remove_orphaned_keys(obj: Object, keys: list[Struct], is_clearing: bool) -> None:
    """Remove baked shape keys that nothing plays, except those that the artist has edited.

    A baked mesh that has lost both its kind and its action counts as a still pose that the artist
    made on purpose, and keeps all its keys.
    """
    key, kinds = obj.data.shape_keys, [name for name, kind in KINDS.items() if kind.solver]
    is_simulated = tags.has_settings(obj) and any(group_of(obj, each).enabled for each in kinds)
    is_a_still = not is_simulated and key_baselines.has_same_vertices(key)
    if not (is_a_still or is_simulated or is_clearing):
        return
    theirs = keys if is_a_still else key_baselines.edited_among(keys)
    for block in theirs:
        key_baselines.unmark(block)
        block.mute = block.mute or not is_a_still
    if not layers_of(key, NlaLayer):
        tags.untag(key)
    remove_keys(obj, [block for block in keys if block not in theirs], made_basis=not theirs)


def delete_orphans() -> None:
    """Delete the followers and actions of objects that were deleted, or joined into another."""
    with discarding_together():
        _delete_idle_followers()
    # Blender would drop these on saving. One that was renamed or edited is the artist's.
    idle = [each for each in bpy.data.actions if not each.users and tags.has_role(each, POSE)]
    idle += (each for each in bpy.data.actions if not each.users and _is_untouched_bake(each))
    if idle:
        bpy.data.batch_remove(idle)


def _is_untouched_bake(action: ID) -> bool:
    is_original = tags.has_role(action, BAKE) and action.name == tags.details_of(action).get("name")
    return is_original and not (action.library or baselines.reason_to_keep(action))


def _key_of(obj: Object) -> ID | None:
    return obj.data.shape_keys if obj.type == "MESH" and not obj.data.library else None


def is_abandoned(owner: ID | None) -> bool:
    """Whether an ID has the tracks that come with a layer, but no layer."""
    if not (owner and owner.animation_data) or layers_of(owner, NlaLayer):
        return False
    tracks = owner.animation_data.nla_tracks
    has_pose = bool(strips_with_role(owner, POSE))
    return has_pose or any(_has_pushed_down_action(each) or _is_emptied(each) for each in tracks)


def _has_pushed_down_action(track: Struct) -> bool:
    has_strip = any(strip.name.startswith(PUSHED_DOWN) for strip in track.strips)
    return has_strip and track.lock and not track.mute


def _is_emptied(track: Struct) -> bool:
    return is_our_track(track) and not any(strip.action for strip in track.strips)


def _restore(owner: ID) -> None:
    """Remove the tracks and constraints of a deleted layer, and restore the artist's animation."""
    animation = owner.animation_data
    for track in list(filter(_is_emptied, animation.nla_tracks)):
        animation.nla_tracks.remove(track)
    for track in list(filter(_has_pushed_down_action, animation.nla_tracks)):
        strip = next(each for each in track.strips if each.name.startswith(PUSHED_DOWN))
        if strip.action:
            reactivate_action(owner, track, strip, known=[])
        else:
            remove_strip(track, strip)
    restore_base_pose(owner, set())
    for holder, constraint in all_followers(owner) if owner.id_type == "OBJECT" else ():
        holder.constraints.remove(constraint)
    drop_empty_animation(owner)


def _orphaned_keys(obj: Object) -> list[Struct]:
    """The baked shape keys that no curve animates."""
    key = _key_of(obj)
    blocks = list(filter(key_baselines.looks_baked, key.key_blocks)) if key else []
    if not (key and blocks):
        return []
    played = {curve.data_path for _, curve in all_curves(key)}
    return [block for block in blocks if block.path_from_id("value") not in played]


def _delete_idle_followers() -> None:
    empties = [each for each in bpy.data.objects if tags.has_role(each, FOLLOWER)]
    if empties:
        followed = {each.target for obj in bpy.data.objects for _, each in all_followers(obj)}
        for empty in set(empties) - followed - {each.parent for each in empties}:
            if not empty.library:
                delete_empties(empty)
