"""Where separate meshes share vertices."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, Indices, Points
from .weld import weld

_TOLERANCE = 1e-5  # Looser than within a mesh, since each has its own transform.
_COPY = 0.75  # A mesh that shares this much of itself is another's copy, or level of detail.


def shared_vertices(meshes: Sequence[Points]) -> list[tuple[Indices, Indices]]:
    """For each mesh, its vertices that another has too, and a label that those share.

    A copy of an earlier mesh shares none.
    """
    labels = weld(np.concatenate(meshes), _TOLERANCE)
    parts = np.split(labels, np.cumsum([len(mesh) for mesh in meshes])[:-1])
    users = np.zeros(len(labels), int)
    originals: dict[int, Array] = {}
    for index, part in enumerate(parts):
        own = np.unique(part)
        known = own[users[own] > 0]
        if not any(
            np.isin(known, other).sum() > _COPY * min(len(own), len(other))
            for other in originals.values()
        ):
            originals[index] = own
            users[own] += 1
    shared = (np.flatnonzero((users[p] > 1) & (i in originals)) for i, p in enumerate(parts))
    return [(own.astype(np.int32), part[own]) for own, part in zip(shared, parts, strict=True)]
