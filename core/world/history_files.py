"""The files of histories (history.py), in the user's cache folder. See docs/formats.md.

A file never changes once it is written, apart from an index, so several histories can share it.
The least recently used ones are deleted when there are too many.
"""

import os
import re
import time
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import disk, storage
from ..errors import BakeError
from .scene_digest import SceneDigest

MAX_BYTES, MAX_FILES = 2 << 30, 2000
_PRUNING_INTERVAL, _MAX_WRITING_TIME = 20.0, 3600.0  # In seconds.
_NAME = re.compile(r"[0-9a-f]{32}(-\d+)?")


class Segment(NamedTuple):
    """Some consecutive frames of a stage."""

    first: int
    digests: list[int]  # For each frame, that of the span which led to it.
    file: str  # It has their results, and their spans or None. It may have further frames.


class Resumption(NamedTuple):
    """A frame from which a stage can go on, with the files of its snapshot and of its scene."""

    frame: int
    snapshot: str  # It is empty for the first frame.
    scene: str
    whole: int  # The `SceneDigest.whole` of that scene.


class Index(NamedTuple):
    """What a history has of one stage."""

    release: str  # The `source_digest` of the core that wrote it.
    digest: SceneDigest
    segments: list[Segment]
    resumptions: list[Resumption]


def new_name() -> str:
    return uuid.uuid4().hex


def folder() -> Path:
    return Path(os.environ.get("PHYSBAKE_HISTORY_DIR") or disk.user_cache() / "history")


def write(value: Any, name: str = "") -> str:
    """Returns the file's name, or "" if it cannot be written. That never stops a simulation."""
    try:
        disk.make_folder(folder())
        name = name or new_name()
        with disk.atomic_write(folder() / f"{name}.zip", is_durable=False) as temporary:
            storage.write(temporary, value)
        _prune()
    except (BakeError, OSError, RuntimeError, MemoryError):
        return ""
    return name


def read(name: str) -> Any:
    """Raises `storage.UnreadableError`. The name may come from a user's file."""
    if not keep(name):
        raise storage.UnreadableError(name)
    return storage.read(folder() / f"{name}.zip")


def keep(name: str) -> bool:
    """Mark a file as used just now. Returns whether it exists, and is not cut short."""
    with suppress(OSError, RuntimeError):
        if _NAME.fullmatch(name):
            os.utime(folder() / f"{name}.zip")
            return zipfile.is_zipfile(folder() / f"{name}.zip")
    return False


def discard(name: str) -> None:
    with suppress(OSError):
        (folder() / f"{name}.zip").unlink()


def _prune() -> None:
    stamp = folder() / "pruned"
    if stamp.exists() and abs(time.time() - stamp.stat().st_mtime) < _PRUNING_INTERVAL:
        return
    stamp.touch()
    with suppress(OSError):  # Another process may be pruning too.
        files = [(each.stat(), each) for each in folder().glob("*.zip") if _NAME.match(each.name)]
        for left in folder().glob(".*.tmp"):  # By a process that was killed.
            if time.time() - left.stat().st_mtime > _MAX_WRITING_TIME:
                left.unlink()
        total = 0
        for count, (facts, path) in enumerate(sorted(files, key=lambda e: -e[0].st_mtime)):
            if (total := total + facts.st_size) > MAX_BYTES or count >= MAX_FILES:
                path.unlink()
