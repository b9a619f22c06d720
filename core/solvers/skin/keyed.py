"""A layer whose settings are keyed, or whose weights change. It is built anew when they do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...arrays import Array, Floats
from ...model.skin import Layer
from ...model.source import Sample, are_equal, keyed_in
from .deformer import Deformer, SkinMotion


class KeyedLayer:
    """`follow` gives it the settings of the frame at which its next step ends."""

    def __init__(
        self, name: str, row: int, layer: Layer, build: Callable[[Layer], Deformer]
    ) -> None:
        """name: of the skin. row: the layer's place in its stack."""
        self._place, self._first, self._build = (name, row), layer, build
        self._layer, self.deformer = layer, build(layer)
        self.has_inertia, self.cost = self.deformer.has_inertia, self.deformer.cost

    def follow(self, sample: Sample) -> None:
        if self._layer is self._first and not keyed_in(sample):
            return
        if self._differs_from(layer := self._first.at(sample, *self._place)):
            old, self._layer, self.deformer = self.deformer, layer, self._build(layer)
            self.deformer.take_over(old)

    def _differs_from(self, layer: Layer) -> bool:
        """The strength is left out, since each step is given that."""
        own = self._layer
        is_same = replace(layer.settings, strength=own.settings.strength) == own.settings
        weights = ({"": each.weights, **each.paints} for each in (layer, own))
        return not (is_same and are_equal(*weights))

    def step(self, motion: SkinMotion, strengths: Floats) -> None:
        self.deformer.step(motion, strengths)

    def carry(self, motion: Array) -> None:
        self.deformer.carry(motion)

    def snapshot(self) -> Any:
        own = self._layer
        return own.settings, own.weights, dict(own.paints), self.deformer.state

    def restore(self, state: Any) -> None:
        layer = replace(self._first, settings=state[0], weights=state[1], paints=state[2])
        if self._differs_from(layer):
            self._layer, self.deformer = layer, self._build(layer)
        self.deformer.state = state[3]
