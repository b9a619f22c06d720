"""Advancing a rig's chains through a frame.

A chain is an articulated body in joint coordinates, with a point mass at each bone's tail and a
damped spring in each joint. Its root follows the animation. Each substep is implicit, by the
second-order backward difference (BDF2) for unequal steps:

    x' - x - carry dx = h v'        v' - v - carry dv = h f / m
    carry = r² / (1 + 2 r)          h = dt (1 + r) / (1 + 2 r)

x and v are a tail's position and velocity, x' and v' the same after the substep, and dx and dv
their changes in the last one. m is its mass, f the force on it at the end, and r the ratio of dt to
the last substep. newton.py solves these equations.

BDF2 is stable for any stiffness, and adds almost no damping of its own. But it would turn an impact
into a bounce, so after a contact or a limit r is 0, which is backward Euler.
docs/methods/jiggle-bones.md has the whole step.
"""

import math
from typing import NamedTuple

from ...arrays import Array, CountTable, FlagTable, Floats, PointCurves, Transforms
from ...collision.capsule import MeshContacts
from ...collision.surfaces import Substep, Surfaces, swept_aabb
from ...geometry.bvh import aabb_around, overlap
from ...jit import inline, kernel
from ...model.jiggle import MAX_LENGTH_RATIO
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    TINY,
    Vec,
    add,
    add_scaled,
    apply,
    apply_transposed,
    dot,
    load,
    load_mat,
    norm,
    scale,
    store,
    sub,
)
from . import constants as const
from .bone import Bones, forward_kinematics, sample_animation, tune_springs
from .constraints import Constraints
from .contacts import Contacts, collide_bone
from .liquids import immerse_bone
from .newton import solve_joints
from .pairs import (
    COLLIDER,
    LINK,
    Pairs,
    constrain_contact,
    constrain_link,
    constrain_to_colliders,
    substeps_to_resolve,
)
from .segments import Segments, place_segments


class JiggleState(NamedTuple):
    """The bones of one rig, island after island, and their scratch."""

    bones: Bones
    segments: Segments
    pairs: Pairs
    starts: CountTable  # See `Islands`.
    collider_filter: FlagTable  # (bones, colliders): true for the pairs that collide.
    densities: Floats  # For each collider, in kg/m³ if it is a liquid, and else 0.
    contacts: Contacts
    constraints: Constraints  # Scratch.
    is_near: FlagTable  # Scratch, on each chain's root: the colliders in its reach in this frame.
    mesh_contacts: MeshContacts  # Scratch.


class _Island(NamedTuple):
    """One island's part of the state's arrays."""

    bones: Bones
    segments: Segments
    pairs: Pairs
    collider_filter: FlagTable
    contacts: Contacts
    is_near: FlagTable


@kernel
def advance(
    state: JiggleState,
    curves: PointCurves,
    limbs: PointCurves,
    duration: float,
    effort: float,
    gravity: Floats,
    surfaces: Surfaces,
) -> None:
    """Advance every island through a frame.

    curves: (4, 4 * bones, 3), the Bezier controls of the bones' animated axes and heads.
    limbs: (4, 2 * capsules, 3), those of the ends of the body's capsules.
    duration: of the frame, in seconds. effort: the quality's multiplier on the substeps.
    """
    for number in range(len(state.starts) - 1):
        island, first = _island_of(state, number), state.starts[number, 0]
        bones = island.bones
        sample_animation(bones, curves, first, weights_at(0.5))
        tune_springs(bones)
        needed = _substeps_for_pairs(island, limbs, duration)
        for index, bone in enumerate(bones):
            if bone.parent < 0:
                own = _substeps_for_chain(island, index, curves, first, duration, surfaces)
                needed = max(needed, own)
        substeps = math.ceil(needed * effort)
        dt = duration / substeps

        for count in range(substeps):
            start, end = weights_at(count / substeps), weights_at((count + 1) / substeps)
            step = Substep(start, end, 1.0 / substeps, dt)
            # BDF2 is unstable if steps grow fast, so a much shorter last step is not used.
            ratio = dt / bones[0].last_dt if 2.0 * bones[0].last_dt > dt else 0.0
            carry = ratio * ratio / (1.0 + 2.0 * ratio)
            h = dt * (1.0 + ratio) / (1.0 + 2.0 * ratio)

            _predict(bones, load(gravity), ratio, carry, h)
            sample_animation(bones, curves, first, end)
            forward_kinematics(bones)
            _meet_colliders(state, island, surfaces, load(gravity), step, h)
            place_segments(island.segments, bones, limbs, start, end)
            constraints = state.constraints[: _find_constraints(state, island, surfaces, step, h)]
            _seed_buckling(bones, island.contacts)
            is_constrained = solve_joints(bones, island.contacts, constraints, h, carry)
            for constraint in constraints:
                island.pairs[constraint.pair].force = constraint.impulse / (h * h)
            _update_history(bones, h, carry)
            bones[0].last_dt = 0.0 if is_constrained else dt


@kernel
def place(
    bones: Bones, starts: CountTable, curves: PointCurves, t: float, blend: Floats, out: Transforms
) -> None:
    """Pose the bones at the fraction t of the frame, without changing their motion.

    blend: (bones,), the fraction of each joint that is shown. out: (bones, 4, 3). It comes in as
    the animated transforms at t, and is rotated and moved with the bones, so their scale and shear
    carry over.
    """
    for number in range(len(starts) - 1):
        first, stop = starts[number, 0], starts[number + 1, 0]
        for index in range(first, stop):
            for dof in range(4):
                bones[index].joint[dof] *= blend[index]
        sample_animation(bones[first:stop], curves, first, weights_at(t))
        forward_kinematics(bones[first:stop])
    for index in range(len(bones)):
        bone = bones[index]
        for axis in range(3):
            local = apply_transposed(load_mat(bone.animated_axes), load(out[index, axis]))
            stretch = 1.0 + bone.joint[3] if axis == 1 else 1.0
            store(out[index, axis], scale(apply(load_mat(bone.axes), local), stretch))
        store(out[index, 3], load(bone.head))
        for dof in range(4):
            bone.joint[dof] = bone.last_joint[dof]


@inline
def _island_of(state: JiggleState, number: int) -> _Island:
    start, stop = state.starts[number], state.starts[number + 1]
    return _Island(
        state.bones[start[0] : stop[0]],
        state.segments[start[1] : stop[1]],
        state.pairs[start[2] : stop[2]],
        state.collider_filter[start[0] : stop[0]],
        state.contacts[start[0] : stop[0]],
        state.is_near[start[0] : stop[0]],
    )


@inline
def _predict(bones: Bones, gravity: Vec, ratio: float, carry: float, h: float) -> None:
    """Find the free positions, and guess the joints by repeating the last substep's motion."""
    for bone in bones:
        push = add_scaled(load(bone.field_push), gravity, bone.gravity)
        velocity = add_scaled(load(bone.velocity), load(bone.velocity_change), carry)
        velocity = scale(add_scaled(velocity, push, h), 1.0 / (1.0 + h * bone.field_drag))
        position = add_scaled(load(bone.position), load(bone.position_change), carry)
        store(bone.free_position, add_scaled(position, velocity, h))
        for dof in range(4):
            bone.joint[dof] += ratio * bone.joint_change[dof]


@inline
def _meet_colliders(
    state: JiggleState, island: _Island, surfaces: Surfaces, gravity: Vec, step: Substep, h: float
) -> None:
    """Find the bones' contacts, and add what liquids do to their free positions."""
    hits = state.mesh_contacts
    for index, bone in enumerate(island.bones):
        bone.contact_count = 0
        root = load(island.bones[bone.root].last_head)
        for collider, part in enumerate(surfaces.parts):
            if island.collider_filter[index, collider] and island.is_near[bone.root, collider]:
                density = state.densities[collider]
                if density > 0.0:
                    immerse_bone(bone, surfaces, part, density, gravity, step, h, hits)
                else:
                    collide_bone(bone, root, surfaces, part, step, hits, island.contacts[index])


@inline
def _find_constraints(
    state: JiggleState, island: _Island, surfaces: Surfaces, step: Substep, h: float
) -> int:
    """Make a warm-started constraint of each pair that could act, and return their number."""
    bones, segments, count = island.bones, island.segments, 0
    for index, pair in enumerate(island.pairs):
        if count == len(state.constraints):
            break
        out, segment = state.constraints[count], segments[pair.first]
        if pair.kind == LINK:
            is_needed = constrain_link(pair, segment, bones, step.dt, out)
        elif pair.kind == COLLIDER:
            is_near, hits = island.is_near[bones[segment.bones[0]].root], state.mesh_contacts
            is_needed = constrain_to_colliders(
                segment, surfaces, is_near, state.densities, step, hits, out
            )
        else:
            is_needed = constrain_contact(pair, segment, segments[pair.second], step.dt, out)
        if is_needed:
            bone = bones[segment.bones[0]]
            limit = const.MAX_LINK_IMPULSE if pair.kind == LINK else const.MAX_CONTACT_IMPULSE
            out.pair, out.max_impulse = index, limit * bone.chain_mass * bone.length
            out.impulse = min(pair.force * h * h, out.max_impulse)
            out.compliance = 1.0 / (const.PENALTY_RATIO * bone.chain_mass)
            count += 1
        pair.force = 0.0
    return count


@inline
def _substeps_for_pairs(island: _Island, limbs: Array, duration: float) -> float:
    """Enough substeps for the links and the contacts, if the bones keep their velocities."""
    if len(island.pairs) == 0:
        return 0.0
    for bone in island.bones:  # These two fields are posed again before anything else reads them.
        store(bone.tail, add_scaled(load(bone.position), load(bone.velocity), duration))
        if bone.parent < 0:
            travel = scale(sub(load(bone.animated_head), load(bone.last_head)), 2.0)
        else:
            travel = scale(load(island.bones[bone.parent].velocity), duration)
        store(bone.head, add(load(bone.last_head), travel))
    place_segments(island.segments, island.bones, limbs, weights_at(0.0), weights_at(1.0))
    for_links = duration / const.MAX_LINKED_DT if island.pairs[0].kind == LINK else 0.0
    return max(for_links, substeps_to_resolve(island.pairs, island.segments))


@inline
def _substeps_for_chain(
    island: _Island, root: int, curves: Array, first: int, duration: float, surfaces: Surfaces
) -> float:
    """Enough substeps to resolve the springs and any collider nearby. It fills in `is_near`."""
    bones, row = island.bones, 4 * (first + root) + 3
    frequency = extent = travel = root_travel = 0.0
    thinnest = math.inf
    for bone in bones[root : bones[root].stop]:
        frequency = max(frequency, bone.frequency if bone.enabled else 0.0)
        thinnest = min(thinnest, max(bone.radius, 0.05 * bone.length))
        gap, max_ratio = 0.0, MAX_LENGTH_RATIO if bone.stretch > 0.0 else 1.0
        if bone.parent >= 0:
            gap = norm(sub(load(bone.animated_head), load(bones[bone.parent].animated_tail)))
        extent += gap + bone.radius + bone.length * max_ratio
        travel = max(travel, norm(load(bone.velocity)) * duration)
    for control in range(3):
        root_travel += norm(sub(load(curves[control + 1, row]), load(curves[control, row])))

    rate = max(2.0 * math.pi * frequency / const.MAX_PHASE_PER_SUBSTEP, 1.0 / const.MAX_DT)
    substeps, head = rate * duration, load(bones[root].animated_head)
    for index, part in enumerate(surfaces.parts):
        box = aabb_around(head, head, 1.25 * extent + root_travel + part.thickness)
        collides = island.collider_filter[root, index]
        island.is_near[root, index] = collides and overlap(box, swept_aabb(part))
        if island.is_near[root, index]:
            # A contact's plane is a fair model of a surface for about one radius.
            needed = (max(travel, root_travel) + part.speed) / (thinnest + part.thickness + TINY)
            substeps = max(substeps, min(needed, const.MAX_COLLISION_SUBSTEPS))
    return substeps


@inline
def _seed_buckling(bones: Bones, contacts: Contacts) -> None:
    """Bend a straight chain that is pushed exactly end-on, since it has no side to give way to."""
    seeded = -1  # The root of the last chain that was bent.
    for index, pushed in enumerate(bones):
        for contact in contacts[index, : pushed.contact_count]:
            cosine = dot(load(contact.normal), load(pushed.axes[1]))
            if contact.distance < 0.0 and cosine < -0.9999 and pushed.root != seeded:
                seeded = pushed.root
                for bone in bones[pushed.root : pushed.stop]:
                    if bone.enabled and norm(load(bone.joint)) < const.BUCKLING_ANGLE:
                        bone.joint[0] += const.BUCKLING_ANGLE
    if seeded >= 0:
        forward_kinematics(bones)


@inline
def _update_history(chain: Bones, h: float, carry: float) -> None:
    for bone in chain:
        change = sub(load(bone.tail), load(bone.position))
        velocity = scale(add_scaled(change, load(bone.position_change), -carry), 1.0 / h)
        store(bone.velocity_change, sub(velocity, load(bone.velocity)))
        store(bone.velocity, velocity)
        store(bone.position_change, change)
        store(bone.position, load(bone.tail))
        store(bone.last_head, load(bone.head))
        for dof in range(4):
            bone.joint_change[dof] = bone.joint[dof] - bone.last_joint[dof]
            bone.last_joint[dof] = bone.joint[dof]
