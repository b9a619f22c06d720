"""Choosing the length of the substeps.

Strain limits and contacts yield in proportion to the square of the substep. So while they yield too
much, a multiplier makes the substeps shorter than stability alone would need. It may rise further
under an attached load (loads.py).
"""

import math
from collections.abc import Sequence

import numpy as np

from ....arrays import Floats
from . import constants
from .body import StableSubsteps
from .substeps import SubstepSchedule


class SubstepController:
    def __init__(self, stable: Sequence[StableSubsteps], node_count: int, effort: float) -> None:
        """effort: the factor that Quality puts on the number of substeps. It cannot lower that."""
        self._dt, self._bending_dt = map(min, zip(*stable, strict=True))
        self._effort, self._multiplier, self._last_error = max(effort, 1.0), 1.0, 0.0
        self._is_braced = False
        self._min_dt = max(node_count / constants.MAX_LOADED_WORK, constants.MIN_LOADED_SUBSTEP)

    @property
    def substep(self) -> float:
        """The longest that it allows at present, in seconds."""
        return self._dt / (self._effort * self._multiplier)

    def schedule(self, dt: float, is_dragged: bool) -> SubstepSchedule:
        """Divide a time step evenly into rounds, bending intervals and substeps."""
        longest = self.substep
        lengthening = min(self._multiplier, constants.MAX_ROUND_LENGTHENING) if is_dragged else 1.0
        most = int(constants.MAX_SUBSTEPS_PER_ROUND * lengthening)
        interval = max(int(min(self._bending_dt / longest, most)), 1)
        intervals = most // interval  # In each round.
        rounds = math.ceil(dt / (intervals * interval * longest))
        intervals = math.ceil(dt / (rounds * interval * longest))
        interval = math.ceil(dt / (rounds * intervals * longest))
        substeps = intervals * interval
        return SubstepSchedule(dt / (rounds * substeps), interval, substeps, rounds)

    def take_over(self, other: "SubstepController") -> None:
        """Take substeps that are as short as another's bodies have lately needed."""
        self._multiplier = max(self._multiplier, other._multiplier * self._dt / other._dt)
        self._last_error = max(self._last_error, other._last_error)
        self._is_braced |= other._is_braced

    def brace(self) -> None:
        """Start short when a wearer first drags its garment, as there is no error yet to go by."""
        if not self._is_braced:
            self._multiplier = max(self._multiplier, constants.MAX_MULTIPLIER)
            self._is_braced = True

    def refine(self) -> None:
        """Shorten the substeps, for a step that is taken again because it was unsafe."""
        raised = min(constants.RETAKE_RISE * self._multiplier, constants.MAX_MULTIPLIER)
        self._multiplier = max(raised, self._multiplier)

    @staticmethod
    def lenient(strain_ratios: tuple[float, float], overstretch: Floats) -> tuple[float, float]:
        """The errors to go by while a collider or a seam forces the cloth. A few edges are then
        always caught somewhere, and would set the substep for all.
        """
        if not (worst := overstretch.max()):
            return strain_ratios
        widespread = float(np.quantile(overstretch, constants.FORCED_QUANTILE)) / worst
        fraction = max(widespread, constants.FORCED_PEAK_FRACTION)
        first, second = (min(each, 1.0 + fraction * (each - 1.0)) for each in strain_ratios)
        return first, second

    def update(
        self,
        strain_ratios: tuple[float, float],
        depth: float,
        load_dt: float,
        air_dt: float,
        elapsed: float,
        is_forced: bool,
    ) -> bool:
        """Adapt to the worst errors of a step. Returns whether that step is worth taking again.

        strain_ratios: see `measure_strain`, without and with the limits' offsets. Shorter substeps
            would not lessen those, so they only keep the multiplier from falling.
        depth: how far a contact yielded, in gaps.
        load_dt, air_dt: the substeps that would bear other bodies' loads, and the air's.
        elapsed: the step's length. is_forced: whether a garment's wearer or seams force it.
        """
        yielded, stretched = (each / constants.MAX_STRAIN_RATIO for each in strain_ratios)
        error = max(yielded, depth / constants.MAX_CONTACT_DEPTH)
        load_limit, decay = self._dt / max(load_dt, self._min_dt), constants.MULTIPLIER_DECAY
        if load_limit > constants.MAX_MULTIPLIER:
            decay = max(decay, math.exp(-elapsed / constants.LOAD_FADE_TIME))
        before, decayed = self._multiplier, decay * self._multiplier
        if error > 1.0:
            is_crisis = error > max(1.02 * self._last_error, 2.0)
            rise = min(max(math.sqrt(error), constants.MIN_RISE), constants.MAX_RISE)
            limit = constants.MAX_CRISIS_MULTIPLIER if is_crisis else constants.MAX_MULTIPLIER
            if is_forced and depth < 2.0 * constants.MAX_CONTACT_DEPTH:
                by_stretch = max(self._dt / constants.MIN_FORCED_SUBSTEP, 1.0)
                is_sunk = depth > constants.MAX_CONTACT_DEPTH
                limit = constants.MAX_MULTIPLIER if is_sunk else min(limit, by_stretch)
            if yielded > 1.0 and load_limit > constants.MAX_MULTIPLIER:
                rise, limit = max(rise, constants.MIN_LOADED_RISE), max(limit, load_limit)
            if yielded > 1.0:
                limit = max(limit, self._dt / max(air_dt, self._min_dt))
            if strain_ratios[0] > constants.RETAKE_STRAIN_RATIO:
                rise = max(rise, constants.MIN_LOADED_RISE)
            self._multiplier = min(before * rise, max(limit, decayed))
        elif max(error, stretched) < 0.9:
            self._multiplier = max(decayed, 1.0)
        if self._multiplier > constants.RETAKE_RISE * before:
            return True
        self._last_error = error
        return False
