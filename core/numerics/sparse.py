"""Sparse matrices, by rows."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Indices, Places
from ..jit import kernel


class Sparse(NamedTuple):
    """Row i has values[e] in columns[e], for e from starts[i] to starts[i + 1]."""

    starts: Places
    columns: Places
    values: Floats
    width: int

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.height), np.diff(self.starts))

    def row_sums(self, values: Array) -> Floats:
        """values: one for each entry."""
        return np.bincount(self.rows(), values, self.height).astype(np.float64, copy=False)

    def only(self, is_kept: Array) -> "Sparse":
        starts = np.append(0, np.cumsum(is_kept))[self.starts].astype(np.uint32)
        return Sparse(starts, self.columns[is_kept], self.values[is_kept], self.width)

    def with_diagonal(self, diagonal: Floats) -> "Sparse":
        """It must have had none."""
        ends, own = self.starts[1:].astype(np.intp), np.arange(self.height + 1, dtype=np.uint32)
        columns, values = (
            np.insert(self.columns, ends, own[:-1]),
            np.insert(self.values, ends, diagonal),
        )
        return Sparse(self.starts + own, columns, values, self.width)

    def transposed(self) -> "Sparse":
        return _dealt((self.width, self.height), self.columns, self.rows(), self.values)

    def times(self, other: "Sparse") -> "Sparse":
        starts, slots = np.zeros_like(self.starts), np.full(other.width, -1, np.int32)
        _count_product(self, other, slots, starts)
        result = _empty(starts, other.width)
        slots[:] = -1
        _fill_product(self, other, slots, result)
        return result


def sparse(shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> Sparse:
    """Entries in the same place are summed."""
    return _dealt(shape, rows, columns, values).times(_identity(shape[1]))


def _dealt(shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> Sparse:
    counts = np.bincount(rows, minlength=shape[0])
    loose = _empty(np.append(0, np.cumsum(counts)).astype(np.uint32), shape[1])
    entries = (rows.astype(np.uint32), columns.astype(np.uint32), values.astype(np.float64))
    _deal(*entries, loose.starts.copy(), loose)
    return loose


def _identity(size: int) -> Sparse:
    starts = np.arange(size + 1, dtype=np.uint32)
    return Sparse(starts, starts[:-1], np.ones(size), size)


def _empty(starts: Places, width: int) -> Sparse:
    return Sparse(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1]), width)


@kernel
def _deal(rows: Places, columns: Places, values: Floats, ends: Places, out: Sparse) -> None:
    for entry in range(len(rows)):
        at = ends[rows[entry]]
        out.columns[at], out.values[at] = columns[entry], values[entry]
        ends[rows[entry]] += 1


@kernel
def _count_product(a: Sparse, b: Sparse, last_rows: Indices, starts: Places) -> None:
    count = 0
    for row in range(len(a.starts) - 1):
        for i in range(a.starts[row], a.starts[row + 1]):
            for j in range(b.starts[a.columns[i]], b.starts[a.columns[i] + 1]):
                count += last_rows[b.columns[j]] != row
                last_rows[b.columns[j]] = row
        starts[row + 1] = count


@kernel
def _fill_product(a: Sparse, b: Sparse, slots: Indices, out: Sparse) -> None:
    """slots: where each column was last written."""
    count = 0
    for row in range(len(a.starts) - 1):
        first = count
        for i in range(a.starts[row], a.starts[row + 1]):
            for j in range(b.starts[a.columns[i]], b.starts[a.columns[i] + 1]):
                column = b.columns[j]
                if slots[column] < first:
                    slots[column], out.columns[count], out.values[count] = count, column, 0.0
                    count += 1
                out.values[slots[column]] += a.values[i] * b.values[j]
