"""The interfaces of writers, which store a track as a bake, and of displays, which preview one."""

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

_MAX_COORDINATE = 1e38  # A little under the largest 32-bit float.


class Writer(ABC):
    """Stores one body's track in the scene. Frames are counted from 0.

    The order of calls is `begin`, `add` for each frame, `replay`, and `write`.
    """

    @abstractmethod
    def __init__(self, reader: Any, context: BakeContext) -> None:
        """Raise a BakeError for what could not be written, and change nothing yet."""

    @abstractmethod
    def peak_bytes(self) -> int: ...

    def begin(self, transaction: Transaction) -> None:  # noqa: B027
        """Prepare for the first frame."""

    @abstractmethod
    def add(self, track: Any) -> None:
        """Take the result of the next frame."""

    def posings(self, frame: int, track: Any) -> list[Posing]:
        """The poses that show one frame in the scene, to a later stage or in the preview."""
        return []

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Read the scene a second time, now that earlier stages are written.

        Yields each frame that must be evaluated before it goes on.
        """
        return iter(())

    @abstractmethod
    def write(self, transaction: Transaction) -> Iterator[float]:
        """Put the bake into the scene. Yields the fraction done."""


class Display(ABC):
    """Shows a result in the preview, where a writer's posings cannot."""

    needs_evaluator = False  # The evaluator must be on the frame that is shown.

    @abstractmethod
    def show(self, tracks: Sequence[Any], index: int) -> None:
        """Show frame `index`. `tracks` has the body's track for each frame that is ready."""

    @abstractmethod
    def hide(self) -> None: ...


def check_finite(values: Array, obj: Object, context: BakeContext, index: int) -> None:
    """Raise a BakeError unless the values are finite as the 32-bit floats that Blender stores."""
    if not abs(values).max(initial=0.0) < _MAX_COORDINATE:
        cause = f"its simulation ran away on frame {context.scene_frame(context.frames[index])}"
        raise BakeError(obj.name, cause, "Bring its settings nearer to their defaults")
