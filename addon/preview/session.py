"""The preview's pipeline: a bake that pauses after each frame, and shows it without writing."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack

from ...core.model.tracks import Frame, Track
from ...core.steps import Progress, run_to_end
from ...core.world.history import History
from ...core.world.run import Run
from ...core.world.simulation import PAUSE, step_count
from ..bake.pipeline import Pipeline
from ..blender import tags
from ..blender.evaluator import Evaluator, needs_own_scene
from ..blender.transaction import Transaction
from ..blender.types import Scene
from ..blender.work import compiling
from ..kinds import DESCRIPTORS
from ..read.context import BakeContext
from ..read.source import BlenderSource
from ..write import bakes, previewed_pose
from ..write.base import Display
from ..write.followers import PoseBake
from ..write.layer import layers_of


class PreviewSession:
    """The readers and displays of one preview, valid until the scene is edited, saved or undone.

    The bakes must be muted first. `scene_state.remove_scratch_data` removes all that it creates.
    """

    def __init__(self, scene: Scene, run: Run | None, in_window: bool, history: str) -> None:
        """`run` holds the frames of an earlier session, if the inputs have not changed since.

        history: that of an earlier run. Its frames are kept up to the first that has changed.
        """
        self.run, self.warnings = run, list[str]()
        self.ready = 0  # The number of frames that have been simulated.
        self._context = context = BakeContext(scene, self.warnings)
        context.is_preview, context.in_window, self.frames = True, in_window, context.frames
        self._tracks: dict[str, list[Track]] = defaultdict(list)
        self._evaluators: list[Evaluator] = []
        self._displays: dict[str, tuple[Display, Evaluator]] = {}
        self._pipeline = Pipeline(context, bakes.with_sources(scene.objects))
        self._pipeline.history = self._history = History(history)
        self._steps = self._simulate()

    def hide(self) -> None:
        for display, _ in self._displays.values():
            display.hide()

    def steps_to(self, index: int) -> Iterator[Progress]:
        """Simulate until the frame with this index is ready."""
        for progress in self._steps:
            if self.ready > index:
                return
            yield progress

    def return_to_frame(self, frame: int, subframe: float) -> None:
        """Call this after simulating, which reads ahead and leaves later values in the scene."""
        for evaluator in self._evaluators:
            evaluator.restore_frame(frame, subframe)

    def index_for(self, frame: int) -> int | None:
        """The index of the simulated frame to show on a scene frame, or None if there is none.

        Outside the range it is the nearest frame, provided that some body holds its pose there.
        """
        index = min(max(frame - self.frames[0], 0), len(self.frames) - 1)
        return index if self._names_shown_on(frame) else None

    def _names_shown_on(self, frame: int) -> list[str]:
        readers = (reader for stage in self._pipeline.stages for reader in stage.bodies)
        is_before = frame < self.frames[0]
        return [each.name for each in readers if frame in self.frames or each.holds(is_before)]

    def show(self, frame: int, index: int) -> None:
        for evaluator in {each for shown, each in self._displays.values() if shown.needs_evaluator}:
            evaluator.go_to(self.frames[index])
        for name in self._names_shown_on(frame):
            tracks, writer = self._tracks[name], self._pipeline.writers[name]
            for posing in writer.posings(index, tracks[index]):
                previewed_pose.show(posing)
            if name in self._displays:
                self._displays[name][0].show(tracks, index)

    def _simulate(self) -> Generator[Progress, None, None]:
        yield from compiling()
        pipeline = self._pipeline
        with Transaction() as trial, ExitStack() as cleanup:
            # This must not yield, since the artist could delete an object that is half read.
            source, scene = run_to_end(pipeline.open(trial, cleanup))
            self._evaluators = source.evaluators
            self._mark_as_scratch()
            trial.commit(lambda: None)
            cleanup.pop_all()
        self.run = self.run or Run(scene, pipeline.simulator, self._history.name)
        done, count = 0, step_count(scene)
        frames: Iterable[Frame] = self.run.frames(source)
        # Blender's own physics needs its frames in order, so simulate them all at once.
        if needs_own_scene(self._context.scene):
            frames = list(frames)
        for frame in frames:
            done += frame is not PAUSE
            pipeline.add(frame)
            for name, track in frame.tracks.items():
                self._tracks[name].append(track)
            if frame.number == 0:
                self._add_displays(source)
            self.ready += frame.number >= 0
            yield Progress("Simulating", min(done / count, 1.0), None)

    def _mark_as_scratch(self) -> None:
        """Tag the data that the pipeline has made, so that it can be found and removed later."""
        for made in (each for evaluator in self._evaluators for each in evaluator.made):
            tags.mark_scratch(made)
            if made.id_type == "SCENE":
                made.name = f".{made.name}"  # Menus hide names that start with a dot.
        for obj in self._context.scene.objects if self._context.loops else ():
            for layer in layers_of(obj, PoseBake):
                if not layer.muted:
                    tags.mark_scratch(layer.action)

    def _add_displays(self, source: BlenderSource) -> None:
        for stage, evaluator in zip(self._pipeline.stages, self._evaluators, strict=True):
            for reader in stage.bodies:
                if make := DESCRIPTORS[reader.kind].classes().display:
                    writer = self._pipeline.writers[reader.name]
                    display = source.displays.get(reader.name) or make(reader, writer, evaluator)
                    self._displays[reader.name] = (display, evaluator)
