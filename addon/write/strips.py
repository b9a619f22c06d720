"""Making, finding and removing the NLA tracks of bakes, each of which has one strip.

Tracks and strips take no custom properties, so they are known by their names and by the tags of
their actions.
"""

import math
import re

from ..blender import compat, tags
from ..blender.curves import stretch_in
from ..blender.stretching import stretch_of
from ..blender.types import ID, Action, Object, Scene, Struct

_OUR_NAMES = re.compile(r"physbake( pose)?(\.\d+)?")


def new_track(
    animation: Struct, name: str, action: Action, slot: Struct | None, start: float, end: float
) -> Struct:
    """Add a locked track on top, whose strip plays the action from `start` to `end` unshifted."""
    tracks = animation.nla_tracks
    active = tracks.active
    track = tracks.new()
    track.name, track.select = name, False
    tracks.active = active
    strip = track.strips.new(name, math.floor(start), action)
    compat.assign(strip, action, slot)
    strip.use_sync_length = strip.select = False
    # The start and the end limit each other, so the end is set both before and after.
    strip.action_frame_end = max(end, strip.action_frame_start + 1)
    strip.action_frame_start = start
    strip.action_frame_end = max(end, start + 1)
    strip.frame_start_ui = start
    track.lock = True  # Otherwise Push Down would put the artist's next strip here.
    return track


def keep_in_a_track(owner: ID, action: Action, slot: Struct | None) -> Struct:
    """Put an action that is now the artist's into a muted, unlocked track, so that it is saved."""
    start, end = action.curve_frame_range
    track = new_track(owner.animation_data_create(), action.name, action, slot, start, end)
    track.mute, track.lock = True, False
    return track


def is_our_track(track: Struct) -> bool:
    """Whether a track belongs to a layer, by its own name or else by its strip's.

    The artist's duplicate of the strip does not count: it has a number, and its track has no lock.
    """
    names = (strip.name for strip in track.strips if track.lock or "." not in strip.name)
    return any(map(_OUR_NAMES.fullmatch, (track.name, *names)))


def strips_with_role(owner: ID | None, role: str) -> list[tuple[Struct, Struct]]:
    """Each (track, strip) whose action has this role. A layer's count only in its own tracks."""
    tracks = owner.animation_data.nla_tracks if owner and owner.animation_data else ()
    found = ((t, strip) for t in tracks for strip in t.strips if tags.has_role(strip.action, role))
    return [(track, strip) for track, strip in found if role == tags.RESULT or is_our_track(track)]


def actions_with_role(owner: ID | None, role: str) -> list[Action]:
    """The actions with this role that are in the owner's strips, or active."""
    active = owner.animation_data.action if owner and owner.animation_data else None
    actions = [strip.action for _, strip in strips_with_role(owner, role)]
    return list(dict.fromkeys([*actions, active] if tags.has_role(active, role) else actions))


def frames_of(action: Action, scene: Scene) -> tuple[int, int]:
    """The first and the last frame of a scene that a bake's action has samples of."""
    (first, last), ratio = tags.details_of(action)["frames"], stretch_in(action) / stretch_of(scene)
    return round(first * ratio), round(last * ratio)


def stretch_of_layers(owner: ID) -> float:
    """The Time Stretching under which the owner's layers were baked."""
    tracks = filter(is_our_track, owner.animation_data.nla_tracks if owner.animation_data else ())
    actions = (strip.action for track in tracks for strip in track.strips)
    stretches = (stretch_in(each) for each in actions if each and tags.is_tagged(each))
    return next((each for each in stretches if each != 1.0), 1.0)


def result_actions_of(result: Object) -> set[Action]:
    """The actions that a bake made for a generated object and its shape keys."""
    owners = (result, getattr(result.data, "shape_keys", None))
    return {each for owner in owners for each in actions_with_role(owner, tags.RESULT)}


def remove_strip(track: Struct, strip: Struct) -> None:
    """Remove a strip, and its track too unless the artist has put another strip on it."""
    if len(track.strips) == 1:
        track.id_data.animation_data.nla_tracks.remove(track)
    else:
        track.lock = False
        track.strips.remove(strip)
