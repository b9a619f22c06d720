"""Cosserat rods: each segment has an orientation, to which a spring ties its two nodes.

    f = k (s + T ds/dt),    s = x_1 - x_0 - R a
    m = P (m_0 + 2 B (u - l (u . t) t)) + B T (w - w_P)
    I dw/dt = (R a) x f + m_next - m

    x_0, x_1  the segment's nodes, which feel the forces f and -f
    R, w      its orientation and angular velocity. P and w_P are those of the segment before it.
    a         the vector from x_0 to x_1, in its own frame, at which the spring is slack
    k, B      the stiffness of its spring, and of its joint with the segment before it
    T         the damping time
    m         the moment in that joint, and m_next the moment in the next one
    m_0       the joint's preload
    u         the vector part of the quaternion of P^T R, which is about half the joint's rotation
    t, l      the segment's direction at rest, and the fraction by which twist is the softer
    I         its moment of inertia, which is the same about every axis

Every orientation starts as the identity, so a rod's rest shape is in a. The springs and the joints
start loaded with the weight beyond them, so that the rest shape is in equilibrium.
"""

from typing import Annotated

from ....arrays import Array, Layout
from ....jit import inline
from ....numerics.batches import Rows, batch_type, gather, lane, load_rows, scatter, store_rows
from ....numerics.lanes import Lanes, Row, four_rows, row_sqrt, store_row, zero_row
from ....numerics.quaternions import conjugate, product
from ....numerics.vectors import add, add_scaled, cross, dot, scale, sub

# A batch is one segment of each of four rods. Their batches run from a kinematic root, which has
# only an orientation and an angular velocity, to the tips.
ROD = batch_type(
    nodes=2,
    orientation=4,  # R, as a quaternion.
    angular_velocity=3,
    slack=3,  # a.
    offset=3,  # s, in the last substep.
    spring=1,  # k.
    damping_time=1,  # T.
    tangent=3,  # t.
    preload=3,  # m_0.
    bending=1,  # B.
    twist_loss=1,  # l.
    inverse_inertia=1,
)
Rods = Annotated[Array, Layout(ROD, 1)]


@inline
def _rotated(q: tuple[Row, Row, Row, Row], v: Rows) -> Rows:
    axis = (q[1], q[2], q[3])
    twice = scale(cross(axis, v), 2.0)
    return add(add_scaled(v, twice, q[0]), cross(axis, twice))


@inline
def step_rods(rods: Rods, positions: Lanes, dt: float, forces: Lanes) -> None:
    """Add the springs' forces, and integrate the orientations over one substep.

    It goes from the tips to the roots, so that each orientation is read before it is changed.
    """
    next_moment = (zero_row(), zero_row(), zero_row())
    for index in range(len(rods) - 1, -1, -1):
        rod, parent = rods[index], rods[max(index - 1, 0)]
        orientation, base = four_rows(rod.orientation, 0), four_rows(parent.orientation, 0)

        slack = _rotated(orientation, load_rows(rod.slack))
        offset = sub(sub(gather(positions, rod.nodes[1]), gather(positions, rod.nodes[0])), slack)
        change = sub(offset, load_rows(rod.offset))
        force = scale(add_scaled(offset, change, lane(rod.damping_time) / dt), lane(rod.spring))
        store_rows(rod.offset, offset)
        scatter(forces, rod.nodes[0], force)
        scatter(forces, rod.nodes[1], scale(force, -1.0))

        _, x, y, z = product(conjugate(base), orientation)
        tangent, bending = load_rows(rod.tangent), lane(rod.bending)
        bend = add_scaled((x, y, z), tangent, dot((x, y, z), tangent) * lane(rod.twist_loss) * -1.0)
        moment = _rotated(base, add_scaled(load_rows(rod.preload), bend, bending * 2.0))
        angular_velocity = load_rows(rod.angular_velocity)
        relative = sub(angular_velocity, load_rows(parent.angular_velocity))
        moment = add_scaled(moment, relative, bending * lane(rod.damping_time))

        torque, next_moment = add(cross(slack, force), sub(next_moment, moment)), moment
        angular_velocity = add_scaled(angular_velocity, torque, lane(rod.inverse_inertia) * dt)
        store_rows(rod.angular_velocity, angular_velocity)
        x, y, z = scale(angular_velocity, 0.5 * dt)
        w, x, y, z = product((zero_row() + 1.0, x, y, z), orientation)
        inverse_norm = 1.0 / row_sqrt(w * w + x * x + y * y + z * z + 1e-30)
        store_rows(rod.orientation, scale((w, x, y), inverse_norm))
        store_row(rod.orientation, 3, z * inverse_norm)
