"""Writing a fall as keys on a rig's controls, or else on its deforming bones.

Constraints decide where a control's parent is, and those depend on other controls. So on each frame
all the controls are put on their goals, the rig is evaluated, and that is repeated until they stay.
"""

from collections.abc import Iterator

import numpy as np

from ....core.arrays import Array
from ....core.geometry.armature import solve_channels
from ....core.geometry.normals import unit_rows
from ....core.geometry.transforms import compose, invert
from ....core.geometry.weld import diagonal
from ...blender import arrays
from ...blender.curves import Curves
from ...blender.evaluator import Evaluator
from ...blender.placing import WIDTHS, rotation_property, rotation_values
from ...blender.transaction import Transaction
from ...read.bones import Poses
from ...read.context import BakeContext
from ...write.bones import BoneWriter
from ...write.channels import joints_of
from ...write.followers import PoseBake
from ...write.key_tolerance import bone_tolerances, max_key_error
from ...write.posing import ChannelValues, Posing, current, posed, put
from .controls import Controls, controls_of
from .reader import RagdollReader

_MAX_PASSES = 24  # For each frame. Rigify's human needs about ten.
_SETTLED = 1e-4  # The change in any channel below which the passes stop.
_MAX_ERROR = 0.01  # In sizes of the rig: how far the controls may leave a link from its place.


class RagdollWriter(BoneWriter):
    def __init__(self, reader: RagdollReader, context: BakeContext) -> None:
        super().__init__(reader, context)
        self._ragdoll = reader
        self._fitted: list[list[ChannelValues]] = []  # The controls' channels on each frame.

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        if not self._ragdoll.settings.on_controls:
            return
        if not (controls := controls_of(self._rig, self._ragdoll.skeleton)).bones:
            self._fall_back("it has no controls with custom shapes")
            return
        evaluator.want_pose(self._rig)
        fit, frames = _ControlFit(self._ragdoll, controls), self._context.frames
        for index, transforms in enumerate(self._transforms):
            yield index
            is_free = index > self._ragdoll.release or self._ragdoll.has_start
            self._fitted.append(fit.channels(evaluator, frames[index], transforms, is_free))
            if fit.error > _MAX_ERROR:
                frame = self._context.scene_frame(frames[index])
                self._fall_back(f'its controls cannot pose "{fit.worst}" as on frame {frame}')
                return

    def _fall_back(self, cause: str) -> None:
        self._fitted.clear()
        self._context.warn(self._rig, f"its deforming bones are keyed, because {cause}")

    def write(self, transaction: Transaction) -> Iterator[float]:
        if not self._fitted:
            yield from super().write(transaction)
            return
        rig, context, keyed = self._rig, self._context, dict[str, dict[str, Array]]()
        for channels in zip(*self._fitted, strict=True):
            (name, rows, _), values = channels[0], np.stack([e.values for e in channels], axis=1)
            for row, own in zip(np.ravel(rows).tolist(), values, strict=True):
                keyed.setdefault(rig.pose.bones[row].name, {})[name] = own
        bake = PoseBake.to_write_on(rig, context, transaction)
        bake.hold_ends(is_held_before=not self._ragdoll.release)
        curves, max_error = Curves(bake.action), max_key_error(context.output_of(rig))
        tolerances = bone_tolerances(rig, keyed, max_error, context.scene)
        for done, (bone, channels_of_bone) in enumerate(keyed.items()):
            for name, rows in channels_of_bone.items():
                path = rig.pose.bones[bone].path_from_id(name)
                curves.add_vector(
                    path, np.array(context.frames), rows, tolerances[bone][name] or None
                )
            yield done / len(keyed)
        bake.unmute()


class _ControlFit:
    """After each frame, `error` is how far the member `worst` is from its place, in sizes."""

    def __init__(self, reader: RagdollReader, controls: Controls) -> None:
        self._rig, self._controls, bones = reader.obj, controls, controls.bones
        self._poses = Poses(self._rig, reader.context, bones)
        self._members = Poses(self._rig, reader.context, reader.bones)
        self._joints = joints_of(bones, self._poses.parents)
        self._checked = np.unique(controls.leaders)
        self.error, self.worst = 0.0, ""
        # The channels to key: for each property and rotation mode, its controls and their locks.
        self._groups: list[tuple[str, str, Array, Array]] = []
        for mode in ("", *sorted({bone.rotation_mode for bone in bones})):
            name = rotation_property(mode) if mode else "location"
            locks = np.array([e.lock_rotation if mode else e.lock_location for e in bones], bool)
            own = np.flatnonzero(
                ~locks.all(axis=1) & [mode in ("", e.rotation_mode) for e in bones]
            )
            locks = locks[own] if WIDTHS[name] == 3 else np.zeros((len(own), 4), bool)
            self._groups += [(name, mode, own, locks)] * bool(len(own))
        self._last: list[ChannelValues] = []

    def channels(
        self, evaluator: Evaluator, frame: int, transforms: Array, is_free: bool
    ) -> list[ChannelValues]:
        """Those that put the members at their transforms, or the artist's until it is free."""
        rows, bones = self._poses.rows, evaluator[self._rig].pose.bones
        channels = [
            ChannelValues(name, rows[own], arrays.read(bones, name, WIDTHS[name])[rows[own]])
            for name, _, own, _ in self._groups
        ]
        near = self._last or channels
        if is_free:
            with posed([Posing(self._rig, [current(self._rig, each) for each in channels], ())]):
                channels = self._settled(evaluator, frame, transforms, channels, near)
                self._measure(evaluator, frame, transforms)
        self._last = channels
        return channels

    def _settled(
        self,
        evaluator: Evaluator,
        frame: int,
        transforms: Array,
        animated: list[ChannelValues],
        channels: list[ChannelValues],
    ) -> list[ChannelValues]:
        """channels: the last frame's, which rotations must stay near."""
        goals, near = compose(transforms[self._controls.leaders], self._controls.offsets), channels
        for _ in range(_MAX_PASSES):
            for each in channels:
                put(self._rig, each)
            evaluator.update()
            self._poses.read_pose(evaluator, frame)
            now = self._poses.history.pop()
            own = compose(invert(now.placement), goals)
            own[:, :3] = unit_rows(own[:, :3]) * np.linalg.norm(now.poses[:, :3], axis=2)[..., None]
            solved = solve_channels(
                self._joints, own[None], now.parent_poses[None], now.scales[None]
            )
            before, channels = channels, []
            for (_, mode, members, locks), theirs, last in zip(
                self._groups, animated, near, strict=True
            ):
                values = solved.locations[0, members]
                if mode:
                    (values,) = rotation_values(mode, solved.rotations[:, members], last.values)
                channels.append(theirs._replace(values=np.where(locks, theirs.values, values)))
            changes = (
                abs(a.values - b.values).max() for a, b in zip(before, channels, strict=True)
            )
            if max(changes) < _SETTLED:
                break
        return channels

    def _measure(self, evaluator: Evaluator, frame: int, transforms: Array) -> None:
        heads = self._members.read_pose(evaluator, frame)[:, 3]
        self._members.history.clear()
        errors = np.linalg.norm(heads - transforms[:, 3], axis=1)[self._checked]
        rest = np.array([bone.bone.head_local for bone in self._members.bones])
        scale = np.linalg.norm(transforms[:, 0], axis=1).mean()
        self.error = errors.max() / (scale * diagonal(rest))
        self.worst = self._members.bones[self._checked[errors.argmax()]].name
