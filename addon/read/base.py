"""The interface of readers, each of which turns one Blender object into the core's arrays.

A reader is called in three phases: `watch`, then `describe` once, and `sample` on every frame.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from ...core.arrays import Array
from ...core.model.scene import Body, Collider, TrackCollider
from ...core.model.source import Sample
from ...core.model.tracks import Tracks
from ...core.steps import Steps
from ...core.world.kinds import KINDS
from ..blender.evaluator import Evaluator
from ..blender.transaction import Transaction
from ..blender.types import Object
from .candidates import Candidates
from .context import BakeContext
from .dependence import Node

Described = TypeVar("Described", covariant=True)


class Moment(NamedTuple):
    """One frame of a simulation, as a body's reader needs it for a start state."""

    track: Any
    tracks: Tracks  # Those of all bodies.
    sample: Sample
    first: Sample  # That of the first frame.


class Reader(ABC, Generic[Described]):
    """Reads one object. The constructor changes nothing, but refuses a bad set-up."""

    def __init__(self, obj: Object, context: BakeContext) -> None:
        self.obj = obj
        self.name: str = obj.name_full
        self.context = context

    @abstractmethod
    def watch(self, evaluator: Evaluator) -> None:
        """Tell the evaluator what this reader needs evaluated."""

    @abstractmethod
    def describe(self, evaluator: Evaluator) -> Steps[Described]:
        """Read what stays the same on all frames. The evaluator is on the first frame."""

    @abstractmethod
    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        """Read the animated arrays, by their names. The evaluator is on this frame."""

    def follow(self, earlier: Tracks, index: int) -> dict[str, Array]:
        """Further arrays, from the earlier stages' results on a frame, counted from 0."""
        return {}


class BodyReader(Reader[Body]):
    """Reads an object that is simulated, as opposed to a collider or a force field."""

    kind: ClassVar[str]

    feels_fields = False  # Force fields act on it.
    # Outside the bake's range, its motion fades into the animation. Otherwise the bake holds its
    # first and last frame.
    fades = False
    # Readers of one order run by rising depth, and each sees the results of those before it.
    depth = 0
    # The objects with shapes in its stage, and in earlier ones. They are set with the stages.
    beside: frozenset[Object] = frozenset()
    before: frozenset[Object] = frozenset()
    earlier: Sequence["BodyReader"] = ()  # The bodies of earlier stages.
    joined: frozenset[Object] = frozenset()  # Those that a joint keeps from colliding with it.

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> Sequence["BodyReader"]:
        """The readers for all the objects of this kind. One reader may take several objects."""
        return [cls(obj, context) for obj in objects]

    @staticmethod
    def idle_reason(obj: Object) -> tuple[str, str] | None:
        """If the object has nothing to simulate, the cause and the remedy."""
        return None

    @property
    def objects(self) -> Sequence[Object]:
        """The objects that this reader bakes."""
        return [self.obj]

    def members(self) -> Iterable[Object]:
        """The objects that it puts into the world, whether it bakes them or not."""
        return self.objects

    def holds(self, is_before: bool) -> bool:
        """Whether the bake shows its first frame before its range, or else its last after it."""
        return not self.fades

    def order(self) -> int:
        """Its place among the stages. Lower numbers are simulated first."""
        return KINDS[self.kind].order

    def solver_class(self) -> type:
        return KINDS[self.kind].solver_class()

    def finish_bake(self, transaction: Transaction) -> None:
        """Add what else its bake needs, once all tracks are written."""

    def start_states(self, body: Any, moment: Moment) -> Mapping[Object, Array]:
        """For each of its objects that can keep one (start_state.py). body: its own description."""
        return {}

    def solver_bytes(self) -> int:
        """The peak memory of its solver, or 0 if that is small beside the result."""
        return 0

    # What it meets.

    @cached_property
    def candidates(self) -> Candidates:
        return self.context.candidates_in(obj.physbake.colliders for obj in self.objects)

    def lists(self, obj: Object) -> bool:
        return obj in self.candidates.objects

    def feels(self, kind: str) -> bool:
        """Whether it collides with the bodies of a kind, when they are in its stage."""
        return kind in KINDS[self.kind].meets

    def partners(self, kinds: Iterable[str]) -> list[Object]:
        """The candidates that have one of some kinds that it feels."""
        return [obj for kind in kinds if self.feels(kind) for obj in self.candidates.of_kind(kind)]

    def own_colliders(self) -> list[Object]:
        """The colliders that it meets in any stage."""
        return []

    def bound_colliders(self) -> list[Object]:
        """Those among them to whose vertices it is bound. Their topology must not change."""
        return []

    def colliders(self) -> list[Object]:
        """Its own colliders, and the bodies of earlier stages that it meets as colliders."""
        return self.own_colliders()

    def pile_reader(self, objects: Sequence[Object]) -> Reader[Collider]:
        """Some of its solids, as one collider for a later stage."""
        raise NotImplementedError(f"{self.kind} has no solids")

    def is_plain_mesh(self, obj: Object) -> bool:
        """Whether one of its objects shows its result, and all of it, as its own mesh."""
        return obj.type == "MESH"

    def track_collider(self) -> TrackCollider:
        """Its result as a collider, for a kind that has no fixed mesh. It follows `describe`."""
        raise NotImplementedError(f"{self.kind} has a mesh, or pushes nothing")

    def meets(self) -> frozenset[str]:
        """The names of its colliders, and of the candidates that are baked in its stage."""
        beside = self.beside - self.joined if self.joined else self.beside
        return self.candidates.names(beside, tuple(self.colliders()))

    def explosions(self) -> list[Object]:
        return [obj for obj in self.partners(["EXPLOSION"]) if obj.type == "EMPTY"]

    # What moves it, and what it moves.

    def carriers(self) -> list[Node]:
        """The objects and bones whose animation it follows."""
        return list(self.objects)

    def anchors(self) -> list[Node]:
        """The objects and bones that it is tied to, and does not pull on."""
        return []

    def holders(self) -> list[Object]:
        """The simulated objects that it is tied to, and pulls on."""
        return []

    def choose_wearer(self, owners: Mapping[Object, "BodyReader"], is_tied: bool) -> None:
        """Before the stages are set: make a rig that carries it one of its holders, if it can be.

        owners: the body of each simulated object. is_tied: whether a joint or a rope holds it.
        """

    def is_worn(self) -> bool:
        """Whether the core skins it to a body of its own stage, whose bake it is stored over."""
        return False

    def wearing_bones(self) -> Mapping[Node, int]:
        """The bones to which the core can skin a mesh, with their indices in its track."""
        return {}

    def ties(self) -> Sequence[Any]:
        """The attachments that its own settings make, each as a `Tie` of joints.py."""
        return ()

    def leaders(self) -> list[Node]:
        """The objects and bones that its result moves."""
        return [self.obj]

    def shows(self, collider: Object) -> bool:
        """Whether its shapes have the form of a collider that it moves, and can be met instead."""
        return False

    def carries(self, collider: Object) -> bool:
        """Whether a collider that it moves is a part of it, and so is left out of its own stage."""
        return self.shows(collider)
