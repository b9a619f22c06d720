"""Reading the animated poses of an armature's bones, for all kinds that simulate bones.

Blender lists an armature's bones and its pose bones in different orders. A bone's "row" is always
its index among the pose bones.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import compose
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.placing import ROTATIONS
from ..blender.types import Object, PoseBone
from ..problems import Fix, FixableError
from .base import BodyReader
from .context import BakeContext


def parents_of(rig: Object) -> Array:
    """The row of each pose bone's parent, or -1."""
    row = {bone: index for index, bone in enumerate(rig.pose.bones)}
    return np.array([row.get(bone.parent, -1) for bone in row], np.int32)


def rests_of(rig: Object) -> Array:
    """The rest transform of each pose bone in armature space, as (bones, 4, 3)."""
    order = {name: index for index, name in enumerate(rig.data.bones.keys())}
    rests = arrays.transforms_of(rig.data.bones, "matrix_local")
    return rests[[order[name] for name in rig.pose.bones.keys()]]  # noqa: SIM118


class AnimatedPose(NamedTuple):
    """The artist's animation of some bones on one frame."""

    placement: Array  # (4, 3): from armature space to the world, in metres.
    poses: Array  # (bones, 4, 3), in armature space.
    parent_poses: Array  # The same for each bone's parent, or the identity.
    scales: Array  # (bones, 3): the values of the scale channels.


class Poses:
    """Some bones of an armature, and their animated poses on the frames read so far."""

    fades = False
    release = 0  # The bones follow their animation for this many frames from the start.

    def __init__(self, obj: Object, context: BakeContext, bones: list[PoseBone]) -> None:
        """`bones` are the pose bones to read, in depth-first order."""
        self.obj, self.context = obj, context
        if obj.data.pose_position != "POSE":
            fix = Fix("Pose It", "data.pose_position", "POSE")
            cause, remedy = "it is in Rest Position", "Switch it to Pose Position"
            raise FixableError(obj.name, cause, remedy, fix)
        self.bones = bones
        place = {bone: index for index, bone in enumerate(bones)}
        self.parents = np.array([place.get(bone.parent, -1) for bone in bones], np.int32)
        # In `_matrices`, row -1 is an extra identity, which serves as the parent of root bones.
        row = {bone: index for index, bone in enumerate(obj.pose.bones)}
        self.rows = np.array([row[bone] for bone in bones], int)
        self._parent_rows = parents_of(obj)[self.rows]
        self._matrices = np.tile(np.eye(4, dtype=np.float32), (len(row) + 1, 1, 1))
        # A reader may stop adding to the history before the last frame. The bones' own animation is
        # unknown from then on, and everything else is still.
        self.history: list[AnimatedPose] = []
        self.first_rotations: dict[str, Array] = {}  # By property, on the first frame.

    def read_pose(self, evaluator: Evaluator, frame: int) -> Array:
        """Add the next frame to the history, and return the bones' world transforms in metres."""
        rig = evaluator[self.obj]
        bones = rig.pose.bones
        bones.foreach_get("matrix", self._matrices[:-1].ravel())
        poses = self._matrices[:, :, :3]
        animated = AnimatedPose(
            self.context.placement(evaluator, self.obj, frame),
            poses[self.rows],
            poses[self._parent_rows],
            arrays.read(bones, "scale", 3)[self.rows],
        )
        for name, width in () if self.history else ROTATIONS.items():
            self.first_rotations[name] = arrays.read(bones, name, width)[self.rows]
        self.history.append(animated)
        return self.context.finite(compose(animated.placement, animated.poses), rig, frame)

    def last_world_poses(self, rows: Array) -> Array:
        """The world transforms of any of the armature's bones, on the frame that was read last."""
        return compose(self.history[-1].placement, self._matrices[rows, :, :3])


class BonesReader(Poses, BodyReader):
    """The base class for the readers of simulated bones."""

    feels_fields = True

    def __init__(self, obj: Object, context: BakeContext, bones: list[PoseBone]) -> None:
        BodyReader.__init__(self, obj, context)
        Poses.__init__(self, obj, context, bones)
