"""How a setting is declared. Properties, panels, validation and the reference come from this."""

import math
from dataclasses import dataclass, field, fields
from enum import Enum
from functools import cache
from typing import Any, NamedTuple, cast

from ..errors import BakeError


class Unit(Enum):
    """What a setting measures. The value is the unit's name in docs/settings.md."""

    NONE = ""
    FRACTION = "fraction"
    FINE_FRACTION = "fraction of the diagonal"
    LENGTH = "length"
    BONE_LENGTH = "length in the bone's space"
    ANGLE = "radians"
    SECONDS = "s"
    HERTZ = "Hz"
    RATE = "1/s"
    PASCALS = "Pa"
    DENSITY = "kg/m³"
    AREA_DENSITY = "kg/m²"
    TENSION = "N/m"
    SURFACE_TENSION = "N/m of surface"
    VISCOSITY = "Pa·s"
    RIGIDITY = "N·m"
    ROD_RIGIDITY = "N·m²"
    KILOGRAMS = "kg"
    IMPULSE = "N·s"
    SPEED = "length/s"
    SPIN = "radians/s"
    VERTEX_GROUP = "vertex group"
    ATTRIBUTE = "attribute"  # Its name. It has one number for each point, or for each curve.
    COLLECTION = "collection"  # The core is given the collection's name.
    OBJECT = "object"  # The core is given the object's name.


class Choice(NamedTuple):
    """An item of an enum. A .blend stores the number, so it never changes."""

    name: str
    number: int
    label: str
    tip: str


class ValuePreset(NamedTuple):
    """A named set of values for some of a group's settings."""

    choice: Choice
    values: dict[str, float]


@dataclass(frozen=True)
class Spec:
    default: Any
    label: str
    tip: str
    unit: Unit = Unit.NONE
    low: float = 0.0
    high: float = math.inf
    usual: tuple[float, float] | None = None  # The range that a slider offers.
    choices: tuple[Choice, ...] = ()
    size_ratio: float | None = None  # `add` sets the value to this times the owner's size.
    keyable: bool = False
    advanced: bool = False  # Shown in a closed subpanel.
    # It is newer than format 1. At its default it is left out of checksums, so that it does not
    # make older bakes out of date.
    is_new: bool = False
    # Its default in format 1, if that was another. Checksums take the present default for it.
    first_default: Any = None

    def admits(self, value: Any) -> bool:
        if value == self.default:
            return True
        if self.choices:
            return any(value == choice.name for choice in self.choices)
        if isinstance(self.default, bool | str):
            return True
        return all(map(self._in_range, value if isinstance(self.default, tuple) else [value]))

    def _in_range(self, value: float) -> bool:
        # Blender holds a limit in single precision, which can round to either side of it.
        slack = 1e-6 * abs(value)
        return math.isfinite(value) and self.low - slack <= value <= self.high + slack


def setting(default: Any, label: str, tip: str, **details: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(default, label, tip, **details)})


@dataclass(frozen=True)
class Settings:
    """The base of every group of settings. Values are SI, and are checked on construction."""

    @classmethod
    def lists(cls) -> dict[str, list[type["Settings"]]]:
        """The lists that Blender stores with it, each with the groups of its items' settings."""
        return {}

    def __post_init__(self) -> None:
        for name, spec in specs(type(self)).items():
            if not spec.admits(value := getattr(self, name)):
                allowed = ", ".join(choice.name for choice in spec.choices)
                allowed = allowed or f"a value from {spec.low:g} to {spec.high:g}"
                raise BakeError(name, f"{value} is out of range", f"Use {allowed}")


def specs(group: type[Settings]) -> dict[str, Spec]:
    return _specs(cast(Any, group))  # mypy takes a dataclass's own __hash__ for its type's.


@cache
def _specs(group: Any) -> dict[str, Spec]:
    return {entry.name: entry.metadata["spec"] for entry in fields(group)}


def chosen_groups(settings: Settings, unit: Unit = Unit.VERTEX_GROUP) -> dict[str, str]:
    """The names of the chosen vertex groups, or attributes, by setting, without empty fields."""
    return {
        name: getattr(settings, name)
        for name, spec in specs(type(settings)).items()
        if spec.unit is unit and getattr(settings, name)
    }
