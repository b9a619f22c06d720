"""Turning the samples of an animation into spans."""

from collections import deque
from collections.abc import Iterator

from ..model.scene import Stage
from ..model.source import DURATION, Sample, Span
from .cuts import Cuts


class Window:
    """A sliding window over the samples. A cubic needs four, and a cut needs one more."""

    def __init__(self, frame_count: int, frame_time: float, stage: Stage) -> None:
        self._frame_count, self._frame_time = frame_count, frame_time
        self._samples: deque[Sample] = deque(maxlen=6)
        self._cuts = Cuts(stage, frame_time)
        self._pushed = self._next_span = 0
        self._lead = 0.0  # The seconds by which a keyed Time Scale has put the clock ahead.

    def push(self, sample: Sample) -> Iterator[Span]:
        """Take the next frame's sample, and yield the spans that it completes.

        A scene of a single frame has one span, in which nothing moves.
        """
        self._samples.append(sample)
        self._pushed += 1
        self._cuts.push(sample, is_last := self._pushed == self._frame_count)
        known = self._pushed - self._cuts.is_unsure
        complete = max(known - 1, 1) if is_last else known - 2 if known >= 4 else 0
        for frame in range(self._next_span, complete):
            self._next_span = frame + 1
            yield self._span_from(frame)

    def _span_from(self, frame: int) -> Span:
        first = max(min(frame - 1, self._frame_count - 4), 0)
        frames = range(first, min(first + 4, self._frame_count))
        samples = [self._samples[each - self._pushed] for each in frames]
        duration = float(samples[frame - first].get(DURATION, [self._frame_time])[0])
        time = frame * self._frame_time + self._lead
        self._lead += duration - self._frame_time
        samples = [self._cuts.as_seen(e, at, frame + 1) for at, e in enumerate(samples, first)]
        span = Span(samples, frame - first, time, duration, frame)
        span.cuts = self._cuts.before(frame + 1)
        return span
