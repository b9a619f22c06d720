"""Reading a bone's pin as an attachment, where its target is simulated and can be pulled on."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ....core.arrays import Array
from ....core.model.attachment import Attachment
from ....core.settings.joint import JointSettings
from ....core.settings.ragdoll import PartSettings, pin_strength
from ...blender.evaluator import Evaluator
from ...blender.placing import ancestors_of
from ...blender.types import Object, PoseBone
from ...descriptor import Trait, has_trait
from ...read.context import BakeContext
from ...read.dependence import Node, node_of
from ...read.joints import AttachmentReader, End, Tie, body_copied_by, copying_constraint


def tie_of(
    bone: PoseBone,
    pin: tuple[Object, str],
    moved: Mapping[Object, set[Node]],
    context: BakeContext,
) -> Tie | None:
    """None if no simulation moves the target, or it never grips. moved: by each ragdoll."""
    rig, (target, _) = bone.id_data, pin
    ragdolls = [each for each, nodes in moved.items() if node_of(*pin) in nodes]
    copied = body_copied_by(target)
    line = (target, *ancestors_of(target))
    holders = (obj for obj in line if obj in ragdolls or _is_plain_body(obj))
    if not (holder := next(holders, ragdolls[0] if ragdolls else copied)):
        return None
    settings = context.read(PartSettings, bone.physbake.ragdoll, f'the bone "{bone.name}"')
    if not (settings.pin or settings.is_keyed("pin")):
        return None
    # A bone's head and a body's origin lie inside it, where no hand could get if the two collided.
    constraint = copying_constraint(target)
    place = constraint.target if constraint and constraint.type != "CHILD_OF" else target
    collides = not holder.pose and holder not in (target, place)
    ends = (End(rig, bone.name, rig), End(*pin, holder))
    return Tie(rig, ends, collides, partial(PinReader, rig, context, ends))


def _is_plain_body(obj: Object) -> bool:
    return has_trait(obj, Trait.ATTACHABLE) and not obj.pose


class PinReader(AttachmentReader):
    def watch(self, evaluator: Evaluator) -> None:
        super().watch(evaluator)
        bone = self.obj.pose.bones[self._ends[0].bone]
        self.name = f"{self.name}\0pin {bone.name}"
        self._settings = self.context.read(PartSettings, bone.physbake.ragdoll, "a pin")
        self._release = self.context.release_of(self.obj.physbake.ragdoll)

    def _model(self, placements: Array, evaluator: Evaluator) -> Attachment:
        frames = np.tile(np.vstack([np.eye(3), placements[1, 3]]), (2, 1, 1))
        sides = self._sides(placements, frames)
        return Attachment(self.name, sides, frames, JointSettings(type="BALL"), is_pin=True)

    def _controls(self, evaluator: Evaluator, frame: int) -> Sequence[float]:
        is_released = frame - self.context.frames[0] >= self._release
        grip = self.context.keys.now(self._settings).pin * is_released
        return 0.0, pin_strength(grip), 0.0, float(grip > 0.0)
