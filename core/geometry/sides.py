"""The two sides of each triangle of a welded mesh, found without trusting its winding.

Side 2t is the front of triangle t, and side 2t + 1 its back. Round each edge the triangles are
sorted by angle, and two sides that face each other there touch the same air.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats, Points, Triangles
from ..numerics.graphs import components, connected_parts, edge_keys, max_by_label
from .normals import area_vectors, outward_sign, unit_rows
from .weld import diagonal

_LEAST_VOLUME = 1e-12  # As a fraction of the diagonal cubed. Less is the rounding of none.


class Wedges(NamedTuple):
    """The spaces between triangles that follow each other round an edge, one for each half-edge."""

    sides: Array  # (2, n): the two that bound each.
    corners: Array  # (4, n): the edge's ends, and the far corner of each of the two triangles.
    fans: Array  # The number of triangles on its edge.


def wedges_of(points: Points, triangles: Triangles) -> Wedges:
    tails, heads, fars = (np.roll(triangles, -k, axis=1).ravel() for k in range(3))
    lows, highs, keys = np.minimum(tails, heads), np.maximum(tails, heads), edge_keys(tails, heads)
    axes, arms = unit_rows(points[highs] - points[lows]), points[fars] - points[lows]
    across = np.cross(axes, np.eye(3)[abs(axes).argmin(axis=1)])
    angles = np.arctan2((arms * np.cross(axes, across)).sum(axis=1), (arms * across).sum(axis=1))
    order = np.lexsort((angles, keys))
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    following = np.roll(order, -1)
    following[starts + counts - 1] = order[starts]
    # A triangle's front faces the rising angle if it runs along its edge from low to high.
    rising = np.arange(len(tails)) // 3 * 2 + (tails > heads)
    sides = np.array([rising[order], rising[following] ^ 1])
    corners = np.array([lows[order], highs[order], fars[order], fars[following]])
    return Wedges(sides, corners, np.repeat(counts, counts))


def is_back_face(points: Points, triangles: Triangles) -> Flags:
    """Which of some distinct triangles cover a quad again, split along its other diagonal.

    The four triangles of such a quad are the faces of a flat tetrahedron. The first is kept, with
    the one that continues it.
    """
    wedges = wedges_of(points, triangles)
    is_pair = wedges.fans == 2
    low, high, one, other = points[wedges.corners[:, is_pair]]
    normals = np.cross(high - low, one - low), np.cross(other - low, high - low)
    is_flat = (normals[0] * normals[1]).sum(axis=1) > 0.0
    corners = wedges.corners[:, is_pair][:, is_flat]
    pairs = wedges.sides[:, is_pair][:, is_flat] // 2
    # The three hinges round a vertex with three edges also share four corners, but do not cross.
    keys = np.column_stack([edge_keys(*corners[:2]), edge_keys(*corners[2:])])
    is_crossed = np.isin(keys.view("V16"), keys[:, ::-1].copy().view("V16")).ravel()
    # Each diagonal has two wedges, so a quad that is covered twice is listed four times.
    quads, pairs = np.sort(corners[:, is_crossed].T, axis=1), pairs[:, is_crossed]
    quad_of = np.unique(np.ascontiguousarray(quads).view("V16"), return_inverse=True)[1].ravel()
    firsts = pairs.min(axis=0)
    is_back = np.zeros(len(triangles), bool)
    is_back[pairs[:, firsts > -max_by_label(quad_of, -firsts)]] = True
    return is_back


def wound_alike(points: Points, triangles: Triangles) -> Triangles:
    """The triangles, with those reversed that face against most of their smooth patch's area."""
    wedges = wedges_of(points, triangles)
    patch_of = components(2 * len(triangles), *wedges.sides[:, wedges.fans == 2])
    fronts, backs = patch_of.reshape(-1, 2).T
    areas = np.bincount(
        fronts, np.linalg.norm(area_vectors(points, triangles), axis=1), len(patch_of)
    )
    is_flipped = (areas[backs] > areas[fronts]) | (areas[backs] == areas[fronts]) & (backs < fronts)
    return np.where(is_flipped[:, None], triangles[:, ::-1], triangles)


def wound_outwards(points: Points, triangles: Triangles) -> Triangles:
    """The triangles of a solid, wound alike and so that they face out of it."""
    if len(triangles):
        triangles = wound_alike(points, triangles)
        triangles = triangles[:, :: int(outward_sign(points, triangles))]
    return np.ascontiguousarray(triangles)


def outward_signs(points: Points, triangles: Triangles) -> tuple[Floats, Flags]:
    """For each triangle, which way a pressure pushes it, and whether its part has a closed chamber.

    The sign is 1 along its normal, -1 against it, and 0 for a wall between two chambers, or a flap.
    A connected part without any chamber gets 1.
    """
    space_of = components(2 * len(triangles), *wedges_of(points, triangles).sides)
    arms = points[triangles[:, 0]] - points.mean(axis=0)
    cones = (area_vectors(points, triangles) * arms).sum(axis=1) / 3.0
    volumes = np.bincount(space_of, np.outer(cones, (-1.0, 1.0)).ravel())
    is_chamber = volumes > _LEAST_VOLUME * diagonal(points) ** 3
    ahead, behind = is_chamber[space_of].reshape(-1, 2).T
    part_of = connected_parts(len(points), triangles)[triangles[:, 0]]
    is_closed = max_by_label(part_of, ahead | behind) > 0.0
    return np.where(is_closed, 1.0 * behind - ahead, 1.0), is_closed
