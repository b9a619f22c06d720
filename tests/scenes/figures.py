"""Whole characters that run and land: a man, a heavy figure made from him, and the fox."""

from pathlib import Path

import bpy
import numpy as np

from ...addon.blender import arrays, compat
from ...addon.blender.types import Object
from ...addon.demo import props
from ...addon.demo.fox import FOX
from ...core.arrays import Array
from ...core.geometry.normals import vertex_normals

_MANNEQUIN = Path(__file__).resolve().parents[1] / "assets" / "mannequiny.glb"
_FINGERS = ("thumb", "index", "middle", "ring", "pinky")
TOUCHDOWN = 9  # The frame on which a fall ends.
# For each figure, the action and the height of the fall before it.
MOTIONS = {
    "man": {"run": ("run", 0.0), "land": ("air_land", 0.55)},
    "fox": {"run": ("Run", 0.0), "land": ("Survey", 0.4)},
}
MOTIONS["heavy"] = MOTIONS["man"]


def figure(name: str, motion: str, assets: Path, frames: int = 28) -> Object:
    """A new scene of it. assets: a folder that holds meshes/human_man.obj."""
    bpy.ops.wm.read_homefile(use_empty=True)
    body = _fox() if name == "fox" else _man(assets, name == "heavy")
    bpy.context.scene.frame_end = frames
    rig = body.find_armature()
    (action, drop) = MOTIONS[name][motion]
    for track in rig.animation_data.nla_tracks:
        track.mute = True
    props.play_in_a_loop(rig, next(each for each in bpy.data.actions if action in each.name))
    if drop:
        for curve in compat.curves_of(rig.animation_data):
            curve.modifiers.remove(curve.modifiers[0])
            for handle in ("co", "handle_left", "handle_right"):
                places = arrays.read(curve.keyframe_points, handle, 2)
                curve.keyframe_points.foreach_set(
                    handle, np.add(places, (TOUCHDOWN - 3, 0)).ravel()
                )
        fall = (rig.parent or rig).parent = props.linked("Fall", None)
        heights = drop * (1.0 - np.linspace(0.0, 1.0, TOUCHDOWN) ** 2)
        props.key(fall, "location", {f: (0, 0, z) for f, z in enumerate(heights, 1)})
    props.select_only(body)
    bpy.context.view_layer.update()
    return body


def _man(assets: Path, is_heavy: bool) -> Object:
    """A scanned body on the mannequin's rig, by Blender's automatic weights."""
    bpy.ops.import_scene.gltf(filepath=str(_MANNEQUIN))
    mannequin = next(obj for obj in bpy.data.objects if obj.find_armature())
    rig = mannequin.find_armature()
    bpy.data.objects.remove(mannequin)
    for bone in rig.data.bones:
        bone.use_deform = not bone.name.startswith(_FINGERS)
    bpy.ops.wm.obj_import(filepath=str(assets / "meshes" / "human_man.obj"))
    body = bpy.context.object
    bpy.ops.object.transform_apply()
    x, y, z = arrays.positions_of(body.data).T
    # The rig stands wider, and has shorter arms that are further forward.
    arm = np.clip((abs(x) - 0.15) / 0.77, 0.0, 1.0) * (z > 1.2)
    x = x + np.sign(x) * (0.1 * np.clip(0.75 - z, 0.0, None) - 0.08 * arm)
    fitted = np.column_stack([x, y - 0.06 * arm**0.5, z])
    body.data.vertices.foreach_set("co", fitted.ravel())
    body.data.shade_smooth()
    body.data.materials.clear()
    props.colour(body, (0.6, 0.33, 0.22), roughness=0.35)
    props.select_only(rig, body)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")
    if is_heavy:
        body.data.vertices.foreach_set(
            "co", _fattened(fitted, arrays.triangles_of(body.data)).ravel()
        )
    return body


def _fattened(points: Array, triangles: Array) -> Array:
    """A belly 14 cm further out, and a heavier chest, seat, thighs and upper arms."""
    x, y, z = points.T
    normals = vertex_normals(points.astype(np.float64), triangles)

    def round_about(centre: tuple[float, float, float], radii: tuple[float, float, float]) -> Array:
        return np.exp(-(((np.column_stack([abs(x), y, z]) - centre) / radii) ** 2).sum(axis=1))

    outer = np.clip(normals[:, 0] * np.sign(x) + 0.9, 0.0, 1.0)  # Inner thighs would cross.
    fat = 0.05 * round_about((0.1, 0.0, 1.08), (0.3, 0.4, 0.22)) * (z > 0.9).clip(outer, 1.0)
    fat += 0.03 * round_about((0.15, 0.0, 0.75), (0.3, 0.4, 0.16)) * outer
    fat += 0.018 * round_about((0.34, 0.0, 1.42), (0.1, 0.3, 0.2))
    belly = 0.1 * round_about((0.0, -0.13, 1.07), (0.17, 0.12, 0.16))
    return points + fat[:, None] * normals + np.outer(belly, (0.0, -1.0, -0.2))


def _fox() -> Object:
    bpy.ops.import_scene.gltf(filepath=str(FOX))
    body = next(obj for obj in bpy.data.objects if obj.find_armature())
    body.find_armature().scale = (0.01, 0.01, 0.01)
    return body


def skull_of(body: Object) -> list[int]:
    """The vertices that follow the head alone."""
    head = next(each.index for each in body.vertex_groups if "head" in each.name.lower())
    return [
        vertex.index
        for vertex in body.data.vertices
        if any(each.group == head and each.weight > 0.99 for each in vertex.groups)
    ]
