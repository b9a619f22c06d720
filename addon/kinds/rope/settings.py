"""Interpreting a rope's settings: its length, its output, and the targets and loads at its ends."""

import numpy as np

from ....core.arrays import Array
from ...blender.animation import animated_paths, is_ever_nonzero
from ...blender.placing import ancestors_of
from ...blender.types import Object, Struct
from ...descriptor import Trait, has_trait

ENDS = ("start", "end")


def wanted_length(rope: Struct, length: float, drawn: Array) -> Array:
    """Each strand's length: the Length setting or, if that is 0, its drawn length plus Slack.

    length: the setting, in the same units as `drawn`.
    """
    return np.full_like(drawn, length) if length > 0.0 else drawn * (1.0 + rope.slack)


def output_of(obj: Object) -> str:
    """The rope's output. For a curve it defaults to a tube."""
    rope = obj.physbake.rope
    return "TUBE" if obj.type == "CURVE" and not rope.is_property_set("output") else rope.output


def target_of(rope: Struct, end: str) -> tuple[Object | None, str]:
    """The target of the "start" or the "end": an object or None, and the name of its bone or ""."""
    target = getattr(rope, f"{end}_target")
    return target, getattr(rope, f"{end}_bone") if target and target.type == "ARMATURE" else ""


def rides_on_body(obj: Object | None) -> bool:
    """Whether the object is a rigid body, or a descendant of one."""
    return obj is not None and (has_trait(obj, Trait.SOLID) or rides_on_body(obj.parent))


def loads_of(obj: Object) -> dict[int, Object]:
    """The objects that hang from the rope, by the index of their end.

    A target is a load if its end is not pinned. If the pin is keyed, the end must have a mass:
    otherwise the target is taken for a hand that lets go. Bones and rigid bodies are never loads.
    """
    rope, loads = obj.physbake.rope, {}
    for index, end in enumerate(ENDS):
        target, bone = target_of(rope, end)
        if f"physbake.rope.pin_{end}" in animated_paths(obj):
            hangs = is_ever_nonzero(rope, f"{end}_mass")
        else:
            hangs = not getattr(rope, f"pin_{end}")
        if target and hangs and not bone and not rides_on_body(target):
            loads[index] = target
    return loads


def holder_of(rope: Object, target: Object | None, bone: str) -> Object | None:
    """The simulated object that an end is tied to, itself or through a child, if any.

    One that the rope's own object is a child of carries the whole rope, and is not pulled on.
    """
    for obj in (target, *ancestors_of(target)) if target else ():
        if has_trait(obj, Trait.SHAPES) and (bone or not obj.pose):
            return None if obj in ancestors_of(rope) else obj
        bone = obj.parent_bone if obj.parent_type == "BONE" else ""
    return None
