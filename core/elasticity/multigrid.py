"""An approximate inverse of a step's matrix, whose cost is proportional to the size of the mesh.

It is a V-cycle over Galerkin levels (coarsening.py), of which only the coarsest is factored. The
smoother is a Chebyshev polynomial, so every row of a sweep is independent of the others. The cycle
is one fixed, symmetric and positive definite map, as L-BFGS needs.

In a short step, inertia makes the matrix so well conditioned that a polynomial alone inverts it.
There are then no coarse levels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array, Flags, Floats, Points, Table
from ..jit import kernel
from ..numerics.blocks import BlockMatrix, inner
from ..numerics.dissection import dissect
from ..numerics.factor import Fronts, factorise, no_fronts
from ..numerics.graphs import owners_of
from ..numerics.lanes import lanes_of
from .coarsening import Level, galerkin
from .constants import (
    EIGENVALUE_HEADROOM,
    LANCZOS_STEPS,
    LOW_QUANTILE,
    MAX_SOLVER_DEGREE,
    SMOOTHER_DEGREE,
    SMOOTHER_RANGE,
    SOLVER_ERROR,
)
from .sweeps import PRESSURES, PRODUCT, SUBSTITUTE, SWEEP, Cycle, pack, run_sweeps

# The vectors of each level, in the order in which they lie in the workspace.
_RHS, _FIRST, _SECOND, _WITH_PRESSURES, _VECTOR_COUNT = range(5)

_Term = tuple[int, float]  # A vector of the workspace, times a factor.


class _Scaled(NamedTuple):
    """A matrix, with the factors on its rows and on its columns."""

    matrix: BlockMatrix
    left: Table
    right: Table


class _Grid(NamedTuple):
    """Where one level lies in a `Cycle`."""

    first_row: int
    height: int
    first_vector: int

    def vector(self, number: int) -> int:
        return self.first_vector + number * self.height


class Multigrid:
    """Kernels take its `cycle`. Snapshots share it, as only the cycle's scratch ever changes."""

    cycle: Cycle

    def __init__(
        self,
        matrix: BlockMatrix,
        rest: Points,
        levels: Sequence[Level],
        inertias: Floats,
        is_kinematic: Flags,
    ) -> None:
        """inertias: the part of the matrix's diagonal that is not elastic."""
        scales = _unit_scales(matrix)
        scales[is_kinematic, :3] = 0.0
        own = [_Scaled(matrix, scales, scales)]
        self._sweeps: list[tuple[object, ...]] = []
        (grid,), _ = self._stack(own, [], no_fronts())
        highest = self._largest_eigenvalue(grid)
        # This is the Rayleigh quotient of a smooth move that the elements do not resist at all. It
        # is taken where that is low, which is away from any pins.
        quotients = 3.0 * inertias[~is_kinematic] / (scales[~is_kinematic, :3] ** -2.0).sum(axis=1)
        lowest = float(np.quantile(quotients, LOW_QUANTILE)) if quotients.size else highest
        degree = math.ceil(0.5 * math.sqrt(highest / lowest) * math.log(2.0 / SOLVER_ERROR))
        if degree <= MAX_SOLVER_DEGREE:
            spectrum = (min(lowest, 0.5 * highest), highest)
            solution = self._chebyshev(grid, None, spectrum, max(degree, 2))
        else:
            solution = self._build_levels(own, rest, levels, highest)
        self.cycle = self.cycle._replace(sweeps=self._take_sweeps(), solution=solution)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def solve(self, forces: Points) -> Points:
        """The moves that forces cause in the rest pose, roughly."""
        cycle, count = self.cycle, len(forces)
        cycle.workspace[:count] = lanes_of(forces) * cycle.scales
        run_sweeps(cycle, cycle.sweeps)
        return (cycle.workspace[cycle.solution :][:count] * cycle.scales)[:, :3].astype(np.float64)

    def _build_levels(
        self, own: list[_Scaled], rest: Points, levels: Sequence[Level], highest: float
    ) -> int:
        """Plan a V-cycle. Returns the vector in which it leaves the solution."""
        transfers = []
        for level in levels:
            prolongator, (finer, scales, _) = level.prolongator(), own[-1]
            restrictor = prolongator.transposed(level.height)
            coarse_scales = _unit_scales(coarse := galerkin(finer, prolongator, restrictor))
            own.append(_Scaled(coarse, coarse_scales, coarse_scales))
            inverses = np.divide(1.0, scales, out=np.zeros_like(scales), where=scales > 0.0)
            moves = coarse_scales * (1.0, 1.0, 1.0, 0.0)  # No pressure passes between levels.
            transfers += [
                _Scaled(restrictor, moves, inverses),
                _Scaled(prolongator, inverses, moves),
            ]
        points = np.repeat(levels[-1].centres, 2, axis=0) if levels else rest
        fronts = _factored(own[-1].matrix, own[-1].left, points)
        grids, transfer_rows = self._stack(own, transfers, fronts)
        bounds = [highest, *map(self._largest_eigenvalue, grids[1:-1])]

        def cycle(depth: int) -> int:
            grid = grids[depth]
            rhs = grid.vector(_RHS)
            if depth == len(levels):
                self._add(SUBSTITUTE, grid.first_row, grid.height, (rhs, 1.0), rhs)
                return rhs
            spectrum, coarse = (bounds[depth] / SMOOTHER_RANGE, bounds[depth]), grids[depth + 1]
            restrict, prolong = transfer_rows[2 * depth : 2 * depth + 2]
            x = self._chebyshev(grid, None, spectrum, SMOOTHER_DEGREE)
            residual = self._other(grid, x)
            self._multiply(grid, (x, -1.0), residual, (rhs, 1.0))
            self._add(PRODUCT, restrict, coarse.height, (residual, 1.0), coarse.vector(_RHS))
            self._add(PRODUCT, prolong, grid.height, (cycle(depth + 1), 1.0), x, (x, 1.0))
            return self._chebyshev(grid, x, spectrum, SMOOTHER_DEGREE)

        return cycle(0)

    def _stack(
        self, own: Sequence[_Scaled], transfers: Sequence[_Scaled], fronts: Fronts
    ) -> tuple[list[_Grid], list[int]]:
        """Make the `cycle`'s arrays. Returns the levels, and the first row of each transfer."""
        everything = [*own, *transfers]
        patterns = [each.matrix.pattern for each in everything]
        entries = np.cumsum([0, *(len(each.items) for each in patterns)])
        rows = np.cumsum([0, *(len(each.starts) for each in patterns)]).tolist()
        blocks = np.empty((entries[-1], 16), np.float32)
        volume_rows = np.empty((entries[len(own)], 4), np.float32)
        for each, first in zip(everything, entries, strict=False):
            pack(*each, blocks[first:], volume_rows[first:])
        heights = [each.matrix.height for each in own]
        vectors = (_VECTOR_COUNT * np.cumsum([0, *heights])).tolist()
        self.cycle = Cycle(
            np.empty(0, SWEEP),
            np.concatenate(
                [e.starts + at for e, at in zip(patterns, entries, strict=False)]
            ).astype(np.uint32),
            np.concatenate([each.items for each in patterns]).astype(np.uint32),
            blocks,
            volume_rows,
            fronts,
            np.zeros((vectors[-1], 4), np.float32),
            0,
            lanes_of(own[0].left[:, :3]),
        )
        return list(map(_Grid, rows, heights, vectors)), rows[len(own) : -1]

    def _largest_eigenvalue(self, grid: _Grid) -> float:
        """An upper bound for a level's scaled matrix, by the Lanczos iteration."""
        self._multiply(grid, (grid.vector(_FIRST), 1.0), grid.vector(_SECOND))
        sweeps, space = self._take_sweeps(), self.cycle.workspace
        source, out = (space[grid.vector(each) :][: grid.height] for each in (_FIRST, _SECOND))
        vector = lanes_of(np.random.default_rng(0).standard_normal((grid.height, 3)))
        tridiagonal, last = np.zeros((LANCZOS_STEPS, LANCZOS_STEPS)), np.zeros_like(vector)
        for step in range(LANCZOS_STEPS):
            length = math.sqrt(inner(vector, vector)) + 1e-30
            source[:] = vector / length
            run_sweeps(self.cycle, sweeps)
            tridiagonal[step, step - 1] = length * (step > 0)
            tridiagonal[step, step] = inner(source, out)
            vector = out - float(tridiagonal[step, step]) * source - length * last
            last = source.copy()
        return EIGENVALUE_HEADROOM * max(float(np.linalg.eigvalsh(tridiagonal)[-1]), 1.0)

    def _chebyshev(
        self, grid: _Grid, start: int | None, spectrum: tuple[float, float], degree: int
    ) -> int:
        """Plan the iteration from a vector, or from zero. Returns where it leaves its result."""
        centre, radius = (spectrum[1] + spectrum[0]) / 2.0, (spectrum[1] - spectrum[0]) / 2.0
        rhs, rho = grid.vector(_RHS), radius / centre
        last, x = (rhs, 0.0), (rhs, 1.0 / centre)
        if start is not None:
            last, x = (start, 1.0), (self._other(grid, start), 1.0)
            self._multiply(grid, (start, -1.0 / centre), x[0], last, (rhs, 1.0 / centre))
        for _ in range(degree - 1):
            last_rho, rho = rho, 1.0 / (2.0 * centre / radius - rho)
            momentum, step, out = rho * last_rho, 2.0 * rho / radius, self._other(grid, x[0])
            terms = ((x[0], (1.0 + momentum) * x[1]), (last[0], -momentum * last[1]), (rhs, step))
            self._multiply(grid, (x[0], -step * x[1]), out, *terms)
            last, x = x, (out, 1.0)
        return x[0]

    @staticmethod
    def _other(grid: _Grid, vector: int) -> int:
        """Iterates alternate between two vectors."""
        return grid.vector(_SECOND if vector == grid.vector(_FIRST) else _FIRST)

    def _multiply(self, grid: _Grid, source: _Term, out: int, *terms: _Term) -> None:
        """Plan  out = A source + terms."""
        both = grid.vector(_WITH_PRESSURES)
        self._add(PRESSURES, grid.first_row, grid.height, source, both)
        self._add(PRODUCT, grid.first_row, grid.height, (both, source[1]), out, *terms)

    def _add(
        self, kind: int, row: int, height: int, source: _Term, out: int, *terms: _Term
    ) -> None:
        vectors, gains = zip(*terms, *[(out, 0.0)] * (3 - len(terms)), strict=True)
        self._sweeps.append((kind, row, height, source[0], out, vectors, (source[1], *gains)))

    def _take_sweeps(self) -> Array:
        sweeps, self._sweeps = np.array(self._sweeps, SWEEP), []
        return sweeps


def _unit_scales(matrix: BlockMatrix) -> Table:
    """The factors on the unknowns that make the diagonals of A and C 1. An unused one gets 0."""
    diagonal = abs(matrix.blocks[matrix.diagonal_entries()].diagonal(axis1=1, axis2=2))
    _add_volume_terms(matrix, diagonal := np.ascontiguousarray(diagonal))
    return np.divide(1.0, np.sqrt(diagonal), out=np.zeros_like(diagonal), where=diagonal > 0.0)


@kernel
def _add_volume_terms(matrix: BlockMatrix, diagonal: Table) -> None:
    """Add the diagonal of B^T C^-1 B to that of M + K. The fourth column holds C."""
    for row in range(len(diagonal)):
        for entry in range(matrix.pattern.starts[row], matrix.pattern.starts[row + 1]):
            compliance = diagonal[matrix.pattern.items[entry], 3]
            for axis in range(3):
                diagonal[row, axis] += matrix.blocks[entry, axis, 3] ** 2 / compliance


def _factored(matrix: BlockMatrix, scales: Table, points: Points) -> Fronts:
    pattern, axes = matrix.pattern, np.arange(4)
    blocks = matrix.blocks * scales[owners_of(pattern), :, None] * scales[pattern.items, None, :]
    blocks[matrix.diagonal_entries()[:, None], axes, axes] += scales == 0.0
    return factorise(BlockMatrix(pattern, blocks), dissect(points, pattern))
