"""Baselines of names and actions, which tell whether the artist has changed a part of a bake.

Blender keeps no history of edits. So when a bake is complete, the name of each ID and a checksum of
each F-curve are stored in its tag. Whatever no longer matches is kept for the artist.
"""

import re
import zlib
from collections.abc import Iterator

import numpy as np

from ..blender import arrays, compat, tags
from ..blender.types import ID, Action, FCurve

_NUMBER = re.compile(r"\.\d{3,}$")  # Blender adds it to the name of a duplicate.
# A name this long may have been cut. Blender cuts at 63 bytes, and sooner to add a number.
_MIN_CUT_NAME_BYTES = 55


def record_name(made: ID) -> None:
    """Record the ID's name, unless it has one recorded.

    In a file that was saved without baselines the artist may have renamed it already. A name that
    cannot be the add-on's is therefore recorded as "", which never matches.
    """
    details, name = tags.details_of(made), _NUMBER.sub("", made.name)
    if "name" not in details:
        details["name"] = name if could_be_ours(name) else ""


def could_be_ours(name: str) -> bool:
    """Whether the add-on could have given this name."""
    return "physbake" in name or _may_be_cut(name)


def is_renamed(made: ID) -> bool:
    name = _NUMBER.sub("", made.name)
    given = tags.details_of(made).get("name", name)
    return not (given == name or (_may_be_cut(name) and given.startswith(name)))


def _may_be_cut(name: str) -> bool:
    return len(name.encode()) >= _MIN_CUT_NAME_BYTES


def record_curves(action: Action) -> None:
    if "curves" not in (details := tags.details_of(action)):
        details["curves"] = [checksum_of(curve) for curve in _curves_in(action)]


def baseline_curves(action: Action) -> list[int]:
    return list(tags.details_of(action).get("curves", ()))


def is_edited(action: Action) -> bool:
    """Whether any curve of the action was edited, added or deleted."""
    if "curves" not in tags.details_of(action):
        return False
    return sorted(map(checksum_of, _curves_in(action))) != sorted(baseline_curves(action))


def has_lost_a_curve(action: Action) -> bool:
    """Whether one of the bake's own curves was edited or deleted. Added curves do not count."""
    return not set(map(checksum_of, _curves_in(action))).issuperset(baseline_curves(action))


def reason_to_keep(action: Action, counts_added_curves: bool = True) -> str:
    """What the artist has done to the action, to follow "because" in a message, or ""."""
    if is_renamed(action):
        return "you renamed it"
    if action.use_fake_user:
        return "you gave it a fake user"
    is_changed = is_edited(action) if counts_added_curves else has_lost_a_curve(action)
    return "you edited it" if is_changed or action.pose_markers else ""


def checksum_of(curve: FCurve) -> int:
    """A checksum of a curve's keys, in the 31 bits that a custom property holds unsigned.

    It leaves out the data path, which Blender changes when a bone or a shape key is renamed.
    """
    points = curve.keyframe_points
    flags = (curve.array_index, curve.mute, bool(curve.modifiers), curve.extrapolation == "LINEAR")
    total = zlib.crc32(bytes(each % 256 for each in flags))
    total = zlib.crc32(arrays.read(points, "co", 2).data, total)
    return zlib.crc32(arrays.read(points, "interpolation", dtype=np.int32).data, total) >> 1


def _curves_in(action: Action) -> Iterator[FCurve]:
    for slot in action.slots if compat.HAS_SLOTS else [None]:
        yield from compat.curves_in(action, slot)
