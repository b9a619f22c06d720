"""What every solver is given, and what it must do."""

from typing import Protocol

from ..arrays import Array
from ..collision.surfaces import MovingColliders
from ..scene import Scene, Stage
from ..settings.timing import EFFORT
from ..source import Span
from ..tracks import Track
from .fields import MovingFields


class Surroundings:
    """What the bodies of a stage share. It moves once a frame, before any of them."""

    def __init__(self, scene: Scene, stage: Stage) -> None:
        self.gravity = scene.gravity
        self.effort = EFFORT[scene.quality]
        self.colliders = MovingColliders(stage.colliders)
        self.fields = MovingFields(stage.fields)

    def move(self, span: Span) -> None:
        self.colliders.move(span)
        self.fields.move(span)


class Solver(Protocol):
    """Built from a `Body` and its `Surroundings`. It owns its state."""

    def launch(self, span: Span) -> None:
        """Stand at the start of the span, and add the animation's velocity there."""

    def step(self, span: Span) -> None:
        """Advance to the end of the span."""

    def track(self) -> Track:
        """The result for the frame that the solver stands on."""

    def snapshot(self) -> Array:
        """A copy of all that the next `step` depends on."""

    def restore(self, state: Array) -> None:
        """Go back to a snapshot."""
