"""Simple figures as line segments, (n, 2, 3)."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from . import arrays
from .types import Object, Struct

Colour = tuple[float, float, float, float]

SHAPE: Colour = (0.3, 1.0, 0.5, 0.35)
GUIDE: Colour = (0.2, 0.9, 1.0, 1.0)
LIMIT: Colour = (1.0, 0.8, 0.2, 1.0)
PIN: Colour = (1.0, 0.3, 0.9, 1.0)
FAULT: Colour = (1.0, 0.2, 0.1, 1.0)

_SEGMENTS_PER_ARC = 24


class Mark(NamedTuple):
    """In the world, in Blender units."""

    colour: Colour
    places: Array  # Segments, or points as (n, 3).
    pixels: float = 1.5


def along(points: Array) -> Array:
    """points: (..., n, 3), of one line or of several."""
    return np.stack([points[..., :-1, :], points[..., 1:, :]], axis=-2).reshape(-1, 2, 3)


def arc(centre: Array, first: Array, second: Array, low: float, high: float) -> Array:
    """Its points. The angle is 0 along the first arm, and a right one along the second."""
    angles = np.linspace(low, high, _SEGMENTS_PER_ARC + 1)[:, None]
    centre, first, second = (each[..., None, :] for each in (centre, first, second))
    return centre + np.cos(angles) * first + np.sin(angles) * second


def fan(centre: Array, rim: Array, spokes: int) -> Array:
    ends = rim[np.linspace(0, len(rim) - 1, spokes).astype(int)]
    return np.concatenate([along(rim), np.stack(np.broadcast_arrays(centre, ends), axis=1)])


def capsules(starts: Array, ends: Array, radii: Array) -> Array:
    spans = ends - starts
    spans[~spans.any(axis=1), 2] = 1.0  # A ball has any axis.
    axes = spans / np.linalg.norm(spans, axis=1, keepdims=True)
    sides = np.cross(axes, np.eye(3)[abs(axes).argmin(axis=1)])
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    x, y, z = (each * radii[:, None] for each in (sides, np.cross(axes, sides), axes))
    lines = [arc(centres, x, y, 0.0, 2.0 * np.pi) for centres in (starts, ends)]
    for side in (x, y):
        halves = [arc(ends, side, z, 0.0, np.pi), arc(starts, side, z, np.pi, 2.0 * np.pi)]
        lines.append(np.concatenate([*halves, halves[0][:, :1]], axis=1))
    return np.concatenate([along(each) for each in lines])


def shown_poses(rig: Object, graph: Struct) -> Array:
    """(bones, 4, 3): where the viewport shows each bone, in the world."""
    shown = rig.evaluated_get(graph)
    matrices = arrays.read(shown.pose.bones, "matrix", 4, 4) @ np.array(shown.matrix_world).T
    return matrices[:, :, :3].astype(np.float64)
