"""Advection of smoke and its velocity by MacCormack's method, which is of second order.

With A for one semi-Lagrangian step, and A' for the same step backward in time, a field q becomes

    A(q) + (q - A'(A(q))) / 2

Where that leaves the range of the values that A interpolated, it would make ripples, and the plain
A(q) is used. Paths are traced along the links between cells, so no value comes through a wall.

Source: Selle, Fedkiw, Kim, Liu and Rossignac, "An Unconditionally Stable MacCormack Method" (2008).
"""

from typing import NamedTuple

import numpy as np

from ...arrays import IndexTable
from ...jit import inline, kernel, unsigned
from ...numerics.lanes import Lanes, Row, load_row, row_min, store_row, where_above
from ...numerics.vectors import Vec, clamp, scale
from .constants import SMOKE_MAX_TRACE
from .grid import FIRST_CELL, SparseGrid, for_cells

_Cube = tuple[int, int, int, int, int, int, int, int]  # The eight cells that a sample blends.


class SmokeFields(NamedTuple):
    faces: Lanes  # (cells, 4): the velocities on the MAC grid, in m/s.
    gas: Lanes  # (cells, 4): the soot, heat, fuel and flame.


def advect(grid: SparseGrid, links: IndexTable, old: SmokeFields, to_cells: float) -> SmokeFields:
    """The fields after one step. to_cells: dt / dx, which turns a velocity into cells a step."""
    first, new = (SmokeFields(*map(np.zeros_like, old)) for _ in range(2))
    for_cells(_semi_lagrangian, grid, 1500.0, links, to_cells, old, first)
    for_cells(_correct, grid, 3000.0, links, to_cells, old, first, new)
    return new


@inline
def _high_face(links: IndexTable, cell: int, axis: int) -> int:
    """The cell whose low face is this cell's high face. At a wall or the rim, it is this cell."""
    other = links[unsigned(cell), 2 * axis + 1]
    return unsigned(other if other >= FIRST_CELL else cell)


@inline
def centre_velocity(links: IndexTable, faces: Lanes, cell: int) -> Vec:
    return (
        0.5 * (faces[cell, 0] + faces[_high_face(links, cell, 0), 0]),
        0.5 * (faces[cell, 1] + faces[_high_face(links, cell, 1), 1]),
        0.5 * (faces[cell, 2] + faces[_high_face(links, cell, 2), 2]),
    )


@inline
def _walk(links: IndexTable, cell: int, axis: int, distance: float) -> tuple[int, int, float]:
    """Follow the links along an axis, for the whole cells in a signed distance.

    Returns the cell that is reached, the side that was followed, and the fraction that is left.
    """
    side, length = 2 * axis + int(distance > 0.0), clamp(abs(distance), 0.0, SMOKE_MAX_TRACE)
    at = unsigned(cell)
    for _ in range(int(length)):
        at = unsigned(links[at, side])
    return at, side, length - int(length)


@inline
def _trace(links: IndexTable, cell: int, displacement: Vec) -> tuple[_Cube, Vec]:
    """The cells round the end of a displacement, which is in cells, and the fractions between."""
    a, i, x = _walk(links, unsigned(cell), 0, displacement[0])
    a, j, y = _walk(links, a, 1, displacement[1])
    a, k, z = _walk(links, a, 2, displacement[2])
    e = unsigned(links[a, i])
    c, g = unsigned(links[a, j]), unsigned(links[e, j])
    b, d, f, h = links[a, k], links[c, k], links[e, k], links[g, k]
    return (a, unsigned(b), c, unsigned(d), e, unsigned(f), g, unsigned(h)), (x, y, z)


@inline
def _interpolate(values: Lanes, cube: _Cube, fractions: Vec) -> Row:
    x, y, z = fractions
    a, c = load_row(values, cube[0]), load_row(values, cube[2])
    e, g = load_row(values, cube[4]), load_row(values, cube[6])
    a, c = a + (load_row(values, cube[1]) - a) * z, c + (load_row(values, cube[3]) - c) * z
    e, g = e + (load_row(values, cube[5]) - e) * z, g + (load_row(values, cube[7]) - g) * z
    a, e = a + (c - a) * y, e + (g - e) * y
    return a + (e - a) * x


@inline
def _limit(values: Lanes, cube: _Cube, wanted: Row, fallback: Row) -> Row:
    """In each lane, `wanted` if it is within the range of the cube's values, or else `fallback`."""
    low = high = load_row(values, cube[0])
    for corner in cube[1:]:
        row = load_row(values, corner)
        low, high = row_min(low, row), where_above(high, row, high, row)
    return where_above(low, wanted, fallback, where_above(wanted, high, fallback, wanted))


@kernel
def _semi_lagrangian(
    start: int, stop: int, links: IndexTable, to_cells: float, old: SmokeFields, new: SmokeFields
) -> None:
    """A cell's three faces are traced with its centre, so one trace serves them and the gas."""
    for cell in range(start, stop):
        displacement = scale(centre_velocity(links, old.faces, cell), -to_cells)
        cube, fractions = _trace(links, cell, displacement)
        store_row(new.faces, cell, _interpolate(old.faces, cube, fractions))
        store_row(new.gas, cell, _interpolate(old.gas, cube, fractions))


@kernel
def _correct(
    start: int,
    stop: int,
    links: IndexTable,
    to_cells: float,
    old: SmokeFields,
    first: SmokeFields,
    new: SmokeFields,
) -> None:
    """Add MacCormack's correction to `first`, which is the semi-Lagrangian step from `old`."""
    for cell in range(start, stop):
        displacement = scale(centre_velocity(links, old.faces, cell), to_cells)
        ahead, fractions = _trace(links, cell, displacement)
        behind = _trace(links, cell, scale(displacement, -1.0))[0]
        for field in range(2):
            plain = load_row(first[field], cell)
            error = load_row(old[field], cell) - _interpolate(first[field], ahead, fractions)
            store_row(new[field], cell, _limit(old[field], behind, plain + error * 0.5, plain))
