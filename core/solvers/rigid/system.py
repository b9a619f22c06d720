"""All the rigid bodies of a stage, from frame to frame.

The system releases bodies, applies explosions, motors and wind, and takes the steps of
engine.py. Other systems meet each body as a rigid shape.
"""

import math
from collections import defaultdict, deque
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Points, Transforms
from ...collision.convex.mesh import edge_adjacency_of
from ...collision.shapes import (
    GRADUAL_LOAD,
    LOAD_SOURCES,
    TETRAHEDRON,
    Impulses,
    Nodes,
    Others,
    PivotFriction,
    Pivots,
    Shape,
    Shapes,
    inertial_frame,
    rigid_mesh,
)
from ...errors import BakeError
from ...geometry.aabbs import NOWHERE
from ...geometry.normals import unit_rows
from ...geometry.transforms import compose, invert, transform_points
from ...model.attachment import HOLD, MOTOR_FORCE, MOTOR_GOAL, MOTOR_SPEED
from ...model.rigid import Rigids
from ...model.scene import object_name
from ...model.source import Sample, Span
from ...numerics.cubic import extrapolated_value
from ...numerics.rotations import rotation_vectors_of
from ...numerics.vectors import TINY
from ...settings.rigid import RigidSettings
from ..base import Member, StepContext, Sweeps, System
from . import constants as const
from .build import BodyDef, build_joints, build_scene, catch, set_poses
from .clock import DEMAND, schedule_steps
from .engine import RigidEngine
from .glue import glue_joints
from .initial_overlaps import overlap_warnings
from .integrate import read_poses
from .nodes import SolidNodes, apply_impulses, pivots_of, read_nodes, set_loads
from .records import ASLEEP, AWAKE, KINEMATIC, NONE, RigidContext
from .scaling import Scaling
from .shapes import compounds_of, merged_mesh
from .standing import standing
from .tuning import Tuning

_WORLD = BodyDef("", None, RigidSettings(), None, False)


class RigidSystem(System):
    """A stage's rigid bodies.

    rigids: the artist's bodies. Rigid i is body i + 1.
    solids: the indices of those that have a mesh. The others are anchors for joints.
    """

    def __init__(self, context: StepContext) -> None:
        self.context, self._is_built = context, False
        (self._rigids,) = (body for body in context.stage.bodies if isinstance(body, Rigids))
        self.rigids = members = self._rigids.members
        self.solids = np.flatnonzero([each.form is not None for each in members])
        self._releases = np.array([each.release if each.form else math.inf for each in members])
        self._animated = np.flatnonzero([each.is_animated for each in members])
        self._history: deque[Array] = deque(maxlen=4)  # The animated poses, the latest first.
        self._frames: Transforms | None = None  # The result of `frames`, until a body moves.
        self._loads = np.zeros((len(self.solids), len(LOAD_SOURCES), 6))  # See `set_loads`.
        # The gradual impulses that are yet to act, and the seconds that each shape's have left.
        self._pending: Points | None = None
        self._pending_times = np.zeros(len(self.solids))
        # The body of each member. An anchor that stands still is none, and so ties nothing.
        self._member_bodies = 1 + np.append(self.solids, np.setdiff1d(self._animated, self.solids))
        self._demands = np.zeros(len(members) + 1, DEMAND)

    def launch(self, span: Span, others: Others) -> None:
        if not self._is_built:
            self._build(span)
        if span.time >= 0.0:
            ahead = [self._animated_poses(sample) for sample in span.onward]
            self._release(0, ahead, -span.duration)

    def tune(self, sample: Sample) -> None:
        tuning, colliders = self._tuning, self.context.colliders.settings
        disturbed = tuning.tune(self.engine, self._scaling, sample, colliders)
        timers = self.bodies["sleep_timer"]  # What waits for a blow goes on waiting.
        timers[disturbed] *= self._starts_asleep[disturbed] & (timers[disturbed] == const.UNTOUCHED)
        gone = [at for at, each in enumerate(colliders) if not each.active]
        timers[self._supports[np.isin(self._supports[:, 1], gone), 0]] = 0.0
        self._set_field_gains()
        for shape, index in zip(self.shapes.all, self.solids.tolist(), strict=True):
            shape.friction = tuning.bodies[index].friction
        masses = self.bodies["mass"][1:].copy()
        if self._scaling:
            masses[self._scaling.members] = self._scaling.unscaled["mass"]
        self._node_masses = np.repeat(masses[self.solids] / 4.0, 4)

    def begin_frame(self, span: Span) -> None:
        self._follow_colliders()
        if self._scaling:
            self._resize(span.end, span.duration)
        if count := len(self._animated):
            curves = span.curve((self._rigids.name, "frames"))
            curves = compose(curves, self._mass_frames[self._animated])
            self.engine.animation[:, : 4 * count] = curves.reshape(4, -1, 3)
        if span.time >= 0.0:
            self._history.appendleft(self._animated_poses(span.start))
            if frame := span.frame:
                self._release(frame, list(self._history), span.duration)
            self._apply_explosions(frame)
        self._update_joints(span)
        self._update_gravity()
        self._update_wind(span)

    def _follow_colliders(self) -> None:
        """Take in their new layouts, if they have any."""
        colliders, scene = self.context.colliders, self.engine.scene
        if scene.surfaces is not colliders.fixed:
            adjacency = edge_adjacency_of(colliders, scene.edge_adjacency)
            self.engine.set_scene(
                scene._replace(surfaces=colliders.fixed, edge_adjacency=adjacency)
            )

    def _resize(self, sample: Sample, duration: float) -> None:
        assert self._scaling
        self._scaling.resize(sample[self._rigids.name, "stretches"], duration)
        self._follow_scaling()

    def _follow_scaling(self) -> None:
        if scaling := self._scaling:
            self._mass_frames[scaling.members] = scaling.mass_frames()
            self._mesh_to_body, self._frames = invert(self._mass_frames[self.solids]), None

    def watch(self, others: Others) -> None:
        self.bodies["island"][self._member_bodies] = np.unique(self.islands, return_inverse=True)[1]
        self._do_colliders_move = bool(self.context.colliders.surfaces.parts["speed"].any())

    def advance(self, start: float, end: float) -> None:
        context, clocks, is_short = self.context, self.bodies["step_end"], True
        clocks[:] = end
        clocks[self._member_bodies[self.is_active]] = start
        arguments = (end, context.span.duration, context.effort, self._do_colliders_move)
        while is_short:
            is_moving, is_short = schedule_steps(self.bodies, *arguments, self._demands)
            self._load_gradually()
            if is_moving:
                self.engine.step()
                self._frames = None

    def _load_gradually(self) -> None:
        """Make a load of the part of the gradual impulses that is due in each body's step."""
        if self._pending is None:
            return
        fractions = (self.bodies["step_end"] - self.bodies["step_start"])[self.solids + 1]
        dts, times = fractions * self.context.span.duration, self._pending_times
        pending = self._pending.reshape(-1, 4, 3)
        forces = pending / np.maximum(np.maximum(times, dts), TINY)[:, None, None]
        set_loads(
            self.bodies, self._nodes, forces.reshape(-1, 3), dts > 0.0, GRADUAL_LOAD, self._loads
        )
        left = (times > dts)[:, None, None] * (pending - forces * dts[:, None, None])
        self._pending_times = np.maximum(times - dts, 0.0)
        # One more step, without any force, takes the load off.
        is_over = not (left.any() or self._loads[:, GRADUAL_LOAD].any())
        self._pending = None if is_over else left.reshape(-1, 3)

    def members(self) -> list[Member]:
        """The solids, and then the animated anchors, which have no names of their own."""
        rigids, ties = self.rigids, defaultdict(list)
        names = [each.name if each.form else f"\0anchor {at}" for at, each in enumerate(rigids)]
        for a, b in (each.bodies for each in self._rigids.joints):
            ties[a].append(names[b])
        return [Member(names[at], rigids[at].meets, ties[at]) for at in self._member_bodies - 1]

    @cached_property
    def shapes(self) -> Shapes:
        """One for each solid. Solids and cloth meet its convex pieces, and fluids its own mesh."""
        known: dict[int, tuple[Any, ...]] = {}  # Copies of a mesh have the same compound.
        shapes, local_nodes = [], []
        for row, index in enumerate(self.solids.tolist()):
            member, compound = self.rigids[index], self._compounds[index]
            assert compound and member.form, "a solid has a mesh"
            if id(compound) not in known:
                moments = compound.inertia.sum() / 2.0 - compound.inertia
                frame, form = inertial_frame(moments, np.eye(3), np.zeros(3)), member.form
                surface = mesh = rigid_mesh(frame, *merged_mesh(compound.hulls))
                if len(form.triangles):
                    points = transform_points(self._mesh_to_body[row], form.points)
                    surface = rigid_mesh(frame, points, form.triangles)
                known[id(compound)] = (transform_points(frame, TETRAHEDRON), mesh, surface, frame)
            nodes, mesh, surface, frame = known[id(compound)]
            reach, friction = float(self.bodies["max_extent"][index + 1]), member.settings.friction
            thickness = const.SHAPE_THICKNESS * reach + member.settings.margin
            facts = (friction, thickness, compound.volume, reach, True)
            inertia = (compound.inertia, frame.diagonal())
            shapes.append(Shape(member.name, member.meets, 4, mesh, surface, *facts, *inertia))
            local_nodes.append(nodes)
        shape_of = np.full(len(self.bodies), -1, np.int64)
        shape_of[self.solids + 1] = range(len(self.solids))
        self._nodes = SolidNodes(self.solids + 1, shape_of, np.reshape(local_nodes, (-1, 4, 3)))
        self._node_masses = np.repeat(self.bodies["mass"][self.solids + 1] / 4.0, 4)
        return Shapes(shapes)

    def nodes(self) -> Nodes:
        count = len(self.shapes.owners)
        (positions, velocities), is_kinematic = np.empty((2, count, 3)), np.empty(count, bool)
        read_nodes(self.bodies, self._nodes, positions, velocities, is_kinematic)
        return Nodes(positions, velocities, self._node_masses, is_kinematic)

    def pivots(self) -> tuple[Pivots, PivotFriction]:
        joints = self.engine.joints[: len(self._rigids.joints)]
        return pivots_of(self.bodies, joints, self.engine.manifolds, self._nodes)

    def sweeps(self) -> Sweeps:
        count, animation = len(self._member_bodies), self.engine.animation
        aabbs, speeds = np.tile(NOWHERE, (count, 1, 1)), np.zeros(count)
        aabbs[: len(self.solids)], speeds[: len(self.solids)] = super().sweeps()
        moves = np.append(np.linalg.norm(animation[3, 3::4] - animation[0, 3::4], axis=1), 0.0)
        curves = self.bodies["curve"][self._member_bodies]
        return Sweeps(aabbs, np.maximum(speeds, moves[curves] / self.context.span.duration))

    def apply(self, impulses: Impulses) -> None:
        values, optional = impulses.values, (impulses.shifts, impulses.forces, impulses.gradual)
        shifts, forces, gradual = (values[:0] if each is None else each for each in optional)
        if len(forces):
            set_loads(
                self.bodies, self._nodes, forces, self.is_active, impulses.source, self._loads
            )
        apply_impulses(self.bodies, self._nodes, values, gradual, shifts, impulses.dt)
        if gradual.any():
            self._pending = gradual if self._pending is None else self._pending + gradual
            times = impulses.dt * gradual.reshape(-1, 12).any(axis=1)
            self._pending_times = np.maximum(self._pending_times, times)
        self._frames = None

    def poses(self, members: Array) -> Transforms:
        """For some members, the transforms from their local spaces to the world."""
        poses = np.empty((len(members), 4, 3))
        read_poses(self.bodies, members + 1, poses)
        for lost in members[~np.isfinite(poses).all(axis=(1, 2))][:1]:
            name = self.rigids[lost].name
            raise BakeError(name, "it flew apart", "Check its speed, mass and joints")
        return poses

    def frames(self) -> Transforms:
        """For each solid, the transform from its mesh to the world.

        It is computed once after the bodies have moved, so callers must not write to it.
        """
        if self._frames is None:
            self._frames = compose(self.poses(self.solids), self._mesh_to_body)
        return self._frames

    def is_kinematic(self, members: Array) -> Flags:
        return self.bodies["state"][members + 1] == KINEMATIC

    def wake(self, bodies: Array) -> None:
        """Make bodies awake, even kinematic ones. These are indices of bodies, not of members."""
        self.bodies["state"][bodies], self.bodies["sleep_timer"][bodies] = AWAKE, 0.0

    def snapshot(self) -> Any:
        pending = (self._pending, self._pending_times)
        stretches = self._scaling and self._scaling.stretches
        own = (self._history.copy(), self._loads.copy(), pending, stretches)
        tuning = self._tuning
        return self.engine.snapshot(), *own, (tuning.bodies, tuning.joints, tuning.colliders)

    def restore(self, state: Any) -> None:
        self.engine.restore(state[0])
        self._history, self._loads, self._frames = state[1].copy(), state[2].copy(), None
        self._pending, self._pending_times = state[3]
        if not self.context.fields:  # The state may have had some.
            self.bodies["wind"] = 0.0
        self._tuning.bodies, self._tuning.joints, self._tuning.colliders = state[5]
        if self._scaling:
            self._scaling.stretches = state[4]
        self._follow_scaling()

    def _build(self, span: Span) -> None:
        context, members, self._is_built = self.context, self.rigids, True
        self._compounds = compounds = compounds_of(members, self._rigids.decompose)
        identity, defs = np.eye(4, 3), [_WORLD]
        self._mass_frames = np.array([each.mass_frame if each else identity for each in compounds])
        self._mesh_to_body = invert(self._mass_frames[self.solids])
        self._tuning = Tuning(self._rigids, compounds, context.colliders.settings)
        self._connect_fields()
        for each, compound in zip(members, compounds, strict=True):
            defs.append(BodyDef(each.name, compound, each.settings, each.meets, each.is_animated))

        self.engine = RigidEngine(build_scene(defs, context.colliders), self._step_context())
        self.bodies = bodies = self.engine.bodies
        poses, frames = np.tile(identity, (len(defs), 1, 1)), [each.frame for each in members]
        poses[1:] = compose(np.array(frames), self._mass_frames)
        set_poses(bodies, poses)
        self._scaling: Scaling | None = None
        if any(each.is_scaled for each in members):
            _ = self.shapes  # Other systems see each body at the size of its form.
            self._scaling = Scaling(members, self.engine, self._mass_frames)
            self._resize(span.start, math.inf)
        joints = build_joints(self._rigids.joints, bodies)
        self._find_initial_contacts(joints)
        first_contacts, paints = self.engine.manifolds, [None, *(e.glue_paint for e in members)]
        # Each body that stands on a collider at the start, with that collider.
        touched = np.column_stack([first_contacts["a"], self.engine.second_columns() - len(defs)])
        may_stand = np.array([each.settings.stands for each in defs])
        self._supports = touched[(first_contacts["count"] > 0) & may_stand[touched[:, 0]]]
        glue = glue_joints(
            bodies, first_contacts, np.array([d.settings.glue for d in defs]), paints
        )
        bodies["state"][1 + np.flatnonzero(self._releases == 0)] = AWAKE
        is_checked = np.append(True, bodies["state"][1:] == AWAKE)  # Body 0 has the colliders.
        names = [*(each.name for each in defs), *context.colliders.names]
        context.notes += overlap_warnings(self.engine, is_checked, glue, names)
        self.engine.set_joints(np.concatenate([joints, glue]))
        self._starts_asleep = np.array([each.settings.starts_asleep for each in defs])
        self._starts_asleep |= standing(bodies, first_contacts, may_stand, context.gravity.first)
        self._start_asleep(np.flatnonzero(bodies["state"] == AWAKE))

    def _start_asleep(self, released: Array) -> None:
        """Of some bodies that are released at rest, put to sleep those whose settings say so."""
        sleepers = released[self._starts_asleep[released]]
        self.bodies["state"][sleepers] = ASLEEP
        self.bodies["sleep_timer"][sleepers] = const.UNTOUCHED

    def _find_initial_contacts(self, joints: Array) -> None:
        """Find the manifolds of all solids in their first poses, even of those not yet released.

        For this, the solids are woken, and all other members become ghosts without animation.
        """
        bodies, curves = self.bodies, self.bodies["curve"].copy()
        bodies["curve"], bodies["is_ghost"][1:] = NONE, True
        bodies["state"][self.solids + 1] = AWAKE
        self.engine.set_joints(joints)
        bodies["dt"] = const.QUERY_DT
        self.engine.find_contacts()
        bodies["curve"], bodies["state"], bodies["is_ghost"] = curves, KINEMATIC, False
        bodies["island"] = NONE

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
        settings, indices = [self.rigids[each].settings for each in members], members + 1
        velocities[indices] += np.reshape([each.velocity for each in settings], (-1, 3))
        angular_velocities[indices] += np.reshape([each.spin for each in settings], (-1, 3))
        is_thrown = velocities[indices].any(axis=1) | angular_velocities[indices].any(axis=1)
        self.wake(np.union1d(waking, indices[is_thrown]))
        self._start_asleep(np.setdiff1d(waking, indices[is_thrown]))

    def _apply_explosions(self, frame: int) -> None:
        for explosion in self.context.explosions_for(self._rigids.name):
            free = 1 + np.flatnonzero(self._releases <= frame)
            self.bodies["velocity"][free] += explosion.kicks(self.bodies["position"][free])
            self.wake(free)

    def _update_joints(self, span: Span) -> None:
        """Read the frame's controls. A motor that runs, and any change, prevents sleep."""
        if count := len(self._rigids.joints):
            joints, channel = self.engine.joints[:count], (self._rigids.name, "controls")
            motors = (span.start[channel] + span.end[channel])[:, :HOLD] / 2.0
            motors[:, MOTOR_GOAL] = span.end[channel][:, MOTOR_GOAL]
            runs = motors[:, [MOTOR_SPEED, MOTOR_FORCE]].all(axis=1) & ~joints["seeks_goal"]
            holds, was_released = span.start[channel][:, HOLD] >= 0.5, joints["is_released"].copy()
            lets_go, catches = ~holds & ~joints["is_broken"], holds & was_released
            is_active = (motors != joints["motor"]).any(axis=1) | runs | lets_go | catches
            joints["motor"], joints["is_released"] = motors, ~holds & (was_released | lets_go)
            joints["is_broken"] = (joints["is_broken"] | lets_go) & ~catches
            if catches.any():
                catch(joints, np.flatnonzero(catches), self.bodies)
            for side in "ab":
                self.bodies["sleep_timer"][joints[side][is_active]] = 0.0

    def _connect_fields(self) -> None:
        """Let fields follow the bodies that carry them."""
        members, fields = self.rigids, self.context.stage.fields
        carriers = {each.carrier for each in fields}
        self._set_field_gains()
        for row, index in enumerate(self.solids if fields else ()):
            if (name := members[index].name) in carriers:
                self.context.fields.frames_of[name] = partial(self._frame_of, row)

    def _set_field_gains(self) -> None:
        """As in Blender, a body that is a field feels none."""
        own, settings = (
            {object_name(e.name) for e in self.context.stage.fields},
            self._tuning.bodies,
        )
        feels = [each.name not in own for each in self.rigids]
        self._wind_gains = np.multiply([each.wind for each in settings], feels)
        self._field_drags = np.array([each.field_drag for each in settings])

    def _frame_of(self, solid: int) -> Array:
        return self.frames()[solid]

    def _step_context(self) -> RigidContext:
        return RigidContext(self.context.effort, *self.context.gravity.now.tolist())

    def _update_gravity(self) -> None:
        """A change wakes every body, apart from those that start asleep and have yet to be hit."""
        if not self.context.gravity.is_constant:
            self.engine.context = self._step_context()
        if self.context.gravity.has_changed:
            timers = self.bodies["sleep_timer"]
            timers *= self._starts_asleep & (timers == const.UNTOUCHED)

    def _update_wind(self, span: Span) -> None:
        """Sample the force fields once a frame, where each member will be half way through it."""
        if fields := self.context.fields:
            bodies, dt = self.bodies[1:], span.duration
            points = bodies["position"] + 0.5 * dt * bodies["velocity"]
            wind = fields.accelerations(
                points, bodies["velocity"], 0.5, dt, self._wind_gains, speed_gains=self._field_drags
            )
            borne = bodies["wake_speed"] * (bodies["sleep_timer"] == const.UNTOUCHED)
            limits = np.maximum(borne / const.WAKE_TIME, const.WAKE_ACCELERATION)
            has_changed = (abs(wind - bodies["wind"]) > limits[:, None]).any(axis=1)
            # A sleeping body keeps its value, so that a slow change adds up until it wakes.
            is_renewed = has_changed | (bodies["state"] != ASLEEP)
            bodies["wind"][is_renewed], bodies["sleep_timer"][has_changed] = wind[is_renewed], 0.0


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
