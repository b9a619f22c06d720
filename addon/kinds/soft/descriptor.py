"""The descriptor of soft bodies."""

from ...blender.modifiers import has_live_modifier
from ...blender.types import Context
from ...descriptor import KindClasses, Trait
from ..mesh import PinnedMeshKind
from .overlay import cutaway, stop_timer


class SoftKind(PinnedMeshKind):
    name, icon, presets = "SOFT", "MOD_SOFT", ("Material", "soft_preset")
    traits = (
        Trait.SHAPES
        | Trait.ATTACHABLE
        | Trait.GRABBED
        | Trait.DEFORMABLE_MESH
        | Trait.VOLUMETRIC
        | Trait.FALLS
    )
    overlays = {"tetrahedra": cutaway}
    cage_modifiers = frozenset(
        {"ARRAY", "BOOLEAN", "MIRROR", "SCREW", "SKIN", "SOLIDIFY", "WIREFRAME"}
    )

    def shut_down(self) -> None:
        stop_timer()

    def classes(self) -> KindClasses:
        from .reader import SoftReader

        return self.mesh_parts(SoftReader)

    def tools(self, context: Context) -> list[tuple[str, str]]:
        can_convert = has_live_modifier(context.object, "SOFT_BODY")
        return [("convert_soft_body", self.icon)] if can_convert else []
