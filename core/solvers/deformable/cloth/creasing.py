"""Creases: a hinge that bends past its yield angle takes the excess into its angle at rest."""

import numpy as np

from ....arrays import Floats32
from ....jit import kernel
from ..explicit.bending import Hinges


@kernel
def yield_hinges(hinges: Hinges, yield_angles: Floats32) -> None:
    """yield_angles: for each hinge, in radians."""
    for index in range(len(yield_angles)):
        hinge, lane, limit = hinges[index // 8], index % 8, yield_angles[index]
        if abs(hinge.angle[lane]) > limit:
            excess = hinge.angle[lane] - np.sign(hinge.angle[lane]) * limit
            cosine, sine = hinge.rest[0, lane], hinge.rest[1, lane]
            hinge.rest[0, lane] = cosine * np.cos(excess) - sine * np.sin(excess)
            hinge.rest[1, lane] = sine * np.cos(excess) + cosine * np.sin(excess)
            hinge.angle[lane] -= excess
