"""The settings of a rope, and what it can be made of."""

from dataclasses import dataclass

from .common import friction_setting, gusts_setting, wind_setting
from .declare import Choice, KeyableSettings, Unit, ValuePreset, setting

MAX_SEGMENTS = 100_000  # In one rope. More is refused, since it comes from a mistaken setting.

OUTPUTS = (
    Choice(
        "CHAIN",
        0,
        "Chain",
        "Shape keys on a chain of edges. A mesh keeps its own edges, and a curve gets new ones",
    ),
    Choice("TUBE", 1, "Tube", "Shape keys on a generated tube, with UVs"),
    Choice("BONES", 2, "Bones", "Keyframes on a generated chain of bones, which can carry a mesh"),
)


def _pin(label: str) -> bool:
    return setting(True, label, "Hold this end of the rope. Key it off to let go")


def _target(label: str) -> str:
    tip = (
        "Object whose origin this end is tied to. A simulated object and the rope pull on each "
        "other. Any other object hangs from the end as a load, if that is not pinned"
    )
    return setting("", label, tip, unit=Unit.OBJECT)


def _bone(label: str) -> str:
    return setting("", label, "If Target is an armature, the bone whose head this end is tied to")


def _load(label: str) -> float:
    tip = "Mass of the load on this end"
    return setting(0.0, label, tip, unit=Unit.KILOGRAMS, high=1e12, usual=(0.0, 1000.0))


@dataclass(frozen=True)
class RopeSettings(KeyableSettings):
    fixed = ("segments", "radius", "output", "sides", "start_at_rest", "holds_bodies")

    length: float = setting(
        0.0,
        "Length",
        "Length of the rope. At 0 the drawn length plus Slack is used. Key it for a winch",
        unit=Unit.LENGTH,
    )
    slack: float = setting(
        0.0,
        "Slack",
        "Extra length, as a fraction of the drawn length. Used only if Length is 0",
        high=1000.0,
        usual=(0.0, 1.0),
    )
    segments: int = setting(
        50,
        "Segments",
        "Number of segments that a curve is divided into. A mesh uses its edges",
        low=1,
        high=MAX_SEGMENTS,
    )
    radius: float = setting(
        0.01,
        "Radius",
        "Half the rope's thickness",
        unit=Unit.LENGTH,
        low=1e-6,
        high=1e6,
        usual=(0.001, 1.0),
        size_ratio=0.003,
    )
    mass_per_length: float = setting(
        0.2, "Mass (kg/m)", "Mass of one metre of the rope", low=1e-9, high=1e6, usual=(0.001, 10.0)
    )
    bending: float = setting(
        0.03,
        "Stiffness",
        "Resistance to bending, as a length: twice this much rope, pushed over a table's edge, "
        "droops by 43°. Use 0 for a chain",
        unit=Unit.LENGTH,
        size_ratio=0.005,
    )
    start_at_rest: bool = setting(
        True,
        "Start at Rest",
        "Start with the rope already hanging still, instead of in its drawn shape",
    )
    output: str = setting("CHAIN", "Output", "How the rope's bake is stored", choices=OUTPUTS)
    sides: int = setting(8, "Sides", "Number of vertices round the tube", low=3, high=64)
    carried: str = setting(
        "",
        "Carries",
        "Mesh for the bones to move. Model it along the rope's drawn shape",
        unit=Unit.OBJECT,
    )
    pin_start: bool = _pin("Pin Start")
    start_target: str = _target("Start Target")
    start_bone: str = _bone("Start Bone")
    start_mass: float = _load("Start Mass (kg)")
    pin_end: bool = _pin("Pin End")
    end_target: str = _target("End Target")
    end_bone: str = _bone("End Bone")
    end_mass: float = _load("End Mass (kg)")
    break_force: float = setting(
        0.0,
        "Breaks At (N)",
        "Tension, in newtons, at which the rope snaps. At 0 it never snaps",
        usual=(0.0, 1e5),
        advanced=True,
    )
    holds_bodies: bool = setting(
        True,
        "Holds Rigid Bodies",
        "Let the rope catch and carry the rigid bodies and ragdolls that touch it. Without this, "
        "it meets only those that have Collider, and pulls only on those that it is tied to",
        advanced=True,
        first_default=False,
    )
    friction: float = friction_setting(advanced=True)
    self_collision: bool = setting(
        True, "Self-Collision", "Keep the rope from passing through itself", advanced=True
    )
    drag: float = setting(
        1.2,
        "Air Drag",
        "Air resistance, as a drag coefficient. A round rope has 1.2, and about 1,000 looks like "
        "being under water",
        high=1e5,
        usual=(0.0, 10.0),
        advanced=True,
    )
    damping: float = setting(
        0.0,
        "Damping",
        "How quickly swinging dies down, as a damping ratio: at 1 the slowest swing does not "
        "overshoot. It adds to Air Drag",
        high=10.0,
        usual=(0.0, 1.0),
        advanced=True,
    )
    wind: float = wind_setting()
    gusts: float = gusts_setting(0.5)


# The settings that belong to one rope alone, and are not copied to others.
OF_THE_ENDS = {"length", "carried"} | {
    name
    for end in ("start", "end")
    for name in (f"pin_{end}", f"{end}_target", f"{end}_bone", f"{end}_mass")
}


def _make(*values: float) -> dict[str, float]:
    names = ("radius", "mass_per_length", "bending", "friction", "damping")
    return dict(zip(names, values, strict=True))


MAKES = (
    ValuePreset(
        Choice("STRING", 0, "String", "Cotton string, 2 mm thick"),
        _make(0.001, 0.002, 0.02, 0.6, 0.02),
    ),
    ValuePreset(
        Choice("ROPE", 1, "Rope", "Hemp rope, 20 mm thick"), _make(0.01, 0.28, 0.08, 0.6, 0.02)
    ),
    ValuePreset(
        Choice("CABLE", 2, "Cable", "A 10 mm power cable"), _make(0.005, 0.14, 0.15, 0.5, 0.03)
    ),
    ValuePreset(
        Choice("HOSE", 3, "Hose", "A 20 mm garden hose"), _make(0.01, 0.2, 0.35, 0.7, 0.08)
    ),
    ValuePreset(
        Choice("CHAIN", 4, "Chain", "Steel links, 30 mm wide"), _make(0.015, 1.4, 0.0, 0.3, 0.01)
    ),
)
