"""Finding cache files that are missing or cut short, so that a panel can say so before a render.

The length that a file should have follows from its header, so its data need not be read.
"""

import os
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

PC2_HEADER = struct.Struct("<12siiffi")  # Signature, version, points, first frame, step, frames.
VDB_HEADER_BYTES = 57  # The magic number, three versions, a flag, and a random identifier.
_MAX_PLY_HEADER_BYTES = 512  # The headers that the add-on writes are shorter.
_BYTES_PER_QUAD = 17  # A one-byte count, and four 32-bit indices.


def damage_to(path: Path, files: list[Path]) -> str | None:
    """The first fault in a cache, as the cause for a message, or None.

    path: the cache's file or folder.
    files: the files that it should consist of.
    """
    sort = "file" if files == [path] else "folder"
    if not path.exists():
        return f'its cache {sort} "{path}" is missing'
    for file in files:
        if not is_whole(file):
            return f'its cache file "{file}" is {"cut short" if file.exists() else "missing"}'
    return None


def is_whole(path: Path) -> bool:
    """Whether a cache file is as long as its header says."""
    try:
        with path.open("rb") as file:
            return _LENGTHS[path.suffix](file) == os.fstat(file.fileno()).st_size
    except (OSError, ValueError, OverflowError, struct.error):
        return False


def _pc2_length(file: BinaryIO) -> int:
    _, _, points, _, _, frames = PC2_HEADER.unpack(file.read(PC2_HEADER.size))
    return PC2_HEADER.size + 12 * points * frames


def _ply_length(file: BinaryIO) -> int:
    header, end, _ = file.read(_MAX_PLY_HEADER_BYTES).partition(b"end_header\n")
    # A header that is cut short gives no counts, and so raises a ValueError.
    vertices, quads = map(int, re.findall(rb"element \w+ (\d+)\n", header if end else b""))
    floats = header.count(b"property float")
    return len(header + end) + 4 * floats * vertices + _BYTES_PER_QUAD * quads


def _vdb_length(file: BinaryIO) -> int:
    """Skip the header and the metadata, and then each grid, whose descriptor says where it ends."""

    def read(layout: str) -> int:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))[-1]

    def skip_three_texts() -> None:
        for _ in range(3):
            file.seek(read("<I"), os.SEEK_CUR)

    file.seek(VDB_HEADER_BYTES)
    for _ in range(read("<I")):
        skip_three_texts()  # Name, type and value.
    for _ in range(read("<I")):
        skip_three_texts()  # Name, type, and the grid that it is an instance of.
        if (end := read("<3q")) < file.tell():
            raise ValueError("the grid was not finished")
        file.seek(end)
    return file.tell()


_LENGTHS: dict[str, Callable[[BinaryIO], int]] = {
    ".pc2": _pc2_length,
    ".ply": _ply_length,
    ".vdb": _vdb_length,
}
