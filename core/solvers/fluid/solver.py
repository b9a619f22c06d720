"""The solver of liquids and grains. It chooses the steps, runs the emitters and makes the output.

The particles are moved by a `Method`, whose file gives its equations: flip.py and sph.py for
liquids, mpm.py for sand and snow, and dem.py for the material Beads.
"""

import math
from copy import deepcopy
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ...arrays import Flags, Points
from ...collision.shapes import GRAINS, LINES, LIQUID, Cloud, Impulses, Others, Shape, sum_impulses
from ...errors import BakeError
from ...geometry.aabbs import aabb_of_points, any_overlap
from ...geometry.bvh import bounds_of
from ...model.fluid import Grains, Liquid, ParticleTrack
from ...model.scene import object_name
from ...model.source import Sample, Span
from ...numerics.vectors import TINY
from ...settings.fluid import METHODS, method_of
from ..base import Member, StepContext, Sweeps, System, SystemMember
from . import constants as const
from .boundaries import Boundaries
from .ccd import collide_with_walls
from .emitters import Emitters, fitted_pitch
from .grains_reaction import GrainsReaction
from .grid import MAX_COORDINATE
from .liquid_reaction import LiquidReaction
from .mixing import max_contact_step, mix, node_amounts
from .obstacles import Obstacles
from .particle_field import field_of
from .particles import Medium, Method, Particles, max_speed
from .reactions import Reaction
from .surface import surface_of
from .walls import runs_of
from .whitewater import Whitewater

# For each key of METHODS, the "module:class" in this folder that solves it.
_METHOD_CLASSES = {
    "FLIP": "flip:Flip",
    "SPH": "sph:Sph",
    "SAND": "mpm:Mpm",
    "SNOW": "mpm:Mpm",
    "BEADS": "dem:Dem",
}


def method_class(name: str) -> Any:
    """Import the `Method` for a key of METHODS. A scene so compiles only those that it uses."""
    module, class_name = _METHOD_CLASSES[name].split(":")
    return getattr(import_module(f".{module}", __package__), class_name)


class ParticleSolver(SystemMember):
    """It leaves the work to a system of its own."""

    def __init__(self, body: Liquid | Grains, context: StepContext) -> None:
        self._system = context.shared(partial(ParticleSystem, body))

    def track(self) -> ParticleTrack:
        return self._system.track


class ParticleSystem(System):
    """One liquid, or one material of grains. A `fraction` says how much of the frame has passed."""

    reads_pivots = True

    def __init__(self, body: Liquid | Grains, context: StepContext) -> None:
        self._body, self.context, self._method_name = body, context, method_of(body.settings)
        self._first = body  # `_body` has the settings of the present frame.
        self._whitewater, self._is_built = Whitewater(), False
        self._reaction: Reaction | None = None
        self._liquids = context.colliders.liquids_among(body.meets)  # Those of earlier stages.
        self._wall_names = body.meets - {context.colliders.names[at] for at in self._liquids}
        self.cloud_name = object_name(body.name)
        self._phase = LIQUID if isinstance(body, Liquid) else GRAINS

    def launch(self, span: Span, others: Others) -> None:
        if is_first := not self._is_built:
            self._build(span, others)
        if span.time >= 0.0 and len(particles := self.particles):
            # A pre-roll has mixed the particles, so all then count as the first starting volume's.
            owners = self._owners if is_first else np.full(len(particles), self._owners[:1].sum())
            particles.velocities += self._emitters.launch_velocities(span, particles.points, owners)
        if not self._boundaries.covers(self._region):
            self._set_boundaries(self._boundaries.obstacles)
        self._boundaries.begin_frame()
        self._update_track(0.0, 0.0)

    def _build(self, span: Span, others: Others) -> None:
        body, context, self._is_built = self._body, self.context, True
        dx = body.settings.spacing
        nominal_pitch = dx * METHODS[self._method_name].pitch
        # DEM spheres have a fixed size, so their lattice cannot be fitted to a mesh.
        pitch = nominal_pitch if self._method_name == "BEADS" else fitted_pitch(body, nominal_pitch)
        self._region = aabb_of_points(body.rest)  # Where the particles may be in this frame.
        self._set_boundaries(None)
        self._boundaries.begin_frame()
        self.medium = _medium_of(body, context, pitch, self._boundaries.indices)
        self.method: Method = method_class(self._method_name)(self.medium, body.settings)
        self._emitters = Emitters(body, self.medium, nominal_pitch)
        points, owners = self._emitters.fill(span, context.colliders, self._boundaries.indices)
        if others:  # Only the shapes that reach into the emitters can be in the way.
            low, high = np.moveaxis(others.aabbs(others.rest, dx), 1, 0)
            is_near = (low <= body.rest.max(axis=0)) & (body.rest.min(axis=0) <= high)
            self._select(others, is_near.all(axis=1))
        obstacles = self._boundaries.obstacles
        is_free = ~obstacles.hold(points) if obstacles else slice(None)
        points, self._owners = points[is_free], owners[is_free]
        empty = points[:0]
        self.particles = Particles(empty, empty, self.method.initial_attributes(empty))
        self._boundaries.begin_frame()
        if (start := body.start) is None:
            self._owners = self._owners[self._add(points, np.zeros_like(points), 0.0)]
        else:  # They belong to no emitter, and so get no velocity.
            self.particles.add(start, np.zeros_like(start), self.method.initial_attributes(start))
            self._owners = np.full(len(start), -1)

    def _add(self, lattice: Points, velocities: Points, fraction: float) -> Flags:
        """Add those particles that have room at a fraction of the frame, and return their flags.

        Grains are jittered, but not through a wall, and are moved clear of one if that is not far.
        """
        points, fits = self.method.admit(lattice, self.particles)
        if clearance := self.method.clearance * self.medium.pitch:
            walls, runs = self._boundaries.frozen_at(fraction), runs_of(len(points), 8)
            jittered = points.copy()
            collide_with_walls(walls, runs, lattice, points, np.zeros_like(points), clearance)
            pushes = np.linalg.norm(points - jittered, axis=1)
            fits &= pushes <= self.method.max_push * self.medium.pitch
        points = points[fits]
        self.particles.add(points, velocities[fits], self.method.initial_attributes(points))
        return fits

    def tune(self, sample: Sample) -> None:
        self._body = self._emitters.flow = body = self._first.at(sample)
        self.method.tune(body.settings)
        if self._reaction:
            self._reaction.set_density(body.settings.density)

    def follow_shapes(self) -> None:
        self._set_boundaries(None)  # `watch` finds the obstacles anew.

    def begin_frame(self, span: Span) -> None:
        for explosion in self.context.explosions_for(self._body.name):
            self.particles.velocities += explosion.kicks(self.particles.points)

    def meets(self, shape: Shape) -> bool:
        return shape.name in self._body.meets

    def mixes_with(self, other: System) -> bool:
        assert isinstance(other, ParticleSystem), "only these have clouds"
        return other.cloud_name in self._body.meets and self.cloud_name in other._body.meets

    def cloud(self) -> Cloud:
        settings, pitch, particles = self._body.settings, self.medium.pitch, self.particles
        mass, is_bead = settings.density * pitch**3, self._method_name == "BEADS"
        volume = mass / const.SOLID_DENSITIES.get(self._method_name, mass / pitch**3)
        volume = math.pi / 6.0 * settings.spacing**3 if is_bead else volume
        area = 1.5 * volume / (settings.spacing if is_bead else const.GRAIN_SIZE)
        amounts = np.array([(mass, pitch**3, volume, area)])
        if self._phase == LIQUID and not len(particles.crowding):
            particles.crowding = np.zeros(len(particles))
        crowding = particles.crowding if self._phase == LIQUID else None
        return Cloud(particles.points, particles.velocities, amounts, self._phase, crowding)

    def members(self) -> list[Member]:
        """Its particles, and its emitters."""
        return [Member(self._body.name, self._body.meets)] * 2

    def sweeps(self) -> Sweeps:
        inflow, span = self._emitters.max_inflow_speed(), self.context.span
        clouds = (self.particles.points, span.end[self._body.lead] if inflow else np.empty((0, 3)))
        margin = const.WALL_SPEED_REACH * self.medium.cell
        aabbs = np.concatenate([aabb_of_points(each, margin) for each in clouds])
        return Sweeps(aabbs, np.array([max_speed(self.particles.velocities), inflow]))

    def connect(self, others: Others) -> None:
        self._others, self._amounts = others, node_amounts(others)
        if others:
            reaction = LiquidReaction if isinstance(self._body, Liquid) else GrainsReaction
            self._reaction = reaction(others, self.method, self._body.settings.density)
            self._set_boundaries(None)

    def watch(self, others: Others) -> None:
        if (colliders := self.context.colliders).tracked or colliders.instanced:
            self._region = self.swept()
            colliders.load_near(self._region, self._wall_names)
        self._select(others, others.is_near)
        # A tracked collider's mesh lasts for one frame.
        if colliders.tracked or not self._boundaries.covers(self._region):
            self._set_boundaries(self._boundaries.obstacles)
        self._lines = np.flatnonzero(others.is_near[others.owners] & (self._amounts[:, 2] > 0))
        self._boundaries.begin_frame()

    def _set_boundaries(self, obstacles: Obstacles | None) -> None:
        self._boundaries: Boundaries = Boundaries(
            self.context, self._wall_names, self._region, obstacles
        )

    def _select(self, others: Others, is_near: Flags) -> None:
        """Make the near shapes that have faces the walls, unless they are the walls already."""
        shapes = [at for at in np.flatnonzero(is_near).tolist() if others.all[at].surface.has_faces]
        known = self._boundaries.obstacles
        if shapes != (known.shapes if known else []) or (known and known.is_outdated):
            obstacles = Obstacles(others, shapes) if shapes else None
            self._set_boundaries(obstacles)
            if self._reaction and obstacles:
                self._reaction.select(obstacles)

    def max_step(self) -> float:
        particles, dx, boundaries = self.particles, self.medium.cell, self._boundaries
        dt = math.inf
        if inflow := self._emitters.max_inflow_speed():  # What it pours also falls in the step.
            dt = dx / max(inflow, math.sqrt(self.medium.g * dx))
        if boundaries.obstacles or len(self._lines) or self._others.clouds:
            dt = min(dt, const.MAX_COUPLED_STEP)
        if self._reaction and boundaries.obstacles:
            dt = min(dt, self._reaction.max_step())
        for cloud in (each() for each in self._others.clouds):
            limit = max_contact_step(
                cloud, self.cloud(), self._mixing_cell(cloud), self.medium.gravity
            )
            dt = min(dt, limit)
        if len(particles):
            reach, duration = const.WALL_SPEED_REACH * dx, self.context.span.duration
            rest_speed = self._reaction.rest_speed() if self._reaction else 0.0
            velocities = boundaries.velocities_near(particles.points, reach, duration, rest_speed)
            dt = min(dt, self.method.max_dt(particles, velocities))
        return max(dt, 1.0 / const.MAX_STEPS_PER_SECOND)

    def advance(self, start: float, end: float) -> Impulses | None:
        particles, boundaries, span = self.particles, self._boundaries, self.context.span
        dt, before, impulses = (end - start) * span.duration, boundaries.obstacle_points, None
        walls = boundaries.step(start, end, dt)
        if len(particles):
            self.method.inlets = self._emitters.inlets(span, end, dt)
            self._apply_fields(start, dt)
            self._immerse(end, dt)
            particles.crowding *= math.exp(-dt / const.CROWDING_LIFETIME)
            if self._reaction and boundaries.obstacles:
                forces = self._reaction.advance(particles, walls, start == 0.0, before)
                impulses = Impulses(forces * dt, dt, ballast=self._reaction.ballast())
                if (gradual := self._reaction.gradual_forces()) is not None:
                    impulses = impulses._replace(gradual=gradual * dt)
                if self._phase == LIQUID:
                    impulses = impulses._replace(pressures=impulses.values)
                if (moves := self._reaction.displacements()) is not None:
                    impulses = impulses._replace(shifts=boundaries.displace(moves))
            else:
                self.method.advance(particles, walls, start == 0.0)
            particles.last_dt = dt
            if on_lines := self._mix(dt):
                impulses = sum_impulses(impulses, on_lines) if impulses else on_lines
        self._drain_and_pour(span, end, dt)
        return impulses

    def _mixing_cell(self, cloud: Cloud) -> float:
        return 2.0 * max(self.medium.pitch, math.cbrt(cloud.amounts[0, 1]))

    def _mix(self, dt: float) -> Impulses | None:
        """Meet the other fluids, and the lines. Returns the impulses on those."""
        medium, nodes, rows = self.medium, self._others.nodes, self._lines
        for cloud in (each() for each in self._others.clouds):
            mix(cloud, self.cloud(), medium.origin, self._mixing_cell(cloud), medium.gravity, dt)
        if not len(rows):
            return None
        lines = Cloud(nodes.positions[rows], nodes.velocities[rows], self._amounts[rows], LINES)
        mix(lines, self.cloud(), medium.origin, 2.0 * medium.pitch, medium.gravity, dt)
        values = np.zeros_like(nodes.positions)
        values[rows] = lines.amounts[:, :1] * (lines.velocities - nodes.velocities[rows])
        return Impulses(values, dt)

    def end_frame(self) -> None:
        self._update_track(1.0, self.context.span.duration)

    def _apply_fields(self, fraction: float, dt: float) -> None:
        if (fields := self.context.fields) and (gain := self._body.settings.wind):
            points, velocities = self.particles.points, self.particles.velocities
            force_dt = 0.5 * (dt + self.particles.last_dt)  # As in leapfrog.
            velocities += force_dt * fields.accelerations(
                points, velocities, fraction, force_dt, gain
            )

    def _immerse(self, fraction: float, dt: float) -> None:
        """Let the liquids of earlier stages lift and drag the particles."""
        for index in self._liquids:
            # Imported here, so that other scenes need not compile its kernels.
            from ...collision.immersion import ImmersedBody, immersion_kicks

            points, velocities, ((mass, _, volume, area),), *_ = self.cloud()
            body, gravity = (
                ImmersedBody(points, velocities, mass, volume, area, 0.0),
                self.medium.gravity,
            )
            velocities += immersion_kicks(
                self.context.colliders, index, body, gravity, fraction, dt
            )

    def _drain_and_pour(self, span: Span, fraction: float, dt: float) -> None:
        particles, body, origin = self.particles, self._body, self.medium.origin
        is_removed = self._emitters.drained(span, particles.points)
        extent = np.array(bounds_of(particles.points)) - origin if len(particles) else 0.0
        if not np.isfinite(extent).all():
            remedy = "Bring its settings nearer to their defaults"
            raise BakeError(body.name, "it flew apart", remedy)
        # Particles are dropped well before they leave the range of the grid's hash keys.
        if np.abs(extent).max() > (limit := 0.25 * MAX_COORDINATE * self.medium.pitch):
            is_removed |= abs(particles.points - origin).max(axis=1) > limit
        if is_removed.any():
            particles.keep(np.flatnonzero(~is_removed))
        points, velocities = self._emitters.pour(span, fraction, dt)
        if len(points):
            if (len(particles) + len(points)) * METHODS[self._method_name].bytes > body.max_bytes:
                cause = f"it has grown to {len(particles):,} particles, which fill the memory"
                raise BakeError(body.name, cause, "Raise its Spacing, or add a drain")
            self._add(points, velocities, fraction)

    def _update_track(self, fraction: float, frame_time: float) -> None:
        """Mesh the particles if they are shown as a surface, and advance the whitewater."""
        particles, medium, settings = self.particles, self.medium, self._body.settings
        points, velocities, quads = particles.points, particles.velocities, np.empty((0, 4), "i4")
        white, spray = self._whitewater, getattr(settings, "spray", 0.0)
        if getattr(settings, "display", "SURFACE") == "SURFACE":
            is_fine = self._method_name in {"SPH", "BEADS"} or self.context.effort > 1.0
            dx = medium.pitch if is_fine else medium.cell
            field = field_of(points, velocities, medium.origin, dx, medium.pitch)
            walls = self._boundaries.frozen_at(fraction)
            if spray and frame_time:
                white.step(field, walls, medium.gravity, frame_time)
                white.emit(field, particles, medium.gravity, spray * frame_time)
            points, velocities, quads = surface_of(field, walls, len(points) * medium.pitch**3)
        drops = np.column_stack([white.points, white.velocities, white.is_foam]).astype(np.float32)
        self.track = ParticleTrack(points.copy(), velocities.astype(np.float32), quads, drops)

    def snapshot(self) -> Any:
        reaction = self._reaction and self._reaction.snapshot()
        return deepcopy((self.particles, self._whitewater, self._emitters.poured, reaction))

    def restore(self, state: Any) -> None:
        self.particles, self._whitewater, self._emitters.poured, reaction = deepcopy(state)
        if self._reaction:
            self._reaction.restore(reaction)


def _medium_of(body: Liquid | Grains, context: StepContext, pitch: float, met: list[int]) -> Medium:
    """Estimate the material's depth and its hardest impact. met: its colliders' indices."""
    dx, gravity = body.settings.spacing, context.gravity.strongest
    g, min_depth = max(float(np.linalg.norm(gravity)), TINY), const.MIN_DEPTH * dx
    sources = [each for each in body.emitters if each.role != "DRAIN"]
    meshes = [body.rest[each.rows] for each in sources]
    size = max(float(np.ptp(meshes[0], axis=0).max()), min_depth)
    potentials = -np.concatenate(meshes) @ gravity  # g times the height.
    # It can fall only on the colliders that are not far off to the side.
    flattening = np.eye(3) - np.outer(gravity, gravity) / g**2
    shadow = aabb_of_points(np.concatenate(meshes) @ flattening, const.MAX_FALL_HEIGHT * size)
    walls = map(context.colliders.outline_of, met)
    below = (each for each in walls if any_overlap(aabb_of_points(each @ flattening), shadow))
    lowest = min([potentials.min(), *((-each @ gravity).min() for each in below)])
    drop = min(potentials.max() - lowest, const.MAX_FALL_HEIGHT * size * g)
    speed_squared = max(float(np.dot(each.velocity, each.velocity)) for each in sources)
    fall_speed = math.sqrt(2.0 * drop + speed_squared)
    depth = max(float(np.ptp(potentials)) / g, min_depth)
    origin, gravities = meshes[0].min(axis=0), (context.gravity.now, gravity)
    return Medium(origin, pitch, dx, *gravities, context.effort, fall_speed, depth)
