"""Editing the jiggle settings of all the selected bones at once."""

from collections.abc import Callable, Sequence
from typing import Any

import bpy

from ....core.settings.declare import Spec, Unit, specs
from ....core.settings.jiggle import NOT_IN_PRESETS, BoneSettings
from ...blender.selection import selected_bones
from ...blender.types import Context, PoseBone, Struct
from .chains import jiggle_bones

FALLOFF = Spec(
    1.0,
    "Tip Factor",
    "Root-to-tip falloff for the next edits: the last selected bone of a chain gets the value "
    "times this, and the bones before it a value in between",
    unit=Unit.FRACTION,
    high=10.0,
    usual=(0.0, 2.0),
)


def bones_to_edit(context: Context) -> list[PoseBone]:
    """In Pose Mode the selected bones; otherwise the jiggle bones of the active armature."""
    active = context.object
    if active is None or active.type != "ARMATURE":
        return []
    if active.mode != "POSE":
        return jiggle_bones(active.pose.bones)
    # Not the view layer's list, which holds deleted objects until its next update.
    posed = [obj for obj in context.scene.objects if obj.mode == "POSE"]
    return [bone for rig in posed for bone in selected_bones(rig)]


def set_with_falloff(bones: Sequence[PoseBone], name: str, value: Any, falloff: float) -> None:
    """Set a setting on the bones. A number fades to `falloff` times its value at a chain's tip."""
    for bone, fraction in zip(bones, _chain_fractions(bones), strict=True):
        faded = value if isinstance(value, bool) else value * (1.0 + fraction * (falloff - 1.0))
        setattr(bone.physbake.jiggle, name, faded)


def apply_preset(bones: Sequence[PoseBone], settings: BoneSettings) -> None:
    for name in specs(BoneSettings).keys() - NOT_IN_PRESETS:
        set_with_falloff(bones, name, getattr(settings, name), 1.0)


def accessors(name: str) -> dict[str, Callable[..., Any]]:
    """`get` and `set` for a property that shows the first bone's value, and edits all of them."""

    def get(view: Struct) -> Any:
        values = [getattr(bone.physbake.jiggle, name) for bone in bones_to_edit(bpy.context)]
        if not values:
            return specs(BoneSettings)[name].default
        return all(values) if isinstance(values[0], bool) else values[0]

    def set_(view: Struct, value: Any) -> None:
        set_with_falloff(bones_to_edit(bpy.context), name, value, view.falloff)

    return {"get": get, "set": set_}


def _chain_fractions(bones: Sequence[PoseBone]) -> list[float]:
    """How far along its chain of chosen bones each is: 0 at the root, and 1 at the furthest tip."""
    above = dict.fromkeys(bones, 0)
    below = dict.fromkeys(bones, 0)
    for bone in bones:
        for ancestor in bone.parent_recursive:
            if ancestor not in above:
                break
            above[bone] += 1
            below[ancestor] = max(below[ancestor], above[bone])
    return [above[bone] / max(above[bone] + below[bone], 1) for bone in bones]
