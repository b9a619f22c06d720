"""The base class for readers of simulated meshes."""

from typing import Any

import numpy as np

from ...core.arrays import Array, Floats, Points
from ...core.geometry.transforms import invert
from ...core.settings.declare import KEYED
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from .base import BodyReader, Moment
from .cage import Cage
from .context import BakeContext
from .start_state import carried_back, start_of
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


class DeformableMeshReader(MeshReader):
    """Its start state is each vertex's offset from the cage, along the object's own axes."""

    def start_offsets(self, evaluator: Evaluator) -> Points | None:
        """Along the world's axes, on the first frame. The evaluator must be on that."""
        self._first_placement = self.cage.placement(evaluator, self.context.frames[0])
        offsets = start_of(self.obj, self.kind, (self.cage.vertex_count, 3), self.context)
        return None if offsets is None else offsets @ self._first_placement[:3]

    def start_states(self, body: Any, moment: Moment) -> dict[Object, Array]:
        """What nothing holds stays where it is. Anything else goes back with its carrier."""
        cage = body.animation(moment.sample, moment.tracks)[body.lead]
        points, first = cage + moment.track.offsets, moment.first[body.lead]
        offsets = points - first
        settings = body.settings.at(moment.sample)
        if ("pin_group" in body.paints and settings.pin) or getattr(settings, "max_distance", None):
            offsets = carried_back(points, cage, first) - carried_back(cage, cage, first)
        return {self.obj: offsets @ invert(self._first_placement)[:3]}
