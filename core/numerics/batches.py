"""SIMD batches of elements, laid out so that each number of a batch fills one register.

A batch has four rods, or eight triangles, hinges or tetrahedra, which are read as wide rows.
"""

from typing import Any

import numpy as np

from ..arrays import Array
from ..jit import always_inline, inline
from .lanes import (
    Row,
    halves_of,
    joined_rows,
    load_row,
    load_wide_row,
    numbers_of,
    row_sqrt,
    store_row,
    transposed_rows,
    where_above,
)
from .vectors import dot

Rows = Any  # A vector for each of the four elements: one row of x, one of y and one of z.
_INDEX_TYPES = {"nodes": "u4", "neighbours": "i4"}


def batch_type(width: int = 4, /, **counts: int) -> np.dtype[np.void]:
    """The dtype of a batch, from how many numbers an element has in each field.

    The fields "nodes" and "neighbours" hold indices, and the others hold floats.
    """
    shapes = {name: (count, width) if count > 1 else width for name, count in counts.items()}
    return np.dtype([(name, _INDEX_TYPES.get(name, "f4"), shapes[name]) for name in shapes])


def batched(dtype: np.dtype[np.void], **columns: Array) -> Array:
    """Batches from columns that have a row for each element. Zeros fill up the last batch."""
    width = dtype["nodes"].shape[-1]
    batches = np.zeros(-(-len(columns["nodes"]) // width), dtype)
    for name, column in columns.items():
        filled = np.zeros((width * len(batches), *column.shape[1:]))
        filled[: len(column)] = column
        batches[name] = rebatched(filled, width)
    return batches


def unbatched(field: Array) -> Array:
    """A copy of one field of some batches, with a row for each element."""
    return np.moveaxis(field, -1, 1).reshape(len(field) * field.shape[-1], *field.shape[1:-1])


def rebatched(rows: Array, width: int) -> Array:
    """The inverse of `unbatched`."""
    return np.moveaxis(rows.reshape(len(rows) // width, width, *rows.shape[1:]), 1, -1)


@inline
def lane(field: Array) -> Row:
    """Load a field of four numbers."""
    return load_row(field, 0)


@inline
def load_rows(field: Array) -> Rows:
    return load_row(field, 0), load_row(field, 1), load_row(field, 2)


@inline
def store_rows(field: Array, v: Rows) -> None:
    store_row(field, 0, v[0])
    store_row(field, 1, v[1])
    store_row(field, 2, v[2])


@inline
def gather(lanes: Array, nodes: Array) -> Rows:
    """Load the vectors of four nodes."""
    a, b = load_row(lanes, nodes[0]), load_row(lanes, nodes[1])
    x, y, z, _ = transposed_rows(a, b, load_row(lanes, nodes[2]), load_row(lanes, nodes[3]))
    return x, y, z


@inline
def scatter(lanes: Array, nodes: Array, v: Rows) -> None:
    """Add to the vectors of four nodes, which need not differ."""
    a, b, c, d = transposed_rows(v[0], v[1], v[2], v[2] * 0.0)
    store_row(lanes, nodes[0], load_row(lanes, nodes[0]) + a)
    store_row(lanes, nodes[1], load_row(lanes, nodes[1]) + b)
    store_row(lanes, nodes[2], load_row(lanes, nodes[2]) + c)
    store_row(lanes, nodes[3], load_row(lanes, nodes[3]) + d)


@inline
def wide(field: Array) -> Row:
    """Load a field of eight numbers."""
    return load_wide_row(field, 0)


@inline
def load_wide_rows(field: Array) -> Rows:
    return load_wide_row(field, 0), load_wide_row(field, 1), load_wide_row(field, 2)


@inline
def _load_two(lanes: Array, nodes: Array, k: int) -> Row:
    return joined_rows(load_row(lanes, nodes[k]), load_row(lanes, nodes[k + 4]))


@always_inline
def gather_wide(lanes: Array, nodes: Array) -> Rows:
    a, b = _load_two(lanes, nodes, 0), _load_two(lanes, nodes, 1)
    x, y, z, _ = transposed_rows(a, b, _load_two(lanes, nodes, 2), _load_two(lanes, nodes, 3))
    return x, y, z


@inline
def _add_two(lanes: Array, nodes: Array, k: int, both: Row) -> None:
    low, high = halves_of(both)
    store_row(lanes, nodes[k], load_row(lanes, nodes[k]) + low)
    store_row(lanes, nodes[k + 4], load_row(lanes, nodes[k + 4]) + high)


@always_inline
def scatter_wide(lanes: Array, nodes: Array, v: Rows) -> None:
    a, b, c, d = transposed_rows(v[0], v[1], v[2], v[2] * 0.0)
    _add_two(lanes, nodes, 0, a)
    _add_two(lanes, nodes, 1, b)
    _add_two(lanes, nodes, 2, c)
    _add_two(lanes, nodes, 3, d)


@always_inline
def gather_wide_fourth(lanes: Array, nodes: Array) -> Row:
    """The fourth lanes, which `gather_wide` leaves out."""
    a, b = _load_two(lanes, nodes, 0), _load_two(lanes, nodes, 1)
    return transposed_rows(a, b, _load_two(lanes, nodes, 2), _load_two(lanes, nodes, 3))[3]


@always_inline
def scatter_wide_first(lanes: Array, nodes: Array, row: Row) -> None:
    """Add a number to the first lane of each of eight nodes."""
    low, high = halves_of(row)
    for k, value in enumerate(numbers_of(low) + numbers_of(high)):
        lanes[nodes[k], 0] += np.float32(value)


@inline
def at_least(row: Row, least: Row) -> Row:
    return where_above(row, least, row, least)


@inline
def length_of(v: Rows) -> Row:
    """The four lengths. They are never quite zero, so that they can be divided by."""
    return row_sqrt(dot(v, v) + 1e-36)
