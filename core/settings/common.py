"""The settings and limits that several kinds share."""

from typing import Any

from .declare import Unit, setting


def friction_setting(**details: bool) -> float:
    return setting(
        0.5,
        "Friction",
        "Resistance to sliding. Two touching surfaces use the geometric mean of their Coulomb "
        "friction values",
        high=10.0,
        usual=(0.0, 1.5),
        **details,
    )


def frequency_setting(default: float, tip: str) -> float:
    return setting(
        default, "Frequency", tip, unit=Unit.HERTZ, low=0.01, high=100.0, usual=(0.2, 20.0)
    )


def damping_setting(default: float) -> float:
    return setting(
        default,
        "Damping",
        "How quickly swinging dies down, as a damping ratio: 0 swings for ever, and 1 returns "
        "without overshooting",
        high=10.0,
        usual=(0.0, 1.0),
    )


def wind_setting() -> float:
    return setting(
        1.0,
        "Wind",
        "Factor on all force fields. At 1, a field's strength is an acceleration in m/s², and a "
        "Wind field with a Flow of 1 blows at its strength in m/s",
        high=1e4,
        usual=(0.0, 20.0),
        advanced=True,
    )


def inertia_setting() -> float:
    tip = (
        "How much of its carrier's acceleration it feels. Lower it to calm the motion on a fast "
        "turn. Gravity and the air act as before"
    )
    return setting(1.0, "Inertia", tip, unit=Unit.FRACTION, high=1.0, is_new=True)


def pin_setting() -> float:
    tip = "Factor on the weights of the Pins. Key it to 0 to let go"
    return setting(1.0, "Pin", tip, unit=Unit.FRACTION, high=1.0, is_new=True)


def rest_scale_setting() -> float:
    tip = "Factor on its lengths at rest. Below 1 it shrinks, and above 1 it swells. Its mass stays"
    details: dict[str, Any] = {"usual": (0.5, 2.0), "advanced": True, "is_new": True}
    return setting(1.0, "Rest Scale", tip, low=0.2, high=5.0, **details)


def rest_group_setting() -> str:
    return paint_setting("Rest Scale Paint", "Vertex group for where Rest Scale acts")


def rest_key_setting() -> str:
    tip = (
        "Shape key that has its shape without strain. It starts as it is shown, and springs to that"
    )
    return setting("", "Rest Shape", tip, unit=Unit.SHAPE_KEY, advanced=True, is_new=True)


def paint_setting(label: str, tip: str) -> str:
    """A vertex group that weights another setting."""
    tip += ". Empty for everywhere"
    return setting("", label, tip, unit=Unit.VERTEX_GROUP, advanced=True, is_new=True)


def gusts_setting(default: float) -> float:
    tip = "How much a steady wind rises and falls, which makes things sway"
    return setting(default, "Gusts", tip, unit=Unit.FRACTION, high=1.0, advanced=True)


def drag_setting(default: float, **details: bool) -> float:
    tip = (
        "Air resistance, as a drag coefficient. At 0 the object falls as in a vacuum, and ignores "
        "wind"
    )
    return setting(default, "Air Drag", tip, high=1e4, usual=(0.0, 5.0), advanced=True, **details)
