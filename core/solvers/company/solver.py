"""A soft body's, a cloth's or a groom's place in its stage."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...tracks import Track
from ..base import Member, Surroundings
from .body import Deformable, Described
from .company import Company


class CompanySolver(Member):
    """The stage's `Company` moves them all together, and holds their state.

    It imports none of them, so that a scene compiles only the kinds that it has.
    """

    body_class: Callable[[Any], Deformable]

    def __init__(self, body: Described, surroundings: Surroundings) -> None:
        self._company = surroundings.shared(Company)
        self._index = self._company.join(body, partial(self.body_class, body))

    def track(self) -> Track:
        return self._company.track(self._index)
