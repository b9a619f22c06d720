"""Islands: which bodies sleep, and how many substeps the others take.

An island is a set of bodies that constraints connect. Kinematic bodies join none. An island sleeps
and wakes as a whole, and takes the substeps that its hardest load needs, within a budget. Awake
islands with the same substeps are packed into solver sets that fit a core's cache.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from ...arrays import Array, CountTable, Indices, Layout, Record
from ...jit import inline
from ...numerics.graphs import find_root
from ...numerics.vectors import ZERO, Vec, add, apply, clamp, cross, dot, load, load_mat, store, sub
from . import constants as const
from .records import ASLEEP, AWAKE, KINEMATIC, Bodies, RigidConstraints, blow_speed, has_load
from .softness import required_rate

# A solver set's groups: its bodies, and the colours of three kinds of constraint, each with one for
# overflow. See constraint_graph.py.
MAX_GROUPS = 1 + 3 * (const.MAX_COLOURS + 1)

# Each body has one of these, and the one of the union-find root describes the island.
ISLAND = np.dtype(
    [
        ("sleep_timer", "f8"),  # The least of its bodies'.
        ("substep_rate", "f8"),  # The highest that its bodies and constraints need.
        ("mass", "f8"),
        ("min_mass", "f8"),
        ("min_extent", "f8"),
        ("work", "i8"),  # Of its constraints in one substep, counted in manifolds.
        ("solver_set", "i8"),  # This is set for every body, and not only for the root.
        ("colours", "i8"),  # A bit for each colour that this body's own constraints have taken.
        ("is_jointed", "?"),
    ],
    align=True,
)
SOLVER_SET = np.dtype(
    [
        # Atomic counters of the tasks that are claimed and finished, each in its own cache line.
        ("counters", "i8", (2, 8)),
        ("dt", "f8"),
        ("substeps", "i8"),
        ("work", "i8"),
        ("group_count", "i8"),
        ("groups", "i8", (MAX_GROUPS, 4)),  # Those in use: kind, start, stop, and if it is serial.
        ("cursors", "i8", MAX_GROUPS),  # For building: each group's size, and then its next place.
    ],
    align=True,
)
SolverSets = Annotated[Array, Layout(SOLVER_SET, 1)]


class RigidIslands(NamedTuple):
    records: Annotated[Array, Layout(ISLAND, 1)]
    parents: Indices  # The union-find forest over the bodies. A root is its island's first body.
    sets: SolverSets
    # (bodies, 2): for each island of the world, the work of its islands without joints and with.
    # The latter have a budget of their own, so that a large pile does not soften them.
    budgets: CountTable


def allocate_islands(body_count: int) -> RigidIslands:
    """Each body could need a set of its own. Memory that is never written costs nothing."""
    records, sets = np.zeros(body_count, ISLAND), np.zeros(body_count, SOLVER_SET)
    parents, budgets = np.zeros(body_count, np.int32), np.zeros((body_count, 2), np.int64)
    return RigidIslands(records, parents, sets, budgets)


@inline
def find_islands(constraints: RigidConstraints, islands: RigidIslands) -> None:
    """Build the islands anew, by union-find. Whatever drives an island resets its sleep timer."""
    bodies, manifolds, joints = constraints
    for index, body in enumerate(bodies):
        island, islands.parents[index] = islands.records[index], index
        # A body at rest keeps its rate, since a softer step would jolt it.
        if not body.sleep_timer:
            body.substep_rate *= 1.0 - min(const.SUBSTEP_RATE_DECAY * body.dt, 1.0)
        island.sleep_timer, island.substep_rate = body.sleep_timer, body.substep_rate
        island.mass, island.min_mass, island.min_extent = body.mass, body.mass, body.min_extent
        island.work = island.colours = 0
        island.is_jointed = body.is_touching = False
    for manifold in manifolds:
        if manifold.count and bodies[manifold.a].dt:
            a, b = manifold.a, manifold.b
            if _is_borne(bodies[a], bodies[b], manifold):  # The sleeper counts as the world.
                a, b = (a if bodies[a].state == AWAKE else b), 0
            island = _link(bodies, islands, a, b, manifold.substep_rate)
            island.sleep_timer *= not manifold.is_driven
            bodies[manifold.a].is_touching = bodies[manifold.b].is_touching = True
    for joint in joints:
        if not joint.is_broken and (bodies[joint.a].dt or bodies[joint.b].dt):
            island = _link(bodies, islands, joint.a, joint.b, joint.substep_rate)
            island.work, island.is_jointed = island.work + const.WORK_PER_JOINT - 1, True


@inline
def _is_borne(a: Record, b: Record, manifold: Record) -> bool:
    """Whether an awake body touches one that waits for a blow, too gently to wake it."""
    limit = max(blow_speed(a) * (b.state == AWAKE), blow_speed(b) * (a.state == AWAKE))
    if not limit:
        return False
    normal, force = apply(load_mat(b.axes), load(manifold.normal)), 0.0
    for point in range(manifold.count):
        anchors, force = manifold.anchors[point], force + manifold.normal_forces[point]
        velocity = sub(_velocity_at(b, load(anchors[1])), _velocity_at(a, load(anchors[0])))
        if abs(dot(velocity, normal)) > limit:  # One that leaves may have been its support.
            return False
    return force < const.WAKE_LOAD * (a.mass + b.mass)


@inline
def _velocity_at(body: Record, local: Vec) -> Vec:
    arm = apply(load_mat(body.axes), local)
    return add(load(body.velocity), cross(load(body.angular_velocity), arm))


@inline
def _link(bodies: Bodies, islands: RigidIslands, a: int, b: int, rate: float) -> Record:
    """Merge the islands of a constraint's bodies, count the constraint, and return the island."""
    a, b = (b, a) if bodies[a].state == KINEMATIC else (a, b)
    is_kinematic, parents = bodies[b].state == KINEMATIC, islands.parents
    one, two = find_root(parents, a), find_root(parents, a if is_kinematic else b)
    island, other = islands.records[min(one, two)], islands.records[max(one, two)]
    if one != two:
        parents[max(one, two)] = min(one, two)
        island.sleep_timer = min(island.sleep_timer, other.sleep_timer)
        island.substep_rate = max(island.substep_rate, other.substep_rate)
        island.min_mass = min(island.min_mass, other.min_mass)
        island.min_extent = min(island.min_extent, other.min_extent)
        island.mass, island.work = island.mass + other.mass, island.work + other.work
        island.is_jointed |= other.is_jointed
    bodies[a].substep_rate = max(bodies[a].substep_rate, min(rate, const.MAX_SUBSTEP_RATE))
    island.substep_rate, island.work = max(island.substep_rate, rate), island.work + 1
    island.sleep_timer *= not (is_kinematic and bodies[b].is_moving)
    return island


@inline
def fill_solver_sets(bodies: Bodies, effort: float, islands: RigidIslands) -> int:
    """Put each island to sleep, or wake it and add it to a solver set. Returns the set count."""
    (records, parents, sets, budgets), count = islands, 0
    budgets[:] = 1
    for index, body in enumerate(bodies):
        island, is_root = records[index], parents[index] == index
        if body.state != KINEMATIC and is_root and island.sleep_timer <= const.TIME_TO_SLEEP:
            budgets[body.island, int(island.is_jointed)] += island.work
    for index, body in enumerate(bodies):
        if body.state == KINEMATIC or not body.dt:
            continue
        island = records[find_root(parents, index)]
        # A body without any constraint or load does not fall asleep, however slowly it drifts.
        is_free = not (island.work or has_load(body))
        if island.sleep_timer > const.TIME_TO_SLEEP and (body.state == ASLEEP or not is_free):
            body.state, body.is_moving = ASLEEP, False
            store(body.velocity, ZERO)
            store(body.angular_velocity, ZERO)
            continue
        body.sleep_timer *= body.state == AWAKE
        body.state = AWAKE
        if parents[index] == index:
            total_work = budgets[body.island, int(island.is_jointed)]
            level = 0 if is_free else _substep_level(island, total_work, body.dt * effort)
            island.solver_set = _set_with_room(sets[:count], body.dt, 1 << level, island.work)
            if island.solver_set == count:
                new, count = sets[count], count + 1
                new.dt, new.substeps, new.work = body.dt, 1 << level, 0
                new.counters[:, 0] = new.cursors[:] = 0
            sets[island.solver_set].work += island.work + 1
        records[index].solver_set = island.solver_set
    return count


@inline
def _set_with_room(sets: SolverSets, dt: float, substeps: int, work: int) -> int:
    """One of the latest sets that has these substeps, or else the number of sets."""
    for number in range(len(sets) - 1, max(len(sets) - const.MAX_OPEN_SETS, 0) - 1, -1):
        each = sets[number]
        if each.dt == dt and each.substeps == substeps and each.work + work <= const.MAX_SET_WORK:
            return number
    return len(sets)


@inline
def _substep_level(island: Record, total_work: int, time: float) -> int:
    """The base-2 logarithm of an island's substeps.

    total_work: of all islands in its budget. time: its step, times the effort.
    """
    # The measured loads are a step old, so also allow for the lightest body carrying all the rest.
    weight_rate = required_rate(const.GRAVITY * island.mass / island.min_mass, island.min_extent)
    # A body that only hangs from a load needs short substeps, or its swing would lose energy.
    hangs = island.is_jointed or not island.work
    min_rate = const.MIN_JOINT_SUBSTEP_RATE if hangs else const.MIN_SUBSTEP_RATE
    rate = max(island.substep_rate, weight_rate, min_rate)
    affordable = const.SUBSTEP_BUDGET / total_work
    max_rate = clamp(affordable, const.GUARANTEED_SUBSTEP_RATE, const.MAX_SUBSTEP_RATE)
    level = math.ceil(math.log2(rate * time) - const.LEVEL_SLACK)
    return min(max(min(level, round(math.log2(max_rate * time))), 0), const.SUBSTEP_LEVELS - 1)
