"""What is wrong with a scene, with enough beside the text to point at it and to mend it."""

from typing import Any, NamedTuple, Self

from ..core.arrays import Points
from ..core.errors import BakeError


class Mend(NamedTuple):
    """A value for one property of the culprit."""

    label: str
    path: str
    value: Any


class MendableError(BakeError):
    def __init__(self, culprit: str, cause: str, remedy: str, mend: Mend) -> None:
        super().__init__(culprit, cause, remedy)
        self.mend = mend


class Problem(str):
    """It is its own text, so that reports and terminals need know no more."""

    culprit = ""
    frame: int | None = None
    places: Points | None = None  # In the world, in Blender units.
    mend: Mend | None = None
    is_refusal = False

    @classmethod
    def about(cls, culprit: str, text: str) -> Self:
        problem = cls(f'"{culprit}": {text}.')
        problem.culprit = culprit
        return problem

    @classmethod
    def of(cls, error: BakeError) -> Self:
        problem = cls(error)
        problem.culprit, problem.is_refusal = error.culprit, True
        problem.mend = error.mend if isinstance(error, MendableError) else None
        return problem


latest: list[Problem] = []  # Those of the last check, bake or preview.


def publish(texts: list[str]) -> None:
    latest[:] = dict.fromkeys(each for each in texts if isinstance(each, Problem))
