"""What every writer does. And every display, which shows the same in the preview."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.arrays import Array
from ...core.errors import BakeError
from ..blender.evaluator import Evaluator
from ..blender.transaction import Transaction
from ..blender.types import Object
from ..read.context import BakeContext
from .posing import Posing

_MAX_COORDINATE = 1e38


class Writer(ABC):
    """Frames are counted from 0."""

    @abstractmethod
    def __init__(self, reader: Any, context: BakeContext) -> None:
        """Refuse what could not be written. Nothing changes yet."""

    @abstractmethod
    def peak_bytes(self) -> int: ...

    def begin(self, transaction: Transaction) -> None:  # noqa: B027
        """Before the first frame."""

    @abstractmethod
    def add(self, track: Any) -> None:
        """Take the next frame."""

    def posings(self, frame: int, track: Any) -> list[Posing]:
        """What shows one frame in the scene, to a later stage or in the preview."""
        return []

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Look at the scene once more, with earlier stages written.

        Yields each frame that it wants evaluated before it goes on.
        """
        return iter(())

    @abstractmethod
    def write(self, transaction: Transaction) -> Iterator[float]:
        """Put the bake into the scene. Yields the share that is done."""


class Display(ABC):
    """It shows a result in the preview, where a writer's poses cannot."""

    needs_evaluator = False  # The evaluator must stand on the frame that is shown.

    @abstractmethod
    def show(self, tracks: Sequence[Any], index: int) -> None:
        """tracks: its own, for all the frames that are ready."""

    @abstractmethod
    def hide(self) -> None: ...


def check_finite(values: Array, obj: Object, frame: int) -> None:
    """In single precision, as Blender will store them."""
    if not abs(values).max(initial=0.0) < _MAX_COORDINATE:
        cause = f"its simulation ran away on frame {frame}"
        raise BakeError(obj.name, cause, "Bring its settings nearer to their defaults")
