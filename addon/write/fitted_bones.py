"""Writing vertex tracks as keys on existing bones that the artist names, such as a cape's chains.

The weights stay as they are painted. The bones' motion is fitted so that skinning comes as near as
it can to the simulated vertices.
"""

import re
from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ...core.compress.bones import Skinning, fit_bone_motion
from ...core.errors import BakeError
from ...core.geometry.transforms import compose, invert, transform_points
from ...core.model.tracks import BoneTrack
from ...core.steps import run_to_end
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.transaction import Transaction
from ..blender.types import Object, PoseBone
from ..descriptor import Trait, has_trait
from ..read import stack
from ..read.bones import Poses, parents_of, rests_of
from ..read.context import BakeContext
from ..read.unposed import unposed_copy
from .accuracy import report_error, size_of
from .bakes import serving_layer
from .bones import BoneWriter
from .mesh_writer import Caged, MeshWriter
from .replica.weights import strongest_weights


class FittedBonesWriter(MeshWriter):
    def __init__(self, reader: Caged, context: BakeContext) -> None:
        super().__init__(reader, context)
        obj, rig = self._obj, stack.deforming_rig(self._obj)
        if rig is None or rig.library:
            cause = "it names Own Bones, but has no armature that can be keyed"
            raise BakeError(obj.name, cause, "Bind it to one that is not linked, or name none")
        self._rig = rig
        bones = _named_bones(obj, rig, context.output_of(obj).fitted_bones)
        self._poses = Poses(rig, context, bones)
        self._moves: list[Array] = []  # Each frame's skinning transforms, for all bones.
        # One strip plays all of a rig's bones, so it must fade if any of them should.
        self._poses.fades = reader.fades or has_trait(rig, Trait.SECONDARY)

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Read the rig's poses, and replace each frame's offsets by positions in armature space."""
        cage, rig, scene = self._cage, self._rig, self._context.scene
        evaluator.want_pose(rig)
        unposed_cage = unposed_copy(self._obj, evaluator)
        self._weights = run_to_end(strongest_weights(scene, cage.mesh(evaluator), rig))
        unposed = invert(rests_of(rig))
        for index, frame in enumerate(self._context.frames):
            yield index
            self._poses.read_pose(evaluator, frame)
            inward = invert(self._poses.history[-1].placement)
            poses = arrays.transforms_of(evaluator[rig].pose.bones, "matrix")
            self._moves.append(compose(poses, unposed))
            world = cage.positions(evaluator, frame) + self._offsets[index]
            self._offsets[index] = transform_points(inward, world).astype(np.float32)
            if index == 0:
                to_rig = compose(inward, cage.placement(evaluator, frame))
                rest = cage.evaluated(evaluator, unposed_cage, frame)
                self._rest = transform_points(to_rig, rest)
                self._size = size_of(self._offsets[0], to_rig, rest)

    def write(self, transaction: Transaction) -> Iterator[float]:
        rig, rows, (bones, weights, is_bound) = self._rig, self._poses.rows, self._weights[:3]
        rests, is_free = rests_of(rig), np.isin(np.arange(len(rig.pose.bones)), rows)
        if not (is_free[bones] * weights)[is_bound].any():
            cause = "none of its Own Bones has any weight on it"
            raise BakeError(self._obj.name, cause, "Paint their weights, or name other bones")
        # A bone keeps its head on its parent if it is connected, or if no vertex has weight on it.
        is_idle = np.bincount(bones.ravel(), weights.ravel(), len(rests)) == 0.0
        is_joined = is_idle | [bone.bone.use_connect for bone in rig.pose.bones]
        joints = np.where(is_joined, parents_of(rig), -1).astype(np.int32)
        given = Skinning(bones[is_bound], weights[is_bound], np.array(self._moves))
        rest, frames = self._rest[is_bound], np.array(self._offsets)[:, is_bound]
        skinning, error = fit_bone_motion(rest, frames, given, is_free, joints, rests[:, 3])
        remedy = "Add bones, or untick their Connected"
        report_error(self._obj, error, self._size, "its Own Bones", remedy, self._context)

        writer = BoneWriter(self._poses, self._context)
        for moves, pose in zip(skinning.transforms, self._poses.history, strict=True):
            writer.add(BoneTrack(compose(pose.placement, compose(moves[rows], rests[rows]))))
        serving_layer(rig, self._context, transaction).unmute()
        yield from writer.write(transaction)


def _named_bones(obj: Object, rig: Object, text: str) -> list[PoseBone]:
    """The bones that a comma-separated list of names with * matches, and their descendants."""
    found = set()
    for name in filter(None, map(str.strip, text.split(","))):
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", name))))
        if not (matches := [bone for bone in rig.pose.bones if pattern.fullmatch(bone.name)]):
            cause = f'its Own Bones name "{name}", which "{rig.name}" lacks'
            raise BakeError(obj.name, cause, "Correct that name")
        found |= {each for bone in matches for each in (bone, *bone.children_recursive)}
    if not found:
        raise BakeError(obj.name, "its Own Bones hold no name", "Name some, or leave it empty")
    return [bone for bone in rig.pose.bones if bone in found]
