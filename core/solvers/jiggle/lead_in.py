"""The poses through which linked chains are led from the rest pose to the first frame.

A leg that starts raised is through the animated skirt, and nothing there tells which side it
belongs on. In the rest pose it is plain.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Array
from ...geometry.normals import unit_rows
from ...geometry.tapered_capsules import moved_tapered_capsules
from ...geometry.transforms import compose, determinants, invert
from ...numerics.vectors import TINY
from .constants import LEAD_IN_STEPS, LEAD_IN_WAIT
from .lattice import Pose


def lead_in(rest: Pose, start: Pose, anchor: int) -> Iterator[Pose]:
    """For each step, four poses along a new first axis, as Bezier controls.

    anchor: the bone that stays where it starts, while the character moves round it.
    """
    if not determinants(rest.bones[anchor]):
        return
    carry = compose(start.bones[anchor], invert(rest.bones[anchor]))
    rest = Pose(compose(carry, rest.bones), moved_tapered_capsules(carry, rest.capsules))
    volumes = rest.capsules[..., 3:] ** 3 + TINY
    centre = (volumes * rest.capsules[..., :3]).sum(axis=(0, 1)) / volumes.sum()
    for step in range(LEAD_IN_STEPS + LEAD_IN_WAIT):
        times = (step + np.linspace(0.0, 1.0, 4)[:, None, None, None]) / LEAD_IN_STEPS
        times = np.minimum(times, 1.0)
        eased = times * times * (3.0 - 2.0 * times)
        bones, capsules = (a + eased * (b - a) for a, b in zip(rest, start, strict=True))
        capsules[..., :3] = _swung(rest.capsules[..., :3], start.capsules[..., :3], centre, eased)
        yield Pose(bones, capsules)


def _swung(first: Array, last: Array, centre: Array, fractions: Array) -> Array:
    """Points on arcs round a centre. Straight lines would draw a knee up into its skirt."""
    near, far = (np.linalg.norm(each - centre, axis=-1, keepdims=True) for each in (first, last))
    directions = unit_rows(first + fractions * (last - first) - centre)
    return centre + (near + fractions * (far - near)) * directions
