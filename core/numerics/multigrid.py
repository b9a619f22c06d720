"""Smoothed-aggregation algebraic multigrid, for a mass matrix plus a Laplacian.

A solve runs a fixed number of V-cycles, so it is one linear map. Its result therefore rotates with
its input, and does not flicker as it would if a tolerance were met a cycle sooner on some frames.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Flags, Indices
from ..jit import kernel
from .lane_matrix import NO_BASE, LaneMatrices, Plan, Product
from .lanes import Lanes
from .sparse import CsrMatrix, sparse

# A connection is strong if it is over this fraction of the strongest one at either of its ends.
_STRONG = 0.2
# A row whose off-diagonal entries sum to less than this fraction of its diagonal is solved well by
# the smoother alone, and is left out of the coarser level.
_MIN_COUPLING = 0.4
_PROLONGATOR_DAMPING = 0.8  # Of the Jacobi step that smooths the piecewise constant prolongator.
# The least fraction of an error that one cycle removes on ordinary meshes, which is the lower end
# of the Chebyshev interval. With up to _SHALLOW levels, the smoother does most of the work.
_WORST_CYCLE, _WORST_SHALLOW_CYCLE, _SHALLOW = 0.4, 0.6, 3


class Multigrid:
    """A solver for four right-hand sides at once. Put them into `loads`, and call `solve`."""

    def __init__(self, matrix: CsrMatrix) -> None:
        """The matrix must be symmetric and positive definite."""
        count = matrix.height
        matrices, heights = [matrix], []
        while matrix.height:
            heights.append(matrix.height)
            *level, matrix = _coarsen(matrix)
            matrices += level
        self._matrices, self._depth = LaneMatrices(matrices), len(heights)
        # The workspace holds `loads`, and then the right-hand side and the solution of each level.
        starts = np.cumsum([count, *np.repeat(heights, 2)])
        self._rhs, self._solutions = starts[:-1:2], starts[1::2]
        self._workspace = np.zeros((starts[-1], 4), np.float32)
        self.loads: Lanes = self._workspace[:count]
        self._solution = self._workspace[2 * count : 3 * count]
        self._plans: dict[int, Plan] = {}

    def solve(self, cycles: int) -> Lanes:
        """The solution, (n, 4), which is valid until the next call.

        Two cycles leave at most a tenth of the error, and three a fortieth.
        """
        if cycles not in self._plans:
            self._plans[cycles] = self._matrices.plan(list(self._chebyshev(cycles)))
        self._matrices.run(self._plans[cycles], self._workspace)
        return self._solution

    def _chebyshev(self, cycles: int) -> Iterator[Product]:
        """The products of a whole solve: V-cycles, with the gains of Chebyshev acceleration."""
        residual, x = self._rhs[0], self._solutions[0]
        worst = _WORST_CYCLE if self._depth > _SHALLOW else _WORST_SHALLOW_CYCLE
        for cycle in range(cycles):
            root = math.cos(math.pi * (cycle + 0.5) / cycles)
            gain = 2.0 / (1.0 + worst + (1.0 - worst) * root)
            if cycle:
                yield Product(0, x, residual, base=0, gain=-1.0)
                yield from self._cycle(0, residual, x, gain)
            else:
                yield from self._cycle(0, 0, NO_BASE, gain)

    def _cycle(self, depth: int, rhs: int, base: int, gain: float) -> Iterator[Product]:
        """The products of one V-cycle. Restriction and prolongation each include a Jacobi sweep."""
        smooth, restrict, prolong = range(3 * depth + 1, 3 * depth + 4)
        x = self._solutions[depth]
        yield Product(smooth, rhs, x, base, gain)
        if depth + 1 < self._depth:
            yield Product(restrict, rhs, self._rhs[depth + 1])
            yield from self._cycle(depth + 1, self._rhs[depth + 1], NO_BASE, 1.0)
            yield Product(prolong, self._solutions[depth + 1], x, x, gain)


def _coarsen(matrix: CsrMatrix) -> tuple[CsrMatrix, CsrMatrix, CsrMatrix, CsrMatrix]:
    """The matrices that smooth, restrict and prolong, and the Galerkin matrix of the next level."""
    rows, count = matrix.rows(), matrix.height
    is_diagonal = rows == matrix.columns
    diagonal = matrix.row_sums(matrix.values * is_diagonal)
    off_diagonal = matrix.row_sums(abs(matrix.values)) - diagonal
    # The Jacobi step is shortened where that is needed to converge on any mesh.
    steps = 1.0 / np.maximum(diagonal, 0.65 * (diagonal + off_diagonal))
    sweep = matrix._replace(values=is_diagonal - steps[rows] * matrix.values)

    strengths = np.where(is_diagonal, 0.0, -matrix.values)
    strongest = np.maximum.reduceat(strengths, matrix.starts[:-1].astype(np.intp))
    is_strong = strengths > _STRONG * np.maximum(strongest[rows], strongest[matrix.columns])
    labels = np.full(count, -1, np.int32)
    aggregates = aggregate(matrix, is_strong, off_diagonal > _MIN_COUPLING * diagonal, labels)
    members = np.flatnonzero(labels >= 0)
    tentative = sparse((count, aggregates), members, labels[members], np.ones(len(members)))
    smoothed = _prolongator_smoother(matrix, is_strong).times(tentative)

    prolong = sweep.times(smoothed)
    both_sweeps = sweep._replace(values=(sweep.values + is_diagonal) * steps[matrix.columns])
    coarse = smoothed.transposed().times(matrix.times(smoothed))
    return both_sweeps, prolong.transposed(), prolong, coarse


def _prolongator_smoother(matrix: CsrMatrix, is_strong: Flags) -> CsrMatrix:
    """A Jacobi step that preserves constants, along strong connections only.

    With the weak ones too, the coarse matrices would fill in.
    """
    rows, count = matrix.rows()[is_strong], matrix.height
    strengths = -matrix.values[is_strong]
    totals = np.bincount(rows, strengths, count) + np.maximum(matrix.row_sums(matrix.values), 0.0)
    weights = _PROLONGATOR_DAMPING * strengths / totals[rows]
    links = matrix.filtered(is_strong)._replace(values=weights)
    return links.with_diagonal(1.0 - links.row_sums(weights))


@kernel
def aggregate(matrix: CsrMatrix, is_strong: Flags, is_coupled: Flags, labels: Indices) -> int:
    """Label each coupled row with an aggregate of two or more. Returns the number of those."""
    count = 0
    for row in range(len(labels)):
        entries = range(matrix.starts[row], matrix.starts[row + 1])
        free = taken = 0
        for entry in entries:
            if is_strong[entry]:
                free += labels[matrix.columns[entry]] < 0
                taken += labels[matrix.columns[entry]] >= 0
        if is_coupled[row] and labels[row] < 0 and free and not taken:
            labels[row] = count
            for entry in entries:
                if is_strong[entry]:
                    labels[matrix.columns[entry]] = count
            count += 1
    for row in range(len(labels)):
        nearest, least = -1, 0.0
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            if matrix.values[entry] < least:
                nearest, least = matrix.columns[entry], matrix.values[entry]
        if is_coupled[row] and labels[row] < 0 and nearest >= 0:
            if labels[nearest] < 0:
                labels[nearest] = count
                count += 1
            labels[row] = labels[nearest]
    return count
