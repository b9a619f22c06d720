"""The part of a liquid's pressure that deforms a body, and has no net force or torque.

Its impulses act during the steps after the liquid's, in the directions in which they were given.
Once the body has turned by an angle a, they no longer point at its centre. A pressure p on a volume
V would then have the torque 2 p V sin(a), which spins the body ever faster. So each step takes
away the rigid motion that the squeeze would cause in the pose on which it acts.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Points
from ...numerics.rigid_modes import rigid_part
from .assembly import Assembly


def squeeze_of(assembly: Assembly, pressures: Points) -> Points:
    """The impulses of a pressure on the bodies' nodes, less their rigid part."""
    squeeze = pressures * ~assembly.is_kinematic[: len(pressures), None]
    for own, change in _rigid_parts(assembly, assembly.state.positions, squeeze):
        squeeze[own] -= (assembly.masses + assembly.ballast)[own, None] * change
    return squeeze


def stray_velocities(assembly: Assembly, squeeze: Points, guess: Points, dt: float) -> Points:
    """The rigid change of each node's velocity that a squeeze would cause in a step of dt.

    guess: where FEM bodies end the step, which is where BDF2 applies their forces. Shells feel
    theirs throughout the step, and so in its middle on average.
    """
    state, stray = assembly.state, np.zeros_like(guess)
    positions = guess.copy()
    for own in (assembly.nodes[index] for index in assembly.explicit):
        positions[own] = state.positions[own] + 0.5 * dt * state.velocities[own]
    for own, change in _rigid_parts(assembly, positions, squeeze):
        stray[own] = change * ~assembly.is_kinematic[own, None]
    return stray


def _rigid_parts(
    assembly: Assembly, positions: Points, impulses: Points
) -> Iterator[tuple[slice, Points]]:
    """The nodes of each body that has impulses, and the rigid part of their change of velocity."""
    masses = assembly.masses + assembly.ballast
    for body, own in zip(assembly.bodies, assembly.nodes, strict=True):
        if impulses[own].any():
            pieces = body.point_masses.piece_of
            yield own, rigid_part(positions[own], masses[own], pieces, impulses[own])
