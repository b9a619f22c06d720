"""The simulation, as a generator of frames."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

from ..arrays import Array
from ..model.scene import Scene
from ..model.source import SampleSource, Source, Span
from ..model.tracks import Frame, Note, Tracks
from ..settings.timing import NEVER
from ..solvers.attachment.system import AttachmentSystem
from ..solvers.base import Solver, Stateful, StepContext
from .coupling import Coupling
from .cuts import before_cuts
from .cycle import Cycle
from .kinds import ATTACHMENTS_ORDER, KINDS
from .loops import Laps
from .one_offs import fluid_notes, frozen, one_offs, without
from .window import Window

PAUSE = Frame(-1, {})  # It only hands control back to the caller, and counts as no progress.
_LOOP_PROGRESS = Frame(-2, {})  # It counts as one step of the laps that lead to a loop.
_EXPECTED_LAPS = 6  # The laps that a progress bar allows for, since the true number is not known.

Frames = Generator[Frame, None, None]
StageResult = tuple[Tracks, tuple[Note, ...], Array]  # Its tracks, new notes and sweeps on a frame.
Simulator = Callable[[Scene, Source], Frames]  # `simulate`, or something that stands for it.


class Stepper(Protocol):
    """`StageSolvers`, or something that stands for them."""

    def launch(self, span: Span) -> None: ...
    def step(self, span: Span) -> None: ...
    def result(self) -> StageResult: ...


MakeSolvers = Callable[[Scene, int], Stepper]  # It takes the index of a stage.


def simulate(scene: Scene, source: Source, solvers: MakeSolvers | None = None) -> Frames:
    """Yield every frame in order, after the steps of the pre-roll. Stop iterating to cancel.

    A cubic needs the frame after the one that it leads to, so each stage runs a little ahead
    of the next, and hands its frames on as they come.

    solvers: builds each stage's solvers, in place of `StageSolvers`.
    """
    frames: Frames = (Frame(number, {}) for number in range(scene.frame_count))
    run = _loop_stage if _is_loop(scene) else _run_stage
    for stage in range(len(scene.stages)):
        frames = run(scene, stage, source, frames, solvers or StageSolvers)
    return frames


def preroll_steps(scene: Scene) -> int:
    """How many steps each stage takes before the first frame."""
    return math.ceil(scene.preroll / max(scene.frame_time, 1.0 / 60.0))


def step_count(scene: Scene) -> int:
    """How many frames `simulate` yields, pauses apart."""
    laps = _EXPECTED_LAPS * scene.frame_count if _is_loop(scene) else 0
    return len(scene.stages) * (preroll_steps(scene) + laps) + scene.frame_count


def _is_loop(scene: Scene) -> bool:
    return scene.loop and scene.frame_count > 1


def _loop_stage(
    scene: Scene, index: int, source: Source, earlier: Frames, solvers: MakeSolvers
) -> Frames:
    """Like `_run_stage`, but repeat the animation until the result loops, and yield that loop.

    The whole cycle is read first, so the source is still asked for each frame only once. Bodies
    that cannot loop play once, as one_offs.py finds.
    """
    frames, samples, stage = [], [], scene.stages[index]
    if len(once := fluid_notes(stage)) == len(stage.bodies):
        for frame in _run_stage(scene, index, source, earlier, solvers):
            yield _with_last_notes(scene, frame, once.values())
        return
    for frame in earlier:
        if frame.number >= 0:
            frames.append(frame)
            samples.append(source.read(index, frame.number, frame.tracks))
        yield PAUSE if frame.number >= 0 else frame
    fluids = {*once, *(each.name for each in stage.colliders if not each.can_loop)}
    cycle = Cycle(frozen(samples, fluids))
    colliders = {each.name for each in stage.colliders} & {*fluids, *cycle.unclosed}
    played: Iterable[Frame] = _run_stage(scene, index, SampleSource(samples), iter(frames), solvers)
    if once or colliders:
        results = []
        for frame in played:
            results += [frame] * (frame.number >= 0)
            yield PAUSE
        once = one_offs(stage, colliders, samples, [frame.tracks for frame in results])
        played, stage = results, without(stage, once)
        dropped = (
            each.name for each in set(scene.stages[index].attachments) - {*stage.attachments}
        )
        cycle = Cycle(frozen(samples, {*colliders, *once, *dropped}))
    warning = cycle.why_not_looping(stage, scene.gravity) if stage.bodies else None
    if warning or not stage.bodies:
        warnings = [*once.values(), *filter(None, [warning])]
        yield from (_with_last_notes(scene, frame, warnings) for frame in played)
        return
    if once or colliders:
        looped = {body.name for body in stage.bodies}
        frames = [
            frame._replace(notes=tuple(each for each in frame.notes if each.body not in looped))
            for frame in (_with_last_notes(scene, frame, once.values()) for frame in played)
        ]
        # A stage has one set of checkpoints, which the first run has taken.
        scene, solvers = replace(scene, stages=(stage,) * (index + 1)), StageSolvers
    yield from _looped(scene, index, cycle, frames, solvers)


def _with_last_notes(scene: Scene, frame: Frame, notes: Iterable[Note]) -> Frame:
    is_last = frame.number == scene.frame_count - 1
    return frame._replace(notes=(*frame.notes, *notes)) if is_last else frame


def _looped(
    scene: Scene, index: int, cycle: Cycle, frames: list[Frame], solvers: MakeSolvers
) -> Frames:
    """Run lap after lap of a stage, and add its loop to the frames."""
    laps = Laps(cycle, scene.stages[index].bodies, scene.frame_time)
    notes: dict[int, list[Note]] = defaultdict(list)
    endless, steps = replace(scene, frame_count=NEVER), _EXPECTED_LAPS * scene.frame_count
    blanks = (Frame(number, {}) for number in range(NEVER))
    for frame in _run_stage(endless, index, cycle, blanks, solvers):
        if frame.number < 0:
            yield frame
            continue
        notes[frame.number % cycle.length] += frame.notes
        if laps.add(frame.tracks):
            break
        yield _LOOP_PROGRESS if frame.number < steps else PAUSE
    yield from [_LOOP_PROGRESS] * (steps - frame.number)
    notes[cycle.length] += laps.notes()
    for frame, tracks in zip(frames, laps.loop(), strict=True):
        yield Frame(frame.number, frame.tracks | tracks, (*frame.notes, *notes[frame.number]))


def _run_stage(
    scene: Scene, index: int, source: Source, earlier: Iterator[Frame], solvers: MakeSolvers
) -> Frames:
    """Add the results of the stage with this index to the frames of the `earlier` stages."""
    stage = solvers(scene, index)
    window = Window(scene.frame_count, scene.frame_time, scene.stages[index])
    waiting: deque[Frame] = deque()  # The frames that have been read, but not yet solved.

    def finish(frame: Frame) -> Frame:
        tracks, notes, sweeps = stage.result()
        notes = frame.notes + notes
        return Frame(frame.number, frame.tracks | tracks, notes, (*frame.sweeps, sweeps))

    for frame in earlier:
        if frame.number < 0:
            yield frame
            continue
        waiting.append(frame)
        for span in window.push(source.read(index, frame.number, frame.tracks)):
            if waiting[0].number == 0:
                first = before_cuts(span)
                for number, still in _preroll(scene, first):
                    if number == -preroll_steps(scene):
                        stage.launch(still)
                    stage.step(still)
                    yield Frame(number, {})
                stage.launch(first)
                yield finish(waiting.popleft())
            if waiting:
                stage.step(span)
                yield finish(waiting.popleft())


def _preroll(scene: Scene, first: Span) -> Iterator[tuple[int, Span]]:
    """The pre-roll's steps, with their negative numbers. Each holds the first pose still."""
    steps = preroll_steps(scene)
    for number in range(-steps, 0):
        duration = scene.preroll / steps
        yield number, first.frozen(number * duration, duration)


class StageSolvers:
    """The solvers of one stage, and the world of the systems that they share."""

    def __init__(self, scene: Scene, index: int) -> None:
        stage = scene.stages[index]
        self._context = StepContext(scene, stage)
        self._solvers: dict[str, Solver] = {}
        # A system takes its place in the world when the first solver asks for it.
        for body in sorted(stage.bodies, key=lambda body: KINDS[body.kind].world_order):
            if stage.attachments and KINDS[body.kind].world_order > ATTACHMENTS_ORDER:
                self._context.shared(AttachmentSystem)
            self._solvers[body.name] = KINDS[body.kind].solver_class()(body, self._context)
        if stage.attachments:
            self._context.shared(AttachmentSystem)
        systems = list(self._context.systems.values())
        is_alone = sum(len(each.bodies) for each in scene.stages) == 1 and not scene.is_partial
        self._coupling = Coupling(systems, self._context, is_alone)
        self._stateful: list[Stateful] = [*self._solvers.values(), *systems, self._coupling]

    def launch(self, span: Span) -> None:
        self._context.move(span)
        for solver in self._solvers.values():
            solver.launch(span)
        self._coupling.launch(span)

    def step(self, span: Span) -> None:
        self._context.move(span)
        if self._context.has_new_settings():
            for each in self._solvers.values():
                each.tune(span.start)
            self._coupling.tune(span.start)
        for solver in self._solvers.values():
            solver.step(span)
        self._coupling.step(span)

    def skip(self, span: Span) -> None:
        """In place of a step whose result a snapshot will bring."""
        self._context.move(span)

    def tracks(self) -> Tracks:
        return {name: solver.track() for name, solver in self._solvers.items()}

    def result(self) -> StageResult:
        """The current tracks, and the notes that have arisen since the last call."""
        tracks = self.tracks()
        notes, self._context.notes = self._context.notes, []
        return tracks, tuple(notes), self._coupling.body_sweeps

    def snapshot(self) -> Any:
        return [each.snapshot() for each in self._stateful], tuple(self._context.notes)

    def restore(self, snapshot: Any) -> None:
        states, notes = snapshot
        self._context.notes = list(notes)
        self._context.forget_settings()
        for each, state in zip(self._stateful, states, strict=True):
            each.restore(state)
