"""How the shapes of other systems give way to grains, within one step of those.

The shapes have taken their step already, so their walls' motion is known. On top of that, each body
gains a velocity and an angular velocity u:

    M du = J^T (P + L) - f dt

A body is a whole solid shape, or one node of a sheet, and M has its mass and inertia. P are the
impulses of the grains, and L those of the pivots: the joints and contacts of rigid shapes. J takes
u to the velocities at their places. f is the force that the grains must bear for the wall to move
as it does: the body's weight, say. With that term a steady load leaves u at zero.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...arrays import Array, Floats, IndexTable, Indices, Layout, Points, Table
from ...collision.shapes import NO_FRICTION, NO_PIVOTS, PivotFriction, Pivots
from ...jit import inline, kernel
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    cross,
    dot,
    load,
    load_mat,
    norm,
    reject,
    scale,
    store,
    sub,
    unit,
)
from .constants import PIVOT_ITERATIONS
from .planes import Planes, listed
from .walls import END, START, Walls, walls_of, weights_on, with_recoil

# Masses are in units of one particle's. Each (2, 3) field has a linear part, and an angular one.
BODY = np.dtype(
    [
        ("centre", "f8", 3),
        ("mass", "f8"),
        ("inertia", "f8", (3, 3)),
        ("inverse_mass", "f8"),
        ("inverse_inertia", "f8", (3, 3)),
        ("drift", "f8", (2, 3)),  # -M^-1 f.
        ("lead", "f8"),  # In seconds. The step starts with that much of the drift in u.
        ("velocity", "f8", (2, 3)),  # u.
        ("displacement", "f8", (2, 3)),  # Its integral.
        ("freedom", "f8"),  # The fraction of that by which the body is really moved.
        ("saved_velocity", "f8", (2, 3)),  # Scratch for `press`.
        ("island", "i8"),  # It is the same for the bodies of one shape, and of shapes with a pivot.
    ],
    align=True,
)
Bodies = Annotated[Array, Layout(BODY, 1)]


class Loads(NamedTuple):
    """The obstacles before a step, which then changes `bodies` in place."""

    bodies: Bodies
    corners: IndexTable  # (triangles, 3): the body of each corner of the obstacles' triangles.
    pivots: Pivots  # With the indices of bodies in place of shapes.
    friction: PivotFriction


_NO_LOADS = Loads(np.empty(0, BODY), np.empty((0, 3), np.int32), NO_PIVOTS, NO_FRICTION)


class Yielding(NamedTuple):
    """The contacts of a step with obstacles. `members` to `impulses` go on with the pivots."""

    contacts: IndexTable  # (points, planes): the contact of each plane, or -1.
    triangles: Indices  # (contacts,): among the obstacles'.
    members: IndexTable  # (rows, 3): the bodies whose weighted velocities add up to that of a row.
    weights: Table  # A contact's are barycentric. A pivot's are 1 and -1, or 0 for the world.
    places: Points
    impulses: Points  # A contact's sum of P. A pivot's L in the latest `support`.
    mobilities: Floats  # (contacts,): a bound on the velocity that a unit impulse there gives it.
    normals: Points  # (pivots, 3). See `Pivots` and `PivotFriction`.
    frictions: Floats
    slips: Points
    bodies: Bodies
    moving: Indices  # The bodies that any row has.
    energies: Table  # (islands, 2): scratch for `press`.


def yielding_of(loads: Loads | None, walls: Walls, points: Points, planes: Planes) -> Yielding:
    """points: those that the planes were found for."""
    bodies, corners, pivots, friction = loads or _NO_LOADS
    rows, slots = np.nonzero(listed(planes))
    is_met = walls.facets["owner"][planes["facet"][rows, slots]] >= 0
    rows, slots, contacts = rows[is_met], slots[is_met], np.full(planes.shape, -1, np.int32)
    contacts[rows, slots] = range(len(rows))
    facets = walls.facets[planes["facet"][rows, slots]]
    members, weights = (
        corners[facets["owner"]],
        weights_on(facets["corners"][:, START], points[rows]),
    )
    places = np.einsum("nk,nki->ni", weights, facets["corners"][:, END])
    islands = bodies["island"]
    is_kept = np.isin(islands[pivots.shapes.max(axis=1)], islands[members[:, 0]])
    ends = pivots.shapes[is_kept][:, [0, 1, 1]]
    all_members = np.vstack([members, np.where(ends < 0, ends.max(axis=1, keepdims=True), ends)])
    yielding = Yielding(
        contacts,
        facets["owner"].astype(np.int32),
        np.ascontiguousarray(all_members, np.int32),
        np.ascontiguousarray(np.vstack([weights, (ends >= 0) * (1.0, -1.0, 0.0)])),
        np.vstack([places, pivots.points[is_kept]]),
        np.zeros((len(all_members), 3)),
        _mobilities(bodies, members, weights, places),
        pivots.normals[is_kept],
        friction.coefficients[is_kept],
        friction.slips[is_kept],
        bodies,
        np.unique(all_members).astype(np.int32),
        np.zeros((islands.max(initial=-1) + 1, 2)),
    )
    if len(ends):
        _relieve(yielding._replace(slips=np.zeros_like(yielding.slips)))
    moving = yielding.moving
    bodies["velocity"][moving] = bodies["lead"][moving, None, None] * bodies["drift"][moving]
    return yielding


@kernel
def _relieve(yielding: Yielding) -> None:
    """Take from f what the pivots can bear. Otherwise that would be handed on from step to step."""
    for index in yielding.moving:
        body = yielding.bodies[index]
        for part in range(2):
            store(body.velocity[part], scale(load(body.drift[part]), -1.0))
    support(yielding)
    for index in yielding.moving:
        body = yielding.bodies[index]
        for part in range(2):
            store(body.drift[part], scale(load(body.velocity[part]), -1.0))


def yielded(loads: Loads | None, yielding: Yielding, walls: Walls) -> Walls:
    """End the step. Returns the walls as they have given way, for the CCD.

    A body that the grains have not pushed stays where it is.
    """
    if not (loads and len(yielding.triangles)):
        return walls
    bodies, rows = loads.bodies, walls.facets["owner"] >= 0
    pushed = bodies["island"][yielding.members[yielding.impulses.any(axis=1), 0]]
    bodies["displacement"] *= (bodies["freedom"] * np.isin(bodies["island"], pushed))[:, None, None]
    owners, (start, end) = walls.facets["owner"], np.moveaxis(walls.facets["corners"], 1, 0).copy()
    members, recoils = loads.corners[owners[rows]], np.zeros((len(loads.corners), 3, 3))
    arms = end[rows] - bodies["centre"][members]
    moves, gains = (motion_at(bodies[name][members], arms) for name in ("displacement", "velocity"))
    end[rows] += moves
    recoils[owners[rows]] = gains - moves / walls.seconds
    if moves.any():
        triangles = np.arange(3 * len(owners), dtype=np.int32).reshape(-1, 3)
        points = (start.reshape(-1, 3), end.reshape(-1, 3))
        moved = walls_of(*points, triangles, walls.facets["friction"], owners)
        walls = moved._replace(seconds=walls.seconds)
    return with_recoil(walls, recoils)


def motion_at(motions: Array, arms: Array) -> Array:
    """The motion of points on bodies, from the bodies' (..., 2, 3) linear and angular motions."""
    return motions[..., 0, :] + np.cross(motions[..., 1, :], arms)


def _mobilities(bodies: Bodies, members: Array, weights: Table, places: Points) -> Floats:
    """The turning part is the trace of the place's response, which bounds its eigenvalues."""
    turning = np.cross((places - bodies["centre"][members[:, 0]])[:, None], np.eye(3))
    traces = (turning @ bodies["inverse_inertia"][members[:, 0]] * turning).sum(axis=(1, 2))
    parts = weights * (bodies["inverse_mass"][members] + traces[:, None])
    return np.einsum("nij,ni,nj->n", members[:, :, None] == members[:, None], weights, parts)


@inline
def drift(yielding: Yielding, dt: float) -> None:
    for index in yielding.moving:
        body = yielding.bodies[index]
        for part in range(2):
            add_to(body.displacement[part], load(body.velocity[part]), dt)
            add_to(body.velocity[part], load(body.drift[part]), dt)


@inline
def velocity_of(yielding: Yielding, row: int) -> Vec:
    velocity, place = ZERO, load(yielding.places[row])
    for slot in range(3):
        body = yielding.bodies[yielding.members[row, slot]]
        turning = cross(load(body.velocity[1]), sub(place, load(body.centre)))
        own = add(load(body.velocity[0]), turning)
        velocity = add_scaled(velocity, own, yielding.weights[row, slot])
    return velocity


@inline
def push(yielding: Yielding, row: int, impulse: Vec) -> None:
    add_to(yielding.impulses[row], impulse, 1.0)
    for slot in range(3):
        body, weight = yielding.bodies[yielding.members[row, slot]], yielding.weights[row, slot]
        twist = cross(sub(load(yielding.places[row]), load(body.centre)), impulse)
        add_to(body.velocity[0], impulse, weight * body.inverse_mass)
        add_to(body.velocity[1], apply(load_mat(body.inverse_inertia), twist), weight)


@inline
def _stopping_impulse(yielding: Yielding, row: int, velocity: Vec) -> Vec:
    """The impulse along a pivot's velocity that leaves it none in that direction."""
    direction, mobility = unit(velocity, ZERO), 0.0
    for slot in range(2):
        body = yielding.bodies[yielding.members[row, slot]]
        twist = cross(sub(load(yielding.places[row]), load(body.centre)), direction)
        own = body.inverse_mass + dot(twist, apply(load_mat(body.inverse_inertia), twist))
        mobility += own * yielding.weights[row, slot] ** 2
    return scale(velocity, -1.0 / mobility) if mobility > 0.0 else ZERO


@inline
def support(yielding: Yielding) -> None:
    """Let the pivots take up what the bodies have been given, by projected Gauss-Seidel."""
    first = len(yielding.triangles)
    yielding.impulses[first:] = 0.0
    for _ in range(PIVOT_ITERATIONS):
        for pivot in range(len(yielding.normals)):
            row, normal = first + pivot, load(yielding.normals[pivot])
            slip, total = load(yielding.slips[pivot]), load(yielding.impulses[row])
            speed = dot(velocity_of(yielding, row), normal) + max(dot(slip, normal), 0.0)
            change = _stopping_impulse(yielding, row, scale(normal, speed))
            pressing = max(dot(add(total, change), normal), 0.0)
            push(yielding, row, scale(normal, pressing - dot(total, normal)))
            slip, before = add(slip, velocity_of(yielding, row)), reject(total, normal)
            shear = add(before, _stopping_impulse(yielding, row, reject(slip, normal)))
            limit = yielding.frictions[pivot] * pressing
            if normal != ZERO and norm(shear) > limit:  # A joint is all shear, and has no limit.
                shear = scale(shear, limit / norm(shear))
            push(yielding, row, sub(shear, before))


@inline
def press(yielding: Yielding, changes: Points, masses: Floats) -> None:
    """Let the bodies take all contacts at once, as far as they can bear them.

    changes: of the velocity of each contact's mass, if the bodies stood firm. They are scaled in
    place, by the fraction that leaves their island the least kinetic energy:

        sum(m dv²) / (sum(m dv²) + sum(du^T M du))

    That is 1 for a body that its pivots hold, which so acts as a collider, however light it is.
    """
    bodies, energies = yielding.bodies, yielding.energies
    energies[:] = 0.0
    for index in yielding.moving:
        for part in range(2):
            store(bodies[index].saved_velocity[part], load(bodies[index].velocity[part]))
    for row in range(len(changes)):
        change, island = load(changes[row]), bodies[yielding.members[row, 0]].island
        push(yielding, row, scale(change, -masses[row]))
        energies[island, 0] += masses[row] * dot(change, change)
    support(yielding)
    for index in yielding.moving:
        body = bodies[index]
        linear = sub(load(body.velocity[0]), load(body.saved_velocity[0]))
        angular = sub(load(body.velocity[1]), load(body.saved_velocity[1]))
        energies[body.island, 1] += body.mass * dot(linear, linear)
        energies[body.island, 1] += dot(angular, apply(load_mat(body.inertia), angular))
    for index in yielding.moving:
        body = bodies[index]
        for part in range(2):
            gained = sub(load(body.velocity[part]), load(body.saved_velocity[part]))
            add_to(body.velocity[part], gained, -_excess(energies[body.island]))
    for row in range(len(changes)):
        change = load(changes[row])
        excess = _excess(energies[bodies[yielding.members[row, 0]].island])
        add_to(yielding.impulses[row], change, excess * masses[row])
        store(changes[row], scale(change, 1.0 - excess))


@inline
def _excess(energies: Floats) -> float:
    """1 less the fraction of `press`."""
    return energies[1] / (energies[0] + energies[1] + 1e-300)
