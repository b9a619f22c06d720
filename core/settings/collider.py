"""The settings of a collider."""

from dataclasses import dataclass

from .declare import Settings, Unit, setting


def friction_setting(**details: bool) -> float:
    return setting(
        0.5,
        "Friction",
        "Coulomb coefficient. A pair of surfaces uses the geometric mean of theirs",
        high=10.0,
        usual=(0.0, 1.5),
        **details,
    )


@dataclass(frozen=True)
class ColliderSettings(Settings):
    friction: float = friction_setting()
    thickness: float = setting(
        0.0, "Thickness", "Extra distance that things keep from the surface", unit=Unit.LENGTH
    )
