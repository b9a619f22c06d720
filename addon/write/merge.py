"""Merging a new bake into the generated object of the last one, to keep the artist's edits.

A bake always builds a new object, so that a failed bake only has to delete it. On success the old
object takes the new one's content, by a three-way merge against its baseline: a property that the
artist has not changed takes the new value, and any other stays. Below, `then` is the old object's
baseline, and `now` the new one's.
"""

from collections.abc import Iterator

import bpy
import numpy as np

from ..blender import arrays, compat, tags
from ..blender.animation import all_curves, drivers_of, drop_empty_animation
from ..blender.transaction import Transaction
from ..blender.types import ID, Action, FCurve, Object, Struct
from ..caches import frame_nodes, paths, volume_frames
from ..caches.references import NodeFrames
from . import baselines, fixes, result_baselines
from .base_pose import ChannelProperty
from .copying import copy_curves
from .deletion import UsedData
from .result_baselines import Baseline, differ, has_edited_nodes, has_own_data, plays_bake
from .shape_keys import fix_keys
from .strips import actions_with_role, keep_in_a_track, new_track, remove_strip, strips_with_role

_LASTING = ("name", "visibility")  # The entries of the old tag that record the artist's edits.


def merge_result(old: Object, new: Object, transaction: Transaction) -> Iterator[str]:
    """Merge `new` into `old`, of the same type, and delete `new`. Its users then point at `old`.

    Yields a message for each thing of the artist's that had to be moved.
    """
    result_baselines.record_baseline(new)
    then, now = result_baselines.baseline_of(old), result_baselines.baseline_of(new)
    homes = new.users_collection
    for collection in homes:
        collection.objects.unlink(new)
    for collection in () if old.users_collection else homes:
        collection.objects.link(old)
    new.user_remap(old)

    replaced = UsedData(old)
    if tags.details_of(old).get("is_parked"):
        _mute_visibility_keys(old, False)
    yield from _remove_bake_actions(old)
    _take_placement_and_values(old, new, then)
    yield from _take_animation(old, new)
    _take_data(old, new, then, transaction)
    yield from _take_modifiers(old, new, then, now)
    lasting = {k: v for k, v in tags.details_of(old).to_dict().items() if k in _LASTING}
    if not baselines.is_renamed(old):
        lasting.pop("name", None)
        transaction.pass_name(new, old)
    tags.tag(old, **tags.details_of(new).to_dict() | lasting)
    unused = UsedData(new)
    bpy.data.objects.remove(new)
    replaced.discard()
    unused.discard()


def park(result: Object, transaction: Transaction) -> Iterator[str]:
    """Hide a result and remove its bake. Yields a message for each thing that is kept."""
    parts = UsedData(result)
    for bake in result_baselines.shape_bakes_of(result):
        bake.detect_edits(transaction)
        yield from bake.retire(transaction)
    for owner in filter(None, (result, getattr(result.data, "shape_keys", None))):
        yield from _remove_bake_actions(owner)
    for modifier in list(filter(plays_bake, result.modifiers)):
        is_theirs = modifier.type == "NODES" and has_edited_nodes(modifier.node_group)
        if not (is_theirs or modifier.type == "ARMATURE"):
            result.modifiers.remove(modifier)
    if result.type == "VOLUME":
        _own_volume(result).filepath = ""
    _mute_visibility_keys(result, True)
    result.hide_viewport = result.hide_render = tags.details_of(result)["is_parked"] = True
    parts.discard()


def _mute_visibility_keys(result: Object, mute: bool) -> None:
    for _, curve in all_curves(result):
        if curve.data_path in {"hide_viewport", "hide_render"}:
            curve.mute = mute


def _remove_bake_actions(result: ID) -> Iterator[str]:
    """Remove the bake's actions. Curves that the artist added to the active one go to a new one."""
    if not (animation := result.animation_data):
        return
    active, slot = animation.action, compat.slot_of(animation)
    added = _added_curves(animation) if tags.has_role(active, tags.RESULT) else []
    actions = actions_with_role(result, tags.RESULT)
    listed = {strip.action: (t, strip) for t, strip in strips_with_role(result, tags.RESULT)}
    if tags.has_role(active, tags.RESULT):
        for curve in set(compat.curves_of(animation)).difference(added):
            ChannelProperty(result, (curve.data_path, curve.array_index)).restore(None)
        animation.action = None
        if added:
            own = compat.new_action(f"{result.name}Action", result)
            copy_curves(added, compat.only_curves(own))
            compat.assign(animation, own, compat.only_slot(own))
    for action in actions:
        track, strip = listed.get(action, (None, None))
        if keep_reason := baselines.reason_to_keep(action, counts_added_curves=action != active):
            track = track or keep_in_a_track(result, action, slot)
            track.lock = False
            tags.untag(action)
            place = f'in the muted NLA track "{track.name}"'
            yield f'an action of "{result.name}" is kept {place}, because {keep_reason}'
        elif track:
            remove_strip(track, strip)


def _added_curves(animation: Struct) -> list[FCurve]:
    """The curves that the artist has added to a baked active action.

    If any baked curve was changed, added curves on bones cannot be told from it, and are left out.
    """
    baseline = set(baselines.baseline_curves(animation.action))
    found = [c for c in compat.curves_of(animation) if baselines.checksum_of(c) not in baseline]
    is_whole = not baselines.has_lost_a_curve(animation.action)
    return [each for each in found if is_whole or not each.data_path.startswith("pose.")]


def _take_placement_and_values(old: Object, new: Object, then: Baseline) -> None:
    own, given = result_baselines.values_of(old), result_baselines.values_of(new)
    theirs = differ(then.values, result_baselines.values_of_result(old))
    if old.parent != tags.details_of(old).get("parent"):
        theirs |= result_baselines.PLACING
    else:
        old.parent = new.parent
        # Keep the artist's offset from where the bake puts it.
        if "location" in theirs:
            old.location = np.add(own["location"], given["location"]) - then.values["location"]
    # These three go first: a new mode converts the rotation, and a new parent type resets the
    # inverse.
    for name in dict.fromkeys(("rotation_mode", "parent_type", "parent_bone", *given)):
        if name not in theirs and (name in result_baselines.PLACING or own[name] != given[name]):
            setattr(old, name, getattr(new, name))
    # A result follows a Curve source by a Child Of constraint.
    source = tags.details_of(new).get("source")
    own_carrier, carrier = (
        next((c for c in each.constraints if c.type == "CHILD_OF" and c.target == source), None)
        for each in (old, new)
    )
    if own_carrier and carrier:
        own_carrier.inverse_matrix = carrier.inverse_matrix
    elif carrier:
        old.constraints.copy(carrier)
    elif own_carrier and source and source.type == "CURVE":
        old.constraints.remove(own_carrier)


def _take_animation(old: Object, new: Object) -> Iterator[str]:
    if not (given := new.animation_data):
        drop_empty_animation(old)
        return
    animation = old.animation_data_create()
    for track, strip in strips_with_role(new, tags.RESULT):
        span = (strip.action_frame_start, strip.action_frame_end)
        twin = new_track(animation, track.name, strip.action, compat.slot_of(strip), *span)
        twin.mute, twin.strips[0].extrapolation = track.mute, strip.extrapolation
    if given.action:
        if theirs := animation.action:
            yield from _merge_artist_action(old, theirs, given)
        compat.assign(animation, given.action, compat.slot_of(given))
    for curve in drivers_of(new):
        if not animation.drivers.find(curve.data_path, index=curve.array_index):
            animation.drivers.from_existing(src_driver=curve)


def _merge_artist_action(old: Object, theirs: Action, given: Struct) -> Iterator[str]:
    """Copy the artist's curves into the new bake's action, which has to be the active one.

    Their own action is kept in a track if a curve could not be copied, or if they named it.
    """
    animation = old.animation_data
    (target,) = compat.curve_lists(given.action, compat.slot_of(given))
    curves, slot = compat.curves_of(animation), compat.slot_of(animation)
    collides = any(target.find(each.data_path, index=each.array_index) for each in curves)
    copy_curves(curves, target)
    animation.action = None
    if collides or theirs.name.rpartition("Action")[0] != old.name:
        track = keep_in_a_track(old, theirs, slot)
        yield f'the action of "{old.name}" is kept in the muted NLA track "{track.name}"'
    elif not theirs.users:
        bpy.data.actions.remove(theirs)


def can_take_fixes(old: Object, new: Object) -> bool:
    return not fix_keys(old) or len(old.data.vertices) == len(new.data.vertices)


def _take_data(old: Object, new: Object, then: Baseline, transaction: Transaction) -> None:
    """Give the old object the new data, and keep the artist's vertex groups and materials."""
    slots = [(slot.link, slot.material, slot.name) for slot in old.material_slots]
    # The Volume keeps its own settings, and only plays other files.
    if old.type == "VOLUME":
        volume = _own_volume(old)
        volume_frames.copy_timing(new.data, volume)
        volume.filepath = new.data.filepath
        volume.materials.clear()
        volume.materials.append(new.data.materials[0])
        volume.grids.unload()
    else:
        if old.type == "MESH" and has_own_data(new):
            _copy_groups(old, new, set(old.vertex_groups.keys()).difference(then.groups))
        if has_own_data(old) and has_own_data(new):
            if can_take_fixes(old, new):
                fixes.copy_keys(fix_keys(old), old, new)
            _take_name_and_properties(old.data, new.data, transaction)
        old.data = new.data
    for index, (link, material, name) in enumerate(slots if has_own_data(new) else ()):
        is_changed = [name] != then.materials[index : index + 1]
        if is_changed and (material or index < len(then.materials)):
            while len(old.material_slots) <= index:
                old.data.materials.append(None)
            old.material_slots[index].link, old.material_slots[index].material = link, material


def _take_name_and_properties(old: ID, new: ID, transaction: Transaction) -> None:
    """Carry the artist's name and custom properties from a mesh or armature to its replacement."""
    if not baselines.could_be_ours(old.name):
        transaction.name(new, old.name)
    for name, value in old.items():
        new[name] = value


def _own_volume(result: Object) -> ID:
    """The result's Volume, which is copied first if a duplicate of the object shares it."""
    if result.data.users > 1:
        result.data = result.data.copy()
    return result.data


def _copy_groups(old: Object, new: Object, names: set[str]) -> None:
    """Copy the artist's vertex groups, which their modifiers may need, if the vertices match."""
    if names and len(old.data.vertices) == len(new.data.vertices):
        vertices, numbers, weights = arrays.weights_of(old.data)
        for group in old.vertex_groups:
            if group.name in names and group.name not in new.vertex_groups:
                own = numbers == group.index
                arrays.paint(new.vertex_groups.new(name=group.name), vertices[own], weights[own])


def _take_modifiers(old: Object, new: Object, then: Baseline, now: Baseline) -> Iterator[str]:
    """Update the modifiers that play the bake, and any that the artist has left as they were."""
    own_players = {each.type: each for each in reversed(old.modifiers) if plays_bake(each)}
    for name, values in then.modifiers.items():
        twin = old.modifiers.get(name)
        is_as_made = twin and not differ(values, result_baselines.values_of_modifier(twin))
        if is_as_made and "shown" not in values and now.modifiers.get(name) != values:
            old.modifiers.remove(twin)
    for place, modifier in enumerate(new.modifiers):
        is_changed = now.modifiers.get(modifier.name) != then.modifiers.get(modifier.name)
        if plays_bake(modifier) and modifier.type in own_players:
            yield from _update_player(own_players.pop(modifier.type), modifier)
        elif plays_bake(modifier) or (is_changed and modifier.name not in old.modifiers):
            _copy_modifier(modifier, old, place)
    for modifier in own_players.values():
        old.modifiers.remove(modifier)


def _update_player(own: Struct, given: Struct) -> Iterator[str]:
    """Make a modifier play what `given` plays. Nodes that the artist edited are kept."""
    if own.type == "NODES" and has_edited_nodes(own.node_group):
        tree = own.node_group
        tree = own.node_group = tree.copy() if tree.users > 1 else tree
        if frame_nodes.FOLDER_NODE in tree.nodes:
            frame_nodes.set_frames(tree, frame_nodes.frames_of(given.node_group))
            frame_nodes.set_stretch(tree, frame_nodes.stretch_in(given.node_group))
            paths.point(NodeFrames(tree), NodeFrames(given.node_group).path)
            yield f'"{own.id_data.name}" plays the new frames through the nodes that you edited'
            return
        tree.use_fake_user = True
        tags.untag(tree)
        yield f'the nodes that you edited are kept as "{tree.name}", with the bake that they played'
    for name in ("node_group", "object", "filepath", "frame_start", "frame_scale"):
        if hasattr(own, name):
            setattr(own, name, getattr(given, name))


def _copy_modifier(modifier: Struct, target: Object, place: int) -> None:
    """Copy a modifier by the operator, since only that copies its inputs and its binding."""
    source = modifier.id_data
    with bpy.context.temp_override(object=source, active_object=source, selected_objects=[target]):
        bpy.ops.object.modifier_copy_to_selected(modifier=modifier.name)
    last = len(target.modifiers) - 1
    target.modifiers.move(target.modifiers.find(target.modifiers.active.name), min(place, last))
