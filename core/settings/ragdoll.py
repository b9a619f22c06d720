"""The settings of a ragdoll, and of each of its bones."""

import math
from dataclasses import dataclass
from typing import Any

from .common import friction_setting, wind_setting
from .declare import Choice, KeyableSettings, Settings, Unit, ValuePreset, setting
from .timing import frame_setting, release_setting

JOINTS = (
    Choice("BALL", 0, "Ball", "Bends, swings sideways and twists, as a hip does"),
    Choice("HINGE", 1, "Hinge", "Only bends, as a knee does"),
    Choice("FIXED", 2, "Fixed", "Has no joint, and follows the bone before it. Suits fingers"),
)


def _fraction(default: float, label: str, tip: str, **details: Any) -> float:
    return setting(default, label, tip, unit=Unit.FRACTION, high=1.0, **details)


def _mass(tip: str) -> float:
    return setting(0.0, "Mass (kg)", tip, unit=Unit.KILOGRAMS, high=1e15, usual=(0.0, 200.0))


def _limit(degrees: float, label: str, tip: str) -> float:
    return setting(math.radians(degrees), label, tip, unit=Unit.ANGLE, low=-math.pi, high=math.pi)


def _vector(default: tuple[float, float, float], label: str, tip: str, **details: Any) -> Any:
    return setting(default, label, tip, low=-1e15, high=1e15, **details)


@dataclass(frozen=True)
class RagdollSettings(KeyableSettings):
    fixed = ("release_frame", "root_motion", "on_controls")

    release_frame: int = release_setting()
    mass: float = _mass("Mass of the whole body. At 0 it is the sum of the bones' masses")
    friction: float = friction_setting()
    strength: float = _fraction(
        0.0,
        "Muscle Strength",
        "How hard the body tries to follow its animation: 0 is limp, 0.3 is tense, 0.6 staggers, "
        "and 1 follows it",
    )
    blend: float = _fraction(
        0.0,
        "To Animation",
        "Key this from 0 to 1 to blend back to the animation, which continues from where the body "
        "lies",
    )
    on_controls: bool = setting(
        False,
        "Key Controls",
        "Key the rig's FK and IK controls in place of its deforming bones, so that you can edit "
        "the fall like any animation",
        is_new=True,
    )
    balance: float = _fraction(
        1.0,
        "Balance",
        "How much Muscle Strength also holds the hips up. At 0 even a stiff body topples",
        advanced=True,
    )
    damping: float = setting(
        0.3,
        "Damping",
        "How quickly a swinging limb comes to rest, as a damping ratio: at 1 it does not overshoot",
        high=10.0,
        usual=(0.0, 1.0),
        advanced=True,
    )
    joint_friction: float = _fraction(
        0.05,
        "Joint Friction",
        "How much joints resist turning. At 1 the friction alone can hold a limb out level",
        advanced=True,
    )
    root_motion: bool = setting(
        False,
        "Root Follows",
        "Move the root bone along the ground, so that it stays under the hips",
        advanced=True,
    )
    wind: float = wind_setting()


@dataclass(frozen=True)
class PartSettings(KeyableSettings):
    """One bone's settings. Vectors are in its local axes, and angles are from the rest pose."""

    fixed = ("enabled", "joint", "direction", "bend_toward", "pivot")

    enabled: bool = setting(False, "Ragdoll", "Include this bone in the ragdoll")
    joint: str = setting(
        "BALL", "Joint", "How this bone may rotate against the bone before it", choices=JOINTS
    )
    bend_min: float = _limit(
        -30.0, "Bend Min", "Lower limit of the bend. Negative angles bend away from Bend Toward"
    )
    bend_max: float = _limit(
        30.0, "Bend Max", "Upper limit of the bend, in the direction of Bend Toward"
    )
    side_min: float = _limit(
        -30.0, "Side Min", "Lower limit of the sideways swing, about the Bend Toward axis"
    )
    side_max: float = _limit(
        30.0, "Side Max", "Upper limit of the sideways swing, about the Bend Toward axis"
    )
    twist_min: float = _limit(
        -15.0, "Twist Min", "Lower limit of the twist, about the Direction axis"
    )
    twist_max: float = _limit(
        15.0, "Twist Max", "Upper limit of the twist, about the Direction axis"
    )
    strength: float = _fraction(
        1.0, "Strength", "Multiplies the rig's Muscle Strength at this joint"
    )
    mass: float = _mass("Mass of this bone. At 0 it is computed from the capsules and Density")
    self_collision: bool = setting(
        True, "Self-Collision", "Collide with the other bones of this ragdoll"
    )
    pin_target: str = setting(
        "",
        "Pin To",
        "Object that holds this bone. The bone is pulled to the object's origin",
        unit=Unit.OBJECT,
    )
    pin_bone: str = setting(
        "", "Pin Bone", "If Pin To is an armature, the bone of that armature to pin to"
    )
    pin: float = _fraction(1.0, "Grip", "How firmly the pin holds. Key it to 0 to let go")
    density: float = setting(
        1000.0,
        "Density (kg/m³)",
        "Density of this bone's capsules. Set Up lowers it where capsules overlap",
        unit=Unit.DENSITY,
        high=1e5,
        usual=(10.0, 3000.0),
        advanced=True,
    )
    direction: tuple[float, float, float] = _vector(
        (0.0, 1.0, 0.0),
        "Direction",
        "Direction in which the limb points, in the bone's local axes",
        advanced=True,
    )
    bend_toward: tuple[float, float, float] = _vector(
        (0.0, 0.0, 1.0),
        "Bend Toward",
        "Direction in which the limb's end moves as it bends, in the bone's local axes",
        advanced=True,
    )
    pivot: tuple[float, float, float] = _vector(
        (0.0, 0.0, 0.0),
        "Pivot",
        "Place of the joint, in the bone's local axes. At 0 it is the bone's head. Near its "
        "tail, the bone hangs from its child",
        unit=Unit.BONE_LENGTH,
        advanced=True,
        is_new=True,
    )
    parent: str = setting(
        "",
        "Hangs From",
        "The bone that this one is joined to. If empty, its parent is used, or else the nearest "
        "bone",
        advanced=True,
    )


@dataclass(frozen=True)
class CapsuleSettings(Settings):
    start: tuple[float, float, float] = _vector(
        (0.0, 0.0, 0.0), "Start", "Centre of one end of the capsule", unit=Unit.BONE_LENGTH
    )
    end: tuple[float, float, float] = _vector(
        (0.0, 0.0, 0.0), "End", "Centre of the other end of the capsule", unit=Unit.BONE_LENGTH
    )
    radius: float = setting(0.05, "Radius", "Radius of the capsule", unit=Unit.BONE_LENGTH)


@dataclass(frozen=True)
class HitSettings(Settings):
    frame: int = frame_setting(1, "Frame", "Frame on which the bone is hit")
    impulse: tuple[float, float, float] = _vector(
        (0.0, 0.0, 0.0),
        "Impulse (N·s)",
        "Strength of the hit along the world axes: the body's mass times the speed that it gains",
        unit=Unit.IMPULSE,
    )


def _body(damping: float, joint_friction: float, strength: float) -> dict[str, float]:
    return {"damping": damping, "joint_friction": joint_friction, "strength": strength}


BODIES = (
    ValuePreset(Choice("LIMP", 0, "Limp", "An unconscious body"), _body(0.3, 0.05, 0.0)),
    ValuePreset(
        Choice("PUPPET", 1, "Puppet", "Loose joints that keep swinging"), _body(0.05, 0.01, 0.0)
    ),
    ValuePreset(Choice("ARMOURED", 2, "Armoured", "Stiff, slow joints"), _body(0.8, 0.5, 0.0)),
    ValuePreset(Choice("TENSE", 3, "Tense", "Falls, but struggles"), _body(0.3, 0.05, 0.3)),
    ValuePreset(
        Choice("STAGGER", 4, "Stagger", "Reels from a hit, and stays up"), _body(0.3, 0.05, 0.6)
    ),
)


def pin_strength(grip: float) -> float:
    """The greatest force of a pin, in weights of the body. At a grip of 0.42 it is about 1."""
    return 200.0 * grip**6
