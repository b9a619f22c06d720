"""Writing a rope as a generated chain of keyed bones, which can carry the artist's own mesh."""

from collections.abc import Iterator

import numpy as np

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.armature import solve_channels
from ....core.geometry.transforms import compose, invert
from ....core.geometry.tube import close_twist, parallel_transport
from ...blender import arrays, compat, tags
from ...blender.curves import Curves, new_action
from ...blender.evaluator import Evaluator
from ...blender.placing import rotation_values
from ...blender.transaction import Transaction
from ...blender.types import Mesh, Object
from ...read.context import BakeContext
from ...write.armatures import give_pose, new_armature
from ...write.bones import BYTES_PER_BONE_FRAME
from ...write.channels import joints_of
from ...write.deletion import delete_data
from ...write.key_tolerance import bone_tolerances, max_key_error
from .reader import RopeReader
from .result_writer import ResultWriter
from .skinning import bind_to_chain

MAX_BONES = 1000  # Blender's time grows with the square of a chain's length.
# A location or scale that varies by less than this gets a single key. For a location it is a
# fraction of the bone's length.
_NO_CHANGE = 2e-5


class BoneChainWriter(ResultWriter):
    """There is a bone for each segment. In the rest pose they lie along the rope as it is drawn."""

    def __init__(self, reader: RopeReader, context: BakeContext) -> None:
        super().__init__(reader, context)
        obj, self._carried = reader.obj, reader.obj.physbake.rope.carried
        if reader.segment_count > MAX_BONES:
            cause = f"{reader.segment_count:,} segments are too many for a bone each"
            raise BakeError(obj.name, cause, f"Use at most {MAX_BONES:,}, or another Output")
        if (mesh := self._carried) and (mesh.type != "MESH" or mesh.library or mesh == obj):
            cause = f'it cannot carry "{self._carried.name}"'
            raise BakeError(obj.name, cause, "Pick another mesh, which is not linked")
        self._mesh: Mesh | None = None

    def peak_bytes(self) -> int:
        return self._reader.segment_count * len(self._context.frames) * BYTES_PER_BONE_FRAME

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        if self._carried:
            yield 0
            self._mesh = evaluator.mesh_copy(self._carried)
            transaction.on_failure(delete_data, self._mesh)
            placement = self._context.placement(evaluator, self._carried, self._context.frames[0])
            arrays.transform_mesh(self._mesh, compose(invert(self._result_to_world()), placement))

    def write(self, transaction: Transaction) -> Iterator[float]:
        source, strands = self._reader.obj, self._reader.strands()
        drawn = np.concatenate([each.strand.points for each in self._reader.drawn_strands])
        drawn = (drawn - self._result_to_world()[3]) / self._context.metres
        points = self._in_own_space()
        heads = np.flatnonzero(~self._tracks[0].gaps)
        if not np.linalg.norm(drawn[heads + 1] - drawn[heads], axis=1).all():
            # Its ends coincide, so use the first simulated frame as the rest pose.
            drawn = points[0]
        gaps = np.array([track.gaps for track in self._tracks[:1] + self._tracks])
        shapes, is_closed = np.concatenate([drawn[None], points]), self._is_closed()
        poses = np.hstack([_poses(shapes[:, each], gaps[:, each], is_closed) for each in strands])
        parents = np.where(np.diff(heads, prepend=-2) == 1, np.arange(len(heads)) - 1, -1)

        names = [f"rope.{index:03}" for index in range(len(heads))]
        armature = new_armature(names, poses[0], drawn[heads + 1], parents)
        for bone in armature.bones:
            bone.inherit_scale = "NONE"
        rig = self._stand_in_for(source, armature, transaction)
        give_pose(rig, self._context.scene)
        if self._mesh:
            skin = self._stand_in_for(self._carried, self._mesh, transaction)
            tags.details_of(rig)["carried"] = self._carried
            bind_to_chain(skin, rig, drawn[heads], drawn[heads + 1], parents)
        yield from self._key(rig, parents, poses[1:], transaction)

    def _key(
        self, rig: Object, parents: Array, poses: Array, transaction: Transaction
    ) -> Iterator[float]:
        """Key the bones to `poses`, which is (frames, bones, 4, 3) in the armature's space."""
        bones, name = rig.pose.bones[:], f"{self._reader.obj.name} physbake"
        outside = np.broadcast_to(np.eye(4, 3), poses.shape)
        scales = np.ones((*poses.shape[:2], 3))
        channels = solve_channels(joints_of(bones, parents), poses, outside, scales)
        identities = np.tile((1.0, 0.0, 0.0, 0.0), (len(bones), 1))
        rotations = rotation_values("QUATERNION", channels.rotations, identities)
        action = new_action(rig, name, tags.RESULT, self._context.stretch)
        compat.assign(rig.animation_data_create(), action, compat.only_slot(action))
        transaction.name(action, name)
        curves, frames = Curves(action), np.array(self._context.frames)
        keyed = {}
        for index, bone in enumerate(bones):
            keyed[bone.name] = own = {"rotation_quaternion": rotations[:, index]}
            for channel, rows, size in (
                ("location", channels.locations[:, index], bone.bone.length),
                ("scale", channels.scales[:, index], 1.0),
            ):
                own[channel] = rows if np.ptp(rows, axis=0).max() > _NO_CHANGE * size else rows[:1]
        ratio = max_key_error(self._context.output_of(self._reader.obj))
        tolerances = bone_tolerances(rig, keyed, ratio, self._context.scene)
        for index, bone in enumerate(bones):
            for channel, rows in keyed[bone.name].items():
                path, tolerance = bone.path_from_id(channel), tolerances[bone.name][channel] or None
                curves.add_vector(path, frames[: len(rows)], rows, tolerance)
            yield index / len(bones)


def _poses(points: Array, gaps: Array, is_closed: bool) -> Array:
    """The (frames, bones, 4, 3) poses of one strand's bones. The first frame is the rest pose."""
    segments = np.diff(points, axis=1)
    lengths = np.linalg.norm(segments, axis=2, keepdims=True)
    is_whole = ~gaps[:, :-1, None]
    # A broken segment takes the direction of the one before it.
    stretches, along = np.where(is_whole, lengths / lengths[0], 1.0), segments * is_whole
    parallel_transport(along, normals := np.empty_like(along))
    if is_closed:
        close_twist(along[1:], normals[1:])
    axes = [normals, along * np.maximum(stretches, 1e-3), np.cross(normals, along)]
    return np.stack([*axes, points[:, :-1]], axis=2)
