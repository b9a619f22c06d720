"""The forces of grains on the shapes of other systems.

Grains take short substeps, in which the shapes give way (yielding.py). A soft body gives way as if
it were rigid, and is dented only by the smoothed pattern of the force. Single impacts would set its
surface ringing, and that would dig it into the grains.

A body may be held by something that the substeps do not know, such as a rope or the rest of its
sheet. The force f that it bears is learnt from step to step, at the rate a. A body of mass m so
acts as a spring of stiffness a m / dt², with a damper of m / dt. Under a great load the steps get
shorter, and the nodes of a sheet get ballast, until that spring's stretch is small.
"""

import math

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.shapes import Others, Pivots, sum_rows
from ...numerics.blocks import inner
from ...numerics.graphs import components
from ...numerics.rigid_modes import rigid_part
from ...numerics.stiffening import StepLimit
from . import constants as const
from .particles import Method, Particles
from .reactions import Reaction
from .vicinity import mean_speeds
from .walls import Walls
from .yielding import BODY, Bodies, Loads, motion_at


class GrainsReaction(Reaction):
    """A wrench is a force and its torque, (2, 3). A solid's body has the row of its first node."""

    _state = (
        "_forces",
        "_contact_counts",
        "_dents",
        "_momenta",
        "_borne",
        "_ballast",
        "_steps",
        "_last_dt",
        "_places",
    )

    def __init__(self, others: Others, method: Method, density: float) -> None:
        super().__init__(others, method, density)
        owners = others.owners
        self._is_soft = np.array([e.volume > 0.0 and not e.is_rigid for e in others.all])
        self._is_solid = (others.is_rigid | self._is_soft)[owners]  # For each node.
        self._body_of = np.where(self._is_solid, others.starts[owners], np.arange(len(owners)))
        self._dents, self._ballast = np.zeros_like(others.rest), np.zeros(len(owners))
        # Each body's momenta before the last step's force, and its wrench f.
        self._momenta, self._borne = np.zeros((2, len(owners), 2, 3))
        self._contact_counts: Array = np.zeros(len(owners))  # Each body's, in the last step.
        self._steps = StepLimit(const.MIN_COUPLED_STEP, const.MAX_COUPLED_STEP)
        self._last_dt = const.MAX_COUPLED_STEP
        self._places = others.rest.copy()  # Of the nodes, after the last step had moved them.

    def max_step(self) -> float:
        return self._steps.dt

    def rest_speed(self) -> float:
        return self._method.medium.g * self._last_dt

    def ballast(self) -> Floats:
        return self._ballast

    def advance(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> Points:
        method, dt, others = self._method, walls.seconds, self._others
        bodies = self._bodies_for(dt)
        mesh, (shapes, *geometry) = self._obstacles.mesh, others.pivots
        pivots = Pivots(np.where(shapes < 0, -1, others.starts[shapes]), *geometry)
        corners = self._body_of[mesh.corners[mesh.triangles, 0]]
        method.loads = Loads(bodies, corners, pivots, others.friction)
        method.advance(particles, walls, is_first)
        yielding, method.loads = method.yielding, None
        rows = slice(len(yielding.triangles))
        felt = self._obstacles.on_nodes(
            yielding.triangles, yielding.weights[rows], yielding.impulses[rows]
        )
        # A rigid shape is given only what its pivots have not taken. A kick would shake it loose.
        bodies["drift"][np.isin(range(len(bodies)), yielding.moving, invert=True)] = 0.0
        gained = self._on_nodes(bodies["velocity"] - dt * bodies["drift"])
        is_rigid = others.is_rigid[others.owners]
        felt[is_rigid] = (gained * others.nodes.masses[:, None])[is_rigid] / self._particle_mass
        self._contact_counts = np.bincount(
            yielding.members[rows].ravel(), yielding.weights[rows].ravel(), len(bodies)
        )
        felt += self._share_hits(particles, walls)
        self._moves = self._stuck(particles, self._on_nodes(bodies["displacement"]), dt)
        is_current = others.is_near[others.owners]
        self._places[is_current] = (others.nodes.positions + self._moves)[is_current]
        return self._smoothed(felt * (self._particle_mass / dt), dt)

    def displacements(self) -> Points:
        return self._moves

    def _stuck(self, particles: Particles, moves: Points, dt: float) -> Points:
        """The nodes' moves, with static friction for the rigid shapes that lie on still grains.

        A shape touches nodes of the grid that have almost no mass, and those yield like a viscous
        film. So an island that only creeps is put back. It keeps its velocity, which any force that
        the grains cannot bear soon raises beyond a creep.
        """
        others, medium = self._others, self._method.medium
        positions, velocities, _, _ = others.nodes
        limit = const.MAX_CREEP_SPEED * math.sqrt(medium.g * medium.cell)
        islands, is_moved = self._bodies["island"], moves.any(axis=1) & velocities.any(axis=1)
        is_moved &= others.is_rigid[others.owners]
        is_fast = is_moved & (np.linalg.norm(positions + moves - self._places, axis=1) > limit * dt)
        is_slow = is_moved & ~np.isin(islands, islands[is_fast])
        if not len(shapes := np.unique(others.owners[is_slow])):
            return moves
        speeds = mean_speeds(particles, others.aabbs(positions, 0.0)[shapes])
        carried = islands[others.starts[shapes[speeds > const.STILL_GRAINS * limit]]]
        is_stuck = is_slow & ~np.isin(islands, carried)
        return np.where(is_stuck[:, None], self._places - positions, moves)

    def _bodies_for(self, dt: float) -> Bodies:
        others = self._others
        bodies: Bodies = np.zeros(len(self._body_of), BODY)
        self._bodies, (positions, _, masses, is_kinematic) = bodies, others.nodes
        own = self._sums(masses)
        bodies["centre"] = self._sums(masses[:, None] * positions) / (own[:, None] + 1e-300)
        self._arms = arms = positions - bodies["centre"][self._body_of]
        is_free = (own > 0.0) & (np.bincount(self._body_of, is_kinematic, len(own)) == 0)
        self._stiffen(own, self._learn_loads(dt), is_free, dt)
        bodies["mass"] = (own + const.BALLAST_RELIANCE * self._ballast) / self._particle_mass
        bodies["inverse_mass"][is_free] = 1.0 / bodies["mass"][is_free]
        moments = self._sums(np.einsum("n,ni,nj->nij", masses / self._particle_mass, arms, arms))
        bodies["inertia"] = np.einsum("nii,jk->njk", moments, np.eye(3)) - moments
        turns = is_free & self._is_solid
        bodies["inverse_inertia"][turns] = np.linalg.inv(bodies["inertia"][turns])
        force, torque = np.moveaxis(self._borne / -self._particle_mass, 1, 0)
        bodies["drift"][:, 0] = bodies["inverse_mass"][:, None] * force
        bodies["drift"][:, 1] = (bodies["inverse_inertia"] @ torque[..., None])[..., 0]
        # A rigid shape at rest starts a step rising at g dt / 2, by the impulse of the last one. If
        # this step has another length, the difference would hammer it into the grains.
        bodies["lead"] = others.is_rigid[others.owners] * (self._last_dt - dt) / 2.0
        self._last_dt = dt
        pairs = others.pivots.shapes[(others.pivots.shapes >= 0).all(axis=1)]
        bodies["island"] = components(len(others), *pairs.T)[others.owners]
        return bodies

    def _learn_loads(self, dt: float) -> Points:
        """The part of the last force that has not accelerated a body bore a load, which goes on.

        For a sheet that part is found as a whole, since one node's acceleration is mostly ringing.
        Returns the opposite of the force on each body by all else, such as its weight.
        """
        others, (_, velocities, masses, _) = self._others, self._others.nodes
        given, momenta = self._wrenches(self._forces), self._wrenches(masses[:, None] * velocities)
        inertial, self._momenta = (momenta - self._momenta) / dt, momenta
        # A solid has had the last step's impulse at once, and a sheet as a force.
        loads = given * np.where(self._is_solid, self._last_dt / dt, 1.0)[:, None, None] - inertial
        of_solids = loads * _fraction_along(given, loads)
        of_sheets = given * _fraction_along(others.sums(loads), others.sums(given))[others.owners]
        borne = np.where(self._is_solid[:, None, None], of_solids, of_sheets)
        self._borne += const.LOAD_LEARNING_RATE * (borne - self._borne)
        return loads[:, 0]

    def _stiffen(self, masses: Floats, loads: Points, is_free: Flags, dt: float) -> None:
        """Choose the step and the ballast for the part of each body's f that is not its weight.

        f is learnt late, so a body that is held also prepares for the grains that are about to
        touch it. A solid is held if it has no pivots, and yet its load is not its weight.
        """
        medium, others = self._method.medium, self._others
        g, borne = max(medium.g, const.MIN_HOLDING_ACCELERATION), self._borne[:, 0]
        weights, touching = masses * g, self._particle_mass * self._contact_counts * is_free
        hangs = np.linalg.norm(loads + masses[:, None] * medium.gravity, axis=1) > 0.5 * weights
        hangs &= self._is_solid & ~np.isin(others.owners, others.pivots.shapes)
        held = np.maximum(np.linalg.norm(borne, axis=1), hangs * touching * g)
        held = np.maximum(held - weights, 0.0) * is_free
        # A sheet cannot be moved after its step, and what holds a solid would move it back.
        self._bodies["freedom"] = self._is_solid * weights / (weights + held + 1e-300)
        # The mass that each body needs, over the square of the step.
        needed = held / (const.LOAD_LEARNING_RATE * const.MAX_HELD_STRETCH * medium.cell)
        is_loaded = np.linalg.norm(others.sums(borne), axis=1) > 2.0 * others.sums(weights)
        is_taut = (is_loaded | (others.sums(others.nodes.is_kinematic) > 0))[others.owners]
        least = const.CONTACT_BALLAST * touching * (is_taut & ~self._is_solid)
        needed = np.maximum(needed, least / const.MIN_COUPLED_STEP**2)
        self._steps.update(float((needed / (masses + 1e-300)).max()) * self._steps.dt**2, dt)
        lacking = (needed * const.MIN_COUPLED_STEP**2 - masses) * ~self._is_solid
        self._ballast = np.maximum(self._ballast * math.exp(-dt / const.BALLAST_LIFETIME), lacking)

    def _sums(self, values: Array) -> Array:
        """For each body, the sum of its nodes' values."""
        count = len(values)
        return sum_rows(self._body_of, values.reshape(count, -1), count).reshape(values.shape)

    def _wrenches(self, vectors: Points) -> Array:
        return self._sums(np.stack([vectors, np.cross(self._arms, vectors)], axis=1))

    def _on_nodes(self, motions: Array) -> Points:
        """Each node's motion, from the linear and the angular motion of each body."""
        return motion_at(motions[self._body_of], self._arms)

    def _share_hits(self, particles: Particles, walls: Walls) -> Points:
        """Let the shapes give way to the grains that the CCD has stopped. Returns their impulses.

        Those grains have gained the velocities dv, as from a wall. They keep the fraction of that
        which leaves the least kinetic energy, when the nodes take the impulses P in return:

            sum(m dv²) / (sum(m dv²) + sum(P² / m_node))
        """
        others, obstacles = self._others, self._obstacles
        rows, triangles, weights, changes = self._method.hits.on_obstacles(walls, particles.points)
        owners = obstacles.owners[triangles]
        squares = np.einsum("ni,ni->n", changes, changes)
        impulses = obstacles.on_nodes(triangles, weights, -changes)
        masses = (others.nodes.masses + self._ballast) / self._particle_mass
        mobilities = ~others.nodes.is_kinematic / masses
        stopped = np.bincount(owners, squares, len(others))
        kept = stopped / (stopped + others.sums(mobilities * (impulses**2).sum(axis=1)) + 1e-300)
        particles.velocities[rows] -= (1.0 - kept[owners])[:, None] * changes
        return kept[others.owners, None] * impulses

    def _smoothed(self, felt: Points, dt: float) -> Points:
        """A soft body's wobble pushes grains, but feels only their smoothed force.

        So it is damped by the work that it has done against the rest, which it would get for free.
        """
        self._dents += min(dt / const.DENTING_TIME, 1.0) * (felt - self._dents)
        self._forces, others = felt, self._others
        for own in (others.nodes_of(at) for at in self._obstacles.shapes if self._is_soft[at]):
            velocities, masses = others.nodes.velocities[own], others.nodes.masses[own]
            body = (others.nodes.positions[own], masses, np.zeros(len(masses), np.int32))
            sudden, weights = felt[own] - self._dents[own], masses[:, None]
            wobble = velocities - rigid_part(*body, weights * velocities)
            rate = -inner(sudden, wobble) / (inner(weights * wobble, wobble) + 1e-300)
            damping = wobble * min(max(rate, 0.0), 1.0 / dt)
            felt[own] = self._dents[own] + weights * (rigid_part(*body, sudden) - damping)
        return self._forces


def _fraction_along(vectors: Array, wholes: Array) -> Array:
    """The projection of each vector on another, as a fraction of that, from 0 to 1."""
    squares = np.maximum((wholes * wholes).sum(axis=-1, keepdims=True), 1e-300)
    return np.clip((vectors * wholes).sum(axis=-1, keepdims=True), 0.0, squares) / squares
