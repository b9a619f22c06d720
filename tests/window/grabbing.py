"""Dragging a cloth with the mouse while the preview is on, and keeping or cancelling that."""

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from screen import area, in_viewport, look_at, picture, press, props, settled, start_afresh, window


def corner_of(cloth):
    shown = cloth.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array(shown.matrix_world @ shown.data.vertices[0].co)


def mouse(kind, value, place):
    region = area().regions[-1]
    x, y = location_3d_to_region_2d(region, region.data, place.tolist())
    window().event_simulate(kind, value, x=region.x + round(x), y=region.y + round(y))


def lift(cloth, height):
    with in_viewport():
        assert bpy.ops.physbake.grab("INVOKE_DEFAULT", True) == {"RUNNING_MODAL"}
    yield 0.5
    start = corner_of(cloth)
    mouse("MOUSEMOVE", "NOTHING", start)
    mouse("LEFTMOUSE", "PRESS", start)
    for rise in np.linspace(0.0, height, 20):
        yield 0.1
        mouse("MOUSEMOVE", "NOTHING", start + np.array([0.0, 0.0, rise]))
    yield 4.0
    assert corner_of(cloth)[2] > start[2] + 0.7 * height, corner_of(cloth)


def steps():
    start_afresh()
    with in_viewport():
        props.add_kind(props.block("Floor", (3.0, 3.0, 0.1), (0.0, 0.0, -0.05)), "COLLIDER")
        bpy.ops.mesh.primitive_grid_add(
            x_subdivisions=16, y_subdivisions=16, size=1.0, location=(0.0, 0.0, 0.01)
        )
        cloth = props.add_cloth(bpy.context.object)
        bpy.context.scene.physbake.preview = True
        bpy.ops.ed.undo_push(message="Set up")
    look_at((0.0, 0.0, 0.3), 3.0)
    yield from settled()
    for key, height in (("ESC", 0.01), ("RET", 0.6)):
        yield from lift(cloth, 0.6)
        yield from picture("grab")
        press(key)
        yield 0.5
        yield from settled()
        assert abs(corner_of(cloth)[2] - height) < 0.15, corner_of(cloth)
        assert ("physbake_start" in cloth) == (key == "RET")
    yield from picture("grab-kept")
    press("Z", ctrl=True)
    yield 0.5
    yield from settled()
    assert "physbake_start" not in bpy.data.objects["Grid"]
    start_afresh()
