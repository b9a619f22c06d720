"""Liquid by divergence-free smoothed particle hydrodynamics (DFSPH).

Within a step, lengths are in pitches and times in steps, and a particle's mass and rest density
are 1. With the cubic spline kernel W_ij between particles i and j:

    rho_i = sum_j W_ij + rho_wall                                        density
    D_i = sum_j (v_i - v_j) . grad W_ij + (v_i - v_wall) . grad rho_wall    its rate of change
    v_i = v*_i - sum_j (p_i + p_j) grad W_ij - p_i grad rho_wall            velocity

v* is the velocity after gravity, surface tension and viscosity, and p is the pressure. A wall moves
at v_wall, and adds the density rho_wall of a mirror image of the particles along it. The pressures
solve the constraint

    D_i + b_i <= 0        p_i >= 0        p_i (D_i + b_i) = 0

The bias b lets a thin region close up, and slowly expands a dense one. One more iteration, with the
density's error as b, then corrects the positions alone.

The exception is a viscous liquid that is pulled apart, so that D_i < 0. It has the suction
p_i = zeta D_i of a bulk viscosity zeta, which the code calls `bulk`. A thread then narrows as it
stretches, and does not tear.

Source: Bender and Koschier, "Divergence-Free Smoothed Particle Hydrodynamics" (2015).
"""

import math

import numpy as np

from ...arrays import Floats32, Indices, Points
from ...geometry.normals import unit_rows
from ...jit import kernel, unsigned
from ...numerics.lanes import (
    Lanes,
    load_points,
    load_row,
    numbers_of,
    points_of,
    row_of,
    store_row,
)
from ...numerics.vectors import TINY, clamp, dot, scale, store, sub
from ...settings.fluid import LiquidSettings
from ...threads import parallel_for
from . import constants as const
from .ccd import collide_with_walls
from .contact_line import holding_depth
from .neighbours import neighbours_of
from .particles import (
    Contacts,
    Method,
    Particles,
    SortedParticles,
    cfl_speed,
    relative_cfl_speed,
)
from .planes import listed, planes_near
from .sph_pairs import PASS_WORK, SphPairs, find_densities, wall_density
from .sph_viscosity import apply_thick_viscosity, diffuse, held_by
from .sph_wall_drag import Film, drag_along_colliders
from .walls import Walls, load32


class Sph(Method):
    attribute_count = 1  # Pressure / density, in m²/s², which warm starts the next step.

    def tune(self, settings: LiquidSettings) -> None:
        medium = self.medium
        self.viscosity = settings.viscosity / settings.density  # In m²/s.
        # The acceleration, in m/s², of a surface whose curvature is 1 / pitch.
        self._pinning = settings.surface_tension / settings.density / medium.pitch**2
        self._tension = self._pinning * (self._pinning > const.SPH_MIN_TENSION * medium.g)
        tension = settings.surface_tension / settings.density
        self._puddle_depth = holding_depth(tension, medium.g + TINY, medium.pitch)
        self._rest_pressure = 0.5 * medium.g * medium.depth  # The mean hydrostatic one.
        self._wave_speed = math.sqrt(medium.pitch * max(medium.g, self._tension))

    def max_dt(self, particles: Particles, wall_velocities: Points) -> float:
        pitch, flow = self.medium.pitch, relative_cfl_speed(particles, wall_velocities)
        pressure = max(cfl_speed(particles.attributes), self._rest_pressure)
        waves = self._wave_speed / const.SPH_WAVE_STEP
        rattling = math.sqrt(pressure) / const.SPH_PRESSURE_STEP
        speed = max(flow / const.SPH_CFL, waves, rattling, TINY)
        viscous_dt = const.SPH_MAX_DIFFUSION * pitch**2 / max(self.viscosity, TINY)
        return min(pitch / speed / self.medium.effort, viscous_dt)

    def advance(self, particles: Particles, walls: Walls, is_first: bool) -> None:
        medium, dt, count = self.medium, walls.seconds, len(particles)
        pitch, to_local = medium.pitch, dt / medium.pitch
        state = particles.sort(medium.origin, 2.0 * pitch)
        starts, before, attributes = state.starts, state.points, state.attributes
        runs = starts[np.flatnonzero(np.diff(starts, append=-1))]  # One for each occupied cell.
        counts, others = neighbours_of(state, const.SPH_MAX_NEIGHBOURS)
        planes, slopes = planes_near(walls, runs, before, pitch), np.empty(others.shape, np.float32)
        positions, wall_terms, normals, velocities, out = np.zeros((5, count, 4), np.float32)
        densities, factors = np.zeros((2, count), np.float32)
        load_points(before - before[count // 2], 1.0 / pitch, positions)
        load_points(particles.velocities, to_local, velocities)
        pairs = SphPairs(
            counts, others, slopes, positions, wall_terms, densities, factors, planes, to_local
        )
        parallel_for(find_densities, count, pairs, pitch, normals, weight=20.0)
        if self._tension:
            parallel_for(_apply_tension, count, pairs, normals, self._tension * dt * to_local, out)
        out[:, :3] += medium.gravity * dt * to_local
        physical = self.viscosity * to_local / pitch
        diffusion = max(physical, const.SPH_MIN_VISCOSITY * self._wave_speed * to_local)
        if is_thick := physical > const.SPH_THICK_DIFFUSION:
            forces = out.copy()
        else:
            velocities += out

        # Viscosity. The same sweeps smooth the last pressures, in the fourth lane, because ripples
        # in those push nothing and would pile up. Their mean gradient is set aside meanwhile.
        gradient = np.float32(particles.pressure_gradient * pitch * to_local**2)
        hydrostatic = np.einsum("ni,i->n", positions[:, :3], gradient)
        velocities[:, 3] = attributes[:, 0] * to_local**2 - hydrostatic
        numbers = np.array([diffusion, const.SPH_PRESSURE_SMOOTHING, physical])
        numbers[::2] *= not is_thick
        for _ in range(sweeps := max(math.ceil(numbers[0] / const.SPH_SWEEP_DIFFUSION), 1)):
            parallel_for(diffuse, count, pairs, velocities, numbers / sweeps, out, weight=PASS_WORK)
            velocities, out = out, velocities
        pressures = np.maximum(velocities[:, 3] + hydrostatic, 0.0) * (attributes[:, 0] > 0.0)
        velocities[:, 3] = 0.0

        # The divergence solve, with those pressures as its warm start.
        excess = densities - np.float32(1.0)
        expansion = np.float32(const.SPH_BAUMGARTE) * np.maximum(excess, 0.0)
        if len(particles.crowding):  # Room is made by the positions alone, which adds no energy.
            excess = np.float32(particles.volumes()) * densities - np.float32(1.0)
        biases = np.minimum(excess + np.float32(const.SPH_DENSITY_SLOP), expansion)
        if bulk := const.SPH_BULK_VISCOSITY * physical * is_thick:
            pressures += np.minimum(attributes[:, 0], 0.0) * np.float32(to_local**2)
        if is_thick:
            velocities, crept = self._creep(state, pairs, physical, forces, pressures, velocities)
            lags = _viscous_pressures(pairs, physical, crept, biases, pressures)
        tolerance = const.SPH_TOLERANCE / medium.effort
        tolerance *= 1.0 if attributes.any() else const.SPH_COLD_TOLERANCE
        _solve(pairs, velocities, biases, bulk, pressures, tolerance, const.SPH_MAX_ITERATIONS, out)
        if is_thick:
            pressures = np.maximum(pressures + lags, np.minimum(pressures, 0.0))
        attributes[:, 0] = pressures / to_local**2
        total_change = np.einsum("ni->i", velocities - out)[:3]
        particles.pressure_gradient = total_change / (count * to_local * dt)
        tension = self._pinning * dt * to_local
        film = Film(
            physical * (not is_thick), tension, self._puddle_depth, unit_rows(medium.gravity)
        )
        parallel_for(drag_along_colliders, count, pairs, walls, film, out)
        particles.velocities = points_of(out) / to_local

        # One iteration for the density changes only the positions, and so adds no kinetic energy.
        # More iterations would build up a pressure under which the particles rattle.
        wall_terms[:, 3], velocities[:] = 0.0, 0.0
        biases = np.minimum(excess, const.SPH_MAX_CORRECTION)
        _solve(pairs, velocities, biases, 0.0, 0.0 * excess, 0.0, 1, out)
        particles.points = before + dt * particles.velocities + pitch * points_of(out)
        radius = const.SPH_WALL_DISTANCE * pitch
        self.hits = collide_with_walls(
            walls, runs, before, particles.points, particles.velocities, radius
        )
        self.force_dt = dt
        self._last_step = before, planes, walls, attributes[:, 0].copy()

    def _creep(
        self,
        state: SortedParticles,
        pairs: SphPairs,
        number: float,
        forces: Lanes,
        pressures: Floats32,
        velocities: Lanes,
    ) -> tuple[Lanes, Lanes]:
        """v* of a thick liquid, and its velocities with the last pressures, which act meanwhile."""
        nozzles, pushed = held_by(self.inlets, state, self.medium.pitch), np.empty_like(forces)
        is_held = nozzles >= 0
        velocities[is_held, :3] = self.inlets.velocities[nozzles[is_held]] * pairs.velocity_scale
        parallel_for(
            _apply_pressures, len(forces), pairs, pressures, forces, pushed, weight=PASS_WORK
        )
        crept = apply_thick_viscosity(pairs, number, pushed, is_held, velocities)
        return crept + forces - pushed, crept

    def contacts(self, points: Points, areas: Points, triangles: Indices) -> Contacts:
        """The given patches are not used: each plane of each particle is a patch of its own."""
        positions, planes, walls, pressures = self._last_step
        is_listed = listed(planes)
        rows, touched, pitch = np.nonzero(is_listed)[0], planes[is_listed], self.medium.pitch
        slopes = -wall_density(touched["distance"] / pitch)[1]
        areas = (slopes * pitch**2)[:, None] * touched["normal"]
        triangles = walls.facets["owner"][touched["facet"]]
        return Contacts(positions[rows], areas, pressures[rows], triangles)

    def touches_colliders(self, walls: Walls) -> bool:
        planes = self._last_step[1]
        is_by_collider = walls.facets["owner"][planes["facet"][listed(planes)]] < 0
        return bool(is_by_collider.any()) or super().touches_colliders(walls)


def _viscous_pressures(
    pairs: SphPairs, number: float, velocities: Lanes, biases: Floats32, pressures: Floats32
) -> Floats32:
    """N (D + b): what the pressures lack, since the viscosity will resist them in the next step.

    The solve knows only inertia, so a thick pool would sink in on itself while they built up. This
    is the rotational form of an incremental projection. number: the step's diffusion number N.
    """
    pairs = pairs._replace(factors=np.full_like(biases, number))
    old = np.maximum(pressures, 0.0)
    new = old.copy()
    state = (0.0, 0.0, new, old.copy(), np.empty_like(old))
    parallel_for(_update_pressures, len(old), pairs, velocities, biases, *state, weight=PASS_WORK)
    return (new - old) * (pressures >= 0.0)


def _solve(
    pairs: SphPairs,
    velocities: Lanes,
    biases: Floats32,
    bulk: float,
    pressures: Floats32,
    tolerance: float,
    max_iterations: int,
    out: Lanes,
) -> None:
    """Improve `pressures` in place, by projected Jacobi iterations with Nesterov's momentum.

    velocities: v*, before the pressure acts. out: receives the velocities after it.
    bulk: zeta.
    """
    count, ahead, errors = len(biases), pressures.copy(), np.empty_like(biases)
    out[:], since_restart, first_squares = velocities, 0, 0.0
    for iteration in range(max_iterations):
        if iteration or ahead.any():
            parallel_for(_apply_pressures, count, pairs, ahead, velocities, out, weight=PASS_WORK)
        state = (bulk, since_restart / (since_restart + 3.0), pressures, ahead, errors)
        parallel_for(_update_pressures, count, pairs, out, biases, *state, weight=PASS_WORK)
        squares = float(np.einsum("n,n->", errors, errors))
        first_squares = first_squares if since_restart else squares
        since_restart += 1
        if squares > const.SPH_MAX_ERROR_GROWTH * first_squares + tolerance**2:
            # Some particles are so crowded that the iteration overshoots.
            pairs.factors[:], ahead[:], since_restart = 0.5 * pairs.factors, pressures, 0
        elif iteration + 1 >= const.SPH_MIN_ITERATIONS and errors.mean() < tolerance:
            break
    parallel_for(_apply_pressures, count, pairs, pressures, velocities, out, weight=PASS_WORK)


@kernel
def _apply_tension(
    start: int, stop: int, pairs: SphPairs, normals: Lanes, tension: float, out: Lanes
) -> None:
    """Write the change of velocity that pulls the surface in by its curvature.

    The curvature is fitted to how the neighbours' normals diverge. A cohesive force between pairs
    would be simpler, but it sets the liquid like a crystal.
    """
    for index in range(start, stop):
        normal, position = load32(normals[index]), load32(pairs.positions[index])
        divergence, spread, strength = 0.0, 1e-3, normals[index, 3]
        for other in pairs.others[index, : pairs.counts[index] * (strength > 0.0)]:
            offset = sub(load32(pairs.positions[other]), position)
            divergence += normals[other, 3] * dot(sub(load32(normals[other]), normal), offset)
            spread += normals[other, 3] * dot(offset, offset)
        curvature = clamp(2.0 * divergence / spread, -1.0, 1.0)
        change = -tension * curvature * strength / const.SPH_SURFACE_GRADIENT
        store(out[index], scale(normal, change))


@kernel
def _apply_pressures(
    start: int, stop: int, pairs: SphPairs, pressures: Floats32, velocities: Lanes, out: Lanes
) -> None:
    for index in range(start, stop):
        position, pressure = load_row(pairs.positions, index), pressures[index]
        others, slopes = pairs.others[index], pairs.slopes[index]
        total = row_of(load32(pairs.walls[index])) * pressure
        for slot in range(unsigned(pairs.counts[index])):
            other = unsigned(others[slot])
            offset = position - load_row(pairs.positions, other)
            total += offset * (slopes[slot] * (pressure + pressures[other]))
        store_row(out, index, load_row(velocities, index) - total)


@kernel
def _update_pressures(
    start: int,
    stop: int,
    pairs: SphPairs,
    velocities: Lanes,
    biases: Floats32,
    bulk: float,
    momentum: float,
    pressures: Floats32,
    ahead: Floats32,
    errors: Floats32,
) -> None:
    """Raise each pressure by its error D + b, and let it go negative only as zeta allows.

    ahead: the pressures extrapolated by the momentum, from which `velocities` were computed.
    """
    for index in range(start, stop):
        position, velocity = load_row(pairs.positions, index), load_row(velocities, index)
        others, slopes = pairs.others[index], pairs.slopes[index]
        total = velocity * load_row(pairs.walls, index)
        for slot in range(unsigned(pairs.counts[index])):
            other = unsigned(others[slot])
            offset = position - load_row(pairs.positions, other)
            total += (velocity - load_row(velocities, other)) * (offset * slopes[slot])
        x, y, z, _ = numbers_of(total)
        rate, factor = x + y + z + pairs.walls[index, 3], pairs.factors[index]
        error = rate + biases[index]
        pressure = max(ahead[index] + factor * error, 0.0)
        if bulk and not pressure:
            pressure = min(ahead[index] + factor * rate, 0.0) * bulk / (bulk + factor)
            error = (pressure - ahead[index]) / factor
        ahead[index] = pressure + momentum * (pressure - pressures[index])
        pressures[index], errors[index] = pressure, abs(error) * (pressure != 0.0)
