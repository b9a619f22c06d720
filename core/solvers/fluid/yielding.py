"""How the shapes of other systems give way to grains, within one step of those.

The shapes have taken their step already, so their walls' motion is known. On top of that, each node
gains a velocity u from the impulses P of the grains:

    m du = w P - f dt

m is the node's mass, and w its weight at the place of the impulse. f is the force that the grains
must bear for the wall to move as it does: the node's weight, say, or the push of the ground behind
it. With that term a steady load leaves u at zero, however light the node is.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, IndexTable, Indices, Points, Table
from ...collision.shapes import ShapeMesh, node_mesh
from ...jit import inline
from ...numerics.vectors import ZERO, Vec, add_scaled, add_to, load
from .planes import Planes
from .walls import START, Walls


class Loads(NamedTuple):
    """The obstacles' nodes before a step. Masses are in units of one particle's."""

    mesh: ShapeMesh
    inverse_masses: Floats
    forces: Points  # f.


_NO_LOADS = Loads(node_mesh(0, np.empty((0, 3), np.int32)), np.empty(0), np.empty((0, 3)))


class Yielding(NamedTuple):
    """The contacts of a step with obstacles. Each has four nodes for each corner of its facet."""

    contacts: IndexTable  # (points, planes): the contact of each plane, or -1.
    triangles: Indices  # (contacts,): among the obstacles'.
    barycentric: Table
    nodes: IndexTable  # (contacts, 12)
    weights: Table
    mobilities: Floats  # (contacts,): the velocity that a unit impulse there gives that place.
    impulses: Points  # (contacts, 3): the sum of P.
    inverse_masses: Floats  # (nodes,)
    velocities: Points  # (nodes, 3): u.
    displacements: Points  # Its integral.
    moving: Indices  # The nodes that any contact has.
    drifts: Points  # (moving, 3): -f / m.


def yielding_of(
    loads: Loads | None, walls: Walls, points: Points, planes: Planes, is_jacobi: bool = False
) -> Yielding:
    """points: those that the planes were found for.

    is_jacobi: all contacts are solved at once, so each may count on only a part of a node's mass.
    """
    mesh, inverse_masses, forces = loads or _NO_LOADS
    rows, slots = np.nonzero(np.logical_and.accumulate(planes["distance"] >= 0.0, axis=1))
    is_met = walls.facets["owner"][planes["facet"][rows, slots]] >= 0
    rows, slots, contacts = rows[is_met], slots[is_met], np.full(planes.shape, -1, np.int32)
    contacts[rows, slots] = range(len(rows))
    facets = walls.facets[planes["facet"][rows, slots]]
    triangles, barycentric = facets["owner"], weights_on(facets["corners"][:, START], points[rows])
    corners = mesh.triangles[triangles]
    nodes = mesh.corners[corners].reshape(-1, 12)
    weights = (barycentric[:, :, None] * mesh.weights[corners]).reshape(-1, 12)
    # Entries for the same node count as one.
    merged = np.einsum("nij,nj->ni", nodes[:, :, None] == nodes[:, None], weights)
    if is_jacobi:
        signs = np.sign(merged)
        merged = signs * np.bincount(nodes.ravel(), (signs * weights).ravel(), len(forces))[nodes]
    moving = np.unique(nodes)
    return Yielding(
        contacts,
        triangles.astype(np.int32),
        barycentric,
        nodes,
        weights,
        np.einsum("ni,ni,ni->n", weights, merged, inverse_masses[nodes]),
        np.zeros((len(rows), 3)),
        inverse_masses,
        np.zeros_like(forces),
        np.zeros_like(forces),
        moving,
        -inverse_masses[moving, None] * forces[moving],
    )


def weights_on(corners: Array, places: Points) -> Table:
    """(n, 3): the barycentric weights of places that lie near (n, 3, 3) triangles."""
    arms = corners - places[:, None]
    normals = np.cross(arms[:, 1] - arms[:, 0], arms[:, 2] - arms[:, 0])
    opposite = np.cross(np.roll(arms, -1, axis=1), np.roll(arms, -2, axis=1))
    weights = np.maximum(np.einsum("nki,ni->nk", opposite, normals), 1e-300)
    return weights / weights.sum(axis=1, keepdims=True)


@inline
def drift(yielding: Yielding, dt: float) -> None:
    for row, node in enumerate(yielding.moving):
        add_to(yielding.displacements[node], load(yielding.velocities[node]), dt)
        add_to(yielding.velocities[node], load(yielding.drifts[row]), dt)


@inline
def velocity_of(yielding: Yielding, contact: int) -> Vec:
    velocity = ZERO
    for slot in range(12):
        node, weight = yielding.nodes[contact, slot], yielding.weights[contact, slot]
        velocity = add_scaled(velocity, load(yielding.velocities[node]), weight)
    return velocity


@inline
def push(yielding: Yielding, contact: int, impulse: Vec) -> None:
    add_to(yielding.impulses[contact], impulse, 1.0)
    for slot in range(12):
        node, weight = yielding.nodes[contact, slot], yielding.weights[contact, slot]
        add_to(yielding.velocities[node], impulse, weight * yielding.inverse_masses[node])
