"""Arrays of affine transforms, (..., 4, 3): three axes, then the origin."""

import numpy as np

from ..arrays import Array
from .normals import unit_rows


def compose(outer: Array, inner: Array) -> Array:
    """The transforms that apply `inner`, then `outer`."""
    result = inner @ outer[..., :3, :]
    result[..., 3, :] += outer[..., 3, :]
    return result


def invert(transforms: Array) -> Array:
    # This uses cofactors, since np.linalg.inv wakes the BLAS threads, which then spin on every
    # core.
    cofactors = np.cross(transforms[..., [1, 2, 0], :], transforms[..., [2, 0, 1], :])
    volumes = (cofactors[..., :1, :] * transforms[..., :1, :]).sum(axis=-1, keepdims=True)
    axes = np.swapaxes(cofactors, -1, -2) / volumes
    return np.concatenate([axes, -transforms[..., 3:, :] @ axes], axis=-2)


def determinants(transforms: Array) -> Array:
    """The determinant of each transform's axes. Like `invert`, it avoids BLAS."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(transforms[..., :3, :], (-2, -1), (0, 1))
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def transform_points(transform: Array, points: Array) -> Array:
    # einsum's own loop, unlike threaded BLAS, gives the same bits on any number of cores.
    return np.einsum("ni,ij->nj", points.astype(np.float64), transform[:3]) + transform[3]


def transform_vectors(transforms: Array, vectors: Array) -> Array:
    """Apply each transform to its own vector, without the translation."""
    return np.einsum("...i,...ij->...j", vectors, transforms[..., :3, :])


def bone_rotations(transforms: Array) -> Array:
    """The rotation in each transform, as axes. It keeps y's direction, as bones lie along y."""
    x, y = transforms[..., 0, :], unit_rows(transforms[..., 1, :])
    z = unit_rows(np.cross(x, y))
    return np.stack([np.cross(y, z), y, z], axis=-2)


def unscaled(transforms: Array) -> Array:
    """The transforms without their scale, shear and mirroring."""
    return np.concatenate([bone_rotations(transforms), transforms[..., 3:, :]], axis=-2)


def split_scale(transforms: Array, signs: Array | float = 1.0) -> tuple[Array, Array]:
    """The axes of a rotation, and the scale along each.

    signs: (..., 3, 1), the signs that the scales should have.
    """
    rotations = bone_rotations(transforms[..., :3, :] * signs)
    return rotations, np.einsum("...ai,...ai->...a", transforms[..., :3, :], rotations)


def split_shear(transforms: Array) -> tuple[Array, Array, Array]:
    """The polar decomposition of each transform's axes, as (rotation, directions, scales).

        axes = rotation . directions . diag(scales) . directions^T

    `rotation` and `directions` are rotations, given as rows of axes. A mirror gives negative
    scales.
    """
    mirror = np.where(np.linalg.det(transforms[..., :3, :]) < 0.0, -1.0, 1.0)[..., None]
    left, scales, right = np.linalg.svd(transforms[..., :3, :] * mirror[..., None])
    # With a scale of 0, the signs of the two sides are independent, so each is corrected by itself.
    left[..., :, 2] *= np.sign(np.linalg.det(left))[..., None]
    right[..., 2, :] *= np.sign(np.linalg.det(right))[..., None]
    return left @ right, np.swapaxes(left, -1, -2), scales * mirror


def best_rigid_fit(start: Array, end: Array, bias: float = 0.0) -> Array:
    """The rigid transform that brings one set of points nearest to the other (Kabsch).

    bias: a little makes it take the smallest turn where the points lie in a line.
    """
    middles = start.mean(axis=0), end.mean(axis=0)
    covariance = np.einsum("ni,nj->ij", start - middles[0], end - middles[1])
    left, _, right = np.linalg.svd(covariance + bias * np.linalg.norm(covariance) * np.eye(3))
    left[:, 2] *= np.sign(determinants(left @ right))
    return np.vstack([left @ right, middles[1] - middles[0] @ left @ right])
