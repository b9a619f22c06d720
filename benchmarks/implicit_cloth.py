"""The explicit cloth solver against an implicit method, vertex block descent.

A level sheet of Cotton swings down from one edge, without contact. The rival has only springs along
the threads, and no shear, bending or air, so its time is a lower bound. It gets the fewest steps
with which no edge stretches by more than Max Stretch.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numba
import numpy as np

from ..core import simulate
from ..core.arrays import Array
from ..core.settings.cloth import ClothSettings
from .measure import Row, seconds

_SIZE, _FRAMES, _ITERATIONS = 1.5, 16, 5
_COTTON = ClothSettings()


def rows() -> Iterator[Row]:
    _descent(_sheet(4), 1)  # Compiles it.
    for side in (71, 224):
        points, frames = _sheet(side), list[Array]()
        time = seconds(partial(_record, frames, _explicit, points))
        yield Row(
            f"Swinging sheet of {side**2:,} vertices: time, stretch",
            f"{time:.1f} s, {_stretch(frames):.1%}",
        )
        for steps in (4 << k for k in range(8)):
            time = seconds(partial(_record, frames, partial(_descent, steps=steps), points))
            if _stretch(frames) <= _COTTON.max_stretch:
                break
        yield Row(
            f"... vertex block descent, {steps} steps a frame",
            f"{time:.1f} s, {_stretch(frames):.1%}",
        )


def _record(frames: list[Array], method: Callable[[Array], Iterable[Array]], points: Array) -> None:
    frames[:] = method(points)


def _sheet(side: int) -> Array:
    places = np.linspace(0.0, _SIZE, side)
    return np.stack([*np.meshgrid(places, places, indexing="ij"), np.zeros((side, side))], axis=-1)


def _stretch(frames: list[Array]) -> float:
    longest = max(np.linalg.norm(np.diff(frames, axis=axis), axis=3).max() for axis in (1, 2))
    return float(longest * (len(frames[0]) - 1) / _SIZE - 1.0)


def _explicit(points: Array) -> Array:
    side, at = len(points), np.arange(points.size // 3).reshape(points.shape[:2])
    quads = np.stack([at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]], axis=-1).reshape(-1, 4)
    triangles, pins = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), 1.0 * (at.ravel() < side)
    frames = simulate(
        "CLOTH", points.reshape(-1, 3), triangles, _FRAMES, pins=pins, self_collision=False
    )
    return frames.reshape(-1, *points.shape)


def _descent(points: Array, steps: int) -> list[Array]:
    edge, dt = _SIZE / (len(points) - 1), 1.0 / (24.0 * steps)
    now, before, frames = points.copy(), points.copy(), [points]
    for _ in range(_FRAMES - 1):
        _steps(
            now,
            before,
            points.copy(),
            steps,
            dt,
            edge,
            _COTTON.area_density * edge**2 / dt**2,
            _COTTON.stretch,
        )
        frames.append(now.copy())
    return frames


@numba.njit(fastmath=True)  # type: ignore[untyped-decorator, unused-ignore]
def _steps(
    x: Array,
    before: Array,
    inertial: Array,
    steps: int,
    dt: float,
    edge: float,
    inertia: float,
    k: float,
) -> None:
    """Backward Euler. Each sweep gives each vertex one Newton step, with its neighbours held."""
    side = len(x)
    for _ in range(steps):
        inertial[:] = 2.0 * x - before
        inertial[1:, :, 2] -= 9.81 * dt * dt
        before[:] = x
        x[:] = inertial
        for sweep in range(2 * _ITERATIONS):
            for i in range(1, side):
                for j in range((i + sweep) & 1, side, 2):
                    px, py, pz = x[i, j, 0], x[i, j, 1], x[i, j, 2]
                    fx, fy = inertia * (inertial[i, j, 0] - px), inertia * (inertial[i, j, 1] - py)
                    fz, xy, xz, yz = inertia * (inertial[i, j, 2] - pz), 0.0, 0.0, 0.0
                    xx = yy = zz = inertia
                    for a, b in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                        if a < side and 0 <= b < side:
                            u, v, w = x[a, b, 0] - px, x[a, b, 1] - py, x[a, b, 2] - pz
                            square = u * u + v * v + w * w
                            pull = k * (1.0 - edge / math.sqrt(square))
                            fx, fy, fz = fx + pull * u, fy + pull * v, fz + pull * w
                            across = max(pull, 0.0)
                            along = (k - across) / square
                            xx, yy = xx + across + along * u * u, yy + across + along * v * v
                            zz, xy = zz + across + along * w * w, xy + along * u * v
                            xz, yz = xz + along * u * w, yz + along * v * w
                    c, d, e = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
                    f, g, h = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
                    scale = 1.0 / (xx * c + xy * d + xz * e)
                    x[i, j, 0] += scale * (c * fx + d * fy + e * fz)
                    x[i, j, 1] += scale * (d * fx + f * fy + g * fz)
                    x[i, j, 2] += scale * (e * fx + g * fy + h * fz)
