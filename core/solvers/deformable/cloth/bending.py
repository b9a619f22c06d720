"""Building a cloth's hinges, plates and fold limits, and finding the substep they allow."""

import math

import numpy as np

from ....arrays import Array, Flags, Floats, IndexTable, Indices, Points, Triangles
from ....geometry.normals import area_vectors, unit_rows
from ....numerics.batches import batched
from ....numerics.graphs import edge_keys
from ..explicit.bending import HINGE
from ..explicit.fold_limit import FOLD_LIMIT
from . import constants


def build_hinges(
    rest: Points,
    triangles: Triangles,
    masses: Floats,
    is_kinematic: Flags,
    weld_ids: Indices,
    rigidity: float,
    stiffening: Floats,
    damping_time: float,
    membrane_dt: float,
) -> tuple[Array, float, Array]:
    """The batches, the longest stable time between their evaluations, and each hinge's half-edge.

    weld_ids: a seam is a hinge too, which is flat at rest. stiffening: a factor for each node.
    """
    tails, heads, opposites, first, second = half_edges(triangles, weld_ids)
    if not (len(first) and rigidity):
        return np.empty(0, HINGE), math.inf, first[:0]
    keys = edge_keys(tails, heads)
    order = np.argsort(is_seam := keys[first] != keys[second], kind="stable")
    first, second, is_seam = first[order], second[order], is_seam[order]  # Seams cut their batches.
    sides, areas = rest[heads] - rest[tails], area_vectors(rest, triangles)
    normals, areas = np.repeat(unit_rows(areas), 3, axis=0), np.linalg.norm(areas, axis=1)
    lengths = np.linalg.norm(sides, axis=1)
    heights, sides = 2.0 * np.repeat(areas, 3) / lengths, sides / lengths[:, None]
    # A half-edge's sign is -1 if its triangle is flipped against its twin's, and 0 on the boundary.
    signs, hinge_of, twins = np.zeros(len(tails)), np.zeros(len(tails), int), np.arange(len(tails))
    is_opposed = weld_ids[tails[second]] == weld_ids[heads[first]]
    signs[first], signs[second] = 1.0, np.where(is_opposed, 1.0, -1.0)
    hinge_of[first] = hinge_of[second] = np.arange(len(first))
    twins[first], twins[second] = second, first

    # A hinge's angle is spread over its two triangles, or only over one if the other is clamped.
    is_free = ~is_kinematic[triangles].all(axis=1)
    widths = (heights + (heights * np.repeat(is_free, 3))[twins]).reshape(-1, 3) / 2.0
    directions = sides.reshape(-1, 3, 3)
    stiffness = np.einsum("tai,tbi->tab", directions, directions) ** 2
    stiffness *= (rigidity * areas)[:, None, None] / (widths[:, :, None] * widths[:, None])
    signs = signs.reshape(-1, 3)
    for side in range(3):  # A boundary edge bears no moment, so its angle is eliminated.
        row = stiffness[:, side] * (signs[:, [side]] == 0.0)
        pivots = np.maximum(row[:, side], 1e-300)[:, None, None]
        stiffness -= row[:, :, None] * row[:, None] / pivots
    stiffness *= is_free[:, None, None] * (signs[:, :, None] * signs[:, None]) ** 2

    own = ((rest[opposites] - rest[tails]) * sides).sum(axis=1) / lengths
    along = [own, np.where(weld_ids[tails[twins]] == weld_ids[tails], own[twins], 1.0 - own[twins])]
    stencils = np.hstack([triangles, opposites[twins].reshape(-1, 3)])
    eigenvalues = _eigenvalue_bounds(stiffness, stencils, masses, [heights, heights[twins]], along)
    stable, min_dt = constants.BENDING_STABILITY, len(rest) / constants.MAX_BENDING_WORK
    highest = max(float(np.quantile(eigenvalues, constants.BENDING_QUANTILE)) * 1.02, 1e-30)
    factors = stiffening[triangles].mean(axis=1)
    highest = min(highest * factors.max(), stable / (2.0 * min(membrane_dt / 3.0, min_dt) ** 2))
    dt = max(
        math.sqrt(damping_time**2 + stable / highest) - damping_time,
        min(constants.MIN_BENDING_INTERVAL * membrane_dt, math.sqrt(stable / (2.0 * highest))),
    )
    damping_time = min(damping_time, (stable / (highest * dt) - dt) / 2.0)
    stiffness *= (factors * highest / np.maximum(eigenvalues * factors, highest))[:, None, None]

    rows = (stiffness * signs[:, :, None] * signs[:, None]).reshape(-1, 3)  # For each half-edge.
    halves = np.column_stack([first, first, second, second])
    columns = np.add(halves, (1, 2, 1, 2)) % 3
    neighbours = hinge_of[halves - halves % 3 + columns] - np.arange(len(first))[:, None] // 8 * 8
    itself = rows[first, first % 3] + rows[second, second % 3]
    ours, theirs = normals[first], normals[second] * signs.ravel()[second, None]
    angles = [(ours * theirs).sum(axis=1), (np.cross(theirs, ours) * sides[first]).sum(axis=1)]
    hinges = batched(
        HINGE,
        nodes=np.column_stack([tails[first], heads[first], opposites[first], opposites[second]]),
        rest=np.where(is_seam[:, None], (1.0, 0.0), np.column_stack(angles)),
        min_heights=constants.MIN_HINGE_HEIGHT * np.column_stack([heights[first], heights[second]]),
        neighbours=neighbours,
        stiffness=np.column_stack([rows[halves, columns], itself]),
        damping_time=np.full(len(first), damping_time),
    )
    return hinges, dt, first


def build_fold_limits(diagonals: IndexTable, rest: Points, triangles: Triangles) -> Array:
    """A limit for each of the (n, 2) diagonals whose quad is fairly flat at rest."""
    tails, heads, opposites, first, second = half_edges(triangles)
    normals = np.repeat(unit_rows(area_vectors(rest, triangles)), 3, axis=0)
    is_kept = np.isin(edge_keys(tails[first], heads[first]), edge_keys(*diagonals.T))
    is_kept &= (normals[first] * normals[second]).sum(axis=1) > constants.MIN_REST_FOLD_COSINE
    nodes = np.column_stack([tails[first], heads[first], opposites[first], opposites[second]])
    return np.ascontiguousarray(nodes[is_kept], np.uint32).view(FOLD_LIMIT).ravel()


def hinge_spans(rest: Points, triangles: Triangles) -> tuple[Array, Floats]:
    """The (n, 2) corners that face each other over a hinge, and their distances with it laid flat.

    A hinge is left out if the straight line between them would miss it.
    """
    tails, heads, opposites, first, second = half_edges(triangles)
    corners = np.column_stack([opposites[first], opposites[second]])
    sides, arms = rest[heads[first]] - rest[tails[first]], rest[corners] - rest[tails[first], None]
    axes = unit_rows(sides)[:, None]
    along, heights = (arms * axes).sum(axis=2), np.linalg.norm(np.cross(arms, axes), axis=2)
    crossings = (along * heights[:, ::-1]).sum(axis=1) / heights.sum(axis=1)
    is_kept = (crossings > 0.0) & (crossings < np.linalg.norm(sides, axis=1))
    return corners[is_kept], np.hypot(along[:, 0] - along[:, 1], heights.sum(axis=1))[is_kept]


def half_edges(triangles: Triangles, weld_ids: Indices | None = None) -> tuple[Array, ...]:
    """Each half-edge's tail, head and opposite corner, and then each hinge's two half-edges.

    Half-edge 3 t + k starts at corner k of triangle t. Where more than two triangles meet at an
    edge, they are paired off.
    """
    tails, heads, opposites = (np.roll(triangles, -k, axis=1).ravel() for k in range(3))
    keys = edge_keys(*(each if weld_ids is None else weld_ids[each] for each in (tails, heads)))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    ranks = np.arange(len(keys)) - keys.searchsorted(keys)
    pairs = np.flatnonzero((keys[1:] == keys[:-1]) & (ranks[:-1] % 2 == 0))
    first, second = np.sort([order[pairs], order[pairs + 1]], axis=0)[:, np.argsort(order[pairs])]
    return tails, heads, opposites, first, second


def _eigenvalue_bounds(
    stiffness: Array, stencils: Array, masses: Floats, heights: list[Array], along: list[Array]
) -> Floats:
    """A bound on each plate's highest squared frequency, with a node's mass divided among plates.

    stencils: (plates, 6) nodes. heights, along: for each half-edge, the height over it of its
    opposite corner and of its twin's, and where along it those two project.
    """
    near, far = (1.0 / each.reshape(-1, 3) for each in heights)
    on_head = near * along[0].reshape(-1, 3) + far * along[1].reshape(-1, 3)
    gradients, k = np.zeros((len(stiffness), 3, 6)), np.arange(3)
    gradients[:, k, k], gradients[:, k, (k + 1) % 3] = on_head - near - far, -on_head
    gradients[:, k, (k + 2) % 3], gradients[:, k, 3 + k] = near, far
    inverse_masses = (np.bincount(stencils.ravel(), None, len(masses)) / masses)[stencils]
    return np.einsum("tab,tan,tbn,tn->t", stiffness, gradients, gradients, inverse_masses)
