"""One implicit substep of an island of chains, by Newton's method on its joints.

The substep minimises, over all joints,

    1/2 sum m |tail - free_position|²  +  h² (springs + damping + limits + contacts)

where m is a bone's mass, and h is BDF2's effective step (integrate.py). Stiffnesses and forces here
include that factor h². Each iteration is solved in linear time by Featherstone's recursion
(numerics/articulated.py), and constraints.py then adds what acts between chains, or between a chain
and its own body.

Children push back on their parents, so a chain loses energy like a real tail. One that only
followed its parents would amplify every swing, bone by bone, until its tip thrashed.
"""

import math

from ...arrays import Record
from ...jit import inline
from ...numerics.articulated import (
    add_spring,
    eliminate,
    prismatic_screw,
    revolute_screw,
    wrench_at,
)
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
    apply_transposed,
    clamp,
    cross,
    dot,
    lerp,
    load,
    load_mat,
    norm,
    perpendicular,
    scale,
    store,
    sub,
    unit,
)
from . import constants as const
from .bone import Bones, clamp_to_limits, forward_kinematics, substitute_back
from .constraints import Constraints, linearise_constraints, solve_constraints
from .contacts import Contacts

_INACTIVE = -math.inf  # The force of a contact that is left out of an iteration.


@inline
def solve_joints(
    chain: Bones, contacts: Contacts, constraints: Constraints, h: float, carry: float
) -> bool:
    """Move the joints to the minimum. Returns whether a limit, a contact or a constraint acted.

    h, carry: BDF2's effective step, and the fraction of the last change that it extrapolates.
    """
    is_constrained = False
    for _ in range(const.MAX_ITERATIONS):
        origin = load(chain[0].head)
        for index, bone in enumerate(chain):
            _set_inertia(bone, origin)
            for contact in contacts[index, : bone.contact_count]:
                is_constrained |= _add_contact(bone, contact, origin)
        linearise_constraints(constraints, chain, origin)
        for index in range(len(chain) - 1, -1, -1):
            is_constrained |= _eliminate_joint(chain, index, origin, h, carry)
        substitute_back(chain, 0, len(chain))
        solve_constraints(constraints, chain)
        tolerance = const.CONTACT_TOLERANCE if is_constrained else const.FREE_TOLERANCE
        has_converged = _update_joints(chain) < tolerance
        for index, bone in enumerate(chain):
            for contact in contacts[index, : bone.contact_count]:
                has_converged &= not _update_contact(bone, contact, origin)
        forward_kinematics(chain)
        if has_converged:
            break
    for constraint in constraints:
        is_constrained |= constraint.impulse > 0.0
    is_clamped = False
    for bone in chain:
        is_clamped |= clamp_to_limits(bone)
    if is_clamped:
        forward_kinematics(chain)
    return is_constrained or is_clamped


@inline
def _set_inertia(bone: Record, origin: Vec) -> None:
    """Start a bone's system with its term  1/2 m |tail - free_position|²."""
    for i in range(6):
        for j in range(7):
            bone.system[i, j] = 0.0
    tail = load(bone.tail)
    force = scale(sub(load(bone.free_position), tail), bone.mass)
    store(bone.subtree_force, force)
    for axis in range(3):
        jacobian = wrench_at(sub(tail, origin), IDENTITY[axis])
        add_spring(bone.system, jacobian, bone.mass, force[axis])


@inline
def _add_contact(bone: Record, contact: Record, origin: Vec) -> bool:
    """Add a contact's penalty and friction to its bone's system. Returns whether it is active.

        C = n . (x - anchor) + separation >= 0        J = [(x - origin) x n, n]
        energy = 1/2 penalty C²  +  friction N |slip|

    x is the point on the bone, n the normal, N the last iteration's normal force, and the slip is
    the part of x - anchor across n. Friction is the spring whose force at this slip is friction N.

    A contact that pushed in the last iteration stays active, though the curve of the bone's path
    may have lifted it clear. Dropping it would send the bone back in, and the iteration would
    cycle.
    """
    point, normal = lerp(load(bone.head), load(bone.tail), contact.along), load(contact.normal)
    shift = sub(point, load(contact.anchor))
    depth = -dot(normal, shift) - contact.separation
    if depth <= 0.0 and contact.force <= 0.0:
        contact.force = _INACTIVE
        return False
    penalty = const.PENALTY_RATIO * bone.chain_mass
    slip = norm(cross(shift, normal)) + const.STICKING_SLIP * bone.length + TINY
    pressure = clamp(contact.force, 0.0, const.MAX_FRICTION_DEPTH * penalty * bone.length)
    tangent_k = min(contact.friction * pressure / slip, penalty)
    contact.force = penalty * depth
    directions = _directions_around(normal)
    for axis in range(3):
        stiffness = penalty if axis == 0 else tangent_k
        force = contact.force if axis == 0 else -tangent_k * dot(shift, directions[axis])
        add_spring(bone.system, wrench_at(sub(point, origin), directions[axis]), stiffness, force)
    return True


@inline
def _update_contact(bone: Record, contact: Record, origin: Vec) -> bool:
    """Update a contact's force from the linear solution. Returns whether it now pulls."""
    if contact.force == _INACTIVE:
        return False
    arm = sub(lerp(load(bone.head), load(bone.tail), contact.along), origin)
    jacobian = wrench_at(arm, load(contact.normal))
    for i in range(6):
        contact.force -= const.PENALTY_RATIO * bone.chain_mass * jacobian[i] * bone.motion[i]
    return contact.force < 0.0


@inline
def _eliminate_joint(chain: Bones, index: int, origin: Vec, h: float, carry: float) -> bool:
    """Eliminate a bone's joint, and add the rest to its parent. Returns whether a limit acts.

        energy = 1/2 k q²  +  1/2 c (q - q_last - carry dq)² / h        k = w² I        c = 2 z w I

    for each coordinate q of the joint. dq is its change in the last substep, w the angular
    frequency, z the damping ratio and I the inertia from `tune_springs`. The limit is a penalty on
    C = angle_limit - |bend| >= 0, whose Jacobian is minus the axis of the bend.
    """
    bone = chain[index]
    head, span = sub(load(bone.head), origin), sub(load(bone.tail), load(bone.head))
    # Tension resists rotation. Without this geometric stiffness, a taut chain would diverge.
    tension = max(dot(load(bone.subtree_force), span), 0.0)
    for axis in range(3):
        bone.system[axis, axis] += tension

    at_limit = False
    if bone.enabled:
        rate = 2.0 * math.pi * bone.frequency * h
        if bone.gather > 0.0:
            _eliminate_strain(bone, rate, carry)

        spring = rate * rate * bone.bend_inertia
        damper = 2.0 * bone.damping * rate * bone.bend_inertia
        bend, joint_axes = load(bone.joint), load_mat(bone.joint_axes)
        bend_change = add_scaled(sub(bend, load(bone.last_joint)), load(bone.joint_change), -carry)
        torque = apply(joint_axes, add_scaled(scale(bend, -spring), bend_change, -damper))
        excess = norm(bend) - bone.angle_limit
        at_limit = excess > 0.0
        # With the first axis along the bend, the limit acts on that one alone.
        axes = _directions_around(apply(joint_axes, unit(bend, ZERO))) if at_limit else joint_axes
        for axis in range(3):
            limit_k = const.PENALTY_RATIO * bone.bend_inertia if at_limit and axis == 0 else 0.0
            force = dot(torque, axes[axis]) - limit_k * excess
            hinge = revolute_screw(head, axes[axis])
            eliminate(bone.system, hinge, spring + damper + limit_k, force, bone.plans[axis])

    if bone.parent >= 0:
        parent = chain[bone.parent]
        add_to(parent.subtree_force, load(bone.subtree_force), 1.0)
        for i in range(6):
            for j in range(7):
                parent.system[i, j] += bone.system[i, j]
    return at_limit


@inline
def _eliminate_strain(bone: Record, rate: float, carry: float) -> None:
    """The same for the strain. rate: w h.

    A bone that gathers is stiffer than that when it is pulled, and once it is fully gathered.
    """
    strain, soft_rate = bone.joint[3], rate / math.sqrt(bone.gather)
    spring = soft_rate * soft_rate * bone.stretch_inertia
    damper = 2.0 * bone.damping * soft_rate * bone.stretch_inertia
    force = -spring * strain - damper * (strain - bone.last_joint[3] - carry * bone.joint_change[3])
    excess = strain - clamp(strain, const.GATHERED_STRAIN, 0.0)
    if excess != 0.0 and bone.gather > bone.stretch:
        extra = spring * max(bone.gather / max(bone.stretch, const.TAUT_STRETCH) - 1.0, 0.0)
        spring, force = spring + extra, force - extra * excess
    slide = prismatic_screw(scale(load(bone.axes[1]), bone.length))
    eliminate(bone.system, slide, spring + damper, force, bone.plans[3])


@inline
def _update_joints(chain: Bones) -> float:
    """Apply each bone's `update` to its joint. Returns the largest."""
    largest = 0.0
    for bone in chain:
        largest = max(largest, norm(load(bone.update)), abs(bone.update[3]))
        store(bone.update, apply_transposed(load_mat(bone.joint_axes), load(bone.update)))

    fraction = const.MAX_UPDATE / max(largest, const.MAX_UPDATE)
    for bone in chain:
        # The rotation vector of exp(rotation) exp(bend), to first order in the rotation.
        bend, rotation = load(bone.joint), scale(load(bone.update), fraction)
        commutator = cross(bend, rotation)
        rotation = add_scaled(rotation, commutator, -0.5)
        store(bone.joint, add(bend, add_scaled(rotation, cross(bend, commutator), 1.0 / 12.0)))
        bone.joint[3] += fraction * bone.update[3]
    return largest


@inline
def _directions_around(first: Vec) -> Mat:
    """An orthonormal basis that starts with a unit vector."""
    second = perpendicular(first)
    return (first, second, cross(first, second))
