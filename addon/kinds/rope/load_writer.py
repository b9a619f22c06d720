"""Writing the motion of a rope's load as keyframes, in a layer over the artist's animation."""

import numpy as np

from ....core.arrays import Array
from ....core.compress.retime import ends_as_it_began
from ....core.geometry.normals import unit_rows
from ....core.geometry.transforms import bone_rotations
from ....core.model.rope import RopeTrack
from ....core.numerics.rotations import axes_of_rotation_vectors, rotation_vectors_of
from ...blender.transaction import Transaction
from ...read.context import BakeContext
from ...write.objects import Motion, has_moved, motions_of, posing_of, write_motion
from ...write.posing import Posing
from .reader import RopeReader


class LoadWriter:
    """The load's origin follows the rope's end, and the load tilts as the rope does there."""

    def __init__(self, reader: RopeReader, end: int, context: BakeContext) -> None:
        self._reader, self._end, self._context = reader, end, context
        self._load = reader.loads[end]
        self._transforms: list[Array] = []
        self._direction, self._added = np.zeros(3), 0
        self._first: Array = np.empty(0)
        self._is_closed = False

    def add(self, track: RopeTrack) -> None:
        self._follow(self._added, track)
        self._first = track.points if self._added == 0 else self._first
        self._added += 1
        if self._context.loops and self._added == len(self._context.frames):
            self._is_closed = ends_as_it_began(np.array([self._first, track.points]))

    def _follow(self, frame: int, track: RopeTrack) -> None:
        """Compute the load's transform on a frame, unless a later stage has asked already."""
        if frame < len(self._transforms):
            return
        transform, direction = self._load.animated[frame].copy(), track.leanings[self._end]
        if frame and not self._reader.pins[frame - 1][self._end]:
            axis = np.cross(self._direction, direction)
            angle = np.arctan2(np.linalg.norm(axis), self._direction @ direction)
            tilt = axes_of_rotation_vectors(angle * unit_rows(axis))
            transform[:3] = self._transforms[-1][:3] @ tilt
        transform[3], self._direction = track.points[-self._end], direction
        self._transforms.append(transform)

    def posing(self, frame: int, track: RopeTrack) -> Posing:
        self._follow(frame, track)
        return posing_of(self._motions(slice(frame, frame + 1))[0])

    def _close_loop(self) -> None:
        """Tilts add up to a net rotation over a loop. Spread its correction over all the frames."""
        transforms = np.array(self._transforms)
        first, last = self._load.animated[:: len(transforms) - 1]
        goal = bone_rotations(transforms[0]) @ bone_rotations(first).T @ bone_rotations(last)
        correction = rotation_vectors_of(bone_rotations(transforms[-1]).T @ goal)
        fractions = np.linspace(0.0, 1.0, len(transforms))[:, None]
        transforms[:, :3] = transforms[:, :3] @ axes_of_rotation_vectors(fractions * correction)
        self._transforms = list(transforms)

    def write(self, transaction: Transaction) -> None:
        if self._is_closed:
            self._close_loop()
        if has_moved(np.array(self._transforms)[:, None], np.array(self._load.animated)[:, None]):
            bake = write_motion(self._motions(slice(None))[0], self._context, transaction)
            # With this, Clear finds the bake even if the end is pinned afterwards.
            bake.details["load_of"] = self._reader.obj.name_full

    def _motions(self, frames: slice) -> list[Motion]:
        worlds, spaces = (
            np.array(each[frames])[:, None] for each in (self._transforms, self._load.spaces)
        )
        return motions_of([self._load], worlds, spaces)
