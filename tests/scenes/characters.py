"""Scenes for loops, outputs and exports, and ways to see what they show."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import bpy
import numpy as np

from ...addon.blender import arrays, compat
from ...addon.blender.types import Object
from ...addon.demo import props, wardrobe
from ...addon.demo.fox import FOX
from ...core.arrays import Array

MANNEQUINY = Path(__file__).parents[1] / "assets" / "mannequiny.glb"


def character(path: Path, gait: str) -> tuple[Object, Object]:
    """In a new scene, whose range is the action's: the rig and the body."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(path))
    body = next(obj for obj in bpy.data.objects if obj.find_armature())
    rig, scene = body.find_armature(), bpy.context.scene
    action = next(each for each in bpy.data.actions if each.name.startswith(gait))
    compat.assign(rig.animation_data, action, compat.only_slot(action))
    scene.frame_start, scene.frame_end = map(round, action.frame_range)
    if path == FOX:
        rig.scale = (0.01, 0.01, 0.01)
    return rig, body


def runner(is_fox: bool, fineness: int = 1) -> tuple[Object, Object, Object]:
    """A rig with jiggle bones, a body with skin, and a cape."""
    rig, body = character(FOX, "Run") if is_fox else character(MANNEQUINY, "run")
    loose = "Tail" if is_fox else "head"
    props.mark_bones(rig, [bone.name for bone in rig.pose.bones if loose in bone.name])
    props.add_layer(body, "JIGGLE")
    props.add_kind(body, "COLLIDER")
    columns = 10 * fineness + 1
    down, across = np.mgrid[0 : 1 : (14 * fineness + 1) * 1j, -1 : 1 : columns * 1j]
    if is_fox:
        points = [across * (0.06 + 0.1 * down), -0.2 + 0.5 * down, 0.72 + 0.0 * down]
    else:
        points = [across * (0.16 + 0.2 * down), 0.125 + 0.22 * down, 1.47 - 0.8 * down]
    cape = wardrobe.sheet("Cape", np.stack(points, axis=-1))
    props.paint(cape, "Pins", np.arange(down.size) < columns)
    wardrobe.wear(cape, rig, "b_Spine02_03" if is_fox else "spine_02")
    props.colour(props.add_cloth(cape, pin_group="Pins"), (0.7, 0.1, 0.08))
    return rig, body, cape


def flesh(frames: int = 240) -> Object:
    rig, body = character(MANNEQUINY, "run")
    props.play_in_a_loop(rig, rig.animation_data.action)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, frames
    props.add_layer(body, "DYNAMICS")
    return body


def jelly(frames: int = 240, subdivisions: int = 5) -> Object:
    """It is thrown, spinning, onto a floor."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = frames
    props.add_kind(props.block("Floor", (40.0, 40.0, 0.2), (0.0, 0.0, -0.1)), "COLLIDER")
    bpy.ops.mesh.primitive_ico_sphere_add(
        subdivisions=subdivisions, radius=0.5, location=(0.0, 0.0, 1.5)
    )
    bpy.context.object.data.shade_smooth()
    return props.add_soft_body(bpy.context.object, velocity=(1.0, 0.0, 0.0), spin=(1.0, 0.0, 2.0))


def flag(frames: int = 240, columns: int = 46) -> Object:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = frames
    points = wardrobe.lattice(
        np.linspace(0.0, 1.5, columns), np.linspace(1.0, 2.0, 2 * columns // 3)
    )
    cloth = wardrobe.sheet("Flag", points[..., [0, 2, 1]])
    props.paint(cloth, "Pins", points[..., 0].ravel() == 0.0)
    bpy.ops.object.effector_add(type="WIND", rotation=(0.0, math.pi / 2, 0.2))
    wind = bpy.context.object.field
    wind.strength, wind.noise, wind.seed = 5.0, 1.0, 1  # Blender draws a seed from the clock.
    return props.add_cloth(cloth, pin_group="Pins")


def scene_frames() -> range:
    return range(bpy.context.scene.frame_start, bpy.context.scene.frame_end + 1)


def watch(objects: Sequence[Object], frames: Iterable[int] | None = None) -> Array:
    """The world positions of the meshes that show these, (frames, vertices, 3)."""
    meshes = [obj.physbake.result or obj for obj in objects]
    rows = []
    for frame in scene_frames() if frames is None else frames:
        bpy.context.scene.frame_set(frame)
        shown = [obj.evaluated_get(bpy.context.evaluated_depsgraph_get()) for obj in meshes]
        worlds = [arrays.transform_of(obj.matrix_world) for obj in shown]
        rows.append(
            np.concatenate(
                [
                    arrays.positions_of(obj.data) @ world[:3] + world[3]
                    for obj, world in zip(shown, worlds, strict=True)
                ]
            )
        )
    return np.array(rows)


def seam_of(motion: Array) -> tuple[float, float]:
    """Root motion apart: the gap between the ends, and the change of velocity there over the
    largest inside."""
    gaps, steps = motion[-1] - motion[0], np.diff(motion, axis=0)
    inside = np.linalg.norm(np.diff(steps, axis=0), axis=-1).max()
    across = np.linalg.norm(steps[0] - steps[-1], axis=-1).max()
    return float(np.linalg.norm(gaps - gaps.mean(axis=0), axis=-1).max()), float(across / inside)


def imported(path: Path) -> list[Object]:
    """Its meshes, in an empty scene."""
    bpy.ops.wm.read_homefile(use_empty=True)
    if path.suffix in {".glb", ".gltf"}:
        bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    elif path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0.0)
    elif path.suffix == ".abc":
        bpy.ops.wm.alembic_import(filepath=str(path), as_background_job=False)
    else:
        bpy.ops.wm.usd_import(filepath=str(path))
    return [obj for obj in bpy.context.scene.objects if obj.type == "MESH"]


def mismatch(motion: Array, other: Array) -> float:
    """The furthest that a vertex of either is from its twin. Exporters split and reorder them."""
    glances = np.linspace(0, len(motion) - 1, 6).astype(int)
    worst = 0.0
    for ours, theirs in ((motion, other), (other, motion)):
        a, b = (each[glances].swapaxes(0, 1).reshape(each.shape[1], -1) for each in (ours, theirs))
        lengths = (b**2).sum(axis=1)
        twins = [
            (lengths - 2.0 * part @ b.T).argmin(axis=1)
            for part in np.array_split(a, len(a) // 500 + 1)
        ]
        worst = max(worst, np.linalg.norm(ours - theirs[:, np.concatenate(twins)], axis=2).max())
    return float(worst)
