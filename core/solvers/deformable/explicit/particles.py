"""The nodes during the substeps, as particles in single precision."""

from typing import NamedTuple

import numpy as np

from ....arrays import Floats32, Points
from ....jit import always_inline, inline, unsigned
from ....numerics.lanes import Lanes, Row, load_points, load_row, store_row, vector_of


class SubstepParticles(NamedTuple):
    """Each of the `Lanes` is (nodes, 4). The unit of time is one substep.

    Single precision is enough, because every position is measured from somewhere near.
    """

    initial: Lanes  # Positions at the start of the step, from the first node of their own body.
    displacements: Lanes  # Since then.
    positions: Lanes  # The sum of those two, at the start of the substep.
    velocities: Lanes
    accelerations: Lanes  # Of gravity and the air.
    forces: Lanes  # In newtons.
    inverse_masses: Floats32  # dt^2 / m, and zero for a kinematic node.


def particles_of(x: Points, v: Points, a: Points, inverse_masses: Floats32) -> SubstepParticles:
    """x, v, a: the positions, the velocities and the accelerations."""
    particles = SubstepParticles._make([*np.zeros((6, len(x), 4), np.float32), inverse_masses])
    load_points(x, 1.0, particles.initial)
    load_points(v, 1.0, particles.velocities)
    load_points(a, 1.0, particles.accelerations)
    return particles


@inline
def first_of(row: Row) -> float:
    """The first number of a row, such as of a `row_dot`, which has its result in all four."""
    return vector_of(row)[0]


@inline
def correct(particles: SubstepParticles, node: int, move: Row) -> None:
    """Apply a constraint's correction to a node's position, and so to its velocity."""
    store_row(particles.displacements, node, load_row(particles.displacements, node) + move)
    store_row(particles.velocities, node, load_row(particles.velocities, node) + move)


@inline
def integrate(particles: SubstepParticles, start: int, stop: int) -> None:
    """One substep of symplectic Euler. It clears the forces."""
    for node in range(unsigned(start), unsigned(stop)):
        force = load_row(particles.forces, node)
        velocity = load_row(particles.velocities, node) + load_row(particles.accelerations, node)
        velocity = velocity + force * particles.inverse_masses[node]
        store_row(particles.forces, node, force * 0.0)
        store_row(particles.velocities, node, velocity)
        store_row(particles.displacements, node, load_row(particles.displacements, node) + velocity)


@inline
def update_positions(particles: SubstepParticles, start: int, stop: int) -> None:
    for node in range(unsigned(start), unsigned(stop)):
        position = load_row(particles.initial, node) + load_row(particles.displacements, node)
        store_row(particles.positions, node, position)


@always_inline
def between(particles: SubstepParticles, start: int, end: int) -> Row:
    """The vector from one node to another, with the corrections so far."""
    initial = load_row(particles.initial, end) - load_row(particles.initial, start)
    moved = load_row(particles.displacements, end) - load_row(particles.displacements, start)
    return initial + moved
