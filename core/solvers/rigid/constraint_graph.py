"""Colouring the constraint graph, and sorting each solver set into groups.

Constraints of one colour share no awake body, so threads and SIMD lanes can solve them at the same
time, with the same result in any order. As in Box2D, a constraint that finds no free colour goes
into an overflow group, which is solved serially.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Indices, Record
from ...jit import inline, kernel, signed
from .constants import MAX_COLOURS
from .islands import (
    MAX_GROUPS,
    RigidIslands,
    SolverSets,
    allocate_islands,
    fill_solver_sets,
    find_islands,
)
from .records import LANES, NONE, RigidConstraints, is_stepping

# The kinds of group, in the order of solving. Static contacts are those with something that cannot
# be moved. They come last, so that they win where a body is crushed.
BODIES, JOINTS, CONTACTS, STATIC_CONTACTS = range(4)


class ConstraintGraph(NamedTuple):
    """A group of a solver set is a range of `order`, or for contacts a range of batches."""

    islands: RigidIslands
    order: Indices  # The indices of bodies and joints.
    lanes: Indices  # The manifold in each lane of each contact batch, or NONE.
    groups: Indices  # The group of each manifold, and then of each joint.


def allocate_graph(constraints: RigidConstraints, manifold_count: int) -> ConstraintGraph:
    """Arrays that suffice for up to that many manifolds."""
    bodies, _, joints = map(len, constraints)
    sizes = (bodies + joints, LANES * manifold_count, manifold_count + joints)
    order, lanes, groups = (np.zeros(size, np.int32) for size in sizes)
    return ConstraintGraph(allocate_islands(bodies), order, lanes, groups)


@kernel
def build_graph(
    constraints: RigidConstraints, effort: float, graph: ConstraintGraph
) -> tuple[int, int]:
    """Find the islands, and fill their solver sets. Returns the number of sets and of batches.

    This is a counting sort: one pass colours and counts, and a second one places.
    """
    bodies, manifolds, joints = constraints
    find_islands(constraints, graph.islands)
    sets = graph.islands.sets[: fill_solver_sets(bodies, effort, graph.islands)]
    islands, order, batch_count = graph.islands.records, graph.order, 0
    for is_placing in (False, True):
        for index, body in enumerate(bodies):
            body.slot = 0
            if is_stepping(body):
                solver_set = sets[islands[index].solver_set]
                body.slot = 1 + _insert(solver_set, BODIES, index, order, is_placing)
        for index in range(len(manifolds) + len(joints)):
            is_joint = index >= len(manifolds)
            if not is_joint:
                item, into, manifold = index, graph.lanes, manifolds[index]
                a, b, is_active = manifold.a, manifold.b, manifold.count > 0
            else:
                item, into = index - len(manifolds), order
                a, b, is_active = joints[item].a, joints[item].b, not joints[item].is_broken
            if not is_active or not (bodies[a].slot or bodies[b].slot):
                continue
            # The solver writes only to awake bodies, so the others need no colour.
            a, b = (a if bodies[a].slot else b), (b if bodies[b].slot else a)
            if not is_placing:
                kind = JOINTS if is_joint else STATIC_CONTACTS if a == b else CONTACTS
                graph.groups[index] = _colour(islands[a], islands[b], kind)
            group = signed(graph.groups[index])
            _insert(sets[islands[a].solver_set], group, item, into, is_placing)
        if not is_placing:
            batch_count = _lay_out(sets, graph.lanes)
    return len(sets), batch_count


@inline
def _colour(a: Record, b: Record, kind: int) -> int:
    """Take the first colour of a kind that is free on two bodies' records, and return its group."""
    palette, colour = kind - JOINTS, 0
    used = (a.colours | b.colours) >> palette * MAX_COLOURS
    while colour < MAX_COLOURS and used >> colour & 1:
        colour += 1
    if colour < MAX_COLOURS:
        bit = 1 << palette * MAX_COLOURS + colour
        a.colours, b.colours = a.colours | bit, b.colours | bit
    return JOINTS + palette * (MAX_COLOURS + 1) + colour


@inline
def _kind_of(group: int) -> tuple[int, bool]:
    """A group's kind, and whether it must be solved serially."""
    if group < JOINTS:
        return group, False
    palette, colour = divmod(group - JOINTS, MAX_COLOURS + 1)
    return JOINTS + palette, colour == MAX_COLOURS


@inline
def _insert(solver_set: Record, group: int, item: int, into: Indices, is_placing: bool) -> int:
    """Take the next place of a group, and return it. An overflow contact takes a whole batch."""
    (kind, is_serial), place = _kind_of(group), solver_set.cursors[group]
    solver_set.cursors[group] += LANES if is_serial and kind >= CONTACTS else 1
    if is_placing:
        into[place] = item
    return place


@inline
def _lay_out(sets: SolverSets, lanes: Indices) -> int:
    """Give each group its range, and point its cursor at the start. Returns the batch count."""
    items = batches = 0
    for solver_set in sets:
        solver_set.group_count = 0
        for group in range(MAX_GROUPS):
            (kind, is_serial), size = _kind_of(group), solver_set.cursors[group]
            if not size:
                continue
            if kind >= CONTACTS:
                start, stop = batches, batches + (size - 1) // LANES + 1
                solver_set.cursors[group], batches = LANES * start, stop
            else:
                start, stop = items, items + size
                solver_set.cursors[group], items = start, stop
            row = solver_set.groups[solver_set.group_count]
            row[0], row[1], row[2], row[3] = kind, start, stop, is_serial
            solver_set.group_count += 1
    lanes[: LANES * batches] = NONE
    return batches
