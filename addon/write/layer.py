"""A layer: a bake's action on top of the NLA, which can be removed without a trace.

The artist's own keys are never edited. From the top, a layer that plays has up to three tracks:

    the bake        outside its range it holds its first and last frame, or fades out
    the base pose   the values that nothing else keys, which the NLA would reset outside the bake
    the animation   the artist's active action, which would otherwise play above the bake

All of a layer's state is in its action's tag, so that it survives saving and undo. docs/formats.md
lists the entries.
"""

import json
import math
from typing import Any, Self, TypeVar

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ..blender import compat, tags
from ..blender.animation import Channel, drop_empty_animation, keyed_channels, playing_tracks
from ..blender.curves import discard, stretch_in
from ..blender.transaction import Transaction
from ..blender.types import ID, Action, Struct
from . import baselines, fixes
from .bake import Bake
from .base_pose import POSE, partial_quaternions, restore_base_pose, store_base_pose
from .copying import copy_strip
from .push_down import displace, plays_without_nla, restore
from .strips import keep_in_a_track, new_track, remove_strip, strips_with_role

BAKE = "bake"  # The role of a layer's action.

SomeLayer = TypeVar("SomeLayer", bound="NlaLayer")


def fix_players(owner: ID) -> list[Struct]:
    """The strips, and the AnimData, that play fixes (fixes.py)."""
    layers = layers_of(owner, NlaLayer)
    is_playing = any(not each.muted and each.details["replaces"] for each in layers)
    return fixes.fix_players(owner, BAKE, is_playing)


def check_not_tweaking(owner: ID | None) -> None:
    """Raise a BakeError if the owner's NLA is in Tweak Mode, where tracks must not be changed."""
    if owner and owner.animation_data and owner.animation_data.use_tweak_mode:
        raise BakeError(owner.name, "an NLA strip is being tweaked", "Leave Tweak Mode first")


def layers_of(owner: ID | None, layer_type: type[SomeLayer]) -> list[SomeLayer]:
    actions = dict.fromkeys(strip.action for _, strip in strips_with_role(owner, BAKE))
    return [layer_type(owner, action) for action in actions]


class NlaLayer(Bake):
    """A bake's action on an ID, which is an object or the Key of a mesh."""

    def __init__(self, owner: ID, action: Action) -> None:
        self.owner = owner
        self.action = action

    @classmethod
    def create(cls, owner: ID, action: Action, frames: range, reach: range, replaces: bool) -> Self:
        """A new layer, muted.

        frames: the bake's range, in the scene's frames as all here are.
        reach: the frames on which the artist's animation must keep playing.
        replaces: the action keys the artist's channels, and not just shape keys that the bake made.
        """
        made_animation = owner.animation_data is None or any(
            layer.details["made_animation"] for layer in layers_of(owner, cls)
        )
        layer = cls(owner, action)
        details = layer.details
        details["frames"] = [frames[0], frames[-1]]
        details["reach"] = [min(reach.start, frames[0]), max(reach.stop - 1, frames[-1])]
        details.update(
            {"replaces": replaces, "made_animation": made_animation, "owner": owner.name}
        )
        owner.animation_data_create()
        layer._add_track().mute = True
        return layer

    @property
    def details(self) -> Any:
        return tags.details_of(self.action)

    @property
    def channels(self) -> set[Channel]:
        return {(curve.data_path, curve.array_index) for curve in compat.only_curves(self.action)}

    @property
    def muted(self) -> bool:
        return "displaced" not in self.details

    @property
    def pushed_down_strip(self) -> str | None:
        """The name of the strip that has the artist's active action, if there is one."""
        return json.loads(self.details.get("displaced", "{}")).get("action_strip")

    def mute(self) -> None:
        """Restore the artist's animation as it was. Only the bake's own track stays, muted."""
        if self.muted:
            return
        if self.details["replaces"]:
            fixes.lift(self.owner, BAKE, is_playing=True)
        self._mute_strips()
        restore(self.owner, json.loads(self.details.pop("displaced")))
        if self.details["replaces"]:
            restore_base_pose(self.owner, self.channels)

    def unmute(self) -> None:
        if not self.muted:
            return
        fixes.lift(self.owner, BAKE, is_playing=False)
        self._mute_strips()
        animation, keyed = self.owner.animation_data, keyed_channels(self.owner)
        partial = partial_quaternions(animation) if plays_without_nla(animation) else []
        (first, last), replaces = self.details["reach"], self.details["replaces"]
        stretch = stretch_in(self.action)
        first, last = math.floor(first * stretch), math.ceil(last * stretch)
        # It is stored as JSON, since a track's name can be too long for the name of a custom
        # property.
        self.details["displaced"] = json.dumps(displace(self.owner, (first, last), push=replaces))
        if replaces:
            store_base_pose(self.owner, self.channels - keyed, partial, first, last)
        self._move_to_top()
        if replaces:
            fixes.lay_on_top(self.owner)

    def hold_ends(self, is_held_before: bool = True) -> None:
        """Show the last frame after the range, and the first before it. The layer must be muted."""
        before, _ = self.details.get("holds", (True, True))
        self.details["holds"] = [bool(before and is_held_before), True]

    def fade(self, frames: int, is_keyed: bool = False) -> None:
        """Fade into the animation over so many frames, at each end that does not hold.

        is_keyed: the action's own keys do the fading, and not the strip's blending.
        """
        (first, last), (start, end) = self.details["frames"], self.details["reach"]
        self.details["margin"] = frames
        self.details["blends"] = not is_keyed and self.details.get("blends", True)
        self.details["reach"] = [min(start, first - frames), max(end, last + frames)]

    def record_baseline(self) -> None:
        baselines.record_name(self.action)
        baselines.record_curves(self.action)

    def detect_edits(self, transaction: Transaction) -> None:
        self.keep_reason = self.keep_reason or self.reason_to_keep()

    def reason_to_keep(self) -> str:
        """What the artist has done to the action or its strip, for a message, or ""."""
        reason = baselines.reason_to_keep(self.action)
        return reason or ("you changed its strip" if self._is_retimed() else "")

    def keep(self) -> str:
        self.mute()
        self._mute_strips()
        pairs, is_retimed = self._strips(), self._is_retimed()
        tags.untag(self.action)
        track = keep_in_a_track(self.owner, self.action, compat.only_slot(self.action))
        if is_retimed:
            copy_strip(pairs[0][1], track.strips[0])
        for pair in pairs:
            remove_strip(*pair)
        return f'in the muted NLA track "{track.name}"'

    def remove(self) -> None:
        self.mute()
        check_not_tweaking(self.owner)
        for track, strip in self._strips():
            remove_strip(track, strip)
        if self.details["made_animation"]:
            drop_empty_animation(self.owner)
        discard(self.action)

    @property
    def span(self) -> tuple[float, float]:
        """The first and the last frame of its strip."""
        (_, strip), *_ = self._strips()
        return strip.frame_start, strip.frame_end

    def playback_on(self, times: Array) -> tuple[Array, Array] | None:
        """The action's frames at these scene times, and the strip's influence at each.

        Returns None if the artist has made the playback too complex to follow.
        """
        ((track, strip), *others) = self._strips()
        is_whole = strip.blend_type == "REPLACE" and not strip.use_animated_influence
        is_warped = strip.repeat != 1.0 or strip.use_reverse or strip.use_animated_time
        playing = playing_tracks(self.owner.animation_data)
        has_pose = all(each in playing for each, _ in strips_with_role(self.owner, POSE))
        if others or is_warped or not (is_whole and has_pose):
            return None
        start, end = strip.frame_start, strip.frame_end
        corners = (start, start + strip.blend_in, end - strip.blend_out, end)
        levels = (not strip.blend_in, 1.0, 1.0, not strip.blend_out)
        beyond = (strip.extrapolation == "HOLD", strip.extrapolation != "NOTHING")
        frames = strip.action_frame_start + (np.clip(times, start, end) - start) / strip.scale
        influences = np.interp(times, corners, levels, *beyond)
        return frames, np.zeros_like(
            influences
        ) if strip.mute or track not in playing else influences

    def play_a_copy(self) -> str:
        """Replace the action by a copy without a baseline. The layer must be muted.

        Returns a message if the original is kept for the artist, and otherwise "".
        """
        keep_reason, original = baselines.reason_to_keep(self.action), self.action
        ((_, strip), *_), copy = self._strips(), original.copy()
        while copy.pose_markers:
            copy.pose_markers.remove(copy.pose_markers[0])
        for entry in ("name", "curves"):
            tags.details_of(copy).pop(entry, None)
        compat.assign(strip, copy, compat.only_slot(copy))
        self.action = copy
        if not keep_reason:
            discard(original)
            return ""
        tags.untag(original)
        track = keep_in_a_track(self.owner, original, compat.only_slot(original))
        place = f'in the muted NLA track "{track.name}"'
        return f"its bake as it was is kept {place}, because {keep_reason}"

    def _is_retimed(self) -> bool:
        """Whether the artist has changed the timing or the blending of the strip."""
        (_, strip), *_ = self._strips()
        is_in_time = math.isclose(strip.frame_start, strip.action_frame_start, abs_tol=1e-3)
        is_animated = strip.use_animated_time or strip.use_animated_influence
        is_plain = strip.scale == strip.repeat == 1.0 and strip.blend_type == "REPLACE"
        return is_animated or strip.use_reverse or not (is_in_time and is_plain)

    def _move_to_top(self) -> None:
        """Rebuild the track on top with the artist's timing, since Python cannot reorder tracks."""
        (old_track, old), *others = self._strips()
        is_retimed = self._is_retimed()
        old.name, old_track.name = "Old", old_track.name.replace("physbake", "Old")
        strip = self._add_track().strips[0]
        if is_retimed:
            copy_strip(old, strip)
        for pair in ((old_track, old), *others):
            remove_strip(*pair)

    def _add_track(self) -> Struct:
        details, animation = self.details, self.owner.animation_data
        (first, last), holds = details["frames"], details.get("holds", (False, False))
        # Shape keys are keyed back to rest in the margin, so their strip holds at both ends.
        holds_all = not details["replaces"]
        before, after = (0 if each else details.get("margin", int(holds_all)) for each in holds)
        slot, stretch = compat.only_slot(self.action), stretch_in(self.action)
        span = ((first - before) * stretch, (last + after) * stretch)
        track = new_track(animation, "physbake", self.action, slot, *span)
        strip = track.strips[0]
        forward = "HOLD_FORWARD" if holds[1] else "NOTHING"
        strip.extrapolation = "HOLD" if holds_all or holds[0] else forward
        if details.get("blends"):
            strip.blend_in, strip.blend_out = before * stretch, after * stretch
        return track

    def _strips(self) -> list[tuple[Struct, Struct]]:
        pairs = strips_with_role(self.owner, BAKE)
        return [(track, strip) for track, strip in pairs if strip.action == self.action]

    def _mute_strips(self) -> None:
        """Mute the strips, and copy the action if it is shared, since its tag is for one owner."""
        check_not_tweaking(self.owner)
        pairs = self._strips()
        if self.action.users > self.action.use_fake_user + len(pairs):
            self.action = self.action.copy()
        for track, strip in pairs:
            if strip.action != self.action:
                compat.assign(strip, self.action, compat.only_slot(self.action))
            (track if len(track.strips) == 1 else strip).mute = True
