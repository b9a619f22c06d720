"""Converting arrays of rotations between matrices, quaternions (w, x, y, z) and other forms.

A matrix is given as `axes`, (..., 3, 3), whose rows are the rotated x, y and z axes. The continuous
forms make curves that never jump. Their arrays hold frames along the first axis, and `first` picks
the branch that the curve starts on.
"""

import numpy as np

from ..arrays import Array


def quaternions_of(axes: Array) -> Array:
    """The unit quaternions, (..., 4), of either sign."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(axes, (-2, -1), (0, 1))
    # Each entry is four times a product of two components. The row with the largest diagonal entry
    # is the best conditioned.
    products = np.array(
        [
            [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
            [yz - zy, 1 + xx - yy - zz, xy + yx, zx + xz],
            [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
            [xy - yx, zx + xz, yz + zy, 1 - xx - yy + zz],
        ]
    )
    best = np.einsum("ii...->i...", products).argmax(axis=0)
    rows = np.moveaxis(np.take_along_axis(products, best[None, None], axis=0)[0], 0, -1)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def axes_of_quaternions(quaternions: Array) -> Array:
    """The inverse of `quaternions_of`."""
    w, vectors = quaternions[..., :1, None], quaternions[..., None, 1:]
    crossed = np.cross(vectors, np.eye(3))
    return np.eye(3) + 2.0 * (w * crossed + np.cross(vectors, crossed))


def axes_of_rotation_vectors(vectors: Array) -> Array:
    """The exponential map. A vector, (..., 3), is the axis times the angle in radians."""
    angles = np.linalg.norm(vectors, axis=-1)[..., None, None] / np.pi
    crossed = np.cross(vectors[..., None, :], np.eye(3))
    return np.eye(3) + np.sinc(angles) * crossed + np.sinc(angles / 2) ** 2 / 2 * crossed @ crossed


def rotation_vectors_of(axes: Array) -> Array:
    """The inverse of `axes_of_rotation_vectors`, with angles up to pi."""
    quaternions = quaternions_of(axes)
    cosines, sines = quaternions[..., :1], quaternions[..., 1:]
    halves = np.arctan2(np.linalg.norm(sines, axis=-1, keepdims=True), abs(cosines))
    return np.copysign(2.0, cosines) * sines / np.sinc(halves / np.pi)


def continuous_quaternions(axes: Array, first: Array) -> Array:
    """From (frames, n, 3, 3) to (frames, n, 4), starting in the hemisphere of `first`."""
    quaternions = quaternions_of(axes)
    return quaternions * _continuous_signs(quaternions, first)


def continuous_axis_angles(axes: Array, first: Array) -> Array:
    """The rotations as (angle, x, y, z), starting near `first`."""
    quaternions = quaternions_of(axes)
    sines = np.linalg.norm(quaternions[..., 1:], axis=-1, keepdims=True)
    has_axis = sines > 1e-9
    # A rotation by zero has no axis of its own, so it keeps the last one that there was.
    latest = np.maximum.accumulate(np.where(has_axis, np.arange(len(axes))[:, None, None], -1))
    directions = np.take_along_axis(quaternions[..., 1:] / np.maximum(sines, 1e-30), latest, 0)
    directions = np.where(latest < 0, first[..., 1:], directions)
    signs = _continuous_signs(directions, first[..., 1:])
    angles = 2.0 * np.arctan2(sines, quaternions[..., :1]) * signs
    return np.concatenate([_unwrapped(angles, first[..., :1]), directions * signs], axis=-1)


def continuous_eulers(axes: Array, first: Array, order: str) -> Array:
    """Angles about x, y and z, applied in an `order` such as "ZXY", starting near `first`."""
    i, j, k = ("XYZ".index(letter) for letter in order)
    parity = 1.0 if (j - i) % 3 == 1 else -1.0
    middle = np.arctan2(-axes[..., i, k], np.hypot(axes[..., i, i], axes[..., i, j]))
    last = np.arctan2(axes[..., i, j], axes[..., i, i])
    # The first angle is computed from what the last one leaves, which stays exact in gimbal lock.
    sin, cos = np.sin(last), np.cos(last)
    inner = np.arctan2(
        sin * axes[..., k, i] - cos * axes[..., k, j], cos * axes[..., j, j] - sin * axes[..., j, i]
    )
    angles = np.empty((*axes.shape[:-2], 3))
    angles[..., i], angles[..., j], angles[..., k] = parity * inner, parity * middle, parity * last

    # Every rotation has a second set of angles. Change sets whenever the other is nearer.
    others = angles + np.pi
    others[..., j] = np.pi - angles[..., j]
    previous = np.concatenate([first[None], angles[:-1]])
    changes = _angle_between(others, previous) < _angle_between(angles, previous)
    return _unwrapped(np.where(np.cumsum(changes, axis=0) % 2 == 1, others, angles), first)


def _continuous_signs(vectors: Array, first: Array) -> Array:
    previous = np.concatenate([first[None], vectors[:-1]])
    flips = (vectors * previous).sum(axis=-1, keepdims=True) < 0.0
    return np.cumprod(np.where(flips, -1.0, 1.0), axis=0)


def _angle_between(a: Array, b: Array) -> Array:
    return abs((a - b + np.pi) % (2.0 * np.pi) - np.pi).sum(axis=-1, keepdims=True)


def _unwrapped(angles: Array, first: Array) -> Array:
    return np.unwrap(np.concatenate([first[None], angles]), axis=0)[1:]
