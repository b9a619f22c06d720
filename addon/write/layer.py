"""An action of ours on top of the NLA, which can be lifted off without a trace.

From the top, a layer that is laid has up to three tracks:

    the bake        over its own range only
    the pose        values that nothing keys; outside the bake, the NLA would reset them
    the animation   the artist's active action, which would otherwise play above the bake
"""

import math
from typing import Any, Self

from ...core.errors import BakeError
from .. import compat, tags
from ..animation import active_action_plays, channels_of, keyed_channels, playing_tracks
from ..bpy_types import ID, Action, Struct
from ..names import unused_name
from .bake import Bake
from .curves import discard
from .held_pose import hold_pose, partial_quaternions, restore_pose
from .strips import new_track, tracks_with_role

BAKE = "bake"
_BLENDING = ("blend_type", "extrapolation", "influence")
_PLAIN_BLENDING = ("REPLACE", "HOLD", 1.0)


def check_not_tweaking(owner: ID | None) -> None:
    if owner and owner.animation_data and owner.animation_data.use_tweak_mode:
        raise BakeError(owner.name, "an NLA strip is being tweaked", "Leave Tweak Mode first")


def layers_of(owner: ID | None, layer_type: type["Layer"]) -> list["Layer"]:
    return [layer_type(owner, track) for track in tracks_with_role(owner, BAKE)]


class Layer(Bake):
    def __init__(self, owner: ID, track: Struct) -> None:
        self.owner = owner
        self._track = track

    @classmethod
    def lay(cls, owner: ID, action: Action, frames: range, reach: range, replaces: bool) -> Self:
        """frames: the bake's. reach: where the artist's animation must keep playing.

        replaces: the action keys channels of the artist's, not just ones that the bake made.
        """
        made_animation = owner.animation_data is None or any(
            layer.details["made_animation"] for layer in layers_of(owner, cls)
        )
        tags.details_of(action).update(
            {
                "frames": [frames[0], frames[-1]],
                "reach": [min(reach.start, frames[0]), max(reach.stop - 1, frames[-1])],
                "replaces": replaces,
                "made_animation": made_animation,
            }
        )
        owner.animation_data_create()
        return cls(owner, _stack(owner, action))

    @property
    def strip(self) -> Struct:
        return self._track.strips[0]

    @property
    def details(self) -> Any:
        return tags.details_of(self.strip.action)

    @property
    def muted(self) -> bool:
        return "displaced" not in self.details

    def mute(self) -> None:
        """Give the artist's animation back as it was. Only our track stays, muted."""
        if self.muted:
            return
        check_not_tweaking(self.owner)
        self._unshare()
        self._track.is_solo, self._track.mute = False, True
        _restore_animation(self.owner, self.details["displaced"].to_dict())
        if self.details["replaces"]:
            restore_pose(self.owner, channels_of(compat.curves_of(self.strip)))
        del self.details["displaced"]

    def unmute(self) -> None:
        if not self.muted:
            return
        check_not_tweaking(self.owner)
        self._unshare()
        action = self.strip.action
        self.owner.animation_data.nla_tracks.remove(self._track)
        self._track = _stack(self.owner, action)

    def remove(self) -> None:
        self.mute()
        action, animation = self.strip.action, self.owner.animation_data
        made_animation = self.details["made_animation"]
        animation.nla_tracks.remove(self._track)
        discard(action)
        if made_animation and not (animation.action or animation.nla_tracks or animation.drivers):
            self.owner.animation_data_clear()

    def _unshare(self) -> None:
        """The tag holds this owner's state, so a duplicate's action must not hold it too."""
        action = self.strip.action
        if action.users - action.use_fake_user > 1:
            copy = action.copy()
            compat.assign(self.strip, copy, compat.only_slot(copy))


def _stack(owner: ID, action: Action) -> Struct:
    """Lay the tracks, note in the action's tag what they displaced, and return the bake's."""
    animation, details = owner.animation_data, tags.details_of(action)
    playing, plays = playing_tracks(animation), active_action_plays(animation)
    keyed = keyed_channels(owner)
    # A lone action ignores its blending. Once the NLA has a strip it no longer would.
    alone = not any(track.strips for track in playing)
    blending = tuple(getattr(animation, f"action_{name}") for name in _BLENDING)
    must_push = details["replaces"] or not plays or (alone and blending != _PLAIN_BLENDING)
    displaced = _make_nla_play(animation, playing)

    first, last = details["frames"]
    slot = compat.only_slot(action)
    partial = partial_quaternions(animation) if alone and plays else []
    if animation.action and must_push:
        track = _push_down(animation, _PLAIN_BLENDING if alone else blending, *details["reach"])
        track.mute = not plays
        displaced["action_track"] = track.name
    if details["replaces"]:
        unkeyed = channels_of(compat.curves_in(action, slot)) - keyed
        hold_pose(owner, unkeyed, partial, *details["reach"])
    details["displaced"] = displaced

    margin = 0 if details["replaces"] else 1  # Our own channels are keyed back to rest there.
    track = new_track(animation, "physbake", action, slot, first - margin, last + margin)
    track.strips[0].extrapolation = "NOTHING" if details["replaces"] else "HOLD"
    return track


def _make_nla_play(animation: Struct, playing: list[Struct]) -> dict[str, Any]:
    """Solo, or a switched-off NLA, would hide the bake. Muting tracks has their other effects."""
    displaced: dict[str, Any] = {"use_nla": animation.use_nla, "tracks": {}}
    for track in animation.nla_tracks:
        if track.is_solo or track.mute == (track in playing):
            displaced["tracks"][track.name] = {"mute": track.mute, "is_solo": track.is_solo}
            track.is_solo, track.mute = False, track not in playing
    animation.use_nla = True
    return displaced


def _push_down(animation: Struct, blending: tuple[Any, ...], first: int, last: int) -> Struct:
    action = animation.action
    _, extrapolation, influence = blending
    # An active action plays beyond its keys, as a Cycles modifier needs. A strip does not.
    start, end = action.curve_frame_range
    if extrapolation == "HOLD":
        start = math.floor(min(start, first))
    if extrapolation != "NOTHING":
        end = math.ceil(max(end, last))
    name = unused_name("physbake animation", animation.nla_tracks)
    track = new_track(animation, name, action, compat.slot_of(animation), start, end)
    strip = track.strips[0]
    strip.blend_type, strip.extrapolation = blending[:2]
    if influence != 1.0:
        strip.influence, strip.use_animated_influence = influence, True
    animation.action = None
    return track


def _restore_animation(owner: ID, displaced: dict[str, Any]) -> None:
    animation = owner.animation_data
    track = animation.nla_tracks.get(displaced.get("action_track", ""))
    # If the artist has keyed a new action since, that stays active, over the old one's strip.
    if track and len(track.strips) == 1 and animation.action is None:
        strip = track.strips[0]
        compat.assign(animation, strip.action, compat.slot_of(strip))
        animation.nla_tracks.remove(track)
    for name, flags in displaced["tracks"].items():
        if track := animation.nla_tracks.get(name):
            track.mute = flags["mute"]
            if flags["is_solo"]:
                track.is_solo = True
    animation.use_nla = displaced["use_nla"]
