"""Reading joints: what each side holds, where the joint is, and its controls on each frame.

A joint that holds only rigid bodies and plain objects is solved with the rigid bodies. Any other is
an attachment, which a stage of the world solves.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.geometry.transforms import bone_rotations, transform_vectors, unscaled
from ...core.model.attachment import Attachment, Side
from ...core.settings.joint import JointSettings
from ...core.steps import Steps
from ..blender import tags
from ..blender.evaluator import Evaluator
from ..blender.placing import ancestors_of
from ..blender.settings import has_kind
from ..blender.types import Object, Struct
from ..descriptor import Trait, has_trait
from ..problems import Fix, FixableError
from .base import Reader
from .chains import limb_of
from .context import BakeContext
from .mover import fixed_matrix_of

_COPYING = {"COPY_LOCATION", "COPY_TRANSFORMS", "CHILD_OF"}
# The settings with which such a constraint copies all of its target's place, where it has them.
_WHOLE = {
    **{f"{name}_{axis}": True for name in ("use", "use_location") for axis in "xyz"},
    **{f"invert_{axis}": False for axis in "xyz"},
}


class End(NamedTuple):
    """One side of a joint."""

    obj: Object  # The object that is named, or else the joint's own empty.
    bone: str
    body: Object | None  # The simulated object that moves it: itself, or one that it follows.


class Tie(NamedTuple):
    """An attachment, before the stages are known."""

    obj: Object  # The joint's empty, or the rig that has the pin.
    ends: tuple[End, End]
    collides: bool  # Its two bodies collide with each other.
    reader: Callable[[frozenset[Object]], "AttachmentReader"]  # It takes the objects of its stage.


def ties_in(context: BakeContext) -> list[Tie]:
    """The scene's joints that are attachments."""
    return [
        Tie(obj, ends, obj.physbake.joint.collide, partial(JointReader, obj, context, ends))
        for obj, ends in joints_in(context).items()
        if is_attachment(ends)
    ]


def joints_in(context: BakeContext) -> dict[Object, tuple[End, End]]:
    """The scene's joints, by name, each with its two sides."""
    present = set(context.scene.objects) - context.excluded
    empties = (obj for obj in present if obj.type == "EMPTY" and has_kind(obj, "JOINT"))
    ordered = sorted(empties, key=lambda each: each.name_full)
    return {obj: _ends_of(obj, present) for obj in ordered}


def copying_constraint(obj: Object) -> Struct | None:
    """The last of an object's constraints that makes it go wherever its target goes, if any."""
    for each in reversed(obj.constraints):
        if each.type in _COPYING and each.enabled and each.target and each.influence == 1.0:
            is_whole = all(getattr(each, name, value) == value for name, value in _WHOLE.items())
            if is_whole and not tags.is_ours(each.target):
                return each
    return None


def body_copied_by(obj: Object) -> Object | None:
    """The simulated object that one follows through constraints, and any parents between them."""
    seen = set()
    while obj and obj not in seen:
        seen.add(obj)
        if constraint := copying_constraint(obj):
            obj, has_part = constraint.target, bool(constraint.subtarget)
        else:
            obj, has_part = obj.parent, obj.parent_type != "OBJECT"
        # A body that deforms leaves its origin behind, and moves only its bones or vertices.
        if obj and has_trait(obj, Trait.ATTACHABLE if has_part else Trait.SOLID):
            return obj
    return None


def is_attachment(ends: tuple[End, End]) -> bool:
    return any(end.bone or (end.body and not has_trait(end.body, Trait.SOLID)) for end in ends)


def _ends_of(joint: Object, present: set[Object]) -> tuple[End, End]:
    """Solids are simulated first, so they cannot follow what a side copies, and hold it instead."""
    ends = [_end_of(joint, side, present) for side in "ab"]
    copied = [end.body or (body_copied_by(end.obj) if end.obj != joint else None) for end in ends]
    is_solid = [bool(body and (body.pose or has_trait(body, Trait.SOLID))) for body in copied]
    first, second = (
        end._replace(body=body) if holds else end
        for end, body, holds in zip(ends, copied, reversed(is_solid), strict=True)
    )
    return first, second


def _end_of(joint: Object, side: str, present: set[Object]) -> End:
    if not (target := getattr(joint.physbake.joint, f"body_{side}")):
        return End(joint, "", None)
    if target not in present and not target.users_collection:
        cause = f'it joins "{target.name}", which was deleted'
        raise BakeError(joint.name, cause, "Pick another body, or none")
    bone = getattr(joint.physbake.joint, f"bone_{side}") if target.pose else ""
    if bone and bone not in target.pose.bones:
        cause = f'it joins the bone "{bone}", which "{target.name}" does not have'
        fix = Fix("Use None", f"physbake.joint.bone_{side}", "")
        raise FixableError(joint.name, cause, "Pick another bone, or none", fix)
    line = (obj for obj in (target, *ancestors_of(target)) if has_trait(obj, Trait.ATTACHABLE))
    return End(target, bone, next(line, None))


def frames_of(joint: Object, second: Array, evaluator: Evaluator, context: BakeContext) -> Array:
    """(2, 4, 3): the joint's world transform on each side. second: that side's own origin."""
    matrix = fixed_matrix_of(joint) or evaluator[joint].matrix_world
    frame = context.in_metres(matrix, joint, context.frames[0])
    # Remove scale and shear. `bone_rotations` keeps the direction of its second axis, here z.
    frame[[1, 2, 0]] = bone_rotations(frame[[1, 2, 0]])
    frames = np.stack([frame, frame])
    if joint.physbake.joint.type == "DISTANCE":
        frames[1, 3] = second
    return frames


class AttachmentReader(Reader[Attachment]):
    def __init__(
        self, obj: Object, context: BakeContext, ends: tuple[End, End], stage: frozenset[Object]
    ) -> None:
        """stage: the objects that are simulated beside it. Any other side follows Blender."""
        super().__init__(obj, context)
        self._ends = [end._replace(body=end.body if end.body in stage else None) for end in ends]

    @abstractmethod
    def _model(self, placements: Array, evaluator: Evaluator) -> Attachment:
        """placements: (2, 4, 3), of its sides on the first frame."""

    @abstractmethod
    def _controls(self, evaluator: Evaluator, frame: int) -> Sequence[float]: ...

    def watch(self, evaluator: Evaluator) -> None:
        for end in self._ends:
            (evaluator.want_pose if end.bone else evaluator.want_transform)(end.obj)

    def describe(self, evaluator: Evaluator) -> Steps[Attachment]:
        yield 0.0
        return self._model(self._placements(evaluator, self.context.frames[0]), evaluator)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        frames = unscaled(self._placements(evaluator, frame))
        frames[[bool(end.body) for end in self._ends]] = np.eye(4, 3)  # These are not read.
        controls = np.array(self._controls(evaluator, frame))
        return {"frames": frames, "controls": self.context.finite(controls, self.obj, frame)}

    def _sides(self, placements: Array, frames: Array) -> tuple[Side, Side]:
        limbs = [
            limb_of(obj.pose.bones[bone]) if bone else np.zeros(3) for obj, bone, _ in self._ends
        ]
        middles = placements[:, 3] + 0.5 * transform_vectors(placements, np.array(limbs))
        first, second = (
            Side(end.body.name_full if end.body else "", middle if end.bone else frame[3])
            for end, middle, frame in zip(self._ends, middles, frames, strict=True)
        )
        return first, second

    def _placements(self, evaluator: Evaluator, frame: int) -> Array:
        """(2, 4, 3): the world transform of each side's object or bone."""
        placements = []
        for obj, bone, _ in self._ends:
            evaluated = evaluator[obj]
            pose = evaluated.pose.bones[bone] if bone else None
            matrix = evaluated.matrix_world @ pose.matrix if pose else evaluated.matrix_world
            placements.append(self.context.in_metres(matrix, obj, frame))
        return np.array(placements)


class JointReader(AttachmentReader):
    def watch(self, evaluator: Evaluator) -> None:
        super().watch(evaluator)
        evaluator.want_transform(self.obj)
        self._settings = self.context.read(JointSettings, self.obj.physbake.joint, "Joint")

    def _model(self, placements: Array, evaluator: Evaluator) -> Attachment:
        frames = frames_of(self.obj, placements[1, 3], evaluator, self.context)
        return Attachment(self.name, self._sides(placements, frames), frames, self._settings)

    def _controls(self, evaluator: Evaluator, frame: int) -> Sequence[float]:
        return self.context.keys.now(self._settings).controls()
