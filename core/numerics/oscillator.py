"""The exact step of a damped spring whose anchor moves along a cubic."""

import math

import numpy as np

from ..arrays import Floats, Table

_RESOLVED = 0.8  # Radians a step.
_RINGING = 0.5  # A damping ratio.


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


def tuned_for_bdf2(rates: Floats, dampings: Floats, step: float) -> tuple[Floats, Floats]:
    """The w² and 2 z w with which BDF2 rings exactly as a spring with these w and z does.

    Where a step is too long to show the ringing, they are left as they are.
    """
    poles = step * rates * (np.sqrt(dampings**2 - 1.0 + 0j) * np.array([[1.0], [-1.0]]) - dampings)
    decays = np.exp(-np.where(abs(poles) < _RESOLVED, poles, 0.0))
    tuned = np.where(abs(poles) < _RESOLVED, 1.5 - 2.0 * decays + 0.5 * decays**2, poles) / step
    tuned = np.where(dampings < _RINGING, tuned, poles / step)
    return tuned.prod(axis=0).real, -tuned.sum(axis=0).real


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
