"""Featherstone's articulated-body algorithm on momenta, for a tree of ball joints.

A step starts from each link's momentum, and takes the nearest motion that the joints allow. For a
link with angular velocity w, whose pivot has the velocity v, the subtree that hangs from it obeys

    A w + B v = h + d - k (w - w')
    B^T w + C v = p + f

A, B and C are the blocks of the subtree's articulated inertia about the pivot. h and p are the
angular and linear momenta that it would have unconstrained, and f is the impulse that holds the
joint together. w' is the parent's angular velocity, and d and k are the drive and gain of the
joint's friction, damping and muscle (muscles.py). R is the triangular matrix for which R^T R is
the inverse of A + k.
"""

import math

from ...arrays import Record
from ...jit import inline
from ...numerics.lanes import Lanes, load_row, vector_of
from ...numerics.vectors import (
    IDENTITY,
    ZERO,
    Mat,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    apply_transposed,
    combine,
    cross,
    frame_along_y,
    load,
    load_mat,
    multiply,
    rotation,
    scale,
    store,
    store_mat,
    sub,
    transpose,
)
from .records import Links


@inline
def factor(ragdoll: Record, links: Links, gravity: Vec) -> None:
    """Eliminate the joints from the tips to the hips, which gives each its R and free velocity."""
    for link in links[ragdoll.first : ragdoll.stop]:
        _set_rigid_inertia(link, gravity, ragdoll.force_dt)
    for index in range(ragdoll.stop - 1, ragdoll.first - 1, -1):
        link = links[index]
        k, b = link.drive_gain, load_mat(link.b)
        r = _inverse_cholesky(load_mat(link.a), k)
        inverse = multiply(transpose(r), r)
        free = apply(inverse, add(load(link.angular_bias), load(link.drive)))
        store_mat(link.inverse_factor, r)
        store(link.free_velocity, free)

        # The inertia and momentum that reach the parent, once the joint has turned.
        inverse_b = multiply(inverse, b)
        c = combine(load_mat(link.c), 1.0, multiply(transpose(b), inverse_b), -1.0)
        p = sub(load(link.linear_bias), apply_transposed(b, free))
        if link.parent < 0:
            r = _inverse_cholesky(c, ragdoll.drive_gain)
            store_mat(ragdoll.inverse_factor, r)
            store(ragdoll.free_velocity, apply_transposed(r, apply(r, add(p, load(ragdoll.drive)))))
            break
        parent = links[link.parent]
        arm = sub(load(link.pivot), load(parent.pivot))
        b = combine(inverse_b, k, _cross_columns(arm, c), 1.0)
        shifted_b = transpose(_cross_columns(arm, transpose(b)))
        shift = combine(_cross_columns(arm, transpose(inverse_b)), k, shifted_b, 1.0)
        a = combine(combine(IDENTITY, k, inverse, -k * k), 1.0, shift, 1.0)
        for column in range(3):
            add_to(parent.a[column], a[column], 1.0)
            add_to(parent.b[column], b[column], 1.0)
            add_to(parent.c[column], c[column], 1.0)
        add_to(parent.angular_bias, add_scaled(sub(cross(arm, p), load(link.drive)), free, k), 1.0)
        add_to(parent.linear_bias, p, 1.0)


@inline
def _set_rigid_inertia(link: Record, gravity: Vec, dt: float) -> None:
    """Set A, B, C, h and p to those of the link alone, after gravity, wind and loads have acted."""
    mass, axes = link.mass, load_mat(link.orientation)
    arm = sub(load(link.centre), load(link.pivot))
    moments = multiply(multiply(axes, load_mat(link.moments)), transpose(axes))
    inertia = combine(IDENTITY, moments[0][0] + moments[1][1] + moments[2][2], moments, -1.0)
    b = _cross_columns(scale(arm, mass), IDENTITY)
    store_mat(link.a, combine(inertia, 1.0, _cross_columns(arm, b), -1.0))
    store_mat(link.b, b)
    store_mat(link.c, combine(IDENTITY, mass, IDENTITY, 0.0))
    p = add_scaled(load(link.momentum), add(gravity, load(link.wind)), mass * dt)
    p = add_scaled(p, load(link.load[0]), dt)
    h = add_scaled(load(link.angular_momentum), load(link.load[1]), dt)
    store(link.linear_bias, p)
    store(link.angular_bias, add(h, cross(arm, p)))


@inline
def _cross_columns(v: Vec, m: Mat) -> Mat:
    return (cross(v, m[0]), cross(v, m[1]), cross(v, m[2]))


@inline
def _inverse_cholesky(m: Mat, diagonal: float) -> Mat:
    """The triangular r for which r^T r is the inverse of m + diagonal."""
    xx = 1.0 / math.sqrt(m[0][0] + diagonal)
    yx, zx = m[0][1] * xx, m[0][2] * xx
    yy = 1.0 / math.sqrt(m[1][1] + diagonal - yx * yx)
    zy = (m[1][2] - zx * yx) * yy
    zz = 1.0 / math.sqrt(m[2][2] + diagonal - zx * zx - zy * zy)
    x = (xx, -yx * xx * yy, (yx * yy * zy - zx) * xx * zz)
    return x, (0.0, yy, -zy * yy * zz), (0.0, 0.0, zz)


@inline
def update_velocities(ragdoll: Record, links: Links, changes: Lanes) -> None:
    """Substitute back from the hips to the tips.

    changes: what the constraints' impulses add at each node, which is z in constraints.py.
    """
    for index in range(ragdoll.first, ragdoll.stop):
        link = links[index]
        if link.parent < 0:
            change = vector_of(load_row(changes, 2 * index + 1))
            change = apply_transposed(load_mat(ragdoll.inverse_factor), change)
            w, v = ZERO, add(load(ragdoll.free_velocity), change)
        else:
            parent = links[link.parent]
            w, v = load(parent.angular_velocity), velocity_at(parent, load(link.pivot))
        r = load_mat(link.inverse_factor)
        inherited = apply(r, sub(scale(w, link.drive_gain), apply(load_mat(link.b), v)))
        change = add(inherited, vector_of(load_row(changes, 2 * index)))
        store(link.angular_velocity, add(load(link.free_velocity), apply_transposed(r, change)))
        store(link.velocity, v)


@inline
def velocity_at(link: Record, point: Vec) -> Vec:
    arm = sub(point, load(link.pivot))
    return add(load(link.velocity), cross(load(link.angular_velocity), arm))


@inline
def relative_angular_velocity(links: Links, link: Record, other: int) -> Vec:
    """Of a link, as another sees it. other: -1 for the world."""
    own = load(link.angular_velocity)
    return own if other < 0 else sub(own, load(links[other].angular_velocity))


@inline
def to_world(link: Record, local: Vec) -> Vec:
    return add(load(link.pivot), apply(load_mat(link.orientation), local))


@inline
def integrate_positions(ragdoll: Record, links: Links, dt: float) -> None:
    """Rotate each joint. As in Verlet's method, the motion that results is the new momentum."""
    own, centre_error = links[ragdoll.first : ragdoll.stop], ZERO
    for link in own:
        expected = add_scaled(load(link.centre), velocity_at(link, load(link.centre)), dt)
        delta = rotation(scale(relative_angular_velocity(links, link, link.parent), dt))
        if link.parent < 0:
            add_to(link.pivot, load(link.velocity), dt)
        else:
            parent = links[link.parent]
            delta = multiply(load_mat(parent.a), delta)
            store(link.pivot, to_world(parent, load(link.anchor)))
        store_mat(link.a, delta)  # A is no longer needed, so it carries this to the children.
        before = load_mat(link.orientation)
        axes = frame_along_y(apply(delta, before[0]), apply(delta, before[1]))
        store_mat(link.orientation, axes)
        # The sum over the link's mass of  m (old arm x new arm).
        x, y, z = multiply(before, load_mat(link.moments))
        swept = add(add(cross(x, axes[0]), cross(y, axes[1])), cross(z, axes[2]))
        store(link.angular_momentum, scale(swept, 1.0 / dt))
        error = sub(expected, to_world(link, load(link.local_centre)))
        centre_error = add_scaled(centre_error, error, link.mass)

    # Links move on arcs, so the whole is shifted to keep its centre of mass on a straight line.
    for link in own:
        add_to(link.pivot, centre_error, 1.0 / ragdoll.mass)
        centre = to_world(link, load(link.local_centre))
        store(link.momentum, scale(sub(centre, load(link.centre)), link.mass / dt))
        store(link.centre, centre)
