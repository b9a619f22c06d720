"""The scene's gravity, as the solvers see it from frame to frame."""

import numpy as np

from ..model.scene import Scene
from ..model.source import Span


class Gravity:
    """Each vector is (3,), in m/s². Gravity holds through a frame, and changes between frames.

    now: in the current frame. It changes in place, so a solver may keep the array.
    first: on the first frame and in the pre-roll. Rest states are found under it.
    strongest: the longest of all, for what is sized once, such as a stiffness or a damping.
    has_changed: whether `now` differs from that of the last frame, so that sleepers must wake.
    """

    def __init__(self, scene: Scene) -> None:
        self._changing = scene.changing_gravity
        self.first = np.array(scene.gravity, np.float64)
        self.now, self.has_changed = self.first.copy(), False
        self.strongest = scene.strongest_gravity()
        self.is_constant = self._changing is None

    def move(self, span: Span) -> None:
        """It depends only on the time, so it needs no snapshot. A loop's laps repeat the rows."""
        if (rows := self._changing) is not None and span.time >= 0.0:
            frame = span.frame
            self.now[:] = rows[frame % len(rows)]
            before = rows[(frame - 1) % len(rows)] if frame else self.first
            self.has_changed = bool((self.now != before).any())
