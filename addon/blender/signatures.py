"""Signing the files that the command line writes, so that it overwrites only its own.

A signature is a marker and a checksum of the rest of the file, so any later change invalidates it.
It goes where readers of the format ignore it. A .blend has a stamp instead: see
batch/provenance.py.
"""

import filecmp
import hashlib
import mmap
from collections.abc import Callable
from pathlib import Path

from ...core.errors import BakeError

# The checksum is the first 16 hex digits of a SHA-256.
_MARKER, _DIGITS = b"physbake signature ", 16
# A placeholder for an exporter to write, in formats to which nothing can be appended.
BLANK = _MARKER.decode() + "0" * _DIGITS

# A guard gets a finished file under its temporary name, and the path that it is about to replace.
# It raises a BakeError to prevent that.
Guard = Callable[[Path, Path], None]


def sign(path: Path) -> None:
    """Fill in the file's blank signature. If it has none, append one as a comment."""
    with path.open("r+b") as file:
        if _offset_in(path) is None:
            file.seek(0, 2)
            file.write(f"\n# {BLANK}\n".encode())
            file.flush()
        with mmap.mmap(file.fileno(), 0) as data:
            at = data.rfind(_MARKER) + len(_MARKER)
            data[at : at + _DIGITS] = _checksum(data, at)


def is_signed(path: Path) -> bool:
    """Whether the file has a signature, and has not changed since it was signed."""
    if (at := _offset_in(path)) is None:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data[at : at + _DIGITS] == _checksum(data, at)


def check_replaceable(path: Path, is_ours: Callable[[Path], bool] = is_signed) -> None:
    """Raise a BakeError if writing to the path would destroy a file that is not the add-on's.

    An empty file may be replaced. A folder passes too, since the writing itself then fails.
    """
    try:
        is_free = not (path.is_file() and path.stat().st_size) or is_ours(path)
    except OSError:
        is_free = False
    if not is_free:
        cause = "it would be replaced, and physbake did not write it as it is now"
        raise BakeError(str(path), cause, "Write somewhere else, or add --overwrite")


def allow(new: Path, target: Path) -> None:
    """The guard that allows everything, for a user who has asked to overwrite."""


def guard_signed(new: Path, target: Path) -> None:
    """The guard that allows replacing only a signed or an identical file."""
    check_replaceable(target, lambda old: is_same(new, old) or is_signed(old))


def is_same(new: Path, old: Path) -> bool:
    return filecmp.cmp(new, old, shallow=False)


def _offset_in(path: Path) -> int | None:
    """The offset of the signature's digits in the file, or None if it has no signature."""
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = data.rfind(_MARKER)
        return at + len(_MARKER) if 0 <= at <= len(data) - len(BLANK) else None


def _checksum(data: mmap.mmap, at: int) -> bytes:
    digest = hashlib.sha256(data[:at])
    digest.update(data[at + _DIGITS :])
    return digest.hexdigest()[:_DIGITS].encode()
