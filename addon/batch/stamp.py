"""What an output was made from. It lies inside the output, so the two can never disagree."""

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
from .authorship import STAMP_VERSION, stamps_in
from .checksums import checksum_of
from .tasks import Result, Task


class Stamp:
    def __init__(self, task: Task) -> None:
        """Before the input is opened, so that an edit in the meantime is not taken as baked."""
        self._task, self._folder = task, os.path.dirname(task.output)
        self.in_place = os.path.realpath(task.input) == os.path.realpath(task.output)
        self._settings = _digest([task.settings(), bpy.app.version])
        self._input = checksum_of(task.input)
        self._files: dict[str, str | None] = {}

    def note_linked_files(self) -> None:
        """Of the input, which has just been opened."""
        self._files = {path: checksum_of(path) for path in _linked_files()}

    @property
    def key(self) -> str:
        """Of all that the simulation depends on."""
        others = sorted(str(each) for path, each in self._files.items() if not _is_in_cache(path))
        return _digest([self._settings, self._input, others])

    def entries(self, result: Result) -> dict[str, Any]:
        """For an output that is up to date."""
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
        """Whether the output is whole and up to date. If so, the result gets its details."""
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
        """In place the input is gone, so the file's date stands for it."""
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
    """But for Blender's own assets, which lie elsewhere on each machine."""
    paths = {os.path.normpath(path) for path in bpy.utils.blend_paths(absolute=True) if path}
    paths |= {str(each.path) for each in all_references()}
    return {path for path in paths if f"datafiles{os.sep}assets" not in path}


def _is_in_cache(path: str) -> bool:
    ours = (tags.CACHE_SUFFIX, tags.FRAMES_SUFFIX)
    return path.endswith(ours) or os.path.dirname(path).endswith(ours)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
