"""Smoothed-aggregation multigrid, for a mass matrix plus a Laplacian.

A fixed number of cycles is one linear map. So a result turns with its input, and never flickers
as it would if a tolerance were met a cycle sooner on some frames.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Indices
from ..jit import kernel
from .lane_matrix import LaneMatrix
from .lanes import Lanes
from .sparse import Sparse, diagonal_matrix, sparse, total

_STRONG = 0.2  # A link's share of the strongest at either of its ends.
_SELF_SUFFICIENT = 0.4  # A row whose links weigh less than this needs no coarser level.
_PROLONGING = 0.8  # Of a Jacobi step, to round off the aggregates.
_WORST_CYCLE = 0.4  # The least share of an error that one cycle removes, on ordinary meshes.


class _Level(NamedTuple):
    """x = smooth b + prolong coarse(restrict b): a Jacobi sweep each side of the correction."""

    smooth: LaneMatrix
    restrict: LaneMatrix
    prolong: LaneMatrix
    coarse_b: Lanes
    coarse_x: Lanes


class Multigrid:
    def __init__(self, matrix: Sparse) -> None:
        """matrix: symmetric and positive definite."""
        self._negated = LaneMatrix(matrix._replace(values=-matrix.values))
        self._residual = np.empty((matrix.height, 4), np.float32)
        self._levels: list[_Level] = []
        while matrix.height:
            level, matrix = _coarsen(matrix)
            self._levels.append(level)

    def solve(self, b: Lanes, cycles: int) -> Lanes:
        """With Chebyshev's gains, two cycles leave a tenth of the error and three a fortieth."""
        x = np.empty_like(b)
        for cycle in range(cycles):
            root = math.cos(math.pi * (cycle + 0.5) / cycles)
            gain = 2.0 / (1.0 + _WORST_CYCLE + (1.0 - _WORST_CYCLE) * root)
            residual = self._negated.multiply(x, self._residual, b) if cycle else b
            self._cycle(0, residual, x, x if cycle else None, gain)
        return x

    def _cycle(self, depth: int, b: Lanes, x: Lanes, base: Lanes | None, gain: float) -> None:
        level = self._levels[depth]
        level.smooth.multiply(b, x, base, gain)
        if len(level.coarse_b):
            level.restrict.multiply(b, level.coarse_b)
            self._cycle(depth + 1, level.coarse_b, level.coarse_x, None, 1.0)
            level.prolong.multiply(level.coarse_x, x, x, gain)


def _coarsen(matrix: Sparse) -> tuple[_Level, Sparse]:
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
    both_sweeps = total(sweep, diagonal_matrix(np.ones(count))).times(diagonal_matrix(steps))
    work = np.empty((2, groups, 4), np.float32)
    level = _Level(
        LaneMatrix(both_sweeps), LaneMatrix(prolong.transposed()), LaneMatrix(prolong), *work
    )
    return level, rounded.transposed().times(matrix.times(rounded))


def _rounding(matrix: Sparse, is_strong: Flags) -> Sparse:
    """A sweep along strong links only, or coarse levels would fill up. It keeps a constant."""
    rows, count = matrix.rows()[is_strong], matrix.height
    pulls = -matrix.values[is_strong]
    holds = np.bincount(rows, pulls, count) + np.maximum(matrix.row_sums(matrix.values), 0.0)
    shares = _PROLONGING * pulls / holds[rows]
    links = sparse((count, count), rows, matrix.columns[is_strong], shares)
    return total(links, diagonal_matrix(1.0 - links.row_sums(links.values)))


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
