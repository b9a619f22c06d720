"""Smoke and fire, as incompressible air on a MAC grid that grows and shrinks with the smoke.

    Du/Dt = -grad(p) + b T up + epsilon dx (N x omega)        div(u) = 0
    DF/Dt = -F / t_burn
    DT/Dt = -T / t_cool + HEAT_PER_FUEL F / t_burn
    Ds/Dt = -s / t_life + SOOT_PER_FUEL F / t_burn

u is the velocity, p the pressure over the density, F the fuel, T the heat and s the soot. b is the
Buoyancy setting, `up` points against gravity, and the times t are the settings Burning, Cooling and
Lifetime. In the vorticity confinement, epsilon is the Vorticity setting, dx the size of a cell,
omega = curl(u), and N the unit gradient of |omega|. The grid's rim is open air, where p = 0.

Source: Fedkiw, Stam and Jensen, "Visual Simulation of Smoke" (2001).
"""

import math
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Floats, Floats32, Indices, Points, Triangles
from ...collision.interior import inside_of, region_of
from ...errors import BakeError
from ...geometry.aabbs import NOWHERE, aabb_of_points
from ...geometry.normals import unit_rows
from ...model.fluid import Emitter, Smoke, VolumeTrack
from ...model.source import Sample, Span
from ...numerics.lanes import Lanes
from ...numerics.vectors import TINY
from ...settings.fluid import SMOKE_BYTES_PER_CELL
from ..base import StepContext, next_step_end
from . import constants as const
from . import grid as grids
from . import mac, smoke_cells
from .advection import SmokeFields, advect
from .boundaries import Boundaries
from .cut_faces import CutFaces, cut_faces_of
from .emitters import EmitterShapes
from .grid import CELLS_PER_BLOCK, FIRST_CELL, SparseGrid, cell_count, centres_of, for_cells
from .pressure import PoissonSolver
from .smoke_cells import FLAME, HEAT, SOOT

_NEIGHBOURHOOD = np.argwhere(np.ones((3, 3, 3))) - 1  # The offsets of a block and the 26 round it.


class SmokeSolver:
    """`faces` and `gas` are as in `SmokeFields`. A `fraction` says how much of the frame passed."""

    def __init__(self, body: Smoke, context: StepContext) -> None:
        self._body, self._context, self._dx = body, context, body.settings.spacing
        self._boundaries = Boundaries(context, body.meets, NOWHERE)
        self._first = body  # `_body` has the settings of the present frame.
        self._origin, self._cage = body.rest.min(axis=0), (body.name, "cage")
        self.grid = grids.grid_of_blocks(np.empty((0, 3)), self._origin, self._dx)
        self.faces, self.gas = np.zeros((2, CELLS_PER_BLOCK, 4), np.float32)
        self._shapes, self._time = EmitterShapes(), 0.0
        self._obstacles: list[int] | None = None  # The colliders whose inside is kept clear.

    @property
    def _up(self) -> Points:
        """Against gravity. Its length is 1 under the strongest gravity, and 0 without any."""
        gravity = self._context.gravity
        fraction = math.hypot(*gravity.now) / max(math.hypot(*gravity.strongest), TINY)
        return unit_rows(-gravity.now) * fraction if fraction else np.zeros(3)

    def launch(self, span: Span) -> None:
        self._begin_frame()
        if self._obstacles is None:
            # A closed collider that holds all the emitters is a room, and not an obstacle. Each is
            # tested near its top, since it may well be half sunk into the ground.
            meshes = [self._body.rest[each.rows] for each in self._body.emitters]
            tops = [one.mean(axis=0) + 0.45 * np.ptp(one @ self._up) * self._up for one in meshes]
            colliders, met = self._context.colliders, self._boundaries.indices
            self._obstacles = [n for n in met if not inside_of(colliders, n, np.array(tops)).all()]
            self._regrid(span)
            self._emit(span, 0.0)
            self._clear_obstacles(0.0)

    def tune(self, sample: Sample) -> None:
        self._body = self._first.at(sample)

    def step(self, span: Span) -> None:
        self._begin_frame()
        start, buoyant_speed = 0.0, math.sqrt(abs(self._body.settings.buoyancy) * self._dx)
        while start < 1.0:
            self._regrid(span)
            speed = max(float(abs(self.faces).max()) + buoyant_speed, TINY)
            max_dt = min(const.SMOKE_CFL * self._dx / speed, const.SMOKE_MAX_DT)
            steps = (1.0 - start) * span.duration * self._context.effort / max_dt
            end = next_step_end(start, 1.0, steps, slack=1e-3)
            self._substep(span, start, end)
            start = end

    def _begin_frame(self) -> None:
        region = self._region()
        # A tracked collider's mesh lasts for one frame.
        if self._context.colliders.tracked or not self._boundaries.covers(region):
            self._boundaries = Boundaries(self._context, self._body.meets, region)
        self._boundaries.begin_frame()

    def _load_near_colliders(self) -> None:
        if (colliders := self._context.colliders).tracked or colliders.instanced:
            region = self._region()
            if colliders.load_near(region, self._body.meets) or not self._boundaries.covers(region):
                self._begin_frame()

    def _region(self) -> Array:
        """The AABB of the grid."""
        side = 4.0 * self._dx
        return aabb_of_points(self._origin + side * (self.grid.blocks[1:] + 0.5), side)

    def _substep(self, span: Span, start: float, end: float) -> None:
        grid, settings, dt = self.grid, self._body.settings, (end - start) * span.duration
        cuts = cut_faces_of(grid, self._boundaries.step(start, end, dt))
        links, fields = cuts.links, SmokeFields(self.faces, self.gas)
        self.faces, self.gas = advect(grid, links, fields, dt / self._dx)
        self._time += dt
        self._emit(span, end)
        rates = smoke_cells.SmokeRates(
            self._up,
            settings.buoyancy * dt,
            settings.vorticity * dt,
            math.exp(-dt / settings.lifetime),
            math.exp(-dt / settings.cooling_time),
            1.0 - math.exp(-dt / settings.burning_time),
        )
        # `centred` holds the velocities at the cells' centres, and later their changes.
        centred, curls = np.zeros((2, *self.faces.shape), np.float32)
        for_cells(smoke_cells.faces_to_centres, grid, 64.0, links, self.faces, centred)
        for_cells(smoke_cells.find_curls, grid, 200.0, links, centred, curls)
        for_cells(smoke_cells.react, grid, 200.0, links, curls, rates, self.gas, centred)
        self._apply_fields(start, dt, centred)
        for_cells(smoke_cells.add_to_faces, grid, 64.0, links, centred, self.faces)
        self._clear_obstacles(end)
        self._project(cuts)

    def _project(self, cuts: CutFaces) -> None:
        """Make the velocities free of divergence, with zero pressure in the cells of the rim."""
        grid, links, count = self.grid, cuts.links, cell_count(self.grid)
        is_interior, (dirichlet, zeros) = np.zeros(count, bool), np.zeros((2, count), np.float32)
        for_cells(smoke_cells.mark_interior, grid, 32.0, links, is_interior)
        for_cells(smoke_cells.count_rim, grid, 32.0, links, is_interior, dirichlet)
        outflows = mac.divergence_of(grid, cuts, self.faces)
        poisson = PoissonSolver(grid, links, is_interior, dirichlet)
        pressures = poisson.solve(-outflows, const.SMOKE_TOLERANCE)
        fluid = mac.FluidCells(links, is_interior, is_interior.astype(np.float32), zeros)
        is_valid = mac.subtract_gradient(grid, fluid, pressures, self.faces)
        for_cells(smoke_cells.apply_boundaries, grid, 32.0, cuts, is_valid, self.faces)
        self._last_projection = cuts, is_interior, outflows

    def residual_divergence(self) -> float:
        """The largest divergence after the last projection, divided by the largest before it."""
        cuts, is_interior, before = self._last_projection
        after = mac.divergence_of(self.grid, cuts, self.faces)
        return float(abs(after[is_interior]).max() / abs(before[is_interior]).max())

    def _clear_obstacles(self, fraction: float) -> None:
        """Empty the cells that are inside a closed collider. Only those with gas are tested."""
        if self._obstacles:
            cells = np.flatnonzero(self.gas.view(np.int64).any(axis=1))
            centres = centres_of(self.grid, cells)
            for index in self._obstacles:
                self.gas[cells[inside_of(self._context.colliders, index, centres, fraction)]] = 0.0

    def _apply_fields(self, fraction: float, dt: float, changes: Lanes) -> None:
        """Add to `changes` the force fields' push, and the drag toward their wind.

        They act only where there is smoke, since the open air at the rim would undo a uniform wind.
        """
        if (fields := self._context.fields) and (gain := self._body.settings.wind):
            cells = np.flatnonzero(self.gas[:, SOOT] + self.gas[:, HEAT] > const.SMOKE_MIN_AMOUNT)
            points, velocities = centres_of(self.grid, cells), self.faces[cells, :3]
            pushes, wind = fields.accelerations_and_air(points, velocities, fraction, dt, gain)
            along = unit_rows(wind)
            relative = wind - along * (along * velocities).sum(axis=1, keepdims=True)
            coupling = 1.0 - math.exp(-const.SMOKE_WIND_RATE * dt)
            changes[cells, :3] += pushes * dt + relative * coupling

    def _centres_in(self, emitter: Emitter, span: Span) -> Points:
        """The centres of the cells that an emitter fills at the span's end, or at the launch."""
        mesh = (span.end if self._time else span.start)[self._cage][emitter.rows]
        return self._shapes.get(_voxel_centres, emitter, mesh, self._origin, self._dx)

    def _emit(self, span: Span, fraction: float) -> None:
        """Raise the gas in each open emitter to its emission, and set the air's velocity there."""
        for number, emitter in enumerate(self._body.emitters):
            if (flow := span.start[self._body.name, "flows"][number]) <= 0.0:
                continue
            before, after = (each[self._cage][emitter.rows] for each in (span.start, span.end))
            move = (after - before).mean(axis=0)
            centres = self._centres_in(emitter, span) - move * (1.0 - fraction) * bool(self._time)
            cells = _cells_at(self.grid, centres)
            cells, centres = cells[cells >= FIRST_CELL], centres[cells >= FIRST_CELL]
            # The emission flickers, since a uniform one would rise as a perfect, lifeless mushroom.
            phases = (centres - self._origin) / (3.0 * self._dx) * (1.3, 1.7, 1.1)
            waves = np.sin(phases + self._time * np.array([5.0, -7.0, 9.0]))
            flicker = flow * (1.0 + 0.5 * waves.prod(axis=1))
            emitted = flicker[:, None] * np.array([*emitter.emission, 0.0])
            self.gas[cells] = np.maximum(self.gas[cells], emitted)
            if (velocity := move / span.duration + emitter.velocity).any():
                self.faces[cells, :3] = velocity

    def _regrid(self, span: Span) -> None:
        """Rebuild the grid to cover the smoke and the emitters' paths, and one block more."""
        old, block_size = self.grid, 4.0 * self._dx
        wanted = [old.blocks[self._peaks() > const.SMOKE_MIN_AMOUNT]]
        for emitter in self._body.emitters:
            before, after = (each[self._cage][emitter.rows] for each in (span.start, span.end))
            back = before.mean(axis=0) - after.mean(axis=0)
            offsets = self._centres_in(emitter, span)[::3] - self._origin
            covered = np.unique(np.floor(offsets / block_size), axis=0)
            stops = min(int(abs(back).max() / block_size), 64) + 2 if back.any() else 1
            wanted += [covered + np.round(t * back / block_size) for t in np.linspace(0, 1, stops)]
        blocks = np.concatenate(wanted).astype(np.int32)[:, None] + _NEIGHBOURHOOD
        self.grid = grid = grids.grid_of_blocks(blocks.reshape(-1, 3), self._origin, self._dx)
        if cell_count(grid) * SMOKE_BYTES_PER_CELL > self._body.max_bytes:
            cause = f"it has spread over {cell_count(grid):,} cells, which fill the memory"
            raise BakeError(self._body.name, cause, "Raise its Spacing, or shorten its Lifetime")
        # Each block copies the old one in its place. A new block copies the null block's zeros.
        sources = _cells_at(old, self._origin + (grid.blocks + 0.125) * block_size) >> 6
        sources[0] = 0
        self.faces, self.gas = (
            each.reshape(-1, CELLS_PER_BLOCK, 4).take(sources, axis=0).reshape(-1, 4)
            for each in (self.faces, self.gas)
        )
        self._load_near_colliders()

    def _peaks(self) -> Floats32:
        smoke_cells.find_peaks(self.gas, peaks := np.zeros(len(self.grid.blocks), np.float32))
        return peaks

    def track(self) -> VolumeTrack:
        kept = np.flatnonzero(self._peaks() > const.SMOKE_MIN_OUTPUT)
        values = self.gas.reshape(-1, 4, 4, 4, 4)[kept][..., [SOOT, HEAT, FLAME]]
        return VolumeTrack(self.grid.blocks[kept], values, np.append(self._origin, self._dx))

    def snapshot(self) -> Any:
        return deepcopy((self.grid, self.faces, self.gas, self._time))

    def restore(self, state: Any) -> None:
        self.grid, self.faces, self.gas, self._time = deepcopy(state)


def _voxel_centres(points: Points, triangles: Triangles, origin: Floats, dx: float) -> Points:
    return region_of(points, triangles, origin, dx).centres()


def _cells_at(grid: SparseGrid, points: Points) -> Indices:
    smoke_cells.find_cells(grid, points, cells := np.empty(len(points), np.int32))
    return cells
