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

    def __init__(self, node_count: int) -> None:
        self.count = min(1 << max(node_count // MIN_PART_NODES, 1).bit_length() - 1, MAX_PARTS)
        self.starts: Indices = (np.arange(self.count + 1) * node_count // self.count).astype(
            np.int32
        )
        self.part_of: Indices = np.repeat(
            np.arange(self.count, dtype=np.int32), np.diff(self.starts)
        )
        self.part_of += self.count == 1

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
