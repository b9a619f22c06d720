"""The matrix of an implicit step, which is built seldom and rotated with the body.

It is stored in each node's own frame, so it stays right under any rotation, and goes out of date
only with strain. Each node has its pressure as a fourth unknown:

    | M + K   B^T |      K  the stiffness against shear
    | B       -C  |      B  the gradient of the nodes' volumes, and C their compliance V / lambda

Eliminating the pressures gives A = M + K + B^T C^-1 B, which would couple each node to its
neighbours' neighbours. So A is only ever applied, in two passes.
"""

import numpy as np

from ..arrays import Array, Floats, Points, Record, Table
from ..jit import inline, kernel
from ..numerics.blocks import BlockMatrix
from ..numerics.graphs import Lists, lists_of, owners_of
from ..numerics.quaternions import Quat, axes_of, conjugate, product
from ..numerics.vectors import (
    Mat,
    add,
    add_to,
    apply,
    cofactors,
    determinant,
    dot,
    load,
    multiply,
    scale,
    sub,
    transpose,
)
from .constants import COLLAPSE_STIFFNESS, MIN_VOLUME_RATIO
from .material import MaterialArrays
from .partition import WIDTH
from .springs import Membrane


def pattern_of(neighbours: Lists) -> Lists:
    """The columns of each row, with the diagonal first."""
    nodes = np.arange(len(neighbours.starts) - 1)
    rows, columns = np.append(nodes, owners_of(neighbours)), np.append(nodes, neighbours.items)
    return lists_of(len(nodes), rows, columns)


def step_matrix(
    pattern: Lists,
    rest: Points,
    material: MaterialArrays,
    membrane: Membrane,
    inertias: Floats,
    viscosity: float,
) -> BlockMatrix:
    """At the material's stored strain. inertias: M."""
    matrix = BlockMatrix(pattern, np.zeros((len(pattern.items), 4, 4)))
    blocks, diagonal, axes = matrix.blocks, pattern.starts[:-1], np.arange(3)
    _add_elements(material, matrix)
    blocks[diagonal, 3, 3] = -material.volumes / material.lame_moduli
    blocks *= 1.0 + viscosity
    _add_membrane(membrane, rest, matrix)
    blocks[diagonal[:, None], axes, axes] += inertias[:, None]
    return matrix


def forces_of(matrix: BlockMatrix, moves: Points) -> Points:
    """A times the moves. The matrix must have the diagonal first in each row."""
    vector: Table = np.pad(moves, ((0, 0), (0, 1)))
    vector[:, 3] = (
        matrix.applied_to(vector)[:, 3] / -matrix.blocks[matrix.pattern.starts[:-1], 3, 3]
    )
    return matrix.applied_to(vector)[:, :3]


@inline
def _entry_at(matrix: BlockMatrix, row: int, column: int) -> int:
    entry = matrix.pattern.starts[row]
    while matrix.pattern.items[entry] != column:
        entry += 1
    return entry


@inline
def _as_quat(row: Array) -> Quat:
    return row[3] * 1.0, row[0] * 1.0, row[1] * 1.0, row[2] * 1.0


@inline
def vector_at(field: Array, a: int, b: int, c: int) -> tuple[float, float, float]:
    return field[a] * 1.0, field[b] * 1.0, field[c] * 1.0


@kernel
def _add_elements(material: MaterialArrays, out: BlockMatrix) -> None:
    for batch in material.batches:
        for lane in range(WIDTH):
            if batch.volume[lane] > 0.0:
                _add_element(material, batch, lane, out)


@inline
def _add_element(material: MaterialArrays, batch: Record, lane: int, out: BlockMatrix) -> None:
    """The Gauss-Newton approximation of its stiffness, which is never indefinite.

    Pressure stiffens one twist as much as it softens the opposite one, so its term is isotropic.
    """
    slots, nodes = batch.nodes[:, lane], material.partition.slot_nodes
    corners = (nodes[slots[0]], nodes[slots[1]], nodes[slots[2]], nodes[slots[3]])
    inverse, entries = batch.rest_inverse[:, lane], batch.stretch[:, lane]
    u, v, w = vector_at(inverse, 0, 3, 6), vector_at(inverse, 1, 4, 7), vector_at(inverse, 2, 5, 8)
    gradients = (scale(add(add(u, v), w), -1.0), u, v, w)  # Of the four shape functions.
    stretch = (
        vector_at(entries, 0, 3, 5),
        vector_at(entries, 3, 1, 4),
        vector_at(entries, 5, 4, 2),
    )
    volume, faces, pressure = batch.volume[lane] * 1.0, cofactors(stretch), 0.0
    shear = volume * batch.shear_modulus[lane]
    collapse = 2.0 * COLLAPSE_STIFFNESS * shear * (determinant(stretch) < MIN_VOLUME_RATIO)
    for corner in corners:
        pressure += material.lame_moduli[corner] * (material.volume_ratios[corner] - 1.0) / 4.0
    trace = stretch[0][0] + stretch[1][1] + stretch[2][2]
    isotropic = shear + volume * abs(pressure) * trace / 6.0
    own, frames = _as_quat(batch.rotation[:, lane]), material.rotations
    to_nodes = (
        _into_frame(own, frames[corners[0]]),
        _into_frame(own, frames[corners[1]]),
        _into_frame(own, frames[corners[2]]),
        _into_frame(own, frames[corners[3]]),
    )
    for i in range(4):
        left, a = to_nodes[i], gradients[i]
        volume_a = apply(left, apply(faces, a))
        for j in range(4):
            right = to_nodes[j]
            b = gradients[j]
            block = out.blocks[_entry_at(out, corners[i], corners[j])]
            volume_b, between = apply(right, apply(faces, b)), multiply(right, transpose(left))
            left_b, right_a = apply(left, b), apply(right, a)
            for k in range(3):
                add_to(block[k], between[k], isotropic * dot(a, b))
                add_to(block[k], right_a, shear * left_b[k])
                add_to(block[k], volume_b, collapse * volume_a[k])
                block[k, 3] += 0.25 * volume * volume_a[k]
                block[3, k] += 0.25 * volume * volume_b[k]


@inline
def _into_frame(element: Quat, node: Array) -> Mat:
    """The rotation from an element's frame to a node's."""
    return axes_of(product(conjugate(_as_quat(node)), element))


@kernel
def _add_membrane(membrane: Membrane, rest: Points, out: BlockMatrix) -> None:
    """As if every spring were taut."""
    for node in range(len(rest)):
        for entry in range(membrane.edges.starts[node], membrane.edges.starts[node + 1]):
            other = membrane.edges.items[entry]
            edge = sub(load(rest[node]), load(rest[other]))
            stiffness = membrane.stiffnesses[entry] / dot(edge, edge)
            for k in range(3):
                add_to(out.blocks[_entry_at(out, node, node)][k], edge, stiffness * edge[k])
                add_to(out.blocks[_entry_at(out, node, other)][k], edge, -stiffness * edge[k])
