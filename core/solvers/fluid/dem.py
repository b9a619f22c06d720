"""The discrete element method (DEM), for the material Beads: equal spheres that do not rotate.

Each contact is a linear spring and damper along its normal, and another in its plane, whose force
Coulomb's law limits:

    f_n = max(d - tau v_n, 0)        f_t = -(s + k tau v_t)        ds/dt = k v_t
    |f_t| <= mu f_n                  a = omega² (f_n n + f_t)

d is the overlap and n the normal. v_n and v_t are the relative velocity along n and across it. s is
the stretch of the friction spring, and k the ratio of its stiffness to the normal one. mu is the
friction, omega the contact's angular frequency, and tau = 2 zeta / omega for a damping ratio zeta.
The forces f are lengths, and a is the relative acceleration, of which two spheres take half each.
Semi-implicit Euler substeps integrate it.
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Block, Block32, CountTable, Flags, Floats, Floats32, Points, Table32
from ...collision.friction import mix_friction
from ...jit import always_inline, kernel, unsigned
from ...numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add,
    add_scaled,
    add_to,
    dot,
    load,
    norm,
    reject,
    scale,
    store,
    sub,
)
from ...settings.fluid import GrainsSettings
from ...threads import parallel_for
from . import constants as const
from .ccd import collide_with_walls
from .constants import MAX_PLANES
from .neighbours import Neighbours, neighbours_of
from .particles import Method, Particles, relative_cfl_speed
from .planes import Planes, planes_near
from .walls import Walls, load32
from .yielding import Yielding, drift, push, support, velocity_of, yielded, yielding_of

# Large odd multipliers, which hash a sphere's first position into its id.
_HASH = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


class _DemStep(NamedTuple):
    """What the substeps between two neighbour searches have in common."""

    dt: float  # Of one substep, in seconds.
    diameter: float  # In metres.
    omega: float  # In rad/s.
    gravity: Floats
    friction: float  # Between two spheres.
    wall_frictions: Floats  # Against each facet of the walls.
    neighbours: Neighbours
    planes: Planes
    search_points: Points  # Where the spheres were when those two were found.
    springs: Block32  # (n, planes + neighbours, 3): the stretch s for each of them, in metres.
    yielding: Yielding
    contacts: CountTable  # (contacts, 2): the sphere and the plane of each with an obstacle.
    retreats: Points  # How far the obstacle has given way at each.


class Dem(Method):
    # A sphere's attributes are rows of (id, x, y, z). The first holds its own id. The next hold the
    # springs of its planes, and the rest those of its contacts, under the other sphere's id or 0.
    # Springs are kept by id because each sort changes the indices.
    attribute_count = 4 * (1 + MAX_PLANES + const.DEM_MAX_CONTACTS)
    clearance, max_push = const.DEM_SPAWN_CLEARANCE, const.DEM_MAX_SPAWN_PUSH

    def tune(self, settings: GrainsSettings) -> None:
        medium = self.medium
        collapse_speed = 1.5 * math.sqrt(medium.g * medium.depth)
        impact_speed = max(medium.fall_speed, collapse_speed, 2.0 * medium.cell)
        self._omega = impact_speed / (const.DEM_MAX_OVERLAP * medium.cell)
        self._friction = settings.friction

    def initial_attributes(self, points: Points) -> Table32:
        attributes = super().initial_attributes(points)
        # An id has 23 bits, so that single precision holds it exactly.
        attributes[:, 0] = 1 + (points.view(np.uint64) * _HASH).sum(axis=1) // np.uint64(1 << 41)
        return attributes

    def admit(self, points: Points, particles: Particles) -> tuple[Points, Flags]:
        """Shift the first spheres' layers sideways, and refuse any that start inside others."""
        diameter, random = self.medium.cell, np.random.default_rng(len(particles))
        _, layers = np.unique(np.round(points[:, 2] / diameter, 2), return_inverse=True)
        shifts = random.uniform(-const.DEM_LAYER_JITTER, const.DEM_LAYER_JITTER, points.shape)
        jitter = random.uniform(-const.DEM_JITTER, const.DEM_JITTER, points.shape)
        points = points + diameter * (
            shifts[layers] * (1.0, 1.0, 0.0) * (not len(particles)) + jitter
        )
        is_free, others = np.ones(len(points), bool), particles.points
        if len(points):
            low, high = points.min(axis=0) - diameter, points.max(axis=0) + diameter
            others = others[((low < others) & (others < high)).all(axis=1)]
            _find_free(points, others, const.DEM_MIN_SPAWN_DISTANCE * diameter, is_free)
        return points, is_free

    def max_dt(self, particles: Particles, wall_velocities: Points) -> float:
        speed = max(relative_cfl_speed(particles, wall_velocities), TINY)
        dt = const.DEM_CFL * (const.DEM_SEARCH_RADIUS - 1.0) * self.medium.cell / speed
        return min(dt, const.DEM_MAX_SUBSTEPS * const.DEM_SUBSTEP_ANGLE / self._omega)

    def advance(self, particles: Particles, walls: Walls, is_first: bool) -> None:
        medium, diameter = self.medium, self.medium.cell
        state = particles.sort(medium.origin, const.DEM_SEARCH_RADIUS * diameter)
        runs, before = state.runs(), state.points
        count = math.ceil(walls.seconds * self._omega / const.DEM_SUBSTEP_ANGLE)
        planes = planes_near(walls, runs, before, diameter)
        self.yielding = yielding_of(self.loads, walls, before, planes)
        step = _DemStep(
            walls.seconds / count,
            diameter,
            self._omega,
            medium.gravity,
            const.DEM_FRICTION_RATIO * self._friction,
            mix_friction(self._friction, walls.facets["friction"]),
            neighbours_of(state, const.DEM_MAX_NEIGHBOURS),
            planes,
            before,
            np.zeros((len(before), MAX_PLANES + const.DEM_MAX_NEIGHBOURS, 3), np.float32),
            self.yielding,
            np.ascontiguousarray(np.argwhere(self.yielding.contacts >= 0)),
            _excess_overlaps(self.yielding, planes, diameter),
        )
        history = state.attributes.reshape(len(before), -1, 4)
        _load_springs(step.neighbours, history, step.springs)
        old, new = np.stack([before, state.velocities]), np.empty((2, *before.shape))
        for substep in range(count):
            parallel_for(_substep, len(before), step, substep * step.dt, old, new, weight=10.0)
            _meet_obstacles(step, substep * step.dt, old, new)
            old, new = new, old
        _save_springs(step.neighbours, step.springs, history)
        particles.points, particles.velocities = old
        walls = yielded(self.loads, self.yielding, walls)
        self.hits = collide_with_walls(
            walls, runs, before, old[0], old[1], const.DEM_WALL_DISTANCE * diameter
        )


def _excess_overlaps(yielding: Yielding, planes: Planes, diameter: float) -> Points:
    """How far each contact with a sheet counts as having given way at the start of a step.

    A sheet follows a step late. Its springs would count that lag as overlap, and gain energy.
    """
    own, bodies = planes[yielding.contacts >= 0], yielding.members[: len(yielding.triangles)]
    excesses = np.maximum((0.5 - const.DEM_MAX_SHEET_OVERLAP) * diameter - own["distance"], 0.0)
    return -(excesses * (bodies[:, 0] != bodies[:, 1]))[:, None] * own["normal"].astype(float)


@kernel
def _find_free(points: Points, others: Points, min_distance: float, is_free: Flags) -> None:
    for index in range(len(points)):
        for other in range(len(others)):
            is_free[index] &= norm(sub(load(points[index]), load(others[other]))) > min_distance


@kernel
def _load_springs(neighbours: Neighbours, history: Block32, springs: Block32) -> None:
    """Match the springs in the spheres' attributes, by id, to the new lists of neighbours."""
    for index in range(len(history)):
        for slot in range(MAX_PLANES):
            store(springs[index, slot], load32(history[index, 1 + slot, 1:]))
        for row in range(1 + MAX_PLANES, history.shape[1]):
            for slot in range(neighbours.counts[index] if history[index, row, 0] else 0):
                if history[neighbours.others[index, slot], 0, 0] == history[index, row, 0]:
                    store(springs[index, MAX_PLANES + slot], load32(history[index, row, 1:]))


@kernel
def _save_springs(neighbours: Neighbours, springs: Block32, history: Block32) -> None:
    """Put the springs that are stretched back into the spheres' attributes."""
    for index in range(len(history)):
        for slot in range(MAX_PLANES):
            store(history[index, 1 + slot, 1:], load32(springs[index, slot]))
        row = 1 + MAX_PLANES
        for slot in range(neighbours.counts[index]):
            spring = load32(springs[index, MAX_PLANES + slot])
            if row < history.shape[1] and dot(spring, spring) > 0.0:
                history[index, row, 0] = history[neighbours.others[index, slot], 0, 0]
                store(history[index, row, 1:], spring)
                row += 1
        for unused in range(row, history.shape[1]):
            history[index, unused, 0] = 0.0


@always_inline
def _contact_impulse(
    step: _DemStep, normal: Vec, overlap: float, relative: Vec, friction: float, spring: Floats32
) -> Vec:
    """Return a contact's change of relative velocity in one substep, and update its spring."""
    tau, slip = 2.0 * const.DEM_DAMPING_RATIO / step.omega, reject(relative, normal)
    normal_force = max(overlap - tau * dot(relative, normal), 0.0)
    stretch = add_scaled(reject(load32(spring), normal), slip, const.DEM_SHEAR_STIFFNESS * step.dt)
    shear_force = add_scaled(stretch, slip, const.DEM_SHEAR_STIFFNESS * tau)
    ratio = min(friction * normal_force / (norm(shear_force) + TINY), 1.0)
    store(spring, scale(stretch, ratio))
    force = add_scaled(scale(normal, normal_force), shear_force, -ratio)
    return scale(force, step.dt * step.omega**2)


@always_inline
def _wall_impulse(
    step: _DemStep, index: int, slot: int, time: float, point: Vec, velocity: Vec
) -> Vec:
    """The `_contact_impulse` of one of a sphere's planes, or zero if they do not touch."""
    plane, spring = step.planes[index, slot], step.springs[index, slot]
    normal, wall = load32(plane.normal), load32(plane.velocity)
    moved = add_scaled(sub(point, load(step.search_points[index])), wall, -time)
    overlap = 0.5 * step.diameter - plane.distance - dot(moved, normal)
    if overlap <= 0.0:
        store(spring, ZERO)
        return ZERO
    friction = step.wall_frictions[plane.facet]
    return _contact_impulse(step, normal, overlap, sub(velocity, wall), friction, spring)


@kernel
def _substep(start: int, stop: int, step: _DemStep, time: float, old: Block, new: Block) -> None:
    """old and new: (2, n, 3), the positions and velocities. time: since the search, in seconds."""
    points, velocities, neighbours, springs = old[0], old[1], step.neighbours, step.springs
    for index in range(start, stop):
        point, velocity = load(points[index]), load(velocities[index])
        change = scale(load(step.gravity), step.dt)
        for slot in range(neighbours.counts[index]):
            other = unsigned(neighbours.others[index, slot])
            offset, spring = sub(point, load(points[other])), springs[index, MAX_PLANES + slot]
            if 0.0 < dot(offset, offset) < step.diameter**2:
                distance, relative = norm(offset), sub(velocity, load(velocities[other]))
                normal, overlap = scale(offset, 1.0 / distance), step.diameter - distance
                impulse = _contact_impulse(step, normal, overlap, relative, step.friction, spring)
                change = add_scaled(change, impulse, 0.5)
            else:
                store(spring, ZERO)
        for slot in range(MAX_PLANES):
            if step.planes[index, slot].distance < 0.0:
                break
            if step.yielding.contacts[index, slot] < 0:
                change = add(change, _wall_impulse(step, index, slot, time, point, velocity))
        velocity = add(velocity, change)
        store(new[0, index], add_scaled(point, velocity, step.dt))
        store(new[1, index], velocity)


@kernel
def _meet_obstacles(step: _DemStep, time: float, old: Block, new: Block) -> None:
    """Add the contacts with obstacles to a `_substep`.

    They are taken one by one, so each damper sees what the others have given to a light body.
    """
    yielding = step.yielding
    drift(yielding, step.dt)
    for contact in range(len(step.contacts)):
        index, slot = step.contacts[contact, 0], step.contacts[contact, 1]
        point = sub(load(old[0, index]), load(step.retreats[contact]))
        velocity = sub(load(old[1, index]), velocity_of(yielding, contact))
        impulse = _wall_impulse(step, index, slot, time, point, velocity)
        # The sphere and the obstacle divide that change by their masses.
        impulse = scale(impulse, 1.0 / (1.0 + yielding.mobilities[contact]))
        push(yielding, contact, scale(impulse, -1.0))
        add_to(new[0, index], impulse, step.dt)
        add_to(new[1, index], impulse, 1.0)
    support(yielding)
    for contact in range(len(step.contacts)):
        add_to(step.retreats[contact], velocity_of(yielding, contact), step.dt)
