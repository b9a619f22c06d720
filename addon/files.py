"""Opening and saving files, so that a failure is one message and never half a file."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import bpy

from ..core.errors import BakeError


def open_blend(path: Path, trust_scripts: bool) -> None:
    if not path.is_file():
        cause = "it is a folder" if path.is_dir() else "there is no such file"
        raise BakeError(str(path), cause, "Give the path of a .blend file")
    try:
        with quiet():
            bpy.ops.wm.open_mainfile(
                filepath=str(path.absolute()), load_ui=True, use_scripts=trust_scripts
            )
    except RuntimeError as error:
        cause = f"Blender cannot read it ({reason_for(error)})"
        raise BakeError(str(path), cause, "Check that it is a whole .blend file") from None
    for library in bpy.data.libraries:
        if library.is_missing:
            cause = f'its library "{library.filepath}" is missing'
            raise BakeError(str(path), cause, "Put that file back, or relocate the library")
    if bpy.context.mode.startswith("EDIT"):  # No one is here to leave it.
        bpy.ops.object.mode_set(mode="OBJECT")


def save_blend(path: Path) -> None:
    with written_whole(path) as temporary:
        try:
            with quiet():
                bpy.ops.wm.save_as_mainfile(filepath=str(temporary), copy=True)
        except RuntimeError as error:
            raise OSError(reason_for(error)) from None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"the folder cannot be made ({error.strerror})"
        raise BakeError(str(folder), cause, "Choose another with -o") from None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`, which is renamed to it if all goes well."""
    target = path.resolve()
    temporary = target.with_name(f".physbake-{os.urandom(6).hex()}.tmp{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())  # Or a power cut could leave the new name on no data.
        if target.is_file():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        cause = f"it cannot be written ({error.strerror or error})"
        raise BakeError(str(path), cause, "Check the folder's permissions and free space") from None
    finally:
        for leftover in (temporary, Path(f"{temporary}@")):  # The second is Blender's own.
            with suppress(OSError):
                leftover.unlink()


@contextmanager
def written_with_company(path: Path) -> Iterator[Path]:
    """For an exporter, which may write further files, and name them in the first.

    All go to a temporary folder beside `path`, and are moved out of it if all goes well.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".physbake-", dir=path.parent) as folder:
            with quiet():
                yield Path(folder, path.name)
            written = (each for each in Path(folder).rglob("*") if each.is_file())
            for each in sorted(written, key=lambda each: each.name == path.name):
                target = path.parent / each.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                each.replace(target)
    except (OSError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else reason_for(error)
        cause = f"it cannot be written ({reason})"
        raise BakeError(str(path), cause, "Check the folder's permissions and free space") from None


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Blender's own log off the terminal. What matters comes back as an exception."""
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
    return str(error).strip().splitlines()[-1].rpartition(": ")[2].rstrip(".")
