"""Writing a point cache in the PC2 format, which Blender's Mesh Cache modifier reads."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ...core.arrays import Array, Points32
from ...core.errors import BakeError
from ..blender import tags
from ..blender.transaction import Transaction
from ..blender.types import Object
from ..caches import store
from ..caches.clean_up import delete
from ..caches.damage import PC2_HEADER
from ..read.context import BakeContext

_POINT = np.dtype(("<f4", 3))  # Three little-endian 32-bit floats.


def check_room(obj: Object, context: BakeContext, vertex_count: int) -> None:
    """Raise a BakeError unless the .blend is saved and its disk has room for the cache."""
    if not context.blend_path:
        raise BakeError(obj.name, "its Cache goes beside the .blend", "Save the file first")
    needed = vertex_count * len(context.frames) * _POINT.itemsize
    place = next((each for each in Path(context.blend_path).parents if each.is_dir()), Path())
    if needed > (free := shutil.disk_usage(place).free):
        cause = f"its Cache needs {needed / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB"
        raise BakeError(obj.name, cause, "Clean up caches, or bake fewer frames")


class CacheFile:
    """A PC2 file whose frames can be read and rewritten. It has a temporary name until `finish`."""

    def __init__(self, obj: Object, context: BakeContext, transaction: Transaction) -> None:
        self._obj, self._transaction, self._first = obj, transaction, context.frames[0]
        self._points = self._frames = 0
        folder = store.cache_folder_for(context.blend_path)
        self._path = store.unfinished_in(folder)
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
        """Write the header, name the file for its content, and return its path."""
        digest = 0
        for index in range(self._frames):
            digest = zlib.crc32(self.read(index).data, digest)
        path = self._path.with_name(store.content_name(self._obj.name, digest, tags.CACHE_SUFFIX))
        with self._explained():
            self._file.seek(0)
            header = (b"POINTCACHE2", 1, self._points, self._first, 1.0, self._frames)
            self._file.write(PC2_HEADER.pack(*header))
            self._file.close()
            if store.install(self._path, path):
                self._transaction.on_failure(delete, path)
        return path

    def abandon(self) -> None:
        with suppress(OSError):
            self._file.close()
        delete(self._path)

    def _seek(self, index: int) -> None:
        self._file.seek(PC2_HEADER.size + index * self._points * _POINT.itemsize)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn an OSError in the block into a BakeError."""
        try:
            yield
        except OSError as error:
            cause = f'its Cache cannot be written to "{self._path.parent}" ({error.strerror})'
            remedy = "Check the folder's permissions and free space"
            raise BakeError(self._obj.name, cause, remedy) from None
