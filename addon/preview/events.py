"""The preview's handlers for frame changes, edits, undo, saving, loading and rendering.

In a window, a timer does the preview's work in short slices. In background mode there is no timer,
so each frame change simulates up to its frame.
"""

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

_TICK_SECONDS = 0.02  # The interval of the timer.
_SLICE_SECONDS = 0.1  # Control returns to the window after this much work.
_RENDER_TIMEOUT = 10.0  # In seconds: how long a render waits for the preview to be suspended.

# Each keeps the preview suspended until it is closed.
_saving, _rendering = ExitStack(), ExitStack()
# A render thread sets the first. The timer suspends the preview, and answers with the second.
_is_render_waiting, _is_render_clear = threading.Event(), threading.Event()


def preview_toggled(settings: Struct, context: Context) -> None:
    """The update callback of the scene's Preview property."""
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
    """While an extension is being enabled there is no scene. `_after_edit` then starts it."""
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
    """Add or remove the frame handlers. Even idle ones slow a light scene's playback by 2%."""
    lists = (bpy.app.handlers.frame_change_pre, bpy.app.handlers.frame_change_post)
    for handlers, ours in zip(lists, (_before_frame, _after_frame), strict=True):
        if (ours in handlers) != is_wanted:
            (handlers.append if is_wanted else handlers.remove)(ours)


def _is_previewed(scene: Scene) -> bool:
    """Whether the preview should react. Renders and exporters change frames on other threads."""
    return not changes.is_ours and is_on(scene) and is_main_thread()


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def is_playing() -> bool:
    windows = bpy.context.window_manager.windows
    return any(window.screen.is_animation_playing for window in windows)


def _before_frame(scene: Scene, *_: object) -> None:
    if _is_previewed(scene):
        is_watched = preview.is_for(scene) and scene == bpy.context.scene
        changes.note_edit(bpy.context.view_layer.depsgraph if is_watched else None)
        preview.restore_poses()


def _after_frame(scene: Scene, graph: Struct) -> None:
    if not (_is_previewed(scene) and graph.mode == "VIEWPORT"):
        return
    _begin(scene)
    if bpy.app.background:
        preview.update(scene)
    else:
        preview.update(scene, _SLICE_SECONDS, is_playing())


def _after_playback(*_: object) -> None:
    """Assume an edit, since Blender does not report one that a frame change evaluates first."""
    changes.note_edit()


def _after_edit(scene: Scene, graph: Struct) -> None:
    if changes.is_ours and preview.is_active:
        return
    changes.note_edit(graph)
    if _is_previewed(scene):
        _begin(scene)
        preview.note_edit()
        # Restore the poses now, before the artist can rename or delete the bones.
        if bpy.context.mode == "EDIT_ARMATURE":
            preview.restore_poses()


def _tick() -> float | None:
    """The timer: answer a waiting render, and do a slice of any pending work."""
    scene = bpy.context.scene
    if _is_render_waiting.is_set():
        _is_render_waiting.clear()
        _rendering.enter_context(preview.suspended())
        _is_render_clear.set()
    elif not bpy.app.is_job_running("RENDER"):
        _rendering.close()
    if changes.is_ours or is_dragging():
        return _TICK_SECONDS
    if not is_on(scene):
        _end()
        return None
    if preview.has_work or not preview.is_for(scene):
        bpy.context.view_layer.update()
        preview.update(scene, _SLICE_SECONDS, is_playing())
        with changes.quietly():  # Otherwise showing a frame would count as an edit.
            bpy.context.view_layer.update()
        redraw_panels()
    return _TICK_SECONDS


def is_dragging() -> bool:
    """Whether a modal tool is running. It keeps its starting values, so nothing may change them."""
    return any(
        operator.bl_idname.startswith(("TRANSFORM_", "PAINT_", "SCULPT_", "POSE_"))
        for window in bpy.context.window_manager.windows
        for operator in window.modal_operators
    )


def _before_undo(*_: object) -> None:
    """An undo frees the data made since the last step, so drop our references to it first."""
    if preview.is_active:
        preview.tear_down()


def _after_undo(*_: object) -> None:
    changes.note_edit()
    preview.tear_down()
    if _is_previewed(scene := bpy.context.scene):
        _begin(scene)
    else:
        _end()


def _before_load(*_: object) -> None:
    if preview.is_active:
        _end()


def _after_load(*_: object) -> None:
    problems.publish([])
    _after_undo()  # Like an undo step, an automatic save can contain the preview's data.


def _before_save(*_: object) -> None:
    _saving.enter_context(preview.suspended())


def _after_save(*_: object) -> None:
    _saving.close()
    # Without a window no timer runs, so the preview is shown again through a frame change.
    if bpy.app.background and _is_previewed(bpy.context.scene):
        bakes.refresh(bpy.context.scene)


def _before_render(*_: object) -> None:
    if not preview.is_active:
        return
    if is_main_thread():
        _rendering.enter_context(preview.suspended())
    else:  # Only the main thread may touch the scene, so ask its timer and wait.
        _is_render_clear.clear()
        _is_render_waiting.set()
        _is_render_clear.wait(_RENDER_TIMEOUT)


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
