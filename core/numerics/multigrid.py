"""Smoothed-aggregation multigrid, for a mass matrix plus a Laplacian.

A fixed number of cycles is one linear map. So a result turns with its input, and never flickers
as it would if a tolerance were met a cycle sooner on some frames.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Flags, Indices
from ..jit import kernel
from .lane_matrix import NO_BASE, LaneMatrices, Plan, Product
from .lanes import Lanes
from .sparse import Sparse, sparse

_STRONG = 0.2  # A link's share of the strongest at either of its ends.
_SELF_SUFFICIENT = 0.4  # A row whose links weigh less than this needs no coarser level.
_PROLONGING = 0.8  # Of a Jacobi step, to round off the aggregates.
# The least share of an error that one cycle removes, on ordinary meshes: with many levels, and
# with so few that the sweeps do most of the work.
_WORST_CYCLE, _WORST_SHALLOW_CYCLE, _SHALLOW = 0.4, 0.6, 3


class Multigrid:
    """Put the right side into `loads`, and call `solve`."""

    def __init__(self, matrix: Sparse) -> None:
        """matrix: symmetric and positive definite."""
        count = matrix.height
        matrices, heights = [matrix], []
        while matrix.height:
            heights.append(matrix.height)
            *level, matrix = _coarsen(matrix)
            matrices += level
        self._matrices, self._depth = LaneMatrices(matrices), len(heights)
        # The workspace holds the loads, and then the right side and the solution of each level.
        places = np.cumsum([count, *np.repeat(heights, 2)])
        self._rights, self._solutions = places[:-1:2], places[1::2]
        self._workspace = np.zeros((places[-1], 4), np.float32)
        self.loads: Lanes = self._workspace[:count]
        self._solution = self._workspace[2 * count : 3 * count]
        self._plans: dict[int, Plan] = {}

    def solve(self, cycles: int) -> Lanes:
        """Two cycles leave at most a tenth of the error, and three a fortieth.

        The result is good until the next call.
        """
        if cycles not in self._plans:
            self._plans[cycles] = self._matrices.plan(list(self._chebyshev(cycles)))
        self._matrices.run(self._plans[cycles], self._workspace)
        return self._solution

    def _chebyshev(self, cycles: int) -> Iterator[Product]:
        residual, x = self._rights[0], self._solutions[0]
        worst = _WORST_CYCLE if self._depth > _SHALLOW else _WORST_SHALLOW_CYCLE
        for cycle in range(cycles):
            root = math.cos(math.pi * (cycle + 0.5) / cycles)
            gain = 2.0 / (1.0 + worst + (1.0 - worst) * root)
            if cycle:
                yield Product(0, x, residual, base=0, gain=-1.0)
                yield from self._cycle(0, residual, x, gain)
            else:
                yield from self._cycle(0, 0, NO_BASE, gain)

    def _cycle(self, depth: int, right: int, base: int, gain: float) -> Iterator[Product]:
        """The transfers to and from the coarser level have a Jacobi sweep each built in."""
        smooth, restrict, prolong = range(3 * depth + 1, 3 * depth + 4)
        x = self._solutions[depth]
        yield Product(smooth, right, x, base, gain)
        if depth + 1 < self._depth:
            yield Product(restrict, right, self._rights[depth + 1])
            yield from self._cycle(depth + 1, self._rights[depth + 1], NO_BASE, 1.0)
            yield Product(prolong, self._solutions[depth + 1], x, x, gain)


def _coarsen(matrix: Sparse) -> tuple[Sparse, Sparse, Sparse, Sparse]:
    """The matrices that smooth, restrict and prolong, and the next level's own."""
    rows, count = matrix.rows(), matrix.height
    is_own = rows == matrix.columns
    own = matrix.row_sums(matrix.values * is_own)
    linked = matrix.row_sums(abs(matrix.values)) - own
    steps = 1.0 / np.maximum(own, 0.65 * (own + linked))  # Short enough to converge on any mesh.
    sweep = matrix._replace(values=is_own - steps[rows] * matrix.values)

    pulls = np.where(is_own, 0.0, -matrix.values)
    strongest = np.maximum.reduceat(pulls, matrix.starts[:-1].astype(np.intp))
    is_strong = pulls > _STRONG * np.maximum(strongest[rows], strongest[matrix.columns])
    labels = np.full(count, -1, np.int32)
    groups = _aggregate(matrix, is_strong, linked > _SELF_SUFFICIENT * own, labels)
    members = np.flatnonzero(labels >= 0)
    blocky = sparse((count, groups), members, labels[members], np.ones(len(members)))
    rounded = _rounding(matrix, is_strong).times(blocky)

    prolong = sweep.times(rounded)
    both_sweeps = sweep._replace(values=(sweep.values + is_own) * steps[matrix.columns])
    coarse = rounded.transposed().times(matrix.times(rounded))
    return both_sweeps, prolong.transposed(), prolong, coarse


def _rounding(matrix: Sparse, is_strong: Flags) -> Sparse:
    """A sweep along strong links only, or coarse levels would fill up. It keeps a constant."""
    rows, count = matrix.rows()[is_strong], matrix.height
    pulls = -matrix.values[is_strong]
    holds = np.bincount(rows, pulls, count) + np.maximum(matrix.row_sums(matrix.values), 0.0)
    shares = _PROLONGING * pulls / holds[rows]
    links = matrix.only(is_strong)._replace(values=shares)
    return links.with_diagonal(1.0 - links.row_sums(shares))


@kernel
def _aggregate(matrix: Sparse, is_strong: Flags, is_needy: Flags, labels: Indices) -> int:
    """Group needy rows with their neighbours, at least in twos. Returns the number of groups."""
    count = 0
    for row in range(len(labels)):
        entries = range(matrix.starts[row], matrix.starts[row + 1])
        free = taken = 0
        for entry in entries:
            if is_strong[entry]:
                free += labels[matrix.columns[entry]] < 0
                taken += labels[matrix.columns[entry]] >= 0
        if is_needy[row] and labels[row] < 0 and free and not taken:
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
        if is_needy[row] and labels[row] < 0 and nearest >= 0:
            if labels[nearest] < 0:
                labels[nearest] = count
                count += 1
            labels[row] = labels[nearest]
    return count
