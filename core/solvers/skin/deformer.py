"""The interface of a skin layer, and the data that passes from one layer to the next."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

from ...arrays import Array, Floats, PointCurves, Points


@dataclass
class SkinMotion:
    """The skin over one frame, as the layers so far have left it, in world space and in metres."""

    curves: PointCurves  # (4, n, 3). They end at `points` only after a `CurveUpdate` has run.
    points: Points  # (n, 3), at the end of the frame.
    skinned: Points  # What `points` would be with only the Skinning layers.
    time: float  # At the start of the frame, in seconds.
    dt: float  # The frame's duration in seconds. It is 0 at the launch, when the skin stands still.

    @property
    def frame_fraction(self) -> float:
        """Where on their own curves the colliders match `points`: 1, or 0 at the launch."""
        return float(self.dt > 0.0)


class Deformer(Protocol):
    """One layer of the stack."""

    has_inertia: bool  # Such a layer reads the curves, and must run even at a strength of 0.
    cost: float  # Roughly the milliseconds that it takes for one frame of 15,000 nodes.
    state: dict[str, Any]  # Everything that the next step depends on.

    def step(self, motion: SkinMotion, strengths: Floats) -> None:
        """Deform `motion` in place. `strengths` is (2,), at the frame's start and end."""

    def take_over(self, old: Self) -> None:
        """Go on from the state of a layer that had other settings or weights."""

    def carry(self, motion: Array) -> None:
        """Move its state by a (4, 3) transform, at a cut."""
