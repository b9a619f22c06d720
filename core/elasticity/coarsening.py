"""The coarse levels of a mesh: smoothed aggregates of nodes, each of which moves as a rigid body.

    u = sum over aggregates of  w (t + r x (p - c)),      pressure = sum over aggregates of  w q

    u, p  a node's move, and its position at rest
    w     its weight for an aggregate. Its weights sum to 1, and fade smoothly across aggregates.
    t, r  the aggregate's translation, and its rotation about its centre c
    q     the aggregate's pressure

An aggregate is two rows of a matrix of 4 x 4 blocks: (t, q) and (r, 0). With one pressure for each,
a coarse level has six freedoms for each volume that it must keep, and does not lock. The modes are
the rigid ones of Xian, Tong and Liu, "A Scalable Galerkin Multigrid Method for Real-time Simulation
of Deformable Objects" (2019), whose weights are 0 or 1.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Indices, Points
from ..jit import kernel
from ..numerics.blocks import BlockMatrix
from ..numerics.graphs import Lists, lists_of, owners_of
from ..numerics.multigrid import aggregate
from ..numerics.sparse import CsrMatrix, sparse
from .constants import MAX_COARSE_BANDWIDTH, MAX_FINE_BANDWIDTH, REGULARISATION, WEIGHT_SMOOTHING


class Level(NamedTuple):
    """The step from one level to the next coarser one."""

    weights: CsrMatrix  # w, with a row for each node or aggregate of the finer level.
    points: Points  # Of those.
    centres: Points
    is_free: Flags | None  # For the mesh itself: whether each node can move.

    @property
    def height(self) -> int:
        """The rows of the coarser level's matrix."""
        return 2 * len(self.centres)

    def prolongator(self) -> BlockMatrix:
        """P, which gives the finer level's unknowns from the coarser one's."""
        rows, columns, weights = self.weights.rows(), self.weights.columns, self.weights.values
        arms = self.points[rows] - self.centres[columns]
        blocks = np.zeros((3, len(rows), 4, 4))
        blocks[0], blocks[2, :, :3, :3] = np.eye(4), np.eye(3)
        blocks[1, :, :3, :3] = np.cross(np.eye(3), arms[:, None]).swapaxes(1, 2)
        blocks *= weights[:, None, None]
        if self.is_free is None:
            count, rows = 2 * len(self.points), np.concatenate([2 * rows, 2 * rows, 2 * rows + 1])
        else:
            blocks[:, ~self.is_free[rows], :3] = 0.0
            count, rows = len(self.points), np.tile(rows, 2)
        columns = np.concatenate([2 * columns, 2 * columns + 1, 2 * columns + 1])[: len(rows)]
        order = np.argsort(rows, kind="stable")
        return BlockMatrix(lists_of(count, rows, columns), blocks.reshape(-1, 4, 4)[order])


def coarse_levels_of(rest: Points, neighbours: Lists, is_kinematic: Flags) -> list[Level]:
    """Coarsen until a level is cheap to factor. A slender mesh may be so itself, and has none."""
    rows, count = owners_of(neighbours), len(rest)
    lengths = np.linalg.norm(rest[rows] - rest[neighbours.items], axis=1)
    graph, points = sparse((count, count), rows, neighbours.items, -1.0 / lengths), rest
    levels: list[Level] = []
    # A coarse level has twice as many rows as aggregates, each coupled about twice as far.
    while (8 if levels else 1) * _envelope(graph) > count * (
        MAX_COARSE_BANDWIDTH if levels else MAX_FINE_BANDWIDTH
    ) and len(graph.values):
        # Aggregates of aggregates have about 70 nodes. Smaller ones cost more than they gain.
        inner, graph_of_inner = _aggregates_of(graph)
        outer, coarser = _aggregates_of(graph_of_inner)
        tentative = inner.times(outer)
        shares = WEIGHT_SMOOTHING * graph.values / graph.row_sums(graph.values)[graph.rows()]
        smoother = graph._replace(values=shares).with_diagonal(1.0 - graph.row_sums(shares))
        weights = smoother.times(tentative)
        sums = [np.bincount(tentative.columns, each) for each in points[tentative.rows()].T]
        centres = np.column_stack(sums) / np.bincount(tentative.columns)[:, None]
        levels.append(Level(weights, points, centres, None if levels else ~is_kinematic))
        graph, points = coarser, centres
    return levels


def _aggregates_of(graph: CsrMatrix) -> tuple[CsrMatrix, CsrMatrix]:
    """A matrix with a 1 for each vertex and its aggregate, and the graph of the aggregates."""
    labels, is_coupled = np.full(graph.height, -1, np.int32), np.diff(graph.starts) > 0
    size = aggregate(graph, np.ones(len(graph.values), bool), is_coupled, labels)
    labels[~is_coupled] = size + np.arange(alone := np.count_nonzero(~is_coupled))
    members = sparse(
        (graph.height, size + alone), np.arange(graph.height), labels, np.ones(graph.height)
    )
    coarse = members.transposed().times(graph.times(members))
    return members, coarse.filtered(coarse.rows() != coarse.columns)


def galerkin(matrix: BlockMatrix, prolongator: BlockMatrix, restrictor: BlockMatrix) -> BlockMatrix:
    """P^T A P, with the compliances lumped, so that each pressure can still be found by itself."""
    height = restrictor.height
    coarse = restrictor.times(matrix.times(prolongator, height), height)
    blocks, diagonal, axes = coarse.blocks, coarse.diagonal_entries(), np.arange(3)
    compliances = np.bincount(owners_of(coarse.pattern), blocks[:, 3, 3])
    blocks[:, 3, 3] = 0.0
    blocks[diagonal, 3, 3] = np.where(compliances < 0.0, compliances, -1.0)
    blocks[diagonal[:, None], axes, axes] *= 1.0 + REGULARISATION
    return coarse


def _envelope(graph: CsrMatrix) -> float:
    """The sum of the squared widths of a breadth-first search, which bounds a factor's size."""
    depths, queue = np.full(graph.height, -1, np.int32), np.empty(graph.height, np.int32)
    _search_breadth_first(graph, depths, queue)
    widths: Array = np.bincount(depths)
    return float((widths**2.0).sum())


@kernel
def _search_breadth_first(graph: CsrMatrix, depths: Indices, queue: Indices) -> None:
    """Each connected piece goes on from the depth at which the last one ended."""
    head = tail = depth = 0
    for root in range(len(depths)):
        if depths[root] < 0:
            depths[root], queue[tail], tail = depth, root, tail + 1
        while head < tail:
            node, head = queue[head], head + 1
            depth = depths[node] + 1
            for other in graph.columns[graph.starts[node] : graph.starts[node + 1]]:
                if depths[other] < 0:
                    depths[other], queue[tail], tail = depth, other, tail + 1
