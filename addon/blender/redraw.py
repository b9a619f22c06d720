"""Redrawing the add-on's panels, since Blender cannot know when their state changes."""

import bpy

# The sidebar, the Properties editor and the timeline, as types of area and region.
_PANELS = {("VIEW_3D", "UI"), ("PROPERTIES", "WINDOW"), ("DOPESHEET_EDITOR", "WINDOW")}


def redraw_panels(with_viewport: bool = False) -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            is_whole = with_viewport and area.type == "VIEW_3D"
            for region in area.regions:
                if is_whole or (area.type, region.type) in _PANELS:
                    region.tag_redraw()
