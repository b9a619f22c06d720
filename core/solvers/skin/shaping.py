"""Layers that work out an offset for each frame, and leave the curve between frames to this."""

from abc import ABC, abstractmethod

import numpy as np

from ...arrays import Array, Floats, PointCurves, Points, Points32
from ...jit import kernel
from ...numerics.vectors import add_scaled, add_to, load, scale, store, sub
from ...scene import Layer
from ...threads import in_parallel
from .figure import Figure
from .motion import Motion

_SHOWN, _STRIDE, _SLOPE = range(3)


class ShapingLayer(ABC):
    has_memory = False  # So that it must run even while it is not shown.

    def __init__(self, layer: Layer, figure: Figure) -> None:
        self.figure = figure
        self._weights = layer.weights
        self.state: dict[str, Array] = {
            "history": np.zeros((3, figure.count, 3)),
            "has_slope": np.array(False),
        }

    @abstractmethod
    def offsets(self, motion: Motion) -> Points:
        """From `motion.points`, at full strength and weight."""

    @property
    def shown(self) -> Points:
        return self.state["history"][_SHOWN]

    def step(self, motion: Motion, strengths: Floats) -> None:
        history, strength = self.state["history"], float(strengths[1])
        offsets = self.offsets(motion) if strength or self.has_memory else np.zeros_like(self.shown)
        course = (bool(self.state["has_slope"]), history, motion.curves, motion.offsets)
        in_parallel(_add, len(offsets), offsets, self._weights, strength, *course)
        self.state["has_slope"] = np.array(motion.duration > 0.0)
        if not motion.duration:
            motion.curves[:3] = motion.points


@kernel
def _add(
    start: int,
    stop: int,
    offsets: Points,
    weights: Floats,
    strength: float,
    has_slope: bool,
    history: PointCurves,
    curves: PointCurves,
    totals: Points32,
) -> None:
    """The next frame is not known yet, so the slope is a backward difference of second order."""
    for vertex in range(start, stop):
        before = load(history[_SHOWN, vertex])
        after = scale(load(offsets[vertex]), weights[vertex] * strength)
        stride = slope = first_slope = sub(after, before)
        if has_slope:
            first_slope = load(history[_SLOPE, vertex])
            slope = add_scaled(stride, sub(stride, load(history[_STRIDE, vertex])), 0.5)
        add_to(curves[0, vertex], before, 1.0)
        add_to(curves[1, vertex], add_scaled(before, first_slope, 1 / 3), 1.0)
        add_to(curves[2, vertex], add_scaled(after, slope, -1 / 3), 1.0)
        add_to(curves[3, vertex], after, 1.0)
        add_to(totals[vertex], after, 1.0)
        store(history[_SHOWN, vertex], after)
        store(history[_STRIDE, vertex], stride)
        store(history[_SLOPE, vertex], slope)
