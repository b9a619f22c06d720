"""Long work as a generator, which can be watched and cancelled."""

from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")
Steps = Generator[float, None, Result]  # They yield the share that is done.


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
