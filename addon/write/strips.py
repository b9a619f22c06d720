"""NLA tracks that hold one strip."""

import math

from .. import compat, tags
from ..bpy_types import ID, Action, Struct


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


def strips_with_role(owner: ID | None, role: str) -> list[tuple[Struct, Struct]]:
    """Each with its track."""
    tracks = owner.animation_data.nla_tracks if owner and owner.animation_data else ()
    return [(t, strip) for t in tracks for strip in t.strips if tags.has_role(strip.action, role)]


def actions_with_role(owner: ID | None, role: str) -> list[Action]:
    """In its strips, or active."""
    active = owner.animation_data.action if owner and owner.animation_data else None
    actions = [strip.action for _, strip in strips_with_role(owner, role)]
    return list(dict.fromkeys([*actions, active] if tags.has_role(active, role) else actions))


def remove_strip(track: Struct, strip: Struct) -> None:
    """And its track, unless the artist has put a strip of their own on it."""
    if len(track.strips) == 1:
        track.id_data.animation_data.nla_tracks.remove(track)
    else:
        track.lock = False
        track.strips.remove(strip)
