"""Passing rigid shapes between the world and the ragdolls' proxies (proxies.py)."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Counts, Flags
from ...collision.shapes import RAGDOLL_LOAD, TETRAHEDRON, Impulses, Others
from ...collision.surfaces import Surfaces, still_colliders
from ...model.ragdoll import Ragdoll
from ...model.scene import object_name
from ...numerics.stiffening import StepLimit
from . import constants as const
from .proxies import follow, hand_over
from .proxy_contacts import find_pairs, inherit_forces
from .records import ASLEEP, PIVOT, PROXY, Proxies, ProxyPivots, ProxySet, RagdollState


class RigidShapes:
    """It keeps a proxy for each rigid shape, and chooses those that take part in each step.

    none: a set without any. is_met: for each ragdoll, whether it may touch one in this step.
    """

    def __init__(
        self, models: Sequence[Ragdoll], state: RagdollState, others: Others, effort: float
    ) -> None:
        self._state, self._others, self._effort = state, others, effort
        self._records, surfaces = _proxies_of(others)
        self._filter = np.array([_meets(model, others) for model in models], bool)
        self._pairs, self.is_met = self._filter.copy(), np.zeros(len(models), bool)
        self._near: Counts = np.empty(0, np.int64)
        self._max_dt, self._is_idle = math.inf, False  # It is idle while nothing near moves.
        self._pivots: ProxyPivots = np.zeros(0, PIVOT)
        self._set = self.none = ProxySet(
            self._records, self._near, self._pairs, self._pivots, surfaces
        )
        low, high = const.PROXY_STEP_RANGE
        self._steps = StepLimit(low / effort, high / effort)

    def begin_frame(self, duration: float) -> None:
        """Take the poses and velocities of the near shapes."""
        self._near, self._max_dt = np.flatnonzero(self._others.is_near), math.inf
        if len(self._near):
            positions, velocities, _, is_kinematic = self._others.nodes
            dt = const.VELOCITY_PROBE * duration
            for nodes in (positions - dt * velocities, positions):
                follow(self._records, self._near, nodes, is_kinematic, dt)
            self._records["pose"][self._near] = self._records["end_pose"][self._near]
            self._find_pairs(0.0, const.VELOCITY_PROBE, dt)
            is_still = not velocities.reshape(-1, 12)[self._near].any()
            self._is_idle = is_still and (self._state.ragdolls["state"] == ASLEEP).all()

    def max_step(self) -> float:
        if not len(self._near) or self._is_idle:
            return math.inf
        return min(self._steps.dt, max(self._max_dt, const.PROXY_STEP_RANGE[0]) / self._effort)

    def begin_step(self, start: float, end: float, duration: float) -> ProxySet:
        """The proxies of a step, which their own system has just taken."""
        self._set, self.is_met[:] = self.none, False
        if not len(self._near):
            return self._set
        dt, (positions, _, _, is_kinematic) = (end - start) * duration, self._others.nodes
        follow(self._records, self._near, positions, is_kinematic, dt)
        self._find_pairs(start, end, dt)
        is_touched = self._pairs.any(axis=0)
        self.is_met[:], states = self._pairs.any(axis=1), self._state.ragdolls["state"]
        self._is_idle &= (states == ASLEEP).all()
        if is_touched.any() and (states[self.is_met] == ASLEEP).all():  # Their loads stay.
            return self._set

        is_touched |= self._records["load"].any(axis=(1, 2))
        if is_touched.any():
            active, pivots = self._bearing(is_touched, dt)
            inherit_forces(self._records, self._pivots, pivots)
            self._set, self._pivots = self.none._replace(active=active, pivots=pivots), pivots
        return self._set

    def end_step(self, dt: float) -> Impulses | None:
        if not len(self._set.active):
            return None
        if not self.is_met.any():  # No island has taken them, and only their loads are left.
            self._records["load"] = 0.0
        values, shifts, forces = np.zeros((3, len(self._others.owners), 3))
        excess = hand_over(self._records, self._set.active, dt, values, shifts, forces)
        self._steps.update(excess, dt)
        return Impulses(values, dt, shifts, forces, RAGDOLL_LOAD)

    def snapshot(self) -> Any:
        return deepcopy((self._records["load"], self._pivots, self._steps))

    def restore(self, state: Any) -> None:
        self._records["load"], self._pivots, self._steps = deepcopy(state)

    def _find_pairs(self, start: float, end: float, dt: float) -> None:
        np.logical_and(self._filter, self._others.is_near, out=self._pairs)
        near = self.none._replace(active=self._near)
        self._max_dt = find_pairs(self._state, near, start, end, dt)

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
    axes = np.einsum("ki,nkj->nij", TETRAHEDRON, others.rest.reshape(-1, 4, 3)) / 4.0
    proxies["extents"] = extents = np.linalg.norm(axes, axis=2)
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
