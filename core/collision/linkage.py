"""How a rigid shape gives way to a push, together with the shapes that joints link to it.

    R = W - W J^T (J W J^T)^-1 J W

W has the inverse masses and inertias of the linked shapes, and J the relative motion at each of
their joints. R takes a push and a twist on any of them to the motion of all.
"""

import numpy as np

from ..arrays import Array
from .shapes import Others

_MAX_SHAPES = 24  # Further ones count as loose, which bounds the cost. A ragdoll has fewer.
_COMPLIANCE = 1e-6  # Of a joint, over that of its shapes. A hinge's two pivots are redundant.
# _CROSS @ r is the matrix that takes a small rotation to the motion of the point at r.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(2, 0, 1)


def rigid_responses(positions: Array, masses: Array, is_line: bool = False) -> tuple[Array, ...]:
    """For n sets of k point masses: their centres, their (n, 6, 6) W, and (n, k, 3, 6) tables.

    A table takes a push and a twist on the set to the impulse on each point. A line does not turn.
    """
    totals = masses.sum(axis=1)
    centres = np.einsum("nk,nki->ni", masses, positions) / totals[:, None]
    motions = _point_motions(positions - centres[:, None])
    inverses = np.zeros((len(masses), 6, 6))
    inverses[:, :3, :3] = np.eye(3) / totals[:, None, None]
    if not is_line:
        turning = motions[..., 3:]
        inverses[:, 3:, 3:] = np.linalg.inv(
            np.einsum("nk,nkia,nkib->nab", masses, turning, turning)
        )
    return centres, inverses, masses[..., None, None] * (motions @ inverses[:, None])


def linked_response(others: Others, shape: int) -> tuple[Array, Array, Array]:
    """A shape's own (6, 6) block of R, the nodes of all linked shapes, and their table."""
    members, ends, points = _linked_to(others, shape)
    nodes, count = others.starts[members, None] + np.arange(4), len(members)
    positions, _, masses, is_kinematic = others.nodes
    centres, inverses, tables = rigid_responses(positions[nodes], masses[nodes])
    inverses *= ~is_kinematic[nodes[:, :1], None]
    wrenches = np.zeros((count, 6, 6))  # On each shape, for a unit push or twist on the first.
    wrenches[0] = np.eye(6)
    if len(ends) and inverses[0].any():
        jacobians = np.zeros((len(ends), count + 1, 3, 6))  # The last shape is the still world.
        for side, sign in enumerate((1.0, -1.0)):
            arms = points - centres.take(ends[:, side], axis=0, mode="clip")
            jacobians[range(len(ends)), ends[:, side]] = sign * _point_motions(arms)
        jacobians = jacobians[:, :count]
        rows, weighted = (
            each.swapaxes(1, 2).reshape(-1, 6 * count) for each in (jacobians, jacobians @ inverses)
        )
        matrix = np.einsum("ik,jk->ij", weighted, rows)
        matrix += np.diag(_COMPLIANCE * matrix.diagonal() + 1e-300)
        reactions = np.linalg.solve(matrix, weighted[:, :6])
        wrenches -= np.einsum("ik,ia->ka", rows, reactions).reshape(count, 6, 6)
    return inverses[0] @ wrenches[0], nodes.ravel(), (tables @ wrenches[:, None]).reshape(-1, 3, 6)


def _linked_to(others: Others, shape: int) -> tuple[list[int], Array, Array]:
    """A shape and those linked to it. Then each joint's two indices among those, and its point."""
    shapes, points, normals = others.pivots
    is_joint = ~normals.any(axis=1)
    pairs, members = shapes[is_joint].tolist(), [int(shape)]
    for member in members:  # It grows meanwhile.
        for pair in pairs:
            other = pair[int(pair[0] == member)]
            if (
                member in pair
                and other >= 0
                and other not in members
                and len(members) < _MAX_SHAPES
            ):
                members.append(other)
    place = np.full(len(others) + 1, -2)
    place[[*members, -1]] = [*range(len(members)), -1]
    ends = place[shapes[is_joint]]
    is_kept = (ends > -2).all(axis=1) & (ends >= 0).any(axis=1)
    return members, ends[is_kept], points[is_joint][is_kept]


def _point_motions(arms: Array) -> Array:
    """(..., 3, 6): from a translation and a small rotation to the motion of a point at each arm."""
    turning = np.einsum("iaj,...j->...ia", _CROSS, arms)
    return np.concatenate([np.broadcast_to(np.eye(3), turning.shape), turning], axis=-1)
