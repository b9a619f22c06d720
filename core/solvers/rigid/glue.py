"""Glue: breakable lock joints between the bodies that start face to face."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Floats, Points
from ...geometry.barycentric import nearest_points
from ...geometry.normals import unit_rows
from ...geometry.transforms import transform_vectors
from ...model.rigid import GluePaint
from .build import lock_joints
from .constants import GLUE_MAX_GAP, GLUE_MIN_WIDTH, MAX_GLUE_COMPLIANCE
from .records import Bodies, Joints, Manifolds


def glue_joints(
    bodies: Bodies, manifolds: Manifolds, strengths: Array, paints: Sequence[GluePaint | None]
) -> Joints:
    """One joint for each pair of glued bodies that share a face, as strong as that face is large.

    manifolds: those of the first frame. strengths: the stress in Pa that each body's glue bears.
    """
    a, b = manifolds["a"], manifolds["b"]
    manifolds = manifolds[(manifolds["count"] > 2) & (strengths[a] > 0.0) & (strengths[b] > 0.0)]
    one, two, anchors = bodies[manifolds["a"]], bodies[manifolds["b"]], manifolds["anchors"]
    normals = transform_vectors(two["axes"], manifolds["normal"])
    thinner = np.minimum(one["min_extent"], two["min_extent"])
    # A manifold of three points repeats its last, so that all have four.
    anchors[:, 3] = np.where(manifolds["count"][:, None, None] > 3, anchors[:, 3], anchors[:, 2])
    points = anchors[:, :, 0] @ one["axes"] + one["origin"][:, None]
    offsets = points - anchors[:, :, 1] @ two["axes"] - two["origin"][:, None]
    gaps = (offsets * normals[:, None]).sum(axis=2).max(axis=1)
    # The four triangles of a quadrilateral cover it twice, whatever the order of its corners.
    sides = np.cross(np.roll(points, 1, axis=1) - points, np.roll(points, 2, axis=1) - points)
    areas = np.linalg.norm(sides, axis=2).sum(axis=1) / 4.0
    is_flush = (gaps < GLUE_MAX_GAP * thinner) & (areas > (GLUE_MIN_WIDTH * thinner) ** 2)

    # Two bodies may touch with several pieces. Sum their areas, and average centres and normals.
    keys = manifolds["a"] << 32 | manifolds["b"]
    keys, pair_of = np.unique(keys[is_flush], return_inverse=True)
    sums = np.zeros((len(keys), 7))
    parts = np.column_stack([np.ones(len(areas)), points.mean(axis=1), normals]) * areas[:, None]
    np.add.at(sums, pair_of, parts[is_flush])
    area, a, b = sums[:, 0], keys >> 32, keys & 0xFFFFFFFF
    z = unit_rows(-sums[:, 4:] + 1e-12 * area[:, None])  # The offset keeps it from being zero.
    x = unit_rows(np.cross(np.eye(3)[abs(z).argmin(axis=1)], z))
    frames = np.stack([x, np.cross(z, x), z, sums[:, 1:4] / area[:, None]], axis=1)
    joints = lock_joints(bodies, a, b, np.stack([frames, frames], axis=1))
    joints["glue_area"] = area * np.minimum(*(_weights(paints, e, frames[:, 3]) for e in (a, b)))
    set_strengths(joints, strengths)
    joints["glue_lever"] = np.sqrt(area) / 6.0  # The section modulus of a square, over its area.
    # A small face is made softer. If it were as stiff as a large one, it would take as much of the
    # load, and crack at once.
    largest = np.zeros(len(bodies))
    np.maximum.at(largest, np.append(a, b), np.tile(area, 2))
    ratios = np.minimum(largest[a], largest[b]) / area
    joints["compliance"] = np.minimum(ratios, MAX_GLUE_COMPLIANCE)
    return joints


def _weights(paints: Sequence[GluePaint | None], bodies: Array, points: Points) -> Floats:
    """The painted weight of each of some bodies, at a point on it."""
    weights, rows_of = np.ones(len(bodies)), defaultdict(list)
    for row, body in enumerate(bodies.tolist() if any(paints) else ()):
        rows_of[id(paints[body])].append(row)
    for rows in rows_of.values():
        if paint := paints[bodies[rows[0]]]:
            corners, shares = nearest_points(paint.points, paint.triangles, points[rows])
            weights[rows] = (paint.weights[corners] * shares).sum(axis=1)
    return weights


def set_strengths(joints: Joints, strengths: Array) -> None:
    """strengths: as above. Glue that has none left breaks."""
    weaker = np.minimum(strengths[joints["a"]], strengths[joints["b"]])
    joints["break_force"] = weaker * joints["glue_area"]
    joints["is_broken"] |= joints["break_force"] == 0.0
