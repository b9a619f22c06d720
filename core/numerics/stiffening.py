"""The springs through which a system holds a part of another that may be held back by its body.

A step of dt can only count on that part's own mass m, so it acts as a spring of stiffness m / dt².
Under a great load the spring must get stiffer, and the steps shorter. Stiffening a stretched spring
would add energy, and throw the load. So its rest position moves too, which keeps its force the
same, and that offset then fades slowly.
"""

import math

import numpy as np

from ..arrays import Points

_FADE_TIME = 0.1  # In seconds, for the offset. Slower would show as a gap at an attachment.
_RECOVERY_TIME = 1.0  # In seconds. A spring that is at ease doubles its step in about this time.


class Stiffening:
    """`dt` is the step for which the stiffness is m / dt². No longer one is stable."""

    def __init__(
        self, count: int, min_dt: float, max_dt: float, fade_time: float = _FADE_TIME
    ) -> None:
        self._fade_time = fade_time
        self.dt, self._range, self.offsets = max_dt, (min_dt, max_dt), np.zeros((count, 3))

    def update(self, stretches: Points, excess: float, elapsed: float) -> None:
        """After a step. excess: the greatest stretch, divided by the one that is tolerated."""
        growth = min(1.0 / math.sqrt(max(excess, 1e-30)), 2.0 ** (elapsed / _RECOVERY_TIME))
        before, self.dt = self.dt, min(max(self.dt * growth, self._range[0]), self._range[1])
        self.offsets *= math.exp(-elapsed / self._fade_time)
        self.offsets += max(1.0 - (self.dt / before) ** 2, 0.0) * stretches
