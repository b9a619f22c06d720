"""Dividing the nodes into parts, which threads take through a substep side by side.

A part is a range of nodes. An element or a constraint whose nodes are all in one part belongs to
it. The others are cut, and one thread takes those by itself. The number of parts depends only on
the number of nodes, so the number of threads cannot change a result.
"""

import numpy as np

from ....arrays import Array, Indices
from ....numerics.graphs import Lists, lists_of
from .constants import MAX_PARTS, MIN_PART_NODES
from .strain_limit import STRAIN_LIMIT


class Partition:
    """Part i has the nodes from `starts[i]` on. With only one part, everything counts as cut."""

    def __init__(self, own_count: int, node_count: int) -> None:
        """Later nodes than `own_count` are other systems'. They are cut, and in the last range."""
        self.count = min(1 << max(own_count // MIN_PART_NODES, 1).bit_length() - 1, MAX_PARTS)
        starts = np.arange(self.count) * own_count // self.count
        self.starts: Indices = np.append(starts, node_count).astype(np.int32)
        self.part_of: Indices = np.full(node_count, self.count, np.int32)
        if self.count > 1:
            self.part_of[:own_count] = starts.searchsorted(np.arange(own_count), "right") - 1

    def lists_of(self, elements: Array) -> Lists:
        """The indices of each part's elements, and lastly of those that are cut."""
        if self.count == 1 or not len(elements):
            return self.lists_by(np.full(len(elements), self.count))
        part_of, nodes = self.part_of.copy(), elements["nodes"].reshape(len(elements), -1)
        if elements.dtype == STRAIN_LIMIT:  # The edges at a seam must be swept with its stitches.
            part_of[nodes[elements["rest_length"] == 0.0]] = self.count
        parts = part_of[nodes.T]
        return self.lists_by(np.where((parts == parts[0]).all(axis=0), parts[0], self.count))

    def lists_by(self, parts: Array) -> Lists:
        """The same, from each one's part, which is `count` if it is cut."""
        return lists_of(self.count + 1, parts.astype(np.uint8), np.arange(len(parts)))
