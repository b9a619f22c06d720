"""The two standard layouts of a kind's panels, and the panels of the kinds without a solver."""

from collections.abc import Container

from ..addon.blender.settings import group_of
from ..addon.blender.types import Context, Layout, Object
from ..core.world.kinds import KINDS
from .base import KindPanel, draw_settings, split_column, subject
from .main import Main
from .presets import draw_presets


class _DeclaredPanel(KindPanel):
    """A panel with a row for each of its kind's basic settings, or for each advanced one."""

    advanced = False
    shows_colliders = False  # Whether the Colliders collection follows the settings.

    def draw(self, context: Context) -> None:
        if obj := subject(context):
            if not self.advanced:
                draw_presets(self.layout, context, self.kind)
            column, settings = split_column(self.layout), KINDS[self.kind].settings
            draw_settings(
                column, group_of(obj, self.kind), settings, self.advanced, self.hidden(obj)
            )
            if self.shows_colliders:
                column.prop(obj.physbake, "colliders")
            self.draw_extras(self.layout, obj)

    def hidden(self, obj: Object) -> Container[str]:
        """The settings to leave out, usually because others leave them without effect."""
        return ()

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        """Draw any buttons or notes that follow the settings."""


class SettingsPanel(_DeclaredPanel):
    """A kind's top panel: its presets and its basic settings."""

    parent = Main


class DetailsPanel(_DeclaredPanel):
    """A subpanel, closed at first, with a kind's advanced settings."""

    bl_options = {"DEFAULT_CLOSED"}
    advanced = True


class Collider(SettingsPanel):
    bl_label, kind = "Collider", "COLLIDER"


class Explosion(SettingsPanel):
    bl_label, kind = "Explosion", "EXPLOSION"
