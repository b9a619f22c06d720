"""The job behind the Bake button. It runs a pipeline in short steps that a window can cancel."""

import time
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING

import bpy

from ...core.errors import BakeError
from ...core.remote import host
from ...core.steps import Progress
from ..blender.evaluator import needs_own_scene
from ..blender.types import Object, Scene
from ..blender.work import SteppedJob, compiling, timed
from ..read.context import BakeContext
from ..write import bakes, ledger
from ..write.last_bakes import sync_with_edits
from .inputs import Inputs, Sums

if TYPE_CHECKING:
    from ...core.world.run import Run
    from ...core.world.simulation import Simulator
    from .update import Update


class BakeJob(SteppedJob):
    def __init__(
        self,
        scene: Scene,
        objects: Sequence[Object],
        in_window: bool = False,
        blend_path: str = "",
        only_due: bool = False,
        simulator: "Simulator | None" = None,
        take_run: Callable[[Scene, Sums, bool], "Run | None"] = lambda *_: None,
        from_frame: int | None = None,
    ) -> None:
        """Prepare a bake of `objects`. Nothing runs until the job is iterated.

        blend_path: where the file will be saved, if that is not its present path.
        only_due: skip the objects whose bakes are up to date.
        simulator: a replacement for the core's `simulate`.
        take_run: returns the frames that the preview has simulated, if they are still valid.
        from_frame: keep the frames of the last bake that come before this one.
        """
        super().__init__(self._run(scene, objects, only_due))
        self._in_window, self._blend_path, self._simulator = in_window, blend_path, simulator
        self._take_run, self._from_frame = take_run, from_frame

    def _run(
        self, scene: Scene, objects: Sequence[Object], only_due: bool
    ) -> Generator[Progress, None, None]:
        started = time.perf_counter()
        if self._in_window:
            host.warm_up()
        from .update import OutOfGroupError, Update

        sync_with_edits(objects, scene)
        update = None
        if only_due:
            bakes.check_can_change(scene.objects)
            update = Update(scene, objects)
        entry, what = None, ""
        while not entry and (update is None or update.objects):
            try:
                entry, what = yield from self._bake(scene, objects, update)
            except OutOfGroupError:
                self.warnings.clear()
        if entry := update.entry(entry) if update else entry:
            ledger.record(scene, entry)
        if not what:
            self.summary = "All bakes are up to date"
            return
        if scene.physbake.preview:
            scene.physbake.preview = False
        self.summary = f"Baked {what} in {time.perf_counter() - started:.2f} s"

    def _bake(
        self, scene: Scene, objects: Sequence[Object], update: "Update | None"
    ) -> Generator[Progress, None, tuple[ledger.LedgerEntry, str]]:
        """Bake the objects, or those of an Update. Returns the ledger's entry and a description."""
        from ...core.world.history import History
        from .pipeline import Pipeline
        from .update import records_of

        context = BakeContext(scene, self.warnings)
        context.subdivide()
        context.blend_path = self._blend_path or context.blend_path
        context.in_window = self._in_window
        context.is_measured = self._simulator is not None
        context.absent = update.absent if update else set()
        pipeline = Pipeline(context, update.objects if update else objects, self._simulator)
        if update and context.absent:
            update.check_order(pipeline.stages)
            pipeline.watch_extents = update.check_extents
        yield from compiling()
        begun, inputs = time.perf_counter(), Inputs(scene, pipeline.objects)
        baked = sorted(inputs.simulated.keys() & {obj.name_full for obj in pipeline.objects})
        # The preview's frames are valid only for a bake of all that it simulated. They are never
        # used with Blender's own physics, whose inputs have no checksums.
        is_whole = baked == sorted(inputs.simulated) and not needs_own_scene(scene)
        kept = self._kept_count(context)
        run = self._take_run(
            scene, inputs.motion_sums(), is_whole and not kept and context.samples == 1
        )
        last = ledger.latest_of(scene, pipeline.objects) if kept or update else None
        pipeline.history = history = History(last.history if last else "", kept)
        try:
            yield from timed("Baking", pipeline.run(run))
        except MemoryError:
            remedy = "Bake fewer frames or objects"
            raise BakeError(scene.name, "the bake ran out of memory", remedy) from None
        finally:
            if run:
                run.close()
        if pipeline.messages:  # Edited parts of the old bake were kept, and now count as inputs.
            self.warnings += pipeline.messages
            inputs = Inputs(scene, pipeline.objects)
        seconds, version = time.perf_counter() - begun, list(bpy.app.version[:2])
        bodies = records_of(pipeline.stages, pipeline.extents)
        entry = ledger.LedgerEntry(
            baked,
            baked,
            seconds,
            version,
            inputs.sums,
            bodies,
            run.history if run else history.name,
        )
        return entry, pipeline.describe()

    def _kept_count(self, context: BakeContext) -> int | None:
        if self._from_frame is None or self._from_frame <= context.scene_frame(context.frames[0]):
            return None
        last_kept = context.samples * (self._from_frame - 1)
        return min(last_kept - context.frames[0] + 1, len(context.frames))
