"""Keeping the values of channels that the bake keys and the artist does not.

They go into an action of their own, under the bake. It shows them outside the bake's range, it
is the record that Clear restores them from, and Blender keeps its paths right through renames.
"""

from collections.abc import Iterable
from typing import Any

from .. import compat
from ..animation import Channel, keyed_channels
from ..bpy_types import ID
from .curves import ActionBuilder, discard
from .strips import new_track, tracks_with_role

POSE = "pose"


def hold_pose(owner: ID, channels: set[Channel], frame: int) -> None:
    values = {channel: _Property(owner, channel) for channel in sorted(channels)}
    held = {channel: value.get() for channel, value in values.items() if not value.at_default()}
    if held:
        builder = ActionBuilder(owner, f"{owner.name} physbake pose", POSE)
        for channel, value in held.items():
            builder.add(channel, [frame], [value])
        action = builder.action
        slot = compat.only_slot(action)
        new_track(owner.animation_data, "physbake pose", action, slot, frame, frame + 1)


def restore_pose(owner: ID, baked: set[Channel]) -> None:
    """A strip that stops playing leaves its last values behind."""
    held = {}
    for track in tracks_with_role(owner, POSE):
        action = track.strips[0].action
        for curve in compat.curves_of(track.strips[0]):
            held[curve.data_path, curve.array_index] = curve.evaluate(0.0)
        owner.animation_data.nla_tracks.remove(track)
        discard(action)
    for channel in (baked | held.keys()) - keyed_channels(owner):
        _Property(owner, channel).restore(held.get(channel))
    owner.update_tag(refresh={"TIME"})


def quaternion_partners(channels: Iterable[Channel]) -> set[Channel]:
    """The NLA resets the components of a quaternion that a strip leaves out."""
    paths = {path for path, _ in channels if path.endswith("rotation_quaternion")}
    return {(path, index) for path in paths for index in range(4)}


class _Property:
    """One animatable value. If its bone or constraint is gone, it counts as at its default."""

    def __init__(self, owner: ID, channel: Channel) -> None:
        path, self._index = channel
        holder, _, self._name = path.rpartition(".")
        try:
            self._holder = owner.path_resolve(holder) if holder else owner
        except ValueError:
            self._holder = None
        else:
            definition = self._holder.bl_rna.properties[self._name]
            self._is_array = definition.is_array
            array = definition.default_array
            self._default = array[self._index] if self._is_array else definition.default

    def get(self) -> Any:
        value = getattr(self._holder, self._name)
        return value[self._index] if self._is_array else value

    def at_default(self) -> bool:
        # A constraint's defaults differ between versions of Blender, so none is relied on.
        return self._holder is None or (self._is_array and self.get() == self._default)

    def restore(self, value: float | None) -> None:
        if self._holder is None:
            return
        value = self._default if value is None else type(self._default)(value)
        if self._is_array:
            getattr(self._holder, self._name)[self._index] = value
        else:
            setattr(self._holder, self._name, value)
