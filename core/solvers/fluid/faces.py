"""Velocities on a staggered grid. Each cell holds those through its three low faces."""

import numpy as np

from ...arrays import Flags, FlagTable, Floats, Floats32, IndexTable
from ...jit import inline, kernel, signed
from ...numerics.lanes import Lanes
from .cuts import Cuts
from .grid import CELLS, Grid, cell_count, over_blocks

_MOST_SWEEPS = 300


def divergence_of(grid: Grid, cuts: Cuts, faces: Lanes) -> Floats32:
    """What flows out of each cell, in metres a second. At a cut, the wall's velocity counts."""
    outflows = np.zeros(cell_count(grid), np.float32)
    over_blocks(_diverge, grid, 64.0, grid, cuts, faces, outflows)
    return outflows


def extend(grid: Grid, cuts: Cuts, faces: Lanes, is_known: FlagTable, walls_move: float) -> None:
    """Carry the known velocities two faces outward, and along walls, through which none may go."""
    for _ in range(2):
        over_blocks(_extend, grid, 128.0, grid, faces, is_known.copy(), is_known)
    over_blocks(_close, grid, 32.0, cuts, faces, is_known, walls_move)


def diffuse(
    grid: Grid, cuts: Cuts, faces: Lanes, gains: Lanes, weights: Lanes, amount: float
) -> Lanes:
    """It does not slip on walls. gains: of velocity, over the step.

    amount: the viscosity times the step, over the square of a cell.
    """
    sweeps, spare = min(int(8.0 * amount) + 1, _MOST_SWEEPS), faces.copy()
    share, gains = min(amount / sweeps, 0.125), gains / np.float32(sweeps)
    for _ in range(sweeps):
        over_blocks(_diffuse, grid, 200.0, cuts, faces, gains, weights, share, spare)
        faces, spare = spare, faces
    return faces


def longest_viscous_step(size: float, viscosity: float) -> float:
    return _MOST_SWEEPS / 8.0 * size**2 / max(viscosity, 1e-30)


@inline
def past(grid: Grid, cell: int, axis: int, step: int) -> int:
    """The next cell along an axis, whatever wall is between."""
    shift = 4 - 2 * axis
    place = (cell >> shift & 3) + step
    block = grid.around[cell >> 6, 13 + (place >> 2) * (9, 3, 1)[axis]]
    return CELLS * block + (cell & 63 & ~(3 << shift) | (place & 3) << shift)


@kernel
def _diverge(start: int, stop: int, grid: Grid, cuts: Cuts, faces: Lanes, out: Floats32) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        total = 0.0
        for axis in range(3):
            high = cuts.links[cell, 2 * axis + 1]
            if high == cell:
                total += cuts.drifts[past(grid, cell, axis, signed(1)), axis]
            else:  # The void has no faces, so what reaches it just flows on.
                total += faces[high if high >= CELLS else cell, axis]
            is_cut = cuts.links[cell, 2 * axis] == cell
            total -= cuts.drifts[cell, axis] if is_cut else faces[cell, axis]
        out[cell] = total


@kernel
def push(
    start: int,
    stop: int,
    links: IndexTable,
    is_wet: Flags,
    levels: Floats32,
    pressures: Floats,
    skin: Floats32,
    faces: Lanes,
    is_known: FlagTable,
) -> None:
    """Subtract the gradient of the pressure, which is `skin` where `levels` pass through zero."""
    for cell in range(CELLS * start, CELLS * stop):
        for axis in range(3):
            low = links[cell, 2 * axis]
            is_known[cell, axis] = low != cell and (is_wet[cell] or is_wet[low])
            if not is_known[cell, axis]:
                continue
            if is_wet[cell] and is_wet[low]:
                rise = pressures[cell] - pressures[low]
            elif is_wet[cell]:
                rise = (pressures[cell] - skin[cell]) * openness(levels[cell], levels[low])
            else:
                rise = (skin[low] - pressures[low]) * openness(levels[low], levels[cell])
            faces[cell, axis] -= rise


@inline
def openness(wet: float, dry: float) -> float:
    """One over the share of the way from a wet cell to a dry one at which the surface lies."""
    return min(max((wet - dry) / max(wet, 1e-9), 1.0), 50.0)


@kernel
def _extend(
    start: int, stop: int, grid: Grid, faces: Lanes, was_known: FlagTable, is_known: FlagTable
) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        if was_known[cell, 0] and was_known[cell, 1] and was_known[cell, 2]:
            continue
        x = y = z = count_x = count_y = count_z = 0.0
        for side in range(6):
            other = past(grid, cell, side >> 1, 2 * (side & 1) - 1)
            if was_known[other, 0]:
                x, count_x = x + faces[other, 0], count_x + 1.0
            if was_known[other, 1]:
                y, count_y = y + faces[other, 1], count_y + 1.0
            if was_known[other, 2]:
                z, count_z = z + faces[other, 2], count_z + 1.0
        for axis, (total, count) in enumerate(((x, count_x), (y, count_y), (z, count_z))):
            if count and not was_known[cell, axis]:
                faces[cell, axis], is_known[cell, axis] = total / count, True


@kernel
def _close(
    start: int, stop: int, cuts: Cuts, faces: Lanes, is_known: FlagTable, walls_move: float
) -> None:
    """The more a wall leans across a face, the more of the flow along it is kept."""
    for cell in range(CELLS * start, CELLS * stop):
        for axis in range(3):
            if cuts.links[cell, 2 * axis] == cell and is_known[cell, axis]:
                lag = walls_move * cuts.drifts[cell, axis] - faces[cell, axis]
                faces[cell, axis] += cuts.squareness[cell, axis] * lag


@kernel
def _diffuse(
    start: int,
    stop: int,
    cuts: Cuts,
    faces: Lanes,
    gains: Lanes,
    weights: Lanes,
    amount: float,
    out: Lanes,
) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        for axis in range(3):
            own, pull = faces[cell, axis], 0.0
            for side in range(6 if weights[cell, axis] > 0.0 else 0):
                other = cuts.links[cell, side]
                if other == cell:  # The wall is half a cell away.
                    pull += 2.0 * (cuts.drifts[cell, axis] - own) * (side >> 1 != axis)
                else:
                    pull += min(weights[other, axis] / weights[cell, axis], 1.0) * (
                        faces[other, axis] - own
                    )
            out[cell, axis] = own + amount * pull + gains[cell, axis]
