"""Ballast: inertia without weight, for the node of a line or a sheet that a joint holds.

Such a node weighs a few grams, and a joint that counted on no more would open by metres under a
falling load. Where the joint locks all translation, the node moves with the other side anyway, so
it can be as heavy as a small part of that side without changing the motion.
"""

import numpy as np

from ...collision.shapes import Others
from ...model.attachment import Attachment
from ...settings.timing import EARTH_GRAVITY
from .constants import BALLAST_FRACTION, MAX_BALLAST_RATIO


def ballast_of(others: Others, joint: Attachment, side: int, node: int, partner: float) -> float:
    """In kg. partner: the mass of the body on the other side, which is infinite for the world."""
    shape, settings = others.all[index := others.owners[node]], joint.settings
    own = others.nodes_of(index)
    if not shape.takes_ballast or any(low < high for low, high, _ in settings.axes()[:3]):
        return 0.0
    # Shaking the ballast must not break the joint.
    limits = [partner, settings.break_force / -EARTH_GRAVITY[2] or np.inf]
    if shape.mesh.has_faces:  # It must not slow the body's turning about the joint.
        squares = ((others.rest - joint.sides[side].place) ** 2).sum(axis=1)
        limits.append(others.nodes.masses[own] @ squares[own] / (squares[node] + 1e-30))
    return min(BALLAST_FRACTION * min(limits), MAX_BALLAST_RATIO * others.nodes.masses[node])
