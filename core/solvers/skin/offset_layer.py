"""Layers that compute an offset for each frame, and the curves through their results."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Array, Floats, Points, Table
from ...jit import kernel
from ...model.skin import Layer
from ...numerics.vectors import add_scaled, load, store
from ...threads import parallel_for
from .deformer import SkinMotion
from .mesh import SkinMesh

# The rows of `CurveUpdate`'s history: the last frame's offset from the curves, how much that
# changed over the frame, and its slope at the frame's end.
_OFFSET, _CHANGE, _SLOPE = range(3)


class OffsetLayer(ABC):
    """A layer that only moves the end of the frame, by offsets times weights and strength."""

    has_inertia = False
    # The entries of its state whose last axis starts with a vector along the world's axes.
    vectors: ClassVar[tuple[str, ...]] = ()

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        self.mesh = mesh
        self.state: dict[str, Any] = {}
        self._weights = layer.weights

    @abstractmethod
    def offsets(self, motion: SkinMotion) -> Points:
        """The offsets from `motion.points` at full strength and weight, as a new array."""

    def step(self, motion: SkinMotion, strengths: Floats) -> None:
        if strengths[1] or self.has_inertia:
            moved = self.offsets(motion)
            arguments = (motion.points, self._weights, strengths[1], moved)
            parallel_for(_apply_offsets, len(moved), *arguments, weight=0.2)
            motion.points = moved

    def take_over(self, old: Self) -> None:
        self.state = old.state

    def carry(self, motion: Array) -> None:
        for name in self.vectors:
            self.state[name][..., :3] = self.state[name][..., :3] @ motion[:3]


class CurveUpdate:
    """Adds the earlier layers' offsets to the curves, so that a layer with inertia feels them.

    The offset becomes a cubic Hermite curve over the frame. The next frame is not known yet, so the
    slope at the end is a backward difference of second order.
    """

    has_inertia = False
    cost = 0.2

    def __init__(self, mesh: SkinMesh) -> None:
        self.state = {"history": np.zeros((3, 3 * mesh.count)), "has_slope": np.array(False)}

    def step(self, motion: SkinMotion, strengths: Floats) -> None:
        state, curves, points = self.state, motion.curves, motion.points.ravel()
        arguments = (bool(state["has_slope"]), state["history"], curves.reshape(4, -1))
        parallel_for(_update_curves, len(points), points, *arguments, weight=0.1)
        state["has_slope"] = np.array(motion.dt > 0.0)
        if not motion.dt:
            curves[:3] = curves[3]
        motion.points = curves[3]

    def take_over(self, old: Self) -> None:
        self.state = old.state

    def carry(self, motion: Array) -> None:
        self.state["history"] = (self.state["history"].reshape(3, -1, 3) @ motion[:3]).reshape(
            3, -1
        )


@kernel
def _apply_offsets(
    start: int, stop: int, points: Points, weights: Floats, strength: float, offsets: Points
) -> None:
    """Overwrite each offset with the point that it leads to."""
    for node in range(start, stop):
        gain = weights[node] * strength
        store(offsets[node], add_scaled(load(points[node]), load(offsets[node]), gain))


@kernel
def _update_curves(
    start: int, stop: int, points: Floats, has_slope: bool, history: Table, curves: Table
) -> None:
    for i in range(start, stop):
        before, after = history[_OFFSET, i], points[i] - curves[3, i]
        change = slope = first_slope = after - before
        if has_slope:
            first_slope, slope = history[_SLOPE, i], 1.5 * change - 0.5 * history[_CHANGE, i]
        curves[0, i] += before
        curves[1, i] += before + first_slope * (1 / 3)
        curves[2, i] += after - slope * (1 / 3)
        curves[3, i] = points[i]
        history[_OFFSET, i], history[_CHANGE, i], history[_SLOPE, i] = after, change, slope
