"""The Inertia setting, which lets a body feel only a part of its carrier's acceleration.

The carrier's motion is the rigid part of the body's animation. Each node is given the rest of the
acceleration that a point of the carrier has at its place.
"""

import numpy as np

from ...arrays import Flags, Points
from ...geometry.transforms import best_rigid_fit


def carrier_velocities(
    start: Points, end: Points, is_held: Flags, positions: Points, dt: float
) -> Points:
    """Those at some positions, in a step that takes the animated nodes from `start` to `end`.

    is_held: the nodes that give the translation. They may be too few to give the rotation.
    """
    axes, origin = best_rigid_fit(start, end, bias=1e-6)[:3], start[is_held].mean(axis=0)
    arms = positions - origin
    return (end[is_held].mean(axis=0) - origin + np.einsum("ni,ij->nj", arms, axes) - arms) / dt
