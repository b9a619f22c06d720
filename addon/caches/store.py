"""Installing a finished cache, and deleting replaced caches that no saved file can need.

A cache is named for its content, so a new bake never changes what an old file plays. A file that
was saved with a cache may since have been copied anywhere. So the only caches that are deleted
without asking are those that this process made, and that were replaced before any save.
"""

import filecmp
import os
import re
from contextlib import suppress
from pathlib import Path

import bpy

from ...core import disk
from ...core.errors import BakeError
from . import users
from .clean_up import delete
from .damage import VDB_HEADER_BYTES, is_whole
from .references import all_references

# The caches that this process made and no save has used, each with its modification time. Another
# process that wants one touches it, which protects it.
_unsaved: dict[Path, int] = {}


def cache_folder_for(blend: str) -> Path:
    """The cache folder of a .blend, or a temporary folder if the file has never been saved."""
    return users.cache_folder_of(Path(blend)) if blend else Path(bpy.app.tempdir, "physbake")


def has_caches() -> bool:
    """Whether there is a cache folder beside the open file."""
    return bool(bpy.data.filepath) and cache_folder_for(bpy.data.filepath).is_dir()


def unfinished_in(home: Path) -> Path:
    """A unique temporary path for a cache that is being written."""
    return home / f".{os.urandom(6).hex()}.tmp"


def remove_unfinished(blend: str) -> None:
    """Delete the unfinished caches that a killed bake has left beside a .blend."""
    for path in list(cache_folder_for(blend).glob(".*.tmp")):
        delete(path)


def content_name(owner: str, checksum: int, suffix: str) -> str:
    """The name for an object's cache, which is a valid file name whatever the object is called."""
    stem = re.sub(r"[^\w-]", "_", owner)[:40]
    return f"{stem}-{checksum:08x}{suffix}"


def install(made: Path, path: Path) -> bool:
    """Move a finished file or folder to its final path, and return whether that path is new.

    If the cache exists already, only its missing or damaged frames are replaced.
    """
    pairs = [(each, path / each.name) for each in made.glob("*")] or [(made, path)]
    for new, _ in pairs:
        disk.flush_to_disk(new)
    if is_new := not path.exists():
        made.rename(path)
    else:
        for new, old in (pair for pair in pairs if not _is_same(*pair)):
            new.replace(old)
        disk.remove(made)
        note_wanted(path)
    if is_new or path in _unsaved:
        _unsaved[path] = path.stat().st_mtime_ns
    return is_new


def _is_same(new: Path, old: Path) -> bool:
    if not is_whole(old):
        return False
    # The header of a VDB file has a random identifier.
    if old.suffix == ".vdb":
        return new.read_bytes()[VDB_HEADER_BYTES:] == old.read_bytes()[VDB_HEADER_BYTES:]
    return filecmp.cmp(new, old, shallow=False)


def note_saved(cache: Path) -> None:
    """Protect a cache for good, since a saved file now points at it."""
    _unsaved.pop(cache, None)


def note_wanted(cache: Path) -> None:
    """Touch a cache, so that another process that made it will not delete it as unused."""
    with suppress(OSError):
        os.utime(cache)


def delete_replaced(*_: object) -> None:
    """Delete the unsaved caches that nothing points at, unless an undo could bring them back."""
    if _unsaved and bpy.app.background and not bpy.ops.ed.undo_history.poll():
        _delete_unsaved()


def before_closing(*_: object) -> None:
    """Delete the unsaved caches that only undo steps need, since those go with the file.

    The caches that the file still plays are kept, for Recover Last Session.
    """
    if _unsaved:
        _delete_unsaved()
        _unsaved.clear()


def _delete_unsaved() -> None:
    for path in _unsaved.keys() - {each.path for each in all_references()}:
        made = _unsaved.pop(path)
        with suppress(OSError, BakeError):
            # A script can write a .blend without any handler being called, so newer files are
            # searched.
            folders = (path.parent.parent, *path.parent.parent.glob("*/"))
            beside = (each for folder in folders for each in users.blends_in(folder))
            newer = [each for each in beside if each.stat().st_mtime_ns >= made]
            if path.stat().st_mtime_ns == made and not users.users_of([path], newer)[path]:
                delete(path)
