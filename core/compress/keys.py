"""Leaving out the keyframes that a straight line between the others can stand for."""

import numpy as np

from ..arrays import Array, Flags, Table
from ..jit import kernel


def needed_keys(rows: Array, tolerance: float) -> Flags:
    """rows: (frames, components). Each stays within `tolerance` of the line, by their norm."""
    is_kept = np.zeros(len(rows), bool)
    is_kept[[0, -1]] = True
    _split(np.ascontiguousarray(rows, np.float64), tolerance**2, is_kept)
    return is_kept


@kernel
def _split(rows: Table, limit: float, is_kept: Flags) -> None:
    """Douglas and Peucker's method. The keys that are kept serve as its stack."""
    start = 0
    while start < len(rows) - 1:
        end = start + 1
        while not is_kept[end]:
            end += 1
        worst, largest = start, limit
        for frame in range(start + 1, end):
            share, miss = (frame - start) / (end - start), 0.0
            for axis in range(rows.shape[1]):
                line = rows[start, axis] + share * (rows[end, axis] - rows[start, axis])
                miss += (rows[frame, axis] - line) ** 2
            if miss > largest:
                worst, largest = frame, miss
        if worst == start:
            start = end
        is_kept[worst] = True
