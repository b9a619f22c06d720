"""Listing and switching the baked clips of a character.

The clips are actions on the replica of its rig. Each is stored in a muted NLA track, and the one
that is shown is also the active action.
"""

from typing import NamedTuple

import bpy

from ..blender import compat, tags
from ..blender.types import ID, Action, Object
from .strips import strips_with_role


class Clip(NamedTuple):
    """A named range of frames that is baked or exported as one animation."""

    name: str
    frames: range
    loop: bool


def clips_on(obj: Object | None) -> list[Clip]:
    """The clips on the replica of a rig. Any other object has none."""
    if not tags.has_role(obj, tags.RESULT) or tags.details_of(obj).get("character") != obj:
        return []
    found = (tags.details_of(strip.action) for _, strip in strips_with_role(obj, tags.RESULT))
    return [
        Clip(each["clip"], range(each["frames"][0], each["frames"][1] + 1), bool(each["loop"]))
        for each in found
        if "clip" in each
    ]


def animated_blocks_of(replica: Object) -> list[ID]:
    """The objects and the shape-key IDs that the clips on a rig's replica animate."""
    objects = [
        obj
        for obj in bpy.data.objects
        if tags.has_role(obj, tags.RESULT) and tags.details_of(obj).get("character") == replica
    ]
    return [*objects, *filter(None, (getattr(obj.data, "shape_keys", None) for obj in objects))]


def show_clip(replica: Object, name: str) -> None:
    for owner in animated_blocks_of(replica):
        play_clip(owner, name)


def play_clip(owner: ID, name: str) -> None:
    for _, strip in strips_with_role(owner, tags.RESULT):
        if tags.details_of(strip.action).get("clip") == name:
            compat.assign(owner.animation_data, strip.action, compat.slot_of(strip))


def shown_clip(replica: Object) -> str:
    action = replica.animation_data.action
    return tags.details_of(action).get("clip", "") if tags.has_role(action, tags.RESULT) else ""


def show_clip_of(rig: Object, action: Action | None) -> None:
    """Show the clip that was baked from this action of the artist's rig."""
    if action and rig.physbake.result:
        show_clip(rig.physbake.result, action.name)
