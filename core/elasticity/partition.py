"""Dividing a mesh of tetrahedra into parts, which threads work on side by side.

A part has a range of the nodes, and the elements whose lowest node is in that range. Those elements
also touch nodes of later parts. So each part has a slot of its own for every node that it touches,
in which it sums their forces, and each node then adds up its few slots. The number of parts depends
only on the mesh, so the number of threads cannot change a result.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, IndexTable, Indices, Tetrahedra
from ..numerics.graphs import Lists, lists_of
from .constants import MAX_PARTS, MIN_PART_NODES

WIDTH = 8  # The elements in a batch.


class Partition(NamedTuple):
    """Each of the first four has where every part's range starts, and lastly where they end."""

    nodes: Indices
    batches: Indices
    slots: Indices
    runs: Indices
    slot_nodes: Indices  # The node of each slot.
    node_slots: Lists
    # A run is the nodes that a part has of one connected piece: its start, its stop and the piece.
    run_ranges: IndexTable


def partition_of(tetrahedra: Tetrahedra, piece_of: Indices) -> tuple[Partition, Array, Array]:
    """The mesh must be in the order of a `TetrahedralMesh`.

    Also returns, for each lane of each batch, its element and its four slots. The lanes that fill
    up a part's last batch have the element -1.
    """
    count = len(piece_of)
    parts = min(1 << max(count // MIN_PART_NODES, 1).bit_length() - 1, MAX_PARTS)
    nodes = np.arange(parts + 1) * count // parts
    owners = nodes.searchsorted(tetrahedra.min(axis=1), "right") - 1
    keys, slots = np.unique(owners[:, None] * count + tetrahedra, return_inverse=True)
    slot_parts, slot_nodes = np.divmod(keys, count)
    slot_starts = slot_parts.searchsorted(np.arange(parts + 1))

    firsts = owners.searchsorted(np.arange(parts + 1))
    batches = np.append(0, np.cumsum(-(-np.diff(firsts) // WIDTH)))
    lanes = WIDTH * batches[owners] + np.arange(len(owners)) - firsts[owners]
    elements = np.full(WIDTH * batches[-1], -1)
    lane_slots = np.repeat(slot_starts[:-1], WIDTH * np.diff(batches))[:, None].repeat(4, axis=1)
    elements[lanes], lane_slots[lanes] = np.arange(len(owners)), slots.reshape(-1, 4)

    cuts = np.union1d(nodes, np.flatnonzero(np.diff(piece_of)) + 1)
    runs = np.column_stack([cuts[:-1], cuts[1:], piece_of[cuts[:-1]]]).astype(np.int32)
    ranges = (nodes, batches, slot_starts, cuts.searchsorted(nodes), slot_nodes)
    a, b, c, d, e = (each.astype(np.int32) for each in ranges)
    node_slots = lists_of(count, slot_nodes, np.arange(len(keys)))
    return Partition(a, b, c, d, e, node_slots, runs), elements, lane_slots
