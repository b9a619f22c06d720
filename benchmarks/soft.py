"""Soft bodies against Blender's Soft Body, and at large sizes."""

import math
import os
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import bpy  # isort: skip  (It provides bmesh.)
import bmesh
import numpy as np
from mathutils.bvhtree import BVHTree

from .. import register
from ..addon.blender import arrays
from ..addon.blender.types import Object
from ..addon.demo import props
from ..core.arrays import Array
from ..core.geometry.normals import enclosed_volume
from ..tests.crossings import surface_of
from .measure import Row, in_fresh_process, peak_growth, race, seconds

JELLY = {"young_modulus": 2e5, "poisson_ratio": 0.49}


def rows() -> Iterator[Row]:
    _physbake(frames=2)  # Loads the kernels.
    ours, theirs = race(3, _physbake, _soft_body)
    yield Row("Soft ball: 2,562 vertices, 48 frames", f"{ours:.2f} s")
    yield Row("... tuned Soft Body", f"{theirs:.2f} s")
    yield Row("... ratio", f"{theirs / ours:.1f}", ">= 30", theirs / ours >= 30.0)
    yield Row("... Soft Body: least volume, lowest point, rebound", _quality()[0])
    _physbake()
    figure, is_good = _quality()
    yield Row("... physbake: least volume, lowest point, rebound", figure, ">= 95%, > 0", is_good)
    (small, little), (large, much) = (in_fresh_process(_large, n) for n in (10_000, 100_000))
    figure = f"{small:.2f} s, {large:.1f} s: {large / small:.1f} times"
    yield Row(
        "Soft ball of 10,000 and 100,000 tetrahedra, 24 frames",
        figure,
        "<= 14 times",
        large <= 14.0 * small,
    )
    figure = f"{little / 1e6:.0f} MB, {much / 1e6:.0f} MB: {much / little:.1f} times"
    yield Row("... peak memory", figure, "<= 11 times", much <= 11 * little)

    box, *balls = thirty_balls()
    time = seconds(bpy.ops.physbake.bake)
    figure = f"{time:.1f} s: {time / theirs:.2f} of Soft Body's one ball"
    yield Row("Thirty balls in a box, 48 frames", figure, "<= 0.6", time <= 0.6 * theirs)
    yield _crossings(box, balls)


def pile_rows() -> Iterator[Row]:
    if not (folder := os.environ.get("PHYSBAKE_ASSETS")):
        return
    bowl, *cows = _pile(Path(folder, "meshes", "spot.obj"))
    time = seconds(bpy.ops.physbake.bake)
    yield Row("Ten copies of Spot in a bowl, 72 frames", f"{time:.1f} s")
    yield _crossings(bowl, cows)


def _crossings(container: Object, bodies: list[Object]) -> Row:
    faces = {obj: arrays.triangles_of(obj.data).tolist() for obj in (container, *bodies)}
    within = between = 0
    for frame in range(1, bpy.context.scene.frame_end + 1):
        trees = [BVHTree.FromPolygons(_shown(obj, frame).tolist(), faces[obj]) for obj in faces]
        within += sum(len(tree.overlap(tree)) for tree in trees[1:])
        between += sum(len(a.overlap(b)) for a, b in combinations(trees, 2))
    what = "... crossing triangles: between objects, within one"
    return Row(what, f"{between}, {within}", "0", not between + within)


def thirty_balls() -> list[Object]:
    """An open box of 1 m across, and then the balls that drop into it, on default settings."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = 48
    objects = [box := props.block("Box", (1.0, 1.0, 2.0), (0.0, 0.0, 1.0))]
    mesh = bmesh.new()
    mesh.from_mesh(box.data)
    bmesh.ops.delete(mesh, geom=[e for e in mesh.faces if e.normal.z > 0.5], context="FACES_ONLY")
    mesh.to_mesh(box.data)
    props.add_kind(box, "COLLIDER")
    for i, jitter in enumerate(np.random.default_rng(0).uniform(-0.012, 0.012, (30, 3))):
        place = np.add((0.31 * (i % 3 - 1), 0.31 * (i // 3 % 3 - 1), 0.3 + 0.33 * (i // 9)), jitter)
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.14, location=place)
        objects.append(props.add_soft_body(bpy.context.object))
    return objects


def ball(frames: int = 48) -> Object:
    """It falls 1 m onto a floor."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = frames
    bpy.ops.mesh.primitive_plane_add(size=20.0)
    bpy.context.object.modifiers.new("Collision", "COLLISION")
    props.add_kind(bpy.context.object, "COLLIDER")
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=5, radius=0.5, location=(0.0, 0.0, 1.5))
    return bpy.context.object


def _physbake(frames: int = 48) -> float:
    props.add_soft_body(ball(frames), "", **JELLY)
    return seconds(bpy.ops.physbake.bake)


def _soft_body() -> float:
    body = ball()
    body.modifiers.new("Soft Body", "SOFT_BODY").point_cache.frame_end = 48
    settings = body.soft_body
    settings.use_goal, settings.mass, settings.bend = False, 0.3, 5.0
    settings.pull = settings.push = 0.9
    return seconds(lambda: bpy.ops.ptcache.bake_all(bake=True))


def _shown(obj: Object, frame: int) -> Array:
    if bpy.context.scene.frame_current != frame:
        bpy.context.scene.frame_set(frame)
    return surface_of(obj)[0]


def _quality() -> tuple[str, bool]:
    body = bpy.context.object
    frames = [_shown(body, frame) for frame in range(1, 49)]
    volumes = [enclosed_volume(points, arrays.triangles_of(body.data)) for points in frames]
    kept, heights = min(volumes) / volumes[0], np.array(frames)[..., 2].min(axis=1)
    figure = f"{kept:.1%}, {heights.min() * 1e3:.0f} mm, {heights[16:].max():.2f} m"
    return figure, kept >= 0.95 and heights.min() > 0.0


def _large(count: int) -> tuple[float, int]:
    register()
    _physbake(frames=2)  # Loads the kernels.
    props.add_soft_body(ball(24), "", tet_count=count, **JELLY)
    times = []
    growth = peak_growth(lambda: times.append(seconds(bpy.ops.physbake.bake)))
    return times[0], growth


def _pile(spot: Path) -> list[Object]:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = 72
    bpy.ops.mesh.primitive_uv_sphere_add(radius=3.0, location=(0.0, 0.0, 3.0))
    objects = [bowl := bpy.context.object]
    mesh = bmesh.new()
    mesh.from_mesh(bowl.data)
    bmesh.ops.delete(mesh, geom=[vertex for vertex in mesh.verts if vertex.co.z > 0.01])
    mesh.to_mesh(bowl.data)
    props.add_kind(bowl, "COLLIDER")
    for number in range(10):
        bpy.ops.wm.obj_import(filepath=str(spot))
        objects.append(cow := bpy.context.selected_objects[0])
        angle = 2.1 * number
        cow.location = (1.3 * math.cos(angle), 1.3 * math.sin(angle), 2.2 + 0.8 * number)
        cow.rotation_euler = (number, 0.7 * number, 2.3 * number)
        props.add_soft_body(cow)
    return objects
