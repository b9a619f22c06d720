"""Handlers that notice edits to baked objects before a frame change overwrites the new values.

Data of a newer format raises a BakeError. A handler cannot report it, so it is suppressed here and
the next bake reports it.
"""

from contextlib import suppress

import bpy

from ..core.errors import BakeError
from .blender import changes
from .blender.types import Object, Scene, Struct
from .preview.events import is_dragging, is_main_thread, is_playing
from .write import key_baselines
from .write.followers import PoseBake
from .write.last_bakes import record_baselines, sync_with_edits
from .write.layer import layers_of
from .write.leftovers import is_abandoned

_POLL_SECONDS = 0.02  # How often the timer checks whether a drag or a job has ended.

# These hold objects by `session_uid`, since an object may be deleted before it is handled.
_edited: set[int] = set()
_in_edit_mode: set[int] = set()


def after_edit(scene: Scene, graph: Struct) -> None:
    """Queue edited objects, and record a mesh's sculpted shape keys as it enters Edit Mode."""
    if changes.is_ours or graph.mode != "VIEWPORT" or not is_main_thread():
        return
    for obj in [each.id.original for each in graph.updates if each.id.id_type == "OBJECT"]:
        if _is_watched(obj):
            _edited.add(obj.session_uid)
        if obj.mode != "EDIT":
            _in_edit_mode.discard(obj.session_uid)
        elif obj.type == "MESH" and obj.session_uid not in _in_edit_mode:
            _in_edit_mode.add(obj.session_uid)
            with suppress(BakeError):
                key_baselines.record_edited_keys(obj.data.shape_keys)
    if not _edited:
        return
    if bpy.app.background:
        _catch_up(scene)
    elif not bpy.app.timers.is_registered(_catch_up_when_idle):
        bpy.app.timers.register(_catch_up_when_idle)


def after_undo(*_: object) -> None:
    """Blender stores an undo step before we handle its edit, so handle all objects again."""
    with changes.quietly(), suppress(BakeError):
        sync_with_edits(list(filter(_is_watched, bpy.context.scene.objects)), bpy.context.scene)


def after_loading(*_: object) -> None:
    """The file may have been saved without baselines, or edited without the add-on."""
    _edited.clear()
    with suppress(BakeError):
        record_baselines(bpy.data.objects)
    after_undo()


def after_importing(context: Struct, *_: object) -> None:
    """Give appended bakes the baselines that they lack."""
    appended = (item.id for item in context.import_items)
    with suppress(BakeError):
        record_baselines([each for each in appended if isinstance(each, bpy.types.Object)])


def shut_down() -> None:
    if bpy.app.timers.is_registered(_catch_up_when_idle):
        bpy.app.timers.unregister(_catch_up_when_idle)


def _is_watched(obj: Object) -> bool:
    """Whether a bake keys the object's own channels, or did until the artist deleted it."""
    return bool(obj.animation_data and (layers_of(obj, PoseBake) or is_abandoned(obj)))


def _catch_up_when_idle() -> float | None:
    if changes.is_ours or is_dragging():
        return _POLL_SECONDS
    if is_playing():  # The next frame has overwritten the edit already.
        _edited.clear()
    else:
        _catch_up(bpy.context.scene)
    return None


def _catch_up(scene: Scene) -> None:
    objects = [obj for obj in scene.objects if obj.session_uid in _edited]
    _edited.clear()
    with changes.quietly(), suppress(BakeError):
        sync_with_edits(objects, scene)
