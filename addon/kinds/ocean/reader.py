"""Reading a mesh as an ocean, with the rigid bodies that float on it."""

from importlib import import_module

from ....core import solvers
from ....core.arrays import Array
from ....core.model.ocean import Ocean
from ....core.settings.ocean import OceanSettings
from ....core.steps import Steps
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...read.collider import collision_candidates
from ...read.context import BakeContext
from ...read.mesh import MeshReader

_BYTES_PER_VERTEX = 1000  # An estimate of the solver's peak memory.


class OceanReader(MeshReader):
    kind = "OCEAN"

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self._settings = context.read(OceanSettings, obj.physbake.ocean, "Ocean")
        self._floats = [
            each for each in collision_candidates(obj, context.scene) if each in context.solids
        ]
        if self._floats:
            # Import it now, so that its kernels compile with the rest.
            import_module(".ocean.rigid_buoys", solvers.__name__)

    def solver_bytes(self) -> int:
        return _BYTES_PER_VERTEX * self.cage.vertex_count

    def describe(self, evaluator: Evaluator) -> Steps[Ocean]:
        yield from self.cage.describe(evaluator, set())
        context, floats = self.context, frozenset(each.name_full for each in self._floats)
        period = (len(context.frames) - 1) * context.frame_time * context.loops
        rest = self.cage.positions(evaluator, context.frames[0])
        return Ocean(self.name, rest, self._settings, floats, period)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        return {"cage": self.cage.positions(evaluator, frame)}
