"""The interface of a solver, and the context that it is given."""

import math
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from ..collision.surfaces import MovingColliders
from ..model.scene import Scene, Stage
from ..model.source import Span
from ..model.tracks import Note, Track
from ..settings.timing import EFFORT
from .force_fields import MovingFields

Shared = TypeVar("Shared", bound="Stepper")


class StepContext:
    """What the solvers of one stage have in common. It is moved once a frame, before they step.

    gravity: in m/s².
    travel: the velocity of the whole scene through the air, in m/s.
    effort: the factor by which the quality setting multiplies each solver's step rate.
    notes: warnings for the artist, to which any solver may add.
    steppers: the systems that `shared` has made, in the order in which they step.
    """

    def __init__(self, scene: Scene, stage: Stage) -> None:
        self.gravity, self.travel = scene.gravity, scene.travel
        self.effort = EFFORT[scene.quality]
        self.colliders = MovingColliders(stage.colliders)
        self.fields = MovingFields(stage.fields)
        self.stage = stage
        self.notes: list[Note] = []
        self.steppers: dict[Any, Stepper] = {}

    def shared(self, make: Callable[["StepContext"], Shared]) -> Shared:
        """The stage's one stepper from `make`, for bodies that must advance together.

        The first call creates it. It steps after the bodies' own solvers, which report its results.
        """
        if make not in self.steppers:
            self.steppers[make] = make(self)
        return cast(Shared, self.steppers[make])

    @property
    def has_solids(self) -> bool:
        """Whether the stage has simulated solids, which other solvers can push."""
        return any(body.solid_names() for body in self.stage.bodies)

    def move(self, span: Span) -> None:
        """Load one frame's motion of the colliders and the force fields."""
        self.colliders.move(span)
        self.fields.move(span)


class Stepper(Protocol):
    """Something that owns simulation state, and advances it a frame at a time."""

    def launch(self, span: Span) -> None:
        """Take the pose at the start of the span, and add the animation's velocity there."""

    def step(self, span: Span) -> None:
        """Advance to the end of the span."""

    def snapshot(self) -> Any:
        """A copy of all that the next `step` depends on, of types that `storage` can write."""

    def restore(self, state: Any) -> None:
        """Return to a snapshot, which may come from another process. `launch` is called first."""


class Solver(Stepper, Protocol):
    """The stepper of one body. Its constructor takes the `Body` and the `StepContext`."""

    def track(self) -> Track:
        """The result for the frame that the solver has reached."""


class SystemMember:
    """The base of a solver that leaves its steps, and its state, to a shared stepper."""

    def launch(self, span: Span) -> None:
        pass

    def step(self, span: Span) -> None:
        pass

    def snapshot(self) -> None:
        pass

    def restore(self, state: None) -> None:
        pass


def next_step_end(start: float, goal: float, steps: float, slack: float = 1e-6) -> float:
    """Where the next step ends, as a fraction of the frame, if equal steps lead to the goal.

    steps: the time to the goal, divided by the longest step that is now allowed. It is rounded up,
        unless it exceeds a whole number by less than `slack`.
    """
    count = math.ceil(steps - slack)
    return start + (goal - start) / count if count > 1 else goal
