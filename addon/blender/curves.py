"""Actions of our own, filled in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import bpy
import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import Array
from . import compat, tags
from .animation import Channel
from .types import ID, Action, Object, Struct

_LINEAR = 1

_helpers: list[Object] = []  # It holds one, while many actions are being made.
_discarded: list[list[Action]] = []  # It holds one list, while they are being gathered.


def new_action(owner: ID, name: str, role: str) -> Action:
    _delete_discarded()  # One of them may have this name.
    if _helpers and owner.id_type == "OBJECT":
        action = compat.new_action_through(name, *_helpers)
    else:
        action = compat.new_action(name, owner)
    tags.tag(action, role)
    return action


@contextmanager
def making_many_actions() -> Iterator[None]:
    """For objects. Blender searches the whole file for each new slot, unless a key makes it."""
    _helpers.append(bpy.data.objects.new("physbake", None))
    try:
        yield
    finally:
        bpy.data.objects.remove(_helpers.pop())


class Curves:
    """The F-curves of an action from `new_action`."""

    def __init__(self, action: Action, slot: Struct | None = None, in_step: bool = False) -> None:
        """slot: for an action that has several.

        in_step: a component that is constant has the keys of the others, as exporters like it.
        """
        self._in_step = in_step
        self._curves = compat.curve_lists(action, slot)[0] if slot else compat.only_curves(action)
        self._replaces = len(self._curves) > 0  # Those of an earlier stage.

    def add(self, channel: Channel, frames: ArrayLike, values: ArrayLike) -> None:
        self._add_all(channel[0], [channel[1]], frames, np.reshape(values, (-1, 1)))

    def _add_all(self, path: str, indices: Iterable[int], frames: ArrayLike, rows: Array) -> None:
        keys = np.empty((rows.shape[1], len(rows), 2), np.float32)
        keys[..., 0], keys[..., 1] = frames, rows.T
        is_constant = (keys[..., 1] == keys[:, :1, 1]).all(axis=1)
        counts = np.where(is_constant, len(rows) if self._in_step else 1, len(rows)).tolist()
        modes = np.full(len(rows), _LINEAR, np.int32)
        for index, own, count in zip(indices, keys, counts, strict=True):
            if self._replaces and (old := self._curves.find(path, index=index)):
                self._curves.remove(old)
            curve = self._curves.new(path, index=index)
            points = curve.keyframe_points
            points.add(count)
            points.foreach_set("co", own[:count].ravel())
            points.foreach_set("interpolation", modes[:count])
            curve.update()

    def add_few(self, channel: Channel, keys: Sequence[float]) -> None:
        """keys: frame, value, frame, value. For so few, numpy would take most of the time."""
        curve = self._curves.new(channel[0], index=channel[1])
        points = curve.keyframe_points
        points.add(len(keys) // 2)
        points.foreach_set("co", keys)
        if len(keys) > 2:
            points.foreach_set("interpolation", (_LINEAR,) * (len(keys) // 2))
        curve.update()

    def add_vector(
        self, path: str, frames: ArrayLike, rows: Array, tolerance: float | None = None
    ) -> None:
        """rows: (frames, components).

        tolerance: how far the curves may be from them. At 0, only keys in a hold are left out.
        """
        if tolerance is not None and len(rows) > 2:
            is_kept = _needed(rows, tolerance)
            frames, rows = np.asarray(frames)[is_kept], rows[is_kept]
        self._add_all(path, range(rows.shape[1]), frames, rows)


def _needed(rows: Array, tolerance: float) -> Array:
    if tolerance:
        from ...core.compress.keys import needed_keys  # It brings in numba.

        return needed_keys(rows, tolerance)
    changes = (rows[1:].astype(np.float32) != rows[:-1].astype(np.float32)).any(axis=1)
    return np.concatenate([[True], changes[1:] | changes[:-1], [True]])


def discard(action: Action | None) -> None:
    """Delete an action of ours, unless something still uses it."""
    if action is not None and not action.users:
        with discarding_together():
            _discarded[-1].append(action)


@contextmanager
def discarding_together() -> Iterator[None]:
    """Blender searches the whole file for each deletion, which for thousands takes minutes."""
    if is_outermost := not _discarded:
        _discarded.append([])
    try:
        yield
    finally:
        if is_outermost:
            _delete_discarded()
            _discarded.clear()


def _delete_discarded() -> None:
    for actions in filter(None, _discarded):
        bpy.data.batch_remove(actions)
        actions.clear()
