"""What happens to smoke in each cell: burning, buoyancy, eddies, and the rim of the grid."""

from typing import NamedTuple

from ...arrays import Flags, FlagTable, Floats, Floats32, IndexTable, Indices, Points
from ...jit import double, inline, kernel
from ...numerics.lanes import Lanes
from ...numerics.vectors import ZERO, Vec, add_scaled, cross, load, norm, scale, store, sub, unit
from .advection import centre_velocity
from .cuts import Cuts
from .grid import CELLS, Grid, cell_of
from .walls import vector

SOOT, HEAT, FUEL, FLAME = range(4)
_BURNING_HEAT, _BURNING_SOOT = 2.0, 1.0  # From a unit of fuel.


class Rates(NamedTuple):
    """Over one step."""

    lift: float
    swirl: float
    lasting: float
    warmth: float
    burnt: float


@kernel
def find_cells(grid: Grid, points: Points, cells: Indices) -> None:
    for index in range(len(points)):
        cells[index] = cell_of(grid, load(points[index]))


@kernel
def find_peaks(gas: Lanes, peaks: Floats32) -> None:
    for cell in range(CELLS, len(gas)):
        peaks[cell >> 6] = max(peaks[cell >> 6], gas[cell, SOOT], gas[cell, FUEL], gas[cell, FLAME])


@kernel
def find_rim(start: int, stop: int, links: IndexTable, is_wet: Flags) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        is_wet[cell] = True
        for side in range(6):
            is_wet[cell] &= links[cell, side] >= CELLS


@kernel
def find_leaks(start: int, stop: int, links: IndexTable, is_wet: Flags, leaks: Floats32) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        for side in range(6):
            leaks[cell] += not is_wet[links[cell, side]]


@kernel
def hold(start: int, stop: int, cuts: Cuts, is_known: FlagTable, faces: Lanes) -> None:
    """At a wall it moves with that. Along the rim it dies down, or it could blow on for ever."""
    for cell in range(CELLS * start, CELLS * stop):
        for axis in range(3):
            if cuts.links[cell, 2 * axis] == cell:
                faces[cell, axis] = cuts.drifts[cell, axis]
            elif not is_known[cell, axis]:
                faces[cell, axis] *= 0.5


@kernel
def find_middles(start: int, stop: int, links: IndexTable, faces: Lanes, middles: Lanes) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        store(middles[cell], centre_velocity(links, faces, cell))


@inline
def _difference(links: IndexTable, values: Lanes, cell: int, axis: int) -> Vec:
    high, low = links[cell, 2 * axis + 1], links[cell, 2 * axis]
    return scale(sub(vector(values[high]), vector(values[low])), 0.5)


@kernel
def find_curls(start: int, stop: int, links: IndexTable, middles: Lanes, curls: Lanes) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        x, y = _difference(links, middles, cell, 0), _difference(links, middles, cell, 1)
        z = _difference(links, middles, cell, 2)
        curl = (y[2] - z[1], z[0] - x[2], x[1] - y[0])
        store(curls[cell], curl)
        curls[cell, 3] = norm(curl)


@kernel
def react(
    start: int,
    stop: int,
    links: IndexTable,
    curls: Lanes,
    rates: Rates,
    up: Floats,
    gas: Lanes,
    gains: Lanes,
) -> None:
    """Burn, cool and fade. gains: of velocity, from heat and from confining the eddies."""
    for cell in range(CELLS * start, CELLS * stop):
        own, near = gas[cell], links[cell]
        burnt = own[FUEL] * rates.burnt
        own[FLAME], own[FUEL] = own[FUEL], own[FUEL] - burnt
        own[SOOT] = own[SOOT] * rates.lasting + _BURNING_SOOT * burnt
        own[HEAT] = own[HEAT] * rates.warmth + _BURNING_HEAT * burnt
        for channel in range(4):  # Or it would decay into subnormal numbers, which are slow.
            own[channel] *= own[channel] > 1e-5
        inward = (
            double(curls[near[1], 3] - curls[near[0], 3]),
            double(curls[near[3], 3] - curls[near[2], 3]),
            double(curls[near[5], 3] - curls[near[4], 3]),
        )
        swirl = rates.swirl * min(10.0 * (own[SOOT] + own[HEAT]), 1.0)
        gain = scale(cross(unit(inward, ZERO), vector(curls[cell])), swirl)
        store(gains[cell], add_scaled(gain, load(up), rates.lift * own[HEAT]))


@kernel
def accelerate(start: int, stop: int, links: IndexTable, gains: Lanes, faces: Lanes) -> None:
    for cell in range(CELLS * start, CELLS * stop):
        for axis in range(3):
            faces[cell, axis] += 0.5 * (gains[cell, axis] + gains[links[cell, 2 * axis], axis])
