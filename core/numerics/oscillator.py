"""The exact step of a damped spring whose anchor moves along a cubic."""

import math

import numpy as np

from ..arrays import Table


def oscillator_step(frequency: float, damping: float, duration: float) -> Table:
    """The (2, 4) matrix that takes (u, u', a, a') to (u, u') a step later.

    u is the offset from the anchor, whose acceleration a is linear in time:
        u'' = -w^2 u - 2 z w u' - a
    Time is measured in steps, for the derivatives too.
    """
    w = 2.0 * math.pi * frequency * duration
    rates = np.array(
        [[0, 1, 0, 0], [-w * w, -2.0 * damping * w, -1, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    )
    return _exponential(rates)[:2].copy()


def _exponential(matrix: Table) -> Table:
    """By scaling and squaring. Unlike the closed form, it has no special case at z = 1."""
    halvings = math.ceil(math.log2(abs(matrix).sum())) + 1
    small = matrix / 2.0**halvings
    term = total = np.eye(len(matrix))
    for order in range(1, 16):
        term = term @ small / order
        total = total + term
    for _ in range(halvings):
        total = total @ total
    return total
