"""Thinning the stitches of a seam, so that the borders that it joins can be decimated alike."""

import numpy as np

from ..arrays import Flags, IndexTable, Indices, Points, Triangles
from ..jit import inline, kernel
from ..numerics.graphs import connected_parts
from ..numerics.vectors import load, norm, sub
from .borders import border_edges
from .normals import unit_rows


def spaced_seams(
    points: Points, triangles: Triangles, seams: IndexTable, spacing: float
) -> IndexTable:
    """Of (m, 2) pairs of vertices, those that are `spacing` apart at one end or the other.

    The ends and the corners of a seam are chosen first.
    """
    edges = border_edges(triangles)
    tails, heads = edges[np.isin(edges, seams).all(axis=1)].T
    # Along a straight seam, the directions to a vertex's sewn neighbours cancel.
    ways, pulls = unit_rows(points[heads] - points[tails]), np.zeros_like(points)
    np.add.at(pulls, np.append(tails, heads), np.vstack([ways, -ways]))
    is_straight = np.linalg.norm(pulls[seams], axis=2).max(axis=1) < 0.5
    seams, is_kept = seams[np.argsort(is_straight, kind="stable")], np.ones(len(seams), bool)
    _thin(points, connected_parts(len(points), triangles), seams, spacing, is_kept)
    return seams[is_kept]


@kernel
def _thin(
    points: Points, part_of: Indices, seams: IndexTable, spacing: float, is_kept: Flags
) -> None:
    """Seams are lines on a surface, so comparing all pairs is linear in the mesh's size."""
    for index in range(len(seams)):
        a, b = seams[index]
        for later in range(index + 1, len(seams) if is_kept[index] else 0):
            for end in range(2):
                c, d = seams[later, end], seams[later, 1 - end]
                if max(_gap(points, part_of, a, c), _gap(points, part_of, b, d)) < spacing:
                    is_kept[later] = False


@inline
def _gap(points: Points, part_of: Indices, a: int, b: int) -> float:
    return norm(sub(load(points[a]), load(points[b]))) if part_of[a] == part_of[b] else np.inf
