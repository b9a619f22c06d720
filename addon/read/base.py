"""The interface of readers, each of which turns one Blender object into the core's arrays.

A reader is called in three phases: `watch`, then `describe` once, and `sample` on every frame.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from ...core.arrays import Array
from ...core.model.scene import Body
from ...core.steps import Steps
from ...core.world.kinds import KINDS, SOLIDS_ORDER
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from .context import BakeContext

Described = TypeVar("Described", covariant=True)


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


class BodyReader(Reader[Body]):
    """Reads an object that is simulated, as opposed to a collider or a force field."""

    kind: ClassVar[str]

    feels_fields = False  # Force fields act on it.
    # Outside the bake's range, its motion fades into the animation. Otherwise the bake holds its
    # first and last frame.
    fades = False
    # Readers of one kind run in order of depth, and each sees the results of those with a lower
    # one.
    depth = 0
    is_coupled = False  # It runs in the same stage as the solids, and pushes them.

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> Sequence["BodyReader"]:
        """The readers for all the objects of this kind. One reader may take several objects."""
        return [cls(obj, context) for obj in objects]

    @classmethod
    def couple(cls, bodies: Sequence["BodyReader"]) -> None:
        """Set `is_coupled` on the readers of this class, once all the bake's readers exist."""

    @staticmethod
    def idle_reason(obj: Object) -> tuple[str, str] | None:
        """If the object has nothing to simulate, the cause and the remedy."""
        return None

    @property
    def objects(self) -> Sequence[Object]:
        """The objects that this reader bakes."""
        return [self.obj]

    def holds(self, is_before: bool) -> bool:
        """Whether the bake shows its first frame before its range, or else its last after it."""
        return not self.fades

    def order(self) -> int:
        """Its place among the stages. Lower numbers are simulated first."""
        return SOLIDS_ORDER if self.is_coupled else KINDS[self.kind].order

    def solver_class(self) -> type:
        return KINDS[self.kind].solver_class()

    def replaces_collider(self, obj: Object) -> bool:
        """Whether its stage should leave out that collider, because it belongs to this body."""
        return False

    def solver_bytes(self) -> int:
        """The peak memory of its solver, or 0 if that is small beside the result."""
        return 0

    def colliders(self) -> list[Object]:
        return []
