"""Reading an armature as a ragdoll: its parts, pins, hits, explosions and animated poses."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from ....core.anatomy.hierarchy import ancestors
from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.transforms import compose, invert
from ....core.model.ragdoll import Hit, Ragdoll
from ....core.settings.ragdoll import HitSettings, RagdollSettings
from ....core.steps import Steps
from ...blender.animation import animated_paths
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...read import chains
from ...read.base import Moment
from ...read.bones import BonesReader
from ...read.context import BakeContext
from ...read.dependence import Dependence, Node, depths, node_of
from ...read.joints import Tie
from ...read.stack import rig_of
from ...read.start_state import start_of
from ..targets import world_position
from .members import RagdollBones
from .pins import tie_of

_GROUP = "physbake.ragdoll"
_CONTROLS = ("strength", "blend", "balance")
_FRAMES_FOR_SPEED = 3  # The frames after the release that are read to estimate its velocity.


class RagdollReader(BonesReader):
    kind = "RAGDOLL"

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> list[Self]:
        colliders = {rig: context.colliders_for(rig) for rig in objects}
        pin_targets = {rig: _pin_targets_of(rig) for rig in objects}
        others = {
            each.id_data for found in (*colliders.values(), *pin_targets.values()) for each in found
        }
        graph = Dependence([*objects, *others])
        ragdolls = [RagdollBones(rig, context, graph) for rig in objects]
        moved = [graph.moved_by(members.bones, skinning=True) for members in ragdolls]
        # A ragdoll that another one carries runs in a later stage.
        leads = [
            {i for i, members in enumerate(ragdolls) if not nodes.isdisjoint(members.bones)}
            for nodes in moved
        ]
        levels, carried = depths(leads), set().union(*moved)
        readers = []
        for rig, members, level in zip(objects, ragdolls, levels, strict=True):
            # Leave out colliders that are attached to a ragdoll. They would follow its animation,
            # not its simulated pose.
            met = [each for each in colliders[rig] if each not in carried]
            readers.append(cls(rig, context, members, met, dict(zip(objects, moved, strict=True))))
            readers[-1].depth = level
        return readers

    def __init__(
        self,
        obj: Object,
        context: BakeContext,
        members: RagdollBones,
        colliders: list[Object],
        moved: Mapping[Object, set[Node]],
    ) -> None:
        """moved: for each ragdoll of the bake, all that it moves."""
        super().__init__(obj, context, members.bones)
        self.name = _name_of(obj)
        self.skeleton, self._colliders = members, colliders
        self.settings = context.read(RagdollSettings, obj.physbake.ragdoll, "Ragdoll")
        self.release = context.release_of(obj.physbake.ragdoll)
        self._hits = [
            (index, context.read(HitSettings, hit, f'a hit on the bone "{bone.name}"'))
            for index, (bone, part) in enumerate(zip(members.bones, members.parts, strict=True))
            for hit in (bone.physbake.ragdoll.hits if part.settings.enabled else ())
        ]
        self._pins = {
            index: self._pin_of(index)
            for index, part in enumerate(members.parts)
            if part.settings.pin_target
        }
        ties = {at: tie_of(self.bones[at], pin, moved, context) for at, pin in self._pins.items()}
        self._ties = {index: tie for index, tie in ties.items() if tie}
        self._part_settings = [part.settings for part in members.parts]

        paths = animated_paths(obj)
        self._is_limp = not any(
            getattr(self.settings, name) or self.settings.is_keyed(name) for name in _CONTROLS[:2]
        )
        # A limp ragdoll that nothing carries does not need its animation after the release.
        self._frames_needed = len(context.frames)
        if self._is_limp and not context.loops and self._stands_still(paths):
            self._frames_needed = self.release + _FRAMES_FOR_SPEED + 1
        self._channels: dict[str, Array] = {}

    @staticmethod
    def idle_reason(obj: Object) -> tuple[str, str] | None:
        if obj.pose and any(bone.physbake.ragdoll.enabled for bone in obj.pose.bones):
            return None
        return "none of its bones is in its ragdoll", "Press Set Up in the Ragdoll panel"

    def holds(self, is_before: bool) -> bool:
        return not (is_before and self.release)

    def ties(self) -> list[Tie]:
        return list(self._ties.values())

    def anchors(self) -> list[Node]:
        free = (pin for index, pin in self._pins.items() if index not in self._ties)
        return [node_of(*pin) for pin in free]

    def leaders(self) -> list[Node]:
        return list(self.bones)

    def wearing_bones(self) -> dict[Node, int]:
        """The blend to its animation, and its root motion, are known only on whole frames."""
        if self.settings.blend or f"{_GROUP}.blend" in animated_paths(self.obj):
            return {}
        parents, hips = self.skeleton.parents, self.skeleton.hips
        lines = ((at, *ancestors(parents, at)) for at in range(len(self.bones)))
        return {self.bones[line[0]]: line[0] for line in lines if hips in line}

    def shows(self, collider: Object) -> bool:
        """Its capsules are fitted to the meshes that its bones deform or carry."""
        return rig_of(collider) == self.obj

    def own_colliders(self) -> list[Object]:
        return self._colliders

    def watch(self, evaluator: Evaluator) -> None:
        self._request = evaluator.want_pose(self.obj)
        for target, bone in self._pins.values():
            (evaluator.want_pose if bone else evaluator.want_transform)(target)

    def describe(self, evaluator: Evaluator) -> Steps[Ragdoll]:
        members, frames = self.skeleton, self.context.frames
        self.context.check_release(self.obj, self.release)
        for obj in self.explosions():
            self._takes_effect(obj.physbake.explosion.frame, f'the explosion "{obj.name}"')
        hits = [
            Hit(self.context.samples * hit.frame - frames[0], bone, hit.impulse)
            for bone, hit in self._hits
            if self._takes_effect(hit.frame, f'a hit on the bone "{self.bones[bone].name}"')
        ]
        yield 0.0
        others = map(_name_of, set(self.candidates.of_kind(self.kind)) - self.joined)
        self._first_placement = self.context.placement(evaluator, self.obj, frames[0])
        start = start_of(self.obj, self.kind, (len(self.bones), 4, 3), self.context)
        self.has_start = start is not None
        return Ragdoll(
            self.name,
            members.parents,
            members.hips,
            members.rests,
            members.parts,
            self.settings,
            self.meets().union(others),
            self.release,
            tuple(hits),
            self._is_limp,
            None if start is None else compose(self._first_placement, start),
        )

    def start_states(self, body: Ragdoll, moment: Moment) -> dict[Object, Array]:
        """Its bones, in the armature's space."""
        return {self.obj: compose(invert(self._first_placement), moment.track.transforms)}

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        if len(self.history) < self._frames_needed:
            bones = self.read_pose(evaluator, frame)
            self._channels = {"bones": bones, "placement": self.history[-1].placement}
            if len(self.history) == self._frames_needed < len(self.context.frames):
                evaluator.withdraw(self._request)
        channels, now = {}, self.context.keys.now
        if not self._is_limp:
            channels = {name: np.array([getattr(now(self.settings), name)]) for name in _CONTROLS}
            strengths = [now(each).strength for each in self._part_settings]
            channels["strength"] = channels["strength"] * strengths
        if self._pins:
            channels["grip"] = np.array([now(each).pin for each in self._part_settings])
            channels["grip"][list(self._ties)] = 0.0  # The world solves these.
            channels["pins"] = np.zeros((len(self.bones), 3))
            for index, (target, bone) in self._pins.items():
                place = np.array(world_position(evaluator[target], bone)) * self.context.metres
                channels["pins"][index] = self.context.finite(place, target, frame)
        return self._channels | channels

    def _pin_of(self, index: int) -> tuple[Object, str]:
        """The target of a member's pin: an object, and the name of its bone or ""."""
        group = self.bones[index].physbake.ragdoll
        target = group.pin_target
        if not target.users_scene:  # It was deleted, and only the pin keeps it in the file.
            cause = f'it is pinned to "{target.name}", which was deleted'
            remedy = f'Clear Pin To on the bone "{self.bones[index].name}"'
            raise BakeError(self.obj.name, cause, remedy)
        bone = group.pin_bone if target.pose else ""
        if bone and bone not in target.pose.bones:
            cause = f'it is pinned to the bone "{bone}", which "{target.name}" lacks'
            raise BakeError(self.obj.name, cause, "Pick another Pin Bone, or none")
        return target, bone

    def _takes_effect(self, frame: int, what: str) -> bool:
        """Whether an event lies between the release and the end. It warns of an earlier one."""
        frames, sample = self.context.frames, self.context.samples * frame
        if frames[0] <= sample < frames[0] + self.release:
            cause = f"it does not feel {what} on frame {frame}, before its Release Frame"
            self.context.warn(self.obj, f"{cause}. Release it by then")
        return sample in frames[self.release :]

    def _stands_still(self, paths: set[str]) -> bool:
        """Whether nothing moves the armature, or any bone above the members."""
        members, in_ik = set(self.bones), set().union(*chains.ik_chains(self.obj))
        tops = [bone for bone in self.bones if bone.parent and bone.parent not in members]
        above = {each for bone in tops for each in bone.parent_recursive}
        prefixes = tuple(bone.path_from_id() for bone in above)
        is_constrained = any(bone.constraints or bone in in_ik for bone in above)
        if is_constrained or any(path.startswith(prefixes) for path in paths):
            return False
        obj = self.obj
        while obj:
            is_keyed = any(
                not path.startswith(("pose.", "physbake.")) for path in animated_paths(obj)
            )
            is_led = obj.parent and (obj.parent_type != "OBJECT" or obj.parent.type == "CURVE")
            if is_keyed or is_led or obj.constraints or obj.rigid_body:
                return False
            obj = obj.parent
        return True


def _pin_targets_of(rig: Object) -> set[Node]:
    parts = (bone.physbake.ragdoll for bone in rig.pose.bones)
    return {
        node_of(part.pin_target, part.pin_bone)
        for part in parts
        if part.enabled and part.pin_target
    }


def _name_of(rig: Object) -> str:
    """The body's name, which must differ from that of the same rig's jiggle bones."""
    return f"{rig.name_full}\0ragdoll"  # No object's name contains a null.
