"""The motion of a mesh as a few morph targets, by principal components.

They are found a batch at a time, by subspace iteration on what the earlier ones leave. So the cost
is linear in frames, in vertices and in morphs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Block32, Floats, Floats32, IndexTable, Points32, Table, Table32
from ..jit import summing_kernel
from ..numerics.products import combined, dotted, principal_rows
from ..steps import Steps
from ..threads import in_parallel

_BATCH = 16
_SPARE = 8  # Further directions, which the next batch starts from.
_ITERATIONS = 2
_TILE = 512
_THINNING, _MOST_ROUNDS = 3_000_000_000, 30  # The first is rounds times components times values.


class Morphs(NamedTuple):
    shapes: Array  # (morphs, vertices, 3)
    weights: Array  # (frames, morphs), from 0 to 1.
    error: float


class _Basis(NamedTuple):
    shapes: Array  # (components, 3, vertices)
    weights: Table  # (components, frames)
    enough: int  # How many of the first keep within the tolerance. 0 if not even all do.


def morphs_of(
    offsets: Sequence[Points32], gains: Floats, tolerance: float, most: int = 0
) -> Steps[Morphs]:
    """The fewest that keep every vertex on every frame within the tolerance, and at most `most`.

    gains: for each frame, by how much an offset can grow before it is seen.
    """
    left = np.empty((len(offsets), 3, len(offsets[0])), np.float32)
    for row, frame in zip(left, offsets, strict=True):
        row[:] = frame.T
    if (error := _largest(left, gains)) <= tolerance:
        return Morphs(left[:0].swapaxes(1, 2), np.empty((len(left), 0)), error)
    mean = left.mean(axis=0, dtype=np.float64).astype(np.float32)
    left -= mean
    room = (
        0 if _largest(left, gains) <= tolerance else min(most or len(left), len(left)) - 1
    )  # One holds the mean.
    limits = ((tolerance / gains) ** 2).astype(np.float32)
    basis = yield from _components(left, limits, min(room + _BATCH, len(left) - 1))
    if basis.enough:
        basis = yield from _thinned(basis, left, limits)
    count, error = min(basis.enough or room, room), tolerance
    if count != basis.enough or not count:
        _strays(-basis.weights[count:], basis.shapes[count:], limits, left)
        error = _largest(left, gains)
    shapes, weights = basis.shapes[:count], basis.weights[:count]

    # Weights cannot be negative, so the first morph goes to where all the others are lowest.
    lows, spans = weights.min(axis=1), np.ptp(weights, axis=1)
    for low, shape in zip(lows, shapes, strict=True):
        mean += np.float32(low) * shape
    used = spans > 0.0
    shapes = np.concatenate([mean[None], shapes[used] * spans[used, None, None].astype(np.float32)])
    weights = np.vstack([np.ones(len(left)), (weights - lows[:, None])[used] / spans[used, None]])
    return Morphs(shapes.swapaxes(1, 2), weights.T, error)


def _components(left: Block32, limits: Floats32, most: int) -> Steps[_Basis]:
    """Takes whole batches out of `left`."""
    flat, random = left.reshape(len(left), -1), np.random.default_rng(0)
    shapes, weights, enough = left[:0], np.empty((0, len(left))), 0
    guess = random.normal(size=(_BATCH + _SPARE, len(left)))
    while not enough and len(shapes) < most:
        for _ in range(_ITERATIONS):
            guess = principal_rows(dotted(_tamed(combined(guess, flat)), flat))
            yield 0.0
        found = combined(guess[:_BATCH], flat).reshape(_BATCH, *left.shape[1:])
        is_met = ~_strays(guess[:_BATCH], found, limits, left).any(axis=0)
        enough = len(shapes) + int(is_met.argmax()) + 1 if is_met.any() else 0
        shapes, weights = np.concatenate([shapes, found]), np.concatenate([weights, guess[:_BATCH]])
        guess = np.vstack([guess[_BATCH:], random.normal(size=(_BATCH, len(left))) / len(left)])
    return _Basis(shapes, weights, enough)


def _thinned(basis: _Basis, left: Block32, limits: Floats32) -> Steps[_Basis]:
    """Components are best on average, but only the worst frames count, such as those of an impact.
    So those get more say, round by round, in mixing the components anew."""
    flat, count = basis.shapes.reshape(len(basis.shapes), -1), len(basis.shapes)
    sizes = np.sqrt(np.einsum("kn,kn->k", flat, flat, dtype=np.float64))
    sizes = np.maximum(sizes, 1e-6 * sizes.max())
    amounts, says, best = basis.weights * sizes[:, None], np.ones(len(left)), basis
    for _ in range(
        min(_THINNING // (count * left.size), _MOST_ROUNDS) if basis.enough > _SPARE else 0
    ):
        products = np.einsum("af,bf->ab", amounts * says, amounts)
        mixing = principal_rows(products + 1e-8 * products.trace() * np.eye(count))
        shapes = combined(mixing / sizes, flat).reshape(basis.shapes.shape)
        weights, goal = np.einsum("ab,bf->af", mixing, amounts), 5 * best.enough // 6
        # The last are put back one by one, so column i is for `goal + i` components.
        strays = _strays(-weights[goal:][::-1], shapes[goal:][::-1], limits, left.copy())[:, ::-1]
        is_met = ~strays.any(axis=0)
        if is_met.any() and goal + is_met.argmax() < best.enough:
            best = _Basis(shapes, weights, goal + int(is_met.argmax()))
        says *= 1.0 + (strays[:, : best.enough - goal or 1] > 0).mean(axis=1)
        yield 0.0
    return best


def _strays(weights: Table, shapes: Array, limits: Floats32, left: Block32) -> IndexTable:
    """Takes each component out of `left`. Counts the vertices that each leaves too far off."""
    strays = np.zeros((len(left), len(shapes)), np.int32)
    arguments = (np.ascontiguousarray(each, np.float32) for each in (weights, shapes))
    in_parallel(_peel, len(left), *arguments, limits, left, strays, weight=shapes.size / 50.0)
    return strays


def _tamed(rows: Table32) -> Table32:
    """So that their products neither vanish nor overflow in single precision."""
    return np.multiply(rows, 1.0 / (float(abs(rows[0]).max()) or 1.0), out=rows)


def _largest(offsets: Block32, gains: Floats) -> float:
    squares = np.einsum("fav,fav->fv", offsets, offsets).max(axis=1)
    return float((np.sqrt(squares) * gains).max())


@summing_kernel
def _peel(
    start: int,
    stop: int,
    weights: Table32,
    shapes: Block32,
    limits: Floats32,
    left: Block32,
    strays: IndexTable,
) -> None:
    for low in range(0, left.shape[2], _TILE):
        high = low + _TILE
        for frame in range(start, stop):
            x, y, z = left[frame, 0, low:high], left[frame, 1, low:high], left[frame, 2, low:high]
            for k in range(len(shapes)):
                u, v, w = shapes[k, 0, low:high], shapes[k, 1, low:high], shapes[k, 2, low:high]
                weight, limit, count = weights[k, frame], limits[frame], 0
                for i in range(len(x)):
                    a, b, c = x[i] - weight * u[i], y[i] - weight * v[i], z[i] - weight * w[i]
                    x[i], y[i], z[i] = a, b, c
                    count += a * a + b * b + c * c > limit
                strays[frame, k] += count
