"""Finding out which channels an ID's actions, NLA strips and drivers control.

Blender has no call for this, so the rules by which it evaluates the NLA are repeated here: solo,
muted tracks and strips, meta strips, and muted curves and groups. A "player" is anything that plays
an action, which is either an NLA strip or the AnimData with its active action.
"""

from collections.abc import Iterable, Iterator

from . import compat
from .types import ID, AnimData, FCurve, Struct

Channel = tuple[str, int]  # The data path and the array index of an F-curve.


def playing_tracks(animation: AnimData) -> list[Struct]:
    """The NLA tracks that Blender evaluates. A soloed track silences all others."""
    if not animation.use_nla:
        return []
    solo = [track for track in animation.nla_tracks if track.is_solo]
    return solo or [track for track in animation.nla_tracks if not track.mute]


def active_action_plays(animation: AnimData) -> bool:
    soloed = any(track.is_solo for track in playing_tracks(animation))
    return animation.action is not None and not soloed


def playing_strips(animation: AnimData) -> list[Struct]:
    return [strip for track in playing_tracks(animation) for strip in _flattened(track.strips)]


def players_in(animation: AnimData) -> list[Struct]:
    """The strips that play, and last the AnimData itself if its active action plays."""
    return playing_strips(animation) + ([animation] if active_action_plays(animation) else [])


def keyed_channels(owner: ID) -> set[Channel]:
    """The channels that the active action or a playing strip sets."""
    animation = owner.animation_data
    if animation is None:
        return set()
    return channels_of(curve for each in players_in(animation) for curve in compat.curves_of(each))


def driven_channels(owner: ID) -> set[Channel]:
    return channels_of(drivers_of(owner))


def drivers_of(owner: ID | None) -> list[FCurve]:
    animation = getattr(owner, "animation_data", None)
    return list(animation.drivers) if animation else []


def drop_empty_animation(owner: ID) -> None:
    animation = owner.animation_data
    if animation and not (animation.action or animation.nla_tracks or animation.drivers):
        owner.animation_data_clear()


def all_curves(owner: ID) -> list[tuple[Struct, FCurve]]:
    """Every editable F-curve and driver of an ID, playing or not, as (collection, curve)."""
    animation = owner.animation_data
    if animation is None:
        return []
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    players = [each for each in (animation, *strips) if each.action and not each.action.library]
    slotted = ((each.action, compat.slot_of(each)) for each in players)
    lists = [curves for action, slot in slotted for curves in compat.curve_lists(action, slot)]
    found = {curve: curves for curves in (*lists, animation.drivers) for curve in curves}
    return [(curves, curve) for curve, curves in found.items()]


def channels_of(curves: Iterable[FCurve]) -> set[Channel]:
    """The channels that these curves set. Muted and empty curves set none."""
    return {
        (curve.data_path, curve.array_index)
        for curve in curves
        if not (curve.mute or curve.is_empty or (curve.group and curve.group.mute))
    }


def animated_paths(owner: ID) -> set[str]:
    return {path for path, _ in keyed_channels(owner) | driven_channels(owner)}


def is_ever_nonzero(struct: Struct, name: str) -> bool:
    """Whether a property's value, or one of its keys, is not 0. A driver always may be."""
    if getattr(struct, name):
        return True
    if not (animation := struct.id_data.animation_data):
        return False
    path = struct.path_from_id(name)
    curves = (curve for each in players_in(animation) for curve in compat.curves_of(each))
    own = (curve for curve in curves if curve.data_path == path)
    is_keyed = any(e.modifiers or any(key.co.y for key in e.keyframe_points) for e in own)
    return is_keyed or bool(animation.drivers.find(path))


def _flattened(strips: Iterable[Struct]) -> Iterator[Struct]:
    """The strips that are not muted, with each meta strip replaced by its contents."""
    for strip in strips:
        if not strip.mute:
            yield from _flattened(strip.strips) if strip.type == "META" else [strip]
