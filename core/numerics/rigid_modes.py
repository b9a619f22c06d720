"""The rigid-body modes of point masses: how each piece would respond to forces if it were rigid."""

from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Indices, Layout, Points, Record
from ..jit import inline, kernel
from .vectors import (
    ZERO,
    Vec,
    add,
    add_to,
    apply,
    cofactors,
    combine,
    cross,
    determinant,
    dot,
    load,
    load_mat,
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
    _respond(cloud, forces, response)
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


@kernel
def _sum_inertia(cloud: PointMasses) -> None:
    for node in range(len(cloud.masses)):
        piece, mass = cloud.pieces[cloud.piece_of[node]], cloud.masses[node]
        piece.inverse_mass += mass
        arm = sub(load(cloud.positions[node]), load(piece.centre))
        add_to(piece.centre, arm, mass / piece.inverse_mass)
    for node in range(len(cloud.masses)):
        piece, mass = cloud.pieces[cloud.piece_of[node]], cloud.masses[node]
        arm = sub(load(cloud.positions[node]), load(piece.centre))
        for axis in range(3):
            add_to(piece.inverse_inertia[axis], arm, -mass * arm[axis])
            piece.inverse_inertia[axis, axis] += mass * dot(arm, arm)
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
def _respond(cloud: PointMasses, forces: Points, response: Points) -> None:
    for piece in cloud.pieces:
        store(piece.translation, ZERO)
        store(piece.rotation, ZERO)
    for node in range(len(forces)):
        piece, force = cloud.pieces[cloud.piece_of[node]], load(forces[node])
        apply_wrench(
            piece, force, cross(sub(load(cloud.positions[node]), load(piece.centre)), force)
        )
    for node in range(len(forces)):
        piece = cloud.pieces[cloud.piece_of[node]]
        arm = sub(load(cloud.positions[node]), load(piece.centre))
        store(response[node], add(load(piece.translation), cross(load(piece.rotation), arm)))
