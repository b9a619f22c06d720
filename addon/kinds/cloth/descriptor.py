"""The descriptor of cloth."""

from collections.abc import Iterator

from ....core.arrays import Array
from ...blender.modifiers import has_live_modifier
from ...blender.types import Context, Object
from ...descriptor import KindClasses, Trait
from ..mesh import PinnedMeshKind
from .pattern import thread_uvs


class ClothKind(PinnedMeshKind):
    name, icon, presets = "CLOTH", "MOD_CLOTH", ("Fabric", "cloth_preset")
    traits = Trait.SHAPES | Trait.ATTACHABLE | Trait.GRABBED | Trait.DEFORMABLE_MESH
    cage_modifiers = frozenset({"ARRAY", "MIRROR", "SCREW"})

    def classes(self) -> KindClasses:
        from .reader import ClothReader

        return self.mesh_parts(ClothReader)

    def tools(self, context: Context) -> list[tuple[str, str]]:
        return [("convert_cloth", self.icon)] if has_live_modifier(context.object, "CLOTH") else []

    def further_shape(self, obj: Object) -> Iterator[Array]:
        if obj.type == "MESH" and (uvs := thread_uvs(obj, obj.data)) is not None:
            yield uvs
