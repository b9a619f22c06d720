"""Telling the limbs that a skirt covers from those that reach it from outside, as arms do.

A running hand sweeps past the hip with all the force of its animation. It would hook the skirt, and
lift it over the waist. So a skirt does not meet its outer limbs.
"""

import numpy as np

from ...arrays import Array, Flags, Points
from ...geometry.normals import unit_rows

# A sheet goes round the body if the gap between its edges is at most this fraction of its width.
# That is about three quarters of a circle, such as an open coat.
_MAX_OPENING = 0.35


def goes_round(panels: Array, tips: Points) -> bool:
    """panels: (n, 2), the neighbouring strands of one sheet. tips: the end of every strand."""
    edges = np.flatnonzero(np.bincount(panels.ravel()) == 1)
    width = np.linalg.norm(tips[panels[:, 0]] - tips[panels[:, 1]], axis=1).sum()
    return not len(edges) or bool(np.linalg.norm(np.subtract(*tips[edges])) < _MAX_OPENING * width)


def outer_limbs(roots: Points, tips: Points, capsules: Array, ancestry: Array) -> Flags:
    """The capsules that lie wholly above a skirt, and all that hang from those.

    roots, tips: the ends of its strands. ancestry: see `Rig`. The bone that wears the skirt, and
    its ancestors, pass nothing on, so that a hand is still inside its sleeve.
    """
    top, up = roots.mean(axis=0), unit_rows((roots - tips).mean(axis=0))
    offsets = capsules[..., :3] - top
    wearer = np.linalg.norm(offsets.mean(axis=1), axis=1).argmin()
    is_above = ((offsets * up).sum(axis=2) > capsules[..., 3]).all(axis=1)
    return (ancestry & is_above & ~ancestry[wearer]).any(axis=1)
