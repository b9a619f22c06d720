"""A sparse matrix laid out for speed: it multiplies four columns, and four rows, at a time."""

import numpy as np

from ..arrays import Floats32, Places
from ..jit import kernel
from ..threads import in_parallel
from .lanes import Lanes, add_scaled_row, load_row, store_row, zero_row
from .sparse import Sparse

_ENTRY_WEIGHT = 0.04  # In the light elements that threads are dealt.
_SORTED_RUN = 256  # Rows are sorted by length only this far, so that they stay near in memory.


class LaneMatrix:
    """Four rows of about one length make a slice, in which their entries take turns.

    So four sums are in flight, and the end of a row is seldom a surprise to the processor.
    """

    def __init__(self, matrix: Sparse) -> None:
        self.height = matrix.height
        lengths = np.diff(matrix.starts).astype(np.intp)
        runs = np.arange(self.height) // _SORTED_RUN
        order = np.argsort(runs * (matrix.width + 1) + lengths, kind="stable")
        rows = np.append(order, np.repeat(order[-1:], -self.height % 4)).astype(np.uint32)
        starts = np.append(0, np.cumsum(4 * lengths[rows[3::4]])).astype(np.uint32)
        columns, values = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1], np.float32)
        self._slices = (rows, starts, columns, values)
        self._count = len(starts) - 1
        self._weight = _ENTRY_WEIGHT * len(values) / max(self._count, 1)
        _interleave(matrix, *self._slices)

    def multiply(
        self, x: Lanes, out: Lanes | None = None, base: Lanes | None = None, gain: float = 1.0
    ) -> Lanes:
        """out = base + gain matrix x."""
        out = np.empty((self.height, 4), np.float32) if out is None else out
        terms = (x, gain, False, out) if base is None else (x, gain, True, base)
        in_parallel(_multiply, self._count, *self._slices, *terms, out, weight=self._weight)
        return out


@kernel
def _interleave(
    matrix: Sparse, rows: Places, starts: Places, columns: Places, values: Floats32
) -> None:
    for slot in range(len(rows)):
        at = starts[slot // 4] + slot % 4
        for entry in range(matrix.starts[rows[slot]], matrix.starts[rows[slot] + 1]):
            columns[at], values[at] = matrix.columns[entry], matrix.values[entry]
            at += 4


@kernel
def _multiply(
    start: int,
    stop: int,
    rows: Places,
    starts: Places,
    columns: Places,
    values: Floats32,
    x: Lanes,
    gain: float,
    has_base: bool,
    base: Lanes,
    out: Lanes,
) -> None:
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for index in range(np.uint64(start), np.uint64(stop)):  # Signed, each would be tested.
        a = b = c = d = zero_row()
        at, end = np.uint64(starts[index]), starts[index + one]
        while at < end:
            a = add_scaled_row(a, load_row(x, columns[at]), values[at])
            b = add_scaled_row(b, load_row(x, columns[at + one]), values[at + one])
            c = add_scaled_row(c, load_row(x, columns[at + two]), values[at + two])
            d = add_scaled_row(d, load_row(x, columns[at + three]), values[at + three])
            at += four
        first = four * index
        i, j, k, m = rows[first], rows[first + one], rows[first + two], rows[first + three]
        p = q = r = s = zero_row()
        if has_base:  # All are read before any is written, as the last slice may repeat a row.
            p, q, r, s = load_row(base, i), load_row(base, j), load_row(base, k), load_row(base, m)
        store_row(out, i, add_scaled_row(p, a, gain))
        store_row(out, j, add_scaled_row(q, b, gain))
        store_row(out, k, add_scaled_row(r, c, gain))
        store_row(out, m, add_scaled_row(s, d, gain))
