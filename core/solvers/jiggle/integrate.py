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

from ...arrays import Floats, PointCurves, Transforms
from ...collision.surfaces import Substep, Surfaces
from ...jit import inline, kernel
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    Vec,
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
from .bone import Bones, forward_kinematics, girth_of, sample_animation, tune_springs
from .contacts import Contacts, collide_bone
from .liquids import immerse_bone
from .newton import solve_joints
from .pairs import (
    COLLIDER,
    CONTACT,
    LINK,
    constrain_contact,
    constrain_link,
    constrain_to_colliders,
)
from .segments import place_segments
from .skinning import find_bulges, roll_bones, rolled_axes
from .state import Island, JiggleState, island_of
from .substeps import count_substeps
from .waistband import lift_waistband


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
        island, first = island_of(state, number), state.starts[number, 0]
        bones = island.bones
        sample_animation(bones, curves, first, weights_at(0.5))
        tune_springs(bones)
        needed = count_substeps(island, curves, first, limbs, duration, surfaces)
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
            lift_waistband(island, limbs, end, 1.0)
            forward_kinematics(bones)
            _meet_colliders(state, island, surfaces, load(gravity), step, h)
            place_segments(island.segments, bones, limbs, start, end)
            find_bulges(bones, island.segments)
            constraints = state.constraints[: _find_constraints(state, island, surfaces, step, h)]
            _seed_buckling(bones, island.contacts)
            is_constrained = solve_joints(bones, island.contacts, constraints, h, carry)
            for constraint in constraints:
                island.pairs[constraint.pair].force = constraint.impulse / (h * h)
            _update_history(bones, h, carry)
            bones[0].last_dt = 0.0 if is_constrained else dt


@kernel
def place(
    state: JiggleState,
    curves: PointCurves,
    limbs: PointCurves,
    t: float,
    blend: Floats,
    out: Transforms,
) -> None:
    """Pose the bones at the fraction t of the frame, without changing their motion.

    blend: (bones,), the fraction of each joint that is shown. out: (bones, 4, 3). It comes in as
    the animated transforms at t, and is rotated and moved with the bones, so their scale and shear
    carry over.
    """
    bones = state.bones
    for number in range(len(state.starts) - 1):
        island, first = island_of(state, number), state.starts[number, 0]
        most = 0.0
        for index, bone in enumerate(island.bones):
            most = max(most, blend[first + index] if bone.gather > 0.0 else 0.0)
            for dof in range(4):
                bone.joint[dof] *= blend[first + index]
        sample_animation(island.bones, curves, first, weights_at(t))
        lift_waistband(island, limbs, weights_at(t), most)
        forward_kinematics(island.bones)
        roll_bones(island.bones, island.segments)
    for index in range(len(bones)):
        bone = bones[index]
        axes = rolled_axes(bone)
        for axis in range(3):
            local = apply_transposed(load_mat(bone.animated_axes), load(out[index, axis]))
            stretch = 1.0 + bone.joint[3] if axis == 1 else girth_of(bone)
            store(out[index, axis], scale(apply(axes, local), stretch))
        store(out[index, 3], load(bone.head))
        for dof in range(4):
            bone.joint[dof] = bone.last_joint[dof]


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
    state: JiggleState, island: Island, surfaces: Surfaces, gravity: Vec, step: Substep, h: float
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
    state: JiggleState, island: Island, surfaces: Surfaces, step: Substep, h: float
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
        elif pair.kind == CONTACT:
            is_needed = constrain_contact(pair, segment, segments[pair.second], step.dt, out)
        else:
            continue
        if is_needed:
            bone = bones[segment.bones[0]]
            out.pair, out.max_impulse = index, pair.max_impulse * bone.chain_mass * bone.length
            out.impulse = min(pair.force * h * h, out.max_impulse)
            out.compliance = 1.0 / (const.PENALTY_RATIO * bone.chain_mass)
            count += 1
        pair.force = 0.0
    return count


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
