"""The skin solver: a stack of deformers, each of which works on the result of the one before.

It follows chapters 13 ("Layered Skin Simulation") and 14 ("Dynamic Secondary Skin Deformations") of
Game Physics Pearls (2010). Each layer changes the positions x by

    x <- x + strength * weight * u(x)

where the strength is the layer's, the weight is the vertex's, and u is the layer's offset. The
layer's own module has the equation for u. What spreads along the skin is a solution y of

    (M + d² L) y = b

with M the diagonal matrix of the vertices' areas, L the cotangent Laplacian, d the distance to
spread over, and b the source. So it does not depend on the mesh's density. The result is the offset
from the animated mesh. See docs/methods/skin.md.

The two sides of a seam can be painted differently. Both get the lesser weight, so that they do not
part, and so that a weight of 0 always holds.
"""

from copy import deepcopy
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ...geometry.weld import average_over_welds, min_over_welds, weld
from ...model.skin import Layer, Skin
from ...model.source import Sample, Span
from ...model.tracks import VertexTrack
from ...settings.skin import JiggleLayerSettings, LayerSettings, type_of
from ..base import StepContext
from .deformer import Deformer, SkinMotion
from .keyed import KeyedLayer

if TYPE_CHECKING:
    from .stack import LayerStack

# The "module:class" of each type of layer.
_LAYER_CLASSES = {
    "JIGGLE": "jiggle:JiggleLayer",
    "SKINNING": "skinning:SkinningLayer",
    "COLLIDE": "collide:CollideLayer",
    "RELAX": "relax:RelaxLayer",
    "SMOOTH": "smooth:SmoothLayer",
    "DYNAMICS": "dynamics:DynamicsLayer",
    "UNTANGLE": "untangle:UntangleLayer",
    "FLESH": "flesh.layer:FleshLayer",
    "WRINKLES": "wrinkles:WrinkleLayer",
    "CLOTH": "cloth:ClothLayer",
}


def layer_class(settings: LayerSettings) -> Any:
    """The `Deformer` class for a layer's settings.

    Its module is imported only now, so that a bake compiles only the kernels of the layers in use.
    """
    module, name = _LAYER_CLASSES[type_of(settings).choice.name].split(":")
    return getattr(import_module(f".{module}", __package__), name)


class SkinSolver:
    """Runs the layers of one mesh. `offsets` is the result: (vertices, 3), in metres."""

    def __init__(self, skin: Skin, context: StepContext) -> None:
        self._skin, self._context = skin, context
        self._stack: LayerStack | None = None
        self._layers: list[tuple[int, KeyedLayer]] = []
        self._curves = np.empty((4, *skin.rest.shape))
        self.offsets = np.zeros(skin.rest.shape, np.float32)
        if skin.joins:
            from .joins import JoinedSkins  # Imported late, like the layers, for its kernels.

            context.shared(JoinedSkins).join(skin, self)

    def launch(self, span: Span) -> None:
        """Layers keep their state relative to the animation, so they start with its velocity."""
        if not (self._stack or self._layers):
            self._build(span.start)
        self.step(span.frozen(span.time, 0.0))

    def tune(self, sample: Sample) -> None:
        """Its layers take the settings at the end of each frame, as they take their strengths."""

    def step(self, span: Span) -> None:
        name, stack, curves = self._skin.name, self._stack, self._curves
        cage = skinned = span.end[name, "cage"]
        if any(layer.has_inertia for _, layer in self._layers):
            span.curve((name, "cage"), out=curves)
        points = curves[3]
        if stack:
            curves, cage = stack.mesh.at_nodes(curves), stack.mesh.at_nodes(cage)
            points, skinned = stack.posed(span)
        motion = SkinMotion(curves, points, skinned, span.time, span.duration)
        strengths = np.stack([span.start[name, "strength"], span.end[name, "strength"]], axis=1)
        for row, layer in self._layers:
            if name in span.cuts:
                layer.carry(span.cuts[name])
            layer.follow(span.end)
            layer.step(motion, strengths[row])
        offsets = np.subtract(motion.points, cage, out=np.empty(cage.shape, np.float32))
        self.offsets = stack.mesh.at_vertices(offsets) if stack else offsets

    def track(self) -> VertexTrack:
        return VertexTrack(self.offsets)

    def snapshot(self) -> Any:
        return deepcopy([layer.snapshot() for _, layer in self._layers])

    def restore(self, state: Any) -> None:
        for (_, layer), own in zip(self._layers, deepcopy(state), strict=True):
            layer.restore(own)

    def _build(self, first: Sample) -> None:
        skin, classes = self._skin, [layer_class(layer.settings) for layer in self._skin.layers]
        # Jiggle needs no connectivity, so a stack of only that skips the welded mesh and its
        # kernels.
        if all(isinstance(layer.settings, JiggleLayerSettings) for layer in skin.layers):
            labels = weld(skin.rest)

            def build(layer: Layer) -> Deformer:
                paints = {k: average_over_welds(v, labels) for k, v in layer.paints.items()}
                weights = min_over_welds(layer.weights, labels)[labels]
                return classes[0](replace(layer, weights=weights, paints=paints), skin)

            rows = enumerate(skin.layers)
            self._layers = [(row, KeyedLayer(skin.name, row, each, build)) for row, each in rows]
        else:
            from .stack import LayerStack

            self._stack = LayerStack(skin, classes, self._context, first)
            self._layers = self._stack.layers
