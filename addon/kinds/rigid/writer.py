"""Writing the motion of rigid bodies: as keyframes on each object, unless that is divided."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import inf

import numpy as np

from ....core.arrays import Array
from ....core.geometry.transforms import compose, invert
from ....core.model.rigid import RigidTrack
from ....core.world.kinds import KINDS
from ...blender.curves import making_many_actions
from ...blender.evaluator import Evaluator
from ...blender.placing import ancestors_of
from ...blender.settings import kinds_of
from ...blender.transaction import Transaction
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.mover import has_plain_parent, on_frames
from ...write.bakes import dependants_of
from ...write.base import Writer
from ...write.generated import GeneratedBake
from ...write.objects import Motion, has_moved, motions_of, posing_of, write_motion
from ...write.posing import Posing
from .divided_writer import add_result
from .forms import stretches_of
from .freezing import freeze, frozen_count, watch_modifiers
from .player import poses_of
from .reader import RigidsReader

# Seven keyframes of 72 bytes, Blender's evaluated copy of them, and our own (4, 3) transform.
_BYTES_PER_BODY_FRAME = 2 * 7 * 72 + 96
_BYTES_PER_PART_FRAME = 3 * 28  # Seven floats: as they are collected, joined, and stored.
_POSES_PER_CHUNK = 20_000  # Bodies times frames that are converted at once. It bounds the memory.


class RigidWriter(Writer):
    def __init__(self, reader: RigidsReader, context: BakeContext) -> None:
        self._reader, self._context, self._count = reader, context, len(reader.keyed)
        self._tracks: list[Array] = []
        self._poses: dict[Object, list[Array]] = defaultdict(list)  # By the divided object.
        self._results: list[GeneratedBake] = []

    def peak_bytes(self) -> int:
        parts = self._reader.body_count() - self._count
        size = self._count * _BYTES_PER_BODY_FRAME + parts * _BYTES_PER_PART_FRAME
        return size * len(self._context.frames)

    def add(self, track: RigidTrack) -> None:
        self._tracks.append(track.frames[: self._count].copy())
        for division, rows in () if self._context.is_preview else self._reader.divisions():
            self._poses[division.obj].append(poses_of(track.frames[rows], self._context.metres))

    def posings(self, frame: int, track: RigidTrack) -> list[Posing]:
        chosen, frames = np.arange(self._count), range(frame, frame + 1)
        motions = self._motions(chosen, [track.frames], frames)
        return list(map(posing_of, (*motions, *self._rides([track.frames], frames))))

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Copy the meshes of divided and of frozen objects, which the evaluator holds."""
        for division, _ in self._reader.divisions():
            poses = self._poses.pop(division.obj)
            self._results.append(add_result(division, poses, self._context, transaction))
        riders, frames = {rider.mover.obj for rider in self._reader.riders}, self._context.frames
        keyed = sorted(self._reader.keyed, key=lambda whole: whole.release)
        counts = ((whole, frozen_count(whole.mover.obj, riders)) for whole in keyed)
        due = [(whole, count) for whole, count in counts if count and whole.release < len(frames)]
        copies = [watch_modifiers(whole.mover.obj, count, evaluator) for whole, count in due]
        for (whole, count), copy in zip(due, copies, strict=True):
            yield whole.release
            # A body that is released at once is held before the range too.
            time = frames[whole.release] * self._context.stretch if whole.release else -inf
            freeze(whole.mover.obj, evaluator.mesh_copy(copy), count, time, transaction)

    def write(self, transaction: Transaction) -> Iterator[float]:
        for bake in self._results:
            bake.unmute()
        with making_many_actions():
            yield from self._write(transaction)

    def _write(self, transaction: Transaction) -> Iterator[float]:
        frames = range(len(self._tracks))
        loads = {load for obj in self._context.scene.objects for load in dependants_of(obj)}
        carriers = (*self._carriers, *(rider.body for rider in self._reader.riders))
        carrying = {self._reader.keyed[each].mover.obj for each in carriers if each >= 0}
        releases = {whole.mover.obj: whole.release for whole in self._reader.keyed}
        chunks = min(self._count * len(frames) // _POSES_PER_CHUNK + 1, self._count)
        for chosen in np.array_split(np.arange(self._count), chunks) if chunks else ():
            for done, motion in enumerate(self._motions(chosen, self._tracks, frames)):
                # A later stage may still move this body's parent, so keys relative to that would be
                # wrong. The body then copies a keyed empty instead.
                lineage = (motion.obj, *ancestors_of(motion.obj))
                is_followed = any(each in loads or _rides_on_a_pose(each) for each in lineage)
                is_exact, release = motion.obj in carrying, releases[motion.obj]
                write_motion(motion, self._context, transaction, is_followed, is_exact, release)
                if done % 16 == 0:
                    yield (chosen[0] + done) / self._count
        for rider, ride in zip(self._reader.riders, self._rides(self._tracks, frames), strict=True):
            release = self._reader.keyed[rider.body].release
            write_motion(ride, self._context, transaction, is_exact=True, release=release)

    def _rides(self, tracks: list[Array], frames: range) -> Iterator[Motion]:
        """The motion of each rider. It keeps the place on its body that it has at the release."""
        for mover, body in self._reader.riders:
            whole, worlds = self._reader.keyed[body], on_frames(mover.animated, frames).copy()
            if (is_free := np.array(frames) >= whole.release).any():
                release = range(whole.release, whole.release + 1)
                under, own = (on_frames(each.animated, release) for each in (whole.mover, mover))
                above = self._worlds(np.array([body]), tracks, frames)[0][is_free, 0]
                worlds[is_free] = compose(above, compose(invert(under), own))
            yield from motions_of(
                [mover], worlds[:, None], on_frames(mover.spaces, frames)[:, None]
            )

    def _motions(self, chosen: Array, tracks: list[Array], frames: range) -> list[Motion]:
        """The motions of the chosen bodies that moved, or that have a baked ancestor."""
        if not len(chosen):
            return []
        movers, carriers = [whole.mover for whole in self._reader.keyed], self._carriers[chosen]
        worlds, animated = self._worlds(chosen, tracks, frames)
        spaces = np.stack([on_frames(movers[each].spaces, frames) for each in chosen], axis=1)
        is_moved = has_moved(worlds, animated)
        if (is_carried := carriers >= 0).any():
            above, planned = self._worlds(carriers[is_carried], tracks, frames)
            spaces[:, is_carried] = compose(compose(above, invert(planned)), spaces[:, is_carried])
            is_moved |= is_carried
        if not is_moved.any():
            return []
        moved = [movers[each] for each in chosen[is_moved]]
        return motions_of(moved, worlds[:, is_moved], spaces[:, is_moved])

    def _worlds(self, chosen: Array, tracks: list[Array], frames: range) -> tuple[Array, Array]:
        """The world transforms as simulated and as animated. Both are (frames, chosen, 4, 3)."""
        reader, worlds = self._reader, np.array([track[chosen] for track in tracks])
        wholes = [reader.keyed[each] for each in chosen]
        animated = np.stack([on_frames(each.mover.animated, frames) for each in wholes], axis=1)
        is_scaled = np.array([each.is_scaled for each in wholes])
        stretches = np.tile(reader.stretches[chosen], (len(frames), 1, 1, 1))
        stretches[:, is_scaled] = stretches_of(animated[:, is_scaled])
        worlds[..., :3, :] = stretches @ worlds[..., :3, :]
        is_kinematic = np.array(frames)[:, None] < [each.release for each in wholes]
        worlds[is_kinematic] = animated[is_kinematic]
        return worlds, animated

    @cached_property
    def _carriers(self) -> Array:
        """For each body, the index of its nearest ancestor that is baked too, or -1."""
        numbers = {whole.mover.obj: number for number, whole in enumerate(self._reader.keyed)}
        above = (
            [numbers[each] for each in ancestors_of(obj) if each in numbers] for obj in numbers
        )
        return np.array([found[0] if found else -1 for found in above], int)


def _rides_on_a_pose(obj: Object) -> bool:
    """Whether the object is parented to a bone, a vertex or a path that another kind moves."""
    if has_plain_parent(obj):
        return False
    return any(KINDS[kind].solver and kind != "RIGID" for kind in kinds_of(obj.parent))
