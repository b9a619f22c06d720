"""A scene's record of the input that each of its bakes was made from, to tell which are stale.

It is stored as JSON in the scene's tag: see docs/formats.md.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import bpy

from ..blender import tags
from ..blender.types import Object, Scene

_ROLE = "ledger"


class BodyRecord(NamedTuple):
    """What Update must know of one simulated body, to tell whether a change can reach it."""

    kind: str
    objects: list[str]
    stage: int
    is_tied: bool  # A joint, a pin or a rope's end holds it.
    extent: list[float]  # The low and high corner of its AABB over all frames, or [] if unknown.


class LedgerEntry(NamedTuple):
    """One press of Bake."""

    baked: list[str]  # The objects' names.
    showing: list[str]  # Those of them that have not been cleared or baked again since.
    seconds: float
    blender: list[int]  # Blender's version. Others have other properties, and so other checksums.
    sums: dict[str, dict[str, int]]  # By the name of each object that was read, then by aspect.
    bodies: dict[str, BodyRecord]  # By the body's name.
    history: str = ""  # The name under which the solvers' state is kept, to bake on from.


def entries_of(scene: Scene) -> list[LedgerEntry]:
    """The scene's entries. An unreadable ledger counts as empty, which only loses hints."""
    try:
        return [_checked(**each) for each in json.loads(tags.details_of(scene)["entries"])]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []


def _checked(
    baked: Any,
    showing: Any,
    seconds: Any,
    blender: Any,
    sums: Any,
    bodies: Any = None,
    history: Any = "",
) -> LedgerEntry:
    """An entry from JSON, with each field converted to its type so that bad data raises."""
    own = {str(name): dict(each) for name, each in sums.items() if name}
    records = {str(name): _checked_body(*each) for name, each in (bodies or {}).items()}
    baked, showing = list(map(str, baked)), list(map(str, showing))
    return LedgerEntry(baked, showing, float(seconds), list(blender), own, records, str(history))


def _checked_body(kind: Any, objects: Any, stage: Any, is_tied: Any, extent: Any) -> BodyRecord:
    corners = list(map(float, extent)) if len(extent) == 6 else []
    return BodyRecord(str(kind), list(map(str, objects)), int(stage), bool(is_tied), corners)


def latest_of(scene: Scene, objects: Iterable[Object]) -> LedgerEntry | None:
    """That of the latest bake which any of some objects show."""
    names = {obj.name_full for obj in objects}
    shown = (each for each in reversed(entries_of(scene)) if not names.isdisjoint(each.showing))
    return next(shown, None)


def record(scene: Scene, entry: LedgerEntry) -> None:
    """Add an entry for a new bake, and take its objects out of the earlier entries."""
    _write(scene, [*_without(scene, set(entry.showing)), entry])


def stamp(scene: Scene, text: str) -> None:
    """Store the command line's stamp for `--resume`. The next bake or Clear removes it."""
    if not scene.library:
        if not tags.has_role(scene, _ROLE):
            tags.tag(scene, _ROLE, entries="[]")
        tags.details_of(scene)["stamp"] = text


def stamp_of(scene: Scene) -> Any:
    return tags.details_of(scene).get("stamp") if tags.has_role(scene, _ROLE) else None


def shown_elsewhere(scene: Scene) -> dict[Object, Scene]:
    """The objects whose bakes another scene lists too, as a Linked Copy does, with that scene."""
    found: dict[Object, Scene] = {}
    for other in bpy.data.scenes:
        if other != scene and (names := {n for each in entries_of(other) for n in each.showing}):
            found |= {obj: other for obj in other.objects if obj.name_full in names}
    return found


def forget(objects: Iterable[Object], scenes: Iterable[Scene]) -> None:
    """Record in each scene that these objects no longer show their bakes."""
    if scenes := [scene for scene in scenes if tags.has_role(scene, _ROLE)]:
        names = {obj.name_full for obj in objects}
        for scene in scenes:
            _write(scene, _without(scene, names))


def _without(scene: Scene, names: set[str]) -> list[LedgerEntry]:
    """The entries, with these names and those of deleted objects no longer showing."""
    kept = {obj.name_full for obj in scene.objects} - names
    return [
        entry._replace(showing=[name for name in entry.showing if name in kept])
        for entry in entries_of(scene)
    ]


def _write(scene: Scene, entries: list[LedgerEntry]) -> None:
    if scene.library:
        return
    if entries := [entry for entry in entries if entry.showing]:
        tags.tag(scene, _ROLE, entries=json.dumps([entry._asdict() for entry in entries]))
    else:
        tags.untag(scene)
