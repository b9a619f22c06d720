"""Unique names, for the collections in which Blender does not make them unique itself."""

from collections.abc import Container
from itertools import count


def unused_name(stem: str, taken: Container[str]) -> str:
    """The first of "stem", "stem.001", "stem.002" and so on that is not taken."""
    names = (f"{stem}.{number:03}" if number else stem for number in count())
    return next(name for name in names if name not in taken)
