"""The size of an existing bake, and estimates of a mesh's bake for each choice of Output."""

from typing import NamedTuple

from ...core import disk
from ..blender import compat, tags
from ..blender.byte_counts import format_bytes
from ..blender.settings import range_holder_of
from ..blender.types import Object, Scene
from ..caches.references import references_in
from ..write.layer import BAKE
from ..write.played import played_bakes
from ..write.shape_keys import baked_keys
from ..write.strips import actions_with_role

_BYTES_PER_POINT = 12  # Three 32-bit floats.
_WEIGHT_BYTES_PER_VERTEX = 32  # For each vertex: four bone weights, each with its group's index.
_BYTES_PER_KEYFRAME = 72  # The size of Blender's BezTriple.


class BakeSize(NamedTuple):
    bytes: int
    is_exact: bool  # If False, `bytes` is an upper bound.

    def __str__(self) -> str:
        return f"{'' if self.is_exact else 'up to '}{format_bytes(self.bytes)}"


def sizes_of(obj: Object, scene: Scene, vertices: int) -> dict[str, BakeSize]:
    """The expected size of a bake with this many vertices, by the name of each Output."""
    holder, settings = range_holder_of(scene), obj.physbake
    frames = max((holder.frame_end - holder.frame_start) * scene.physbake.samples + 1, 0)
    whole = BakeSize(frames * vertices * _BYTES_PER_POINT, True)
    morphs = min(settings.max_morphs or frames, frames)
    rig = obj.find_armature()
    bones = settings.max_bones + (len(rig.data.bones) if rig else 0)
    return {
        "SHAPE_KEYS": whole,
        "MORPHS": BakeSize(
            morphs * (vertices * _BYTES_PER_POINT + frames * _BYTES_PER_KEYFRAME), False
        ),
        # Each bone has 7 channels: 3 for its location and 4 for its rotation.
        "BONES": BakeSize(
            bones * frames * 7 * _BYTES_PER_KEYFRAME + vertices * _WEIGHT_BYTES_PER_VERTEX, False
        ),
        "CACHE": whole,
    }


def baked_size(obj: Object) -> BakeSize:
    """The size of the shape keys, keyframes and cache files in an object's present bake."""
    helpers = [bake.helper for bake in played_bakes(obj)]
    total = 0
    for holder in filter(None, (obj, obj.physbake.result, *helpers)):
        if holder.type == "MESH":
            total += len(baked_keys(holder)) * len(holder.data.vertices) * _BYTES_PER_POINT
        total += sum(disk.size_of(each.path) for each in references_in(holder))
        rig = tags.details_of(holder).get("rig") if tags.has_role(holder, tags.RESULT) else None
        for owner in (holder, rig):
            for action in {*actions_with_role(owner, BAKE), *actions_with_role(owner, tags.RESULT)}:
                keys = sum(len(curve.keyframe_points) for curve in compat.only_curves(action))
                total += keys * _BYTES_PER_KEYFRAME
    return BakeSize(total, True)
