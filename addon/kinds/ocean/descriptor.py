"""The descriptor of oceans."""

import bpy

from ....core.settings.ocean import wind_for
from ...blender.types import Object
from ...descriptor import KindClasses
from ..mesh import MeshKind


class OceanKind(MeshKind):
    name, icon, presets = "OCEAN", "MOD_OCEAN", ("Preset", "ocean_preset")

    def classes(self) -> KindClasses:
        from .reader import OceanReader

        return self.mesh_parts(OceanReader)

    def prepare(self, obj: Object) -> None:
        """Choose a wind speed whose waves suit the size of the mesh."""
        if not obj.physbake.ocean.is_property_set("wind_speed"):
            bpy.context.view_layer.update()
            metres = bpy.context.scene.unit_settings.scale_length
            obj.physbake.ocean.wind_speed = wind_for(obj.dimensions.length * metres)
