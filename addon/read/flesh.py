"""Finding the vertices that each bone of an armature moves, in the rest pose.

A Blender bone has no thickness, so shapes for collision are fitted to these points.
"""

import numpy as np

from ...core.anatomy.body_tree import RestRig
from ...core.arrays import Array
from ...core.geometry.capsules import depths_in
from ...core.geometry.transforms import compose, transform_points, transform_vectors
from ...core.steps import run_to_end
from ..blender import arrays, tags
from ..blender.types import Mesh, Object, Scene
from ..descriptor import Trait, has_trait
from . import chains, stack
from .bones import parents_of, rests_of
from .context import BakeContext
from .unposed import at_rest
from .weights import read_weights

_MAX_UNPAINTED_POINTS = 5000  # Each is measured against every bone, so a dense mesh is thinned.


def meshes_carried_by(rig: Object, scene: Scene) -> dict[Object, str]:
    """A rig's meshes, each with the bone that it is parented to, or "" if it is skinned."""
    return {obj: bone for obj in scene.objects if (bone := _carrying_bone(obj, rig)) is not None}


def flesh_by_bone(rig: Object, mesh: Object, scene: Scene) -> dict[str, Array]:
    """The points of one mesh that each bone moves, at rest, in world space and Blender units."""
    context = BakeContext(scene, [])
    is_swinging = np.zeros(len(rig.pose.bones), bool)
    rest = rest_rig_of(rig, context, {mesh: ""}, is_swinging, scene.frame_current)
    return {name: skin / context.metres for name, skin in zip(rest.names, rest.skins, strict=True)}


def meshes_skinned_to(rig: Object, scene: Scene) -> list[Object]:
    """Hidden ones too."""
    meshes = (e for e in scene.objects if e.type == "MESH" and not tags.has_role(e, tags.RESULT))
    return [obj for obj in meshes if stack.deforming_rig(obj) == rig]


def skinned_rig_of(rig: Object, context: BakeContext, frame: int) -> RestRig:
    """`rest_rig_of`, with its rigid parts, and with its skinned meshes though they be hidden."""
    skinned = dict.fromkeys(meshes_skinned_to(rig, context.scene), "")
    meshes = meshes_carried_by(rig, context.scene) | skinned
    return rest_rig_of(rig, context, meshes, np.zeros(len(rig.pose.bones), bool), frame)


def rest_rig_of(
    rig: Object, context: BakeContext, meshes: dict[Object, str], is_swinging: Array, frame: int
) -> RestRig:
    """The armature at rest with the points of each bone, in world space and metres.

    meshes: each mesh with the name of the bone that it is parented to, or "" if it is skinned.
    is_swinging: for each bone, whether another simulation moves it.
    frame: the one on which the objects' places and shapes are read.
    """
    scene, bones = context.scene, rig.pose.bones
    with at_rest(rig), context.evaluator() as evaluator:
        evaluator.want_transform(rig)
        for obj in meshes:
            evaluator.want_mesh(obj)
        evaluator.go_to(frame)
        rests = compose(context.placement(evaluator, rig, frame), rests_of(rig))
        tails = rests[:, 3] + transform_vectors(rests, chains.limbs_of(rig))
        deforms = np.array([bone.bone.use_deform for bone in bones])
        pieces: dict[bool, list[tuple[Array, Array]]] = {False: [], True: []}
        for obj in sorted(meshes, key=lambda each: each.name_full):
            mesh = evaluator.own(evaluator.mesh_copy(obj))
            placement = arrays.transform_of(evaluator[obj].matrix_world) * context.metres
            points = transform_points(placement, arrays.positions_of(mesh))
            context.finite(points, obj, frame)
            if meshes[obj]:
                owners = np.full(len(points), bones.find(meshes[obj]))
            else:
                groups = [bone.name for bone in bones if bone.bone.use_deform]
                owners = _owners(run_to_end(read_weights(scene, mesh, groups)), rig, len(points))
                if owners.max(initial=-1) < 0 and deforms.any():
                    # The mesh uses envelopes or is not painted yet, so the nearest bone is taken.
                    radii = np.where(deforms, 0.0, -np.inf)
                    segments = np.column_stack([rests[:, 3], tails, radii])
                    points = points[:: len(points) // _MAX_UNPAINTED_POINTS + 1]
                    owners = depths_in(segments, points).argmax(axis=1)
                else:
                    points, owners = _with_borders(points, owners, mesh)
            pieces[bool(meshes[obj])].append((points, owners))

    def by_bone(is_prop: bool) -> tuple[Array, ...]:
        found = pieces[is_prop]
        return tuple(
            np.vstack([np.empty((0, 3)), *(points[owners == row] for points, owners in found)])
            for row in range(len(bones))
        )

    targets = {
        name
        for bone in bones
        for each in bone.constraints
        if each.type == "IK"
        for obj, name in ((each.target, each.subtarget), (each.pole_target, each.pole_subtarget))
        if obj == rig
    }
    names = tuple(bones.keys())
    is_target = np.array([name in targets for name in names])
    parents, skins, props = parents_of(rig), by_bone(is_prop=False), by_bone(is_prop=True)
    return RestRig(names, parents, rests, tails, deforms, is_target, is_swinging, skins, props)


def _carrying_bone(obj: Object, rig: Object) -> str | None:
    if obj.type != "MESH" or tags.has_role(obj, tags.RESULT) or has_trait(obj, Trait.VOLUMETRIC):
        return None
    if obj.hide_render and not (tags.has_settings(obj) and obj.physbake.result):
        return None
    if stack.deforming_rig(obj) == rig:
        return ""
    while obj.parent and obj.parent != rig:
        obj = obj.parent
    is_carried = obj.parent and obj.parent_type == "BONE" and obj.parent_bone in rig.pose.bones
    return obj.parent_bone if is_carried else None


def _with_borders(points: Array, owners: Array, mesh: Mesh) -> tuple[Array, Array]:
    """Add the midpoint of each edge between two bones' vertices to both of those bones.

    On a coarse mesh, a bone's own vertices would otherwise stop well short of the joint.
    """
    edges = arrays.read(mesh.edges, "vertices", 2, dtype=np.int32)
    edges = edges[owners[edges[:, 0]] != owners[edges[:, 1]]]
    middles = np.repeat(points[edges].mean(axis=1), 2, axis=0)
    return np.vstack([points, middles]), np.append(owners, owners[edges])


def _owners(weights: dict[str, tuple[Array, Array]], rig: Object, count: int) -> Array:
    """For each vertex, the row of the bone with the largest weight on it, or -1."""
    owners, most = np.full(count, -1), np.zeros(count)
    for name, (vertices, values) in weights.items():
        is_more = values > most[vertices]
        owners[vertices[is_more]] = rig.pose.bones.find(name)
        most[vertices[is_more]] = values[is_more]
    return owners
