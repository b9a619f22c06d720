"""Maximum distance constraints, which keep nodes near their animation. A soft pin has r = 0.

    C = r - |x - p| >= 0,    J = -n

    x  the node
    p  its anchor, which moves at a constant velocity through the step
    r  the radius
    n  the unit vector from p to x

Where C < 0, a critically damped spring of angular frequency w draws the node back. It is integrated
implicitly, so it is stable however stiff it is:

    dx = -((w dt)^2 (x - p - r n) + 2 w dt u) / (1 + w dt)^2

u is the node's move relative to its anchor in the substep dt. If r > 0, its outward part is used.
"""

from typing import Annotated

import numpy as np

from ....arrays import Array, Indices, Layout
from ....jit import inline
from ....numerics.batches import lane
from ....numerics.lanes import load_row, row_dot, row_sqrt
from .particles import SubstepParticles, correct, first_of

# `nodes` is one node. Its anchor is at `start` when the step begins, and moves by `move` in it.
MAX_DISTANCE = np.dtype(
    [("nodes", "u4"), ("radius", "f4"), ("frequency", "f4"), ("start", "f4", 4), ("move", "f4", 4)]
)
MaxDistances = Annotated[Array, Layout(MAX_DISTANCE, 1)]


@inline
def project_max_distances(
    limits: MaxDistances,
    own: Indices,
    particles: SubstepParticles,
    dt: float,
    now: float,
    before: float,
) -> None:
    """now, before: the fractions of the step at the end and at the start of this substep."""
    for index in own:
        limit = limits[index]
        node, radius, move = limit.nodes, limit.radius, lane(limit.move)
        offset = load_row(particles.initial, node) + load_row(particles.displacements, node)
        offset = offset - (lane(limit.start) + move * now)
        square = row_dot(offset, offset)
        if first_of(square) > radius * radius + 1e-30 and particles.inverse_masses[node] > 0.0:
            velocity = load_row(particles.velocities, node) - move * (now - before)
            normal = offset / row_sqrt(square)
            if radius > 0.0:
                velocity = normal * max(first_of(row_dot(velocity, normal)), 0.0)
            phase = limit.frequency * dt
            pull = (offset - normal * radius) * (phase * phase) + velocity * (2.0 * phase)
            correct(particles, node, pull * (-1.0 / (1.0 + phase) ** 2))
