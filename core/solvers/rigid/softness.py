"""Soft constraints, as in Box2D (b2MakeSoft).

A constraint with the position error C is a damped spring, of angular frequency omega and damping
ratio zeta. With implicit Euler over a substep h, an iteration adds to the accumulated impulse p

    dp = -mass_scale m (J v + bias_rate C) - impulse_scale p

    m, J v          the constraint's effective mass and velocity
    bias_rate       omega / (2 zeta + omega h)
    impulse_scale   1 / (1 + omega h (2 zeta + omega h))
    mass_scale      1 - impulse_scale

The product omega h is fixed, so a constraint is as stiff as its substep is short. Under a steady
force F it sags by F / (m omega²).

After the bodies have moved, the relax pass solves each constraint again, rigidly and without the
bias. That removes the velocity that the bias added, so correcting an error leaves no energy behind.
"""

import math
from typing import NamedTuple

from ...jit import inline
from .constants import DAMPING_RATIO, MAX_SAG, MAX_SAG_RATIO, OMEGA_H


class Softness(NamedTuple):
    """The coefficients of one pass over the constraints."""

    h: float
    elapsed: float  # The time from the start of the step to the bodies' current positions.
    bias_rate: float
    mass_scale: float
    impulse_scale: float


@inline
def softness_of(h: float, elapsed: float, is_relax: bool) -> Softness:
    if is_relax:
        return Softness(h, elapsed, 0.0, 1.0, 0.0)
    stiffness = OMEGA_H * (2.0 * DAMPING_RATIO + OMEGA_H)
    impulse_scale = 1.0 / (1.0 + stiffness)
    return Softness(h, elapsed, OMEGA_H**2 / (stiffness * h), 1.0 - impulse_scale, impulse_scale)


@inline
def required_rate(load: float, min_extent: float) -> float:
    """The substep rate 1 / h at which a constraint sags by just the tolerance.

    load: F / m, in m/s². min_extent: of the body, or infinity for the absolute tolerance alone.
    """
    return math.sqrt(load / min(MAX_SAG, MAX_SAG_RATIO * min_extent)) / OMEGA_H
