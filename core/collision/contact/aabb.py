"""AABBs at both ends of a step, for each triangle and each BVH node.

A `PathAabb` is four SIMD rows: the low corners at the start and at the end of the step, and then
the high corners, negated. The union of two is therefore the minimum of each row. The corners are
rounded outwards to single precision.
"""

from ...arrays import Flags, Triangles
from ...geometry.bvh import Bvh, triangles_of
from ...jit import inline, kernel
from ...numerics.lanes import (
    Lanes,
    LaneTable,
    Row,
    load_wide_row,
    mask_above,
    row_min,
    store_row,
    vector_of,
    where_above,
)
from .separating_planes import moving_corners

PathAabb = tuple[Row, Row, Row, Row]
ROUNDING = 2.4e-7  # Twice the relative spacing of single-precision numbers.


@inline
def are_apart(a: PathAabb, b: PathAabb, distance: float) -> bool:
    """Whether, along some axis, one box is over `distance` beyond the other at both ends."""
    above, below = row_min(a[0] + b[2], a[1] + b[3]), row_min(b[0] + a[2], b[1] + a[3])
    return mask_above(where_above(above, below, above, below), distance) != 0


@inline
def extent_sum(aabb: PathAabb) -> float:
    """The sum of the box's three sides at the start of the step."""
    x, y, z = vector_of(aabb[0] + aabb[2])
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
