"""Showing a bake on a plain copy of an object, where the object itself cannot show it.

That happens when its mesh is linked, shared or too coarse, for example: see read/stack.py.
"""

from contextlib import suppress

import bpy
from mathutils import Matrix

from ...core.world.kinds import KINDS
from ..blender import tags
from ..blender.animation import animated_paths, driven_channels, keyed_channels
from ..blender.arrays import is_sequence
from ..blender.evaluator import copy_of
from ..blender.placing import DELTAS
from ..blender.settings import group_of
from ..blender.transaction import Transaction
from ..blender.types import ID, Mesh, Object, Struct
from ..read import stack
from ..read.context import BakeContext
from .generated import GeneratedBake, collection_beside, result_name

# What a mesh object that replaces a curve takes from it, besides the `visible_` flags.
_LOOKS = ("color", "display_type", "is_holdout", "is_shadow_catcher", "lightgroup", "pass_index")


def plain_copy(source: Object, data: ID | None, applied: int) -> Object:
    """A copy of an object without its kinds, animation, constraints, parent and transform.

    data: the copy's mesh or other data.
    applied: the number of leading modifiers whose effect is in that data already.
    """
    if isinstance(data, bpy.types.Mesh) and source.type != "MESH":
        result = _mesh_object_like(source, data)
    else:
        result = copy_of(source)
    if data != result.data:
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
    # The mesh has the true rest positions already, which this would overwrite.
    result.add_rest_position_attribute = False
    result.parent, result.parent_type = None, "OBJECT"
    for delta, neutral in DELTAS.items():
        setattr(result, delta, neutral)
    result.matrix_parent_inverse = result.matrix_basis = Matrix()
    return result


def _mesh_object_like(curve: Object, mesh: Mesh) -> Object:
    """An object cannot change its type, so this one is given a curve's looks and modifiers."""
    made = bpy.data.objects.new(curve.name, mesh)
    rays = (
        each.identifier
        for each in curve.bl_rna.properties
        if each.identifier.startswith("visible_")
    )
    for name in (*_LOOKS, *rays):
        setattr(made, name, getattr(curve, name))
    for index, slot in enumerate(curve.material_slots[: len(mesh.materials)]):
        mesh.materials[index] = slot.material
    for modifier in curve.modifiers:
        with bpy.context.temp_override(object=curve, selected_objects=[made]):
            bpy.ops.object.modifier_copy_to_selected(modifier=modifier.name)
    return made


def attach(result: Object, source: Object, offset: Struct) -> None:
    """Make a result move with its source. `offset` is a matrix from its space to the source's."""
    if source.type == "CURVE":  # A child of a curve would be moved along its path.
        carrier = result.constraints.new("CHILD_OF")
        carrier.target, carrier.set_inverse_pending = source, False
        carrier.inverse_matrix = offset
    else:
        result.parent, result.matrix_parent_inverse = source, offset


def show_on_copy(
    source: Object, mesh: Mesh, obstacle: str, context: BakeContext, transaction: Transaction
) -> Object:
    """Give the source a result that is parented to it and shown in its place. Returns the result.

    mesh: the source's cage.
    obstacle: why the source cannot show its bake, for the warning. A remade cage needs none.
    """
    if not stack.is_remade(source):
        text = f'{obstacle}, so it is hidden, and "{result_name(source)}" shows the bake'
        context.warn(source, text)
    result = plain_copy(source, mesh, stack.cage_length(source))
    bake = GeneratedBake.adopt(source, result, transaction)
    follow_animated_modifiers(result, source)
    attach(result, source, Matrix())
    collection_beside(source, context.scene).objects.link(result)
    bake.unmute()
    if animated_paths(source) & {"hide_viewport", "hide_render"}:
        context.warn(source, "its visibility is animated, so it will show beside its bake")
    if source.instance_type in {"VERTS", "FACES"} and source.children:
        cause = "the children that it instances are hidden with it"
        context.warn(source, f'{cause}. Parent them to "{result_name(source)}"')
    for made in (result, mesh):
        transaction.name(made, f"{source.name} physbake")
    return result


def follow_animated_modifiers(result: Object, source: Object) -> None:
    """Drive the result's modifiers from the source's animated ones, without needing scripts."""
    kept = tuple(modifier.path_from_id() for modifier in result.modifiers)
    for path, index in sorted(keyed_channels(source) | driven_channels(source)):
        if path.startswith(kept):
            # The curve is for a property that no longer exists.
            with suppress(ValueError):
                is_array = is_sequence(source.path_resolve(path))
                driver = result.driver_add(path, index if is_array else -1).driver
                driver.type, target = "SUM", driver.variables.new().targets[0]
                target.id, target.data_path = source, f"{path}[{index}]" if is_array else path
