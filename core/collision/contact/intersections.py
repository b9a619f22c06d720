"""Finding the triangles that intersect at the start of a step."""

from ...arrays import Array, Floats, IndexTable, Triangles
from ...geometry.closest import intersect_triangle, load_corners
from ...jit import inline, kernel
from ...numerics.vectors import ZERO, Vec, cross, dot, load, sub, unit
from .broad_phase import Query, near_triangles
from .meshes import MeshArrays


def intersecting_triangles(arrays: MeshArrays, query: Query, depth: float) -> IndexTable:
    """The (n, 2) pairs of triangles that reach further than `depth` through each other."""
    candidates = near_triangles(arrays, query)
    return candidates[: keep_intersecting(arrays, candidates, depth)]


@inline
def _project(positions: Array, triangle: Array, axis: Vec) -> Vec:
    a, b, c = load_corners(positions, triangle)
    return dot(a, axis), dot(b, axis), dot(c, axis)


@inline
def _straddles(positions: Array, triangle: Array, other: Array, depth: float) -> bool:
    """Whether a triangle reaches over `depth` to both sides of the other's plane."""
    if other[1] == other[2]:  # A rod has no plane, and two rods never intersect.
        return triangle[1] != triangle[2]
    a, b, c = load_corners(positions, other)
    normal = unit(cross(sub(b, a), sub(c, a)), ZERO)
    heights = _project(positions, triangle, normal)
    return min(heights) + depth < dot(a, normal) < max(heights) - depth


@inline
def pierces(arrays: MeshArrays, a: int, b: int, face: Array) -> bool:
    """Whether the edge from point a to point b passes through a face that it is not joined to."""
    positions, weld_ids = arrays.paths[0], arrays.weld_ids
    for corner in face:
        if weld_ids[corner] == weld_ids[a] or weld_ids[corner] == weld_ids[b]:
            return False
    return (
        intersect_triangle(load(positions[a]), load(positions[b]), load_corners(positions, face))
        >= 0.0
    )


@kernel
def keep_intersecting(arrays: MeshArrays, near: IndexTable, depth: float) -> int:
    """Move the pairs of triangles that intersect by over `depth` to the front, and count them."""
    count, starts = 0, arrays.paths[0]
    for row in range(len(near)):
        ours, theirs = arrays.triangles[near[row, 0]], arrays.triangles[near[row, 1]]
        if _straddles(starts, ours, theirs, depth) and _straddles(starts, theirs, ours, depth):
            for k in range(6):
                edges, face = (ours, theirs) if k < 3 else (theirs, ours)
                if pierces(arrays, edges[k % 3], edges[(k + 1) % 3], face):
                    near[count, 0], near[count, 1] = near[row, 0], near[row, 1]
                    count += 1
                    break
    return count


@kernel
def keep_pinned(triangles: Triangles, dynamic_weights: Floats, near: IndexTable) -> int:
    """Move the pairs that have a partly pinned triangle to the front, and count them.

    Contact cannot stop a pin, so these can come to intersect even in a safe step.
    """
    count = 0
    for row in range(len(near)):
        is_pinned = False
        for side in range(2):
            a, b, c = triangles[near[row, side]]
            weights = (dynamic_weights[a], dynamic_weights[b], dynamic_weights[c])
            is_pinned |= min(weights) == 0.0 and max(weights) > 0.0
        near[count, 0], near[count, 1] = near[row, 0], near[row, 1]
        count += is_pinned
    return count
