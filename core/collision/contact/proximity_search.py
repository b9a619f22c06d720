"""The proximity search: the pairs of two meshes, or of one, that may come close during a step.

The broad phase and the narrow phase both reject two things only if one plane separates them all
along their paths. Unlike swept AABBs, that finds no extra pairs when both move fast together.
"""

import numpy as np

from ...arrays import Array, Flags, IndexTable, Indices
from ...jit import inline, kernel
from ...numerics.vectors import ZERO, dot, load, store
from ...threads import parallel_for
from .broad_phase import AT_PINS, MAX_PAIRS, NOWHERE, Query, checked, near_triangles
from .intersections import keep_intersecting, keep_pinned
from .meshes import Embedding, MeshArrays
from .narrow_phase import find_pairs, sift
from .proximity_pairs import PAIR, ProximityPairs, closest, join, load_points4

MAX_GAP_AT_REST = 0.5  # Within one mesh, a pair's gap is at most this times its distance at rest.
_MIN_DEPTH = 0.01  # In gaps. Triangles that intersect less deeply only touch.
_HASH_FACTOR = 0x2545F4914F6CDD1D  # Any large odd number mixes the bits of a key.


def search(
    arrays: MeshArrays, embedding: Embedding, query: Query
) -> tuple[ProximityPairs, IndexTable]:
    """The proximity pairs, and the (n, 2) pairs of triangles that intersect at the step's start.

    Raises OverflowError if there are too many.
    """
    if not len(candidates := near_triangles(arrays, query)):
        return np.empty(0, PAIR), candidates

    def narrow_phase(start: int, stop: int) -> tuple[ProximityPairs, IndexTable]:
        own = candidates[start:stop]
        kept = np.empty((len(own), 3), np.int32)
        kept = kept[: sift(arrays, query, own, kept)]
        pairs = np.empty(min(3 * len(kept) + 1024, MAX_PAIRS), PAIR)
        while (count := find_pairs(arrays, embedding, query, kept, pairs)) > len(pairs):
            pairs = np.empty(checked(count, MAX_PAIRS), PAIR)
        if query.intersections == NOWHERE:
            own = own[:0]
        elif query.intersections == AT_PINS:
            own = own[: keep_pinned(arrays.triangles, embedding.dynamic_weights, own)]
        return pairs[:count], own[: keep_intersecting(arrays, own, _MIN_DEPTH * query.gap)]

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
        key = old[index].key
        if len(is_dirty) and not (is_dirty[key >> 32] or is_dirty[key >> 4 & (1 << 28) - 1]):
            pairs[count] = old[index]
            count += 1
        elif old[index].is_active or old[index].is_known:
            table[_slot_of(key, table, old)] = index
    for row in range(len(new)):
        known = table[_slot_of(new[row].key, table, old)]
        pairs[count + row] = new[row]
        if known >= 0:
            pair, force = pairs[count + row], load(old[known].force)
            pair.is_active = old[known].is_active and dot(force, force) > 0.0
            pair.is_known = old[known].is_known
            store(pair.force, force if pair.is_active else ZERO)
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
        pair.gap = min(pair.gap, MAX_GAP_AT_REST * distance)
