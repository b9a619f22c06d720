"""The settings of skin layers."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from .common import damping_setting, drag_setting, frequency_setting, wind_setting
from .declare import Choice, KeyableSettings, Settings, Unit, setting

# All layer types store a setting of the same name in one Blender property, so they must agree on
# its label, tip and range. These functions declare such settings.


def _frequency(default: float) -> float:
    return frequency_setting(default, "Wobbles a second. Higher is firmer flesh")


def _limit(default: float) -> float:
    return setting(
        default,
        "Limit",
        "Furthest that the skin may trail its animation, as a fraction of the character's size, "
        "before strength and weights. 0 for no limit",
        unit=Unit.FRACTION,
        high=100.0,
        usual=(0.0, 1.0),
    )


def _distance(size_ratio: float) -> float:
    return setting(
        size_ratio,
        "Distance",
        "How far along the skin the effect spreads, whatever the mesh's density",
        unit=Unit.LENGTH,
        size_ratio=size_ratio,
    )


def _paint(name: str, effect: str, **details: bool) -> str:
    return setting(
        "",
        f"{name} Paint",
        f"Vertex group that {effect}",
        unit=Unit.VERTEX_GROUP,
        advanced=True,
        **details,
    )


def _painted_frequency() -> float:
    tip = "The frequency where Stiffness Paint is 1"
    return setting(
        20.0,
        "Where Painted",
        tip,
        unit=Unit.HERTZ,
        low=0.01,
        high=100.0,
        usual=(0.2, 30.0),
        advanced=True,
    )


def _painted_damping() -> float:
    tip = "The damping where Damping Paint is 1"
    return setting(1.0, "Where Painted", tip, high=10.0, usual=(0.0, 1.0), advanced=True)


def _muscles() -> str:
    tip = "Meshes under the skin that bulge as they shorten. Choosing them hides them from renders"
    return setting("", "Muscles", tip, unit=Unit.COLLECTION)


def _spares_bones() -> bool:
    tip = "Leave the head, the hands and the feet as they are. They are found from the rig"
    return setting(False, "Spare Hard Parts", tip, is_new=True)


@dataclass(frozen=True)
class SkinSettings(Settings):
    """It has none of its own: they are all in its layers."""

    @classmethod
    def lists(cls) -> dict[str, list[type[Settings]]]:
        return {"layers": [entry.settings for entry in LAYER_TYPES.values()]}


@dataclass(frozen=True)
class LayerSettings(KeyableSettings):
    """The settings that every layer has."""

    fixed: ClassVar[tuple[str, ...]] = ("enabled",)

    enabled: bool = setting(True, "Enabled", "Use this layer in the bake")
    strength: float = setting(
        1.0,
        "Strength",
        "How much of the layer's effect is shown",
        unit=Unit.FRACTION,
        high=10.0,
        usual=(0.0, 1.0),
    )
    weight_group: str = setting(
        "",
        "Weights",
        "Vertex group that says where the layer acts. Empty for everywhere",
        unit=Unit.VERTEX_GROUP,
    )


@dataclass(frozen=True)
class JiggleLayerSettings(LayerSettings):
    frequency: float = _frequency(5.0)
    damping: float = damping_setting(0.25)
    limit: float = _limit(0.5)
    stiffness_group: str = _paint("Stiffness", "blends Frequency toward the value below")
    painted_frequency: float = _painted_frequency()
    damping_group: str = _paint("Damping", "blends Damping toward the value below")
    painted_damping: float = _painted_damping()


METHODS = (
    Choice("LINEAR", 0, "Linear", "As the Armature modifier does by default"),
    Choice("DUAL_QUATERNION", 1, "Dual Quaternion", "Joints keep their volume, and bulge a little"),
    Choice("SPLINE", 2, "Spline", "Chains of bones bend in curves, and spread their twist"),
)


@dataclass(frozen=True)
class SkinningSettings(LayerSettings):
    fixed = ("enabled", "method", "spares_bones")

    method: str = setting(
        "DUAL_QUATERNION", "Method", "How the bones' motions are blended", choices=METHODS
    )
    tightness: float = setting(
        0.25,
        "Tightness",
        "For Spline: 0 curves from the middle of one bone to the next, 1 bends at the joint",
        unit=Unit.FRACTION,
        high=1.0,
    )
    twist_falloff: float = setting(
        1.0,
        "Twist Falloff",
        "For Spline: 1 spreads a twist evenly along the bone before it, more keeps it to the joint",
        low=1.0,
        high=16.0,
    )
    spares_bones: bool = _spares_bones()


@dataclass(frozen=True)
class CollideSettings(LayerSettings):
    muscles: str = _muscles()
    pushers: str = setting(
        "", "Pushers", "Meshes that press the skin in, as colliders do", unit=Unit.COLLECTION
    )
    max_distance: float = setting(
        0.08,
        "Max Distance",
        "Furthest that the skin is pushed, and that a muscle may slide from the skin over it",
        unit=Unit.LENGTH,
        size_ratio=0.08,
    )
    distance: float = _distance(0.015)


@dataclass(frozen=True)
class RelaxSettings(LayerSettings):
    fixed = ("enabled", "spares_bones")

    distance: float = _distance(0.12)
    push: float = setting(
        1.0, "Push", "How strongly compressed skin pushes apart", unit=Unit.FRACTION, high=1.0
    )
    pull: float = setting(
        1.0, "Pull", "How strongly stretched skin pulls together", unit=Unit.FRACTION, high=1.0
    )
    slide: bool = setting(False, "Slide", "Move only along the surface, and keep its shape")
    push_group: str = _paint("Push", "multiplies Push. Empty for 1 everywhere", is_new=True)
    pull_group: str = _paint("Pull", "multiplies Pull. Empty for 1 everywhere", is_new=True)
    spares_bones: bool = _spares_bones()


@dataclass(frozen=True)
class SmoothSettings(LayerSettings):
    fixed = ("enabled", "spares_bones")

    distance: float = _distance(0.025)
    keep_volume: bool = setting(True, "Keep Volume", "Give back nearby what smoothing takes away")
    keep_detail: bool = setting(
        True, "Keep Detail", "Smooth only what the pose adds, and not the shape as modelled"
    )
    spares_bones: bool = _spares_bones()


@dataclass(frozen=True)
class DynamicsSettings(LayerSettings):
    fixed = ("enabled", "spares_bones")

    frequency: float = _frequency(6.0)
    damping: float = damping_setting(0.2)
    distance: float = _distance(0.05)
    shape_matching: float = setting(
        0.5,
        "Shape Matching",
        "How freely a patch of skin turns while it keeps its shape. At 0 the skin is taut, and "
        "ripples run fastest",
        unit=Unit.FRACTION,
        high=0.8,
    )
    viscosity: float = setting(
        0.05,
        "Viscosity",
        "Damping between neighbours. It calms short ripples, and leaves a broad wobble",
        high=10.0,
        usual=(0.0, 1.0),
    )
    bone_hold: float = setting(
        1.0,
        "Bone Hold",
        "Further stiffness toward and away from the bone, as a multiple of the spring's",
        high=100.0,
        usual=(0.0, 10.0),
    )
    limit: float = _limit(0.05)
    depth_limit: float = setting(
        0.25,
        "Depth Limit",
        "Furthest that the skin may trail, as a fraction of its distance from the bone, so that "
        "fingers stay firm and a belly does not. 0 for no limit",
        unit=Unit.FRACTION,
        high=100.0,
        usual=(0.0, 1.0),
    )
    stiffness_group: str = _paint("Stiffness", "blends Frequency toward the value below")
    painted_frequency: float = _painted_frequency()
    damping_group: str = _paint("Damping", "blends Damping toward the value below")
    painted_damping: float = _painted_damping()
    wind: float = wind_setting()
    spares_bones: bool = _spares_bones()


@dataclass(frozen=True)
class UntangleSettings(LayerSettings):
    gap: float = setting(
        0.001,
        "Gap",
        "Distance that is kept between parts that press together, if their faces are large enough",
        unit=Unit.LENGTH,
        low=1e-6,
        size_ratio=0.001,
    )
    holds_back: bool = setting(
        True,
        "Hold Limbs Back",
        "Stop a limb that is animated right through another, and press hands and heads too. "
        "Without this, only flesh is pressed flat, which is quicker",
        is_new=True,
    )


@dataclass(frozen=True)
class FleshSettings(LayerSettings):
    fixed = ("enabled", "tet_count")

    firmness: float = setting(
        5000.0,
        "Firmness (Pa)",
        "Resistance to deforming (Young's modulus). Lower swings further and more slowly. A "
        "larger character needs more",
        unit=Unit.PASCALS,
        low=1.0,
        high=1e8,
        usual=(500.0, 5e4),
        size_ratio=5000.0,
        is_new=True,
    )
    damping: float = damping_setting(0.25)
    tautness: float = setting(
        1.0,
        "Tautness",
        "How strongly the skin round the flesh resists stretching. At 0 it is slack",
        high=100.0,
        usual=(0.0, 5.0),
        is_new=True,
    )
    muscles: str = _muscles()
    bulge: float = setting(
        1.0,
        "Bulge",
        "How much a muscle gathers in its middle as it shortens. At 0 it thickens evenly",
        high=4.0,
        usual=(0.0, 2.0),
        is_new=True,
    )
    self_collision: bool = setting(
        True, "Self-Collision", "Flesh presses on itself, as in a bent elbow", is_new=True
    )
    tet_count: int = setting(
        20_000,
        "Tetrahedra",
        "Roughly how many tetrahedra fill a whole character. More of them give finer folds and "
        "muscles, and bake more slowly",
        low=300,
        high=200_000,
        is_new=True,
    )
    fat_group: str = _paint(
        "Fat", "makes the flesh softer and deeper, also on a head or a hand", is_new=True
    )
    firm_group: str = _paint(
        "Firm", "makes the flesh firmer. At 1 it is as hard as bone", is_new=True
    )
    wind: float = wind_setting()


@dataclass(frozen=True)
class WrinkleSettings(LayerSettings):
    wavelength: float = setting(
        0.008,
        "Wavelength",
        "Distance from one furrow to the next. The mesh needs three or four edges in it",
        unit=Unit.LENGTH,
        low=1e-6,
        size_ratio=0.008,
        is_new=True,
    )
    depth: float = setting(
        0.7,
        "Depth",
        "Factor on the wrinkles' height. At 1 they take up all the skin that is spare",
        high=10.0,
        usual=(0.0, 2.0),
        is_new=True,
    )
    threshold: float = setting(
        0.04,
        "Threshold",
        "Compression that the skin takes without wrinkling",
        unit=Unit.FRACTION,
        high=1.0,
        is_new=True,
    )


@dataclass(frozen=True)
class ClothLayerSettings(LayerSettings):
    density: float = setting(
        0.5,
        "Weight (kg/m²)",
        "Mass of a square metre. A lighter sheet catches more air",
        unit=Unit.AREA_DENSITY,
        low=1e-3,
        high=1e3,
        usual=(0.05, 5.0),
        is_new=True,
    )
    bending: float = setting(
        1e-4,
        "Bending (N·m)",
        "Resistance to bending away from the animated shape",
        unit=Unit.RIGIDITY,
        high=1e3,
        usual=(0.0, 0.1),
        is_new=True,
    )
    damping: float = damping_setting(0.15)
    gravity: float = setting(
        1.0,
        "Gravity",
        "Factor on gravity. Use 0 for a sheet that is modelled as it should hang",
        high=10.0,
        usual=(0.0, 1.0),
        is_new=True,
    )
    drag: float = drag_setting(1.0, is_new=True)
    wind: float = wind_setting()


class LayerType(NamedTuple):
    """An item of the layer menu, and the settings that go with it."""

    choice: Choice
    settings: type[LayerSettings]
    is_new: bool = False  # It is newer than format 1.


LAYER_TYPES = {
    entry.choice.name: entry
    for entry in (
        LayerType(
            Choice("JIGGLE", 0, "Jiggle", "Each vertex trails the animation and wobbles"),
            JiggleLayerSettings,
        ),
        LayerType(
            Choice("SKINNING", 1, "Skinning", "Joints keep their volume as they bend and twist"),
            SkinningSettings,
        ),
        LayerType(
            Choice("COLLIDE", 2, "Collide", "Muscles push the skin out, and colliders press it in"),
            CollideSettings,
        ),
        LayerType(
            Choice("RELAX", 3, "Relax", "Stretched and compressed skin evens out"),
            RelaxSettings,
        ),
        LayerType(
            Choice("SMOOTH", 4, "Smooth", "Creases and lumps from the pose are smoothed away"),
            SmoothSettings,
        ),
        LayerType(
            Choice("DYNAMICS", 5, "Dynamics", "Connected flesh that wobbles, and ripples if poked"),
            DynamicsSettings,
        ),
        LayerType(
            Choice("UNTANGLE", 6, "Untangle", "The skin stops where it would pass through itself"),
            UntangleSettings,
        ),
        LayerType(
            Choice("FLESH", 7, "Flesh", "Fat and muscle round the bones, which keep their volume"),
            FleshSettings,
            is_new=True,
        ),
        LayerType(
            Choice("WRINKLES", 8, "Wrinkles", "Compressed skin buckles into ridges"),
            WrinkleSettings,
            is_new=True,
        ),
        LayerType(
            Choice(
                "CLOTH",
                9,
                "Cloth",
                "A wing or a wattle that hangs and flutters where it is weighted",
            ),
            ClothLayerSettings,
            is_new=True,
        ),
    )
}


def type_of(settings: LayerSettings) -> LayerType:
    return next(entry for entry in LAYER_TYPES.values() if entry.settings is type(settings))
