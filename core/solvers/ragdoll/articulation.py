"""Moving a tree of links whose joints hold exactly.

Each link is a rigid cluster of particles. As in Verlet's method, a step starts from the motion
of the last one, and takes the nearest motion that the joints allow. That is found directly, by
Featherstone's recursion. About a link's pivot, all that hangs from it has the momenta

    angular = a spin + b velocity        linear = bT spin + c velocity

and its joint adds the angular impulse  drive - grip (spin - the parent's spin).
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
    cross,
    frame_along_y,
    load,
    load_mat,
    mix,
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
def factor(doll: Record, links: Links, gravity: Vec) -> None:
    """From the tips to the hips: each joint's `root`, and its `free` spin on a still parent."""
    for index in range(doll.first, doll.stop):
        _start_alone(links[index], gravity, doll.kick)
    for index in range(doll.stop - 1, doll.first - 1, -1):
        link = links[index]
        grip, b = link.grip, load_mat(link.b)
        root = _inverse_root(load_mat(link.a), grip)
        yielding = multiply(transpose(root), root)
        free = apply(yielding, add(load(link.torque), load(link.drive)))
        store_mat(link.root, root)
        store(link.free, free)

        # What the parent feels, once the joint has given way.
        yielded = multiply(yielding, b)
        c = mix(load_mat(link.c), 1.0, multiply(transpose(b), yielded), -1.0)
        force = sub(load(link.force), apply_transposed(b, free))
        if link.parent < 0:
            root = _inverse_root(c, doll.grip)
            store_mat(doll.root, root)
            store(doll.free, apply_transposed(root, apply(root, add(force, load(doll.drive)))))
            break
        parent = links[link.parent]
        arm = sub(load(link.pivot), load(parent.pivot))
        b = mix(yielded, grip, _crossed(arm, c), 1.0)
        shift = mix(
            _crossed(arm, transpose(yielded)), grip, transpose(_crossed(arm, transpose(b))), 1.0
        )
        a = mix(mix(IDENTITY, grip, yielding, -grip * grip), 1.0, shift, 1.0)
        for column in range(3):
            add_to(parent.a[column], a[column], 1.0)
            add_to(parent.b[column], b[column], 1.0)
            add_to(parent.c[column], c[column], 1.0)
        add_to(parent.torque, add_scaled(sub(cross(arm, force), load(link.drive)), free, grip), 1.0)
        add_to(parent.force, force, 1.0)


@inline
def _start_alone(link: Record, gravity: Vec, kick: float) -> None:
    mass, axes = link.mass, load_mat(link.axes)
    arm = sub(load(link.centre), load(link.pivot))
    moments = multiply(multiply(axes, load_mat(link.moments)), transpose(axes))
    inertia = mix(IDENTITY, moments[0][0] + moments[1][1] + moments[2][2], moments, -1.0)
    b = _crossed(scale(arm, mass), IDENTITY)
    store_mat(link.a, mix(inertia, 1.0, _crossed(arm, b), -1.0))
    store_mat(link.b, b)
    store_mat(link.c, mix(IDENTITY, mass, IDENTITY, 0.0))
    force = add_scaled(load(link.momentum), add(gravity, load(link.wind)), mass * kick)
    store(link.force, force)
    store(link.torque, add(load(link.angular_momentum), cross(arm, force)))


@inline
def _crossed(v: Vec, m: Mat) -> Mat:
    return (cross(v, m[0]), cross(v, m[1]), cross(v, m[2]))


@inline
def _inverse_root(m: Mat, diagonal: float) -> Mat:
    """The triangular r for which rT r is the inverse of m + diagonal."""
    xx = 1.0 / math.sqrt(m[0][0] + diagonal)
    yx, zx = m[0][1] * xx, m[0][2] * xx
    yy = 1.0 / math.sqrt(m[1][1] + diagonal - yx * yx)
    zy = (m[1][2] - zx * yx) * yy
    zz = 1.0 / math.sqrt(m[2][2] + diagonal - zx * zx - zy * zy)
    return (
        (xx, -yx * xx * yy, (yx * yy * zy - zx) * xx * zz),
        (0.0, yy, -zy * yy * zz),
        (0.0, 0.0, zz),
    )


@inline
def find_velocities(doll: Record, links: Links, changes: Lanes) -> None:
    """From the hips to the tips. changes: what constraints add at each node; see blocks.py."""
    for index in range(doll.first, doll.stop):
        link = links[index]
        if link.parent < 0:
            change = vector_of(load_row(changes, 2 * index + 1))
            spin, velocity = (
                ZERO,
                add(load(doll.free), apply_transposed(load_mat(doll.root), change)),
            )
        else:
            parent = links[link.parent]
            spin, velocity = load(parent.spin), velocity_at(parent, load(link.pivot))
        root = load_mat(link.root)
        dragged = apply(root, sub(scale(spin, link.grip), apply(load_mat(link.b), velocity)))
        change = add(dragged, vector_of(load_row(changes, 2 * index)))
        store(link.spin, add(load(link.free), apply_transposed(root, change)))
        store(link.velocity, velocity)


@inline
def velocity_at(link: Record, point: Vec) -> Vec:
    return add(load(link.velocity), cross(load(link.spin), sub(point, load(link.pivot))))


@inline
def in_world(link: Record, local: Vec) -> Vec:
    return add(load(link.pivot), apply(load_mat(link.axes), local))


@inline
def move(doll: Record, links: Links, seconds: float) -> None:
    """Turn each joint, and keep the motion that results as the links' momenta."""
    astray = ZERO
    for index in range(doll.first, doll.stop):
        link = links[index]
        expected = add_scaled(load(link.centre), velocity_at(link, load(link.centre)), seconds)
        if link.parent < 0:
            turn = rotation(scale(load(link.spin), seconds))
            add_to(link.pivot, load(link.velocity), seconds)
        else:
            parent = links[link.parent]
            own = rotation(scale(sub(load(link.spin), load(parent.spin)), seconds))
            turn = multiply(load_mat(parent.a), own)
            store(link.pivot, in_world(parent, load(link.anchor)))
        store_mat(link.a, turn)  # Its factor is spent.
        before = load_mat(link.axes)
        axes = frame_along_y(apply(turn, before[0]), apply(turn, before[1]))
        store_mat(link.axes, axes)
        x, y, z = multiply(before, load_mat(link.moments))
        swept = add(add(cross(x, axes[0]), cross(y, axes[1])), cross(z, axes[2]))
        store(link.angular_momentum, scale(swept, 1.0 / seconds))
        astray = add_scaled(
            astray, sub(expected, in_world(link, load(link.local_centre))), link.mass
        )

    # Links move on arcs, but the centre of mass must go straight.
    for index in range(doll.first, doll.stop):
        link = links[index]
        add_to(link.pivot, astray, 1.0 / doll.mass)
        centre = in_world(link, load(link.local_centre))
        store(link.momentum, scale(sub(centre, load(link.centre)), link.mass / seconds))
        store(link.centre, centre)
