"""Sets of AABBs, as (n, 2, 3) arrays of low and high corners."""

import numpy as np

from ..arrays import Array, Flags, Points

EVERYWHERE = np.array([[[-np.inf] * 3, [np.inf] * 3]])
NOWHERE = EVERYWHERE[:, ::-1]
_SIGNS = np.array([[-1.0], [1.0]])


def aabb_of_points(points: Points, margin: float = 0.0) -> Array:
    """A set of one AABB, widened by a margin. Without points it overlaps no finite AABB."""
    columns = np.ascontiguousarray(points.T, float)  # numpy reduces along rows ten times as fast.
    low, high = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
    return np.array([[low - margin, high + margin]])


def aabbs_around(centres: Points, half_sides: Array) -> Array:
    """half_sides: (n, 3), or (n, 1) for cubes."""
    return centres[:, None] + half_sides[:, None] * _SIGNS


def aabbs_widened(aabbs: Array, margins: Array | float) -> Array:
    """margins: one for all, or one for each."""
    return aabbs + np.reshape(margins, (-1, 1, 1)) * _SIGNS


def merged(these: Array, those: Array) -> Array:
    """The AABB round each pair from two sets."""
    return np.stack([np.minimum(these, those)[:, 0], np.maximum(these, those)[:, 1]], axis=1)


def whole(aabbs: Array) -> Array:
    """A set of one AABB that holds them all. It also takes a stack of sets."""
    low = aabbs[..., :1, :].min(axis=-3, initial=np.inf, keepdims=True)
    high = aabbs[..., 1:, :].max(axis=-3, initial=-np.inf, keepdims=True)
    return np.concatenate([low, high], axis=-2)


def overlaps(these: Array, those: Array) -> Flags:
    """For each of these, whether it overlaps any of those."""
    low, high = these[:, None, 0], these[:, None, 1]
    return ((low <= those[:, 1]) & (those[:, 0] <= high)).all(axis=2).any(axis=1)


def any_overlap(these: Array, those: Array) -> bool:
    return bool(overlaps(these, those).any())
