"""One implicit step of all FEM bodies, in which the elastic solve and contact alternate.

Projecting the free motion afterwards would not work, because a few surface nodes would have to
stop a whole body. So each iteration gives the elastic solve the contact forces so far. The contact
step then corrects those forces, using an estimate of each piece's flexibility that improves with
every iteration.
"""

import math
from enum import Enum, auto

import numpy as np

from ...arrays import Flags, Points, Table
from ...jit import kernel
from ...numerics.bdf2 import StepSize
from ...numerics.rigid_modes import PointMasses, apply_forces, update_inertia
from ...numerics.vectors import add, cross, dot, load, sub
from ...threads import parallel_map
from .assembly import Assembly
from .constants import (
    COUPLING_TOLERANCE,
    FAILURE_TOLERANCE,
    FLEXIBILITY_BIAS,
    FLEXIBILITY_CHANGE,
    MAX_COUPLING_ITERATIONS,
    MAX_SLACK,
    MIN_UPRIGHT_VOLUME,
    RELATIVE_TOLERANCE,
    SOLVE_TOLERANCE,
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
    proxy_nodes, slack = assembly.proxy_nodes, 1.0  # The factor on the tolerances.

    def begin(index: int) -> None:
        body, own, pin_goals = bodies[index], nodes[index], None
        assert contact.solids
        least = body.solid.material.arrays.volume_ratios.min()
        contact.solids.is_inverted[index] = least < MIN_UPRIGHT_VOLUME
        if body.is_pinned:
            before, after = map(body.nodes_at, fractions)
            pin_goals = (after, positions[own] + after - before)
        target.masses[own] = body.solid.begin(step, inertial[own], guess[own], pin_goals)

    def iterate(index: int) -> bool:
        own = nodes[index]
        tolerance = min(SOLVE_TOLERANCE * slack * bodies[index].element_size, max_error)
        return bodies[index].solid.iterate(contact.forces[own], target.positions[own], tolerance)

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
    firsts = [3 * own.start for own in nodes]
    proxy_tolerance = COUPLING_TOLERANCE * min(body.element_size for body in bodies.values())
    for iteration in range(1, MAX_COUPLING_ITERATIONS + 1):
        before = target.positions.copy()
        has_converged = dict(zip(active, parallel_map(iterate, active), strict=True))
        if proxies:
            target.positions[proxy_nodes] = proxies.under(contact.forces[proxy_nodes])
        if not math.isfinite(target.positions.sum()):
            assembly.check_finite(released)
        if iteration == 1 or proxies:
            update_inertia(target)
        if iteration > 1:
            _update_flexibility(assembly, change, before)
        contact.linearise(is_rough=iteration > 1)
        change, moves = contact.backward_step()
        largest = np.maximum.reduceat(abs(moves[: nodes[-1].stop].ravel()), firsts).tolist()
        active, errors = [], [largest[index] / bodies[index].element_size for index in released]
        if iteration == 1:
            slack = min(max(RELATIVE_TOLERANCE * max(errors) / COUPLING_TOLERANCE, 1.0), MAX_SLACK)
        for index, error in zip(released, errors, strict=True):
            tolerance = min(COUPLING_TOLERANCE * slack, max_error / bodies[index].element_size)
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
    if not arrived or (active and max(errors) > FAILURE_TOLERANCE * slack):
        return Convergence.FAILED
    return Convergence.FAST if iteration <= MAX_COUPLING_ITERATIONS // 2 else Convergence.SLOW


def _update_flexibility(assembly: Assembly, change: Points, before: Points) -> None:
    """Measure each piece's flexibility s from how it responded to a change in the contact forces.

    s = (E - E_rigid) / (E_free - E_rigid), where E is the work that the change did, and E_rigid and
    E_free are the work that it would have done on a rigid piece and on unconnected nodes.
    """
    target, flexibility = assembly.target, assembly.contact.flexibility
    apply_forces(target, change)
    done, rigid, free = works = np.zeros((3, len(flexibility)))
    _sum_works(target, assembly.is_kinematic, change, before, works)
    free -= rigid
    known = free > 0.0
    measured = FLEXIBILITY_BIAS * (done - rigid)[known] / free[known]
    low, high = np.outer(FLEXIBILITY_CHANGE, flexibility[known])
    flexibility[known] = np.minimum(np.clip(measured, low, high), 1.0)


@kernel
def _sum_works(
    target: PointMasses, is_kinematic: Flags, change: Points, before: Points, works: Table
) -> None:
    """E, E_rigid and E_free for each piece. `target` must hold its response to the change."""
    for node in range(len(change)):
        force, number = load(change[node]), target.piece_of[node]
        if dot(force, force) > 0.0:
            piece, position = target.pieces[number], load(target.positions[node])
            rigid = cross(load(piece.rotation), sub(position, load(piece.centre)))
            works[0, number] += dot(force, sub(position, load(before[node])))
            works[1, number] += dot(force, add(rigid, load(piece.translation)))
            works[2, number] += dot(force, force) * (not is_kinematic[node]) / target.masses[node]
