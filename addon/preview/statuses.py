"""A cache of each bake's status for the panels, which a timer updates once edits have paused."""

import time

import bpy

from ..bake.inputs import Inputs
from ..bake.staleness import BakeStatus, statuses
from ..blender import changes
from ..blender.redraw import redraw_panels
from ..blender.types import Scene
from ..caches.paths import find_moved

_MIN_DELAY = 0.3  # In seconds without an edit, before the statuses are updated.
# In a heavy scene the delay grows to this many times the duration of an update.
_DELAY_PER_UPDATE_TIME = 5.0


class _StatusCache:
    def __init__(self) -> None:
        self.found: dict[str, BakeStatus] = {}
        # The scene's `session_uid`, and the edit count at the last update and at the start of the
        # delay.
        self.scene = self.edits = self.waited_for = -1
        self.delay = _MIN_DELAY


_cache = _StatusCache()


def known_statuses(scene: Scene) -> dict[str, BakeStatus]:
    """The cached statuses, which may lag a moment behind. It schedules an update if one is due."""
    is_known = _cache.scene == scene.session_uid
    if not ((is_known and _cache.edits == changes.count) or bpy.app.timers.is_registered(_update)):
        _cache.waited_for = changes.count
        bpy.app.timers.register(_update, first_interval=_cache.delay)
    return _cache.found if is_known else {}


def _update() -> float | None:
    scene = bpy.context.scene
    if bpy.context.mode.startswith("EDIT") or not hasattr(scene, "physbake"):
        return None
    if changes.is_ours or _cache.waited_for != changes.count:
        _cache.waited_for = changes.count
        return _cache.delay
    started = time.perf_counter()
    with changes.quietly():
        find_moved()  # Blender's Find Missing Files calls no handler.
        _cache.found = statuses(scene, Inputs(scene, trusts_updates=True))
    _cache.scene, _cache.edits = scene.session_uid, changes.count
    _cache.delay = max(_MIN_DELAY, _DELAY_PER_UPDATE_TIME * (time.perf_counter() - started))
    redraw_panels()
    return None
