"""The skin solver: each layer works on the motion that the layers before it leave."""

from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats
from ...geometry.weld import average_over_welds, least_over_welds, weld
from ...scene import Layer, Skin
from ...settings.skin import JiggleLayerSettings, type_of
from ...source import Sample, Span
from ...tracks import VertexTrack
from ..base import Surroundings
from .motion import Effect, Motion

# A stack of Jiggle layers does without these, and does not wait for their kernels.
if TYPE_CHECKING:
    from .figure import Figure


class SkinSolver:
    def __init__(self, skin: Skin, surroundings: Surroundings) -> None:
        self._skin, self._surroundings = skin, surroundings
        self._figure: Figure | None = None
        self._layers: list[Effect] = []
        self._curves = np.empty((4, *skin.rest.shape))
        self.offsets = np.zeros(skin.rest.shape, np.float32)
        if skin.joins:
            from .joins import JoinedSkins

            surroundings.shared(JoinedSkins).join(skin, self)

    def launch(self, span: Span) -> None:
        """Layers keep their state relative to the animation, so they have its velocity already."""
        if not self._layers:
            self._build(span.start)
        self._run(span.held(span.time, 0.0))

    def step(self, span: Span) -> None:
        self._run(span)

    def track(self) -> VertexTrack:
        return VertexTrack(self.offsets)

    def snapshot(self) -> Any:
        return deepcopy([layer.state for layer in self._layers])

    def restore(self, state: Any) -> None:
        for layer, own in zip(self._layers, deepcopy(state), strict=True):
            layer.state = own

    def _build(self, first: Sample) -> None:
        """The two sides of a seam can be painted differently. Both get the lesser weight, so
        that they do not part, and a weight of 0 holds."""
        skin = self._skin
        layers: list[Layer]
        if all(isinstance(layer.settings, JiggleLayerSettings) for layer in skin.layers):
            labels = weld(skin.rest)
            layers = [
                replace(layer, weights=least_over_welds(layer.weights, labels)[labels])
                for layer in skin.layers
            ]
        else:
            from .figure import Figure

            self._figure = Figure(skin, self._surroundings, first)
            layers = [_at_nodes(layer, self._figure) for layer in skin.layers]
        self._layers = [
            type_of(layer.settings).effect_class()(layer, self._figure or skin) for layer in layers
        ]

    def _run(self, span: Span) -> None:
        name, figure = self._skin.name, self._figure
        curves = span.curve((name, "cage"), out=self._curves)
        skinned = span.end[name, "cage"]
        if figure:
            figure.move(span.end)
            if figure.count < len(skinned):
                curves, skinned = curves.take(figure.nodes, axis=1), figure.at_nodes("cage")
        offsets = np.zeros(skinned.shape, np.float32)
        motion = Motion(curves, offsets, skinned, span.time, span.duration)
        strengths = np.stack([span.start[name, "strength"], span.end[name, "strength"]], axis=1)
        for layer, strength in zip(self._layers, strengths, strict=True):
            layer.step(motion, strength)
        is_split = figure and figure.count < len(self.offsets)
        self.offsets = offsets.take(figure.labels, axis=0) if figure and is_split else offsets


def _at_nodes(layer: Layer, figure: "Figure") -> Layer:
    def mean(values: Floats) -> Floats:
        return average_over_welds(values, figure.labels)[figure.nodes]

    paints = {name: mean(values) for name, values in layer.paints.items()}
    return replace(layer, weights=least_over_welds(layer.weights, figure.labels), paints=paints)
