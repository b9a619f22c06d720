"""The settings of a jiggle bone, and their presets."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .common import (
    damping_setting,
    frequency_setting,
    friction_setting,
    gusts_setting,
    inertia_setting,
    wind_setting,
)
from .declare import Choice, KeyableSettings, Unit, setting


@dataclass(frozen=True)
class RigSettings(KeyableSettings):
    fixed = ("body_collision",)

    blend: float = setting(
        1.0,
        "Rig Blend",
        "Multiplies every bone's Blend. Key it to fade the jiggle in and out",
        unit=Unit.FRACTION,
        high=1.0,
    )
    body_collision: bool = setting(
        True,
        "Own Body",
        "Collide with capsules that are fitted to the meshes of the rig's other bones, so that "
        "the character needs no Collider",
        advanced=True,
        is_new=True,
    )


@dataclass(frozen=True)
class BoneSettings(KeyableSettings):
    fixed = ("enabled", "linked", "self_collision")

    enabled: bool = setting(False, "Jiggle", "Let this bone swing on a spring")
    frequency: float = frequency_setting(
        3.0, "Swings per second of the whole chain, however many bones it has. Higher is stiffer"
    )
    damping: float = damping_setting(0.3)
    gravity: float = setting(
        0.0,
        "Gravity",
        "How much of the scene's gravity acts on the bone. At 0 the bone rests in its animated "
        "pose",
        low=-100.0,
        high=100.0,
        usual=(0.0, 1.0),
    )
    blend: float = setting(
        1.0,
        "Blend",
        "How much of the swing is shown: 0 is the animation alone",
        unit=Unit.FRACTION,
        high=1.0,
    )
    linked: bool = setting(
        False,
        "Linked",
        "Neighbouring chains that have it hold on to each other, as a skirt. The surface between "
        "them collides too",
        is_new=True,
    )
    stretch: float = setting(
        0.0,
        "Stretch",
        "How freely the bone changes length: at 0 not at all, and at 1 as easily as it swings",
        unit=Unit.FRACTION,
        high=1.0,
        advanced=True,
    )
    gather: float = setting(
        0.0,
        "Gather",
        "How freely the bone shrinks, as cloth bunches up. A tight skirt then rides up smoothly, "
        "and does not crumple",
        unit=Unit.FRACTION,
        high=1.0,
        advanced=True,
        is_new=True,
    )
    angle_limit: float = setting(
        math.radians(120.0),
        "Angle Limit",
        "How far the bone may rotate from its animated pose, at its own joint",
        unit=Unit.ANGLE,
        high=math.pi,
        advanced=True,
    )
    radius: float = setting(
        0.02,
        "Radius",
        "Radius of the bone's collision capsule",
        unit=Unit.LENGTH,
        size_ratio=0.15,
        advanced=True,
    )
    self_collision: bool = setting(
        False,
        "Other Chains",
        "Collide with the rig's other chains that have it",
        advanced=True,
        is_new=True,
    )
    friction: float = friction_setting(advanced=True)
    inertia: float = inertia_setting()
    wind: float = wind_setting()
    gusts: float = gusts_setting(0.0)


class Preset(NamedTuple):
    choice: Choice
    settings: BoneSettings


# Presets skip these settings, which depend on the rig or the shot and not on the material.
NOT_IN_PRESETS = ("blend", "radius")

PRESETS = (
    Preset(
        Choice("TAIL", 0, "Tail", "Follows through, and settles in a swing or two"),
        BoneSettings(True, frequency=2.2, damping=0.3, angle_limit=math.radians(60.0)),
    ),
    Preset(
        Choice("EAR", 1, "Ear", "A quick, small flop"),
        BoneSettings(True, frequency=5.0, damping=0.25, angle_limit=math.radians(45.0)),
    ),
    Preset(
        Choice("PONYTAIL", 2, "Ponytail", "Hangs under gravity and swings freely"),
        BoneSettings(
            True,
            frequency=0.9,
            damping=0.5,
            gravity=1.0,
            self_collision=True,
            friction=0.2,
            gusts=0.4,
        ),
    ),
    Preset(
        Choice("ANTENNA", 3, "Antenna", "Stiff and springy, and keeps vibrating after a jolt"),
        BoneSettings(True, frequency=4.5, damping=0.06, angle_limit=math.radians(40.0)),
    ),
    Preset(
        Choice("PLANT", 4, "Plant", "Holds its modelled shape, and sways in wind"),
        BoneSettings(
            True, frequency=1.0, damping=0.15, angle_limit=math.radians(45.0), wind=3.0, gusts=0.8
        ),
    ),
    Preset(
        Choice("SKIRT", 5, "Skirt", "A ring of chains that keeps its flare, and rides on the legs"),
        BoneSettings(
            True,
            frequency=2.5,
            damping=0.7,
            gravity=1.0,
            linked=True,
            gather=1.0,
            angle_limit=math.pi,
            self_collision=True,
            friction=0.2,
            gusts=0.4,
        ),
    ),
    Preset(
        Choice("CAPE", 6, "Cape", "A row of chains that hangs, and swings as one sheet"),
        BoneSettings(
            True,
            frequency=0.7,
            damping=0.7,
            gravity=1.0,
            linked=True,
            angle_limit=math.pi,
            self_collision=True,
            friction=0.2,
            gusts=0.4,
        ),
    ),
)
