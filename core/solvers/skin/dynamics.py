"""The Dynamics layer: flesh that trails its animation, and is coupled to its neighbours.

For each unit of mass, the offset u from the animated position g obeys

    u'' = -g'' - w² u - 2 z w u'      the spring to the animated position, and its damper
          - w² d² (D u - s R)         elasticity between neighbours
          - 2 v w d² D u'             viscosity between neighbours
          - b w² (|r| - |r0|) r/|r|   the spring that keeps the distance to the bone
          + f

    w    2 pi Frequency. The two terms between neighbours ignore Stiffness Paint.
    z    Damping, as a ratio of critical damping
    d    Distance
    D    M^-1 L, with M the nodes' areas and L the cotangent Laplacian
    R    the part of D u that the best rigid rotation of each node's one-ring explains
    s    Shape Matching
    v    Viscosity
    b    Bone Hold
    r    the vector from the bone to the node, which is r0 without the offset
    f    the acceleration by force fields and liquids

The integrator is BDF2. Each substep first solves every node by itself, exactly, and then solves for
the correction that its neighbours make, by multigrid. So an error in that solve cannot detune the
spring. The source is chapter 14 of Game Physics Pearls (2010).
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...arrays import Array, Floats, Points
from ...geometry.surface_paths import propagate_max
from ...model.skin import Layer
from ...numerics.cubic import value_at
from ...numerics.lanes import Lanes, lanes_of, load_points, points_of
from ...numerics.oscillator import tuned_for_bdf2
from ...settings.skin import DynamicsSettings
from ...threads import parallel_for
from . import dynamics_kernels as kernels
from .constants import (
    DYNAMICS_CYCLES,
    MAX_DENT_DEPTH,
    MAX_DEPTH_SLOPE,
    MAX_OFFSET_RATIO,
    MIN_SUBSTEPS_PER_SECOND,
    SUBSTEPS_PER_PERIOD,
)
from .deformer import SkinMotion
from .mesh import SkinMesh
from .offset_layer import OffsetLayer
from .pushers import Pushers


class DynamicsLayer(OffsetLayer):
    has_inertia = True
    vectors = ("nodes", "bone_frames")
    cost = 6.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, DynamicsSettings)
        self._settings = settings = layer.settings
        count = mesh.count

        def painted(group: str, plain: float, full: float) -> Floats:
            return plain + (full - plain) * layer.paints.get(group, np.zeros(count))

        frequencies = painted("stiffness_group", settings.frequency, settings.painted_frequency)
        self._angular_frequencies = 2.0 * math.pi * frequencies
        self._dampings = painted("damping_group", settings.damping, settings.painted_damping)
        self._limit = settings.limit * mesh.size or math.inf
        self._depth_limits = self._limits_by_depth()
        limits = np.minimum(self._depth_limits, self._limit)
        self._max_offsets = (MAX_OFFSET_RATIO * limits).astype(np.float32)
        self._bone_holds = np.zeros(count)
        if mesh.skeleton:
            self._bone_holds = settings.bone_hold * (self._rest_depths > 0.0)
        self._pushers = Pushers(mesh, layer.pressers, MAX_DENT_DEPTH * mesh.size)
        self._prepared_dt = 0.0
        self._inverse_inertias = np.empty((count, 3, 4), np.float32)
        self._animation, self._scratch = (np.empty((k, count, 4), np.float32) for k in (3, 4))
        self.state |= {"nodes": np.zeros((4, count, 4), np.float32), "dt": np.array(0.0)}

    def offsets(self, motion: SkinMotion) -> Points:
        mesh, state = self.mesh, self.state
        bone_frames = np.zeros((2, mesh.count, 4), np.float32)
        if self._bone_holds.any():
            for vectors, lanes in zip(mesh.bearings(motion.points), bone_frames, strict=False):
                load_points(vectors, 1.0, lanes)
        is_pressed = self._pushers and self._pushers.may_touch(motion.curves[::3])
        normals = mesh.normals(motion.points) if is_pressed else None
        if motion.dt:
            self._advance(motion, (state["bone_frames"], bone_frames), normals)
        state["bone_frames"] = bone_frames

        shown = np.empty_like(motion.points)
        limits = (self._depth_limits, self._limit)
        parallel_for(kernels.apply_limits, mesh.count, *limits, state["nodes"][0], shown)
        if normals is not None:  # The limits must not pull the skin back into a collider.
            points = motion.points + shown
            shown += self._pushers.final_dents(points, normals, motion.frame_fraction)
        return shown

    def _advance(self, motion: SkinMotion, bones: Sequence[Array], normals: Points | None) -> None:
        """Take the substeps of one frame.

        bones: the nodes' bone frames at its start and at its end.
        normals: those of the skin, or None if no collider is near.
        """
        state, count, inertias = self.state["nodes"], self.mesh.count, self._inverse_inertias
        rate = max(MIN_SUBSTEPS_PER_SECOND, SUBSTEPS_PER_PERIOD * self._settings.frequency)
        substeps = math.ceil(0.999 * motion.dt * rate * self.mesh.context.effort)
        dt = motion.dt / substeps
        self._prepare(dt)
        rings, rhs = (self._laplacian, self._animation[2]), self._coupling.loads
        uncoupled, resisted, predicted, rotations = self._scratch
        parallel_for(kernels.read_curves, count, motion.curves, self._animation)
        parallel_for(kernels.invert_ring_inertias, count, *rings, inertias)
        matching = self._settings.shape_matching * (1.0 - self._viscous_fraction)
        # This turns the animation's acceleration, in metres a frame², into a change of velocity.
        kick = -dt / motion.dt**2
        for index in range(substeps):
            end, middle = (index + 1) / substeps, (index + 0.5) / substeps
            kicks = (kick * (1.0 - middle), kick * middle)
            substep = np.array([kernels.BDF2 * dt, *kicks, end, self._viscous_fraction], np.float32)
            springs = (self._springs, self._max_offsets, substep)
            forces = (self._animation, self._accelerations(motion, end, normals))
            parallel_for(
                kernels.solve_nodes, count, *springs, *forces, *bones, state, self._scratch
            )
            parallel_for(kernels.fit_rotations, count, *rings, inertias, predicted, rotations)
            parallel_for(kernels.coupling_forces, count, *rings, rotations, matching, resisted, rhs)
            corrections = self._coupling.solve(DYNAMICS_CYCLES)
            if normals is not None:
                points = value_at(motion.curves, end) + points_of(uncoupled + corrections)
                uncoupled[:, :3] += self._pushers.dents(points, normals, end)
            parallel_for(kernels.update_state, count, dt, uncoupled, corrections, state, weight=0.2)

    def _accelerations(self, motion: SkinMotion, fraction: float, normals: Points | None) -> Lanes:
        """By force fields and liquids at a fraction of the frame, or an empty array without any."""
        fields, gain = self.mesh.context.fields, self._settings.wind
        has_fields, is_wet = fields and gain, normals is not None and self._pushers.has_liquids
        if not (has_fields or is_wet):
            return np.empty((0, 4), np.float32)
        out, points = np.zeros_like(motion.points), value_at(motion.curves, fraction)
        velocities = (motion.curves[3] - motion.curves[0]) / motion.dt
        if has_fields:  # They see the animation's motion, which they cannot make unstable.
            out += fields.accelerations(points, velocities, fraction, 0.0, gain)
        if is_wet and normals is not None:
            dents = self._pushers.liquid_dents(points, velocities, normals, fraction)
            out += self._angular_frequencies[:, None] ** 2 * dents
        return lanes_of(out)

    def _prepare(self, dt: float) -> None:
        """Bring the history, the springs' coefficients and the multigrid in line with `dt`."""
        if dt != self.state["dt"]:  # BDF2 needs the state of one such step ago, so extrapolate it.
            offset, old_offset, velocity, old_velocity = self.state["nodes"]
            old_offset[:], old_velocity[:] = offset - dt * velocity, velocity
            self.state["dt"] = np.array(dt)
        if dt == self._prepared_dt:
            return
        settings, membrane, h = self._settings, self.mesh.membrane, kernels.BDF2 * dt
        stiffnesses, dampers = tuned_for_bdf2(self._angular_frequencies, self._dampings, dt)
        # Forces are scaled too, so that a steady one moves the tuned spring as far as the true one.
        gains = stiffnesses / self._angular_frequencies**2
        drag, spring = 1.0 + h * dampers, h**2 * stiffnesses
        diagonal, bone = drag + spring, self._bone_holds * spring
        self._springs = lanes_of(drag / diagonal, h / diagonal, gains, bone / (diagonal + bone))

        phase = 2.0 * math.pi * settings.frequency * h
        elastic, viscous = phase**2, 2.0 * settings.viscosity * phase
        self._viscous_fraction = viscous / (elastic + viscous)
        laplacian = membrane.edge_weights(settings.distance * math.sqrt(elastic + viscous))
        # Negative cotangent weights are dropped, since with them no rotation would fit a ring best.
        self._laplacian = laplacian.filtered(laplacian.values > 0.0)
        self._coupling, self._prepared_dt = membrane.diffusion_with(self._laplacian, diagonal), dt

    @cached_property
    def _rest_depths(self) -> Floats:
        return self.mesh.bearings(self.mesh.first_rest, is_posed=False).depths

    def _limits_by_depth(self) -> Floats:
        """Each node's Depth Limit in metres, or infinity where it has none."""
        mesh, settings = self.mesh, self._settings
        if not (mesh.skeleton and settings.depth_limit):
            return np.full(mesh.count, np.inf)
        # Raise the depths until their slope along the skin is nowhere over MAX_DEPTH_SLOPE.
        reaches = self._rest_depths / MAX_DEPTH_SLOPE
        propagate_max(mesh.membrane.lengths, reaches, 0.0)
        return np.where(reaches > 0.0, settings.depth_limit * MAX_DEPTH_SLOPE * reaches, np.inf)
