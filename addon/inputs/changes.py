"""What Blender says has been edited, so that costly facts need not be found again."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..bpy_types import ID, Struct

Fact = TypeVar("Fact")

count = 0  # It rises with every edit.
_facts: dict[int, dict[str, Any]] = {}


def remembered(owner: ID, name: str, find: Callable[[], Fact]) -> Fact:
    """Until Blender reports an edit to the owner. It reports none of what is hidden."""
    facts = _facts.setdefault(owner.session_uid, {})
    if name not in facts:
        facts[name] = find()
    return facts[name]


def forget_edited(graph: Struct) -> None:
    for update in graph.updates if _facts else ():
        _facts.pop(update.id.original.session_uid, None)


def note_edit(graph: Struct | None = None) -> None:
    """Without a dependency graph, anything may have changed."""
    global count
    count += 1
    if graph is None:
        _facts.clear()
    else:
        forget_edited(graph)
