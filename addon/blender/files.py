"""Opening and saving files, so that a failure gives one clear message and never half a file.

Blender's exporters write straight to their target, and its operators log to the terminal and report
different failures in much the same words. These wrappers write under a temporary name, silence the
log, and find out the cause.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import bpy

from ...core import disk
from ...core.errors import BakeError
from .signatures import Guard, allow

DAMAGED = "it is cut short or damaged"
_HEADER_BYTES = 17  # The longest .blend header. Only the magic number at its start is used.
# How a plain, a gzip and a Zstandard .blend start.
_MAGIC = (b"BLENDER", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")


def open_blend(path: Path, trust_scripts: bool, needs_libraries: bool = True) -> None:
    if not os.path.isfile(path):
        cause = "it holds no .blend to read" if os.path.isdir(path) else "there is no such file"
        raise BakeError(str(path), cause, "Give the path of a .blend file")
    try:
        with quiet():
            bpy.ops.wm.open_mainfile(
                filepath=str(path.absolute()), load_ui=True, use_scripts=trust_scripts
            )
    except RuntimeError as error:
        raise BakeError(str(path), *_why_unreadable(path, error)) from None
    for library in bpy.data.libraries if needs_libraries else ():
        if library.is_missing:
            cause = f'its library "{library.filepath}" is missing'
            raise BakeError(str(path), cause, "Put that file back, or relocate the library")
    # A bake refuses Edit Mode, and no artist is here to leave it.
    if bpy.context.mode.startswith("EDIT"):
        bpy.ops.object.mode_set(mode="OBJECT")


def _why_unreadable(path: Path, error: RuntimeError) -> tuple[str, str]:
    """The cause and the remedy for a file that Blender could not open."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEADER_BYTES)
    except OSError as denial:
        return f"it cannot be read ({denial.strerror})", "Check its permissions"
    restore = "Restore it from a backup"
    if not head:
        return "it is empty", restore
    if not head.startswith(_MAGIC):
        return "it is not a .blend file", "Give the path of one"
    if "newer" in str(error) or "new version" in str(error).lower():
        return "it was saved by a newer Blender", "Bake it with that version"
    remedy = f"{restore}, or use a newer Blender if it came from one"
    return f"{DAMAGED} ({reason_for(error)})", remedy


def save_blend(path: Path, date: int | None = None) -> None:
    """Save a copy of the open file atomically. `date` is its modification time, in nanoseconds."""
    with disk.atomic_write(path) as temporary:
        try:
            with quiet():
                bpy.ops.wm.save_as_mainfile(filepath=str(temporary), copy=True)
        except RuntimeError as error:
            raise OSError(reason_for(error)) from None
        # Blender only logs a failure in the middle of writing.
        if not temporary.is_file():
            raise OSError("Blender stopped half-way, as on a full disk")
        if date is not None:
            os.utime(temporary, ns=(date, date))


@contextmanager
def atomic_export(path: Path, guard: Guard = allow) -> Iterator[Path]:
    """Give an exporter a temporary path, and move all that it wrote into place if it succeeds.

    An exporter may write further files, such as textures, and refer to them by name. So it writes
    to a temporary folder beside `path`, under the final name. The main file is moved last.
    """
    disk.remove_temporaries(path)
    folder = disk.temporary_for(path)
    try:
        folder.mkdir(parents=True)
        with quiet():
            yield folder / path.name
        written = [each for each in folder.rglob("*") if each.is_file()]
        for each in written:
            disk.flush_to_disk(each)
        disk.check_not_full(folder)
        for each in written:
            guard(each, path.parent / each.relative_to(folder))
        for each in sorted(written, key=lambda each: each.name == path.name):
            target = path.parent / each.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            each.replace(target)
    except (OSError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else reason_for(error)
        raise disk.unwritable(path, reason) from None
    finally:
        disk.remove(folder)


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Blender's own log off the terminal. Errors that matter still arrive as exceptions."""
    _flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with open(os.devnull, "w", errors="ignore") as nowhere, redirect_stdout(nowhere):
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
            yield
    finally:
        _flush()
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    if sys.platform != "win32":
        ctypes.CDLL(None).fflush(None)  # Blender prints through C's buffer.


def reason_for(error: RuntimeError) -> str:
    """The last phrase of an error from a Blender operator, which gives the reason."""
    return str(error).strip().splitlines()[-1].rpartition(": ")[2].rstrip(".")
