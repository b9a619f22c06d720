"""Cloth against Blender's, its hard cases, and Inflate."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from .. import register
from ..addon.demo import wardrobe
from ..tests.crossings import crossings, own_crossings, surface_of, worst_stretch
from ..tests.scenes import drapery
from ..tests.scenes.drapery import dressed_man
from .measure import Row, in_fresh_process, peak_growth, race, seconds
from .tuned_cloth import bake_tuned


def rows() -> Iterator[Row]:
    _physbake(frames=2)  # Loads the kernels.
    ours, theirs = race(3, _physbake, _blender)
    yield Row("Drape: 64 x 64 vertices, 48 frames", f"{ours:.1f} s")
    yield Row("... tuned Cloth", f"{theirs:.1f} s")
    yield Row("... ratio", f"{theirs / ours:.1f}", ">= 12", theirs / ours >= 12.0)
    yield Row("... Cloth: worst stretch, crossing pairs", "{:.1%}, {}".format(*_quality()))
    _physbake()
    stretch, count = _quality()
    is_good = stretch <= 0.05 and not count
    yield Row(
        "... physbake: worst stretch, crossing pairs",
        f"{stretch:.1%}, {count}",
        "<= 5%, 0",
        is_good,
    )
    shapes = []
    for side in (32, 64, 128):
        time = _physbake(side)
        shapes.append(_hem_and_area(side))
        yield Row(
            f"... {side} a side: time, hem, area",
            "{:.1f} s, {:.3f} m, {:.3f} m²".format(time, *shapes[-1]),
        )
    hem, area = np.ptp(shapes, axis=0) / abs(np.mean(shapes, axis=0))
    yield Row(
        "... their spread in hem and area",
        f"{hem:.1%}, {area:.1%}",
        "<= 5%",
        max(hem, area) <= 0.05,
    )
    times = []
    for side in (71, 224):
        time, growth = in_fresh_process(_large, side)
        times.append(time)
        figure = f"{time:.1f} s, {growth / 1e6:.0f} MB"
        yield Row(f"Drape of {side**2:,} vertices, 12 frames", figure, "<= 2000 MB", growth <= 2e9)
    yield Row(
        "... ratio of their times",
        f"{times[1] / times[0]:.0f}",
        "<= 14",
        times[1] <= 14.0 * times[0],
    )


def hard_rows() -> Iterator[Row]:
    scenes: dict[str, Callable[[], drapery.Cast]] = {
        "Strip twisted three turns": drapery.twist,
        "Knot pulled tight": drapery.knot,
        "Three sheets through a funnel": drapery.funnel,
        "Rigid ball at 20 m/s": drapery.shot,
        "Animated ball at 20 m/s": partial(drapery.shot, is_rigid=False),
    }
    drapery.shot(8, 2)
    bpy.ops.physbake.bake()  # Loads the kernels.
    for name, scene in scenes.items():
        cloths, others = scene()
        time, count = seconds(bpy.ops.physbake.bake), sum(crossings(cloths, others))
        yield Row(f"{name}: time, crossing pairs", f"{time:.1f} s, {count}", "0", not count)
    for gait in ("run", "fight_kick"):
        body, *cloths = dressed_man(gait, 48, fineness=2)
        time, count = seconds(bpy.ops.physbake.bake), np.count_nonzero(crossings(cloths, [body]))
        what = f'Skirt and cape, "{gait}", 48 frames: time, frames with a crossing'
        yield Row(what, f"{time:.0f} s, {count}", "0", not count)


def inflate_rows() -> Iterator[Row]:
    if folder := os.environ.get("PHYSBAKE_ASSETS"):
        results = [_inflate(Path(folder, "meshes", "human_man.obj")) for _ in range(3)]
        time, added = min(results)
        yield Row(
            "Inflate by 2 cm, human_man: time, new crossings",
            f"{time:.1f} s, {added}",
            "0",
            not added,
        )


def _physbake(side: int = 64, frames: int = 48) -> float:
    drapery.drape(side, frames)
    return seconds(bpy.ops.physbake.bake)


def _blender() -> float:
    (cloth,), (ball,) = drapery.drape(is_ours=False)
    return bake_tuned([cloth], ball)


def _quality() -> tuple[float, int]:
    cloth, ball = bpy.data.objects["Cloth"], bpy.data.objects["Sphere"]
    return worst_stretch(cloth), max(crossings([cloth], [ball]))


def _hem_and_area(side: int) -> tuple[float, float]:
    """On the last frame. The area is the share of a grid of rays that it stops."""
    bpy.context.scene.frame_set(48)
    points, triangles = surface_of(bpy.data.objects["Cloth"])
    heights = points[:, 2].reshape(side, side)
    tree = BVHTree.FromPolygons(points.tolist(), triangles.tolist())
    places = np.linspace(-0.75, 0.75, 301)
    rays = wardrobe.lattice(places, places, 1.0).reshape(-1, 3).tolist()
    hits = sum(tree.ray_cast(start, (0.0, 0.0, -1.0))[0] is not None for start in rays)
    return float(np.mean([heights[[0, -1]], heights.T[[0, -1]]])), hits * 0.005**2


def _large(side: int) -> tuple[float, int]:
    register()
    _physbake(8, 2)
    times = []
    growth = peak_growth(lambda: times.append(_physbake(side, 12)))
    return times[0], growth


def _inflate(path: Path) -> tuple[float, int]:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.obj_import(filepath=str(path))
    before = own_crossings(man := bpy.context.selected_objects[0])
    time = seconds(lambda: bpy.ops.physbake.inflate(distance=0.02))
    return time, len(own_crossings(man) - before)
