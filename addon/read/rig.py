"""Reading an armature with jiggle bones."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.geometry.transforms import compose
from ...core.scene import Rig
from ...core.settings.jiggle import BoneSettings
from ...core.tracks import BoneTrack
from .. import arrays
from ..bpy_types import Object
from ..evaluator import Evaluator
from . import chains
from .base import BodyReader, Steps
from .collider import colliders_for
from .shot import Shot
from .weights import read_weights

_BLEND = "physbake.jiggle.blend"


class AnimatedPose(NamedTuple):
    """One frame of the members as the artist animated them, in the armature's space."""

    placement: Array
    poses: Array
    parent_poses: Array
    scales: Array


class RigReader(BodyReader):
    kind = "JIGGLE"
    track = BoneTrack
    feels_fields = True

    def __init__(self, obj: Object, shot: Shot) -> None:
        super().__init__(obj, shot)
        self.bones = chains.members(obj) if obj.pose else []
        if self.bones and obj.data.pose_position != "POSE":
            raise BakeError(obj.name, "it is in Rest Position", "Switch it to Pose Position")
        self._settings = tuple(
            shot.read(BoneSettings, b.physbake.jiggle, f'the bone "{b.name}"') for b in self.bones
        )

        place = {bone: index for index, bone in enumerate(self.bones)}
        self.parents = np.array([place.get(bone.parent, -1) for bone in self.bones], np.int32)
        # Indices among all the rig's pose bones. The one after the last is the identity.
        row = {bone: index for index, bone in enumerate(obj.pose.bones)} if obj.pose else {}
        self.rows = np.array([row[bone] for bone in self.bones], int)
        self._parent_rows = np.array([row.get(bone.parent, len(row)) for bone in self.bones], int)
        self._matrices = np.tile(np.eye(4, dtype=np.float32), (len(row) + 1, 1, 1))

        self._blend = np.array([settings.blend for settings in self._settings])
        self._keyed_blends: list[tuple[int, str]] = []
        self.history: list[AnimatedPose] = []

    def idle_reason(self) -> tuple[str, str] | None:
        if self.bones:
            return None
        return "it has no jiggle bones", "Select bones in Pose Mode, and tick Jiggle"

    def colliders(self) -> list[Object]:
        return colliders_for(self.obj, self.shot.scene)

    def watch(self, evaluator: Evaluator) -> None:
        evaluator.want_pose(self.obj)
        # Blender 4 cannot find the path of a group that lies on a bone.
        paths = [f"{bone.path_from_id()}.{_BLEND}" for bone in self.bones]
        animated = evaluator.want_values(self.obj, [_BLEND, *paths])
        self._keyed_blends = [(i, path) for i, path in enumerate(paths) if path in animated]

    def describe(self, evaluator: Evaluator) -> Steps[Rig]:
        chain_of = np.cumsum(self.parents < 0) - 1
        moved_by_chain: list[set[str]] = [set() for _ in range(chain_of[-1] + 1)]
        carrier = {
            b: chain
            for b, chain in zip(self.bones, chain_of, strict=True)
            if b.physbake.jiggle.enabled
        }
        for bone in chains.depth_first(self.obj):
            if (chain := carrier.get(bone, carrier.get(bone.parent))) is not None:
                carrier[bone] = chain
                moved_by_chain[chain].add(bone.name)
        met: list[set[str]] = [set() for _ in moved_by_chain]
        for collider in self.colliders():
            movers = yield from self._bones_moving(collider, set().union(*moved_by_chain))
            for names, moved in zip(met, moved_by_chain, strict=True):
                if not moved & movers:
                    names.add(collider.name_full)

        lengths = chains.bone_lengths(self.obj)[self.rows]
        colliders = tuple(frozenset(met[chain]) for chain in chain_of)
        return Rig(self.name, self.parents, lengths, self._settings, colliders)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        rig = evaluator[self.obj]
        bones = rig.pose.bones
        bones.foreach_get("matrix", self._matrices[:-1].ravel())
        poses = self._matrices[:, :, :3]
        animated = AnimatedPose(
            self.shot.placement(rig, frame),
            poses[self.rows],
            poses[self._parent_rows],
            arrays.read(bones, "scale", 3)[self.rows],
        )
        self.history.append(animated)

        blend = self._blend.copy()
        for index, path in self._keyed_blends:
            blend[index] = rig.path_resolve(path)
        blend = self.shot.finite(blend * rig.path_resolve(_BLEND), rig, frame)
        world = self.shot.finite(compose(animated.placement, animated.poses), rig, frame)
        return {"bones": world, "blend": blend}

    def _bones_moving(self, collider: Object, candidates: set[str]) -> Steps[set[str]]:
        """Those of the candidates that carry or deform a collider. It would chase them for ever."""
        movers = set()
        child = collider
        while child.parent:
            if child.parent == self.obj and child.parent_type == "BONE":
                movers.add(child.parent_bone)
            child = child.parent
        skinned = collider.parent == self.obj and collider.parent_type == "ARMATURE"
        if skinned or any(
            m.type == "ARMATURE" and m.object == self.obj for m in collider.modifiers
        ):
            names = [name for name in sorted(candidates) if self.obj.data.bones[name].use_deform]
            weights = yield from read_weights(self.shot.scene, collider.data, names)
            movers |= {name for name, (vertices, _) in weights.items() if len(vertices)}
        return movers
