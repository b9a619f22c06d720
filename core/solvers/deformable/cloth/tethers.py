"""Tethers: the long-range attachments of Kim, Chentanez and Müller (2012).

    |x - p| <= r d

    x, p  a free node, and the pin that is nearest to it along the edges
    d     the length of that path at rest
    r     the ratio to which an edge may stretch

The strain limits of the path's edges imply this, so it changes no converged result. But they pass a
load on by one edge at a time, and yield under a wearer who is a thousand times the cloth's weight.
"""

import numpy as np

from ....arrays import Flags, IndexTable, Points
from ..explicit.constants import TETHER_CONTRACTION_RATE
from ..explicit.strain_limit import StrainLimits, strain_limits


def build_tethers(rest: Points, edges: IndexTable, is_pin: Flags, max_ratio: float) -> StrainLimits:
    """One for each free node that edges join to a pin. The paths are found by Bellman-Ford."""
    tails, heads = np.concatenate([edges, edges[:, ::-1]]).T
    lengths = np.linalg.norm(rest[tails] - rest[heads], axis=1)
    distances, pins = np.where(is_pin, 0.0, np.inf), np.arange(len(rest))
    while (is_shorter := (offers := distances[tails] + lengths) < distances[heads]).any():
        np.minimum.at(distances, heads[is_shorter], offers[is_shorter])
        is_best = is_shorter & (offers == distances[heads])
        pins[heads[is_best]] = pins[tails[is_best]]
    nodes = np.flatnonzero(~is_pin & np.isfinite(distances))
    tethers = strain_limits(np.column_stack([nodes, pins[nodes]]), distances[nodes], max_ratio)
    tethers["max_speed"] = TETHER_CONTRACTION_RATE * tethers["rest_length"]
    return tethers
