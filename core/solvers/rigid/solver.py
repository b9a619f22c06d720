"""The solver of the rigid bodies. It only reports the results of the stage's `RigidSystem`."""

from ...model.rigid import Rigids, RigidTrack
from ..base import StepContext, SystemMember
from .system import RigidSystem


class RigidSolver(SystemMember):
    def __init__(self, body: Rigids, context: StepContext) -> None:
        self._system = context.shared(RigidSystem)

    def track(self) -> RigidTrack:
        return RigidTrack(self._system.frames().copy())
