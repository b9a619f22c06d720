"""NLA tracks that hold one strip."""

import math
import re

from ..blender import compat, tags
from ..blender.types import ID, Action, Object, Struct

_OUR_NAMES = re.compile(r"physbake( pose)?(\.\d+)?")


def new_track(
    animation: Struct, name: str, action: Action, slot: Struct | None, start: float, end: float
) -> Struct:
    """A track on top, whose one strip plays the action's frames at their own times."""
    tracks = animation.nla_tracks
    active = tracks.active
    track = tracks.new()
    track.name, track.select = name, False
    tracks.active = active
    strip = track.strips.new(name, math.floor(start), action)
    compat.assign(strip, action, slot)
    strip.use_sync_length = strip.select = False
    strip.action_frame_end = max(end, strip.action_frame_start + 1)
    strip.action_frame_start = start
    strip.action_frame_end = max(end, start + 1)
    strip.frame_start_ui = start
    track.lock = True  # Or Push Down would put the artist's next strip here.
    return track


def keep_in_a_track(owner: ID, action: Action, slot: Struct | None) -> Struct:
    """A muted track of the artist's own, for an action that is now theirs."""
    start, end = action.curve_frame_range
    track = new_track(owner.animation_data_create(), action.name, action, slot, start, end)
    track.mute, track.lock = True, False
    return track


def is_our_track(track: Struct) -> bool:
    """One of a layer's, even if renamed. A duplicate of its strip has a number, and no lock."""
    names = (strip.name for strip in track.strips if track.lock or "." not in strip.name)
    return any(map(_OUR_NAMES.fullmatch, (track.name, *names)))


def strips_with_role(owner: ID | None, role: str) -> list[tuple[Struct, Struct]]:
    """Each with its track. A bake's action in a track of the artist's is no longer a layer."""
    tracks = owner.animation_data.nla_tracks if owner and owner.animation_data else ()
    found = ((t, strip) for t in tracks for strip in t.strips if tags.has_role(strip.action, role))
    return [(track, strip) for track, strip in found if role == tags.RESULT or is_our_track(track)]


def actions_with_role(owner: ID | None, role: str) -> list[Action]:
    """In its strips, or active."""
    active = owner.animation_data.action if owner and owner.animation_data else None
    actions = [strip.action for _, strip in strips_with_role(owner, role)]
    return list(dict.fromkeys([*actions, active] if tags.has_role(active, role) else actions))


def result_actions_of(result: Object) -> set[Action]:
    owners = (result, getattr(result.data, "shape_keys", None))
    return {each for owner in owners for each in actions_with_role(owner, tags.RESULT)}


def remove_strip(track: Struct, strip: Struct) -> None:
    """And its track, unless the artist has put a strip of their own on it."""
    if len(track.strips) == 1:
        track.id_data.animation_data.nla_tracks.remove(track)
    else:
        track.lock = False
        track.strips.remove(strip)
