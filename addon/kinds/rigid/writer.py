"""Writing the motion of rigid bodies as keyframes on each object."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ....core.arrays import Array
from ....core.geometry.transforms import compose, invert
from ....core.model.rigid import RigidTrack
from ....core.world.kinds import KINDS
from ...blender.curves import making_many_actions
from ...blender.placing import ancestors_of
from ...blender.settings import kinds_of
from ...blender.transaction import Transaction
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.mover import has_plain_parent, on_frames
from ...write.bakes import dependants_of
from ...write.base import Writer
from ...write.objects import Motion, has_moved, motions_of, posing_of, write_motion
from ...write.posing import Posing
from .reader import RigidsReader

# Seven keyframes of 72 bytes, Blender's evaluated copy of them, and our own (4, 3) transform.
_BYTES_PER_BODY_FRAME = 2 * 7 * 72 + 96
_POSES_PER_CHUNK = 20_000  # Bodies times frames that are converted at once. It bounds the memory.


class RigidWriter(Writer):
    def __init__(self, reader: RigidsReader, context: BakeContext) -> None:
        self._reader, self._context, self._count = reader, context, len(reader.objects)
        self._tracks: list[Array] = []

    def peak_bytes(self) -> int:
        return self._count * len(self._context.frames) * _BYTES_PER_BODY_FRAME

    def add(self, track: RigidTrack) -> None:
        self._tracks.append(track.frames)

    def posings(self, frame: int, track: RigidTrack) -> list[Posing]:
        motions = self._motions(np.arange(self._count), [track.frames], range(frame, frame + 1))
        return list(map(posing_of, motions))

    def write(self, transaction: Transaction) -> Iterator[float]:
        with making_many_actions():
            yield from self._write(transaction)

    def _write(self, transaction: Transaction) -> Iterator[float]:
        frames = range(len(self._tracks))
        loads = {load for obj in self._context.scene.objects for load in dependants_of(obj)}
        carrying = {self._reader.objects[each] for each in self._carriers if each >= 0}
        releases = dict(zip(self._reader.objects, self._reader.releases, strict=False))
        chunks = min(self._count * len(frames) // _POSES_PER_CHUNK + 1, self._count)
        for chosen in np.array_split(np.arange(self._count), chunks):
            for done, motion in enumerate(self._motions(chosen, self._tracks, frames)):
                # A later stage may still move this body's parent, so keys relative to that would be
                # wrong. The body then copies a keyed empty instead.
                lineage = (motion.obj, *ancestors_of(motion.obj))
                is_followed = any(each in loads or _rides_on_a_pose(each) for each in lineage)
                is_exact, release = motion.obj in carrying, releases[motion.obj]
                write_motion(motion, self._context, transaction, is_followed, is_exact, release)
                if done % 16 == 0:
                    yield (chosen[0] + done) / self._count

    def _motions(self, chosen: Array, tracks: list[Array], frames: range) -> list[Motion]:
        """The motions of the chosen bodies that moved, or that have a baked ancestor."""
        movers, carriers = self._reader.movers, self._carriers[chosen]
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
        worlds[..., :3, :] = reader.stretches[chosen] @ worlds[..., :3, :]
        movers = (reader.movers[each] for each in chosen)
        animated = np.stack([on_frames(mover.animated, frames) for mover in movers], axis=1)
        releases = np.array([reader.releases[each] for each in chosen])
        is_kinematic = np.array(frames)[:, None] < releases
        worlds[is_kinematic] = animated[is_kinematic]
        return worlds, animated

    @cached_property
    def _carriers(self) -> Array:
        """For each body, the index of its nearest ancestor that is baked too, or -1."""
        numbers = {obj: number for number, obj in enumerate(self._reader.objects)}
        above = (
            [numbers[each] for each in ancestors_of(obj) if each in numbers] for obj in numbers
        )
        return np.array([found[0] if found else -1 for found in above])


def _rides_on_a_pose(obj: Object) -> bool:
    """Whether the object is parented to a bone, a vertex or a path that another kind moves."""
    if has_plain_parent(obj):
        return False
    return any(KINDS[kind].solver and kind != "RIGID" for kind in kinds_of(obj.parent))
