"""Solving one step of an island, by Newton's method on displacements and tensions together."""

from ...arrays import Indices, Table
from ...jit import inline
from ...numerics import chain
from ...numerics.vectors import add_to, dot, load, norm, sub
from . import constants as const
from .contacts import (
    apply_coupling,
    assemble_contact,
    assemble_hold,
    gather_change,
    is_coupling,
    other_motion,
    slope_correction,
    update_normal_force,
)
from .forces import assemble_strand, max_tension, min_tension
from .pivots import apply_pivots, assemble_pivots, update_pivots
from .proxies import assemble_proxies, factor_proxy, row_of, solve_proxy
from .records import NewtonScratch, RopeProblem, RopeState

FAILED = const.MAX_ITERATIONS + 1  # In place of a count of iterations.


@inline
def solve_step(ropes: RopeState, problem: RopeProblem, system: NewtonScratch) -> int:
    """Solve for each `dx` and trial tension. Returns the iterations taken, or FAILED."""
    members, contacts, error = problem.strands, problem.springs[problem.hold_count :], 0.0
    for iteration in range(1, FAILED):
        is_coupled = _linearise(ropes, problem, system)
        _solve_blocks(ropes, problem, system, system.force, system.change)
        if is_coupled:
            _solve_coupled(ropes, problem, system)

        largest = _largest_change(ropes, members, system.change)
        if not largest < 1e100:  # It is infinite or NaN.
            return FAILED
        for spring in problem.springs:
            gather_change(ropes, spring, system.change)
        alpha = min(const.MAX_SEGMENT_CHANGE / largest, 1.0)
        if len(contacts):
            alpha = _line_search(ropes, problem, system, alpha)
        has_switched = _apply_change(ropes, members, system.change, alpha)
        _move_proxies(ropes, problem, system.change, alpha)
        has_switched |= update_pivots(ropes, problem)
        error = largest / const.SEGMENT_TOLERANCE
        for contact in contacts:
            error = max(error, update_normal_force(contact, alpha) / const.CONTACT_TOLERANCE)
        if error < 1.0 and not has_switched:
            return iteration
    return const.MAX_ITERATIONS if error < const.LOOSE_TOLERANCE else FAILED


@inline
def _linearise(ropes: RopeState, problem: RopeProblem, system: NewtonScratch) -> bool:
    """Assemble and factor the blocks. Returns whether the Hessian has any part outside them."""
    strands, is_coupled = ropes.strands, len(problem.active_pivots) > 0
    for number in problem.strands:
        assemble_strand(ropes, strands[number], system)
    assemble_proxies(ropes, problem, system)
    assemble_pivots(ropes, problem, system)
    for index, spring in enumerate(problem.springs):
        if index < problem.hold_count:
            assemble_hold(ropes, spring, system)
        else:
            assemble_contact(ropes, spring, system)
        is_coupled |= is_coupling(spring)
    for number in problem.strands:
        chain.factor(system.rows[strands[number].first : strands[number].stop])
    for index in problem.proxies:
        factor_proxy(ropes.proxies[index])
    return is_coupled


@inline
def _line_search(
    ropes: RopeState, problem: RopeProblem, system: NewtonScratch, limit: float
) -> float:
    """The fraction of the change, up to `limit`, at which the energy is least.

    It bisects on the energy's slope. Whole changes could open and close the same contacts for ever.
    """
    descent = 0.0
    for block in range(_block_count(problem)):
        for row in _rows_of(ropes, problem, block):
            force, change = system.force[row], system.change[row]
            descent += dot(load(force), load(change)) - force[3] * change[3]
    low, high, alpha = 0.0, limit, limit
    for _ in range(const.MAX_BISECTIONS):
        slope = (alpha - 1.0) * descent
        for contact in problem.springs[problem.hold_count :]:
            slope += slope_correction(contact, alpha)
        if abs(slope) <= 0.1 * descent or (slope < 0.0 and alpha == limit):
            return alpha
        low, high = (alpha, high) if slope < 0.0 else (low, alpha)
        alpha = 0.5 * (low + high)
    return high


@inline
def _solve_blocks(
    ropes: RopeState, problem: RopeProblem, system: NewtonScratch, b: Table, x: Table
) -> None:
    """Solve each strand's band and each proxy's block for x, with the right-hand side b."""
    for number in problem.strands:
        first, stop = ropes.strands[number].first, ropes.strands[number].stop
        chain.solve(system.rows[first:stop], b[first:stop], x[first:stop])
    for index in problem.proxies:
        row = row_of(ropes, index)
        solve_proxy(ropes.proxies[index], b[row:], x[row:])


@inline
def _solve_coupled(ropes: RopeState, problem: RopeProblem, system: NewtonScratch) -> None:
    """Correct the blocks' solution for the springs between them, by conjugate gradients.

    The blocks are the preconditioner. They turn `preconditioned` into `residual`, so their product
    with `search`, which is `response`, follows from the same recurrence without a multiplication.
    """
    _, _, change, residual, preconditioned, search, response = system
    for block in range(_block_count(problem)):
        for row in _rows_of(ropes, problem, block):
            for column in range(4):
                residual[row, column] = search[row, column] = response[row, column] = 0.0
    _apply_coupling(ropes, problem, change, -1.0, residual)
    ratio = const.PROXY_CG_TOLERANCE if len(problem.proxies) else const.CG_TOLERANCE
    tolerance = last_rho = 0.0
    for _iteration in range(const.MAX_CG_ITERATIONS + const.CG_PER_PROXY * len(problem.proxies)):
        _solve_blocks(ropes, problem, system, residual, preconditioned)
        rho = _dot(ropes, problem, residual, preconditioned)
        if rho <= tolerance:
            return
        tolerance, beta = tolerance or ratio * rho, rho / last_rho if last_rho else 0.0
        _combine(ropes, problem, search, beta, preconditioned, 1.0)
        _combine(ropes, problem, response, beta, residual, 1.0)
        curvature = _dot(ropes, problem, search, response)
        curvature += _apply_coupling(ropes, problem, search, 0.0, residual)
        if curvature <= 0.0:
            return
        alpha, last_rho = rho / curvature, rho
        _combine(ropes, problem, change, 1.0, search, alpha)
        _combine(ropes, problem, residual, 1.0, response, -alpha)
        _apply_coupling(ropes, problem, search, -alpha, residual)


@inline
def _apply_coupling(
    ropes: RopeState, problem: RopeProblem, dx: Table, gain: float, forces: Table
) -> float:
    total = apply_coupling(ropes, problem.springs, dx, gain, forces)
    return total + apply_pivots(ropes, problem, dx, gain, forces)


@inline
def _block_count(problem: RopeProblem) -> int:
    return len(problem.strands) + len(problem.proxies)


@inline
def _rows_of(ropes: RopeState, problem: RopeProblem, block: int) -> range:
    """The rows of the tables that belong to a block. The strands come first, then the proxies."""
    if block < len(problem.strands):
        strand = ropes.strands[problem.strands[block]]
        return range(strand.first, strand.stop)
    row = row_of(ropes, problem.proxies[block - len(problem.strands)])
    return range(row, row + 2)


@inline
def _dot(ropes: RopeState, problem: RopeProblem, a: Table, b: Table) -> float:
    """Over the first three columns of the problem's rows."""
    total = 0.0
    for block in range(_block_count(problem)):
        for row in _rows_of(ropes, problem, block):
            total += dot(load(a[row]), load(b[row]))
    return total


@inline
def _combine(
    ropes: RopeState, problem: RopeProblem, a: Table, s: float, b: Table, t: float
) -> None:
    """Set a to  a s + b t,  on the problem's rows."""
    for block in range(_block_count(problem)):
        for row in _rows_of(ropes, problem, block):
            for column in range(4):
                a[row, column] = s * a[row, column] + t * b[row, column]


@inline
def _move_proxies(ropes: RopeState, problem: RopeProblem, change: Table, alpha: float) -> None:
    """Add a fraction of the change to the proxies, and to the points of their springs."""
    for index in problem.proxies:
        for part in range(2):
            add_to(ropes.proxies[index].dx[part], load(change[row_of(ropes, index) + part]), alpha)
    for spring in problem.springs:
        if spring.proxy >= 0:
            add_to(spring.surface_dx, other_motion(ropes, spring, change), alpha)


@inline
def _largest_change(ropes: RopeState, members: Indices, change: Table) -> float:
    """The largest change of any segment, as a fraction of its length. It is NaN if any is."""
    largest = total = 0.0
    for number in members:
        strand = ropes.strands[number]
        for index in range(strand.first, strand.stop - 1):
            node = ropes.nodes[index]
            if not node.is_gap:
                size = norm(sub(load(change[index + 1]), load(change[index])))
                largest = max(largest, size / (node.fraction * strand.next_length))
                total += size  # A sum keeps a NaN, which `max` may drop.
    return largest + 0.0 * total


@inline
def _apply_change(ropes: RopeState, members: Indices, change: Table, alpha: float) -> bool:
    """Add a fraction of the change. Returns whether a segment has begun or ceased to yield."""
    has_switched = False
    for number in members:
        strand = ropes.strands[number]
        high = max_tension(strand)
        for index in range(strand.first, strand.stop):
            node = ropes.nodes[index]
            add_to(node.dx, load(change[index]), alpha)
            if not node.is_gap:
                old, new = node.trial_tension, node.trial_tension + alpha * change[index, 3]
                node.trial_tension, has_switched = new, has_switched or (old > high) != (new > high)
                if min(old, new) < 0.0:
                    low = min_tension(ropes, strand, index)
                    has_switched |= (old < low) != (new < low)
    return has_switched
