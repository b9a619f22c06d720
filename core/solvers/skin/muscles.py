"""Muscles and bones under the skin, and the skin that each may push."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Indices, Points
from ...collision.rays import cast, faces_alike, is_near, way_out
from ...collision.surfaces import Surfaces, contains
from ...geometry.paths import spread
from ...jit import kernel
from ...numerics.cubic import weights_at
from ...numerics.sparse import Sparse
from ...numerics.vectors import TINY, add_scaled, add_to, dot, fade, load, norm, sub
from ...tracks import Note
from .depths import CLEARANCE, depths_of, thickness_of
from .figure import Figure

_MARGIN = 1.5  # Times the ray's limit from the skin over a muscle, where its hold has faded out.
# How far the cosine between a node's normal and its keeper's has fallen, as a joint folds shut.
_FOLDING, _FOLDED = 0.3, 0.9
_MOST_ROUNDS = 3


class Bonds(NamedTuple):
    """Each ties a node to a muscle."""

    nodes: Indices
    parts: Indices
    holds: Floats
    keepers: Indices  # The nearest node that lies right over the muscle.
    cosines: Floats  # Between the two nodes' normals, at rest.


class Muscles:
    def __init__(
        self, figure: Figure, rests: Mapping[str, Points], lengths: Sparse, limit: float
    ) -> None:
        self._colliders = figure.surroundings.colliders
        self._limit, self._clearance = limit, CLEARANCE * figure.size
        thickness, normals = thickness_of(figure, figure.size), figure.normals(figure.first_rest)
        bonds = []
        for name, rest in rests.items():
            part = self._colliders.names.index(name)
            triangles = figure.surroundings.stage.colliders[part].triangles
            depths = depths_of(figure, rest, triangles, figure.size)
            depths[depths > thickness] = np.inf  # That is in another limb.
            is_over = np.isfinite(depths) & (depths <= depths.min() + 2.0 * limit)
            if not is_over.any():  # It is between the rays of a coarse mesh, or outside.
                gaps = np.linalg.norm(figure.first_rest - rest.mean(axis=0), axis=1)
                is_over[gaps.argmin()] = gaps.min() <= limit
            if not is_over.any():
                cause = f'the muscle "{name}" pushes nothing, as no skin lies over it at rest'
                remedy = "Move it under the skin in the rest pose, or make it a pusher"
                figure.surroundings.notes.append(Note(figure.name, cause, remedy))
            margins = is_over * (_MARGIN * limit)
            keepers = spread(lengths, margins, 0.0)
            nodes = np.flatnonzero(margins).astype(np.int32)
            holds = np.minimum(margins[nodes] / ((_MARGIN - 1.0) * limit + TINY), 1.0)
            cosines = (normals[nodes] * normals[keepers[nodes]]).sum(axis=1)
            bonds.append((nodes, np.full_like(nodes, part), holds, keepers[nodes], cosines))
        self._bonds = Bonds(*map(np.concatenate, zip(*bonds, strict=True)))

    def lifts(self, points: Points, normals: Points, share: float) -> Floats:
        """How far along its normal each point must go to lie over its muscles."""
        lifts = np.zeros(len(points))
        _lift(*self._scene(share), points, normals, lifts)
        return lifts

    def clear(self, points: Points, share: float) -> None:
        """Move what is still inside a muscle out by the shortest way, as in a folded joint."""
        _clear(*self._scene(share), points)

    def _scene(self, share: float) -> tuple[Surfaces, Bonds, float, float, float]:
        return self._colliders.surfaces, self._bonds, share, self._limit, self._clearance


@kernel
def _lift(
    surfaces: Surfaces,
    bonds: Bonds,
    share: float,
    limit: float,
    clearance: float,
    points: Points,
    normals: Points,
    lifts: Floats,
) -> None:
    when = weights_at(share)
    for bond in range(len(bonds.nodes)):
        node, part = bonds.nodes[bond], surfaces.parts[bonds.parts[bond]]
        normal = load(normals[node])
        fold = bonds.cosines[bond] - dot(normal, load(normals[bonds.keepers[bond]]))
        hold = bonds.holds[bond] * fade(fold, _FOLDING, _FOLDED)
        origin = add_scaled(load(points[node]), normal, -clearance)
        if hold > 0.0 and is_near(part, origin, limit):
            across = 2.0 * limit + norm(sub(load(part.high), load(part.low)))
            first, entering, last, leaving = cast(surfaces, part, when, origin, normal, across)
            if not (part.closed and faces_alike(normal, entering, leaving)):
                hold *= fade(first, 0.5 * limit, limit)  # It hangs over the skin, and may leave.
            lifts[node] = max(lifts[node], hold * min(last, limit))


@kernel
def _clear(
    surfaces: Surfaces, bonds: Bonds, share: float, limit: float, clearance: float, points: Points
) -> None:
    when = weights_at(share)
    for _ in range(_MOST_ROUNDS):  # Out of one muscle may be into the next.
        moved = False
        for bond in range(len(bonds.nodes)):
            node, part = bonds.nodes[bond], surfaces.parts[bonds.parts[bond]]
            point = load(points[node])
            if part.closed and is_near(part, point, 0.0) and contains(surfaces, part, point, when):
                way = way_out(surfaces, part, when, point, 2.0 * limit)
                depth = norm(way) + TINY
                gain = (1.0 + clearance / depth) * fade(depth, limit, 2.0 * limit)
                add_to(points[node], way, bonds.holds[bond] * gain)
                moved |= bonds.holds[bond] == 1.0
        if not moved:
            break
