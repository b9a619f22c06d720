"""Bake, Clear, Edit Animation and Apply."""

import time

import bpy
from bpy.props import BoolProperty

from ..addon.bpy_types import Context, Event, Object
from ..addon.job import Job, Progress
from ..addon.write import bakes
from ..core.errors import BakeError
from .base import Operator, chosen_objects, select_only, with_properties

_SELECTED = BoolProperty(
    name="Selected Only", description="Leave other objects as they are", options={"SKIP_SAVE"}
)
# The window gets its turn after this much work, so Esc is seen soon.
_SLICE_SECONDS = 0.03
_SECONDS_BETWEEN_REDRAWS = 0.25
# Looking around is safe during a bake. Editing is not, so all other input is held back.
_NAVIGATION = ("MOUSEMOVE", "MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "WINDOW_", "TIMER")

running: Progress | None = None  # For the panel.


@with_properties(selected=_SELECTED)
class PHYSBAKE_OT_bake(Operator):
    """Simulate, and store the result as keyframes and shape keys that play without the add-on"""

    bl_idname = "physbake.bake"
    bl_label = "Bake"
    bl_options = {"UNDO"}  # Not REGISTER: a redo panel would bake again at every touch.

    @classmethod
    def poll(cls, context: Context) -> bool:
        return running is None

    def run(self, context: Context) -> None:
        job = Job(context.scene, _objects(context, self.selected))
        for _ in job:
            pass
        self._report_success(job)

    def invoke(self, context: Context, event: Event) -> set[str]:
        if bpy.app.background:
            return self.execute(context)
        try:
            self._job = Job(context.scene, _objects(context, self.selected), in_window=True)
        except BakeError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        self._next_redraw = 0.0
        self._timer = context.window_manager.event_timer_add(0.005, window=context.window)
        context.window_manager.modal_handler_add(self)
        _show(context, Progress("Starting", 0.0, None))
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        if event.type == "ESC":
            self.cancel(context)
            self.report({"INFO"}, "Bake cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"} if event.type.startswith(_NAVIGATION) else {"RUNNING_MODAL"}
        deadline = time.perf_counter() + _SLICE_SECONDS
        try:
            for progress in self._job:
                if (now := time.perf_counter()) > deadline:
                    if now > self._next_redraw:
                        self._next_redraw = now + _SECONDS_BETWEEN_REDRAWS
                        _show(context, progress)
                    return {"RUNNING_MODAL"}
        except Exception as error:
            self.cancel(context)
            if not isinstance(error, BakeError):
                raise
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.cancel(context)
        self._report_success(self._job)
        return {"FINISHED"}

    def cancel(self, context: Context) -> None:
        """Also called by Blender, before it closes the window or loads another file."""
        self._job.cancel()
        context.window_manager.event_timer_remove(self._timer)
        _show(context, None)

    def _report_success(self, job: Job) -> None:
        self.report({"INFO"}, job.summary)
        for warning in job.warnings:  # Last, because the status bar shows the last report.
            self.report({"WARNING"}, warning)


@with_properties(selected=_SELECTED)
class PHYSBAKE_OT_clear(Operator):
    """Take the bakes off, and keep the settings"""

    bl_idname = "physbake.clear"
    bl_label = "Clear"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        count = bakes.clear(_objects(context, self.selected))
        bakes.refresh(context.scene)
        self.report({"INFO"}, f"Cleared {count} bake{'s' * (count != 1)}")


class PHYSBAKE_OT_edit_animation(Operator):
    """Mute the bake and give the action back for keying. Bake again to see the change simulated"""

    bl_idname = "physbake.edit_animation"
    bl_label = "Edit Animation"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        objects = [obj for obj in _objects(context, selected=True) if bakes.bakes_of(obj)]
        bakes.check_can_change(objects)
        for obj in objects:
            obj.physbake.mute = True
        bakes.refresh(context.scene)


class PHYSBAKE_OT_apply(Operator):
    """Make plain, still meshes from this frame of the selected bakes, or of ropes as they hang"""

    bl_idname = "physbake.apply"
    bl_label = "Apply as Mesh"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        from ..addon.apply import apply  # It brings in numba.

        warnings: list[str] = []
        made = apply(_objects(context, selected=True), context.scene, warnings)
        if context.mode == "OBJECT":
            select_only(context, made)
        self.report({"INFO"}, f"Made {len(made)} mesh{'es' * (len(made) != 1)}")
        for warning in warnings:
            self.report({"WARNING"}, warning)


def _objects(context: Context, selected: bool) -> list[Object]:
    return bakes.with_sources(chosen_objects(context) if selected else context.scene.objects)


def _show(context: Context, progress: Progress | None) -> None:
    global running
    running = progress
    if context.workspace:
        context.workspace.status_text_set(progress and f"physbake: {progress}. Esc cancels")
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in {("VIEW_3D", "UI"), ("PROPERTIES", "WINDOW")}:
                    region.tag_redraw()


CLASSES = (PHYSBAKE_OT_bake, PHYSBAKE_OT_clear, PHYSBAKE_OT_edit_animation, PHYSBAKE_OT_apply)
