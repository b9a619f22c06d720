"""The forces of a liquid on the shapes of other systems.

To the liquid a shape is a wall, which moves as it just did and does not give way. The force F on it
therefore includes stopping the liquid next to it, which acts as an added mass m_a. Passing F on a
step late would make a body that is lighter than m_a shake ever harder. So the body gets the force
f, which follows F at the rate at which the two would share an impulse:

    f <- f + s (F - f)        s = m / (m + m_a)

m is the body's mass. With the right m_a, a free body has its true acceleration after one step. A
deformable body gives way more readily at the place of a push than as a whole, so f is kept twice:
for each node, and as the net force on each shape.

A lift that came late would feed a body's bobbing. So each solid has a head, from which the
hydrostatic part of its pressure follows at once, and only the rest goes through f.

In a blow, that is not enough: a light ball would splash as a cannonball does. The step is then
taken again, with a rigid velocity u added to the body's walls, until

    m u = (F(u) - f) dt

The first relaxation factor of that iteration is s, and the later ones are Aitken's. Only a body
that is in free flight gives way like this, since the liquid would sink into one that is held. The
part of F that such a body does not get goes back to the liquid, so that momentum is conserved.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.shapes import Others, sum_rows
from ...geometry.normals import area_vectors, outward_sign, unit_rows
from ...numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from . import constants as const
from .obstacles import Obstacles
from .particles import Method, Particles
from .planes import shut_in
from .reactions import Reaction
from .walls import START, Walls, with_recoil
from .yielding import weights_on


class _Load(NamedTuple):
    """What one try of a step has done to the shapes."""

    forces: Points  # F on each node, without the lift.
    added_masses: Floats  # For each shape.
    heads: Floats
    is_wet: Flags
    sureness: Floats  # For each patch, from 0 to 1: that the liquid surrounds its shape.


class LiquidReaction(Reaction):
    _state = ("_forces", "_net_forces", "_heads", "_was_wet", "_momenta", "_given")

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        self._net_forces = np.zeros((len(others), 3))
        self._is_solid = np.array([each.is_rigid or each.volume > 0.0 for each in others.all])
        # For each shape: pressure / density at the origin, if the liquid round it were at rest.
        self._heads, self._was_wet = np.zeros(len(others)), np.zeros(len(others), bool)
        # The links of a ragdoll have one name, and fly freely only as a whole.
        self._bodies = np.unique([each.name for each in others.all], return_inverse=True)[1]
        # Each body's momentum after the last step, and the impulse that it was then given.
        self._momenta, self._given = np.zeros((2, len(others), 3))

    def select(self, obstacles: Obstacles) -> None:
        """Cut the triangles into patches. A solid has them on its outside, and a sheet on both."""
        super().select(obstacles)
        rest, triangles = obstacles.mesh.points(self._others.rest), obstacles.mesh.triangles
        signs = np.ones(len(self._others))
        for index in obstacles.shapes:
            surface, own = self._others.all[index].surface, self._others.nodes_of(index)
            signs[index] = outward_sign(surface.points(self._others.rest[own]), surface.triangles)
        rows, weights, fractions = _patches(rest[triangles], self._method.medium.cell)
        fractions *= signs[obstacles.owners[rows]]
        backs = np.flatnonzero(~self._is_solid[obstacles.owners[rows]])
        self._triangles = np.append(rows, rows[backs])
        self._weights = np.vstack([weights, weights[backs]])
        self._fractions = np.append(fractions, -fractions[backs])
        self._owners = obstacles.owners[self._triangles]

    def advance(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> Points:
        others, gravity, dt = self._others, self._method.medium.gravity, walls.seconds
        is_free = self._is_free(dt)
        load, blows, rates = self._iterate(particles, walls, is_first, start, is_free)
        self._heads, self._was_wet = load.heads, load.is_wet
        self._follow_locally(felt := load.forces - blows, load.added_masses)
        self._net_forces += rates[:, None] * (others.sums(felt) - self._net_forces)
        unpaid = (others.sums(felt) - self._net_forces)[is_free].sum(axis=0) * dt
        particles.velocities += unpaid / (self._particle_mass * len(particles))

        places, areas = self._patches_on(self._obstacles.points())
        depths = self._depths(places, load.heads, load.is_wet) * load.sureness
        forces = (
            self._with_net_forces(self._forces, self._net_forces)
            + self._density * self._on_nodes(self._lifting(depths), areas)
            + self._calming(areas * (depths > 0.0)[:, None], gravity, dt)
            + blows
        )
        self._momenta, self._given = self._body_momenta(), self._for_bodies(forces * dt)
        return forces

    def _iterate(
        self, particles: Particles, walls: Walls, is_first: bool, start: Points, is_free: Flags
    ) -> tuple[_Load, Points, Floats]:
        """Take the step, if need be several times.

        Returns its load, m u / dt for each node, and each shape's s as the iteration has found it.
        That is 0 if it has not converged, since what is left over would fling a light body.
        """
        others, obstacles, dt = self._others, self._obstacles, walls.seconds
        positions, _, masses, _ = others.nodes
        pieces = np.zeros(len(others), PIECE)
        pieces["is_free"] = is_free
        update_inertia(cloud := PointMasses(positions, masses, others.owners, pieces))
        expected = self._with_net_forces(self._forces, self._net_forces)
        tolerance = const.BLOW_TOLERANCE * self._method.medium.cell / dt

        def dots(a: Points, b: Points) -> Floats:
            return others.sums(masses * np.einsum("ni,ni->n", a, b))

        before, recoil = copy(particles), np.zeros_like(positions)
        load = self._try(particles, walls, is_first, start)
        gains, last, was_far = self._rates(load.added_masses), recoil, np.zeros(len(others), bool)
        for retry in range(const.MAX_BLOW_RETRIES + 1):
            residual = rigid_response(cloud, (load.forces - expected) * dt) - recoil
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
        """For each shape, whether only gravity and this liquid have just changed its momentum."""
        (_, _, masses, is_kinematic), gravity = self._others.nodes, self._method.medium.gravity
        totals = self._for_bodies(masses[:, None])
        weights = totals * gravity * dt
        missing = self._momenta + self._given + weights - self._body_momenta()
        sizes = np.linalg.norm([missing, self._given, weights, self._momenta], axis=2)
        slack = (
            const.FREE_FLIGHT_SLACK * (sizes[1] + sizes[2]) + const.FREE_FLIGHT_DRAG * dt * sizes[3]
        )
        is_pinned = self._for_bodies(1.0 * is_kinematic[:, None])[:, 0] > 0.0
        return ((sizes[0] <= slack + 1e-9 * totals[:, 0]) & ~is_pinned)[self._bodies]

    def _body_momenta(self) -> Points:
        nodes = self._others.nodes
        return self._for_bodies(nodes.masses[:, None] * nodes.velocities)

    def _for_bodies(self, rows: Array) -> Array:
        """The sum of the nodes' rows for each body."""
        return sum_rows(self._bodies[self._others.owners], rows, len(self._others))

    def _try(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> _Load:
        """Take a step of the method, and measure what it does to the walls."""
        others, obstacles, method = self._others, self._obstacles, self._method
        owners, count, gravity, dt = self._owners, len(others), method.medium.gravity, walls.seconds
        velocity_sum = particles.velocities.sum(axis=0)
        method.advance(particles, walls, is_first)
        hits = method.hits.on_obstacles(walls)
        weights = weights_on(hits.facets["corners"][:, START], particles.points[hits.rows])
        impacts = obstacles.on_nodes(hits.facets["owner"], weights, -hits.changes)
        impacts *= self._particle_mass / dt

        places, areas = self._patches_on(start)
        found = method.contacts(places, areas, self._triangles)
        is_wet = (found.triangles >= 0) & (found.pressures != 0.0)
        points, normals, pressures, triangles = (each[is_wet] for each in found)
        sizes, wet_owners = np.linalg.norm(normals, axis=1), obstacles.owners[triangles]
        wetted = np.bincount(wet_owners, sizes, count)
        weights = weights_on(start[obstacles.mesh.triangles[triangles]], points)
        measured = obstacles.on_nodes(triangles, weights, -pressures[:, None] * normals)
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
        sureness = np.minimum(wet_fractions / const.SURROUNDED_FRACTION, 1.0)[owners] ** 2
        lacking = np.clip((whole - wetted) / np.maximum(shut, 1e-30), 0.0, 1.0)[owners]
        unmeasured = depths * is_shut * lacking - self._lifting(depths)
        measured += self._density * self._on_nodes(unmeasured * sureness, areas)
        return _Load(measured, added, heads, is_wet, sureness)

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

    def _with_net_forces(self, forces: Points, net_forces: Points) -> Points:
        """Forces on nodes, with what they lack of each shape's net force spread over its mass."""
        others, masses = self._others, self._others.nodes.masses[:, None]
        lacking = (net_forces - others.sums(forces)) / others.sums(masses)
        return forces + masses * lacking[others.owners]

    def _depths(self, places: Points, heads: Floats, is_wet: Flags) -> Floats:
        """The hydrostatic pressure / density on each patch."""
        pressures = heads[self._owners] + places @ self._method.medium.gravity
        return np.maximum(pressures, 0.0) * is_wet[self._owners]

    def _lifting(self, depths: Floats) -> Floats:
        """Less the least on each shape. That lifts nothing, and after a blow it would crush one."""
        least = np.full(len(self._others), np.inf)
        np.minimum.at(least, self._owners, depths)
        return depths - least[self._owners]

    def _calming(self, sunk: Points, gravity: Floats, dt: float) -> Points:
        """Drag on bobbing and rocking, for the ripples that are too short for the cells."""
        others, down = self._others, unit_rows(gravity)
        _, velocities, masses, _ = others.nodes
        waterline = abs(np.bincount(self._owners, sunk @ down, len(others)))
        drags = const.RIPPLE_DRAG * self._density * waterline**1.25 * np.linalg.norm(gravity) ** 0.5
        totals = others.sums(masses)
        rates = np.minimum(drags / totals, 0.5 / dt)[others.owners]
        means = others.sums(masses[:, None] * velocities) / totals[:, None]
        drifts = means - np.outer(means @ down, down)
        return -(rates * masses)[:, None] * (velocities - drifts[others.owners])

    def _patches_on(self, points: Points) -> tuple[Points, Points]:
        """The patches' centres, and their areas as vectors toward the liquid."""
        triangles = self._obstacles.mesh.triangles
        centres = np.einsum("pk,pki->pi", self._weights, points[triangles[self._triangles]])
        return centres, area_vectors(points, triangles)[self._triangles] * self._fractions[:, None]

    def _on_nodes(self, pressures: Floats, areas: Points) -> Points:
        rows = np.flatnonzero(pressures)
        forces = -pressures[rows, None] * areas[rows]
        return self._obstacles.on_nodes(self._triangles[rows], self._weights[rows], forces)


def _patches(corners: Array, cell: float) -> tuple[Array, Array, Floats]:
    """Cut (n, 3, 3) triangles into small, equal patches.

    Returns each patch's triangle, its centre's barycentric weights, and its fraction of the area.
    """
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1, initial=0.0)
    cuts = np.clip(np.ceil(longest / (const.PATCH_SIZE * cell)), 1, const.MAX_PATCH_CUTS).astype(
        int
    )
    rows, weights = [np.empty(0, int)], [np.empty((0, 3))]
    for count in np.unique(cuts):
        i, j = np.mgrid[:count, :count].reshape(2, -1)
        is_over = i + j >= count  # These are folded back, and point the other way.
        u, v = (np.where(is_over, count - each - 1 / 3, each + 1 / 3) / count for each in (i, j))
        alike = np.flatnonzero(cuts == count)
        rows.append(np.repeat(alike, count**2))
        weights.append(np.tile(np.stack([1.0 - u - v, u, v], axis=1), (len(alike), 1)))
    triangles = np.concatenate(rows)
    return triangles, np.concatenate(weights), 1.0 / cuts[triangles] ** 2
