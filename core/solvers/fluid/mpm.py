"""Sand and snow by the moving least squares material point method (MLS-MPM).

Each explicit substep transfers the particles p to the nodes i, which are the cells' centres, and
back:

    m_i = sum_p w_ip        m_i u_i = sum_p w_ip (v_p + C_p (x_i - x_p))
    v_i = u_i + dt g + sum_p w_ip (J_p - 4 dt / dx² S_p (x_i - x_p)) / m_i
    x_p += dt sum_i w_ip v_i            C_p = 4 / dx² sum_i w_ip v_i (x_i - x_p)^T
    v_p = sum_i w_ip v_i + alpha (v_p - sum_i w_ip u_i)

x is a position, v a velocity, m a mass in particles, w the weight of a quadratic B-spline, dx the
size of a cell, and g gravity. C is the velocity's gradient, and S is the stress divided by the
density, which plasticity.py updates from C. J is the impulse of the colliders (wall_contacts.py).
Other systems' shapes act on v_i instead (wall_nodes.py).

u is a node's velocity before any force, and alpha the FLIP ratio. A ratio of 0 is APIC, as for
snow. Over hundreds of substeps a second that acts as a viscosity, which stops a slide short.

Source: Hu et al., "A Moving Least Squares Material Point Method with Displacement Discontinuity
and Two-Way Rigid Body Coupling" (2018).
"""

import math

import numpy as np

from ...arrays import Flags, Floats, Indices, Points, Table32
from ...jit import kernel
from ...numerics.lanes import Lanes, load_row, row_of, store_row
from ...numerics.vectors import TINY, load, scale
from ...settings.fluid import GrainsSettings
from . import constants as const
from . import grid as grids
from . import plasticity
from .ccd import collide_with_walls
from .grid import FIRST_CELL, cell_count
from .mpm_transfer import WINDOWS, MpmStep, transfer
from .particles import Method, Particles, cfl_speed, max_speed
from .plasticity import GranularMaterial
from .twin_nodes import has_twins, redirect
from .wall_contacts import FORCE_COLUMNS, wall_contacts_of
from .wall_nodes import meet_obstacles, wall_nodes_of
from .walls import Walls
from .yielding import yielded


class Mpm(Method):
    attribute_count = plasticity.ATTRIBUTE_COUNT + FORCE_COLUMNS
    clearance = const.MPM_WALL_DISTANCE

    def tune(self, settings: GrainsSettings) -> None:
        medium = self.medium
        is_snow = settings.material == "SNOW"
        cohesion = settings.cohesion / settings.density * is_snow
        # The material is only as stiff as its weight, its cohesion and its hardest impact require.
        static = const.MPM_SOUND_SPEED * math.sqrt(max(medium.g * medium.depth, 2.0 * cohesion))
        self._sound_speed = sound = max(static, 2.0 * medium.fall_speed, 10.0 * medium.cell)
        self._material = GranularMaterial(
            const.MPM_BULK_MODULUS * sound**2,
            const.MPM_SHEAR_MODULUS * sound**2,
            settings.friction,
            cohesion,
            is_snow,
            const.MPM_DAMPING_TIME * medium.cell / sound,
            const.SAND_GRAIN_SIZE * medium.cell,
            const.SAND_MIXING_LENGTH * medium.cell,
            math.sqrt(medium.cell / max(medium.g, const.MIN_HOLDING_ACCELERATION)),
        )

    def initial_attributes(self, points: Points) -> Table32:
        attributes = super().initial_attributes(points)
        clump_size = const.SNOW_CLUMP_SIZE * self.medium.cell
        plasticity.vary_strengths((points - self.medium.origin) / clump_size, attributes)
        return attributes

    def admit(self, points: Points, particles: Particles) -> tuple[Points, Flags]:
        random = np.random.default_rng(len(particles))
        jitter = random.uniform(-const.MPM_JITTER, const.MPM_JITTER, points.shape)
        return super().admit(points + self.medium.pitch * jitter, particles)

    def _max_substep(self, speed: float) -> float:
        return const.MPM_SOUND_CFL * self.medium.cell / (self._sound_speed + speed)

    def max_dt(self, particles: Particles, wall_velocities: Points) -> float:
        speed = max(cfl_speed(particles.velocities), max_speed(wall_velocities))
        speed += math.sqrt(self.medium.g * self.medium.cell)  # What it may gain during the step.
        dt = const.MPM_CFL * self.medium.cell / max(speed, TINY)
        return min(dt, const.MPM_MAX_SUBSTEPS * self._max_substep(speed))

    def advance(self, particles: Particles, walls: Walls, is_first: bool) -> None:
        medium, material, dx = self.medium, self._material, self.medium.cell
        state = particles.sort(medium.origin, dx)
        colours, before = grids.colour_blocks(state.grid, state.starts), state.points.copy()
        wall_nodes, twins = wall_nodes_of(
            state, before, walls, material.friction, self.loads, medium.pitch
        )
        self.yielding = wall_nodes.yielding
        count = math.ceil(walls.seconds / self._max_substep(cfl_speed(state.velocities)))
        dt, node_count = walls.seconds / count, cell_count(state.grid) + len(twins.dividers)
        cling, radius = const.SNOW_ADHESION * material.cohesion, const.MPM_RADIUS * medium.pitch
        contacts = wall_contacts_of(state, walls, material.friction, radius, cling / medium.pitch)
        step = MpmStep(state, twins, contacts, material, dt)
        margin, old = const.MPM_WALL_MARGIN * dx, np.zeros((0, 4), np.float32)
        for substep in range(count + 1):
            new = np.zeros((2 * node_count * (substep < count), 4), np.float32)
            grids.scatter(transfer, colours, 1500.0, step, substep * dt, old, new, scratch=WINDOWS)
            if substep == 0 and not material.is_snow:
                _loosen_sparse(step, grids.new_stencil(), new, (medium.pitch / dx) ** 3)
            if substep < count:
                _update_nodes(new, dt, medium.gravity)
                if len(wall_nodes.nodes):
                    meet_obstacles(new, dt, wall_nodes, margin, cling * dt / dx)
            old = new
        runs, radius = state.runs(), const.MPM_WALL_DISTANCE * medium.pitch
        points, velocities = state.points, state.velocities
        walls = yielded(self.loads, self.yielding, walls)
        self.hits = collide_with_walls(
            walls, runs, before, points, velocities, radius, material.friction
        )


@kernel
def _loosen_sparse(step: MpmStep, stencil: Indices, nodes: Lanes, volume: float) -> None:
    """Give scattered grains the dilation of the gaps between them. volume: a particle's, in cells.

    The velocity's gradient does not see a stream break up. Its grains would land as dense sand, as
    far from the heap as the grid reaches, and build it up at under half its density. The densest
    node nearby is used, since that has the full density even at the surface of a heap. Beside a
    wall no node may have, so sand there is left as it is, or a full glass would lose volume.
    """
    particles, twins = step.particles, step.twins
    grid, starts = particles.grid, particles.starts
    for cell in range(FIRST_CELL, len(starts) - 1):
        packing, is_shared = 0.0, False
        for index in range(starts[cell], starts[cell + 1]):
            if not is_shared:
                grids.visit_cell(grid, cell, stencil)
                packing, is_shared = 0.0, not has_twins(twins, stencil)
                redirect(twins, index, stencil)
                for node in stencil:
                    packing = max(packing, nodes[2 * node, 3] * volume)
            if packing < const.SAND_SPARSE and step.contacts.rows[index] < 0:
                plasticity.loosen(packing, particles.attributes[index])


@kernel
def _update_nodes(nodes: Lanes, dt: float, gravity: Floats) -> None:
    """Turn the sums of `transfer` into velocities, and add gravity. The masses stay."""
    dv = row_of(scale(load(gravity), dt))
    for row in range(0, len(nodes), 2):
        mass = nodes[row, 3]
        if mass > 1e-12:
            unforced = load_row(nodes, row) / mass
            store_row(nodes, row, unforced + load_row(nodes, row + 1) / mass + dv)
            store_row(nodes, row + 1, unforced)
            nodes[row, 3] = mass
