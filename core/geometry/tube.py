"""Frames that follow a line without twisting, and the tube that they sweep."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, PointCurves, Points, Points32, Table
from ..jit import inline, kernel
from ..numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    aside,
    cross,
    dot,
    load,
    norm,
    perpendicular,
    scale,
    store,
    sub,
    unit,
)
from .closest import closest_between_segments
from .transforms import best_fit


class Faces(NamedTuple):
    starts: Array
    corners: Array
    uvs: Array  # For each corner.


@kernel
def untwisted(tangents: PointCurves, normals: PointCurves) -> None:
    """Each is (frames, n, 3). Tangents are made unit vectors, and normals are found for them.

    Along the line, a normal turns only as its tangent does. From frame to frame, the line as a
    whole spins as little as it can.
    """
    for frame in range(len(tangents)):
        along, normal = unit(load(tangents[frame, 0]), (0.0, 0.0, 1.0)), ZERO
        cosine = sine = 0.0
        for index in range(tangents.shape[1]):
            along, before = unit(load(tangents[frame, index]), along), along
            normal = _carried(normal, before, along)
            store(tangents[frame, index], along)
            store(normals[frame, index], normal)
            if frame:
                old = load(normals[frame - 1, index])
                cosine, sine = cosine + dot(old, normal), sine + dot(old, cross(along, normal))
        angle = math.atan2(sine, cosine)
        cosine, sine = math.cos(angle), math.sin(angle)
        for index in range(tangents.shape[1]):
            normal = load(normals[frame, index])
            side = cross(load(tangents[frame, index]), normal)
            store(normals[frame, index], add_scaled(scale(normal, cosine), side, sine))


def close_twist(tangents: Array, normals: Array) -> None:
    """Spinning least, a line that goes round a loop comes back turned. Spread that turn out."""
    ends = np.concatenate([tangents[[0, -1]], 1e-3 * normals[[0, -1]]], axis=1)
    # Root motion may turn it. The normals decide only where the line is straight.
    points = np.concatenate([ends, -ends], axis=1)
    goals = normals[0] @ best_fit(points[0], points[1])[:3] if _has_turned(tangents) else normals[0]
    sides = np.cross(tangents, normals)
    angle = math.atan2((goals * sides[-1]).sum(), (goals * normals[-1]).sum())
    angles = np.linspace(0.0, angle, len(normals))[:, None, None]
    normals[:] = normals * np.cos(angles) + sides * np.sin(angles)


def _has_turned(tangents: Array) -> bool:
    return bool(abs(tangents[0] - tangents[-1]).max() > 1e-4)


@inline
def _carried(normal: Vec, before: Vec, after: Vec) -> Vec:
    """By the least rotation between two directions, which is a mirror in the plane between."""
    between = unit(add(before, after), ZERO)
    normal = add_scaled(normal, between, -2.0 * dot(normal, between))
    return unit(aside(normal, after), perpendicular(after))


@kernel
def sweep(
    points: Points, tangents: Points, normals: Points, radii: Floats, ring: Table, out: Points32
) -> None:
    """ring: (sides, 2), a circle. out: (points * sides, 3), ring after ring."""
    for index in range(len(points)):
        normal = scale(load(normals[index]), radii[index])
        side = cross(load(tangents[index]), normal)
        for corner in range(len(ring)):
            place = add_scaled(load(points[index]), normal, ring[corner, 0])
            store(out[index * len(ring) + corner], add_scaled(place, side, ring[corner, 1]))


def circle(sides: int) -> Table:
    angles = 2.0 * np.pi * np.arange(sides) / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])


def tube_faces(heights: Floats, sides: int) -> Faces:
    """Quads, and then a cap for each end. heights: the v of each ring. u runs once round it."""
    rings, turns = np.meshgrid(np.arange(len(heights) - 1), np.arange(sides), indexing="ij")
    rings, turns = (
        (rings[..., None] + (0, 0, 1, 1)).ravel(),
        (turns[..., None] + (0, 1, 1, 0)).ravel(),
    )
    around = np.arange(sides)
    caps = np.concatenate([around[::-1], around])
    return Faces(
        np.append(np.arange(0, len(rings) + 1, 4), len(rings) + sides),
        np.append(
            rings * sides + turns % sides, caps + np.repeat([0, (len(heights) - 1) * sides], sides)
        ),
        np.concatenate(
            [
                np.column_stack([turns / sides, heights[rings]]),
                0.5 + circle(sides)[caps] / (2.0 * np.pi),
            ]
        ),
    )


@kernel
def nearest_places(points: Points, heads: Points, tails: Points, places: Floats) -> None:
    """For each point, the number of the nearest segment, plus how far along that it lies."""
    for index in range(len(points)):
        point, least = load(points[index]), math.inf
        for segment in range(len(heads)):
            head, tail = load(heads[segment]), load(tails[segment])
            along, _ = closest_between_segments(head, tail, point, point)
            distance = norm(sub(add_scaled(head, sub(tail, head), along), point))
            if distance < least:
                least, places[index] = distance, segment + min(along, 1.0 - 1e-9)
