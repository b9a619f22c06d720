"""Reading a mesh as a soft body. Its rest shape is the one that it has on its release frame."""

import math

from ....core.arrays import Array
from ....core.model.soft import Soft
from ....core.settings.soft import SoftSettings
from ....core.steps import Steps
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.deformable import DeformableReader
from ...read.mesh import MeshReader

_BYTES_PER_VERTEX = 1500  # An estimate of the solver's peak memory, apart from the tetrahedra.


class SoftReader(MeshReader, DeformableReader):
    kind = "SOFT"

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self._settings = context.read(SoftSettings, obj.physbake.soft, "Soft Body")
        self._release = context.release_of(obj.physbake.soft)

    def solver_bytes(self) -> int:
        # The factored stiffness matrix grows as n log n in the number of tetrahedra.
        count = self._settings.tet_count
        return int(count * 3000 * math.log10(count) + self.cage.vertex_count * _BYTES_PER_VERTEX)

    def describe(self, evaluator: Evaluator) -> Steps[Soft]:
        settings, frames = self._settings, self.context.frames
        names = (settings.pin_group, settings.stiffness_group)
        groups = yield from self.cage.describe(evaluator, set(names))
        pins, stiffening = (self.painted(name, groups, 0.0) for name in names)
        self.context.check_release(self.obj, self._release)
        frame = frames[min(self._release, len(frames) - 1)]
        evaluator.go_to(frame)
        rest = self.cage.positions(evaluator, frame)
        evaluator.go_to(frames[0])
        meets = self.meets()
        return Soft(
            self.name, rest, self.cage.triangles(), settings, pins, stiffening, meets, self._release
        )

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        return {"cage": self.cage.positions(evaluator, frame)}
