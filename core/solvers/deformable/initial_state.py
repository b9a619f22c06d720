"""How bodies begin: clear of everything else and, if asked, in static equilibrium."""

import math
from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...collision.contact.initial_overlap import InitialOverlap
from ...numerics.bdf2 import StepSize
from .assembly import Assembly
from .constants import MAX_SETTLING_MOVE, MAX_SETTLING_STEPS, NOTICEABLE_MOVE, SETTLING_TOLERANCE
from .implicit_step import implicit_step


def release(assembly: Assembly, indices: Sequence[int], gravity: Array) -> list[tuple[int, int]]:
    """Release some bodies, and move each clear of what it overlaps.

    Returns each body that had to be moved noticeably, with the mesh that it overlapped.
    """
    positions, nodes, moved = assembly.state.positions, assembly.nodes, []
    # The lowest goes first, so that a stack that starts in touch is lifted apart from the bottom.
    indices = sorted(indices, key=lambda i: -(positions[nodes[i]] * gravity).sum(axis=1).max())
    for done, index in enumerate(indices, start=1):
        assembly.release(index)
        body = assembly.bodies[index]
        overlap = InitialOverlap(assembly.contact, index, positions, nodes[index], indices[done:])
        moves = overlap.resolve(-gravity, body.max_initial_move)
        positions[nodes[index]] += moves
        assembly.contact.teleport(positions)
        if assembly.contact.solids and index in assembly.implicit:
            assembly.contact.solids.is_starting[index] = True
        if overlap.obstacle is not None and abs(moves).max() > NOTICEABLE_MOVE * body.size:
            moved.append((index, overlap.obstacle))
    return moved


def settle(assembly: Assembly, gravity: Array) -> None:
    """Bring the released FEM bodies to rest. A piece that nothing holds up stays as it was."""
    positions, g = assembly.state.positions, float(np.linalg.norm(gravity))
    step, start = _settling_step(assembly, g), positions.copy()
    for _ in range(MAX_SETTLING_STEPS):
        last = positions.copy()
        implicit_step(assembly, step, last + step.h**2 * gravity, last.copy(), (0.0, 0.0))
        if abs(positions - last).max() < SETTLING_TOLERANCE * g * step.h**2:
            break
    for index in assembly.released_implicit:
        body, nodes = assembly.implicit[index], assembly.nodes[index]
        piece_of = body.point_masses.piece_of
        moves = np.bincount(piece_of, np.linalg.norm(positions[nodes] - start[nodes], axis=1))
        is_near = moves < MAX_SETTLING_MOVE * body.size * np.bincount(piece_of)
        is_supported = np.bincount(piece_of, assembly.contact.forces[nodes].any(axis=1)) > 0
        is_pinned = np.bincount(piece_of, body.pins) > 0.0
        is_falling = ~(is_pinned | is_supported & is_near)[piece_of]
        positions[nodes][is_falling] = start[nodes][is_falling]
        body.solid.material.clear_strain(is_falling)
    assembly.contact.teleport(positions)


def _settling_step(assembly: Assembly, g: float) -> StepSize:
    """Steps that keep no velocity, and outlast the slowest mode, go straight to equilibrium."""
    bodies = [assembly.implicit[index] for index in assembly.released_implicit]
    h = 3.0 / min(body.lowest_frequency for body in bodies)
    # A step's fall, g h^2, must take a body to what it rests on, but not throw it through that.
    min_fall = 0.3 * min(body.element_size for body in bodies)
    max_fall = 0.25 * min(body.size for body in bodies)
    h = min(max(h, math.sqrt(min_fall / g)), math.sqrt(max_fall / g))
    return StepSize(h, h, is_damped=False, nominal_dt=h)
