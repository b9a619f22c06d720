"""The backward step: contact forces that move the target until no proximity pair is too close.

Each active proximity pair is one constraint:

    C = n . (J y) - d >= 0

    y  the target positions of the nodes
    J  the Jacobian: one weight for each node, so that J y is the vector across the pair
    n  the pair's normal
    d  the distance that the pair must reach in this step

The constraints are solved by projected Gauss-Seidel. A constraint's force f is updated as

    f <- P(f - (u - b n) / W)

    u  the pair's relative motion in this step, under all the contact forces so far
    b  the least motion along the normal for which C = 0
    W  the constraint's inverse effective mass
    P  zero if the force would pull, and else a clamp of its tangential part to Coulomb's cone

A node of a stiff body yields less than its own mass would. So the response to a force is modelled
as s times that of the free node plus (1 - s) times that of its connected piece as a rigid body,
where s is the piece's `flexibility`. Momentum is conserved for any s.
"""

from collections.abc import Set
from typing import Annotated, NamedTuple

import numpy as np

from ...arrays import Array, Floats, IndexTable, Layout, PointCurves, Points, Record
from ...jit import inline, kernel
from ...numerics.rigid_modes import PointMasses, apply_wrench
from ...numerics.vectors import (
    IDENTITY,
    ZERO,
    add,
    add_scaled,
    add_to,
    apply,
    cross,
    dot,
    lerp,
    load,
    load_mat,
    norm,
    reject,
    scale,
    store,
    sub,
)
from .meshes import Embedding, MeshSet
from .proximity_pairs import ProximityPairs, load_points4, weighted_sum

CONSTRAINT = np.dtype(
    [
        ("pair", "i4"),  # The index of its proximity pair.
        ("node_count", "i4"),
        ("nodes", "i4", 16),  # Each of the pair's four points has up to four nodes.
        ("jacobian", "f8", 16),
        ("pieces", "i4", 2),  # The connected piece on each side, or -1 if it has no rigid response.
        ("linear", "f8", 2),  # The sum of each side's Jacobian weights.
        ("angular", "f8", (2, 3)),  # The moment of those weights about the piece's centre.
        ("motion", "f8", 3),  # The first side's move relative to the second, up to the target.
        ("min_motion", "f8"),  # b.
        ("inverse_mass", "f8"),  # W.
        ("force", "f8", 3),  # f.
        ("friction", "f8"),
        ("max_force", "f8"),  # Along the normal.
    ],
    align=True,
)
Constraints = Annotated[Array, Layout(CONSTRAINT, 1)]


class NodeResponse(NamedTuple):
    """How far forces move the nodes in one step."""

    target: PointMasses  # The masses are divided by dt^2, so force / mass is a distance.
    inverse_masses: Floats  # (nodes,): flexibility / mass, and zero for a kinematic node.
    flexibility: Floats  # (pieces,): 0 for a piece that is rigid, and 1 for one of free nodes.
    forces: Points  # (nodes, 3): the forces whose effect the target does not include yet.


class ConstraintGroup:
    """The constraints of the active ones among some pairs. One thread solves them."""

    def __init__(
        self,
        pairs: ProximityPairs,
        frictions: Floats,
        max_forces: Floats | None = None,
        bodies: Set[int] = frozenset({-1}),
    ) -> None:
        """bodies: those that it moves.

        Groups that have none in common may be solved side by side.
        """
        self._pairs, self._frictions, self.bodies = pairs, frictions, bodies
        self._max_forces = np.full(len(pairs), np.inf) if max_forces is None else max_forces
        self._constraints = np.empty(np.count_nonzero(pairs["is_active"]), CONSTRAINT)

    def __len__(self) -> int:
        return len(self._constraints)

    def prepare(self, meshes: MeshSet, response: NodeResponse, is_repair: bool) -> None:
        """A repair has neither friction nor a warm start."""
        limits = (self._frictions, self._max_forces)
        geometry = (meshes.arrays.paths, meshes.embedding)
        _prepare_constraints(
            self._pairs, *limits, *geometry, response, not is_repair, self._constraints
        )

    def sweep(self, response: NodeResponse) -> float:
        """Returns the largest correction, in gaps."""
        return _solve_constraints(self._constraints, self._pairs, response)

    def store_forces(self, fraction: float) -> None:
        """Move the pairs' forces a fraction of the way to those that were just solved."""
        _store_forces(self._constraints, fraction, self._pairs)


@kernel
def _store_forces(constraints: Constraints, fraction: float, pairs: ProximityPairs) -> None:
    for row in constraints:
        store(pairs[row.pair].force, lerp(load(pairs[row.pair].force), load(row.force), fraction))


@kernel
def _prepare_constraints(
    pairs: ProximityPairs,
    frictions: Floats,
    max_forces: Floats,
    paths: PointCurves,
    embedding: Embedding,
    response: NodeResponse,
    warm_start: bool,
    constraints: Constraints,
) -> None:
    """Fill one constraint for each active pair. A warm start begins from the pair's last force."""
    target, index = response.target, 0
    for number in range(len(pairs)):
        pair = pairs[number]
        if not pair.is_active:
            continue
        row = constraints[index]
        index += 1
        row.pair, row.node_count = number, 0
        row.friction, row.max_force = frictions[number] * warm_start, max_forces[number]
        for side in range(2):
            row.pieces[side], row.linear[side] = -1, 0.0
            store(row.angular[side], ZERO)
        for k in range(16):
            point, side = pair.points[k >> 2], int(k >> 2 >= pair.split)
            node = embedding.nodes[point, k & 3]
            weight = pair.weights[k >> 2] * embedding.weights[point, k & 3]
            if weight == 0.0:
                continue
            slot = 0
            while slot < row.node_count and row.nodes[slot] != node:
                slot += 1
            if slot == row.node_count:
                row.nodes[slot], row.jacobian[slot], row.node_count = node, 0.0, slot + 1
            row.jacobian[slot] += weight
            row.pieces[side] = piece = target.piece_of[node]
            row.linear[side] += weight
            arm = sub(load(target.positions[node]), load(target.pieces[piece].centre))
            add_to(row.angular[side], arm, weight)
        if row.pieces[0] == row.pieces[1]:  # Self-contact gives a piece no rigid motion.
            row.pieces[0] = row.pieces[1] = -1

        row.inverse_mass = 0.0
        store(row.force, load(pair.force) if warm_start else ZERO)
        for slot in range(row.node_count):
            row.inverse_mass += row.jacobian[slot] ** 2 * response.inverse_masses[row.nodes[slot]]
            add_to(response.forces[row.nodes[slot]], load(row.force), row.jacobian[slot])
        for side in range(2):
            own = row.pieces[side]
            if own >= 0:
                rigid = _rigid_inverse_mass(target.pieces[own], row.linear[side], row.angular[side])
                row.inverse_mass += (1.0 - response.flexibility[own]) * rigid
        before = weighted_sum(load_points4(paths[0], pair.points), pair.weights)
        after = weighted_sum(load_points4(paths[1], pair.points), pair.weights)
        store(row.motion, sub(after, before))
        row.min_motion = pair.goal - dot(before, load(pair.normal))


@inline
def _rigid_inverse_mass(piece: Record, linear: float, angular: Array) -> float:
    """An upper bound, over all directions of the force, on a piece's inverse effective mass."""
    inverse_mass = linear * linear * piece.inverse_mass
    for axis in IDENTITY:
        lever = cross(load(angular), axis)
        inverse_mass += dot(lever, apply(load_mat(piece.inverse_inertia), lever))
    return inverse_mass


@kernel
def _solve_constraints(
    constraints: Constraints, pairs: ProximityPairs, response: NodeResponse
) -> float:
    """One Gauss-Seidel sweep forwards and one backwards, so that the order favours no side.

    Returns the largest correction of the second sweep, as a fraction of its pair's gap.
    """
    largest, pieces = 0.0, response.target.pieces
    for visit in range(2 * len(constraints)):
        row = constraints[min(visit, 2 * len(constraints) - 1 - visit)]
        if row.inverse_mass <= 0.0:
            continue
        pair, motion = pairs[row.pair], load(row.motion)
        for slot in range(row.node_count):
            weight = row.jacobian[slot] * response.inverse_masses[row.nodes[slot]]
            motion = add_scaled(motion, load(response.forces[row.nodes[slot]]), weight)
        for side in range(2):
            if row.pieces[side] >= 0:
                piece = pieces[row.pieces[side]]
                rigid = cross(load(piece.rotation), load(row.angular[side]))
                rigid = add_scaled(rigid, load(piece.translation), row.linear[side])
                motion = add_scaled(motion, rigid, 1.0 - response.flexibility[row.pieces[side]])

        normal, before, mass = load(pair.normal), load(row.force), 1.0 / row.inverse_mass
        unclamped = add_scaled(before, add_scaled(motion, normal, -row.min_motion), -mass)
        normal_force, force = min(dot(unclamped, normal), row.max_force), ZERO
        if normal_force > 0.0:
            tangential = reject(unclamped, normal)
            ratio = min(1.0, row.friction * normal_force / max(norm(tangential), 1e-300))
            force = add(scale(normal, normal_force), scale(tangential, ratio))
        change = sub(force, before)
        if dot(change, change) == 0.0:
            continue

        store(row.force, force)
        for slot in range(row.node_count):
            add_to(response.forces[row.nodes[slot]], change, row.jacobian[slot])
        for side in range(2):
            if row.pieces[side] >= 0:
                torque = cross(load(row.angular[side]), change)
                apply_wrench(pieces[row.pieces[side]], scale(change, row.linear[side]), torque)
        if visit >= len(constraints):
            largest = max(largest, norm(change) * row.inverse_mass / pair.gap)
    return largest


@kernel
def find_moves(response: NodeResponse, max_moves: Floats, moves: Points) -> float:
    """How far the forces move each node. `moves` must come in with their rigid response.

    Returns the largest ratio of a move along an axis to its node's maximum.
    """
    largest = 0.0
    for node in range(len(moves)):
        rigid = scale(load(moves[node]), 1.0 - response.flexibility[response.target.piece_of[node]])
        x, y, z = add_scaled(rigid, load(response.forces[node]), response.inverse_masses[node])
        store(moves[node], (x, y, z))
        if max(abs(x), abs(y), abs(z)) > largest * max_moves[node]:
            largest = max(abs(x), abs(y), abs(z)) / max_moves[node]
    return largest


@kernel
def limit_edge_lengths(edges: IndexTable, response: NodeResponse, max_ratio: float) -> float:
    """Make the neighbours of a node that contact drags far follow it, so that no spike forms.

        C = max_ratio |y_a - y_b| - |x_a - x_b| >= 0,    J = (-t, t)

    y is the target, x is the target moved by `response.forces`, and t is the unit vector from
    x_b to x_a. Returns the greatest fraction by which it has shortened an edge.
    """
    positions, inverse_masses, worst = response.target.positions, response.inverse_masses, 0.0
    for edge in edges:
        a, b = edge[0], edge[1]
        before = sub(load(positions[a]), load(positions[b]))
        after = add_scaled(before, load(response.forces[a]), inverse_masses[a])
        after = add_scaled(after, load(response.forces[b]), -inverse_masses[b])
        inverse_mass = inverse_masses[a] + inverse_masses[b]
        if dot(after, after) > max_ratio**2 * dot(before, before) and inverse_mass > 0.0:
            excess = 1.0 - max_ratio * norm(before) / norm(after)
            tension, worst = excess / inverse_mass, max(worst, excess)
            add_to(response.forces[a], after, -tension)
            add_to(response.forces[b], after, tension)
    return worst
