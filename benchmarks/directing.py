"""What a bake from a frame saves, and what keys on a setting cost."""

from collections.abc import Iterator
from functools import partial

import bpy

from ..addon.demo import props
from ..addon.demo.scenes import SCENES
from .measure import Row, race, seconds

_ONWARD = ("laundry", "tumble", "stairs", "crane", "wreck", "shake", "drink")
_KEYED = {"laundry": "cloth", "tumble": "soft", "wreck": "rigid"}


def rows() -> Iterator[Row]:
    for name in _ONWARD:
        scene = _demo(name)
        last, middle = scene.frame_end, (scene.frame_start + scene.frame_end + 1) // 2
        first_half, whole, onward = race(
            3,
            partial(_bake, middle - 1),
            partial(_bake, last),
            partial(_bake, last, from_frame=middle),
        )
        share, taken = 1.0 - first_half / whole, onward / whole
        figure = f"{onward:.2f} s of {whole:.2f} s: {taken:.0%}"
        what = f"The demo `{name}` from its middle frame"
        yield Row(what, figure, f"<= {share + 0.1:.0%}", taken <= share + 0.1)
    for name, kind in _KEYED.items():
        scene = _demo(name)
        (plain,) = race(3, partial(_bake, scene.frame_end))
        for group in (getattr(obj.physbake, kind) for obj in scene.objects):
            if group.enabled:
                ramp = {1: group.friction, scene.frame_end: 1.01 * group.friction}
                props.key(group, "friction", ramp, "LINEAR")
        (keyed,) = race(3, partial(_bake, scene.frame_end))
        what = f"`{name}` with a Friction that changes on every frame, and without"
        yield Row(what, f"{keyed:.2f} s, {plain:.2f} s")


def _demo(name: str) -> bpy.types.Scene:
    bpy.ops.wm.read_homefile(use_empty=True)
    SCENES[name]()
    _bake(bpy.context.scene.frame_end)
    return bpy.context.scene


def _bake(last: int, **options: int) -> float:
    bpy.context.scene.frame_end = last
    return seconds(partial(bpy.ops.physbake.bake, **options))
