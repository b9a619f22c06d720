"""The smallest ball, or capsule, that holds some points."""

import math

import numpy as np

from ..arrays import Array, Points, Table
from ..jit import inline, kernel
from ..numerics.vectors import TINY, Vec, add_scaled, clamp, dot, lerp, load, norm, store, sub
from .capsules import capsule_volumes, principal_axes

_NUDGES = np.random.default_rng(0).normal(size=(1500, 6))


def enclosing_ball(points: Points) -> Array:
    """As a capsule, (7,), whose ends coincide."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2.0
    return _tightened(points, np.array([middle, middle]), True)


def enclosing_capsule(points: Points, axes: Array | None = None) -> Array:
    """(7,): both ends, then the radius. axes: to start from; by default the principal one."""
    tries = []
    for axis in principal_axes(points)[2:] if axes is None else axes:
        along = np.einsum("ni,i->n", points, axis)
        across = points - along[:, None] * axis
        centre, _, radius = np.split(enclosing_ball(across), [3, 6])
        caps = np.sqrt(np.maximum(radius**2 - np.square(across - centre).sum(axis=1), 0.0))
        ends = centre + np.outer([(along + caps).min(), (along - caps).max()], axis)
        tries.append(_tightened(points, ends, False))
    return tries[int(capsule_volumes(np.array(tries)).argmin())]


def _tightened(points: Points, ends: Points, is_ball: bool) -> Array:
    radius = _tighten(np.ascontiguousarray(points, np.float64), ends, is_ball, _NUDGES)
    return np.append(ends, radius)


@kernel
def _tighten(points: Points, ends: Points, is_ball: bool, nudges: Table) -> float:
    """Nudge the ends at random. The volume has creases, on which a gradient would stall."""
    head, tail = load(ends[0]), load(ends[1])
    radius = _radius(points, head, tail, math.inf)
    least, stride = _volume(head, tail, radius), 0.2 * radius
    for turn in range(len(nudges)):
        row = nudges[turn]
        a = add_scaled(head, load(row), stride * (turn % 3 != 1 or is_ball))
        b = a if is_ball else add_scaled(tail, (row[3], row[4], row[5]), stride * (turn % 3 != 2))
        wider = _radius(points, a, b, radius + 2.0 * stride)
        if _volume(a, b, wider) < least:
            head, tail, radius, least, stride = a, b, wider, _volume(a, b, wider), 1.5 * stride
        else:
            stride *= 0.98
        if stride < 1e-6 * radius:
            break
    store(ends[0], head)
    store(ends[1], tail)
    return radius


@inline
def _radius(points: Points, head: Vec, tail: Vec, hopeless: float) -> float:
    axis, most = sub(tail, head), 0.0
    inverse = 1.0 / max(dot(axis, axis), TINY)
    for index in range(len(points)):
        point = load(points[index])
        gap = sub(point, lerp(head, tail, clamp(dot(sub(point, head), axis) * inverse, 0.0, 1.0)))
        most = max(most, dot(gap, gap))
        if most > hopeless * hopeless:
            return math.inf
    return math.sqrt(most)


@inline
def _volume(head: Vec, tail: Vec, radius: float) -> float:
    return radius * radius * (norm(sub(tail, head)) + 4.0 / 3.0 * radius)
