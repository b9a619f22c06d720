"""A rig as game engines play it: each bone has just a parent, location, rotation and scale."""

import numpy as np

from ....core.arrays import Array
from ....core.geometry.armature import solve_channels
from ....core.geometry.transforms import compose, determinants, invert
from ....core.numerics.rotations import continuous_quaternions
from ...blender.names import unused_name
from ...blender.types import ID, Object, Scene
from ...read.bones import parents_of, rests_of
from ..armatures import give_pose, new_armature
from ..channels import joints_of

# The channels of a bone in its rest pose.
_AT_REST = {
    "location": (0.0, 0.0, 0.0),
    "rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "scale": (1.0, 1.0, 1.0),
}
_ROUNDING = 2e-6  # A channel that stays this near its rest, relative to its size, gets no keys.


class ReplicaSkeleton:
    """The bones of a replica's armature, and their motion, in armature space.

    `moves` are the skinning transforms, (frames, bones, 4, 3), which take each bone from rest to
    its pose. The first `own_count` bones are those of the model, and `idle` names those that deform
    nothing.
    """

    def __init__(self, model: Object | None, poses: Array) -> None:
        """Copy the bones of the armature `model`, if any, with (frames, bones, 4, 3) poses."""
        bones = [each.bone for each in model.pose.bones] if model else []
        self.names: list[str] = [bone.name for bone in bones]
        self.idle = {bone.name for bone in bones if not bone.use_deform}
        self._parents = parents_of(model) if bones else np.empty(0, np.int32)
        self._rests = rests_of(model) if bones else np.empty((0, 4, 3))
        self._tails = np.array([bone.tail_local for bone in bones]).reshape(-1, 3)
        self.moves = compose(poses, invert(self._rests))
        self.own_count = len(bones)

    def add_bones(
        self, stem: str, heads: Array, length: float, parents: Array, moves: Array
    ) -> None:
        """Add numbered bones that point along y. `stem` is cut to fit Blender's limit on names."""
        for number in range(len(heads)):
            name = f"{stem.encode()[:50].decode(errors='ignore')}.{number:03}"
            self.names.append(unused_name(name, self.names))
        rests = np.concatenate([np.tile(np.eye(3), (len(heads), 1, 1)), heads[:, None]], axis=1)
        self._parents = np.append(self._parents, parents)
        self._rests = np.concatenate([self._rests, rests])
        self._tails = np.concatenate([self._tails, heads + length * np.eye(3)[1]])
        self.moves = np.concatenate([self.moves, moves], axis=1)

    def armature(self) -> ID:
        armature = new_armature(self.names, self._rests, self._tails, self._parents)
        for name in self.idle:
            armature.bones[name].use_deform = False
        return armature

    def pose(self, rig: Object, scene: Scene) -> dict[str, dict[str, Array]]:
        """The channels that leave their rest, by bone. `moves` become what those really show."""
        give_pose(rig, scene)
        bones, place = rig.pose.bones[:], {name: row for row, name in enumerate(self.names)}
        if not bones:
            return {}
        order, rests, parents = [place[bone.name] for bone in bones], rests_of(rig), parents_of(rig)
        goals = compose(self.moves[:, order], rests)
        # A bone that is mirrored relative to its parent gets a negative scale in x.
        hands = np.where(determinants(goals) < 0.0, -1.0, 1.0)
        signs = np.ones((*hands.shape, 3))
        signs[..., 0] = hands * np.where(parents < 0, 1.0, hands[:, parents])
        outside = np.broadcast_to(np.eye(4, 3), goals.shape)
        channels = solve_channels(joints_of(bones, parents), goals, outside, signs)
        self.moves[:, order] = compose(channels.poses, invert(rests))
        still = np.tile(_AT_REST["rotation_quaternion"], (len(bones), 1))
        quaternions = continuous_quaternions(channels.rotations, still)
        values = (channels.locations, quaternions, channels.scales)
        sizes = (abs(self._tails).max(), 1.0, 1.0)
        return {
            bone.name: {
                name: rows[:, index]
                for (name, rest), rows, size in zip(_AT_REST.items(), values, sizes, strict=True)
                if abs(rows[:, index] - rest).max() > _ROUNDING * size
            }
            for index, bone in enumerate(bones)
        }
