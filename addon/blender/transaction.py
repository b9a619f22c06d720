"""Changing the scene so that a bake happens entirely or not at all.

Blender's own undo cannot roll back a part of an operator, and may be switched off. So each change
registers the call that reverses it.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

from .curves import discarding_together
from .types import Struct


class Transaction:
    """A context manager that reverses its changes, last first, unless `commit` was reached."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self._names: list[tuple[Struct, str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with discarding_together():
            self._undo.close()

    def on_failure(self, undo: Callable[..., Any], *arguments: Any) -> None:
        """Call `undo(*arguments)` if the transaction ends without a commit."""
        self._undo.callback(undo, *arguments)

    def name(self, made: Struct, name: str) -> None:
        """Rename something at the commit, when the previous bake no longer has that name."""
        self._names.append((made, name))

    def pass_name(self, made: Struct, other: Struct) -> None:
        """Give the name that was meant for `made` to `other` instead."""
        self._names = [(other if each == made else each, name) for each, name in self._names]

    def commit(self, remove_previous: Callable[[], None]) -> None:
        """Keep the changes, remove the previous bake, and then apply the names."""
        self._undo.pop_all()
        remove_previous()  # What this registers is dropped too.
        self._undo.pop_all()
        for made, name in self._names:
            # It was deleted in favour of the artist's version.
            with suppress(ReferenceError):
                if made.name != name:
                    made.name = name
