"""Which objects are baked, and whether their bakes still match."""

from pathlib import Path
from typing import NamedTuple

import bpy

from .. import tags
from ..bpy_types import Object, Scene
from ..fluid.folders import lost_folder_of
from ..properties import kinds_of
from ..sizes import baked_size
from ..write import bakes
from . import ledger
from .graph import Inputs


class Status(NamedTuple):
    kinds: list[str]
    is_baked: bool
    reason: str = ""  # Why its bake is out of date, if it is.
    seconds: float | None = None  # Of the whole bake that it was part of.
    size: str = ""

    @property
    def is_due(self) -> bool:
        return bool(self.reason) or not self.is_baked


def statuses(scene: Scene, inputs: Inputs) -> dict[str, Status]:
    """By name, for each simulated object."""
    known: dict[str, tuple[str, float]] = {}
    for entry in ledger.entries_of(scene):
        reasons = inputs.outdated(entry.sums, set(entry.baked))
        if entry.blender != list(bpy.app.version[:2]):
            reasons = dict.fromkeys(entry.showing, "another version of Blender baked it")
        known |= {name: (reasons.get(name, ""), entry.seconds) for name in entry.showing}
    return {name: _status(obj, known.get(name)) for name, obj in sorted(inputs.simulated.items())}


def due_in(scene: Scene, objects: list[Object]) -> list[Object]:
    """Those that need a bake, and all that must be simulated with them."""
    inputs = Inputs(scene, objects)
    due = (name for name, status in statuses(scene, inputs).items() if status.is_due)
    return [inputs.simulated[name] for name in inputs.reached_from(due) & inputs.simulated.keys()]


def _status(obj: Object, known: tuple[str, float] | None) -> Status:
    kinds, size = kinds_of(obj), baked_size(obj)
    if known is None:
        result = obj.physbake.result
        is_clip = result and tags.is_tagged(result) and "character" in tags.details_of(result)
        if not bakes.bakes_of(obj):
            return Status(kinds, False)
        return Status(kinds, True, "" if is_clip else "it was renamed or copied", None, str(size))
    caches = (each for each in (obj.physbake.result or obj).modifiers if tags.is_cache(each))
    is_lost = any(not Path(bpy.path.abspath(each.filepath)).is_file() for each in caches)
    reason = "its cache file is missing" if is_lost else known[0]
    reason = "its cache folder is missing" if lost_folder_of(obj.physbake.result) else reason
    return Status(kinds, True, reason, known[1], str(size))
