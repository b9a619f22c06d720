"""Bringing the animation to where the body lies, and blending back to it."""

from collections import deque

import numpy as np

from ...arrays import Array
from ...geometry.normals import unit_rows
from ...geometry.transforms import compose
from ...numerics.rotations import axes_of_turns
from .shape import Shape, mixed, rigid, turns_between

_LYING = 0.6  # The cosine of the tilt beyond which an animated pose is lying down.


class Rebase:
    """A turn about the vertical and a shift, from the animation's place to the body's."""

    def __init__(self, up: Array, frames_kept: int) -> None:
        self.up = up
        self.transform = np.eye(4, 3)
        # A runner is often in the air, so the ground is the lowest that it has lately been.
        self._lows: deque[tuple[float, float]] = deque(maxlen=frames_kept)
        self.ground = 0.0

    def of(self, transforms: Array) -> Array:
        return compose(self.transform, transforms)

    def note_heights(self, body: float, animated: float, origin: float) -> None:
        """The lowest points of the body and of its animation, and the armature's own height."""
        self._lows.append((body, animated - origin))
        self.ground, under_origin = np.min(self._lows, axis=0)
        self._drop = self.ground - under_origin - origin

    def follow(self, body: Array, animated: Array, rest: Array, share: float) -> None:
        """Move by a share of the way to where the animated hips are over the body's.

        Each is the rigid (4, 3) frame of the hips.
        """
        up, place = self.up, self.of(animated)[3]
        turn = np.zeros(3)
        # Only a pose that lies, as at the start of getting up, has a heading to match.
        if share == 1.0 and (rest[:3] @ up) @ (animated[:3] @ up) < _LYING:
            shown = self.of(animated)[:3]
            level = (shown * body[:3]).sum() - (shown @ up) @ (body[:3] @ up)
            turn = up * np.arctan2(np.cross(shown, body[:3]).sum(axis=0) @ up, level)
        wanted = body[3] + up * (animated[3] @ up + self._drop - body[3] @ up)
        axes = self.transform[:3] @ axes_of_turns(turn)
        self.transform = np.vstack([axes, place + share * (wanted - place) - animated[3] @ axes])


class Mixer:
    """Mixes joint by joint, so that no bone changes its length."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.turns: Array | None = None

    def mix(self, body: Array, animated: Array, blend: float) -> Array:
        start, end = self._shape.split(body), self._shape.split(animated)
        turns = turns_between(start.frames, end.frames)
        if self.turns is not None:  # Near half a turn, the shortest way can change sides.
            other_way = turns - 2.0 * np.pi * unit_rows(turns)
            is_nearer = np.linalg.norm([other_way, turns] - self.turns, axis=2).argmin(axis=0) == 0
            turns[is_nearer] = other_way[is_nearer]
        self.turns = turns
        return self._shape.joined(mixed(start, end, np.full(len(body), blend), turns))


def hips_of(transforms: Array, shape: Shape) -> Array:
    return rigid(transforms[shape.hips, None])[0]
