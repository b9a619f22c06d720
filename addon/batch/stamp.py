"""The stamp: checksums of all that an output was made from, by which `--resume` skips it.

It is stored inside the output, so the two can never disagree.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from ...core.errors import BakeError
from ..blender import tags
from ..caches.references import all_references
from .checksums import checksum_of
from .provenance import STAMP_VERSION, stamps_in
from .tasks import Result, Task


class Stamp:
    def __init__(self, task: Task) -> None:
        """Make it before opening the input, so that a later edit does not count as baked."""
        self._task, self._folder = task, os.path.dirname(task.output)
        self.in_place = os.path.realpath(task.input) == os.path.realpath(task.output)
        self._settings = _digest([task.settings(), bpy.app.version])
        self._input = checksum_of(task.input)
        self._files: dict[str, str | None] = {}

    def note_linked_files(self) -> None:
        """Take checksums of the files that the input links. Call it right after opening it."""
        self._files = {path: checksum_of(path) for path in _linked_files()}

    @property
    def key(self) -> str:
        """A hash of all that the simulation depends on, which identifies its checkpoints."""
        others = sorted(str(each) for path, each in self._files.items() if not _is_in_cache(path))
        return _digest([self._settings, self._input, others])

    def entries(self, result: Result) -> dict[str, Any]:
        """The entries to store in an output whose task has completed."""
        paths = {*_linked_files(), *result.exports}
        checksums = {self._relative(p): self._files.get(p) or checksum_of(p) for p in sorted(paths)}
        return {
            "settings": self._settings,
            "input": self._input,
            "files": checksums,
            "objects": result.objects,
            "warnings": result.warnings,
            "exports": list(map(self._relative, result.exports)),
        }

    def recall(self, result: Result) -> bool:
        """Whether the output is complete and up to date. If so, copy its details into `result`."""
        output = Path(self._task.output)
        try:
            stamps, date = stamps_in(output), output.stat().st_mtime_ns
        except (BakeError, OSError):
            return False
        for record in stamps:
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                if self._matches(record, date):
                    objects = list(map(dict, record["objects"]))
                    exports = list(map(self._absolute, record["exports"]))
                    result.warnings = list(map(str, record["warnings"]))
                    result.objects, result.exports = objects, exports
                    return True
        return False

    def _matches(self, record: Any, date: int) -> bool:
        """A bake in place has overwritten its input, so its modification time is compared."""
        if (record["version"], record["settings"]) != (STAMP_VERSION, self._settings):
            return False
        is_same = record["input"] == self._input
        if self.in_place:
            is_same = record.get("date", record["input"]) == date
        return is_same and all(
            checksum_of(self._absolute(path)) == known for path, known in record["files"].items()
        )

    def _relative(self, path: str) -> str:
        try:
            return Path(os.path.relpath(path, self._folder)).as_posix()
        except ValueError:  # It is on another drive.
            return path

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, path))


def _linked_files() -> Iterable[str]:
    """The files that the .blend uses, except Blender's assets, whose path varies by machine."""
    paths = {os.path.normpath(path) for path in bpy.utils.blend_paths(absolute=True) if path}
    paths |= {str(each.path) for each in all_references()}
    return {path for path in paths if f"datafiles{os.sep}assets" not in path}


def _is_in_cache(path: str) -> bool:
    ours = (tags.CACHE_SUFFIX, tags.FRAMES_SUFFIX)
    return path.endswith(ours) or os.path.dirname(path).endswith(ours)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
