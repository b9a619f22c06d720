"""Where the animation comes from, and how it moves between frames."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays import Array
from ..geometry.normals import unit_rows
from ..geometry.transforms import compose, transform_points
from ..numerics.cubic import bezier_controls, extrapolated_value
from ..settings.declare import KEYED
from .tracks import Tracks

Channel = tuple[str, str]  # The name of a body, collider or field, and then the channel's own.
Sample = Mapping[Channel, Array]  # The values of all of a stage's channels on one frame.
Paints = dict[str, Array]

# The channels of positions and of transforms, which a loop's root motion carries along. All other
# channels are plain values.
POINT_CHANNELS = frozenset({"cage", "surface", "ends", "pins", "capsules", "linear", "dual"})
TRANSFORM_CHANNELS = frozenset(
    {"bones", "frames", "poses", "placement", "placements", "rig placement"}
)


# The scene's own keyed settings, for the span that starts on the frame. The first is in seconds.
DURATION, TRAVEL = ("", f"{KEYED}duration"), ("", f"{KEYED}travel")


def moved(channel: Channel, values: Array, motion: Array) -> Array:
    """A channel's values, under a (4, 3) transform of the world."""
    if channel[1] in TRANSFORM_CHANNELS:
        return compose(motion, values)
    if channel[1] in POINT_CHANNELS:
        return transform_points(motion, values.reshape(-1, 3)).reshape(values.shape)
    return values


def markers_of(channel: Channel, values: Array, arm: float) -> Array:
    """(n, 3) points that move as a channel does. A transform gives four, which are `arm` apart."""
    if channel[1] in TRANSFORM_CHANNELS:
        origins = values[..., 3:, :]
        values = np.concatenate([origins, origins + arm * unit_rows(values[..., :3, :])], -2)
    return values.reshape(-1, 3)


def keyed_in(sample: Sample) -> dict[Channel, Array]:
    """The settings and the painted weights that differ from the first frame's."""
    return {channel: values for channel, values in sample.items() if channel[1].startswith(KEYED)}


def paints_at(sample: Sample, owner: str, paints: Mapping[str, Array], prefix: str = "") -> Paints:
    """The weights on a sample's frame, from those on the first. Both are by their settings."""
    return {name: sample.get((owner, KEYED + prefix + name), e) for name, e in paints.items()}


def are_equal(first: Mapping[Any, Array], second: Mapping[Any, Array]) -> bool:
    return first.keys() == second.keys() and all(
        values is second[name] or np.array_equal(values, second[name])
        for name, values in first.items()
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

    def __init__(
        self, samples: Sequence[Sample], first: int, time: float, duration: float, frame: int = 0
    ) -> None:
        """samples: consecutive frames. first: the index among them at which the span begins."""
        self.samples, self._first = samples, first
        self.start = samples[first]
        self.end = samples[min(first + 1, len(samples) - 1)]
        self.after = samples[min(first + 2, len(samples) - 1)]  # The frame that follows `end`.
        self.onward = samples[first:]  # All the frames that are known, from `start` on.
        self.time = time  # At its start, in seconds from frame 0. It is negative in the pre-roll.
        self.duration = duration  # In seconds.
        self.frame = frame  # At its start. It is negative in the pre-roll.
        # By the names of what is cut to another place in it: the (4, 3) transform that takes it
        # there. The span itself has it there all along (cuts.py).
        self.cuts: Mapping[str, Array] = {}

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
        samples = list(map(convert, self.samples))
        return Span(samples, self._first, self.time, self.duration, self.frame)

    def frozen(self, time: float, duration: float) -> "Span":
        """A span that stands still on this one's first pose."""
        return Span([self.start], 0, time, duration, self.frame if time >= 0.0 else -1)
