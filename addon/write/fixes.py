"""Fixes: the shape keys and the keyframes that the artist lays over a bake, to correct it.

They are not simulated, and stay on top of every later bake. A shape key is a fix if it was added
while the bake played. An action is one if it plays from a track above the bake's, or is active and
adds to the bake. Each is marked when it is first noticed, since it outlives the bake that shows it.
"""

from collections.abc import Iterable

from ..blender import arrays, compat, tags
from ..blender.animation import all_curves, drivers_of
from ..blender.types import ID, Action, Object, Struct
from .copying import copy_curves, copy_strip
from .strips import new_track, remove_strip, strips_with_role

_MARK, _NO_MARK = "KEY_BSPLINE", "KEY_LINEAR"  # A shape key's. See key_baselines.py.
# The owner's custom property that lists its fixes' actions, since others may play those too.
_FIXES = "physbake_fixes"
BLENDING = ("blend_type", "extrapolation", "influence")
_PLAIN_BLENDING = ("REPLACE", "HOLD", 1.0)


def is_fix_key(block: Struct) -> bool:
    return block.interpolation == _MARK and block.id_data.use_relative


def mark_key(block: Struct, is_fix: bool = True) -> None:
    block.interpolation = _MARK if is_fix else _NO_MARK


def _marked(owner: ID) -> dict[Action, bool]:
    """For each action that is marked as a fix, whether it belongs in the active slot."""
    return {e["action"]: bool(e["is_active"]) for e in owner.get(_FIXES, ()) if e.get("action")}


def _mark(owner: ID, actions: dict[Action, bool]) -> None:
    owner.pop(_FIXES, None)
    if actions:
        owner[_FIXES] = [{"action": each, "is_active": flag} for each, flag in actions.items()]


def fix_players(owner: ID, role: str, is_playing: bool) -> list[Struct]:
    """The strips, and the AnimData, that play fixes.

    role: that of a bake's action. is_playing: whether a bake plays, so that new ones count too.
    """
    animation, marked = owner.animation_data, _marked(owner)
    ours = [track for track, _ in strips_with_role(owner, role)] if is_playing else []
    tracks = list(animation.nla_tracks)
    above = tracks[max(map(tracks.index, ours)) + 1 :] if ours else []
    found = [
        strip
        for track in tracks
        for strip in track.strips
        if strip.action and (strip.action in marked or (track in above and not track.mute))
    ]
    adds = bool(ours) and animation.action_blend_type != "REPLACE"
    is_fix = animation.action and (adds or animation.action in marked)
    players = (*found, *[animation] * bool(is_fix))
    return [each for each in players if not (each.action.library or tags.is_tagged(each.action))]


def lift(owner: ID, role: str, is_playing: bool) -> None:
    """Take the fixes off, into muted tracks. The arguments are those of `fix_players`."""
    animation, marked = owner.animation_data, _marked(owner)
    players = fix_players(owner, role, is_playing)
    _mark(owner, {e.action: e == animation or marked.get(e.action, False) for e in players})
    strips = [(each, _track_of(animation, each)) for each in players if each != animation]
    for strip, track in strips:  # The artist's own muting must outlast ours.
        strip.mute |= is_playing and track.mute
    for _, track in strips:
        track.mute = True
    if animation in players:
        action = animation.action
        track = new_track(
            animation, action.name, action, compat.slot_of(animation), *action.frame_range
        )
        track.mute, track.lock, animation.action = True, False, None
        for name, plain in zip(BLENDING, _PLAIN_BLENDING, strict=True):
            setattr(track.strips[0], name, getattr(animation, f"action_{name}"))
            setattr(animation, f"action_{name}", plain)


def lay_on_top(owner: ID) -> None:
    """Make the fixes that were lifted play again, above all else."""
    animation = owner.animation_data
    for strip in fix_players(owner, "", is_playing=False):
        action, slot, track = strip.action, compat.slot_of(strip), _track_of(animation, strip)
        if _marked(owner)[action] and not animation.action:
            compat.assign(animation, action, slot)
            for name in BLENDING:
                setattr(animation, f"action_{name}", getattr(strip, name))
            remove_strip(track, strip)
            continue
        names = track.name, strip.name
        new = new_track(animation, "Fix", action, slot, strip.frame_start, strip.frame_end)
        copy_strip(strip, new.strips[0])
        new.lock, new.strips[0].mute = False, strip.mute
        remove_strip(track, strip)
        new.name, new.strips[0].name = names


def release_actions(owner: ID) -> None:
    """Make the fixes plain animation. The bake must be muted, so that they are in tracks."""
    for strip in fix_players(owner, "", is_playing=False) if owner.animation_data else ():
        _track_of(owner.animation_data, strip).mute = False
    _mark(owner, {})


def copy_keys(blocks: Iterable[Struct], source: Object, target: Object) -> None:
    """Give a mesh that has the same vertices some fixes, with their keyframes and drivers."""
    for block in blocks:
        if not target.data.shape_keys:
            target.shape_key_add(name="Basis", from_mix=False)
        twin, key = target.shape_key_add(name=block.name, from_mix=False), target.data.shape_keys
        own, base, new_base = (
            arrays.read(e.points, "co", 3) for e in (block, block.relative_key, twin)
        )
        twin.points.foreach_set("co", (own - base + new_base).ravel())
        for name in ("slider_min", "slider_max", "value", "mute", "vertex_group"):
            setattr(twin, name, getattr(block, name))
        mark_key(twin)
        theirs, drivers = source.data.shape_keys, drivers_of(source.data.shape_keys)
        for _, curve in all_curves(theirs):
            if not curve.data_path.startswith(block.path_from_id()):
                continue
            animation = key.animation_data_create()
            if curve in drivers:
                animation.drivers.from_existing(src_driver=curve)
                continue
            if not animation.action:
                action = compat.new_action(f"{target.name} fixes", key)
                compat.assign(animation, action, compat.only_slot(action))
            copy_curves([curve], compat.only_curves(animation.action))


def _track_of(animation: Struct, strip: Struct) -> Struct:
    return next(track for track in animation.nla_tracks if strip in track.strips[:])
