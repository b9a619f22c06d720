"""Creating an armature, which Blender allows only in Edit Mode."""

from collections.abc import Sequence

import bpy
from mathutils import Vector

from ...core.arrays import Array
from ..blender.evaluator import Evaluator
from ..blender.types import ID, Object, Scene


def new_armature(names: Sequence[str], rests: Array, tails: Array, parents: Array) -> ID:
    """Armature data with these bones. A scratch scene keeps the artist's mode and selection.

    rests: (bones, 4, 3), which give each bone's head and roll.
    parents: the index of each bone's parent, or -1.
    """
    armature = bpy.data.armatures.new("physbake")
    scene, holder = bpy.data.scenes.new("physbake"), bpy.data.objects.new("physbake", armature)
    try:
        scene.collection.objects.link(holder)
        layer = scene.view_layers[0]
        layer.update()
        layer.objects.active = holder
        with bpy.context.temp_override(
            scene=scene, view_layer=layer, active_object=holder, object=holder, edit_object=holder
        ):
            bpy.ops.object.editmode_toggle()
            bones = [armature.edit_bones.new(name) for name in names]
            for bone, rest, tail, parent in zip(bones, rests, tails, parents, strict=True):
                bone.head, bone.tail = rest[3], tail
                bone.align_roll(Vector(rest[2]))
                bone.parent = bones[parent] if parent >= 0 else None
            bpy.ops.object.editmode_toggle()
    finally:
        bpy.data.batch_remove([holder, scene])
    armature.display_type = "STICK"
    return armature


def give_pose(rig: Object, scene: Scene) -> None:
    """Evaluate a new armature object once, since it has no pose bones until then."""
    with Evaluator(scene) as evaluator:
        evaluator.want_pose(rig)
        evaluator.update()
