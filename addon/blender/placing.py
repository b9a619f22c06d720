"""The properties that place an object or a bone."""

import numpy as np

from ...core.arrays import Array
from ...core.numerics import rotations

EULER_ORDERS = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
ROTATIONS = {"rotation_quaternion": 4, "rotation_axis_angle": 4, "rotation_euler": 3}
WIDTHS = {"location": 3, "scale": 3, **ROTATIONS}
DELTAS = {
    "delta_location": (0.0, 0.0, 0.0),
    "delta_rotation_euler": (0.0, 0.0, 0.0),
    "delta_rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "delta_scale": (1.0, 1.0, 1.0),
}
TRANSFORM_PROPERTIES = {*WIDTHS, *DELTAS}


def rotation_property(mode: str) -> str:
    named = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return named.get(mode, "rotation_euler")


def rotation_values(mode: str, axes: Array, first: Array) -> Array:
    """axes: (frames, bones, 3, 3), as continuous curves that start near `first`."""
    if mode == "QUATERNION":
        return rotations.continuous_quaternions(axes, first)
    if mode == "AXIS_ANGLE":
        return rotations.continuous_axis_angles(axes, first)
    return rotations.continuous_eulers(axes, first, mode)


def rotation_axes(mode: str, values: Array) -> Array:
    """From (..., 3 or 4) values of the mode's property to (..., 3, 3) rows of axes."""
    if mode not in {"QUATERNION", "AXIS_ANGLE"}:
        about = (np.eye(3)["XYZ".index(letter)] for letter in mode)
        first, second, third = (rotations.axes_of_rotation_vectors(values * axis) for axis in about)
        return first @ second @ third
    lengths = np.linalg.norm(values[..., 1:], axis=-1, keepdims=True)
    angles = values[..., :1] if mode == "AXIS_ANGLE" else 2.0 * np.arctan2(lengths, values[..., :1])
    return rotations.axes_of_rotation_vectors(values[..., 1:] * angles / np.maximum(lengths, 1e-30))
