"""The solver of one rope. The rigging does the work, for all of them at once."""

from ...scene import Rope
from ...tracks import RopeTrack
from ..base import Member, Surroundings
from .rigging import Rigging


class RopeSolver(Member):
    def __init__(self, rope: Rope, surroundings: Surroundings) -> None:
        self._name, self._rigging = rope.name, surroundings.shared(Rigging)

    def track(self) -> RopeTrack:
        return self._rigging.track_of(self._name)
