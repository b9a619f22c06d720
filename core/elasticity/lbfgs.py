"""Minimising a step's energy by L-BFGS, in one kernel that a team of threads works on.

    E(u) = sum over nodes of  (M / 2) |u + o|^2  +  U(g + u)  -  f . u

    g, u  the step's first guess, and the move from there. Only u needs to be precise.
    o     g less where the node would go under inertia alone
    U     the energy of the elements (material.py) and of the springs (springs.py)
    f     the load. It adds no curvature, so the history stays valid when it changes.

The first estimate of the inverse Hessian solves each free piece's rigid motion exactly. The rest
goes through a multigrid cycle, in the nodes' own frames. The two-loop
recursion runs on a table of dot products, so that a whole loop is one pass over the nodes. The line
search integrates the slope, since differences of E would be lost in single precision.

This file has the leader's decisions, and passes.py what the team does for it.
"""

from ..arrays import CountTable, Points
from ..jit import inline, kernel, signed
from ..numerics.rigid_modes import apply_wrench, invert_inertias
from ..numerics.team import (
    announce,
    await_parts,
    await_stage,
    claim,
    dismiss,
    finish,
    part_count_of,
    stage_of,
)
from ..numerics.vectors import ZERO, add_to, load, scale, store
from . import passes
from .constants import (
    HISTORY,
    MAX_BACKTRACKS,
    MIN_PART_NODES,
    OVERSHOOT_FRACTION,
    SUFFICIENT_DECREASE,
)
from .passes import Problem, row_in_history
from .springs import find_contact_forces
from .sweeps import SUBSTITUTE, run_sweep

BEGIN, ITERATE, FINISH = range(3)


@kernel
def run(
    first_part: int,
    _stop: int,
    team: CountTable,
    problem: Problem,
    task: int,
    given: Points,
    out: Points,
) -> bool:
    """The thread that has the first part leads. Its result says whether ITERATE has converged.

    BEGIN    `given` is the first guess, and `out` where inertia would take the nodes.
    ITERATE  `given` is the load, and `out` takes the new positions.
    FINISH   `given` is where the step has ended. The material stores its strain.
    """
    if first_part:
        serial = await_stage(team, signed(0))
        while serial:
            _take_parts(team, problem, serial, first_part, given, out)
            serial = await_stage(team, serial)
        return False
    job, has_converged = (team, problem, given, out), False
    if task == BEGIN:
        problem.state[0].count, problem.state[0].fraction = 0, 0.0
        _do(job, passes.READ_GUESS)
        _evaluate(job)
        _do(job, passes.ACCEPT)
        _update_frames(job)
    elif task == ITERATE:
        has_converged = _iterate(job)
        # Elastic forces have no net force or torque. So one more rigid motion makes momentum and
        # angular momentum exact, however roughly the rest has converged.
        _do(job, passes.IMBALANCE)
        _stop_pieces(problem)
        _apply_wrenches(problem, 1.0)
        _do(job, passes.WRITE_POSITIONS)
    else:
        _do(job, passes.READ_END)
        _do(job, passes.STRETCHES)
        _do(job, passes.VOLUME_RATIOS)
    dismiss(team)
    return has_converged


_Job = tuple[CountTable, Problem, Points, Points]


@inline
def _do(job: _Job, stage: int) -> None:
    _lead(job, signed(stage))


@inline
def _lead(job: _Job, stage: int) -> None:
    team, problem, given, out = job
    serial = announce(team, stage)
    _take_parts(team, problem, serial, signed(0), given, out)
    await_parts(team, serial)


@inline
def _take_parts(
    team: CountTable, problem: Problem, serial: int, first: int, given: Points, out: Points
) -> None:
    """A thread begins with its own parts, which are in its cache, and then helps out."""
    for offset in range(part_count_of(team)):
        part = (first + offset) % part_count_of(team)
        if claim(team, serial, part):
            passes.run_pass(problem, stage_of(team), part, given, out)
            finish(team)


@inline
def _iterate(job: _Job) -> bool:
    """It leaves in `fraction` how much of the last direction is still to be added."""
    state = job[1].state[0]
    for _ in range(state.max_searches):
        size, slope = _find_direction(job)
        if size < state.tolerance:
            state.fraction = 1.0
            return True
        fraction = _search_line(job, slope)
        if fraction * size > state.frame_tolerance:
            _update_frames(job)
        state.overshoots += fraction < OVERSHOOT_FRACTION
        if fraction == 1.0 and state.takes_one_step:
            break
    state.fraction = 0.0
    return False


@inline
def _total(problem: Problem, column: int) -> float:
    total = 0.0
    for part in range(len(problem.sums)):
        total += problem.sums[part, column]
    return total


@inline
def _find_direction(job: _Job) -> tuple[float, float]:
    """Returns the furthest that it moves a node along an axis, and the slope of E along it."""
    problem = job[1]
    state, alphas = problem.state[0], problem.state[0].weights
    _do(job, passes.RESIDUAL)
    for i in range(state.count - 1, -1, -1):
        row, product = row_in_history(state, i), _total(problem, i)
        for j in range(i + 1, state.count):
            product -= alphas[j] * state.products[row, row_in_history(state, j)]
        alphas[i] = product / state.products[row, row]
    _precondition(job)
    for i in range(state.count):  # This turns each alpha into alpha less beta.
        row, product = row_in_history(state, i), _total(problem, i)
        for j in range(i):
            product += alphas[j] * state.products[row_in_history(state, j), row]
        alphas[i] -= product / state.products[row, row]
    _do(job, passes.DIRECTION)
    size = 0.0
    for part in range(len(problem.sums)):
        size = max(size, problem.sums[part, 1])
    return size, _total(problem, 0)


@inline
def _precondition(job: _Job) -> None:
    problem = job[1]
    _stop_pieces(problem)
    _do(job, passes.FIRST_LOOP)
    _apply_wrenches(problem, 1.0)
    _do(job, passes.TO_FRAMES)
    for index in range(len(problem.cycle.sweeps)):
        sweep = problem.cycle.sweeps[index]
        if sweep.kind == SUBSTITUTE or sweep.height < MIN_PART_NODES:
            run_sweep(problem.cycle, sweep, signed(0), signed(sweep.height))
        else:
            _do(job, passes.SWEEPS + index)
    _do(job, passes.TO_WORLD)
    _apply_wrenches(problem, -1.0)
    _do(job, passes.ADD_RIGID_MOTION)


@inline
def _stop_pieces(problem: Problem) -> None:
    for piece in problem.pieces:
        store(piece.translation, ZERO)
        store(piece.rotation, ZERO)


@inline
def _apply_wrenches(problem: Problem, sign: float) -> None:
    for run_index, (_, _, piece) in enumerate(problem.material.partition.run_ranges):
        force, torque = load(problem.moments[run_index, 0]), load(problem.moments[run_index, 1])
        apply_wrench(problem.pieces[piece], scale(force, sign), scale(torque, sign))


@inline
def _search_line(job: _Job, slope: float) -> float:
    """Returns the fraction of the direction that was taken, or 0 if none would do."""
    problem = job[1]
    state = problem.state[0]
    state.fraction = 1.0
    for _ in range(MAX_BACKTRACKS):
        _evaluate(job)
        rise = _total(problem, state.count) / state.fraction  # Of the slope, over the step.
        if slope + 0.5 * rise <= SUFFICIENT_DECREASE * slope:
            _do(job, passes.ACCEPT)
            if rise > 0.0:
                _remember_step(problem)
            return state.fraction
        state.fraction *= min(-slope / rise, 0.5) if -slope > 0.1 * rise else 0.1
    state.count = 0
    return 0.0


@inline
def _remember_step(problem: Problem) -> None:
    state = problem.state[0]
    for i in range(state.count + 1):
        state.products[row_in_history(state, i), row_in_history(state, state.count)] = _total(
            problem, i
        )
    if state.count < HISTORY:
        state.count += 1
    else:
        state.oldest = row_in_history(state, 1)


@inline
def _evaluate(job: _Job) -> None:
    """Take the gradient at a fraction of the direction."""
    problem = job[1]
    _do(job, passes.TRIAL)
    if len(problem.contacts):
        vectors = problem.vectors
        find_contact_forces(
            problem.contacts, vectors[passes.TRIAL_MOVES], vectors[passes.CONTACT_FORCES]
        )
    _do(job, passes.VOLUMES)
    _do(job, passes.PRESSURES)
    _do(job, passes.ELEMENT_GRADIENTS)
    _do(job, passes.GRADIENT)


@inline
def _update_frames(job: _Job) -> None:
    """The nodes' rotations and the pieces' inertias, where the gradient was last taken."""
    problem = job[1]
    _do(job, passes.ELEMENT_ROTATIONS)
    _do(job, passes.FRAMES)
    for piece in problem.pieces:  # The fields for the inverses hold plain sums until the end.
        piece.inverse_mass = 0.0
        store(piece.centre, ZERO)
        for axis in range(3):
            store(piece.inverse_inertia[axis], ZERO)
    for index, (_, _, number) in enumerate(problem.material.partition.run_ranges):
        piece, moments = problem.pieces[number], problem.moments[index]
        piece.inverse_mass += moments[3, 3]
        add_to(piece.centre, load(moments[3]), 1.0)
        for axis in range(3):
            add_to(piece.inverse_inertia[axis], load(moments[axis]), -1.0)
    for piece in problem.pieces:
        first_moment, inertia = load(piece.centre), piece.inverse_inertia
        store(piece.centre, scale(first_moment, 1.0 / piece.inverse_mass))
        for axis in range(3):
            add_to(inertia[axis], first_moment, piece.centre[axis])
        trace = inertia[0, 0] + inertia[1, 1] + inertia[2, 2]
        for axis in range(3):
            inertia[axis, axis] -= trace
    invert_inertias(problem.pieces)
