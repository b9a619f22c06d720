"""Locating a target, which is an object or one of its bones, for the kinds that can be pinned."""

from mathutils import Vector

from ..blender.types import Object


def world_position(target: Object, bone: str) -> Vector:
    """The head of the named bone, or else the object's origin, in world space and Blender units."""
    world = target.matrix_world
    return world @ target.pose.bones[bone].head if bone else world.translation
