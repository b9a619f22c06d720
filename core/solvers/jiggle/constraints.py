"""Constraints that join several chains, solved by projected Gauss-Seidel in each Newton iteration.

    C = offset + sum_k w_k n . x_k >= 0        J_k = w_k [(x_k - origin) x n, n]

    x_k   a point on a bone's axis             n        the constraint's direction
    w_k   its weight, which may be negative    offset   all that no joint moves

Featherstone's recursion has factored each chain's matrix K, and a loop between chains would break
it. So these constraints are solved in the dual instead, for their impulses p:

    p <- clamp(p - (C + a p) / (J K^-1 J^T + a),  0,  max_impulse)

a is a small compliance. An impulse reaches a whole chain at once, through the factors. Impulses
are masses times distances, like the forces of newton.py.
"""

from typing import Annotated

import numpy as np

from ...arrays import Array, Layout, Record
from ...jit import inline
from ...numerics.articulated import Screw, add_spring, load_screw, transmit, wrench_at
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    ZERO,
    Vec,
    add_to,
    clamp,
    dot,
    lerp,
    load,
    norm,
    scale,
    store,
    sub,
    unit,
)
from . import constants as const
from .bone import Bones, substitute_back
from .segments import KINEMATIC, point_on

_MAX_TERMS = 4  # Two segments, with two ends each.

CONSTRAINT = np.dtype(
    [
        ("pair", "i8"),  # The index of the pair that it stands for.
        ("is_link", "?"),  # Its normal is not fixed, but runs from its first point to its second.
        ("normal", "f8", 3),
        ("offset", "f8"),
        ("term_count", "i8"),
        ("bones", "i8", _MAX_TERMS),
        ("alongs", "f8", _MAX_TERMS),
        ("weights", "f8", _MAX_TERMS),
        ("impulse", "f8"),
        ("max_impulse", "f8"),
        ("compliance", "f8"),
        # For one Newton iteration.
        ("value", "f8"),  # C
        ("jacobians", "f8", (_MAX_TERMS, 6)),
        ("inverse_mass", "f8"),  # J K^-1 J^T + a, or 0 until it is needed.
    ],
    align=True,
)
Constraints = Annotated[Array, Layout(CONSTRAINT, 1)]


@inline
def start_constraint(constraint: Record, normal: Vec, offset: float) -> None:
    store(constraint.normal, normal)
    constraint.offset, constraint.term_count, constraint.is_link = offset, 0, False


@inline
def add_segment(constraint: Record, segment: Record, fraction: float, sign: float) -> None:
    """Add the point at a fraction of a segment to C, with a weight of `sign`."""
    bones, alongs = segment.bones, segment.alongs
    if bones[0] == KINEMATIC:
        point = point_on(segment.next_ends, fraction)
        constraint.offset += sign * dot(load(constraint.normal), point)
    elif bones[0] == bones[1]:
        _add_term(constraint, bones[0], alongs[0] + fraction * (alongs[1] - alongs[0]), sign)
    else:
        _add_term(constraint, bones[0], alongs[0], sign * (1.0 - fraction))
        _add_term(constraint, bones[1], alongs[1], sign * fraction)


@inline
def _add_term(constraint: Record, bone: int, along: float, weight: float) -> None:
    if weight != 0.0:
        at = constraint.term_count
        constraint.bones[at], constraint.alongs[at], constraint.weights[at] = bone, along, weight
        constraint.term_count += 1


@inline
def linearise_constraints(constraints: Constraints, bones: Bones, origin: Vec) -> None:
    """Find C and J in the present pose, and load the bones with the impulses found so far.

    A load also stiffens its point, by the size of the geometric stiffness that it causes. That
    leaves the solution as it is, and keeps Newton's method from overshooting under heavy loads.
    """
    for constraint in constraints:
        if constraint.is_link:
            span = sub(_point_of(constraint, 1, bones), _point_of(constraint, 0, bones))
            store(constraint.normal, unit(span, ZERO))
        constraint.value, constraint.inverse_mass = constraint.offset, 0.0
        for term in range(constraint.term_count):
            bone, point = bones[constraint.bones[term]], _point_of(constraint, term, bones)
            direction = scale(load(constraint.normal), constraint.weights[term])
            constraint.value += dot(direction, point)
            jacobian = wrench_at(sub(point, origin), direction)
            for i in range(6):
                constraint.jacobians[term, i] = jacobian[i]
                bone.system[i, 6] += constraint.impulse * jacobian[i]
            if constraint.impulse > 0.0:
                add_to(bone.subtree_force, direction, constraint.impulse)
                stiffness = constraint.impulse * norm(direction) / (bone.length + TINY)
                for axis in IDENTITY:
                    add_spring(bone.system, wrench_at(sub(point, origin), axis), stiffness, 0.0)


@inline
def _point_of(constraint: Record, term: int, bones: Bones) -> Vec:
    bone = bones[constraint.bones[term]]
    return lerp(load(bone.head), load(bone.tail), constraint.alongs[term])


@inline
def solve_constraints(constraints: Constraints, bones: Bones) -> None:
    """Correct the impulses, and with them the bones' `motion` and `update`."""
    for sweep in range(const.MAX_SWEEPS):
        has_converged = True
        for index in range(len(constraints)):
            # Sweeps alternate in direction, or a skirt would drift round the way that they go.
            constraint = constraints[len(constraints) - 1 - index if sweep % 2 else index]
            has_converged &= _relax(constraint, bones)
        if has_converged:
            break


@inline
def _relax(constraint: Record, bones: Bones) -> bool:
    """Solve one constraint while the other impulses stay. Returns whether it held already."""
    terms = constraint.term_count
    error = constraint.value + constraint.compliance * constraint.impulse
    for term in range(terms):
        motion = bones[constraint.bones[term]].motion
        for i in range(6):
            error += constraint.jacobians[term, i] * motion[i]
    if constraint.impulse == (0.0 if error > 0.0 else constraint.max_impulse):
        return True
    if abs(error) < const.CONSTRAINT_TOLERANCE * bones[constraint.bones[0]].length:
        return True

    if constraint.inverse_mass == 0.0:
        constraint.inverse_mass = constraint.compliance
        for term in range(terms):
            wrench = load_screw(constraint.jacobians[term])
            constraint.inverse_mass += _push(bones, constraint.bones[term], wrench, 0.0)
    impulse = constraint.impulse - error / constraint.inverse_mass
    impulse = clamp(impulse, 0.0, constraint.max_impulse)
    for term in range(terms):
        bone, wrench = constraint.bones[term], load_screw(constraint.jacobians[term])
        _push(bones, bone, wrench, impulse - constraint.impulse)
        substitute_back(bones, bones[bone].root, bones[bone].stop)
    constraint.impulse = impulse
    return False


@inline
def _push(bones: Bones, index: int, wrench: Screw, impulse: float) -> float:
    """Pass `impulse` times a wrench from a bone to its chain's root. Returns J K^-1 J^T."""
    inverse_mass = 0.0
    while index >= 0:
        bone = bones[index]
        if bone.enabled:
            for dof in range(-1 if bone.gather > 0.0 else 0, 3):  # In the order of elimination.
                wrench, part = transmit(bone.plans[dof], wrench, impulse)
                inverse_mass += part
        index = bone.parent
    return inverse_mass
