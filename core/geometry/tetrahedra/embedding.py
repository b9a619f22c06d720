"""Embedding a mesh's vertices in the tetrahedra that carry them, by barycentric weights."""

from itertools import product

import numpy as np

from ...arrays import Array, Floats, Indices, Points, Table, Tetrahedra, Triangles
from ...jit import kernel
from ...numerics.graphs import Lists, cells_around, connected_parts, is_among
from ...numerics.vectors import load, solve, sub
from .shape import edges_of

# A piece that carries no more than this of a surface makes no seam in it.
_MIN_SEAM_FRACTION = 0.05
# A point has gone astray if its negative weights sum to this much more than a neighbour's.
_MAX_OUTSIDE = 0.3
# Offsets to the voxels within three steps, nearest first.
_NEARBY = np.array(sorted(product(range(-3, 4), repeat=3), key=lambda step: np.dot(step, step)))


def nodes_near(node_at: Array, points: Points, nodes: Points) -> Indices:
    """For each point, the core node whose star covers the nearest filled voxel.

    Coordinates are in voxels. `stars.py` explains cores and stars.
    """
    voxels = np.clip(points.astype(int), 3, np.array(node_at.shape) - 4)
    found = np.full(len(points), -1, np.int32)
    left = np.arange(len(points))
    for step in _NEARBY:
        found[left] = node_at[tuple((voxels[left] + step).T)]
        if not len(left := left[found[left] < 0]):
            break
    for some in np.array_split(left, len(left) // 64 + 1):  # Those left have no face.
        found[some] = ((points[some, None] - nodes) ** 2).sum(axis=2).argmin(axis=1)
    return found


def _coverage(starts: Indices, triangles: Triangles, piece_of: Indices) -> tuple[Array, Array]:
    """Each point's connected surface, and the fraction of it that the point's piece carries."""
    parts = connected_parts(len(starts), triangles)
    keys = parts.astype(np.int64) << 32 | piece_of[starts]
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return parts, sizes[groups] / np.bincount(parts)[parts]


def seams_of(starts: Indices, triangles: Triangles, piece_of: Indices) -> Triangles:
    """The triangles that span two pieces, each of which carries much of their surface."""
    pieces, (_, fractions) = piece_of[starts[triangles]], _coverage(starts, triangles, piece_of)
    is_major = fractions[triangles].min(axis=1) > _MIN_SEAM_FRACTION
    return triangles[(np.ptp(pieces, axis=1) > 0) & is_major]


def on_one_piece(starts: Indices, triangles: Triangles, piece_of: Indices) -> Indices:
    """Start nodes that put each connected surface on the piece that carries most of it.

    A surface that two separate pieces carried would be torn apart.
    """
    parts, fractions = _coverage(starts, triangles, piece_of)
    winners, order = np.empty(parts.max() + 1, int), np.argsort(fractions, kind="stable")
    winners[parts[order]] = piece_of[starts[order]]
    starts = np.where(piece_of[starts] == winners[parts], starts, np.int32(-1))
    tails, heads = triangles[:, [0, 1, 2] * 2].ravel(), triangles[:, [1, 2, 0, 2, 0, 1]].ravel()
    while (front := (starts[tails] < 0) & (starts[heads] >= 0)).any():
        starts[tails[front]] = starts[heads[front]]
    return starts


def embed(
    nodes: Points, tetrahedra: Tetrahedra, points: Points, triangles: Triangles, starts: Indices
) -> tuple[Tetrahedra, Table]:
    """Each point's four nodes and their weights, by a walk from its node in `starts`.

    A walk that starts across a gap, as between a leg and a belly, ends far outside an element of
    the wrong part. Such a point walks again from where each of its neighbours has ended.
    """
    around = cells_around(len(nodes), tetrahedra)

    def walk(points: Points, starts: Indices) -> tuple[Indices, Table, Floats]:
        found, weights = np.empty(len(points), np.int32), np.empty((len(points), 4))
        _walk(nodes, tetrahedra, around, points, starts, found, weights)
        return found, weights, -weights.clip(max=0.0).sum(axis=1)

    found, weights, outside = walk(points, starts)
    tails, heads = triangles[:, [0, 1, 2] * 2].ravel(), triangles[:, [1, 2, 0, 2, 0, 1]].ravel()
    has_moved = np.ones(len(points), bool)
    while (is_due := has_moved[heads] & (outside[tails] > outside[heads] + _MAX_OUTSIDE)).any():
        own, other = tails[is_due], heads[is_due]
        trial = walk(points[own], tetrahedra[found[other], weights[other].argmax(axis=1)])
        better = np.flatnonzero(trial[2] < 0.99 * outside[own])
        better = better[np.argsort(trial[2][better], kind="stable")]
        better = better[np.unique(own[better], return_index=True)[1]]
        found[own[better]], weights[own[better]], outside[own[better]] = (e[better] for e in trial)
        has_moved = is_among(len(points), own[better])
    return tetrahedra[found], weights


@kernel
def _walk(
    nodes: Points,
    tetrahedra: Tetrahedra,
    around: Lists,
    points: Points,
    starts: Indices,
    found: Indices,
    weights: Table,
) -> None:
    for index in range(len(points)):
        point, least = load(points[index]), np.inf
        best, searched = around.items[around.starts[starts[index]]], -1
        while best != searched and least > 0.0:
            searched = best
            for node in tetrahedra[searched]:
                for entry in range(around.starts[node], around.starts[node + 1]):
                    corners = tetrahedra[around.items[entry]]
                    u, v, w = solve(edges_of(nodes, corners), sub(point, load(nodes[corners[0]])))
                    first = 1.0 - u - v - w
                    outside = -(min(first, 0.0) + min(u, 0.0) + min(v, 0.0) + min(w, 0.0))
                    if outside < least:
                        best, least = around.items[entry], outside
                        weights[index, 0], weights[index, 1] = first, u
                        weights[index, 2], weights[index, 3] = v, w
        found[index] = best
