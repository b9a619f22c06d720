"""The model of a soft body: a solid mesh that is filled with tetrahedra."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Points, Triangles
from ..settings.soft import SoftSettings
from .quality import MeshProbe, QualityProbe
from .scene import Body
from .source import Sample, paints_at


@dataclass(frozen=True, eq=False)
class Soft(Body):
    """It reads the channel "cage": the (n, 3) world positions of its animated vertices."""

    kind = "SOFT"
    is_carried = True
    rest: Points  # (n, 3): its shape without strain, where it is on the frame of its release.
    triangles: Triangles
    settings: SoftSettings
    meets: frozenset[str]  # The names of the colliders and the other bodies that it collides with.
    release: int = 0  # It follows its animation for this many frames after the first.
    # (n,) weights, under the name of the setting that chooses their vertex group.
    paints: Mapping[str, Floats] = field(default_factory=dict)
    # (n, 3): how far from its animation each vertex starts, if it has a start state.
    start: Points | None = None

    def at(self, sample: Sample) -> "Soft":
        paints = paints_at(sample, self.name, self.paints)
        return replace(self, settings=self.settings.at(sample), paints=paints)

    def paint(self, setting: str, default: float) -> Floats:
        return self.paints.get(setting, np.full(len(self.rest), default))

    def probes(self) -> Iterator[QualityProbe]:
        is_free = self.paint("pin_group", 0.0) < 1.0
        yield MeshProbe(self.name, self.meets, self.rest, self.triangles, is_free)
