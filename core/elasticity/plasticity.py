"""Dents: perfect plasticity after von Mises, with a radial return at the end of each step.

    S' = s I + (y / |D|) D,    D = S - s I,    where |D| > y

    S  an element's stretch, and s the mean of its diagonal
    y  the greatest |D| that it bears. A bar that is strained by e has sqrt(2 / 3) (1 + nu) e.

The element's rest shape is changed so that it has the stretch S', scaled to keep its volume.
"""

import math

import numpy as np

from ..arrays import Floats, Table32
from ..jit import kernel
from ..numerics.vectors import add_scaled, cofactors, determinant, dot, multiply, scale
from .constants import MIN_VOLUME_RATIO
from .material import Batches, Material
from .stiffness import vector_at


def yield_limits(material: Material, strains: Floats, poisson_ratio: float) -> Table32:
    """y for each element, or no rows if it never yields. strains: e at each node."""
    if not strains.any():
        return np.empty((0, 0), np.float32)
    gain = math.sqrt(2.0 / 3.0) * (1.0 + poisson_ratio)
    return np.ascontiguousarray(gain / material.on_elements(1.0 / strains), np.float32)


@kernel
def flow(batches: Batches, limits: Table32) -> None:
    for index in range(len(limits)):
        batch = batches[index]
        for lane in range(limits.shape[1]):
            e, m = batch.stretch[:, lane], batch.rest_inverse[:, lane]
            stretch = (vector_at(e, 0, 3, 5), vector_at(e, 3, 1, 4), vector_at(e, 5, 4, 2))
            (xx, xy, zx), (_, yy, yz), (_, _, zz) = stretch
            mean = (xx + yy + zz) / 3.0
            x, y, z = (xx - mean, xy, zx), (xy, yy - mean, yz), (zx, yz, zz - mean)
            size = math.sqrt(dot(x, x) + dot(y, y) + dot(z, z))
            volume = determinant(stretch)
            if size <= limits[index, lane] or volume < MIN_VOLUME_RATIO:
                continue
            back = limits[index, lane] / size - 1.0
            x, y = add_scaled(stretch[0], x, back), add_scaled(stretch[1], y, back)
            z = add_scaled(stretch[2], z, back)
            gain = (volume / determinant((x, y, z))) ** (1.0 / 3.0)
            x, y, z = scale(x, gain), scale(y, gain), scale(z, gain)
            inverse = (vector_at(m, 0, 1, 2), vector_at(m, 3, 4, 5), vector_at(m, 6, 7, 8))
            columns = multiply(inverse, multiply(cofactors(stretch), (x, y, z)))
            for k in range(9):
                m[k] = columns[k // 3][k % 3] / volume
            e[0], e[1], e[2], e[3], e[4], e[5] = x[0], y[1], z[2], x[1], y[2], z[0]
