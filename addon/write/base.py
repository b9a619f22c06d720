"""What every writer does. There is one for each type of track."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..evaluator import Evaluator
from ..read.shot import Shot
from ..transaction import Transaction


class Writer(ABC):
    """Frames are counted from 0."""

    @abstractmethod
    def __init__(self, reader: Any, shot: Shot) -> None:
        """Refuse what could not be written. Nothing changes yet."""

    @abstractmethod
    def peak_bytes(self) -> int: ...

    def begin(self, transaction: Transaction) -> None:  # noqa: B027
        """Before the first frame."""

    @abstractmethod
    def add(self, track: Any) -> None:
        """Take the next frame."""

    def showing(self, frame: int, track: Any) -> AbstractContextManager[None]:
        """Put one frame into the scene for a moment, for a later stage to read."""
        return nullcontext()

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Look at the scene once more, with earlier stages written.

        Yields each frame that it wants evaluated before it goes on.
        """
        return iter(())

    @abstractmethod
    def write(self, transaction: Transaction) -> Iterator[float]:
        """Put the bake into the scene. Yields the share that is done."""
