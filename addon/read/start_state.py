"""Start states, which Set Start State stores on objects. docs/formats.md has their format."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import best_rigid_fit, transform_points
from ..blender import tags
from ..blender.types import Object
from .context import BakeContext

_KEY = "physbake_start"


def has_start(obj: Object) -> bool:
    return _KEY in obj


def stored_start(obj: Object) -> Array:
    """Its numbers as they are stored. There are none if it has none, or a damaged one."""
    try:
        return np.array(obj[_KEY]["values"], float).ravel()
    except (KeyError, TypeError, ValueError):
        return np.empty(0)


def start_of(obj: Object, kind: str, shape: tuple[int, ...], context: BakeContext) -> Array | None:
    """The start state that an object has for a kind, if it still has the right shape."""
    if not has_start(obj):
        return None
    match saved_start(obj):
        case {"version": int(version), "kind": str(own)}:
            tags.check_version(obj, version)
            if own != kind:
                return None
    values = context.finite(stored_start(obj), obj, context.frames[0])
    if values.size and (values.size == np.prod(shape) or (-1 in shape and not values.size % 3)):
        return values.reshape(shape)
    cause = "its start state is ignored, because it does not fit its vertices or parts"
    context.warn(obj, f"{cause}. Set or clear its start state again")
    return None


def store_start(obj: Object, kind: str, values: Array) -> None:
    numbers = np.ascontiguousarray(values, np.float64).ravel()
    obj[_KEY] = {"version": tags.FORMAT_VERSION, "kind": kind, "values": numbers}
    obj.update_tag()


def saved_start(obj: Object) -> Any:
    stored = obj.get(_KEY)
    return stored.to_dict() if hasattr(stored, "to_dict") else None


def restore_start(obj: Object, saved: Any) -> None:
    clear_start(obj)
    if saved:
        obj[_KEY] = saved


def clear_start(obj: Object) -> None:
    obj.pop(_KEY, None)
    obj.update_tag()


def carried_back(points: Array, now: Array, first: Array) -> Array:
    """Points that are moved as their carrier's are, from a later frame to the first."""
    if np.array_equal(now, first):
        return points
    motion = best_rigid_fit(now.reshape(-1, 3), first.reshape(-1, 3))
    return transform_points(motion, points)
