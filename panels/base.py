"""The base classes of our panels, and helpers that draw settings from their declarations."""

import textwrap
from collections.abc import Container

import bpy

from ..addon.blender.settings import has_kind
from ..addon.blender.types import Context, Layout, Object, Struct
from ..addon.write.generated import source_of
from ..core.settings.declare import Settings, Unit, specs

# For wrapping text, in pixels at a UI scale of 1: the part of a panel's width that text cannot use,
# and the average width of a character.
_MARGINS, _CHARACTER_WIDTH = 85.0, 6.0
_PLACES = {
    "sidebar": {"bl_space_type": "VIEW_3D", "bl_region_type": "UI", "bl_category": "physbake"},
    "physics": {"bl_space_type": "PROPERTIES", "bl_region_type": "WINDOW", "bl_context": "physics"},
}


class Panel:
    """A mixin, from which `in_both_places` makes two Blender panels."""

    layout: Layout
    parent: type["Panel"] | None = None


class KindPanel(Panel):
    """A panel that shows only for an object with a certain kind."""

    kind: str

    @classmethod
    def poll(cls, context: Context) -> bool:
        obj = subject(context)
        return obj is not None and has_kind(obj, cls.kind)


def in_both_places(*panels: type[Panel]) -> list[type]:
    """Make a Blender panel class from each mixin for the sidebar, and one for the Physics tab."""

    def name(panel: type, place: str) -> str:
        return f"PHYSBAKE_PT_{panel.__name__.lower()}_{place}"

    classes = []
    for place, where in _PLACES.items():
        for panel in panels:
            nesting = {"bl_parent_id": name(panel.parent, place)} if panel.parent else {}
            classes.append(type(name(panel, place), (panel, bpy.types.Panel), where | nesting))
    return classes


def subject(context: Context) -> Object | None:
    """The object whose settings are shown: the active one or, if that is a result, its source."""
    obj = context.object
    return obj and (source_of(obj) or obj)


def split_column(layout: Layout) -> Layout:
    """A column with the labels on the left and the values on the right."""
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_text(layout: Layout, context: Context, text: str, icon: str = "NONE") -> None:
    """Draw a text, wrapped to the panel's width."""
    width = context.region.width / context.preferences.system.ui_scale - _MARGINS
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(width / _CHARACTER_WIDTH), 10))):
        line_icon = "BLANK1" if number and icon != "NONE" else icon
        column.label(text=line, icon=line_icon, translate=False)


def draw_settings(
    layout: Layout,
    group: Struct,
    settings: type[Settings],
    advanced: bool = False,
    skip: Container[str] = ("enabled",),
) -> None:
    """Draw a row for each basic setting, or each advanced one. Vertex groups get a Paint button."""
    for name, spec in specs(settings).items():
        if spec.advanced != advanced or name in skip:
            continue
        if spec.unit is Unit.VERTEX_GROUP:
            row, owner = layout.row(align=True), group.id_data
            row.enabled = owner.type == "MESH" or bool(getattr(group, name))  # A curve has none.
            row.alert = getattr(group, name) not in {"", *owner.vertex_groups.keys()}
            row.prop_search(group, name, owner, "vertex_groups")
            active = owner.vertex_groups.active
            is_on = owner.mode == "WEIGHT_PAINT" and active and active.name == getattr(group, name)
            paint = row.operator("physbake.paint", text="", icon="BRUSH_DATA", depress=bool(is_on))
            paint.path = group.path_from_id(name)
        elif spec.unit is Unit.SHAPE_KEY and (
            key := getattr(group.id_data.data, "shape_keys", None)
        ):
            layout.prop_search(group, name, key, "key_blocks")
        else:
            layout.prop(group, name)
