"""Tethers for the nodes that a joint, a rope or a stitch holds (Kim, Chentanez and Müller 2012).

    |x - p| <= d

    x  a held node
    p  its anchor, which is a pin, or another held node that has ballast
    d  the length of the shortest path between them, stretched to the strain limit

The limits of the edges yield by F dt² / m, and their nodes weigh a gram or less. A tether passes
them by. Its path may also cut across faces, since a staircase of edges cannot be pulled straight.

A load swings, or hangs between several pins, so one anchor is too few. As in a Yao graph, the
directions round a node are divided into cones, and it has the nearest anchor in each. It has the
farthest too, since that is the end of a row of pins, which bears a load that swings away from it.
"""

from collections.abc import Iterator

import numpy as np

from ....arrays import Array, Flags, Floats, IndexTable, Indices, Points, Table
from ....jit import inline, kernel
from ....numerics.vectors import ZERO, load, sub, unit
from ..assembly import Assembly
from .constants import CLOSED_STITCH_LENGTH, TETHER_CONES, TETHER_CONTRACTION_RATE
from .strain_limit import STRAIN_LIMIT, StrainLimits

_CONES_PER_AXIS = 2 * TETHER_CONES + 1


class LoadTethers:
    """A node keeps its tethers when it is let go, since they then do nothing."""

    def __init__(self, node_count: int) -> None:
        self.is_held, self._has_ballast = np.zeros((2, node_count), bool)
        self._tethers: StrainLimits = np.empty(0, STRAIN_LIMIT)
        self._built_for = [0, 0, 0]

    def hold(self, nodes: Array, ballasts: Floats | float = 0.0) -> None:
        self.is_held[nodes] = True
        self._has_ballast[nodes] |= ballasts > 0.0

    def take_over(self, other: "LoadTethers", nodes: Array) -> None:
        """nodes: where the other's are here."""
        self.is_held[nodes] |= other.is_held
        self._has_ballast[nodes] |= other._has_ballast

    def added_to(self, limits: StrainLimits, assembly: Assembly) -> StrainLimits:
        """The limits of all edges and seams, and then the tethers."""
        if not self.is_held.any():
            return limits
        is_closed = limits["max_length"] < CLOSED_STITCH_LENGTH  # A seam then shortens paths.
        counts = [int(each.sum()) for each in (self.is_held, self._has_ballast, is_closed)]
        if counts != self._built_for:
            nodes = np.flatnonzero(self.is_held).astype(np.int32)
            graph = np.concatenate([limits, *_shortcuts(assembly)])
            # They are taken apart, or a light load would hide the pins behind it.
            anchors = (self._has_ballast, assembly.is_kinematic)
            parts = [_build(graph, assembly.state.positions, nodes, each) for each in anchors]
            self._tethers, self._built_for = np.concatenate(parts), counts
        return np.concatenate([limits, self._tethers])


def _shortcuts(assembly: Assembly) -> Iterator[StrainLimits]:
    for index, body in assembly.explicit.items():
        shortcuts = body.shortcuts()
        shortcuts["nodes"] += np.uint32(assembly.nodes[index].start)
        yield shortcuts


def _build(limits: StrainLimits, points: Points, nodes: Indices, is_anchor: Flags) -> StrainLimits:
    """They have no rest length, so that they do not count as strain."""
    lengths = np.full((len(nodes), 2 * _CONES_PER_AXIS**3), np.inf)
    anchors = np.zeros(lengths.shape, np.int32)
    _find_anchors(limits, points, nodes, is_anchor, np.empty(len(points)), anchors, lengths)
    lengths[:, 1::2][anchors[:, 1::2] == anchors[:, ::2]] = np.inf
    found = np.nonzero(np.isfinite(lengths))
    tethers: StrainLimits = np.zeros(len(found[0]), STRAIN_LIMIT)
    tethers["nodes"] = np.column_stack([nodes[found[0]], anchors[found]])
    tethers["max_length"] = lengths[found]
    tethers["max_speed"] = TETHER_CONTRACTION_RATE * lengths[found]
    return tethers


@kernel
def _find_anchors(
    limits: StrainLimits,
    points: Points,
    nodes: Indices,
    is_anchor: Flags,
    distances: Floats,
    anchors: IndexTable,
    lengths: Table,
) -> None:
    """Fill two columns of anchors for each cone, and their paths' lengths. distances: scratch."""
    for row, node in enumerate(nodes):
        _shortest_paths(limits, node, distances)
        for other in range(len(points)):
            if is_anchor[other] and other != node and distances[other] < np.inf:
                cone = 0
                for part in unit(sub(load(points[other]), load(points[node])), ZERO):
                    cone = cone * _CONES_PER_AXIS + int((part + 1.0) * TETHER_CONES + 0.5)
                near, far, distance = 2 * cone, 2 * cone + 1, distances[other]
                if distance > lengths[row, far] or lengths[row, far] == np.inf:
                    anchors[row, far], lengths[row, far] = other, distance
                if distance < lengths[row, near]:
                    anchors[row, near], lengths[row, near] = other, distance


@inline
def _shortest_paths(limits: StrainLimits, source: int, distances: Floats) -> None:
    """Bellman-Ford, in sweeps that go forward and backward by turns."""
    distances[:] = np.inf
    distances[source], is_forward, has_changed = 0.0, True, True
    while has_changed:
        has_changed = False
        for index in range(len(limits)):
            limit = limits[index if is_forward else len(limits) - 1 - index]
            a, b = limit.nodes
            offer = min(distances[a], distances[b]) + limit.max_length
            if offer < max(distances[a], distances[b]):
                distances[a if distances[a] > distances[b] else b], has_changed = offer, True
        is_forward = not is_forward
