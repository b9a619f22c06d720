"""The forces of grains on the shapes of other systems.

Grains take short substeps, in which the nodes give way (yielding.py). A soft body gives way as if
it were rigid, and is dented only by the smoothed pattern of the force. Single impacts would set its
surface ringing, and that would dig it into the grains.
"""

import numpy as np

from ...arrays import Points
from ...collision.shapes import Others, ShapeMesh, frame_of_masses, rigid_weights
from ...numerics.rigid_modes import rigid_part
from . import constants as const
from .particles import Method, Particles
from .reactions import Reaction
from .walls import START, Walls
from .yielding import Loads, weights_on


class GrainsReaction(Reaction):
    _state = ("_forces", "_dents", "_momenta")

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        self._momenta = np.zeros((len(others), 3))  # The shapes', before the last step's force.
        self._dents = np.zeros_like(others.rest)
        self._is_soft = np.array([e.volume > 0.0 and not e.is_rigid for e in others.all])

    def _near_soft_bodies(self) -> list[slice]:
        shapes = (each for each in self._obstacles.shapes if self._is_soft[each])
        return [self._others.nodes_of(each) for each in shapes]

    def advance(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> Points:
        method, dt = self._method, walls.seconds
        method.loads = self._loads(dt)
        method.advance(particles, walls, is_first)
        yielding, method.loads = method.yielding, None
        felt = self._obstacles.on_nodes(yielding.triangles, yielding.barycentric, yielding.impulses)
        felt += self._share_hits(particles, walls)
        return self._smoothed(felt * (self._particle_mass / dt), dt)

    def _share_hits(self, particles: Particles, walls: Walls) -> Points:
        """Let the shapes give way to the grains that the CCD has stopped. Returns their impulses.

        Those grains have gained the velocities dv, as from a wall. They keep the fraction of that
        which leaves the least kinetic energy, when the nodes take the impulses P in return:

            sum(m dv²) / (sum(m dv²) + sum(P² / m_node))
        """
        others, obstacles = self._others, self._obstacles
        rows, facets, changes = self._method.hits.on_obstacles(walls)
        triangles, owners = facets["owner"], obstacles.owners[facets["owner"]]
        weights = weights_on(facets["corners"][:, START], particles.points[rows])
        gained = obstacles.mesh.points(self._spread(self._method.yielding.velocities))
        gained = np.einsum("nk,nki->ni", weights, gained[obstacles.mesh.triangles[triangles]])
        squares = np.einsum("ni,ni->n", changes, changes)
        needed = np.clip(1.0 + np.einsum("ni,ni->n", gained, changes) / squares, 0.0, 1.0)
        impulses = obstacles.on_nodes(triangles, weights, -needed[:, None] * changes)
        mobilities = self._particle_mass * ~others.nodes.is_kinematic / others.nodes.masses
        stopped = np.bincount(owners, needed**2 * squares, len(others))
        kept = stopped / (stopped + others.sums(mobilities * (impulses**2).sum(axis=1)) + 1e-300)
        particles.velocities[rows] -= (1.0 - needed * kept[owners])[:, None] * changes
        return kept[others.owners, None] * impulses

    def _loads(self, dt: float) -> Loads:
        """The part of the last force that has not accelerated a shape bore a load, which goes on.

        The part is found for whole shapes, since the acceleration of one node is mostly ringing.
        """
        others, (_, velocities, masses, is_kinematic) = self._others, self._others.nodes
        momenta, net = others.sums(masses[:, None] * velocities), others.sums(self._forces)
        inertial, self._momenta = (momenta - self._momenta) / dt, momenta
        spent = (inertial * net).sum(axis=1) / np.maximum((net * net).sum(axis=1), 1e-300)
        borne = self._forces * np.clip(1.0 - spent, 0.0, 1.0)[others.owners, None]
        particle, mesh = self._particle_mass, self._obstacles.mesh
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
        return Loads(mesh, particle * inverse_masses, borne / particle)

    def _smoothed(self, felt: Points, dt: float) -> Points:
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
        others, moves = self._others, self._spread(self._method.yielding.displacements)
        is_moved = (others.is_rigid | self._is_soft) & others.sums(abs(self._forces)).any(axis=1)
        return moves * is_moved[others.owners, None]

    def _spread(self, vectors: Points) -> Points:
        """Give all of a soft body's nodes the rigid motion for which its first four stand."""
        (positions, _, masses, _), vectors = self._others.nodes, vectors.copy()
        for own in self._near_soft_bodies():
            weights = rigid_weights(frame_of_masses(positions[own], masses[own]), positions[own])
            vectors[own] = np.einsum("nk,ki->ni", weights, vectors[own][:4])
        return vectors
