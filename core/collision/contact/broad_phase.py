"""The broad phase: two BVHs are walked together, for the pairs of triangles that may come close."""

from typing import NamedTuple

import numpy as np

from ...arrays import CountTable, IndexTable
from ...geometry.bvh import Bvh, triangles_of
from ...jit import always_inline, kernel
from ...threads import parallel_for
from .aabb import PathAabb, are_apart, extent_sum, load_aabb
from .meshes import MeshArrays
from .self_culling import are_smoothly_joined

NOWHERE, AT_PINS, EVERYWHERE = range(3)  # Where a search looks for intersections.

_STACK_SIZE = 256  # Pairs of BVH nodes. A walk keeps at most three for each level, and its roots.
MAX_PAIRS = 2**23  # About a gigabyte.
_INITIAL_CAPACITY = 2**18  # Pairs of triangles. Pages that are never written cost nothing.
_MIN_PARALLEL_TRIANGLES = 4096  # From this size, threads divide a codimensional self-search.

# The pairs of BVH nodes from which a walk starts: the two roots, or all those three levels below.
_ROOTS = np.ones((1, 2), np.int64)
_SUBTREES = np.array([(a, b) for b in range(8, 16) for a in range(8, b + 1)], np.int64)


class Query(NamedTuple):
    first: Bvh
    second: Bvh
    gap: float  # The gap that the new pairs get, in metres.
    distance: float  # Pairs that stay further apart than this are left out.
    is_codim_self: bool = False  # Whether both BVHs are that of one codimensional mesh.
    is_partial: bool = False  # Whether to leave out the pairs of which neither triangle is dirty.
    intersections: int = EVERYWHERE
    # The mask of the pairings that have a narrower gap and a shorter distance, and those two.
    minor: int = 0
    minor_gap: float = 0.0
    minor_distance: float = 0.0


def near_triangles(arrays: MeshArrays, query: Query) -> IndexTable:
    def walk(start: int, stop: int) -> IndexTable:
        stack = np.empty((_STACK_SIZE, 2), np.int64)
        found = np.empty((_INITIAL_CAPACITY, 2), np.int32)
        while (count := _walk_bvhs(arrays, query, roots[start:stop], stack, found)) >= len(found):
            found = np.empty((checked(count + 1, 4 * MAX_PAIRS), 2), np.int32)
        return found[:count]

    size = query.first.triangle_count
    roots = _SUBTREES if query.is_codim_self and size >= _MIN_PARALLEL_TRIANGLES else _ROOTS
    return np.concatenate(parallel_for(walk, len(roots), weight=4.0 * size / len(roots)))


def checked(count: int, limit: int) -> int:
    if count > limit:
        raise OverflowError
    return count


@always_inline
def _are_all_apart(
    arrays: MeshArrays, bvh: Bvh, leaf: int, aabb: PathAabb, distance: float
) -> bool:
    (start, stop), is_apart = triangles_of(bvh, leaf), True
    for triangle in range(start, stop):
        is_apart &= are_apart(load_aabb(arrays.triangle_aabbs, triangle), aabb, distance)
    return is_apart


@kernel
def _walk_bvhs(
    arrays: MeshArrays, query: Query, roots: CountTable, stack: CountTable, found: IndexTable
) -> int:
    """Fill `found` with the pairs of triangles whose AABBs come within the query's distance.

    Returns their number. They are all there only if that is less than the length of `found`.
    """
    first, second, distance = query.first, query.second, query.distance
    for row in range(len(roots)):
        stack[len(roots) - 1 - row, 0], stack[len(roots) - 1 - row, 1] = roots[row]
    depth, count, is_dirty = len(roots), 0, arrays.dirty_triangles
    while depth > 0:
        depth -= 1
        a, b = stack[depth, 0], stack[depth, 1]
        at_a, at_b = first.first_node + a, second.first_node + b
        if query.is_partial and not (arrays.dirty_bvh_nodes[at_a] or arrays.dirty_bvh_nodes[at_b]):
            continue
        aabb_a, aabb_b = load_aabb(arrays.bvh_aabbs, at_a), load_aabb(arrays.bvh_aabbs, at_b)
        if are_apart(aabb_a, aabb_b, distance):
            continue
        if query.is_codim_self and are_smoothly_joined(
            arrays.normal_bounds, arrays.patch_neighbours, at_a, at_b
        ):
            continue
        is_leaf_a, is_leaf_b = a >= first.leaf_count, b >= second.leaf_count
        if is_leaf_b and not is_leaf_a and _are_all_apart(arrays, second, b, aabb_a, distance):
            continue  # A leaf of a room has several walls, and its own AABB holds all the room.
        if is_leaf_a and is_leaf_b:
            (start_a, stop_a), (start_b, stop_b) = triangles_of(first, a), triangles_of(second, b)
            for i in range(start_a, stop_a):
                aabb = load_aabb(arrays.triangle_aabbs, i)
                if are_apart(aabb, aabb_b, distance):
                    continue
                for j in range(i + 1 if at_a == at_b else start_b, stop_b):
                    row = min(count, len(found) - 1)  # It is always written, to spare a branch.
                    found[row, 0], found[row, 1] = i, j
                    is_apart = are_apart(aabb, load_aabb(arrays.triangle_aabbs, j), distance)
                    count += (is_dirty[i] | is_dirty[j] | (not query.is_partial)) > is_apart
        elif at_a == at_b:
            for k in range(3):
                stack[depth + k, 0], stack[depth + k, 1] = 2 * a + (k >> 1), 2 * a + (k > 0)
            depth += 3
        elif query.is_codim_self:  # Both descend, since patches know only their own level.
            for k in range(4):
                stack[depth + k, 0], stack[depth + k, 1] = 2 * a + (k >> 1), 2 * b + (k & 1)
            depth += 4
        else:
            descends_a = is_leaf_b or (not is_leaf_a and extent_sum(aabb_a) > extent_sum(aabb_b))
            for k in range(2):
                stack[depth + k, 0] = 2 * a + k if descends_a else a
                stack[depth + k, 1] = b if descends_a else 2 * b + k
            depth += 2
    return count
