"""The fox that runs through several demos."""

from pathlib import Path

import bpy

from ..blender import arrays, compat
from ..blender.types import Object
from . import props

FOX = Path(__file__).parent / "assets" / "fox.glb"
STRIDE = 14  # The length of the fox's run cycle, in frames.


def running_fox(jiggles: bool = True) -> tuple[Object, Object]:
    """Import the fox, with a looping run. It faces -y. Returns its rig and its mesh.

    jiggles: its tail has jiggle bones.
    """
    bpy.ops.import_scene.gltf(filepath=str(FOX))
    body = next(obj for obj in bpy.data.objects if obj.find_armature())
    rig = body.find_armature()
    rig.scale = (0.01, 0.01, 0.01)  # It was modelled in centimetres.
    run = next(action for action in bpy.data.actions if action.name.startswith("Run"))
    props.play_in_a_loop(rig, run)
    length = run.frame_range[1]
    for curve in compat.curves_of(rig.animation_data):  # Speed the run up.
        for name in ("co", "handle_left", "handle_right"):
            places = arrays.read(curve.keyframe_points, name, 2) * (STRIDE / length, 1.0)
            curve.keyframe_points.foreach_set(name, places.ravel())

    if jiggles:
        props.mark_bones(rig, [bone.name for bone in rig.pose.bones if "Tail" in bone.name])
        bpy.ops.physbake.bone_preset(preset="TAIL")
    return rig, body
