"""Inflate: a shape key that offsets a mesh's surface without making it intersect itself."""

import numpy as np

from ..core.collision.contact.untangle import Untangler, rest_intersections_note
from ..core.errors import BakeError
from ..core.geometry.normals import outward_sign
from ..core.geometry.transforms import determinants, invert, transform_points
from ..core.geometry.weld import diagonal, is_closed, welded
from .blender import arrays
from .blender.types import Object

_GAP = 5e-4  # The distance that is kept between faces, as a fraction of the mesh's diagonal.
_NAME = "Inflate"


def check_can_inflate(obj: Object) -> None:
    mesh = obj.data
    if mesh.library or mesh.override_library:
        raise BakeError(obj.name, "its mesh is linked from another file", "Make it local")
    if mesh.shape_keys and not mesh.shape_keys.use_relative:
        raise BakeError(obj.name, "its shape keys are absolute", "Make them relative")
    if not np.isfinite(arrays.positions_of(mesh)).all():
        raise BakeError(obj.name, "it has coordinates that are not numbers", "Mend those vertices")
    if not (mesh.polygons and determinants(arrays.transform_of(obj.matrix_world))):
        raise BakeError(obj.name, "it has no faces with any size", "Model it, and give it a scale")


def inflate(obj: Object, distance: float) -> str | None:
    """Add the shape key, and return a warning if the mesh intersected itself to begin with.

    distance: in world space and Blender units. A negative one shrinks the mesh.
    """
    mesh, placement = obj.data, arrays.transform_of(obj.matrix_world)
    key, placement[3] = mesh.shape_keys, 0.0
    basis = arrays.read(key.reference_key.points, "co", 3) if key else arrays.positions_of(mesh)
    points = transform_points(placement, basis)
    labels, chosen, triangles = welded(points, arrays.triangles_of(mesh))
    if not len(triangles):
        raise BakeError(obj.name, "it has no faces with any size", "Model it first")
    used, corners = np.unique(triangles, return_inverse=True)
    rest, corners = points[chosen[used]], corners.reshape(-1, 3).astype(np.int32)
    # A closed mesh grows away from its inside. An open one follows its normals, which a negative
    # scale flips.
    is_solid = is_closed(rest, corners)
    outward = outward_sign(rest, corners) if is_solid else np.sign(determinants(placement))

    untangler = Untangler(obj.name, rest, corners, _GAP * diagonal(rest))
    untangler.inflate(outward * distance)
    offsets = np.zeros((len(chosen), 3))
    offsets[used] = transform_points(invert(placement), untangler.positions - rest)

    if key is None:
        obj.shape_key_add(name="Basis", from_mix=False)
    block = obj.shape_key_add(name=_NAME, from_mix=False)
    block.points.foreach_set("co", (basis + offsets[labels]).astype(np.float32).ravel())
    block.value, obj.active_shape_key_index = 1.0, len(mesh.shape_keys.key_blocks) - 1
    if not len(crossed := untangler.rest_intersections()):
        return None
    cause, remedy = rest_intersections_note(len(crossed), chosen[used[crossed[0, 0]]])
    return f'"{obj.name}": {cause}. {remedy}.'
