"""The arrays that hold all the rigid bodies of a stage.

A body's own space has its centre of mass as the origin, and its principal axes as the axes. Vectors
are along the world's axes unless they are called local.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...arrays import Array, Layout, Record
from ...collision.convex.scratch import POINTS
from ...collision.convex.shape import Pose
from ...jit import inline
from ...numerics.vectors import load, load_mat

HELD, AWAKE, ASLEEP = range(3)  # A held body plays its animation, and nothing moves it.
WORLD = 0  # The body that colliders belong to.
NONE = -1
MOST_STATIONS = 24

_VECTOR, _QUATERNION = ("f8", 3), ("f8", 4)

BODY = np.dtype(
    [
        ("state", "i8"),
        ("slot", "i8"),  # Of its motion in this step. All that is not awake shares slot 0.
        ("position", *_VECTOR),
        ("turn", *_QUATERNION),
        ("velocity", *_VECTOR),
        ("spin", *_VECTOR),
        ("mass", "f8"),
        ("inertia", *_VECTOR),
        ("wind", *_VECTOR),
        ("lag", "f8"),  # How much older its velocity is than its position.
        ("axes", "f8", (3, 3)),  # At the start of the step,
        ("origin", *_VECTOR),  # likewise.
        ("reach", "f8"),
        ("thickness", "f8"),
        ("sweep", "f8"),  # How far its surface moves for each radian: 0 for a ball.
        ("margin", "f8"),  # Within which contacts are found in this step.
        ("friction", "f8"),
        ("restitution", "f8"),
        ("easing", "f8"),  # The speed at which it is moved out of an overlap.
        ("rolling", "f8"),  # The lever of its rolling resistance.
        ("stillness", "f8"),  # For how long it has not moved,
        ("wander", "f8", (2, 3)),  # and its shift and turn in that time.
        ("rate", "f8"),  # The substeps a second that it has lately needed.
        ("layer", "i8"),  # Its row in the table of what meets what.
        ("curve", "i8"),  # Its place in the animation, or NONE.
        ("is_moving", "?"),
        ("is_touching", "?"),
        ("is_round", "?"),  # Its inertia is the same about every axis.
        ("is_ghost", "?"),  # It meets nothing while it is held.
    ],
    align=True,
)

# One convex part of a body, or a whole collider.
PIECE = np.dtype(
    [
        ("body", "i8"),
        ("shape", "i8"),  # Or ~collider.
        ("column", "i8"),  # In the table of what meets what.
        ("near", "f8", (2, 3)),  # The box that it may reach in this step.
        ("searched", "f8", (2, 3)),  # The wider one, as it was when pairs were last looked for.
        ("has_strayed", "?"),
    ],
    align=True,
)

# Two pieces whose wide boxes overlap. Only the second can be a collider.
PAIR = np.dtype([("pieces", "i4", 2), ("joint", "i4"), ("manifold", "i4")], align=True)

MANIFOLD = np.dtype(
    [
        ("count", "i8"),
        ("a", "i8"),
        ("b", "i8"),
        ("rate", "f8"),  # The substeps a second that it asks for.
        ("gap", "f8"),
        ("is_stirred", "?"),  # By something that it cannot stop.
        ("normal", *_VECTOR),  # From b to a, local to b.
        ("anchors", "f8", (POINTS, 2, 3)),  # Local to a, and to b.
        ("offset", *_VECTOR),  # Where b was when they were found, local to a,
        ("heading", "f8", (2, 3)),  # and two of its axes.
        ("drift", "f8", (2, 3)),  # A collider's velocity at the first point, and its spin.
        ("friction", "f8"),
        ("pushes", "f8", POINTS),  # The forces on a, from which the next step starts.
        ("grip", *_VECTOR),
        ("torque", *_VECTOR),
    ],
    align=True,
)

# A joint has a row for each of the six ways to move, and one for its swing: see joints.py.
JOINT = np.dtype(
    [
        ("a", "i8"),
        ("b", "i8"),
        ("type", "i8"),
        ("anchors", "f8", (2, 3)),  # Local.
        ("frames", "f8", (2, 4)),  # Local.
        ("low", "f8"),  # Of its angle or its travel.
        ("high", "f8"),
        ("swing", "f8"),
        ("pulsation", "f8"),  # Of its spring, in radians a second.
        ("damping", "f8"),
        ("friction", "f8"),
        ("motor", "f8", 2),  # The speed, and the greatest force.
        ("strength", "f8"),  # The force that breaks it.
        ("lever", "f8"),  # For glue: the torque that it bears, over that force.
        ("give", "f8"),  # How many times as soft it is as others, and its square in turning.
        ("strain", "f8"),
        ("angle", "f8"),  # It counts whole turns.
        ("rate", "f8"),
        ("is_broken", "?"),
        ("collides", "?"),
        ("fixed", "i8"),  # How many of its rows hold. The free ones follow,
        ("count", "i8"),  # up to this.
        ("jacobians", "f8", (7, 9)),  # Linear, angular for a, and angular for b.
        ("responses", "f8", (7, 6)),  # The spin of a and of b, from a unit impulse.
        ("masses", "f8", 7),
        ("errors", "f8", 7),
        ("forces", "f8", (7, 4)),  # Of holding or the spring, of the drive, and of each limit.
    ],
    align=True,
)

# A taut rope: straight spans between stations, which are its ends and the bodies that it wraps.
TETHER = np.dtype(
    [
        ("count", "i8"),  # Of stations. At 0 it is slack or broken.
        ("bodies", "i8", MOST_STATIONS),
        ("arms", "f8", (MOST_STATIONS, 2, 3)),  # To where it arrives and leaves. Local at the ends.
        ("drifts", "f8", (MOST_STATIONS, 3)),  # The velocity of a collider there.
        (
            "grips",
            "f8",
            MOST_STATIONS,
        ),  # The difference in tension that a wrap holds, over the sum.
        ("tensions", "f8", MOST_STATIONS),  # In the span that leaves each.
        ("spare", "f8"),  # The length that is left for the spans,
        ("payout", "f8"),  # and its rate.
        ("rate", "f8"),
        ("error", "f8"),
        ("levers", "f8", (MOST_STATIONS, 2, 3)),  # The arms, as they are now.
        ("directions", "f8", (MOST_STATIONS, 3)),
    ],
    align=True,
)

Bodies = Annotated[Array, Layout(BODY, 1)]
Pieces = Annotated[Array, Layout(PIECE, 1)]
Pairs = Annotated[Array, Layout(PAIR, 1)]
Manifolds = Annotated[Array, Layout(MANIFOLD, 1)]
Joints = Annotated[Array, Layout(JOINT, 1)]
Tethers = Annotated[Array, Layout(TETHER, 1)]


class Step(NamedTuple):
    """Contacts are found once a step, and solved in each of its substeps."""

    seconds: float
    start: float  # As shares of the frame.
    end: float
    effort: float
    gravity_x: float
    gravity_y: float
    gravity_z: float


@inline
def pose_of(body: Record) -> Pose:
    """At the start of the step."""
    return load_mat(body.axes), load(body.origin)
