"""One cycle of an animation, played again and again, with its root motion.

A channel's root motion is the rigid transform that takes its first frame to its last, such as one
stride of a walk. A lap is one pass through the cycle.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Array
from ..geometry.transforms import best_rigid_fit, compose, invert, transform_points
from ..geometry.weld import diagonal
from ..model.instances import since_of
from ..model.scene import Body, Stage, object_name
from ..model.source import POINT_CHANNELS, TRANSFORM_CHANNELS, Channel, Sample, markers_of, moved
from ..model.tracks import Note, Tracks

IDENTITY = np.eye(4, 3)  # The root motion of a channel that stays in place.
# How far a channel may end from where it began, as fractions of its size. The second, looser one is
# tried only if no root motion meets the first.
_TOLERANCES = (1e-4, 1e-2)
_MIN_SIZE = 0.05  # In metres. It stands in for the size of a single point or transform.
# For each channel of pin positions, the channel that says which are in use. Only those must repeat.
_PIN_WEIGHTS = {"ends": "pinned", "pins": "grip"}


class Cycle:
    """A `Source` without end. `length` is the number of frames in one lap."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        """samples: one for each frame. The last should repeat the first."""
        self._samples, self.length = samples, len(samples) - 1
        self._root_motions: dict[Channel, Array] = {}
        self.unclosed: list[str] = []  # The owners of the channels that do not repeat.
        # The largest channels come first. A few points cannot tell a rotation from a translation,
        # so small channels try the motions that have been found already.
        for channel in sorted(samples[0], key=lambda each: (-samples[0][each].size, each)):
            if (motion := self._fit_root_motion(channel)) is None:
                self.unclosed.append(channel[0])
            elif motion is not IDENTITY:
                self._root_motions[channel] = motion

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        laps, phase = divmod(frame, self.length)
        sample = dict(self._samples[phase])
        for channel, motion in self._root_motions.items() if laps else ():
            sample[channel] = moved(channel, sample[channel], repeated(motion, laps))
        return sample

    def root_motion_of(self, body: Body) -> Array:
        return self._root_motions.get(body.lead, IDENTITY)

    def size_of(self, body: Body) -> float:
        """The diagonal, in metres, of the AABB of the body's lead channel."""
        return diagonal(self._markers(body.lead, self._samples[0]))

    def why_not_looping(self, stage: Stage, gravity: tuple[float, float, float]) -> Note | None:
        """A warning of why the stage cannot loop, or None if it can."""
        # A root motion that tilts against gravity makes every lap a different problem.
        tumbling = [
            body.name
            for body in stage.bodies
            if np.linalg.norm(gravity @ self.root_motion_of(body)[:3] - gravity)
            > _TOLERANCES[-1] * np.linalg.norm(gravity)
        ]
        for name in (*self.unclosed, *tumbling):
            body = next((each for each in stage.bodies if each.name == name), stage.bodies[0])
            return unclosed_note(body, name)
        for body in stage.bodies:
            is_thrown = any(body.name not in each.spares for each in stage.explosions)
            if is_thrown or body.has_event_within(self.length):
                cause = "it is not back where it began, so the bake does not loop"
                remedy = "Take off its late Release Frame, hit or explosion, or untick Loop"
                return Note(body.name, cause, remedy)
        return None

    def _fit_root_motion(self, channel: Channel) -> Array | None:
        """The channel's root motion as a (4, 3) transform, or None if it does not repeat."""
        first, last = self._samples[0][channel], self._samples[-1][channel]
        if np.array_equal(first, last):
            return IDENTITY
        if since_of(self._samples[0], channel[0]) != since_of(self._samples[-1], channel[0]):
            return None
        if first.ndim == 1 or channel[1] not in {*POINT_CHANNELS, *TRANSFORM_CHANNELS}:
            largest = max(abs(sample[channel]).max() for sample in self._samples)
            return IDENTITY if abs(last - first).max() <= _TOLERANCES[-1] * largest else None
        start, end = (self._markers(channel, self._samples[at]) for at in (0, -1))
        if not len(start):
            return IDENTITY
        size = max(diagonal(start), _MIN_SIZE)
        for tolerance in _TOLERANCES:
            for motion in self._candidates(start, end):
                if abs(transform_points(motion, start) - end).max() <= tolerance * size:
                    return motion
        return None

    def _candidates(self, start: Array, end: Array) -> Iterator[Array]:
        """Transforms that might take the points `start` to `end`, from the simplest on."""
        yield IDENTITY
        yield from self._root_motions.values()
        yield np.vstack([np.eye(3), (end - start).mean(axis=0)])
        yield best_rigid_fit(start, end)

    def _markers(self, channel: Channel, sample: Sample) -> Array:
        """(n, 3) points that move as the channel does. A transform gives four."""
        (owner, name), values, first = channel, sample[channel], self._samples[0]
        if name in _PIN_WEIGHTS:
            values = values[..., first[owner, _PIN_WEIGHTS[name]] > 0.0, :]
        if name not in TRANSFORM_CHANNELS:
            return values.reshape(-1, 3)
        arm = 0.1 * max(diagonal(first[channel][..., 3, :].reshape(-1, 3)), 1.0)
        return markers_of(channel, values, arm)


def unclosed_note(body: Body, name: str) -> Note:
    """The warning for a body that cannot loop, since the named animation does not repeat."""
    what = "its animation" if body.name == name else f'the animation of "{object_name(name)}"'
    cause = f"{what} is not back where it began, so the bake does not loop"
    return Note(body.name, cause, "Bake whole cycles of it, or untick Loop")


def repeated(motion: Array, count: int) -> Array:
    """A (4, 3) transform applied `count` times, or its inverse if the count is negative."""
    total, step = IDENTITY, motion if count > 0 else invert(motion)
    for _ in range(abs(count)):
        total = compose(step, total)
    return total
