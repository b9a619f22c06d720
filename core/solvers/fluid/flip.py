"""Liquid as particles that carry the velocity, and a MAC grid that keeps it incompressible.

The method has the name FLIP, after its family. Its transfers are those of APIC (apic.py), so each
step replaces the particles' velocities, and none is blended in. It solves

    Du/Dt = g - grad(p) / rho + div(2 nu D)            div(u) = 0
    p = sigma kappa on the free surface                u . n = u_wall . n on a wall

u is the velocity, D its rate of strain, g gravity, p the pressure, rho the density, nu the
kinematic viscosity, sigma the surface tension, kappa twice the surface's mean curvature, and n a
wall's normal. Where a collider would have to pull, the liquid leaves it, and p = 0 there instead.

A cell is fluid if it is more than half full. That volume fraction is also the level set which
places the surface within a cell. A second Poisson solve moves particles out of crowded cells, so
that the volume does not drift.

Sources: Jiang, Schroeder, Selle, Teran and Stomakhin, "The Affine Particle-In-Cell Method" (2015).
Kugelstadt, Longva, Thuerey and Bender, "Implicit Density Projection for Volume Conserving Liquids"
(2019).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, FlagTable, Floats, Floats32, IndexTable, Indices, Points
from ...jit import kernel
from ...numerics.lanes import Lanes, lanes_of
from ...numerics.vectors import TINY, ZERO, add_scaled, dot, load, scale, sub, unit
from ...settings.fluid import LiquidSettings
from . import apic, mac
from . import constants as const
from . import grid as grids
from .ccd import collide_with_walls
from .contact_line import pin_contact_lines
from .cut_faces import CutFaces, cut_faces_of, without_buried
from .film_shifting import shift_films
from .grid import FIRST_CELL, SparseGrid, cell_count, for_cells, new_stencil
from .mac import FluidCells
from .particles import Contacts, Inlets, Method, Particles, cfl_speed, max_speed
from .pressure import PoissonSolver
from .separation import parted, parting_cells
from .trilinear import CENTRES, locate, node_of
from .viscosity import apply_viscosity
from .volume_fraction import volume_fractions
from .wall_drag import Wetting, apply_wall_drag
from .walls import Walls


class _PressureField(NamedTuple):
    """The pressure that a step found, which is kept for the obstacles in the liquid."""

    grid: SparseGrid
    links: IndexTable  # Those of `CutFaces`.
    is_fluid: Flags
    pressures: Floats  # (cells,): pressure / density, in m²/s².
    gravity: Floats


class Flip(Method):
    attribute_count = 9  # The gradient of each component of the velocity, in m/s per cell.

    def tune(self, settings: LiquidSettings) -> None:
        medium = self.medium
        self.viscosity = settings.viscosity / settings.density  # nu, in m²/s.
        self._tension = settings.surface_tension / settings.density  # sigma / rho, in m³/s².
        self._wetting = Wetting(self.viscosity, self._tension)
        if self._tension < const.FLIP_MIN_TENSION * medium.g * medium.cell**2:
            self._tension = 0.0

    def max_dt(self, particles: Particles, wall_velocities: Points) -> float:
        dx, g = self.medium.cell, self.medium.g
        # The speed of the shortest waves that the grid holds, from gravity and surface tension.
        waves = math.sqrt(g * dx + 6.0 * self._tension / dx) / const.FLIP_WAVE_STEP
        speed = cfl_speed(particles.velocities)
        flow = max(
            speed / const.FLIP_CFL, min(speed / const.FLIP_LONG_CFL, dx / const.FLIP_LONG_STEP)
        )
        return dx / max(flow, max_speed(wall_velocities), waves, TINY) / self.medium.effort

    def advance(self, particles: Particles, walls: Walls, is_first: bool) -> None:
        self.begin_step(particles, walls, is_first)(walls)

    def begin_step(
        self, particles: Particles, walls: Walls, is_first: bool
    ) -> Callable[[Walls], None]:
        """All that does not depend on the walls' velocities is done only once."""
        medium, dt, dx = self.medium, walls.seconds, self.medium.cell
        # As in leapfrog, velocities belong to the middles of steps, and forces act from one middle
        # to the next. A free fall is then exact, however the steps vary.
        force_dt = 0.5 * (dt + particles.last_dt)
        fall = force_dt * medium.gravity
        fall += 0.5 * particles.last_dt * (particles.last_gravity - medium.gravity)
        particles.last_dt, particles.last_gravity = dt, medium.gravity.copy()
        old = particles.sort(medium.origin + const.FLIP_GRID_OFFSET * dx, dx)
        grid, count = old.grid, cell_count(old.grid)
        colours = grids.colour_blocks(grid, old.starts)
        fractions = volume_fractions(old, particles.volumes(), colours, walls, medium.pitch)
        cuts = without_buried(grid, cut_faces_of(grid, walls), fractions)
        forced, masses = np.zeros((2, count, 4), np.float32)
        grids.scatter(apic.particles_to_grid, colours, 2000.0, old, forced, masses)
        for_cells(_normalise, grid, 64.0, fall, (medium.pitch / dx) ** 3, forced, masses)
        for_cells(
            apply_wall_drag, grid, 32.0, grid, cuts, masses, fall, self._wetting, force_dt, forced
        )
        tension = self._wetting.tension
        pin_contact_lines(grid, cuts, masses, medium.gravity, fall, tension, force_dt, forced)

        dirichlet, excess, capillary, zeros = np.zeros((4, count), np.float32)
        levels = np.minimum(fractions, 1.0) - np.float32(0.5)
        fluid = FluidCells(cuts.links, fractions > 0.5, levels, zeros)
        for_cells(_classify_cells, grid, 64.0, fluid, fractions, dirichlet, excess)
        if self._tension:
            _add_curvatures(cuts.links, fractions, capillary)
            capillary *= self._tension * force_dt / dx**2
        poisson = PoissonSolver(grid, cuts.links, fluid.is_fluid, dirichlet)
        self.force_dt, self._is_by_collider = force_dt, cuts.is_by_collider

        shifts = _shifts_of(grid, cuts, fluid, poisson, excess, is_first)
        diffusion = self.viscosity * force_dt / dx**2
        tense = fluid._replace(surface_pressures=capillary)
        suction = (const.FLIP_MAX_SUCTION * medium.g + 2.0 * self._tension / dx**2) * force_dt

        def solve(cuts: CutFaces) -> apic.GridFlow:
            faces, drop_faces, solver = forced.copy(), forced, poisson
            rhs = dirichlet * capillary - mac.divergence_of(grid, cuts, faces)
            pressures = solver.solve(rhs, const.FLIP_TOLERANCE)
            is_parting = parting_cells(cuts, dirichlet, pressures, suction)
            if is_parting.any():
                pinned = dirichlet + np.float32(const.MAX_GHOST_WEIGHT) * is_parting
                solver = PoissonSolver(grid, cuts.links, fluid.is_fluid, pinned)
                pressures = solver.solve(rhs, const.FLIP_TOLERANCE)
                cuts = parted(grid, cuts, is_parting)
            if diffusion > const.FLIP_MIN_DIFFUSION:
                is_borne = _accelerate(grid, cuts, tense, pressures, faces) != 0.0
                pressures += self._diffuse(grid, cuts, fluid, solver, masses, diffusion, faces)
                # Drops and threads feel the viscosity, but a pool below must not hold them up.
                drop_faces = faces + is_borne * lanes_of(fall[None])
            else:
                _project(grid, cuts, tense, pressures, faces, 1.0)
            pressures *= dx / force_dt
            self._last_pressures = _PressureField(
                grid, cuts.links, fluid.is_fluid, pressures, medium.gravity
            )
            return apic.GridFlow(faces, drop_faces, fractions, shifts)

        def take(moving: Walls) -> None:
            flow = solve(
                cuts
                if moving is walls
                else without_buried(grid, cut_faces_of(grid, moving), fractions)
            )
            particles.points = points = np.empty_like(old.points)

            for_cells(apic.grid_to_particles, grid, 500.0, old, flow, dt, points)
            shift_films(old, cuts, fluid.is_fluid, medium.gravity, tension, dt, points)
            radius = const.FLIP_WALL_DISTANCE * medium.pitch
            self.hits = collide_with_walls(
                moving, old.runs(), old.points, points, old.velocities, radius
            )

        return take

    def _diffuse(
        self,
        grid: SparseGrid,
        cuts: CutFaces,
        fluid: FluidCells,
        poisson: PoissonSolver,
        masses: Lanes,
        number: float,
        faces: Lanes,
    ) -> Floats:
        """Apply the viscosity to the faces, and project again. Returns the pressures of that."""
        is_held = np.zeros(faces.shape, bool)
        _hold_inlets(grid, self.inlets, faces, is_held)
        apply_viscosity(grid, cuts, masses, is_held, number, faces)
        pressures = poisson.solve(-mac.divergence_of(grid, cuts, faces), const.FLIP_TOLERANCE)
        _accelerate(grid, cuts, fluid, pressures, faces)
        is_valid = masses > const.MIN_FACE_MASS
        is_valid[:, :3] &= cuts.links[:, ::2] != np.arange(len(faces))[:, None]
        mac.extrapolate(grid, cuts, faces, is_valid, 1.0)
        return pressures

    def pressures_at(self, points: Points, normals: Points) -> Floats:
        """The last step's pressure / density, in m²/s², on the side that each normal points to."""
        found = np.zeros(len(points))
        _sample_pressures(self._last_pressures, points, normals, new_stencil(), found)
        return found

    def contacts(self, points: Points, areas: Points, triangles: Indices) -> Contacts:
        return Contacts(points, areas, self.pressures_at(points, areas), triangles)

    def touches_colliders(self, walls: Walls) -> bool:
        is_pressed = self._is_by_collider & self._last_pressures.is_fluid
        return bool(is_pressed.any()) or super().touches_colliders(walls)


def _shifts_of(
    grid: SparseGrid,
    cuts: CutFaces,
    fluid: FluidCells,
    poisson: PoissonSolver,
    excess: Floats32,
    is_first: bool,
) -> Lanes:
    """The volume correction, which displaces particles by at most a cell, and adds no velocity.

    It is empty in a step that needs none. is_first: whether the step is the first of its frame.
    """
    is_crowded = excess.sum() > const.FLIP_MAX_CROWDING * np.count_nonzero(fluid.is_fluid)
    if not (is_crowded or (is_first and excess.any())):
        return np.empty((0, 4), np.float32)
    shifts, pressures = (
        np.zeros((len(excess), 4), np.float32),
        poisson.solve(excess, const.FLIP_VOLUME_TOLERANCE),
    )
    # Particles that a blow has pressed flat against a wall must be lifted off it.
    loose = parted(grid, cuts, excess >= const.FLIP_LIFT_EXCESS)
    _project(grid, loose, fluid, pressures, shifts, 0.0)
    return np.clip(shifts, -1.0, 1.0, out=shifts)


def _project(
    grid: SparseGrid, cuts: CutFaces, fluid: FluidCells, p: Floats, faces: Lanes, wall_gain: float
) -> None:
    """Subtract the gradient of the pressures `p`, and extend the result past the fluid cells."""
    mac.extrapolate(grid, cuts, faces, mac.subtract_gradient(grid, fluid, p, faces), wall_gain)


def _accelerate(
    grid: SparseGrid, cuts: CutFaces, fluid: FluidCells, p: Floats, faces: Lanes
) -> Lanes:
    """Like `_project`, but extend only the change, which it returns.

    The outer faces of a thread so keep their rotation.
    """
    _project(grid, cuts, fluid, p, change := np.zeros_like(faces), 0.0)
    faces += change
    return change


@kernel
def _normalise(
    start: int, stop: int, dv: Floats, volume: float, sums: Lanes, weights: Lanes
) -> None:
    """Turn the weighted sums into velocities plus `dv`, and the weights into how full faces are.

    volume: of a particle, in cells.
    """
    for cell in range(start, stop):
        for axis in range(3):
            sums[cell, axis] = sums[cell, axis] / max(weights[cell, axis], 1e-20) + dv[axis]
            weights[cell, axis] *= volume


@kernel
def _hold_inlets(grid: SparseGrid, inlets: Inlets, faces: Lanes, is_held: FlagTable) -> None:
    """Give the faces of each nozzle's cell its velocity, so that a thick thread hangs from it."""
    for index in range(len(inlets.points)):
        cell = grids.cell_of(grid, load(inlets.points[index]))
        for side in range(6 if cell >= FIRST_CELL else 0):
            axis = side >> 1
            owner = grids.adjacent_cell(grid, cell, axis, side & 1)
            if owner >= FIRST_CELL:
                faces[owner, axis], is_held[owner, axis] = inlets.velocities[index, axis], True


@kernel
def _classify_cells(
    start: int, stop: int, fluid: FluidCells, fractions: Floats32, d: Floats32, excess: Floats32
) -> None:
    """Find each fluid cell's Dirichlet weight `d` at the free surface, and its excess of volume.

    The excess can be negative only deep in the liquid, since a cell at the surface is partly empty.
    """
    links, is_fluid, levels, _ = fluid
    for cell in range(start, stop):
        if not is_fluid[cell]:
            continue
        is_deep = True
        for other in links[cell]:
            is_deep &= levels[other] > 0.1
            if not is_fluid[other]:
                d[cell] += mac.ghost_weight(levels[cell], levels[other])
        error = fractions[cell] - 1.0
        if error > const.FLIP_VOLUME_SLOP or (error < -const.FLIP_VOLUME_SLOP and is_deep):
            excess[cell] = min(error, const.FLIP_MAX_EXCESS)


def _add_curvatures(links: IndexTable, fractions: Floats32, out: Floats32) -> None:
    """Add kappa, in 1/cells, as the divergence of the smoothed volume fraction's unit normal."""
    smooth = np.minimum(fractions, 1.0)
    for side in (0, 2, 4):
        smooth = 0.5 * smooth + 0.25 * (smooth[links[:, side]] + smooth[links[:, side + 1]])
    normals = np.stack([smooth[links[:, side]] - smooth[links[:, side + 1]] for side in (0, 2, 4)])
    normals /= np.sqrt((normals**2).sum(axis=0)) + np.float32(0.01)
    for axis, along in enumerate(normals):
        out += 0.5 * (along[links[:, 2 * axis + 1]] - along[links[:, 2 * axis]])


@kernel
def _sample_pressures(
    field: _PressureField, points: Points, normals: Points, stencil: Indices, out: Floats
) -> None:
    """Interpolate the fluid cells a little way out, each extended hydrostatically to the point.

    Over a cell that has no wall above it, the extension ends at the free surface. A suction on a
    body's dry sides would pull a light one about.
    """
    grid, links, is_fluid, pressures, gravity = field
    x, y, z = abs(gravity[0]), abs(gravity[1]), abs(gravity[2])
    vertical = 2 if z >= max(x, y) else int(y > x)
    up = 2 * vertical + int(gravity[vertical] < 0.0)
    reach = const.FLIP_PROBE_DISTANCE * grid.dx
    for index in range(len(points)):
        point = load(points[index])
        probe = add_scaled(point, unit(load(normals[index]), ZERO), reach)
        cell = grids.cell_of(grid, probe)
        if cell < FIRST_CELL:
            continue
        local = scale(sub(probe, grids.visit_cell(grid, cell, stencil)), 1.0 / grid.dx)
        first, offset = locate(local, CENTRES)
        total = weights = 0.0
        for corner in range(8):
            slot, weight, to_node = node_of(first, offset, corner)
            node = stencil[slot]
            to_point = sub(point, add_scaled(probe, to_node, grid.dx))
            # A cell behind the patch is on the other side of a thin wall.
            if is_fluid[node] and dot(to_point, load(normals[index])) <= 0.0:
                pressure = pressures[node] + dot(load(gravity), to_point)
                if links[node, up] != node:
                    pressure = max(pressure, min(pressures[node], 0.0))
                total, weights = total + weight * pressure, weights + weight
        out[index] = total / max(weights, 0.05)
