"""The descriptor of cloth."""

from ...descriptor import Parts, Trait
from ..mesh import PinnedMeshKind


class ClothKind(PinnedMeshKind):
    name, icon, presets = "CLOTH", "MOD_CLOTH", ("Fabric", "cloth_preset")
    traits = Trait.DEFORMABLE | Trait.YIELDS
    cage_modifiers = frozenset({"ARRAY", "MIRROR", "SCREW"})

    def parts(self) -> Parts:
        from .reader import ClothReader

        return self.mesh_parts(ClothReader)
