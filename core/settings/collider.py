"""The settings of a collider."""

from dataclasses import dataclass

from .common import friction_setting
from .declare import KeyableSettings, Unit, setting


@dataclass(frozen=True)
class ColliderSettings(KeyableSettings):
    friction: float = friction_setting()
    restitution: float = setting(
        0.0,
        "Bounce",
        "Fraction of its speed that a rigid body keeps when it hits this surface. It combines with "
        "the body's own Bounce",
        unit=Unit.FRACTION,
        high=1.0,
        is_new=True,
    )
    thickness: float = setting(
        0.0,
        "Thickness",
        "Extra gap that simulated objects keep from this surface",
        unit=Unit.LENGTH,
    )
    active: bool = setting(
        True,
        "Active",
        "Whether things collide with it. Key it off to let them through",
        is_new=True,
    )
