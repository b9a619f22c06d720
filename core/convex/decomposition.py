"""From a mesh to a few convex hulls that cover it."""

import heapq
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Points, Triangles
from ..errors import BakeError
from ..geometry.checks import checked_mesh
from ..geometry.enclosure import enclosure
from ..geometry.hull import Hull, without_slivers
from ..geometry.normals import area_vectors
from ..geometry.weld import diagonal, welded
from ..numerics.graphs import components
from ..settings.convex import DecomposeSettings, check_size
from ..steps import Steps, finished, within
from ..threads import side_by_side
from .features import Features
from .merge import merged
from .piece import ON_PLANE, Piece
from .search import best_plane, gain_of
from .solid import Solid

_SPARE = 1.4  # It cuts this many times the pieces that it may keep, and merges the rest.
_MOST_SHELLS = 48  # Smaller ones than these start out as one piece.
_FEW_PLANES = 200  # A mesh with no more is first tried along its own faces alone.
_EXACT = 10.0 * ON_PLANE


class Decomposition(NamedTuple):
    hulls: list[Hull]
    protrusion: float  # The furthest that a hull stands off the mesh, as a share of its diagonal.
    excess: float  # The share of the hulls' volume that is air.
    is_within_tolerance: bool


def decomposition(
    name: str, points: Points, triangles: Triangles, settings: DecomposeSettings
) -> Steps[Decomposition]:
    points, triangles = cleaned(name, points, triangles)
    middle, size = (points.min(axis=0) + points.max(axis=0)) / 2.0, diagonal(points)
    points = (points - middle) / size
    shells = components(len(points), triangles[:, :2].ravel(), triangles[:, 1:].ravel())
    triangles = _outward(points, triangles, shells[triangles[:, 0]])
    yield 0.02
    makers: list[Any] = [Solid, Features]
    solid, features = side_by_side(lambda make: make(points, triangles), makers)
    yield 0.1
    pieces = _first_pieces(solid, points, triangles, shells)
    most, tolerance = settings.max_pieces, max(settings.tolerance, _EXACT)

    results = []
    if features.plane_count <= _FEW_PLANES:
        cut = _along_faces(pieces, features, 3 * most)
        results.append((yield from within(0.1, 0.1, merged(cut, most, tolerance))))
    if not results or len(results[0]) > 2 or _rank(results[0], tolerance)[0]:
        cut = yield from _searched(pieces, features, most, tolerance)
        results.append((yield from within(0.8, 0.8, merged(cut, most, tolerance))))
    pieces = min(results, key=lambda each: _rank(each, tolerance))

    pieces.sort(key=lambda piece: -piece.bulk)
    hulls = side_by_side(lambda piece: enclosure(piece.points, settings.max_vertices), pieces)
    yield 0.95
    protrusion = max(side_by_side(solid.protrusion, hulls))
    excess = solid.air_in(hulls)
    return Decomposition(
        [Hull(hull.vertices * size + middle, hull.triangles) for hull in hulls],
        protrusion,
        excess,
        protrusion <= tolerance,
    )


def hulls_of(
    vertices: ArrayLike, triangles: ArrayLike, tolerance: float, most: int, most_vertices: int
) -> list[Hull]:
    points, corners = checked_mesh(vertices, triangles)
    try:
        settings = DecomposeSettings(tolerance, most, most_vertices)
        return finished(decomposition("mesh", points, corners.astype(np.int64), settings)).hulls
    except BakeError as error:
        raise ValueError(str(error)) from None


def cleaned(name: str, points: Array, triangles: Array) -> tuple[Points, Triangles]:
    """Welded, and without what no face uses."""
    check_size(name, len(triangles))
    used, corners = np.unique(triangles, return_inverse=True)
    points = np.asarray(points, np.float64)[used]
    if not np.isfinite(points).all():
        raise BakeError(name, "it has coordinates that are not numbers", "Delete those vertices")
    if len(points):
        _, chosen, triangles = welded(points, corners.reshape(-1, 3).astype(np.int32))
    if not len(triangles):
        raise BakeError(name, "it has no faces", "Fill some, or skin its edges")
    used, corners = np.unique(triangles, return_inverse=True)
    return points[chosen[used]], corners.reshape(-1, 3).astype(np.int32)


def _outward(points: Points, triangles: Triangles, shells: Array) -> Triangles:
    """A mesh that is inside out, or mirrored, is turned. One shell may be a void in another."""
    middles = np.array([np.bincount(shells, each) for each in points[triangles[:, 0]].T]).T
    arms = points[triangles[:, 0]] - (middles / np.maximum(np.bincount(shells), 1)[:, None])[shells]
    is_inverted = (area_vectors(points, triangles) * arms).sum() < 0.0
    return triangles[:, ::-1].copy() if is_inverted else triangles


def _first_pieces(solid: Solid, points: Points, triangles: Triangles, shells: Array) -> list[Piece]:
    """One for each loose part."""
    owners, sights = shells[triangles[:, 0]], solid.sights()
    areas = np.bincount(owners, np.linalg.norm(area_vectors(points, triangles), axis=1))
    ranks = np.minimum(np.argsort(np.argsort(-areas, kind="stable")), _MOST_SHELLS)
    pieces = []
    for rank in range(ranks.max() + 1):
        sources = np.flatnonzero(ranks[owners] == rank).astype(np.int32)
        used, corners = np.unique(triangles[sources], return_inverse=True)
        piece = Piece(solid, points[used], corners.reshape(-1, 3).astype(np.int32), sources, sights)
        if ranks.any():  # Only what its own hull holds is for it to cut.
            normals, heights = without_slivers(piece.hull).planes()
            for end in (slice(0, 3), slice(3, 6)):
                beyond = np.einsum("ni,fi->nf", piece.sights[:, end], normals[:64]) - heights[:64]
                piece.sights = piece.sights[beyond.max(axis=1) < 1e-3]
        pieces.append(piece)
    return pieces


def _along_faces(pieces: list[Piece], features: Features, most: int) -> list[Piece]:
    """Each by its largest inner face, as a carpenter would: the top comes off a table first."""
    done: list[Piece] = []
    waiting = list(pieces)
    while waiting and len(done) + len(waiting) < most:
        piece = waiting.pop(0)
        planes = features.faces_of(piece, 1) if piece.protrusion > _EXACT else np.empty((0, 4))
        halves = piece.cut(planes[0]) if len(planes) else [piece]
        (waiting if len(halves) > 1 else done).extend(halves)
    return done + waiting


def _searched(
    pieces: list[Piece], features: Features, most: int, tolerance: float
) -> Steps[list[Piece]]:
    """Cut the piece that gains most, until all fit or there are some to spare for merging."""
    done, ties, cuts = [], count(), 0
    waiting: list[tuple[float, int, Piece, list[Piece]]] = []
    wanted = 0 if most == 1 else max(round(_SPARE * most) + 1 - len(pieces), most // 2 + 1)

    def halves_of(piece: Piece) -> list[Piece]:
        is_cut = cuts < wanted and piece.protrusion > tolerance
        return piece.cut(best_plane(piece, features)) if is_cut else [piece]

    while True:
        for piece, halves in zip(pieces, side_by_side(halves_of, pieces), strict=True):
            if len(halves) == 1:
                done.append(piece)
            else:
                heapq.heappush(waiting, (-gain_of(piece, halves), next(ties), piece, halves))
        if not waiting or cuts >= wanted:
            return done + [piece for _, _, piece, _ in waiting]
        yield 0.1 + 0.7 * cuts / wanted
        pieces, cuts = heapq.heappop(waiting)[3], cuts + 1


def _rank(pieces: list[Piece], tolerance: float) -> tuple[bool, int, float]:
    """Within the tolerance, fewer is better. Past it, less bulk is."""
    misses = max(piece.protrusion for piece in pieces) > tolerance
    bulk = sum(piece.hull.volume for piece in pieces)
    return misses, 0 if misses else len(pieces), bulk
