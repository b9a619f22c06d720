"""A limit on how far a quad folds across its diagonal.

Past a right angle Blender splits the quad the other way, into triangles that contact never saw.

    C = n_1 . n_2 - `MIN_FOLD_COSINE` >= 0

n_1 and n_2 are the normals of the two triangles. The violation is taken as an angle, so J is the
gradient of the dihedral angle: n_i / h_i at the corner opposite the diagonal, whose height over it
is h_i, and at the diagonal's ends whatever balances the force and the torque of those two.
"""

from typing import Annotated

import numpy as np

from ....arrays import Array, Indices, Layout, Record
from ....jit import always_inline, inline, unsigned
from ....numerics.lanes import Lanes, load_row, row_cross, row_dot, row_sqrt
from .constants import LISTED_FOLD_COSINE, MAX_FOLD_CORRECTION, MIN_FOLD_COSINE
from .particles import SubstepParticles, between, correct, first_of

# The two ends of the diagonal, and then the opposite corner of each triangle.
FOLD_LIMIT = np.dtype([("nodes", "u4", 4)])
FoldLimits = Annotated[Array, Layout(FOLD_LIMIT, 1)]


@inline
def list_folded(limits: FoldLimits, own: Indices, positions: Lanes, listed: Indices) -> int:
    """List those of the limits `own` that are nearly reached, and return their number."""
    count = 0
    for index in own:
        a, b, c, d = limits[unsigned(index)].nodes
        start = load_row(positions, a)
        edge = load_row(positions, b) - start
        first = row_cross(edge, load_row(positions, c) - start)
        second = row_cross(load_row(positions, d) - start, edge)
        lengths = row_sqrt(row_dot(first, first)) * row_sqrt(row_dot(second, second))
        listed[unsigned(count)] = index
        count += first_of(row_dot(first, second) - lengths * LISTED_FOLD_COSINE) < 0.0
    return count


@inline
def project_folds(limits: FoldLimits, listed: Indices, particles: SubstepParticles) -> None:
    for index in listed:
        _project(limits[unsigned(index)], particles)


@always_inline
def _project(limit: Record, particles: SubstepParticles) -> None:
    a, b, c, d = nodes = limit.nodes
    edge, left, right = between(particles, a, b), between(particles, a, c), between(particles, a, d)
    length = row_sqrt(row_dot(edge, edge) + 1e-36)
    edge = edge / length
    first, second = row_cross(edge, left), row_cross(right, edge)
    squares = (row_dot(first, first) + 1e-36, row_dot(second, second) + 1e-36)  # Of the heights.
    cosine = first_of(row_dot(first, second) / (row_sqrt(squares[0]) * row_sqrt(squares[1])))
    if cosine >= MIN_FOLD_COSINE:
        return
    first, second = first / squares[0], second / squares[1]
    on_end = (first * row_dot(left, edge) + second * row_dot(right, edge)) / -length
    jacobian, inverse_mass = (-(on_end + first + second), on_end, first, second), 1e-30
    for k in range(4):
        square = first_of(row_dot(jacobian[k], jacobian[k]))
        inverse_mass += square * particles.inverse_masses[nodes[k]]
    side = -np.sign(first_of(row_dot(right, first)))
    moment = side * min(MIN_FOLD_COSINE - cosine, MAX_FOLD_CORRECTION) / inverse_mass
    for k in range(4):
        correct(particles, nodes[k], jacobian[k] * (moment * particles.inverse_masses[nodes[k]]))
