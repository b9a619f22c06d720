"""A banded direct solver, in linear time, for a chain of points joined by constraints.

It solves this symmetric saddle-point system, for each i:

    S[i] x[i] + B[i] x[i+1] + b[i] x[i+2] + (their transposes) + d[i-1] t[i-1] - d[i] t[i] = f[i]
    d[i] . (x[i+1] - x[i]) - c[i] t[i] = e[i]

    x[i]  the displacement of point i          t[i]  the multiplier of the link from i to i + 1
    S[i]  the 3 x 3 block on the diagonal      d[i]  that link's direction, which is its Jacobian
    B[i]  the block between i and i + 1        c[i]  its compliance
    b[i]  the scalar between i and i + 2       f, e  the right-hand sides

Points and links are eliminated in turn. Without b, which comes from bending, the system is block
tridiagonal, in blocks of four. A link never becomes a stiff spring, so precision is kept at any
ratio of masses.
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
    combine,
    dot,
    load,
    load_mat,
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
        ("diagonal", "f8", (3, 3)),  # S. After `factor`, the inverse of its Schur complement.
        ("upper", "f8", (3, 3)),  # B. After `factor`, with the fill from earlier rows.
        ("second_upper", "f8"),  # b
        ("direction", "f8", 3),  # d. Zero where there is no link.
        ("compliance", "f8"),  # c. After `factor`, the inverse of the link's pivot.
        ("response", "f8", 3),  # Set by `factor`: the point's displacement for a unit of t.
        ("transfer", "f8", 3),  # Set by `factor`: the force on the next point for a unit of t.
        ("is_fixed", "?"),  # The point does not move: x = 0.
    ],
    align=True,
)
Rows = Annotated[Array, Layout(ROW, 1)]

ZERO_MATRIX: Mat = (ZERO, ZERO, ZERO)


@inline
def factor(rows: Rows) -> None:
    """Factor the system in place. Each row passes its Schur complement on to the next two."""
    schur_own = schur_next = schur_far = ZERO_MATRIX
    for index in range(len(rows)):
        row = rows[index]
        inverse = (
            ZERO_MATRIX
            if row.is_fixed
            else spd_inverse(combine(load_mat(row.diagonal), 1.0, schur_own, 1.0))
        )
        coupling, far = (combine(load_mat(row.upper), 1.0, schur_next, 1.0), row.second_upper)
        direction = load(row.direction)
        response = apply(inverse, direction)
        transfer = add(direction, apply_transposed(coupling, response))
        stiffness = 1.0 / (max(dot(direction, response), 0.0) + row.compliance)
        passed = multiply(transpose(coupling), inverse)

        schur_own = combine(outer(transfer, transfer), stiffness, multiply(passed, coupling), -1.0)
        schur_own = combine(schur_own, 1.0, schur_far, 1.0)
        schur_next = combine(outer(transfer, response), far * stiffness, passed, -far)
        schur_far = combine(outer(response, response), far * far * stiffness, inverse, -far * far)
        store_mat(row.diagonal, inverse)
        store_mat(row.upper, coupling)
        store(row.response, response)
        store(row.transfer, transfer)
        row.compliance = stiffness


@inline
def solve(rows: Rows, rhs: Table, out: Table) -> None:
    """Solve with factored rows. `rhs` is (n, 4), f and then e. `out` is (n, 4), x and then t."""
    carry = far_carry = ZERO
    for index in range(len(rows)):
        row = rows[index]
        move = apply(load_mat(row.diagonal), add(load(rhs[index]), carry))
        multiplier = row.compliance * (rhs[index, 3] + dot(load(row.direction), move))
        carry = sub(far_carry, apply_transposed(load_mat(row.upper), move))
        carry = add_scaled(carry, load(row.transfer), multiplier)
        far_carry = scale(add_scaled(move, load(row.response), -multiplier), -row.second_upper)
        store(out[index], move)
        out[index, 3] = multiplier

    near = far = ZERO
    for index in range(len(rows) - 1, -1, -1):
        row = rows[index]
        stretch = dot(load(row.transfer), near) + row.second_upper * dot(load(row.response), far)
        multiplier = row.compliance * stretch - out[index, 3]
        force = add_scaled(apply(load_mat(row.upper), near), far, row.second_upper)
        move = sub(load(out[index]), apply(load_mat(row.diagonal), force))
        near, far = add_scaled(move, load(row.response), multiplier), near
        store(out[index], near)
        out[index, 3] = multiplier


@inline
def spd_inverse(m: Mat) -> Mat:
    """Invert a positive definite matrix by L D L^T. Cofactors would lose twice the digits."""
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
