"""The settings of rigid bodies, of their joints, and of breaking a mesh into shards."""

from dataclasses import dataclass

from .common import friction_setting, wind_setting
from .declare import Choice, Settings, Unit, ValuePreset, setting
from .timing import release_setting, spin_setting, velocity_setting

MAX_BODIES = 200_000  # In one scene. Each needs an object and an action in Blender.

SHAPES = (
    Choice("AUTO", 0, "Automatic", "The simplest shape that fits the mesh closely"),
    Choice("BOX", 1, "Box", "The smallest box round the mesh"),
    Choice("SPHERE", 2, "Sphere", "The smallest sphere round the mesh"),
    Choice("CAPSULE", 3, "Capsule", "The smallest capsule round the mesh"),
    Choice("HULL", 4, "Hull", "The convex hull, as if the mesh were shrink-wrapped"),
    Choice("PIECES", 5, "Pieces", "Convex pieces, which keep the mesh's holes and hollows"),
)


@dataclass(frozen=True)
class RigidSettings(Settings):
    shape: str = setting("AUTO", "Shape", "The shape that is used for collisions", choices=SHAPES)
    density: float = setting(
        1000.0,
        "Density (kg/m³)",
        "Mass of one cubic metre. Water has 1,000",
        unit=Unit.DENSITY,
        low=0.01,
        high=1e7,
        usual=(10.0, 20_000.0),
    )
    mass: float = setting(
        0.0,
        "Mass (kg)",
        "Mass of the body. At 0 it is computed from Density and the mesh's volume",
        unit=Unit.KILOGRAMS,
        high=1e15,
        usual=(0.0, 1000.0),
    )
    friction: float = friction_setting()
    restitution: float = setting(
        0.0,
        "Bounce",
        "Fraction of its speed that the body keeps in an impact. Two bodies use the larger value",
        unit=Unit.FRACTION,
        high=1.0,
    )
    release_frame: int = release_setting(advanced=True)
    velocity: tuple[float, float, float] = velocity_setting()
    spin: tuple[float, float, float] = spin_setting()
    glue: float = setting(
        0.0,
        "Glue (Pa)",
        "Stick to other glued bodies that touch this one at the start, until the stress exceeds "
        "this. Mortar has 300,000",
        unit=Unit.PASCALS,
        high=1e12,
        usual=(0.0, 1e7),
        advanced=True,
    )
    rolling: float = setting(
        0.005,
        "Rolling Drag",
        "Resistance to rolling, as the slope on which a ball just keeps going. A tyre on a road "
        "has 0.01",
        high=1.0,
        usual=(0.0, 0.2),
        advanced=True,
    )
    max_pieces: int = setting(
        32,
        "Max Pieces",
        "The most convex pieces for a concave mesh. More pieces fit better",
        low=1,
        high=256,
        advanced=True,
    )
    wind: float = wind_setting()


@dataclass(frozen=True)
class FractureSettings(Settings):
    pieces: int = setting(
        20,
        "Pieces",
        "Number of shards to cut. A concave mesh can give more, where a hollow splits a shard",
        low=2,
        high=5000,
    )
    seed: int = setting(0, "Seed", "Random seed. Each value gives different shards", high=2**31 - 1)
    focus: float = setting(
        0.0,
        "Focus",
        "How much smaller the shards get toward the 3D cursor, as at an impact",
        unit=Unit.FRACTION,
        high=1.0,
    )
    glue: float = setting(
        0.0,
        "Glue (Pa)",
        "Above 0, the shards become rigid bodies that hold together up to this stress",
        unit=Unit.PASCALS,
        high=1e12,
        usual=(0.0, 1e7),
    )


def _substance(*values: float) -> dict[str, float]:
    return dict(zip(("density", "friction", "restitution", "rolling"), values, strict=True))


SUBSTANCES = (
    ValuePreset(Choice("WOOD", 0, "Wood", "Dry pine"), _substance(500.0, 0.45, 0.3, 0.01)),
    ValuePreset(
        Choice("STONE", 1, "Stone", "Rough, with little bounce"), _substance(2500.0, 0.7, 0.1, 0.03)
    ),
    ValuePreset(
        Choice("STEEL", 2, "Steel", "Solid and smooth"), _substance(7850.0, 0.3, 0.4, 0.002)
    ),
    ValuePreset(
        Choice("RUBBER", 3, "Rubber", "Grips, and bounces"), _substance(1100.0, 1.0, 0.8, 0.02)
    ),
    ValuePreset(
        Choice("ICE", 4, "Ice", "Slides on anything"), _substance(920.0, 0.005, 0.1, 0.002)
    ),
)
