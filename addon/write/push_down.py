"""Rearranging the NLA so that a bake can play on top of the artist's animation, and undoing that.

Blender plays the active action above all NLA tracks, so it would hide the bake. It is therefore
pushed down into a strip that plays the same. A soloed track or a disabled NLA would hide the bake
too, so muted tracks take their place.
"""

import math
from typing import Any

import bpy

from ..blender import compat
from ..blender.animation import active_action_plays, playing_tracks
from ..blender.names import unused_name
from ..blender.types import ID, AnimData, Struct
from .strips import new_track, remove_strip

PUSHED_DOWN = "physbake animation"  # The name of the strip for the artist's active action.
_BLENDING = ("blend_type", "extrapolation", "influence")
_PLAIN_BLENDING = ("REPLACE", "HOLD", 1.0)  # Blender's defaults for those.


def plays_without_nla(animation: AnimData) -> bool:
    """Whether only the active action plays. Blender then ignores its blending settings."""
    return active_action_plays(animation) and not any(t.strips for t in playing_tracks(animation))


def displace(owner: ID, reach: tuple[int, int], push: bool) -> dict[str, Any]:
    """Make the NLA play just what plays now. Returns the changes, for `restore`.

    reach: the first and last frame on which a pushed-down action must keep playing.
    push: push the active action down even if it could stay active.
    """
    animation = owner.animation_data
    plays, alone = active_action_plays(animation), plays_without_nla(animation)
    blending = tuple(getattr(animation, f"action_{name}") for name in _BLENDING)
    displaced = _make_nla_play(animation, playing_tracks(animation))
    if animation.action and (push or not plays or (alone and blending != _PLAIN_BLENDING)):
        track = _push_down(animation, _PLAIN_BLENDING if alone else blending, *reach)
        track.mute = not plays
        displaced |= {"action_strip": track.strips[0].name, "known": _automatic_actions(owner)}
    return displaced


def restore(owner: ID, displaced: dict[str, Any]) -> None:
    """Undo the changes that `displace` returned."""
    animation = owner.animation_data
    for track in animation.nla_tracks:
        if strip := track.strips.get(displaced.get("action_strip", "")):
            reactivate_action(owner, track, strip, displaced["known"])
            break
    for name, flags in displaced["tracks"].items():
        if track := animation.nla_tracks.get(name):
            track.mute = flags["mute"]
            if flags["is_solo"]:
                track.is_solo = True
    animation.use_nla = displaced["use_nla"]


def reactivate_action(owner: ID, track: Struct, strip: Struct, known: list[str]) -> None:
    """Make a pushed-down action active again, unless another action has become active.

    known: the automatically named actions that existed when it was pushed down.
    """
    animation, old = owner.animation_data, strip.action
    if animation.action in {None, old}:
        compat.assign(animation, old, compat.slot_of(strip))
        remove_strip(track, strip)
        return
    # Another action is active now. If Blender made it for keys that were set over the bake, the old
    # one goes on playing below it. If the artist chose it, the old one is kept in a muted track.
    keyed_over = animation.action.name in set(_automatic_actions(owner)).difference(known)
    track.lock, track.mute = False, track.mute or not keyed_over
    track.name = strip.name = old.name if old else "Action"


def _automatic_actions(owner: ID) -> list[str]:
    """The names of actions like the one that Blender makes when the owner gets its first key."""
    stem = f"{owner.name}Action"
    return [action.name for action in bpy.data.actions if action.name.startswith(stem)]


def _make_nla_play(animation: Struct, playing: list[Struct]) -> dict[str, Any]:
    """Enable the NLA and end any solo, and mute tracks so that the same ones play as before."""
    displaced: dict[str, Any] = {"use_nla": animation.use_nla, "tracks": {}}
    for track in animation.nla_tracks:
        if track.is_solo or track.mute == (track in playing):
            displaced["tracks"][track.name] = {"mute": track.mute, "is_solo": track.is_solo}
            track.is_solo, track.mute = False, track not in playing
    animation.use_nla = True
    return displaced


def _push_down(animation: Struct, blending: tuple[Any, ...], first: int, last: int) -> Struct:
    """Move the active action into a new track, and return the track."""
    action = animation.action
    _, extrapolation, influence = blending
    # An active action plays beyond its keys, as a Cycles modifier needs. A strip has to be widened.
    start, end = action.curve_frame_range
    if extrapolation == "HOLD":
        start = math.floor(min(start, first))
    if extrapolation != "NOTHING":
        end = math.ceil(max(end, last))
    strips = {strip.name for track in animation.nla_tracks for strip in track.strips}
    name = unused_name(PUSHED_DOWN, strips)
    track = new_track(animation, name, action, compat.slot_of(animation), start, end)
    strip = track.strips[0]
    strip.blend_type, strip.extrapolation = blending[:2]
    if influence != 1.0:
        strip.influence, strip.use_animated_influence = influence, True
    animation.action = None
    return track
