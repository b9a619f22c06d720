"""The arrays that hold all the rigid bodies of a stage.

Units are SI. A body's local space has its centre of mass as the origin, and its principal axes as
the axes. Vectors are along the world's axes unless they are called local. A substep rate is the
number of substeps a second that something needs, to be stiff enough for its load.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...arrays import Array, FlagTable, IndexTable, Layout, Record
from ...collision.convex.scratch import MAX_MANIFOLD_POINTS
from ...collision.convex.shape import Convexes, Pose
from ...collision.surfaces import Surfaces
from ...jit import inline
from ...numerics.quaternions import axes_of, load_quat
from ...numerics.vectors import ZERO, load, load_mat
from .constants import UNTOUCHED

KINEMATIC, AWAKE, ASLEEP = range(3)  # A kinematic body plays its animation, and nothing moves it.
NONE = -1  # In place of an index.
LANES = 4  # The manifolds in a SIMD batch.

_VECTOR, _TWO_VECTORS = ("f8", 3), ("f8", (2, 3))

# Body 0 is the world, which is kinematic and owns the colliders.
BODY = np.dtype(
    [
        ("state", "i8"),
        ("slot", "i8"),  # Of its motion in this step (integrate.py). It is 0 unless it is awake.
        ("island", "i8"),  # Of the world, whose bodies share their steps (clock.py), or NONE.
        ("dt", "f8"),  # Of its present step, in seconds. It is 0 while the body is paused.
        ("step_start", "f8"),  # That step's first and last instants, as fractions of the frame.
        ("step_end", "f8"),
        ("position", *_VECTOR),
        ("orientation", "f8", 4),  # A quaternion.
        ("velocity", *_VECTOR),
        ("angular_velocity", *_VECTOR),
        ("mass", "f8"),
        ("inertia", *_VECTOR),  # The principal moments.
        ("wind", *_VECTOR),  # An acceleration.
        ("gravity_scale", "f8"),
        ("linear_drag", "f8"),  # The rates at which its two velocities decay, in 1/s.
        ("angular_drag", "f8"),
        ("load", *_TWO_VECTORS),  # The steady force and torque of another system, such as a rope.
        ("velocity_lag", "f8"),  # The time by which its velocity is older than its position.
        ("axes", "f8", (3, 3)),  # Its orientation at the start of the step. Each row is an axis.
        ("origin", *_VECTOR),  # Its position at the start of the step.
        ("max_extent", "f8"),  # From its centre to the furthest point of its surface.
        ("min_extent", "f8"),  # The median of its pieces' min_extent: about half its thickness.
        ("sweep_radius", "f8"),  # How far its outline moves for each radian. It is 0 for a sphere.
        ("margin", "f8"),  # The distance within which speculative contacts are made in this step.
        ("friction", "f8"),
        ("depenetration_speed", "f8"),  # The greatest at which it is moved out of an overlap.
        ("growth_speed", "f8"),  # Of its surface, by an animated scale. It adds to that limit.
        ("rolling_lever", "f8"),  # The torque that resists rolling, over the normal force.
        ("sleep_timer", "f8"),  # For how long it has been at rest.
        ("wake_speed", "f8"),  # While it waits for a blow, it bears any that is slower.
        ("sleep_motion", *_TWO_VECTORS),  # Its translation and rotation in that time.
        ("substep_rate", "f8"),  # The highest that its constraints have lately needed.
        ("layer", "i8"),  # Its row in the collision filter.
        ("curve", "i8"),  # Its index among the animated bodies, or NONE.
        ("is_moving", "?"),
        ("is_touching", "?"),
        ("is_isotropic", "?"),  # Its inertia is the same about every axis.
        ("multiplies_restitution", "?"),  # With the other side's. Otherwise the larger counts.
        ("is_ghost", "?"),  # It collides with nothing while it is kinematic.
    ],
    align=True,
)

# One convex part of a body, or a whole collider. The colliders come last.
PIECE = np.dtype(
    [
        ("body", "i8"),
        ("shape", "i8"),  # The index of its convex shape, or ~collider.
        ("column", "i8"),  # In the collision filter.
        ("restitution", "f8"),
        ("aabb", *_TWO_VECTORS),  # It bounds all that the piece may reach in this step.
        ("fat_aabb", *_TWO_VECTORS),  # The larger one with which its pairs were found.
        ("has_moved", "?"),  # It has left its fat AABB in this step.
    ],
    align=True,
)

# Two pieces whose fat AABBs overlap, the joint that stops them colliding, and their first manifold.
# Only the second piece can be a collider.
PAIR = np.dtype([("pieces", "i4", 2), ("joint", "i4"), ("manifold", "i4")], align=True)

# The contact points between bodies a and b that share a normal.
MANIFOLD = np.dtype(
    [
        ("count", "i8"),  # Of points.
        ("a", "i8"),
        ("b", "i8"),
        ("substep_rate", "f8"),
        ("gap", "f8"),  # At its deepest point. It is negative in an overlap.
        ("is_driven", "?"),  # One side is a kinematic body or a collider that moves.
        ("normal", *_VECTOR),  # From b to a, local to b.
        ("anchors", "f8", (MAX_MANIFOLD_POINTS, 2, 3)),  # Each point: local to a, and local to b.
        # b's first anchor, and its x and y axes, local to a at the time when the points were found.
        ("cached_point", *_VECTOR),
        ("cached_axes", *_TWO_VECTORS),
        # The velocity of a collider at the first point, and its angular velocity.
        ("surface_motion", *_TWO_VECTORS),
        ("friction", "f8"),
        ("restitution", "f8"),
        # The last step's forces on a, for warm starting.
        ("normal_forces", "f8", MAX_MANIFOLD_POINTS),
        ("friction_force", *_VECTOR),
        ("friction_torque", *_VECTOR),
    ],
    align=True,
)

# A joint has a row for each of the six degrees of freedom, and one for its swing. See joints.py.
JOINT = np.dtype(
    [
        ("a", "i8"),
        ("b", "i8"),
        ("type", "i8"),
        ("anchors", *_TWO_VECTORS),  # Its pivot, local to a and local to b.
        ("frames", "f8", (2, 4)),  # Its orientation, likewise.
        ("axes", "i8", 7),  # Of each row: 0 to 2 translations, 3 to 5 rotations, 6 the swing.
        ("low", "f8", 7),  # The limits of each row.
        ("high", "f8", 7),
        ("omega", "f8", 7),  # The angular frequency of its spring, in rad/s.
        ("damping_ratio", "f8", 7),
        ("motor_row", "i8"),  # Or NONE.
        ("friction", "f8"),  # A torque, or a slider's force.
        ("motor", "f8", 3),  # The target speed, the greatest force, and the goal.
        ("length", "f8"),  # Of a distance joint.
        ("break_force", "f8"),
        ("break_torque", "f8"),
        ("glue_area", "f8"),  # In m², times the painted weight there.
        ("glue_lever", "f8"),  # The torque that breaks glue, over that force. It is 0 for others.
        ("compliance", "f8"),  # As a multiple of the usual. For rotation, its square applies.
        ("load_ratio", "f8"),  # Its smoothed load, over the load that breaks it.
        ("angle", "f8"),  # About z, with the whole turns counted.
        ("substep_rate", "f8"),
        ("is_broken", "?"),
        ("is_released", "?"),  # It counts as broken only until its Hold returns.
        ("breaks_per_axis", "?"),
        ("seeks_goal", "?"),
        ("collides", "?"),  # Its two bodies collide with each other.
        ("locked_count", "i8"),  # The locked rows come first, and the free ones follow.
        ("row_count", "i8"),
        ("jacobians", "f8", (7, 9)),  # Linear, angular for a, and angular for b.
        ("responses", "f8", (7, 6)),  # The angular velocities of a and b from a unit impulse.
        ("masses", "f8", 7),  # Effective masses.
        ("spring_masses", "f8", 7),  # Those by which a spring's frequency gives its stiffness.
        ("spring_inverse_mass", "f8"),  # Of its two bodies together, when those were found.
        ("errors", "f8", 7),  # C.
        ("forces", "f8", (7, 4)),  # Of the lock or the spring, of the motor, and of each limit.
    ],
    align=True,
)

Bodies = Annotated[Array, Layout(BODY, 1)]
Pieces = Annotated[Array, Layout(PIECE, 1)]
Pairs = Annotated[Array, Layout(PAIR, 1)]
Manifolds = Annotated[Array, Layout(MANIFOLD, 1)]
Joints = Annotated[Array, Layout(JOINT, 1)]


class CollisionScene(NamedTuple):
    """All that can collide."""

    bodies: Bodies
    pieces: Pieces
    shapes: Convexes
    collision_filter: FlagTable  # (layers, columns): a pair collides if it is true both ways round.
    surfaces: Surfaces
    edge_adjacency: IndexTable  # Of the colliders' triangles.


class RigidConstraints(NamedTuple):
    """The bodies, and all the constraints on them in one step."""

    bodies: Bodies
    manifolds: Manifolds
    joints: Joints


class RigidContext(NamedTuple):
    """What is the same for the steps of all bodies."""

    effort: float  # The quality's multiplier of all rates.
    gravity_x: float
    gravity_y: float
    gravity_z: float


@inline
def start_pose(body: Record) -> Pose:
    """A body's pose at the start of the step."""
    return load_mat(body.axes), load(body.origin)


@inline
def current_pose(body: Record) -> Pose:
    return axes_of(load_quat(body.orientation)), load(body.position)


@inline
def is_stepping(body: Record) -> bool:
    """Whether it is awake, and not paused."""
    return bool(body.state == AWAKE and body.dt)


@inline
def has_load(body: Record) -> bool:
    return load(body.load[0]) != ZERO or load(body.load[1]) != ZERO


@inline
def blow_speed(body: Record) -> float:
    """The speed of the gentlest blow that wakes it. It is 0 unless it has slept from its start."""
    return body.wake_speed * (body.state == ASLEEP and body.sleep_timer == UNTOUCHED)
