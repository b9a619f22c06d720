"""Culling the self-collision search of a sheet by bounds on its normals.

A patch is the triangles under one BVH node. Two small patches that are joined, and whose normals
all lie near one direction, cannot intersect: a fold between them would have to turn some triangle
over. That spares a smooth sheet most of its search. A patch's bounds include the normals of all
triangles that touch it, because a pleat may lie between two patches.

The idea is that of Volino and Magnenat-Thalmann, "Efficient self-collision detection on smoothly
discretized surface animations using geometrical shape regularity", 1994.
"""

import numpy as np

from ...arrays import Array, Flags, IndexTable, Points, Triangles
from ...geometry.bvh import Bvh, triangles_of
from ...geometry.normals import unit_rows
from ...jit import inline, kernel
from ...numerics.graphs import components, lists_of, neighbours_in, padded
from ...numerics.lanes import (
    Lanes,
    halves_of,
    load_row,
    row_dot,
    row_min,
    row_sqrt,
    store_row,
    vector_of,
    zero_row,
)
from ...numerics.vectors import add, dot, norm, sub
from .separating_planes import moving_corners, normal_of

MAX_PATCH_NEIGHBOURS = 12  # That are listed for a patch. Any further ones are merely not culled.
# In triangles. A larger patch could be a flat band that curls round in its plane and hits itself.
_MAX_PATCH_SIZE = 128
_REFLEX_ANGLE = 1.05 * np.pi  # Radians. A boundary vertex with a wider fan of faces is a notch.
# Between any normal and the middle of the bounds. Zero would do if the mesh did not drift between
# searches.
_MIN_COSINE = 0.4


def find_patch_neighbours(bvh: Bvh, triangles: Triangles, neighbours: IndexTable) -> None:
    """For each small, connected patch, list those on its BVH level that have a vertex in common."""
    own = triangles[bvh.first_triangle :][: bvh.triangle_count].astype(np.int64)
    width = bvh.leaf_count
    while width and len(own) <= _MAX_PATCH_SIZE * width:
        owners = np.repeat(np.arange(width), np.diff(np.arange(width + 1) * len(own) // width))
        keys, corners = np.unique(own * width + owners[:, None], return_inverse=True)
        corners, (vertices, patches) = corners.reshape(-1, 3), np.divmod(keys, width)
        pieces = components(len(keys), corners[:, :2].ravel(), corners[:, 1:].ravel())
        piece_counts = np.bincount(patches[np.unique(pieces, return_index=True)[1]], None, width)
        is_connected = piece_counts[patches] == 1
        vertices, patches = vertices[is_connected], patches[is_connected]
        links = [patches * width + patches]
        for offset in range(1, 6):  # The keys are sorted, so a vertex's patches are consecutive.
            is_common = vertices[offset:] == vertices[:-offset]
            a, b = patches[offset:][is_common], patches[:-offset][is_common]
            links += [a * width + b, b * width + a]
        tails, heads = np.divmod(np.unique(np.concatenate(links)), width)
        if len(tails):
            first = bvh.first_node + width
            lists = lists_of(width, tails, first + heads)
            neighbours[first : first + width] = padded(lists, MAX_PATCH_NEIGHBOURS, -1)
        width //= 2


def notches(points: Points, triangles: Triangles) -> Flags:
    """For each point, whether the boundary turns inwards there.

    A flat sheet can slide over itself at a notch, so no patch that has one is culled.
    """
    sides = unit_rows(points[np.roll(triangles, 1, axis=1)] - points[triangles])
    angles = np.arccos(np.clip(-(sides * np.roll(sides, -1, axis=1)).sum(axis=2), -1.0, 1.0))
    corners, count = triangles.ravel(), len(points)
    on_border = np.diff(neighbours_in(count, triangles).starts) != np.bincount(corners, None, count)
    return on_border & (np.bincount(corners, angles.ravel(), count) > _REFLEX_ANGLE)


@kernel
def refit_normal_bounds(
    bvh: Bvh,
    paths: Lanes,
    triangles: Triangles,
    is_notch: Flags,
    is_dirty: Flags,
    scratch: Lanes,
    bounds: Lanes,
) -> None:
    """Update the AABB of the unit normals, at both ends of the step, of each dirty BVH node.

    An AABB is two rows: its low corner, and its high corner negated. `scratch` takes the points'.
    """
    own = triangles[bvh.first_triangle : bvh.first_triangle + bvh.triangle_count]
    for corners in own:
        for point in corners:
            initial = zero_row() + (1.0 - 2.0 * is_notch[point])  # Empty, or at a notch full.
            store_row(scratch, 2 * point, initial)
            store_row(scratch, 2 * point + 1, initial)
    for corners in own:
        area = normal_of(moving_corners(paths, corners))
        first, last = halves_of(area / row_sqrt(row_dot(area, area) + 1e-37))
        low, high = row_min(first, last), row_min(-first, -last)
        for point in corners:
            store_row(scratch, 2 * point, row_min(load_row(scratch, 2 * point), low))
            store_row(scratch, 2 * point + 1, row_min(load_row(scratch, 2 * point + 1), high))
    for node in range(2 * bvh.leaf_count - 1, 0, -1):
        for side in range(2 * is_dirty[bvh.first_node + node]):
            if node < bvh.leaf_count:
                child = 2 * (bvh.first_node + 2 * node) + side
                row = row_min(load_row(bounds, child), load_row(bounds, child + 2))
            else:
                row, (start, stop) = zero_row() + 1.0, triangles_of(bvh, node)
                for corners in triangles[start:stop]:
                    for point in corners:
                        row = row_min(row, load_row(scratch, 2 * point + side))
            store_row(bounds, 2 * (bvh.first_node + node) + side, row)


@inline
def are_smoothly_joined(bounds: Array, neighbours: Array, a: int, b: int) -> bool:
    """Whether the patches under the BVH nodes a and b can be culled."""
    found = 0
    for k in range(MAX_PATCH_NEIGHBOURS):
        found += neighbours[a, k] == b
    if found == 0:
        return False
    low = vector_of(row_min(load_row(bounds, 2 * a), load_row(bounds, 2 * b)))
    high = vector_of(-row_min(load_row(bounds, 2 * a + 1), load_row(bounds, 2 * b + 1)))
    x, y, z = middle = add(low, high)
    least = dot(middle, middle) - dot(sub(high, low), (abs(x), abs(y), abs(z)))
    return least > 2.0 * _MIN_COSINE * norm(middle)
