"""The skin's layers against Blender's Corrective Smooth, and its Soft Body with a goal."""

from collections.abc import Callable, Iterator
from functools import partial

import bpy
import numpy as np
from mathutils import Quaternion

from .. import register
from ..addon.blender import arrays
from ..addon.blender.types import Object
from ..addon.demo import props
from ..core.arrays import Array
from ..core.geometry.normals import enclosed_volume
from ..tests.crossings import surface_of
from .measure import Row, in_fresh_process, peak_growth, race, seconds

FRAMES = 250  # Blender's default range.
_ITERATIONS = [5 * 2**power for power in range(9)]
_BENT = 13  # A frame.
_DENSE, _CHARACTER, _TEN_CHARACTERS = (250, 399), (100, 149), (316, 474)


def rows() -> Iterator[Row]:
    yield from _equal_effect_rows()
    ours, theirs, bare = race(3, _physbake, _soft_body, partial(_soft_body, use_edges=False))
    speed, ratio = FRAMES / ours, theirs / ours
    what = f"Five layers: 15,000 vertices, {FRAMES} frames"
    yield Row(what, f"{ours:.2f} s, {speed:.0f} a second", ">= 60", speed >= 60.0)
    yield Row("... Soft Body with a goal", f"{theirs:.1f} s: {ratio:.1f} times", ">= 3", ratio >= 3)
    yield Row("... Soft Body with a goal, without edges", f"{bare:.2f} s: {bare / ours:.1f} times")
    (short,) = race(3, partial(_physbake, frames=48))
    yield Row("... five layers, 48 frames", f"{short:.2f} s, {48 / short:.0f} a second")
    volumes = ", ".join(f"{_volume_kept(add):.0%}" for add in (_add_stack, _add_soft_body))
    yield Row("... volume at 120°: physbake, Soft Body", volumes)

    (small, little), (large, much) = (
        in_fresh_process(_time_and_memory, shape) for shape in (_CHARACTER, _TEN_CHARACTERS)
    )
    what = "Five layers: 15,000 and 150,000 vertices, 48 frames"
    figure = f"{small:.2f} s, {large:.1f} s: {large / small:.1f} times"
    yield Row(what, figure, "<= 12 times", large / small <= 12.0)
    yield Row("... peak memory", f"{little / 1e6:.0f} MB, {much / 1e6:.0f} MB")


def arm(shape: tuple[int, int], frames: int) -> Object:
    """It bends by 120° and back, once a second."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = frames
    body = props.limb(*shape)
    poses = {1 + 12 * i: Quaternion((1, 0, 0), np.radians(120 * (i % 2))) for i in range(22)}
    props.key(body.parent.pose.bones["b1"], "rotation_quaternion", poses)
    bpy.context.view_layer.update()
    return body


def _add_stack(body: Object) -> None:
    props.select_only(body)
    bpy.ops.physbake.skin_preset(preset="ATHLETIC")
    body.physbake.skin.layers["Untangle"].enabled = False  # The peer lets its skin cross.
    props.select_bones(body.parent, "b0", "b1")
    bpy.ops.physbake.add_muscle()


def _add_soft_body(body: Object, use_edges: bool = True) -> None:
    body.modifiers.new("Soft Body", "SOFT_BODY").point_cache.frame_end = bpy.context.scene.frame_end
    body.soft_body.use_edges = use_edges
    body.soft_body.effector_weights.gravity = 0.0


def _physbake(shape: tuple[int, int] = _CHARACTER, frames: int = FRAMES) -> float:
    _add_stack(arm(shape, frames))
    return seconds(bpy.ops.physbake.bake)


def _soft_body(use_edges: bool = True) -> float:
    _add_soft_body(arm(_CHARACTER, FRAMES), use_edges)
    return seconds(lambda: bpy.ops.ptcache.bake_all(bake=True))


def _volume_kept(add: Callable[[Object], None]) -> float:
    body = arm(_CHARACTER, _BENT)
    add(body)
    if add is _add_stack:
        bpy.ops.physbake.bake()
    for frame in range(1, _BENT + 1):
        bpy.context.scene.frame_set(frame)
    meshes = (body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, body.data)
    now, rest = (enclosed_volume(arrays.positions_of(m), arrays.triangles_of(m)) for m in meshes)
    return now / rest


def _time_and_memory(shape: tuple[int, int]) -> tuple[float, int]:
    register()
    _physbake((8, 8), 2)  # Loads the kernels.
    _add_stack(arm(shape, 48))
    times: list[float] = []
    growth = peak_growth(lambda: times.append(seconds(bpy.ops.physbake.bake)))
    return times[0], growth


def _equal_effect_rows() -> Iterator[Row]:
    """Corrective Smooth gets the fewest iterations that do as much, doubled from 5."""
    for name, what, measure in (
        ("SMOOTH", "moves the skin", _mean_move),
        ("RELAX", "relieves the strain", _relief),
    ):
        body = arm(_DENSE, _BENT)
        bpy.context.scene.frame_set(_BENT)
        plain = surface_of(body)[0]
        props.add_layer(body, name)
        ours = seconds(bpy.ops.physbake.bake) / _BENT
        wanted = measure(body, plain)
        bpy.ops.physbake.clear()
        modifier = body.modifiers.new("Corrective Smooth", "CORRECTIVE_SMOOTH")
        for count in _ITERATIONS:
            modifier.iterations = count
            if (reached := measure(body, plain) / wanted) >= 1.0:
                break
        # The last count overshoots, so it is charged for the one before.
        modifier.iterations = count = count // 2 if reached >= 1.0 else count
        reached = measure(body, plain) / wanted  # It smooths the rest shape too, but only once.
        body.update_tag(refresh={"DATA"})
        theirs = seconds(bpy.context.view_layer.update)
        yield Row(
            f"{name.title()} on 100,000 vertices: a frame of its bake, and of Corrective "
            f"Smooth with {count} iterations, which {what} {reached:.0%} as much",
            f"{ours * 1e3:.0f} ms, {theirs * 1e3:.0f} ms: {theirs / ours:.1f} times",
            ">= 2",
            theirs >= 2.0 * ours,
        )


def _mean_move(body: Object, plain: Array) -> float:
    return float(np.linalg.norm(surface_of(body)[0] - plain, axis=1).mean())


def _relief(body: Object, plain: Array) -> float:
    """By how much the root mean square of the edges' strains has fallen."""
    ends = arrays.read(body.data.edges, "vertices", 2, dtype=np.int32).T
    rest, before, after = (
        np.linalg.norm(np.subtract(*points[ends]), axis=1)
        for points in (arrays.positions_of(body.data), plain, surface_of(body)[0])
    )
    return float(np.subtract(*(np.sqrt(((e / rest - 1.0) ** 2).mean()) for e in (before, after))))
