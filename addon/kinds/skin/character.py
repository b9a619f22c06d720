"""Finding the seams between the meshes of one armature, so that skin layers keep them closed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ....core.arrays import Points, Triangles
from ....core.geometry.seams import shared_vertices
from ....core.geometry.transforms import transform_points
from ....core.model.skin import Joins
from ...blender import arrays
from ...blender.types import Object
from ...descriptor import Trait, has_trait
from ...read import stack
from ...read.context import BakeContext
from ...read.unposed import at_rest, unposed_copy


class Character:
    def __init__(
        self, rig: Object, skins: Sequence[Object], muscles: set[Object], context: BakeContext
    ) -> None:
        """`skins` are the rig's meshes that are simulated together. `muscles` have no seams."""
        self._rig, self._skins, self._context = rig, skins, context
        known = muscles.union(skins)
        self._others = [obj for obj in stack.meshes_on(rig, context.scene) if obj not in known]
        self.has_several_meshes = len(skins) + len(self._others) > 1

    @cached_property
    def joins(self) -> dict[Object, Joins]:
        """For each skin, the vertices that coincide with another mesh's in the rest pose."""
        if not self.has_several_meshes:
            return {}
        meshes, context = [*self._skins, *self._others], self._context
        with at_rest(self._rig), context.evaluator() as evaluator:
            copies = [unposed_copy(obj, evaluator) for obj in meshes]
            evaluator.go_to(context.frames[0])
            shared = shared_vertices([_surface_of(evaluator[copy]) for copy in copies])
        count = len(self._skins)
        for other, (vertices, _) in zip(self._others, shared[count:], strict=True):
            if len(vertices) and has_trait(other, Trait.SHARES_SEAMS | Trait.VOLUMETRIC):
                remedy = "Give both Skin, and bake them together"
                context.warn(other, f"its own bake parts it from a mesh that it meets. {remedy}")
        fixed_labels = np.concatenate([[], *(labels for _, labels in shared[count:])])
        return {
            obj: Joins(self._rig.name_full, vertices, labels, np.isin(labels, fixed_labels))
            for obj, (vertices, labels) in zip(self._skins, shared, strict=False)
            if len(vertices)
        }


def _surface_of(obj: Object) -> tuple[Points, Triangles]:
    points = transform_points(arrays.transform_of(obj.matrix_world), arrays.positions_of(obj.data))
    return np.nan_to_num(points, posinf=0.0, neginf=0.0), arrays.triangles_of(obj.data)
