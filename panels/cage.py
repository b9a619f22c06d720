"""The section of the cloth's and the soft body's panel that chooses the simulated mesh."""

from ..addon.blender.types import Layout, Object
from ..addon.preview.vertex_count import vertex_count_of
from ..addon.read.stack import cage_settings
from .base import split_column


def draw_cage(layout: Layout, obj: Object) -> None:
    settings, count = cage_settings(obj), vertex_count_of(obj)
    assert settings
    header, body = layout.panel("physbake_cage", default_closed=True)
    header.label(text="Simulated Mesh")
    header.label(text="" if count is None else f"{count:,} vertices", translate=False)
    if body:
        column = split_column(body)
        column.prop(settings, "stack_place")
        if settings.stack_place == "AFTER":
            column.prop_search(settings, "last_modifier", obj, "modifiers")
        column.prop(settings, "refine")
        if settings.refine != "NEVER":
            column.prop(settings, "resolution")
        if hasattr(settings, "proxy"):
            column.prop(settings, "proxy")
            if settings.proxy != "NEVER":
                column.prop(settings, "proxy_vertices")
