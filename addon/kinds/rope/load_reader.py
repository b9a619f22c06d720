"""Reading a load: an object that hangs from the end of a rope, and is moved by the rope's bake."""

import numpy as np

from ....core.errors import BakeError
from ....core.world.kinds import KINDS
from ...blender.animation import driven_channels
from ...blender.evaluator import Evaluator
from ...blender.placing import DELTAS, WIDTHS
from ...blender.types import Object
from ...descriptor import Trait, descriptors_of
from ...read.context import BakeContext
from ...read.mover import Mover


class LoadReader(Mover):
    def __init__(self, obj: Object, rope: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        what = f'it is the load on "{rope.name}"'
        if obj.library:
            raise BakeError(obj.name, f"{what}, but is linked", "Make a library override of it")
        if obj.rigid_body and not obj.rigid_body.kinematic and obj.rigid_body.type == "ACTIVE":
            raise BakeError(obj.name, f"{what}, and a Rigid Body too", "Remove its Rigid Body")
        if any(path in {*WIDTHS, *DELTAS} for path, _ in driven_channels(obj)):
            remedy = "Put the driver on a parent, or parent it to an empty that is the load"
            raise BakeError(obj.name, f"{what}, but a driver moves it", remedy)
        for kind in descriptors_of(obj, Trait.FALLS):
            cause = f"{what}, but falls by itself as a {KINDS[kind.name].choice.label}"
            raise BakeError(obj.name, cause, "Pin that end, or hang an empty there")

    def radius(self, evaluator: Evaluator) -> float:
        """The radius in metres of the largest sphere about the origin inside its bounds."""
        corners = np.array(self.obj.bound_box)
        extents = np.minimum(-corners.min(axis=0), corners.max(axis=0))
        sizes = np.abs(evaluator[self.obj].matrix_world.to_scale())
        return max(float((extents * sizes).min()), 0.0) * self._context.metres
