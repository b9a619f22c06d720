"""The particles of one material, and the interface of the methods that move them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points, Table32
from ...threads import parallel_map
from . import constants as const
from .ccd import Hits
from .grid import SparseGrid, grid_around, sort_by_cell
from .walls import Walls
from .yielding import Loads, Yielding


class SortedParticles(NamedTuple):
    """The arrays of `Particles` just after a sort, with the grid that they are sorted on."""

    grid: SparseGrid
    starts: Indices  # (cells + 1,): cell c holds the particles from starts[c] to starts[c + 1].
    points: Points
    velocities: Points
    attributes: Table32

    def runs(self) -> Indices:
        """The particles of each row of four cells, as runs for `for_runs`."""
        return self.starts[::4].copy()


@dataclass
class Particles:
    """The state that a method advances. The order of the particles changes in every step."""

    points: Points  # (n, 3) world positions, in metres.
    velocities: Points  # (n, 3), in m/s.
    attributes: Table32  # (n, attribute_count): what else the method keeps for each particle.
    # (3,), for SPH: the last step's mean gradient of pressure / density, in m/s².
    pressure_gradient: Array = field(default_factory=lambda: np.zeros(3))
    last_dt: float = 0.0  # The length of the last step, in seconds.
    last_gravity: Array = field(default_factory=lambda: np.zeros(3))  # For FLIP: in that step.
    # (n,), for a liquid: the fraction of the room round each particle that other fluids take up.
    # It is empty until one has come near.
    crowding: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.points)

    def keep(self, rows: Array) -> None:
        """Keep only the particles with these indices, in this order."""
        arrays: list[Array] = [self.attributes, self.points, self.velocities]
        taken = parallel_map(lambda each: each.take(rows, axis=0), arrays, len(rows) / 4)
        self.attributes, self.points, self.velocities = taken
        self.crowding = self.crowding[rows] if len(self.crowding) else self.crowding

    def add(self, points: Points, velocities: Points, attributes: Table32) -> None:
        self.points = np.concatenate([self.points, points])
        self.velocities = np.concatenate([self.velocities, velocities])
        self.attributes = np.concatenate([self.attributes, attributes])
        self.crowding = np.pad(self.crowding, (0, len(points) * bool(len(self.crowding))))

    def volumes(self) -> Floats:
        """The room that each needs, over its own volume. It is empty if `crowding` is."""
        return 1.0 / (1.0 - np.minimum(self.crowding, const.MAX_CROWDING))

    def sort(self, origin: Floats, dx: float) -> SortedParticles:
        """Build a grid round the particles, and sort them by its cells."""
        grid = grid_around(self.points, origin, dx)
        order, starts = sort_by_cell(grid, self.points)
        self.keep(order)
        return SortedParticles(grid, starts, self.points, self.velocities, self.attributes)


@dataclass(frozen=True, eq=False)
class Medium:
    """The parameters of one material that stay the same throughout its simulation."""

    origin: Floats  # (3,): the world position on which its grids are aligned.
    pitch: float  # The distance between particles at rest, in metres.
    cell: float  # The Spacing setting, in metres: the size of a cell, or a DEM sphere's diameter.
    gravity: Floats  # (3,), in m/s². Only this changes, in place, between frames.
    strongest_gravity: Floats
    effort: float  # The factor that Quality puts on the number of steps.
    fall_speed: float  # The speed, in m/s, at which it could reach the lowest collider.
    depth: float  # The height of its emitters along gravity, in metres.

    @property
    def g(self) -> float:
        """The size of the strongest gravity, in m/s², which sets steps and stiffnesses."""
        return float(np.linalg.norm(self.strongest_gravity))


class Contacts(NamedTuple):
    """The patches of walls on which a liquid presses."""

    points: Points  # (n, 3) world positions.
    areas: Points  # (n, 3): each patch's area in m², times its normal toward the liquid.
    pressures: Array  # (n,): pressure / density, in m²/s².
    triangles: Array  # (n,): the index among the obstacles' triangles, or -1 for a collider.


class Inlets(NamedTuple):
    """The nozzles of the inflows that are open."""

    points: Points  # (n, 3) world positions.
    velocities: Points  # (n, 3), in m/s, of what comes out.


class Method(ABC):
    """A way to advance particles: FLIP, SPH, MPM or DEM. The state is all in `Particles`."""

    attribute_count: ClassVar[int] = 0  # The number of columns in `Particles.attributes`.
    # In pitches: how far from a wall a new particle is put, and how far it may be pushed for that.
    clearance, max_push = 0.0, np.inf

    def __init__(self, medium: Medium, settings: Any) -> None:
        self.medium = medium
        # For grains: what the obstacles bring to the next step, and how they gave way in the last.
        self.loads: Loads | None = None
        self.yielding: Yielding
        self.inlets = Inlets(np.empty((0, 3)), np.empty((0, 3)))  # Those of the next step.
        self.hits: Hits  # Of the last step's CCD.
        self.viscosity: float  # For a liquid: the kinematic one, in m²/s.
        self.force_dt: float  # For a liquid: the time for which forces acted in the last step.
        self.tune(settings)

    @abstractmethod
    def tune(self, settings: Any) -> None:
        """Take the material's settings, at the start and whenever their keys change them."""

    def initial_attributes(self, points: Points) -> Table32:
        return np.zeros((len(points), self.attribute_count), np.float32)

    def admit(self, points: Points, particles: Particles) -> tuple[Points, Flags]:
        """Returns where new particles are put, and which of them have room among the old ones."""
        return points, np.ones(len(points), bool)

    @abstractmethod
    def max_dt(self, particles: Particles, wall_velocities: Points) -> float:
        """The longest step, in seconds. wall_velocities: (n, 3), the fastest of nearby walls."""

    @abstractmethod
    def advance(self, particles: Particles, walls: Walls, is_first: bool) -> None:
        """Take the step that the walls cover. is_first: whether it is the first of its frame."""

    def begin_step(
        self, particles: Particles, walls: Walls, is_first: bool
    ) -> Callable[[Walls], None]:
        """Returns a function that takes the step, for these walls with any recoil.

        Each further call takes it again from its start, and replaces the result.
        """
        before = copy(particles)

        def take(walls: Walls) -> None:
            vars(particles).update(vars(before))
            self.advance(particles, walls, is_first)

        return take

    def contacts(self, points: Points, areas: Points, triangles: Indices) -> Contacts:
        """For a liquid: its pressure in the last step, given patches of the obstacles."""
        raise NotImplementedError("it is not a liquid")

    def touches_colliders(self, walls: Walls) -> bool:
        """For a liquid: whether a wall that is no obstacle has pushed it in the last step."""
        return self.hits.any_on_colliders(walls)


def cfl_speed(velocities: Array, reference: Array | float = 0.0) -> float:
    """The speed, relative to a reference velocity, that all but a few fast particles stay under."""
    sample = velocities[:: len(velocities) // const.CFL_SAMPLES + 1] - reference
    squares = np.einsum("ni,ni->n", sample, sample)
    rank = len(sample) * (const.CFL_OUTLIER_PERIOD - 1) // const.CFL_OUTLIER_PERIOD
    return float(np.sqrt(np.partition(squares, rank)[rank])) if len(sample) else 0.0


def max_speed(velocities: Points) -> float:
    return np.linalg.norm(velocities, axis=1).max(initial=0.0)


def relative_cfl_speed(particles: Particles, wall_velocities: Points) -> float:
    """The CFL speed of a method that has no fixed grid, and so ignores the mean motion."""
    mean = particles.velocities[::7].mean(axis=0)
    return max(cfl_speed(particles.velocities, mean), max_speed(wall_velocities - mean))
