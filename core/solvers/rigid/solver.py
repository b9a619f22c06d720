"""The solver of the rigid bodies, and of each rope that holds them.

It only reports results. The stage's shared `RigidSystem` takes the steps.
"""

from typing import Any

from ...model.rigid import Rigids, RigidTrack
from ...model.rope import RopeTrack, TiedRope
from ..base import StepContext, SystemMember
from .system import RigidSystem


class RigidSolver(SystemMember):
    def __init__(self, body: Rigids | TiedRope, context: StepContext) -> None:
        self._body, self._system = body, context.shared(RigidSystem)
        if isinstance(body, TiedRope):
            return
        # The extensions are imported only when needed, so that other scenes do not compile them.
        if any(each.kind == "RAGDOLL" for each in context.stage.bodies):
            from .ragdoll_proxies import RagdollProxies

            self._system.extension_factories.append(RagdollProxies)
        if any(isinstance(each, TiedRope) for each in context.stage.bodies):
            from .ropes.tied import TiedRopes

            self._system.extension_factories.append(TiedRopes)

    def track(self) -> RigidTrack | RopeTrack:
        if isinstance(self._body, TiedRope):
            ropes: Any = self._system.extensions[-1]
            return ropes.track_of(self._body.name)
        return RigidTrack(self._system.frames().copy())
