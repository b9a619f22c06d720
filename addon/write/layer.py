"""An action of ours on top of the NLA, which can be lifted off without a trace.

From the top, a layer that is laid has up to three tracks:

    the bake        over its own range only
    the pose        values that nothing keys; outside the bake, the NLA would reset them
    the animation   the artist's active action, which would otherwise play above the bake
"""

import json
from typing import Any, Self, TypeVar

from ...core.errors import BakeError
from .. import compat, tags
from ..animation import Channel, keyed_channels
from ..bpy_types import ID, Action, Struct
from .bake import Bake
from .curves import discard
from .displace import acts_alone, displace, restore
from .held_pose import hold_pose, partial_quaternions, restore_pose
from .strips import new_track, remove_strip, strips_with_role

BAKE = "bake"

SomeLayer = TypeVar("SomeLayer", bound="Layer")


def check_not_tweaking(owner: ID | None) -> None:
    if owner and owner.animation_data and owner.animation_data.use_tweak_mode:
        raise BakeError(owner.name, "an NLA strip is being tweaked", "Leave Tweak Mode first")


def layers_of(owner: ID | None, layer_type: type[SomeLayer]) -> list[SomeLayer]:
    return [layer_type(owner, strip.action) for _, strip in strips_with_role(owner, BAKE)]


class Layer(Bake):
    def __init__(self, owner: ID, action: Action) -> None:
        self.owner = owner
        self.action = action

    @classmethod
    def park(cls, owner: ID, action: Action, frames: range, reach: range, replaces: bool) -> Self:
        """A new layer, muted.

        frames: the bake's. reach: where the artist's animation must keep playing.
        replaces: the action keys channels of the artist's, not just ones that the bake made.
        """
        made_animation = owner.animation_data is None or any(
            layer.details["made_animation"] for layer in layers_of(owner, cls)
        )
        layer = cls(owner, action)
        layer.details.update(
            {
                "frames": [frames[0], frames[-1]],
                "reach": [min(reach.start, frames[0]), max(reach.stop - 1, frames[-1])],
                "replaces": replaces,
                "made_animation": made_animation,
            }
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
    def waiting_strip(self) -> str | None:
        """The name of the one that holds the artist's active action."""
        return json.loads(self.details.get("displaced", "{}")).get("action_strip")

    def mute(self) -> None:
        """Give the artist's animation back as it was. Only our track stays, muted."""
        if self.muted:
            return
        self._remove_track()
        restore(self.owner, json.loads(self.details.pop("displaced")))
        if self.details["replaces"]:
            restore_pose(self.owner, self.channels)
        self._add_track().mute = True

    def unmute(self) -> None:
        if not self.muted:
            return
        self._remove_track()
        animation, keyed = self.owner.animation_data, keyed_channels(self.owner)
        partial = partial_quaternions(animation) if acts_alone(animation) else []
        (first, last), replaces = self.details["reach"], self.details["replaces"]
        # As JSON, because it is keyed by names that can be longer than a property's.
        self.details["displaced"] = json.dumps(displace(self.owner, (first, last), push=replaces))
        if replaces:
            hold_pose(self.owner, self.channels - keyed, partial, first, last)
        self._add_track()

    def remove(self) -> None:
        self.mute()
        self._remove_track()
        animation, made_animation = self.owner.animation_data, self.details["made_animation"]
        discard(self.action)
        if made_animation and not (animation.action or animation.nla_tracks or animation.drivers):
            self.owner.animation_data_clear()

    def _add_track(self) -> Struct:
        (first, last), replaces = self.details["frames"], self.details["replaces"]
        margin = 0 if replaces else 1  # Our own channels are keyed back to rest there.
        animation, slot = self.owner.animation_data, compat.only_slot(self.action)
        track = new_track(animation, "physbake", self.action, slot, first - margin, last + margin)
        track.strips[0].extrapolation = "NOTHING" if replaces else "HOLD"
        return track

    def _remove_track(self) -> None:
        check_not_tweaking(self.owner)
        for track, strip in strips_with_role(self.owner, BAKE):
            if strip.action == self.action:
                remove_strip(track, strip)
        # The tag holds this owner's state, so a duplicate's action must not hold it too.
        if self.action.users > self.action.use_fake_user:
            self.action = self.action.copy()
