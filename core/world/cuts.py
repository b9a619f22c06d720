"""Noticing a cut or a teleport, which is a jump of a body's whole animation between two frames.

The jump is taken out of the spans round it, and the solvers move their state by it at once
(`Span.cuts`). A collider counts as cut only together with a body. Alone, it is taken to strike.
"""

from collections import deque
from collections.abc import Mapping
from functools import partial

import numpy as np

from ..arrays import Array, Points
from ..geometry.transforms import best_rigid_fit, invert, transform_points
from ..geometry.weld import diagonal
from ..model.scene import Stage
from ..model.source import TRANSFORM_CHANNELS, Channel, Sample, Span, markers_of, moved

# A jump is this many times as long as the moves on the frames before and after it,
_MIN_RATIO = 5.0
_MIN_LENGTH = 0.25  # this long in sizes of what jumps,
_MIN_SPEED = 6.0  # and this fast, in m/s.
_MAX_RESIDUAL = 0.5  # In lengths of the jump: how far it may be from a rigid one.
_MAX_MARKERS = 64


class Cuts:
    """`is_unsure` says that the last frame has jumped, so that only the next one can tell."""

    def __init__(self, stage: Stage, frame_time: float) -> None:
        self._leads = list(dict.fromkeys(body.lead for body in stage.bodies if body.is_carried))
        self._colliders = [(each.name, "surface") for each in stage.colliders if each.can_loop]
        self._min_length = _MIN_SPEED * frame_time
        self._samples: deque[Sample] = deque(maxlen=4)
        self._frame, self.is_unsure = -1, False
        self._found: dict[int, dict[str, Array]] = {}  # By the frame after the cut.

    def push(self, sample: Sample, is_last: bool) -> None:
        self._samples.append(sample)
        self._frame += 1
        if self.is_unsure:
            self._decide(len(self._samples) - 2)
        newest = len(self._samples) - 1
        self.is_unsure = newest > 0 and any(
            self._jump(each, newest, _MIN_LENGTH) is not None for each in self._leads
        )
        if self.is_unsure and is_last:
            self._decide(newest)
            self.is_unsure = False

    def before(self, frame: int) -> dict[str, Array]:
        """The transform of all that is cut between a frame and the one before it."""
        return self._found.get(frame, {})

    def as_seen(self, sample: Sample, frame: int, viewpoint: int) -> Sample:
        """A frame's sample, without the cuts that lie between it and another frame."""
        onward = frame < viewpoint
        for after in range(frame + 1, viewpoint + 1) if onward else range(frame, viewpoint, -1):
            if cuts := self.before(after):
                motions = {name: each if onward else invert(each) for name, each in cuts.items()}
                sample = _moved(motions, sample)
        return sample

    def _decide(self, index: int) -> None:
        """index: of the sample after the jump."""
        jumps = {each[0]: self._jump(each, index, _MIN_LENGTH) for each in self._leads}
        if any(each is not None for each in jumps.values()):
            channels = (*self._colliders, *self._leads)
            jumps = {each[0]: self._jump(each, index, 0.0) for each in channels}
            frame = self._frame - (len(self._samples) - 1 - index)
            self._found[frame] = {name: e for name, e in jumps.items() if e is not None}

    def _jump(self, channel: Channel, index: int, min_length: float) -> Array | None:
        """The transform by which a channel jumps, from the sample before one to that one."""
        if self._samples[index][channel] is self._samples[index - 1][channel]:
            return None
        if min_length and self._longest_move(channel, index) < 0.5 * self._min_length:
            return None
        start, end = (self._markers(channel, at) for at in (index - 1, index))
        if start.shape != end.shape or not len(end):
            return None
        length = _distance(start, end)
        if length < self._min_length * bool(min_length) or not length:
            return None
        if length < min_length * diagonal(end):
            return None
        earlier = self._markers(channel, max(index - 2, 0))
        later = self._markers(channel, min(index + 1, len(self._samples) - 1))
        if earlier.shape != end.shape or later.shape != end.shape:
            return None
        if length < _MIN_RATIO * max(_distance(earlier, start), _distance(end, later)):
            return None
        # Without the cut, it would have gone on as it was going.
        expected = 2.0 * start - earlier
        motion = best_rigid_fit(expected, end, bias=1e-9)
        is_rigid = _distance(transform_points(motion, expected), end) < _MAX_RESIDUAL * length
        return motion if is_rigid else None

    def _longest_move(self, channel: Channel, index: int) -> float:
        """Along any axis. It rules out nearly every frame, and quickly."""
        start, end = self._samples[index - 1][channel], self._samples[index][channel]
        if start.shape != end.shape or not len(end):
            return 0.0
        stride = len(end) // _MAX_MARKERS + 1
        moves = end[::stride] - start[::stride]
        return abs(moves[..., 3, :] if channel[1] in TRANSFORM_CHANNELS else moves).max()

    def _markers(self, channel: Channel, index: int) -> Points:
        values = self._samples[index][channel]
        return markers_of(channel, values[:: len(values) // _MAX_MARKERS + 1], 0.1)


def before_cuts(span: Span) -> Span:
    """The same animation, at the place where its start is shown."""
    backward = {name: invert(each) for name, each in span.cuts.items()}
    return span.converted(partial(_moved, backward)) if backward else span


def _moved(motions: Mapping[str, Array], sample: Sample) -> Sample:
    return {
        at: moved(at, values, motions[at[0]]) if at[0] in motions else values
        for at, values in sample.items()
    }


def _distance(start: Points, end: Points) -> float:
    return float(np.sqrt(np.square(end - start).sum(axis=1).mean()))
