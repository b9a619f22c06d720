"""Struts, which keep the four nodes of another system's rigid shape rigid through the substeps.

    C = e . (d_a - d_b) - c t = 0

    d_a, d_b  the displacements of two of its nodes since the start of the step
    e         the unit vector between them at that start
    c         the value of e . (d_a - d_b) at the step's end, if nothing pushed the shape
    t         the fraction of the step that has passed

Without them a corner would give way more than the body does, and be left deep in the cloth.
"""

from typing import Annotated

import numpy as np

from ....arrays import Array, Layout
from ....jit import inline
from ....numerics.batches import lane
from ....numerics.lanes import load_row, row_dot
from .particles import SubstepParticles, correct

STRUT = np.dtype([("direction", "f4", 4), ("nodes", "u4", 2), ("move", "f4")])
Struts = Annotated[Array, Layout(STRUT, 1)]


@inline
def project_struts(struts: Struts, particles: SubstepParticles, now: float) -> None:
    """now: the fraction of the step at the end of this substep. A shape's nodes weigh alike."""
    for strut in struts:
        (a, b), direction = strut.nodes, lane(strut.direction)
        move = load_row(particles.displacements, a) - load_row(particles.displacements, b)
        half = direction * (row_dot(move, direction) - strut.move * now) * 0.5
        correct(particles, a, half * -1.0)
        correct(particles, b, half)
