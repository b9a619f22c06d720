"""Counting the triangles that cross, with Blender's own tree, on the meshes as they are shown."""

from collections.abc import Sequence
from itertools import product

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ..addon.blender import arrays
from ..addon.blender.types import Object
from ..core.arrays import Array
from ..core.geometry.transforms import transform_points
from ..core.geometry.weld import weld


def surface_of(obj: Object) -> tuple[Array, Array]:
    """In the world, on the current frame."""
    shown = (obj.physbake.result or obj).evaluated_get(bpy.context.evaluated_depsgraph_get())
    points = transform_points(
        arrays.transform_of(shown.matrix_world), arrays.positions_of(shown.data)
    )
    return points, arrays.triangles_of(shown.data)


def points_over_time(*objects: Object) -> Array:
    """(frames, objects, n, 3), in the world. The objects have equally many vertices."""
    scene, frames = bpy.context.scene, []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        frames.append([surface_of(obj)[0] for obj in objects])
    return np.array(frames)


def own_crossings(obj: Object) -> set[tuple[int, int]]:
    points, triangles = surface_of(obj)
    tree = BVHTree.FromPolygons(points.tolist(), triangles.tolist())
    triangles = weld(points)[triangles]  # Neighbours across a seam touch, and do not cross.
    return {
        (a, b) for a, b in tree.overlap(tree) if a < b and not {*triangles[a]} & {*triangles[b]}
    }


def crossings(baked: Sequence[Object], others: Sequence[Object] = ()) -> list[int]:
    """For each frame: within the baked objects, between them, and with the others."""
    scene, counts = bpy.context.scene, []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        trees = [
            BVHTree.FromPolygons(*(a.tolist() for a in surface_of(o))) for o in (*baked, *others)
        ]
        pairs = product(range(len(baked)), range(len(trees)))
        between = sum(len(trees[a].overlap(trees[b])) for a, b in pairs if a < b)
        counts.append(between + sum(len(own_crossings(obj)) for obj in baked))
    return counts


def edge_strains(obj: Object) -> Array:
    """(frames, n): of each triangle's sides, from the mesh as modelled, with seams unwelded."""
    scene, triangles, strains = bpy.context.scene, arrays.triangles_of(obj.data), []
    ends = np.stack([triangles, np.roll(triangles, 1, axis=1)]).reshape(2, -1)
    rests = np.linalg.norm(np.subtract(*arrays.positions_of(obj.data)[ends]), axis=-1)
    welds = [each for each in obj.modifiers if each.type == "WELD" and each.show_viewport]
    for each in welds:
        each.show_viewport = False
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        strains.append(
            np.linalg.norm(np.subtract(*surface_of(obj)[0][ends]), axis=-1) / rests - 1.0
        )
    for each in welds:
        each.show_viewport = True
    return np.array(strains)


def worst_stretch(obj: Object) -> float:
    return max(float(edge_strains(obj).max()), 0.0)
