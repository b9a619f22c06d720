"""The model of a soft body: a solid mesh that is filled with tetrahedra."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..arrays import Floats, Points, Triangles
from ..settings.soft import SoftSettings
from .quality import MeshProbe, QualityProbe
from .scene import Body


@dataclass(frozen=True, eq=False)
class Soft(Body):
    """It reads the channel "cage": the (n, 3) world positions of its animated vertices."""

    kind = "SOFT"
    rest: Points  # (n, 3): its pose on the frame of its release.
    triangles: Triangles
    settings: SoftSettings
    pins: Floats  # (n,): from 0 for a free vertex to 1 for one that follows the animation exactly.
    stiffening: Floats  # (n,): the power to which `stiffness_factor` is raised at each vertex.
    meets: frozenset[str]  # The names of the colliders and the other bodies that it collides with.
    release: int = 0  # It follows its animation for this many frames after the first.

    def probes(self) -> Iterator[QualityProbe]:
        yield MeshProbe(self.name, self.meets, self.rest, self.triangles, self.pins < 1.0)
