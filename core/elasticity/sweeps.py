"""The sweeps that make up a multigrid cycle, in single precision.

A cycle is a list of sweeps over vectors that lie in one workspace. A vector has a row for each
node: its move, and in the fourth lane its pressure or a zero.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Layout, Record, Table, UnsignedIndices
from ..jit import inline, kernel, unsigned
from ..numerics.blocks import BlockMatrix
from ..numerics.factor import Fronts, substitute
from ..numerics.lanes import (
    Lanes,
    flush_tiny,
    halves_of,
    joined_rows,
    load_row,
    load_wide_row,
    row_dot,
    row_of,
    spread_pairs,
    store_row,
    zero_row,
)

# PRESSURES:   out = source, with B source in its fourth lane. C is scaled to I.
# PRODUCT:     out = gains[0] matrix source + the sum over k of  gains[k + 1] terms[k]
# SUBSTITUTE:  out = the solution for the right-hand side that it holds, by the factor
PRESSURES, PRODUCT, SUBSTITUTE = range(3)
SWEEP = np.dtype(
    [
        ("kind", "i4"),
        ("first_row", "i4"),  # Of its matrix, in `starts`.
        ("height", "i4"),
        ("source", "i4"),  # Vectors are given by the row of the workspace at which they start.
        ("out", "i4"),
        ("terms", "i4", 3),
        ("gains", "f4", 4),
    ]
)
Sweeps = Annotated[Array, Layout(SWEEP, 1)]


class Cycle(NamedTuple):
    """It takes the forces at the start of `workspace`, and leaves the moves from `solution` on.

    Both are scaled by `scales`, in which a node that cannot move has zeros.
    """

    sweeps: Sweeps
    starts: UnsignedIndices  # All the matrices are stacked, in compressed rows.
    columns: UnsignedIndices
    blocks: Lanes  # (entries, 16): by columns, and with zeros for the fourth row.
    volume_rows: Lanes  # The fourth row of each block of a level's own matrix. Those come first.
    fronts: Fronts
    workspace: Lanes
    solution: int
    scales: Lanes


@kernel
def pack(matrix: BlockMatrix, left: Table, right: Table, blocks: Lanes, volume_rows: Lanes) -> None:
    """Copy a matrix into a `Cycle`, with its rows and its columns scaled."""
    for row in range(len(left)):
        for entry in range(matrix.pattern.starts[row], matrix.pattern.starts[row + 1]):
            block, column = matrix.blocks[entry], matrix.pattern.items[entry]
            for j in range(4):
                for i in range(3):
                    blocks[entry, 4 * j + i] = left[row, i] * block[i, j] * right[column, j]
                blocks[entry, 4 * j + 3] = 0.0
                if len(volume_rows):
                    volume_rows[entry, j] = left[row, 3] * block[3, j] * right[column, j] * (j < 3)


@kernel
def run_sweeps(cycle: Cycle, sweeps: Sweeps) -> None:
    """On one thread."""
    for sweep in sweeps:
        run_sweep(cycle, sweep, 0, sweep.height)


@inline
def run_sweep(cycle: Cycle, sweep: Record, start: int, stop: int) -> None:
    """Do some of its rows. A substitution cannot be divided."""
    space, starts, columns = cycle.workspace, cycle.starts[sweep.first_row :], cycle.columns
    source, out = space[sweep.source :], space[sweep.out :]
    if sweep.kind == SUBSTITUTE:
        substitute(cycle.fronts, out)
    elif sweep.kind == PRESSURES:
        for row in range(start, stop):
            total = zero_row()
            for entry in range(starts[unsigned(row)], starts[unsigned(row + 1)]):
                total += load_row(cycle.volume_rows, entry) * load_row(source, columns[entry])
            pressure = row_dot(total, zero_row() + 1.0) * row_of((0.0, 0.0, 0.0, 1.0))
            store_row(out, row, load_row(source, row) + pressure)
    else:
        first = space[sweep.terms[0] :]
        second = space[sweep.terms[1] :]
        third = space[sweep.terms[2] :]
        gain, a, b, c = sweep.gains[0], sweep.gains[1], sweep.gains[2], sweep.gains[3]
        for row in range(start, stop):
            front = back = joined_rows(zero_row(), zero_row())
            for entry in range(starts[unsigned(row)], starts[unsigned(row + 1)]):
                xy, zw = spread_pairs(load_row(source, columns[entry]))
                front += load_wide_row(cycle.blocks, 2 * entry) * xy
                back += load_wide_row(cycle.blocks, 2 * entry + 1) * zw
            low, high = halves_of(front + back)
            terms = load_row(first, row) * a + load_row(second, row) * b + load_row(third, row) * c
            store_row(out, row, flush_tiny((low + high) * gain + terms))
