"""Choosing the plane to cut a piece by.

A plane costs the bulk of the two hulls that it leaves, plus the air that the two halves still
see across. Without the second, no one cut through a ring or a cup would gain anything. It is also
far cheaper, so it picks the few planes, of hundreds, whose hulls are worth building.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, IndexTable, Indices, Points, Table, Triangles
from ..geometry.capsules import principal_axes
from ..geometry.hull import Scratch, build, measure, scratch_for
from ..geometry.normals import unit_rows
from ..jit import inline, kernel
from ..numerics.vectors import ZERO, Vec, add_scaled, dot, lerp, load, store, unit
from .features import Features
from .piece import ON_PLANE, SKIN, Piece, depth_cost

_AIR = 0.7  # What air that is seen across costs, beside air that a hull holds.
_POINTS = 200  # Of a sketch.
_NUDGES = 36
_OF_A_SORT = 8  # Planes that are tried: of faces, of creases, against sight, and at random.
_SIGHTS = 600
_GUESSES = 256
_RANDOMS = np.random.default_rng(1).normal(size=(512, 4))


class Sketch(NamedTuple):
    """A piece with few points, and room to cut it."""

    points: Points
    edges: IndexTable
    sights: Table
    heights: Floats
    marks: Indices
    half: Points
    peaks: Points


def gain_of(piece: Piece, halves: Sequence[Piece]) -> float:
    """A deep hole may take two cuts, so the first counts for something even if it stays."""
    left = sum(each.bulk + _AIR * each.sights[:, 6].sum() for each in halves)
    left += 0.7 * depth_cost(min(max(each.protrusion for each in halves), piece.protrusion))
    return float(piece.bulk + _AIR * piece.sights[:, 6].sum() + depth_cost(piece.protrusion) - left)


def best_plane(piece: Piece, features: Features) -> Array:
    points, edges = _coarse(piece.points, piece.triangles)
    sights = piece.sights[:: len(piece.sights) // _SIGHTS + 1].copy()
    sights[:, 6] *= _AIR * len(piece.sights) / max(len(sights), 1)
    room = len(points) + len(edges)
    sketch = Sketch(
        points,
        edges,
        sights,
        np.empty(len(points)),
        np.empty(len(points), np.int32),
        np.empty((room, 3)),
        np.empty((2, 3)),
    )

    middle, axes = piece.hull.vertices.mean(axis=0), principal_axes(piece.hull.vertices)
    through = points[np.linspace(0, len(points) - 1, _OF_A_SORT).astype(int)]
    planes = [
        features.faces_of(piece, _OF_A_SORT),
        features.creases_of(piece, _OF_A_SORT),
        _planes(axes, middle),
        _planes(
            np.tile(axes[2], (4, 1)),
            middle + np.outer((-0.3, -0.15, 0.15, 0.3), axes[2]) * np.ptp(points @ axes[2]),
        ),
        _planes(unit_rows(_RANDOMS[: len(through), :3]), (through + middle) / 2.0),
        _blinding(sights),
    ]
    best = np.zeros(4)
    size = float(np.linalg.norm(np.ptp(points, axis=0)))
    _search(
        sketch,
        scratch_for(room, room),
        np.concatenate(planes),
        _RANDOMS[:_NUDGES],
        size,
        best,
    )
    return best


def _planes(normals: Array, points: Array) -> Array:
    return np.column_stack([normals, (normals * points).sum(axis=1)])


def _blinding(sights: Array) -> Array:
    """Planes that block the most sight, of many that each block some."""
    if len(sights) < 4:
        return np.empty((0, 4))
    heads, tails = sights[:, :3], sights[:, 3:6]
    chosen = np.arange(_GUESSES) * 7919 % len(sights)
    normals = unit_rows(unit_rows((heads - tails)[chosen]) + 0.5 * _RANDOMS[-_GUESSES:, :3])
    planes = _planes(normals, (heads + tails)[chosen] / 2.0)
    _all_air(sights, planes, air := np.empty(_GUESSES))
    return planes[np.argsort(air, kind="stable")[:_OF_A_SORT]]


def _coarse(points: Points, triangles: Triangles) -> tuple[Points, IndexTable]:
    """One point for each cell of a grid, the one furthest from the middle, and their edges."""
    labels, most = np.arange(len(points)), _POINTS
    if len(points) > most:
        arms = np.einsum("ni,ji->jn", points - points.mean(axis=0), principal_axes(points))
        low, sizes = arms.min(axis=1, keepdims=True), np.ptp(arms, axis=1, keepdims=True)
        shares = (arms - low) / (
            1.0001 * np.sqrt(np.maximum(sizes, 0.01 * sizes.max()) * sizes.max())
        )
        cuts = 8.0
        for _ in range(2):
            x, y, z = (shares * cuts).astype(int)
            labels = (x * 32 + y) * 32 + z
            cuts = min(cuts * math.sqrt(most / np.count_nonzero(np.bincount(labels))), 31.0)
        reach, furthest = (
            np.square(arms / np.maximum(sizes, 1e-9)).sum(axis=0),
            np.zeros(labels.max() + 1),
        )
        np.maximum.at(furthest, labels, reach)
        chosen = np.flatnonzero(reach == furthest[labels])
        cells, first = np.unique(labels[chosen], return_index=True)
        points, labels = points[chosen[first]], np.searchsorted(cells, labels)
    tails, heads = labels[triangles], labels[triangles[:, [1, 2, 0]]]
    is_edge = np.zeros((len(points), len(points)), bool)
    is_edge[tails, heads] = True
    return points, np.argwhere(np.triu(is_edge | is_edge.T, 1)).astype(np.int32, order="C")


@kernel
def _search(
    sketch: Sketch, scratch: Scratch, planes: Table, randoms: Table, size: float, best: Floats
) -> None:
    """Try the planes, and then nudge the best at random, by less whenever that fails."""
    least, stride, pivot = math.inf, 0.25, (0.0, 0.0, 0.0)
    for turn in range(len(planes) + len(randoms)):
        if turn < len(planes):
            normal, height = load(planes[turn]), planes[turn, 3]
        else:
            random = randoms[turn - len(planes)]
            normal = unit(add_scaled(load(best), load(random), stride * (turn % 3 > 0)), load(best))
            height = dot(normal, pivot) + 0.25 * stride * size * random[3] * (turn % 3 != 1)
        cost, middle = _cost(sketch, scratch, normal, height)
        # A nudge must gain more than rounding, or it would spoil a cut along a face.
        if cost < least * (1.0 - 2e-4):
            least, pivot, best[3] = (
                cost,
                add_scaled(middle, normal, height - dot(middle, normal)),
                height,
            )
            store(best, normal)
            stride *= 1.3 if turn >= len(planes) else 1.0
        elif turn >= len(planes):
            stride *= 0.92


@inline
def _cost(sketch: Sketch, scratch: Scratch, normal: Vec, height: float) -> tuple[float, Vec]:
    """And the middle of the section."""
    points, edges, sights, heights, marks, half, peaks = sketch
    for index in range(len(points)):
        heights[index] = dot(load(points[index]), normal) - height
        heights[index] *= abs(heights[index]) > ON_PLANE
    section, middle = 0, ZERO
    for index in range(len(edges)):
        a, b = edges[index, 0], edges[index, 1]
        if heights[a] * heights[b] < 0.0:
            crossing = lerp(
                load(points[a]), load(points[b]), heights[a] / (heights[a] - heights[b])
            )
            store(half[section], crossing)
            section += 1
            middle = lerp(middle, crossing, 1.0 / section)

    cost = _air(sights, normal, height)
    for side in (1.0, -1.0):
        # A point in the plane belongs to a side that it has an edge into.
        marks[:] = 0
        for index in range(len(edges)):
            a, b = edges[index, 0], edges[index, 1]
            is_in = max(side * heights[a], side * heights[b]) > 0.0
            marks[a], marks[b] = marks[a] | is_in, marks[b] | is_in
        count, is_real = section, False
        for index in range(len(points)):
            if side * heights[index] > 0.0 or (heights[index] == 0.0 and marks[index]):
                store(half[count], load(points[index]))
                count, is_real = count + 1, is_real or heights[index] != 0.0
        if not is_real:
            return math.inf, middle
        used, cell = build(half[:count], count + 4, 1e-3, scratch, peaks)
        volume, area = measure(scratch, used, cell)
        cost += volume + SKIN * area
    return cost, middle


@inline
def _air(sights: Table, normal: Vec, height: float) -> float:
    left = 0.0
    for index in range(len(sights)):
        row = sights[index]
        head, tail = dot(load(row), normal) - height, dot((row[3], row[4], row[5]), normal) - height
        left += row[6] * (head * tail > 0.0)
    return left


@kernel
def _all_air(sights: Table, planes: Table, air: Floats) -> None:
    for index in range(len(planes)):
        air[index] = _air(sights, load(planes[index]), planes[index, 3])
