"""The rigid-body modes of point masses: how each piece would respond to forces if it were rigid."""

from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Indices, Layout, Points, Record
from ..jit import inline, kernel, signed
from .vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    add_to,
    apply,
    cofactors,
    combine,
    cross,
    determinant,
    load,
    load_mat,
    outer,
    store,
    store_mat,
    sub,
)

PIECE = np.dtype(
    [
        ("is_free", "?"),  # A piece that is pinned anywhere has no rigid motion.
        ("inverse_mass", "f8"),
        ("centre", "f8", 3),
        ("inverse_inertia", "f8", (3, 3)),  # About the centre of mass, in world axes.
        ("translation", "f8", 3),  # The linear response to the forces applied so far.
        ("rotation", "f8", 3),  # The angular response.
    ],
    align=True,
)
Pieces = Annotated[Array, Layout(PIECE, 1)]


class PointMasses(NamedTuple):
    """Nodes, and the connected pieces that they form. `piece_of` indexes `pieces`."""

    positions: Points
    masses: Floats
    piece_of: Indices
    pieces: Pieces


def rigid_response(cloud: PointMasses, forces: Points) -> Points:
    """Each node's acceleration, (n, 3). Call `update_inertia` on the cloud first."""
    response = np.empty_like(forces)
    apply_forces(cloud, forces)
    _move_rigidly(cloud, response)
    return response


def rigid_part(positions: Points, masses: Floats, piece_of: Indices, forces: Points) -> Points:
    """`rigid_response`, for nodes that have no cloud. All their pieces are free."""
    pieces = np.zeros(piece_of.max() + 1, PIECE)
    pieces["is_free"] = True
    update_inertia(cloud := PointMasses(positions, masses, piece_of, pieces))
    return rigid_response(cloud, forces)


def update_inertia(cloud: PointMasses) -> None:
    """Compute each piece's inverse mass, centre of mass and inverse inertia."""
    pieces = cloud.pieces
    pieces["inverse_mass"] = pieces["centre"] = pieces["inverse_inertia"] = 0.0
    _sum_inertia(cloud)


@inline
def apply_wrench(piece: Record, force: Vec, torque: Vec) -> None:
    """Add the response to a force, and to a torque about the centre of mass, to the piece."""
    add_to(piece.translation, force, piece.inverse_mass)
    add_to(piece.rotation, apply(load_mat(piece.inverse_inertia), torque), 1.0)


@inline
def _end_of_run(piece_of: Indices, start: int) -> int:
    """A piece's nodes are mostly consecutive, so sums over them can stay in registers."""
    stop = start + 1
    while stop < len(piece_of) and piece_of[stop] == piece_of[start]:
        stop += 1
    return stop


@kernel
def _sum_inertia(cloud: PointMasses) -> None:
    stop = 0
    while stop < len(cloud.masses):
        start, stop = stop, _end_of_run(cloud.piece_of, signed(stop))
        piece = cloud.pieces[cloud.piece_of[start]]
        origin = load(cloud.positions[start])
        mass = 0.0
        moment = ZERO
        for node in range(start, stop):
            mass += cloud.masses[node]
            moment = add_scaled(
                moment, sub(load(cloud.positions[node]), origin), cloud.masses[node]
            )
        piece.inverse_mass += mass
        add_to(
            piece.centre,
            add_scaled(moment, sub(origin, load(piece.centre)), mass),
            1.0 / piece.inverse_mass,
        )
    stop = 0
    while stop < len(cloud.masses):
        start, stop = stop, _end_of_run(cloud.piece_of, signed(stop))
        piece, moments = cloud.pieces[cloud.piece_of[start]], (ZERO, ZERO, ZERO)
        centre = load(piece.centre)
        for node in range(start, stop):
            arm = sub(load(cloud.positions[node]), centre)
            moments = combine(moments, 1.0, outer(arm, arm), cloud.masses[node])
        for axis in range(3):
            add_to(piece.inverse_inertia[axis], moments[axis], -1.0)
            piece.inverse_inertia[axis, axis] += moments[0][0] + moments[1][1] + moments[2][2]
    invert_inertias(cloud.pieces)


@inline
def invert_inertias(pieces: Pieces) -> None:
    """The fields for the inverses must hold each piece's mass and inertia."""
    for piece in pieces:
        inertia = load_mat(piece.inverse_inertia)
        gain = 1.0 / determinant(inertia) if piece.is_free else 0.0
        store_mat(piece.inverse_inertia, combine(cofactors(inertia), gain, inertia, 0.0))
        piece.inverse_mass = piece.is_free / piece.inverse_mass


@kernel
def apply_forces(cloud: PointMasses, forces: Points) -> None:
    """Set each piece's translation and rotation to its response."""
    for piece in cloud.pieces:
        store(piece.translation, ZERO)
        store(piece.rotation, ZERO)
    stop = 0
    while stop < len(forces):
        start, stop = stop, _end_of_run(cloud.piece_of, signed(stop))
        piece, total, torque = cloud.pieces[cloud.piece_of[start]], ZERO, ZERO
        centre = load(piece.centre)
        for node in range(start, stop):
            force, arm = load(forces[node]), sub(load(cloud.positions[node]), centre)
            total, torque = add(total, force), add(torque, cross(arm, force))
        apply_wrench(piece, total, torque)


@kernel
def _move_rigidly(cloud: PointMasses, response: Points) -> None:
    for node in range(len(response)):
        piece = cloud.pieces[cloud.piece_of[node]]
        arm = sub(load(cloud.positions[node]), load(piece.centre))
        store(response[node], add(load(piece.translation), cross(load(piece.rotation), arm)))
