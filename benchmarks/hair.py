"""Hair: the speed of a large groom, and how much long hair is inside a character that runs."""

from collections.abc import Iterator
from functools import partial

import bpy

from ..addon.demo import props, wardrobe
from ..tests.scenes.hair import fractions_inside, interpolate, long_haired_mannequin
from .measure import Row, race, seconds

_RUN_FRAMES = 24


def rows() -> Iterator[Row]:
    _shake(2)  # Loads the kernels.
    (time,) = race(3, partial(_shake, 48))
    yield Row(
        "Hair: 20,000 strands on 500 guides", f"{48 / time:.1f} frames/s", ">= 10", time <= 4.8
    )
    yield _run("Long hair on a runner, 5,000 strands on 300 guides", 5000)
    yield _run("... in a ponytail", 5000, is_tied=True)
    yield _run("... 3,500 strands interpolated from 100", 100, density=6e4)


def _shake(frames: int) -> float:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = frames
    props.add_hair(wardrobe.shaking_head(20_000), guide_count=500)
    return seconds(bpy.ops.physbake.bake)


def _run(what: str, count: int, is_tied: bool = False, density: float = 0.0) -> Row:
    """The mannequin starts in mid-stride. density: of interpolated strands, in a square metre."""
    body, hair = long_haired_mannequin("run", _RUN_FRAMES, count, is_tied=is_tied)
    if density:
        interpolate(hair, density)
    rate, worst = _RUN_FRAMES / seconds(bpy.ops.physbake.bake), fractions_inside(hair, body).max()
    figure = f"{rate:.1f} frames/s, {worst:.2%}"
    return Row(f"{what}: speed, most points inside the body", figure, "<= 0.01%", worst <= 1e-4)
