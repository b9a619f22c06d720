"""The base class of long operators. In a window they are modal, show progress, and Esc cancels."""

import time
from collections.abc import Generator

import bpy

from ..addon import problems
from ..addon.blender.redraw import redraw_panels
from ..addon.blender.types import Context, Event
from ..addon.blender.work import SteppedJob
from ..addon.preview.live import preview
from ..core.errors import BakeError
from ..core.steps import Progress
from ..core.threads import joining_threads
from .base import Operator

# Control returns to the window after this much work, so that Esc is noticed quickly.
_SLICE_SECONDS = 0.03
_SECONDS_BETWEEN_REDRAWS = 0.25  # Redrawing the progress bar takes time from the job.
# The events that pass through during a job. Navigating is safe, but editing is not.
NAVIGATION = ("MOUSEMOVE", "MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "WINDOW_", "TIMER")

progress_shown: Progress | None = None  # That of the running job, for the main panel to draw.


class JobOperator(Operator):
    """Subclasses implement `start`, which returns the job to run."""

    def start(self, context: Context, in_window: bool) -> SteppedJob:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Context) -> bool:
        return progress_shown is None

    def run(self, context: Context) -> None:
        job = self.start(context, in_window=False)
        for _ in job:
            pass
        self._report_success(job)

    def invoke(self, context: Context, event: Event) -> set[str]:
        if bpy.app.background:
            return self.execute(context)
        try:
            self._job = self.start(context, in_window=True)
        except BakeError as error:
            return self.refuse(error)
        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        self._steps, self._next_redraw = _without_preview(self._job), 0.0
        self._timer = context.window_manager.event_timer_add(0.005, window=context.window)
        context.window_manager.modal_handler_add(self)
        _show(context, Progress("Starting", 0.0, None))
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        if event.type == "ESC":
            self.cancel(context)
            self.report({"INFO"}, f"{self.bl_label} cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"} if event.type.startswith(NAVIGATION) else {"RUNNING_MODAL"}
        return self._work(context)

    @joining_threads()
    def _work(self, context: Context) -> set[str]:
        deadline = time.perf_counter() + _SLICE_SECONDS
        try:
            for progress in self._steps:
                if (now := time.perf_counter()) > deadline:
                    if now > self._next_redraw:
                        self._next_redraw = now + _SECONDS_BETWEEN_REDRAWS
                        _show(context, progress)
                    return {"RUNNING_MODAL"}
        except Exception as error:
            self.cancel(context)
            if not isinstance(error, BakeError):
                raise
            return self.refuse(error)
        self.cancel(context)
        self._report_success(self._job)
        return {"FINISHED"}

    def cancel(self, context: Context) -> None:
        """Stop the job. Blender calls this too, before it closes the window or loads a file."""
        self._steps.close()
        context.window_manager.event_timer_remove(self._timer)
        _show(context, None)

    def refuse(self, error: BakeError) -> set[str]:
        problems.publish([problems.Problem.of(error)])
        return super().refuse(error)

    def _report_success(self, job: SteppedJob) -> None:
        problems.publish(job.warnings)
        self.report({"INFO"}, job.summary)
        self.warn(job.warnings)


def _without_preview(job: SteppedJob) -> Generator[Progress, None, None]:
    with preview.suspended():
        yield from job


def _show(context: Context, progress: Progress | None) -> None:
    global progress_shown
    progress_shown = progress
    if context.workspace:
        context.workspace.status_text_set(progress and f"physbake: {progress}. Esc cancels")
    redraw_panels(with_viewport=progress is None)
