"""What a contact does during a step, in which its plane stands.

    depth = give * log(1 + push / weight)        grip = (grip - k slip), at most friction * push

The rope hardens as it is squashed, so it carries its own weight and a million times that at
almost the same depth. Each turn of the solver takes the tangent of that law, as a spring in the
rope's own matrix, so a contact feels the whole rope and its load.
"""

import math

from ...arrays import Record, Table
from ...geometry.closest import closest_between_segments
from ...jit import inline
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    ZERO,
    Mat,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    aside,
    clamp,
    dot,
    lerp,
    load,
    load_mat,
    mix,
    norm,
    outer,
    scale,
    store,
    store_mat,
    sub,
)
from .records import REMEMBERED, Contacts, Ropes, System

_GIVE = 0.01  # In thicknesses.
_GRIP = 0.2  # How stiff it is along the surface, as a share of how stiff across.
_LETTING_GO = 0.1
_OVERRUN = 0.2
_MISS = 0.08  # How far a plane may be from the true surface, as a share of their distance.


@inline
def add_contact(ropes: Ropes, contact: Record, system: System) -> None:
    give, normal = _GIVE * contact.thickness, load(contact.normal)
    stiffness = (contact.push + contact.weight) / give
    depth = _depth_of(contact)
    contact.stiffness, contact.preload = stiffness, contact.push - stiffness * (contact.gap + depth)
    store(contact.move, relative_move(ropes, contact))
    push, grip, holding = _forces(contact, 0.0)
    force = add_scaled(grip, normal, push)
    store(contact.force, force)

    # While it slides, the secant: with the true derivative, friction overshoots and reverses.
    tangential, pressing = _GRIP * stiffness * holding, stiffness if push > 0.0 else 0.0
    matrix = mix(IDENTITY, tangential, outer(normal, normal), pressing - tangential)
    store_mat(contact.matrix, matrix)
    if push > 0.0 or holding > 0.0:
        _add_spring(system, contact.node, contact.along, force, matrix)
        if contact.other_node >= 0:
            _add_spring(system, contact.other_node, contact.other_along, scale(force, -1.0), matrix)


@inline
def take_change(contact: Record, change: Table) -> None:
    a, b = contact.node, contact.other_node
    store(contact.change, lerp(load(change[a]), load(change[a + 1]), contact.along))
    if b >= 0:
        add_to(
            contact.change, lerp(load(change[b]), load(change[b + 1]), contact.other_along), -1.0
        )


@inline
def surprise(contact: Record, share: float) -> float:
    """How much more it resists a share of the change than its matrix foretold."""
    push, grip, _ = _forces(contact, share)
    change = load(contact.change)
    foretold = add_scaled(load(contact.force), apply(load_mat(contact.matrix), change), -share)
    return dot(sub(foretold, add_scaled(grip, load(contact.normal), push)), change)


@inline
def update_push(contact: Record, share: float) -> float:
    """Choose where to take the next tangent. Returns the turn's error, in thicknesses."""
    push, _, _ = _forces(contact, share)
    normal, change = load(contact.normal), scale(load(contact.change), share)
    foretold = dot(sub(load(contact.force), apply(load_mat(contact.matrix), change)), normal)
    depth = (
        max(-contact.gap - dot(add(load(contact.move), change), normal), 0.0) / contact.thickness
    )
    error = abs(depth - _GIVE * math.log1p(push / contact.weight))
    error += (
        _GIVE
        * (abs(push - foretold) + contact.friction * abs(push - contact.push))
        / (max(push, contact.push) + contact.weight)
    )
    # From below, tangents of this law close in on the answer without passing it.
    lawful = contact.weight * math.expm1(min(depth / _GIVE, 100.0))
    contact.push = min(push or _LETTING_GO * contact.push, lawful)
    return error


@inline
def add_coupling(contacts: Contacts, moves: Table, sign: float, forces: Table) -> float:
    """The part of the matrix that joins two places on ropes, which no band can hold.

    Adds `sign` times its product with `moves`. Returns that product's dot with them.
    """
    work = 0.0
    for index in range(len(contacts)):
        contact = contacts[index]
        if is_coupling(contact):
            a, s, b, t = contact.node, contact.along, contact.other_node, contact.other_along
            here = lerp(load(moves[a]), load(moves[a + 1]), s)
            there = lerp(load(moves[b]), load(moves[b + 1]), t)
            on_here, on_there = (
                apply(load_mat(contact.matrix), there),
                apply(load_mat(contact.matrix), here),
            )
            _spread(forces, a, s, scale(on_here, -sign))
            _spread(forces, b, t, scale(on_there, -sign))
            work -= 2.0 * dot(here, on_here)
    return work


@inline
def is_coupling(contact: Record) -> bool:
    matrix = contact.matrix
    return contact.other_node >= 0 and matrix[0, 0] + matrix[1, 1] + matrix[2, 2] > 0.0


@inline
def haste_of(ropes: Ropes, contact: Record) -> float:
    """How many times as long the step was as this contact's plane can be trusted for."""
    capsule, move, haste = ropes.capsules[contact.capsule], relative_move(ropes, contact), 0.0
    if contact.push > 0.0:
        length = norm(sub(load(ropes.points[capsule.tail]), load(ropes.points[capsule.head])))
        haste = norm(move) / max(contact.thickness, capsule.radius, 0.25 * length)
    if contact.gap + dot(move, load(contact.normal)) < norm(move):
        haste = max(haste, _overrun(ropes, contact.node, contact.along, move, contact))
        if contact.other >= 0:
            back = scale(move, -1.0)
            haste = max(
                haste, _overrun(ropes, contact.other_node, contact.other_along, back, contact)
            )
    # The miss grows with the square of the step. Were it let grow, the rope would cut through.
    height = _height(ropes, contact, 0.0)
    room = height - contact.gap - _depth_of(contact)
    miss = room - _height(ropes, contact, 1.0)
    if miss > 0.0 and height > 0.5 * contact.distance:  # Else another contact is the nearer.
        haste = max(haste, math.sqrt(miss / (_MISS * max(room, 0.3 * contact.thickness))))
    return haste


@inline
def _overrun(ropes: Ropes, segment: int, along: float, move: Vec, contact: Record) -> float:
    """A contact must not slide far onto the next segment, which may bend into its way."""
    leg = sub(load(ropes.points[segment + 1]), load(ropes.points[segment]))
    length, thickness = norm(leg), contact.thickness
    if not 0.0 < along < 1.0 or length < thickness:
        return 0.0
    slide = dot(move, leg) / length
    return abs(slide) / (
        length * (along if slide > 0.0 else 1.0 - along)
        + _OVERRUN * clamp(contact.distance, 0.3 * thickness, thickness)
    )


@inline
def _height(ropes: Ropes, contact: Record, share: float) -> float:
    """Along the normal, of the capsule's nearest point, after a share of the step."""
    capsule = ropes.capsules[contact.capsule]
    head, tail = _moved(ropes, capsule.head, share), _moved(ropes, capsule.tail, share)
    a = b = add_scaled(load(contact.point), load(contact.carried), share)
    if contact.other >= 0:
        other = ropes.capsules[contact.other]
        a, b = _moved(ropes, other.head, share), _moved(ropes, other.tail, share)
    s, t = closest_between_segments(head, tail, a, b)
    return dot(sub(lerp(head, tail, s), lerp(a, b, t)), load(contact.normal))


@inline
def recall(ropes: Ropes, contact: Record) -> None:
    """Start from the forces of the last step's contact that is most like it."""
    normal, place = load(contact.normal), contact.node + contact.along
    capsule = ropes.capsules[contact.capsule]
    best, contact.push = 0.6, 0.0
    store(contact.grip, ZERO)
    store(contact.change, ZERO)
    for slot in range(capsule.remembered):
        memory = ropes.memories[contact.capsule, slot]
        unlike = abs(memory.place - place) / max(capsule.tail - capsule.head, 1)
        unlike += norm(sub(load(memory.normal), normal))
        is_same = abs(memory.other - contact.other) <= int(contact.other >= 0)
        if is_same and unlike < best and contact.gap < 0.05 * contact.thickness:
            best, contact.push = unlike, memory.push
            store(contact.grip, aside(load(memory.grip), normal))


@inline
def remember(ropes: Ropes, contact: Record) -> None:
    capsule = ropes.capsules[contact.capsule]
    capsule.depth = max(capsule.depth, _depth_of(contact))
    if capsule.remembered < REMEMBERED:
        memory = ropes.memories[contact.capsule, capsule.remembered]
        memory.other, memory.place = contact.other, contact.node + contact.along
        memory.push = contact.push
        store(memory.normal, load(contact.normal))
        store(memory.grip, _forces(contact, 1.0)[1])
        capsule.remembered += 1


@inline
def deaden(ropes: Ropes, contact: Record) -> None:
    """BDF2 carries a sudden stop on into a bounce, and a rope lands dead."""
    normal = load(contact.normal)
    node = ropes.nodes[contact.node + int(contact.along > 0.5)]
    add_to(node.velocity, normal, dot(sub(load(node.drift), load(node.velocity)), normal))
    store(node.acceleration, aside(load(node.acceleration), normal))


@inline
def _depth_of(contact: Record) -> float:
    return _GIVE * contact.thickness * math.log1p(contact.push / contact.weight)


@inline
def _forces(contact: Record, share: float) -> tuple[float, Vec, float]:
    """After a share of the change: the push, the grip, and the share of its spring that holds."""
    move, normal = add_scaled(load(contact.move), load(contact.change), share), load(contact.normal)
    push = max(contact.preload - contact.stiffness * dot(move, normal), 0.0)
    grip = add_scaled(load(contact.grip), aside(move, normal), -_GRIP * contact.stiffness)
    holding = min(contact.friction * contact.push / max(norm(grip), TINY), 1.0)
    return push, scale(grip, holding), holding


@inline
def relative_move(ropes: Ropes, contact: Record) -> Vec:
    nodes, a, b = ropes.nodes, contact.node, contact.other_node
    move = lerp(load(nodes[a].move), load(nodes[a + 1].move), contact.along)
    if b < 0:
        return sub(move, load(contact.carried))
    return sub(move, lerp(load(nodes[b].move), load(nodes[b + 1].move), contact.other_along))


@inline
def _moved(ropes: Ropes, node: int, share: float) -> Vec:
    return add_scaled(load(ropes.points[node]), load(ropes.nodes[node].move), share)


@inline
def _add_spring(system: System, segment: int, along: float, force: Vec, matrix: Mat) -> None:
    row, after, rest = system.rows[segment], system.rows[segment + 1], 1.0 - along
    store_mat(row.own, mix(load_mat(row.own), 1.0, matrix, rest * rest))
    store_mat(row.next, mix(load_mat(row.next), 1.0, matrix, rest * along))
    store_mat(after.own, mix(load_mat(after.own), 1.0, matrix, along * along))
    _spread(system.force, segment, along, force)


@inline
def _spread(forces: Table, segment: int, along: float, force: Vec) -> None:
    add_to(forces[segment], force, 1.0 - along)
    add_to(forces[segment + 1], force, along)
