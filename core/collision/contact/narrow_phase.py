"""The narrow phase: the proximity pairs among the 15 pairings of each two near triangles.

Cheap tests come first. Each is a pass without branches, which clears bits in a mask of pairings and
drops the triangles that have none left. The processor can then overlap many pairs of triangles.
"""

import numpy as np

from ...arrays import Array, IndexTable
from ...jit import always_inline, inline, kernel, signed, unsigned
from ...numerics.lanes import Row, lowest_bit, row_dot, row_sqrt
from ...numerics.vectors import ZERO, Vec, store
from .aabb import ROUNDING, are_apart, load_aabb, point_aabb
from .broad_phase import Query
from .meshes import Embedding, MeshArrays
from .proximity_pairs import Points4, ProximityPairs, closest, load_points4, separation
from .separating_planes import clearances, coordinates_of, corner_masks, moving_corners, normal_of

# A pair needs one point with this dynamic weight. Pushing points that are mostly pinned would
# fling the few free nodes that they have.
_MIN_DYNAMIC_WEIGHT = 0.3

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
    return (is_met << np.arange(len(needs))).sum(axis=1, dtype=np.int16)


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


@kernel
def sift(arrays: MeshArrays, query: Query, near: IndexTable, kept: IndexTable) -> int:
    """Fill `kept` with two triangles and a mask of their pairings in each row. Returns how many."""
    count = 0
    for row in range(len(near)):
        i, j = unsigned(near[row, 0]), unsigned(near[row, 1])
        ours, theirs = arrays.triangles[i], arrays.triangles[j]
        left = _OWNED[unsigned(arrays.owned_features[i] | arrays.owned_features[j] << 6)]
        left &= ~(7 * (theirs[1] == theirs[2]) | 56 * (ours[1] == ours[2]))  # A rod has no face.
        if query.is_codim_self:
            left &= ~_WITH_ANY[unsigned(_welded_mask(arrays.weld_ids, ours, theirs))]
        left &= _within_aabbs(arrays, i, j, query)
        kept[count, 0], kept[count, 1], kept[count, 2] = i, j, left
        count += left != 0
    for axis in range(3):
        rows, count = count, 0
        for row in range(rows):
            i, j, left = unsigned(kept[row, 0]), unsigned(kept[row, 1]), kept[row, 2]
            left &= ~_separated(
                arrays.searched_rows, arrays.triangles[i], arrays.triangles[j], axis, query
            )
            kept[count, 0], kept[count, 1], kept[count, 2] = i, j, left
            count += left != 0
    return count


@always_inline
def _welded_mask(weld_ids: Array, ours: Array, theirs: Array) -> int:
    """The corner mask of the corners that two triangles have in common."""
    d, e, f = (
        weld_ids[unsigned(theirs[0])],
        weld_ids[unsigned(theirs[1])],
        weld_ids[unsigned(theirs[2])],
    )
    bits = 0
    for k in range(3):
        own = weld_ids[unsigned(ours[k])]
        bits |= ((own == d) | (own == e) << 1 | (own == f) << 2) << 3 * k
    return bits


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
def _separated(paths: Array, ours: Array, theirs: Array, axis: int, query: Query) -> int:
    """The mask of the pairings that stay beyond their distances along an axis, all the step.

    axis: 0 and 1 for the two normals, and 2 for the line between the centroids.
    """
    first, second = moving_corners(paths, ours), moving_corners(paths, theirs)
    origin, (a, b, c), (d, e, f) = first[0], first, second
    direction = (a - d) + (b - e) + (c - f) if axis == 2 else normal_of(second if axis else first)
    rows = clearances(coordinates_of(first, origin), coordinates_of(second, origin), direction)
    rounding = row_sqrt(row_dot(origin, origin)) * ROUNDING
    minor = query.minor & _beyond(rows, rounding + query.minor_distance)
    return minor | _beyond(rows, rounding + query.distance)


@always_inline
def _beyond(rows: tuple[Row, Row, Row], distance: Row) -> int:
    above, below = corner_masks(rows, distance)
    return _WITH_ALL[unsigned(above)] | _WITH_ALL[unsigned(below)]


@inline
def _stays_beyond(first: Points4, last: Points4, split: int, normal: Vec, distance: float) -> bool:
    """Whether a pair that starts beyond a distance stays so. See separating_planes.py."""
    if separation(last, split, normal) > distance:
        return True
    final, turned, _ = closest(last, split)
    if final <= distance:
        return False
    return separation(last, split, normal) + separation(first, split, turned) > 2.0 * distance


@kernel
def find_pairs(
    arrays: MeshArrays, embedding: Embedding, query: Query, kept: IndexTable, pairs: ProximityPairs
) -> int:
    """Fill `pairs` from the result of `sift`.

    Returns their number if they fit with one to spare, and else the capacity that they need.
    """
    count, starts, ends = 0, arrays.searched[0], arrays.searched[1]
    for row in range(len(kept)):
        i, j, left = signed(kept[row, 0]), signed(kept[row, 1]), signed(kept[row, 2])
        ours, theirs = arrays.triangles[i], arrays.triangles[j]
        while left:
            pairing, left = lowest_bit(left), left & left - 1
            pair, split, weight = pairs[min(count, len(pairs) - 1)], _PAIRINGS[pairing, 4], 0.0
            for k in range(4):
                corner = _PAIRINGS[pairing, k]
                pair.points[k] = ours[corner] if corner < 3 else theirs[corner - 3]
                weight = max(weight, embedding.dynamic_weights[pair.points[k]])
            if weight < _MIN_DYNAMIC_WEIGHT:
                continue
            first, last = load_points4(starts, pair.points), load_points4(ends, pair.points)
            is_minor, (before, normal, _) = query.minor >> pairing & 1, closest(first, split)
            distance = query.minor_distance if is_minor else query.distance
            if before > distance and _stays_beyond(first, last, split, normal, distance):
                continue
            pair.key, pair.split = (i << 28 | j) << 4 | pairing, split
            pair.gap = query.minor_gap if is_minor else query.gap
            pair.is_active = pair.is_unsafe = pair.is_known = False
            store(pair.normal, normal)
            store(pair.force, ZERO)
            count += 1
    return count + (count >= len(pairs))
