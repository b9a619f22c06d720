"""Where the animation comes from, and how it moves between frames."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from ..arrays import Array
from ..numerics.cubic import bezier_controls, extrapolated_value
from .tracks import Tracks

Channel = tuple[str, str]  # The name of a body, collider or field, and then the channel's own.
Sample = Mapping[Channel, Array]  # The values of all of a stage's channels on one frame.

# The channels of positions and of transforms, which a loop's root motion carries along. All other
# channels are plain values.
POINT_CHANNELS = frozenset({"cage", "surface", "ends", "pins", "capsules", "linear", "dual"})
TRANSFORM_CHANNELS = frozenset(
    {"bones", "frames", "poses", "placement", "placements", "rig placement"}
)


class Source(Protocol):
    """The animation of a scene, which is read one frame at a time."""

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        """The channels of a stage on a frame, given the earlier stages' results on that frame.

        Each stage reads each frame once, in order. The caller keeps the arrays, so a source must
        not write to them again.
        """


class ArraySource:
    """Animation from arrays that hold a row for each frame."""

    def __init__(self, channels: Mapping[Channel, Array]) -> None:
        self._channels = {key: np.asarray(rows, np.float64) for key, rows in channels.items()}

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        return {key: rows[frame] for key, rows in self._channels.items()}


class SampleSource:
    """Animation that has been read already, as a sample for each frame."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        return self._samples[frame]


class Span:
    """The animation from one frame to the next, as a cubic through the frames round them."""

    def __init__(self, samples: Sequence[Sample], first: int, time: float, duration: float) -> None:
        """samples: consecutive frames. first: the index among them at which the span begins."""
        self.samples, self._first = samples, first
        self.start = samples[first]
        self.end = samples[min(first + 1, len(samples) - 1)]
        self.after = samples[min(first + 2, len(samples) - 1)]  # The frame that follows `end`.
        self.onward = samples[first:]  # All the frames that are known, from `start` on.
        self.time = time  # At its start, in seconds from frame 0. It is negative in the pre-roll.
        self.duration = duration  # In seconds.

    def curve(self, channel: Channel, out: Array | None = None) -> Array:
        """The channel's four Bezier control values, along a new first axis."""
        values = [sample[channel] for sample in self.samples]
        first = self._first
        start, end = self.start[channel], self.end[channel]
        before = values[first - 1] if first else extrapolated_value(values)
        after = values[first + 2] if first + 2 < len(values) else extrapolated_value(values[::-1])
        controls = np.empty((4, *start.shape)) if out is None else out
        bezier_controls(before, start, end, after, controls)
        return controls

    def converted(self, convert: Callable[[Sample], Sample]) -> "Span":
        """The same span, with a function applied to each of its samples."""
        return Span(list(map(convert, self.samples)), self._first, self.time, self.duration)

    def frozen(self, time: float, duration: float) -> "Span":
        """A span that stands still on this one's first pose."""
        return Span([self.start], 0, time, duration)


class Window:
    """A sliding window that turns samples into spans. It keeps the four that a cubic needs."""

    def __init__(self, frame_count: int, frame_time: float) -> None:
        self._frame_count, self._frame_time = frame_count, frame_time
        self._samples: deque[Sample] = deque(maxlen=4)
        self._pushed = self._next_span = 0

    def push(self, sample: Sample) -> Iterator[Span]:
        """Take the next frame's sample, and yield the spans that it completes.

        A scene of a single frame has one span, in which nothing moves.
        """
        self._samples.append(sample)
        self._pushed += 1
        if self._pushed == self._frame_count:
            complete = max(self._pushed - 1, 1)
        else:
            complete = self._pushed - 2 if self._pushed >= 4 else 0
        oldest = self._pushed - len(self._samples)
        for frame in range(self._next_span, complete):
            self._next_span = frame + 1
            time = frame * self._frame_time
            yield Span(tuple(self._samples), frame - oldest, time, self._frame_time)
