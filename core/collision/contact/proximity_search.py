"""The proximity search: the pairs of two meshes, or of one, that may come close during a step.

The broad phase walks two BVHs together, and the narrow phase tests the 6 vertex-triangle and 9
edge-edge pairings of each pair of triangles. Both reject two things only if one plane separates
them at both ends of their paths. Unlike swept AABBs, that finds no extra pairs when both move fast
together.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, CountTable, Flags, Floats, IndexTable, Indices, Triangles
from ...geometry.bvh import Bvh, triangles_of
from ...geometry.closest import Corners, intersect_triangle
from ...jit import always_inline, inline, kernel
from ...numerics.lanes import Row, lowest_bit, row_dot, row_sqrt
from ...numerics.vectors import ZERO, Vec, cross, dot, load, store, sub, unit
from ...threads import parallel_for
from .aabb import ROUNDING, are_apart, extent_sum, load_aabb, point_aabb
from .meshes import FLAT_COSINE, REFINED, RING_SIZE, Embedding, MeshArrays
from .proximity_pairs import PAIR, Points4, ProximityPairs, closest, join, load_points4, separation
from .self_culling import are_smoothly_joined
from .separating_planes import (
    Rows3,
    clearances,
    coordinates_of,
    corner_masks,
    moving_corners,
    normal_of,
)

NOWHERE, AT_PINS, EVERYWHERE = range(3)  # Where a search looks for intersections.

_STACK_SIZE = 256  # Pairs of BVH nodes. A walk keeps at most three for each level, and its roots.
_MAX_GAP_AT_REST = 0.5  # Within one mesh, a pair's gap is at most this times its distance at rest.
_MIN_DEPTH = 0.01  # In gaps. Triangles that intersect less deeply only touch.
_MAX_PAIRS = 2**23  # About a gigabyte.
_INITIAL_CAPACITY = 2**18  # Pairs of triangles. Pages that are never written cost nothing.
# A pair needs one point with this dynamic weight. Pushing points that are mostly pinned would
# fling the few free nodes that they have.
_MIN_DYNAMIC_WEIGHT = 0.3
_HASH_FACTOR = 0x2545F4914F6CDD1D  # Any large odd number mixes the bits of a key.
_MIN_PARALLEL_TRIANGLES = 4096  # From this size, threads divide a codimensional self-search.

# The pairs of BVH nodes from which a walk starts: the two roots, or all those three levels below.
_ROOTS = np.ones((1, 2), np.int64)
_SUBTREES = np.array([(a, b) for b in range(8, 16) for a in range(8, b + 1)], np.int64)

# The 15 pairings of two triangles with the corners 0 to 2 and 3 to 5. A row has the four corners,
# the split, and the bits of `owned_features` that it needs, with the second triangle's on top.
_PAIRINGS = np.array(
    [(k, 3, 4, 5, 1, 1 << k) for k in range(3)]
    + [(3 + k, 0, 1, 2, 1, 64 << k) for k in range(3)]
    + [
        (j, (j + 1) % 3, 3 + k, 3 + (k + 1) % 3, 2, 8 << j | 512 << k)
        for j in range(3)
        for k in range(3)
    ]
)


def _pairings_with(needs: Array, bits: int) -> Array:
    """A table from each mask of so many bits to the pairings whose needs it meets, a bit each."""
    is_met = np.arange(1 << bits)[:, None] & needs == needs
    return (is_met << np.arange(len(needs))).sum(axis=1)


def _corner_mask(pairing: Array) -> int:
    """A corner mask has bit 3 a + b for corner a of the first triangle with b of the second."""
    return sum(1 << 3 * a + b - 3 for a in pairing[:4] for b in pairing[:4] if a < 3 <= b)


# Tables that give a mask of pairings: those whose features the two triangles own, those all of
# whose pairs of corners are in a corner mask, and those any of whose pairs of corners is.
_OWNED = _pairings_with(_PAIRINGS[:, 5], 12)
_WITH_ALL = _pairings_with(np.array([_corner_mask(pairing) for pairing in _PAIRINGS]), 9)
_WITH_ANY = ~_WITH_ALL[::-1]


# Masks of pairings: the second triangle's vertices on the first's face, and two edges.
ON_FIRST_FACE, EDGE_EDGE = 0b111 << 3, 0b111111111 << 6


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


def search(
    arrays: MeshArrays, embedding: Embedding, query: Query
) -> tuple[ProximityPairs, IndexTable]:
    """The proximity pairs, and the (n, 2) pairs of triangles that intersect at the step's start.

    Raises OverflowError if there are too many.
    """
    if not len(candidates := _broad_phase(arrays, query)):
        return np.empty(0, PAIR), candidates

    def narrow_phase(start: int, stop: int) -> tuple[ProximityPairs, IndexTable]:
        own = candidates[start:stop]
        pairs = np.empty(min(2 * len(own) + 1024, _MAX_PAIRS), PAIR)
        while (count := _find_pairs(arrays, embedding, query, own, pairs)) > len(pairs):
            pairs = np.empty(_checked(count, _MAX_PAIRS), PAIR)
        if query.intersections == NOWHERE:
            own = own[:0]
        elif query.intersections == AT_PINS:
            own = own[: _keep_pinned(arrays.triangles, embedding.dynamic_weights, own)]
        return pairs[:count], own[: _keep_intersecting(arrays, own, _MIN_DEPTH * query.gap)]

    pairs, intersections = zip(
        *parallel_for(narrow_phase, len(candidates), weight=3.0), strict=True
    )
    return join(pairs), np.concatenate(intersections)


def merged(old: ProximityPairs, new: ProximityPairs, is_dirty: Flags | None) -> ProximityPairs:
    """The pairs after a search. Those that were found again keep their forces, for the warm start.

    is_dirty: for each triangle, if the search was partial. The old pairs that it skipped stay.
    """
    if not len(old):
        return new
    table = np.full(4 << len(old).bit_length(), -1, np.int32)
    pairs = np.empty(len(old) + len(new), PAIR)
    flags = np.empty(0, bool) if is_dirty is None else is_dirty
    return pairs[: _merge(old, new, flags, table, pairs)]


def renumbered(pairs: ProximityPairs, points: Array, triangles: Array) -> ProximityPairs:
    """The pairs in another set of meshes. points, triangles: the new index of each."""
    pairs, (first, second) = pairs.copy(), np.divmod(pairs["key"] >> 4, 1 << 28)
    pairs["key"] = (triangles[first] << 28 | triangles[second]) << 4 | pairs["key"] & 15
    pairs["points"] = points[pairs["points"]]
    return pairs


def intersecting_triangles(arrays: MeshArrays, query: Query, depth: float) -> IndexTable:
    """The (n, 2) pairs of triangles that reach further than `depth` through each other."""
    candidates = _broad_phase(arrays, query)
    return candidates[: _keep_intersecting(arrays, candidates, depth)]


def _broad_phase(arrays: MeshArrays, query: Query) -> IndexTable:
    def walk(start: int, stop: int) -> IndexTable:
        stack = np.empty((_STACK_SIZE, 2), np.int64)
        found = np.empty((_INITIAL_CAPACITY, 2), np.int32)
        while (count := _walk_bvhs(arrays, query, roots[start:stop], stack, found)) >= len(found):
            found = np.empty((_checked(count + 1, 4 * _MAX_PAIRS), 2), np.int32)
        return found[:count]

    size = query.first.triangle_count
    roots = _SUBTREES if query.is_codim_self and size >= _MIN_PARALLEL_TRIANGLES else _ROOTS
    return np.concatenate(parallel_for(walk, len(roots), weight=4.0 * size / len(roots)))


def _checked(count: int, limit: int) -> int:
    if count > limit:
        raise OverflowError
    return count


@inline
def load_triangle(positions: Array, triangle: Array) -> Corners:
    return load(positions[triangle[0]]), load(positions[triangle[1]]), load(positions[triangle[2]])


@inline
def _move_as_one(node_rings: Array, a: int, b: int) -> bool:
    """Whether two `nearest_nodes` are neighbours, so that contact cannot part what they carry."""
    if a < 0 or b < 0:
        return a == REFINED or b == REFINED
    found = 0
    for k in range(RING_SIZE):
        found += node_rings[a, k] == b
    return found > 0


@inline
def _are_one_patch(arrays: MeshArrays, a: int, b: int) -> bool:
    """Whether two BVH nodes make a flat patch a few elements wide, which cannot fold on itself."""
    nodes, normals = arrays.patch_nodes, arrays.patch_normals
    is_flat = dot(load(normals[a]), load(normals[b])) > FLAT_COSINE
    is_refined = min(nodes[a], nodes[b]) == REFINED
    return (is_flat or is_refined) and _move_as_one(arrays.node_rings, nodes[a], nodes[b])


@kernel
def _walk_bvhs(
    arrays: MeshArrays, query: Query, roots: CountTable, stack: CountTable, found: IndexTable
) -> int:
    """Fill `found` with the pairs of triangles whose AABBs come within the query's distance.

    Returns their number. They are all there only if that is less than the length of `found`.
    """
    first, second, distance = query.first, query.second, query.distance
    is_solid_self = first.first_node == second.first_node and not query.is_codim_self
    for row in range(len(roots)):
        stack[len(roots) - 1 - row, 0], stack[len(roots) - 1 - row, 1] = roots[row]
    depth, count, is_dirty, nearest = len(roots), 0, arrays.dirty_triangles, arrays.nearest_nodes
    while depth > 0:
        depth -= 1
        a, b = stack[depth, 0], stack[depth, 1]
        at_a, at_b = first.first_node + a, second.first_node + b
        if query.is_partial and not (arrays.dirty_bvh_nodes[at_a] or arrays.dirty_bvh_nodes[at_b]):
            continue
        aabb_a, aabb_b = load_aabb(arrays.bvh_aabbs, at_a), load_aabb(arrays.bvh_aabbs, at_b)
        if are_apart(aabb_a, aabb_b, distance):
            continue
        if query.is_codim_self:
            if are_smoothly_joined(arrays.normal_bounds, arrays.patch_neighbours, at_a, at_b):
                continue
        elif is_solid_self and _are_one_patch(arrays, at_a, at_b):
            continue
        is_leaf_a, is_leaf_b = a >= first.leaf_count, b >= second.leaf_count
        if is_leaf_a and is_leaf_b:
            (start_a, stop_a), (start_b, stop_b) = triangles_of(first, a), triangles_of(second, b)
            for i in range(start_a, stop_a):
                aabb = load_aabb(arrays.triangle_aabbs, i)
                if are_apart(aabb, aabb_b, distance):
                    continue
                for j in range(i + 1 if at_a == at_b else start_b, stop_b):
                    if is_solid_self and _move_as_one(arrays.node_rings, nearest[i], nearest[j]):
                        continue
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


@inline
def _project(positions: Array, triangle: Array, axis: Vec) -> Vec:
    a, b, c = load_triangle(positions, triangle)
    return dot(a, axis), dot(b, axis), dot(c, axis)


@always_inline
def _within_aabbs(arrays: MeshArrays, i: int, j: int, query: Query) -> int:
    """The mask of the pairings of two triangles that their AABBs do not rule out."""
    ours, theirs = load_aabb(arrays.triangle_aabbs, i), load_aabb(arrays.triangle_aabbs, j)
    far, paths = query.minor * are_apart(ours, theirs, query.minor_distance), arrays.searched_rows
    for k in range(3):
        far |= are_apart(point_aabb(paths, arrays.triangles[i, k]), theirs, query.distance) << k
        far |= are_apart(point_aabb(paths, arrays.triangles[j, k]), ours, query.distance) << 3 + k
    return ~far


@always_inline
def _separated(ours: Rows3, theirs: Rows3, axis: Row, query: Query, rounding: Row) -> int:
    """The mask of the pairings that stay beyond their distances along an axis, all the step."""
    rows = clearances(ours, theirs, axis)
    above, below = corner_masks(rows, rounding + query.distance)
    separated = _WITH_ALL[above] | _WITH_ALL[below]
    above, below = corner_masks(rows, rounding + query.minor_distance)
    return separated | (_WITH_ALL[above] | _WITH_ALL[below]) & query.minor


@always_inline
def _unseparated(paths: Array, ours: Array, theirs: Array, query: Query, left: int) -> int:
    """Three axes reject most of the pairings `left`: the two normals, and the centroids' line."""
    first, second = moving_corners(paths, ours), moving_corners(paths, theirs)
    origin, (a, b, c), (d, e, f) = first[0], first, second
    rounding = row_sqrt(row_dot(origin, origin)) * ROUNDING
    own, other = coordinates_of(first, origin), coordinates_of(second, origin)
    left &= ~_separated(own, other, normal_of(first), query, rounding)
    if left:
        left &= ~_separated(own, other, normal_of(second), query, rounding)
    if left:
        left &= ~_separated(own, other, (a - d) + (b - e) + (c - f), query, rounding)
    return left


@inline
def _stays_beyond(first: Points4, last: Points4, split: int, normal: Vec, distance: float) -> bool:
    """Whether a pair that starts beyond a distance stays so. See separating_planes.py."""
    if separation(last, split, normal) > distance:
        return True
    final, turned, _ = closest(last, split)
    if final <= distance:
        return False
    return separation(last, split, normal) + separation(first, split, turned) > 2.0 * distance


@inline
def _welded_mask(weld_ids: Array, ours: Array, theirs: Array) -> int:
    """The corner mask of the corners that two triangles have in common."""
    bits = 0
    for k in range(9):
        bits |= (weld_ids[ours[k // 3]] == weld_ids[theirs[k % 3]]) << k
    return bits


@kernel
def _find_pairs(
    arrays: MeshArrays, embedding: Embedding, query: Query, near: IndexTable, pairs: ProximityPairs
) -> int:
    """Fill `pairs` from the pairs of triangles `near`.

    Returns their number if they fit with one to spare, and else the capacity that they need.
    """
    count, starts, ends = 0, arrays.searched[0], arrays.searched[1]
    for row in range(len(near)):
        i, j = np.int64(near[row, 0]), np.int64(near[row, 1])
        ours, theirs = arrays.triangles[i], arrays.triangles[j]
        left = _OWNED[arrays.owned_features[i] | arrays.owned_features[j] << 6]  # Pairings to test.
        left &= ~(7 * (theirs[1] == theirs[2]) | 56 * (ours[1] == ours[2]))  # A rod has no face.
        if query.is_codim_self:
            left &= ~_WITH_ANY[_welded_mask(arrays.weld_ids, ours, theirs)]
        left &= _within_aabbs(arrays, i, j, query)
        if left == 0:
            continue
        left = _unseparated(arrays.searched_rows, ours, theirs, query, left)
        while left:
            pairing, left = lowest_bit(left), left & left - 1
            pair, split, weight = pairs[min(count, len(pairs) - 1)], _PAIRINGS[pairing, 4], 0.0
            for k in range(4):
                corner = _PAIRINGS[pairing, k]
                pair.points[k] = ours[corner] if corner < 3 else theirs[corner - 3]
                weight = max(weight, embedding.dynamic_weights[pair.points[k]])
            if weight < _MIN_DYNAMIC_WEIGHT:
                continue
            first, is_minor = load_points4(starts, pair.points), query.minor >> pairing & 1
            before, normal, _ = closest(first, split)
            distance = query.minor_distance if is_minor else query.distance
            if before > distance and _stays_beyond(
                first, load_points4(ends, pair.points), split, normal, distance
            ):
                continue
            pair.key, pair.split = (i << 28 | j) << 4 | pairing, split
            pair.gap = query.minor_gap if is_minor else query.gap
            pair.is_active = pair.is_unsafe = False
            store(pair.normal, normal)
            store(pair.force, ZERO)
            count += 1
    return count + (count >= len(pairs))


@inline
def _slot_of(key: int, table: Array, pairs: ProximityPairs) -> int:
    """Where a key is, or would go, in a hash table of the pairs' indices with linear probing."""
    slot = (key * _HASH_FACTOR >> 32) & (len(table) - 1)
    while table[slot] >= 0 and pairs[table[slot]].key != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _merge(
    old: ProximityPairs, new: ProximityPairs, is_dirty: Flags, table: Indices, pairs: ProximityPairs
) -> int:
    count = 0
    for index in range(len(old)):
        key, force = old[index].key, load(old[index].force)
        if len(is_dirty) and not (is_dirty[key >> 32] or is_dirty[key >> 4 & (1 << 28) - 1]):
            pairs[count] = old[index]
            count += 1
        elif old[index].is_active and dot(force, force) > 0.0:
            table[_slot_of(key, table, old)] = index
    for row in range(len(new)):
        known = table[_slot_of(new[row].key, table, old)]
        pairs[count + row] = new[row]
        if known >= 0:
            pairs[count + row].is_active = True
            store(pairs[count + row].force, load(old[known].force))
    return count + len(new)


@kernel
def fit_rest_gaps(pairs: ProximityPairs, arrays: MeshArrays, touching: float, keep: Flags) -> None:
    """Narrow the gaps within one mesh, so that what is modelled close together may stay so.

    `keep` is cleared for the pairs that are within `touching` gaps at rest, which never collide.
    """
    for index in range(len(pairs)):
        pair = pairs[index]
        distance = closest(load_points4(arrays.rest, pair.points), pair.split)[0]
        keep[index] = distance > touching * pair.gap
        pair.gap = min(pair.gap, _MAX_GAP_AT_REST * distance)


@inline
def _straddles(positions: Array, triangle: Array, other: Array, depth: float) -> bool:
    """Whether a triangle reaches over `depth` to both sides of the other's plane."""
    if other[1] == other[2]:  # A rod has no plane, and two rods never intersect.
        return triangle[1] != triangle[2]
    a, b, c = load_triangle(positions, other)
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
        intersect_triangle(load(positions[a]), load(positions[b]), load_triangle(positions, face))
        >= 0.0
    )


@kernel
def _keep_intersecting(arrays: MeshArrays, near: IndexTable, depth: float) -> int:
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
def _keep_pinned(triangles: Triangles, dynamic_weights: Floats, near: IndexTable) -> int:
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
