"""All the rigid bodies of a stage, from frame to frame.

The system releases bodies, applies explosions, motors and wind, and divides each frame into the
steps of engine.py. Other solvers read and push the bodies through it.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Points, Transforms, Triangles
from ...errors import BakeError
from ...geometry.normals import unit_rows
from ...geometry.transforms import compose, invert
from ...model.rigid import Rigids
from ...model.source import Sample, Span
from ...numerics.cubic import extrapolated_value
from ...numerics.rotations import axes_of_rotation_vectors, rotation_vectors_of
from ...settings.rigid import RigidSettings
from ..base import StepContext, next_step_end
from ..force_fields import add_field_forces
from . import constants as const
from .build import BodyDef, build_joints, build_scene, set_poses
from .engine import RigidEngine
from .glue import glue_joints
from .initial_overlaps import overlap_warnings
from .integrate import max_rotation_rate, read_poses
from .records import AWAKE, KINEMATIC, NONE, RigidStep
from .shapes import compounds_of, merged_mesh

_WORLD = BodyDef("", None, RigidSettings(), None, False)


class RigidExtension(ABC):
    """Bodies that another kind adds to the system. Its constructor appends their definitions."""

    def joints(self) -> list[Array]:
        """Arrays of further joints. It is called once the bodies exist."""
        return []

    def start(self, span: Span, step: RigidStep) -> None:  # noqa: B027
        """Called once the engine has all its bodies and joints."""

    @abstractmethod
    def begin_frame(self, span: Span) -> None: ...

    def after_step(self, step: RigidStep) -> None:  # noqa: B027
        pass

    @abstractmethod
    def snapshot(self) -> Any: ...

    @abstractmethod
    def restore(self, state: Any) -> None: ...


ExtensionFactory = Callable[["RigidSystem", StepContext, list[BodyDef]], RigidExtension]


class RigidSystem:
    """The shared stepper of a stage's rigid bodies.

    members: the artist's bodies. Member i is body i + 1, and the extensions' bodies come after.
    solids: the indices of the members that have a mesh. The others only hold joints.
    is_stepped_externally: another solver calls `advance`, so `step` only begins the frame.
    step_callbacks: each is called before a step, with its start in the frame (0 to 1) and its dt.
    """

    def __init__(self, context: StepContext) -> None:
        self._context, self.is_stepped_externally, self._is_built = context, False, False
        (self._rigids,) = (body for body in context.stage.bodies if isinstance(body, Rigids))
        self.members = members = self._rigids.members
        self.solids = np.flatnonzero([each.form is not None for each in members])
        self._releases = np.array([each.release if each.form else math.inf for each in members])
        self._animated = np.flatnonzero([each.is_animated for each in members])
        self._history: deque[Array] = deque(maxlen=4)  # The animated poses, the latest first.
        self._frames: Transforms | None = None  # The result of `frames`, until a body moves.
        self.extension_factories: list[ExtensionFactory] = []
        self.extensions: list[RigidExtension] = []
        self.step_callbacks: list[Callable[[float, float], None]] = []

    def launch(self, span: Span) -> None:
        """After a pre-roll this is called a second time, and then only adds the velocities."""
        if not self._is_built:
            self._build(span)
        if span.time >= 0.0:
            ahead = [self._animated_poses(sample) for sample in span.onward]
            self._release(0, ahead, -span.duration)

    def step(self, span: Span) -> None:
        self._span, self._fraction = span, 0.0
        if count := len(self._animated):
            curves = span.curve((self._rigids.name, "frames"))
            curves = compose(curves, self._mass_frames[self._animated])
            self.engine.animation[:, : 4 * count] = curves.reshape(4, -1, 3)
        if span.time >= 0.0:
            self._history.appendleft(self._animated_poses(span.start))
            if frame := round(span.time / span.duration):
                self._release(frame, list(self._history), span.duration)
            self._apply_explosions(frame)
        self._update_motors(span)
        self._update_wind(span)
        for extension in self.extensions:
            extension.begin_frame(span)
        if not self.is_stepped_externally:
            self.advance(1.0)

    def advance(self, goal: float) -> None:
        """Take steps until a fraction `goal` of the frame is reached."""
        duration, effort = self._span.duration, self._context.effort
        while (start := self._fraction) < goal:
            rotation_rate, awake = max_rotation_rate(self.bodies)
            if not (awake or self.step_callbacks or self._may_wake()):
                break
            affordable = const.BODY_STEP_BUDGET / max(awake, 1)
            multiplier = min(max(affordable, 1.0), const.MAX_STEP_MULTIPLIER)
            rate = max(rotation_rate / const.TARGET_ROTATION_PER_STEP, const.MIN_STEP_RATE)
            rate = min(rate, const.MIN_STEP_RATE * multiplier) * effort
            self._fraction = end = next_step_end(start, goal, (goal - start) * duration * rate)
            step = self._step_of((end - start) * duration, start, end)
            for callback in self.step_callbacks:
                callback(start, step.dt)
            self.engine.step(step)
            self._frames = None
            for extension in self.extensions:
                extension.after_step(step)
        self._fraction = goal

    def poses(self, members: Array) -> Transforms:
        """For some members, the transforms from their local spaces to the world."""
        poses = np.empty((len(members), 4, 3))
        read_poses(self.bodies, members + 1, poses)
        for lost in members[~np.isfinite(poses).all(axis=(1, 2))][:1]:
            name = self.members[lost].name
            raise BakeError(name, "it flew apart", "Check its speed, mass and joints")
        return poses

    def frames(self) -> Transforms:
        """For each solid, the transform from its mesh to the world.

        It is computed once after the bodies have moved, so callers must not write to it.
        """
        if self._frames is None:
            self._frames = compose(self.poses(self.solids), self._mesh_to_body)
        return self._frames

    def mesh_of(self, member: int) -> tuple[Points, Triangles]:
        """The shapes that a solid collides as, as one mesh in its local space."""
        compound = self._compounds[member]
        assert compound, "only a member with a form collides"
        return merged_mesh(compound.hulls)

    def is_kinematic(self, members: Array) -> Flags:
        return self.bodies["state"][members + 1] == KINEMATIC

    def wake(self, bodies: Array) -> None:
        """Make bodies awake, even kinematic ones. These are indices of bodies, not of members."""
        self.bodies["state"][bodies], self.bodies["sleep_timer"][bodies] = AWAKE, 0.0

    def displace(self, members: Array, shifts: Points, rotations: Points, dt: float) -> None:
        """Move members and change their velocities, as impulses a time dt ago would have done.

        rotations: rotation vectors, about their centres.
        """
        extents = self.bodies["max_extent"][members + 1]
        moves = abs(shifts).max(axis=1) + abs(rotations).max(axis=1) * extents
        is_moved = (moves > const.WAKE_ACCELERATION * dt**2) & ~self.is_kinematic(members)
        members, shifts, rotations = members[is_moved], shifts[is_moved], rotations[is_moved]
        poses, bodies = self.poses(members), self.bodies[members + 1]
        poses[:, :3] = poses[:, :3] @ axes_of_rotation_vectors(rotations)
        poses[:, 3] += shifts
        set_poses(bodies, poses)
        bodies["velocity"] += shifts / dt
        bodies["angular_velocity"] += rotations / dt
        self.bodies[members + 1], self._frames = bodies, None
        self.wake(members + 1)

    def net_wrenches(self, members: Array, owners: Array, points: Points, forces: Points) -> Array:
        """(members, 2, 3): the total force on each member, and the torque about its centre.

        owners: for each force, the index in `members` of the body on which it acts at its point.
        Impulses are summed in the same way.
        """
        arms = points - self.bodies["position"][members + 1][owners]
        parts = np.hstack([forces, np.cross(arms, forces)])
        sums = [np.bincount(owners, each, len(members)) for each in parts.T]
        return np.transpose(sums).reshape(-1, 2, 3)

    def apply_impulses(self, members: Array, impulses: Array) -> None:
        """impulses: (members, 2, 3), the linear one and the angular one about each centre."""
        is_felt = impulses.any(axis=(1, 2)) & ~self.is_kinematic(members)
        linear, angular, indices = impulses[is_felt, 0], impulses[is_felt, 1], members[is_felt] + 1
        axes = self.poses(members[is_felt])[:, :3]
        local = np.einsum("nij,nj->ni", axes, angular) / self.bodies["inertia"][indices]
        self.bodies["velocity"][indices] += linear / self.bodies["mass"][indices, None]
        self.bodies["angular_velocity"][indices] += np.einsum("ni,nij->nj", local, axes)
        self.wake(indices)

    def snapshot(self) -> Any:
        extensions = [each.snapshot() for each in self.extensions]
        return self.engine.snapshot(), self._history.copy(), extensions

    def restore(self, state: Any) -> None:
        self.engine.restore(state[0])
        self._history, self._frames = state[1].copy(), None
        for extension, saved in zip(self.extensions, state[2], strict=True):
            extension.restore(saved)

    def _build(self, span: Span) -> None:
        context, members, self._is_built = self._context, self.members, True
        self._compounds = compounds = compounds_of(members, self._rigids.decompose)
        identity, defs = np.eye(4, 3), [_WORLD]
        self._mass_frames = np.array([each.mass_frame if each else identity for each in compounds])
        self._mesh_to_body = invert(self._mass_frames[self.solids])
        self._wind_gains = np.array([each.settings.wind for each in members])[:, None]
        for each, compound in zip(members, compounds, strict=True):
            defs.append(BodyDef(each.name, compound, each.settings, each.meets, each.is_animated))
        self.extensions = [make(self, context, defs) for make in self.extension_factories]

        self.engine = RigidEngine(build_scene(defs, context.colliders))
        self.bodies = bodies = self.engine.bodies
        poses, frames = np.tile(identity, (len(defs), 1, 1)), [each.frame for each in members]
        poses[1 : 1 + len(members)] = compose(np.array(frames), self._mass_frames)
        set_poses(bodies, poses)
        joints = build_joints(self._rigids.joints, bodies)
        self._find_initial_contacts(joints)
        glue = glue_joints(bodies, self.engine.manifolds, np.array([d.settings.glue for d in defs]))
        bodies["state"][1 + np.flatnonzero(self._releases == 0)] = AWAKE
        is_checked = np.append(True, bodies["state"][1:] == AWAKE)  # Body 0 has the colliders.
        names = [*(each.name for each in defs), *context.colliders.names]
        context.notes += overlap_warnings(self.engine, is_checked, glue, names)
        further = [each for extension in self.extensions for each in extension.joints()]
        self.engine.set_joints(np.concatenate([joints, glue, *further]))
        for extension in self.extensions:
            extension.start(span, self._step_of(const.QUERY_DT, 0.0, 0.0))

    def _find_initial_contacts(self, joints: Array) -> None:
        """Find the manifolds of all solids in their first poses, even of those not yet released.

        For this, the solids are woken, and all other bodies become ghosts without animation.
        """
        bodies, curves = self.bodies, self.bodies["curve"].copy()
        bodies["curve"], bodies["is_ghost"][1:] = NONE, True
        bodies["state"][self.solids + 1] = AWAKE
        self.engine.set_joints(joints)
        self.engine.find_contacts(self._step_of(const.QUERY_DT, 0.0, 0.0))
        bodies["curve"], bodies["state"], bodies["is_ghost"] = curves, KINEMATIC, False

    def _step_of(self, dt: float, start: float, end: float) -> RigidStep:
        return RigidStep(dt, start, end, self._context.effort, *map(float, self._context.gravity))

    def _may_wake(self) -> bool:
        """Whether an animation, a moving collider or a reset sleep timer could wake a body."""
        is_reset = (self.bodies["state"] != KINEMATIC) & (self.bodies["sleep_timer"] == 0.0)
        speeds = self._context.colliders.surfaces.parts["speed"]
        return bool(self.engine.animation.size or speeds.any() or is_reset.any())

    def _animated_poses(self, sample: Sample) -> Transforms:
        if not len(self._animated):
            return np.empty((0, 4, 3))
        return compose(sample[self._rigids.name, "frames"], self._mass_frames[self._animated])

    def _release(self, frame: int, poses: list[Array], frame_time: float) -> None:
        """Free the members that are due on a frame, with their animated and their set velocities.

        poses: of the animated members, from this frame backward; or onward, if frame_time < 0.
        """
        bodies, members = self.bodies, np.flatnonzero(self._releases == frame)
        velocities, angular_velocities = bodies["velocity"], bodies["angular_velocity"]
        waking, is_due = members[self.is_kinematic(members)] + 1, np.isin(self._animated, members)
        velocities[waking] = angular_velocities[waking] = 0.0
        if len(poses) > 1 and is_due.any():
            motions = _pose_derivatives([each[is_due] for each in poses], frame_time)
            velocities[self._animated[is_due] + 1] += motions[:, :3]
            angular_velocities[self._animated[is_due] + 1] += motions[:, 3:]
        settings, indices = [self.members[each].settings for each in members], members + 1
        velocities[indices] += np.reshape([each.velocity for each in settings], (-1, 3))
        angular_velocities[indices] += np.reshape([each.spin for each in settings], (-1, 3))
        is_thrown = velocities[indices].any(axis=1) | angular_velocities[indices].any(axis=1)
        self.wake(np.union1d(waking, indices[is_thrown]))

    def _apply_explosions(self, frame: int) -> None:
        for explosion in self._rigids.explosions:
            if explosion.frame == frame:
                free = 1 + np.flatnonzero(self._releases <= frame)
                self.bodies["velocity"][free] += explosion.kicks(self.bodies["position"][free])
                self.wake(free)

    def _update_motors(self, span: Span) -> None:
        """Set the motors to their means over the frame. One that runs or changes prevents sleep."""
        if count := len(self._rigids.joints):
            joints, channel = self.engine.joints[:count], (self._rigids.name, "motors")
            motors = (span.start[channel] + span.end[channel]) / 2.0
            is_active = (motors != joints["motor"]).any(axis=1) | motors.all(axis=1)
            joints["motor"] = motors
            for side in "ab":
                self.bodies["sleep_timer"][joints[side][is_active]] = 0.0

    def _update_wind(self, span: Span) -> None:
        """Sample the force fields once a frame, where each member will be half way through it."""
        if len(fields := self._context.fields.records):
            bodies = self.bodies[1 : 1 + len(self.members)]
            points = bodies["position"] + 0.5 * span.duration * bodies["velocity"]
            wind = np.zeros((len(bodies), 3))
            add_field_forces(fields, points, span.time, 0.5, 1.0, wind)
            wind *= self._wind_gains
            has_changed = (abs(wind - bodies["wind"]) > const.WAKE_ACCELERATION).any(axis=1)
            bodies["wind"], bodies["sleep_timer"][has_changed] = wind, 0.0


def _pose_derivatives(poses: list[Array], frame_time: float) -> Array:
    """(n, 6): the velocity and the angular velocity at `poses[0]`, by a one-sided difference.

    poses: (n, 4, 3) each, going back in time by `frame_time` from one to the next.
    """
    now, moves = poses[0], []
    for each in poses:
        rotations = rotation_vectors_of(now[:, :3].swapaxes(1, 2) @ each[:, :3])
        moves.append(np.hstack([each[:, 3] - now[:, 3], rotations]))
    # A rotation vector wraps round at half a turn. Add the whole turns that bring each nearest to
    # where a steady rotation would be.
    for earlier, move in pairwise(moves[1:]):
        axes, errors = unit_rows(move[:, 3:]), earlier[:, 3:] + moves[1][:, 3:] - move[:, 3:]
        turns = np.round((errors * axes).sum(axis=1, keepdims=True) / math.tau)
        move[:, 3:] += axes * math.tau * turns
    return (extrapolated_value(moves) - moves[1]) / (2.0 * frame_time)
