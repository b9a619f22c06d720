"""Sparse matrices of 4 x 4 blocks, in double precision."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices, Table, Transforms
from ..jit import inline, kernel
from .graphs import Lists, lists_of, owners_of
from .sparse import CsrMatrix


def inner(a: Array, b: Array) -> float:
    """The dot product of two tables. Unlike BLAS, it has the same bits on any number of cores."""
    return float(np.einsum("ij,ij->", a, b))


class BlockMatrix(NamedTuple):
    """Entry e of row i's list is blocks[e], in the column items[e]."""

    pattern: Lists
    blocks: Transforms  # (entries, 4, 4)

    @property
    def height(self) -> int:
        return len(self.pattern.starts) - 1

    def diagonal_entries(self) -> Array:
        return np.flatnonzero(owners_of(self.pattern) == self.pattern.items)

    def transposed(self, width: int) -> "BlockMatrix":
        order = np.argsort(self.pattern.items, kind="stable")
        pattern = lists_of(width, self.pattern.items, owners_of(self.pattern))
        return BlockMatrix(pattern, np.ascontiguousarray(self.blocks[order].swapaxes(1, 2)))

    def times(self, other: "BlockMatrix", width: int) -> "BlockMatrix":
        """The matrix product. width: the number of the other's columns."""
        ones = (e._ones(columns) for e, columns in ((self, other.height), (other, width)))
        starts, columns, *_ = CsrMatrix.times(*ones)
        pattern = Lists(starts.astype(np.int32), columns.astype(np.int32))
        product = BlockMatrix(pattern, np.zeros((len(columns), 4, 4)))
        _add_product(self, other, np.empty(width, np.int32), product)
        return product

    def applied_to(self, vector: Table) -> Table:
        """The product with a vector that has a row of four numbers for each column."""
        out = np.empty((self.height, 4))
        _apply(self, vector, out)
        return out

    def _ones(self, width: int) -> CsrMatrix:
        starts, columns = (each.astype(np.uint32) for each in self.pattern)
        return CsrMatrix(starts, columns, np.ones(len(columns)), width)


@kernel
def _add_product(a: BlockMatrix, b: BlockMatrix, entry_at: Indices, out: BlockMatrix) -> None:
    """entry_at: scratch, for where each column is in the row under way."""
    for row in range(len(out.pattern.starts) - 1):
        for entry in range(out.pattern.starts[row], out.pattern.starts[row + 1]):
            entry_at[out.pattern.items[entry]] = entry
        for i in range(a.pattern.starts[row], a.pattern.starts[row + 1]):
            middle, left = a.pattern.items[i], _load_block(a.blocks, i)
            for j in range(b.pattern.starts[middle], b.pattern.starts[middle + 1]):
                entry, (u, v, w, t) = entry_at[b.pattern.items[j]], _load_block(b.blocks, j)
                for r in range(4):
                    p, q, s, z = left[r]
                    for c in range(4):
                        out.blocks[entry, r, c] += p * u[c] + q * v[c] + s * w[c] + z * t[c]


@kernel
def _apply(matrix: BlockMatrix, vector: Table, out: Table) -> None:
    for row in range(len(out)):
        x = y = z = w = 0.0
        for entry in range(matrix.pattern.starts[row], matrix.pattern.starts[row + 1]):
            a, b, c, d = _load_block(matrix.blocks, entry)
            v = _load_four(vector[matrix.pattern.items[entry]])
            x, y, z, w = x + _dot(a, v), y + _dot(b, v), z + _dot(c, v), w + _dot(d, v)
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = x, y, z, w


_Four = tuple[float, float, float, float]


@inline
def _load_four(row: Array) -> _Four:
    return row[0], row[1], row[2], row[3]


@inline
def _load_block(blocks: Transforms, entry: int) -> tuple[_Four, _Four, _Four, _Four]:
    rows = blocks[entry]
    return _load_four(rows[0]), _load_four(rows[1]), _load_four(rows[2]), _load_four(rows[3])


@inline
def _dot(a: _Four, b: _Four) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])
