"""The panels for cloth. Its advanced settings are divided among subpanels."""

from ..addon.blender.changes import remembered
from ..addon.blender.types import Layout, Object
from ..addon.kinds.cloth.pattern import seams_of
from ..addon.write.tension import tension_modifier
from ..core.settings import cage
from ..core.settings.cloth import ClothSettings
from ..core.settings.declare import specs
from .cage import draw_cage
from .kinds import DetailsPanel, SettingsPanel

_WEARING = ("layer", "max_distance", "distance_group", "hold", "hold_group")
_AIR = ("drag", "linear_drag", "lift", "wind", "pressure", "sealed")
_START = ("sewing_time", "stitch_group", "stitch_target", "release_frame", "velocity")
_REST = ("rest_scale", "rest_group", "rest_key")
_DAMAGE = ("tear_group", "seam_strength", "crease_radius", "crease_group")
_MESH = (*cage.NAMES, *cage.PROXY_NAMES)


class Cloth(SettingsPanel):
    bl_label, kind = "Cloth", "CLOTH"
    shows_colliders = True

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        if obj.type == "MESH" and remembered(obj.data, "seams", lambda: len(seams_of(obj.data))):
            layout.operator("physbake.sew", icon="MOD_CLOTH")
        draw_cage(layout, obj)
        if obj.type == "MESH" and not tension_modifier(obj):
            layout.operator("physbake.add_tension_map", icon="GEOMETRY_NODES")


class _ClothSection(DetailsPanel):
    kind, parent = "CLOTH", Cloth
    shown: tuple[str, ...]

    def hidden(self, obj: Object) -> set[str]:
        return specs(ClothSettings).keys() - self.shown


class ClothWeave(_ClothSection):
    bl_label = "Weave"
    shown = tuple(
        specs(ClothSettings).keys() - {*_WEARING, *_AIR, *_START, *_REST, *_DAMAGE, *_MESH}
    )


class ClothWearing(_ClothSection):
    bl_label, shown = "On a Character", _WEARING


class ClothAir(_ClothSection):
    bl_label, shown = "Air", _AIR


class ClothRest(_ClothSection):
    bl_label, shown = "Rest Shape", _REST


class ClothDamage(_ClothSection):
    bl_label, shown = "Tears and Creases", _DAMAGE


class ClothStart(_ClothSection):
    bl_label, shown = "Sewing and Release", _START
