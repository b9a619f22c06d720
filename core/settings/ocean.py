"""The settings of an ocean, and its presets."""

import math
from dataclasses import dataclass

from .declare import Choice, KeyableSettings, Unit, ValuePreset, setting


@dataclass(frozen=True)
class OceanSettings(KeyableSettings):
    fixed = ("seed",)

    wind_speed: float = setting(
        5.0,
        "Wind (m/s)",
        "Wind speed. At 5 the waves are 0.5 m high and 20 m long. Twice the speed makes them four "
        "times as large",
        low=0.05,
        high=100.0,
        usual=(0.5, 30.0),
    )
    choppiness: float = setting(
        1.0,
        "Choppiness",
        "How far the water moves sideways, which sharpens the crests. Real waves have 1",
        high=10.0,
        usual=(0.0, 3.0),
    )
    direction: float = setting(
        0.0,
        "Direction",
        "Direction that the wind blows toward, as an angle from the world's X axis toward Y",
        unit=Unit.ANGLE,
        low=-math.tau,
        high=math.tau,
    )
    spread: float = setting(
        0.4,
        "Spread",
        "How much the waves' directions vary. Near 0 they roll in parallel, as a swell",
        unit=Unit.FRACTION,
        high=1.0,
    )
    seed: int = setting(0, "Seed", "Random seed. Each value gives different waves", high=1_000_000)


def wind_for(size: float) -> float:
    """The wind speed whose main waves are a sixth as long as `size`, a diagonal in metres."""
    return math.sqrt(size / 6.0 / 0.83)


def _sea(*values: float) -> dict[str, float]:
    return dict(zip(("wind_speed", "choppiness", "spread"), values, strict=True))


SEAS = (
    ValuePreset(
        Choice("LAKE", 0, "Lake", "Ripples, for a grid of 20 m or more"), _sea(2.5, 0.8, 0.5)
    ),
    ValuePreset(
        Choice("BREEZE", 1, "Breeze", "Moderate waves, for a grid of 100 m or more"),
        _sea(6.0, 1.2, 0.4),
    ),
    ValuePreset(
        Choice("GALE", 2, "Gale", "Storm waves, for a grid of 1 km or more"), _sea(18.0, 1.6, 0.35)
    ),
)
