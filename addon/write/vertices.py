"""Writing vertex tracks as shape keys, under the object's live modifiers where that can work.

Blender applies shape keys before modifiers, so each offset is stored through the inverse of the
cage's deformation. If the object cannot take keys, or that has no inverse, a plain copy of it shows
the whole motion instead.
"""

from collections.abc import Generator, Iterable, Iterator

import numpy as np

from ...core.geometry.skinning import unskin
from ...core.geometry.transforms import invert, transform_points
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.transaction import Transaction
from ..blender.types import Mesh
from ..read import stack
from ..read.context import BakeContext
from .accuracy import gain_of, size_of
from .deletion import delete_data
from .mesh_writer import Caged, MeshWriter
from .plain import show_on_copy
from .probe import StackProbe
from .shape_keys import Target, check_frame_count, frame_targets, is_noise, write_shape_keys
from .torn import hide_closed_tears, joined


class VertexWriter(MeshWriter):
    _makes_morphs = True  # If the object's Output asks for them.

    def __init__(self, reader: Caged, context: BakeContext) -> None:
        super().__init__(reader, context)
        self._is_exact = not (
            self._makes_morphs and context.output_of(self._obj).output == "MORPHS"
        )
        if self._is_exact:
            check_frame_count(self._obj, context.frames)
        self._obstacle = stack.why_keys_cannot_show(self._obj)
        self._result_mesh: Mesh | None = None
        # For each frame, how much a stored offset grows on its way to the world.
        self._gains = np.ones(len(context.frames))

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        yield 0
        first = self._cage.positions(evaluator, self._context.frames[0])
        if not self._is_exact:
            placement = self._cage.placement(evaluator, self._context.frames[0])
            own = self._cage.mesh(evaluator) if self._obj.type != "MESH" else self._obj.data
            rest = arrays.positions_of(own)
            self._size = size_of(first + self._offsets[0], placement, rest)
        if is_noise(self._offsets, abs(first).max()):
            self._offsets = []
        elif self._obstacle or not (yield from self._fit_under_stack(evaluator)):
            yield from self._fit_to_copy(evaluator, transaction)

    def write(self, transaction: Transaction) -> Iterator[float]:
        if not self._offsets:
            return
        name, generated = f"{self._obj.name} physbake", self._result_mesh is not None
        frames, fade = self._context.frames, 0 if generated else self._fade
        targets: Iterable[Target] = frame_targets(self._offsets, frames, fade)
        if not self._is_exact:
            from .morphs import morph_targets

            targets = yield from morph_targets(
                self._obj, self._offsets, self._gains, self._size, fade, self._context
            )
        shown, mesh = self._obj, self._result_mesh
        if self._obstacle:
            shown = show_on_copy(shown, mesh, self._obstacle, self._context, transaction)
            if stack.can_tear(self._obj):
                hide_closed_tears(shown, self._is_exact)
        if targets:
            yield from write_shape_keys(shown, name, self._context, targets, transaction)
        if generated and shown.data.shape_keys:
            transaction.name(shown.data.shape_keys, name)

    def _fit_under_stack(self, evaluator: Evaluator) -> Generator[int, None, bool]:
        """Replace each world offset by the one that the stack turns into it, if possible."""
        cage, fitted = self._cage, []
        probe = None if cage.is_plain else StackProbe(cage, evaluator)
        for index, frame in enumerate(self._context.frames):
            yield index
            transforms = cage.transforms(evaluator, frame)
            offsets = unskin(cage.binding, transforms, self._offsets[index])
            if probe and offsets is not None and offsets.any():
                offsets = yield from probe.fit(index, frame, offsets)
            if offsets is None:
                shown = self._context.scene_frame(frame)
                self._obstacle = f"its modifiers flatten or alter shape keys on frame {shown}"
                return False
            if not self._is_exact:
                self._gains[index] = gain_of(transforms) * (probe.gain() if probe else 1.0)
            fitted.append(offsets)
        self._offsets = fitted
        return True

    def _fit_to_copy(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Replace each world offset by the whole motion from the first frame, in object space."""
        for index, frame in enumerate(self._context.frames):
            yield index
            world = self._cage.positions(evaluator, frame) + self._offsets[index]
            placement = self._cage.placement(evaluator, frame)
            self._gains[index] = gain_of(placement)
            local = transform_points(invert(placement), world).astype(np.float32)
            if index == 0:
                first = local
            self._offsets[index] = local - first
        mesh = evaluator.mesh_copy(self._cage.stand_in)
        if stack.can_tear(self._obj):
            mesh, kept = joined(evaluator.own(mesh), first, self._offsets, self._context.scene)
            first, self._offsets = first[kept], [each[kept] for each in self._offsets]
        self._result_mesh = mesh
        transaction.on_failure(delete_data, mesh)
        mesh.attributes["position"].data.foreach_set("vector", first.ravel())


class FollowedWriter(VertexWriter):
    """For a mesh that a replica will show, while other objects are bound to the mesh itself.

    The hidden mesh gets shape keys for those to follow, and the replica is recorded from that.
    """

    _makes_morphs = False

    def write(self, transaction: Transaction) -> Iterator[float]:
        if self._offsets and not self._obstacle:
            self._context.deferred_offsets[self._obj] = []
        return super().write(transaction)
