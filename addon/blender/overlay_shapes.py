"""Simple shapes as line segments of shape (n, 2, 3), and their colours, for viewport overlays."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from . import arrays
from .types import Object, Struct

Colour = tuple[float, float, float, float]

# The RGBA colours of collision shapes, guide lines, limits, pins and faults.
SHAPE: Colour = (0.3, 1.0, 0.5, 0.35)
GUIDE: Colour = (0.2, 0.9, 1.0, 1.0)
LIMIT: Colour = (1.0, 0.8, 0.2, 1.0)
PIN: Colour = (1.0, 0.3, 0.9, 1.0)
FAULT: Colour = (1.0, 0.2, 0.1, 1.0)

_SEGMENTS_PER_ARC = 24  # Enough for a whole circle to look round.


class Mark(NamedTuple):
    """Lines or points to draw, in world space and Blender units."""

    colour: Colour
    places: Array  # Segments as (n, 2, 3), or points as (n, 3).
    pixels: float = 1.5  # The width of a line, or the size of a point.


def along(points: Array) -> Array:
    """The segments of one or several polylines, whose points are (..., n, 3)."""
    return np.stack([points[..., :-1, :], points[..., 1:, :]], axis=-2).reshape(-1, 2, 3)


def arc(centre: Array, first: Array, second: Array, low: float, high: float) -> Array:
    """The points `centre + cos(a) first + sin(a) second`, for angles a from `low` to `high`."""
    angles = np.linspace(low, high, _SEGMENTS_PER_ARC + 1)[:, None]
    centre, first, second = (each[..., None, :] for each in (centre, first, second))
    return centre + np.cos(angles) * first + np.sin(angles) * second


def fan(centre: Array, rim: Array, spokes: int) -> Array:
    """The segments of a polyline, and of evenly spaced spokes from the centre to it."""
    ends = rim[np.linspace(0, len(rim) - 1, spokes).astype(int)]
    return np.concatenate([along(rim), np.stack(np.broadcast_arrays(centre, ends), axis=1)])


def capsules(starts: Array, ends: Array, radii: Array) -> Array:
    """The outlines of capsules: a ring at each end, and two profiles along the axis."""
    spans = ends - starts
    spans[~spans.any(axis=1), 2] = 1.0  # A sphere can take any axis.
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
    """The world transform at which the viewport shows each pose bone, as (bones, 4, 3)."""
    shown = rig.evaluated_get(graph)
    matrices = arrays.read(shown.pose.bones, "matrix", 4, 4) @ np.array(shown.matrix_world).T
    return matrices[:, :, :3].astype(np.float64)
