"""Stitches, which hold nodes of a cloth near points on the surface of another mesh.

C = L - |x - p| >= 0,    p = a + sum of w_i x_i,    J = -n on x, and w_i n on x_i

x       the cloth's node
p       the point, with its animated part a, and the weights w_i of the nodes x_i that carry it
n       the unit vector from p to x
L       the stitch's length, which falls at an even speed through the step
"""

from typing import Annotated

import numpy as np

from ....arrays import Array, Layout
from ....jit import inline
from ....numerics.batches import lane
from ....numerics.lanes import load_row, row_dot, row_sqrt
from .particles import SubstepParticles, correct, first_of

STITCH = np.dtype(
    [
        ("node", "u4"),
        ("nodes", "u4", 12),  # Four for each corner of p's triangle.
        ("weights", "f4", 12),
        ("merged_weights", "f4", 12),  # For each, the sum of the weights on the same node.
        ("gap", "f4", 4),  # x - p at the start of the step.
        ("move", "f4", 4),  # Of a, in the step.
        ("lengths", "f4", 2),  # At its start and its end.
    ]
)
StitchRows = Annotated[Array, Layout(STITCH, 1)]
NO_STITCHES: StitchRows = np.empty(0, STITCH)


def stitch_rows(held: Array, nodes: Array, weights: Array) -> StitchRows:
    """Stitches without a gap, a move or a length. nodes, weights: (n, 12), those that carry p."""
    rows: Array = np.zeros(len(held), STITCH)
    rows["node"], rows["nodes"], rows["weights"] = held, nodes.clip(0), weights
    rows["merged_weights"] = np.einsum("nij,nj->ni", nodes[:, :, None] == nodes[:, None], weights)
    return rows


@inline
def project_stitches(stitches: StitchRows, particles: SubstepParticles, now: float) -> None:
    """now: the fraction of the step at the end of this substep."""
    moves, inverse_masses = particles.displacements, particles.inverse_masses
    for stitch in stitches:
        gap = lane(stitch.gap) + load_row(moves, stitch.node) - lane(stitch.move) * now
        inverse_mass = inverse_masses[stitch.node]
        for slot, node in enumerate(stitch.nodes):
            gap = gap - load_row(moves, node) * stitch.weights[slot]
            inverse_mass += (
                stitch.weights[slot] * stitch.merged_weights[slot] * inverse_masses[node]
            )
        length = stitch.lengths[0] + now * (stitch.lengths[1] - stitch.lengths[0])
        distance = first_of(row_sqrt(row_dot(gap, gap)))
        if distance > length and inverse_mass > 0.0:
            force = gap * ((1.0 - length / distance) / inverse_mass)
            correct(particles, stitch.node, force * -inverse_masses[stitch.node])
            for slot, node in enumerate(stitch.nodes):
                correct(particles, node, force * (stitch.weights[slot] * inverse_masses[node]))
