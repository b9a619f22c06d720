"""Explicit SIMD for numba: a `Row` is four single-precision lanes in one vector register.

numba vectorises only loops over neighbouring elements, but a mesh is read in no order. So a row
holds either the x, y and z of one vertex, or one number for each of four triangles.

A wide row is two rows side by side, in one register where the processor has AVX. What works across
lanes does so in each half by itself. In kernels, rows take + - * and /, with
each other and with scalars.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Layout, Points
from ..jit import inline, intrinsic, kernel
from .vectors import Vec, load, scale, store

Lanes = Annotated[NDArray[np.float32], Layout(np.float32, 2)]  # (n, 4)
LaneTable = Annotated[NDArray[np.float32], Layout(np.float32, 3)]  # (k, n, 4)
Row = Any  # One SIMD register. It exists only in compiled code.

# Adding and subtracting this rounds values under about 2^-64 to zero, well above the subnormals.
_FLUSH = 2.0**-40


def lanes_of(*columns: Array) -> Lanes:
    """Stack arrays of up to four columns in all side by side, padded with zeros to (n, 4)."""
    filled = np.column_stack(columns)
    lanes = np.zeros((len(filled), 4), np.float32)
    lanes[:, : filled.shape[1]] = filled
    return lanes


def points_of(lanes: Lanes) -> Points:
    """The first three lanes of each row, in double precision."""
    points = np.empty((len(lanes), 3))
    _widen(lanes, points)
    return points


def load_points(points: Points, gain: float, lanes: Lanes) -> Lanes:
    """Fill `lanes` with the points times `gain`, and return it."""
    _narrow(points, gain, lanes)
    return lanes


@intrinsic("rows")
def load_row(lanes: Array, index: int) -> Row:
    """Row `index` of a table, counted through all its leading axes."""


@intrinsic("rows")
def load_wide_row(lanes: Array, index: int) -> Row:
    """The same, for a table of wide rows."""


@intrinsic("rows")
def joined_rows(a: Row, b: Row) -> Row:
    """A wide row from two rows."""


@intrinsic("rows")
def halves_of(row: Row) -> tuple[Row, Row]:
    """The opposite of `joined_rows`."""


@intrinsic("rows")
def spread_lanes(row: Row) -> tuple[Row, Row, Row]:
    """Each of the first three lanes, broadcast to every lane."""


@intrinsic("rows")
def spread_pairs(row: Row) -> tuple[Row, Row]:
    """Two wide rows, whose four halves are each filled with one lane of a row."""


@intrinsic("rows")
def mask_above(a: Row, b: Row) -> int:
    """A bit for each lane in which a > b, from the lowest bit up."""


@intrinsic("rows")
def lowest_bit(mask: int) -> int:
    """The number of the lowest bit that is set. There must be one."""


@intrinsic("rows")
def store_row(lanes: Array, index: int, row: Row) -> None:
    """The opposite of `load_row` and of `load_wide_row`."""


@intrinsic("rows")
def zero_row() -> Row:
    """A row of zeros."""


@intrinsic("rows")
def row_of(numbers: tuple[float, ...]) -> Row:
    """A row from three or four numbers. A missing fourth lane is 0."""


@intrinsic("rows")
def vector_of(row: Row) -> Vec:
    """The first three lanes, as doubles."""


@intrinsic("rows")
def numbers_of(row: Row) -> tuple[float, float, float, float]:
    """All four lanes, as doubles."""


@intrinsic("rows")
def row_sqrt(row: Row) -> Row:
    """The square root of each lane."""


@intrinsic("rows")
def where_above(a: Row, b: Row, then: Row, otherwise: Row) -> Row:
    """In each lane, `then` if a > b, and else `otherwise`."""


@intrinsic("rows")
def row_dot(a: Row, b: Row) -> Row:
    """The dot product over all four lanes, broadcast to every lane."""


@intrinsic("rows")
def row_cross(a: Row, b: Row) -> Row:
    """The cross product of the first three lanes."""


@intrinsic("rows")
def transposed_rows(a: Row, b: Row, c: Row, d: Row) -> tuple[Row, Row, Row, Row]:
    """Transpose four rows as a 4 x 4 matrix, as between AoS and SoA layouts."""


@inline
def four_rows(lanes: Array, index: int) -> tuple[Row, Row, Row, Row]:
    """Entry `index` of a table that has four rows for each entry."""
    a, b = load_row(lanes, 4 * index), load_row(lanes, 4 * index + 1)
    return a, b, load_row(lanes, 4 * index + 2), load_row(lanes, 4 * index + 3)


@inline
def row_min(a: Row, b: Row) -> Row:
    return where_above(a, b, b, a)


@inline
def flush_tiny(row: Row) -> Row:
    """Flush tiny values to zero, before they decay into subnormal numbers, which are slow."""
    return (row + _FLUSH) - _FLUSH


@kernel
def _widen(lanes: Lanes, points: Points) -> None:
    for index in range(len(points)):
        store(points[index], vector_of(load_row(lanes, index)))


@kernel
def _narrow(points: Points, gain: float, lanes: Lanes) -> None:
    for index in range(len(points)):
        store_row(lanes, index, row_of(scale(load(points[index]), gain)))
