"""The settings of a collider."""

from dataclasses import dataclass

from .common import friction_setting
from .declare import Settings, Unit, setting


@dataclass(frozen=True)
class ColliderSettings(Settings):
    friction: float = friction_setting()
    thickness: float = setting(
        0.0,
        "Thickness",
        "Extra gap that simulated objects keep from this surface",
        unit=Unit.LENGTH,
    )
