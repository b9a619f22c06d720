"""Writing rope tracks: on the rope's own vertices, or on something that is made for them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import cast

import numpy as np

from ...core.arrays import Array
from ...core.tracks import RopeTrack, VertexTrack
from ..evaluator import Evaluator
from ..read.cage import Cage
from ..read.rope import RopeReader
from ..read.shot import Shot
from ..transaction import Transaction
from .base import Writer
from .load import LoadKeys
from .mesh_writer import Caged, MeshWriter
from .outputs import mesh_writer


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
            self._shape = mesh_writer(cast(Caged, reader), shot)
        else:
            self._shape = TubeWriter(reader, shot)

    def peak_bytes(self) -> int:
        return self._shape.peak_bytes()

    def add(self, track: RopeTrack) -> None:
        self._shape.add(self._on_vertices(track) if isinstance(self._shape, MeshWriter) else track)
        for load in self._loads:
            load.add(track)
        self._count += 1

    @contextmanager
    def showing(self, frame: int, track: RopeTrack) -> Iterator[None]:
        with ExitStack() as shown:
            for load in self._loads:
                shown.enter_context(load.showing(frame, track))
            yield

    def begin(self, transaction: Transaction) -> None:
        self._shape.begin(transaction)

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        return self._shape.replay(evaluator, transaction)

    def write(self, transaction: Transaction) -> Iterator[float]:
        yield from self._shape.write(transaction)
        for load in self._loads:
            load.write(transaction)

    def _on_vertices(self, track: RopeTrack) -> VertexTrack:
        animated, (vertices, nodes) = self._reader.positions[self._count], self._vertices_and_nodes
        offsets = np.zeros(animated.shape, np.float32)
        offsets[vertices] = track.points.take(nodes, axis=0) - animated.take(vertices, axis=0)
        return VertexTrack(offsets)

    @cached_property
    def _vertices_and_nodes(self) -> tuple[Array, Array]:
        drawings = self._reader.drawings
        firsts = np.cumsum([0, *(len(each.strand.points) for each in drawings)])
        nodes = [first + each.nodes for first, each in zip(firsts, drawings, strict=False)]
        return np.concatenate([each.vertices for each in drawings], dtype=int), np.concatenate(
            nodes
        )
