"""Sparse matrices laid out for speed: they multiply four columns, and four rows, at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import CountTable, Floats, Floats32, Places
from ..jit import kernel
from ..threads import in_parallel
from .lanes import Lanes, flushed, load_row, store_row, zero_row
from .sparse import Sparse

NO_BASE = -1
_SORTED_RUN = 256  # Rows are sorted by length only this far, so that they stay near in memory.
_ENTRY_WEIGHT = 0.06  # In the light elements that threads are dealt.
_WORTH_THREADS = 250_000  # Entries.


class Product(NamedTuple):
    """out = base + gain matrix x. Each of the three is the row where it starts in a workspace."""

    matrix: int
    x: int
    out: int
    base: int = NO_BASE
    gain: float = 1.0


class _Batch(NamedTuple):
    """Either one large product, or a run of small ones, which share one call from Python."""

    entries: int
    places: CountTable  # For each product: its first and last slice, x, out and base.
    gains: Floats


Plan = list[_Batch]


class LaneMatrices:
    """Four rows of about one length make a slice, in which their entries take turns.

    So four sums are in flight, and the end of a row is seldom a surprise to the processor.
    """

    def __init__(self, matrices: Sequence[Sparse]) -> None:
        orders, widths = zip(*map(_slices_of, matrices), strict=True)
        self._firsts = np.cumsum([0, *map(len, widths)])
        self._starts = starts = np.append(0, np.cumsum(4 * np.concatenate(widths))).astype(
            np.uint32
        )
        entries = (np.zeros(starts[-1], np.uint32), np.zeros(starts[-1], np.float32))
        for matrix, order, first in zip(matrices, orders, self._firsts, strict=False):
            _interleave(matrix, order, starts[first:], *entries)
        self._slices = (np.concatenate(orders), starts, *entries)

    def plan(self, products: Sequence[Product]) -> Plan:
        runs: list[tuple[int, list[Product]]] = []
        for product in products:
            first, last = self._starts[self._firsts[product.matrix : product.matrix + 2]]
            entries = int(last - first) if last - first > _WORTH_THREADS else 0
            if entries or not runs or runs[-1][0]:
                runs.append((entries, []))
            runs[-1][1].append(product)
        return [
            _Batch(
                entries,
                np.array(
                    [(*self._firsts[p.matrix : p.matrix + 2], *p[1:4]) for p in run], np.int64
                ),
                np.array([product.gain for product in run]),
            )
            for entries, run in runs
        ]

    def run(self, plan: Plan, workspace: Lanes) -> None:
        for entries, places, gains in plan:
            arguments = (*self._slices, places, gains, workspace)
            if entries:
                count = int(places[0, 1] - places[0, 0])
                in_parallel(_multiply, count, *arguments, weight=_ENTRY_WEIGHT * entries / count)
            else:
                _multiply(0, len(self._starts), *arguments)


def _slices_of(matrix: Sparse) -> tuple[Places, Places]:
    """The rows in their new order, with the last repeated to fill up, and each slice's width."""
    lengths = np.diff(matrix.starts)
    runs = np.arange(matrix.height) // _SORTED_RUN
    order = np.argsort(runs * (matrix.width + 1) + lengths, kind="stable")
    order = np.append(order, np.repeat(order[-1:], -matrix.height % 4))
    return order.astype(np.uint32), lengths[order[3::4]]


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
    places: CountTable,
    gains: Floats,
    workspace: Lanes,
) -> None:
    # Signed, each index would be tested for counting from the end.
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for product in range(len(gains)):
        first, last, x_at, out_at, base_at = places[product]
        x, out, base, gain = (
            workspace[x_at:],
            workspace[out_at:],
            workspace[base_at:],
            gains[product],
        )
        for index in range(np.uint64(first + start), np.uint64(min(first + stop, last))):
            a = b = c = d = zero_row()
            at, end = np.uint64(starts[index]), starts[index + one]
            while at < end:
                a = a + load_row(x, columns[at]) * values[at]
                b = b + load_row(x, columns[at + one]) * values[at + one]
                c = c + load_row(x, columns[at + two]) * values[at + two]
                d = d + load_row(x, columns[at + three]) * values[at + three]
                at += four
            a, b, c, d, at = a * gain, b * gain, c * gain, d * gain, four * index
            i, j, k, m = rows[at], rows[at + one], rows[at + two], rows[at + three]
            if base_at != NO_BASE:  # All are read first, since the last slice may repeat a row.
                a, b = a + load_row(base, i), b + load_row(base, j)
                c, d = c + load_row(base, k), d + load_row(base, m)
            store_row(out, i, flushed(a))
            store_row(out, j, flushed(b))
            store_row(out, k, flushed(c))
            store_row(out, m, flushed(d))
