"""The springs through which a system holds a part of another that may be held back by its body.

A step of dt can only count on that part's own mass m, so it acts as a spring of stiffness m / dt².
Under a great load the spring must get stiffer. First the steps get shorter. Then, if its owner
allows it, the part gets ballast, which multiplies m. For the force F and the tolerated stretch x,
that mass is F dt² / x. Once that is many times m, the steps get shorter again, and so it stays at
about a hundredth of the load's.

Stiffening a stretched spring would add energy, and throw the load. So its rest position moves too,
which keeps its force the same, and that offset then fades slowly. A jerk adds about x to it each
time that the force grows by a factor of e, so x must be a tenth of the gap that would be seen.

A jolt stretches a spring for one step too, but only a load does so again in the next. So it is the
lesser of two steps' stretches that counts.
"""

import math

import numpy as np

from ..arrays import Flags, Floats, Points

_FADE_TIME = 0.1  # In seconds, for the offset. Slower would show as a gap at an attachment.
_RECOVERY_TIME = 1.0  # In seconds. A spring that is at ease doubles its step in about this time.
_BALLAST_STEP = 1.0 / 480.0  # In seconds. A longer one would need enough ballast to be seen.
_MAX_GAIN = 30.0  # A load that would need more gets shorter steps again, as far as they go.
_BALLAST_LIFETIME = 0.25  # In seconds. It lasts through a landing, and is gone after the bounce.


class StepLimit:
    """The longest step, `dt`, for springs that need neither ballast nor offsets."""

    def __init__(self, min_dt: float, max_dt: float) -> None:
        self.dt, self._range, self._last_excess = max_dt, (min_dt, max_dt), 0.0

    def update(self, excess: float, elapsed: float) -> None:
        """After a step. excess: the greatest stretch, divided by the one that is tolerated."""
        lasting, self._last_excess = min(excess, self._last_excess), excess
        growth = min(1.0 / math.sqrt(max(lasting, 1e-30)), 2.0 ** (elapsed / _RECOVERY_TIME))
        self.dt = min(max(self.dt * growth, self._range[0]), self._range[1])


class Stiffening:
    """The stiffness of each spring is m `gains` / `dt`². No longer step than that is stable."""

    def __init__(
        self, takes_ballast: Flags, min_dt: float, max_dt: float, fade_time: float = _FADE_TIME
    ) -> None:
        self._takes_ballast, self._fade_time = takes_ballast, fade_time
        self._min_dt, self._ballast_dts = min_dt, _BALLAST_STEP * takes_ballast
        self.dt, self._max_dt, self._last_excesses = max_dt, max_dt, np.zeros(len(takes_ballast))
        self.gains, self.offsets = np.ones(len(takes_ballast)), np.zeros((len(takes_ballast), 3))

    def expect(self, excesses: Floats) -> None:
        """Take no longer steps than known loads need. excesses: theirs, with the present `dt`."""
        self.dt = self._max_dt = min(self._step_for(excesses), self.dt)

    def update(self, stretches: Points, excesses: Floats, elapsed: float) -> None:
        """After a step. excesses: each one's stretch, divided by the one that is tolerated."""
        excesses, self._last_excesses = np.minimum(excesses, self._last_excesses), excesses
        dt, gains = self.dt, self.gains
        self.dt = min(
            self._step_for(excesses), dt * 2.0 ** (elapsed / _RECOVERY_TIME), self._max_dt
        )
        softening = (self.dt / dt) ** 2
        growth = np.maximum(excesses * softening, math.exp(-elapsed / _BALLAST_LIFETIME))
        self.gains = np.maximum(gains * growth * self._takes_ballast, 1.0)
        self.offsets *= math.exp(-elapsed / self._fade_time)
        self.offsets += np.maximum(1.0 - softening * gains / self.gains, 0.0)[:, None] * stretches

    def _step_for(self, excesses: Floats) -> float:
        steps = self.dt / np.sqrt(excesses * self.gains + 1e-30)
        with_ballast = np.minimum(steps * math.sqrt(_MAX_GAIN), self._ballast_dts)
        return max(float(np.maximum(steps, with_ballast).min()), self._min_dt)
