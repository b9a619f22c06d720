"""The meshes that add and remove particles: starting volumes, inflows and drains."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.colliders import MovingColliders
from ...collision.interior import (
    Region,
    fitted_pitches,
    inside_of,
    lattice_in,
    region_of,
)
from ...errors import BakeError
from ...geometry.normals import unit_rows
from ...geometry.weld import diagonal
from ...model.fluid import Emitter, Flow, Liquid
from ...model.source import Span
from ...numerics.cubic import value_at
from ...settings.fluid import method_of
from .constants import CREEPING_SPEED, VELOCITY_DIFFERENCE_STEP
from .nozzles import Nozzles, layered_nozzles, staggered_nozzles
from .particles import Inlets, Medium

Shape = TypeVar("Shape")


class EmitterShapes:
    """A cache of one shape for each emitter, such as its voxels, which lasts until it moves."""

    def __init__(self) -> None:
        self._cached: dict[str, tuple[Points, tuple[float, ...], Any]] = {}

    def get(self, build: Callable[..., Shape], emitter: Emitter, mesh: Points, *rest: Any) -> Shape:
        """Return `build(mesh, emitter.triangles, *rest)`. The last may follow its Velocity."""
        known = self._cached.get(emitter.name)
        if not (known and known[1] == emitter.velocity and np.array_equal(known[0], mesh)):
            known = mesh, emitter.velocity, build(mesh, emitter.triangles, *rest)
            self._cached[emitter.name] = known
        return known[2]


def fitted_pitch(flow: Flow, nominal: float) -> float:
    """A pitch near the nominal one, at which whole particles fill the first starting volume."""
    for emitter in flow.emitters:
        if emitter.role == "START":
            return float(np.prod(fitted_pitches(flow.rest[emitter.rows], nominal)) ** (1 / 3))
    return nominal


class _Stream(NamedTuple):
    """An inflow that is open during a step."""

    number: int  # Of its emitter.
    nozzles: Nozzles  # Where they are at the step's end.
    velocity: Floats  # Of what comes out, relative to the nozzles, in m/s.
    motion: Floats  # The nozzles' own velocity.


class Emitters:
    """All the emitters of one liquid, or of one material of grains."""

    def __init__(self, flow: Flow, medium: Medium, nominal_pitch: float) -> None:
        self.flow, self._medium, self._nominal_pitch = flow, medium, nominal_pitch
        self._cage, self._flows = (flow.name, "cage"), (flow.name, "flows")
        # How far each inflow has poured, in layers of particles.
        self.poured = [0.5] * len(flow.emitters)
        self._shapes = EmitterShapes()

    def fill(self, span: Span, colliders: MovingColliders, met: list[int]) -> tuple[Points, Array]:
        """Returns the particles of the starting volumes, and the index of the emitter of each.

        met: the indices of the colliders that they must stay out of.
        """
        points, owners, filled = [np.empty((0, 3))], [np.empty(0, int)], list[Region]()
        pitch = self._medium.pitch
        for number, emitter in self._with_role("START"):
            mesh = span.start[self._cage][emitter.rows]
            pitches = np.full(3, pitch) if filled else fitted_pitches(mesh, self._nominal_pitch)
            found = lattice_in(mesh, emitter.triangles, pitches)
            for region in filled:
                found = found[~region.holds(found)]
            if not (len(found) or filled):
                cause = f"it holds no particle at a Spacing of {self._medium.cell:.3g} m"
                raise BakeError(emitter.name, cause, "Lower that, or give it a volume")
            # A closed collider that holds most of the particles is their tank, and not an obstacle.
            for index in met:
                is_inside = inside_of(colliders, index, found)
                found = found[is_inside == (2 * is_inside.sum() > len(found))]
            points.append(found)
            owners.append(np.full(len(found), number))
            filled.append(region_of(mesh, emitter.triangles, mesh.min(axis=0), pitch))
        return np.concatenate(points), np.concatenate(owners)

    def launch_velocities(self, span: Span, points: Points, owners: Array) -> Points:
        """For each particle, its starting volume's Velocity plus that mesh's rigid motion."""
        velocities, curves = np.zeros_like(points), span.curve(self._cage)
        for number, emitter in self._with_role("START"):
            curve, is_owned = curves[:, emitter.rows], owners == number
            centre, motion = curve[0].mean(axis=0), 3.0 * (curve[1] - curve[0]) / span.duration
            arms = curve[0] - centre
            inertia = (arms**2).sum() * np.eye(3) - np.einsum("ni,nj->ij", arms, arms)
            angular = np.linalg.lstsq(inertia, np.cross(arms, motion).sum(axis=0), rcond=None)[0]
            tangential = np.cross(angular, points[is_owned] - centre)
            velocities[is_owned] = motion.mean(axis=0) + emitter.velocity + tangential
        return velocities

    def _velocity_of(self, inflow: Emitter) -> Floats:
        """An inflow without a Velocity pours downward, at sqrt(g * its size) or less."""
        if any(inflow.velocity):
            return np.array(inflow.velocity)
        gravity, size = self._medium.strongest_gravity, diagonal(self.flow.rest[inflow.rows])
        down = unit_rows(gravity) if gravity.any() else np.array([0.0, 0.0, -1.0])
        g, settings = max(math.hypot(*gravity), 1.0), self.flow.settings
        speed = math.sqrt(g * size)
        if isinstance(self.flow, Liquid) and settings.viscosity:
            speed = min(speed, CREEPING_SPEED * g * size**2 * settings.density / settings.viscosity)
        return down * speed

    def max_inflow_speed(self) -> float:
        inflows = self._with_role("INFLOW")
        return max((float(np.linalg.norm(self._velocity_of(e))) for _, e in inflows), default=0.0)

    def _streams(self, span: Span, fraction: float, dt: float) -> Iterator[_Stream]:
        """The inflows that are open in the step that ends at this fraction of the frame."""
        build = staggered_nozzles if isinstance(self.flow, Liquid) else layered_nozzles
        middle = fraction - 0.5 * dt / span.duration
        flows = (1.0 - middle) * span.start[self._flows] + middle * span.end[self._flows]
        for number, emitter in self._with_role("INFLOW"):
            if flows[number] <= 0.0:
                continue
            curve, velocity = span.curve(self._cage)[:, emitter.rows], self._velocity_of(emitter)
            nozzles = self._shapes.get(build, emitter, curve[0], velocity, self._medium.pitch)
            if not len(nozzles.points):
                cause = "it is narrower than a particle, seen along its Velocity"
                remedy = "Lower its Spacing, or turn it to face that way"
                raise BakeError(emitter.name, cause, remedy)
            centres, step = curve.mean(axis=1), VELOCITY_DIFFERENCE_STEP
            centre = value_at(centres, fraction)
            motion = (value_at(centres, fraction + step) - centre) / (step * span.duration)
            nozzles = nozzles._replace(points=nozzles.points + (centre - centres[0]))
            yield _Stream(number, nozzles, flows[number] * velocity, motion)

    def inlets(self, span: Span, fraction: float, dt: float) -> Inlets:
        """The open nozzles at the start of the step that ends at this fraction of the frame."""
        points, velocities = [np.empty((0, 3))], [np.empty((0, 3))]
        for _, nozzles, velocity, motion in self._streams(span, fraction, dt):
            points.append(nozzles.points - dt * motion)
            velocities.append(np.broadcast_to(velocity + motion, nozzles.points.shape))
        return Inlets(np.concatenate(points), np.concatenate(velocities))

    def pour(self, span: Span, fraction: float, dt: float) -> tuple[Points, Points]:
        """The positions and velocities of the particles that come out in one step.

        Each has fallen freely since its own moment in the step, so the stream has no gaps.
        fraction: of the frame, at the step's end.
        """
        points, velocities, gravity = [np.empty((0, 3))], [np.empty((0, 3))], self._medium.gravity
        for number, nozzles, velocity, motion in self._streams(span, fraction, dt):
            rate, first = math.hypot(*velocity) / nozzles.layer_depth, self.poured[number]
            self.poured[number] = last = first + rate * dt
            moments = np.arange(int(first), int(last) + 1)[:, None] + nozzles.phases
            is_due = (first < moments) & (moments <= last)
            ages = (last - moments[is_due, None]) / rate
            random = np.random.default_rng([number, int(last * len(nozzles.points))])
            jitter = random.uniform(-nozzles.jitter, nozzles.jitter, (len(ages), 3))
            jitter *= method_of(self.flow.settings) != "BEADS"  # They would overlap.
            starts = nozzles.points[np.nonzero(is_due)[1]] + jitter
            points.append(starts + ages * (velocity + 0.5 * ages * gravity))
            # A liquid's velocity belongs to the middle of the step, as in leapfrog.
            lag = 0.5 * dt * isinstance(self.flow, Liquid)
            velocities.append(velocity + motion + (ages - lag) * gravity)
        return np.concatenate(points), np.concatenate(velocities)

    def drained(self, span: Span, points: Points) -> Flags:
        """Whether each point is in a drain that is open."""
        is_drained, origin, dx = np.zeros(len(points), bool), self._medium.origin, self._medium.cell
        for number, emitter in self._with_role("DRAIN"):
            if span.start[self._flows][number] > 0.0:
                mesh = span.start[self._cage][emitter.rows]
                region = self._shapes.get(region_of, emitter, mesh, origin, dx)
                is_drained |= region.holds(points)
        return is_drained

    def _with_role(self, role: str) -> list[tuple[int, Emitter]]:
        return [(n, each) for n, each in enumerate(self.flow.emitters) if each.role == role]
