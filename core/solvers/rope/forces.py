"""The forces inside a strand and their derivatives, as the rows of numerics/chain.py.

Segment i is the edge e = x[i + 1] - x[i] after the step, with rest length l and tension T.

    inertia    a force of  m / (b dt)² (free_dx - dx)  on each node (integrate.py)
    length     C = |e| - l - compliance T = 0        J = [-e / |e|, e / |e|]
    tension    turns with its segment, so it resists a sideways displacement by T / |e|
    bending    an energy of  EI |e / l - e' / l'|² / (l + l')  between a segment and the one before

The third is the geometric stiffness. Without it, a load of a thousand times the rope's mass would
shake the rope apart at any step over a ten-thousandth of a second.
"""

from ...arrays import Record
from ...jit import inline
from ...numerics.chain import ZERO_MATRIX
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    ZERO,
    add,
    add_scaled,
    combine,
    load,
    norm,
    outer,
    scale,
    store,
    store_mat,
    sub,
)
from . import constants as const
from .records import NewtonScratch, RopeState


@inline
def assemble_strand(ropes: RopeState, strand: Record, system: NewtonScratch) -> None:
    """Write a strand's rows and right-hand side, linearised about its nodes' current `dx`."""
    nodes, points, first, last = ropes.nodes, ropes.points, strand.first, strand.stop - 1
    is_pinned = strand.is_pinned
    # These carry over what the segment before a node, and the bend before that, add to the node.
    force, own = ZERO, ZERO_MATRIX
    last_slope, last_inverse, last_bend, last_moment = ZERO, 0.0, 0.0, ZERO
    for index in range(first, last + 1):
        node, row = nodes[index], system.rows[index]
        force = add_scaled(force, sub(load(node.free_dx), load(node.dx)), node.inertia)
        rest = node.fraction * strand.next_length
        edge, inverse, length, error, compliance = ZERO, 0.0, 0.0, 0.0, 1.0
        if not node.is_gap:
            edge = sub(load(points[index + 1]), load(points[index]))
            edge = add(edge, sub(load(nodes[index + 1].dx), load(node.dx)))
            inverse, length = 1.0 / rest, norm(edge)
            error, compliance = _length_constraint(ropes, strand, index, length)
        direction, tension = scale(edge, 1.0 / max(length, TINY)), node.trial_tension

        # The bend at this node also acts on the node before it, whose row is completed here.
        slope, both = scale(edge, inverse), inverse + last_inverse
        bend = 2.0 * strand.bending_stiffness * inverse * last_inverse / (both + TINY)
        moment = scale(sub(slope, last_slope), bend)
        if index > first:
            before = system.rows[index - 1]
            before.second_upper = bend * last_inverse * inverse
            for axis in range(3):
                before.diagonal[axis, axis] += bend * last_inverse**2
                before.upper[axis, axis] -= bend * last_inverse * both
                system.force[index - 1, axis] -= moment[axis] * last_inverse
        force = add_scaled(add_scaled(force, moment, both), last_moment, -last_inverse)
        diagonal = node.inertia + bend * both**2 + last_bend * last_inverse**2

        k = max(tension, 0.0) / max(length, 0.1 * rest, TINY)
        geometric = combine(IDENTITY, k, outer(direction, direction), -k)
        store_mat(row.diagonal, combine(combine(own, 1.0, geometric, 1.0), 1.0, IDENTITY, diagonal))
        store_mat(row.upper, combine(geometric, -1.0, IDENTITY, -bend * both * inverse))
        store(row.direction, direction)
        row.second_upper, row.compliance = (
            0.0,
            max(compliance, const.MIN_COMPLIANCE_RATIO / (diagonal + k)),
        )
        row.is_fixed = (index == first and is_pinned[0]) or (index == last and is_pinned[1])
        pull = add_scaled(scale(direction, tension), load(node.imperfection), min(tension, 0.0))
        store(system.force[index], add(force, pull))
        system.force[index, 3] = -error

        force, own = scale(pull, -1.0), geometric
        last_slope, last_inverse, last_bend, last_moment = slope, inverse, bend, moment


@inline
def max_tension(strand: Record) -> float:
    """The tension past which a segment yields. A rope that can break does so first."""
    return max(strand.yield_tension * strand.island_weight, 2.0 * strand.break_force)


@inline
def min_tension(ropes: RopeState, strand: Record, segment: int) -> float:
    """Minus the compression under which a segment would buckle within one step. It yields instead.

    Inertia, bending stiffness and the weight of the rope beside it all resist the buckling.
    """
    node = ropes.nodes[segment]
    rest = node.fraction * strand.next_length
    inertia = min(node.inertia, ropes.nodes[segment + 1].inertia)
    pushed = min(0.5 * strand.next_length, const.MAX_PUSHED_SEGMENTS * rest)
    weight = const.GRAVITY * strand.density * pushed
    return -(0.25 * inertia * rest + 4.0 * strand.bending_stiffness / rest**2 + weight)


@inline
def _length_constraint(
    ropes: RopeState, strand: Record, segment: int, length: float
) -> tuple[float, float]:
    """A segment's error C in metres, and its compliance in m/N.

    Beyond either limit on its tension it is a soft spring, and its trial tension is corrected.
    """
    node, low, high = ropes.nodes[segment], min_tension(ropes, strand, segment), max_tension(strand)
    rest = node.fraction * strand.next_length
    compliance = rest / (const.AXIAL_STIFFNESS * strand.island_weight)
    if low <= node.trial_tension <= high:
        return length - rest - compliance * node.trial_tension, compliance
    limit = high if node.trial_tension > high else low
    excess, compliance = length - rest - compliance * limit, rest / abs(limit)
    # The tension that took it here was that of a rigid segment, and may be far too large.
    node.trial_tension = limit * (1.0 + 1e-9 + max(excess / (compliance * limit), 0.0))
    return excess - compliance * (node.trial_tension - limit), compliance
