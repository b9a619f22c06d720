"""A multifrontal sparse L D L^T factorisation, with four unknowns for each node.

There is no pivoting, so the matrix must be definite or quasi-definite. The factor is computed in
double precision and stored in single, since a solve is bound by memory and only preconditions.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Counts, Floats32, Indices, Points32, Table
from ..jit import inline, kernel, reassociating_kernel
from ..threads import parallel_map
from .blocks import BlockMatrix
from .dissection import Front
from .graphs import Lists
from .lanes import load_row, numbers_of, transposed_rows, zero_row

# This many pivots update the rest of a front together, while their rows are in the cache.
_PANEL = 32
# Smaller entries are dropped. They would decay into subnormal numbers, which are slow.
_NEGLIGIBLE = 1e-12


class Fronts(NamedTuple):
    members: Lists
    own_counts: Indices
    offsets: Counts  # Where each front's rows start in `values`.
    # The rows of L^T, each from its diagonal block on. The diagonal itself holds 1 / D.
    values: Floats32
    scratch: Floats32


def factorise(matrix: BlockMatrix, root: Front) -> Fronts:
    """Factor a matrix whose diagonal is scaled to about 1. `root` comes from `dissect`."""
    fronts = _children_first(root)
    own = np.array([front.own_count for front in fronts], np.int64)
    sizes = np.array([len(front.nodes) for front in fronts])
    offsets = np.append(0, np.cumsum(16 * (own * sizes - own * (own - 1) // 2)))
    starts = np.append(0, np.cumsum(sizes)).astype(np.int32)
    members = Lists(starts, np.concatenate([front.nodes for front in fronts]))
    values = np.empty(offsets[-1], np.float32)
    _factor(matrix, {id(e): values[at:] for e, at in zip(fronts, offsets, strict=False)}, root)
    scratch = np.empty(4 * sizes.max(), np.float32)
    return Fronts(members, own.astype(np.int32), offsets, values, scratch)


def no_fronts() -> Fronts:
    """For a kernel that takes a factor, but will not use it."""
    indices, values = np.empty(0, np.int32), np.empty(0, np.float32)
    return Fronts(Lists(indices, indices), indices, np.empty(0, np.int64), values, values)


@inline
def substitute(fronts: Fronts, vector: Points32) -> None:
    """Overwrite a right-hand side, (nodes, 4), with the solution."""
    _forward(fronts, vector, fronts.scratch)
    _backward(fronts, vector, fronts.scratch)


def _factor(matrix: BlockMatrix, rows_of: dict[int, Floats32], front: Front) -> Table:
    """Factor a subtree. Returns its Schur complement, to be added to the parent's front."""
    updates = parallel_map(partial(_factor, matrix, rows_of), front.children)
    dense = np.zeros((4 * len(front.nodes),) * 2)
    slots = np.full(len(matrix.pattern.starts), -1, np.int32)
    slots[front.nodes] = np.arange(len(front.nodes))
    _assemble(matrix, front.nodes[: front.own_count], slots, dense)
    for child in reversed(front.children):
        _add_update(updates.pop(), slots[child.nodes[child.own_count :]], dense)
    pivots = 4 * front.own_count
    _eliminate(dense, pivots, rows_of[id(front)])
    return dense[pivots:, pivots:].copy()


def _children_first(front: Front) -> list[Front]:
    return [*(each for child in front.children for each in _children_first(child)), front]


@kernel
def _assemble(matrix: BlockMatrix, own: Indices, slots: Indices, dense: Table) -> None:
    """Copy the rows of the front's own nodes into `dense`. Only its upper triangle is used."""
    for row in range(len(own)):
        for entry in range(matrix.pattern.starts[own[row]], matrix.pattern.starts[own[row] + 1]):
            column = slots[matrix.pattern.items[entry]]
            if column >= row:
                for k in range(16):
                    i, j = k >> 2, k & 3
                    dense[4 * row + i, 4 * column + j] = matrix.blocks[entry, i, j]


@kernel
def _add_update(update: Table, slots: Indices, dense: Table) -> None:
    for row in range(len(update)):
        target = dense[4 * slots[row >> 2] + (row & 3)]
        for column in range(row, len(update)):
            target[4 * slots[column >> 2] + (column & 3)] += update[row, column]


@reassociating_kernel
def _eliminate(dense: Table, pivots: int, values: Floats32) -> None:
    """Eliminate the first `pivots` rows of a front, and store them in `values`."""
    for first in range(0, pivots, _PANEL):
        last = min(first + _PANEL, pivots)
        for row in range(first, len(dense)):
            target = dense[row, row:]
            whole = min(row & ~3, last)
            for k in range(first, whole, 4):
                a, b = dense[k, row:], dense[k + 1, row:]
                c, d = dense[k + 2, row:], dense[k + 3, row:]
                p, q = a[0] / dense[k, k], b[0] / dense[k + 1, k + 1]
                r, s = c[0] / dense[k + 2, k + 2], d[0] / dense[k + 3, k + 3]
                for j in range(len(target)):
                    target[j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]
            for k in range(whole, min(row, last)):
                a = dense[k, row:]
                p = a[0] / dense[k, k]
                for j in range(len(target)):
                    target[j] -= p * a[j]
    at = 0
    for row in range(pivots):
        source, inverse = dense[row, row & ~3 :], 1.0 / dense[row, row]
        stored = values[at : at + len(source)]
        for j in range(len(source)):
            value = source[j] * inverse
            stored[j] = value if abs(value) > _NEGLIGIBLE else 0.0
        stored[row & 3] = inverse
        at += len(source)


@inline
def _forward(fronts: Fronts, vector: Points32, local: Floats32) -> None:
    """Forward substitution: vector = D^-1 L^-1 vector."""
    starts, members = fronts.members
    for front in range(len(fronts.own_counts)):
        nodes = members[starts[front] : starts[front + 1]]
        for slot in range(len(nodes)):
            for k in range(4):
                local[4 * slot + k] = vector[nodes[slot], k]
        rows = fronts.values[fronts.offsets[front] :]
        for own in range(fronts.own_counts[front]):
            size = 4 * (len(nodes) - own)
            x, a, b, c, d = local[4 * own :], rows, rows[size:], rows[2 * size :], rows[3 * size :]
            p = x[0]
            q = x[1] - p * a[1]
            r = x[2] - p * a[2] - q * b[2]
            s = x[3] - p * a[3] - q * b[3] - r * c[3]
            for j in range(size):
                x[j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]
            x[0], x[1], x[2], x[3] = p * a[0], q * b[1], r * c[2], s * d[3]
            rows = rows[4 * size :]
        for slot in range(len(nodes)):
            for k in range(4):
                vector[nodes[slot], k] = local[4 * slot + k]


@inline
def _backward(fronts: Fronts, vector: Points32, local: Floats32) -> None:
    """Back substitution: vector = L^-T vector."""
    starts, members = fronts.members
    for front in range(len(fronts.own_counts) - 1, -1, -1):
        nodes = members[starts[front] : starts[front + 1]]
        for slot in range(fronts.own_counts[front], len(nodes)):
            for k in range(4):
                local[4 * slot + k] = vector[nodes[slot], k]
        at = fronts.offsets[front + 1]
        for own in range(fronts.own_counts[front] - 1, -1, -1):
            size = 4 * (len(nodes) - own)
            at -= 4 * size
            x, a = local[4 * own :], fronts.values[at:]
            b, c, d = a[size:], a[2 * size :], a[3 * size :]
            x[0] = x[1] = x[2] = x[3] = 0.0
            solved = vector[nodes[own]]
            u = v = w = t = zero_row()
            for j in range(size // 4):
                known = load_row(x, j)
                u, v = u + load_row(a, j) * known, v + load_row(b, j) * known
                w, t = w + load_row(c, j) * known, t + load_row(d, j) * known
            u, v, w, t = transposed_rows(u, v, w, t)
            p, q, r, s = numbers_of(load_row(solved, 0) - (u + v) - (w + t))
            r -= c[3] * s
            q -= b[2] * r + b[3] * s
            p -= a[1] * q + a[2] * r + a[3] * s
            x[0], x[1], x[2], x[3] = p, q, r, s
            solved[0], solved[1], solved[2], solved[3] = p, q, r, s
