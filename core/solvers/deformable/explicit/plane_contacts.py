"""The contact step's proximity pairs, as planes that are held through a round of substeps.

    C = n . (J d + p t) - (b_0 + b_1 t) >= 0

    d  the displacements of the nodes since the start of the step
    J  the Jacobian: one weight for each node, so that J d is the pair's relative move
    n  the plane's normal
    t  the fraction of the round that has passed
    p  the relative move that kinematic points add over the round
    b  the least move along the normal: at the start of the round, and its rise over the round

Friction cancels the substep's tangential motion, up to the coefficient times the normal correction.

A contact is projected once in each substep, with no warm start, so it yields like a spring whose
stiffness is its effective mass over dt^2. A warm start would be firmer, but rings under a load.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ....arrays import Array, Floats, Indices, Layout, PointCurves, Record
from ....collision.contact.meshes import Embedding
from ....collision.contact.proximity_pairs import (
    TOUCHING,
    ProximityPairs,
    closest,
    lerp_points4,
    load_points4,
    separation,
    weighted_sum,
)
from ....jit import always_inline, inline, kernel, unsigned
from ....numerics.batches import lane
from ....numerics.lanes import load_row, row_dot, row_of, store_row, vector_of
from ....numerics.vectors import ZERO, add_scaled, dot, fade, lerp, load, norm, scale, store, sub
from .constants import (
    ACTIVE_DISTANCE,
    HEAD_ON_COSINE,
    MIN_INVERSE_MASS_RATIO,
    MIN_PLANE_CLEARANCE,
    SLIP_OVERSTRETCH,
)
from .particles import SubstepParticles, correct, first_of

CONTACT = np.dtype(
    [
        ("normal", "f4", 4),
        ("kinematic_move", "f4", 4),  # p.
        ("min_move", "f4", 2),  # b.
        ("friction", "f4"),
        ("effective_mass", "f4"),
        ("max_depth", "f4"),  # The most that it corrects in one substep.
        ("depth_sum", "f4"),  # The sum of its corrections in the round.
        ("pair", "i4"),  # The index of its proximity pair.
        ("node_count", "u4"),
        # One of the four points is a node, and each of the others has up to four.
        ("jacobian", np.dtype([("node", "u4"), ("weight", "f4")]), 13),
    ]
)
PlaneContacts = Annotated[Array, Layout(CONTACT, 1)]


class PlaneParameters(NamedTuple):
    """The parameters of a group of contacts. Distances are in metres."""

    friction: float
    opening: float  # How far a pair that is too close is opened in one round.
    max_depth: float = np.inf  # The most that a contact corrects in one substep.
    pinch_depth: float = np.inf  # A contact that is pressed this deep has no friction.


@kernel
def predict_paths(
    whole: PointCurves,
    embedding: Embedding,
    particles: SubstepParticles,
    start: float,
    end: float,
    substeps: int,
    paths: PointCurves,
) -> None:
    """Fill `paths` with the points' paths through one round, if no force acted on them.

    whole: their paths through the step. start, end: the round, as fractions of the step.
    """
    for point in range(len(embedding.dynamic_weights)):
        first, last = load(whole[0, point]), load(whole[1, point])
        if embedding.dynamic_weights[point] == 0.0:
            first, last = lerp(first, last, start), lerp(first, last, end)
        else:
            move = ZERO  # In one substep.
            for corner in range(4):
                node, w = embedding.nodes[point, corner], embedding.weights[point, corner]
                if w != 0.0:
                    first = add_scaled(first, vector_of(load_row(particles.displacements, node)), w)
                    move = add_scaled(move, vector_of(load_row(particles.velocities, node)), w)
            last = add_scaled(first, move, float(substeps))
        store(paths[0, point], first)
        store(paths[1, point], last)


@kernel
def choose_planes(start: int, stop: int, pairs: ProximityPairs, paths: PointCurves) -> None:
    """Set each pair's normal and weights for a round, and whether it is active.

    The plane at the start would trip a pair that slides past an edge, so such a pair takes the
    plane where its sides pass closest. That plane is refused if the pair would start well inside
    it, as when it is heading through a surface.
    """
    for pair in pairs[start:stop]:
        first, last = load_points4(paths[0], pair.points), load_points4(paths[1], pair.points)
        normal, near = load(pair.normal), ACTIVE_DISTANCE * pair.gap
        least = min(separation(first, pair.split, normal), separation(last, pair.split, normal))
        if least < near:
            distance, normal, weights = closest(first, pair.split)
            move = sub(weighted_sum(last, weights), scale(normal, distance))
            approach = -dot(move, normal)
            if distance - approach < pair.gap and HEAD_ON_COSINE * norm(move) > approach > 0.0:
                time = min(distance * approach / dot(move, move), 1.0)
                _, new_normal, new_weights = closest(lerp_points4(first, last, time), pair.split)
                clearance = dot(weighted_sum(first, new_weights), new_normal)
                if clearance > MIN_PLANE_CLEARANCE * min(distance, pair.gap):
                    normal, weights = new_normal, new_weights
            least = min(distance, dot(weighted_sum(last, weights), normal))
            least = least if distance > TOUCHING * pair.gap else near
            store(pair.normal, normal)
            pair.weights[0], pair.weights[1], pair.weights[2], pair.weights[3] = weights
        pair.is_active, pair.is_known = least < near, True
        if not pair.is_active:
            store(pair.force, ZERO)


@kernel
def prepare_contacts(
    pairs: ProximityPairs,
    paths: PointCurves,
    embedding: Embedding,
    particles: SubstepParticles,
    overstretch: Floats,
    parameters: PlaneParameters,
    contacts: PlaneContacts,
) -> int:
    """Fill one contact for each active pair, and return their number."""
    count = 0
    for number in range(len(pairs)):
        pair = pairs[number]
        if not pair.is_active:
            continue
        contact, normal = contacts[count], load(pair.normal)
        count += 1
        contact.pair, contact.depth_sum, contact.max_depth = number, 0.0, parameters.max_depth
        _fill_jacobian(pair, paths, embedding, contact)
        inverse_mass, largest, moved, stretched = 0.0, 1e-30, 0.0, 0.0
        for slot in range(contact.node_count):
            node, weight = contact.jacobian[slot].node, contact.jacobian[slot].weight
            inverse_mass += weight * weight * particles.inverse_masses[node]
            largest = max(largest, particles.inverse_masses[node])
            stretched = max(stretched, overstretch[node])
            moved += weight * dot(vector_of(load_row(particles.displacements, node)), normal)
        inverse_mass = max(inverse_mass, MIN_INVERSE_MASS_RATIO * largest)

        # The contact starts at the depth that its last force needed, and opens the rest gradually.
        distance = dot(weighted_sum(load_points4(paths[0], pair.points), pair.weights), normal)
        depth = norm(load(pair.force)) * inverse_mass
        goal = min(parameters.opening + depth, pair.gap - distance)
        contact.min_move[0], contact.min_move[1] = moved + min(goal, depth), max(goal - depth, 0.0)
        grip = fade(stretched, *SLIP_OVERSTRETCH) * fade(depth / parameters.pinch_depth, 0.3, 1.0)
        contact.effective_mass, contact.friction = 1.0 / inverse_mass, parameters.friction * grip
        store_row(contact.normal, 0, row_of(normal))
    return count


@always_inline
def _fill_jacobian(pair: Record, paths: PointCurves, embedding: Embedding, contact: Record) -> None:
    """Give each node of the pair's dynamic points one entry, and sum the other points' moves."""
    kinematic_move, contact.node_count = ZERO, 0
    for k in range(4):
        point = pair.points[k]
        if embedding.dynamic_weights[point] == 0.0:
            move = sub(load(paths[1, point]), load(paths[0, point]))
            kinematic_move = add_scaled(kinematic_move, move, pair.weights[k])
            continue
        for corner in range(4):
            node = embedding.nodes[point, corner]
            weight = pair.weights[k] * embedding.weights[point, corner]
            if weight != 0.0:
                slot = 0
                while slot < contact.node_count and contact.jacobian[slot].node != node:
                    slot += 1
                if slot == contact.node_count:
                    contact.jacobian[slot].node, contact.jacobian[slot].weight = node, 0.0
                    contact.node_count = slot + 1
                contact.jacobian[slot].weight += weight
    store_row(contact.kinematic_move, 0, row_of(kinematic_move))


@inline
def project_contacts(
    contacts: PlaneContacts, own: Indices, particles: SubstepParticles, now: float, before: float
) -> None:
    """now, before: the fractions of the round at the end and at the start of this substep."""
    for index in own:
        contact = contacts[unsigned(index)]
        normal, move = lane(contact.normal), lane(contact.kinematic_move) * now
        for slot in range(contact.node_count):
            entry = contact.jacobian[slot]
            move = move + load_row(particles.displacements, entry.node) * entry.weight
        depth = contact.min_move[0] + contact.min_move[1] * now - first_of(row_dot(move, normal))
        if depth <= 0.0:
            continue
        depth = min(depth, contact.max_depth)
        slip = lane(contact.kinematic_move) * (now - before)
        for slot in range(contact.node_count):
            entry = contact.jacobian[slot]
            slip = slip + load_row(particles.velocities, entry.node) * entry.weight
        slip = slip - normal * row_dot(slip, normal)
        grip = min(1.0, contact.friction * depth / np.sqrt(first_of(row_dot(slip, slip)) + 1e-40))
        force = (normal * depth - slip * grip) * contact.effective_mass
        contact.depth_sum += depth
        for slot in range(contact.node_count):
            node, weight = contact.jacobian[slot].node, contact.jacobian[slot].weight
            correct(particles, node, force * (weight * particles.inverse_masses[node]))


@kernel
def find_parts(contacts: PlaneContacts, part_of: Indices, cut: int, parts: Indices) -> None:
    """Fill `parts` with that of each contact's nodes, or with `cut` if they are in several."""
    for index in range(len(contacts)):
        contact = contacts[index]
        part = part_of[contact.jacobian[0].node] if contact.node_count else cut
        for slot in range(1, contact.node_count):
            part = part if part_of[contact.jacobian[slot].node] == part else cut
        parts[index] = part


@kernel
def store_forces(contacts: PlaneContacts, substeps: int, pairs: ProximityPairs) -> float:
    """Give each pair its mean normal force. Returns the largest mean depth, in gaps."""
    deepest = 0.0
    for contact in contacts:
        pair, depth = pairs[contact.pair], contact.depth_sum / substeps
        store(pair.force, scale(load(pair.normal), depth * contact.effective_mass))
        deepest = max(deepest, depth / pair.gap)
    return deepest
