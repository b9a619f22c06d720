"""A direct solve, in linear time, for a chain of points with a constraint between each pair.

For the move x of each point and the multiplier t of the link that follows it:

    S[i] x[i] + B[i] x[i+1] + b[i] x[i+2] + (their transposes) + d[i-1] t[i-1] - d[i] t[i] = f[i]
    d[i] . (x[i+1] - x[i]) - c[i] t[i] = e[i]

Points and links are eliminated in turn. Without b, which bending brings, it is tridiagonal in
blocks of four. A link never becomes a stiff spring, so any ratio of masses keeps its digits.
"""

from typing import Annotated

import numpy as np

from ..arrays import Array, Layout, Table
from ..jit import inline
from .vectors import (
    ZERO,
    Mat,
    add,
    add_scaled,
    apply,
    apply_transposed,
    dot,
    load,
    load_mat,
    mix,
    multiply,
    outer,
    scale,
    store,
    store_mat,
    sub,
    transpose,
)

ROW = np.dtype(
    [
        ("own", "f8", (3, 3)),  # S. Factored: the inverse of what it has become.
        ("next", "f8", (3, 3)),  # B
        ("far", "f8"),  # b
        ("direction", "f8", 3),  # d. Zero where there is no link.
        ("compliance", "f8"),  # c. Factored: the link's stiffness against the chain before it.
        ("yields", "f8", 3),  # How the point moves under a unit of t.
        ("reaches", "f8", 3),  # How a unit of t pulls on the next point.
        ("is_fixed", "?"),
    ],
    align=True,
)
Rows = Annotated[Array, Layout(ROW, 1)]

NOTHING: Mat = (ZERO, ZERO, ZERO)


@inline
def factor(rows: Rows) -> None:
    on_own = on_next = on_far = NOTHING
    for index in range(len(rows)):
        row = rows[index]
        inverse = NOTHING if row.is_fixed else _inverse(mix(load_mat(row.own), 1.0, on_own, 1.0))
        coupling, far = mix(load_mat(row.next), 1.0, on_next, 1.0), row.far
        direction = load(row.direction)
        yields = apply(inverse, direction)
        reaches = add(direction, apply_transposed(coupling, yields))
        stiffness = 1.0 / (max(dot(direction, yields), 0.0) + row.compliance)
        passed = multiply(transpose(coupling), inverse)

        on_own = mix(outer(reaches, reaches), stiffness, multiply(passed, coupling), -1.0)
        on_own = mix(on_own, 1.0, on_far, 1.0)
        on_next = mix(outer(reaches, yields), far * stiffness, passed, -far)
        on_far = mix(outer(yields, yields), far * far * stiffness, inverse, -far * far)
        store_mat(row.own, inverse)
        store_mat(row.next, coupling)
        store(row.yields, yields)
        store(row.reaches, reaches)
        row.compliance = stiffness


@inline
def solve(rows: Rows, given: Table, found: Table) -> None:
    """given: (n, 4), f and e. found: (n, 4), x and t."""
    on_own = on_far = ZERO
    for index in range(len(rows)):
        row = rows[index]
        move = apply(load_mat(row.own), add(load(given[index]), on_own))
        pull = row.compliance * (given[index, 3] + dot(load(row.direction), move))
        on_own = sub(on_far, apply_transposed(load_mat(row.next), move))
        on_own = add_scaled(on_own, load(row.reaches), pull)
        on_far = scale(add_scaled(move, load(row.yields), -pull), -row.far)
        store(found[index], move)
        found[index, 3] = pull

    near = far = ZERO
    for index in range(len(rows) - 1, -1, -1):
        row = rows[index]
        stretch = dot(load(row.reaches), near) + row.far * dot(load(row.yields), far)
        pull = row.compliance * stretch - found[index, 3]
        force = add_scaled(apply(load_mat(row.next), near), far, row.far)
        move = sub(load(found[index]), apply(load_mat(row.own), force))
        near, far = add_scaled(move, load(row.yields), pull), near
        store(found[index], near)
        found[index, 3] = pull


@inline
def _inverse(m: Mat) -> Mat:
    """Of a positive definite matrix, as L D L^T. Cofactors would lose twice the digits."""
    first = 1.0 / m[0][0]
    a, b = m[0][1] * first, m[0][2] * first
    second = 1.0 / (m[1][1] - a * m[0][1])
    side = m[1][2] - a * m[0][2]
    c = side * second
    third = 1.0 / (m[2][2] - b * m[0][2] - c * side)
    d = a * c - b
    xy, xz, yz = -a * second - d * c * third, d * third, -c * third
    return (
        (first + a * a * second + d * d * third, xy, xz),
        (xy, second + c * c * third, yz),
        (xz, yz, third),
    )
