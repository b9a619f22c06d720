"""Checksums that tell whether a file has changed, without reading large caches and textures."""

import hashlib
import os

from ..blender import tags

# A larger file, unless it is a .blend, is identified by its size and modification time.
_MAX_HASHED_BYTES = 4 << 20


def checksum_of(path: str) -> str | None:
    """A text that changes with a file or a folder of frames, or None if that is missing."""
    try:
        if path.endswith(tags.FRAMES_SUFFIX):  # It is named for its content.
            return str(sum(each.stat().st_size for each in os.scandir(path)))
        if not os.path.isfile(path):
            return None
        about = os.stat(path)
        if path.endswith(tags.CACHE_SUFFIX):  # It is named for its content.
            return str(about.st_size)
        if about.st_size > _MAX_HASHED_BYTES and not path.lower().endswith(".blend"):
            return f"{about.st_size} {about.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
