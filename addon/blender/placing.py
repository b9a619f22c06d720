"""The transform properties of objects and pose bones, and conversions between rotation modes.

Blender stores a rotation in one of three properties, as `rotation_mode` says. The core gives
rotations as matrices whose rows are the axes.
"""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ...core.numerics import rotations
from .types import Object

EULER_ORDERS = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
# The number of components of each rotation property, and then of each transform property.
ROTATIONS = {"rotation_quaternion": 4, "rotation_axis_angle": 4, "rotation_euler": 3}
WIDTHS = {"location": 3, "scale": 3, **ROTATIONS}
# An object's delta transforms, each with the value at which it has no effect.
DELTAS = {
    "delta_location": (0.0, 0.0, 0.0),
    "delta_rotation_euler": (0.0, 0.0, 0.0),
    "delta_rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "delta_scale": (1.0, 1.0, 1.0),
}
TRANSFORM_PROPERTIES = {*WIDTHS, *DELTAS}


def rotation_property(mode: str) -> str:
    """The name of the property that a rotation mode uses."""
    named = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return named.get(mode, "rotation_euler")


def rotation_values(mode: str, axes: Array, first: Array) -> Array:
    """Convert (frames, bones, 3, 3) rotations to values of the mode's property.

    The values never jump by a whole turn between frames, and start near `first`, (bones, 3 or 4).
    """
    if mode == "QUATERNION":
        return rotations.continuous_quaternions(axes, first)
    if mode == "AXIS_ANGLE":
        return rotations.continuous_axis_angles(axes, first)
    return rotations.continuous_eulers(axes, first, mode)


def rotation_axes(mode: str, values: Array) -> Array:
    """Convert (..., 3 or 4) values of the mode's property to (..., 3, 3) rotations."""
    if mode not in {"QUATERNION", "AXIS_ANGLE"}:
        about = (np.eye(3)["XYZ".index(letter)] for letter in mode)
        first, second, third = (rotations.axes_of_rotation_vectors(values * axis) for axis in about)
        return first @ second @ third
    lengths = np.linalg.norm(values[..., 1:], axis=-1, keepdims=True)
    angles = values[..., :1] if mode == "AXIS_ANGLE" else 2.0 * np.arctan2(lengths, values[..., :1])
    return rotations.axes_of_rotation_vectors(values[..., 1:] * angles / np.maximum(lengths, 1e-30))


def ancestors_of(obj: Object) -> Iterator[Object]:
    while obj := obj.parent:
        yield obj
