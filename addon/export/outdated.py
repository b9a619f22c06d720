"""Warnings about bakes and game colliders that no longer suit the scene that is exported."""

from collections.abc import Iterable

from ..blender import tags
from ..blender.types import Object
from ..convex.pieces import is_outdated
from ..read.context import BakeContext
from ..write.generated import source_of
from ..write.layer import BAKE
from ..write.strips import frames_of, strips_with_role
from .props import prop_of


def warn_of_edited_props(objects: Iterable[Object], context: BakeContext) -> None:
    one_piece_each = {prop_of(obj): obj for obj in objects}
    for prop in (prop for prop, piece in one_piece_each.items() if is_outdated(piece)):
        cause = "its mesh has changed since its collider was made"
        context.warn(prop, f"{cause}. If the pieces no longer fit, make them again")


def warn_of_missed_bakes(objects: Iterable[Object], context: BakeContext) -> None:
    """Name each object whose keyed bake lies wholly outside the exported frames."""
    start, end = context.frames[0], context.frames[-1]
    for obj in objects:
        owners = obj, getattr(obj.data, "shape_keys", None)
        found = (strips_with_role(each, role) for each in owners for role in (BAKE, tags.RESULT))
        strips = (strip for each in found for track, strip in each if not track.mute)
        actions = (each.action for each in strips if "frames" in tags.details_of(each.action))
        for first, last in (frames_of(each, context.scene) for each in actions):
            if last < start or end < first:
                cause = (
                    f"its bake is of frames {first} to {last}, but {start} to {end} are exported"
                )
                remedy = "Change the frame range, or bake again"
                context.warn_once(source_of(obj) or obj, f"{cause}. {remedy}")
