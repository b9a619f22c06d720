"""Closing the gaps that are left where surfaces were parted further than they had to be.

All points go back towards where they came from, in equal fractions of the way. A triangle stops
when it comes to another. Two sides that were dented apart thus meet in one shared surface.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, IndexTable, Indices, Points, Triangles
from ...geometry.areas import area_sums
from ...geometry.normals import unit_rows
from ...jit import inline, kernel
from ...numerics.graphs import edge_keys
from ...numerics.vectors import add_scaled, cross, dot, lerp, load, store, sub
from .pressing import PressedSurface, do_cross

_STEPS = 16  # In which a pass takes all of the way that is left.
_PASSES = 3  # Each frees the points that were stopped only because a neighbour could not go on.
_CLEARANCE = 0.25  # In gaps, on each side.


class _Return(NamedTuple):
    parted: Points
    origins: Points
    moved: Indices  # The points that have some way to go.
    steps: Indices  # How many each has taken.
    is_stopped: Flags
    probes: Points  # The points, lifted along their normals. Testing these keeps a clearance.


def quads_of(rest: Points, triangles: Triangles) -> IndexTable:
    """Pairs of triangles with the same longest side: its two ends, and then the other corners."""
    sides = np.square(rest[triangles] - rest[np.roll(triangles, -1, axis=1)]).sum(axis=2)
    turned = np.take_along_axis(triangles, (sides.argmax(axis=1)[:, None] + (0, 1, 2)) % 3, axis=1)
    keys = edge_keys(turned[:, 0], turned[:, 1])
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order]) == 0)
    return np.column_stack([turned[order[firsts]], turned[order[firsts + 1], 2]])


def are_folded(points: Points, quads: IndexTable) -> Flags:
    """Whether each is folded past a right angle, where Blender would split it the other way."""
    flags = np.empty(len(quads), bool)
    _find_folded(points, quads, flags)
    return flags


def close_gaps(
    surface: PressedSurface, origins: Points, near: IndexTable, quads: IndexTable
) -> Points:
    """The surface's points, as near to `origins` as they get without a crossing among `near`.

    quads: none of these comes to be folded.
    """
    quads = quads[(surface.points != origins).any(axis=1)[quads].any(axis=1)]
    surface = surface._replace(normals=unit_rows(area_sums(surface.points, surface.triangles)))
    for _ in range(_PASSES):
        parted, steps = surface.points, np.zeros(len(origins), np.int32)
        is_back = (parted == origins).all(axis=1)
        moved = np.flatnonzero(~is_back).astype(np.int32)
        way = _Return(parted, origins, moved, steps, is_back, parted.copy())
        surface = surface._replace(points=parted.copy())
        _take_steps(surface, way, near, quads)
    return surface.points


@kernel
def _take_steps(surface: PressedSurface, way: _Return, near: IndexTable, quads: IndexTable) -> None:
    for step in range(1, _STEPS + 1):
        for point in way.moved:
            if not way.is_stopped[point]:
                _place(surface, way, point, step)
        is_settled = False
        while not is_settled:  # A point that steps back may meet one that has stepped on.
            is_settled = True
            for quad in quads:
                if _is_folded(surface.points, quad) and not _is_folded(way.parted, quad):
                    for point in quad:
                        is_settled &= way.is_stopped[point]
                        _stop(surface, way, point)
            for row in range(len(near)):
                ours, theirs = surface.triangles[near[row, 0]], surface.triangles[near[row, 1]]
                is_stopped = True
                for k in range(3):
                    is_stopped &= way.is_stopped[ours[k]] & way.is_stopped[theirs[k]]
                if not is_stopped and (
                    do_cross(surface.points, surface.is_exempt, ours, theirs)
                    or do_cross(way.probes, surface.is_exempt, ours, theirs)
                ):
                    for k in range(6):
                        _stop(surface, way, ours[k] if k < 3 else theirs[k - 3])
                    is_settled = False


@kernel
def _find_folded(points: Points, quads: IndexTable, flags: Flags) -> None:
    for row in range(len(quads)):
        flags[row] = _is_folded(points, quads[row])


@inline
def _is_folded(points: Points, quad: Array) -> bool:
    start = load(points[quad[0]])
    diagonal = sub(load(points[quad[1]]), start)
    left, right = sub(load(points[quad[2]]), start), sub(load(points[quad[3]]), start)
    return dot(cross(diagonal, left), cross(right, diagonal)) < 0.0


@inline
def _place(surface: PressedSurface, way: _Return, point: int, step: int) -> None:
    place = lerp(load(way.origins[point]), load(way.parted[point]), 1.0 - step / _STEPS)
    lift = _CLEARANCE * surface.gaps[point]
    way.steps[point] = step
    store(surface.points[point], place)
    store(way.probes[point], add_scaled(place, load(surface.normals[point]), lift))


@inline
def _stop(surface: PressedSurface, way: _Return, point: int) -> None:
    if not way.is_stopped[point]:
        way.is_stopped[point] = True
        _place(surface, way, point, way.steps[point] - 1)
