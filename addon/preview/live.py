"""The preview's state machine: when it simulates, when it restarts, and when it is suspended."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import bpy

from ...core.errors import BakeError
from ...core.steps import Progress
from ...core.threads import joining_threads
from .. import problems
from ..bake.inputs import Inputs, Sums
from ..blender import changes, tags
from ..blender.types import Scene
from ..write import bakes, previewed_pose
from . import scene_state

if TYPE_CHECKING:
    from ...core.world.run import Run
    from .session import PreviewSession

# During playback, at most this fraction of the time is spent on checking the inputs for changes.
_MAX_COMPARISON_FRACTION = 0.1


def is_on(scene: Scene | None) -> bool:
    return scene is not None and tags.has_settings(scene) and scene.physbake.preview


class Preview:
    """The preview of one scene at a time.

    Bakes stay muted for as long as the preview is on, and not only while it shows a frame. An undo
    does not reload data that is the same in its two steps, so the present data must not differ from
    both.
    """

    def __init__(self) -> None:
        self.status = ""  # The progress or the error that the panel shows.
        self._is_due = False  # The current frame has yet to be shown.
        self._next_comparison = 0.0
        self._scene_id: int | None = None
        self._session: PreviewSession | None = None
        self._run: Run | None = None  # The simulated frames, which outlive a session.
        self.history = ""  # That of the last run which was discarded.
        self._sums: Sums | None = None  # The checksums of the inputs that they came from.
        self._may_have_changed = self._has_failed = False
        self._warning_count = 0

    def is_for(self, scene: Scene) -> bool:
        return self._scene_id == scene.session_uid

    @property
    def is_active(self) -> bool:
        return self._scene_id is not None

    @property
    def ready_frames(self) -> range:
        return self._session.frames[: self._session.ready] if self._session else range(0)

    @property
    def has_work(self) -> bool:
        return self.is_active and (self._is_due or self._may_have_changed)

    def note_edit(self) -> None:
        self._may_have_changed, self._next_comparison = True, 0.0

    def start(self, scene: Scene) -> None:
        if not self.is_for(scene):
            self.stop()
            changes.note_edit()
            self._scene_id, self._is_due = scene.session_uid, True
            with changes.quietly():
                self._set_aside(scene)

    def stop(self) -> None:
        """Restore the scene, and discard the simulated frames."""
        with changes.quietly():
            self.tear_down()
            scene_state.restore_bakes()
        self._discard_run()
        self._scene_id = self._sums = None
        self._has_failed, self.status, self.history = False, "", ""

    def tear_down(self) -> None:
        """Remove the preview's poses and scratch data from the file, but keep its frames."""
        if self._session:
            self._run, self._session = self._session.run, None
        with changes.quietly():
            scene_state.remove_scratch_data()
        self._is_due = self._may_have_changed = True

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """During the block the scene is as if the preview were off, with its bakes restored."""
        scene = self._scene()
        if changes.is_ours or scene is None:
            with changes.quietly():
                yield
            return
        with changes.quietly():
            self.tear_down()
            scene_state.restore_bakes()
            bakes.refresh(scene)
            try:
                yield
            finally:
                if is_on(scene := self._scene()):
                    self._set_aside(scene)
                else:
                    self.stop()

    def history_of(self, scene: Scene) -> str:
        """That of the frames which it shows in a scene, or "" if it shows none."""
        run = self._session.run if self._session else self._run
        return run.history if run and self.is_for(scene) else ""

    def take_run(self, scene: Scene, sums: Sums, is_whole: bool) -> "Run | None":
        """Give up the simulated frames, and return them if a bake would produce the same.

        sums: the checksums of the bake's inputs.
        is_whole: whether the bake includes all the simulated objects among those inputs.
        """
        if not (is_whole and self.is_for(scene) and sums == self._sums):
            self._discard_run()
        run, self._run = self._run, None
        return run

    def restore_poses(self) -> None:
        """Undo the preview's poses before a frame change, or they would affect the animation."""
        previewed_pose.restore_all()
        self._is_due = self._may_have_changed = True

    @joining_threads()
    def update(self, scene: Scene, seconds: float = math.inf, is_playing: bool = False) -> None:
        """Show the current frame, or work toward it for at most `seconds`."""
        self.start(scene)
        with changes.quietly():
            try:
                started = time.perf_counter()
                is_time = not (is_playing and self._session) or started > self._next_comparison
                if self._may_have_changed and is_time:
                    self._compare(scene)
                    elapsed = time.perf_counter() - started
                    self._next_comparison = started + elapsed / _MAX_COMPARISON_FRACTION
                if self._is_due and not self._has_failed:
                    self._show(scene, time.perf_counter() + seconds, is_playing)
                self._is_due &= not self._has_failed
            except BakeError as error:
                self._fail(problems.Problem.of(error))
            except ReferenceError:  # An object was deleted, or scratch data was purged.
                self.tear_down()
                self._discard_run()
            except BaseException:
                self._fail(problems.Problem("It failed. The console says why"))
                raise

    def _compare(self, scene: Scene) -> None:
        """Discard the simulated frames if any input has changed."""
        if bpy.context.mode.startswith("EDIT"):
            self.tear_down()
            self._is_due, self.status = False, "Paused in Edit Mode"
        elif (sums := Inputs(scene, trusts_updates=True).motion_sums()) != self._sums:
            self.tear_down()
            self._discard_run()
            self._sums, self._has_failed = sums, False
        elif self._session is None:
            self._is_due = True
        self._may_have_changed = False

    def _show(self, scene: Scene, deadline: float, is_playing: bool) -> None:
        previewed_pose.restore_all()
        home = (scene.frame_current, scene.frame_subframe)
        if self._session is None:
            from .session import PreviewSession

            scene_state.suspend_bakes(scene)
            self._session = PreviewSession(scene, self._run, not bpy.app.background, self.history)
            self._warning_count = -1
        session = self._session
        index, ready = session.index_for(home[0]), session.ready
        session.hide()
        if index is not None and ready <= index:
            # Playback waits for its next frame, as it does for Blender's own physics.
            is_next = is_playing and index == ready > 0
            try:
                is_done = self._work(session.steps_to(index), math.inf if is_next else deadline)
            finally:
                session.return_to_frame(*home)
            if not ready:
                scene.frame_set(home[0], subframe=home[1])  # Evaluate the new scratch objects.
            if len(session.warnings) != self._warning_count:
                problems.publish(session.warnings)
                self._warning_count = len(session.warnings)
            if not is_done:
                return
        if index is not None and index < session.ready:
            session.show(home[0], index)
        self._is_due, self.status = False, ""

    def _work(self, steps: Iterator[Progress], deadline: float) -> bool:
        """Run the steps until the deadline, and return whether they finished."""
        for progress in steps:
            if time.perf_counter() > deadline:
                self.status = str(progress)
                return False
        return True

    def _fail(self, problem: problems.Problem) -> None:
        # An error after some frames is not retried until an input changes. An earlier one is cheap
        # to retry.
        self._has_failed = bool(self.ready_frames)
        self.tear_down()
        self._discard_run()
        self.status = problem
        self._is_due = self._may_have_changed = False
        problems.publish([problem])

    def _discard_run(self) -> None:
        if self._run:
            self._run.close()
            self.history = self._run.history
        self._run = None

    def _set_aside(self, scene: Scene) -> None:
        try:
            bakes.check_can_change(obj for obj in scene.objects if obj.mode != "EDIT")
            scene_state.suspend_bakes(scene)
        except BakeError as error:
            self.status = str(error)

    def _scene(self) -> Scene | None:
        return next((scene for scene in bpy.data.scenes if self.is_for(scene)), None)


preview = Preview()
