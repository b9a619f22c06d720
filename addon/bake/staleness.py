"""Finding which objects are baked, and whether their bakes are out of date."""

from typing import NamedTuple

import bpy

from ..blender import tags
from ..blender.settings import kinds_of
from ..blender.types import Object, Scene
from ..caches.damage import damage_to
from ..caches.references import references_in
from ..write import bakes, ledger
from ..write.leftovers import has_leftovers
from .inputs import Inputs
from .sizes import baked_size


class BakeStatus(NamedTuple):
    kinds: list[str]
    is_baked: bool
    reason: str = ""  # Why its bake is out of date, if it is.
    seconds: float | None = None  # The duration of the whole bake that it was part of.
    size: str = ""

    @property
    def is_due(self) -> bool:
        """Whether the object needs to be baked."""
        return bool(self.reason) or not self.is_baked


def statuses(scene: Scene, inputs: Inputs) -> dict[str, BakeStatus]:
    """The status of each simulated object, by its name."""
    known: dict[str, tuple[str, float]] = {}
    for entry in ledger.entries_of(scene):
        reasons = inputs.outdated(entry.sums, set(entry.baked))
        if entry.blender != list(bpy.app.version[:2]):
            reasons = dict.fromkeys(entry.showing, "another version of Blender baked it")
        known |= {name: (reasons.get(name, ""), entry.seconds) for name in entry.showing}
    return {name: _status(obj, known.get(name)) for name, obj in sorted(inputs.simulated.items())}


def due_in(scene: Scene, inputs: Inputs) -> set[str]:
    """The objects that may need a bake, and all the simulated objects that those depend on."""
    due = (name for name, status in statuses(scene, inputs).items() if status.is_due)
    return inputs.reached_from(due) & inputs.simulated.keys()


def is_damaged(obj: Object) -> bool:
    """Whether a part of the object's bake has been deleted or spoilt."""
    return has_leftovers(obj) or bool(damage_to_caches(obj))


def damage_to_caches(obj: Object) -> str:
    """Describe the first fault in the cache files of an object's bake, or return ""."""
    found = (each for shown in (obj, obj.physbake.result) for each in references_in(shown))
    return next(filter(None, (damage_to(each.path, each.files()) for each in found)), "")


def _status(obj: Object, known: tuple[str, float] | None) -> BakeStatus:
    """`known` is the reason and the duration from the scene's ledger, if that lists the object."""
    kinds, size, damage = kinds_of(obj), str(baked_size(obj)), damage_to_caches(obj)
    if known is None:
        result = obj.physbake.result
        is_clip = result and tags.is_tagged(result) and "character" in tags.details_of(result)
        if not bakes.bakes_of(obj):
            return BakeStatus(kinds, False)
        return BakeStatus(kinds, True, "" if is_clip else "it was renamed or copied", None, size)
    if has_leftovers(obj):
        return BakeStatus(kinds, True, "its bake was deleted", known[1], size)
    return BakeStatus(kinds, True, damage or known[0], known[1], size)
