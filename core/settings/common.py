"""The settings and limits that several kinds share."""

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


def gusts_setting(default: float) -> float:
    tip = "How much a steady wind rises and falls, which makes things sway"
    return setting(default, "Gusts", tip, unit=Unit.FRACTION, high=1.0, advanced=True)


def drag_setting(default: float, **details: bool) -> float:
    tip = (
        "Air resistance, as a drag coefficient. At 0 the object falls as in a vacuum, and ignores "
        "wind"
    )
    return setting(default, "Air Drag", tip, high=1e4, usual=(0.0, 5.0), advanced=True, **details)
