"""A soft body's place in its stage."""

from ...scene import Soft
from ...tracks import VertexTrack
from ..base import Member, Surroundings
from .company import Company


class SoftSolver(Member):
    """The stage's `Company` moves all soft bodies together, and holds their state."""

    def __init__(self, soft: Soft, surroundings: Surroundings) -> None:
        self._company = surroundings.shared(Company)
        self._index = self._company.join(soft)

    def track(self) -> VertexTrack:
        return self._company.track(self._index)
