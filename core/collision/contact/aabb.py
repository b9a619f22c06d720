"""AABBs at both ends of a step, for each triangle and each BVH node.

A `PathAabb` is two wide rows: the low corners at the start and at the end of the step, and then
the high corners, negated. The union of two is therefore the minimum of each row. The corners are
rounded outwards to single precision.
"""

from ...arrays import Array, Flags, Triangles
from ...geometry.bvh import Bvh, triangles_of
from ...jit import inline, kernel
from ...numerics.lanes import (
    Lanes,
    LaneTable,
    Row,
    halves_of,
    load_wide_row,
    mask_above,
    row_min,
    store_row,
    vector_of,
)
from .separating_planes import moving_corners

PathAabb = tuple[Row, Row]
ROUNDING = 2.4e-7  # Twice the relative spacing of single-precision numbers.


@inline
def load_aabb(aabbs: Array, index: int) -> PathAabb:
    return load_wide_row(aabbs, 2 * index), load_wide_row(aabbs, 2 * index + 1)


@inline
def point_aabb(paths: Array, point: int) -> PathAabb:
    path = load_wide_row(paths, point)
    return _rounded_down(path), _rounded_down(-path)


@inline
def are_apart(a: PathAabb, b: PathAabb, distance: float) -> bool:
    """Whether, along some axis, one box is over `distance` beyond the other at both ends."""
    above, below = mask_above(a[0] + b[1], distance), mask_above(b[0] + a[1], distance)
    return (above & above >> 4 | below & below >> 4) != 0


@inline
def extent_sum(aabb: PathAabb) -> float:
    """The sum of the box's three sides at the start of the step."""
    x, y, z = vector_of(halves_of(aabb[0] + aabb[1])[0])
    return -(x + y + z)


@inline
def _rounded_down(row: Row) -> Row:
    return row + row_min(row, -row) * ROUNDING


@kernel
def refit_aabbs(
    bvh: Bvh,
    paths: Lanes,
    triangles: Triangles,
    is_dirty: Flags,
    triangle_aabbs: LaneTable,
    bvh_aabbs: LaneTable,
) -> None:
    """Update, from the leaves up, the BVH nodes that `is_dirty` marks and their triangles."""
    for node in range(2 * bvh.leaf_count - 1, 0, -1):
        if not is_dirty[bvh.first_node + node]:
            continue
        children, start, stop = bvh_aabbs, bvh.first_node + 2 * node, bvh.first_node + 2 * node + 2
        if node >= bvh.leaf_count:
            children, (start, stop) = triangle_aabbs, triangles_of(bvh, node)
            for triangle in range(start, stop):
                a, b, c = moving_corners(paths, triangles[triangle])
                store_row(children, 2 * triangle, _rounded_down(row_min(row_min(a, b), c)))
                store_row(children, 2 * triangle + 1, _rounded_down(row_min(row_min(-a, -b), -c)))
        for k in range(2):
            row = load_wide_row(children, 2 * start + k)
            for index in range(start + 1, stop):
                row = row_min(row, load_wide_row(children, 2 * index + k))
            store_row(bvh_aabbs, 2 * (bvh.first_node + node) + k, row)
