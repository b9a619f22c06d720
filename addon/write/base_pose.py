"""The base pose: the values of the channels that a bake keys and the artist does not.

Blender has nowhere else to keep these, since playing the bake overwrites the properties. They go
into an action of their own, in a track under the bake. That action shows them outside the bake's
range, Clear restores them from it, and Blender keeps its data paths right when a bone is renamed.
"""

from collections import Counter
from typing import Any

from ..blender import compat
from ..blender.animation import Channel, channels_of, keyed_channels
from ..blender.curves import Curves, discard, new_action
from ..blender.types import ID, AnimData, FCurve
from .strips import new_track, remove_strip, strips_with_role

POSE = "pose"  # The role of that action.


def store_base_pose(
    owner: ID, unkeyed: set[Channel], partial: list[FCurve], first: int, last: int
) -> None:
    """Key the present values of the `unkeyed` channels, in a track from frame `first` to `last`.

    partial: curves from `partial_quaternions`, which are sampled into the same action.
    """
    whole = {(curve.data_path, index) for curve in partial for index in range(4)}
    values = {channel: ChannelProperty(owner, channel) for channel in unkeyed | whole}
    base = {channel for channel, value in values.items() if value.exists}
    if not base:
        return
    action = new_action(owner, f"{owner.name} physbake pose", POSE)
    curves = Curves(action)
    for channel in sorted(base - channels_of(partial)):
        curves.add_few(channel, (first, values[channel].get()))
    frames = range(first, last + 1)
    for curve in partial:
        curves.add((curve.data_path, curve.array_index), frames, list(map(curve.evaluate, frames)))
    new_track(owner.animation_data, "physbake pose", action, compat.only_slot(action), first, last)


def base_pose_values(owner: ID) -> dict[Channel, float]:
    strips = strips_with_role(owner, POSE)
    curves = (curve for _, strip in strips for curve in compat.curves_of(strip))
    return {(curve.data_path, curve.array_index): curve.evaluate(0.0) for curve in curves}


def restore_base_pose(owner: ID, baked: set[Channel]) -> None:
    """Remove the base pose's track, and give its channels and the `baked` ones their values back.

    A strip that stops playing leaves its last values behind. A channel that is not in the base pose
    gets its default.
    """
    base = base_pose_values(owner)
    for track, strip in strips_with_role(owner, POSE):
        action = strip.action
        remove_strip(track, strip)
        discard(action)
    for channel in (baked | base.keys()) - keyed_channels(owner):
        ChannelProperty(owner, channel).restore(base.get(channel))
    owner.update_tag(refresh={"TIME"})


def partial_quaternions(animation: AnimData) -> list[FCurve]:
    """The active action's curves on quaternions that it keys only in part.

    A strip resets the components that it leaves out, so one strip has to key all four.
    """
    playing = (curve for curve in compat.curves_of(animation) if channels_of([curve]))
    curves = [curve for curve in playing if curve.data_path.endswith("rotation_quaternion")]
    counts = Counter(curve.data_path for curve in curves)
    return [curve for curve in curves if counts[curve.data_path] < 4]


class ChannelProperty:
    """The value that one channel animates. Its bone or constraint may no longer exist."""

    def __init__(self, owner: ID, channel: Channel) -> None:
        path, self._index = channel
        holder, _, self._name = path.rpartition(".")
        try:
            self._holder = owner.path_resolve(holder) if holder else owner
            definition = self._holder.bl_rna.properties[self._name]
        except (ValueError, KeyError):
            self._holder = None
        else:
            self._is_array = definition.is_array
            array = definition.default_array
            self.default = array[self._index] if self._is_array else definition.default

    @property
    def exists(self) -> bool:
        return self._holder is not None

    def get(self) -> Any:
        value = getattr(self._holder, self._name)
        return value[self._index] if self._is_array else value

    def restore(self, value: float | None) -> None:
        """Set the value, or the default for None."""
        if not self.exists:
            return
        value = self.default if value is None else type(self.default)(value)
        if self._is_array:
            getattr(self._holder, self._name)[self._index] = value
        else:
            setattr(self._holder, self._name, value)
