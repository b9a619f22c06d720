"""Moving arrays between Blender and numpy, in bulk."""

import numpy as np

from ..core.arrays import Array, Points32, Triangles
from .bpy_types import Mesh, Struct


def read(collection: Struct, name: str, *shape: int, dtype: type = np.float32) -> Array:
    """One property of every item, as (items, *shape)."""
    values: Array = np.empty((len(collection), *shape), dtype)
    collection.foreach_get(name, values.ravel())
    return values


def positions_of(mesh: Mesh) -> Points32:
    if "position" not in mesh.attributes:  # It is empty, or in Edit Mode.
        return read(mesh.vertices, "co", 3)
    return read(mesh.attributes["position"].data, "vector", 3)


def triangles_of(mesh: Mesh) -> Triangles:
    return read(mesh.loop_triangles, "vertices", 3, dtype=np.int32)


def transform_of(matrix: Struct) -> Array:
    """A 4 x 4 mathutils matrix as the core's (4, 3) transform."""
    return np.array(matrix.transposed(), np.float64)[:, :3]


def transforms_of(collection: Struct, name: str) -> Array:
    return read(collection, name, 4, 4)[:, :, :3].astype(np.float64)
