"""For each particle, the others that are less than a cell away."""

from typing import NamedTuple

import numpy as np

from ...arrays import IndexTable, Indices, Points, Table32
from ...jit import kernel, signed, unsigned
from .grid import CELLS, Grid, cell_at, corner_of, local_of, over_blocks

_MOST_CANDIDATES = 1024


class Neighbours(NamedTuple):
    counts: Indices
    others: IndexTable


def neighbours_of(grid: Grid, starts: Indices, points: Points, most: int) -> Neighbours:
    found = Neighbours(np.empty(len(points), np.int32), np.empty((len(points), most + 1), np.int32))

    def work(start: int, stop: int) -> None:
        places, names = (
            np.empty((4, _MOST_CANDIDATES), np.float32),
            np.empty(_MOST_CANDIDATES, "i4"),
        )
        _search(start, stop, grid, starts, points, places, names, found)

    over_blocks(work, grid, 30.0 * len(points) / len(grid.blocks))
    return found


@kernel
def _search(
    start: int,
    stop: int,
    grid: Grid,
    starts: Indices,
    points: Points,
    places: Table32,
    names: Indices,
    found: Neighbours,
) -> None:
    """A cell's particles share one list of candidates, whose distances vectorise."""
    xs, ys, zs, squares = places[0], places[1], places[2], places[3]
    most, limit = found.others.shape[1] - 1, np.float32(grid.size**2)
    for cell in range(CELLS * start, CELLS * stop):
        if starts[cell] == starts[cell + 1]:
            continue
        (x, y, z), count = local_of(cell), unsigned(0)
        corner = corner_of(grid, cell >> 6, float(x), float(y), float(z))
        for slot in range(27):
            near = cell_at(
                grid, cell >> 6, x + slot // 9 - 1, y + slot // 3 % 3 - 1, z + slot % 3 - 1
            )
            last = min(starts[near + 1], starts[near] + len(names) - signed(count))
            for other in range(unsigned(starts[near]), unsigned(last)):
                xs[count], ys[count] = points[other, 0] - corner[0], points[other, 1] - corner[1]
                zs[count], names[count] = points[other, 2] - corner[2], other
                count = unsigned(count + unsigned(1))
        for index in range(starts[cell], starts[cell + 1]):
            a, b = (
                np.float32(points[index, 0] - corner[0]),
                np.float32(points[index, 1] - corner[1]),
            )
            c, row, listed = np.float32(points[index, 2] - corner[2]), found.others[index], 0
            for slot in range(count):
                squares[slot] = (xs[slot] - a) ** 2 + (ys[slot] - b) ** 2 + (zs[slot] - c) ** 2
            for slot in range(count):  # Without a branch, which could not be predicted.
                row[unsigned(min(listed, most))] = names[slot]
                listed += (squares[slot] < limit) & (names[slot] != index)
            found.counts[index] = min(listed, most)
