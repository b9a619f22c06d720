"""The start states of rigid bodies: for each body, its transform in the space where it would be."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....core.arrays import Array, Transforms
from ....core.geometry.transforms import compose, invert
from ....core.model.rigid import Rigid, Rigids
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.start_state import has_start, start_of


class RigidStarts:
    def __init__(
        self, members: Sequence[Rigid], owners: Mapping[str, Object], context: BakeContext
    ) -> None:
        """members: as they are without a start state. owners: the baked objects, by their names."""
        self._members, self._rows = members, defaultdict[Object, list[int]](list)
        for row, member in enumerate(members):
            if member.form and member.name in owners:
                self._rows[owners[member.name]].append(row)
        self._offsets: Transforms | None = None
        for obj, rows in ((obj, rows) for obj, rows in self._rows.items() if has_start(obj)):
            if (start := start_of(obj, Rigids.kind, (len(rows), 4, 3), context)) is not None:
                if self._offsets is None:
                    self._offsets = np.tile(np.eye(4, 3), (len(members), 1, 1))
                self._offsets[rows] = start

    def applied_to(self, model: Rigids) -> Rigids:
        """Each side of a joint moves with its body."""
        if self._offsets is None:
            return model
        before = np.array([each.frame for each in model.members])
        after = compose(before, self._offsets)
        members = (replace(e, frame=frame) for e, frame in zip(model.members, after, strict=True))
        motions = compose(after, invert(before))
        joints = (
            replace(e, frames=compose(motions[list(e.bodies)], e.frames)) for e in model.joints
        )
        return replace(model, members=tuple(members), joints=tuple(joints))

    def animated(self, frames: Transforms) -> Transforms:
        """frames: of the members that are animated."""
        if self._offsets is None:
            return frames
        return compose(frames, self._offsets[[each.is_animated for each in self._members]])

    def states_for(self, frames: Transforms) -> dict[Object, Array]:
        """frames: of the members that have a form, as they should start."""
        firsts = np.array([each.frame for each in self._members])
        wanted = firsts.copy()
        wanted[[each.form is not None for each in self._members]] = frames
        offsets = compose(invert(firsts), wanted)
        return {obj: offsets[rows] for obj, rows in self._rows.items()}
