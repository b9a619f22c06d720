"""Edits to a jiggling rig, its skin and a floor, each of which changes the motion."""

import bpy

from physbake.addon.blender import compat


def softer(rig, body, floor):
    rig.pose.bones["b2"].physbake.jiggle.frequency = 1.0


def looser(rig, body, floor):
    body.physbake.skin.layers[0].frequency = 1.0


def rekeyed(rig, body, floor):
    compat.curves_of(rig.animation_data)[0].keyframe_points[1].co.y += 0.3


def keyed(rig, body, floor):
    rig.location.y = 0.5
    rig.keyframe_insert("location", index=1, frame=4)


def stepped(rig, body, floor):
    compat.curves_of(rig.animation_data)[0].keyframe_points[0].interpolation = "CONSTANT"


def sculpted(rig, body, floor):
    body.data.vertices[60].co.z += 0.3


def repainted(rig, body, floor):
    body.vertex_groups["Fat"].add(range(40), 1.0, "REPLACE")


def raised(rig, body, floor):
    floor.location.z += 0.45


def deleted(rig, body, floor):
    bpy.data.objects.remove(floor)


def posed(rig, body, floor):
    rig.pose.bones["b2"].rotation_quaternion = (0.9, 0.4, 0.1, 0.2)


def slowed(rig, body, floor):
    bpy.context.scene.render.fps = 12


CHANGES = [
    softer,
    looser,
    rekeyed,
    keyed,
    stepped,
    sculpted,
    repainted,
    raised,
    deleted,
    posed,
    slowed,
]
