"""Force fields on the nodes of a body."""

from typing import NamedTuple

import numpy as np

from ..arrays import Points
from ..jit import kernel
from ..numerics.cubic import weights_at
from ..numerics.vectors import add_to, load
from .fields import Fields, field_force


class Air(NamedTuple):
    """The fields at one moment, which is a share of the way through a frame."""

    fields: Fields
    time: float
    share: float
    travel: tuple[float, float, float]

    def velocities(self, points: Points, gain: float) -> Points:
        velocities = np.zeros_like(points) - self.travel
        if len(self.fields) and gain:
            blow(self.fields, points, self.time, self.share, gain, velocities)
        return velocities


@kernel
def blow(
    fields: Fields, points: Points, time: float, share: float, gain: float, out: Points
) -> None:
    """Add `gain` times the force at each point, a share of the way through the frame."""
    when = weights_at(share)
    for index in range(len(points)):
        add_to(out[index], field_force(fields, load(points[index]), time, when, 0.0), gain)
