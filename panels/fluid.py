"""The panels for liquids, grains and smoke."""

from ..addon.blender.settings import group_of
from ..addon.blender.types import Layout, Object, Struct
from .base import split_column
from .kinds import DetailsPanel, SettingsPanel

_DRAIN_SETTINGS = {"method", "material", "drain", "flow"}  # The only ones that a drain uses.


def _unused(group: Struct) -> set[str]:
    """The settings that have no effect, given the values of the others."""
    if getattr(group, "drain", False):
        return set(group.bl_rna.properties.keys()) - _DRAIN_SETTINGS
    unused = set() if getattr(group, "inflow", True) else {"flow"}
    if getattr(group, "material", "SNOW") != "SNOW":
        unused |= {"cohesion", "density"}
    return unused | ({"instance"} if getattr(group, "display", "") == "SURFACE" else set())


class _Fluid(SettingsPanel):
    def hidden(self, obj: Object) -> set[str]:
        return _unused(group_of(obj, self.kind))

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        split_column(layout).prop(obj.physbake, "colliders")


class _FluidDetails(DetailsPanel):
    def hidden(self, obj: Object) -> set[str]:
        return _unused(group_of(obj, self.kind))


class Liquid(_Fluid):
    bl_label, kind = "Liquid", "LIQUID"


class LiquidDetails(_FluidDetails):
    bl_label, kind, parent = "Weight and Wind", "LIQUID", Liquid


class Grains(_Fluid):
    bl_label, kind = "Grains", "GRAINS"


class GrainsDetails(_FluidDetails):
    bl_label, kind, parent = "Snow and Wind", "GRAINS", Grains


class Smoke(_Fluid):
    bl_label, kind = "Smoke", "SMOKE"


class SmokeDetails(_FluidDetails):
    bl_label, kind, parent = "Fading and Wind", "SMOKE", Smoke
