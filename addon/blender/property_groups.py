"""Building Blender's properties and property groups from the core's declared settings.

Every property, and every pointer above it, is marked as overridable. Otherwise a setting could not
be changed on a library override.
"""

import math
from collections.abc import Callable, Container, Iterable
from typing import Any

import bpy
from bpy import props

from ...core.settings.declare import Choice, Settings, Spec, Unit, specs
from .types import Context, Object, Struct

CLASSES: list[type] = []  # Every group made so far, in an order in which they can be registered.
LISTENERS: list[Callable[[], None]] = []  # Each is called when any setting changes.

OVERRIDABLE = {"LIBRARY_OVERRIDABLE"}
# Settings that name other data, and so mean nothing in a preset.
_REFERENCES = {Unit.VERTEX_GROUP, Unit.ATTRIBUTE, Unit.SHAPE_KEY, Unit.OBJECT, Unit.COLLECTION}
_MAX_FLOAT32 = 3.4e38  # Stands in for infinity, since Blender's float properties are 32 bits.
_POINTERS = {Unit.COLLECTION: bpy.types.Collection, Unit.OBJECT: bpy.types.Object}
# How the panels show each unit. Blender's `step` is in hundredths.
_FLOAT_STYLES: dict[Unit, dict[str, Any]] = {
    Unit.FRACTION: {"subtype": "FACTOR"},
    Unit.FINE_FRACTION: {"precision": 4, "step": 0.1},
    Unit.LENGTH: {"subtype": "DISTANCE", "precision": 3},
    Unit.BONE_LENGTH: {"unit": "LENGTH", "precision": 4},
    Unit.KILOGRAMS: {"precision": 1, "step": 100},
    Unit.IMPULSE: {"precision": 0, "step": 100},
    Unit.ANGLE: {"subtype": "ANGLE", "step": 100},
    Unit.HERTZ: {"subtype": "FREQUENCY"},
    Unit.SECONDS: {"subtype": "TIME_ABSOLUTE"},
    Unit.PASCALS: {"precision": 0, "step": 100},
    Unit.DENSITY: {"precision": 0, "step": 100},
    Unit.AREA_DENSITY: {"precision": 3, "step": 1},
    Unit.TENSION: {"precision": 0, "step": 100},
    Unit.SURFACE_TENSION: {"precision": 3, "step": 1},
    Unit.VISCOSITY: {"precision": 3, "step": 1},
    Unit.RIGIDITY: {"precision": 6, "step": 0.001},
    Unit.ROD_RIGIDITY: {"precision": 6, "step": 0.001},
    Unit.SPEED: {"unit": "VELOCITY"},
}


def enum_items(choices: Iterable[Choice]) -> list[tuple[str, str, str, int]]:
    return [(choice.name, choice.label, choice.tip, choice.number) for choice in choices]


def property_of(spec: Spec, **extra: Any) -> Any:
    """The Blender property for one setting. `extra` replaces any of its usual arguments."""
    common = {
        "name": spec.label,
        "description": spec.tip,
        "default": spec.default,
        "options": {"ANIMATABLE"} if spec.keyable else set(),
        "override": OVERRIDABLE,
        "update": notify,
        **extra,
    }
    if spec.unit in _POINTERS:
        del common["default"]
        return props.PointerProperty(type=_POINTERS[spec.unit], **common)
    if spec.choices:
        return props.EnumProperty(items=enum_items(spec.choices), **common)
    if isinstance(spec.default, bool):
        return props.BoolProperty(**common)
    if isinstance(spec.default, str):
        return props.StringProperty(**common)
    if isinstance(spec.default, int):
        return props.IntProperty(min=int(spec.low), max=int(spec.high), **common)
    high = spec.high if math.isfinite(spec.high) else _MAX_FLOAT32
    soft_min, soft_max = spec.usual or (spec.low, high)
    limits = {"min": spec.low, "max": high, "soft_min": soft_min, "soft_max": soft_max}
    style = _FLOAT_STYLES.get(spec.unit, {})
    if not isinstance(spec.default, tuple):
        return props.FloatProperty(**limits, **style, **common)
    subtype = {Unit.ANGLE: "EULER", Unit.LENGTH: "TRANSLATION"}.get(spec.unit, "XYZ")
    return props.FloatVectorProperty(**limits, **style | {"subtype": subtype}, **common)


def declared(settings: type[Settings], for_operator: bool = False) -> dict[str, Any]:
    """The properties for a group of settings, by name. An operator's cannot be overridden."""
    extra: dict[str, Any] = {"override": set(), "update": None} if for_operator else {}
    return {name: property_of(spec, **extra) for name, spec in specs(settings).items()}


def new_group(name: str, members: dict[str, Any], **attributes: Any) -> type:
    """Make a PropertyGroup class with these properties, and list it for registration."""
    body = {"__annotations__": members, **attributes}
    CLASSES.append(type(f"PHYSBAKE_PG_{name}", (bpy.types.PropertyGroup,), body))
    return CLASSES[-1]


def pointer_to(group: type) -> Any:
    return props.PointerProperty(type=group, override=OVERRIDABLE)


def list_of(group: type) -> Any:
    return props.CollectionProperty(type=group, override={*OVERRIDABLE, "USE_INSERTION"})


def notify(settings: Struct, context: Context) -> None:
    """Call the listeners. Blender reports a script's change only through an update function."""
    for listener in LISTENERS:
        listener()


def shape_keys_of(obj: Object) -> Container[str]:
    key = getattr(obj.data, "shape_keys", None)
    return key.key_blocks if key else ()


def copy_group(
    source: Struct, target: Struct, settings: type[Settings], skip: Container[str] = ()
) -> None:
    """Copy settings between objects or bones, except a group or attribute that the target lacks."""
    for name, spec in specs(settings).items():
        value = getattr(source, name)
        is_lacking = spec.unit is Unit.VERTEX_GROUP and value not in target.id_data.vertex_groups
        is_lacking |= spec.unit is Unit.ATTRIBUTE and value not in target.id_data.data.attributes
        is_lacking |= spec.unit is Unit.SHAPE_KEY and value not in shape_keys_of(target.id_data)
        if name in skip or (value and is_lacking):
            continue
        if name == "release_frame" and not source.is_property_set(name):
            target.property_unset(name)  # While it is unset, it means the first frame.
        else:
            setattr(target, name, value)


def assignments(group: Struct, settings: type[Settings], skip: Container[str] = ()) -> list[str]:
    """Lines of Python that give a variable `settings` the values of this group."""
    values: dict[str, Any] = {
        name: getattr(group, name)[:] if isinstance(spec.default, tuple) else getattr(group, name)
        for name, spec in specs(settings).items()
        if name not in skip and spec.unit not in _REFERENCES
    }
    return [f"settings.{name} = {value!r}" for name, value in values.items()]


def fit_to_size(group: Struct, settings: type[Settings], size: float) -> None:
    """Scale the unset settings whose defaults depend on the owner's `size`, in Blender units."""
    for name, spec in specs(settings).items():
        if spec.size_ratio and size > 0.0 and not group.is_property_set(name):
            unit = 1.0 if spec.unit is Unit.LENGTH else bpy.context.scene.unit_settings.scale_length
            setattr(group, name, spec.size_ratio * size * unit)
