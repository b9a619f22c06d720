"""The skin solver: each layer works on the motion that the layers before it leave."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...geometry.weld import average_over_welds, weld
from ...scene import Skin
from ...settings.skin import JiggleLayerSettings, LayerSettings
from ...source import Span
from ...tracks import VertexTrack
from ..base import Surroundings
from .jiggle import JiggleLayer

_LAYERS: dict[type[LayerSettings], type[JiggleLayer]] = {JiggleLayerSettings: JiggleLayer}


class SkinSolver:
    def __init__(self, skin: Skin, surroundings: Surroundings) -> None:
        self._name = skin.name
        # The two sides of a seam can be painted differently, and would then part.
        welds = weld(skin.rest)
        self._layers = [
            _LAYERS[type(layer.settings)](
                replace(layer, weights=average_over_welds(layer.weights, welds)), skin.size
            )
            for layer in skin.layers
        ]
        self._offsets = np.zeros(skin.rest.shape, np.float32)
        self._curves = np.empty((4, *skin.rest.shape))

    def launch(self, span: Span) -> None:
        """Layers keep their state relative to the animation, so they have its velocity already."""

    def step(self, span: Span) -> None:
        curves = span.curve((self._name, "cage"), out=self._curves)
        channel = (self._name, "strength")
        strengths = np.stack([span.start[channel], span.end[channel]], axis=1)
        self._offsets = np.zeros_like(self._offsets)
        for layer, strength in zip(self._layers, strengths, strict=True):
            layer.step(curves, span.duration, strength, self._offsets)

    def track(self) -> VertexTrack:
        return VertexTrack(self._offsets)

    def snapshot(self) -> Array:
        return np.concatenate([layer.state for layer in self._layers])

    def restore(self, state: Array) -> None:
        for layer in self._layers:
            layer.state[:], state = np.split(state, [len(layer.state)])
