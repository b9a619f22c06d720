"""Pressing apart the surfaces of solids that cross, where they stand.

It needs no history, so it cannot snag, and its work is bounded. An attempt has two parts:

1. The patches that are buried in a solid are flattened against each other (`buried.py`).
2. The triangles that still cross are pressed to the two sides of a plane (`pressing.py`).

A fold can be knotted so that this fails. Each later attempt flattens one more ring of faces round
it. In the end the surfaces go back until they meet (`closing.py`).
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, IndexTable, Points, Triangles
from ...geometry.areas import area_sums
from ...geometry.normals import unit_rows
from ...geometry.weld import diagonal
from ...numerics.graphs import connected_parts, is_among, neighbours_in, owners_of
from ...numerics.ramps import limited
from ...threads import parallel_map
from .broad_phase import Query, near_triangles
from .buried import find_buried, flatten
from .closing import are_folded, close_gaps, quads_of
from .intersections import keep_intersecting
from .meshes import Codim, CollisionMesh, MeshSet
from .pressing import PressedSurface, press_apart

# A round is a search and some sweeps. These bound the time that a frame takes.
_ATTEMPTS, _ROUNDS_PER_ATTEMPT = 8, 5
_MAX_STEP = 0.1  # In edges, for one press. With longer ones, the rim of a contact comes out lumpy.
# In edges. Triangles this near are watched during a round, though they do not cross.
_MARGIN = 0.15
# In sizes of a mesh. Where parts cross as modelled, faces that were this near may slide across.
_SLIDING_RANGE = 0.03
# In sizes too: how far the first attempt may flatten a point, how far each later one may, and how
# far each may press it. Where the crossings cannot be undone, these keep the damage local.
_MAX_BURIED_MOVE, _MAX_RING_MOVE, _MAX_PRESSED_MOVE = 0.1, 0.008, 0.015
# A place at which more than this fraction of the crossings are left in the end is put back as it
# was.
_MAX_LEFT = 0.25
_MAX_OPEN_GAP = 2.0  # In gaps. If no point has moved further, there is nothing to close.
# The search takes all points to move at one pace, and so may miss a pair. It is then added, and the
# gaps are closed anew, so many times at most.
_CLOSINGS = 3


class Surface(NamedTuple):
    """Its triangles face outwards, if it can move."""

    rest: Points
    triangles: Triangles
    gap: float  # How far it is put from what it crossed, in metres. It is 0 if it cannot move.
    # How far an attempt may smooth a knot, in metres. Unless it is given, that is slight.
    knot_size: float = 0.0


class Separator:
    """Surface i has the points `ranges[i]`. Crossings that were modelled in one are left alone."""

    def __init__(self, surfaces: Sequence[Surface], parts_folds: bool = False) -> None:
        """parts_folds: whether those within one connected part are parted all the same."""
        self._edge_lengths = [_median_edge(each) for each in surfaces]
        meshes = [
            CollisionMesh("", e.rest, e.triangles, 0.0, 0.0, codim=Codim(edge) if e.gap else None)
            for e, edge in zip(surfaces, self._edge_lengths, strict=True)
        ]
        self._meshes = MeshSet(meshes)
        self.ranges, arrays = self._meshes.ranges, self._meshes.arrays
        counts = [len(each.rest) for each in surfaces]
        self._gaps = np.repeat([each.gap for each in surfaces], counts)
        self.surface_of = np.repeat(np.arange(len(surfaces)), counts)
        self._sizes = np.array([diagonal(e.rest) for e in surfaces])
        self._knot_sizes = np.maximum([e.knot_size for e in surfaces], _MAX_RING_MOVE * self._sizes)
        self._neighbours = neighbours_in(
            len(arrays.rest), arrays.triangles[self._gaps[arrays.triangles[:, 0]] > 0.0]
        )
        tails, heads = owners_of(self._neighbours), self._neighbours.items
        lengths = np.bincount(
            tails, np.linalg.norm(arrays.rest[tails] - arrays.rest[heads], axis=1), len(arrays.rest)
        )
        self._max_steps = _MAX_STEP * lengths / np.diff(self._neighbours.starts).clip(1)
        self._part_of = connected_parts(len(arrays.rest), arrays.triangles)

        movable = [(index, index) for index, each in enumerate(surfaces) if each.gap]
        # For each pair of triangles that cross at rest, their points.
        self.modelled = self._crossing(self._search(arrays.rest, movable, None, 0.0))
        if parts_folds:
            self.modelled = self.modelled[np.ptp(self._part_of[self.modelled[:, :, 0]], axis=1) > 0]
        self._is_modelled = is_among(len(arrays.rest), self.modelled)
        self._crossed_parts = np.unique(self._part_keys(self.modelled))

    def separated(
        self, points: Points, pairs: Sequence[tuple[int, int]], is_free: Flags | None = None
    ) -> tuple[Points, Array]:
        """The points of all surfaces, moved until none of some pairs of those cross.

        Also returns the crossings that it has given up on, each as (2, 3) points.

        pairs: the first of each can move, and the second may be the same.
        is_free: for each point, if not all those of a surface may move.
        """
        gaps = self._gaps * (True if is_free is None else is_free)
        triangles = self._meshes.arrays.triangles
        is_exempt, stamps = np.zeros(len(points), bool), np.zeros(len(points), np.int32)
        surface = PressedSurface(
            points.copy(),
            points,
            points,
            triangles,
            self._neighbours,
            gaps,
            self._max_steps,
            is_exempt,
            stamps,
        )
        near = self._search(points, pairs, None, 0.0)
        first = crossed = self._to_separate(near, surface)
        for attempt, done in product(range(_ATTEMPTS), range(_ROUNDS_PER_ATTEMPT)):
            if not len(crossed):
                return self._closed(surface, points, pairs), crossed
            if done:
                press_apart(surface, near)
                limits = _MAX_PRESSED_MOVE * self._sizes[self.surface_of]
                _keep_near(surface.points, surface.start, limits, has_moved := stamps > 0)
            else:
                has_moved = self._flatten(surface, crossed, attempt)
                normals = unit_rows(area_sums(surface.points, triangles))
                surface = surface._replace(start=surface.points.copy(), normals=normals)
            has_moved[crossed] = True
            near = self._search(surface.points, pairs, has_moved, _MARGIN)
            crossed = self._to_separate(near, surface)
        is_undone = self._has_failed((surface.points != points).any(axis=1), first, crossed)
        left = np.concatenate(
            [first[is_undone[first[:, 0, 0]]], crossed[~is_undone[crossed[:, 0, 0]]]]
        )
        return np.where(is_undone[:, None], points, surface.points), left

    def _closed(
        self, surface: PressedSurface, origins: Points, pairs: Sequence[tuple[int, int]]
    ) -> Points:
        """The points of a surface that has no crossings, taken back towards those that had."""
        moves = np.linalg.norm(surface.points - origins, axis=1)
        if not (moves > _MAX_OPEN_GAP * surface.gaps).any():
            return surface.points
        near = self._search(surface.points, pairs, moves > 0.0, _MARGIN, origins)
        for _ in range(_CLOSINGS):
            closed = close_gaps(surface, origins, near, self._quads)
            found = self._search(closed, pairs, moves > 0.0, 0.0)
            if not len(self._to_separate(found, surface)):
                return closed
            near = np.concatenate([near, found])
        return surface.points

    @cached_property
    def _quads(self) -> IndexTable:
        """Without those that are folded at rest."""
        quads = quads_of(rest := self._meshes.arrays.rest, self._meshes.arrays.triangles)
        return quads[~are_folded(rest, quads)]

    def _flatten(self, surface: PressedSurface, crossed: Array, rings: int) -> Flags:
        """Flatten what is buried, and so many rings round the crossings. Returns those points."""
        (starts, others) = self._neighbours
        is_flattened = is_among(len(surface.points), crossed) & (rings > 0)
        for _ in range(rings):
            is_flattened[others[np.repeat(is_flattened, np.diff(starts))]] = True
        is_buried = find_buried(
            surface.points, crossed, self._neighbours, self._part_of, self._gaps
        )
        beside = self._quads[is_among(len(surface.points), crossed)[self._quads].any(axis=1)]
        is_buried[beside[are_folded(surface.points, beside)]] = True
        is_flattened = (is_flattened | is_buried) & (surface.gaps > 0.0)
        before = surface.points.copy()
        flatten(surface.points, is_flattened, self._neighbours)
        # Rings may be seen, and on a coarse mesh they may be a whole limb.
        limits = (self._knot_sizes if rings else _MAX_BURIED_MOVE * self._sizes)[self.surface_of]
        _keep_near(surface.points, before, limits, is_flattened)
        return is_flattened

    def _search(
        self,
        points: Points,
        pairs: Sequence[tuple[int, int]],
        has_moved: Flags | None,
        margin: float,
        ends: Points | None = None,
    ) -> IndexTable:
        """The triangles that are near each other. If some points have moved, only theirs.

        ends: if given, the triangles may be anywhere on their way there.
        """
        meshes, is_partial = self._meshes, has_moved is not None
        arrays, work = meshes.arrays, len(meshes.arrays.triangles)
        arrays.paths[:], arrays.dirty_bvh_nodes[:], arrays.dirty_triangles[:] = points, False, False
        if ends is not None:
            arrays.paths[1] = ends
        due = set(np.unique(pairs if has_moved is None else self.surface_of[has_moved]).tolist())
        if has_moved is not None:
            arrays.searched[0, has_moved] = np.inf  # So these count as drifted, however little.

        def refit(index: int) -> None:
            culls = not is_partial and (index, index) in pairs
            meshes.update_bvh(index, 0.0 if is_partial else -1.0, culls)

        parallel_map(refit, sorted(due), work)

        def search(pair: tuple[int, int]) -> IndexTable:
            a, b = pair
            distance = margin * self._edge_lengths[a]
            return near_triangles(
                arrays, Query(meshes.bvhs[a], meshes.bvhs[b], 0.0, distance, a == b, is_partial)
            )

        found = parallel_map(search, [each for each in pairs if due.intersection(each)], work)
        return np.concatenate([np.empty((0, 2), np.int32), *found])

    def _crossing(self, near: IndexTable) -> Array:
        """(n, 2, 3): the points of those pairs of triangles that cross."""
        arrays, near = self._meshes.arrays, near.copy()
        return arrays.triangles[near[: keep_intersecting(arrays, near, 0.0)]]

    def _part_keys(self, crossed: Array) -> Array:
        parts = np.sort(self._part_of[crossed[:, :, 0]], axis=1).astype(np.int64)
        return parts[:, 0] << 32 | parts[:, 1]

    def _to_separate(self, near: IndexTable, surface: PressedSurface) -> Array:
        """The crossings among some pairs of triangles that can and should be parted.

        A contour that was modelled, such as that of an eye in its socket, may have slid. All of it
        is marked as exempt.
        """
        crossed = self._crossing(near)
        if len(self.modelled) and len(crossed):
            a, b = crossed[:, :, 0].T
            rest = self._meshes.arrays.rest
            is_modelled = self._is_modelled[crossed].any(axis=2).all(axis=1)
            is_near = (
                np.linalg.norm(rest[a] - rest[b], axis=1)
                < _SLIDING_RANGE * self._sizes[self.surface_of[a]]
            )
            is_near &= self._part_of[a] != self._part_of[b]
            is_modelled |= is_near & np.isin(self._part_keys(crossed), self._crossed_parts)
            contours = connected_parts(len(rest), crossed.reshape(-1, 6))[a]
            surface.is_exempt[crossed[np.isin(contours, contours[is_modelled])]] = True
            crossed = crossed[~surface.is_exempt[crossed].any(axis=2).all(axis=1)]
        return crossed[surface.gaps[crossed].any(axis=(1, 2))]

    def _has_failed(self, has_moved: Flags, first: Array, left: Array) -> Flags:
        """The points whose moves have not helped, as on a limb that is right through another."""
        tails, heads = owners_of(self._neighbours), self._neighbours.items
        links = np.column_stack([tails, heads])[has_moved[tails] & has_moved[heads]]
        crossed = np.concatenate([first, left]).reshape(-1, 6)
        chains = np.column_stack([crossed[:, :-1].ravel(), crossed[:, 1:].ravel()])
        places = connected_parts(len(has_moved), np.concatenate([links, chains]))
        before, after = (
            np.bincount(places[e[:, 0, 0]], minlength=len(places)) for e in (first, left)
        )
        return (after > _MAX_LEFT * before)[places]


def _keep_near(points: Points, origins: Points, limits: Floats, has_moved: Flags) -> None:
    moves = limited(points[has_moved] - origins[has_moved], limits[has_moved])
    points[has_moved] = origins[has_moved] + moves


def _median_edge(surface: Surface) -> float:
    corners = surface.rest[surface.triangles]
    return float(np.median(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)))
