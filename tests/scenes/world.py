"""Bodies of each kind, for shots in which they meet."""

import bpy
import numpy as np

from physbake.addon.demo import props, wardrobe
from physbake.tests.scenes.blender import ASSETS, motion


def with_kind(obj, kind, **settings):
    props.select_only(obj)
    bpy.ops.physbake.add(kind=kind)
    for name, value in settings.items():
        setattr(getattr(obj.physbake, kind.lower()), name, value)
    return obj


def sheet(at, size, cells=12, **settings):
    bpy.ops.mesh.primitive_grid_add(
        size=size, x_subdivisions=cells, y_subdivisions=cells, location=at
    )
    return with_kind(bpy.context.object, "CLOTH", **settings)


def net():
    cloth = sheet((0.0, 0.0, 1.0), 2.6, 16, area_density=1.0, stretch=1e4, pin_group="Rim")
    rim = [each.index for each in cloth.data.vertices if max(map(abs, each.co.xy)) > 1.29]
    cloth.vertex_groups.new(name="Rim").add(rim, 1.0, "REPLACE")
    return cloth


def block(kind, at, size=0.3, **settings):
    return with_kind(props.block(kind.title(), (size,) * 3, at), kind, **settings)


def empty(at, kind=None, **settings):
    bpy.ops.object.empty_add(location=at)
    return with_kind(bpy.context.object, kind, **settings) if kind else bpy.context.object


def rope(start, end, **settings):
    mesh = bpy.data.meshes.new("Rope")
    mesh.from_pydata(np.linspace(start, end, 21), [(i, i + 1) for i in range(20)], [])
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new("Rope", mesh))
    return with_kind(obj, "ROPE", **settings)


def lying_man(height):
    """His rig, his mesh, and the name of a foot's bone."""
    bpy.ops.import_scene.gltf(filepath=str(ASSETS / "mannequiny.glb"), disable_bone_shape=True)
    top = rig = next(obj for obj in bpy.context.selected_objects if obj.pose)
    rig.animation_data_clear()
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    while top.parent:
        top = top.parent
    top.parent = empty((0.0, 0.9, height))
    top.parent.rotation_euler.x = np.pi / 2.0
    with_kind(rig, "RAGDOLL", mass=60.0)
    return rig, next(each for each in rig.children if each.type == "MESH"), "foot.l"


def head_of(rig, bone, frame):
    bpy.context.scene.frame_set(frame)
    return np.array(rig.matrix_world @ rig.pose.bones[bone].head)


def last(obj):
    return motion(obj, [bpy.context.scene.frame_end])[0]


def twig():
    rig = props.bone_chain("Twig", [(x, 0.0, 1.0) for x in (-0.6, -0.3, 0.0, 0.3)])
    props.mark_bones(rig, ["b1", "b2"], gravity=0.0)
    return rig


def falling(kind, height, x=0.0):
    """Something of a kind that lies along y, and comes down on the point below it."""
    if kind == "CLOTH":
        return sheet((x, 0.0, height), 0.4, 6, drag=0.0)
    if kind == "ROPE":
        ends = {"pin_start": False, "pin_end": False, "start_at_rest": False}
        return rope((x, -0.4, height), (x, 0.4, height), radius=0.02, **ends)
    if kind == "HAIR":
        strands = np.linspace((x, -0.3, height), (x, 0.3, height), 7) + np.outer(
            [-0.02, 0.0, 0.02], (1, 0, 0)
        ).reshape(3, 1, 3)
        hair = props.add_hair(wardrobe.groom("Hair", strands, None), thickness=0.02, bending=1.0)
        props.key(hair, "location", {1: (0, 0, 0), 9: (0, 0, -0.4)}, "LINEAR")
        return hair
    return block(kind, (x, 0.0, height + 0.1), 0.2, spacing=0.04)
