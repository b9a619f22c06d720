"""The attributes of hair curves that hold pins, ties and stiffness: reading and assigning them."""

import numpy as np

from ....core.arrays import Array, Floats
from ....core.errors import BakeError
from ....core.settings.declare import Unit, chosen_groups, specs
from ....core.settings.hair import HairSettings
from ...blender import arrays
from ...blender.types import ID, Object
from ...problems import Fix, FixableError
from ...read.context import BakeContext

_NUMBERS = {"FLOAT", "INT", "BOOLEAN"}  # The types of attribute that it can read.
_SELECTION = ".selection"  # Edit Mode and Sculpt Mode keep it there. Without it, all is selected.


def read_paints(
    obj: Object, curves: ID, settings: HairSettings, context: BakeContext
) -> dict[str, Floats]:
    """The value at each point, by setting. curves: evaluated, so modifiers may set attributes."""
    paints = {}
    for setting, name in chosen_groups(settings, Unit.ATTRIBUTE).items():
        paints[setting] = values = _checked_values(obj, curves, setting).clip(0.0)
        if not values.any():
            context.warn(obj, f'nothing is painted in the attribute "{name}"')
    return paints


def assign(obj: Object, setting: str, value: float, default: float = 0.0) -> None:
    """Give the selected points a value in a setting's attribute. A soft selection blends it in."""
    old = painted(obj, setting, default)
    _store(obj, setting, "FLOAT", old + _selection_of(obj) * (value - old))


def tie(obj: Object, is_untying: bool) -> None:
    """Put the selected points into a new tie, or take them out of theirs."""
    old = painted(obj, "tie_attribute", 0.0).round()
    number = 0.0 if is_untying else max(old.max(), 0.0) + 1.0
    _store(obj, "tie_attribute", "INT", np.where(_selection_of(obj) >= 0.5, number, old))


def painted(obj: Object, setting: str, default: float) -> Floats:
    """A setting's values on the artist's own curves, or a default if they lack its attribute."""
    if getattr(obj.physbake.hair, setting) in obj.data.attributes:
        return _checked_values(obj, obj.data, setting)
    return np.full(len(obj.data.points), default)


def _checked_values(obj: Object, curves: ID, setting: str) -> Floats:
    name, label = getattr(obj.physbake.hair, setting), specs(HairSettings)[setting].label
    if name not in curves.attributes:
        fault = "is missing"
    elif curves.attributes[name].data_type not in _NUMBERS:
        fault = "is of the wrong type"
    elif not np.isfinite(values := _point_values(curves, name)).all():
        fault = "has values that are not numbers (NaN or infinite)"
    else:
        return values
    cause = f'Hair needs the attribute "{name}", which {fault}'
    remedy = f"Pick a Float, Integer or Boolean attribute for its {label}, or none"
    fix = Fix("Use None", obj.physbake.hair.path_from_id(setting), "")
    raise FixableError(obj.name, cause, remedy, fix)


def _point_values(curves: ID, name: str) -> Floats:
    attribute = curves.attributes[name]
    field, _, dtype = arrays.ATTRIBUTE_TYPES[attribute.data_type]
    values = arrays.read(attribute.data, field, dtype=dtype).astype(float)
    if attribute.domain == "POINT":
        return values
    return np.repeat(
        values, np.diff(arrays.read(curves.curve_offset_data, "value", dtype=np.int32))
    )


def _selection_of(obj: Object) -> Floats:
    curves, has_selection = obj.data, _SELECTION in obj.data.attributes
    weights = _point_values(curves, _SELECTION) if has_selection else np.ones(len(curves.points))
    if not weights.any():
        remedy = "Select some in Edit Mode, or with Sculpt Mode's Paint Selection brush"
        raise BakeError(obj.name, "none of its points is selected", remedy)
    return weights


def _store(obj: Object, setting: str, data_type: str, values: Array) -> None:
    """Write a setting's attribute on the points. A new one is named after the setting."""
    curves, group = obj.data, obj.physbake.hair
    name = getattr(group, setting)
    old = curves.attributes.get(name)
    if old and (old.domain, old.data_type) != ("POINT", data_type):
        if old.is_required:
            cause = f'its attribute "{name}" is Blender\'s own'
            raise BakeError(obj.name, cause, "Pick another, or none to get a new one")
        curves.attributes.remove(old)
    if name not in curves.attributes:
        name = name or specs(HairSettings)[setting].label
        name = curves.attributes.new(name, data_type, "POINT").name
    arrays.set_attribute(curves, name, data_type, values)
    setattr(group, setting, name)
    curves.update_tag()
