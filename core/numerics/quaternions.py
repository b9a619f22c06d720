"""Unit quaternions as tuples (w, x, y, z), for kernels."""

import math

from ..arrays import Array
from ..jit import inline
from .vectors import Mat, Vec, add_scaled, cross, dot, scale

Quat = tuple[float, float, float, float]


@inline
def load_quat(row: Array) -> Quat:
    return (row[0], row[1], row[2], row[3])


@inline
def store_quat(row: Array, q: Quat) -> None:
    row[0], row[1], row[2], row[3] = q


@inline
def conjugate(q: Quat) -> Quat:
    return (q[0], -q[1], -q[2], -q[3])


@inline
def product(p: Quat, q: Quat) -> Quat:
    """The rotation by q, and then by p."""
    u, v = (p[1], p[2], p[3]), (q[1], q[2], q[3])
    x, y, z = add_scaled(add_scaled(cross(u, v), v, p[0]), u, q[0])
    return (p[0] * q[0] - dot(u, v), x, y, z)


@inline
def rotated_by(q: Quat, rotation: Vec) -> Quat:
    """q, followed by a rotation vector. The series is right to 1e-4 up to half a radian."""
    square = dot(rotation, rotation)
    x, y, z = scale(rotation, 0.5 + square * (1.0 / 24.0 + square / 240.0))
    w, x, y, z = product((1.0, x, y, z), q)
    shrink = 1.0 / math.sqrt(w * w + x * x + y * y + z * z)
    return (w * shrink, x * shrink, y * shrink, z * shrink)


@inline
def axes_of(q: Quat) -> Mat:
    """The rotation matrix of q."""
    w, x, y, z = q
    return (
        (1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)),
        (2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)),
        (2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)),
    )


@inline
def normalised(q: Quat) -> Quat:
    inverse = 1.0 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3] + 1e-300)
    return (q[0] * inverse, q[1] * inverse, q[2] * inverse, q[3] * inverse)
