"""Soft pins, which are critically damped springs to the animation, and pins that take hold."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Floats, Points
from ...numerics.cubic import value_at
from .constants import HALF_PIN_FREQUENCY, PIN_CATCH_TIME


def pin_frequencies(weights: Floats) -> Floats:
    """The angular frequency of the spring for each pin's weight, in rad/s."""
    return HALF_PIN_FREQUENCY * np.sqrt(weights / np.maximum(1.0 - weights, 1e-12))


class Glide(NamedTuple):
    """How the nodes that a pin catches come to their animation, from where it caught them."""

    controls: Array  # (4, nodes, 3): the Bezier controls of each one's offset from the animation.
    start: float  # In seconds.

    @classmethod
    def of(cls, offsets: Points, velocities: Points, time: float) -> "Glide":
        onward = offsets + velocities * (PIN_CATCH_TIME / 3.0)
        return cls(np.stack([offsets, onward, 0.0 * offsets, 0.0 * offsets]), time)

    def offsets_at(self, time: float) -> Points:
        return value_at(self.controls, min((time - self.start) / PIN_CATCH_TIME, 1.0))

    def has_ended(self, time: float) -> bool:
        return time >= self.start + PIN_CATCH_TIME
