"""Passing rigid shapes between the world and the ragdolls' proxies (proxies.py)."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Counts, Flags, FlagTable, Floats, Indices
from ...collision.colliders import still_colliders
from ...collision.shapes import RAGDOLL_LOAD, TETRAHEDRON, Impulses, Others
from ...collision.surfaces import Surfaces
from ...model.ragdoll import Ragdoll
from ...model.scene import object_name
from ...numerics.stiffening import StepLimit
from . import constants as const
from .proxies import follow, hand_over
from .proxy_contacts import find_pairs, inherit_forces
from .records import ASLEEP, PIVOT, PROXY, Proxies, ProxyPivots, ProxySet, RagdollState


class RigidShapes:
    """It keeps a proxy for each rigid shape, and a `NearShapes` for each island that has any.

    none: a set without any proxies.
    """

    def __init__(
        self, models: Sequence[Ragdoll], state: RagdollState, others: Others, effort: float
    ) -> None:
        self.state, self.others, self.effort = state, others, effort
        self.records, surfaces = _proxies_of(others)
        self._first = self.records.copy()
        self.filter = np.array([_meets(model, others) for model in models], bool)
        no_pivots, pairs = np.zeros(0, PIVOT), np.zeros_like(self.filter)
        self.none = ProxySet(self.records, np.empty(0, np.int64), pairs, no_pivots, surfaces)
        low, high = const.PROXY_STEP_RANGE
        self._steps = StepLimit(low / effort, high / effort, len(models))
        self._pivots: dict[int, ProxyPivots] = {}  # The last step's, by an island's first ragdoll.

    def follow_shapes(self) -> None:
        ratios, first = self.others.mass_ratios, self._first
        self.records["mass"] = first["mass"] * ratios
        self.records["inertia"] = first["inertia"] * ratios[:, None]
        self.records["friction"] = [each.friction for each in self.others.all]

    def begin_frame(self, islands: Indices, duration: float) -> None:
        """islands: of each ragdoll."""
        others = self.others
        self._islands = [
            NearShapes(self, np.flatnonzero(islands == each), others.islands == each, duration)
            for each in np.unique(others.islands[others.is_near])
        ]

    def max_steps(self) -> Floats:
        """For each ragdoll."""
        steps = np.full(len(self.filter), np.inf)
        for each in (each for each in self._islands if not each.is_idle):
            shortest = max(each.max_dt, const.PROXY_STEP_RANGE[0]) / self.effort
            steps[each.members] = np.minimum(self._steps.dts[each.members], shortest)
        return steps

    def begin_step(
        self, is_active: Flags, start: float, end: float, duration: float
    ) -> list[tuple[Indices, ProxySet]]:
        """The proxies of a step that their own system has just taken, with those who may touch."""
        self._sets = []
        for each in (each for each in self._islands if is_active[each.members[0]]):
            if len((proxies := each.begin_step(start, end, duration)).active):
                first = int(each.members[0])
                old = self._pivots.get(first, self.none.pivots)
                inherit_forces(self.records, old, proxies.pivots)
                self._pivots[first] = proxies.pivots
                self._sets.append((each, proxies))
        return [(each.met, proxies) for each, proxies in self._sets if len(each.met)]

    def end_step(self, dt: float) -> Impulses | None:
        if not self._sets:
            return None
        values, shifts, forces = np.zeros((3, len(self.others.owners), 3))
        excesses, has_stepped = np.zeros(len(self.filter)), np.zeros(len(self.filter), bool)
        for each, proxies in self._sets:
            if not len(each.met):  # No ragdoll has taken them, and only their loads are left.
                self.records["load"][proxies.active] = 0.0
            excess = hand_over(self.records, proxies.active, dt, values, shifts, forces)
            excesses[each.members], has_stepped[each.members] = excess, True
        self._steps.update(excesses, dt, has_stepped)
        # The other islands keep their loads.
        self.others.is_active &= np.any([each.is_own for each, _ in self._sets], axis=0)
        return Impulses(values, dt, shifts, forces, RAGDOLL_LOAD)

    def snapshot(self) -> Any:
        return deepcopy((self.records["load"], self._pivots, self._steps))

    def restore(self, state: Any) -> None:
        self.records["load"], self._pivots, self._steps = deepcopy(state)


class NearShapes:
    """It chooses the proxies for each step of one island of the world, during one frame.

    members: its ragdolls. met: those that may touch a proxy in this step.
    max_dt: the longest next step. is_idle: whether nothing in it moves.
    """

    def __init__(self, shapes: RigidShapes, members: Array, is_own: Flags, duration: float) -> None:
        """is_own: for each shape, whether it is in the island."""
        self._state, self._others, self._records = shapes.state, shapes.others, shapes.records
        self.members, self.is_own = members.astype(np.int32), is_own
        is_near = self._others.is_near & is_own
        self._filter, near = shapes.filter[members] & is_near, np.flatnonzero(is_near)
        self._none, self._near = shapes.none, shapes.none._replace(active=near)
        positions, velocities, _, is_kinematic = self._others.nodes
        dt = const.VELOCITY_PROBE * duration
        for nodes in (positions - dt * velocities, positions):
            follow(self._records, near, nodes, is_kinematic, dt)
        self._records["pose"][near] = self._records["end_pose"][near]
        self._find_pairs(0.0, const.VELOCITY_PROBE, dt)
        self.is_idle = not velocities.reshape(-1, 12)[near].any() and self._are_asleep(members)

    def begin_step(self, start: float, end: float, duration: float) -> ProxySet:
        dt, (positions, _, _, is_kinematic) = (end - start) * duration, self._others.nodes
        follow(self._records, self._near.active, positions, is_kinematic, dt)
        pairs = self._find_pairs(start, end, dt)
        is_touched, self.met = pairs.any(axis=0), self.members[pairs.any(axis=1)]
        self.is_idle = self.is_idle and self._are_asleep(self.members)
        if is_touched.any() and self._are_asleep(self.met):  # Their loads stay.
            return self._none
        is_touched |= self._records["load"].any(axis=(1, 2)) & self.is_own
        if not is_touched.any():
            return self._none
        active, pivots = self._bearing(is_touched, dt)
        return self._none._replace(active=active, pivots=pivots)

    def _are_asleep(self, ragdolls: Array) -> bool:
        return bool((self._state.ragdolls["state"][ragdolls] == ASLEEP).all())

    def _find_pairs(self, start: float, end: float, dt: float) -> FlagTable:
        """(members, shapes): the pairs that could touch in a step."""
        self._near.pairs[self.members] = self._filter
        self.max_dt = find_pairs(self._state, self.members, self._near, start, end, dt)
        return self._near.pairs[self.members]

    def _bearing(self, is_touched: Flags, dt: float) -> tuple[Counts, ProxyPivots]:
        """The touched proxies and those that they bear on, and the pivots between all these."""
        (shapes, points, normals), friction = self._others.pivots, self._others.friction
        is_free = np.append(~self._others.nodes.is_kinematic[::4], False)  # The last is the world.
        is_active, room = np.append(is_touched, False), const.MAX_BEARING_PROXIES
        for _ in range(const.MAX_PIVOT_HOPS):
            is_source = is_active & is_free
            reached = shapes[is_source[shapes[:, 0]] | is_source[shapes[:, 1]]]
            new = np.unique(reached[is_free[reached] & ~is_active[reached]])[:room]
            if not len(new):
                break
            is_active[new], room = True, room - len(new)

        # A side that cannot be pushed counts as the world, and comes second.
        is_source = is_active & is_free
        rows = np.flatnonzero(is_source[shapes[:, 0]] | is_source[shapes[:, 1]])
        ends = np.where(is_free[shapes[rows]], shapes[rows], -1)
        is_kept = (is_active[ends] | (ends < 0)).all(axis=1)
        rows, ends = rows[is_kept], ends[is_kept]
        signs = np.where(ends[:, :1] < 0, -1.0, 1.0)
        pivots: Array = np.zeros(len(rows), PIVOT)
        pivots["proxies"] = ends = np.where(signs < 0.0, ends[:, ::-1], ends)
        pivots["normal"], pivots["slip"] = signs * normals[rows], signs * friction.slips[rows]
        pivots["friction"] = friction.coefficients[rows]

        active = np.flatnonzero(is_active)
        if len(far := active[~self._others.is_near[active]]):  # They have not been followed.
            positions, velocities, _, is_kinematic = self._others.nodes
            for nodes in (positions - dt * velocities, positions):
                follow(self._records, far, nodes, is_kinematic, dt)
        pivots["arm"] = points[rows] - self._records["end_pose"][ends[:, 0], 3]
        return active, pivots


def _meets(model: Ragdoll, others: Others) -> list[bool]:
    """For each shape, whether it and a ragdoll list each other."""
    name = object_name(model.name)
    return [e.name in model.meets and (e.meets is None or name in e.meets) for e in others.all]


def _proxies_of(others: Others) -> tuple[Proxies, Surfaces]:
    """Their records, and their local surfaces. Copies of a body share one."""
    shapes, count = others.all, len(others)
    proxies: Array = np.zeros(count, PROXY)
    proxies["extents"] = extents = np.reshape([each.extents for each in shapes], (-1, 3))
    proxies["mass"] = masses = 4.0 * others.nodes.masses[::4]
    proxies["inertia"] = masses[:, None] * np.reshape([each.inertia for each in shapes], (-1, 3))
    proxies["friction"] = [each.friction for each in shapes]
    proxies["reach"] = [each.reach for each in shapes]

    firsts: dict[int, int] = {}
    originals = [firsts.setdefault(id(each.mesh), index) for index, each in enumerate(shapes)]
    distinct, proxies["part"] = np.unique(np.array(originals, int), return_inverse=True)
    meshes = [(shapes[at].mesh, TETRAHEDRON * extents[at]) for at in distinct]
    surfaces = still_colliders(
        [(mesh.points(nodes), mesh.triangles) for mesh, nodes in meshes]
    ).surfaces
    parts = surfaces.parts
    parts["closed"] = True  # Each hull is, although two may share an edge.
    proxies["half_thickness"] = 0.5 * (parts["high"] - parts["low"]).min(axis=1)[proxies["part"]]
    return proxies, surfaces
