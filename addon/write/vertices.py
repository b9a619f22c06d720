"""Writing vertex tracks as shape keys, under the object's live modifiers where that can work."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Protocol

import numpy as np
from mathutils import Matrix

from ...core.arrays import Points32
from ...core.errors import BakeError
from ...core.geometry.skinning import unskin
from ...core.geometry.transforms import invert, transform_points
from ...core.kinds import KINDS
from ...core.tracks import VertexTrack
from ..animation import animated_paths, driven_channels, keyed_channels
from ..bpy_types import Mesh, Object
from ..evaluator import Evaluator
from ..properties import group_of
from ..read import stack
from ..read.cage import Cage, copy_of
from ..read.shot import Shot
from ..transaction import Transaction
from .base import Writer
from .channels import DELTAS
from .generated import GeneratedBake, collection_beside, discard_unused
from .probe import Probe
from .shape_keys import check_frame_count, is_noise, shape_key_bytes, write_shape_keys


class Caged(Protocol):
    cage: Cage


class VertexWriter(Writer):
    def __init__(self, reader: Caged, shot: Shot) -> None:
        self._obj, self._cage, self._shot = reader.cage.obj, reader.cage, shot
        check_frame_count(self._obj, shot.frames)
        self._obstacle = stack.why_keys_cannot_show(self._obj)
        self._offsets: list[Points32] = []
        self._result_mesh: Mesh | None = None

    def peak_bytes(self) -> int:
        return shape_key_bytes(self._cage.vertex_count, self._shot.frames)

    def add(self, track: VertexTrack) -> None:
        if not np.isfinite(track.offsets).all():
            cause = f"its simulation ran away on frame {self._shot.frames[len(self._offsets)]}"
            raise BakeError(self._obj.name, cause, "Bring its settings nearer to their defaults")
        self._offsets.append(track.offsets)

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        yield 0
        reach = abs(self._cage.positions(evaluator, self._shot.frames[0])).max()
        if is_noise(self._offsets, reach):
            self._offsets = []
        elif self._obstacle or not (yield from self._fit_under_stack(evaluator)):
            yield from self._fit_to_copy(evaluator, transaction)

    def write(self, transaction: Transaction) -> Iterator[float]:
        if not self._offsets:
            return
        name, generated = f"{self._obj.name} physbake", self._result_mesh is not None
        target = self._new_result(name, transaction) if generated else self._obj
        frames = self._shot.frames
        yield from write_shape_keys(target, name, frames, self._offsets, generated, transaction)
        for made in (target, target.data, target.data.shape_keys) if generated else ():
            transaction.name(made, name)

    def _fit_under_stack(self, evaluator: Evaluator) -> Generator[int, None, bool]:
        """Replace each world offset by the one that the stack turns into it."""
        cage, fitted = self._cage, []
        probe = None if cage.is_plain else Probe(cage, evaluator)
        for index, frame in enumerate(self._shot.frames):
            yield index
            offsets = unskin(cage.binding, cage.transforms(evaluator, frame), self._offsets[index])
            if probe and offsets is not None and offsets.any():
                offsets = yield from probe.fit(index, frame, offsets)
            if offsets is None:
                self._obstacle = f"its modifiers flatten or alter shape keys on frame {frame}"
                return False
            fitted.append(offsets)
        self._offsets = fitted
        return True

    def _fit_to_copy(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Replace each world offset by the whole motion, from the cage's first shape."""
        for index, frame in enumerate(self._shot.frames):
            yield index
            world = self._cage.positions(evaluator, frame) + self._offsets[index]
            to_local = invert(self._cage.placement(evaluator, frame))
            local = transform_points(to_local, world).astype(np.float32)
            if index == 0:
                first = local
            self._offsets[index] = local - first
        self._result_mesh = mesh = evaluator.mesh_copy(self._cage.stand_in)
        transaction.on_failure(discard_unused, mesh)
        mesh.attributes["position"].data.foreach_set("vector", first.ravel())

    def _new_result(self, name: str, transaction: Transaction) -> Object:
        source, result = self._obj, copy_of(self._obj)
        result.data = self._result_mesh
        bake = GeneratedBake.adopt(source, result, transaction)
        for modifier in result.modifiers[: stack.cage_length(source)]:
            if modifier.type not in stack.KEEP_SHAPE:
                result.modifiers.remove(modifier)
        for kind in KINDS:
            group_of(result, kind).enabled = False
        result.animation_data_clear()
        _follow_animated_modifiers(result, source)
        result.constraints.clear()
        result.show_only_shape_key = False
        # Its mesh is posed, and came with the true rest positions.
        result.add_rest_position_attribute = False
        result.parent, result.parent_type = source, "OBJECT"
        for delta, neutral in DELTAS.items():
            setattr(result, delta, neutral)
        result.matrix_parent_inverse = result.matrix_basis = Matrix()
        collection_beside(source, self._shot.scene).objects.link(result)
        bake.unmute()
        self._shot.warn(source, f'{self._obstacle}, so it is hidden, and "{name}" shows the bake')
        if animated_paths(source) & {"hide_viewport", "hide_render"}:
            self._shot.warn(source, "its visibility is animated, so it will show beside its bake")
        return result


def _follow_animated_modifiers(result: Object, source: Object) -> None:
    """With drivers that need no scripts."""
    kept = tuple(modifier.path_from_id() for modifier in result.modifiers)
    for path, index in sorted(keyed_channels(source) | driven_channels(source)):
        if path.startswith(kept):
            with suppress(ValueError):  # A curve for a property that is gone.
                value = source.path_resolve(path)
                is_array = hasattr(value, "__len__") and not isinstance(value, str)
                driver = result.driver_add(path, index if is_array else -1).driver
                driver.type, target = "SUM", driver.variables.new().targets[0]
                target.id, target.data_path = source, f"{path}[{index}]" if is_array else path
