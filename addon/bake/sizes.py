"""How much a bake takes, and how much a mesh's will, as far as that can be told before it."""

from typing import NamedTuple

from ...core import disk
from ..blender import compat, tags
from ..blender.byte_counts import spelled
from ..blender.types import Object, Scene
from ..caches.references import references_in
from ..write.layer import BAKE
from ..write.played import played_bakes
from ..write.shape_keys import baked_keys
from ..write.strips import actions_with_role

_POINT = 12  # Three 32-bit floats.
_WEIGHTS = 32  # For each vertex: four bone weights, each with its group's index.
_KEYFRAME = 72  # The size of Blender's BezTriple.


class Size(NamedTuple):
    bytes: int
    is_exact: bool  # Or it is an upper bound.

    def __str__(self) -> str:
        return f"{'' if self.is_exact else 'up to '}{spelled(self.bytes)}"


def sizes_of(obj: Object, scene: Scene) -> dict[str, Size]:
    """For each Output."""
    timing, settings = scene.physbake, obj.physbake
    holder = scene if timing.use_scene_range else timing
    frames, vertices = max(holder.frame_end - holder.frame_start + 1, 0), len(obj.data.vertices)
    whole = Size(frames * vertices * _POINT, True)
    morphs = min(settings.max_morphs or frames, frames)
    rig = obj.find_armature()
    bones = settings.max_bones + (len(rig.data.bones) if rig else 0)
    return {
        "SHAPE_KEYS": whole,
        "MORPHS": Size(morphs * (vertices * _POINT + frames * _KEYFRAME), False),
        "BONES": Size(bones * frames * 7 * _KEYFRAME + vertices * _WEIGHTS, False),
        "CACHE": whole,
    }


def baked_size(obj: Object) -> Size:
    helpers = [bake.helper for bake in played_bakes(obj)]
    total = 0
    for holder in filter(None, (obj, obj.physbake.result, *helpers)):
        if holder.type == "MESH":
            total += len(baked_keys(holder)) * len(holder.data.vertices) * _POINT
        total += sum(disk.size_of(each.path) for each in references_in(holder))
        rig = tags.details_of(holder).get("rig") if tags.has_role(holder, tags.RESULT) else None
        for owner in (holder, rig):
            for action in {*actions_with_role(owner, BAKE), *actions_with_role(owner, tags.RESULT)}:
                total += _KEYFRAME * sum(len(c.keyframe_points) for c in compat.only_curves(action))
    return Size(total, True)
