"""Tapered capsules, (n, 2, 4): for each end, its centre and then its radius.

The radius varies linearly along the axis. A point is inside if it is within the radius at its
closest point on the axis, which is simpler than a true round cone and nearly the same.
"""

import numpy as np

from ..arrays import Array, Floats, Points
from .capsules import sphere_points
from .normals import unit_rows
from .round_fit import enclosing_capsule
from .transforms import determinants

_DIRECTIONS = sphere_points(96)  # The axis is fitted to the furthest point in each of these.
_TAPERS = np.linspace(-0.8, 0.8, 17)[:, None]  # The differences of the radii tried, over the mean.
_TAPER_COST = 0.15  # A taper lengthens the capsule, so it must save this much of itself in radius.


def enclosing_tapered_capsule(points: Points) -> Array:
    """(2, 4): a tight one that holds all the points."""
    extremes = np.unique(np.einsum("ni,di->dn", points, _DIRECTIONS).argmax(axis=1))
    capsule = enclosing_capsule(points[extremes])
    head, span, radius = capsule[:3], capsule[3:6] - capsule[:3], capsule[6]
    axis = unit_rows(span) if span.any() else np.eye(3)[2]
    heights = ((points - head) * axis).sum(axis=1)
    widths = np.linalg.norm(points - head - heights[:, None] * axis, axis=1)

    # The thin end of each trial moves out by as much as it is thinner, to cover the same points.
    slopes = _TAPERS * radius
    low, high = -np.maximum(slopes, 0.0), np.linalg.norm(span) - np.minimum(slopes, 0.0)
    closest = np.clip(heights, low, high)
    along = (closest - low) / np.maximum(high - low, 1e-300)
    middles = (np.hypot(heights - closest, widths) - slopes * (along - 0.5)).max(axis=1)
    best = (middles + _TAPER_COST * abs(slopes[:, 0])).argmin()
    ends = head + np.outer([low[best], high[best]], axis)
    return np.column_stack([ends, middles[best] + slopes[best] * (-0.5, 0.5)])


def depths_in_tapered(capsule: Array, points: Points) -> Floats:
    """How far each point is inside one tapered capsule. It is negative outside."""
    span, offsets = capsule[1, :3] - capsule[0, :3], points - capsule[0, :3]
    along = np.clip((offsets * span).sum(axis=1) / max((span * span).sum(), 1e-300), 0.0, 1.0)
    distances = np.linalg.norm(offsets - along[:, None] * span, axis=1)
    return capsule[0, 3] + along * (capsule[1, 3] - capsule[0, 3]) - distances


def moved_tapered_capsules(transforms: Array, capsules: Array) -> Array:
    """Apply one (4, 3) transform to all, or one to each. Radii take its mean scale."""
    ends = capsules[..., :3] @ transforms[..., :3, :] + transforms[..., 3:, :]
    scales = np.cbrt(abs(determinants(transforms)))[..., None, None]
    return np.concatenate([ends, scales * capsules[..., 3:]], axis=-1)
