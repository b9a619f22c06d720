"""Reading the joints between rigid bodies, and sampling their controls."""

from collections.abc import Container, Sequence

import numpy as np

from ....core.arrays import Array, Points
from ....core.model.rigid import Joint
from ....core.settings.joint import JointSettings
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.joints import frames_of, is_attachment, joints_in
from ...read.mover import fixed_matrix_of


class JointsReader:
    def __init__(
        self, context: BakeContext, solids: Sequence[Object], baked: Container[Object]
    ) -> None:
        """Find the joints that involve a body which is being baked.

        solids: the objects that are one body each. baked: those that are being baked.

        A joint can also hold on to an object that is no rigid body, or that is divided into
        several. Those are listed in `holders`, and numbered after `solids`.
        """
        self._context, numbers = context, {obj: number for number, obj in enumerate(solids)}
        bodies = context.solids.union(solids)
        self._joints: list[tuple[Object, tuple[int, int], JointSettings]] = []
        for obj, ends in joints_in(context).items():
            if is_attachment(ends):
                continue
            a, b = (end.obj if end.obj in bodies else end.body or end.obj for end in ends)
            if a == b or bodies.isdisjoint((a, b)):
                cause = "it joins no rigid body to anything else"
                context.warn(obj, f"this joint is ignored, because {cause}")
            elif a in baked or b in baked:
                pair = (numbers.setdefault(a, len(numbers)), numbers.setdefault(b, len(numbers)))
                settings = context.read(JointSettings, obj.physbake.joint, "Joint")
                self._joints.append((obj, pair, settings))
        self.holders = list(numbers)[len(solids) :]
        self._controls = np.reshape([own.controls() for _, _, own in self._joints], (-1, 4))
        self._keyed = [(at, own) for at, (_, _, own) in enumerate(self._joints) if own.keys]

    def watch(self, evaluator: Evaluator) -> None:
        for obj, _, _ in self._joints:
            if fixed_matrix_of(obj) is None:
                evaluator.want_transform(obj)

    def describe(self, evaluator: Evaluator, origins: Points) -> tuple[Joint, ...]:
        """origins: of all the bodies and holders, on the first frame."""
        return tuple(
            Joint(
                obj.name_full, pair, frames_of(obj, origins[pair[1]], evaluator, self._context), own
            )
            for obj, pair, own in self._joints
        )

    def controls(self) -> Array:
        controls = self._controls.copy()
        for index, own in self._keyed:
            controls[index] = self._context.keys.now(own).controls()
        return controls
