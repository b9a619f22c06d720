"""Tracking edits to the scene, and caching costly facts about IDs until the next edit.

Blender's handlers fire for the add-on's own changes just as for the artist's, so `quietly` marks
the former. The cache is cleared for a whole type of ID at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from .types import ID, Struct

Fact = TypeVar("Fact")

is_ours = False  # True while the add-on itself is changing the scene.
count = 0  # The number of edits so far. Compare two values to see whether there was one.
# The cache, by the type of ID, and then by the ID's `session_uid` and the fact's name.
_facts: dict[str, dict[tuple[int, str], Any]] = defaultdict(dict)


@contextmanager
def quietly() -> Iterator[None]:
    """Make the handlers and the preview ignore what happens in the scene during the block."""
    global is_ours
    was, is_ours = is_ours, True
    try:
        yield
    finally:
        is_ours = was


def remembered(owner: ID, name: str, find: Callable[[], Fact]) -> Fact:
    """The result of `find`, cached until Blender reports an edit to any ID of the owner's type.

    The owner must be visible, because Blender reports no edits to hidden data.
    """
    facts, key = _facts[owner.id_type], (owner.session_uid, name)
    if key not in facts:
        facts[key] = find()
    return facts[key]


def forget_edited(graph: Struct) -> None:
    """Drop the cached facts of each type of ID that the dependency graph has just updated.

    Do not call it right after a change of frame, when everything animated counts as updated.
    """
    for id_type, facts in _facts.items():
        if graph.id_type_updated(id_type):
            facts.clear()


def note_edit(graph: Struct | None = None) -> None:
    """Count an edit. Without a dependency graph, assume that anything may have changed."""
    global count
    count += 1
    if graph is None:
        _facts.clear()
    else:
        forget_edited(graph)
