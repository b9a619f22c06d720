"""What holds hair apart from its roots: pins to the animation, and ties between strands."""

import numpy as np

from ....arrays import Array, Flags, Indices
from ....model.hair import Hair
from ..constants import KINEMATIC_PIN_WEIGHT
from .constants import LINKS_PER_TIED_NODE, MIN_GROUPED_PIN_WEIGHT
from .guides import Groom, Guides, strands_of


class Holds:
    """The pins and the ties of a groom's points. A root has neither.

    pins: (points,), the weights. is_pinned: whether each follows the animation exactly.
    ties: (points,), the tie that holds each, counted from 1, or 0. A tie holds each of its strands
        at one point, which is the middle of those that have its number.
    """

    def __init__(self, hair: Hair) -> None:
        self._starts, self._strands = hair.starts, strands_of(hair.starts)
        self.pins, numbers = hair.paint("pin_attribute", 0.0), hair.paint("tie_attribute", 0.0)
        self.pins[hair.starts[:-1]] = numbers[hair.starts[:-1]] = 0.0
        self.is_pinned = self.pins >= KINEMATIC_PIN_WEIGHT
        rows = np.flatnonzero(numbers >= 0.5)
        ties = np.unique(np.floor(numbers[rows] + 0.5), return_inverse=True)[1] + 1
        order = np.argsort(keys := ties * len(hair.starts) + self._strands[rows], kind="stable")
        _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        middles = order[firsts + counts // 2]
        self.ties = np.zeros(len(numbers), int)
        self.ties[rows[middles]] = ties[middles]

    def groups(self) -> Array:
        """For each strand, a number that it shares with the strands that are held as it is."""
        pins = np.maximum.reduceat(self.pins, self._starts[:-1])
        firmness = np.digitize(pins, (MIN_GROUPED_PIN_WEIGHT, KINEMATIC_PIN_WEIGHT))
        last, count = np.maximum.reduceat(self.ties, self._starts[:-1]), self.ties.max() + 1
        first = np.minimum.reduceat(np.where(self.ties, self.ties, count), self._starts[:-1])
        return np.unique(3 * (first * count + last) + firmness, return_inverse=True)[1]

    def marks(self) -> Flags:
        """The points at which strands may bend sharply: ties, and the ends of pinned stretches."""
        is_fixed = self.is_pinned.copy()
        is_fixed[self._starts[:-1]] = True
        is_inner = np.roll(is_fixed, 1) & np.roll(is_fixed, -1)
        return (self.ties > 0) | (self.is_pinned & ~is_inner)

    def links(self, guides: Guides) -> Array:
        """(n, 2): the pairs of nodes that the ties keep from parting.

        Each node of a tie is linked to those that follow it by 1, m, m^2, ... places, in a cycle.
        So a few links lead from any node to any other, and no node bears all the others.
        """
        ties, nodes = self._tied_nodes(guides)
        _, firsts, counts = np.unique(ties, return_index=True, return_counts=True)
        firsts, counts = np.repeat(firsts, counts), np.repeat(counts, counts)
        powers = np.arange(LINKS_PER_TIED_NODE)[:, None] / LINKS_PER_TIED_NODE
        strides = (counts**powers).round().astype(int)
        others = nodes[firsts + (np.arange(len(nodes)) - firsts + strides) % counts]
        pairs = np.stack([np.minimum(nodes, others), np.maximum(nodes, others)], axis=-1)
        return np.unique(pairs[nodes != others], axis=0)

    def leaders(self, groom: Groom, guides: Guides) -> Indices:
        """For each tied point, the node of its nearest guide in the same tie. The rest have -1."""
        leaders, rows = np.full(len(self.ties), -1, np.int32), np.flatnonzero(self.ties)
        (ties, nodes), (count, width) = self._tied_nodes(guides), guides.knots.shape
        keys = ties * count + nodes // width
        wanted = self.ties[rows] * count + groom.nearest[self._strands[rows], 0]
        is_found = np.isin(wanted, keys)
        leaders[rows[is_found]] = nodes[keys.searchsorted(wanted[is_found])]
        return leaders

    def _tied_nodes(self, guides: Guides) -> tuple[Array, Array]:
        """The tie and the node of each tied point of a guide, sorted by tie and then by node."""
        is_tied = self.ties[guides.rows] > 0
        ties, nodes = self.ties[guides.rows][is_tied], guides.nodes[is_tied]
        order = np.lexsort((nodes, ties))
        return ties[order], nodes[order]
