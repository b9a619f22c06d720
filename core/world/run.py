"""A simulation that keeps its frames, so that it can go on with a new source of animation."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.scene import Scene
from ..model.source import Sample, Source
from ..model.tracks import Frame, Tracks
from .simulation import PAUSE, Simulator, simulate


class _SourceRead(NamedTuple):
    """The arguments of one call of `Source.read`."""

    stage: int
    frame: int
    earlier: Tracks


class Run:
    """To its simulation it is the `Source`. It records each read, and passes it on."""

    def __init__(self, scene: Scene, simulator: Simulator = simulate, history: str = "") -> None:
        """history: the name of the `History` that the simulator keeps, if it does."""
        self.history = history
        self._simulation = simulator(scene, self)
        self._events: list[_SourceRead | Frame] = []

    def frames(self, source: Source) -> Iterator[Frame]:
        """Yield the frames from the start, as `simulate` does, but solve none of them twice.

        source: it must hold the same animation as the last one. The reads so far are repeated on
        it, so it sees the same calls in the same order.
        """
        self._source = source
        for event in self._events:
            if isinstance(event, _SourceRead):
                source.read(*event)
            yield event if isinstance(event, Frame) else PAUSE
        for frame in self._simulation:
            if frame is not PAUSE:
                self._events.append(frame)
            yield frame

    def close(self) -> None:
        """Stop the simulation, and with it any worker."""
        self._simulation.close()

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        self._events.append(_SourceRead(stage, frame, earlier))
        return self._source.read(stage, frame, earlier)
