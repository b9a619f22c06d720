"""Copying F-curves and the settings of an NLA strip, for which Blender's Python API has no call."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..blender import arrays
from ..blender.types import FCurve, Struct

# The number of components and the type of each property of a keyframe.
_KEYFRAME_FIELDS = {
    **dict.fromkeys(("interpolation", "easing", "type"), (1, np.int32)),
    **dict.fromkeys(("handle_left_type", "handle_right_type"), (1, np.int32)),
    **dict.fromkeys(("co", "handle_left", "handle_right"), (2, np.float32)),
    **dict.fromkeys(("back", "amplitude", "period"), (1, np.float32)),
}
# They are set in this order, since each of the first five moves the strip's end.
_STRIP_SETTINGS = (
    *("action_frame_end", "action_frame_start", "scale", "repeat", "frame_start_ui", "blend_type"),
    *("extrapolation", "blend_in", "blend_out", "use_reverse", "influence", "strip_time"),
    *("use_animated_influence", "use_animated_time", "use_animated_time_cyclic"),
)


def copy_curves(curves: Iterable[FCurve], target: Struct) -> None:
    """Copy curves into a collection of F-curves, except those whose channel it has already."""
    for curve in curves:
        if not target.find(curve.data_path, index=curve.array_index):
            _copy_curve(curve, target.new(curve.data_path, index=curve.array_index))


def copy_strip(strip: Struct, twin: Struct) -> None:
    """Give `twin` the timing and the blending of `strip`."""
    for name in _STRIP_SETTINGS:
        setattr(twin, name, getattr(strip, name))
    for curve in strip.fcurves:
        if own := twin.fcurves.find(curve.data_path):
            _copy_curve(curve, own)


def _copy_curve(curve: FCurve, twin: FCurve) -> None:
    twin.mute, twin.extrapolation = curve.mute, curve.extrapolation
    twin.keyframe_points.clear()
    twin.keyframe_points.add(len(curve.keyframe_points))
    for name, (width, dtype) in _KEYFRAME_FIELDS.items():
        values = arrays.read(curve.keyframe_points, name, width, dtype=dtype)
        twin.keyframe_points.foreach_set(name, values.ravel())
    for modifier in curve.modifiers:
        _copy_settings(modifier, own := twin.modifiers.new(modifier.type))
        for point in getattr(modifier, "control_points", ()):
            _copy_settings(point, own.control_points.add(point.frame))


def _copy_settings(struct: Struct, twin: Struct) -> None:
    """Copy all editable properties twice, since a range's start and its end limit each other."""
    names = [name for name, each in struct.bl_rna.properties.items() if not each.is_readonly]
    values: dict[str, Any] = {name: getattr(struct, name) for name in names}
    for name, value in 2 * list(values.items()):
        setattr(twin, name, value)
