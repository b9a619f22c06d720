"""The neighbour search of SPH and DEM, which lists the particles within one cell's size of each."""

from typing import NamedTuple

import numpy as np

from ...arrays import IndexTable, Indices, Table32
from ...jit import kernel, signed, unsigned
from ...numerics.vectors import load, sub
from .constants import MAX_NEIGHBOUR_CANDIDATES
from .grid import for_cells, new_stencil, visit_cell
from .particles import SortedParticles


class Neighbours(NamedTuple):
    counts: Indices  # (n,): how many neighbours each particle has.
    others: IndexTable  # (n, limit + 1): their indices. The last column takes the overflow.


class _Candidates(NamedTuple):
    """One thread's scratch, for the particles in the 27 cells round a cell."""

    stencil: Indices
    indices: Indices
    values: Table32  # (4, n): x, y and z from the cell's corner, and a squared distance.


def neighbours_of(particles: SortedParticles, limit: int) -> Neighbours:
    """List at most `limit` neighbours for each particle."""
    grid, count = particles.grid, len(particles.points)
    found = Neighbours(np.empty(count, np.int32), np.empty((count, limit + 1), np.int32))

    def work(start: int, stop: int) -> None:
        values = np.empty((4, MAX_NEIGHBOUR_CANDIDATES), np.float32)
        scratch = _Candidates(new_stencil(), np.empty(MAX_NEIGHBOUR_CANDIDATES, np.int32), values)
        _search(start, stop, particles, scratch, found)

    for_cells(work, grid, 30.0 * count / len(grid.blocks))
    return found


@kernel
def _search(
    start: int, stop: int, particles: SortedParticles, scratch: _Candidates, found: Neighbours
) -> None:
    """All the particles of a cell test one list of candidates, so the distances vectorise."""
    (grid, starts, points, _, _), (stencil, indices, values) = particles, scratch
    xs, ys, zs, squares = values[0], values[1], values[2], values[3]
    limit, radius_squared = found.others.shape[1] - 1, np.float32(grid.dx**2)
    for cell in range(start, stop):
        if starts[cell] == starts[cell + 1]:
            continue
        corner, count = visit_cell(grid, cell, stencil), unsigned(0)
        for near in stencil:
            last = min(starts[near + 1], starts[near] + len(indices) - signed(count))
            for other in range(unsigned(starts[near]), unsigned(last)):
                xs[count], ys[count], zs[count] = sub(load(points[other]), corner)
                indices[count], count = other, unsigned(count + unsigned(1))
        for index in range(starts[cell], starts[cell + 1]):
            offset, row, listed = sub(load(points[index]), corner), found.others[index], 0
            x, y, z = np.float32(offset[0]), np.float32(offset[1]), np.float32(offset[2])
            for slot in range(count):
                squares[slot] = (xs[slot] - x) ** 2 + (ys[slot] - y) ** 2 + (zs[slot] - z) ** 2
            for slot in range(count):  # It has no branch, since one could not be predicted.
                row[unsigned(min(listed, limit))] = indices[slot]
                listed += (squares[slot] < radius_squared) & (indices[slot] != index)
            found.counts[index] = min(listed, limit)
