"""The menus, with a preset of the user's own, and a drag and Edit Mode under the preview."""

import bpy
from screen import (
    click,
    in_viewport,
    labels,
    live,
    picture,
    press,
    props,
    run,
    settled,
    start_afresh,
)


def show_menu(name):
    with in_viewport():
        bpy.ops.wm.call_menu(name=name)
    yield from picture(name.lower())
    press("ESC")
    yield 0.3


def steps():
    start_afresh()
    yield from show_menu("VIEW3D_MT_object_quick_effects")
    yield from show_menu("PHYSBAKE_MT_bake")
    yield from run(bpy.ops.physbake.quick_effect, effect="JELLY")
    yield from settled()
    with in_viewport():
        bpy.ops.physbake.save_preset(kind="SOFT", name="Window test")
    yield from show_menu("PHYSBAKE_MT_soft_presets")
    with in_viewport():
        bpy.ops.physbake.save_preset(kind="SOFT", remove_active=True)

    ball, bpy.context.scene.frame_current = bpy.context.object, 6
    yield from settled()
    for key, letter in (("G", "g"), ("Z", "z"), ("TWO", "2"), ("RET", "")):
        press(key, unicode=letter)
        yield 0.3
    yield from settled()
    assert ball.location.z == 2.0 and len(live.preview.ready_frames) == 6
    press("TAB")
    yield 0.5
    assert "Paused in Edit Mode" in (yield from labels())
    press("TAB")
    yield 0.5
    yield from settled()
    assert len(live.preview.ready_frames) == 6

    other = props.linked("Other", ball.data.copy())
    props.select_only(ball, other)
    yield from click("Copy to Selected")
    assert other.physbake.soft.enabled
