"""The attachments of a stage, as a system of the world.

The bodies take their step first. Each side of a joint is then a cluster of nodes, which counts as a
free rigid body, and one projection closes the joint (rows.py). The bodies are given its impulses.

A rigid shape gives way together with all that is jointed to it (collision/linkage.py). Any other
cluster is only a part of its body, and the rest may hold it back. The joint then stays open by
F dt² / m, for the force F and the cluster's mass m, as a stiff spring would. That is stable at any
ratio of masses. A ballast raises m (ballast.py). The step is shortened until the weight of both
bodies would leave a small gap, and further for as long as a larger gap is found, or a soft body
turns where it may not (held_nodes.py).

The spring would throw back a load that jerks it. So once a jerk has peaked, the spring's rest
position moves until only the steady force is left, and that offset fades (numerics/stiffening.py).
"""

import math
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Floats, Transforms
from ...collision.clusters import ClusterPoses, Clusters
from ...collision.linkage import rigid_responses
from ...collision.shapes import Impulses, Others, Shape, sum_rows
from ...geometry.aabbs import EVERYWHERE
from ...geometry.normals import unit_rows
from ...geometry.transforms import compose, invert, transform_points, unscaled
from ...geometry.weld import diagonal
from ...model.attachment import HOLD, MOTOR_FORCE, MOTOR_GOAL, MOTOR_SPEED
from ...model.source import Sample, Span
from ...numerics.cubic import value_at
from ...numerics.servo import servo_speed
from ...numerics.stiffening import Stiffening
from ...settings.joint import SWING, TWIST
from ...settings.timing import EARTH_GRAVITY
from ..base import Member, StepContext, Sweeps, System
from . import constants as const
from .ballast import ballast_of
from .held_nodes import held_nodes
from .rows import Rows, ranges_of, rows_of, solve_rows

_STATE = np.dtype(
    [
        ("frames", "f8", (2, 4, 3)),  # The joint on each side, as that side was at the launch.
        ("values", "f8", 6),  # C, as the last step left it.
        ("length", "f8"),  # Of a distance joint.
        ("load", "f8", 2),  # Its force and its torque, averaged over a moment.
        ("force", "f8"),  # In the last step.
        ("steady_force", "f8"),  # Averaged over longer than a jerk takes.
        ("velocities", "f8", (2, 3)),  # Of each side's whole body, in the last step.
        ("holds", "?"),
        ("is_broken", "?"),
    ]
)


class AttachmentSystem(System):
    reads_pivots = True

    def __init__(self, context: StepContext) -> None:
        self.context, self._models = context, context.stage.attachments
        self._settings = [each.settings for each in self._models]
        self._ranges = ranges_of(self._settings)
        self._is_held = np.array([[bool(side.body) for side in e.sides] for e in self._models])
        self._names = {side.body for each in self._models for side in each.sides}
        solids = {name for body in context.stage.bodies for name in body.solid_names()}
        if not self._names.isdisjoint(solids):  # Others may be jointed to the one that is held.
            self._names |= solids
        # Each joint is two springs: one for its translation, and one for its rotation.
        takes_ballast = np.zeros(2 * len(self._models), bool)
        self._steps = Stiffening(takes_ballast, const.MIN_STEP, const.MAX_STEP)
        state: Array = np.zeros(len(self._models), _STATE)
        self._state = state
        self._is_pin = np.array([each.is_pin for each in self._models])
        state["frames"], state["holds"] = [each.frames for each in self._models], ~self._is_pin
        state["length"] = np.linalg.norm(np.diff(state["frames"][:, :, 3], axis=1)[:, 0], axis=1)
        self._first_frames: Transforms | None = None

    def _column(self, name: str) -> Array:
        return np.array([getattr(each, name) for each in self._settings])[:, None]

    def launch(self, span: Span, others: Others) -> None:
        if self._first_frames is None:
            self._first_frames = np.array([span.start[e.name, "frames"] for e in self._models])

    def tune(self, sample: Sample) -> None:
        self._settings = [each.settings.at(sample) for each in self._models]
        self._ranges = ranges_of(self._settings)

    def begin_frame(self, span: Span) -> None:
        assert self._first_frames is not None
        curves = np.stack([span.curve((each.name, "frames")) for each in self._models], axis=1)
        self._curves, self._to_first = curves.reshape(4, -1, 3), invert(self._first_frames)
        self._controls = np.array([span.end[each.name, "controls"] for each in self._models])
        holds = np.array([span.start[each.name, "controls"][HOLD] for each in self._models]) >= 0.5
        self._catches, self._state["holds"] = holds & ~self._state["holds"], holds

    def meets(self, shape: Shape) -> bool:
        return shape.name in self._names

    def members(self) -> list[Member]:
        """Each joint."""
        ties = ([side.body for side in each.sides] for each in self._models)
        return [Member(f"\0joint {at}", ties=names) for at, names in enumerate(ties)]

    def sweeps(self) -> Sweeps:
        return Sweeps(EVERYWHERE.repeat(len(self._models), axis=0), np.zeros(len(self._models)))

    def watch(self, others: Others) -> None:
        motions, centres, inverses, poses = self._poses(0.0)
        linked = np.zeros_like(self._body_masses)
        linked[self._is_held] = [others.nodes.masses[nodes].sum() for nodes, _ in poses.spreads]
        self._weights = np.maximum(linked, self._body_masses).sum(axis=1) * -EARTH_GRAVITY[2]
        self._inverse_masses = np.einsum("nsii->ns", inverses[:, :, :3, :3]) / 3.0
        for index in np.flatnonzero(self._catches & self._is_pin):
            self._grasp(index, motions[index], centres[index, 0])
        self._catches &= ~self._is_pin
        if self._catches.any():  # A joint that takes hold again does so as the bodies are now.
            state, motions = self._state[self._catches], motions[self._catches]
            now = compose(motions, state["frames"])
            length = np.linalg.norm(now[:, 1, 3] - now[:, 0, 3], axis=1)
            is_distance = self._ranges.is_distance[self._catches]
            moved = compose(invert(motions[:, 0]), now[:, 1])
            state["frames"][~is_distance, 0] = moved[~is_distance]
            state["length"], state["values"] = length * is_distance, 0.0
            self._state[self._catches] = state

    def _grasp(self, index: int, motions: Transforms, centre: Array) -> None:
        """A pin holds its first side at its target's place if that is near, else at the centre."""
        state, others, shape = self._state[index], self._others, self._shapes[index, 0]
        target = transform_points(motions[1], state["frames"][1, 3:])[0]
        surface = others.all[shape].mesh.points(others.nodes.positions[others.nodes_of(shape)])
        nearest = surface[np.linalg.norm(surface - target, axis=1).argmin()]
        is_inside = np.linalg.norm(target - centre) < np.linalg.norm(nearest - centre)
        is_near = np.linalg.norm(nearest - target) < const.GRASP_DISTANCE * self._sizes[index, 0]
        held = target if is_inside or is_near else centre
        state["frames"][0, 3] = transform_points(invert(motions[0]), held[None])[0]
        state["values"] = 0.0
        state["values"][:3] = state["frames"][0, :3] @ motions[0, :3] @ (target - held)

    def connect(self, others: Others) -> None:
        sides = [(e, side) for e in self._models for side in e.sides if side.body]
        members = [held_nodes(others, each, side) for each, side in sides]
        shape = self._is_held.shape
        self._others, self._shapes = others, np.zeros(shape, int)
        self._shapes[self._is_held] = [others.owners[nodes[0]] for nodes in members]
        self._is_loose = self._is_held & ~others.is_rigid[self._shapes]
        is_solid = ~np.array([each.takes_ballast for each in others.all])[self._shapes]
        self._is_soft = (self._is_loose & is_solid).any(axis=1)
        # A joint that bears a soft body's torque starts stiff, or it would sag and be thrown back.
        bears_torque = self._is_soft & np.isfinite(self._ranges.high[:, SWING:]).any(axis=1)
        self._steps.dts[bears_torque.repeat(2)] = const.MIN_STEP
        names = np.array([each.name for each in others.all])[others.owners]
        self._body_masses, self._sizes = _, sizes = np.zeros(shape), np.zeros(shape)
        self._bodies = bodies = [np.flatnonzero(names == side.body) for _, side in sides]
        self._body_masses[self._is_held] = [others.nodes.masses[e].sum() for e in bodies]
        sizes[self._is_held] = [diagonal(others.rest[nodes]) for nodes in bodies]
        # The joints on one body divide its mass between them.
        holders = [side.body for each in self._models for side in each.sides]
        _, numbers, counts = np.unique(holders, return_inverse=True, return_counts=True)
        portions = self._body_masses / counts[numbers].reshape(shape)
        partners = np.where(self._is_held, portions, np.inf)[:, ::-1]
        # A hand's force is bounded, and must move the ballast too. It need not be exact.
        is_hand = self._is_pin & ~self._is_held[:, 1]
        partners[is_hand, 0] = const.HAND_MASS * portions[is_hand, 0]
        held = np.argwhere(self._is_held)
        ballasts = [
            ballast_of(others, self._models[joint], side, nodes, partners[joint, side])
            for (joint, side), nodes in zip(held, members, strict=True)
        ]
        self._clusters = Clusters(others, members, ballasts)
        self._nodes, self._ballasts = np.concatenate(members), np.concatenate(ballasts)
        self._joint_of, self._side_of = np.repeat(held, [len(each) for each in members], axis=0).T
        self._tolerances, self._turns = const.TOLERANCE * sizes.max(axis=1), np.ones(shape, bool)
        self._tolerances[is_hand] *= const.HAND_SLACK
        self._turns[self._is_held] = ~self._clusters.is_line
        self._masses = self._row_masses()
        self._state["velocities"] = self._body_velocities()

    def max_step(self) -> Floats:
        holds = self._state["holds"] & ~self._state["is_broken"]
        loose = (self._inverse_masses * self._is_loose).sum(axis=1)
        sags = self._weights * loose / self._tolerances + 1e-30
        steps = np.minimum(
            np.maximum(sags**-0.5, const.MIN_STEP), self._steps.dts.reshape(-1, 2).min(axis=1)
        )
        return np.where(
            holds & self._inverse_masses.any(axis=1), steps / self.context.effort, np.inf
        )

    def advance(self, start: float, end: float) -> Impulses:
        state, dt = self._state, (end - start) * self.context.span.duration
        is_paused, paused = ~self.is_active, state[~self.is_active]
        motions, centres, inverses, poses = self._poses(end)
        rows = rows_of(compose(motions, state["frames"]), centres, self._ranges, state["length"])
        turns = np.round((state["values"][:, TWIST] - rows.values[:, TWIST]) / math.tau)
        rows.values[:, TWIST] += math.tau * turns
        rows.values[:] -= (offsets := self._steps.offsets.reshape(-1, 6))
        matrices = np.einsum("nsij,nsjk,nslk->nil", rows.jacobians, inverses, rows.jacobians)
        errors, compliances, bounds = self._goals(rows, dt)
        pushes = solve_rows(matrices, errors, compliances, bounds)
        closings = np.einsum("nij,nj->ni", matrices, pushes)
        state["values"] = rows.values + closings
        excess = np.linalg.norm(closings[:, :3], axis=1) / self._tolerances
        loads = np.linalg.norm(pushes.reshape(-1, 2, 3), axis=2) / dt**2
        stretches = -closings[:, :3] * self._is_loose.any(axis=1)[:, None]
        kept = self._absorb_jerks(
            loads[:, 0], np.einsum("ni,nij->nj", stretches, rows.jacobians[:, 1, :3, :3]), dt
        )
        offsets[:, :3] += (self.is_active * (1.0 - kept))[:, None] * stretches
        is_locked = (np.isinf(bounds) & (compliances == 0.0))[:, SWING:]
        angles = -closings[:, SWING:] * is_locked * self._is_soft[:, None]
        excesses = np.column_stack([excess, np.linalg.norm(angles, axis=1) / const.ANGLE_TOLERANCE])
        springs = np.hstack([kept[:, None] * stretches, angles]).reshape(-1, 3)
        islands, is_active = self.islands.repeat(2), self.is_active.repeat(2)
        self._steps.update(springs, excesses.ravel(), dt, islands, is_active)

        largest = abs(pushes).reshape(-1, 2, 3).max(axis=2) / dt**2
        loads = np.where(self._column("break_per_axis"), largest, loads)
        state["load"] += min(dt / const.BREAK_AVERAGING_TIME, 1.0) * (loads - state["load"])
        holds = state["holds"] & ~state["is_broken"]
        limits = np.hstack([self._column("break_force"), self._column("break_torque")])
        state["is_broken"] |= ((limits > 0.0) & (state["load"] > limits)).any(axis=1)
        wrenches = np.einsum("nsij,ni->nsj", rows.jacobians, pushes)[self._is_held]
        shifts = poses.spread(wrenches, len(self._others.owners))
        ballasts, values = self._ballasts * holds[self._joint_of], shifts / dt
        ballast: Array = np.bincount(self._nodes, ballasts, len(shifts))
        if self._ballasts.any():  # It is inertia relative to the other side. See ballast.py.
            changes = (velocities := self._body_velocities()) - state["velocities"]
            kicks = ballasts[:, None] * changes[self._joint_of, 1 - self._side_of]
            values += sum_rows(self._nodes, kicks, len(shifts))
            state["velocities"] = velocities
        state[is_paused] = paused
        return Impulses(values, dt, shifts, ballast=ballast)

    def _body_velocities(self) -> Array:
        """(joints, 2, 3): of the centre of mass of each side's whole body. The world's is 0."""
        _, velocities, masses, _ = self._others.nodes
        means = np.zeros((*self._is_held.shape, 3))
        means[self._is_held] = [masses[e] @ velocities[e] / masses[e].sum() for e in self._bodies]
        return means

    def _absorb_jerks(self, forces: Array, stretches: Array, dt: float) -> Array:
        """The fraction of each joint's stretch, given in world axes, that goes on pulling."""
        state = self._state
        steady = np.maximum(state["steady_force"], self._weights)
        has_peaked = (const.JERK_RATIO * steady < forces) & (forces < state["force"])
        if has_peaked.any():  # A limb may stop while the rest of its body is still on its way.
            means = self._body_velocities()
            has_peaked &= ((means[:, 1] - means[:, 0]) * stretches).sum(axis=1) <= 0.0
        kept = steady / np.where(has_peaked, forces, steady)
        state["force"] = kept * forces
        state["steady_force"] += dt / const.STEADY_AVERAGING_TIME * (forces - state["steady_force"])
        return kept

    def _row_masses(self) -> Array:
        """(joints, 6): what each row's spring moves, were the whole bodies rigid as they start."""
        held, others = self._is_held, self._others
        centres, inverses = np.zeros((*held.shape, 3)), np.zeros((*held.shape, 6, 6))
        for side, nodes in zip(map(tuple, np.argwhere(held)), self._bodies, strict=True):
            cloud = (others.rest[None, nodes], others.nodes.masses[None, nodes])
            (centres[side],), (inverses[side],), _ = rigid_responses(*cloud, not self._turns[side])
        rows = rows_of(self._state["frames"], centres, self._ranges, self._state["length"])
        diagonals = np.einsum("nsij,nsjk,nsik->ni", rows.jacobians, inverses, rows.jacobians)
        return 1.0 / np.maximum(diagonals, 1e-30)

    def _poses(self, fraction: float) -> tuple[Transforms, Array, Array, ClusterPoses]:
        """For each joint and side: its motion since the launch, its centre, and its (6, 6) W."""
        animated = unscaled(value_at(self._curves, fraction).reshape(-1, 4, 3))
        motions = compose(animated.reshape(-1, 2, 4, 3), self._to_first)
        centres, inverses = np.zeros((len(motions), 2, 3)), np.zeros((len(motions), 2, 6, 6))
        held, poses = self._is_held, self._clusters.poses()
        motions[held], centres[held], inverses[held], _ = poses
        return motions, centres, inverses, poses

    def _goals(self, rows: Rows, dt: float) -> tuple[Array, Array, Array]:
        """E, alpha and the bound of each row."""
        state, ranges, controls, values = self._state, self._ranges, self._controls, rows.values
        changes, masses = values - state["values"], self._masses
        omega = math.tau * ranges.frequencies * dt
        stiffness, damping = masses * omega**2, 2.0 * masses * ranges.damping_ratios * omega
        has_spring = ranges.is_moving & (stiffness > 0.0)
        compliances = has_spring / np.maximum(stiffness + damping, 1e-300)
        errors = np.where(
            has_spring, compliances * (stiffness * values + damping * changes), changes
        )
        bounds = np.where(has_spring, np.inf, ranges.is_moving * self._column("friction") * dt**2)

        forces, speeds = controls[:, MOTOR_FORCE, None], controls[:, MOTOR_SPEED, None]
        gaps = controls[:, MOTOR_GOAL, None] - state["values"]
        seeking = servo_speed(gaps, speeds, forces / np.maximum(masses, 1e-30))
        speeds = np.where(self._column("motor") == "GOAL", seeking, speeds)
        has_motor = ranges.is_driven & (forces > self._column("friction")) & ~self._is_pin[:, None]
        errors = np.where(has_motor, changes - speeds * dt, errors)
        bounds, compliances = np.where(has_motor, forces * dt**2, bounds), compliances * ~has_motor

        low, high = ranges.low, ranges.high.copy()
        high[rows.is_overswung, SWING] = ranges.max_swings[rows.is_overswung]
        driven = values - errors * has_motor  # Where a motor would take the row.
        is_past = (driven < low) | (driven > high) | (low == high)
        errors = np.where(is_past, values - np.clip(driven, low, high), errors)
        bounds = np.where(is_past, np.inf, bounds)
        if (pins := self._is_pin).any():
            gaps, g = state["values"][pins, :3], -EARTH_GRAVITY[2]
            approach = const.PIN_SPEED * np.sqrt(g * self._sizes[pins, :1]) * dt
            left = np.maximum(np.linalg.norm(gaps, axis=1, keepdims=True) - approach, 0.0)
            errors[pins, :3] = values[pins, :3] - left * unit_rows(gaps)
            bounds[pins, :3] = forces[pins] * self._body_masses[pins, :1] * g * dt**2
        bounds[~self._inverse_masses.any(axis=1)] = 0.0
        bounds[~self._turns.all(axis=1), SWING:] = 0.0
        bounds[~state["holds"] | state["is_broken"]] = 0.0
        return errors, compliances * ~is_past, bounds

    def snapshot(self) -> Any:
        return deepcopy((self._state, self._steps))

    def restore(self, state: Any) -> None:
        self._state[:], self._steps = deepcopy(state)
