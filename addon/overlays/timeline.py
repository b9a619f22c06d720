"""Drawing a bar at the bottom of the timeline, over the frames that the preview has simulated."""

import bpy

from ..blender.overlay_shapes import GUIDE
from ..preview.live import preview

# The heights of our bar and of the scroll bar below it, in pixels at a UI scale of 1.
_HEIGHT, _SCROLL_BAR = 4.0, 14.0


def draw() -> None:
    if not (frames := preview.ready_frames):
        return
    import gpu  # The module does not work in background mode.
    from gpu_extras.batch import batch_for_shader

    view, scale = bpy.context.region.view2d, bpy.context.preferences.system.ui_scale
    ends = (frames[0] - 0.5, frames[-1] + 0.5)
    across = [view.view_to_region(frame, 0.0, clip=False)[0] for frame in ends]
    corners = [(x, scale * (_SCROLL_BAR + y)) for x in across for y in (0.0, _HEIGHT)]
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", GUIDE)
    batch_for_shader(shader, "TRI_STRIP", {"pos": corners}).draw(shader)
