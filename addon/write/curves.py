"""Actions of our own, filled in bulk."""

from collections.abc import Sequence

import bpy
import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Array
from .. import compat, tags
from ..animation import Channel
from ..bpy_types import ID, Action

_LINEAR = 1


def new_action(owner: ID, name: str, role: str) -> Action:
    action = compat.new_action(name, owner)
    tags.tag(action, role)
    return action


class Curves:
    """The F-curves of an action from `new_action`."""

    def __init__(self, action: Action) -> None:
        self._curves = compat.only_curves(action)
        self._replaces = len(self._curves) > 0  # Those of an earlier stage.

    def add(self, channel: Channel, frames: ArrayLike, values: ArrayLike) -> None:
        keys = np.empty((np.size(frames), 2), np.float32)
        keys[:, 0], keys[:, 1] = frames, values
        if (keys[:, 1] == keys[0, 1]).all():
            keys = keys[:1]
        if self._replaces and (old := self._curves.find(channel[0], index=channel[1])):
            self._curves.remove(old)
        curve = self._curves.new(channel[0], index=channel[1])
        points = curve.keyframe_points
        points.add(len(keys))
        points.foreach_set("co", keys.ravel())
        points.foreach_set("interpolation", np.full(len(keys), _LINEAR, np.int32))
        curve.update()

    def add_few(self, path: str, keys: Sequence[float]) -> None:
        """keys: frame, value, frame, value. For so few, numpy would take most of the time."""
        curve = self._curves.new(path)
        points = curve.keyframe_points
        points.add(len(keys) // 2)
        points.foreach_set("co", keys)
        points.foreach_set("interpolation", (_LINEAR,) * (len(keys) // 2))
        curve.update()

    def add_vector(self, path: str, frames: ArrayLike, rows: Array) -> None:
        """rows: (frames, components)."""
        for index in range(rows.shape[1]):
            self.add((path, index), frames, rows[:, index])


def discard(action: Action | None) -> None:
    """Delete an action of ours, unless a duplicate of its owner still plays it."""
    if action is not None and action.users == action.use_fake_user:
        bpy.data.actions.remove(action)
