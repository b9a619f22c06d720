"""The settings of hair, and its styles."""

from dataclasses import dataclass

from .common import drag_setting, friction_setting, inertia_setting, wind_setting
from .declare import Choice, KeyableSettings, Unit, ValuePreset, setting


def _attribute(label: str, tip: str) -> str:
    return setting("", label, tip, unit=Unit.ATTRIBUTE, is_new=True)


@dataclass(frozen=True)
class HairSettings(KeyableSettings):
    fixed = ("guide_count", "segment_count", "collides_interpolated")

    bending: float = setting(
        2e-5,
        "Bending (N·m²)",
        "Resistance to bending at the root, for a lock that weighs one gram per metre. It is "
        "raised automatically where the groom would sag",
        unit=Unit.ROD_RIGIDITY,
        high=1e3,
        usual=(0.0, 0.001),
    )
    tip_bending: float = setting(
        1.0,
        "Tip Bending",
        "Resistance to bending at the tip, as a fraction of Bending. It falls by equal factors "
        "along the strand",
        unit=Unit.FRACTION,
        low=1e-3,
        high=1.0,
        is_new=True,
    )
    damping: float = setting(
        0.15,
        "Damping",
        "How quickly swinging dies down, as a damping ratio: at 1 the slowest swing does not "
        "overshoot",
        high=10.0,
        usual=(0.0, 1.0),
    )
    friction: float = friction_setting()
    thickness: float = setting(
        0.002,
        "Thickness",
        "Gap between guides and colliders. Two guides keep twice this gap",
        unit=Unit.LENGTH,
        low=1e-6,
        size_ratio=0.003,
    )
    guide_count: int = setting(
        300,
        "Guides",
        "Number of strands to simulate. The other strands follow their three nearest guides",
        low=1,
        high=20_000,
    )
    self_collision: bool = setting(True, "Self-Collision", "Let the guides push each other")
    pin_attribute: str = _attribute(
        "Pins",
        "Attribute of the points that follow the scalp as they were groomed: exactly at weight 1, "
        "and on a spring at lower weights",
    )
    tie_attribute: str = _attribute(
        "Ties",
        "Attribute that ties strands together, as a band does a ponytail. Points with the same "
        "whole number are in one tie, and 0 is in none",
    )
    bending_attribute: str = _attribute("Bending Paint", "Attribute that scales Bending")
    segment_count: int = setting(
        10,
        "Segments",
        "The most segments in a guide. More bend more smoothly round the shoulders, but twice as "
        "many take about four times as long",
        low=2,
        high=64,
        advanced=True,
        is_new=True,
    )
    collides_interpolated: bool = setting(
        True,
        "Collide Interpolated",
        "If a later modifier adds strands, add one after it that keeps them out of the colliders. "
        "It slows playback",
        advanced=True,
        is_new=True,
    )
    twist: float = setting(
        0.75,
        "Twist",
        "Resistance to twisting, as a fraction of Bending",
        unit=Unit.FRACTION,
        high=1.0,
        advanced=True,
    )
    drag: float = drag_setting(1.0)
    inertia: float = inertia_setting()
    wind: float = wind_setting()


def _style(*values: float) -> dict[str, float]:
    return dict(zip(("bending", "damping", "friction"), values, strict=True))


STYLES = (
    ValuePreset(Choice("FINE", 0, "Fine", "Limp and flowing"), _style(3e-6, 0.1, 0.2)),
    ValuePreset(
        Choice("THICK", 1, "Thick", "Fuller hair, with some body"), _style(2e-5, 0.15, 0.5)
    ),
    ValuePreset(Choice("STYLED", 2, "Styled", "Sprayed in place"), _style(4e-4, 0.3, 0.8)),
)
