"""The solver of the rigid bodies, and of each rope that holds them. The arena does the work."""

from ...scene import Rigids, TiedRope
from ...tracks import RigidTrack, RopeTrack
from ..base import Member, Surroundings
from .arena import Arena


class RigidSolver(Member):
    def __init__(self, body: Rigids | TiedRope, surroundings: Surroundings) -> None:
        self._body, self._arena = body, surroundings.shared(Arena)

    def track(self) -> RigidTrack | RopeTrack:
        if self._arena.ropes and isinstance(self._body, TiedRope):
            return self._arena.ropes.track_of(self._body.name)
        return RigidTrack(self._arena.frames())
