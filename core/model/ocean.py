"""The model of an ocean: a level grid whose vertices are displaced by wind waves."""

from dataclasses import dataclass

from ..arrays import Array, Points
from ..geometry.aabbs import EVERYWHERE
from ..settings.ocean import OceanSettings
from .scene import Body
from .source import Sample


@dataclass(frozen=True, eq=False)
class Ocean(Body):
    """It reads the channel "cage": (n, 3) world positions, whose mean height is the sea level."""

    kind = "OCEAN"
    rest: Points  # (n, 3): its vertices. Their extent along x and y is one tile of the waves.
    settings: OceanSettings
    meets: frozenset[str] = frozenset()  # The names of the bodies that may float on it.
    period: float = 0.0  # The time, in seconds, after which it must repeat, or 0 if it need not.

    def aabbs(self, track: object, sample: Sample) -> Array:
        """It lifts a body at any depth."""
        return EVERYWHERE
