"""Weights from Depth and Transfer Weights, which fill vertex groups without painting."""

from collections.abc import Sequence

import bpy
import numpy as np

from ....core.arrays import Floats
from ....core.errors import BakeError
from ....core.numerics.ramps import smoothstep
from ....core.settings.declare import Unit, specs
from ....core.settings.skin import LAYER_TYPES
from ....core.steps import run_to_end
from ...blender import arrays
from ...blender.evaluator import Evaluator
from ...blender.settings import has_kind
from ...blender.types import Mesh, Object, Scene, Struct
from ...read import stack
from ...read.cage import copy_without_keys
from ...read.unposed import at_rest
from ...read.weights import read_weights
from .rest_mesh import rest_meshes_on

# Weights are rounded to this many steps, since each distinct one costs a call.
_WEIGHT_LEVELS = 1024
# This percentile counts as the greatest depth, so that an outlier such as a hat does not.
_DEPTH_PERCENTILE = 95.0


def weights_from_depth(
    meshes: Sequence[Object], scene: Scene, name: str, thin: float, thick: float
) -> None:
    """Weight each vertex by its distance from its bones, with a smoothstep.

    thin, thick: the depths that get the weights 0 and 1, as fractions of the character's greatest.
    """
    # Leave out meshes that are not skinned, unless there are no others.
    meshes = [obj for obj in meshes if stack.deforming_rig(obj)] or meshes
    depths: dict[Object, Floats] = {}
    for obj in meshes:
        _check_can_paint(obj, [name])
        if not (rig := stack.deforming_rig(obj)):
            raise BakeError(obj.name, "it has no bones under it", "Skin it to an armature first")
        if obj not in depths:
            found = {mesh.obj: mesh.depths() for mesh in rest_meshes_on(rig, scene)}
            known = np.concatenate([each[each > 0.0] for each in found.values()])
            deepest = np.percentile(known, _DEPTH_PERCENTILE) if len(known) else 1.0
            depths |= {owner: each / deepest for owner, each in found.items()}
        if not depths[obj].any():
            remedy = "Weight it to its armature first"
            raise BakeError(obj.name, "no bone carries any of it", remedy)
    for obj in meshes:
        weights = smoothstep(depths[obj], thin, max(thick, thin + 1e-6))
        _offer_to_active_layer(obj, _paint(obj, name, weights))


def transfer_weights(
    source: Object, target: Object, scene: Scene, name: str, by_index: bool
) -> int:
    """Copy vertex groups between two meshes in their rest pose, and return how many were copied."""
    names = [name] if name else _groups_in_use(source)
    if missing := [each for each in names if each not in source.vertex_groups]:
        raise BakeError(source.name, f'it has no vertex group "{missing[0]}"', "Pick another")
    if not names:
        raise BakeError(source.name, "it has no vertex groups", "Paint one first")
    _check_can_paint(target, names)
    count = len(target.data.vertices)
    if by_index and len(source.data.vertices) != count:
        cause = f'it has {count} vertices, and "{source.name}" has {len(source.data.vertices)}'
        raise BakeError(target.name, cause, "Match by Nearest Surface")
    if not (by_index or source.data.polygons):
        raise BakeError(source.name, "it has no faces to be near to", "Match by Index")
    with Evaluator(scene) as evaluator:
        mesh = source.data if by_index else _projected(source, target, names, scene, evaluator)
        weights = run_to_end(read_weights(scene, mesh, names))
    for each in names:
        vertices, values = weights[each]
        _paint(target, each, np.bincount(vertices, values, count) * 1.0)
    if len(names) == 1:
        _offer_to_active_layer(target, names[0])
    return len(names)


def _projected(
    source: Object, target: Object, names: list[str], scene: Scene, evaluator: Evaluator
) -> Mesh:
    """A copy of the target's mesh, with the source's weights from Blender's Data Transfer."""
    source_copy, target_copy = (
        evaluator.own(bpy.data.objects.new("physbake", evaluator.own(copy_without_keys(obj))))
        for obj in (source, target)
    )
    source_copy.matrix_world = _rest_placement(source, scene)
    target_copy.matrix_world = _rest_placement(target, scene)
    target_copy.vertex_groups.clear()
    for name in names:
        target_copy.vertex_groups.new(name=name)
    transfer = target_copy.modifiers.new("Transfer", "DATA_TRANSFER")
    transfer.object, transfer.use_vert_data = source_copy, True
    transfer.data_types_verts, transfer.vert_mapping = {"VGROUP_WEIGHTS"}, "POLYINTERP_NEAREST"
    evaluator.want_mesh(target_copy)
    evaluator.update()
    return evaluator.own(evaluator.mesh_copy(target_copy))


def _rest_placement(obj: Object, scene: Scene) -> Struct:
    with at_rest(stack.rig_of(obj)), Evaluator(scene) as evaluator:
        evaluator.want_transform(obj)
        evaluator.go_to(scene.frame_current)
        return evaluator[obj].matrix_world.copy()


def _groups_in_use(obj: Object) -> list[str]:
    """The vertex groups that the object's layers use, or else its active one."""
    names = [
        getattr(layer, setting)
        for layer in (obj.physbake.skin.layers if has_kind(obj, "SKIN") else ())
        for setting, spec in specs(LAYER_TYPES[layer.type].settings).items()
        if spec.unit is Unit.VERTEX_GROUP and getattr(layer, setting)
    ]
    active = obj.vertex_groups.active
    return list(dict.fromkeys(names)) or ([active.name] if active else [])


def _check_can_paint(obj: Object, names: Sequence[str]) -> None:
    if obj.data.library or obj.data.override_library:
        raise BakeError(obj.name, "its mesh is linked from another file", "Make the weights there")
    if obj.mode == "EDIT":
        raise BakeError(obj.name, "it is in Edit Mode", "Leave Edit Mode first")
    rig = stack.deforming_rig(obj)
    for name in names:
        if rig and name in rig.data.bones:
            cause = f'the vertex group "{name}" belongs to a bone'
            raise BakeError(obj.name, cause, "Name another in Group")
        if name in obj.vertex_groups and obj.vertex_groups[name].lock_weight:
            cause = f'the vertex group "{name}" is locked'
            raise BakeError(obj.name, cause, "Unlock it, or name another in Group")


def _paint(obj: Object, name: str, weights: Floats) -> str:
    """Replace a vertex group's weights, and return its name, which Blender may have changed."""
    group = obj.vertex_groups.get(name) or obj.vertex_groups.new(name=name)
    levels = np.round(weights * _WEIGHT_LEVELS).astype(int)
    arrays.paint(group, np.arange(len(levels)), levels / _WEIGHT_LEVELS)
    obj.data.update()
    return group.name


def _offer_to_active_layer(obj: Object, name: str) -> None:
    """Make this the active layer's weight group, if that has none yet."""
    if has_kind(obj, "SKIN") and (skin := obj.physbake.skin).active_layer < len(skin.layers):
        layer = skin.layers[skin.active_layer]
        layer.weight_group = layer.weight_group or name
