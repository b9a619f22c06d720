"""The settings of a soft body, and its materials."""

from dataclasses import dataclass

from .cage import last_modifier_setting, refine_setting, resolution_setting, stack_place_setting
from .common import (
    friction_setting,
    paint_setting,
    pin_setting,
    rest_group_setting,
    rest_key_setting,
    rest_scale_setting,
    wind_setting,
)
from .declare import Choice, KeyableSettings, Unit, ValuePreset, setting
from .timing import release_setting, spin_setting, velocity_setting


@dataclass(frozen=True)
class SoftSettings(KeyableSettings):
    fixed = (
        "release_frame",
        "velocity",
        "spin",
        "start_at_rest",
        "tet_count",
        "stack_place",
        "refine",
        "resolution",
    )

    young_modulus: float = setting(
        3e5,
        "Stiffness (Pa)",
        "Resistance to deforming (Young's modulus). A larger body needs more to hold up its own "
        "weight",
        unit=Unit.PASCALS,
        low=10.0,
        high=1e10,
        usual=(1e3, 1e7),
        size_ratio=2e5,
    )
    poisson_ratio: float = setting(
        0.45,
        "Poisson's Ratio",
        "How much the body bulges when squashed: at 0 not at all, like cork, and at 0.49 enough "
        "to keep its volume",
        high=0.499,
    )
    density: float = setting(
        1000.0,
        "Density (kg/m³)",
        "Mass of one cubic metre. Water has 1,000",
        unit=Unit.DENSITY,
        low=0.1,
        high=1e5,
        usual=(10.0, 3000.0),
    )
    damping: float = setting(
        0.05,
        "Damping",
        "How quickly wobbling dies down, as a damping ratio: at 1 the slowest wobble does not "
        "overshoot. Faster wobbles die sooner",
        high=10.0,
        usual=(0.0, 1.0),
    )
    friction: float = friction_setting()
    pin_group: str = setting(
        "",
        "Pins",
        "Vertex group that follows the animation: exactly at weight 1, and on a spring at lower "
        "weights",
        unit=Unit.VERTEX_GROUP,
    )
    pin: float = pin_setting()
    tet_count: int = setting(
        3000,
        "Tetrahedra",
        "Roughly how many tetrahedra fill the mesh. More of them bend more accurately, and bake "
        "more slowly",
        low=50,
        high=200_000,
    )
    start_at_rest: bool = setting(
        False,
        "Start at Rest",
        "Start with the body already settled under gravity, on its pins and colliders",
    )
    self_collision: bool = setting(
        True, "Self-Collision", "Keep the body from passing through itself"
    )
    release_frame: int = release_setting(advanced=True)
    velocity: tuple[float, float, float] = velocity_setting()
    spin: tuple[float, float, float] = spin_setting()
    stiffness_group: str = setting(
        "",
        "Stiffness Paint",
        "Vertex group in which the stiffness is multiplied by Painted Factor",
        unit=Unit.VERTEX_GROUP,
        advanced=True,
    )
    stiffness_factor: float = setting(
        10.0,
        "Painted Factor",
        "Multiplies Stiffness where Stiffness Paint has weight 1. Values below 1 soften the "
        "painted area",
        low=1e-3,
        high=1e3,
        usual=(0.01, 100.0),
        advanced=True,
    )
    rest_scale: float = rest_scale_setting()
    rest_group: str = rest_group_setting()
    rest_key: str = rest_key_setting()
    yield_strain: float = setting(
        0.0,
        "Yield Strain",
        "Where it is stretched or squashed by more than this fraction, the dent stays. 0 for never",
        high=10.0,
        usual=(0.0, 0.3),
        is_new=True,
    )
    yield_group: str = paint_setting(
        "Yield Paint", "Vertex group for where dents stay. At half weight it bears twice the strain"
    )
    wind: float = wind_setting()
    stack_place: str = stack_place_setting()
    last_modifier: str = last_modifier_setting()
    refine: str = refine_setting()
    resolution: int = resolution_setting(16)


def _material(*values: float) -> dict[str, float]:
    names = ("young_modulus", "poisson_ratio", "density", "damping", "friction")
    return dict(zip(names, values, strict=True))


# docs/soft-bodies.md says where the values come from.
MATERIALS = (
    ValuePreset(
        Choice(
            "JELLY",
            0,
            "Jelly",
            "Gelatin: keeps wobbling, and holds its shape up to about 0.3 m tall",
        ),
        _material(1e4, 0.49, 1030.0, 0.03, 0.4),
    ),
    ValuePreset(
        Choice("FAT", 1, "Fat", "Very soft and heavy, and settles quickly. Pin it to something"),
        _material(2.2e3, 0.49, 920.0, 0.2, 0.6),
    ),
    ValuePreset(
        Choice("MUSCLE", 2, "Muscle", "Relaxed muscle: firm flesh"),
        _material(2.5e4, 0.49, 1060.0, 0.15, 0.6),
    ),
    ValuePreset(
        Choice("FOAM", 3, "Foam", "Light cushion foam that squashes without bulging"),
        _material(4e4, 0.25, 35.0, 0.12, 0.8),
    ),
    ValuePreset(
        Choice("RUBBER", 4, "Rubber", "Soft rubber: holds its shape, and bounces"),
        _material(1.5e6, 0.49, 950.0, 0.03, 1.0),
    ),
)
