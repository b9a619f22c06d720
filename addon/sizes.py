"""How much a bake takes, and how much a mesh's will, as far as that can be told before it."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import bpy

from . import compat, tags
from .bpy_types import Object, Scene
from .fluid import folders
from .write.generated import RESULT
from .write.layer import BAKE
from .write.played import played_bakes
from .write.shape_keys import baked_keys
from .write.strips import actions_with_role

_POINT, _WEIGHTS = 12, 32  # Bytes.
_KEYFRAME = 72


class Size(NamedTuple):
    bytes: int
    is_exact: bool  # Or it is an upper bound.

    def __str__(self) -> str:
        units = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
        scale, unit = next((each for each in units if self.bytes >= each[0]), units[-1])
        return f"{'' if self.is_exact else 'up to '}{self.bytes / scale:.3g} {unit}"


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
    total = folders.size_of(obj.physbake.result)
    for holder in filter(None, (obj, obj.physbake.result, *helpers)):
        if holder.type == "MESH":
            total += len(baked_keys(holder)) * len(holder.data.vertices) * _POINT
        for modifier in filter(tags.is_cache, holder.modifiers):
            with suppress(OSError):
                total += Path(bpy.path.abspath(modifier.filepath)).stat().st_size
        rig = tags.details_of(holder).get("rig") if tags.has_role(holder, RESULT) else None
        for owner in (holder, rig):
            for action in {*actions_with_role(owner, BAKE), *actions_with_role(owner, RESULT)}:
                total += _KEYFRAME * sum(len(c.keyframe_points) for c in compat.only_curves(action))
    return Size(total, True)
