"""The settings of rigid bodies, of their joints, and of breaking a mesh into shards."""

from dataclasses import dataclass
from typing import Any

from .common import friction_setting, paint_setting, wind_setting
from .convex import AUTOMATIC_PIECES
from .declare import Choice, KeyableSettings, Settings, Unit, ValuePreset, setting
from .timing import release_setting, spin_setting, velocity_setting

MAX_BODIES = 200_000  # In one scene.

SHAPES = (
    Choice("AUTO", 0, "Automatic", "The simplest shape that fits the mesh closely"),
    Choice("BOX", 1, "Box", "The smallest box round the mesh"),
    Choice("SPHERE", 2, "Sphere", "The smallest sphere round the mesh"),
    Choice("CAPSULE", 3, "Capsule", "The smallest capsule round the mesh"),
    Choice("HULL", 4, "Hull", "The convex hull, as if the mesh were shrink-wrapped"),
    Choice("PIECES", 5, "Pieces", "Convex pieces, which keep the mesh's holes and hollows"),
    Choice("CYLINDER", 6, "Cylinder", "A cylinder along the Z axis, which rolls smoothly"),
    Choice("CONE", 7, "Cone", "A cone with its tip along the Z axis, which rolls smoothly"),
)
BODIES = (
    Choice("ONE", 0, "One", "The object, its instances and its children are one body"),
    Choice("EACH_PART", 1, "Each Part", "Each loose part, each instance and each child is a body"),
)
BOUNCE_MIXES = (
    Choice("LARGER", 0, "Larger", "An impact uses the larger Bounce of the two surfaces"),
    Choice("PRODUCT", 1, "Product", "An impact multiplies the two, as Blender's rigid bodies do"),
)
CENTRES = (
    Choice("VOLUME", 0, "Volume", "The middle of the mesh's volume"),
    Choice("ORIGIN", 1, "Origin", "The object's origin. Move that to weight the body on one side"),
)


def _detail(default: Any, label: str, tip: str, **details: Any) -> Any:
    return setting(default, label, tip, advanced=True, is_new=True, **details)


def _drag(label: str, what: str) -> float:
    tip = f"The rate at which the body loses {what}. At 1, a second takes about two thirds of it"
    return _detail(0.0, label, tip, unit=Unit.RATE, high=1e4, usual=(0.0, 5.0))


@dataclass(frozen=True)
class RigidSettings(KeyableSettings):
    fixed = (
        "release_frame",
        "velocity",
        "spin",
        "starts_asleep",
        "stands",
        "wake_speed",
        "glue_group",
        "bodies",
        "shape",
        "max_pieces",
        "margin",
        "rounding",
        "centre_of_mass",
        "gyration",
    )

    bodies: str = setting(
        "ONE", "Bodies", "How the object is divided into bodies", choices=BODIES, is_new=True
    )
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
        "Fraction of its speed that the body keeps in an impact",
        unit=Unit.FRACTION,
        high=1.0,
    )
    starts_asleep: bool = _detail(
        False,
        "Start Asleep",
        "Stay put, even in the air, until something strikes the body or a force field pushes it",
    )
    stands: bool = _detail(
        False,
        "Stand Until Struck",
        "Start asleep if the body, with all that touch it and have this set, is balanced on "
        "something. Fracture sets it, so that shards do not slump",
    )
    wake_speed: float = _detail(
        0.0,
        "Wake Speed",
        "A body that starts asleep bears whatever touches it more slowly than this, and weak wind",
        unit=Unit.SPEED,
        high=1e6,
        usual=(0.0, 5.0),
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
    glue_group: str = paint_setting("Glue Paint", "Vertex group that scales the Glue")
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
        0,
        "Max Pieces",
        f"The most convex pieces for a concave mesh. More pieces fit better. {AUTOMATIC_PIECES}",
        first_default=32,
        high=256,
        advanced=True,
    )
    wind: float = wind_setting()
    field_drag: float = _detail(
        1.0,
        "Field Drag",
        "Factor on the body's speed wherever a force field slows it, as Flow and Drag do. For "
        "Blender's own rigid bodies it is the frame rate",
        high=1e6,
        usual=(0.0, 60.0),
    )
    gravity_scale: float = _detail(
        1.0,
        "Gravity",
        "Factor on the scene's gravity for this body. Below 0 it rises",
        low=-1e4,
        high=1e4,
        usual=(-1.0, 2.0),
    )
    linear_drag: float = _drag("Drag (1/s)", "speed")
    angular_drag: float = _drag("Spin Drag (1/s)", "spin")
    bounce_mix: str = _detail(
        "LARGER",
        "Bounce Mix",
        "How its Bounce combines with that of what it hits. Product wins if either body has it",
        choices=BOUNCE_MIXES,
    )
    proxy: str = _detail(
        "",
        "Collision Mesh",
        "A mesh that gives the body its shape, in place of its own mesh and its children. It lies "
        "as if it had the body's transform",
        unit=Unit.OBJECT,
    )
    margin: float = _detail(
        0.0, "Margin", "Extra gap that other things keep from the shape", unit=Unit.LENGTH, high=1e6
    )
    rounding: float = _detail(
        0.0,
        "Rounding",
        "Radius to which the shape's edges and corners are rounded, so that it tips more easily",
        unit=Unit.LENGTH,
        high=1e6,
    )
    centre_of_mass: str = _detail(
        "VOLUME", "Centre of Mass", "The point on which the body balances", choices=CENTRES
    )
    gyration: tuple[float, float, float] = _detail(
        (0.0, 0.0, 0.0),
        "Gyration",
        "How far the mass lies from each of the object's axes, as a radius of gyration. A larger "
        "one is harder to turn. At 0 it is computed from the mesh",
        unit=Unit.LENGTH,
        high=1e9,
    )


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
