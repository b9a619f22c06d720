"""What passes down a stack of layers, and what every layer does with it."""

from dataclasses import dataclass
from typing import Protocol

from ...arrays import Array, Floats, PointCurves, Points


@dataclass
class Motion:
    """The skin over one frame, as the layers so far leave it. At a launch it stands still."""

    curves: PointCurves  # They end at `points` once an `Easing` has caught up with the layers.
    points: Points
    skinned: Points  # The same, with only the Skinning layers.
    time: float
    duration: float  # 0 at a launch.

    @property
    def share(self) -> float:
        """How far along the colliders' curves `points` are."""
        return float(self.duration > 0.0)


class Effect(Protocol):
    has_inertia: bool  # So it reads the curves, and must run even while it is not shown.
    cost: float  # About the milliseconds for a frame of 15,000 nodes.
    state: dict[str, Array]  # All that the next step depends on.

    def step(self, motion: Motion, strengths: Floats) -> None:
        """Change the motion. strengths: at the start and at the end of the frame."""
