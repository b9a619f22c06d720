"""The rigid shapes of other systems, as unknowns of the ropes' own solve.

A shape's system takes the world's step first, under a steady load L from the ropes. The proxy
follows that motion, and adds a velocity u of its own, by backward Euler:

    M (u' - u) / dt = F - L_given - dL / 2 + f_pivots        dx = (u' - u) dt

    M, dx      its mass and inertia, and its displacement from where u alone would take it
    F          the force and torque of the contacts and holds, at the end of the step
    L_given    the load that its system has applied already
    dL         the last change of L. It centres the force in the step, so a swing keeps its energy.
    f_pivots   those of its joints and contacts with other shapes (pivots.py)

At the end of the world's step, the system is given M u and the shift that u has made. L follows F:

    L <- L + s (F - L)        s = LOAD_GAIN g / (g + |F| / m)

So a steady pull comes to act inside the shape's own solver, where friction can hold against it. A
light shape under a great force is held back by something that the ropes do not know of, and there a
quick L would oscillate. Hence s falls as the force outgrows the weight of the joined mass m.
"""

from ...arrays import Indices, Record, Table
from ...jit import inline, signed
from ...numerics.chain import ZERO_MATRIX, spd_inverse
from ...numerics.vectors import (
    IDENTITY,
    TINY,
    Mat,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    apply_transposed,
    combine,
    cross,
    lerp,
    load,
    load_mat,
    multiply,
    norm,
    rotation,
    scale,
    scale_columns,
    store,
    store_mat,
    sub,
    transpose,
)
from . import constants as const
from .records import NewtonScratch, RopeProblem, RopeState


@inline
def row_of(ropes: RopeState, proxy: int) -> int:
    """The first of its two rows in the tables of `NewtonScratch`."""
    return len(ropes.nodes) + 2 * proxy


@inline
def predict_proxy(proxy: Record, dt: float) -> None:
    move = scale(add(load(proxy.base_velocity[0]), load(proxy.velocity[0])), dt)
    turn = scale(add(load(proxy.base_velocity[1]), load(proxy.velocity[1])), dt)
    store_mat(proxy.predicted_pose, multiply(rotation(turn), load_mat(proxy.pose)))
    store(proxy.predicted_pose[3], add(load(proxy.pose[3]), move))
    travel = norm(move) + norm(turn) * proxy.reach
    proxy.margin = 0.0 if proxy.is_kinematic else const.PROXY_MARGIN * proxy.reach + 0.25 * travel
    proxy.max_travel, proxy.is_crossed = travel + proxy.margin, False
    has_load = _size(proxy, proxy.given_load) + _size(proxy, proxy.load_change) > 0.0
    proxy.hops = 0 if has_load and not proxy.is_kinematic else -1
    proxy.dx[:] = 0.0


@inline
def inertia_of(proxy: Record) -> Mat:
    axes, (x, y, z) = load_mat(proxy.pose), load(proxy.extents)
    moments = scale((y * y + z * z, z * z + x * x, x * x + y * y), proxy.mass)
    return multiply(scale_columns(axes, moments), transpose(axes))


@inline
def assemble_proxies(ropes: RopeState, problem: RopeProblem, system: NewtonScratch) -> None:
    """Write the inertia of the active proxies, and the forces that are known."""
    gain = 1.0 / problem.dt**2
    for index in problem.proxies:
        proxy, row = ropes.proxies[index], row_of(ropes, index)
        store_mat(proxy.blocks[0], combine(IDENTITY, gain * proxy.mass, ZERO_MATRIX, 0.0))
        store_mat(proxy.blocks[1], ZERO_MATRIX)
        store_mat(proxy.blocks[2], combine(inertia_of(proxy), gain, ZERO_MATRIX, 0.0))
        for part in range(2):
            relief = add_scaled(load(proxy.given_load[part]), load(proxy.load_change[part]), 0.5)
            inertial = apply(load_mat(proxy.blocks[2 * part]), load(proxy.dx[part]))
            store(system.force[row + part], scale(add(relief, inertial), -1.0))


@inline
def add_proxy_spring(
    ropes: RopeState, system: NewtonScratch, index: int, arm: Vec, force: Vec, hessian: Mat
) -> None:
    """Add a force at a point of a proxy, and the stiffness with which that point is held."""
    blocks = ropes.proxies[index].blocks
    turning = (cross(IDENTITY[0], arm), cross(IDENTITY[1], arm), cross(IDENTITY[2], arm))
    mixed = multiply(hessian, turning)
    for block, term in enumerate((hessian, mixed, multiply(transpose(turning), mixed))):
        store_mat(blocks[block], combine(load_mat(blocks[block]), 1.0, term, 1.0))
    push_point(system.force, row_of(ropes, index), arm, force)


@inline
def factor_proxy(proxy: Record) -> None:
    """Replace its blocks A, B and C by the inverse of A, by that times B, and by the inverse of S.

    S = C - B^T inverse(A) B is the Schur complement.
    """
    inverse, mixed = spd_inverse(load_mat(proxy.blocks[0])), load_mat(proxy.blocks[1])
    passed = multiply(inverse, mixed)
    schur = combine(load_mat(proxy.blocks[2]), 1.0, multiply(transpose(mixed), passed), -1.0)
    store_mat(proxy.blocks[0], inverse)
    store_mat(proxy.blocks[1], passed)
    store_mat(proxy.blocks[2], spd_inverse(schur))


@inline
def solve_proxy(proxy: Record, b: Table, x: Table) -> None:
    """Solve its factored blocks. b and x begin with its two rows."""
    passed, force = load_mat(proxy.blocks[1]), load(b[0])
    turn = apply(load_mat(proxy.blocks[2]), sub(load(b[1]), apply_transposed(passed, force)))
    store(x[0], sub(apply(load_mat(proxy.blocks[0]), force), apply(passed, turn)))
    store(x[1], turn)


@inline
def integrate_proxies(
    ropes: RopeState, members: Indices, problem: RopeProblem, world_dt: float, g: float
) -> None:
    """Move an island's proxies by their solved displacements, and update their loads."""
    for index in members:
        ropes.proxies[index].force[:] = 0.0
    for spring in problem.springs:
        if spring.proxy >= 0:
            force = sub(apply(load_mat(spring.hessian), load(spring.change)), load(spring.force))
            push_point(ropes.proxies[spring.proxy].force, signed(0), load(spring.arm), force)
    for index in members:
        proxy, dt = ropes.proxies[index], problem.dt
        axes = multiply(rotation(load(proxy.dx[1])), load_mat(proxy.predicted_pose))
        store_mat(proxy.pose, axes)
        store(proxy.pose[3], add(load(proxy.predicted_pose[3]), load(proxy.dx[0])))
        for part in range(2):
            add_to(proxy.velocity[part], load(proxy.dx[part]), 1.0 / dt)
            add_to(proxy.shift[part], load(proxy.velocity[part]), dt)
        proxy.was_crossed = proxy.is_crossed
        _update_load(proxy, dt / world_dt, g)


@inline
def _update_load(proxy: Record, fraction: float, g: float) -> None:
    """fraction: of the world's step. A load never outlasts the force that it stands for."""
    size, weight = _size(proxy, proxy.force), proxy.joined_mass * g
    gain = fraction * const.LOAD_GAIN * weight / (weight + size)
    kept = min(const.MAX_LOAD_RATIO * size / max(_size(proxy, proxy.load), TINY), 1.0)
    for part in range(2):
        old = load(proxy.load[part])
        new = lerp(scale(old, kept), load(proxy.force[part]), gain)
        store(proxy.load[part], new)
        store(proxy.load_change[part], sub(new, old))


@inline
def _size(proxy: Record, wrench: Table) -> float:
    """Of a force and a torque together, in newtons."""
    return norm(load(wrench[0])) + norm(load(wrench[1])) / norm(load(proxy.extents))


@inline
def travel_of(proxy: Record, motion: Table) -> float:
    """The furthest that a translation and a rotation take any point of a proxy."""
    return norm(load(motion[0])) + norm(load(motion[1])) * proxy.reach


@inline
def point_motion(table: Table, row: int, arm: Vec) -> Vec:
    """The motion of a point, from the linear and the angular one in two rows of a table."""
    return add(load(table[row]), cross(load(table[row + 1]), arm))


@inline
def push_point(table: Table, row: int, arm: Vec, force: Vec) -> None:
    add_to(table[row], force, 1.0)
    add_to(table[row + 1], cross(arm, force), 1.0)
