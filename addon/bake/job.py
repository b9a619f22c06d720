"""A bake, as work that a window can watch and cancel."""

import time
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING

from ...core.errors import BakeError
from ...core.steps import Progress
from ..blender.evaluator import needs_own_scene
from ..blender.types import Object, Scene
from ..blender.work import Work, compiling, importing, timed
from ..read.context import BakeContext
from ..write import bakes, ledger
from ..write.last_bakes import catch_up
from . import staleness
from .inputs import Inputs, Sums

if TYPE_CHECKING:
    from ...core.world.run import Run
    from .pipeline import Simulator


class Job(Work):
    def __init__(
        self,
        scene: Scene,
        objects: Sequence[Object],
        in_window: bool = False,
        blend_path: str = "",
        only_due: bool = False,
        simulator: "Simulator | None" = None,
        hand_over: Callable[[Scene, Sums, bool], "Run | None"] = lambda *_: None,
    ) -> None:
        """blend_path: where the file will be saved, if not where it is.

        only_due: skip what is up to date. simulator: in place of the core's plain one.
        hand_over: gives the frames that the preview has simulated already, if they still hold.
        """
        super().__init__(self._run(scene, objects, only_due))
        self._in_window, self._blend_path, self._simulator = in_window, blend_path, simulator
        self._hand_over = hand_over

    def _run(
        self, scene: Scene, objects: Sequence[Object], only_due: bool
    ) -> Generator[Progress, None, None]:
        started = time.perf_counter()
        yield from importing("core.world.simulation")
        from .pipeline import Pipeline  # It brings in numba.

        catch_up(objects, scene)
        if only_due:
            bakes.check_can_change(scene.objects)
            if not (objects := staleness.due_in(scene, list(objects))):
                self.summary = "All bakes are up to date"
                return
        context = BakeContext(scene, self.warnings)
        context.blend_path = self._blend_path or context.blend_path
        context.is_measured = self._simulator is not None
        pipeline = Pipeline(context, objects, self._simulator)
        yield from compiling()
        begun, inputs = time.perf_counter(), Inputs(scene, pipeline.objects)
        baked = sorted(inputs.simulated.keys() & {obj.name_full for obj in pipeline.objects})
        # What Blender's own physics reads is not among the inputs.
        is_whole = baked == sorted(inputs.simulated) and not needs_own_scene(scene)
        run = self._hand_over(scene, inputs.of_motion(), is_whole)
        try:
            yield from timed("Baking", pipeline.run(self._in_window, run))
        except MemoryError:
            remedy = "Bake fewer frames or objects"
            raise BakeError(scene.name, "the bake ran out of memory", remedy) from None
        if pipeline.messages:  # What was kept is now among the artist's data.
            self.warnings += pipeline.messages
            inputs = Inputs(scene, pipeline.objects)
        ledger.record(scene, baked, time.perf_counter() - begun, inputs.sums)
        if scene.physbake.preview:
            scene.physbake.preview = False
        self.summary = f"Baked {pipeline.describe()} in {time.perf_counter() - started:.2f} s"
