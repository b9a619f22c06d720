"""A copy of an object that nothing moves, to show a bake in its place."""

from contextlib import suppress

from mathutils import Matrix

from ...core.kinds import KINDS
from .. import tags
from ..animation import driven_channels, keyed_channels
from ..bpy_types import ID, Object
from ..placing import DELTAS
from ..properties import group_of
from ..read import stack
from ..read.cage import copy_of


def plain_copy(source: Object, data: ID | None, applied: int) -> Object:
    """applied: how many of its modifiers the data has been through already."""
    result = copy_of(source)
    if data != source.data:
        result.data = data
    for index, modifier in enumerate(result.modifiers[:]):
        if tags.is_cache(modifier) or (index < applied and modifier.type not in stack.KEEP_SHAPE):
            result.modifiers.remove(modifier)
    for kind in KINDS if tags.has_settings(result) else ():
        group_of(result, kind).enabled = False
    result.animation_data_clear()
    result.constraints.clear()
    result.show_only_shape_key = False
    # Its mesh came with the true rest positions.
    result.add_rest_position_attribute = False
    result.parent, result.parent_type = None, "OBJECT"
    for delta, neutral in DELTAS.items():
        setattr(result, delta, neutral)
    result.matrix_parent_inverse = result.matrix_basis = Matrix()
    return result


def follow_animated_modifiers(result: Object, source: Object) -> None:
    """With drivers that need no scripts."""
    kept = tuple(modifier.path_from_id() for modifier in result.modifiers)
    for path, index in sorted(keyed_channels(source) | driven_channels(source)):
        if path.startswith(kept):
            with suppress(ValueError):  # A curve for a property that is gone.
                value = source.path_resolve(path)
                is_array = hasattr(value, "__len__") and not isinstance(value, str)
                driver = result.driver_add(path, index if is_array else -1).driver
                driver.type, target = "SUM", driver.variables.new().targets[0]
                target.id, target.data_path = source, f"{path}[{index}]" if is_array else path
