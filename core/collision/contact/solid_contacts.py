"""The contacts of FEM bodies with each other and with themselves.

A solid has an inside, so a vertex that has gone a little into one still knows its way out. These
contacts therefore need no safe step. Each vertex has at most one, with the nearest triangle that
faces it, which is found once in a step. So the work is bounded whatever pins do, and one search
serves a whole pile. What still crosses between the vertices is pressed apart in the output
(separation.py).
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, PointCurves, Points
from ...geometry.bvh import aabb_around, union
from ...geometry.closest import closest_on_triangle, load_corners
from ...jit import kernel
from ...numerics.graphs import edge_keys, lists_of
from ...numerics.lanes import load_row, vector_of
from ...numerics.vectors import (
    ZERO,
    add_scaled,
    apply,
    cofactors,
    combine,
    determinant,
    dot,
    load,
    multiply,
    norm,
    outer,
    scale,
    store,
    sub,
)
from ..friction import mix_friction
from .backward_step import ConstraintGroup
from .facing import NONE, Bounds, FacingQuery, FacingSearch, Solids, rest_clearance
from .meshes import MeshSet
from .proximity_pairs import (
    ACTIVE_DISTANCE,
    MAX_OPENING,
    PAIR,
    ProximityPairs,
    load_points4,
    weighted_sum,
)
from .proximity_search import MAX_GAP_AT_REST

# In elements: how far a vertex looks beyond where the step is expected to take it, and at most.
_MARGIN, _MAX_REACH = 0.15, 1.2
_TANGLE_DEPTH = 0.02  # In elements.
_RECOVERY = 0.3  # The fraction of its depth that a vertex which is inside comes out in a step.


class SolidContacts:
    """`pairs` are those of the step that is under way."""

    def __init__(self, meshes: MeshSet, indices: Sequence[int]) -> None:
        """indices: of the meshes that are solids. Any others before the last are passed over."""
        count = max(indices) + 1
        own, self._meshes = meshes.all[:count], meshes
        starts = np.array(
            [*(each.start for each in meshes.ranges[:count]), meshes.ranges[count - 1].stop],
            np.int32,
        )
        thicknesses, self._frictions = np.array([(e.thickness, e.friction) for e in own]).T.copy()
        self._search = FacingSearch(
            Solids(
                starts,
                np.array(meshes.bvhs[:count], np.int64),
                meshes.arrays.triangles,
                meshes.arrays.rest,
                meshes.embedding,
                thicknesses,
            )
        )
        self._sizes, self._max_forces = np.array([e.solid or (0.0, 0.0) for e in own]).T.copy()
        self.pairs: ProximityPairs = np.empty(0, PAIR)
        # For each solid, whether the last step looked for contacts within it.
        self.may_touch_itself = np.ones(count, bool)
        # The caller flags those that are partly inside out. Their own contacts would keep them so.
        self.is_inverted = np.zeros(count, bool)
        self.is_starting = np.zeros(count, bool)  # It also flags those that it has just released.
        self.are_tangled = np.zeros((count, count), bool)  # Until they part. See `_untangled`.

    @cached_property
    def _clearances(self) -> Floats:
        """How near each point is at rest to what it could touch of its solid, within its reach."""
        search, rest = self._search, self._meshes.arrays.rest
        count, reaches, size = len(self._sizes), _MAX_REACH * self._sizes, len(search.solid_of)
        solids, itself = search.solids, lists_of(count, np.arange(count), np.arange(count))
        search.solids = solids._replace(
            embedding=solids.embedding._replace(dynamic_weights=np.ones(size))
        )
        search.refit(rest, np.flatnonzero(self._sizes))
        still, fresh = np.zeros((size, 3)), np.full(size, NONE, np.int32)
        query = FacingQuery(
            rest, still, still, reaches, reaches, itself, fresh, reaches[search.solid_of] > 0.0
        )
        distances, search.solids = search.nearest(query, np.arange(size, dtype=np.int32))[1], solids
        return np.minimum(distances, reaches[search.solid_of])

    def find(self, mesh_pairs: Array) -> None:
        """Once in a step, with the paths aimed at its first target.

        mesh_pairs: (n, 2), of solids.
        """
        search, paths = self._search, self._meshes.arrays.paths
        # New colliders replace the arrays.
        search.solids = solids = search.solids._replace(embedding=self._meshes.embedding)
        count, starts = len(solids.bvhs), solids.starts
        moves = paths[1, : starts[-1]] - paths[0, : starts[-1]]
        (means, spreads, warps, lows, highs) = _motion_of(solids, paths)
        margins = _MARGIN * self._sizes + 2.0 * solids.thicknesses
        # An affine map cannot make a solid touch itself, so only its warp beyond that counts.
        looks_at_itself = self._clearances < (2.0 * warps + margins)[search.solid_of]
        looks_at_itself &= ~self.is_inverted[search.solid_of]
        self.may_touch_itself = np.logical_or.reduceat(looks_at_itself, starts[:-1])
        first, second = mesh_pairs.T
        separations = np.where((first == second) & ~self.may_touch_itself[first], np.inf, 0.0)
        separations += np.maximum(lows[first] - highs[second], lows[second] - highs[first]).max(
            axis=1
        )
        is_near = separations < margins[first] + margins[second]
        apart = mesh_pairs[~is_near]
        self.are_tangled[apart, apart[:, ::-1]] = False
        first, second = mesh_pairs[is_near].T
        tails = np.append(first, second[first != second])
        heads = np.append(second, first[first != second])

        if not len(tails):
            self.pairs, self._limits = self.pairs[:0], (np.empty(0), np.empty(0))
            return
        last, last_forces = np.full(starts[-1], NONE, np.int32), np.zeros((starts[-1], 3))
        pressing = self.pairs[self.pairs["is_active"]]
        last[pressing["points"][:, 0]] = search.solid_of[pressing["points"][:, 1]]
        last_forces[pressing["points"][:, 0]] = pressing["force"]
        max_reaches = _MAX_REACH * self._sizes
        query = FacingQuery(
            paths[0],
            moves,
            means,
            margins + spreads,
            max_reaches,
            lists_of(count, tails, heads),
            last,
            looks_at_itself,
        )
        is_met = np.bincount(tails, minlength=count) > 0
        search.refit(paths[0], np.flatnonzero(is_met))
        vertices = np.flatnonzero(is_met[search.solid_of]).astype(np.int32)
        triangles, _ = search.nearest(query, vertices)
        vertices, triangles = vertices[triangles != NONE], triangles[triangles != NONE]

        self.pairs = np.zeros(len(vertices), PAIR)
        _fill_pairs(solids, search.bounds, query, search.solid_of, vertices, triangles, self.pairs)
        is_driven = (
            np.minimum.reduceat(solids.embedding.dynamic_weights[: starts[-1]], starts[:-1]) < 0.99
        )
        self.pairs = self._untangled(self.pairs, is_driven)
        vertices = self.pairs["points"][:, 0]
        ours, theirs = search.solid_of[self.pairs["points"][:, :2].T]
        self.pairs["force"] = last_forces[vertices] * (last[vertices] == theirs)[:, None]
        frictions = mix_friction(self._frictions[ours], self._frictions[theirs])
        # Where pins or a fold leave no room, contact gives way at a force that the solid can bear.
        is_limited = (ours == theirs) | is_driven[ours] | is_driven[theirs]
        max_forces = np.minimum(self._max_forces[ours], self._max_forces[theirs])
        self._limits = (frictions, np.where(is_limited, max_forces, np.inf))

    def _untangled(self, pairs: ProximityPairs, is_driven: Flags) -> ProximityPairs:
        """Those of solids that are not tangled.

        Two free solids are tangled if one starts with vertices well behind the other's faces, as
        thin and open parts do. Such contacts contradict each other, and would blow the solids up.
        """
        ours, theirs = self._search.solid_of[pairs["points"][:, :2].T]
        is_deep = pairs["goal"] < -_TANGLE_DEPTH * self._sizes[theirs]
        is_new = is_deep & (self.is_starting[ours] | self.is_starting[theirs])
        is_new &= (ours != theirs) & ~(is_driven[ours] | is_driven[theirs])
        self.are_tangled[ours[is_new], theirs[is_new]] = True
        self.are_tangled[theirs[is_new], ours[is_new]] = True
        return pairs[~self.are_tangled[ours, theirs]]

    def pressing(self) -> Array:
        """(n, 2): the different solids that press on each other."""
        ours, theirs = self._search.solid_of[self.pairs["points"][self.pairs["is_active"], :2].T]
        return np.column_stack(
            np.divmod(np.unique(edge_keys(ours, theirs)[ours != theirs]), 1 << 32)
        )

    def active_group(self) -> ConstraintGroup:
        """The pairs that the present target brings close, or that bear a force."""
        _activate(self.pairs, self._meshes.arrays.paths)
        return ConstraintGroup(self.pairs, *self._limits)


def _motion_of(solids: Solids, paths: PointCurves) -> tuple[Array, Floats, Floats, Array, Array]:
    """For each solid: its mean move, its spread, its warp, and the two corners of its AABB.

    The spread is the most that a point's move differs from the mean. The warp is the furthest that
    one ends from the affine map of the rest shape that fits best.
    """
    out = np.empty((len(solids.bvhs), 4, 3))
    _measure_motion(solids.starts, solids.rest, paths, out)
    return out[:, 0].copy(), out[:, 1, 0], out[:, 1, 1], out[:, 2], out[:, 3]


@kernel
def _measure_motion(starts: Indices, rest: Points, paths: PointCurves, out: PointCurves) -> None:
    for solid in range(len(out)):
        own, move, centre, rest_centre = range(starts[solid], starts[solid + 1]), ZERO, ZERO, ZERO
        aabb = (load(paths[0, starts[solid]]), load(paths[0, starts[solid]]))
        for point in own:
            first, last = load(paths[0, point]), load(paths[1, point])
            move = add_scaled(move, sub(last, first), 1.0 / len(own))
            aabb = union(aabb, aabb_around(first, last, 0.0))
            centre = add_scaled(centre, last, 1.0 / len(own))
            rest_centre = add_scaled(rest_centre, load(rest[point]), 1.0 / len(own))
        mixed = moments = (ZERO, ZERO, ZERO)
        for point in own:
            arm = sub(load(rest[point]), rest_centre)
            mixed = combine(mixed, 1.0, outer(sub(load(paths[1, point]), centre), arm), 1.0)
            moments = combine(moments, 1.0, outer(arm, arm), 1.0)
        fit = multiply(mixed, cofactors(moments))
        gain = 1.0 / max(determinant(moments), 1e-300)
        spread = 0.0
        warp = 0.0
        for point in own:
            last = load(paths[1, point])
            deviation = sub(sub(last, load(paths[0, point])), move)
            error = add_scaled(
                sub(last, centre), apply(fit, sub(load(rest[point]), rest_centre)), -gain
            )
            spread, warp = max(spread, dot(deviation, deviation)), max(warp, dot(error, error))
        for row, vector in enumerate((move, (spread**0.5, warp**0.5, 0.0), aabb[0], aabb[1])):
            store(out[solid, row], vector)


@kernel
def _fill_pairs(
    solids: Solids,
    bounds: Bounds,
    query: FacingQuery,
    solid_of: Indices,
    vertices: Indices,
    triangles: Indices,
    pairs: ProximityPairs,
) -> None:
    for index in range(len(pairs)):
        pair, point, face = pairs[index], vertices[index], solids.triangles[triangles[index]]
        own, other, corners = solid_of[point], solid_of[face[0]], load_corners(query.points, face)
        u, v, w = weights = closest_on_triangle(load(query.points[point]), corners)
        across = sub(load(query.points[point]), apply(corners, weights))
        normal = vector_of(load_row(bounds.face_normals, triangles[index]))
        pair.gap = solids.thicknesses[own] + solids.thicknesses[other]
        if own == other:
            clearance = rest_clearance(solids, point, face, weights, query.max_reaches[own])
            pair.gap = min(pair.gap, MAX_GAP_AT_REST * clearance)
        if dot(across, normal) > 0.1 * pair.gap:  # It may be beside the triangle, and not over it.
            normal = scale(across, 1.0 / norm(across))
        height = dot(across, normal)
        pair.goal = min(height + MAX_OPENING * pair.gap - _RECOVERY * min(height, 0.0), pair.gap)
        pair.points[0] = point
        pair.points[1] = face[0]
        pair.points[2] = face[1]
        pair.points[3] = face[2]
        pair.weights[0], pair.weights[1], pair.weights[2], pair.weights[3] = 1.0, -u, -v, -w
        pair.split = 1
        store(pair.normal, normal)


@kernel
def _activate(pairs: ProximityPairs, paths: PointCurves) -> None:
    for pair in pairs:
        across = weighted_sum(load_points4(paths[1], pair.points), pair.weights)
        force = load(pair.force)
        is_close = dot(across, load(pair.normal)) < ACTIVE_DISTANCE * pair.gap
        pair.is_active = is_close or dot(force, force) > 0.0
