"""Sorting a rig into islands, which are the sets of chains that can feel each other.

An island's bones, segments and pairs are consecutive, and refer to each other from its own start.
Each island takes its own substeps, so a chain that meets no other is solved as if it were alone.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Counts, CountTable, Indices
from ...numerics.graphs import components
from .lattice import Lattice
from .segments import KINEMATIC


class Islands(NamedTuple):
    order: Counts  # The rig's bones, island after island.
    places: Counts  # For each of the rig's bones, its index within its island.
    # (islands + 1, 3): where each island's bones, segments and pairs begin, and the last ones end.
    starts: CountTable
    lattice: Lattice


def find_islands(parents: Indices, lattice: Lattice) -> Islands:
    """Limbs join no islands. Each island gets its own copy of those that it meets."""
    segments, pairs = lattice
    chains = np.cumsum(parents < 0) - 1
    first = segments["bones"][pairs["first"]]
    others = segments["bones"][pairs["second"], 1]
    joins = np.vstack([first, np.column_stack([first[:, 0], others])[others != KINEMATIC]])
    labels = components(chains[-1] + 1, *chains[joins].T)[chains].astype(np.int64)
    bounds = np.arange(labels.max() + 2)

    order = np.argsort(labels, kind="stable")
    bone_starts = np.searchsorted(labels[order], bounds)
    places = np.argsort(order) - bone_starts[labels]

    islands = labels[first[:, 0]]
    keys = islands * len(segments) + np.stack([pairs["first"], pairs["second"]])
    used = np.unique(keys)
    segment_starts = np.searchsorted(used, bounds * len(segments))
    segments, pairs = segments[used % len(segments)], pairs.copy()
    segments["bones"] = np.append(places, KINEMATIC)[segments["bones"]]
    pairs["first"], pairs["second"] = np.searchsorted(used, keys) - segment_starts[islands]

    by_island = np.lexsort([pairs["kind"], islands])
    pair_starts = np.searchsorted(islands[by_island], bounds)
    starts = np.column_stack([bone_starts, segment_starts, pair_starts]).astype(np.int64)
    return Islands(order, places, starts, Lattice(segments, pairs[by_island]))
