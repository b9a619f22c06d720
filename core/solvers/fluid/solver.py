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

from ...arrays import Points
from ...errors import BakeError
from ...geometry.bvh import bounds_of
from ...model.fluid import Grains, Liquid, ParticleTrack
from ...model.source import Span
from ...numerics.vectors import TINY
from ...settings.fluid import METHODS, method_of
from ..base import StepContext, SystemMember, next_step_end
from ..force_fields import add_field_forces
from . import constants as const
from .boundaries import Boundaries
from .emitters import Emitters, fitted_pitch
from .grid import MAX_COORDINATE
from .particles import Medium, Method, Particles
from .rigid_floats import LONGEST_STEP, Floating
from .surface import field_of, surface_of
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
    """It leaves the work to a shared stepper, which runs after rigid bodies begin their frame."""

    def __init__(self, body: Liquid | Grains, context: StepContext) -> None:
        self._system = context.shared(partial(ParticleSystem, body))

    def track(self) -> ParticleTrack:
        return self._system.track


class ParticleSystem:
    """One liquid, or one material of grains. A `fraction` says how much of the frame has passed."""

    def __init__(self, body: Liquid | Grains, context: StepContext) -> None:
        self._body, self._context, self._method_name = body, context, method_of(body.settings)
        self._whitewater, self._is_built = Whitewater(), False

    def launch(self, span: Span) -> None:
        """After a pre-roll this is called a second time, and then only adds the velocities."""
        if is_first := not self._is_built:
            self._build(span)
        if span.time >= 0.0 and len(particles := self.particles):
            # A pre-roll has mixed the particles, so all then count as the first starting volume's.
            owners = self._owners if is_first else np.full(len(particles), self._owners[:1].sum())
            particles.velocities += self._emitters.launch_velocities(span, particles.points, owners)
        self._boundaries.begin_frame()
        self._update_track(0.0, 0.0)

    def _build(self, span: Span) -> None:
        body, context, self._is_built = self._body, self._context, True
        dx, floating = body.settings.spacing, None
        nominal_pitch = dx * METHODS[self._method_name].pitch
        # DEM spheres have a fixed size, so their lattice cannot be fitted to a mesh.
        pitch = nominal_pitch if self._method_name == "BEADS" else fitted_pitch(body, nominal_pitch)
        if context.has_solids and body.coupled:
            floating = Floating(context, body.coupled, dx, body.settings.density)
        self._boundaries = Boundaries(context, body.meets, floating)
        self._boundaries.begin_frame()
        self.medium = _medium_of(body, context, pitch, self._boundaries.points_at(0.0))
        self.method: Method = method_class(self._method_name)(self.medium, body.settings)
        self._emitters = Emitters(body, self.medium, nominal_pitch)
        points, owners = self._emitters.fill(span, context.colliders, self._boundaries.indices)
        is_free = ~floating.holds(points) if floating else slice(None)
        points, self._owners = points[is_free], owners[is_free]
        empty = points[:0]
        self.particles = Particles(empty, empty, self.method.initial_attributes(empty))
        self._add(points, np.zeros_like(points))

    def _add(self, points: Points, velocities: Points) -> None:
        points, fits = self.method.admit(points, self.particles)
        points, velocities = points[fits], velocities[fits]
        self.particles.add(points, velocities, self.method.initial_attributes(points))

    def step(self, span: Span) -> None:
        particles, boundaries, start = self.particles, self._boundaries, 0.0
        boundaries.begin_frame()
        while start < 1.0:
            end = next_step_end(start, 1.0, (1.0 - start) * span.duration / self._max_dt(span))
            dt = (end - start) * span.duration
            walls = boundaries.step(start, end, dt)
            if len(particles):
                self._apply_fields(span, start, dt)
                self.method.advance(particles, walls, start == 0.0)
                if boundaries.floating:
                    boundaries.floating.feel(self.method, walls)
            self._drain_and_pour(span, end, dt)
            start = end
        self._update_track(1.0, span.duration)

    def _max_dt(self, span: Span) -> float:
        particles, dx = self.particles, self.medium.cell
        dt = dx / max(self._emitters.max_inflow_speed(), TINY)
        dt = min(dt, LONGEST_STEP) if self._boundaries.floating else dt
        if len(particles):
            reach = const.WALL_SPEED_REACH * dx
            velocities = self._boundaries.velocities_near(particles.points, reach, span.duration)
            dt = min(dt, self.method.max_dt(particles, velocities))
        return max(dt, 1.0 / const.MAX_STEPS_PER_SECOND)

    def _apply_fields(self, span: Span, fraction: float, dt: float) -> None:
        if len(fields := self._context.fields.records) and (gain := self._body.settings.wind):
            points, velocities = self.particles.points, self.particles.velocities
            time = span.time + fraction * span.duration
            add_field_forces(fields, points, time, fraction, gain * dt, velocities)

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
            self._add(points, velocities)

    def _update_track(self, fraction: float, frame_time: float) -> None:
        """Mesh the particles if they are shown as a surface, and advance the whitewater."""
        particles, medium, settings = self.particles, self.medium, self._body.settings
        points, velocities, quads = particles.points, particles.velocities, np.empty((0, 4), "i4")
        white, spray = self._whitewater, getattr(settings, "spray", 0.0)
        if getattr(settings, "display", "SURFACE") == "SURFACE":
            is_fine = self._method_name in {"SPH", "BEADS"} or self._context.effort > 1.0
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
        floating = self._boundaries.floating and self._boundaries.floating.snapshot()
        return deepcopy((self.particles, self._whitewater, self._emitters.poured, floating))

    def restore(self, state: Any) -> None:
        self.particles, self._whitewater, self._emitters.poured, floating = deepcopy(state)
        if self._boundaries.floating:
            self._boundaries.floating.restore(floating)


def _medium_of(body: Liquid | Grains, context: StepContext, pitch: float, walls: Points) -> Medium:
    """Estimate the material's depth and its hardest impact. walls: the boundaries' vertices."""
    dx, gravity = body.settings.spacing, np.array(context.gravity)
    g, min_depth = max(float(np.linalg.norm(gravity)), TINY), const.MIN_DEPTH * dx
    sources = [each for each in body.emitters if each.role != "DRAIN"]
    meshes = [body.rest[each.rows] for each in sources]
    size = max(float(np.ptp(meshes[0], axis=0).max()), min_depth)
    potentials = -np.concatenate(meshes) @ gravity  # g times the height.
    lowest = (-walls @ gravity).min(initial=potentials.min())
    drop = min(potentials.max() - lowest, const.MAX_FALL_HEIGHT * size * g)
    speed_squared = max(float(np.dot(each.velocity, each.velocity)) for each in sources)
    fall_speed = math.sqrt(2.0 * drop + speed_squared)
    depth = max(float(np.ptp(potentials)) / g, min_depth)
    return Medium(meshes[0].min(axis=0), pitch, dx, gravity, context.effort, fall_speed, depth)
