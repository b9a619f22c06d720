"""How a setting is declared. Properties, panels, validation and the reference come from this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, cast

from ..errors import BakeError

# A channel whose name starts with this holds a keyed setting, or painted weights that change. A
# sample has it only while it differs from the first frame, so that constant keys cost nothing.
KEYED = "keyed "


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
    SHAPE_KEY = "shape key"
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
    keyable: bool = False  # It follows from its group: see `KeyableSettings`.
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

    def from_numbers(self, numbers: Any) -> Any:
        """Its value, from the array in its channel. An enum has its item's number there."""
        if self.choices:
            return next(each.name for each in self.choices if each.number == numbers[0])
        is_vector = isinstance(self.default, tuple)
        return tuple(numbers.tolist()) if is_vector else type(self.default)(numbers[0])

    def to_numbers(self, value: Any) -> tuple[float, ...]:
        if self.choices:
            return (next(each.number for each in self.choices if each.name == value),)
        return value if isinstance(self.default, tuple) else (value,)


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


class Keys(NamedTuple):
    """Which settings of one group are keyed or driven."""

    owner: str  # The name of their object,
    path: str  # and the group's data path in that.
    names: tuple[str, ...]

    def channel(self, name: str) -> tuple[str, str]:
        return self.owner, f"{KEYED}{self.path}.{name}"


@dataclass(frozen=True)
class KeyableSettings(Settings):
    """Settings that can change from frame to frame. An instance has the first frame's values.

    All can be keyed, apart from the names of other data and those that are listed in `fixed`.
    """

    # Those that shape a mesh, or only start the motion.
    fixed: ClassVar[tuple[str, ...]] = ()
    keys: Keys | None = field(default=None, compare=False, repr=False, kw_only=True)

    def at(self, sample: Mapping[tuple[str, str], Any]) -> Self:
        """The settings on a sample's frame."""
        if not self.keys:
            return self
        own, channels = specs(type(self)), ((e, self.keys.channel(e)) for e in self.keys.names)
        values = {name: own[name].from_numbers(sample[at]) for name, at in channels if at in sample}
        return replace(self, **values) if values else self

    def is_keyed(self, name: str) -> bool:
        return bool(self.keys and name in self.keys.names)


def specs(group: type[Settings]) -> dict[str, Spec]:
    return _specs(cast(Any, group))  # mypy takes a dataclass's own __hash__ for its type's.


@cache
def _specs(group: Any) -> dict[str, Spec]:
    found = {entry.name: entry.metadata["spec"] for entry in fields(group) if entry.metadata}
    if not issubclass(group, KeyableSettings):
        return found
    assert found.keys() >= set(group.fixed)
    values = (name for name, spec in found.items() if spec.choices or type(spec.default) is not str)
    return found | {e: replace(found[e], keyable=True) for e in values if e not in group.fixed}


def chosen_groups(settings: Settings, unit: Unit = Unit.VERTEX_GROUP) -> dict[str, str]:
    """The names of the chosen vertex groups, or attributes, by setting, without empty fields."""
    return {
        name: getattr(settings, name)
        for name, spec in specs(type(settings)).items()
        if spec.unit is unit and getattr(settings, name)
    }
