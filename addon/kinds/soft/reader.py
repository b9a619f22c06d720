"""Reading a mesh as a soft body. Without a Rest Shape, it rests as it is on its release frame."""

import math

from ....core.arrays import Array
from ....core.geometry.transforms import transform_points
from ....core.model.soft import Soft
from ....core.settings.declare import chosen_groups
from ....core.settings.soft import SoftSettings
from ....core.steps import Steps
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.deformable import DeformableReader
from ...read.mesh import DeformableMeshReader
from ...read.unposed import rest_copy

_BYTES_PER_VERTEX = 1500  # An estimate of the solver's peak memory, apart from the tetrahedra.


class SoftReader(DeformableMeshReader, DeformableReader):
    kind = "SOFT"

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self._settings = context.read(SoftSettings, obj.physbake.soft, "Soft Body")
        self._release = context.release_of(obj.physbake.soft)

    def solver_bytes(self) -> int:
        # The factored stiffness matrix grows as n log n in the number of tetrahedra.
        count = self._settings.tet_count
        return int(count * 3000 * math.log10(count) + self.cage.vertex_count * _BYTES_PER_VERTEX)

    def watch(self, evaluator: Evaluator) -> None:
        super().watch(evaluator)
        key = self._settings.rest_key
        self._rest = rest_copy(self.obj, key, evaluator) if key else None

    def groups(self) -> dict[str, str]:
        return chosen_groups(self._settings)

    def describe(self, evaluator: Evaluator) -> Steps[Soft]:
        settings, frames, names = self._settings, self.context.frames, self.groups()
        groups = yield from self.cage.describe(evaluator, set(names.values()))
        paints = {setting: self.painted(name, groups, 0.0) for setting, name in names.items()}
        self.context.check_release(self.obj, self._release)
        frame = frames[min(self._release, len(frames) - 1)]
        evaluator.go_to(frame)
        rest = self.cage.positions(evaluator, frame)
        if self._rest:
            local = self.cage.evaluated(evaluator, self._rest, frame)
            rest = transform_points(self.cage.placement(evaluator, frame), local)
        evaluator.go_to(frames[0])
        meets, start = self.meets(), self.start_offsets(evaluator)
        return Soft(
            self.name, rest, self.cage.triangles(), settings, meets, self._release, paints, start
        )

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        return {
            "cage": self.cage.positions(evaluator, frame),
            **self.changed_paints(evaluator, frame),
        }
