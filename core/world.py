"""The simulation, as a generator of frames."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .kinds import KINDS
from .scene import Scene
from .solvers.base import Solver, Surroundings
from .source import Source, Span, Window
from .threads import in_background
from .tracks import Frame, Note, Tracks

PAUSE = Frame(-1, {})


def simulate(scene: Scene, source: Source, pauses: bool = False) -> Iterator[Frame]:
    """Yield every frame in order, after the steps of the pre-roll. Stop iterating to cancel.

    A cubic needs the frame after the one that it leads to, so each stage runs a little ahead
    of the next, and hands its frames on as they come.

    pauses: take slow steps on another thread, and yield PAUSE while waiting for them.
    """
    frames: Iterator[Frame] = (Frame(number, {}) for number in range(scene.frame_count))
    for stage in range(len(scene.stages)):
        frames = _run_stage(scene, stage, source, frames, pauses)
    return frames


def preroll_steps(scene: Scene) -> int:
    """How many steps each stage takes before the first frame."""
    return math.ceil(scene.preroll / max(scene.frame_time, 1.0 / 60.0))


def _run_stage(
    scene: Scene, index: int, source: Source, earlier: Iterator[Frame], pauses: bool
) -> Iterator[Frame]:
    stage = StageSolvers(scene, index)
    window = Window(scene.frame_count, scene.frame_time)
    waiting: deque[Frame] = deque()

    def run(action: Callable[[Span], None], span: Span) -> Iterator[Frame]:
        if pauses and any(KINDS[body.kind].is_slow for body in scene.stages[index].bodies):
            yield from (PAUSE for _ in in_background(partial(action, span)))
        else:
            action(span)

    def finish(frame: Frame) -> Frame:
        return Frame(frame.number, frame.tracks | stage.tracks(), frame.notes + stage.notes())

    for frame in earlier:
        if frame.number < 0:
            yield frame
            continue
        waiting.append(frame)
        for span in window.push(source.read(index, frame.number, frame.tracks)):
            if waiting[0].number == 0:
                for number, still in _preroll(scene, span):
                    if number == -preroll_steps(scene):
                        yield from run(stage.launch, still)
                    yield from run(stage.step, still)
                    yield Frame(number, {})
                yield from run(stage.launch, span)
                yield finish(waiting.popleft())
            if waiting:
                yield from run(stage.step, span)
                yield finish(waiting.popleft())


def _preroll(scene: Scene, first: Span) -> Iterator[tuple[int, Span]]:
    steps = preroll_steps(scene)
    for number in range(-steps, 0):
        duration = scene.preroll / steps
        yield number, first.held(number * duration, duration)


class StageSolvers:
    def __init__(self, scene: Scene, index: int) -> None:
        stage = scene.stages[index]
        self._surroundings = Surroundings(scene, stage)
        self._solvers: dict[str, Solver] = {
            body.name: KINDS[body.kind].solver_class()(body, self._surroundings)
            for body in sorted(stage.bodies, key=lambda body: KINDS[body.kind].turn)
        }
        self._steppers = [*self._solvers.values(), *self._surroundings.steppers.values()]

    def launch(self, span: Span) -> None:
        self._surroundings.move(span)
        for stepper in self._steppers:
            stepper.launch(span)

    def step(self, span: Span) -> None:
        self._surroundings.move(span)
        for stepper in self._steppers:
            stepper.step(span)

    def tracks(self) -> Tracks:
        return {name: solver.track() for name, solver in self._solvers.items()}

    def notes(self) -> tuple[Note, ...]:
        """Those that are new."""
        notes, self._surroundings.notes = self._surroundings.notes, []
        return tuple(notes)

    def snapshot(self) -> list[Any]:
        return [stepper.snapshot() for stepper in self._steppers]

    def restore(self, states: list[Any]) -> None:
        for stepper, state in zip(self._steppers, states, strict=True):
            stepper.restore(state)
