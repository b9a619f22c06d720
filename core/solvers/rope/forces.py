"""The forces inside a strand, and their derivatives, as rows of a chain's system.

    inertia    mass / (b h)² (free move - move)
    length     |leg| - rest = compliance * tension
    tension    turns with its segment, so it resists a sideways move by tension / |leg|
    bending    an energy of EI |change of direction|² / (2 * mean length), at each inner node

The third is the geometric stiffness. Without it, a load of a thousand times the rope's mass
would shake the rope apart at any step over a ten-thousandth of a second.
"""

from ...arrays import Record
from ...jit import inline
from ...numerics.chain import NOTHING
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    ZERO,
    Vec,
    add,
    add_scaled,
    load,
    mix,
    norm,
    outer,
    scale,
    store,
    store_mat,
    sub,
)
from .records import EARTH, Ropes, System

# In units of the strand's weight, with its loads.
_DOUBLING = 1e8  # The tension that would double its length. Two pins would otherwise lock it.
_GIVES = 4000.0  # Past this it stretches like elastic, since the animation insists.
_PUSHES = 30.0  # Segments of its own that it can push along a floor.
_DIGITS = 1e-11  # No link is stiffer, in the matrix, than its neighbours can be told from.


@inline
def assemble(ropes: Ropes, strand: Record, system: System) -> None:
    nodes, first, last = ropes.nodes, strand.first, strand.stop - 1
    most = greatest_tension(strand)
    # What the segment before this node, and the bend at the node before it, leave for it.
    force, own = ZERO, NOTHING
    slope, inverse_before, bend, turn = ZERO, 0.0, 0.0, ZERO
    for index in range(first, last + 1):
        node, row = nodes[index], system.rows[index]
        force = add_scaled(force, sub(load(node.free_move), load(node.move)), node.inertia)
        rest = node.share * strand.next_length
        inverse = 0.0 if node.is_gap else 1.0 / rest
        leg = ZERO if node.is_gap else leg_of(ropes, index)
        length = norm(leg)
        direction = scale(leg, 1.0 / max(length, TINY))

        # A bend at this node acts on the one before it, which is finished off here.
        next_slope = scale(leg, inverse)
        next_bend = 2.0 * strand.rigidity * inverse * inverse_before
        next_bend /= inverse + inverse_before + TINY
        next_turn = scale(sub(next_slope, slope), next_bend)
        middle = inverse + inverse_before
        if index > first:
            before = system.rows[index - 1]
            before.far = next_bend * inverse_before * inverse
            for axis in range(3):
                before.own[axis, axis] += next_bend * inverse_before**2
                before.next[axis, axis] -= next_bend * inverse_before * middle
                system.force[index - 1, axis] -= next_turn[axis] * inverse_before
        force = add_scaled(add_scaled(force, next_turn, middle), turn, -inverse_before)
        diagonal = node.inertia + next_bend * middle**2 + bend * inverse_before**2

        error, compliance = 0.0, 1.0
        if not node.is_gap:
            error, compliance = _stretch(
                node, strand, length, least_tension(ropes, strand, index), most
            )
        sway = max(node.pull, 0.0) / max(length, 0.1 * rest, TINY)
        sideways = mix(IDENTITY, sway, outer(direction, direction), -sway)
        store_mat(row.own, mix(mix(own, 1.0, sideways, 1.0), 1.0, IDENTITY, diagonal))
        store_mat(row.next, mix(sideways, -1.0, IDENTITY, -next_bend * middle * inverse))
        store(row.direction, direction)
        row.far, row.compliance = 0.0, max(compliance, _DIGITS / (diagonal + sway))
        row.is_fixed = (index == first and strand.is_held[0]) or (
            index == last and strand.is_held[1]
        )
        force = add_scaled(force, load(node.flaw), min(node.pull, 0.0) * node.share)
        store(system.force[index], add_scaled(force, direction, node.pull))
        system.force[index, 3] = -error

        force, own = scale(direction, -node.pull), sideways
        slope, inverse_before, bend, turn = next_slope, inverse, next_bend, next_turn


@inline
def leg_of(ropes: Ropes, segment: int) -> Vec:
    """From the segment's first node to its second, after their moves."""
    leg = sub(load(ropes.points[segment + 1]), load(ropes.points[segment]))
    return add(leg, sub(load(ropes.nodes[segment + 1].move), load(ropes.nodes[segment].move)))


@inline
def greatest_tension(strand: Record) -> float:
    return max(_GIVES * strand.burden, 2.0 * strand.break_force)


@inline
def least_tension(ropes: Ropes, strand: Record, segment: int) -> float:
    """Pushed harder, a segment would buckle within one step. It crumples instead."""
    node = ropes.nodes[segment]
    rest = node.share * strand.next_length
    inertia = min(node.inertia, ropes.nodes[segment + 1].inertia)
    resting = EARTH * strand.density * min(0.5 * strand.next_length, _PUSHES * rest)
    return -(0.25 * inertia * rest + 4.0 * strand.rigidity / rest**2 + resting)


@inline
def _stretch(
    node: Record, strand: Record, length: float, least: float, most: float
) -> tuple[float, float]:
    """How much too long a segment is for its tension, and how it yields to more."""
    rest = node.share * strand.next_length
    compliance = rest / (_DOUBLING * strand.burden)
    if least <= node.pull <= most:
        return length - rest - compliance * node.pull, compliance
    limit = most if node.pull > most else least
    excess, compliance = length - rest - compliance * limit, rest / abs(limit)
    # The tension that took it here was that of a rigid segment, and may be far too large.
    node.pull = limit * (1.0 + 1e-9 + max(excess / (compliance * limit), 0.0))
    return excess - compliance * (node.pull - limit), compliance
