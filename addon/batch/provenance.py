"""Telling whether physbake wrote an existing .blend or export, and so may replace it.

A file cannot contain its own checksum, but it can contain its modification time. So a .blend is
given the time that its stamp names, and any later save changes that. The stamp also has a checksum
of each export.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from ...core import disk
from ...core.errors import BakeError
from ..blender import files, signatures
from ..blender.types import Scene
from ..write import ledger
from .checksums import checksum_of

STAMP_VERSION = 1  # The version of the stamp's JSON. See docs/formats.md.


def stamps_in(path: Path) -> list[dict[str, Any]]:
    """Open a .blend, and return its scenes' stamps. It raises BakeError if that fails."""
    files.open_blend(path, trust_scripts=False, needs_libraries=False)
    found = []
    for text in filter(None, map(ledger.stamp_of, bpy.data.scenes)):
        with suppress(TypeError, ValueError):
            found.append(dict(json.loads(text)))
    return found


def save_stamped(scene: Scene, path: Path, entries: dict[str, Any] | None = None) -> None:
    """Save the file with a stamp that holds `entries` and the file's modification time."""
    date = _date_now(path)
    ledger.stamp(scene, json.dumps({"version": STAMP_VERSION, "date": date, **(entries or {})}))
    files.save_blend(path, date)


def is_our_blend(path: Path) -> bool:
    with suppress(BakeError):
        return _is_unchanged(path, stamps_in(path))
    return False


def _is_unchanged(path: Path, stamps: list[dict[str, Any]]) -> bool:
    """Whether nobody has saved the file since we wrote it.

    A file that was baked in place always counts as the artist's. A stamp without a date is trusted.
    """
    date = path.stat().st_mtime_ns
    ours = (stamp for stamp in stamps if not stamp.get("in_place"))
    return any(stamp["date"] == date if "date" in stamp else "settings" in stamp for stamp in ours)


class Outputs:
    """Guards the files that one task writes: its .blend, and the exports beside that."""

    def __init__(self, blend: Path, overwrites: bool) -> None:
        self._blend, self._overwrites = blend, overwrites
        # The exports are written before the .blend. If the task is killed in between, this file
        # records that they are ours.
        self._journal = disk.hidden_sibling(blend, "-exports")
        self.written: dict[str, str | None] = {}  # Checksums, by the path from the .blend's folder.

    def check(self, suffixes: list[str], is_input: bool, resumes: bool) -> None:
        """Raise an error before the bake, if it would replace a file that is not ours."""
        if self._overwrites or (is_input and not suffixes):
            return
        try:
            stamps = stamps_in(self._blend)
            is_ours = _is_unchanged(self._blend, stamps)
        except BakeError as error:
            stamps, is_ours = [], resumes and error.cause.startswith(files.DAMAGED)
        for stamp in stamps:
            with suppress(KeyError, TypeError, ValueError):
                self.written |= {name: stamp["files"][name] for name in stamp.get("exports", ())}
                self.written |= stamp.get("written", {})
        with suppress(OSError, TypeError, ValueError):
            self.written |= json.loads(self._journal.read_bytes())
        signatures.check_replaceable(self._blend, lambda _: is_ours or is_input)
        for suffix in suffixes:
            signatures.check_replaceable(self._blend.with_suffix(f".{suffix}"), self._is_our_export)

    def guard(self, new: Path, target: Path) -> None:
        """Check that the file `new` may replace `target`, and record its checksum."""
        if not self._overwrites:
            signatures.check_replaceable(
                target, lambda old: self._is_our_export(old) or signatures.is_same(new, old)
            )
        self.written[self._name_of(target)] = checksum_of(str(new))
        with disk.atomic_write(self._journal) as temporary:
            temporary.write_text(json.dumps(self.written), encoding="ascii")

    def finish(self) -> None:
        """Delete the journal, once the .blend has been saved."""
        disk.remove(self._journal)

    def _is_our_export(self, path: Path) -> bool:
        return self.written.get(self._name_of(path), "") == checksum_of(str(path))

    def _name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._blend.parent)).as_posix()


def _date_now(beside: Path) -> int:
    """The time in nanoseconds, by the clock and resolution of the file system of `beside`."""
    probe = disk.temporary_for(beside)
    try:
        probe.touch()
        return probe.stat().st_mtime_ns
    except OSError as error:
        raise disk.unwritable(beside, error.strerror) from None
    finally:
        disk.remove(probe)
