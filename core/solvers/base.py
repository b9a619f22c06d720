"""The interfaces of a solver and of a system, and the context that they are given."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from ..arrays import Array, Block, Flags, Floats, Indices, Transforms
from ..collision.colliders import MovingColliders
from ..collision.shapes import (
    NO_FRICTION,
    NO_PIVOTS,
    Cloud,
    Impulses,
    Nodes,
    Others,
    PivotFriction,
    Pivots,
    Shape,
    Shapes,
)
from ..jit import jitable
from ..model.scene import Explosion, Scene, Stage
from ..model.source import TRAVEL, Sample, Span, are_equal, keyed_in
from ..model.tracks import Note, Track
from ..settings.timing import EFFORT
from .force_fields import MovingFields
from .gravity import Gravity

Shared = TypeVar("Shared", bound="System")
# A blow can send a body off at up to twice the speed of what hit it.
_MAX_SPEED_GAIN = 2.0


class Rig(Protocol):
    """Simulated bones, to which a body of a later system can be skinned."""

    def bones(self, fraction: float) -> Transforms:
        """Their world transforms at the fraction of the frame that their system has reached."""

    def shapes_of_bones(self) -> Array:
        """For each bone, the one that carries it among the shapes with the rig's name."""


class StepContext:
    """What the solvers of one stage have in common. It is moved once a frame, before they step.

    travel: the velocity of the whole scene through the air, in m/s.
    effort: the factor by which the quality setting multiplies each solver's step rate.
    notes: warnings for the artist, to which any solver may add.
    systems: those that `shared` has made, in the world's order.
    rigs: by the names of their bodies.
    """

    def __init__(self, scene: Scene, stage: Stage) -> None:
        self.gravity, self.travel = Gravity(scene), scene.travel
        self._first_travel = scene.travel
        self._keyed: Sample | None = {}  # What the solvers were last tuned to, if that is known.
        self.effort = EFFORT[scene.quality]
        self.colliders = MovingColliders(stage.colliders)
        self.fields = MovingFields(stage.fields)
        self.stage = stage
        self.notes: list[Note] = []
        self.systems: dict[Any, System] = {}
        self.rigs: dict[str, Rig] = {}

    def shared(self, make: Callable[["StepContext"], Shared]) -> Shared:
        """The stage's one system from `make`, for bodies that must advance together.

        The first call creates it. It steps after the bodies' own solvers, which report its results.
        """
        if make not in self.systems:
            self.systems[make] = make(self)
        return cast(Shared, self.systems[make])

    def move(self, span: Span) -> None:
        """Load one frame's motion of the colliders and the force fields, and its gravity."""
        self.span = span
        self.colliders.move(span)
        self.fields.move(span)
        self.gravity.move(span)
        x, y, z = map(float, span.start.get(TRAVEL, self._first_travel))
        self.travel = x, y, z

    def has_new_settings(self) -> bool:
        """Whether keys or painted weights have changed since this was last asked."""
        before, self._keyed = self._keyed, keyed_in(self.span.start)
        return before is None or not are_equal(before, self._keyed)

    def forget_settings(self) -> None:
        """Call this after a restore, since the snapshot may have been taken with other settings."""
        self._keyed = None

    def explosions_for(self, name: str) -> list[Explosion]:
        """Those that throw a body at the start of this frame."""
        due = (each for each in self.stage.explosions if each.frame == self.span.frame >= 0)
        return [each for each in due if name not in each.spares]

    def moving_colliders(self) -> tuple[Array, Floats]:
        """The (n, 2, 3) AABBs that they sweep in this frame, and their speeds in m/s."""
        speeds = self.colliders.surfaces.parts["speed"] / self.span.duration
        return self.colliders.swept_aabbs()[speeds > 0.0], speeds[speeds > 0.0]

    def max_travel(self, speeds: Floats) -> Floats:
        """How far things can get in this frame, if whatever may hit them has these speeds."""
        duration = self.span.duration
        return _MAX_SPEED_GAIN * speeds * duration + math.hypot(*self.gravity.now) * duration**2


class Member(NamedTuple):
    """A part of a system that belongs to one island (world/islands.py)."""

    name: str  # Members of one name are in one island.
    meets: frozenset[str] | None = frozenset()  # The names of what it meets, or None for all.
    ties: Collection[str] = ()  # The names of further members that are in its island.


class Sweeps(NamedTuple):
    """Where each member is at the start of a frame, and what is then known of its speed."""

    aabbs: Block  # (members, 2, 3)
    speeds: Floats


class Stateful(Protocol):
    def snapshot(self) -> Any:
        """A copy of all that the next frame depends on, of types that `storage` can write."""

    def restore(self, state: Any) -> None:
        """Return to a snapshot, which may come from another process. `launch` is called first."""


class System(ABC):
    """Bodies that one method advances together, as the world sees them (world/coupling.py).

    A system knows the others only by their shapes. Times are fractions of the frame.
    """

    context: StepContext
    # The world sets these, for each member. The second may be called only in `watch`.
    islands: Indices
    swept: Callable[[], Array]  # (members, 2, 3): an AABB that holds it throughout the frame.
    is_active: Flags  # Whether it takes part in this call of `max_step`, `advance` or `apply`.

    # What it shows to the others.

    @cached_property
    def shapes(self) -> Shapes:
        """It is first read after the launch."""
        return Shapes([])

    def nodes(self) -> Nodes:
        """The present state of its shapes."""
        raise NotImplementedError("it has no shapes")

    def pivots(self) -> tuple[Pivots, PivotFriction]:
        """Where its shapes are joined, or touch. A host that knows this feels their whole mass."""
        return NO_PIVOTS, NO_FRICTION

    def cuts(self) -> Flags:
        """See `Others.is_cut`."""
        return np.zeros(len(self.shapes.owners), bool)

    def apply(self, impulses: Impulses) -> None:
        """Take what another system has given to its nodes."""
        raise NotImplementedError("it has no shapes")

    def set_ballast(self, masses: Floats) -> None:
        """Take the sum of the hosts' `Impulses.ballast`."""
        raise NotImplementedError("it has no lines or sheets")

    # A system of particles has no shapes, since their number changes. It shows a cloud instead.
    cloud_name = ""

    def cloud(self) -> Cloud:
        raise NotImplementedError("it has no particles")

    def members(self) -> list[Member]:
        """It is called once, after the launch. Its shapes come first, in their order."""
        return [Member(each.name, each.meets) for each in self.shapes.all]

    def sweeps(self) -> Sweeps:
        """It is called after `begin_frame`."""
        shapes, (positions, velocities, _, _) = self.shapes, self.nodes()
        return Sweeps(shapes.aabbs(positions, 0.0), shapes.max_speeds(velocities))

    # What it sees of the others.

    reads_pivots = False
    is_in_all_islands = False  # It meets shapes without joining them, as it feels none of them.

    def meets(self, shape: Shape) -> bool:
        """Whether it resolves its contact with a shape of another system."""
        return False

    def mixes_with(self, other: "System") -> bool:
        """Whether it resolves its contact with the cloud of an earlier system."""
        return False

    def connect(self, others: Others) -> None:  # noqa: B027
        """Called once, after all systems have been launched, and before any `restore`."""

    def watch(self, others: Others) -> None:  # noqa: B027
        """Called after `begin_frame`, when the islands and the near shapes are known."""

    # Time.

    @abstractmethod
    def launch(self, span: Span, others: Others) -> None:
        """Take the pose at the start of the span, and add the animation's velocity there.

        After a pre-roll this is called a second time, and then only adds the velocities.
        """

    def tune(self, sample: Sample) -> None:  # noqa: B027
        """See `Solver.tune`. It also updates its shapes."""

    def follow_shapes(self) -> None:  # noqa: B027
        """Called when all systems have been tuned, to take in what is new in the others' shapes."""

    @abstractmethod
    def begin_frame(self, span: Span) -> None:
        """Read the animation, and apply what happens at the start of the frame."""

    def max_step(self) -> Floats | float:
        """The longest that the next `advance` may be, in seconds, for all members or for each."""
        return math.inf

    @abstractmethod
    def advance(self, start: float, end: float) -> Impulses | None:
        """Step the active members against the others' shapes, and return what those were given."""

    def end_frame(self) -> None:  # noqa: B027
        """Make the frame's result."""

    @abstractmethod
    def snapshot(self) -> Any: ...

    @abstractmethod
    def restore(self, state: Any) -> None: ...


class Solver(Stateful, Protocol):
    """What moves one body. Its constructor takes the `Body` and the `StepContext`."""

    def launch(self, span: Span) -> None:
        """Take the pose at the start of the span, and add the animation's velocity there."""

    def tune(self, sample: Sample) -> None:
        """Take the settings of a frame, before its step. If they are the same, nothing may change.

        It is called when any key of the stage has changed, and after a restore.
        """

    def step(self, span: Span) -> None:
        """Advance to the end of the span."""

    def track(self) -> Track:
        """The result for the frame that the solver has reached."""


class SystemMember:
    """The base of a solver that leaves its steps, and its state, to a `System`."""

    def launch(self, span: Span) -> None:
        pass

    def tune(self, sample: Sample) -> None:
        pass

    def step(self, span: Span) -> None:
        pass

    def snapshot(self) -> None:
        pass

    def restore(self, state: None) -> None:
        pass


@jitable
def next_step_end(start: float, goal: float, steps: float, slack: float = 1e-6) -> float:
    """Where the next step ends, as a fraction of the frame, if equal steps lead to the goal.

    steps: the time to the goal, divided by the longest step that is now allowed. It is rounded up,
        unless it exceeds a whole number by less than `slack`.
    """
    count = math.ceil(steps - slack)
    return start + (goal - start) / count if count > 1 else goal
