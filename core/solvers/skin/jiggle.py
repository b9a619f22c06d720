"""The Jiggle layer: every vertex hangs on its own damped spring from its animated position.

With u the offset from the animated position g, w = 2 pi frequency, and z the damping ratio:

    u'' = -w² u - 2 z w u' - g''

The equation is linear and g is a cubic, so one exact step covers a frame. The result does not
depend on the frame rate, and cannot become unstable.
"""

import math
from typing import Protocol, Self

import numpy as np

from ...arrays import Array, Block, Floats, Indices, PointCurves
from ...jit import inline, kernel
from ...model.skin import Layer
from ...numerics.oscillator import oscillator_step
from ...numerics.vectors import ZERO, Vec, add_scaled, load, norm, scale, store, sub
from ...settings.skin import JiggleLayerSettings
from ...threads import parallel_for
from .constants import MAX_OFFSET_RATIO, PAINT_LEVELS
from .deformer import SkinMotion
from .soft_limit import soft_limit_scale

_NO_STEP = np.eye(2, 4)  # The transition matrix for dt = 0, which keeps the state.


class _Sized(Protocol):
    """The layer needs only the character's size, so it takes a `Skin` or a `SkinMesh`."""

    @property
    def size(self) -> float: ...


class JiggleLayer:
    has_inertia = True
    cost = 0.5

    def __init__(self, layer: Layer, skin: _Sized) -> None:
        assert isinstance(layer.settings, JiggleLayerSettings)
        self._vertices = np.flatnonzero(layer.weights).astype(np.int32)
        self._weights = layer.weights[self._vertices]
        self._limit = layer.settings.limit * skin.size or math.inf
        # Each vertex has one of a few springs, which the paints choose between.
        settings, none = layer.settings, np.zeros(len(layer.weights))
        paints = [
            layer.paints.get(each, none)[self._vertices]
            for each in ("stiffness_group", "damping_group")
        ]
        levels, choices = np.unique(
            np.round(paints[0] * PAINT_LEVELS) * (PAINT_LEVELS + 1)
            + np.round(paints[1] * PAINT_LEVELS),
            return_inverse=True,
        )
        stiff, damped = np.array(np.divmod(levels, PAINT_LEVELS + 1)) / PAINT_LEVELS
        self._choices = choices.astype(np.int32)
        self._frequencies = settings.frequency + stiff * (
            settings.painted_frequency - settings.frequency
        )
        self._dampings = settings.damping + damped * (settings.painted_damping - settings.damping)
        self._transitions = {0.0: np.tile(_NO_STEP, (len(levels), 1, 1))}
        # Each vertex's offset in metres, and its velocity in metres for each frame of length "dt".
        self.state = {"springs": np.zeros((len(self._vertices), 2, 3)), "dt": np.array(1.0)}

    def step(self, motion: SkinMotion, strengths: Floats) -> None:
        dt, state = motion.dt, self.state
        if dt not in self._transitions:
            springs = zip(self._frequencies.tolist(), self._dampings.tolist(), strict=True)
            steps = [oscillator_step(*spring, dt) for spring in springs]
            self._transitions = {0.0: self._transitions[0.0], dt: np.reshape(steps, (-1, 2, 4))}
        if dt and dt != state["dt"]:
            state["springs"][:, 1] *= dt / state["dt"]
            state["dt"] = np.array(dt)
        inputs = (
            self._vertices,
            self._weights,
            self._choices,
            self._transitions[dt],
            self._limit,
            strengths,
        )
        parallel_for(_step, len(self._vertices), *inputs, state["springs"], motion.curves)
        motion.points = motion.curves[3]
        if not dt:
            motion.curves[:3] = motion.points

    def take_over(self, old: Self) -> None:
        _, own, kept = np.intersect1d(self._vertices, old._vertices, True, return_indices=True)
        self.state["springs"][own], self.state["dt"] = old.state["springs"][kept], old.state["dt"]

    def carry(self, motion: Array) -> None:
        self.state["springs"] = self.state["springs"] @ motion[:3]


@kernel
def _step(
    start: int,
    stop: int,
    vertices: Indices,
    weights: Floats,
    choices: Indices,
    transitions: Block,
    limit: float,
    strengths: Floats,
    state: PointCurves,
    curves: PointCurves,
) -> None:
    """Advance each spring by a frame, and add its offset to the curves as a Hermite cubic.

    transitions: (springs, 2, 4), from `oscillator_step`. Time is measured in frames.
    """
    for i in range(start, stop):
        vertex, transition = vertices[i], transitions[choices[i]]
        c0, c1 = load(curves[0, vertex]), load(curves[1, vertex])
        c2, c3 = load(curves[2, vertex]), load(curves[3, vertex])
        acceleration = scale(sub(sub(c2, c1), sub(c1, c0)), 6.0)
        jerk = sub(scale(sub(sub(c3, c2), sub(c2, c1)), 6.0), acceleration)

        before, velocity_before = load(state[i, 0]), load(state[i, 1])
        inputs = (before, velocity_before, acceleration, jerk)
        after, velocity = _combine(transition[0], inputs), _combine(transition[1], inputs)
        if norm(after) > MAX_OFFSET_RATIO * limit:
            ratio = MAX_OFFSET_RATIO * limit / norm(after)
            after, velocity = scale(after, ratio), scale(velocity, ratio)
        store(state[i, 0], after)
        store(state[i, 1], velocity)

        gain = weights[i] * strengths[0] * soft_limit_scale(norm(before), limit)
        store(curves[0, vertex], add_scaled(c0, before, gain))
        store(curves[1, vertex], add_scaled(c1, add_scaled(before, velocity_before, 1 / 3), gain))
        gain = weights[i] * strengths[1] * soft_limit_scale(norm(after), limit)
        store(curves[2, vertex], add_scaled(c2, add_scaled(after, velocity, -1 / 3), gain))
        store(curves[3, vertex], add_scaled(c3, after, gain))


@inline
def _combine(weights: Array, vectors: tuple[Vec, Vec, Vec, Vec]) -> Vec:
    total = ZERO
    for term in range(4):
        total = add_scaled(total, vectors[term], weights[term])
    return total
