"""The descriptor of cloth."""

from ...descriptor import KindClasses, Trait
from ..mesh import PinnedMeshKind


class ClothKind(PinnedMeshKind):
    name, icon, presets = "CLOTH", "MOD_CLOTH", ("Fabric", "cloth_preset")
    traits = Trait.SHAPES | Trait.ATTACHABLE | Trait.DEFORMABLE_MESH
    cage_modifiers = frozenset({"ARRAY", "MIRROR", "SCREW"})

    def classes(self) -> KindClasses:
        from .reader import ClothReader

        return self.mesh_parts(ClothReader)
