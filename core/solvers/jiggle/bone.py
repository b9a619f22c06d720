"""A jiggle bone's data, and its pose as a function of its joint."""

from typing import Annotated

import numpy as np

from ...arrays import Array, Layout, Record
from ...jit import inline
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
)

# The range of a stretching bone, in its animated lengths.
SHORTEST, LONGEST = 0.25, 4.0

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
        ("enabled", "?"),
        ("parent", "i8"),  # Within the chain.
        ("rest_length", "f8"),
        ("mass", "f8"),  # A point at the tail. Only ratios matter: the springs are tuned to it.
        # The animation at one instant.
        ("animated_axes", "f8", (3, 3)),
        ("animated_head", "f8", 3),
        ("animated_tail", "f8", 3),
        ("length", "f8"),
        # The joint: a rotation vector in the animated bone's axes, then the strain.
        ("joint", "f8", 4),
        # The pose that follows from those.
        ("joint_axes", "f8", (3, 3)),  # Where the bone's axes would be with its joint at rest.
        ("axes", "f8", (3, 3)),
        ("head", "f8", 3),
        ("tail", "f8", 3),
        # The integrator's history: values after the last substep, and their change in it.
        ("position", "f8", 3),
        ("position_change", "f8", 3),
        ("velocity", "f8", 3),
        ("velocity_change", "f8", 3),
        ("last_head", "f8", 3),
        ("last_joint", "f8", 4),
        ("joint_change", "f8", 4),
        ("last_step", "f8"),  # On the root: its length in seconds, or 0 to forget the history.
        # Scratch for one substep.
        ("bend_inertia", "f8"),
        ("stretch_inertia", "f8"),
        ("target", "f8", 3),  # Where the tail would go if it were free.
        ("pull", "f8", 3),
        ("system", "f8", (6, 7)),
        ("plans", "f8", (4, 13)),
        ("motion", "f8", 6),
        ("update", "f8", 4),
        ("contact_count", "i8"),
    ],
    align=True,
)
Bones = Annotated[Array, Layout(BONE, 1)]


@inline
def animate(chain: Bones, curves: Array, first: int, when: Weights) -> None:
    """Read the animation at an instant. curves: (4, 4 * bones of the rig, 3)."""
    for index in range(len(chain)):
        bone, row = chain[index], 4 * (first + index)
        y, head = point_at(curves, row + 1, when), point_at(curves, row + 3, when)
        store_mat(bone.animated_axes, frame_along_y(point_at(curves, row, when), y))
        store(bone.animated_head, head)
        store(bone.animated_tail, add_scaled(head, y, bone.rest_length))
        bone.length = norm(y) * bone.rest_length


@inline
def pose(chain: Bones) -> None:
    """Place every bone from the joints: each is carried by its parent's departure from the
    animation, and adds its own."""
    for index in range(len(chain)):
        bone = chain[index]
        axes, head = load_mat(bone.animated_axes), load(bone.animated_head)
        if bone.parent >= 0:
            parent = chain[bone.parent]
            animated, posed = load_mat(parent.animated_axes), load_mat(parent.axes)
            local = (
                apply_transposed(animated, axes[0]),
                apply_transposed(animated, axes[1]),
                apply_transposed(animated, axes[2]),
            )
            offset = apply_transposed(animated, sub(head, load(parent.animated_tail)))
            axes, head = multiply(posed, local), add(load(parent.tail), apply(posed, offset))
        store_mat(bone.joint_axes, axes)
        axes = multiply(axes, rotation(load(bone.joint)))
        store_mat(bone.axes, axes)
        store(bone.head, head)
        store(bone.tail, add_scaled(head, axes[1], bone.length * (1.0 + bone.joint[3])))


@inline
def tune(chain: Bones) -> None:
    """Find the inertia that each joint's spring must carry for the chain to ring as one.

    Take the mode s that bends each joint in proportion to its bone's length. With M the chain's
    mass matrix, springs of stiffness w^2 (M s)_j / s_j make s an eigenvector of frequency w.
    It has no node, so it is the lowest. Hence a chain rings at its `frequency` whether it has
    one bone or fifty. Stretching is tuned in the same way, with an even strain.
    """
    for index in range(len(chain)):
        chain[index].bend_inertia = chain[index].stretch_inertia = 0.0
    for index in range(len(chain)):
        tail, mass = load(chain[index].animated_tail), chain[index].mass
        swing, extension = ZERO, 0.0
        above = index
        while above >= 0:
            joint = chain[above]
            if joint.enabled:
                swing = add_scaled(swing, sub(tail, load(joint.animated_head)), joint.length)
                extension += joint.length if joint.stretch > 0.0 else 0.0
            above = joint.parent
        above = index
        while above >= 0:
            joint = chain[above]
            arm = sub(tail, load(joint.animated_head))
            # In a curled chain the coupling can be negative, and a spring must not be.
            coupled = dot(arm, swing) / max(joint.length, TINY)
            joint.bend_inertia += mass * max(coupled, dot(arm, arm))
            joint.stretch_inertia += mass * extension * joint.length
            above = joint.parent


@inline
def keep_within_limits(bone: Record) -> bool:
    """Clamp the joint, and return whether that changed it."""
    angle, strain = norm(load(bone.joint)), bone.joint[3]
    if angle > bone.angle_limit:
        store(bone.joint, scale(load(bone.joint), bone.angle_limit / angle))
    bone.joint[3] = clamp(strain, SHORTEST - 1.0, LONGEST - 1.0)
    return angle > bone.angle_limit or bone.joint[3] != strain
