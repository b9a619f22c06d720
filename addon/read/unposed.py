"""Reading a mesh in its rest pose, with the bones that pose it.

Blender gives only the result of a whole modifier stack, so each variant of the mesh is read from
its own temporary copy of the object.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ...core.arrays import Array, Points
from ...core.geometry.skinning import Skeleton
from ...core.geometry.transforms import determinants, transform_points
from ..blender import arrays
from ..blender.animation import all_curves
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from . import stack
from .cage import Cage, copy_without_keys, stand_in_for
from .context import BakeContext
from .weights import Weights

_MAX_GROWTH = 2.0  # An object that grows by more than this factor during a bake gets a warning.


def unposed_copy(obj: Object, evaluator: Evaluator) -> Object:
    """A temporary copy of the cage without its armature.

    Shape keys on a character count as part of its rest pose, so that a simulation does not fight a
    smile. On any other mesh they are the animation, and so are left out.
    """
    copy = stand_in_for(obj, evaluator, stack.cage_length(obj))
    for modifier in stack.posing_modifiers(copy):
        copy.modifiers.remove(modifier)
    if copy.parent_type in {"ARMATURE", "LATTICE"}:
        offset = copy.matrix_parent_inverse.copy()
        copy.parent_type, copy.matrix_parent_inverse = "OBJECT", offset
    if copy.data.shape_keys and not stack.rig_of(obj):
        copy.data = evaluator.own(copy_without_keys(obj))
    evaluator.want_mesh(copy)
    return copy


def rest_copy(obj: Object, key: str, evaluator: Evaluator) -> Object:
    """An `unposed_copy` in the shape of one shape key, or without any if the name is empty."""
    copy = unposed_copy(obj, evaluator)
    copy.data = mesh = evaluator.own(copy_without_keys(obj))
    if key:
        points = obj.data.shape_keys.key_blocks[key].points
        mesh.vertices.foreach_set("co", arrays.read(points, "co", 3).ravel())
    return copy


def skeleton_of(rig: Object, weights: Weights) -> tuple[Skeleton | None, Array]:
    """The skeleton of the deforming bones that have a vertex group, and their pose-bone rows."""
    bones = [each.bone for each in rig.pose.bones]
    rows = [row for row, bone in enumerate(bones) if bone.use_deform and bone.name in weights]
    used = [bones[row] for row in rows]
    places = {bone: place for place, bone in enumerate(used)}
    parents = [next((places[up] for up in b.parent_recursive if up in places), -1) for b in used]
    skeleton = Skeleton(
        np.array([arrays.transform_of(bone.matrix_local) for bone in used]),
        np.array([bone.length for bone in used]),
        np.array(parents, np.int32),
        tuple(weights[bone.name] for bone in used),
        np.array([bone.bbone_segments > 1 for bone in used]),
    )
    return skeleton if used else None, np.array(rows, int)


def rest_surfaces(
    objects: Sequence[Object], rig: Object | None, context: BakeContext
) -> dict[str, Points]:
    """The evaluated vertices of meshes on the first frame, with the rig at rest, in metres."""
    frame = context.frames[0]
    with at_rest(rig), context.evaluator() as evaluator:
        for obj in objects:
            evaluator.want_mesh(obj)
        evaluator.go_to(frame)
        return {
            obj.name_full: transform_points(
                context.placement(evaluator, obj, frame), arrays.positions_of(evaluator[obj].data)
            )
            for obj in objects
        }


@contextmanager
def at_rest(rig: Object | None) -> Iterator[None]:
    """Put an armature in Rest Position for the block. Keys and drivers on that switch are muted."""
    if rig is None:
        yield
        return
    curves = [c for _, c in all_curves(rig.data) if c.data_path == "pose_position" and not c.mute]
    position = rig.data.pose_position
    try:
        for curve in curves:
            curve.mute = True
        rig.data.pose_position = "REST"
        yield
    finally:
        rig.data.pose_position = position
        for curve in curves:
            curve.mute = False


class Unposed:
    """Samples the unposed mesh and its bones, for a solver that skins it or measures strain."""

    def __init__(self, cage: Cage, context: BakeContext, methods: set[str]) -> None:
        """`methods` are the skinning methods that the solver will use."""
        self._cage, self._context, self._methods = cage, context, methods
        self._rig = stack.deforming_rig(cage.obj)
        self.rows: Array = np.empty(0, int)  # Of its skeleton's bones among the pose bones.
        self._first_volume = 0.0

    def bone_names(self) -> set[str]:
        bones = self._rig.data.bones if self._rig else ()
        return {bone.name for bone in bones if bone.use_deform}

    def watch(self, evaluator: Evaluator) -> None:
        cage = self._cage
        is_shared = cage.is_plain and (stack.rig_of(cage.obj) or not cage.stand_in.data.shape_keys)
        unposed = cage.stand_in if is_shared else unposed_copy(cage.obj, evaluator)
        self._copies = {"unposed": unposed}
        if self._rig:
            evaluator.want_pose(self._rig)
        # Only Blender can skin with bendy bones, envelopes and masks, or under other modifiers.
        for method in () if cage.is_plain else self._methods:
            is_dual = method != "LINEAR"
            if (channel := "dual" if is_dual else "linear") not in self._copies:
                copy = stand_in_for(cage.obj, evaluator, stack.cage_length(cage.obj))
                for modifier in copy.modifiers:
                    if modifier.type == "ARMATURE":
                        modifier.use_deform_preserve_volume = is_dual
                evaluator.want_mesh(copy)
                self._copies[channel] = copy

    def describe(self, weights: Weights) -> Skeleton | None:
        obj = self._cage.obj
        armatures = [each for each in stack.shaping_modifiers(obj) if each.type == "ARMATURE"]
        if self._methods and not armatures:
            self._context.warn(obj, "its Skinning layer does nothing without an Armature modifier")
        if self._rig is None:
            return None
        skeleton, self.rows = skeleton_of(self._rig, weights)
        is_masked = any(each.vertex_group or not each.use_vertex_groups for each in armatures)
        if skeleton and "SPLINE" in self._methods and (is_masked or not armatures):
            skeleton.is_unsplined[:] = True
            if armatures:
                cause = "its Armature modifier is masked, or uses no vertex groups"
                self._context.warn(obj, f"Spline skinning acts as Dual Quaternion, because {cause}")
        return skeleton

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        cage, context = self._cage, self._context
        channels: dict[str, Array] = {"placement": cage.placement(evaluator, frame)}
        self._check_scale(channels["placement"], frame)
        for name, copy in self._copies.items():
            local = cage.evaluated(evaluator, copy, frame)
            is_local = name == "unposed"
            channels[name] = local if is_local else transform_points(channels["placement"], local)
        if len(self.rows):
            rig = evaluator[self._rig]
            poses = arrays.transforms_of(rig.pose.bones, "matrix")[self.rows]
            channels["poses"] = context.finite(poses, rig, frame)
            channels["rig placement"] = context.placement(evaluator, self._rig, frame)
        return channels

    def _check_scale(self, placement: Array, frame: int) -> None:
        volume = abs(float(determinants(placement)))
        self._first_volume = self._first_volume or volume
        if _MAX_GROWTH**3 * self._first_volume < volume:
            frame = self._context.scene_frame(frame)
            cause = f"by frame {frame} it has doubled in size, and its layers' distances with it"
            remedy = "Start the bake where it has its usual size"
            self._context.warn(self._cage.obj, f"{cause}. {remedy}")
            self._first_volume = np.inf  # Warn only once.
