"""Choosing the guide strands that are simulated, and placing their nodes."""

from typing import NamedTuple

import numpy as np

from ....arrays import Array, Flags, Floats, IndexTable, Indices, Points, Table
from ....geometry.weld import diagonal
from ....jit import kernel
from .constants import (
    GUIDES_PER_STRAND,
    MAX_KNOT_SHIFT,
    MIN_GUIDE_LENGTH,
    MIN_STEADY_LENGTH,
    OTHER_GROUP_DISTANCE,
)


class Groom(NamedTuple):
    """All the strands at rest, and how they are bound to the guides."""

    points: Points
    starts: Indices  # Of each strand in `points`, and then the end of the last.
    fractions: Floats  # How far along its strand each point is, from 0 to 1.
    nearest: IndexTable  # (strands, GUIDES_PER_STRAND): each strand's guides, the nearest first.
    weights: Table  # Of those, in inverse proportion to their squared distances.


def strands_of(starts: Indices) -> Array:
    """For each point, the index of its strand."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def choose_guides(
    points: Points, starts: Indices, max_count: int, groups: Array | int = 0
) -> tuple[Groom, Indices]:
    """The groom, and the strands that are its guides, by farthest-point sampling.

    Distance is measured between roots and between tips, because the strands on the two sides of a
    parting have their roots in common. Strands with different numbers in `groups` count as far
    apart, so each group gets guides, and follows only those.
    """
    counts = np.diff(starts)
    arcs = np.cumsum(np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1))
    arcs -= np.repeat(arcs[starts[:-1]], counts)
    lengths = arcs[starts[1:] - 1]
    fractions = arcs / np.repeat(np.maximum(lengths, 1e-300), counts)
    ends = np.hstack([points[starts[:-1]], points[starts[1:] - 1]])
    nearest = np.zeros((len(ends), GUIDES_PER_STRAND), np.int32)
    squares, guides = np.full(nearest.shape, np.inf), np.empty(min(max_count, len(ends)), np.int32)
    labels, apart = np.full(len(ends), groups, np.int32), OTHER_GROUP_DISTANCE * diagonal(ends)
    count = _sample_farthest(ends, labels, apart, lengths, nearest, squares, guides)
    weights = np.maximum(squares[:, :1], 1e-30) / np.maximum(squares, 1e-30) if count else squares
    return Groom(points, starts, fractions, nearest, weights), guides[:count]


class Guides:
    """The strands that are simulated, each resampled to the same number of nodes.

    strands: (guides,), their indices in the groom.
    knots: (guides, nodes), how far along its strand each node is, from 0 to 1.
    rest: (guides, nodes, 3), the nodes' positions in the groom.
    paddings: (guides, segments), the length that each segment lacks for its direction to be steady.
        Where a strand folds or curls back within one segment, that segment's ends nearly meet.
    rows, nodes: the groom's points that belong to a guide, and the node that is nearest to each.
    """

    def __init__(self, groom: Groom, strands: Indices, segments: int, is_mark: Flags) -> None:
        """is_mark: the points on which a node should lie. The other nodes are spaced evenly."""
        owners, numbers = strands_of(groom.starts), np.full(len(groom.nearest), -1)
        numbers[strands] = np.arange(len(strands))
        self.strands, self.rows = strands, np.flatnonzero(numbers[owners] >= 0)
        places = groom.fractions[self.rows] * segments
        self.nodes = numbers[owners[self.rows]] * (segments + 1) + places.round().astype(int)

        # In segments: how far each node is from its even place. Roots and tips stay where they are.
        shifts = np.full((len(strands), segments + 1), np.nan)
        shifts.flat[self.nodes[is_mark[self.rows]]] = (places - places.round())[is_mark[self.rows]]
        shifts[:, [0, -1]] = 0.0
        known = np.flatnonzero(~np.isnan(shifts))
        shifts.flat[:] = np.interp(np.arange(shifts.size), known, shifts.flat[known])
        shifts = shifts.clip(-MAX_KNOT_SHIFT, MAX_KNOT_SHIFT)
        self.knots = (np.arange(segments + 1) + shifts) / segments
        # One rising coordinate runs along all the strands, with a gap after each.
        self._coordinates = groom.fractions + 2.0 * owners
        self.rest = np.stack(list(map(self.resampled, groom.points.T)), axis=-1)
        lengths = np.linalg.norm(np.diff(self.rest, axis=1), axis=2)
        self.paddings = (MIN_STEADY_LENGTH * lengths.max(axis=1, keepdims=True) - lengths).clip(0.0)

    def resampled(self, values: Array) -> Array:
        """(guides, nodes): a value of the groom's points, interpolated at the nodes."""
        return np.interp(2.0 * self.strands[:, None] + self.knots, self._coordinates, values)

    def greatest(self, values: Array) -> Array:
        """(guides, nodes): the greatest value of the points near each node. No peak is lost."""
        nearest = self.resampled(np.arange(len(values))).round().astype(int)
        np.maximum.at((found := values[nearest]).reshape(-1), self.nodes, values[self.rows])
        return found


@kernel
def _sample_farthest(
    ends: Table,
    groups: Indices,
    apart: float,
    lengths: Floats,
    nearest: IndexTable,
    squares: Table,
    guides: Indices,
) -> int:
    """Fill `guides`, starting from the longest strand. Returns how many distinct ones it found.

    It keeps each strand's `nearest` guides sorted, with their squared distances in `squares`.
    """
    chosen, longest = 0, 0.0
    for strand in range(len(ends)):
        if lengths[strand] > longest:
            chosen, longest = strand, lengths[strand]
    furthest = longest
    for guide in range(len(guides)):
        if furthest == 0.0:
            return guide
        guides[guide], own, group, furthest = chosen, ends[chosen], groups[chosen], 0.0
        for strand in range(len(ends)):
            square, rank = apart * apart * (groups[strand] != group), GUIDES_PER_STRAND
            for axis in range(6):
                square += (ends[strand, axis] - own[axis]) ** 2
            while rank > 0 and square < squares[strand, rank - 1]:
                rank -= 1
                if rank + 1 < GUIDES_PER_STRAND:
                    squares[strand, rank + 1] = squares[strand, rank]
                    nearest[strand, rank + 1] = nearest[strand, rank]
                squares[strand, rank], nearest[strand, rank] = square, guide
            if squares[strand, 0] > furthest and lengths[strand] > MIN_GUIDE_LENGTH * longest:
                chosen, furthest = strand, squares[strand, 0]
    return len(guides)
