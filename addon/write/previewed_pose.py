"""The poses that the preview has put on objects and bones, and the values that they replaced.

The record is a custom property of each object, so it goes wherever an undo or a duplicate takes the
pose. It is JSON with these entries:

    channels   a list of [property, bone rows or null, old values, shown values]
    silenced   the address of each constraint and driver that was muted
    framing    the object's `LocalSpace`
"""

import json
from collections.abc import Iterator

import bpy
import numpy as np

from ..blender.animation import drivers_of
from ..blender.placing import rotation_property
from ..blender.rebasing import Channels, LocalSpace, local_space_of, rebased
from ..blender.types import ID, Object, Struct
from .posing import ChannelValues, Posing, current, put

_KEY = "physbake_posed"


def show(posing: Posing) -> None:
    """Apply a posing, and record what it replaces."""
    obj, channels, overruling = posing
    record = json.loads(obj.get(_KEY, '{"channels": [], "silenced": []}'))
    for channel in channels:
        name, rows, old = current(obj, channel)
        put(obj, channel)
        values = (old, current(obj, channel).values)
        bones = None if rows is None else rows.tolist()
        record["channels"].append([name, bones, *(each.tolist() for each in values)])
    for struct in (each for each in overruling if not each.mute):
        struct.mute = True
        record["silenced"].append(_address_of(struct))
    obj[_KEY] = json.dumps(record | {"framing": local_space_of(obj)})


def restore_all() -> None:
    """Restore every object that the preview has posed."""
    for obj in [each for each in bpy.data.objects if _KEY in each]:
        for channel in list(originals_on(obj)):
            put(obj, channel)
        for struct in muted_by_preview(obj):
            struct.mute = False
        del obj[_KEY]


def originals_on(obj: Object) -> Iterator[ChannelValues]:
    """The values that undo the preview's posings, in the order in which to apply them.

    A value that is no longer the preview's was set by the artist, and so is kept.
    """
    if start := _rebased_start(obj):
        yield from (
            ChannelValues(name, None, rows.astype(np.float32)) for name, rows in start.items()
        )
    tables: dict[tuple[str, bool], dict[int, list[float]]] = {}
    channels = json.loads(obj[_KEY])["channels"] if _KEY in obj else ()
    for name, rows, old, shown in reversed(channels):
        if rows is None and name in start:
            continue
        if rows and not (obj.pose and max(rows) < len(obj.pose.bones)):
            continue
        ours = ChannelValues(
            name, None if rows is None else np.array(rows), np.array(shown, np.float32)
        )
        now, lifted = current(obj, ours).values, tables.setdefault((name, rows is None), {})
        # A later stage may have posed it too.
        for index, row in enumerate(rows or [0]):
            now[index] = lifted.get(row, now[index])
        values = np.where(now == ours.values, np.array(old, np.float32), now)
        lifted.update(zip(rows or [0], values.tolist(), strict=True))
        yield ours._replace(values=values)


def _rebased_start(obj: Object) -> Channels:
    """The object's original values, rebased, if Set Origin or the like was used in the preview."""
    record = json.loads(obj.get(_KEY, "{}"))
    own = [each for each in reversed(record.get("channels", ())) if each[1] is None]
    rotation = rotation_property(obj.rotation_mode)
    names = {"location", "scale", rotation}
    start = {name: np.array(old) for name, _, old, _ in own if name in names}
    if "framing" not in record or not {"location", rotation} <= start.keys():
        return {}
    then, now = LocalSpace(*record["framing"]), local_space_of(obj)
    shown = {name: np.array(rows[0]) for name, _, _, rows in reversed(own) if name in start}
    given = {name: np.array(getattr(obj, name)) for name in start}
    if not now.differs_from(then) or all((given[name] == shown[name]).all() for name in start):
        return {}
    return rebased(start, shown, given, obj.rotation_mode, then, now)


def muted_by_preview(owner: ID) -> list[Struct]:
    """The constraints and drivers that the preview has muted."""
    found = []
    for holder, index, name in json.loads(owner[_KEY])["silenced"] if _KEY in owner else ():
        overruling = _mutables_at(owner, holder)
        # It may have been renamed or moved since, though hardly both.
        found += [each for each in overruling if _name_of(each) == name] or overruling[
            index : index + 1
        ]
    return found


def _address_of(struct: Struct) -> tuple[int | str, int, str]:
    """Where to find a constraint or a driver again: its holder, its index there, and its name."""
    obj, holder = struct.id_data, "drivers"
    if isinstance(struct, bpy.types.Constraint):
        path = struct.path_from_id().rpartition(".constraints[")[0]
        holder = obj.pose.bones.find(obj.path_resolve(path).name) if path else "object"
    return holder, _mutables_at(obj, holder).index(struct), _name_of(struct)


def _mutables_at(obj: Object, holder: int | str) -> list[Struct]:
    """The drivers, the object's constraints, or the constraints of the bone in a given row."""
    if isinstance(holder, str):
        return drivers_of(obj) if holder == "drivers" else list(obj.constraints)
    return [each for bone in obj.pose.bones[holder : holder + 1] for each in bone.constraints]


def _name_of(struct: Struct) -> str:
    return getattr(struct, "name", None) or f"{struct.data_path}[{struct.array_index}]"
