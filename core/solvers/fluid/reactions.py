"""The forces of a liquid, or of grains, on the shapes of other systems."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.interior import inside_of
from ...collision.shapes import Others, ShapeMesh, frame_of_masses, rigid_weights, sum_rows
from ...collision.surfaces import still_colliders
from ...geometry.normals import area_vectors, outward_sign, unit_rows
from ...numerics.rigid_modes import rigid_part
from . import constants as const
from .particles import Method
from .planes import shut_in
from .walls import Walls
from .yielding import Loads, weights_on


class Obstacles:
    """The surfaces of some of the shapes, as one mesh. `owners` has each triangle's shape."""

    def __init__(self, others: Others, shapes: Sequence[int]) -> None:
        self.shapes, self._others = shapes, others
        surfaces = [others.all[index].surface for index in shapes]
        self.mesh, counts = others.joined(shapes, surfaces), [len(m.triangles) for m in surfaces]
        self.owners = np.repeat(np.array(shapes, int), counts)
        self.frictions = np.repeat([others.all[index].friction for index in shapes], counts)

    def points(self) -> Points:
        return self.mesh.points(self._others.nodes.positions)

    def masses(self) -> Floats:
        return self._others.nodes.masses

    def velocities(self) -> Points:
        """The mean velocity of each shape's nodes."""
        others = self._others
        return (others.sums(others.nodes.velocities) / np.diff(others.starts)[:, None])[self.shapes]

    def hold(self, points: Points) -> Flags:
        """Whether each point is inside a shape."""
        others, is_inside = self._others, np.zeros(len(points), bool)
        for index in self.shapes:
            surface = others.all[index].surface
            corners = surface.points(others.nodes.positions[others.nodes_of(index)])
            alone = still_colliders([(corners, surface.triangles)])
            is_inside |= inside_of(alone, 0, points)
        return is_inside

    def on_nodes(self, triangles: Array, weights: Array, vectors: Points) -> Points:
        """The forces on all the nodes that amount to forces at places on its triangles."""
        parts = (weights[:, :, None] * vectors[:, None]).reshape(-1, 3)
        on_points = sum_rows(self.mesh.triangles[triangles].ravel(), parts, len(self.mesh.weights))
        return self.mesh.on_nodes(on_points, len(self._others.owners))


class Reaction(ABC):
    """Turns what a step did to the walls into forces on the nodes."""

    _state: ClassVar[tuple[str, ...]]  # The attributes that a snapshot holds.

    def __init__(self, others: Others, method: Method, density: float) -> None:
        self._others, self._method, self._density = others, method, density
        self._forces = np.zeros_like(others.rest)

    def select(self, obstacles: Obstacles) -> None:
        """Called whenever other shapes have come to be the walls."""
        self._obstacles = obstacles

    def prepare(self, walls: Walls) -> None:  # noqa: B027
        """Called before a step of the method."""

    @abstractmethod
    def forces(self, walls: Walls, start: Points, end: Points, mass: float) -> Points:
        """The force on each node, after a step of the method.

        start, end: the obstacles' points in that step. mass: that of all the particles.
        """

    def displacements(self) -> Points | None:
        """How far the last step counted on each node giving way, if at all."""
        return None

    def snapshot(self) -> Any:
        return deepcopy([getattr(self, name) for name in self._state])

    def restore(self, state: Any) -> None:
        vars(self).update(zip(self._state, deepcopy(state), strict=True))


class LiquidReaction(Reaction):
    """Pressure on patches of the surfaces.

    To the liquid a shape is a wall, which moves as it just did and does not give way. The force F
    on it therefore includes stopping the liquid next to it, which acts as an added mass m_a.
    Passing F on a step late would make a body that is lighter than m_a shake ever harder. So the
    body gets the force f, which follows F at the rate at which the two would share an impulse:

        f <- f + s (F - f)        s = m / (m + m_a)

    m is the body's mass. With the right m_a, a free body has its true acceleration after one step.
    A deformable body gives way more readily at the place of a push than as a whole, so f is kept
    twice: for each node, and as the net force on each shape.

    A lift that came late would feed a body's bobbing. So each solid has a head, from which the
    hydrostatic part of its pressure follows at once, and only the rest goes through f.
    """

    _state = ("_forces", "_net_forces", "_heads", "_was_wet")

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        self._net_forces = np.zeros((len(others), 3))
        self._is_solid = np.array([each.is_rigid or each.volume > 0.0 for each in others.all])
        # For each shape: pressure / density at the origin, if the liquid round it were at rest.
        self._heads, self._was_wet = np.zeros(len(others)), np.zeros(len(others), bool)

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

    def forces(self, walls: Walls, start: Points, end: Points, mass: float) -> Points:
        others, obstacles, gravity = self._others, self._obstacles, self._method.medium.gravity
        owners, count, is_solid = self._owners, len(others), self._is_solid
        places, areas = self._patches_on(start)
        found = self._method.contacts(places, areas, self._triangles)
        is_wet = (found.triangles >= 0) & (found.pressures != 0.0)
        points, normals, pressures, triangles = (each[is_wet] for each in found)
        sizes, wet_owners = np.linalg.norm(normals, axis=1), obstacles.owners[triangles]
        wetted = np.bincount(wet_owners, sizes, count)
        weights = weights_on(start[obstacles.mesh.triangles[triangles]], points)
        measured = obstacles.on_nodes(triangles, weights, -pressures[:, None] * normals)
        totals = np.bincount(owners, np.linalg.norm(areas, axis=1), count)
        added = const.ADDED_MASS * self._density * np.minimum(totals / 2.0, wetted) ** 1.5
        rates = self._rates(added := np.minimum(added, mass))
        heads = np.bincount(wet_owners, sizes * (pressures - points @ gravity), count)
        heads = heads / np.maximum(wetted, 1e-30)
        self._heads += np.where(self._was_wet, rates, wetted > 0.0) * (heads - self._heads)
        self._was_wet = (wetted > 0.0) & is_solid

        # No particle fits under a body that lies on the ground, but real water would get there.
        depths = self._depths(places)
        under, is_shut = np.flatnonzero(depths), np.zeros(len(depths), bool)
        reach = const.SHUT_IN_DISTANCE * self._method.medium.cell
        is_shut[under] = shut_in(walls, places[under], unit_rows(areas[under]), reach)
        sunk = np.linalg.norm(areas, axis=1) * (depths > 0.0)
        shut, whole = np.bincount(owners, sunk * is_shut, count), np.bincount(owners, sunk, count)
        wet_fractions = wetted / np.maximum(whole - shut, 1e-30)
        sureness = np.minimum(wet_fractions / const.SURROUNDED_FRACTION, 1.0)[owners] ** 2
        lacking = np.clip((whole - wetted) / np.maximum(shut, 1e-30), 0.0, 1.0)[owners]
        unmeasured = depths * is_shut * lacking - self._lifting(depths)
        felt = measured + self._on_nodes(unmeasured * sureness, areas)
        self._follow_locally(self._density * felt, added)
        self._net_forces += rates[:, None] * (self._density * others.sums(felt) - self._net_forces)

        places, areas = self._patches_on(end)
        depths = self._depths(places) * sureness
        calming = self._calming(areas * (depths > 0.0)[:, None], gravity, walls.seconds)
        return (
            self._with_net_forces(self._forces, self._net_forces)
            + self._density * self._on_nodes(self._lifting(depths), areas)
            + calming
        )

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

    def _depths(self, places: Points) -> Floats:
        """The hydrostatic pressure / density on each patch."""
        heads = self._heads[self._owners] + places @ self._method.medium.gravity
        return np.maximum(heads, 0.0) * self._was_wet[self._owners]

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


class GrainsReaction(Reaction):
    """Grains take short substeps, in which the nodes give way (yielding.py).

    A soft body gives way as if it were rigid, and is dented only by the smoothed pattern of the
    force. Single impacts would set its surface ringing, and that would dig it into the grains.
    """

    _state = ("_forces", "_dents", "_momenta")

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        self._momenta = np.zeros((len(others), 3))  # The shapes', before the last step's force.
        self._dents = np.zeros_like(others.rest)
        self._is_soft = np.array([e.volume > 0.0 and not e.is_rigid for e in others.all])

    def _near_soft_bodies(self) -> list[slice]:
        shapes = (each for each in self._obstacles.shapes if self._is_soft[each])
        return [self._others.nodes_of(each) for each in shapes]

    def prepare(self, walls: Walls) -> None:
        """The part of the last force that has not accelerated a shape bore a load, which goes on.

        The part is found for whole shapes, since the acceleration of one node is mostly ringing.
        """
        others, (_, velocities, masses, is_kinematic) = self._others, self._others.nodes
        momenta, net = others.sums(masses[:, None] * velocities), others.sums(self._forces)
        inertial, self._momenta = (momenta - self._momenta) / walls.seconds, momenta
        spent = (inertial * net).sum(axis=1) / np.maximum((net * net).sum(axis=1), 1e-300)
        borne = self._forces * np.clip(1.0 - spent, 0.0, 1.0)[others.owners, None]
        particle, mesh = self._density * self._method.medium.pitch**3, self._obstacles.mesh
        positions, inverse_masses = others.nodes.positions, ~is_kinematic / masses
        corners, weights, points = mesh.corners.copy(), mesh.weights.copy(), mesh.points(positions)
        for own in self._near_soft_bodies():  # Its first four nodes stand for a rigid shape's.
            frame = frame_of_masses(positions[own], masses[own])
            rows, four = (
                (own.start <= mesh.corners[:, 0]) & (mesh.corners[:, 0] < own.stop),
                slice(own.start, own.start + 4),
            )
            corners[rows], weights[rows] = (
                range(four.start, four.stop),
                rigid_weights(frame, points[rows]),
            )
            borne[four] = np.einsum("nk,ni->ki", rigid_weights(frame, positions[own]), borne[own])
            inverse_masses[four] = 4.0 * (not is_kinematic[own].any()) / masses[own].sum()
        mesh = ShapeMesh(corners, weights, mesh.triangles)
        self._method.loads = Loads(mesh, particle * inverse_masses, borne / particle)

    def forces(self, walls: Walls, start: Points, end: Points, mass: float) -> Points:
        yielding, self._method.loads, dt = self._method.yielding, None, walls.seconds
        felt = self._obstacles.on_nodes(yielding.triangles, yielding.barycentric, yielding.impulses)
        felt *= self._density * self._method.medium.pitch**3 / dt
        self._dents += min(dt / const.DENTING_TIME, 1.0) * (felt - self._dents)
        self._forces, (positions, _, masses, _) = felt, self._others.nodes
        for own in self._near_soft_bodies():
            one_piece, sudden = (
                np.zeros(own.stop - own.start, np.int32),
                felt[own] - self._dents[own],
            )
            accelerations = rigid_part(positions[own], masses[own], one_piece, sudden)
            felt[own] = self._dents[own] + masses[own, None] * accelerations
        return self._forces

    def displacements(self) -> Points:
        """A sheet cannot be moved after its step."""
        others, moves = self._others, self._method.yielding.displacements.copy()
        positions, _, masses, _ = others.nodes
        for own in self._near_soft_bodies():
            frame = frame_of_masses(positions[own], masses[own])
            moves[own] = np.einsum(
                "nk,ki->ni", rigid_weights(frame, positions[own]), moves[own][:4]
            )
        is_moved = (others.is_rigid | self._is_soft) & others.sums(abs(self._forces)).any(axis=1)
        return moves * is_moved[others.owners, None]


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
