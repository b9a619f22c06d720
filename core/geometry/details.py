"""Finding the details of a garment: small loose parts that lie on it, such as buttons and belts."""

import numpy as np

from ..arrays import Flags, Floats, Indices, Points, Triangles
from ..numerics.graphs import is_among
from .barycentric import distances_to
from .weld import min_over_welds

# As fractions of the largest part's area. A larger part is a layer of cloth. So is a much smaller
# one that is held, since it could swing by itself.
_MAX_AREA, _MAX_HELD_AREA = 0.125, 0.03
# Over the square root of that area, so in metres for a garment of 1 m².
_MAX_GAP = 0.015  # From what it lies on, at its nearest point.
_MAX_HEIGHT = 0.12  # The same, at its furthest point.
_MAX_RIGID_SIZES = (0.07, 0.15)  # The diagonal of a rigid detail that is a sheet, or a solid.
_MAX_STACK = 3  # A pin on a buckle on a belt.


def find_details(
    points: Points,
    triangles: Triangles,
    part_of: Indices,
    areas: Floats,
    is_held: Flags,
    is_sewn: Flags,
) -> Flags:
    """For each part, whether it is a detail. part_of: for each vertex. The rest: for each part."""
    size = np.sqrt(areas.max())
    is_small = ~is_sewn & (areas < np.where(is_held, _MAX_HELD_AREA, _MAX_AREA) * areas.max())
    face_parts, is_detail = part_of[triangles[:, 0]], np.zeros(len(areas), bool)
    is_small &= is_among(len(areas), face_parts)
    is_support, gaps = ~is_small, np.full(len(points), np.inf)
    for _ in range(_MAX_STACK):
        loose = np.flatnonzero((is_small & ~is_detail)[part_of])
        if not (len(loose) and is_support.any()):
            break
        found = distances_to(points, triangles[is_support[face_parts]], points[loose])
        gaps[loose] = np.minimum(gaps[loose], found)
        nearest, furthest = min_over_welds(gaps, part_of), -min_over_welds(-gaps, part_of)
        is_support = ~is_detail & (nearest < _MAX_GAP * size) & (furthest < _MAX_HEIGHT * size)
        is_detail |= is_support
    return is_detail


def rigid_parts(points: Points, part_of: Indices, areas: Floats, is_solid: Flags) -> Flags:
    """For each part, whether it is so small that as a detail it should not bend."""
    spans = [min_over_welds(x, part_of) + min_over_welds(-x, part_of) for x in points.T]
    limits = np.where(is_solid, *_MAX_RIGID_SIZES[::-1]) * np.sqrt(areas.max())
    return np.linalg.norm(spans, axis=0) < limits
