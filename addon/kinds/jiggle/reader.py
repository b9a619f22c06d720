"""Reading an armature's jiggle bones: their chains, settings, colliders and animated poses."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ....core.arrays import Array
from ....core.geometry.bone_directions import limb_axes
from ....core.geometry.tapered_capsules import moved_tapered_capsules
from ....core.geometry.transforms import compose
from ....core.model.jiggle import Rig
from ....core.settings.jiggle import BoneSettings, RigSettings
from ....core.steps import Steps
from ...blender.evaluator import Evaluator
from ...blender.types import Object, PoseBone
from ...read.bones import BonesReader, rests_of
from ...read.chains import limbs_of
from ...read.context import BakeContext
from ...read.dependence import Dependence, Node, depths
from ...read.earlier import felt_bodies, tracked_bodies
from ...read.weights import read_weights
from . import chains
from .own_body import read_own_body


class JiggleReader(BonesReader):
    kind = "JIGGLE"
    fades = True

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> list["JiggleReader"]:
        """Make a reader for each rig and depth.

        A chain is deeper than another, and so runs in a later stage, if the other moves its bones
        or its colliders.
        """
        colliders = {rig: context.colliders_for(rig) for rig in objects}
        graph = Dependence([*objects, *(each for met in colliders.values() for each in met)])
        found = [chain for rig in objects for chain in chains.split(chains.members(rig))]
        moved = [graph.moved_by(chains.jiggle_bones(chain), skinning=True) for chain in found]
        affects: dict[Node, set[int]] = defaultdict(set)  # The chains that feel each node.
        for index, chain in enumerate(found):
            for node in {*chain, *colliders[chain[0].id_data]} - (moved[index] - set(chain)):
                affects[node].add(index)
        levels = depths([set().union(*(affects[node] for node in nodes)) for nodes in moved])

        groups: dict[tuple[Object, int], list[PoseBone]] = defaultdict(list)
        for chain, level in zip(found, levels, strict=True):
            groups[chain[0].id_data, level] += chain
        return [cls(rig, context, bones, level, graph) for (rig, level), bones in groups.items()]

    def __init__(
        self,
        obj: Object,
        context: BakeContext,
        bones: list[PoseBone],
        depth: int,
        graph: Dependence,
    ) -> None:
        super().__init__(obj, context, bones)
        self.depth, self._graph = depth, graph
        self.name += f"\0{depth}" if depth else ""  # No object's name contains a null.
        self._settings = tuple(
            context.read(BoneSettings, b.physbake.jiggle, f'the bone "{b.name}"')
            for b in self.bones
        )
        self._own = context.read(RigSettings, obj.physbake.jiggle, "Jiggle Bones")

    @staticmethod
    def idle_reason(obj: Object) -> tuple[str, str] | None:
        if obj.pose and chains.jiggle_bones(obj.pose.bones):
            return None
        return "it has no jiggle bones", "Select bones in Pose Mode, and tick Jiggle"

    def leaders(self) -> list[Node]:
        return list(chains.jiggle_bones(self.bones))

    def own_colliders(self) -> list[Object]:
        return self.context.colliders_for(self.obj)

    def colliders(self) -> list[Object]:
        return list(dict.fromkeys([*self.own_colliders(), *felt_bodies(self)]))

    def watch(self, evaluator: Evaluator) -> None:
        evaluator.want_pose(self.obj)

    def describe(self, evaluator: Evaluator) -> Steps[Rig]:
        found = chains.split(self.bones)
        moved = [
            self._graph.moved_by(chains.jiggle_bones(chain), skinning=False) for chain in found
        ]
        met: list[set[str]] = [{each.name for each in tracked_bodies(self)} for _ in found]
        moved_by_any = set().union(*moved)
        for collider in self.colliders():
            movers = yield from self._movers_of(collider, moved_by_any)
            for names, nodes in zip(met, moved, strict=True):
                # A chain ignores a collider that it moves itself, or it would chase it for ever.
                if nodes.isdisjoint(movers):
                    names.add(collider.name_full)

        body = self._body = read_own_body(self.obj, found, met, self.context)
        placement = self.context.placement(evaluator, self.obj, self.context.frames[0])
        rests = compose(placement, rests_of(self.obj))
        limbs, sizes = limbs_of(self.obj)[self.rows], list(map(len, found))
        colliders = tuple(
            names for names, chain in zip(body.colliders, found, strict=True) for _ in chain
        )
        places = np.full(len(rests), -1)
        places[self.rows] = np.arange(len(self.rows))
        return Rig(
            self.name,
            self.parents,
            np.linalg.norm(limbs, axis=1),
            self._settings,
            colliders,
            limb_axes(limbs),
            rests[self.rows],
            moved_tapered_capsules(rests[body.bones], body.capsules),
            body.ancestry,
            np.repeat(body.is_met, sizes, axis=0),
            places[body.seams[(places[body.seams] >= 0).all(axis=1)]],
            np.array([bone.bone.use_connect for bone in self.bones]),
        )

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        world = self.read_pose(evaluator, frame)
        now = self.context.keys.now
        blend = np.array([now(each).blend for each in self._settings]) * now(self._own).blend
        channels = {"bones": world, "blend": blend}
        if len(self._body.bones):
            poses = self.context.finite(self.last_world_poses(self._body.bones), self.obj, frame)
            capsules = moved_tapered_capsules(poses, self._body.capsules)
            channels |= {"capsules": capsules[..., :3].reshape(-1, 3), "radii": capsules[..., 3]}
        return channels

    def _movers_of(self, collider: Object, candidates: set[Node]) -> Steps[set[Node]]:
        """The collider itself, and the bones among `candidates` that have weight on its mesh."""
        rig = collider.find_armature()
        bones = [bone for bone in (rig.pose.bones if rig else ()) if bone in candidates]
        names = [bone.name for bone in bones if bone.bone.use_deform]
        weights = (
            (yield from read_weights(self.context.scene, collider.data, names)) if names else {}
        )
        return {collider, *(rig.pose.bones[name] for name in weights if len(weights[name][0]))}
