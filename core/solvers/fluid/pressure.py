"""The pressure solver of liquid and smoke: conjugate gradients, preconditioned by multigrid.

For each fluid cell i it solves the Poisson equation

    sum_j (p_i - p_j) + d_i p_i = b_i

p is the pressure and b the right-hand side. j runs over the fluid cells that are linked to i, so a
wall is a Neumann boundary. d_i is the cell's total weight toward Dirichlet boundaries.

The preconditioner is one V-cycle with red-black Gauss-Seidel smoothing. Each coarser level
aggregates 2 x 2 x 2 cells, so the levels need no bounding box and can follow any shape.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Counts, Flags, Floats, Floats32, IndexTable, Indices, Table, Table32
from ...jit import inline, kernel, reassociating_kernel, signed, unsigned
from . import constants as const
from .grid import SparseGrid, find_slot, key_of, local_of, new_hash_table


class PoissonLevel(NamedTuple):
    """The matrix of one multigrid level. It has a row for each cell, with the red cells first."""

    coordinates: IndexTable  # (n, 3), in this level's cells.
    neighbours: IndexTable  # (n, 6) rows. A missing neighbour is the row itself, with weight 0.
    weights: Table32  # (n, 6): the entries off the diagonal, negated.
    diagonal: Floats
    parents: Indices  # (n,): the row of the next coarser level that holds each cell.
    red_count: int


def _new_level(count: int, red_count: int) -> PoissonLevel:
    neighbours = np.repeat(np.arange(count, dtype=np.int32), 6).reshape(-1, 6)
    coordinates, weights = np.empty((count, 3), np.int32), np.zeros((count, 6), np.float32)
    parents = np.empty(count, np.int32)
    return PoissonLevel(coordinates, neighbours, weights, np.zeros(count), parents, red_count)


class PoissonSolver:
    """It is built once for a set of fluid cells, and can then solve for any right-hand side."""

    def __init__(self, grid: SparseGrid, links: IndexTable, is_fluid: Flags, d: Floats32) -> None:
        """`is_fluid` and the Dirichlet weights `d` have an entry for every cell of the grid."""
        cells = np.flatnonzero(is_fluid).astype(np.int32)
        is_black = ((cells >> 4) ^ (cells >> 2) ^ cells) & 1 == 1
        self._cells = cells = np.concatenate([cells[~is_black], cells[is_black]])
        rows = np.full(len(links), -1, np.int32)
        rows[cells] = np.arange(len(cells))
        level = _new_level(len(cells), len(cells) - int(is_black.sum()))
        level.diagonal[:] = d[cells]
        _assemble(grid, links, cells, rows, level)
        self._regions = np.full(len(cells), -1, np.int32)
        self._has_sealed_regions = _label_sealed_regions(level, self._regions, np.empty_like(cells))
        self._levels = levels = [level]
        while len(level.diagonal) > const.MAX_COARSEST_CELLS and len(levels) < const.MAX_LEVELS:
            keys = new_hash_table(len(level.diagonal))
            count, red_count = _aggregate(level, keys, np.empty(len(keys), np.int32))
            _coarsen(level, level := _new_level(count, red_count))
            levels.append(level)
        # Each level's right-hand side and solution.
        self._vectors = [np.empty((2, len(each.diagonal))) for each in levels]

    def solve(self, rhs: Floats32, tolerance: float) -> Floats:
        """Return the pressure in every cell of the grid, which is zero outside the fluid.

        tolerance: the largest residual that may be left, as a ratio of the largest at the start.
        """
        level, (residual, preconditioned) = self._levels[0], self._vectors[0]
        residual[:] = rhs[self._cells]
        if self._has_sealed_regions:  # These cannot change their volume, so their mean is removed.
            labels = self._regions
            means = np.bincount(labels, residual) / np.maximum(np.bincount(labels), 1)
            residual -= np.where(labels > 0, means[labels], 0.0)
        state, pressures = np.zeros((3, len(residual))), np.zeros(len(rhs))
        max_residual, product = abs(residual).max(initial=0.0), np.inf
        goal = tolerance * max_residual
        for _ in range(const.MAX_CG_ITERATIONS):
            if not max_residual > goal:
                break
            self._v_cycle(0)
            product, max_residual = _cg_iteration(level, preconditioned, product, state, residual)
        pressures[self._cells] = state[0]
        return pressures

    def _v_cycle(self, depth: int) -> None:
        level, (rhs, x) = self._levels[depth], self._vectors[depth]
        if depth + 1 == len(self._levels):
            _smooth_from_zero(level, rhs, x, const.COARSEST_SWEEPS, True)
            return
        sweeps, (coarse_rhs, coarse_x) = 2 if depth else 1, self._vectors[depth + 1]
        _smooth_from_zero(level, rhs, x, sweeps, False)
        _restrict(level, rhs, x, coarse_rhs)
        self._v_cycle(depth + 1)
        _prolong_and_smooth(level, rhs, x, coarse_x, sweeps)


@kernel
def _assemble(
    grid: SparseGrid, links: IndexTable, cells: Indices, rows: Indices, level: PoissonLevel
) -> None:
    """Add the links to the finest level. rows: the row of each of the grid's cells, or -1."""
    for row in range(len(cells)):
        cell = cells[row]
        for axis, local in enumerate(local_of(cell)):
            level.coordinates[row, axis] = 4 * grid.blocks[cell >> 6, axis] + local
        for side in range(6):
            other = rows[links[cell, side]]
            if other >= 0 and other != row:
                level.neighbours[row, side], level.weights[row, side] = other, 1.0
                level.diagonal[row] += 1.0


@kernel
def _label_sealed_regions(level: PoissonLevel, labels: Indices, queue: Indices) -> bool:
    """Number from 1 the connected regions that have no Dirichlet boundary, and regularise them.

    The labels must start at -1, and all other cells get 0. Returns whether any region is sealed.
    """
    sealed_count = 0
    for first in range(len(labels)):
        if labels[first] >= 0:
            continue
        queue[0], labels[first], done, count, is_open = first, 0, 0, 1, False
        while done < count:
            row, linked, done = queue[done], 0.0, done + 1
            for side in range(6):
                other = level.neighbours[row, side]
                linked += level.weights[row, side]
                if labels[other] < 0:
                    queue[count], labels[other], count = other, 0, count + 1
            is_open |= level.diagonal[row] > linked + 1e-3
        if not is_open:
            sealed_count += 1
            for row in queue[:count]:
                labels[row] = sealed_count
                level.diagonal[row] += const.SEALED_REGULARISATION
    return sealed_count > 0


@kernel
def _aggregate(level: PoissonLevel, keys: Counts, slot_rows: Indices) -> tuple[int, int]:
    """Set the level's parents. Returns how many parents there are, and how many of them are red.

    Black parents are first numbered from -1 down, since their rows come after all the red ones.
    """
    reds = blacks = 0
    for row in range(len(level.parents)):
        x, y, z = level.coordinates[row]
        key = key_of(x >> 1, y >> 1, z >> 1)
        slot = find_slot(keys, key)
        if keys[slot] != key:
            is_black = ((x >> 1) + (y >> 1) + (z >> 1)) & 1
            keys[slot], slot_rows[slot] = key, -1 - blacks if is_black else reds
            reds, blacks = reds + 1 - is_black, blacks + is_black
        level.parents[row] = slot_rows[slot]
    for row in range(len(level.parents)):
        if level.parents[row] < 0:
            level.parents[row] = reds - 1 - level.parents[row]
    return reds + blacks, reds


@kernel
def _coarsen(fine: PoissonLevel, coarse: PoissonLevel) -> None:
    """Build the Galerkin matrix of the coarse level, by summing over each parent's cells."""
    for row in range(len(fine.parents)):
        parent = fine.parents[row]
        for axis in range(3):
            coarse.coordinates[parent, axis] = fine.coordinates[row, axis] >> 1
        coarse.diagonal[parent] += fine.diagonal[row]
        for side in range(6):
            other, weight = fine.parents[fine.neighbours[row, side]], fine.weights[row, side]
            if other == parent:
                coarse.diagonal[parent] -= weight
            else:
                coarse.neighbours[parent, side] = other
                coarse.weights[parent, side] += weight


@inline
def _neighbour_sum(level: PoissonLevel, x: Floats, row: int) -> float:
    at, total = np.uint64(row), 0.0  # The indices are unsigned, so none is tested for its sign.
    for side in range(6):
        total += level.weights[at, side] * x[unsigned(level.neighbours[at, side])]
    return total


@inline
def _relax(level: PoissonLevel, rhs: Floats, x: Floats, start: int, stop: int) -> None:
    """One Gauss-Seidel sweep over a range of rows."""
    for row in range(np.uint64(start), np.uint64(stop)):
        x[row] = (rhs[row] + _neighbour_sum(level, x, row)) / level.diagonal[row]


@kernel
def _smooth_from_zero(
    level: PoissonLevel, rhs: Floats, x: Floats, sweeps: int, is_symmetric: bool
) -> None:
    """Relax the red cells and then the black ones, `sweeps` times. To be symmetric, end on red."""
    for row in range(len(x)):
        x[row] = rhs[row] / level.diagonal[row] if row < level.red_count else 0.0
    for sweep in range(sweeps):
        _relax(level, rhs, x, level.red_count, len(x))
        if sweep + 1 < sweeps or is_symmetric:
            _relax(level, rhs, x, signed(0), level.red_count)


@kernel
def _restrict(level: PoissonLevel, rhs: Floats, x: Floats, coarse: Floats) -> None:
    """Sum the residuals into the parents. Black cells were relaxed last, and so have none."""
    for row in range(len(coarse)):
        coarse[row] = 0.0
    for row in range(level.red_count):
        residual = rhs[row] + _neighbour_sum(level, x, row) - level.diagonal[row] * x[row]
        coarse[level.parents[row]] += residual


@kernel
def _prolong_and_smooth(
    level: PoissonLevel, rhs: Floats, x: Floats, coarse: Floats, sweeps: int
) -> None:
    """Only red cells take the coarse correction, since the first sweep overwrites black ones."""
    for row in range(level.red_count):
        x[row] += const.OVER_CORRECTION * coarse[level.parents[row]]
    for _ in range(sweeps):
        _relax(level, rhs, x, level.red_count, len(x))
        _relax(level, rhs, x, signed(0), level.red_count)


@reassociating_kernel
def _cg_iteration(
    level: PoissonLevel, z: Floats, last_product: float, state: Table, residual: Floats
) -> tuple[float, float]:
    """One iteration of conjugate gradients. Returns residual . z, and the largest new residual.

    z: the preconditioned residual. state: (3, n), the solution, the search direction, and the
    matrix times that direction.
    """
    x, direction, response = state[0], state[1], state[2]
    product = curvature = max_residual = 0.0
    for row in range(len(x)):
        product += residual[row] * z[row]
    beta = product / last_product
    for row in range(len(x)):
        direction[row] = z[row] + beta * direction[row]
    for row in range(len(x)):
        response[row] = level.diagonal[row] * direction[row] - _neighbour_sum(level, direction, row)
        curvature += response[row] * direction[row]
    alpha = product / curvature
    for row in range(len(x)):
        x[row] += alpha * direction[row]
        residual[row] -= alpha * response[row]
    for row in range(len(x)):
        max_residual = max(max_residual, abs(residual[row]))
    return product, max_residual
