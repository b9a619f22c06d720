"""The forces of a liquid on the shapes of other systems.

To the liquid a shape is a wall, which moves as it just did and does not give way. The force F on it
therefore includes stopping the liquid next to it, which acts as an added mass m_a. Passing F on a
step late would make a body that is lighter than m_a shake ever harder. So the body gets the force
f, which follows F at the rate at which the two would share an impulse:

    f <- f + s (F - f)        s = m / (m + m_a)

m is the body's mass. With the right m_a, a free body has its true acceleration after one step. A
deformable body gives way more readily at the place of a push than as a whole, so f is kept twice:
for each node, and as the wrench on each shape.

A lift that came late would feed a body's bobbing. So each solid has a head, from which the
hydrostatic part of its pressure follows at once, and only the rest goes through f.

In a blow, that is not enough: a light ball would splash as a cannonball does. The step is then
taken again, with a rigid velocity u added to the body's walls, until

    m u = (F(u) - f) dt

Its first relaxation factor is s, and Anderson's method then speeds it up. Only a body that is in
free flight gives way like this, since the liquid would sink into one that is held.

The part of F that a body does not get would be lost, and that would damp a swing. So it goes back
to the liquid, in the directions in which the body can move (supports.py). In the direction of its
support's reaction, f follows a steady F faster than s allows, or a light bucket's rope would take
seconds to feel the water.
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, Points, Table
from ...collision.shapes import LINES, LIQUID, Cloud, Others
from ...geometry.normals import unit_rows
from ...numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from . import constants as const
from .anderson import Anderson
from .mixing import mix, node_amounts
from .obstacles import Obstacles
from .particles import Method, Particles
from .patches import Patches
from .planes import shut_in
from .reactions import Reaction
from .supports import Freedom, History, Supports, forces_of, wrenches_of
from .vicinity import share_out
from .walls import Walls, weights_on, with_recoil


class _Load(NamedTuple):
    """What one try of a step has done to the shapes."""

    forces: Points  # F on each node, without the lift.
    added_masses: Floats  # For each shape.
    heads: Floats
    is_wet: Flags
    outsideness: Floats
    sureness: Floats  # For each patch, from 0 to 1: that the liquid surrounds its shape.


class LiquidReaction(Reaction):
    _state = ("_forces", "_wrenches", "_heads", "_was_wet", "_history", "_max_step")

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        self._wrenches = np.zeros((len(others), 6))
        self._is_solid = np.array([each.is_rigid or each.volume > 0.0 for each in others.all])
        # For each shape: pressure / density at the origin, if the liquid round it were at rest.
        self._heads, self._was_wet = np.zeros(len(others)), np.zeros(len(others), bool)
        self._supports = Supports(others, self._is_solid, method.medium.gravity, method.medium.cell)
        self._reaches = np.array([each.reach + 1e-300 for each in others.all])
        self._is_rigid_body = np.array([each.inertia is not None for each in others.all])
        self._history = History(others.rest.copy(), *np.zeros((4, len(others), 6)))
        self._max_step, self._amounts = const.MAX_COUPLED_STEP, node_amounts(others)

    def select(self, obstacles: Obstacles) -> None:
        super().select(obstacles)
        self._patches = Patches(self._others, obstacles, self._is_solid, self._method.medium.cell)

    def advance(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> Points:
        gravity, dt = self._method.medium.gravity, walls.seconds
        others, cloud = self._others, self._point_masses()
        freedom = self._supports.observe(self._history, cloud, dt)
        is_free = freedom.is_free
        load, blows, has_converged = self._iterate(
            particles, walls, is_first, start, cloud, is_free
        )
        rates = self._rates(load.added_masses) * has_converged
        self._heads, self._was_wet = load.heads, load.is_wet
        self._follow_locally(felt := load.forces - blows, load.added_masses, blows)
        errors = wrenches_of(others, cloud, felt) - self._wrenches
        self._wrenches += rates[:, None] * errors + _borne_part(errors, freedom, load.added_masses)
        moving = np.einsum("nij,nj->ni", freedom.projections, errors)
        self._take_back(particles, (1.0 - rates[:, None]) * moving[:, :3] * dt, load)

        places, areas = self._patches.at(self._obstacles.points())
        depths = self._depths(places, load.heads, load.is_wet) * load.sureness
        forces = (
            self._filtered(cloud)
            + self._density * self._patches.on_nodes(self._patches.lifting(depths), areas)
            + self._calming(areas * (depths > 0.0)[:, None], gravity, dt)
            + self._clinging(particles, load, blows, dt)
            + blows
        )
        # A blow that only cancels f would otherwise have to do so for ever.
        net_blows = wrenches_of(others, cloud, blows)
        is_opposed = np.einsum("ni,ni->n", net_blows[:, :3], self._wrenches[:, :3]) < 0.0
        self._wrenches += (rates * is_opposed)[:, None] * net_blows
        is_held = self._is_rigid_body & ~is_free
        self._gradual = forces * (is_held | ~self._is_solid)[others.owners, None]
        forces += forces_of(cloud, (rates * is_held)[:, None] * moving)
        given, gradual = (wrenches_of(others, cloud, each * dt) for each in (forces, self._gradual))
        self._history.add(given, gradual, dt)
        pulls = np.linalg.norm(gradual[:, :3], axis=1) * freedom.inverse_masses[:, 0, 0] / dt
        rate = (pulls * freedom.swinging * is_held / self._reaches).max() / const.MAX_SWING_TRAVEL
        self._max_step = float(
            np.clip((rate + 1e-300) ** -0.5, const.MIN_COUPLED_STEP, const.MAX_COUPLED_STEP)
        )
        return forces

    def _clinging(self, particles: Particles, load: _Load, blows: Points, dt: float) -> Points:
        """The drag between each node of a wet sheet and the liquid round it.

        s is set by the added mass of the whole sheet, and is far too slow to calm a single fold.
        """
        others, medium, forces = self._others, self._method.medium, np.zeros_like(blows)
        positions, velocities, masses, is_kinematic = others.nodes
        is_sheet = ((load.added_masses > 0.0) & ~self._is_solid)[others.owners]
        if len(rows := np.flatnonzero(is_sheet & ~is_kinematic)):
            before = velocities[rows] + blows[rows] * dt / masses[rows, None]
            sheets = Cloud(positions[rows], before.copy(), self._amounts[rows], LINES)
            amounts = np.array([(self._particle_mass, medium.pitch**3, medium.pitch**3, 0.0)])
            liquid = Cloud(particles.points, particles.velocities, amounts, LIQUID)
            mix(sheets, liquid, medium.origin, 2.0 * medium.pitch, medium.gravity, dt)
            forces[rows] = masses[rows, None] * (sheets.velocities - before) / dt
        return forces

    def _take_back(self, particles: Particles, unpaid: Points, load: _Load) -> None:
        """Give each shape's unpaid impulse to the liquid that is in it, or round it."""
        if len(owed := np.flatnonzero(unpaid.any(axis=1))):
            outsideness = np.where(load.is_wet, load.outsideness, 1.0)
            margins = const.RETURN_REACH * self._method.medium.cell * outsideness[owed, None, None]
            aabbs = self._others.aabbs(self._others.nodes.positions, 0.0)[owed]
            aabbs += margins * np.array([[-1.0], [1.0]])
            share_out(particles, aabbs, unpaid[owed] / self._particle_mass)

    def max_step(self) -> float:
        return self._max_step

    def gradual_forces(self) -> Points:
        return self._gradual

    def _iterate(
        self,
        particles: Particles,
        walls: Walls,
        is_first: bool,
        start: Points,
        cloud: PointMasses,
        is_free: Flags,
    ) -> tuple[_Load, Points, Flags]:
        """Take the step, if need be several times.

        Returns its load, m u / dt for each node, and whether each shape's iteration has converged.
        """
        others, obstacles, dt = self._others, self._obstacles, walls.seconds
        masses, expected = cloud.masses[:, None], self._filtered(cloud)
        tolerance = const.BLOW_TOLERANCE * math.sqrt(self._method.medium.cell)
        recoil, lags = np.zeros_like(cloud.positions), self._lags(cloud, is_free, start, dt)
        anderson, triangles = (
            Anderson(self._supports.bodies[others.owners], cloud.masses),
            obstacles.mesh.triangles,
        )
        walls, velocity_sum = (
            with_recoil(walls, lags[triangles]),
            np.einsum("ni->i", particles.velocities),
        )
        take_step = self._method.begin_step(particles, walls, is_first)
        for retry in range(const.MAX_BLOW_RETRIES + 1):
            if retry:
                walls = with_recoil(walls, (lags + obstacles.mesh.points(recoil))[triangles])
            take_step(walls)
            load = self._measure(particles, walls, start, velocity_sum)
            if not retry:
                gains = (self._rates(load.added_masses) * is_free)[others.owners, None]
            residual = rigid_response(cloud, (load.forces - expected) * dt) - recoil
            change = anderson.next(recoil, gains * residual) - recoil
            is_far = others.sums(masses * change**2).sum(axis=1) > tolerance**2 * others.sums(
                cloud.masses
            )
            if retry == const.MAX_BLOW_RETRIES or not is_far.any():
                break
            is_moved = np.bincount(self._supports.bodies, is_far)[self._supports.bodies] > 0
            recoil = recoil + change * is_moved[others.owners, None]
        return load, masses * recoil / dt, ~is_far

    def _lags(self, cloud: PointMasses, is_free: Flags, start: Points, dt: float) -> Points:
        """For each point of a sheet, how far its mean velocity in the step lags behind.

        A sheet takes its impulses gradually. Without this, the liquid would strike it twice.
        """
        others, mesh = self._others, self._obstacles.mesh
        pending = forces_of(cloud, self._history.pending * is_free[:, None]) / cloud.masses[:, None]
        lags = (
            mesh.points(others.nodes.velocities + pending) - (self._obstacles.points() - start) / dt
        )
        is_late = ~self._is_solid[others.owners] & ~others.nodes.is_kinematic
        return lags * is_late[mesh.corners[:, :1]]

    def _measure(
        self, particles: Particles, walls: Walls, start: Points, velocity_sum: Floats
    ) -> _Load:
        """What the method's step has done to the walls. velocity_sum: the particles', before it."""
        others, obstacles, method = self._others, self._obstacles, self._method
        owners, count, gravity, dt = (
            self._patches.owners,
            len(others),
            method.medium.gravity,
            walls.seconds,
        )
        hits = method.hits.on_obstacles(walls, particles.points)
        impacts = obstacles.on_nodes(hits.triangles, hits.weights, -hits.changes)
        impacts *= self._particle_mass / dt

        places, areas = self._patches.at(start)
        found = method.contacts(places, areas, self._patches.triangles)
        is_wet = (found.triangles >= 0) & (found.pressures != 0.0)
        points, normals, pressures, triangles = (each[is_wet] for each in found)
        sizes, wet_owners = np.linalg.norm(normals, axis=1), obstacles.owners[triangles]
        wetted = np.bincount(wet_owners, sizes, count)
        weights = weights_on(start[obstacles.mesh.triangles[triangles]], points)
        turned = self._patches.turned(normals, triangles, start)
        measured = obstacles.on_nodes(triangles, weights, -pressures[:, None] * turned)
        measured = self._density * measured + impacts
        if not method.touches_colliders(walls) and (shares := abs(measured).sum(axis=1)).any():
            # All the momentum that the liquid has lost has then gone to the shapes.
            fall = len(particles) * gravity * method.force_dt
            lost = velocity_sum + fall - np.einsum("ni->i", particles.velocities)
            unexplained = self._particle_mass * lost / dt - measured.sum(axis=0)
            measured += np.outer(shares / shares.sum(), unexplained)

        totals = np.bincount(owners, np.linalg.norm(areas, axis=1), count)
        added = const.ADDED_MASS * self._density * np.minimum(totals / 2.0, wetted) ** 1.5
        added += self._particle_mass * np.bincount(obstacles.owners[hits.triangles], None, count)
        added = np.minimum(added, self._particle_mass * len(particles))
        heads = np.bincount(wet_owners, sizes * (pressures - points @ gravity), count)
        gains = np.where(self._was_wet, self._rates(added), wetted > 0.0)
        heads = self._heads + gains * (heads / np.maximum(wetted, 1e-30) - self._heads)
        is_wet = (wetted > 0.0) & self._is_solid

        # No particle fits under a body that lies on the ground, but real water would get there.
        depths = self._depths(places, heads, is_wet)
        under, is_shut = np.flatnonzero(depths), np.zeros(len(depths), bool)
        reach = const.SHUT_IN_DISTANCE * self._method.medium.cell
        is_shut[under] = shut_in(walls, places[under], unit_rows(areas[under]), reach)
        sunk = np.linalg.norm(areas, axis=1) * (depths > 0.0)
        shut, whole = np.bincount(owners, sunk * is_shut, count), np.bincount(owners, sunk, count)
        wet_fractions = wetted / np.maximum(whole - shut, 1e-30)
        sureness = np.minimum(wet_fractions / const.SURROUNDED_FRACTION, 1.0) ** 2
        outsideness = self._outsideness(wet_owners, points, normals)
        sureness = (sureness * outsideness)[owners]
        lacking = np.clip((whole - wetted) / np.maximum(shut, 1e-30), 0.0, 1.0)[owners]
        unmeasured = depths * is_shut * lacking - self._patches.lifting(depths)
        turned = self._patches.turned(areas, self._patches.triangles, start)
        measured += self._density * self._patches.on_nodes(unmeasured * sureness, turned)
        return _Load(measured, added, heads, is_wet, outsideness, sureness)

    def _outsideness(self, owners: Array, points: Points, areas: Points) -> Floats:
        """For each shape, from its wet patches: 1 if it is in the liquid, and 0 if it holds it."""
        others = self._others
        centres = others.sums(others.nodes.positions) / np.diff(others.starts)[:, None]
        facing = np.einsum("ni,ni->n", points - centres[owners], areas)
        net, total = (np.bincount(owners, each, len(others)) for each in (facing, abs(facing)))
        return np.clip(2.0 * net / (total + 1e-300), 0.0, 1.0)

    def _rates(self, added: Array) -> Floats:
        """Each shape's s."""
        masses = self._others.sums(self._others.nodes.masses)
        return masses / (masses + added)

    def _follow_locally(self, felt: Points, added: Array, blows: Points) -> None:
        """Update f on the nodes. Unless a shape is rigid, its m is the mass that F meets."""
        others, sizes = self._others, np.linalg.norm(felt, axis=1)
        met = others.sums(sizes) ** 2 / (others.sums(sizes**2 / others.nodes.masses) + 1e-300)
        rates = np.where(
            others.is_rigid, self._rates(added), (met + 1e-300) / (met + added + 1e-300)
        )
        # The pattern of a blow is over at once, and f would keep it for many steps.
        rates *= self._is_solid | (others.sums(blows.any(axis=1)) == 0)
        self._forces += rates[others.owners, None] * (felt - self._forces)
        # A node that has left the particles must not be driven on by what remains of f.
        self._forces *= (others.is_rigid[others.owners] | (sizes > 0.0))[:, None]

    def _filtered(self, cloud: PointMasses) -> Points:
        """f on the nodes, with what that lacks of each shape's wrench spread over its mass.

        The pattern of a uniform pressure would otherwise become a torque as the shape turns.
        """
        lacking = self._wrenches - wrenches_of(self._others, cloud, self._forces)
        return self._forces + forces_of(cloud, lacking)

    def _point_masses(self) -> PointMasses:
        """A line has no faces to feel a pressure, and may have no inertia about its axis."""
        others, pieces = self._others, np.zeros(len(self._others), PIECE)
        pieces["is_free"][self._obstacles.shapes] = True
        cloud = PointMasses(others.nodes.positions, others.nodes.masses, others.owners, pieces)
        update_inertia(cloud)
        return cloud

    def _depths(self, places: Points, heads: Floats, is_wet: Flags) -> Floats:
        """The hydrostatic pressure / density on each patch."""
        pressures = heads[self._patches.owners] + places @ self._method.medium.gravity
        return np.maximum(pressures, 0.0) * is_wet[self._patches.owners]

    def _calming(self, sunk: Points, gravity: Floats, dt: float) -> Points:
        """Drag on bobbing and rocking, for the ripples that are too short for the cells."""
        others, down = self._others, unit_rows(gravity)
        _, velocities, masses, _ = others.nodes
        waterline = abs(np.bincount(self._patches.owners, sunk @ down, len(others)))
        drags = const.RIPPLE_DRAG * self._density * waterline**1.25 * np.linalg.norm(gravity) ** 0.5
        totals = others.sums(masses)
        rates = np.minimum(drags / totals, 0.5 / dt)[others.owners]
        means = others.sums(masses[:, None] * velocities) / totals[:, None]
        drifts = means - np.outer(means @ down, down)
        return -(rates * masses)[:, None] * (velocities - drifts[others.owners])


def _borne_part(errors: Table, freedom: Freedom, added_masses: Floats) -> Table:
    """What f gains beyond s (F - f), since the supports are seen to take it.

    Of F - f along R, the part that the shape's acceleration cannot explain is a steady load.
    """
    reactions = freedom.reactions
    twists = np.einsum("nij,nj->ni", freedom.inverse_masses, reactions)
    squares = np.einsum("ni,ni->n", twists, reactions) + 1e-300
    along = np.einsum("ni,ni->n", twists, errors) / squares
    ratios = added_masses * freedom.inverse_masses[:, 0, 0]
    inertial = ratios * np.einsum("ni,ni->n", freedom.accelerations, reactions) / squares
    steady = np.maximum(abs(along) - const.INERTIAL_MARGIN * abs(inertial), 0.0)
    gains = np.minimum(const.SUPPORTED_RATE * steady, 1.0) * np.sign(along) * ~freedom.is_free
    return (gains * ratios / (1.0 + ratios))[:, None] * reactions
