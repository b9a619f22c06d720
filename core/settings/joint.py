"""The settings of a joint."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from .declare import Choice, KeyableSettings, Unit, setting

SLIDE, SWING, TWIST = 2, 3, 5  # Among the six axes: along z, the first of two that swing, about z.
# The axes that each type leaves free, or limits.
_FREE_AXES = {"LOCK": (), "BALL": (3, 4, 5), "HINGE": (5,), "SLIDER": (2,), "CV": (3, 4)}


class Axis(NamedTuple):
    """How a joint may move along or about one axis. It is locked if its limits are equal."""

    low: float
    high: float
    frequency: float  # Of its spring, in Hz.
    damping: float = 0.0  # Of its spring, as a damping ratio.


JOINTS = (
    Choice("LOCK", 0, "Lock", "The two bodies move as one"),
    Choice("BALL", 1, "Ball", "The bodies rotate freely about this empty"),
    Choice("HINGE", 2, "Hinge", "The bodies rotate about this empty's Z axis"),
    Choice("SLIDER", 3, "Slider", "The bodies slide along this empty's Z axis"),
    Choice(
        "CV",
        4,
        "Constant Velocity",
        "The joint bends, but passes rotation from one shaft to the other",
    ),
    Choice(
        "DISTANCE", 5, "Distance", "The second body's origin keeps its distance from this empty"
    ),
    Choice(
        "GENERIC", 6, "Generic", "A range and a spring along and about each of this empty's axes"
    ),
)
MOTORS = (
    Choice("SPEED", 0, "Speed", "The motor runs at a set speed"),
    Choice("GOAL", 1, "Goal", "The motor moves to a set angle or travel, and stays there"),
)
MOTOR_AXES = (
    Choice("NONE", 0, "None", "The joint has no motor"),
    Choice("TURN", 1, "Turn", "The motor turns the second body about the Z axis"),
    Choice("SHIFT", 2, "Shift", "The motor slides the second body along the Z axis"),
)


def _body(label: str) -> str:
    tip = "The object on this side, simulated or not. If blank, the joint's empty holds this side"
    return setting("", label, tip, unit=Unit.OBJECT)


def _bone(label: str) -> str:
    return setting("", label, "If this side is an armature, the bone to hold", is_new=True)


def _goal(label: str, tip: str, unit: Unit) -> float:
    details = {"low": -1e6, "high": 1e6, "keyable": True, "advanced": True, "is_new": True}
    return setting(0.0, label, tip, unit=unit, **details)


def _angle(default: float, label: str, tip: str) -> float:
    return setting(
        default, label, tip, unit=Unit.ANGLE, low=-1e4, high=1e4, usual=(-math.pi, math.pi)
    )


def _travel(default: float, label: str) -> float:
    tip = "Limit of the second body's slide, or of a distance, from where it starts"
    return setting(default, label, tip, unit=Unit.LENGTH, low=-1e9, high=1e9)


def _per_axis(default: float, label: str, tip: str, unit: Unit, **details: Any) -> Any:
    return setting((default,) * 3, label, tip, unit=unit, is_new=True, **details)


_SHIFT_TIP = "Limit of the second body's shift along each axis. Equal limits lock that axis"
_TURN_TIP = "Limit of the second body's rotation about each axis. Equal limits lock that axis"
_SPRING_TIP = "For each axis, a spring back to the start, in swings per second. At 0 there is none"
_FACTOR_TIP = "For each axis, a factor on the Damping of its spring"
_FACTORS: dict[str, Any] = {"high": 1e4, "usual": (0.0, 10.0), "advanced": True}
_SHIFTS: dict[str, Any] = {"low": -1e9, "high": 1e9}
_TURNS: dict[str, Any] = {"low": -math.pi, "high": math.pi}
_SPRINGS: dict[str, Any] = {"high": 100.0, "usual": (0.0, 10.0), "advanced": True}
_ANGLE_TIP = "Limit of the second body's rotation about the Z axis, from where it starts"


@dataclass(frozen=True)
class JointSettings(KeyableSettings):
    fixed = ("type", "radius", "collide")

    type: str = setting(
        "BALL", "Type", "How the two bodies may move against each other", choices=JOINTS
    )
    body_a: str = _body("First")
    bone_a: str = _bone("First Bone")
    body_b: str = _body("Second")
    bone_b: str = _bone("Second Bone")
    radius: float = setting(
        0.0,
        "Radius",
        "On a body that deforms, the joint holds all within this distance, and at least the "
        "nearest few points",
        unit=Unit.LENGTH,
        high=1e6,
        is_new=True,
    )
    hold: float = setting(
        1.0,
        "Hold",
        "Key it to 0 to let go. Back at 1, the joint holds the bodies as they are then",
        unit=Unit.FRACTION,
        high=1.0,
        is_new=True,
    )
    collide: bool = setting(False, "Collide", "Let the two bodies collide with each other")
    use_limits: bool = setting(False, "Limits", "Limit how far the joint can move")
    min_angle: float = _angle(-math.pi / 4.0, "Min Angle", _ANGLE_TIP)
    max_angle: float = _angle(math.pi / 4.0, "Max Angle", _ANGLE_TIP)
    max_swing: float = setting(
        math.pi / 4.0, "Max Swing", "How far the joint may bend", unit=Unit.ANGLE, high=math.pi
    )
    min_travel: float = _travel(-1.0, "Min Travel")
    max_travel: float = _travel(1.0, "Max Travel")
    min_shift: tuple[float, float, float] = _per_axis(
        0.0, "Min Shift", _SHIFT_TIP, Unit.LENGTH, **_SHIFTS
    )
    max_shift: tuple[float, float, float] = _per_axis(
        0.0, "Max Shift", _SHIFT_TIP, Unit.LENGTH, **_SHIFTS
    )
    min_turn: tuple[float, float, float] = _per_axis(
        -math.pi / 4.0, "Min Turn", _TURN_TIP, Unit.ANGLE, **_TURNS
    )
    max_turn: tuple[float, float, float] = _per_axis(
        math.pi / 4.0, "Max Turn", _TURN_TIP, Unit.ANGLE, **_TURNS
    )
    shift_spring: tuple[float, float, float] = _per_axis(
        0.0, "Shift Spring", _SPRING_TIP, Unit.HERTZ, **_SPRINGS
    )
    turn_spring: tuple[float, float, float] = _per_axis(
        0.0, "Turn Spring", _SPRING_TIP, Unit.HERTZ, **_SPRINGS
    )
    frequency: float = setting(
        0.0,
        "Spring",
        "Stiffness of a spring back to the starting pose, as swings per second of the two bodies "
        "alone. At 0 there is no spring",
        unit=Unit.HERTZ,
        high=100.0,
        usual=(0.0, 10.0),
        advanced=True,
    )
    damping: float = setting(
        0.3,
        "Damping",
        "How quickly the spring comes to rest, as a damping ratio: at 1 it does not overshoot",
        high=100.0,
        usual=(0.0, 1.0),
        advanced=True,
    )
    shift_damping_factor: tuple[float, float, float] = _per_axis(
        1.0, "Shift Factor", _FACTOR_TIP, Unit.NONE, **_FACTORS
    )
    turn_damping_factor: tuple[float, float, float] = _per_axis(
        1.0, "Turn Factor", _FACTOR_TIP, Unit.NONE, **_FACTORS
    )
    friction: float = setting(
        0.0,
        "Friction",
        "Torque with which the joint resists turning, in N·m. For a slider, the force in N",
        usual=(0.0, 100.0),
        advanced=True,
    )
    motor_axis: str = setting(
        "NONE",
        "Motor Axis",
        "What the motor of a Generic joint drives",
        choices=MOTOR_AXES,
        advanced=True,
        is_new=True,
    )
    motor_force: float = setting(
        0.0,
        "Motor Strength",
        "The motor's greatest torque, in N·m. For a slider, the force in N. At 0 there is no motor",
        usual=(0.0, 1e4),
        advanced=True,
    )
    motor: str = setting(
        "SPEED", "Motor", "What the motor aims for", choices=MOTORS, advanced=True, is_new=True
    )
    motor_angle: float = _goal(
        "Goal Angle", "The angle that the motor seeks, from the start", Unit.ANGLE
    )
    motor_travel: float = _goal(
        "Goal Travel", "The travel that the motor seeks, from the start", Unit.LENGTH
    )
    motor_spin: float = setting(
        0.0,
        "Motor Spin",
        "How fast the motor turns the second body about the Z axis, in radians per second",
        unit=Unit.SPIN,
        low=-1e4,
        high=1e4,
        advanced=True,
    )
    motor_speed: float = setting(
        0.0,
        "Motor Speed",
        "How fast the motor slides the second body along the Z axis",
        unit=Unit.SPEED,
        low=-1e6,
        high=1e6,
        advanced=True,
    )
    break_force: float = setting(
        0.0,
        "Breaks At (N)",
        "Force, in newtons and averaged over a moment, at which the joint breaks. A load that "
        "jerks the joint pulls with several times its weight. At 0 it never breaks",
        usual=(0.0, 1e5),
        advanced=True,
    )
    break_torque: float = setting(
        0.0,
        "Breaks At (N·m)",
        "Torque, averaged over a moment, at which bending or twisting breaks the joint. At 0 no "
        "torque breaks it",
        usual=(0.0, 1e5),
        advanced=True,
        is_new=True,
    )
    break_per_axis: bool = setting(
        False,
        "Break per Axis",
        "Compare the load along each of this empty's axes by itself, as Blender's constraints do. "
        "The joint then bears more diagonally",
        advanced=True,
        is_new=True,
    )

    def controls(self) -> tuple[float, ...]:
        """The motor's speed, force and goal, and whether it holds."""
        if self.driven_axis() == SLIDE:
            return self.motor_speed, self.motor_force, self.motor_travel, self.hold
        return self.motor_spin, self.motor_force, self.motor_angle, self.hold

    def axes(self) -> list[Axis]:
        """Along x, y and z, and then about them. A distance counts as along z."""
        if self.type == "GENERIC":
            lows, highs = (*self.min_shift, *self.min_turn), (*self.max_shift, *self.max_turn)
            springs = (*self.shift_spring, *self.turn_spring)
            factors = (*self.shift_damping_factor, *self.turn_damping_factor)
            axes = [
                Axis(min(low, high), max(low, high), spring, self.damping * factor)
                for low, high, spring, factor in zip(lows, highs, springs, factors, strict=True)
            ]
            # Half a turn each way is no limit.
            is_whole = [
                at >= SWING and e.high - e.low > 1.999 * math.pi for at, e in enumerate(axes)
            ]
            return [
                each._replace(low=-math.inf, high=math.inf) if whole else each
                for each, whole in zip(axes, is_whole, strict=True)
            ]
        axes = [Axis(0.0, 0.0, 0.0)] * 6
        for index in _FREE_AXES.get(self.type, range(6)):
            has_spring = self.type != "DISTANCE" or index == SLIDE
            axes[index] = Axis(-math.inf, math.inf, self.frequency * has_spring, self.damping)
        driven = self.driven_axis()
        if driven is not None and self.use_limits:
            limits = (self.min_angle, self.max_angle)
            low, high = sorted(limits if driven == TWIST else (self.min_travel, self.max_travel))
            axes[driven] = Axis(low, high, self.frequency, self.damping)
        elif self.type == "DISTANCE" and not (self.frequency or self.motor_force):
            axes[SLIDE] = Axis(0.0, 0.0, 0.0)  # It is a rod, unless something says how it changes.
        return axes

    def driven_axis(self) -> int | None:
        """The one that its motor and its Limits act on. It also serves the property group."""
        if self.type == "GENERIC":
            return {"TURN": TWIST, "SHIFT": SLIDE}.get(self.motor_axis)
        return {"SLIDER": SLIDE, "DISTANCE": SLIDE, "BALL": TWIST, "HINGE": TWIST}.get(self.type)

    def swing_limit(self) -> float:
        return self.max_swing if self.use_limits and self.type in {"BALL", "CV"} else math.inf
