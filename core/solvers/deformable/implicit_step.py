"""One implicit step of all FEM bodies, in which the elastic solve and contact alternate.

Projecting the free motion afterwards would not work, because a few surface nodes would have to
stop a whole body. So each iteration gives the elastic solve the contact forces so far. The contact
step then corrects those forces, using an estimate of each piece's flexibility that improves with
every iteration.
"""

from enum import Enum, auto

import numpy as np

from ...arrays import Array, Points
from ...numerics.bdf2 import StepSize
from ...numerics.rigid_modes import rigid_response, update_inertia
from ...threads import parallel_map
from .assembly import Assembly
from .constants import (
    COUPLING_TOLERANCE,
    FAILURE_TOLERANCE,
    FLEXIBILITY_BIAS,
    FLEXIBILITY_CHANGE,
    MAX_COUPLING_ITERATIONS,
)
from .proxies import Proxies


class Convergence(Enum):
    FAST = auto()
    SLOW = auto()
    FAILED = auto()


def implicit_step(
    assembly: Assembly,
    step: StepSize,
    inertial: Points,
    guess: Points,
    fractions: tuple[float, float],
    proxies: Proxies | None = None,
    max_error: float = np.inf,
) -> Convergence:
    """Move `assembly.state.positions` from one fraction of the span to the next.

    inertial: where the nodes would go without elastic or contact forces.
    guess: where the solve starts.
    proxies: without them, their nodes stay where they are.
    max_error: in metres, if the usual tolerances are too coarse.
    """
    contact, target, positions = assembly.contact, assembly.target, assembly.state.positions
    bodies, nodes, released = assembly.implicit, assembly.nodes, assembly.released_implicit
    proxy_nodes = assembly.proxy_nodes

    def begin(index: int) -> None:
        body, own, pin_goals = bodies[index], nodes[index], None
        if body.is_pinned:
            before, after = map(body.nodes_at, fractions)
            pin_goals = (after, positions[own] + after - before)
        target.masses[own] = body.solid.begin(step, inertial[own], guess[own], pin_goals)

    def iterate(index: int) -> bool:
        own = nodes[index]
        return bodies[index].solid.iterate(contact.forces[own], target.positions[own], max_error)

    parallel_map(begin, released)
    if proxies:
        target.masses[proxy_nodes] = proxies.cloud.masses
    if not released:
        if proxies:
            target.positions[proxy_nodes] = proxies.under(contact.forces[proxy_nodes])
            update_inertia(target)
        contact.validate()
        return Convergence.FAST if contact.advance(positions) else Convergence.FAILED
    active, change = released, np.zeros_like(positions)
    proxy_tolerance = COUPLING_TOLERANCE * min(body.element_size for body in bodies.values())
    for iteration in range(1, MAX_COUPLING_ITERATIONS + 1):
        before = target.positions.copy()
        has_converged = dict(zip(active, parallel_map(iterate, active), strict=True))
        if proxies:
            target.positions[proxy_nodes] = proxies.under(contact.forces[proxy_nodes])
        assembly.check_finite(released)
        update_inertia(target)
        if change.any():
            _update_flexibility(assembly, change, target.positions - before)
        contact.linearise(is_rough=iteration > 1)
        change, moves = contact.backward_step()
        active, errors = [], [abs(moves[nodes[i]]).max() / bodies[i].element_size for i in released]
        for index, error in zip(released, errors, strict=True):
            tolerance = min(COUPLING_TOLERANCE, max_error / bodies[index].element_size)
            if not has_converged.get(index, True) or error > tolerance:
                active.append(index)
            else:  # It is not solved again, so its target will not include this change.
                change[nodes[index]] = 0.0
        proxies_move = proxies and abs(moves[proxy_nodes]).max() > proxy_tolerance
        if not (active or proxies_move) or iteration == MAX_COUPLING_ITERATIONS:
            break
        contact.forces += change

    arrived = contact.advance(positions)
    parallel_map(lambda i: bodies[i].solid.finish(positions[nodes[i]]), released)
    if not arrived or (active and max(errors) > FAILURE_TOLERANCE):
        return Convergence.FAILED
    return Convergence.FAST if iteration <= MAX_COUPLING_ITERATIONS // 2 else Convergence.SLOW


def _update_flexibility(assembly: Assembly, change: Points, response: Points) -> None:
    """Measure each piece's flexibility s from how it responded to a change in the contact forces.

    s = (E - E_rigid) / (E_free - E_rigid), where E is the work that the change did, and E_rigid and
    E_free are the work that it would have done on a rigid piece and on unconnected nodes.
    """
    target, flexibility = assembly.target, assembly.contact.flexibility

    def work(moves: Points) -> Array:
        return np.bincount(target.piece_of, np.einsum("ni,ni->n", change, moves), len(flexibility))

    rigid = work(rigid_response(target, change))
    free = work(change * (~assembly.is_kinematic / target.masses)[:, None]) - rigid
    known = free > 0.0
    measured = FLEXIBILITY_BIAS * (work(response) - rigid)[known] / free[known]
    low, high = np.outer(FLEXIBILITY_CHANGE, flexibility[known])
    flexibility[known] = np.minimum(np.clip(measured, low, high), 1.0)
