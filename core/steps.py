"""Long work as a generator, which can be watched and cancelled."""

from collections.abc import Generator
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
Steps = Generator[float, None, Result]  # They yield the share that is done.


class Progress(NamedTuple):
    task: str
    share: float
    seconds_left: float | None

    def __str__(self) -> str:
        if self.seconds_left is None:
            return f"{self.task} {self.share:.0%}"
        minutes, seconds = divmod(round(self.seconds_left), 60)
        return f"{self.task} {self.share:.0%}, {minutes}:{seconds:02} left"


def finished(steps: Steps[Result]) -> Result:
    """The result, without pausing."""
    try:
        while True:
            next(steps)
    except StopIteration as done:
        return done.value


def within(low: float, high: float, steps: Steps[Result]) -> Steps[Result]:
    """As a part of some larger work."""
    try:
        while True:
            yield low + (high - low) * next(steps)
    except StopIteration as done:
        return done.value
