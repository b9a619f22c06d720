"""The passes over a mesh that L-BFGS is made of (lbfgs.py). Each call does one part of the mesh."""

from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Block, Floats, Indices, Layout, Points, Record, Table
from ..jit import always_inline, inline
from ..numerics.lanes import (
    Lanes,
    LaneTable,
    Row,
    load_row,
    numbers_of,
    row_cross,
    row_dot,
    row_min,
    row_of,
    spread_lanes,
    store_row,
    vector_of,
    zero_row,
)
from ..numerics.rigid_modes import Pieces
from ..numerics.vectors import add, load, store, sub
from . import forces
from .constants import HISTORY
from .material import MaterialArrays
from .springs import Contacts, Membrane, membrane_gradient
from .sweeps import Cycle, run_sweep

_ROWS = HISTORY + 1  # The history is a ring, with a spare row for the step that is being tried.
STATE = np.dtype(
    [
        ("viscosity", "f8"),
        ("tolerance", "f8"),  # In metres.
        ("takes_one_step", "?"),  # An iteration ends after its first whole step,
        ("max_searches", "i8"),  # or after this many.
        ("frame_tolerance", "f8"),  # In metres. After a longer move, the frames are taken again.
        ("overshoots", "i8"),
        ("fraction", "f8"),  # Of the direction.
        ("count", "i8"),  # The pairs in the history.
        ("oldest", "i8"),
        ("weights", "f8", _ROWS),  # For each pair, from the oldest on.
        ("products", "f8", (_ROWS, _ROWS)),  # Of each step with the changes of gradient since.
    ],
    align=True,
)
States = Annotated[Array, Layout(STATE, 1)]

# The vectors of a `Problem`. Positions are relative to the first node of their piece, so that they
# keep their precision wherever that goes.
(
    _GUESS,
    _OFFSETS,
    _MOVES,
    _GRADIENT,
    _RESIDUAL,  # The load less the gradient.
    _DIRECTION,
    TRIAL_MOVES,
    _POINTS,
    CONTACT_FORCES,
    _FRAME_POINTS,  # Where the nodes were when their frames were taken.
    _STEPS,
) = range(11)
_CHANGES = _STEPS + _ROWS
VECTOR_COUNT = _CHANGES + _ROWS
SUM_COUNT = 8  # It fills a cache line.

(
    READ_GUESS,
    READ_END,
    IMBALANCE,
    WRITE_POSITIONS,
    TRIAL,
    VOLUMES,
    PRESSURES,
    ELEMENT_GRADIENTS,
    GRADIENT,
    ACCEPT,
    ELEMENT_ROTATIONS,
    FRAMES,
    STRETCHES,
    VOLUME_RATIOS,
    RESIDUAL,
    FIRST_LOOP,
    TO_FRAMES,
    TO_WORLD,
    ADD_RIGID_MOTION,
    DIRECTION,
    SWEEPS,  # The sweeps of the multigrid cycle are numbered from here on.
) = range(21)


class Problem(NamedTuple):
    material: MaterialArrays
    membrane: Membrane
    contacts: Contacts
    cycle: Cycle
    inertias: Floats  # M.
    guess: Points
    pieces: Pieces
    piece_starts: Indices  # The first node of each.
    state: States  # It has one element.
    vectors: LaneTable
    sums: Table  # (parts, SUM_COUNT): what the last pass added up in each part,
    moments: Block  # (runs, 4, 4): or in each run.


@inline
def row_in_history(state: Record, age: int) -> int:
    """age: 0 for the oldest pair."""
    return (state.oldest + age) % _ROWS


@inline
def run_pass(problem: Problem, stage: int, part: int, given: Points, out: Points) -> None:
    material, vectors, state = problem.material, problem.vectors, problem.state[0]
    nodes = range(material.partition.nodes[part], material.partition.nodes[part + 1])
    if stage >= SWEEPS:
        sweep, parts = problem.cycle.sweeps[stage - SWEEPS], len(problem.sums)
        run_sweep(
            problem.cycle, sweep, sweep.height * part // parts, sweep.height * (part + 1) // parts
        )
    elif stage == TRIAL:
        _try_step(vectors, state, nodes)
    elif stage in (VOLUMES, STRETCHES):
        forces.sum_volumes(material, part, vectors[_POINTS])
        if stage == STRETCHES:
            forces.store_stretches(material, part)
    elif stage == PRESSURES:
        forces.find_pressures(material, part, state.viscosity, vectors[_POINTS])
    elif stage == ELEMENT_GRADIENTS:
        forces.sum_gradients(material, part, state.viscosity, vectors[_POINTS])
    elif stage == GRADIENT:
        _take_gradient(problem, nodes, problem.sums[part])
    elif stage == ACCEPT:
        spare = row_in_history(state, state.count)
        _add_scaled(vectors[_MOVES], vectors[_STEPS + spare], 1.0, nodes)
        _add_scaled(vectors[_GRADIENT], vectors[_CHANGES + spare], 1.0, nodes)
    elif stage == ELEMENT_ROTATIONS:
        forces.sum_rotations(material, part)
    elif stage == VOLUME_RATIOS:
        forces.store_volume_ratios(material, part)
    elif stage == RESIDUAL:
        residual, gradient, direction = vectors[_RESIDUAL], vectors[_GRADIENT], vectors[_DIRECTION]
        for node in nodes:
            force = row_of(load(given[node])) - load_row(gradient, node)
            store_row(residual, node, force)
            store_row(direction, node, force)
        _dot_history(vectors, _STEPS, state, state.count, direction, nodes, problem.sums[part])
    elif stage == DIRECTION:
        _finish_direction(vectors, state, nodes, problem.sums[part])
    else:
        if stage == FRAMES:
            forces.average_rotations(material, part)
        elif stage == FIRST_LOOP:
            _add_history(vectors, _CHANGES, state, -1.0, nodes)
        for run in range(material.partition.runs[part], material.partition.runs[part + 1]):
            _pass_over_run(problem, stage, run, given, out)
        if stage == ADD_RIGID_MOTION:
            _dot_history(
                vectors,
                _CHANGES,
                state,
                state.count,
                vectors[_DIRECTION],
                nodes,
                problem.sums[part],
            )


@inline
def _pass_over_run(problem: Problem, stage: int, run: int, given: Points, out: Points) -> None:
    """The passes that need the nodes' piece."""
    start, stop, number = problem.material.partition.run_ranges[run]
    nodes, piece, moments = range(start, stop), problem.pieces[number], problem.moments[run]
    vectors = problem.vectors
    cycle = problem.cycle
    inertias = problem.inertias
    state = problem.state[0]
    direction = vectors[_DIRECTION]
    points = vectors[_FRAME_POINTS]
    rotations = problem.material.rotations
    centre, force, torque = row_of(load(piece.centre)), zero_row(), zero_row()
    translation, rotation = row_of(load(piece.translation)), row_of(load(piece.rotation))
    if stage in (READ_GUESS, READ_END):
        origin = load(given[problem.piece_starts[number]])
        for node in nodes:
            store_row(vectors[_POINTS], node, row_of(sub(load(given[node]), origin)))
        for node in nodes if stage == READ_GUESS else range(start, start):
            store(problem.guess[node], load(given[node]))
            store_row(vectors[_GUESS], node, load_row(vectors[_POINTS], node))
            store_row(vectors[_OFFSETS], node, row_of(sub(load(given[node]), load(out[node]))))
            for vector in (_MOVES, _GRADIENT, _DIRECTION, CONTACT_FORCES):
                store_row(vectors[vector], node, zero_row())
    elif stage == IMBALANCE:
        for node in nodes:
            move = load_row(vectors[_MOVES], node) + load_row(direction, node) * state.fraction
            store_row(direction, node, move)
            own = (
                row_of(load(given[node]))
                - (move + load_row(vectors[_OFFSETS], node)) * inertias[node]
            )
            arm = load_row(vectors[_GUESS], node) + move - centre
            force, torque = force + own, torque + row_cross(arm, own)
    elif stage == WRITE_POSITIONS:
        for node in nodes:
            rigid = translation + row_cross(rotation, load_row(points, node) - centre)
            store(
                out[node],
                add(load(problem.guess[node]), vector_of(load_row(direction, node) + rigid)),
            )
    elif stage == FRAMES:
        _sum_moments(vectors, inertias, nodes, moments)
    elif stage == TO_FRAMES:
        for node in nodes:
            rigid = translation + row_cross(rotation, load_row(points, node) - centre)
            elastic = load_row(direction, node) - rigid * inertias[node]
            local = _rotated(rotations, node, -1.0, elastic)
            store_row(cycle.workspace, node, local * load_row(cycle.scales, node))
    elif stage == ADD_RIGID_MOTION:
        for node in nodes:
            rigid = translation + row_cross(rotation, load_row(points, node) - centre)
            store_row(direction, node, load_row(direction, node) + rigid)
    else:
        for node in nodes:
            own = load_row(direction, node)
            if stage == TO_WORLD:
                local = load_row(cycle.workspace, cycle.solution + node) * load_row(
                    cycle.scales, node
                )
                move = _rotated(rotations, node, 1.0, local)
                store_row(direction, node, move)
                own = move * inertias[node]
            force, torque = force + own, torque + row_cross(load_row(points, node) - centre, own)
    if stage != FRAMES:
        store(moments[0], vector_of(force))
        store(moments[1], vector_of(torque))


@always_inline
def _rotated(rotations: Lanes, node: int, sign: float, vector: Row) -> Row:
    """By a node's rotation, or with a sign of -1 by its inverse."""
    axis = load_row(rotations, node) * row_of((sign, sign, sign))
    twice = row_cross(axis, vector) * 2.0
    return vector + twice * rotations[node, 3] + row_cross(axis, twice)


@inline
def _sum_moments(vectors: LaneTable, inertias: Floats, nodes: range, moments: Table) -> None:
    """The sum of M p p^T, for p = (x, y, z, 1)."""
    a = b = c = d = zero_row()
    for node in nodes:
        point = load_row(vectors[_GUESS], node) + load_row(vectors[_MOVES], node)
        store_row(vectors[_FRAME_POINTS], node, point)
        (x, y, z) = spread_lanes(point)
        moment = (point + row_of((0.0, 0.0, 0.0, 1.0))) * inertias[node]
        a, b, c, d = a + moment * x, b + moment * y, c + moment * z, d + moment
    for row, total in enumerate((a, b, c, d)):
        moments[row, 0], moments[row, 1], moments[row, 2], moments[row, 3] = numbers_of(total)


@inline
def _try_step(vectors: LaneTable, state: Record, nodes: range) -> None:
    steps, fraction = vectors[_STEPS + row_in_history(state, state.count)], state.fraction
    for node in nodes:
        step = load_row(vectors[_DIRECTION], node) * fraction
        store_row(steps, node, step)
        move = load_row(vectors[_MOVES], node) + step
        store_row(vectors[TRIAL_MOVES], node, move)
        store_row(vectors[_POINTS], node, load_row(vectors[_GUESS], node) + move)


@inline
def _take_gradient(problem: Problem, nodes: range, sums: Floats) -> None:
    """Its change goes into the history's spare row. The sums are its products with the steps."""
    vectors, state = problem.vectors, problem.state[0]
    changes = vectors[_CHANGES + row_in_history(state, state.count)]
    for node in nodes:
        offset = load_row(vectors[TRIAL_MOVES], node) + load_row(vectors[_OFFSETS], node)
        gradient = forces.sum_at(problem.material, node) + offset * problem.inertias[node]
        gradient += membrane_gradient(problem.membrane, vectors[_POINTS], node)
        gradient -= load_row(vectors[CONTACT_FORCES], node)
        store_row(changes, node, gradient - load_row(vectors[_GRADIENT], node))
    _dot_history(vectors, _STEPS, state, state.count + 1, changes, nodes, sums)


@inline
def _finish_direction(vectors: LaneTable, state: Record, nodes: range, sums: Floats) -> None:
    """The sums are the slope along it, and its largest coordinate."""
    _add_history(vectors, _STEPS, state, 1.0, nodes)
    direction, least = vectors[_DIRECTION], zero_row()
    for node in nodes:
        least = row_min(least, row_min(load_row(direction, node), -load_row(direction, node)))
    sums[0], sums[1] = -_dot(vectors[_RESIDUAL], direction, nodes), -min(vector_of(least))


@always_inline
def _add_history(vectors: LaneTable, first: int, state: Record, sign: float, nodes: range) -> None:
    """Add the steps, or the changes of gradient, to the direction by their weights."""
    for age in range(state.count):
        vector = vectors[first + row_in_history(state, age)]
        _add_scaled(vectors[_DIRECTION], vector, sign * state.weights[age], nodes)


@always_inline
def _dot_history(
    vectors: LaneTable,
    first: int,
    state: Record,
    count: int,
    other: Lanes,
    nodes: range,
    sums: Floats,
) -> None:
    for age in range(count):
        sums[age] = _dot(vectors[first + row_in_history(state, age)], other, nodes)


@inline
def _add_scaled(total: Lanes, other: Lanes, gain: float, nodes: range) -> None:
    for node in nodes:
        store_row(total, node, load_row(total, node) + load_row(other, node) * gain)


@inline
def _dot(a: Lanes, b: Lanes, nodes: range) -> float:
    total = zero_row()
    for node in nodes:
        total += load_row(a, node) * load_row(b, node)
    return numbers_of(row_dot(total, zero_row() + 1.0))[0]
