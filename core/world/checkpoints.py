"""Resuming a simulation that was killed, with the same result to the last bit.

Each stage writes the frames that it has put out to files, and now and then a snapshot of its
solvers. When it runs again, it builds and launches the solvers as usual, replays the written frames
without stepping, and then restores the snapshot.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import disk, storage
from ..errors import BakeError
from ..jit.library import source_digest
from ..model.scene import Scene
from ..model.source import Span
from .simulation import StageResult, StageSolvers

_MAX_PENDING_BYTES = 64 << 20  # Frames are written out once this many bytes of them are in memory.
# In seconds. If a checkpoint takes longer to write, the interval grows in proportion.
_WRITE_BUDGET = 0.5


class _Checkpoint(NamedTuple):
    key: str  # That of the `Checkpoints` that wrote it.
    steps: int  # How many steps had been taken, with those of the pre-roll.
    seconds: float  # The real time that they took.
    chunks: list[str]  # The names of the files that hold the frames so far.
    snapshot: Any  # From `StageSolvers.snapshot`.


class Checkpoints:
    """The checkpoints of one simulation, in one folder. Give its `solvers` to `simulate`."""

    def __init__(self, folder: Path, key: str, interval: float) -> None:
        """key: a hash of the simulation's inputs. interval: in real seconds, or 0 to write none."""
        self.folder, self.key, self.interval = folder, f"{key} {source_digest()}", interval
        self.trouble = ""  # Why writing has failed, if it has. That never stops the simulation.
        self.stages: list[CheckpointedStage] = []

    def solvers(self, scene: Scene, index: int) -> StageSolvers:
        self.stages.append(CheckpointedStage(scene, index, self))
        return self.stages[-1]

    def write(self, name: str, value: Any) -> None:
        """Write one file atomically. After the first failure, nothing more is written."""
        if self.trouble:
            return
        try:
            disk.make_folder(self.folder)
            with disk.atomic_write(self.folder / name) as temporary:
                storage.write(temporary, value)
        except BakeError as error:
            self.trouble = f"their file: {error.cause}"
        except (MemoryError, TypeError) as error:
            self.trouble = repr(error)


class CheckpointedStage(StageSolvers):
    """A stage that resumes from its last checkpoint, and writes new ones.

    `skipped_steps` is how many steps that checkpoint spared. `seconds` is the real time spent in
    its solvers, with that of earlier runs.
    """

    def __init__(self, scene: Scene, index: int, checkpoints: Checkpoints) -> None:
        started = time.perf_counter()
        super().__init__(scene, index)
        self.index, self._checkpoints = index, checkpoints
        self._due = started + checkpoints.interval
        self._steps = self._pending_bytes = 0
        self._pending: list[StageResult] = []  # The frames that have not been written yet.
        self._resumed = self._read_checkpoint()  # It becomes None once its snapshot is restored.
        self.skipped_steps = self._resumed.steps if self._resumed else 0
        self.seconds = self._resumed.seconds if self._resumed else time.perf_counter() - started
        self._chunks = list(self._resumed.chunks) if self._resumed else []
        self._replayed = self._read_frames(list(self._chunks))

    def launch(self, span: Span) -> None:
        started = time.perf_counter()
        super().launch(span)
        self.seconds += 0.0 if self._resumed else time.perf_counter() - started

    def step(self, span: Span) -> None:
        self._steps += 1
        if self._steps <= self.skipped_steps:
            self.skip(span)
            return
        if self._resumed:
            self.restore(self._resumed.snapshot)
            self._resumed = None
        elif self._checkpoints.interval and time.perf_counter() > self._due and self._steps > 1:
            self._write_checkpoint()
        started = time.perf_counter()
        super().step(span)
        self.seconds += time.perf_counter() - started

    def result(self) -> StageResult:
        if self._resumed:
            return next(self._replayed)
        result = super().result()
        if self._checkpoints.interval:
            self._pending.append(result)
            self._pending_bytes += sum(part.nbytes for each in result[0].values() for part in each)
            if self._pending_bytes > _MAX_PENDING_BYTES:
                self._write_frames()
        return result

    def _write_frames(self) -> None:
        if self._pending:
            # The name follows from the content, so a second process at the same work does no harm.
            self._chunks.append(f"frames-{self.index}-{self._steps}-{len(self._pending)}.zip")
            self._checkpoints.write(self._chunks[-1], (self._checkpoints.key, self._pending))
        self._pending, self._pending_bytes = [], 0

    def _write_checkpoint(self) -> None:
        started, owner = time.perf_counter(), self._checkpoints
        self._write_frames()
        state = _Checkpoint(owner.key, self._steps - 1, self.seconds, self._chunks, self.snapshot())
        owner.write(f"stage-{self.index}.zip", state)
        now = time.perf_counter()
        self._due = now + owner.interval * max((now - started) / _WRITE_BUDGET, 1.0)

    def _read_checkpoint(self) -> _Checkpoint | None:
        """The last checkpoint, if all its files are undamaged and belong to this simulation."""
        owner = self._checkpoints
        try:
            found = storage.read(owner.folder / f"stage-{self.index}.zip")
            if isinstance(found, _Checkpoint) and found.key == owner.key:
                keys = (storage.read(owner.folder / name)[0] for name in found.chunks)
                return found if all(key == owner.key for key in keys) else None
        except storage.UnreadableError:
            pass
        return None

    def _read_frames(self, chunks: list[str]) -> Iterator[StageResult]:
        for name in chunks:
            yield from storage.read(self._checkpoints.folder / name)[1]
