"""A BVH of axis-aligned bounding boxes (AABBs) over moving triangles.

The tree is complete and implicit: node 1 is the root, node i has the children 2i and 2i + 1, and
the sorted triangles are divided evenly among the leaves. So it needs no pointers, and a query needs
no stack.

Each corner of an AABB is a Bezier curve through the bounds of its triangles' control points. Bezier
weights are positive, so at any instant of the frame the AABB bounds the triangles at that instant,
however far they travel.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, CountTable, PointCurves, Points, Table, Triangles
from ..jit import inline, kernel
from ..numerics.cubic import Weights, point_at
from ..numerics.vectors import Vec, add, cross, load, store, sub

# The most triangles in a leaf. Fewer make a deeper tree, and more make looser AABBs.
_LEAF_SIZE = 4
_LINE_MARGIN = 1.0 + 1e-6  # Without this, rounding could let a line through a corner miss the AABB.
# This is not a plain int, for which numba would compile each function that takes it a second time.
NO_TRIANGLE: Any = np.int64(-1)

Aabb = tuple[Vec, Vec]  # The low corner and the high corner.


class Bvh(NamedTuple):
    """Where one tree lies in the arrays of AABBs and of triangles, which may hold several trees."""

    first_node: int
    leaf_count: int
    first_triangle: int
    triangle_count: int


def leaves_for(triangle_count: int) -> int:
    """The number of leaves that so many triangles need. It is a power of two."""
    return 1 << ((triangle_count - 1) // _LEAF_SIZE).bit_length()


def sort_for_bvh(points: Points, triangles: Triangles) -> Triangles:
    return triangles[order_for_bvh(points, triangles)]


def order_for_bvh(points: Points, triangles: Triangles) -> Array:
    """The triangles' order in the leaves: each node is split at its longest axis's median."""
    order, keys = (
        np.tile(np.arange(len(triangles), dtype=np.int64), (2, 1)),
        np.empty((2, len(triangles))),
    )
    _split(
        points[triangles].sum(axis=1).astype(np.float64), leaves_for(len(triangles)), order, keys
    )
    return order[0]


@kernel
def _split(centres: Points, leaf_count: int, order: CountTable, keys: Table) -> None:
    """The second rows of `order` and `keys` are scratch."""
    count, width = len(centres), 1
    while width < leaf_count:
        for node in range(width):
            start, stop = node * count // width, (node + 1) * count // width
            aabb = (load(centres[order[0, start]]), load(centres[order[0, start]]))
            for index in order[0, start:stop]:
                aabb = union(aabb, (load(centres[index]), load(centres[index])))
            x, y, z = sub(aabb[1], aabb[0])
            axis = 0 if x >= max(y, z) else 1 + (z > y)
            for at in range(start, stop):
                keys[0, at] = centres[order[0, at], axis]
            _merge_sort(order, keys, start, stop)
        width *= 2


@inline
def _merge_sort(order: CountTable, keys: Table, start: int, stop: int) -> None:
    """A stable sort of a range of the first rows, by the keys."""
    width, row = 1, 0
    while width < stop - start or row:
        for first in range(start, stop, 2 * width):
            middle, last = min(first + width, stop), min(first + 2 * width, stop)
            left, right = first, middle
            for at in range(first, last):
                is_left = right == last or (left < middle and keys[row, left] <= keys[row, right])
                taken = left if is_left else right
                order[1 - row, at], keys[1 - row, at] = order[row, taken], keys[row, taken]
                left, right = left + is_left, right + (not is_left)
        width, row = 2 * width, 1 - row


@inline
def triangles_of(bvh: Bvh, leaf: int) -> tuple[int, int]:
    """The range of triangles in a leaf node."""
    index, first, count = leaf - bvh.leaf_count, bvh.first_triangle, bvh.triangle_count
    return first + index * count // bvh.leaf_count, first + (index + 1) * count // bvh.leaf_count


@kernel
def refit(bvh: Bvh, points: PointCurves, triangles: Triangles, aabbs: PointCurves) -> None:
    """Fit the AABBs to each control of the points' curves.

    aabbs: (controls, 2 * nodes, 3), the low and then the high corner of each node.
    """
    for control in range(len(points)):
        fit_aabbs(bvh, points[control], triangles, aabbs[control])


@inline
def fit_aabbs(bvh: Bvh, points: Points, triangles: Triangles, aabbs: Points) -> None:
    """Fit the AABBs to one set of points, from the leaves up."""
    own = aabbs[2 * bvh.first_node :]
    for node in range(2 * bvh.leaf_count - 1, 0, -1):
        if node < bvh.leaf_count:
            aabb = union(aabb_of(own, 2 * node), aabb_of(own, 2 * node + 1))
        else:
            start, stop = triangles_of(bvh, node)
            aabb = triangle_aabb(points, triangles[start])
            for triangle in range(start + 1, stop):
                aabb = union(aabb, triangle_aabb(points, triangles[triangle]))
        store(own[2 * node], aabb[0])
        store(own[2 * node + 1], aabb[1])


def bounds_of(points: Points) -> tuple[Array, Array]:
    """The low and the high corner of the points' AABB."""
    columns = np.ascontiguousarray(points.T)  # numpy reduces along rows ten times as fast.
    return columns.min(axis=1), columns.max(axis=1)


@inline
def aabb_of(aabbs: Array, node: int) -> Aabb:
    return load(aabbs[2 * node]), load(aabbs[2 * node + 1])


@inline
def triangle_aabb(points: Array, triangle: Array) -> Aabb:
    a, b, c = load(points[triangle[0]]), load(points[triangle[1]]), load(points[triangle[2]])
    return union(union((a, a), (b, b)), (c, c))


@inline
def union(a: Aabb, b: Aabb) -> Aabb:
    (ax, ay, az), (bx, by, bz) = a[0], b[0]
    low = (ax if ax < bx else bx, ay if ay < by else by, az if az < bz else bz)
    (ax, ay, az), (bx, by, bz) = a[1], b[1]
    return low, (ax if ax > bx else bx, ay if ay > by else by, az if az > bz else bz)


@inline
def aabb_around(a: Vec, b: Vec, margin: float) -> Aabb:
    """The AABB of two points, grown by a margin on every side."""
    return (
        (min(a[0], b[0]) - margin, min(a[1], b[1]) - margin, min(a[2], b[2]) - margin),
        (max(a[0], b[0]) + margin, max(a[1], b[1]) + margin, max(a[2], b[2]) + margin),
    )


@inline
def overlap(a: Aabb, b: Aabb) -> bool:
    apart = False
    for axis in range(3):
        apart |= a[0][axis] > b[1][axis] or b[0][axis] > a[1][axis]
    return not apart


@inline
def _line_hits(aabb: Aabb, line: tuple[Vec, Vec]) -> bool:
    """Whether the infinite line through two points meets the AABB, by separating axes."""
    x, y, z = along = sub(line[1], line[0])
    width, depth, height = sub(aabb[1], aabb[0])
    miss = cross(sub(add(aabb[0], aabb[1]), add(line[0], line[0])), along)
    x, y, z = _LINE_MARGIN * abs(x), _LINE_MARGIN * abs(y), _LINE_MARGIN * abs(z)
    return (
        (abs(miss[0]) <= depth * z + height * y)
        & (abs(miss[1]) <= height * x + width * z)
        & (abs(miss[2]) <= width * y + depth * x)
    )


@inline
def next_triangle(
    bvh: Bvh,
    aabbs: Array,
    when: Weights,
    aabb: Aabb,
    triangle: int,
    line: tuple[Vec, Vec] | None = None,
) -> int:
    """Iterate over the triangles whose leaves overlap an AABB, and also a line if one is given.

    Pass NO_TRIANGLE to start, and then the last result. NO_TRIANGLE comes back at the end.

    when: the instant of the frame, from `cubic.weights_at`.
    """
    if bvh.triangle_count == 0:  # Its nodes were never fitted.
        return NO_TRIANGLE
    node, line_search = 1, triangle == NO_TRIANGLE
    if not line_search:
        following = triangle - bvh.first_triangle + 1
        node = bvh.leaf_count + (following * bvh.leaf_count - 1) // bvh.triangle_count
        if triangle + 1 < triangles_of(bvh, node)[1]:
            return triangle + 1
    while True:
        if not line_search:
            while node & 1:  # Climb out of every subtree that is finished.
                node >>= 1
            if node == 0:
                return NO_TRIANGLE
            node += 1
        at = 2 * (bvh.first_node + node)
        bounds = (point_at(aabbs, at, when), point_at(aabbs, at + 1, when))
        line_search = overlap(aabb, bounds)
        if line is not None:
            line_search = line_search and _line_hits(bounds, line)
        if line_search:
            if node >= bvh.leaf_count:
                return triangles_of(bvh, node)[0]
            node *= 2
