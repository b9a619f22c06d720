"""The springs that a solid can have beside its elements: a membrane, and compliant contacts."""

from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Floats32, Layout, Points, Triangles
from ..geometry.normals import area_vectors
from ..jit import always_inline, inline
from ..numerics.graphs import Lists
from ..numerics.lanes import (
    Lanes,
    Row,
    load_row,
    numbers_of,
    row_dot,
    row_of,
    row_sqrt,
    store_row,
    where_above,
    zero_row,
)
from ..numerics.sparse import sparse

# A contact has the energy  (k / 2) min(s + n . (sum of w u), 0)^2,  where u is how far each of its
# nodes has moved from the step's first guess.
CONTACT = np.dtype(
    [
        ("nodes", "i4", 8),
        ("weights", "f4", 8),  # w.
        ("normal", "f4", 4),  # n, and a zero.
        ("separation", "f4"),  # s, in metres.
        ("stiffness", "f4"),  # k, in N/m.
        ("force", "f4"),  # In N, where the gradient was last taken.
    ],
    align=True,
)
Contacts = Annotated[Array, Layout(CONTACT, 1)]


class Membrane(NamedTuple):
    """A spring on each edge of a surface. It only pulls, since skin that is compressed buckles."""

    edges: Lists  # The other ends of each node's springs.
    lengths: Floats32  # At rest, in metres.
    stiffnesses: Floats32  # In N/m.


def membrane_on(rest: Points, triangles: Triangles, tension: float) -> Membrane:
    """tension: the force across a metre of it for each unit of strain, in N/m.

    Each triangle gives its edges  tension area / length²  (Van Gelder, 1998).
    """
    areas = 0.5 * np.linalg.norm(area_vectors(rest, triangles), axis=1)
    tails, heads = np.tile(triangles, 2).ravel(), triangles[:, [1, 2, 0, 2, 0, 1]].ravel()
    shares = sparse((len(rest), len(rest)), tails, heads, np.repeat(areas, 6))
    lengths = np.linalg.norm(rest[shares.rows()] - rest[shares.columns], axis=1)
    edges = Lists(shares.starts.astype(np.int32), shares.columns.astype(np.int32))
    stiffnesses = tension * shares.values / lengths**2
    return Membrane(edges, lengths.astype(np.float32), stiffnesses.astype(np.float32))


@always_inline
def membrane_gradient(membrane: Membrane, points: Lanes, node: int) -> Row:
    total = zero_row()
    for entry in range(membrane.edges.starts[node], membrane.edges.starts[node + 1]):
        edge = load_row(points, node) - load_row(points, membrane.edges.items[entry])
        edge = edge * row_of((1.0, 1.0, 1.0))  # The fourth lanes hold pressures.
        excess = 1.0 - membrane.lengths[entry] / row_sqrt(row_dot(edge, edge) + 1e-30)
        total += edge * where_above(excess, 0.0, excess * membrane.stiffnesses[entry], 0.0)
    return total


@inline
def find_contact_forces(contacts: Contacts, moves: Lanes, forces: Lanes) -> None:
    """moves: u for each node."""
    for node in range(len(forces)):
        store_row(forces, node, zero_row())
    for contact in contacts:
        move, normal = zero_row(), load_row(contact.normal, 0)
        for k in range(8):
            move += load_row(moves, contact.nodes[k]) * contact.weights[k]
        depth = -contact.separation - numbers_of(row_dot(move, normal))[0]
        contact.force = contact.stiffness * max(depth, 0.0)
        for k in range(8 * (depth > 0.0)):
            force = normal * (contact.force * contact.weights[k])
            store_row(forces, contact.nodes[k], load_row(forces, contact.nodes[k]) + force)
