"""Simulating on from any frame of an earlier simulation, without solving those before it again.

While a stage runs, it writes down its results, its spans and now and then a snapshot. A later run
replays those results for as long as it may keep them. It then restores the last snapshot before
that frame, and takes the steps in between as they were taken, with the old scene and the old spans.
From there it goes on with its own.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .. import storage
from ..errors import BakeError
from ..jit.library import source_digest
from ..model.force_field import TEXTURE
from ..model.scene import Scene
from ..model.source import Span
from ..settings.declare import KEYED
from . import history_files as files
from .history_files import Index, Resumption, Segment
from .scene_digest import SpanDigests, digest_of
from .simulation import StageResult, StageSolvers

# A stage may write so many bytes of frames at once, and so many more in each second. Beyond that it
# leaves out the spans, and at twice that the results too. It is then quick to solve them again.
_FREE_BYTES, _BYTES_PER_SECOND = 8 << 20, 10 << 20
_MAX_PENDING_BYTES = 16 << 20
_SNAPSHOT_SHARE = 0.02  # The fraction of the time that snapshots and frames may take.
_FIRST_SNAPSHOT = 0.15  # In seconds of solving.

_Step = tuple[StageResult, Span | None]  # A frame's result, and the span that led to it.


class History:
    """That of one simulation. Call `prepare`, and then give `solvers` to `simulate`."""

    def __init__(self, earlier: str = "", kept: int | None = None) -> None:
        """earlier: the `name` of a history to go on from.

        kept: how many of its frames to keep, or None for those that would come out the same.
        """
        self.name, self._earlier, self.kept = files.new_name(), earlier, kept
        self.indices: list[Index] = []  # Those of the earlier one, for each stage, if it fits.

    def prepare(self, scene: Scene, numbering: tuple[int, ...] = ()) -> str:
        """Returns why no frame of the earlier history can be kept, or else ""."""
        self.digest, self.scene_file = digest_of(scene, numbering), files.write(scene)
        try:
            indices = [files.read(f"{self._earlier}-{n}") for n in range(len(scene.stages))]
        except storage.UnreadableError:
            is_there = files.keep(f"{self._earlier}-0")
            return "other objects are simulated" if is_there else "its state is not on this machine"
        if any(not isinstance(e, Index) or e.release != source_digest() for e in indices):
            return "another release of physbake made it"
        if indices[0].digest.layout != self.digest.layout:
            return "its objects, their meshes, its start or a fixed setting has changed"
        if not all(map(_is_whole, indices)):
            return "its state is damaged, or was deleted to make room for later bakes"
        if self.kept is not None or indices[0].digest == self.digest:
            self.indices = indices
        return ""

    def solvers(self, scene: Scene, index: int) -> "_Stage":
        return _Stage(scene, index, self)


class _Stage:
    """It stands in for the `StageSolvers`, which it builds only when it must solve."""

    def __init__(self, scene: Scene, index: int, history: History) -> None:
        self._scene, self._index, self._history = scene, index, history
        self._old = history.indices[index] if history.indices else None
        self._replay = _steps_of(self._old) if self._old else iter(())
        self._writer = _Writer(history, index)
        self._digests, self._digest = SpanDigests(), 0
        self._solvers: StageSolvers | None = None
        self._launches: list[Span] = []
        self._preroll: list[Span] = []
        self._first: Span | None = None  # The earlier history's first span, if that is kept.
        self._frame = 0
        self._result: StageResult | None = None  # That frame's, if it is replayed.
        # The spans since the frame before the last resumption, and that resumption.
        self._spans: deque[Span] = deque()
        self._resumption = self._old.resumptions[0] if self._old else self._writer.own(0, "")
        self._writer.add_resumption(self._resumption)

    def launch(self, span: Span) -> None:
        if span.time >= 0.0:
            self._span, self._digest = span, self._digests.of(span)
            self._first = step[1] if (step := self._next_step()) else None
        self._launches.append(span)
        if self._solvers:
            self._solvers.launch(span)
        elif not (self._old and (span.time < 0.0 or self._result)):
            self._catch_up()

    def step(self, span: Span) -> None:
        if span.time < 0.0:
            self._preroll.append(span)
        else:
            self._frame, self._span = self._frame + 1, span
            self._digest = self._digests.of(span) if self._writer.has_frames or self._old else 0
            if step := self._next_step():
                self._spans.append(step[1] or span)
                return
            if self._old:
                self._take_over(span)
                self._spans = deque([span])
            assert self._solvers
            self._writer.snapshot_if_due(self._frame - 1, self._solvers, is_own=not self._old)
        if self._solvers:
            self._solvers.step(span)

    def result(self) -> StageResult:
        if result := self._result:
            assert self._old
            self._writer.add_replayed(self._old, self._frame, self._digest)
            for each in (e for e in self._old.resumptions[1:] if e.frame == self._frame):
                self._resumption, self._spans = each, deque([self._spans[-1]])
                self._writer.add_resumption(each)
        else:
            assert self._solvers
            self._writer.add(
                self._frame, result := self._solvers.result(), self._span, self._digest
            )
        if self._frame == self._scene.frame_count - 1:
            self._writer.flush()
        return result

    def _next_step(self) -> _Step | None:
        """The earlier history's next frame, if that is kept."""
        digest, step = next(self._replay, (0, None))
        kept = self._history.kept
        if not (step and (digest == self._digest if kept is None else self._frame < kept)):
            self._replay, step = iter(()), None
        self._result = step[0] if step else None
        return step

    def _take_over(self, span: Span) -> None:
        """Make the solvers ready for the step to a frame that has not been replayed."""
        kept, is_own = self._history.kept or 0, self._resumption.whole == self._history.digest.whole
        if not self._solvers:
            self._catch_up()
        assert self._solvers
        if self._frame < kept:  # Its result was not written down, and is solved as it was then.
            return
        if not is_own:
            state, self._solvers = self._solvers.snapshot(), self._launched(self._scene)
            for last in list(self._spans)[-1:]:
                self._solvers.skip(self._for(self._scene, last))
            self._solvers.restore(state)
        if self._history.kept is not None:
            span.cuts = {
                **_moved_colliders(self._scene, self._index, self._spans, span),
                **span.cuts,
            }
            if self._frame > 1:
                self._writer.snapshot(self._frame - 1, self._solvers)
        self._old = None

    def _catch_up(self) -> None:
        """Bring new solvers to the last frame that was replayed."""
        last, scene = self._resumption, self._scene
        if last.whole != self._history.digest.whole:
            scene = _revived(self._read(last.scene), scene)
        self._solvers = self._launched(scene, not last.snapshot)
        spans = [self._for(scene, each) for each in self._spans]
        if last.snapshot:
            self._solvers.skip(spans.pop(0))
            self._solvers.restore(self._read(last.snapshot))
        elif self._frame:
            self._solvers.result()
        for span in spans:
            self._solvers.step(span)
            self._solvers.result()

    def _read(self, name: str) -> Any:
        try:
            return files.read(name)
        except storage.UnreadableError:
            files.discard(name)
            culprit = self._scene.stages[self._index].bodies[0].object_names()[0]
            cause = "the state that its last simulation kept is damaged"
            raise BakeError(culprit, cause, "Try again, and it is solved from the start") from None

    def _launched(self, scene: Scene, takes_preroll: bool = False) -> StageSolvers:
        solvers = StageSolvers(scene, self._index)
        for span in self._launches:
            solvers.launch(self._for(scene, self._as_it_was(span)))
            for still in self._preroll if span.time < 0.0 and takes_preroll else ():
                solvers.step(self._for(scene, self._as_it_was(still)))
        return solvers

    def _as_it_was(self, span: Span) -> Span:
        """The first span, or one of the pre-roll, with the animation that the kept frames had."""
        if not self._first:
            return span
        return self._first if span.time >= 0.0 else self._first.frozen(span.time, span.duration)

    def _for(self, scene: Scene, span: Span) -> Span:
        """A span with channels for all the fields of a scene, which may have other ones now."""
        fields = {each.name for each in scene.stages[self._index].fields}
        if not (self._old and fields):
            return span
        known = (self._launches[-1], *filter(None, [self._first]), *self._spans)
        spare = {
            channel: values
            for each in known
            for channel, values in each.end.items()
            if channel[0] in fields and not channel[1].startswith(KEYED)
        }
        filled = span.converted(lambda sample: {**spare, **sample})
        filled.cuts = span.cuts
        return filled


class _Writer:
    """It writes one stage's part of a history. `has_frames` is False once it has given those up."""

    def __init__(self, history: History, stage: int) -> None:
        self._history, self._name = history, f"{history.name}-{stage}"
        self._index = Index(source_digest(), history.digest, [], [])
        self._pending: list[_Step] = []
        self._pending_bytes = self._total_bytes = 0
        self._started = time.perf_counter()
        self._next_snapshot = 0.0
        self.has_frames = self._has_spans = bool(history.scene_file)

    def own(self, frame: int, snapshot: str) -> Resumption:
        return Resumption(frame, snapshot, self._history.scene_file, self._history.digest.whole)

    def add_resumption(self, resumption: Resumption) -> None:
        self._index.resumptions.append(resumption)

    def add_replayed(self, old: Index, frame: int, digest: int) -> None:
        """The frame stays in the old file, as the result of the span that it has now been given."""
        segments = self._index.segments
        if starting := [each for each in old.segments if each.first == frame]:
            segments.append(starting[0]._replace(digests=[]))
        segments[-1].digests.append(digest)

    def add(self, frame: int, result: StageResult, span: Span, digest: int) -> None:
        if not self.has_frames:
            return
        if not self._pending:
            self._segment = Segment(frame, [], "")
        size = sum(part.nbytes for track in result[0].values() for part in track)
        if self._has_spans:
            size += sum(e.nbytes for at, e in span.end.items() if e is not span.start.get(at))
        self._pending.append((result, span if self._has_spans else None))
        self._segment.digests.append(digest)
        self._pending_bytes, self._total_bytes = (
            self._pending_bytes + size,
            self._total_bytes + size,
        )
        allowed = _FREE_BYTES + _BYTES_PER_SECOND * (time.perf_counter() - self._started)
        self._has_spans &= self._total_bytes < allowed
        if self._pending_bytes > _MAX_PENDING_BYTES or self._total_bytes > 2.0 * allowed:
            self.flush()
            self.has_frames &= self._total_bytes <= 2.0 * allowed

    def snapshot_if_due(self, frame: int, solvers: StageSolvers, is_own: bool) -> None:
        """is_own: whether the solvers have this history's scene."""
        now = time.perf_counter()
        self._next_snapshot = self._next_snapshot or now + _FIRST_SNAPSHOT
        if frame and is_own and self.has_frames and now > self._next_snapshot:
            self.snapshot(frame, solvers)

    def snapshot(self, frame: int, solvers: StageSolvers) -> None:
        started = time.perf_counter()
        if name := files.write(solvers.snapshot()):
            self.add_resumption(self.own(frame, name))
        self.flush()
        now = time.perf_counter()
        self._next_snapshot = now + (now - started) / _SNAPSHOT_SHARE

    def flush(self) -> None:
        if self._pending:
            if name := files.write(self._pending):
                self._index.segments.append(self._segment._replace(file=name))
            self.has_frames &= bool(name)
        self._pending, self._pending_bytes = [], 0
        files.write(self._index, self._name)


def _is_whole(index: Index) -> bool:
    names = [each.file for each in index.segments]
    names += (name for each in index.resumptions for name in (each.snapshot, each.scene) if name)
    return all([files.keep(name) for name in names])  # noqa: C419  Each must be marked as used.


def _steps_of(index: Index) -> Iterator[tuple[int, _Step]]:
    """Each frame with its digest. A damaged file only ends them."""
    for segment in index.segments:
        try:
            yield from zip(segment.digests, files.read(segment.file), strict=False)
        except storage.UnreadableError:
            return


def _revived(old: Scene, new: Scene) -> Scene:
    """A scene from a file, with the functions of one that has the same layout."""
    stages = []
    for stage, now in zip(old.stages, new.stages, strict=True):
        for items, present in ((stage.bodies, now.bodies), (stage.fields, now.fields)):
            functions = {e.name: {k: v for k, v in vars(e).items() if callable(v)} for e in present}
            for each in items:
                vars(each).update(functions.get(each.name, {}))
        fields = (each for each in stage.fields if each.texture or each.settings.type != TEXTURE)
        stages.append(replace(stage, fields=tuple(fields)))
    return replace(old, stages=tuple(stages))


def _moved_colliders(scene: Scene, index: int, before: deque[Span], span: Span) -> dict[str, Any]:
    """As `Span.cuts`: those that the artist has moved from where the kept frames leave them."""
    channels = ((each.name, "surface") for each in scene.stages[index].colliders if before)
    moved = (at for at in channels if not np.array_equal(before[-1].end[at], span.start[at]))
    return {name: np.eye(4, 3) for name, _ in moved}
