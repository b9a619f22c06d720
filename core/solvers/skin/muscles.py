"""Muscles and bones under the skin, and the skin that each may push."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Indices, Points, Record, Triangles
from ...collision.rays import cast, is_near, normal_of, way_out
from ...collision.surfaces import Surfaces, contains
from ...geometry.paths import spread
from ...jit import inline, kernel
from ...numerics.graphs import lists_of
from ...numerics.sparse import Sparse
from ...numerics.vectors import TINY, ZERO, Mat, Vec, add_scaled, apply, cross, dot, fade, load, norm, scale, solve, store, sub, unit
from ...threads import in_parallel
from ...tracks import Note
from .depths import CLEARANCE, RAY_WEIGHT, depths_of, thickness_of
from .figure import Figure

_MARGIN = 1.5  # Times the ray's limit from the skin over a muscle, where its hold has faded out.
# Cosines between a ray and the skin's normal. Skin that has turned away is not over the muscle.
_TURNING_AWAY, _TURNED_AWAY = 0.1, -0.4
_SQUARE_ON, _SLANTING = 0.8, 0.5
_MOST_ROUNDS = 3


class Bonds(NamedTuple):
    """Each ties a node to a muscle.

    Its ray is the node's normal at rest, carried along by a triangle of the muscle. Along their
    own normals, the two sides of a crease would pass through each other.
    """

    starts: Indices  # Of each node's bonds.
    parts: Indices
    holds: Floats
    anchors: Triangles
    rays: Points  # In the anchor's `_basis`.


class Muscles:
    def __init__(
        self,
        figure: Figure,
        rests: Mapping[str, Points],
        normals: Points,
        lengths: Sparse,
        limit: float,
    ) -> None:
        self._colliders = figure.colliders
        self._limit, self._clearance = limit, CLEARANCE * figure.size
        found = {}
        for name, rest in rests.items():
            part = self._colliders.names.index(name)
            triangles = self._colliders.all[part].triangles
            found[name] = (part, *depths_of(figure, rest, triangles))
        reaches = np.max([np.nan_to_num(depths, posinf=0.0) for _, depths, _ in found.values()], axis=0)
        thickness, bonds = thickness_of(figure, reaches), []
        for name, (part, depths, anchors) in found.items():
            rest = rests[name]
            depths[depths > thickness] = np.inf  # That is in another limb.
            margins = self._skin_over(figure, name, rest, depths) * (_MARGIN * limit)
            nearest = spread(lengths, margins, 0.0)
            nodes = np.flatnonzero(margins).astype(np.int32)
            holds = np.minimum(margins[nodes] / ((_MARGIN - 1.0) * limit), 1.0)
            anchors, rays = anchors[nearest[nodes]], normals[nodes]
            _to_basis(rest, anchors, rays)
            anchors += self._colliders.first_point_of(part)
            bonds.append((nodes, np.full_like(nodes, part), holds, anchors, rays))
        nodes, *details = map(np.concatenate, zip(*bonds, strict=True))
        starts, order = lists_of(figure.count, nodes, np.arange(len(nodes)))
        self._bonds = Bonds(starts, *(each[order] for each in details))
        self._weight = RAY_WEIGHT * len(nodes) / figure.count

    def _skin_over(self, figure: Figure, name: str, rest: Points, depths: Floats) -> Flags:
        is_over = np.isfinite(depths) & (depths <= depths.min() + 2.0 * self._limit)
        if not is_over.any():  # It is outside, or between the rays of a coarse mesh.
            gaps = np.linalg.norm(figure.first_rest - rest.mean(axis=0), axis=1)
            is_over[gaps.argmin()] = gaps.min() <= self._limit
        if not is_over.any():
            cause = f'the muscle "{name}" pushes nothing, as no skin lies over it at rest'
            remedy = "Move it under the skin in the rest pose, or make it a pusher"
            figure.surroundings.notes.append(Note(figure.name, cause, remedy))
        return is_over

    def lifts(self, points: Points, normals: Points, share: float) -> Points:
        """What takes each point to lie over its muscles."""
        lifts = np.zeros_like(points)
        in_parallel(_lift, len(points), *self._scene(share), points, normals, lifts, weight=self._weight)
        return lifts

    def clear(self, points: Points, share: float) -> None:
        """Move what is still inside a muscle out by the shortest way, as in a folded joint."""
        in_parallel(_clear, len(points), *self._scene(share), points, weight=self._weight)

    def _scene(self, share: float) -> tuple[Surfaces, Bonds, float, float]:
        return self._colliders.surfaces_at(share), self._bonds, self._limit, self._clearance


@kernel
def _lift(
    start: int,
    stop: int,
    surfaces: Surfaces,
    bonds: Bonds,
    limit: float,
    clearance: float,
    points: Points,
    normals: Points,
    lifts: Points,
) -> None:
    corners = surfaces.points[0]
    for node in range(start, stop):
        point, highest = load(points[node]), 0.0
        for bond in range(bonds.starts[node], bonds.starts[node + 1]):
            part, (a, b, c) = surfaces.parts[bonds.parts[bond]], bonds.anchors[bond]
            basis = _basis(load(corners[a]), load(corners[b]), load(corners[c]))
            ray = unit(apply(basis, load(bonds.rays[bond])), ZERO)
            origin, cosine = add_scaled(point, ray, -clearance), dot(ray, load(normals[node]))
            height = bonds.holds[bond] * _height(surfaces, part, origin, ray, cosine, limit)
            if height > highest:
                highest = height
                store(lifts[node], scale(ray, height))


@inline
def _height(
    surfaces: Surfaces, part: Record, origin: Vec, ray: Vec, cosine: float, limit: float
) -> float:
    across = 2.0 * limit + norm(sub(load(part.high), load(part.low)))
    first, entering, last, leaving = cast(surfaces, part, ZERO, origin, ray, across)
    if last <= 0.0:
        return 0.0
    height = fade(cosine, _TURNING_AWAY, _TURNED_AWAY) * min(last, limit)
    facing = dot(ray, normal_of(surfaces, entering, ZERO))
    if part.closed and facing * dot(ray, normal_of(surfaces, leaving, ZERO)) > 0.0:
        return height
    # It hangs over the skin, and may leave.
    return height * fade(first, 0.5 * limit, limit) * fade(cosine, _SQUARE_ON, _SLANTING)


@inline
def _basis(a: Vec, b: Vec, c: Vec) -> Mat:
    area = cross(sub(b, a), sub(c, a))
    return (sub(b, a), sub(c, a), scale(area, 1.0 / (math.sqrt(norm(area)) + TINY)))


@kernel
def _to_basis(points: Points, anchors: Triangles, rays: Points) -> None:
    for bond in range(len(rays)):
        a, b, c = anchors[bond]
        basis = _basis(load(points[a]), load(points[b]), load(points[c]))
        store(rays[bond], solve(basis, load(rays[bond])))


@kernel
def _clear(
    start: int,
    stop: int,
    surfaces: Surfaces,
    bonds: Bonds,
    limit: float,
    clearance: float,
    points: Points,
) -> None:
    for node in range(start, stop):
        point, first, last = load(points[node]), bonds.starts[node], bonds.starts[node + 1]
        for _ in range(_MOST_ROUNDS):
            moved = False
            for bond in range(first, last):
                part = surfaces.parts[bonds.parts[bond]]
                if part.closed and is_near(part, point, 0.0) and contains(surfaces, part, point, ZERO):
                    way = way_out(surfaces, part, ZERO, point, 2.0 * limit)
                    depth = norm(way) + TINY
                    gain = (1.0 + clearance / depth) * fade(depth, limit, 2.0 * limit)
                    point = add_scaled(point, way, bonds.holds[bond] * gain)
                    moved |= bonds.holds[bond] == 1.0
            if not moved or last - first == 1:  # Out of one muscle may be into the next.
                break
        store(points[node], point)
