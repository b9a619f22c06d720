"""The pipeline that every bake goes through: read the scene, simulate it, and write the result.

The readers of each stage sample Blender's scene frame by frame, the core turns the samples into
tracks, and the writers store those. All changes are made in a transaction, so a failed or cancelled
bake leaves the scene as it was.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from ...core.arrays import Array
from ...core.model.scene import Scene
from ...core.model.source import Source
from ...core.model.tracks import Frame
from ...core.steps import Steps
from ...core.world.extents import Extents
from ...core.world.history import History
from ...core.world.kinds import CARRIED_ORDER, KINDS
from ...core.world.remote import simulate_remotely
from ...core.world.run import Run
from ...core.world.simulation import PAUSE, Frames, Simulator, simulate, step_count
from ..blender import memory, tags
from ..blender.evaluator import Evaluator
from ..blender.settings import is_simulated
from ..blender.transaction import Transaction
from ..blender.types import Object
from ..kinds import DESCRIPTORS
from ..problems import Problem
from ..read.base import BodyReader
from ..read.context import BakeContext
from ..read.mesh import MeshReader
from ..read.source import BlenderSource
from ..read.stack import deforming_rig
from ..write import bakes
from ..write.base import Writer
from ..write.last_bakes import LastBakes, unseen_fixes
from ..write.loop_retiming import close_cycles
from .plan import plan_stages
from .unfelt import warn_of_unfelt

_SIMULATION_FRACTION = 0.7  # The part of the progress bar for simulating. The rest is for writing.
# A looping bake also keeps the animation's cycle and two simulated laps in memory.
_LOOP_BYTES_PER_VERTEX_FRAME = 100


class Pipeline:
    """The readers and writers of one bake, in stages."""

    def __init__(
        self, context: BakeContext, objects: Sequence[Object], simulator: Simulator | None = None
    ) -> None:
        """Plan the bake, and check all that needs no evaluation. Nothing changes until `run`."""
        self._context, scene = context, context.scene
        context.follow_keys()
        self.simulator = simulator or self._simulate
        self.history: History | None = None  # Set it to keep one, or to go on from one.
        self.messages: list[Problem] = []  # Warnings about edits to the old bake that were kept.
        # The extent of each body so far, by its name, and a function that is shown each new state.
        self.extents: Mapping[str, Array] = {}
        self.watch_extents: Callable[[Mapping[str, Array]], None] | None = None
        self._carriers = _keyed_carriers(context, objects)
        self.objects = objects = list(dict.fromkeys([*objects, *self._carriers]))
        self.stages = plan_stages(context, objects)
        readers = [reader for stage in self.stages for reader in stage.bodies]
        self._baked = {obj.name_full: obj for reader in readers for obj in reader.objects}
        self._baked |= {reader.name: reader.obj for reader in readers}
        hung = (each for obj in self._baked.values() for each in bakes.dependants_of(obj))
        bakes.check_can_change(scene.objects, baked={*self._baked.values(), *hung, *self._carriers})
        self.writers = {
            reader.name: DESCRIPTORS[reader.kind].classes().writer(reader, context)
            for reader in readers
        }
        self._remarks: list[str] = []
        self._check_memory()
        for reader in readers:
            reader.solver_class()  # Import it now, so that its kernels compile with the rest.

    def _simulate(self, scene: Scene, source: Source) -> Frames:
        run, history = simulate_remotely if self._context.in_window else simulate, self.history
        if history:
            numbering = (self._context.frames[0], self._context.samples)
            cause = "a loop has no first frame" if scene.loop else history.prepare(scene, numbering)
            if cause and history.kept:
                text = f"it is solved from the start. The last bake cannot be kept, because {cause}"
                self._context.warn(self._context.scene, text)
        return run(scene, source, history.solvers if history and not scene.loop else None)

    def describe(self) -> str:
        count = len(set(self._baked.values()))
        what = f"{len(self._context.frames)} frames of {count} object{'s' * (count != 1)}"
        return f"{what}, with {' and '.join(self._remarks)}," if self._remarks else what

    def _check_memory(self) -> None:
        needs: Counter[str] = Counter()
        for body in (body for stage in self.stages for body in stage.bodies):
            needs[body.obj.name] += self.writers[body.name].peak_bytes() + body.solver_bytes()
            if self._context.loops and isinstance(body, MeshReader):
                count = body.cage.vertex_count * len(self._context.frames)
                needs[body.obj.name] += count * _LOOP_BYTES_PER_VERTEX_FRAME
        memory.check_fits(needs, len(self._context.frames))

    def run(self, preview_run: Run | None = None) -> Generator[float, None, None]:
        """Replace the objects' bakes, yielding the fraction done. Closing it early cancels.

        preview_run: frames that the preview has simulated already.
        """
        try:
            with Transaction() as transaction:
                previous = LastBakes(self.objects, self._context.scene, transaction)
                previous.set_aside()
                yield from self.bake_into(transaction, preview_run)
                if self._context.deferred_offsets:
                    from ..write.replica.bones import write_as_bones

                    yield from (1.0 for _ in write_as_bones(self._context, transaction))
                self.messages = [*previous.retire(), *unseen_fixes({*self._baked.values()})]
        finally:
            bakes.refresh(self._context.scene)

    @contextmanager
    def temporary_bake(self) -> Iterator[None]:
        """Put the bake into the scene for the length of a `with` block, and then undo it."""
        try:
            with Transaction() as transaction:
                bakes.set_aside(bakes.bakes_on(self.objects), transaction)
                for _ in self.bake_into(transaction):
                    pass
                yield
        finally:
            bakes.refresh(self._context.scene)

    def open(
        self, transaction: Transaction, cleanup: ExitStack
    ) -> Steps[tuple[BlenderSource, Scene]]:
        """Start the readers and writers, and return the source of samples and the core's scene.

        They are valid until `cleanup` closes. The previous bake must have been set aside.
        """
        # Mute the colliders' own bakes. An early stage must see a collider without the motion that
        # a later stage gave it in an earlier bake.
        aside = cleanup.enter_context(Transaction())  # It is always undone.
        colliders = (each.obj for stage in self.stages for each in stage.colliders)
        bakes.set_aside(bakes.bakes_on(colliders), aside)
        if self._context.loops:
            animated = dict.fromkeys([*self._carriers, *self._baked.values()])
            yield from close_cycles(list(animated), self._context, transaction)
        for writer in self.writers.values():
            writer.begin(transaction)
        source = cleanup.enter_context(BlenderSource(self._context, self.stages, self.writers))
        scene = yield from source.describe()
        self._check_memory()  # Check again, since modifiers may have added vertices.
        return source, scene

    def add(self, frame: Frame) -> None:
        """Pass a simulated frame's tracks to their writers."""
        for name, track in frame.tracks.items():
            self.writers[name].add(track)
        self.report(frame)

    def report(self, frame: Frame) -> None:
        """Turn the solvers' notes on a frame into warnings."""
        for note in frame.notes:
            self._context.note(self._baked[note.body], note, self._context.frames[frame.number])

    def bake_into(
        self, transaction: Transaction, preview_run: Run | None = None
    ) -> Generator[float, None, None]:
        """Simulate and write within the caller's transaction, yielding the fraction done.

        The previous bake must have been set aside. `preview_run` is consumed.
        """
        with ExitStack() as cleanup:
            source, scene = yield from self.open(transaction, cleanup)
            scene = replace(scene, is_partial=bool(self.watch_extents))
            done, steps = 0, step_count(scene)
            extents = Extents(scene, source) if self._measures_extents(scene) else None
            if preview_run:
                frames = preview_run.frames(extents or source)
            else:
                frames = cleanup.enter_context(closing(self.simulator(scene, extents or source)))
            for frame in frames:
                done += frame is not PAUSE
                self.add(frame)
                if extents and frame.number >= 0:
                    extents.add(frame)
                    if self.watch_extents:
                        self.watch_extents(extents.aabbs)
                yield _SIMULATION_FRACTION * done / steps
            remarks = (body.remark() for stage in scene.stages for body in stage.bodies)
            self._remarks = list(filter(None, remarks))

            self.extents = extents.aabbs if extents else {}
            warn_of_unfelt(self.stages, self.extents)
            source.remove_displays()
            # Stages are written in order, because what a stage stores is relative to the
            # deformation that the earlier ones give.
            part = (1.0 - _SIMULATION_FRACTION) / len(self.stages)
            for index, stage in enumerate(self.stages):
                evaluator = source.evaluators[index]
                for fraction in self._write_stage(stage.bodies, evaluator, transaction):
                    yield _SIMULATION_FRACTION + part * (index + fraction)
            for body in (body for stage in self.stages for body in stage.bodies):
                body.finish_bake(transaction)

    def _measures_extents(self, scene: Scene) -> bool:
        """They let Update leave bodies out, which it could not do in the simplest scenes."""
        kinds = [KINDS[body.kind] for stage in scene.stages for body in stage.bodies]
        has_groups = len(kinds) > 1 and any(kind.order <= CARRIED_ORDER for kind in kinds)
        return bool(has_groups or self.watch_extents) and not (scene.loop or scene.preroll)

    def _write_stage(
        self, bodies: Sequence[BodyReader], evaluator: Evaluator, transaction: Transaction
    ) -> Iterator[float]:
        """A worn body comes in a second batch, since it is stored over its wearer's bake."""
        worn = [body for body in bodies if body.is_worn()]
        batches = [each for each in ([body for body in bodies if body not in worn], worn) if each]
        for done, batch in enumerate(batches):
            writers, is_last = [self.writers[body.name] for body in batch], batch is batches[-1]
            for fraction in self._write(writers, evaluator, transaction, is_last):
                yield (done + fraction) / len(batches)

    def _write(
        self,
        writers: Sequence[Writer],
        evaluator: Evaluator,
        transaction: Transaction,
        is_last: bool,
    ) -> Iterator[float]:
        """Evaluate the frames that some writers ask for, and then let them write."""
        frames = self._context.frames
        replays = [writer.replay(evaluator, transaction) for writer in writers]
        for frame in _merged_requests(replays):
            evaluator.go_to(frames.start + frame)
            yield 0.5 * min(max(frame / len(frames), 0.0), 1.0)
        if is_last:  # An open evaluator would keep a copy of every new shape key.
            evaluator.close()
        for done, writer in enumerate(writers):
            for fraction in writer.write(transaction):
                yield 0.5 + 0.5 * (done + fraction) / len(writers)


def _keyed_carriers(context: BakeContext, objects: Sequence[Object]) -> list[Object]:
    """The other objects that this bake may add keys to, and so must bake as well.

    They are the objects that carry a simulated one in a loop, whose cycles must be closed, and the
    rigs whose bones are fitted to a mesh.
    """
    found: list[Object] = []
    for obj in objects:
        if context.loops and is_simulated(obj):
            found += bakes.carriers_of(obj)
        elif obj.type == "MESH" and tags.has_settings(obj) and obj.physbake.fitted_bones:
            found += filter(None, [deforming_rig(obj)] if obj.physbake.output == "BONES" else [])
    return bakes.with_sources(each for each in found if not each.library)


def _merged_requests(replays: Iterable[Iterator[int]]) -> Iterator[int]:
    """Merge the writers' requests for frames, so that each frame is evaluated once for all."""
    waiting = {replay: next(replay, None) for replay in replays}
    while wanted := [frame for frame in waiting.values() if frame is not None]:
        yield (earliest := min(wanted))
        for replay, frame in waiting.items():
            if frame == earliest:
                waiting[replay] = next(replay, None)
