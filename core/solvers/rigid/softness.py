"""How constraints give, after the soft step of Box2D.

A constraint is a heavily damped spring, as stiff as its substep allows. After the bodies have
moved, a second pass without the spring takes back the velocity that it added. So an error is
mended, but leaves no energy behind.
"""

import math
from typing import NamedTuple

from ...jit import inline

_STIFFNESS = 0.5 * math.pi  # In radians a substep.
_DAMPING = 10.0
_SPRING = _STIFFNESS * (2.0 * _DAMPING + _STIFFNESS)
_GIVE = 1e-4  # In metres: how far a constraint may yield to its load,
_GIVE_SHARE = 0.005  # or this share of a small body's thickness.


class Pass(NamedTuple):
    """A sweep adds  -gain * mass * (speed + mending * error) - leak * impulse  to each impulse."""

    seconds: float  # Of the substep.
    elapsed: float  # Since the start of the step.
    mending: float
    gain: float
    leak: float


@inline
def pass_of(seconds: float, elapsed: float, is_relaxing: bool) -> Pass:
    if is_relaxing:
        return Pass(seconds, elapsed, 0.0, 1.0, 0.0)
    leak = 1.0 / (1.0 + _SPRING)
    return Pass(seconds, elapsed, _STIFFNESS**2 / (_SPRING * seconds), 1.0 - leak, leak)


@inline
def rate_for(load: float, thickness: float) -> float:
    """The substeps a second that a constraint needs. load: its force over its effective mass."""
    return math.sqrt(load / min(_GIVE, _GIVE_SHARE * thickness)) / _STIFFNESS
