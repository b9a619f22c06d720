"""The extra length of a strand that starts too short for the bodies that it holds or touches.

It would otherwise snap to its length in the first step, and hurl them. Instead it starts at the
length that it has, and draws the surplus in with a small acceleration.
"""

import numpy as np

from ...arrays import Array, Floats
from ...model.source import Span
from .constants import DRAWING_ACCELERATION, DRAWN_LENGTH_TOLERANCE, GRAVITY


class Surplus:
    def __init__(self, lengths: Floats, reached: Floats, spans: Floats) -> None:
        """For each strand: its true length, that of its first shape, and between its ends."""
        self.amounts = reached - lengths
        # Straight segments need a little more length round a pulley than the curve that was drawn.
        self._is_kept = (self.amounts < DRAWN_LENGTH_TOLERANCE * lengths) & (spans < lengths)

    def over(self, span: Span) -> Array:
        """(4, strands): about the Bezier controls of what is left, over a frame."""
        times = np.maximum(span.time + np.linspace(0.0, span.duration, 4), 0.0)[:, None]
        done = np.minimum(times / (drawing_times(self.amounts) + 1e-30), 1.0) * ~self._is_kept
        return self.amounts * np.cos(done * np.pi / 2.0) ** 2


def drawing_times(distances: Floats) -> Floats:
    """The seconds in which a rope draws a body in by some distances, easing in and out."""
    return np.pi * np.sqrt(distances / (2.0 * DRAWING_ACCELERATION * GRAVITY))
