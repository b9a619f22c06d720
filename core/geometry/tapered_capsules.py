"""Tapered capsules, (n, 2, 4): for each end, its centre and then its radius.

The radius varies linearly along the axis. A point is inside if it is within the radius at its
closest point on the axis, which is simpler than a true round cone and nearly the same.
"""

import numpy as np

from ..arrays import Array, Floats, Points
from .capsules import sphere_points
from .round_fit import enclosing_capsule
from .transforms import determinants

_DIRECTIONS = sphere_points(96)  # The axis is fitted to the furthest point in each of these.
_TAPERS = np.linspace(-0.8, 0.8, 33)[:, None]  # The differences of the radii tried, over the mean.


def enclosing_tapered_capsule(points: Points) -> Array:
    """(2, 4): a tight one that holds all the points."""
    extremes = np.unique(np.einsum("ni,di->dn", points, _DIRECTIONS).argmax(axis=1))
    capsule = enclosing_capsule(points[extremes])
    ends = capsule[:6].reshape(2, 3)
    along, distances = _from_axis(ends, points)
    slopes = _TAPERS * capsule[6]
    middles = (distances - slopes * (along - 0.5)).max(axis=1)
    best = (middles + 0.05 * abs(slopes[:, 0])).argmin()  # A tie goes to the least taper.
    return np.column_stack([ends, middles[best] + slopes[best] * (-0.5, 0.5)])


def depths_in_tapered(capsule: Array, points: Points) -> Floats:
    """How far each point is inside one tapered capsule. It is negative outside."""
    along, distances = _from_axis(capsule[:, :3], points)
    return capsule[0, 3] + along * (capsule[1, 3] - capsule[0, 3]) - distances


def moved_tapered_capsules(transforms: Array, capsules: Array) -> Array:
    """Apply one (4, 3) transform to all, or one to each. Radii take its mean scale."""
    ends = capsules[..., :3] @ transforms[..., :3, :] + transforms[..., 3:, :]
    scales = np.cbrt(abs(determinants(transforms)))[..., None, None]
    return np.concatenate([ends, scales * capsules[..., 3:]], axis=-1)


def _from_axis(ends: Points, points: Points) -> tuple[Floats, Floats]:
    """For each point, the fraction along the axis of its closest point, and the distance."""
    span, offsets = ends[1] - ends[0], points - ends[0]
    along = np.clip((offsets * span).sum(axis=1) / max((span * span).sum(), 1e-300), 0.0, 1.0)
    return along, np.linalg.norm(offsets - along[:, None] * span, axis=1)
