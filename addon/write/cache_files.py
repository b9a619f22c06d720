"""Point caches on disk, in the PC2 format, in a folder beside the .blend.

A file is named for its content and never changed, so a new bake cannot harm a saved one.
"""

import os
import re
import shutil
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import bpy
import numpy as np

from ...core import disk
from ...core.arrays import Array, Points32
from ...core.errors import BakeError
from .. import tags
from ..bpy_types import Object
from ..fluid import folders

if TYPE_CHECKING:
    from ..read.shot import Shot
    from ..transaction import Transaction

_HEADER = struct.Struct("<12siiffi")  # Signature, version, points, first frame, step, frames.
_POINT = np.dtype(("<f4", 3))
_last_save = 0.0


def check_room(obj: Object, shot: "Shot", vertex_count: int) -> None:
    if not shot.blend_path:
        raise BakeError(obj.name, "its Cache goes beside the .blend", "Save the file first")
    needed = vertex_count * len(shot.frames) * _POINT.itemsize
    place = next((each for each in Path(shot.blend_path).parents if each.is_dir()), Path())
    if needed > (free := shutil.disk_usage(place).free):
        cause = f"its Cache needs {needed / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB"
        raise BakeError(obj.name, cause, "Make room, or bake fewer frames")


class CacheFile:
    """It has a temporary name until `finish`."""

    def __init__(self, obj: Object, shot: "Shot", transaction: "Transaction") -> None:
        self._obj, self._transaction, self._first = obj, transaction, shot.frames[0]
        self._points = self._frames = 0
        folder = folders.home_for(shot.blend_path)
        self._path = folder / f".{os.urandom(6).hex()}.tmp"
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("w+b")
        transaction.on_failure(self.abandon)

    def append(self, points: Array) -> None:
        self._points, self._frames = len(points), self._frames + 1
        self.write(self._frames - 1, points)

    def write(self, index: int, points: Array) -> None:
        with self._explained():
            self._seek(index)
            self._file.write(np.ascontiguousarray(points, _POINT.base).data)

    def read(self, index: int) -> Points32:
        with self._explained():
            self._seek(index)
            return np.frombuffer(self._file.read(self._points * _POINT.itemsize), _POINT)

    def finish(self) -> Path:
        digest = 0
        for index in range(self._frames):
            digest = zlib.crc32(self.read(index).data, digest)
        path = self._path.with_name(content_name(self._obj, digest, tags.CACHE_SUFFIX))
        with self._explained():
            self._file.seek(0)
            header = (b"POINTCACHE2", 1, self._points, self._first, 1.0, self._frames)
            self._file.write(_HEADER.pack(*header))
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            if not path.is_file():
                self._transaction.on_failure(delete, path)
            elif path.stat().st_size == self._path.stat().st_size:
                delete(self._path)  # The old one keeps its date, which tells who may need it.
                return path
            self._path.replace(path)
        return path

    def abandon(self) -> None:
        with suppress(OSError):
            self._file.close()
        delete(self._path)

    def _seek(self, index: int) -> None:
        self._file.seek(_HEADER.size + index * self._points * _POINT.itemsize)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f'its Cache cannot be written to "{self._path.parent}" ({error.strerror})'
            remedy = "Check the folder's permissions and free space"
            raise BakeError(self._obj.name, cause, remedy) from None


def sweep(blend: str, is_saved: bool = False) -> None:
    """Delete the caches of a .blend that nothing plays, and that nothing saved can need.

    is_saved: that file has just been written.
    """
    if not blend or not folders.home_for(blend).is_dir():
        return
    used = {
        Path(bpy.path.abspath(modifier.filepath, library=obj.library)).name
        for obj in bpy.data.objects
        for modifier in obj.modifiers
        if tags.is_cache(modifier)
    }
    used |= {folder.name for _, folder in folders.players()}
    with suppress(OSError):
        saved = 0.0 if is_saved else max(_last_save, Path(blend).stat().st_mtime)
        for path in list(folders.home_for(blend).iterdir()):
            is_ours = path.name.endswith((tags.CACHE_SUFFIX, tags.FRAMES_SUFFIX))
            if is_ours and path.name not in used and path.stat().st_mtime > saved:
                delete(path)


def remove_unfinished(blend: str) -> None:
    """What a killed bake left."""
    for path in list(folders.home_for(blend).glob(".*.tmp")):
        delete(path)


def after_saving(path: str, *_: object) -> None:
    global _last_save
    _last_save = time.time()
    if path and path == bpy.data.filepath:  # Not a copy.
        sweep(path, is_saved=True)


def delete(path: Path) -> None:
    disk.remove(path)
    with suppress(OSError):
        path.parent.rmdir()  # Only if it is empty.


def content_name(obj: Object, digest: int, suffix: str) -> str:
    """The name of an object's file or folder, safe to use whatever the object is called."""
    stem = re.sub(r"[^\w-]", "_", obj.name)[:40]
    return f"{stem}-{digest:08x}{suffix}"
