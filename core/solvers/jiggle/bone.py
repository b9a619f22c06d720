"""A jiggle bone's record, its forward kinematics, and the tuning of its spring."""

from typing import Annotated

import numpy as np

from ...arrays import Array, Layout, Record
from ...jit import inline
from ...model.jiggle import MAX_LENGTH_RATIO, MIN_LENGTH_RATIO
from ...numerics.articulated import back_substitute
from ...numerics.cubic import Weights, point_at
from ...numerics.vectors import (
    TINY,
    ZERO,
    add,
    add_scaled,
    apply,
    apply_transposed,
    clamp,
    dot,
    frame_along_y,
    load,
    load_mat,
    multiply,
    norm,
    rotation,
    scale,
    store,
    store_mat,
    sub,
    transpose,
)

# The fields that are copied from each bone's settings.
SETTINGS = (
    "frequency",
    "damping",
    "gravity",
    "stretch",
    "angle_limit",
    "radius",
    "friction",
    "wind",
    "gusts",
)

BONE = np.dtype(
    [
        *((name, "f8") for name in SETTINGS),
        ("enabled", "?"),  # A bone that is not enabled has no joint, and rides on its parent.
        ("gather", "f8"),  # The greater of that setting and Stretch. At 0 the bone has no strain.
        ("parent", "i8"),  # Its index within the island, or -1 for a chain's root.
        ("root", "i8"),  # Its chain is the island's bones from `root` up to `stop`.
        ("stop", "i8"),
        ("field_push", "f8", 3),  # In m/s². The force fields give this, less their drag.
        ("field_drag", "f8"),  # In 1/s.
        ("rest_length", "f8"),
        ("mass", "f8"),  # A point mass at the tail. Only the ratios between masses matter.
        ("chain_mass", "f8"),
        # The animation at one instant.
        ("animated_axes", "f8", (3, 3)),
        ("animated_head", "f8", 3),
        ("animated_tail", "f8", 3),
        ("length", "f8"),
        # The joint: a rotation vector in the animated bone's axes, then the strain.
        ("joint", "f8", 4),
        # The pose that follows from the animation and the joints.
        ("joint_axes", "f8", (3, 3)),  # Where the bone's axes would be with its joint at rest.
        ("axes", "f8", (3, 3)),
        ("head", "f8", 3),
        ("tail", "f8", 3),
        ("roll", "f8"),  # A further rotation about y, in radians. See skinning.py.
        ("roll_cosine", "f8"),  # These two are sums, from which it is found.
        ("roll_weight", "f8"),
        # BDF2's history: values after the last substep, and their change in it.
        ("position", "f8", 3),  # Of the tail.
        ("position_change", "f8", 3),
        ("velocity", "f8", 3),
        ("velocity_change", "f8", 3),
        ("last_head", "f8", 3),
        ("last_joint", "f8", 4),
        ("joint_change", "f8", 4),
        ("last_dt", "f8"),  # On the first bone: the last substep, or 0 to discard the history.
        # What `tune_springs` finds for each frame.
        ("bend_inertia", "f8"),
        ("stretch_inertia", "f8"),
        # Scratch for one substep. numerics/articulated.py describes the last three arrays.
        ("contact_count", "i8"),
        ("update", "f8", 4),  # Newton's change of the joint.
        ("free_position", "f8", 3),  # Where the tail would go if nothing held it.
        ("subtree_force", "f8", 3),  # The inertial force on it and all its descendants.
        ("system", "f8", (6, 7)),
        ("plans", "f8", (4, 14)),
        ("motion", "f8", 6),
    ],
    align=True,
)
Bones = Annotated[Array, Layout(BONE, 1)]


@inline
def sample_animation(chain: Bones, curves: Array, first: int, when: Weights) -> None:
    """Store each bone's animated transform at an instant of the frame.

    curves: (4, 4 * bones of the rig, 3), the Bezier controls of each bone's axes and head. first:
    the index of the first of these bones in the rig.
    """
    for index, bone in enumerate(chain):
        row = 4 * (first + index)
        y, head = point_at(curves, row + 1, when), point_at(curves, row + 3, when)
        store_mat(bone.animated_axes, frame_along_y(point_at(curves, row, when), y))
        store(bone.animated_head, head)
        store(bone.animated_tail, add_scaled(head, y, bone.rest_length))
        bone.length = norm(y) * bone.rest_length


@inline
def forward_kinematics(chain: Bones) -> None:
    """Pose the bones from their joints.

    Each bone keeps its animated place relative to its parent, and adds its own joint's rotation and
    stretch.
    """
    for bone in chain:
        axes, head = load_mat(bone.animated_axes), load(bone.animated_head)
        if bone.parent >= 0:
            parent = chain[bone.parent]
            animated, posed = load_mat(parent.animated_axes), load_mat(parent.axes)
            local = multiply(transpose(animated), axes)
            offset = apply_transposed(animated, sub(head, load(parent.animated_tail)))
            axes, head = multiply(posed, local), add(load(parent.tail), apply(posed, offset))
        store_mat(bone.joint_axes, axes)
        axes = multiply(axes, rotation(load(bone.joint)))
        store_mat(bone.axes, axes)
        store(bone.head, head)
        store(bone.tail, add_scaled(head, axes[1], bone.length * (1.0 + bone.joint[3])))


@inline
def substitute_back(bones: Bones, first: int, stop: int) -> None:
    """From roots to tips, find each bone's `motion`, and its joint's `update` in the world."""
    for index in range(first, stop):
        bone = bones[index]
        for i in range(6):
            bone.motion[i] = bones[bone.parent].motion[i] if bone.parent >= 0 else 0.0
        turn, strain = ZERO, 0.0
        if bone.enabled:
            for axis in range(2, -1, -1):
                plan = bone.plans[axis]
                turn = add_scaled(turn, load(plan[7:]), back_substitute(plan, bone.motion))
            if bone.gather > 0.0:
                strain = back_substitute(bone.plans[3], bone.motion)
        store(bone.update, turn)
        bone.update[3] = strain


@inline
def tune_springs(chain: Bones) -> None:
    """Find the inertia I of each joint's spring, so that the whole chain rings at its frequency.

    Take the mode s that bends each joint j in proportion to its bone's length. With M the chain's
    mass matrix and I_j = (M s)_j / s_j, springs of stiffness w² I_j make s an eigenvector of
    angular frequency w. It has no node, so it is the lowest mode. Hence a chain rings at its
    `frequency` whether it has one bone or fifty. Stretching is tuned likewise, with an even strain.
    """
    for bone in chain:
        bone.bend_inertia = bone.stretch_inertia = 0.0
    for index, bone in enumerate(chain):
        tail, mass = load(bone.animated_tail), bone.mass
        swing, extension = ZERO, 0.0
        ancestor = index
        while ancestor >= 0:
            joint = chain[ancestor]
            if joint.enabled:
                swing = add_scaled(swing, sub(tail, load(joint.animated_head)), joint.length)
                extension += joint.length if joint.gather > 0.0 else 0.0
            ancestor = joint.parent
        ancestor = index
        while ancestor >= 0:
            joint = chain[ancestor]
            arm = sub(tail, load(joint.animated_head))
            # In a curled chain the coupling can be negative, and a spring must not be.
            coupled = dot(arm, swing) / max(joint.length, TINY)
            joint.bend_inertia += mass * max(coupled, dot(arm, arm))
            joint.stretch_inertia += mass * extension * joint.length
            ancestor = joint.parent


@inline
def girth_of(bone: Record) -> float:
    """The scale across a bone.

    One that gathers shrinks evenly. Shortened alone, it would skew its children, and the sheet with
    them, since keys cannot undo a skew.
    """
    return 1.0 + min(bone.joint[3], 0.0) if bone.gather > bone.stretch else 1.0


@inline
def clamp_to_limits(bone: Record) -> bool:
    """Clamp the joint, and return whether that changed it."""
    angle, strain = norm(load(bone.joint)), bone.joint[3]
    if angle > bone.angle_limit:
        store(bone.joint, scale(load(bone.joint), bone.angle_limit / angle))
    bone.joint[3] = clamp(strain, MIN_LENGTH_RATIO - 1.0, MAX_LENGTH_RATIO - 1.0)
    return angle > bone.angle_limit or bone.joint[3] != strain
