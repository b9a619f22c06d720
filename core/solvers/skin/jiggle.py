"""The jiggle layer: every vertex hangs on a damped spring from where the layers below put it.

The spring is linear and its anchor follows a cubic, so one exact step covers a frame. The
result does not depend on the frame rate, and nothing can blow up.
"""

import math

import numpy as np

from ...arrays import Array, Floats, Indices, PointCurves, Points32, Table
from ...jit import inline, kernel
from ...numerics.oscillator import oscillator_step
from ...numerics.vectors import ZERO, Vec, add_scaled, load, norm, scale, store, sub
from ...scene import Layer
from ...settings.skin import JiggleLayerSettings
from ...threads import in_parallel

# Offsets are untouched up to this share of the limit, and approach the limit smoothly above it.
_KNEE = 0.75
# The spring itself is reined in this far past the limit, so that a cut is soon forgotten.
_LEASH = 3.0


class JiggleLayer:
    def __init__(self, layer: Layer, size: float) -> None:
        assert isinstance(layer.settings, JiggleLayerSettings)
        self._settings = layer.settings
        self._vertices = np.flatnonzero(layer.weights).astype(np.int32)
        self._weights = layer.weights[self._vertices]
        self._limit = layer.settings.limit * size or math.inf
        self._duration = 0.0
        # Each vertex's offset and its velocity, in metres a frame.
        self.state = np.zeros((len(self._vertices), 2, 3))

    def step(
        self, curves: PointCurves, duration: float, strengths: Floats, offsets: Points32
    ) -> None:
        """Add the layer's motion to `curves`, and its offsets at their end to `offsets`.

        strengths: at the start and at the end of the frame.
        """
        settings = self._settings
        if duration != self._duration:
            self._transition = oscillator_step(settings.frequency, settings.damping, duration)
            self.state[:, 1] *= duration / (self._duration or duration)
            self._duration = duration
        in_parallel(
            _step,
            len(self._vertices),
            self._vertices,
            self._weights,
            self._transition,
            self._limit,
            strengths,
            self.state,
            curves,
            offsets,
        )


@kernel
def _step(
    start: int,
    stop: int,
    vertices: Indices,
    weights: Floats,
    transition: Table,
    limit: float,
    strengths: Floats,
    state: PointCurves,
    curves: PointCurves,
    offsets: Points32,
) -> None:
    for i in range(start, stop):
        vertex = vertices[i]
        c0, c1 = load(curves[0, vertex]), load(curves[1, vertex])
        c2, c3 = load(curves[2, vertex]), load(curves[3, vertex])
        acceleration = scale(sub(sub(c2, c1), sub(c1, c0)), 6.0)
        jerk = sub(scale(sub(sub(c3, c2), sub(c2, c1)), 6.0), acceleration)

        before, speed_before = load(state[i, 0]), load(state[i, 1])
        inputs = (before, speed_before, acceleration, jerk)
        after, speed = _combine(transition[0], inputs), _combine(transition[1], inputs)
        if norm(after) > _LEASH * limit:
            reined = _LEASH * limit / norm(after)
            after, speed = scale(after, reined), scale(speed, reined)
        store(state[i, 0], after)
        store(state[i, 1], speed)

        share = weights[i] * strengths[0] * _share_within(norm(before), limit)
        store(curves[0, vertex], add_scaled(c0, before, share))
        store(curves[1, vertex], add_scaled(c1, add_scaled(before, speed_before, 1 / 3), share))
        share = weights[i] * strengths[1] * _share_within(norm(after), limit)
        store(curves[2, vertex], add_scaled(c2, add_scaled(after, speed, -1 / 3), share))
        store(curves[3, vertex], add_scaled(c3, after, share))
        for axis in range(3):
            offsets[vertex, axis] += after[axis] * share


@inline
def _combine(weights: Array, vectors: tuple[Vec, Vec, Vec, Vec]) -> Vec:
    total = ZERO
    for term in range(4):
        total = add_scaled(total, vectors[term], weights[term])
    return total


@inline
def _share_within(distance: float, limit: float) -> float:
    """The factor that keeps an offset of this length within the limit."""
    knee = _KNEE * limit
    if distance <= knee:
        return 1.0
    return (knee + (limit - knee) * math.tanh((distance - knee) / (limit - knee))) / distance
