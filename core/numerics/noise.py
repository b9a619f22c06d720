"""Value noise and gradient noise, which are smooth and are the same on every machine."""

import math

from ..arrays import IndexTable
from ..jit import inline
from .vectors import Vec

_LOW_BITS = 0x7FFFFFFF  # Hashes are kept to 31 bits, so that their products cannot overflow 64.


@inline
def noise(point: Vec, seed: int) -> float:
    """A value from -1 to 1 that changes over about one unit of distance."""
    total = 0.0
    for corner in range(8):
        weight, key = 1.0, seed
        for axis in range(3):
            side = (corner >> axis) & 1
            cell = math.floor(point[axis])
            t = point[axis] - cell
            eased = t * t * (3.0 - 2.0 * t)
            weight *= eased if side else 1.0 - eased
            key = _hash(key + cell + side)
        total += weight * (2.0 * key / _LOW_BITS - 1.0)
    return total


@inline
def perlin_noise(point: Vec, lattice: IndexTable) -> float:
    """Gradient noise from about -1 to 1, after Perlin, "Improving Noise" (2002).

    lattice: (period, 5), with the columns p, q and a vector g. The gradient at the corner (i, j, k)
        is g[q[p[i] + j] + k]. The period is a power of two, and indices wrap round it.
    """
    total, mask = 0.0, len(lattice) - 1
    i, j, k = math.floor(point[0]), math.floor(point[1]), math.floor(point[2])
    for corner in range(8):
        a, b, c = i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2)
        row = lattice[(lattice[(lattice[a & mask, 0] + b) & mask, 1] + c) & mask]
        x, y, z = point[0] - a, point[1] - b, point[2] - c
        total += _quintic(x) * _quintic(y) * _quintic(z) * (row[2] * x + row[3] * y + row[4] * z)
    return total


@inline
def hashed(i: int, j: int, k: int, seed: int) -> float:
    """A value from 0 to 1 for a cell of a grid."""
    return _hash(_hash(_hash(seed * 7919 + i) + j) + k) / _LOW_BITS


@inline
def _quintic(offset: float) -> float:
    """The weight of a corner at an offset from -1 to 1."""
    t = 1.0 - abs(offset)
    return t * t * t * (t * (6.0 * t - 15.0) + 10.0)


@inline
def _hash(key: int) -> int:
    key = ((key & _LOW_BITS) * 0x2C1B3C6D + 0x3779B9) & _LOW_BITS
    key = ((key ^ (key >> 15)) * 0x297A2D39) & _LOW_BITS
    return key ^ (key >> 13)
