"""Atomic file writes: a failure gives one clear error, and a kill leaves no partial file."""

import glob
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import BakeError


def user_cache() -> Path:
    """The folder for what can be made again. Without a home folder, it raises RuntimeError."""
    if chosen := os.environ.get("PHYSBAKE_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    if base := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(base, "physbake")
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "physbake"


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"the folder cannot be made ({error.strerror})"
        raise BakeError(str(folder), cause, "Choose another with -o") from None


def hidden_sibling(path: Path, ending: str) -> Path:
    """A hidden name in the folder of `path`, derived from its name but of a fixed length."""
    target = path.resolve()
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
    return target.with_name(f".physbake-{digest}{ending}")


def temporary_for(path: Path, suffix: str = "") -> Path:
    return hidden_sibling(path, f"-{os.urandom(4).hex()}.tmp{suffix}")


def remove_temporaries(path: Path) -> None:
    """Remove the temporary files of `path` that a killed process left behind."""
    start = hidden_sibling(path, "-")
    for leftover in glob.glob(f"{glob.escape(str(start))}*.tmp*"):
        remove(Path(leftover))


def remove(path: Path) -> None:
    """Remove a file or a folder, as far as that is possible. Errors are ignored."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def size_of(path: Path) -> int:
    """The bytes in a file, or in the files of a folder. A missing path gives 0."""
    with suppress(OSError):
        return sum(each.stat().st_size for each in (path.iterdir() if path.is_dir() else [path]))
    return 0


def flush_to_disk(path: Path) -> None:
    """Call this before a rename, or a power cut could leave the new name without its data."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def check_not_full(folder: Path) -> None:
    """Raise OSError if the disk is full. Some writers do not report that themselves."""
    with (folder / "probe").open("wb") as probe:
        probe.write(bytes(1 << 16))
        os.fsync(probe.fileno())


def unwritable(path: Path, reason: object) -> BakeError:
    cause = f"it cannot be written ({reason})"
    return BakeError(str(path), cause, "Check the folder's permissions and free space")


@contextmanager
def atomic_write(path: Path, suffix: str = "", is_durable: bool = True) -> Iterator[Path]:
    """Yields a temporary path beside `path`, and renames it to `path` if the block succeeds.

    is_durable: whether to wait for the disk, so that the file outlasts a power cut.
    """
    target, temporary = path.resolve(), temporary_for(path, suffix)
    try:
        yield temporary
        if is_durable:
            flush_to_disk(temporary)
        if target.is_file():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise unwritable(path, error.strerror or error) from None
    finally:
        remove(temporary)
        remove(Path(f"{temporary}@"))  # Blender saves to this name first, and then renames it.
