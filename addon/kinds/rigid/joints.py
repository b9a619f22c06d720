"""Reading the joints between rigid bodies, and sampling their motors."""

from collections.abc import Sequence

import numpy as np

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.transforms import bone_rotations
from ....core.model.rigid import Joint
from ....core.settings.rigid import JointSettings
from ...blender.evaluator import Evaluator
from ...blender.settings import has_kind
from ...blender.types import Object, Struct
from ...read.context import BakeContext
from ...read.mover import fixed_matrix_of, solid_under

_KEYABLE = tuple(f"physbake.joint.motor_{name}" for name in ("force", "spin", "speed"))


class JointsReader:
    def __init__(self, context: BakeContext, solids: Sequence[Object], baked_count: int) -> None:
        """Find the joints that involve a body which is being baked.

        solids: all the rigid bodies, of which the first `baked_count` are being baked.

        A joint can also hold on to an object that is not a rigid body. Those are listed in
        `holders`, and numbered after `solids`.
        """
        self._context, numbers = context, {obj: number for number, obj in enumerate(solids)}
        self._joints: list[tuple[Object, tuple[int, int], JointSettings]] = []
        present = set(context.scene.objects)
        empties = (obj for obj in present if obj.type == "EMPTY" and has_kind(obj, "JOINT"))
        for obj in sorted(empties, key=lambda each: each.name_full):
            ends = (obj.physbake.joint.body_a, obj.physbake.joint.body_b)
            for end in filter(None, ends):
                if end not in present and not end.users_collection:
                    cause = f'it joins "{end.name}", which was deleted'
                    raise BakeError(obj.name, cause, "Pick another body, or none")
            a, b = (solid_under(end, context) or end or obj for end in ends)
            if a == b or not ({a, b} & context.solids):
                cause = "it joins no rigid body to anything else"
                context.warn(obj, f"this joint is ignored, because {cause}")
            elif min(numbers.get(each, baked_count) for each in (a, b)) < baked_count:
                pair = (numbers.setdefault(a, len(numbers)), numbers.setdefault(b, len(numbers)))
                settings = context.read(JointSettings, obj.physbake.joint, "Joint")
                self._joints.append((obj, pair, settings))
        self.holders = list(numbers)[len(solids) :]
        motors = [self._motor_of(obj.physbake.joint) for obj, _, _ in self._joints]
        self._motors = np.array(motors).reshape(-1, 2)

    def watch(self, evaluator: Evaluator) -> None:
        self._keyed = []
        for index, (obj, _, _) in enumerate(self._joints):
            if fixed_matrix_of(obj) is None:
                evaluator.want_transform(obj)
            if evaluator.want_values(obj, _KEYABLE):
                self._keyed.append((index, obj))

    def describe(self, evaluator: Evaluator) -> tuple[Joint, ...]:
        joints = []
        for obj, bodies, settings in self._joints:
            matrix = fixed_matrix_of(obj) or evaluator[obj].matrix_world
            frame = self._context.in_metres(matrix, obj, self._context.frames[0])
            # Remove scale and shear. `bone_rotations` keeps the direction of its second axis, which
            # is z here.
            frame[[1, 2, 0]] = bone_rotations(frame[[1, 2, 0]])
            joints.append(Joint(obj.name_full, bodies, frame, settings))
        return tuple(joints)

    def motors(self, evaluator: Evaluator, frame: int) -> Array:
        """(joints, 2): each motor's speed in m/s or rad/s, and its maximum force or torque."""
        motors = self._motors.copy()
        for index, obj in self._keyed:
            motor = np.array(self._motor_of(evaluator[obj].physbake.joint))
            motors[index] = self._context.finite(motor, obj, frame)
        return motors

    def _motor_of(self, joint: Struct) -> tuple[float, float]:
        if joint.type == "SLIDER":
            return joint.motor_speed * self._context.metres, joint.motor_force
        return joint.motor_spin, joint.motor_force
