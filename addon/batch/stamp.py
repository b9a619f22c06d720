"""What an output was made from. It lies inside the output, so the two can never disagree."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy

from ...core import disk
from ...core.errors import BakeError
from .. import files, tags
from ..bpy_types import Scene
from ..fluid import folders
from ..inputs import ledger
from .tasks import Result, Task

VERSION = 1
_LARGEST_HASHED = 4 << 20  # A larger texture or cache is known by its size and date.


class Stamp:
    def __init__(self, task: Task) -> None:
        """Before the input is opened, so that an edit in the meantime is not taken as baked."""
        self._task, self._folder = task, os.path.dirname(task.output)
        self._in_place = os.path.realpath(task.input) == os.path.realpath(task.output)
        self._settings = _digest([task.settings(), bpy.app.version])
        self._input = _signature(task.input)
        self._files: dict[str, str | None] = {}

    def note_linked_files(self) -> None:
        """Of the input, which has just been opened."""
        self._files = {path: _signature(path) for path in _linked_files()}

    @property
    def key(self) -> str:
        """Of all that the simulation depends on."""
        ours = (tags.CACHE_SUFFIX, tags.FRAMES_SUFFIX, f"{tags.FRAMES_SUFFIX}{os.sep}frame1.vdb")
        others = sorted(str(each) for path, each in self._files.items() if not path.endswith(ours))
        return _digest([self._settings, self._input, others])

    def put_on(self, scene: Scene, result: Result) -> int | None:
        """Returns the date that the saved file must get, if any.

        In place the input is gone, and no file can hold its own checksum. It can hold its date.
        """
        date = _date_now(Path(self._task.output)) if self._in_place else None
        paths = {*_linked_files(), *result.exports}
        signatures = {self._relative(p): self._files.get(p) or _signature(p) for p in sorted(paths)}
        record = {"version": VERSION, "settings": self._settings, "files": signatures}
        record |= {"input": date or self._input, "objects": result.objects}
        record |= {
            "warnings": result.warnings,
            "exports": list(map(self._relative, result.exports)),
        }
        ledger.stamp(scene, json.dumps(record))
        return date

    def recall(self, result: Result) -> bool:
        """Whether the output is whole and up to date. If so, the result gets its details."""
        output = Path(self._task.output)
        try:
            files.open_blend(output, trust_scripts=False)
            source = output.stat().st_mtime_ns if self._in_place else self._input
        except (BakeError, OSError):
            return False
        for text in filter(None, map(ledger.stamp_of, bpy.data.scenes)):
            try:
                record = json.loads(text)
                if self._matches(record, source):
                    objects = list(map(dict, record["objects"]))
                    exports = list(map(self._absolute, record["exports"]))
                    result.warnings = list(map(str, record["warnings"]))
                    result.objects, result.exports = objects, exports
                    return True
            except (AttributeError, KeyError, TypeError, ValueError):
                continue
        return False

    def _matches(self, record: Any, source: object) -> bool:
        own = (VERSION, self._settings, source)
        return (record["version"], record["settings"], record["input"]) == own and all(
            _signature(self._absolute(path)) == known for path, known in record["files"].items()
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
    paths |= {str(folder) for _, folder in folders.players()}
    return {path for path in paths if f"datafiles{os.sep}assets" not in path}


def _signature(path: str) -> str | None:
    try:
        if path.endswith(tags.FRAMES_SUFFIX):  # It is named for its content.
            return str(sum(each.stat().st_size for each in os.scandir(path)))
        if not os.path.isfile(path):
            return None
        about = os.stat(path)
        if path.endswith(tags.CACHE_SUFFIX):  # It is named for its content.
            return str(about.st_size)
        if about.st_size > _LARGEST_HASHED and not path.lower().endswith(".blend"):
            return f"{about.st_size} {about.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _date_now(beside: Path) -> int:
    """By the disk's own clock, and as finely as it keeps one."""
    probe = disk.temporary_for(beside)
    try:
        probe.touch()
        return probe.stat().st_mtime_ns
    except OSError as error:
        raise disk.unwritable(beside, error.strerror) from None
    finally:
        disk.remove(probe)
