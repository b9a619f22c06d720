"""The speed at which a motor seeks a goal."""

from typing import Any

import numpy as np

from ..jit import jitable

_RATE = 40.0  # In 1/s. Close to its goal, a motor closes the gap at this rate.
_BRAKING = 0.5  # It plans to stop with this fraction of its strength. The rest is for its load.


@jitable
def servo_speed(gap: Any, max_speed: Any, acceleration: Any) -> Any:
    """For numbers or arrays. A `max_speed` of 0 is no limit. acceleration: the motor's greatest."""
    speed = np.minimum(_RATE * np.abs(gap), np.sqrt(2.0 * _BRAKING * acceleration * np.abs(gap)))
    return np.sign(gap) * np.minimum(speed, np.abs(max_speed) + speed * (max_speed == 0.0))
