"""A skinned mesh and its bones in the rest pose, for the tools that fit muscles and weights."""

import numpy as np

from ....core.arrays import Array, Floats, Points
from ....core.geometry.limbs import bone_offsets, fit_limbs
from ....core.geometry.refine import refine
from ....core.geometry.skinning import bind
from ....core.geometry.transforms import compose, invert, transform_points
from ....core.steps import run_to_end
from ...blender import arrays
from ...blender.types import Object, Scene
from ...read import stack
from ...read.unposed import skeleton_of
from ...read.weights import read_weights

_MAX_TRIANGLES = 200_000  # Subdividing the surface for sample points stops at this many.


class RestMesh:
    """Positions are in world space, in Blender units."""

    def __init__(self, obj: Object, rig: Object, scene: Scene) -> None:
        self.obj = obj
        placement, rig_placement = (arrays.transform_of(each.matrix_world) for each in (obj, rig))
        local = arrays.positions_of(obj.data)
        self._points = transform_points(placement, local)
        weights = run_to_end(read_weights(scene, obj.data, rig.data.bones.keys()))
        self._skeleton, rows = skeleton_of(rig, weights)
        self._bones = {rig.pose.bones[int(row)].name: place for place, row in enumerate(rows)}
        if self._skeleton:
            in_rig = transform_points(compose(invert(rig_placement), placement), local)
            heads, ends, _ = fit_limbs(self._skeleton, in_rig, self._skeleton.influences)
            self._heads, self._ends = (transform_points(rig_placement, p) for p in (heads, ends))

    def limb(self, bone: str) -> tuple[Array, Array] | None:
        """The two ends of the limb around a bone, or None if the bone has no weight on the mesh."""
        place = self._bones.get(bone)
        return None if place is None else (self._heads[place], self._ends[place])

    def weight_on(self, bone: str) -> float:
        """The sum of a bone's weights over all the vertices."""
        if self._skeleton is None or bone not in self._bones:
            return 0.0
        return float(self._skeleton.influences[self._bones[bone]][1].sum())

    def depths(self) -> Floats:
        """Each vertex's distance from the bones that deform it, or 0 if it has none."""
        if self._skeleton is None:
            return np.zeros(len(self._points))
        binding = bind(len(self._points), list(self._skeleton.influences))
        return bone_offsets(binding, self._heads, self._ends, self._points).depths

    def surface_points(self, spacing: float) -> Points:
        """The vertices, and further points on the faces that are about `spacing` apart."""
        pieces = refine(self._points, arrays.triangles_of(self.obj.data), spacing, _MAX_TRIANGLES)
        return pieces.extend(self._points)


def rest_meshes_on(rig: Object, scene: Scene) -> list[RestMesh]:
    meshes = [obj for obj in stack.meshes_on(rig, scene) if stack.deforming_rig(obj) == rig]
    return [RestMesh(obj, rig, scene) for obj in meshes]
