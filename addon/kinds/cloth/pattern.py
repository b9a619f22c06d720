"""Reading a sewing pattern: its seams, its threads, and the body that it is laid out round."""

from collections.abc import Iterable

import numpy as np

from ....core.arrays import Array, IndexTable, Points
from ....core.geometry.aabbs import aabb_of_points
from ....core.geometry.normals import unit_rows
from ....core.geometry.transforms import transform_points
from ...blender import arrays
from ...blender.evaluator import Evaluator
from ...blender.types import Mesh, Object
from ...read.context import BakeContext
from ...write.shape_keys import is_sewn


def seams_of(mesh: Mesh) -> IndexTable:
    """The edges that belong to no face. They are the stitches to sew."""
    edges = arrays.read(mesh.edges, "vertices", 2, dtype=np.int32)
    return np.delete(edges, arrays.read(mesh.loops, "edge_index", dtype=np.int32), axis=0)


def has_open_seams(obj: Object) -> bool:
    is_on = obj.type == "MESH" and obj.physbake.cloth.sewing_time > 0.0
    return is_on and not is_sewn(obj) and len(seams_of(obj.data)) > 0


def wearer_among(
    colliders: Iterable[Object], obj: Object, evaluator: Evaluator, context: BakeContext
) -> Object | None:
    """The mesh that has most vertices between a cloth's panels, unposed, on the first frame."""
    meshes, frame = [each for each in colliders if each.type == "MESH"], context.frames[0]
    for each in (obj, *meshes):
        evaluator.want_transform(each)
    evaluator.go_to(frame)

    def in_world(mesh: Object) -> Points:
        return transform_points(
            context.placement(evaluator, mesh, frame), arrays.positions_of(mesh.data)
        )

    ((low, high),) = aabb_of_points(in_world(obj)[seams_of(obj.data).ravel()])
    counts = {
        mesh: int(((points > low) & (points < high)).all(axis=1).sum())
        for mesh, points in zip(meshes, map(in_world, meshes), strict=True)
    }
    return max(filter(counts.get, counts), key=counts.__getitem__, default=None)


def thread_uvs(obj: Object, mesh: Mesh) -> Array | None:
    """The UVs of the face corners, if they set a cloth's threads. A plain weave needs none."""
    settings, layer = obj.physbake.cloth, mesh.uv_layers.active
    if layer and (settings.weft != 1.0 or settings.grain or len(seams_of(mesh))):
        return arrays.read(layer.uv, "vector", 2)
    return None


def warps_of(obj: Object, mesh: Mesh, rest: Points) -> Points | None:
    """For each vertex, the direction in which V rises on one of its faces, or zero if none does."""
    if (uvs := thread_uvs(obj, mesh)) is None:
        return None
    triangles = arrays.triangles_of(mesh)
    uvs = np.nan_to_num(
        uvs[arrays.read(mesh.loop_triangles, "loops", 3, dtype=np.int32)], posinf=0.0, neginf=0.0
    )
    (du, dv), sides = (uvs[:, 1:] - uvs[:, :1]).T, rest[triangles[:, 1:]] - rest[triangles[:, :1]]
    has_area = du[0] * dv[1] != du[1] * dv[0]
    directions = unit_rows(du[0, :, None] * sides[:, 1] - du[1, :, None] * sides[:, 0])
    warps = np.zeros_like(rest)
    warps[triangles[has_area]] = directions[has_area, None]
    return warps
