"""Pushers and colliders, which dent the skin along its normals."""

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points, Record
from ...collision.immersion import nearest_surface
from ...collision.interior import inside_of
from ...collision.rays import cast_ray, is_near, triangle_normal
from ...collision.surfaces import Surfaces, contains
from ...geometry.areas import area_sums
from ...geometry.bvh import NO_TRIANGLE, bounds_of
from ...jit import inline, kernel
from ...numerics.cubic import Weights, weights_at
from ...numerics.vectors import ZERO, Vec, add, add_scaled, dot, fade, lerp, load, scale, store
from ...threads import parallel_for
from .constants import (
    CLEARANCE,
    CREASE_PASSES,
    FAR_SIDE_RATIO,
    FULL_DENT_PRESSURE,
    GRAZING_FADE,
    MAX_DENT_RATIO,
    MAX_RAY_CROSSINGS,
    PASS_THROUGH_RATIO,
    RAY_COST,
)
from .creases import crease_depths
from .mesh import SkinMesh, normalised
from .thickness import thickness_of


class Pushers:
    """The colliders that press on one layer, no deeper than `limit`. False if it has none."""

    def __init__(self, mesh: SkinMesh, names: frozenset[str], limit: float) -> None:
        self._colliders = colliders = mesh.colliders
        self._parts = np.flatnonzero([name in names for name in colliders.names]).astype(np.int32)
        self._densities, self._triangles = colliders.liquid_densities(), mesh.triangles
        self._liquids = self._parts[self._densities[self._parts] > 0.0]
        self._solids = self._parts[self._densities[self._parts] == 0.0]
        self._names, self._is_tube = names, np.zeros(len(colliders.names), bool)
        self._is_tube[[at for at, each in colliders.tracked.items() if not each.is_closed]] = True
        is_sheet = ~(colliders.surfaces.parts["closed"] | self._is_tube)
        self._sheets = self._parts[is_sheet[self._parts]]
        self._clearance = CLEARANCE * mesh.size
        self._limit = limit
        if names:
            thickness = thickness_of(mesh, limit / MAX_DENT_RATIO)
            self._limits = np.minimum(limit, MAX_DENT_RATIO * thickness)

    def __bool__(self) -> bool:
        return bool(len(self._parts))

    def may_touch(self, points: Array) -> bool:
        """Whether any of them comes within reach of the points' AABB during the frame."""
        (low, high), depth = bounds_of(points.reshape(-1, 3)), PASS_THROUGH_RATIO * self._limit
        self._colliders.load_near(np.array([[low - depth, high + depth]]), self._names)
        parts = self._colliders.surfaces.parts[self._parts]
        reach = (depth + parts["thickness"])[:, None]
        return bool(((parts["low"] - reach <= high) & (parts["high"] + reach >= low)).all(1).any())

    def dents(self, points: Points, normals: Points, fraction: float) -> Points:
        """The displacement, (nodes, 3), out of all but liquids, at a fraction of the frame."""
        dents = np.empty_like(points)
        colliders = (self._colliders.surfaces_at(fraction), self._solids, self._is_tube, fraction)
        rays = (points, normals, self._limits, self._clearance)
        parallel_for(_dents, len(points), *colliders, *rays, dents, weight=RAY_COST / 15.0)
        return dents

    def final_dents(self, points: Points, normals: Points, fraction: float) -> Points:
        """The `dents`, deepened until the faces between the nodes are clear of open sheets too."""
        dents, depths = self.dents(points, normals, fraction), np.empty(len(self._triangles))
        sheets = (self._colliders.surfaces_at(fraction), self._sheets, fraction)
        for _ in range(CREASE_PASSES if len(self._sheets) else 0):
            faces = (moved := points + dents, self._triangles, self._clearance, depths)
            parallel_for(crease_depths, len(depths), *sheets, *faces, weight=RAY_COST / 15.0)
            if not len(sunk := np.flatnonzero(depths > 0.5 * self._clearance)):
                break
            sinks = np.zeros(len(points))
            np.maximum.at(sinks, self._triangles[sunk], depths[sunk, None])
            outward = normalised(area_sums(moved, self._triangles))
            dents -= np.minimum(sinks, self._limits)[:, None] * outward
        return dents

    @property
    def has_liquids(self) -> bool:
        return bool(len(self._liquids))

    def liquid_dents(
        self, points: Points, velocities: Points, normals: Points, fraction: float
    ) -> Points:
        """The steady dents by the stagnation pressure of the liquids that flow against the skin.

        Still liquid makes none, since it presses from all sides and flesh keeps its volume.
        """
        pressures = np.zeros(len(points))
        for index in self._liquids:
            if (is_inside := inside_of(self._colliders, index, points, fraction)).any():
                flows = nearest_surface(self._colliders, index, points[is_inside], fraction)[1]
                speeds = np.einsum("ni,ni->n", velocities[is_inside] - flows, normals[is_inside])
                pressures[is_inside] += 0.5 * self._densities[index] * speeds.clip(0.0) ** 2
        return -(self._limits * np.tanh(pressures / FULL_DENT_PRESSURE))[:, None] * normals


@inline
def _dent(
    surfaces: Surfaces,
    part: Record,
    when: Weights,
    origin: Vec,
    inward: Vec,
    limit: float,
    is_tube: bool,
) -> Vec:
    """The displacement that takes one point out of one collider, found by a ray cast inward.

    is_tube: it is thinner than the dent, so the skin must give way to its far side.
    """
    reach = limit * (PASS_THROUGH_RATIO if part.closed else FAR_SIDE_RATIO / MAX_DENT_RATIO)
    depth, triangle = 0.0, NO_TRIANGLE
    for _ in range(MAX_RAY_CROSSINGS if part.closed else 1):
        start = add_scaled(origin, inward, depth)
        if part.closed and not contains(surfaces, part, start, when):
            break
        hits = cast_ray(surfaces, part, when, start, inward, reach - depth)
        hit, triangle = hits[2:] if is_tube else hits[:2]
        if hit < 0.0:
            return ZERO
        depth += hit + 1e-6 * reach
    if triangle == NO_TRIANGLE:
        return ZERO
    normal = triangle_normal(surfaces, triangle, when)
    # Where the ray only grazes the collider, push along the collider's normal. A floor then lifts
    # the side of a foot, which a push along the ray would pinch.
    cosine = dot(normal, inward)
    direction = lerp(inward, scale(normal, cosine), fade(abs(cosine), *GRAZING_FADE))
    return scale(direction, min(depth, limit) * fade(depth, 0.5 * (limit + reach), reach))


@kernel
def _dents(
    start: int,
    stop: int,
    surfaces: Surfaces,
    parts: Indices,
    is_tube: Flags,
    fraction: float,
    points: Points,
    normals: Points,
    limits: Floats,
    clearance: float,
    dents: Points,
) -> None:
    when = weights_at(fraction)
    for node in range(start, stop):
        inward, limit, dent = scale(load(normals[node]), -1.0), limits[node], ZERO
        for index in parts:
            part = surfaces.parts[index]
            point = add(load(points[node]), dent)
            origin = add_scaled(point, inward, -part.thickness - clearance)
            if limit > 0.0 and is_near(part, origin, 0.0 if part.closed else 2.0 * limit):
                dent = add(dent, _dent(surfaces, part, when, origin, inward, limit, is_tube[index]))
        store(dents[node], dent)
