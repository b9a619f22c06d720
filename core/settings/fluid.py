"""The settings of liquids, grains and smoke, and their presets."""

from dataclasses import dataclass
from typing import NamedTuple

from .common import wind_setting
from .declare import Choice, KeyableSettings, Unit, ValuePreset, setting

# The memory of all the smoke solver's arrays for one cell, to estimate whether a plume fits.
SMOKE_BYTES_PER_CELL = 420


class MethodFacts(NamedTuple):
    pitch: float  # From one particle to the next, in Spacings.
    bytes: int  # For each particle, at the peak.


METHODS = {
    "FLIP": MethodFacts(0.5, 400),
    "SPH": MethodFacts(0.5, 1100),
    "SAND": MethodFacts(0.5, 450),
    "SNOW": MethodFacts(0.5, 450),
    "BEADS": MethodFacts(1.05, 1200),
}


def _spacing(tip: str, size_ratio: float) -> float:
    return setting(0.05, "Spacing", tip, unit=Unit.LENGTH, low=1e-6, size_ratio=size_ratio)


def _density(default: float) -> float:
    tip = "Mass of a cubic metre, in kilograms. Water has 1,000"
    details = {"unit": Unit.DENSITY, "low": 0.01, "high": 1e6, "usual": (100.0, 3000.0)}
    return setting(default, "Density (kg/m³)", tip, advanced=True, **details)


def _velocity(tip: str) -> tuple[float, float, float]:
    return setting((0.0, 0.0, 0.0), "Velocity", tip, unit=Unit.SPEED, low=-1e5, high=1e5)


def _flow(tip: str) -> float:
    return setting(1.0, "Flow", tip, high=100.0, usual=(0.0, 2.0))


def _inflow() -> bool:
    return setting(False, "Inflow", "Pour from this mesh, instead of starting with it full")


def _drain() -> bool:
    return setting(False, "Drain", "Remove whatever enters this mesh, instead of filling it")


_POURING = "Velocity at the start, or out of an inflow. At zero, an inflow pours downward"
_OPENING = "Multiplies an inflow's Velocity. Key it to 0 to shut an inflow or a drain"


@dataclass(frozen=True)
class LiquidSettings(KeyableSettings):
    fixed = ("method", "spacing", "inflow", "drain")

    method: str = setting(
        "FLIP",
        "Method",
        "How the liquid is simulated. Objects with the same method flow together as one liquid",
        choices=(
            Choice("FLIP", 0, "FLIP", "Particles and a grid, for a bucketful or more"),
            Choice("SPH", 1, "SPH", "Particles alone, for a glassful, drops and fast containers"),
        ),
    )
    spacing: float = _spacing(
        "Size of the smallest detail. Half as much takes 8 times the particles. "
        "Ticking Inflow changes the default to an eighth of the mesh's width",
        1.0 / 40.0,
    )
    viscosity: float = setting(
        0.001,
        "Viscosity (Pa·s)",
        "How thick the liquid is. Water has 0.001, oil 0.1 and honey 10",
        unit=Unit.VISCOSITY,
        high=1e5,
        usual=(0.0, 100.0),
    )
    inflow: bool = _inflow()
    drain: bool = _drain()
    velocity: tuple[float, float, float] = _velocity(_POURING)
    flow: float = _flow(_OPENING)
    spray: float = setting(
        0.0, "Spray", "How much spray and foam it throws, as points", high=100.0, usual=(0.0, 3.0)
    )
    surface_tension: float = setting(
        0.072,
        "Tension (N/m)",
        "Surface tension, which rounds small drops. Water has 0.072",
        unit=Unit.SURFACE_TENSION,
        high=1e4,
        usual=(0.0, 1.0),
        advanced=True,
    )
    density: float = _density(1000.0)
    wind: float = wind_setting()


@dataclass(frozen=True)
class GrainsSettings(KeyableSettings):
    fixed = ("material", "spacing", "inflow", "drain", "display")

    material: str = setting(
        "SAND",
        "Material",
        "What the grains are. Objects of the same material mix as one heap",
        choices=(
            Choice("SAND", 0, "Sand", "It pours, and heaps at its angle of friction"),
            Choice("SNOW", 1, "Snow", "It holds together, packs and breaks"),
            Choice("BEADS", 2, "Beads", "Separate balls that bounce and pile up"),
        ),
    )
    spacing: float = _spacing(
        "Size of the smallest detail, or the diameter of a bead. "
        "Ticking Inflow changes the default to a sixth of the mesh's width",
        1.0 / 25.0,
    )
    friction: float = setting(
        0.65,
        "Friction",
        "How steep a heap can be: 0.65 gives about 33°. It also resists sliding on colliders",
        high=3.0,
        usual=(0.0, 1.2),
    )
    inflow: bool = _inflow()
    drain: bool = _drain()
    velocity: tuple[float, float, float] = _velocity(_POURING)
    flow: float = _flow(_OPENING)
    display: str = setting(
        "POINTS",
        "Show As",
        "Whether the bake shows separate grains or one surface",
        choices=(
            Choice("POINTS", 0, "Points", "A ball, or an instance, at each particle"),
            Choice("SURFACE", 1, "Surface", "One mesh that encloses all the particles"),
        ),
    )
    instance: str = setting(
        "", "Instance", "An object to show at each point, at its own size", unit=Unit.OBJECT
    )
    cohesion: float = setting(
        2000.0,
        "Cohesion (Pa)",
        "The stress at which snow breaks. Powder has 300, and a packed snowball 5,000",
        unit=Unit.PASCALS,
        high=1e7,
        usual=(0.0, 20_000.0),
        advanced=True,
    )
    density: float = _density(400.0)
    wind: float = wind_setting()


def _seconds(default: float, label: str, tip: str) -> float:
    details = {"unit": Unit.SECONDS, "low": 0.01, "high": 1e6, "usual": (0.05, 20.0)}
    return setting(default, label, tip, advanced=True, **details)


@dataclass(frozen=True)
class SmokeSettings(KeyableSettings):
    fixed = ("spacing",)

    spacing: float = _spacing(
        "Size of a voxel. All emitters use the Spacing of the first", 1.0 / 16.0
    )
    buoyancy: float = setting(
        3.0,
        "Buoyancy (m/s²)",
        "Upward acceleration of the smoke while it is as hot as the emitter. Below 0 it sinks",
        low=-1e3,
        high=1e3,
        usual=(-5.0, 20.0),
    )
    vorticity: float = setting(
        2.0,
        "Vorticity",
        "How strongly small swirls are kept turning, in 1/s. Higher values look more turbulent",
        high=100.0,
        usual=(0.0, 10.0),
    )
    soot: float = setting(
        1.0, "Smoke", "Density of the smoke that this emitter gives off", high=1e3, usual=(0.0, 5.0)
    )
    fuel: float = setting(
        0.0,
        "Fuel",
        "How much fuel this emitter gives off. Fuel burns, and makes flame, heat and smoke",
        high=100.0,
        usual=(0.0, 3.0),
    )
    velocity: tuple[float, float, float] = _velocity(
        "Velocity at which the smoke leaves the emitter"
    )
    flow: float = _flow("Multiplies the smoke, heat and fuel that it gives off. At 0 it is off")
    lifetime: float = _seconds(3.0, "Lifetime", "Seconds in which smoke fades to about a third")
    cooling_time: float = _seconds(1.5, "Cooling", "Seconds in which heat falls to about a third")
    burning_time: float = _seconds(
        0.3, "Burning", "Seconds in which about two thirds of the fuel burn"
    )
    wind: float = wind_setting()


def method_of(settings: LiquidSettings | GrainsSettings) -> str:
    return settings.method if isinstance(settings, LiquidSettings) else settings.material


def _liquid(*values: float) -> dict[str, float]:
    return dict(zip(("viscosity", "density", "surface_tension"), values, strict=True))


def _grains(*values: float) -> dict[str, float]:
    return dict(zip(("friction", "cohesion"), values, strict=True))


def _smoke(*values: float) -> dict[str, float]:
    return dict(zip(("buoyancy", "vorticity", "soot", "fuel", "lifetime"), values, strict=True))


LIQUIDS = (
    ValuePreset(Choice("WATER", 0, "Water", "It splashes"), _liquid(0.001, 1000.0, 0.072)),
    ValuePreset(Choice("OIL", 1, "Oil", "It runs smoothly"), _liquid(0.08, 920.0, 0.032)),
    ValuePreset(Choice("HONEY", 2, "Honey", "It creeps"), _liquid(10.0, 1420.0, 0.05)),
    ValuePreset(Choice("MUD", 3, "Mud", "It slumps"), _liquid(100.0, 1700.0, 0.07)),
)
HEAPS = (
    ValuePreset(Choice("SMOOTH", 0, "Smooth", "A flat heap, or powder snow"), _grains(0.45, 300.0)),
    ValuePreset(Choice("DRY", 1, "Dry", "Dune sand, or fresh snow"), _grains(0.65, 2000.0)),
    ValuePreset(Choice("ROUGH", 2, "Rough", "Gravel, or packed snow"), _grains(0.85, 5000.0)),
)
PLUMES = (
    ValuePreset(Choice("SMOKE", 0, "Smoke", "It billows up"), _smoke(3.0, 2.0, 1.0, 0.0, 3.0)),
    ValuePreset(
        Choice("STEAM", 1, "Steam", "Thin, and soon gone"), _smoke(2.0, 1.0, 0.4, 0.0, 0.7)
    ),
    ValuePreset(
        Choice("FIRE", 2, "Fire", "Flames, and some soot"), _smoke(4.0, 4.0, 0.0, 1.0, 0.8)
    ),
    ValuePreset(Choice("DRY_ICE", 3, "Dry Ice", "It sinks"), _smoke(-1.5, 1.0, 1.0, 0.0, 2.0)),
)
