"""The lowest elastic mode of a solid, by LOBPCG with one vector (Knyazev, 2001)."""

import math
from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Points
from ..geometry.weld import diagonal
from ..numerics.blocks import inner
from .constants import MAX_MODE_ITERATIONS, MODE_TOLERANCE

_Map = Callable[[Points], Points]


def lowest_eigenvalue(
    rest: Points, masses: Floats, multiply: _Map, precondition: _Map, project: _Map
) -> float:
    """The least value of  x . A x / x . M x,  among the moves x that `project` leaves.

    multiply, precondition: they apply A, and roughly its inverse.
    """
    # The first guess translates, stretches, bends and twists, so that it misses no mode.
    offsets = (rest - rest.mean(axis=0)) / diagonal(rest)
    x, y, z = offsets.T
    twist = np.column_stack([y * z, -2.0 * z * x, x * y])
    guess = project(0.1 + offsets + (offsets**2).sum(axis=1, keepdims=True) + twist)
    weights = masses[:, None]
    mode = project(precondition(weights * guess))
    # Each entry is a move, with A times it. They are the mode, its last change and a direction.
    basis, value = np.array([(mode, multiply(mode))]), math.inf
    for _ in range(MAX_MODE_ITERATIONS):
        basis /= np.sqrt([inner(weights * each, each) for each in basis[:, 0]])[:, None, None, None]
        stiffness = np.einsum("ani,bni->ab", basis[:, 0], basis[:, 1])
        sizes, axes = np.linalg.eigh(np.einsum("ani,bni->ab", basis[:, 0], weights * basis[:, 0]))
        axes = axes[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9])
        values, vectors = np.linalg.eigh(axes.T @ stiffness @ axes)
        last, value, shares = value, float(values[0]), axes @ vectors[:, 0]
        if last - value < MODE_TOLERANCE * value:
            break
        change = np.einsum("a,akni->kni", shares[1:], basis[1:])
        mode, force = shares[0] * basis[0] + change
        if not (direction := project(precondition(force - value * weights * mode))).any():
            break
        basis = np.array(
            [(mode, force), *[change] * int(change.any()), (direction, multiply(direction))]
        )
    return value
