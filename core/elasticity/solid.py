"""An elastic solid of corotational tetrahedra, and its implicit step.

A step finds the positions x of the nodes that minimise

    sum over nodes of  (M / 2) |x - y|^2  +  U(x)  -  f . x,    M = m (1 / h^2 + w^2 + 2 w / dt)

    m   a node's mass
    dt  the time step, and h its multiple in BDF2 (`numerics/bdf2.py`)
    w   the angular frequency of the node's pin, or 0 without one
    y   where the node would go under inertia, gravity, force fields and its pin alone
    U   the elastic energy, with its damping (`material.py`)
    f   further forces, such as those of contact, which may change between iterations

L-BFGS does that (`lbfgs.py`), starting from a multigrid cycle for the rest shape's matrix.
Corotational tetrahedra and the embedded mesh are those of Game Physics Pearls (2010), chapter 10.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Block32, Flags, Floats, Points
from ..geometry.tetrahedra.fill import TetrahedralMesh
from ..geometry.tetrahedra.shape import boundary_of, pieces_of
from ..geometry.weld import diagonal
from ..numerics.bdf2 import StepSize
from ..numerics.blocks import BlockMatrix
from ..numerics.graphs import Lists
from ..numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from ..numerics.team import new_team
from ..threads import parallel_for
from . import lbfgs, passes
from .coarsening import coarse_levels_of
from .constants import (
    MAX_CACHED_MULTIGRIDS,
    MAX_LINE_SEARCHES,
    MAX_OVERSHOOTS,
    MAX_STIFFNESS,
    MIN_MISLEADING_STRAIN,
    PART_WORK,
    ROTATION_UPDATE_MOVE,
)
from .material import Material, MaterialArrays
from .modes import lowest_eigenvalue
from .multigrid import Multigrid
from .plasticity import flow, yield_limits
from .springs import CONTACT, Contacts, membrane_on
from .stiffness import forces_of, pattern_of, step_matrix

_NO_CONTACTS = np.empty(0, CONTACT)


class Substance(NamedTuple):
    """What a solid is made of."""

    moduli: Floats  # Young's, in Pa at each node.
    poisson_ratio: float
    density: float  # In kg/m³.
    tension: float = 0.0  # Of a membrane round it, in N/m. See `membrane_on`.
    scales: Floats | float = 1.0  # At each node, the factor on its lengths at rest.
    # At each node, the strain in a bar past which it deforms for good, or 0 for never.
    yield_strains: Floats | float = 0.0


class Pins(NamedTuple):
    """How each node is held to its animation."""

    is_kinematic: Flags
    frequencies: Floats  # Of the other nodes' springs, in rad/s.
    damping_ratios: Floats | float = 1.0


class _Strained(NamedTuple):
    """The multigrid for the matrix of a strained shape."""

    step: StepSize
    strains: Block32
    multigrid: Multigrid

    def suits(self, step: StepSize, strains: Block32) -> bool:
        """Whether it is for this step size, and its shape is nearer to `strains` than rest is."""
        return (
            step == self.step and np.square(strains - self.strains).sum() < np.square(strains).sum()
        )


class ElasticSolid:
    """A step is `begin`, then `iterate` until it has converged, and then `finish`.

    `damping_time` is the time constant of its viscosity, in seconds. Set it before the first step.
    """

    def __init__(
        self, filling: TetrahedralMesh, neighbours: Lists, substance: Substance, pins: Pins
    ) -> None:
        self.rest, tetrahedra = filling.nodes, filling.tetrahedra
        self.is_kinematic = pins.is_kinematic
        self._pin_frequencies = pins.frequencies * ~pins.is_kinematic
        self._pin_rates, self.damping_time = 2.0 * pins.damping_ratios * self._pin_frequencies, 0.0
        self._element_size, size = filling.element_size, diagonal(self.rest)
        moduli = np.minimum(substance.moduli, MAX_STIFFNESS * substance.density * size**2)
        self.sound_crossing_time = size / math.sqrt(moduli.mean() / substance.density)
        # It keeps the matrix of a free solid regular, and is far below its lowest eigenvalue.
        self._shift = 1e-3 * moduli.min() / (substance.density * size**2)

        piece_of = pieces_of(tetrahedra)
        self.material = Material(
            self.rest, tetrahedra, piece_of, moduli, substance.poisson_ratio, self.is_kinematic
        )
        self.masses = substance.density * self.material.volumes
        self.material.scale(np.full(len(self.rest), substance.scales))
        strains = np.full(len(self.rest), substance.yield_strains)
        self._yield_limits = yield_limits(self.material, strains, substance.poisson_ratio)
        pieces = np.zeros(piece_of.max() + 1, PIECE)
        pieces["is_free"] = np.bincount(piece_of, self.is_kinematic) == 0
        self.point_masses = PointMasses(self.rest, self.masses, piece_of, pieces)
        surface = boundary_of(tetrahedra) if substance.tension else tetrahedra[:0, :3]
        self._membrane = membrane_on(self.rest, np.ascontiguousarray(surface), substance.tension)

        self._pattern = pattern_of(neighbours)
        self._levels = coarse_levels_of(self.rest, neighbours, self.is_kinematic)
        self._at_rest: dict[StepSize, Multigrid] = {}  # The latest used is last.
        self._strained: _Strained | None = None
        self._state = np.zeros(1, passes.STATE)
        self._state["frame_tolerance"] = ROTATION_UPDATE_MOVE * self._element_size
        self._problem: passes.Problem | None = None

    def __getstate__(self) -> dict[str, object]:
        """The problem is scratch, which lasts for one step."""
        return vars(self) | {"_problem": None}

    def lowest_frequency(self) -> float:
        """The angular frequency of its lowest elastic mode, in rad/s. Some node must be free."""
        inertias = self.masses * (self._shift + self._pin_frequencies**2)
        matrix = self._matrix(self.material.unstrained(), inertias, 0.0)
        multigrid = Multigrid(matrix, self.rest, self._levels, inertias, self.is_kinematic)
        cloud, is_free = self.point_masses._replace(masses=inertias), ~self.is_kinematic[:, None]
        cloud = cloud._replace(pieces=cloud.pieces.copy())
        update_inertia(cloud)

        def project(moves: Points) -> Points:
            return is_free * moves - rigid_response(cloud, inertias[:, None] * moves)

        def precondition(forces: Points) -> Points:
            forces = np.ascontiguousarray(forces)
            return multigrid.solve(forces - inertias[:, None] * rigid_response(cloud, forces))

        value = lowest_eigenvalue(
            self.rest, self.masses, lambda e: forces_of(matrix, e), precondition, project
        )
        return math.sqrt(max(value - self._shift, 1e-2 * self._shift))

    def begin(
        self,
        step: StepSize,
        inertial: Points,
        guess: Points,
        goals: tuple[Points, Points] | None,
        contacts: Contacts = _NO_CONTACTS,
    ) -> Floats:
        """Returns M. inertial: y, but without the pins. guess: where the solve starts.

        goals: for a pinned solid, where the animation has the nodes at the end of the step, and
        where they would be if they had its velocity. Kinematic nodes take the first as `guess`.
        """
        inertias, spring, damper, self._state["viscosity"] = self._coefficients(step)
        if goals is not None:
            pull = spring[:, None] * (goals[0] - inertial) + damper[:, None] * (goals[1] - inertial)
            inertial = inertial + pull / inertias[:, None]
            inertial[self.is_kinematic] = guess[self.is_kinematic] = goals[0][self.is_kinematic]
        cycle, arrays = self._multigrid_for(step.nominal()).cycle, self.material.arrays
        if self._problem:
            self._problem = self._problem._replace(
                material=arrays, contacts=contacts, cycle=cycle, inertias=inertias
            )
        else:
            self._problem = passes.Problem(
                arrays, self._membrane, contacts, cycle, inertias, *self._new_scratch()
            )
        self._run(lbfgs.BEGIN, guess, inertial)
        return inertias

    def iterate(self, forces: Points, target: Points, tolerance: float) -> bool:
        """Take a step of L-BFGS under some forces, to `target`. Returns whether it has converged.

        It has when no node would move by `tolerance` metres. A shortened step is followed by
        others, since contact would mistake it for the response.
        """
        return self._search(forces, target, tolerance, MAX_LINE_SEARCHES, True)

    def solve(self, forces: Points, target: Points, tolerance: float, max_searches: int) -> bool:
        """Iterate until no node would move by `tolerance` metres. Returns whether that came."""
        return self._search(forces, target, tolerance, max_searches, False)

    def finish(self, positions: Points) -> None:
        """End the step at these positions, from which the next one's damping starts."""
        self._run(lbfgs.FINISH, positions, positions)
        flow(self.material.arrays.batches, self._yield_limits)

    def start_from(self, positions: Points) -> None:
        """Take a strained state as the last step's, so that damping does not draw it back."""
        h = self.sound_crossing_time
        self.begin(StepSize(h, h, False, h), positions.copy(), positions.copy(), None)
        self.finish(positions)

    def _search(
        self,
        forces: Points,
        target: Points,
        tolerance: float,
        max_searches: int,
        takes_one_step: bool,
    ) -> bool:
        state = self._state[0]
        state["tolerance"] = tolerance
        state["max_searches"] = max_searches
        state["takes_one_step"] = takes_one_step
        return self._run(lbfgs.ITERATE, forces, target)

    def _run(self, task: int, given: Points, out: Points) -> bool:
        assert self._problem, "a step has begun"
        parts = len(self._problem.sums)
        job = (new_team(parts), self._problem, task, given, out)
        return bool(parallel_for(lbfgs.run, parts, *job, weight=PART_WORK)[0])

    def _new_scratch(self) -> tuple[Array, ...]:
        """The fields of a `Problem` from its guess on."""
        partition, (_, _, piece_of, pieces) = self.material.arrays.partition, self.point_masses
        return (
            np.empty_like(self.rest),
            pieces.copy(),
            piece_of.searchsorted(np.arange(len(pieces))).astype(np.int32),
            self._state,
            np.zeros((passes.VECTOR_COUNT, len(self.rest), 4), np.float32),
            np.zeros((len(partition.nodes) - 1, passes.SUM_COUNT)),
            np.zeros((len(partition.run_ranges), 4, 4)),
        )

    def _coefficients(self, step: StepSize) -> tuple[Floats, Floats, Floats, float]:
        """M, its parts from the pins' springs and dampers, and the material's viscosity."""
        spring = self.masses * self._pin_frequencies**2
        damper = self.masses * self._pin_rates * (step.is_damped / step.dt)
        viscosity = step.is_damped * self.damping_time / step.dt
        return self.masses / step.h**2 + spring + damper, spring, damper, viscosity

    def _multigrid_for(self, step: StepSize) -> Multigrid:
        """That of the rest shape, unless the solid is so strained that this misleads."""
        is_due = self._state[0]["overshoots"] > MAX_OVERSHOOTS
        if is_due and abs(self.material.strains()).max() > MIN_MISLEADING_STRAIN:
            self._state["overshoots"] = 0
            self._strained = _Strained(
                step, self.material.strains(), self._build(step, self.material.arrays)
            )
        if self._strained and self._strained.suits(step, self.material.strains()):
            return self._strained.multigrid
        self._strained = None
        multigrid = self._at_rest.pop(step, None) or self._build(step, self.material.unstrained())
        self._at_rest[step] = multigrid
        return multigrid

    def _build(self, step: StepSize, material: MaterialArrays) -> Multigrid:
        """It first frees the least recently used ones, so that there is room."""
        self._strained = None
        while len(self._at_rest) >= MAX_CACHED_MULTIGRIDS:
            del self._at_rest[next(iter(self._at_rest))]
        inertias, _, _, viscosity = self._coefficients(step)
        matrix = self._matrix(material, inertias, viscosity)
        return Multigrid(matrix, self.rest, self._levels, inertias, self.is_kinematic)

    def _matrix(self, material: MaterialArrays, inertias: Floats, viscosity: float) -> BlockMatrix:
        return step_matrix(self._pattern, self.rest, material, self._membrane, inertias, viscosity)
