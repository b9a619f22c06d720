"""Reading a mesh as an ocean, with the bodies that float on it."""

from ....core.arrays import Array
from ....core.model.ocean import Ocean
from ....core.settings.ocean import OceanSettings
from ....core.steps import Steps
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.mesh import MeshReader

_BYTES_PER_VERTEX = 1000  # An estimate of the solver's peak memory.


class OceanReader(MeshReader):
    kind = "OCEAN"

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self._settings = context.read(OceanSettings, obj.physbake.ocean, "Ocean")

    def solver_bytes(self) -> int:
        return _BYTES_PER_VERTEX * self.cage.vertex_count

    def describe(self, evaluator: Evaluator) -> Steps[Ocean]:
        yield from self.cage.describe(evaluator, set())
        context = self.context
        period = (len(context.frames) - 1) * context.frame_time * context.loops
        rest = self.cage.positions(evaluator, context.frames[0])
        return Ocean(self.name, rest, self._settings, self.meets(), period)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        return {"cage": self.cage.positions(evaluator, frame)}
