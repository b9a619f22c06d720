"""Measuring tetrahedra."""

import numpy as np

from ...arrays import Array, Floats, Indices, Points, Tetrahedra
from ...jit import inline, kernel
from ...numerics.graphs import connected_parts
from ...numerics.vectors import Mat, determinant, load, sub
from ..normals import area_vectors, unit_rows

# The faces of a tetrahedron with a positive volume, anticlockwise as seen from outside.
FACES = np.array([(1, 2, 3), (0, 3, 2), (0, 1, 3), (0, 2, 1)])


def volumes_of(nodes: Points, tetrahedra: Array) -> Floats:
    volumes = np.empty(len(tetrahedra))
    _measure_volumes(
        np.ascontiguousarray(nodes), np.ascontiguousarray(tetrahedra, np.int32), volumes
    )
    return volumes


def dihedral_angles(nodes: Array, tetrahedra: Array) -> Array:
    """(tetrahedra, 6), in radians."""
    normals = unit_rows(area_vectors(nodes, tetrahedra[:, FACES].reshape(-1, 3))).reshape(-1, 4, 3)
    first, second = np.triu_indices(4, 1)
    return np.arccos(-(normals[:, first] * normals[:, second]).sum(axis=2))


def pieces_of(tetrahedra: Array) -> Indices:
    """The connected component of each node."""
    return connected_parts(tetrahedra.max() + 1, tetrahedra)


def boundary_of(tetrahedra: Array) -> Array:
    """The triangles that only one tetrahedron has."""
    faces = tetrahedra[:, FACES].reshape(-1, 3)
    low, middle, high = np.sort(faces, axis=1).astype(np.int64).T
    keys = (low << 42) | (middle << 21) | high
    _, first, uses = np.unique(keys, return_index=True, return_counts=True)
    return faces[first[uses == 1]]


@inline
def edges_of(nodes: Array, corners: Array) -> Mat:
    """The three edges from a tetrahedron's first corner."""
    a, b = load(nodes[corners[0]]), load(nodes[corners[1]])
    c, d = load(nodes[corners[2]]), load(nodes[corners[3]])
    return sub(b, a), sub(c, a), sub(d, a)


@kernel
def _measure_volumes(nodes: Points, tetrahedra: Tetrahedra, volumes: Floats) -> None:
    for index in range(len(volumes)):
        volumes[index] = determinant(edges_of(nodes, tetrahedra[index])) / 6.0
