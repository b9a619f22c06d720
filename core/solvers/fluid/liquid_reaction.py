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

The first relaxation factor of that iteration is s, and the later ones are Aitken's. Only a body
that is in free flight gives way like this, since the liquid would sink into one that is held. The
part of F that such a body does not get goes back to the liquid, so that momentum is conserved.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.shapes import Others, sum_rows
from ...geometry.aabbs import whole
from ...geometry.normals import unit_rows
from ...numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from . import constants as const
from .obstacles import Obstacles
from .particles import Method, Particles
from .patches import Patches
from .planes import shut_in
from .reactions import Reaction
from .walls import END, Walls, with_recoil
from .yielding import weights_on


class _Load(NamedTuple):
    """What one try of a step has done to the shapes."""

    forces: Points  # F on each node, without the lift.
    added_masses: Floats  # For each shape.
    heads: Floats
    is_wet: Flags
    sureness: Floats  # For each patch, from 0 to 1: that the liquid surrounds its shape.


class LiquidReaction(Reaction):
    _state = ("_forces", "_wrenches", "_heads", "_was_wet", "_momenta", "_given")

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        self._wrenches = np.zeros((len(others), 6))
        self._is_solid = np.array([each.is_rigid or each.volume > 0.0 for each in others.all])
        # For each shape: pressure / density at the origin, if the liquid round it were at rest.
        self._heads, self._was_wet = np.zeros(len(others)), np.zeros(len(others), bool)
        # The links of a ragdoll have one name, and fly freely only as a whole.
        self._bodies = np.unique([each.name for each in others.all], return_inverse=True)[1]
        # For each body: whether the air alone may bear its weight.
        self._is_sheet = np.bincount(self._bodies, ~self._is_solid, len(others)) > 0.0
        # Each body's momentum after the last step, and the impulse that it was then given.
        self._momenta, self._given = np.zeros((2, len(others), 3))

    def select(self, obstacles: Obstacles) -> None:
        super().select(obstacles)
        self._patches = Patches(self._others, obstacles, self._is_solid, self._method.medium.cell)

    def advance(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> Points:
        gravity, dt = self._method.medium.gravity, walls.seconds
        is_free, cloud = self._is_free(dt), self._point_masses()
        load, blows, rates = self._iterate(particles, walls, is_first, start, cloud, is_free)
        self._heads, self._was_wet, self._is_held = load.heads, load.is_wet, ~is_free
        self._follow_locally(felt := load.forces - blows, load.added_masses)
        wrenches = self._wrenches_of(cloud, felt)
        self._wrenches += rates[:, None] * (wrenches - self._wrenches)
        self._take_back(particles, (wrenches - self._wrenches)[:, :3] * is_free[:, None] * dt)

        places, areas = self._patches.at(self._obstacles.points())
        depths = self._depths(places, load.heads, load.is_wet) * load.sureness
        forces = (
            self._filtered(cloud)
            + self._density * self._patches.on_nodes(self._patches.lifting(depths), areas)
            + self._calming(areas * (depths > 0.0)[:, None], gravity, dt)
            + blows
        )
        # A blow that only cancels f would otherwise have to do so for ever.
        net_blows = self._wrenches_of(cloud, blows)
        is_opposed = np.einsum("ni,ni->n", net_blows[:, :3], self._wrenches[:, :3]) < 0.0
        self._wrenches += (rates * is_opposed)[:, None] * net_blows
        self._momenta, self._given = self._body_momenta(), self._for_bodies(forces * dt)
        return forces

    def _take_back(self, particles: Particles, unpaid: Points) -> None:
        """Give each shape's unpaid impulse to the liquid round those shapes."""
        others, is_owed = self._others, unpaid.any(axis=1)
        if is_owed.any():
            aabbs = others.aabbs(
                others.nodes.positions, const.RETURN_REACH * self._method.medium.cell
            )
            low, high = whole(aabbs[is_owed])[0]
            is_near = ((low <= particles.points) & (particles.points <= high)).all(axis=1)
            mass = self._particle_mass * max(np.count_nonzero(is_near), 1)
            particles.velocities[is_near] += unpaid.sum(axis=0) / mass

    def held_nodes(self) -> Flags:
        return self._is_held[self._others.owners]

    def _iterate(
        self,
        particles: Particles,
        walls: Walls,
        is_first: bool,
        start: Points,
        cloud: PointMasses,
        is_free: Flags,
    ) -> tuple[_Load, Points, Floats]:
        """Take the step, if need be several times.

        Returns its load, m u / dt for each node, and each shape's s as the iteration has found it.
        That is 0 if it has not converged, since what is left over would fling a light body.
        """
        others, obstacles, dt = self._others, self._obstacles, walls.seconds
        positions, masses, expected = cloud.positions, cloud.masses, self._filtered(cloud)
        tolerance = const.BLOW_TOLERANCE * math.sqrt(self._method.medium.cell)

        def dots(a: Points, b: Points) -> Floats:
            return others.sums(masses * np.einsum("ni,ni->n", a, b))

        gives_way = is_free[others.owners, None]
        before, recoil = copy(particles), np.zeros_like(positions)
        load = self._try(particles, walls, is_first, start)
        gains, last, was_far = self._rates(load.added_masses), recoil, np.zeros(len(others), bool)
        for retry in range(const.MAX_BLOW_RETRIES + 1):
            residual = rigid_response(cloud, (load.forces - expected) * dt) * gives_way - recoil
            change = residual - last
            secants = -gains * dots(last, change) / (dots(change, change) + 1e-300)
            gains = np.where(was_far & (secants > 0.0), np.minimum(secants, 1.0), gains)
            is_far = gains**2 * dots(residual, residual) > tolerance**2 * others.sums(masses)
            if retry == const.MAX_BLOW_RETRIES or not is_far.any():
                break
            recoil += (gains * is_far)[others.owners, None] * residual
            last, was_far = residual, is_far
            vars(particles).update(vars(before))
            giving = with_recoil(walls, obstacles.mesh.points(recoil)[obstacles.mesh.triangles])
            load = self._try(particles, giving, is_first, start)
        return load, masses[:, None] * recoil / dt, gains * ~is_far

    def _is_free(self, dt: float) -> Flags:
        """For each shape, whether only gravity and this liquid have just changed its momentum.

        One that the liquid has yet to push counts as free, until it is seen to resist.
        """
        (_, _, masses, is_kinematic), gravity = self._others.nodes, self._method.medium.gravity
        totals = self._for_bodies(masses[:, None])
        weights = totals * gravity * dt
        missing = self._momenta + self._given + weights - self._body_momenta()
        sizes = np.linalg.norm([missing, self._given, weights, self._momenta], axis=2)
        drag = const.FREE_FLIGHT_DRAG * dt * sizes[3] + sizes[2] * self._is_sheet
        is_unopposed = sizes[0] <= const.FREE_FLIGHT_SLACK * (sizes[1] + sizes[2]) + drag
        is_pinned = self._for_bodies(1.0 * is_kinematic[:, None])[:, 0] > 0.0
        return ((is_unopposed | (sizes[1] == 0.0)) & ~is_pinned)[self._bodies]

    def _body_momenta(self) -> Points:
        nodes = self._others.nodes
        return self._for_bodies(nodes.masses[:, None] * nodes.velocities)

    def _for_bodies(self, rows: Array) -> Array:
        """The sum of the nodes' rows for each body."""
        return sum_rows(self._bodies[self._others.owners], rows, len(self._others))

    def _try(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> _Load:
        """Take a step of the method, and measure what it does to the walls."""
        others, obstacles, method = self._others, self._obstacles, self._method
        owners, count, gravity, dt = (
            self._patches.owners,
            len(others),
            method.medium.gravity,
            walls.seconds,
        )
        velocity_sum = particles.velocities.sum(axis=0)
        method.advance(particles, walls, is_first)
        hits = method.hits.on_obstacles(walls)
        weights = weights_on(hits.facets["corners"][:, END], particles.points[hits.rows])
        impacts = obstacles.on_nodes(hits.facets["owner"], weights, -hits.changes)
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
            lost = velocity_sum + fall - particles.velocities.sum(axis=0)
            unexplained = self._particle_mass * lost / dt - measured.sum(axis=0)
            measured += np.outer(shares / shares.sum(), unexplained)

        totals = np.bincount(owners, np.linalg.norm(areas, axis=1), count)
        added = const.ADDED_MASS * self._density * np.minimum(totals / 2.0, wetted) ** 1.5
        added += self._particle_mass * np.bincount(
            obstacles.owners[hits.facets["owner"]], None, count
        )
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
        sureness = (sureness * self._outsideness(wet_owners, points, normals))[owners]
        lacking = np.clip((whole - wetted) / np.maximum(shut, 1e-30), 0.0, 1.0)[owners]
        unmeasured = depths * is_shut * lacking - self._patches.lifting(depths)
        turned = self._patches.turned(areas, self._patches.triangles, start)
        measured += self._density * self._patches.on_nodes(unmeasured * sureness, turned)
        return _Load(measured, added, heads, is_wet, sureness)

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

    def _follow_locally(self, felt: Points, added: Array) -> None:
        """Update f on the nodes. Unless a shape is rigid, its m is the mass that F meets."""
        others, sizes = self._others, np.linalg.norm(felt, axis=1)
        met = others.sums(sizes) ** 2 / (others.sums(sizes**2 / others.nodes.masses) + 1e-300)
        rates = np.where(
            others.is_rigid, self._rates(added), (met + 1e-300) / (met + added + 1e-300)
        )
        self._forces += rates[others.owners, None] * (felt - self._forces)
        # A node that has left the particles must not be driven on by what remains of f.
        self._forces *= (others.is_rigid[others.owners] | (sizes > 0.0))[:, None]

    def _filtered(self, cloud: PointMasses) -> Points:
        """f on the nodes, with what that lacks of each shape's wrench spread over its mass.

        The pattern of a uniform pressure would otherwise become a torque as the shape turns.
        """
        pieces, owners = cloud.pieces, cloud.piece_of
        force, torque = np.hsplit(self._wrenches - self._wrenches_of(cloud, self._forces), 2)
        turning = np.einsum("nij,nj->ni", pieces["inverse_inertia"], torque)[owners]
        linear = (force * pieces["inverse_mass"][:, None])[owners]
        arms = cloud.positions - pieces["centre"][owners]
        return self._forces + cloud.masses[:, None] * (linear + np.cross(turning, arms))

    def _wrenches_of(self, cloud: PointMasses, forces: Points) -> Array:
        """(shapes, 6): the net force, and the torque about the centre of mass."""
        arms = cloud.positions - cloud.pieces["centre"][cloud.piece_of]
        return self._others.sums(np.hstack([forces, np.cross(arms, forces)]))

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
