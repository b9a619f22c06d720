"""The settings of an explosion."""

from dataclasses import dataclass

from .declare import Settings, Unit, setting
from .timing import frame_setting


@dataclass(frozen=True)
class ExplosionSettings(Settings):
    frame: int = frame_setting(1, "Frame", "Frame on which the explosion happens")
    speed: float = setting(
        6.0,
        "Speed",
        "Speed given to ragdolls and rigid bodies within Radius",
        unit=Unit.SPEED,
        high=1e6,
        usual=(0.0, 30.0),
    )
    radius: float = setting(
        1.5,
        "Radius",
        "Reach of the full blast. Beyond it, the effect falls with the square of the distance",
        unit=Unit.LENGTH,
    )
