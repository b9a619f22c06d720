"""The base class for readers of simulated meshes."""

import numpy as np

from ...core.arrays import Floats
from ...core.settings.declare import KEYED
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from .base import BodyReader
from .cage import Cage
from .context import BakeContext
from .weights import Weights


class MeshReader(BodyReader):
    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self.cage = Cage(obj, context)

    def watch(self, evaluator: Evaluator) -> None:
        self.cage.watch(evaluator, set(self.groups().values()))

    def groups(self) -> dict[str, str]:
        """The vertex groups that it reads, by the core's names for their weights."""
        return {}

    def changed_paints(self, evaluator: Evaluator, frame: int) -> dict[str, Floats]:
        """The channels of the weights that differ from the first frame's."""
        changed = self.cage.changed_weights(evaluator, frame)
        names = self.groups().items() if changed else ()
        return {KEYED + channel: changed[name] for channel, name in names if name in changed}

    def painted(self, name: str, groups: Weights, unnamed: float) -> Floats:
        """The weight of each vertex in the group `name`, or `unnamed` for all if that is empty."""
        if not name:
            return np.full(self.cage.vertex_count, unnamed)
        weights = np.zeros(self.cage.vertex_count)
        if name in groups:
            vertices, values = groups[name]
            weights[vertices] = values
        if not (weights.any() or self.cage.live):
            self.context.warn(self.obj, f'nothing is painted in the vertex group "{name}"')
        return weights
