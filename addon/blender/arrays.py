"""Moving arrays between Blender and numpy, in bulk."""

from itertools import chain
from operator import attrgetter

import numpy as np
from mathutils import Matrix

from ...core.arrays import Array, Points32, Triangles
from .types import Mesh, Struct


def read(collection: Struct, name: str, *shape: int, dtype: type = np.float32) -> Array:
    """One property of every item, as (items, *shape)."""
    values: Array = np.empty((len(collection), *shape), dtype)
    collection.foreach_get(name, values.ravel())
    return values


def is_sequence(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def positions_of(mesh: Mesh) -> Points32:
    if "position" not in mesh.attributes:  # It is empty, or in Edit Mode.
        return read(mesh.vertices, "co", 3)
    return read(mesh.attributes["position"].data, "vector", 3)


def triangles_of(mesh: Mesh) -> Triangles:
    return read(mesh.loop_triangles, "vertices", 3, dtype=np.int32)


def transform_of(matrix: Struct) -> Array:
    """A 4 x 4 mathutils matrix as the core's (4, 3) transform."""
    return np.array(matrix.transposed(), np.float64)[:, :3]


def matrix_of(transform: Array) -> Struct:
    return Matrix([*transform.T.tolist(), (0.0, 0.0, 0.0, 1.0)])


def transform_mesh(mesh: Mesh, transform: Array) -> None:
    mesh.transform(matrix := matrix_of(transform))
    if matrix.is_negative:
        mesh.flip_normals()


def paint(group: Struct, vertices: Array, weights: Array) -> None:
    """It takes a call for each distinct weight, so round them first. Zero takes a vertex out."""
    order = np.argsort(weights, kind="stable")
    used, starts = np.unique(weights[order], return_index=True)
    for weight, run in zip(used, np.split(vertices[order], starts[1:]), strict=False):
        if weight:
            group.add(run.tolist(), weight, "REPLACE")
        else:
            group.remove(run.tolist())


def transforms_of(collection: Struct, name: str) -> Array:
    return read(collection, name, 4, 4)[:, :, :3].astype(np.float64)


def weights_of(mesh: Mesh) -> tuple[Array, Array, Array]:
    """The vertex, the group and the weight of each entry. It takes 2 µs a vertex."""
    lists = list(map(attrgetter("groups"), mesh.vertices))
    pairs = map(attrgetter("group", "weight"), chain.from_iterable(lists))
    groups, weights = np.fromiter(chain.from_iterable(pairs), np.float32).reshape(-1, 2).T
    return np.repeat(np.arange(len(lists)), list(map(len, lists))), groups.astype(int), weights
