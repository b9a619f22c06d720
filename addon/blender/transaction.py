"""Changing the scene so that a bake happens entirely, or not at all."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

from .curves import discarding_together
from .types import Struct


class Transaction:
    """A context manager that undoes its steps, last first, unless `commit` was reached."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self._names: list[tuple[Struct, str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with discarding_together():
            self._undo.close()

    def on_failure(self, undo: Callable[..., Any], *arguments: Any) -> None:
        self._undo.callback(undo, *arguments)

    def name(self, made: Struct, name: str) -> None:
        """Give something its name at the end, when the last bake no longer holds that name."""
        self._names.append((made, name))

    def pass_name(self, made: Struct, other: Struct) -> None:
        """Give the name that was meant for one thing to another."""
        self._names = [(other if each == made else each, name) for each, name in self._names]

    def commit(self, remove_previous: Callable[[], None]) -> None:
        self._undo.pop_all()
        remove_previous()
        self._undo.pop_all()
        for made, name in self._names:
            with suppress(ReferenceError):  # The artist's own version of it has remained.
                if made.name != name:
                    made.name = name
