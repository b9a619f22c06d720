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

from ..arrays import Array, Flags, Floats, Indices, Points
from .graphs import max_by_label

_FADE_TIME = 0.1  # In seconds, for the offset. Slower would show as a gap at an attachment.
_RECOVERY_TIME = 1.0  # In seconds. A spring that is at ease doubles its step in about this time.
_BALLAST_STEP = 1.0 / 480.0  # In seconds. A longer one would need enough ballast to be seen.
_MAX_GAIN = 30.0  # A load that would need more gets shorter steps again, as far as they go.
_BALLAST_LIFETIME = 0.25  # In seconds. It lasts through a landing, and is gone after the bounce.


class StepLimit:
    """The longest step, `dt`, for springs that need neither ballast nor offsets.

    It can keep several limits, `dts`, of which `dt` is the least.
    """

    def __init__(self, min_dt: float, max_dt: float, count: int = 1) -> None:
        self._range = min_dt, max_dt
        self.dts, self._last_excesses = np.full(count, max_dt), np.zeros(count)

    @property
    def dt(self) -> float:
        return float(self.dts.min())

    def update(self, excess: Floats | float, elapsed: float, where: Flags | bool = True) -> None:
        """After a step. excess: the greatest stretch, divided by the one that is tolerated."""
        lasting = np.minimum(excess, self._last_excesses)
        growth = np.minimum(np.maximum(lasting, 1e-30) ** -0.5, 2.0 ** (elapsed / _RECOVERY_TIME))
        np.copyto(self.dts, (self.dts * growth).clip(*self._range), where=where)
        np.copyto(self._last_excesses, excess, where=where)

    def copy_from(self, other: "StepLimit", where: Flags) -> None:
        """Take some limits from another set of the same ones."""
        self.dts[where], self._last_excesses[where] = other.dts[where], other._last_excesses[where]


class Stiffening:
    """The stiffness of each spring is m `gains` / `dts`². No longer step than that is stable."""

    def __init__(
        self, takes_ballast: Flags, min_dt: float, max_dt: float, fade_time: float = _FADE_TIME
    ) -> None:
        self._takes_ballast, self._fade_time, count = takes_ballast, fade_time, len(takes_ballast)
        self._min_dt, self._ballast_dts = min_dt, _BALLAST_STEP * takes_ballast
        self.dts, self._max_dts = np.full((2, count), max_dt)
        self.gains, self.offsets = np.ones(count), np.zeros((count, 3))
        self._last_excesses = np.zeros(count)

    def expect(self, excesses: Floats) -> None:
        """Take no longer steps than known loads need. excesses: theirs, with the present `dts`."""
        self.dts[:] = self._max_dts[:] = np.minimum(self._steps_for(excesses), self.dts)

    def update(
        self,
        stretches: Points,
        excesses: Floats,
        elapsed: float,
        islands: Indices,
        where: Flags | bool = True,
    ) -> None:
        """After a step. excesses: each one's stretch, divided by the one that is tolerated.

        islands: of each spring. Those of one island have one step. where: the springs that took it.
        """
        lasting = np.minimum(excesses, self._last_excesses)
        longest = np.minimum(self.dts * 2.0 ** (elapsed / _RECOVERY_TIME), self._max_dts)
        dts = -max_by_label(islands, -np.minimum(self._steps_for(lasting), longest))
        softening = (dts / self.dts) ** 2
        growth = np.maximum(lasting * softening, math.exp(-elapsed / _BALLAST_LIFETIME))
        gains = np.maximum(self.gains * growth * self._takes_ballast, 1.0)
        offsets = self.offsets * math.exp(-elapsed / self._fade_time)
        offsets += np.maximum(1.0 - softening * self.gains / gains, 0.0)[:, None] * stretches
        for old, new in zip(self._state(), (dts, gains, offsets, excesses), strict=True):
            np.copyto(old.T, new.T, where=where)

    def copy_from(self, other: "Stiffening", where: Flags) -> None:
        """Take the state of some springs from another set of the same ones."""
        for own, theirs in zip(self._state(), other._state(), strict=True):
            own[where] = theirs[where]

    def _state(self) -> tuple[Array, ...]:
        return self.dts, self.gains, self.offsets, self._last_excesses

    def _steps_for(self, excesses: Floats) -> Floats:
        steps = self.dts / np.sqrt(excesses * self.gains + 1e-30)
        with_ballast = np.minimum(steps * math.sqrt(_MAX_GAIN), self._ballast_dts)
        return np.maximum(np.maximum(steps, with_ballast), self._min_dt)
