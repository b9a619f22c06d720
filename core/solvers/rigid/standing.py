"""Finding the bodies that stand: those that would not fall if all that touch were one solid."""

import math

import numpy as np

from ...arrays import Array, Flags, Points
from ...geometry.normals import unit_rows
from ...numerics.graphs import components
from .constants import BALANCE_TOLERANCE, MAX_SUPPORT_GAP
from .records import Bodies, Manifolds


def standing(bodies: Bodies, manifolds: Manifolds, may_stand: Flags, gravity: Array) -> Flags:
    """A group stands if its centre of mass is over the places where it touches anything else."""
    if not (may_stand.any() and gravity.any()):
        return may_stand
    sizes = np.maximum(*(bodies["min_extent"][manifolds[side]] for side in "ab"))
    manifolds = manifolds[(manifolds["count"] > 0) & (manifolds["gap"] < MAX_SUPPORT_GAP * sizes)]
    a, b = manifolds["a"], manifolds["b"]
    is_inner = may_stand[a] & may_stand[b]
    group_of = components(len(bodies), a[is_inner], b[is_inner])

    supports = manifolds[may_stand[a] != may_stand[b]]
    first = bodies[supports["a"]]
    points = supports["anchors"][:, :, 0] @ first["axes"] + first["origin"][:, None]
    is_used = np.arange(points.shape[1]) < supports["count"][:, None]
    groups = group_of[np.where(may_stand[supports["a"]], supports["a"], supports["b"])]

    down, found = unit_rows(gravity[None])[0], np.zeros(len(bodies), bool)
    for group in np.unique(groups):
        own = bodies[members := np.flatnonzero(group_of == group)]
        centre = np.average(own["position"], axis=0, weights=own["mass"])
        size = (np.linalg.norm(own["position"] - centre, axis=1) + own["max_extent"]).max()
        arms = points[is_used & (groups == group)[:, None]] - centre
        found[members] = _surround(arms - np.outer(arms @ down, down), down, size)
    return found


def _surround(arms: Points, axis: Array, size: float) -> bool:
    """Whether some points in the plane through the origin have it in their hull, or near one."""
    lengths = np.linalg.norm(arms, axis=1)
    x = arms[lengths.argmax()]
    angles = np.sort(np.arctan2(np.cross(x, arms) @ axis, arms @ x))
    widest = np.diff(angles, append=angles[0] + math.tau).max()
    return bool(widest <= math.pi + BALANCE_TOLERANCE or lengths.min() < BALANCE_TOLERANCE * size)
