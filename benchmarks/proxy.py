"""Cloth on a proxy mesh: thick, trimmed and dense sheets that fall on a ball."""

from collections.abc import Callable, Iterator
from functools import partial

import bpy

from ..addon.blender.types import Object
from ..tests.crossings import crossings
from ..tests.scenes import drapery, garments
from .measure import Row, seconds

_FRAMES = 36


def rows() -> Iterator[Row]:
    scenes: dict[str, Callable[[], tuple[Object, Object]]] = {
        "1 cm thick and subdivided": partial(garments.blanket, 40, _FRAMES, levels=2),
        "With buttons and a pocket": partial(garments.trimmed, 40, _FRAMES),
        "Dense": partial(_dense, 260),
    }
    garments.trimmed(12, 2)
    bpy.ops.physbake.bake()  # Loads the kernels.
    for name, scene in scenes.items():
        cloth, ball = scene()
        time = seconds(bpy.ops.physbake.bake)
        bpy.context.scene.frame_start = _FRAMES
        (count,) = crossings([cloth], [ball])
        what = f"{name}, {len(cloth.data.vertices):,} vertices, {_FRAMES} frames"
        figure = f"{time:.1f} s, {count}"
        yield Row(f"{what}: time, crossing pairs at the end", figure, "0", not count)


def _dense(side: int) -> tuple[Object, Object]:
    (cloth,), (ball,) = drapery.drape(side, _FRAMES)
    return cloth, ball
