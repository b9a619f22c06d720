"""The property groups called `physbake` on objects, pose bones and scenes.

They are built from the core's declarations of settings and from the kinds' descriptors. Their names
and defaults are part of the stored format, which docs/formats.md describes.
"""

from typing import Any

import bpy
from bpy import props

from ..core.errors import BakeError
from ..core.settings.declare import Spec
from ..core.settings.output import ClipSettings, OutputSettings
from ..core.settings.overlays import OverlaySettings
from ..core.settings.timing import SceneSettings
from ..core.world.kinds import KINDS
from .blender import tags
from .blender.property_groups import (
    OVERRIDABLE,
    declared,
    list_of,
    new_group,
    pointer_to,
    property_of,
)
from .blender.settings import group_of
from .blender.types import Context, Struct
from .descriptor import Trait
from .kinds import DESCRIPTORS
from .preview import events
from .preview.live import preview
from .write import bakes, clips

PREVIEW = Spec(
    False, "Preview", "Simulate as the frame changes, and show that in place of the bakes"
)


def _format_version() -> Any:
    return props.IntProperty(default=1, options={"HIDDEN"}, override=OVERRIDABLE)


def _kind_groups() -> dict[str, Any]:
    """A pointer to each kind's group of settings, under the kind's name in lower case."""
    groups = {}
    for name, kind in KINDS.items():
        enabled = property_of(Spec(False, kind.choice.label, kind.choice.tip))
        members = {"enabled": enabled, **declared(kind.settings), **DESCRIPTORS[name].properties()}
        groups[name.lower()] = pointer_to(new_group(name.lower(), members))
    return groups


def _apply_mute(settings: Struct, context: Context) -> None:
    try:
        with preview.suspended():
            bakes.set_muted(settings.id_data, settings.mute)
    except BakeError as error:  # An update callback cannot report to the interface.
        print(f"physbake: {error}")


def _show_clip(settings: Struct, context: Context) -> None:
    if settings.active_clip < len(settings.clips):
        clips.show_clip_of(settings.id_data, settings.clips[settings.active_clip].action)


_CLIP = {
    "action": props.PointerProperty(
        type=bpy.types.Action,
        name="Action",
        description="The action to bake",
        override=OVERRIDABLE,
    ),
    **declared(ClipSettings),
}
_OBJECT = new_group(
    "object",
    {
        "version": _format_version(),
        "colliders": props.PointerProperty(
            type=bpy.types.Collection,
            name="Colliders",
            description="Meet only the colliders in this collection. Empty for all of them",
            override=OVERRIDABLE,
        ),
        "mute": property_of(
            Spec(False, "Mute Bake", "Show the object without its bake"), update=_apply_mute
        ),
        "result": props.PointerProperty(
            type=bpy.types.Object,
            name="Result",
            description="The generated object that shows the bake",
            options={"HIDDEN"},
            override=OVERRIDABLE,
        ),
        # A result that outlived Clear because the artist had edited it. The next bake reuses it.
        "parked": props.PointerProperty(
            type=bpy.types.Object, options={"HIDDEN"}, override=OVERRIDABLE
        ),
        # While a result is shown in the object's place, this holds the object's own hide flags: 1
        # for the viewport plus 2 for the render. Otherwise it is -1.
        "replaced": props.IntProperty(default=-1, options={"HIDDEN"}, override=OVERRIDABLE),
        "clips": list_of(new_group("clip", _CLIP)),
        "active_clip": props.IntProperty(
            name="Active Clip", min=0, options=set(), override=OVERRIDABLE, update=_show_clip
        ),
        **declared(OutputSettings),
        **_kind_groups(),
    },
)

_BONE = new_group(
    "bone",
    {
        name.lower(): pointer_to(new_group(f"bone_{name.lower()}", descriptor.bone_properties()))
        for name, descriptor in DESCRIPTORS.items()
        if descriptor.has(Trait.BONE_SETTINGS)
    },
)
_SCENE = new_group(
    "scene",
    {
        "version": _format_version(),
        **{
            key: value
            for each in DESCRIPTORS.values()
            for key, value in each.scene_properties().items()
        },
        "preview": property_of(PREVIEW, update=events.preview_toggled),
        "overlays": pointer_to(new_group("overlays", declared(OverlaySettings))),
        **declared(SceneSettings),
    },
)

ROOTS = {bpy.types.Object: _OBJECT, bpy.types.PoseBone: _BONE, bpy.types.Scene: _SCENE}


def attach() -> None:
    for owner, group in ROOTS.items():
        owner.physbake = pointer_to(group)


def detach() -> None:
    for owner in ROOTS:
        del owner.physbake


def keep_overridden_settings(*_: object) -> None:
    """Before a save, create all our groups on each library override and on its reference.

    Blender 5 drops an override's settings on reload unless its reference has the same groups.
    Reading a group is enough to create it.
    """
    for obj in bpy.data.objects:
        reference = obj.override_library and obj.override_library.reference
        if reference and tags.has_settings(obj):
            for each in (obj, reference):
                for kind in KINDS:
                    group_of(each, kind)
                for bone in each.pose.bones if each.pose else ():
                    for name in _BONE.__annotations__:
                        getattr(bone.physbake, name)
