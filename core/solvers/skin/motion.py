"""What passes down a stack of layers, and what every layer does with it."""

from dataclasses import dataclass
from typing import Protocol

from ...arrays import Array, Floats, PointCurves, Points, Points32


@dataclass
class Motion:
    """The skin over one frame, as the layers so far leave it. At a launch it stands still."""

    curves: PointCurves
    offsets: Points32  # From the animation, at the end of the curves.
    skinned: Points  # There, with only the Skinning layers.
    time: float
    duration: float  # 0 at a launch.

    @property
    def points(self) -> Points:
        return self.curves[3]

    @property
    def share(self) -> float:
        """How far along the colliders' curves `points` are."""
        return float(self.duration > 0.0)


class Effect(Protocol):
    state: dict[str, Array]  # All that the next step depends on.

    def step(self, motion: Motion, strengths: Floats) -> None:
        """Add to the motion. strengths: at the start and at the end of the frame."""
