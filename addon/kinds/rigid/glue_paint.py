"""Reading the weights that say where a rigid body's glue is strong."""

import numpy as np

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.transforms import transform_points
from ....core.model.rigid import GluePaint
from ...blender import arrays
from ...blender.types import Mesh, Object


def glue_paint_of(obj: Object, mesh: Mesh | None, group: str, placement: Array) -> GluePaint:
    """mesh: the object's own, as it is simulated."""
    if not (mesh and mesh.polygons and group in obj.vertex_groups):
        cause = f'it has no vertex group "{group}" for its Glue Paint'
        raise BakeError(obj.name, cause, "Paint one, or empty that setting")
    vertices, groups, painted = arrays.weights_of(mesh)
    is_own, weights = groups == obj.vertex_groups[group].index, np.zeros(len(mesh.vertices))
    weights[vertices[is_own]] = painted[is_own]
    points = transform_points(placement, arrays.positions_of(mesh).astype(float))
    return GluePaint(points, arrays.triangles_of(mesh), weights)
