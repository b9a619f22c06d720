"""A copy of an object that nothing moves, to show a bake in its place."""

from contextlib import suppress

from mathutils import Matrix

from ...core.world.kinds import KINDS
from ..blender import tags
from ..blender.animation import animated_paths, driven_channels, keyed_channels
from ..blender.arrays import is_sequence
from ..blender.placing import DELTAS
from ..blender.settings import group_of
from ..blender.transaction import Transaction
from ..blender.types import ID, Mesh, Object
from ..read import stack
from ..read.cage import copy_of
from ..read.context import BakeContext
from .generated import GeneratedBake, collection_beside, result_name


def plain_copy(source: Object, data: ID | None, applied: int) -> Object:
    """applied: how many of its modifiers the data has been through already."""
    result = copy_of(source)
    if data != source.data:
        result.data = data
    for index, modifier in enumerate(result.modifiers[:]):
        is_applied = index < applied and not stack.refines_only_in_render(modifier)
        if tags.is_cache(modifier) or (is_applied and modifier.type not in stack.KEEP_SHAPE):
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


def show_on_copy(
    source: Object, mesh: Mesh, obstacle: str, context: BakeContext, transaction: Transaction
) -> Object:
    """Returns the source's new result. mesh: its cage. obstacle: why it cannot show its bake."""
    context.warn(source, f'{obstacle}, so it is hidden, and "{result_name(source)}" shows the bake')
    result = plain_copy(source, mesh, stack.cage_length(source))
    bake = GeneratedBake.adopt(source, result, transaction)
    follow_animated_modifiers(result, source)
    result.parent = source
    collection_beside(source, context.scene).objects.link(result)
    bake.unmute()
    if animated_paths(source) & {"hide_viewport", "hide_render"}:
        context.warn(source, "its visibility is animated, so it will show beside its bake")
    for made in (result, mesh):
        transaction.name(made, f"{source.name} physbake")
    return result


def follow_animated_modifiers(result: Object, source: Object) -> None:
    """With drivers that need no scripts."""
    kept = tuple(modifier.path_from_id() for modifier in result.modifiers)
    for path, index in sorted(keyed_channels(source) | driven_channels(source)):
        if path.startswith(kept):
            with suppress(ValueError):  # A curve for a property that is gone.
                is_array = is_sequence(source.path_resolve(path))
                driver = result.driver_add(path, index if is_array else -1).driver
                driver.type, target = "SUM", driver.variables.new().targets[0]
                target.id, target.data_path = source, f"{path}[{index}]" if is_array else path
