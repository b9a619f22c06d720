"""The borders of a welded mesh."""

import numpy as np

from ..arrays import Array, Triangles
from ..numerics.graphs import edge_keys


def border_edges(triangles: Triangles) -> Array:
    """The (m, 2) edges that have only one face."""
    tails, heads = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    keys, uses = np.unique(edge_keys(tails, heads), return_counts=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])[uses == 1]
