"""How the preview answers Blender: frames, edits, undo, saving, loading and rendering."""

import threading
from collections.abc import Callable
from contextlib import ExitStack

import bpy

from .. import problems
from ..blender import changes
from ..blender.redraw import redraw_panels
from ..blender.types import Context, Scene, Struct
from ..write import bakes
from .live import is_on, preview

_TICK_SECONDS = 0.02
_SLICE_SECONDS = 0.1  # The window gets its turn after this much work.
_RENDER_PATIENCE = 10.0

_saving, _rendering = ExitStack(), ExitStack()
_is_render_waiting, _is_render_clear = threading.Event(), threading.Event()


def switched(settings: Struct, context: Context) -> None:
    _follow_frames(settings.preview)
    if changes.is_ours:
        return
    if settings.preview:
        _begin(settings.id_data)
    else:
        _end()
    bakes.refresh(settings.id_data)
    redraw_panels()


def setting_changed() -> None:
    if not changes.is_ours:
        preview.note_edit()


def start_up() -> None:
    """While an extension is being enabled there is no scene to see. Its first update follows."""
    _follow_frames(is_on(getattr(bpy.context, "scene", None)))


def shut_down() -> None:
    _rendering.close()
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
    _follow_frames(False)
    if preview.is_active:
        with changes.quietly():
            _end()
            bakes.refresh(bpy.context.scene)


def _begin(scene: Scene) -> None:
    preview.start(scene)
    _follow_frames(True)
    if not (bpy.app.background or bpy.app.timers.is_registered(_tick)):
        bpy.app.timers.register(_tick, persistent=True)


def _end() -> None:
    preview.stop()
    _follow_frames(False)


def _follow_frames(is_wanted: bool) -> None:
    """Only while it is on, since even an idle handler slows a light scene's playback by 2%."""
    lists = (bpy.app.handlers.frame_change_pre, bpy.app.handlers.frame_change_post)
    for handlers, ours in zip(lists, (_before_frame, _after_frame), strict=True):
        if (ours in handlers) != is_wanted:
            (handlers.append if is_wanted else handlers.remove)(ours)


def _is_ours(scene: Scene) -> bool:
    """Renders and exporters change the frame on threads of their own."""
    return not changes.is_ours and is_on(scene) and is_main_thread()


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def is_playing() -> bool:
    windows = bpy.context.window_manager.windows
    return any(window.screen.is_animation_playing for window in windows)


def _before_frame(scene: Scene, *_: object) -> None:
    if _is_ours(scene):
        is_watched = preview.is_for(scene) and scene == bpy.context.scene
        changes.note_edit(bpy.context.view_layer.depsgraph if is_watched else None)
        preview.lift()


def _after_frame(scene: Scene, graph: Struct) -> None:
    if not (_is_ours(scene) and graph.mode == "VIEWPORT"):
        return
    _begin(scene)
    if bpy.app.background:
        preview.update(scene)
    else:
        preview.update(scene, _SLICE_SECONDS, is_playing())


def _after_playback(*_: object) -> None:
    """Blender reports no edit that a new frame is the first to evaluate."""
    changes.note_edit()


def _after_edit(scene: Scene, graph: Struct) -> None:
    if changes.is_ours and preview.is_active:
        return
    changes.note_edit(graph)
    if _is_ours(scene):
        _begin(scene)
        preview.note_edit()
        if bpy.context.mode == "EDIT_ARMATURE":  # Now, while its bones are those that were posed.
            preview.lift()


def _tick() -> float | None:
    scene = bpy.context.scene
    if _is_render_waiting.is_set():
        _is_render_waiting.clear()
        _rendering.enter_context(preview.suspended())
        _is_render_clear.set()
    elif not bpy.app.is_job_running("RENDER"):
        _rendering.close()
    if changes.is_ours or is_in_a_drag():
        return _TICK_SECONDS
    if not is_on(scene):
        _end()
        return None
    if preview.has_work or not preview.is_for(scene):
        bpy.context.view_layer.update()
        preview.update(scene, _SLICE_SECONDS, is_playing())
        with changes.quietly():  # Or showing a frame would count as an edit.
            bpy.context.view_layer.update()
        redraw_panels()
    return _TICK_SECONDS


def is_in_a_drag() -> bool:
    """Such an operator holds on to the values that it began with."""
    return any(
        operator.bl_idname.startswith(("TRANSFORM_", "PAINT_", "SCULPT_", "POSE_"))
        for window in bpy.context.window_manager.windows
        for operator in window.modal_operators
    )


def _before_undo(*_: object) -> None:
    """What was made since the last step would be freed under those who point to it."""
    if preview.is_active:
        preview.take_down()


def _after_undo(*_: object) -> None:
    changes.note_edit()
    preview.take_down()
    if _is_ours(scene := bpy.context.scene):
        _begin(scene)
    else:
        _end()


def _before_load(*_: object) -> None:
    if preview.is_active:
        _end()


def _after_load(*_: object) -> None:
    problems.publish([])
    _after_undo()  # An automatic save may hold what any undo step does.


def _before_save(*_: object) -> None:
    _saving.enter_context(preview.suspended())


def _after_save(*_: object) -> None:
    _saving.close()
    # Without a window no timer runs, so the preview is shown again through a frame change.
    if bpy.app.background and _is_ours(bpy.context.scene):
        bakes.refresh(bpy.context.scene)


def _before_render(*_: object) -> None:
    if not preview.is_active:
        return
    if is_main_thread():
        _rendering.enter_context(preview.suspended())
    else:  # Only the main thread may touch the scene.
        _is_render_clear.clear()
        _is_render_waiting.set()
        _is_render_clear.wait(_RENDER_PATIENCE)


def _after_render(*_: object) -> None:
    if is_main_thread():
        _rendering.close()


HANDLERS: dict[str, Callable[..., None]] = {
    "animation_playback_post": _after_playback,
    "depsgraph_update_post": _after_edit,
    **dict.fromkeys(("undo_pre", "redo_pre"), _before_undo),
    **dict.fromkeys(("undo_post", "redo_post"), _after_undo),
    "load_pre": _before_load,
    "load_post": _after_load,
    "save_pre": _before_save,
    **dict.fromkeys(("save_post", "save_post_fail"), _after_save),
    "render_init": _before_render,
    **dict.fromkeys(("render_complete", "render_cancel"), _after_render),
}
