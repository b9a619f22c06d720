"""The panels for a soft body."""

from ..addon.blender.types import Layout, Object
from ..core.settings import cage
from .cage import draw_cage
from .kinds import DetailsPanel, SettingsPanel


class Soft(SettingsPanel):
    bl_label, kind = "Soft Body", "SOFT"

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        draw_cage(layout, obj)
        layout.operator("physbake.show_tetrahedra", icon="MESH_ICOSPHERE")


class SoftDetails(DetailsPanel):
    bl_label, kind, parent = "Release, Rest Shape and Paint", "SOFT", Soft
    shows_colliders = True

    def hidden(self, obj: Object) -> tuple[str, ...]:
        return cage.NAMES
