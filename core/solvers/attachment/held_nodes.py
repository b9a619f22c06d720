"""Which nodes of a body a joint holds.

A joint counts only on the inertia I of those nodes, so a torque T turns them by T dt² / I. The
nearest few have so little that a stiff bar would swing on them. So a joint that resists turning
holds as much of a soft body as can bear the torque of its weight, at the shortest step.
"""

import numpy as np

from ...arrays import Array
from ...collision.clusters import nodes_near
from ...collision.shapes import Others
from ...model.attachment import Attachment, Side
from ...settings.joint import SWING
from ...settings.timing import EARTH_GRAVITY
from .constants import ANGLE_TOLERANCE, MIN_STEP


def held_nodes(others: Others, joint: Attachment, side: Side) -> Array:
    """They are listed from the nearest to the joint."""
    nodes = nodes_near(others, side.body, side.place, joint.settings.radius)
    shape = others.all[index := others.owners[nodes[0]]]
    turns_freely = all(np.isinf(axis.high) for axis in joint.settings.axes()[SWING:])
    if shape.is_rigid or shape.takes_ballast or turns_freely:
        return nodes
    own = others.nodes_of(index)
    arms = others.rest[own] - side.place
    order = np.argsort(np.linalg.norm(arms, axis=1), kind="stable")
    arms, masses = arms[order], others.nodes.masses[own][order]
    # For each number of nodes: their first moment, and their mean inertia about their own centre.
    moments = np.linalg.norm(np.cumsum(masses[:, None] * arms, axis=0), axis=1)
    squares = np.cumsum(masses * np.square(arms).sum(axis=1))
    inertias = 2.0 / 3.0 * (squares - moments**2 / np.cumsum(masses))
    needed = moments[-1] * -EARTH_GRAVITY[2] * MIN_STEP**2 / ANGLE_TOLERANCE
    return own.start + order[: max(len(nodes), np.count_nonzero(inertias < needed) + 1)]
