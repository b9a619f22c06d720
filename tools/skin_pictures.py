"""Film a run and a landing of a man and of the fox, without and with skin, for the manual.

Its argument is a folder that holds meshes/human_man.obj.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bpy
import numpy as np

from .. import register
from ..addon.blender import arrays, compat
from ..addon.blender.files import quiet
from ..addon.blender.types import Object
from ..addon.demo import props, rendering
from ..addon.demo.fox import FOX
from ..core.arrays import Array

ROOT = Path(__file__).resolve().parents[1]
_TOUCHDOWN = 9
_FINGERS = ("thumb", "index", "middle", "ring", "pinky")


def man(assets: Path) -> Object:
    """A scanned body on the mannequin's rig, by Blender's automatic weights."""
    bpy.ops.import_scene.gltf(filepath=str(ROOT / "tests" / "assets" / "mannequiny.glb"))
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
    props.stage(eye=(2.9, -2.0, 1.2), target=(0.0, -0.15, 0.98), frames=28)
    return body


def fox() -> Object:
    bpy.ops.import_scene.gltf(filepath=str(FOX))
    body = next(obj for obj in bpy.data.objects if obj.find_armature())
    body.find_armature().scale = (0.01, 0.01, 0.01)
    props.stage(eye=(2.7, -0.5, 0.7), target=(0.0, 0.1, 0.52), frames=28)
    return body


def shot(build: Callable[[], Object], action: str, drop: float, size: tuple[int, int]) -> Array:
    """drop: the height that it falls from, before the action starts."""
    bpy.ops.wm.read_homefile(use_empty=True)
    body, scene = build(), bpy.context.scene
    rig = body.find_armature()
    for track in rig.animation_data.nla_tracks:
        track.mute = True
    props.play_in_a_loop(rig, next(each for each in bpy.data.actions if action in each.name))
    if drop:
        for curve in compat.curves_of(rig.animation_data):
            curve.modifiers.remove(curve.modifiers[0])
            for name in ("co", "handle_left", "handle_right"):
                places = arrays.read(curve.keyframe_points, name, 2)
                curve.keyframe_points.foreach_set(name, np.add(places, (_TOUCHDOWN - 3, 0)).ravel())
        fall = (rig.parent or rig).parent = props.linked("Fall", None)
        heights = drop * (1.0 - np.linspace(0.0, 1.0, _TOUCHDOWN) ** 2)
        props.key(fall, "location", {f: (0, 0, z) for f, z in enumerate(heights, 1)})
    props.select_only(body)
    bpy.ops.physbake.skin_preset(preset="HEAVY")
    bpy.ops.physbake.bake()
    comparison = rendering.Comparison(scene, size)
    list(comparison.render(quiet))
    return comparison.pictures


def main(assets: Path) -> None:
    register()
    human = partial(man, assets)
    films: dict[str, list[tuple[Callable[[], Object], str, float, tuple[int, int]]]] = {
        "skin-man": [(human, "run", 0.0, (280, 400)), (human, "air_land", 0.55, (280, 400))],
        "skin-fox": [(fox, "Run", 0.0, (360, 240)), (fox, "Survey", 0.4, (360, 240))],
    }
    for name, shots in films.items():
        pictures = np.concatenate([shot(*each) for each in shots])
        rendering.save_gif(pictures, ROOT / "docs" / "images" / f"{name}.gif", 24)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
