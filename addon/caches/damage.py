"""Finding a frame that is missing or cut short. Each format's header says how long its file is."""

import os
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

PC2_HEADER = struct.Struct("<12siiffi")  # Signature, version, points, first frame, step, frames.
VDB_HEADER_BYTES = 57  # Magic, three versions, a flag, and an identifier that is random.
_MAX_PLY_HEADER_BYTES = 512
_BYTES_PER_QUAD = 17


def damage_to(path: Path, files: list[Path]) -> str | None:
    """The cause, for a message. path: of a cache. files: all that belong to it."""
    sort = "file" if files == [path] else "folder"
    if not path.exists():
        return f'its cache {sort} "{path}" is missing'
    for file in files:
        if not is_whole(file):
            return f'its cache file "{file}" is {"cut short" if file.exists() else "missing"}'
    return None


def is_whole(path: Path) -> bool:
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
    vertices, quads = map(int, re.findall(rb"element \w+ (\d+)\n", header if end else b""))
    floats = header.count(b"property float")
    return len(header + end) + 4 * floats * vertices + _BYTES_PER_QUAD * quads


def _vdb_length(file: BinaryIO) -> int:
    """Metadata follows the header, and then each grid's descriptor says where that grid ends."""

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
