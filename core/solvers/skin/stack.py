"""A stack with any layer other than Jiggle. It works on the welded mesh.

The layers before the first one with inertia need only the pose. So some of them work on the next
frame, on another thread, while the other layers and Blender work on this one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Floats, Points
from ...collision.colliders import MovingColliders
from ...geometry.weld import average_over_welds, min_over_welds
from ...model.skin import Layer, Skin
from ...model.source import Sample, Span
from ...settings.skin import CollideSettings, LayerSettings
from ...threads import Lookahead, parallel_map
from ..base import StepContext
from .constants import READ_COST
from .deformer import Deformer, SkinMotion
from .jiggle import JiggleLayer
from .keyed import KeyedLayer
from .mesh import SkinMesh
from .offset_layer import CurveUpdate

_NO_LAYER = Layer(LayerSettings(), np.empty(0))  # For a step between layers, which has no keys.


class LayerStack:
    def __init__(self, skin: Skin, classes: list[Any], context: StepContext, first: Sample) -> None:
        """`classes` has the `Deformer` class of each of the skin's layers."""
        liquids = {each.name for each in context.colliders.tracked.values() if each.liquid_density}
        early = _count_to_run_ahead(classes, skin.layers, liquids)
        self.mesh = mesh = SkinMesh(skin, context, first)
        met = {name for layer in skin.layers[:early] for name in (*layer.muscles, *layer.pressers)}
        colliders = MovingColliders([e for e in context.stage.colliders if e.listed_name in met])
        ahead = mesh.with_colliders(colliders)

        def build(row: int) -> KeyedLayer:
            def deformer(layer: Layer) -> Deformer:
                return classes[row](_at_nodes(layer, mesh), ahead if row < early else mesh)

            return KeyedLayer(skin.name, row, skin.layers[row], deformer)

        layers = parallel_map(build, range(len(classes)), mesh.count)
        self._posed = Lookahead(partial(_run_ahead, ahead, layers[:early]), early * mesh.count)
        # The layers that do not run ahead, each with its row in the "strength" channel.
        self.layers: list[tuple[int, KeyedLayer]] = []
        for row in range(early, len(layers)):
            if layers[row].has_inertia and row and classes[row - 1] is not JiggleLayer:
                update = KeyedLayer(skin.name, -1, _NO_LAYER, lambda _: CurveUpdate(mesh))
                self.layers.append((row, update))
            self.layers.append((row, layers[row]))

    def posed(self, span: Span) -> tuple[Points, Points]:
        """The `points` and the `skinned` points that the first of `layers` starts from."""
        result = self._posed.result_for(span.end, upcoming=span.after)
        if self.layers:
            self.mesh.move(span.end)
        return result


def _count_to_run_ahead(
    classes: list[type[Deformer]], layers: Sequence[Layer], liquids: set[str]
) -> int:
    """How many layers should run ahead to balance the two threads. It changes no result.

    liquids: their names. A layer that meets one needs its last frame, for the skin's velocity.
    """
    costs = [each.cost * _has_work(layer) for each, layer in zip(classes, layers, strict=True)]
    pairs = enumerate(zip(classes, layers, strict=True))
    with_state = (
        row for row, (each, layer) in pairs if each.has_inertia or layer.pressers & liquids
    )
    stateless = next(with_state, len(classes))
    return min(range(stateless + 1), key=lambda n: max(sum(costs[:n]), sum(costs[n:]) + READ_COST))


def _has_work(layer: Layer) -> bool:
    """A Collide layer without muscles or colliders costs nothing."""
    return bool(layer.muscles or layer.pressers) or not isinstance(layer.settings, CollideSettings)


def _run_ahead(mesh: SkinMesh, layers: list[KeyedLayer], sample: Sample) -> tuple[Points, Points]:
    """Run layers without inertia on one frame's pose. They need no curves."""
    cage = mesh.at_nodes(sample[mesh.name, "cage"])
    motion = SkinMotion(np.empty((4, 0, 3)), cage, cage, 0.0, 0.0)
    if layers:
        mesh.move(sample)
        mesh.colliders.move(Span([sample], 0, 0.0, 0.0))
    for layer, strength in zip(layers, mesh.channel("strength"), strict=False):
        layer.follow(sample)
        layer.step(motion, np.array([strength, strength]))
    return motion.points, motion.skinned


def _at_nodes(layer: Layer, mesh: SkinMesh) -> Layer:
    """The layer with its weights and paints given for each node instead of each vertex."""

    def mean(values: Floats) -> Floats:
        return average_over_welds(values, mesh.labels)[mesh.nodes]

    paints = {name: mean(values) for name, values in layer.paints.items()}
    weights = min_over_welds(layer.weights, mesh.labels)
    if getattr(layer.settings, "spares_bones", False):
        weights *= 1.0 - mesh.hardness
    return replace(layer, weights=weights, paints=paints)
