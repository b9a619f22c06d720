"""Warnings and errors about a scene, with what a panel needs to locate and fix each one."""

from typing import Any, NamedTuple, Self

from ..core.arrays import Points
from ..core.errors import BakeError


class Fix(NamedTuple):
    """A one-click fix: set the property at `path`, on the object at fault, to `value`."""

    label: str
    path: str
    value: Any


class FixableError(BakeError):
    """A refusal to bake that comes with a one-click fix."""

    def __init__(self, culprit: str, cause: str, remedy: str, fix: Fix) -> None:
        super().__init__(culprit, cause, remedy)
        self.fix = fix


class Problem(str):
    """A message with its details. It is a string, so reports and terminals can just print it."""

    culprit = ""  # The name of the object at fault.
    frame: int | None = None
    places: Points | None = None  # Where it happened, in world space and Blender units.
    fix: Fix | None = None
    is_refusal = False  # It stops the bake. Otherwise it is a warning.

    @classmethod
    def about(cls, culprit: str, text: str) -> Self:
        problem = cls(f'"{culprit}": {text}.')
        problem.culprit = culprit
        return problem

    @classmethod
    def of(cls, error: BakeError) -> Self:
        problem = cls(error)
        problem.culprit, problem.is_refusal = error.culprit, True
        problem.fix = error.fix if isinstance(error, FixableError) else None
        return problem


latest: list[Problem] = []  # The problems of the last check, bake or preview, for the panels.


def publish(texts: list[str]) -> None:
    """Replace `latest` by the problems among these messages, each once."""
    latest[:] = dict.fromkeys(each for each in texts if isinstance(each, Problem))
