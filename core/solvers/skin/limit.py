"""Keeping the skin near its animation, through cuts and teleports."""

import math

from ...jit import inline

# A spring itself is reined in this far past the limit, so that a cut is soon forgotten.
LEASH = 3.0
# Offsets are untouched up to this share of the limit, and approach the limit smoothly above it.
_KNEE = 0.75


@inline
def share_within(distance: float, limit: float) -> float:
    """The factor that keeps an offset of this length within the limit."""
    knee = _KNEE * limit
    if distance <= knee:
        return 1.0
    return (knee + (limit - knee) * math.tanh((distance - knee) / (limit - knee))) / distance
