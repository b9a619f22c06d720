"""The Grab operator, which drags simulated objects with the mouse, or along a line in a script."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import FloatProperty, FloatVectorProperty
from bpy_extras import view3d_utils

from ..addon.blender.types import Context, Event
from ..addon.blender.work import compiling
from ..addon.preview.live import preview
from ..addon.write import bakes
from ..core.arrays import Array
from ..core.errors import BakeError
from ..core.threads import joining_threads
from .base import Operator, chosen_objects, with_properties
from .running import NAVIGATION

if TYPE_CHECKING:
    from ..addon.preview.grab import Grab

_HELP = "physbake: drag with the left button. Enter keeps this as the start, and Esc cancels"


@with_properties(
    start=FloatVectorProperty(
        name="Start", description="Where to take hold", subtype="TRANSLATION"
    ),
    end=FloatVectorProperty(name="End", description="Where to drag it", subtype="TRANSLATION"),
    seconds=FloatProperty(
        name="Seconds",
        description="How long the drag takes. It is then held there for as long again",
        default=1.0,
        min=0.1,
        max=600.0,
    ),
)
class PHYSBAKE_OT_grab(Operator):
    """Drag the selected cloth, soft bodies, ropes and ragdolls, and keep that as their start"""

    bl_idname = "physbake.grab"
    bl_label = "Grab"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        start, end = np.array(self.start), np.array(self.end)
        with _grabbing(context) as grab:
            if (place := grab.hold(start, np.zeros(3))) is None:
                cause = "nothing that is selected is near the place to take hold"
                raise BakeError(context.scene.name, cause, "Give a place on it as the start")
            count = max(round(self.seconds / grab.frame_time), 1)
            for index in range(2 * count):
                grab.drag(place + min((index + 1) / count, 1.0) * (end - start))
                grab.step()

    def invoke(self, context: Context, event: Event) -> set[str]:
        if bpy.app.background:
            return self.execute(context)
        if not (context.area and context.area.type == "VIEW_3D"):
            cause = "Grab needs a 3D viewport"
            return self.refuse(BakeError(context.scene.name, cause, "Press it in the sidebar"))
        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        try:
            with ExitStack() as cleanup, joining_threads():
                previewed = preview.history_of(context.scene)
                cleanup.enter_context(preview.suspended())
                self._grab = cleanup.enter_context(_grabbing(context, previewed))
                self._cleanup = cleanup.pop_all()
        except BakeError as error:
            return self.refuse(error)
        manager = context.window_manager
        self._place: Array | None = None  # Where the hand has taken hold.
        self._region = next(each for each in context.area.regions if each.type == "WINDOW")
        period = context.scene.render.fps_base / context.scene.render.fps
        timer = manager.event_timer_add(period, window=context.window)
        self._cleanup.callback(manager.event_timer_remove, timer)
        self._cleanup.callback(context.workspace.status_text_set, None)
        context.workspace.status_text_set(_HELP)
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        if event.type in {"ESC", "RIGHTMOUSE"} and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        if event.type in {"RET", "NUMPAD_ENTER"} and event.value == "PRESS":
            self._cleanup.close()
            return {"FINISHED"}
        try:
            self._react(event)
        except Exception as error:
            self.cancel(context)
            if not isinstance(error, BakeError):
                raise
            return self.refuse(error)
        context.view_layer.update()  # Otherwise the preview would take this for an edit.
        return {"PASS_THROUGH"} if event.type.startswith(NAVIGATION) else {"RUNNING_MODAL"}

    @joining_threads()
    def _react(self, event: Event) -> None:
        region, grab = self._region, self._grab
        view = (region, region.data, (event.mouse_x - region.x, event.mouse_y - region.y))
        if event.type == "TIMER":
            grab.step()
            grab.show()
        elif event.type == "LEFTMOUSE" and event.value == "PRESS":
            origin = view3d_utils.region_2d_to_origin_3d(*view)
            direction = view3d_utils.region_2d_to_vector_3d(*view)
            self._place = grab.hold(np.array(origin), np.array(direction))
            grab.show()
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            self._place = None
            grab.let_go()
        elif event.type == "MOUSEMOVE" and self._place is not None:
            grab.drag(np.array(view3d_utils.region_2d_to_location_3d(*view, self._place)))

    def cancel(self, context: Context) -> None:
        """Blender calls this too, before it closes the window or loads a file."""
        self._cleanup.__exit__(_CancelledError, _CancelledError(), None)


class _CancelledError(Exception):
    pass


@contextmanager
def _grabbing(context: Context, previewed: str = "") -> Iterator["Grab"]:
    """It keeps the result, unless the block raises. previewed: the preview's history, if any."""
    from ..addon.bake.start_state import StartStateJob
    from ..addon.preview.grab import Grab, grabbable
    from ..addon.read.context import BakeContext

    scene, home = context.scene, context.scene.frame_current
    objects, first = grabbable(scene, chosen_objects(context)), BakeContext(scene, []).frames[0]
    grab = Grab(scene, objects)
    try:
        # What the preview or a bake shows on a later frame is what the artist means to drag.
        if home > first and (previewed or any(map(bakes.bakes_of, objects))):
            for _ in StartStateJob(scene, objects, False, previewed):
                pass
        scene.frame_set(first)
        for _ in compiling():
            pass
        grab.begin()
        yield grab
        grab.keep()
    except BaseException:
        grab.cancel()
        scene.frame_set(home)
        raise
    finally:
        bakes.refresh(scene)


CLASSES = (PHYSBAKE_OT_grab,)
