"""Keyframes for an object that hangs on a rope, in a layer over the artist's animation."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from ...core.arrays import Array
from ...core.geometry.normals import unit_rows
from ...core.geometry.transforms import bone_rotations, compose, invert
from ...core.numerics.rotations import axes_of_turns
from ...core.tracks import RopeTrack
from ..animation import animated_paths
from ..read.rope import RopeReader
from ..read.shot import Shot
from ..transaction import Transaction
from .channels import DELTAS, rotation_property, rotation_values
from .curves import Curves
from .followers import PoseBake

_NO_CHANGE = 1e-6


class LoadKeys:
    """The load's origin rides on the rope's end, and it tilts as the rope there does."""

    def __init__(self, reader: RopeReader, end: int, shot: Shot) -> None:
        self._reader, self._end, self._shot = reader, end, shot
        self._load = reader.loads[end]
        self._obj = self._load.obj
        self._transforms: list[Array] = []
        self._leaning, self._added = np.zeros(3), 0

    def add(self, track: RopeTrack) -> None:
        self._follow(self._added, track)
        self._added += 1

    def _follow(self, frame: int, track: RopeTrack) -> None:
        """A later stage may have asked for this frame already."""
        if frame < len(self._transforms):
            return
        transform, leaning = self._load.animated[frame].copy(), track.leanings[self._end]
        if frame and not self._reader.pins[frame - 1][self._end]:
            axis = np.cross(self._leaning, leaning)
            angle = np.arctan2(np.linalg.norm(axis), self._leaning @ leaning)
            transform[:3] = self._transforms[-1][:3] @ axes_of_turns(angle * unit_rows(axis))
        transform[3], self._leaning = track.points[-self._end], leaning
        self._transforms.append(transform)

    @contextmanager
    def showing(self, frame: int, track: RopeTrack) -> Iterator[None]:
        self._follow(frame, track)
        obj = self._obj
        with ExitStack() as undo:
            for name, rows in self._channels(slice(frame, frame + 1)).items():
                undo.callback(setattr, obj, name, getattr(obj, name)[:])
                setattr(obj, name, rows[0])
            for constraint in obj.constraints:
                undo.callback(setattr, constraint, "enabled", constraint.enabled)
                constraint.enabled = False
            yield

    def write(self, transaction: Transaction) -> None:
        obj, frames = self._obj, self._shot.frames
        transforms, animated = np.array(self._transforms), np.array(self._load.animated)
        if abs(transforms - animated).max() <= _NO_CHANGE * abs(animated).max():
            return
        bake = PoseBake.to_write_on(obj, self._shot.scene, frames, transaction)
        bake.details["load_of"] = self._reader.obj.name_full  # Should it be pinned afterwards.
        curves = Curves(bake.action)
        for name, rows in self._channels(slice(None)).items():
            curves.add_vector(name, np.array(frames), rows)
        for constraint in obj.constraints:
            curves.add((constraint.path_from_id("enabled"), 0), frames[:1], [0.0])
        bake.unmute()

    def _channels(self, frames: slice) -> dict[str, Array]:
        obj = self._obj
        local = compose(
            invert(np.array(self._load.spaces[frames])), np.array(self._transforms[frames])
        )
        signs = np.where(np.array(obj.scale) < 0.0, -1.0, 1.0)
        turns = bone_rotations(local[:, :3] * signs[:, None])
        rotation = rotation_property(obj.rotation_mode)
        first = np.array([getattr(obj, rotation)[:]])
        channels = {
            "location": local[:, 3],
            rotation: rotation_values(obj.rotation_mode, turns[:, None], first)[:, 0],
            "scale": (local[:, :3] * turns).sum(axis=2),
        }
        for name, neutral in DELTAS.items():
            if getattr(obj, name)[:] != neutral or name in animated_paths(obj):
                channels[name] = np.tile(neutral, (len(local), 1))
        return channels
