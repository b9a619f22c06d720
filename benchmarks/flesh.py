"""Whole characters that run and land, with Flesh and with Untangle. They need PHYSBAKE_ASSETS."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import bpy
import numpy as np

from .. import register
from ..addon.blender.types import Object
from ..core.geometry.normals import enclosed_volume
from ..tests.crossings import points_over_time, surface_of
from ..tests.scenes.figures import MOTIONS, figure, skull_of
from .measure import Row, in_fresh_process, peak_resident, race, seconds

_LONG = 250  # Blender's default range of frames.


def rows() -> Iterator[Row]:
    if not os.environ.get("PHYSBAKE_ASSETS"):
        return
    for name, action in product(MOTIONS, ("run", "land")):
        yield _quality(name, action)
    (ours, peak), theirs = in_fresh_process(_long_run), _soft_body()
    count = len(bpy.context.object.data.vertices)
    what = f"The man's run, {count:,} vertices, {_LONG} frames: Flesh, Soft Body with a goal"
    figures = f"{ours:.1f} s, {theirs:.1f} s: {ours / theirs:.1f} times as long"
    yield Row(what, figures, "<= 3", ours <= 3.0 * theirs)
    yield Row(
        "... peak memory, with Blender's own", f"{peak / 1e6:.0f} MB", "< 1000 MB", peak < 1e9
    )


def untangle_rows() -> Iterator[Row]:
    for name, action in (
        product(MOTIONS, ("run", "land")) if os.environ.get("PHYSBAKE_ASSETS") else ()
    ):
        whole, without = race(3, *(partial(_heavy, name, action, e) for e in (True, False)))
        yield Row(
            f"Heavy preset, {name}, {action}, 28 frames: with Untangle, without",
            f"{whole:.2f} s, {without:.2f} s",
        )


def _figure(name: str, action: str, frames: int = 28) -> Object:
    return figure(name, action, Path(os.environ["PHYSBAKE_ASSETS"]), frames)


def _quality(name: str, action: str) -> Row:
    body = _figure(name, action)
    body.find_armature().data.pose_position = "REST"
    rest, triangles = surface_of(body)
    body.find_armature().data.pose_position = "POSE"
    plain = points_over_time(body)[:, 0]
    bpy.ops.physbake.propose_muscles()
    time, baked = seconds(bpy.ops.physbake.bake), points_over_time(body)[:, 0]
    before, after = (
        max(
            abs(enclosed_volume(e, triangles) / enclosed_volume(rest, triangles) - 1.0)
            for e in each
        )
        for each in (plain, baked)
    )
    skull = np.linalg.norm(baked - plain, axis=2)[:, skull_of(body)].max()
    figures = f"{time:.1f} s; volume off by {after:.1%} (bones alone {before:.1%})"
    figures += f"; skull {skull * 1e3:.1f} mm"
    if name == "heavy":
        belly = np.linalg.norm(rest - (0.0, -0.3, rest[:, 2].min() + 1.05), axis=1).argmin()
        heights = (baked - plain)[:, belly, 2] * 100.0
        figures += f"; belly from {heights.min():.1f} to {heights.max():.1f} cm"
    return Row(
        f"Flesh, {name}, {action}, 28 frames", figures, "2%, 3 mm", after <= 0.02 and skull < 0.003
    )


def _long_run() -> tuple[float, int]:
    register()
    for frames in (2, _LONG):  # The first loads the kernels.
        _figure("man", "run", frames)
        bpy.ops.physbake.propose_muscles()
        time = seconds(bpy.ops.physbake.bake)
    return time, peak_resident()


def _soft_body() -> float:
    body = _figure("man", "run", _LONG)
    body.modifiers.new("Soft Body", "SOFT_BODY").point_cache.frame_end = _LONG
    body.soft_body.effector_weights.gravity = 0.0
    return seconds(lambda: bpy.ops.ptcache.bake_all(bake=True))


def _heavy(name: str, action: str, untangles: bool) -> float:
    layers = _figure(name, action).physbake.skin.layers
    bpy.ops.physbake.skin_preset(preset="HEAVY")
    layers["Untangle"].enabled = untangles
    return seconds(bpy.ops.physbake.bake)
