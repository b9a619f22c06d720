"""The body that the sewing patterns were cut for, with a rig, its motions, and an outfit."""

import math
from collections.abc import Callable

import bpy
import numpy as np
from mathutils import Quaternion, Vector

from ...addon.blender.types import Object
from ...addon.demo import props
from .patterns import GARMENTS, panels

Angles = tuple[float, float, float]  # A rotation vector in degrees, on a body that faces -y.
Pose = tuple[Vector, dict[str, Angles]]  # The move of the hips, and each bone's turn on its parent.

# Each bone's parent, head and tail. One that is off the middle is the left of a pair.
_BONES = {
    "hips": ("", (0.0, 0.01, 0.9), (0.0, 0.0, 1.04)),
    "waist": ("hips", (0.0, 0.0, 1.04), (0.0, 0.01, 1.2)),
    "chest": ("waist", (0.0, 0.01, 1.2), (0.0, 0.02, 1.45)),
    "head": ("chest", (0.0, 0.02, 1.45), (0.0, -0.02, 1.7)),
    "collar": ("chest", (0.03, 0.02, 1.38), (0.17, 0.025, 1.36)),
    "arm": ("collar", (0.17, 0.025, 1.36), (0.37, 0.01, 1.16)),
    "forearm": ("arm", (0.37, 0.01, 1.16), (0.63, -0.06, 0.93)),
    "thigh": ("hips", (0.09, 0.01, 0.87), (0.095, 0.015, 0.47)),
    "shin": ("thigh", (0.095, 0.015, 0.47), (0.105, 0.05, 0.08)),
    "foot": ("shin", (0.105, 0.05, 0.08), (0.13, -0.12, 0.02)),
}


def mean_body() -> Object:
    """In a new scene, as a collider of 47,500 triangles that stands in an A pose."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.obj_import(filepath=str(GARMENTS / "mean_all.obj"))
    body = props.just_added("Body", smooth=True)
    bpy.ops.object.transform_apply()
    props.add_kind(body, "COLLIDER")
    return body


def rigged(body: Object) -> Object:
    """Give the body a rig, with Blender's automatic weights."""
    rig = props.linked("Rig", bpy.data.armatures.new("Rig"))
    props.select_only(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for name, (parent, head, tail) in _BONES.items():
        for side, sign in ((".L", 1.0), (".R", -1.0)) if tail[0] else (("", 1.0),):
            bone = bones.new(name + side)
            bone.head, bone.tail = (
                Vector(each) * Vector((sign, 1.0, 1.0)) for each in (head, tail)
            )
            bone.parent = bones.get(parent + side, bones.get(parent))
    bpy.ops.object.mode_set(mode="OBJECT")
    props.select_only(rig, body)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")
    return rig


def _gait(time: float, speed: float, period: float, effort: float) -> Pose:
    """effort: 0 for a walk, whose knee bends by 60 degrees, and 1 for a run, with 100."""
    phase, angles = math.tau * time / period, dict[str, Angles]()
    for side, own in ((".L", phase), (".R", phase + math.pi)):
        swing, lift = math.cos(own), max(math.cos((own + 1.5) / 2.0) ** 6, 0.0)
        hip = 10.0 + 8.0 * effort + (20.0 + 10.0 * effort) * swing
        angles["thigh" + side] = (-hip, -2.0, 0.0)
        angles["shin" + side] = (5.0 + 10.0 * effort + (55.0 + 30.0 * effort) * lift, 0.0, 0.0)
        angles["arm" + side] = ((18.0 + 17.0 * effort) * swing, 20.0, 0.0)
        bend = 15.0 + 55.0 * effort
        angles["forearm" + side] = (-0.7 * bend, 0.0, -0.7 * bend)
    angles["hips"] = (6.0 * effort, 0.0, -5.0 * math.cos(phase))
    angles["chest"] = (3.0 * effort, 0.0, (9.0 + 6.0 * effort) * math.cos(phase))
    bob = (0.02 + 0.02 * effort) * math.cos(2.0 * phase + math.pi * (1.0 - effort))
    return Vector((0.0, -speed * time, bob)), angles


def _sit(time: float) -> Pose:
    down = math.sin(math.pi / 2.0 * min(time / 1.5, 1.0)) ** 2
    angles = {"hips": (8.0 * down + 25.0 * math.sin(math.pi * down), 0.0, 0.0)}
    for side in (".L", ".R"):
        angles["thigh" + side] = (-80.0 * down - angles["hips"][0], -6.0 * down, 0.0)
        angles["shin" + side] = (80.0 * down, 0.0, 0.0)
        angles["arm" + side] = (-30.0 * down, 20.0 * down, 0.0)
    bend = math.radians(80.0 * down)
    return Vector((0.0, 0.4 * math.sin(bend), 0.4 * (math.cos(bend) - 1.0))), angles


def _dance(time: float) -> Pose:
    sway, dip = math.sin(math.tau * time), math.sin(math.tau * time) ** 2
    turn = 360.0 * math.sin(math.pi / 2.0 * min(max(time - 0.75, 0.0), 1.0)) ** 2
    angles = {"hips": (0.0, 8.0 * sway, turn), "waist": (0.0, -14.0 * sway, 20.0 * sway)}
    for side, sign in ((".L", 1.0), (".R", -1.0)):
        angles["thigh" + side] = (-25.0 * dip, -7.0 - 8.0 * sign * sway, 0.0)
        angles["shin" + side] = (50.0 * dip, 0.0, 0.0)
        angles["collar" + side] = (0.0, -10.0 - 10.0 * sign * sway, 0.0)
        angles["arm" + side] = (-15.0, -30.0 - 40.0 * sign * sway, 0.0)
        angles["forearm" + side] = (-30.0, 0.0, -30.0)
    return Vector((0.08 * sway, 0.0, -0.07 * dip)), angles


MOTIONS: dict[str, Callable[[float], Pose]] = {
    "walk": lambda time: _gait(time, 1.3, 1.08, 0.0),
    "run": lambda time: _gait(time, 3.0, 0.72, 1.0),
    "sit": _sit,
    "dance": _dance,
}


def animate(rig: Object, motion: str, frames: int, lead_in: int = 0) -> None:
    """lead_in: the frames in which it eases out of the rest pose. Without any it starts posed."""
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = 1, frames
    place = last = Vector()
    rig.animation_data_clear()
    for frame in range(1, frames + 1):
        move, angles = MOTIONS[motion]((frame - 1) / scene.render.fps)
        weight = math.sin(math.pi / 2.0 * min((frame - 1) / lead_in, 1.0)) ** 2 if lead_in else 1.0
        for bone in rig.pose.bones:
            mirror = (1.0, -1.0, -1.0) if bone.name.endswith(".R") else 1.0
            turn = Quaternion(weight * np.radians(angles.get(bone.name, (0.0, 0.0, 0.0))) * mirror)
            rest = bone.bone.matrix_local.to_quaternion()
            local = rest.inverted() @ turn @ rest
            local.make_compatible(bone.rotation_quaternion)
            props.key(bone, "rotation_quaternion", {frame: local})
        hips = rig.pose.bones["hips"]
        place, last = place + (move - last) * weight, move
        local = hips.bone.matrix_local.to_quaternion().inverted() @ place
        props.key(hips, "location", {frame: local})
    scene.frame_set(1)


def sewn_outfit(
    fabrics: tuple[str, str] = ("", ""), spacing: float = 0.0168
) -> tuple[Object, Object, list[Object]]:
    """The rig, the body, and on it a shirt and the jumpsuit's legs as trousers: 7,800 vertices."""
    rig = rigged(body := mean_body())
    garments = [panels("shirt_mean", spacing), panels("js_mean_all", spacing, "pant")]
    looks = (("Shirt", (0.75, 0.2, 0.1)), ("Trousers", (0.08, 0.15, 0.4)))
    for garment, fabric, (name, colour) in zip(garments, fabrics, looks, strict=True):
        garment.name = name
        props.colour(props.add_cloth(garment, fabric), colour, roughness=0.8)
    props.select_only(*garments)
    bpy.ops.physbake.sew()
    return rig, body, garments
