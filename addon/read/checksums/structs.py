"""Turning any Blender struct into plain values for a checksum.

Its properties are found through Blender's RNA, so that every modifier, constraint and node is
covered without a list of their settings.
"""

import marshal
import zlib
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...blender.arrays import is_sequence
from ...blender.types import ID, Struct
from ..authored_values import AuthoredValues

# These properties only arrange the interface, or follow from others or from the frame.
_IGNORED = {
    *("rna_type", "active", "is_active", "active_layer", "is_valid", "use_pin_to_last", "mute"),
    *("select", "select_head", "select_tail", "hide", "hide_select", "is_override_data"),
    *("strip_time", "point_cache", "bake_directory"),
}
_IGNORED_PREFIXES = ("open_", "show_", "display_", "custom_shape", "matrix", "bbone_x", "bbone_z")
# The last version of marshal that gives equal values equal bytes. Nothing is ever unmarshalled.
_MARSHAL_VERSION = 2
_ALWAYS = {"show_viewport"}  # It counts in spite of its prefix.
# The nested structs and collections that are read too. Others are skipped.
_PARTS = {"targets", "variables", "capsules", "hits", "layers", "settings", "properties", "inputs"}


class _Fields(NamedTuple):
    """The names of a type's properties that count, by how they are read."""

    plain: list[str]
    sequences: list[str]
    pointers: list[str]
    collections: list[str]


_fields: dict[type, _Fields] = {}


def checksum(values: Iterable[Any]) -> int:
    """The CRC-32 of a series of arrays and plain Python values."""
    total = 0
    for value in values:
        is_array = isinstance(value, np.ndarray)
        total = zlib.crc32(
            value.tobytes() if is_array else marshal.dumps(value, _MARSHAL_VERSION), total
        )
    return total


class StructReader:
    """Reads the structs of one ID, with the artist's values in place of animated ones."""

    def __init__(self, owner: ID, follow: Callable[[ID], object]) -> None:
        """`follow` is called with each ID that is pointed to, and returns a value to use for it."""
        self.authored, self.follow = AuthoredValues(owner), follow

    def read(self, struct: Struct, path: str, skip: Iterable[str] = ()) -> dict[str, Any]:
        """A struct's properties by name. `path` is the data path by which it would be animated."""
        fields = _fields_of(struct)
        values = {name: getattr(struct, name) for name in fields.plain}
        for name in fields.sequences:
            value = getattr(struct, name)
            values[name] = sorted(value) if isinstance(value, set) else _nested(value)
        muted = self.authored.preview_muted
        if muted and struct in muted and "enabled" in values:
            values["enabled"] = True
        self.authored.correct(path, values)
        for name in fields.pointers:
            if isinstance(value := getattr(struct, name), bpy.types.ID):
                values[name] = self.follow(value)
            elif value and (name in _PARTS or name.startswith("Socket_")):
                values[name] = self.read(value, f"{path}.{name}")
        for name in fields.collections:
            values[name] = [
                self.read(each, f"{path}.{name}[{index}]")
                for index, each in enumerate(getattr(struct, name))
            ]
        for name in skip:
            values.pop(name, None)
        return values

    def plain(self, struct: Struct) -> list[Any]:
        """A faster `read`, for a struct that has no pointers and cannot be animated."""
        fields = _fields_of(struct)
        sequences = (getattr(struct, name)[:] for name in fields.sequences)
        return [attrgetter(*fields.plain)(struct), *sequences]

    def custom(self, value: Any) -> object:
        """The value of a custom property."""
        if isinstance(value, bpy.types.ID):
            return self.follow(value)
        return value.to_list() if hasattr(value, "to_list") else _nested(value)


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if is_sequence(value) else value


def _fields_of(struct: Struct) -> _Fields:
    if fields := _fields.get(type(struct)):
        return fields
    fields, shared = _Fields([], [], [], []), _shared_by(struct)
    for each in struct.bl_rna.properties:
        name = each.identifier
        is_ignored = name in _IGNORED or name in shared or name.startswith(_IGNORED_PREFIXES)
        if is_ignored and name not in _ALWAYS:
            continue
        if each.type == "POINTER":
            fields.pointers.append(name)
        elif each.type == "COLLECTION":
            fields.collections.extend({name} & _PARTS)
        elif not each.is_readonly or name == "type":
            is_plain = not (getattr(each, "is_array", False) or each.is_enum_flag)
            (fields.plain if is_plain else fields.sequences).append(name)
    # Each node tree defines its own such types, so they are not cached.
    if not type(struct).__name__.startswith(("Socket_", "GeometryNodes")):
        _fields[type(struct)] = fields
    return fields


def _shared_by(struct: Struct) -> set[str]:
    """The properties that all IDs, nodes or sockets have, which do not affect a simulation."""
    for base in (bpy.types.ID, bpy.types.Node, bpy.types.NodeSocket):
        if isinstance(struct, base):
            return set(base.bl_rna.properties.keys()) - {"inputs"}
    return set()
