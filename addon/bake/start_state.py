"""The job behind Set Start State. It takes the present frame from the solvers' history."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing

from ...core.errors import BakeError
from ...core.model.source import Sample, Source
from ...core.model.tracks import Tracks
from ...core.steps import Progress, Steps
from ...core.world.history import History
from ..blender.settings import is_simulated
from ..blender.transaction import Transaction
from ..blender.types import Object, Scene
from ..blender.work import SteppedJob, compiling, timed
from ..read.base import Moment
from ..read.context import BakeContext
from ..read.start_state import store_start
from ..write import bakes, ledger
from ..write.last_bakes import sync_with_edits
from .inputs import Inputs
from .pipeline import Pipeline


def check_can_store(objects: Iterable[Object]) -> None:
    for obj in (each for each in objects if each.library or each.override_library):
        raise BakeError(obj.name, "it is linked from another file", "Make it local first")


class StartStateJob(SteppedJob):
    def __init__(
        self, scene: Scene, selected: Sequence[Object], in_window: bool, previewed: str
    ) -> None:
        """previewed: the history of the preview, if that is what the scene shows."""
        self._in_window, self._previewed = in_window, previewed
        super().__init__(self._run(scene, selected))

    def _run(self, scene: Scene, selected: Sequence[Object]) -> Generator[Progress, None, None]:
        if not (chosen := set(filter(is_simulated, bakes.with_sources(selected)))):
            raise BakeError(scene.name, "nothing that is simulated is selected", "Select it first")
        check_can_store(chosen)
        objects = bakes.with_sources(scene.objects)
        sync_with_edits(objects, scene)
        last = None if self._previewed else ledger.latest_of(scene, chosen)
        if last:
            objects = [obj for obj in objects if obj.name_full in last.baked or obj in chosen]
        is_outdated = bool(last and Inputs(scene, objects).changed_since(last.sums))
        context = BakeContext(scene, [])
        context.is_preview, context.in_window = True, self._in_window
        if not self._previewed:
            context.subdivide()
        index = context.samples * scene.frame_current - context.frames[0]
        index = min(max(index, 0), len(context.frames) - 1)
        pipeline = Pipeline(context, objects)
        earlier = last.history if last else self._previewed
        pipeline.history = History(earlier, None if self._previewed else index + 1)
        yield from compiling()
        try:
            yield from timed("Simulating", self._store(pipeline, chosen, index, is_outdated))
        finally:
            bakes.refresh(scene)

    def _store(
        self, pipeline: Pipeline, chosen: set[Object], index: int, is_outdated: bool
    ) -> Steps[None]:
        with Transaction() as trial, ExitStack() as cleanup:
            bakes.set_aside(bakes.bakes_on(pipeline.objects), trial)
            source, scene = yield from pipeline.open(trial, cleanup)
            samples = _Samples(source, index)
            frames = cleanup.enter_context(closing(pipeline.simulator(scene, samples)))
            if is_outdated and not (pipeline.history and pipeline.history.indices):
                name = min(obj.name for obj in chosen)
                raise BakeError(
                    name, "the bake that it shows is out of date", "Bake it again first"
                )
            for frame in frames:
                if frame.number == index:
                    break
                yield max(frame.number, 0) / (index + 1)
            found = {
                (obj, reader.kind): values
                for number, stage in enumerate(pipeline.stages)
                for reader, body in zip(stage.bodies, scene.stages[number].bodies, strict=True)
                if not chosen.isdisjoint(reader.objects)
                for obj, values in reader.start_states(
                    body, samples.moment(number, frame.tracks[body.name], frame.tracks)
                ).items()
                if obj in chosen
            }
        for obj in sorted(chosen - {obj for obj, _ in found}, key=lambda each: each.name):
            cause, remedy = "cannot keep a start state", "Use Pre-roll to settle it"
            if not found:
                raise BakeError(obj.name, f"it {cause}", remedy)
            self.warnings.append(f'"{obj.name}" {cause}. {remedy}')
        for (obj, kind), values in found.items():
            store_start(obj, kind, values)
        self.summary = f"Set the start state of {len(found)} object{'s' * (len(found) != 1)}"


class _Samples:
    """A source that keeps each stage's samples of the first frame and of one other."""

    def __init__(self, source: Source, index: int) -> None:
        self._source, self._index = source, index
        self._kept: dict[tuple[int, int], Sample] = {}

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        sample = self._source.read(stage, frame, earlier)
        if frame in (0, self._index):
            self._kept[stage, frame] = sample
        return sample

    def moment(self, stage: int, track: object, tracks: Tracks) -> Moment:
        return Moment(track, tracks, self._kept[stage, self._index], self._kept[stage, 0])
