"""Rebuilding every strand of a groom from its simulated guides."""

from typing import NamedTuple

import numpy as np

from ....arrays import Array, Flags, Floats, Indices, Points, Points32, Table, Transforms
from ....jit import inline, kernel
from ....numerics.quaternions import Quat, axes_of, load_quat, normalised, store_quat
from ....numerics.vectors import ZERO, Vec, add, add_to, apply, lerp, load, load_mat, store, sub
from ....threads import parallel_for
from .constants import GUIDES_PER_STRAND
from .guides import Groom, Guides
from .rods import swung


class GuidePose(NamedTuple):
    """The simulated guides on one frame."""

    nodes: Points
    orientations: Array  # (guides, segments, 4): the quaternions of their rods.
    scalp: Points  # Its vertices on that frame.


class HeldPoints(NamedTuple):
    """For each point of a groom. See holds.py."""

    is_pinned: Flags
    leaders: Indices  # The node that a tie makes it follow, or -1.


def bend_strands(
    groom: Groom, guides: Guides, held: HeldPoints, pose: GuidePose, carriers: Transforms
) -> Points:
    """All the groom's points. Each edge rotates as its guides do there, and keeps its length.

    Pinned and tied points are then put exactly in their places, which spreads a small change of
    length over the edges before them.

    carriers: for each strand, the rigid motion of its root.
    """
    rotations, points = pose.orientations.reshape(-1, 4).copy(), np.empty_like(groom.points)
    shapes = (guides.rest, pose.nodes.reshape(guides.rest.shape))
    rest_edges, edges = (np.diff(each, axis=1).reshape(-1, 3) for each in shapes)
    _align(rest_edges, edges, guides.paddings.ravel(), rotations)
    parallel_for(_bend, len(carriers), groom, carriers, guides.knots, rotations, points, weight=10)
    nodes = (guides.rest.reshape(-1, 3), pose.nodes, guides.knots.shape[1])
    parallel_for(_hold, len(carriers), groom, held, carriers, *nodes, rotations, points)
    return points


def offsets_from(groom: Points32, starts: Indices, inward: Transforms, points: Points) -> Points32:
    """How far `points`, in world space, are from the groom's points, in the groom's space.

    inward: the transform from the world to that space, for each strand or once for all.
    """
    offsets = np.empty_like(groom)
    _offsets(groom, starts, np.ascontiguousarray(inward), points, offsets)
    return offsets


@inline
def _transformed(transform: Array, point: Vec) -> Vec:
    return add(apply(load_mat(transform), point), load(transform[3]))


@kernel
def _offsets(rest: Points32, starts: Indices, inward: Transforms, x: Points, out: Points32) -> None:
    for strand in range(len(starts) - 1):
        own = inward[min(strand, len(inward) - 1)]
        for point in range(starts[strand], starts[strand + 1]):
            store(out[point], sub(_transformed(own, load(x[point])), load(rest[point])))


@kernel
def _align(rest_edges: Points, edges: Points, paddings: Floats, rotations: Table) -> None:
    """Swing each rotation exactly onto its edge, since a rod's spring lets the two differ."""
    for index in range(len(rotations)):
        rotation, tangent = load_quat(rotations[index]), load(rest_edges[index])
        store_quat(rotations[index], swung(rotation, tangent, load(edges[index]), paddings[index]))


@inline
def _blend(total: Quat, q: Quat, weight: float) -> Quat:
    """Add a weighted quaternion to a sum, with the sign that agrees with the sum."""
    w, x, y, z = total
    if w * q[0] + x * q[1] + y * q[2] + z * q[3] < 0.0:
        weight = -weight
    return (w + weight * q[0], x + weight * q[1], y + weight * q[2], z + weight * q[3])


@inline
def _among_middles(knots: Table, guide: int, fraction: float) -> float:
    """Where a fraction of a guide's length lies among the middles of its segments, from 0."""
    last = knots.shape[1] - 2
    segment = min(int(fraction * (last + 1)), last)
    if fraction < knots[guide, segment]:  # A knot is under half a segment from its even place.
        segment -= 1
    elif fraction > knots[guide, segment + 1]:
        segment += 1
    low, high = knots[guide, segment], knots[guide, segment + 1]
    return min(max(segment + (fraction - low) / (high - low) - 0.5, 0.0), float(last))


@kernel
def _bend(
    start: int,
    stop: int,
    groom: Groom,
    carriers: Transforms,
    knots: Table,
    rotations: Table,
    out: Points,
) -> None:
    segments = knots.shape[1] - 1
    for strand in range(start, stop):
        root = groom.starts[strand]
        position = _transformed(carriers[strand], load(groom.points[root]))
        store(out[root], position)
        for point in range(root + 1, groom.starts[strand + 1]):
            middle = 0.5 * (groom.fractions[point - 1] + groom.fractions[point])
            total = (0.0, 0.0, 0.0, 0.0)
            for rank in range(GUIDES_PER_STRAND):
                guide, weight = groom.nearest[strand, rank], groom.weights[strand, rank]
                along = _among_middles(knots, guide, middle)
                segment = min(int(along), segments - 2)
                row = guide * segments + segment
                total = _blend(total, load_quat(rotations[row]), weight * (segment + 1 - along))
                total = _blend(total, load_quat(rotations[row + 1]), weight * (along - segment))
            edge = sub(load(groom.points[point]), load(groom.points[point - 1]))
            position = add(position, apply(axes_of(normalised(total)), edge))
            store(out[point], position)


@kernel
def _hold(
    start: int,
    stop: int,
    groom: Groom,
    held: HeldPoints,
    carriers: Transforms,
    rest_nodes: Points,
    nodes: Points,
    width: int,
    rotations: Table,
    points: Points,
) -> None:
    """Move each held point to its goal. The moves are interpolated along the strand between them.

    width: the number of nodes in a guide.
    """
    for strand in range(start, stop):
        last, last_move, end = groom.starts[strand], ZERO, groom.starts[strand + 1]
        for point in range(last + 1, end):
            node = held.leaders[point]
            if held.is_pinned[point]:
                goal = _transformed(carriers[strand], load(groom.points[point]))
            elif node >= 0:
                segment = node // width * (width - 1) + max(node % width - 1, 0)
                arm = sub(load(groom.points[point]), load(rest_nodes[node]))
                goal = add(load(nodes[node]), apply(axes_of(load_quat(rotations[segment])), arm))
            else:
                continue
            move = sub(goal, load(points[point]))
            for each in range(last + 1, point + 1):
                add_to(points[each], lerp(last_move, move, (each - last) / (point - last)), 1.0)
            last, last_move = point, move
        for each in range(last + 1, end if last > groom.starts[strand] else 0):
            add_to(points[each], last_move, 1.0)
