"""Writing rope tracks: on the rope's own vertices, or on something that is made for them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

import numpy as np

from ...core.tracks import RopeTrack, VertexTrack
from ..evaluator import Evaluator
from ..read.cage import Cage
from ..read.rope import RopeReader
from ..read.shot import Shot
from ..transaction import Transaction
from .base import Writer
from .load import LoadKeys
from .vertices import Caged, VertexWriter


class RopeWriter(Writer):
    def __init__(self, reader: RopeReader, shot: Shot) -> None:
        # These two have kernels, which a bake without ropes must not wait for.
        from .rope_bones import BoneChainWriter
        from .rope_tube import TubeWriter

        self._reader, self._count = reader, 0
        self._loads = [LoadKeys(reader, end, shot) for end in reader.loads]
        self._shape: Writer
        if reader.settings.output == "BONES":
            self._shape = BoneChainWriter(reader, shot)
        elif reader.settings.output == "CHAIN" and isinstance(reader.cage, Cage):
            self._shape = VertexWriter(cast(Caged, reader), shot)
        else:
            self._shape = TubeWriter(reader, shot)

    def peak_bytes(self) -> int:
        return self._shape.peak_bytes()

    def add(self, track: RopeTrack) -> None:
        self._shape.add(
            self._on_vertices(track) if isinstance(self._shape, VertexWriter) else track
        )
        for load in self._loads:
            load.add(track)
        self._count += 1

    @contextmanager
    def showing(self, frame: int, track: RopeTrack) -> Iterator[None]:
        with ExitStack() as shown:
            for load in self._loads:
                shown.enter_context(load.showing(frame, track))
            yield

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        return self._shape.replay(evaluator, transaction)

    def write(self, transaction: Transaction) -> Iterator[float]:
        yield from self._shape.write(transaction)
        for load in self._loads:
            load.write(transaction)

    def _on_vertices(self, track: RopeTrack) -> VertexTrack:
        animated, first = self._reader.positions[self._count], 0
        offsets = np.zeros(animated.shape, np.float32)
        for vertices, nodes, strand, _ in self._reader.drawings:
            offsets[vertices] = track.points[first + nodes] - animated[vertices]
            first += len(strand.points)
        return VertexTrack(offsets)
