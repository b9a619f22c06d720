"""The base class for writers of vertex tracks. A mesh's Output decides which one it gets."""

from collections.abc import Iterator
from typing import Protocol

from ...core.arrays import Points32
from ...core.model.tracks import VertexTrack
from ..blender.transaction import Transaction
from ..read.cage import Cage
from ..read.context import BakeContext
from .base import Writer, check_finite
from .shape_keys import shape_key_bytes


class Caged(Protocol):
    """What these writers need of a reader."""

    cage: Cage
    fades: bool


class MeshWriter(Writer):
    """Collects each frame's offsets from the animated cage, in world space and metres."""

    def __init__(self, reader: Caged, context: BakeContext) -> None:
        self._obj, self._cage, self._context = reader.cage.obj, reader.cage, context
        self._offsets: list[Points32] = []
        self._count = 0
        self._fade = context.fade_frames if reader.fades else 0

    def peak_bytes(self) -> int:
        return shape_key_bytes(self._cage.vertex_count, self._context.frames)

    def add(self, track: VertexTrack) -> None:
        check_finite(track.offsets, self._obj, self._context, self._count)
        self._count += 1
        self._keep(track.offsets)

    def _keep(self, offsets: Points32) -> None:
        self._offsets.append(offsets)


class DeferredWriter(MeshWriter):
    """Leaves the offsets in the context for a replica, which is made after all stages."""

    def peak_bytes(self) -> int:
        return 2 * super().peak_bytes()

    def write(self, transaction: Transaction) -> Iterator[float]:
        if any(each.any() for each in self._offsets):
            self._context.deferred_offsets[self._obj] = self._offsets
        return iter(())
