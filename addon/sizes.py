"""How much a mesh's bake will take, as far as that can be told before it."""

from typing import NamedTuple

from .bpy_types import Object, Scene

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
