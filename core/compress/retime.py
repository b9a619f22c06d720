"""Retiming an animation that nearly loops, so that it loops exactly in a whole number of frames."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags
from ..geometry.transforms import best_rigid_fit, transform_points
from ..geometry.weld import diagonal
from ..numerics.cubic import bezier_controls, value_at

_REACH = 1.5  # In frames: how far from the ends of the range those of the cycle are looked for.
_INSTANT = 0.002  # In frames: the resolution of that search.
# The next two are in units of the largest change of a channel from one frame to the next.
_MIN_TRAVEL = 2.5  # A channel that ends further than this from its start may be root motion.
_SAME_POSE = 1e-3  # Two poses that differ by less, as a root mean square, are the same.


class Retimed(NamedTuple):
    rows: Array  # (frames, channels)
    period: float  # The original length of the cycle, in frames.


class _Cycle(NamedTuple):
    start: float
    end: float
    is_short: bool  # The animation stops one frame before it would be back at its start.


def retime_cycle(read: Callable[[float], Array], last: int, is_root: Flags) -> Retimed | None:
    """The cycle, fitted to the frames 0 to `last`. None if it fits already, or is no cycle.

    read: gives the values of all the channels at a time in frames.
    is_root: the channels that could carry root motion.
    """
    if last < 4:
        return None
    curves = _Curves(read, last, is_root)
    cycle = curves.cycle() if curves.is_cyclic.any() else None
    return cycle and curves.retimed(cycle)


class _Curves:
    def __init__(self, read: Callable[[float], Array], last: int, is_root: Flags) -> None:
        self._read, self._last = read, last
        self._rows = rows = np.array([read(frame) for frame in range(last + 1)])
        self._steps = steps = abs(np.diff(rows, axis=0)).max(axis=0)
        is_moving, net = steps > 1e-5 * (0.1 + abs(rows).max(axis=0)), abs(rows[-1] - rows[0])
        is_steady = net > 0.5 * last * steps  # Such as the angle of a wheel.
        self._travels = is_moving & (net > _MIN_TRAVEL * steps) & (is_root | is_steady)
        self.is_cyclic = is_moving & ~self._travels
        if self.is_cyclic.any():  # Channels that barely move must not dominate the distance.
            self._steps = np.maximum(steps, np.quantile(steps[self.is_cyclic], 0.75))

    def cycle(self) -> _Cycle | None:
        """Find the times at which the cycle really starts and ends."""
        start, stop = self._last_key(0.0, -1.0), self._last_key(self._last, 1.0)
        start, end = start or 0.0, stop or self._last
        is_clamped = start > 10 * _INSTANT or end < self._last - 10 * _INSTANT
        if self._distance(self._rows[-1], self._rows[0]) < _SAME_POSE and not is_clamped:
            return None
        first, changes = self._read(start), list(map(self._distance, self._rows, self._rows[1:]))
        near = 0.25 * max(self._distance(self._read(start + 1.0), first), 0.1 * max(changes))
        end = self._nearest_return(first, stop or self._last + _REACH)
        # An animation that has come to rest has no one moment at which it is back.
        is_at_rest = max(changes[-2:]) < 1e-2 * _SAME_POSE
        if is_at_rest or self._distance(self._read(end), first) > near:
            end = stop or self._last
        elif self._distance(self._read(end - 10 * _INSTANT), self._read(end)) > near:
            end = round(end, 2) - _INSTANT  # It got back by a jump, as a Cycles modifier makes.
        distance = self._distance(self._read(end), first)
        if distance > 2.0 * max(changes):
            return None
        is_short = distance > max(near, 0.25 * float(np.mean(changes)))
        return _Cycle(start, end, is_short and not is_at_rest)

    def retimed(self, cycle: _Cycle) -> Retimed:
        """Resample the cycle. A cubic bridges a missing frame, and a mismatch is spread out."""
        (start, end, is_short), read = cycle, self._read
        period, net = end - start + is_short, read(end) - read(start)
        travel, mismatch = net * self._travels * period / (end - start), net * self.is_cyclic
        bridge, onward = np.empty((4, len(net))), (read(start) + travel, read(start + 1.0) + travel)
        bezier_controls(read(end - 1.0), read(end), *onward, bridge)

        def pose(time: float) -> Array:
            laps, phase = divmod(time, period)
            if start + phase > end:
                return value_at(bridge, start + phase - end) + laps * travel
            correction = mismatch * (0.0 if is_short else phase / period)
            return read(start + phase) - correction + laps * travel

        times = max(-start, 0.0) + np.linspace(0.0, period, self._last + 1)
        rows = [pose(time) for time in times[:-1]]
        return Retimed(np.array([*rows, rows[0] + travel]), period)

    def _distance(self, a: Array, b: Array) -> float:
        """Between two poses: the root mean square over cyclic channels, each in its own steps."""
        return float(np.sqrt(np.mean(((a - b)[self.is_cyclic] / self._steps[self.is_cyclic]) ** 2)))

    def _last_key(self, frame: float, direction: float) -> float | None:
        """The time near that frame beyond which nothing moves, if any, found by bisection."""
        inner, outer = frame - direction * _REACH, frame + direction * _REACH
        constant = self._read(outer)

        def is_beyond(time: float) -> bool:
            return self._distance(self._read(time), constant) < 1e-2 * _SAME_POSE

        if is_beyond(inner) or not is_beyond(outer - 0.1 * direction):
            return None
        while abs(outer - inner) > 0.1 * _INSTANT:
            middle = (inner + outer) / 2.0
            inner, outer = (inner, middle) if is_beyond(middle) else (middle, outer)
        return outer

    def _nearest_return(self, first: Array, latest: float) -> float:
        """The time near the end of the range at which the pose is nearest to the first."""
        low, high = self._last - _REACH, latest
        for count in (13, 7, 7, 7, 7, 7):
            times = np.linspace(low, high, count)
            best = int(np.argmin([self._distance(self._read(time), first) for time in times]))
            low, high = times[max(best - 1, 0)], times[min(best + 1, count - 1)]
        return float(times[best])


def ends_as_it_began(frames: Array) -> bool:
    """Whether points, (frames, n, 3), end in the shape that they began in, up to a rigid motion."""
    first, last = frames[0], frames[-1]
    error = abs(transform_points(best_rigid_fit(first, last), first) - last).max()
    return bool(error <= 1e-6 * diagonal(first))
