"""The writer of a rope. It delegates to a writer for the rope's output, and one for each load."""

from collections.abc import Iterator
from typing import cast

from ....core.model.rope import RopeTrack
from ...blender.evaluator import Evaluator
from ...blender.transaction import Transaction
from ...read.context import BakeContext
from ...write.base import Writer, check_finite
from ...write.mesh_writer import Caged, MeshWriter
from ...write.outputs import mesh_writer
from ...write.posing import Posing
from .load_writer import LoadWriter
from .reader import RopeReader


class RopeWriter(Writer):
    def __init__(self, reader: RopeReader, context: BakeContext) -> None:
        # Importing these makes their kernels compile, so it waits until a rope is baked.
        from .bones_writer import BoneChainWriter
        from .tube_writer import TubeWriter

        self._reader, self._count = reader, 0
        self._loads = [LoadWriter(reader, end, context) for end in reader.loads]
        self._shape: Writer
        if reader.settings.output == "BONES":
            self._shape = BoneChainWriter(reader, context)
        elif reader.moves_own_vertices:
            self._shape = mesh_writer(cast(Caged, reader), context)
        else:
            self._shape = TubeWriter(reader, context)

    def peak_bytes(self) -> int:
        return self._shape.peak_bytes()

    def add(self, track: RopeTrack) -> None:
        check_finite(track.points, self._reader.obj, self._reader.context, self._count)
        is_own = isinstance(self._shape, MeshWriter)
        self._shape.add(self._reader.on_vertices(self._count, track) if is_own else track)
        for load in self._loads:
            load.add(track)
        self._count += 1

    def posings(self, frame: int, track: RopeTrack) -> list[Posing]:
        return [load.posing(frame, track) for load in self._loads]

    def begin(self, transaction: Transaction) -> None:
        self._shape.begin(transaction)

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        return self._shape.replay(evaluator, transaction)

    def write(self, transaction: Transaction) -> Iterator[float]:
        yield from self._shape.write(transaction)
        for load in self._loads:
            load.write(transaction)
