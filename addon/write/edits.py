"""Adopting the artist's edit to a baked object or bone as its new starting transform.

The bake keys these channels, so Blender would drop the edit on the next change of frame. A channel
counts as edited if the artist does not animate it and its value is not the bake's. The same edit is
then made to the base pose under the bake, and to the bake's keys so that it stays visible.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Array
from .. import problems
from ..blender import arrays, compat
from ..blender.animation import Channel, channels_of, driven_channels
from ..blender.curves import Curves, discarding_together, making_many_actions
from ..blender.placing import (
    DELTAS,
    EULER_ORDERS,
    ROTATIONS,
    WIDTHS,
    rotation_axes,
    rotation_property,
    rotation_values,
)
from ..blender.rebasing import Channels, LocalSpace, local_space_of, rebased
from ..blender.settings import range_holder_of
from ..blender.stretching import stretch_of
from ..blender.types import FCurve, Object, Scene, Struct
from ..read.authored_values import AuthoredValues
from .base_pose import ChannelProperty, base_pose_values
from .followers import PoseBake
from .layer import fix_players, layers_of
from .strips import frames_of

# A smaller change is rounding. It is relative to the value, or to 1 if that is more.
_ROUNDING = 4e-6
_WIDTHS = WIDTHS | {name: len(neutral) for name, neutral in DELTAS.items()}

# The local space of each baked object when it was last seen, by its `session_uid`.
_last_spaces: dict[int, LocalSpace] = {}


@dataclass
class _Edit:
    """An edit to one object or bone. Rotations are in its present rotation mode."""

    holder: Struct
    curves: dict[str, list[FCurve]]  # The bake's curves, by the property's name.
    start: Channels = field(default_factory=dict)  # The base pose.
    shown: Channels = field(default_factory=dict)  # What the bake shows on this frame.
    given: Channels = field(default_factory=dict)  # The values after the edit.
    spaces: tuple[LocalSpace, LocalSpace] | None = None  # Before and after, if they differ.
    old_mode: str = ""  # The rotation mode of the bake's keys, if the artist has chosen another.
    is_placed: bool = False  # The given values become the start as they are, and not as an offset.

    def keyed_on(self, times: Array) -> Channels:
        """The values of the bake's curves at these times in its action."""
        rows = {name: _sampled(own, times) for name, own in self.curves.items()}
        return self.in_present_mode(rows)

    def in_present_mode(self, rows: Channels) -> Channels:
        if not self.old_mode:
            return rows
        rows, mode = dict(rows), self.holder.rotation_mode
        axes = rotation_axes(self.old_mode, rows.pop(rotation_property(self.old_mode)))
        near = np.array([getattr(self.holder, rotation_property(mode))])
        return rows | {rotation_property(mode): rotation_values(mode, axes[:, None], near)[:, 0]}


def remember_space(obj: Object) -> LocalSpace | None:
    """Remember the object's local space, and return the one that was remembered before."""
    last = _last_spaces.get(obj.session_uid)
    _last_spaces[obj.session_uid] = local_space_of(obj)
    return last


def adopt_edits(objects: Iterable[Object], scene: Scene) -> None:
    """Find the edits to these objects' baked channels, and apply each to its bake and base pose."""
    found = {}
    for obj in objects:
        for bake in (each for each in layers_of(obj, PoseBake) if not each.muted):
            if edits := _edits_to(bake, scene):
                found[bake] = [(edit, *_keys_after(edit)) for edit in edits]
    if not found:
        return
    # There are two passes so that the old actions are deleted in one batch, before any is made.
    with discarding_together():
        for bake, changes in found.items():
            bake.mute()
            _replace_keys(bake, changes)
            for edit, _, _ in changes:
                _set_start(edit)
    with making_many_actions():
        for bake in found:
            bake.action.name = f"{bake.owner.name} physbake"
            bake.record_baseline()
            bake.unmute()
            remember_space(bake.owner)


def _edits_to(bake: PoseBake, scene: Scene) -> list[_Edit]:
    """The edits to the object and to the bones that this bake keys."""
    obj, then = bake.owner, remember_space(bake.owner)
    playback = bake.playback_on(np.array([scene.frame_current_final]))
    # A hidden object is not evaluated, so its channels may hold any frame.
    if playback is None or not obj.visible_get():
        return []
    (time,), (influence,) = (each.tolist() for each in playback)
    by_holder: dict[str, dict[str, list[FCurve]]] = defaultdict(lambda: defaultdict(list))
    suspects = set()
    for curve in compat.only_curves(bake.action):
        path, _, name = curve.data_path.rpartition(".")
        if name in _WIDTHS and (holder := _resolved(obj, path)) is not None:
            by_holder[path][name].append(curve)
            is_idle = name in ROTATIONS and name != rotation_property(holder.rotation_mode)
            value = getattr(holder, name)[curve.array_index]
            if is_idle or influence != 1.0 or value != curve.evaluate(time):
                suspects.add(path)
    if not suspects:
        return []

    base, animated = base_pose_values(obj), AuthoredValues(obj).keyed | driven_channels(obj)
    animated |= channels_of(curve for each in fix_players(obj) for curve in compat.curves_of(each))
    now, edits = _last_spaces[obj.session_uid], []
    for path in sorted(suspects):
        edit = _compared(_resolved(obj, path), by_holder[path], base, animated, time, influence)
        has_place = len(edit.shown.keys() - {"scale", *DELTAS}) == 2
        if not path and then and now.differs_from(then) and has_place:
            edit.spaces = (then, now)
        is_first = scene.frame_current == range_holder_of(scene).frame_start
        is_first &= scene.frame_current != frames_of(bake.action, scene)[0]
        edit.is_placed = bool(path) or (is_first and not edit.spaces)
        if edit.old_mode or not _is_explained(edit, bake, scene):
            edits.append(edit)
    return edits


def _compared(
    holder: Struct,
    curves: dict[str, list[FCurve]],
    base: dict[Channel, float],
    animated: set[Channel],
    time: float,
    influence: float,
) -> _Edit:
    """Compare the channels of an object or a bone with what the bake shows at this time."""
    whole = {name: own for name, own in curves.items() if len(own) == _WIDTHS[name]}
    edit = _Edit(holder, {n: sorted(own, key=lambda c: c.array_index) for n, own in whole.items()})
    start, shown, is_free = {}, {}, {}
    for name, own in edit.curves.items():
        channels = [(curve.data_path, curve.array_index) for curve in own]
        defaults = (ChannelProperty(holder.id_data, each).default for each in channels)
        start[name] = np.array([list(map(base.get, channels, defaults))])
        baked = np.array([curve.evaluate(time) for curve in own])
        shown[name] = baked * influence + start[name] * (1.0 - influence)
        is_free[name] = _are_free(name, channels, animated)
    rotation = rotation_property(holder.rotation_mode)
    if rotation not in whole and (old := next(filter(whole.__contains__, ROTATIONS), None)):
        edit.old_mode = _mode_of(old, shown[old], holder)
    edit.start, edit.shown = (
        {name: row for name, (row,) in edit.in_present_mode(each).items()}
        for each in (start, shown)
    )
    for name, row in edit.shown.items():
        edit.given[name] = np.where(is_free.get(name, True), getattr(holder, name), row)
    return edit


def _mode_of(name: str, values: Array, holder: Struct) -> str:
    """The rotation mode in which these values of a property best match the holder's rotation."""
    mode = holder.rotation_mode
    now = rotation_axes(mode, np.array(getattr(holder, rotation_property(mode))))
    modes = (m for m in (*EULER_ORDERS, "QUATERNION", "AXIS_ANGLE") if rotation_property(m) == name)
    return min(modes, key=lambda each: round(abs(rotation_axes(each, values) - now).max(), 4))


def _resolved(obj: Object, path: str) -> Struct | None:
    try:
        return obj.path_resolve(path) if path else obj
    except ValueError:  # Its bone was deleted.
        return None


def _are_free(name: str, channels: list[Channel], animated: set[Channel]) -> Array:
    """Which components the artist does not animate. A four-component rotation counts as a whole."""
    is_free = np.array([each not in animated for each in channels])
    return is_free & (is_free.all() or name == "rotation_euler" or name not in ROTATIONS)


def _is_explained(edit: _Edit, bake: PoseBake, scene: Scene) -> bool:
    """Whether the values are no edit: the base pose, or what the bake shows on some frame.

    An undo can leave the values of another frame in the channels.
    """
    mode = edit.holder.rotation_mode
    changed = [name for name in edit.given if not _is_near(edit.given[name], edit.shown[name])]
    if changed == [rotation_property(mode)]:
        # Setting the matrix may give the same rotation other numbers.
        axes = (rotation_axes(mode, each[changed[0]]).ravel() for each in (edit.shown, edit.given))
        changed = [] if _is_near(*axes) else changed
    if not changed or edit.spaces:
        return not changed
    if all(_is_near(edit.given[name], edit.start[name]) for name in changed):
        return True
    step = stretch_of(scene)
    first, last = bake.span
    frames = np.arange(math.floor(first / step), math.ceil(last / step) + 1)
    playback = bake.playback_on(step * frames)
    assert playback
    times, influences = playback[0], playback[1][:, None]
    keyed, fits = edit.keyed_on(times), np.ones(len(times), bool)
    for name in changed:
        rows = keyed[name] * influences + edit.start[name] * (1.0 - influences)
        is_given = edit.given[name] != edit.shown[name]
        fits &= _is_near(rows[:, is_given], edit.given[name][is_given])
    return bool(fits.any())


def _is_near(a: Array, b: Array) -> Array:
    return abs(a - b).max(axis=-1) <= _ROUNDING * max(abs(b).max(), 1.0)


def _sampled(curves: list[FCurve], times: Array) -> Array:
    keys = (arrays.read(curve.keyframe_points, "co", 2) for curve in curves)
    return np.column_stack([np.interp(times, *each.T) for each in keys])


def _edited(rows: Channels, edit: _Edit) -> Channels:
    """Apply an edit to (frames, components) rows of each property. Returns those that change."""
    shown, given, mode = edit.shown, edit.given, edit.holder.rotation_mode
    if edit.spaces:
        return rebased(rows, shown, given, mode, *edit.spaces)
    rotation, result = rotation_property(mode), Channels()
    changed = {name for name in given if (given[name] != shown[name]).any()}
    changed |= {rotation} if edit.old_mode else set()
    for name in sorted(changed):
        role = name.removeprefix("delta_")
        if role == "location":
            result[name] = rows[name] + given[name] - shown[name]
        elif role == rotation:
            axes, then, now = (rotation_axes(mode, each[name]) for each in (rows, shown, given))
            rotated = (axes @ then.T @ now)[:, None]
            result[name] = rotation_values(mode, rotated, rows[name][:1])[:, 0]
        elif role == "scale":
            result[name] = rows[name] * given[name] / np.where(shown[name], shown[name], 1.0)
    return result


def _keys_after(edit: _Edit) -> tuple[Array, Channels]:
    """The frames of the bake's keys, and their values after the edit."""
    ranges = np.array([curve.range() for own in edit.curves.values() for curve in own])
    frames = np.arange(math.floor(ranges.min()), math.ceil(ranges.max()) + 1)
    return frames, _edited(edit.keyed_on(frames), edit)


def _set_start(edit: _Edit) -> None:
    """Apply the edit to the base pose. Values that are taken as given are copied bit for bit."""
    is_at_start = all(_is_near(edit.start[name], edit.shown[name]) for name in edit.start)
    is_exact = is_at_start or (edit.is_placed and not edit.old_mode)
    for name, (row,) in _edited({n: own[None] for n, own in edit.start.items()}, edit).items():
        is_given = (edit.given[name] != edit.shown[name]) | (name in ROTATIONS)
        exact = np.where(is_given, edit.given[name], edit.start[name])
        # A bake shows neutral deltas, so an edit to one adds to the delta that it started with.
        setattr(edit.holder, name, exact if is_exact and name not in DELTAS else row)


def _replace_keys(bake: PoseBake, edits: list[tuple[_Edit, Array, Channels]]) -> None:
    """Write the new keys into a copy of the bake's action.

    An undo would not restore an action that was changed in place, since its steps show no change.
    """
    converted = (edit for edit, _, _ in edits if edit.old_mode)
    stale = [edit.curves[rotation_property(edit.old_mode)][0].data_path for edit in converted]
    if message := bake.play_a_copy():
        problems.latest.append(problems.Problem.about(bake.owner.name, message))
    own = compat.only_curves(bake.action)
    for curve in [each for each in own if each.data_path in stale]:
        own.remove(curve)
    curves = Curves(bake.action)
    curves.stretch = 1.0  # The frames are those of the old keys.
    for edit, frames, rows in edits:
        for name, values in rows.items():
            curves.add_vector(edit.holder.path_from_id(name), frames, values, tolerance=0.0)
