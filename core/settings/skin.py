"""The settings of skin layers."""

from dataclasses import dataclass
from typing import NamedTuple

from .common import damping_setting, frequency_setting, wind_setting
from .declare import Choice, Settings, Unit, setting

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


@dataclass(frozen=True)
class SkinSettings(Settings):
    """It has none of its own: they are all in its layers."""


@dataclass(frozen=True)
class LayerSettings(Settings):
    """The settings that every layer has."""

    enabled: bool = setting(True, "Enabled", "Use this layer in the bake")
    strength: float = setting(
        1.0,
        "Strength",
        "How much of the layer's effect is shown",
        unit=Unit.FRACTION,
        high=10.0,
        usual=(0.0, 1.0),
        keyable=True,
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


METHODS = (
    Choice("LINEAR", 0, "Linear", "As the Armature modifier does by default"),
    Choice("DUAL_QUATERNION", 1, "Dual Quaternion", "Joints keep their volume, and bulge a little"),
    Choice("SPLINE", 2, "Spline", "Chains of bones bend in curves, and spread their twist"),
)


@dataclass(frozen=True)
class SkinningSettings(LayerSettings):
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


@dataclass(frozen=True)
class CollideSettings(LayerSettings):
    muscles: str = setting(
        "",
        "Muscles",
        "Meshes under the skin that push it out. Choosing them hides them from renders",
        unit=Unit.COLLECTION,
    )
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
    distance: float = _distance(0.12)
    push: float = setting(
        1.0, "Push", "How strongly compressed skin pushes apart", unit=Unit.FRACTION, high=1.0
    )
    pull: float = setting(
        1.0, "Pull", "How strongly stretched skin pulls together", unit=Unit.FRACTION, high=1.0
    )
    slide: bool = setting(False, "Slide", "Move only along the surface, and keep its shape")


@dataclass(frozen=True)
class SmoothSettings(LayerSettings):
    distance: float = _distance(0.025)
    keep_volume: bool = setting(True, "Keep Volume", "Give back nearby what smoothing takes away")
    keep_detail: bool = setting(
        True, "Keep Detail", "Smooth only what the pose adds, and not the shape as modelled"
    )


@dataclass(frozen=True)
class DynamicsSettings(LayerSettings):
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
    stiffness_group: str = setting(
        "",
        "Stiffness Paint",
        "Vertex group that blends Frequency toward the value below",
        unit=Unit.VERTEX_GROUP,
        advanced=True,
    )
    painted_frequency: float = setting(
        20.0,
        "Where Painted",
        "The frequency where Stiffness Paint is 1",
        unit=Unit.HERTZ,
        low=0.01,
        high=100.0,
        usual=(0.2, 30.0),
        advanced=True,
    )
    damping_group: str = setting(
        "",
        "Damping Paint",
        "Vertex group that blends Damping toward the value below",
        unit=Unit.VERTEX_GROUP,
        advanced=True,
    )
    painted_damping: float = setting(
        1.0,
        "Where Painted",
        "The damping where Damping Paint is 1",
        high=10.0,
        usual=(0.0, 1.0),
        advanced=True,
    )
    wind: float = wind_setting()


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


class LayerType(NamedTuple):
    """An item of the layer menu, and the settings that go with it."""

    choice: Choice
    settings: type[LayerSettings]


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
    )
}


def type_of(settings: LayerSettings) -> LayerType:
    return next(entry for entry in LAYER_TYPES.values() if entry.settings is type(settings))
