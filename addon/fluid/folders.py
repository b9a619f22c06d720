"""Where the folders of frames lie, and keeping the paths to them right when a file is saved.

Blender 4.5 does not remap a path in a node. And before its first save a file has no place for them,
so they wait in Blender's temporary folder.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import bpy

from .. import tags
from ..bpy_types import Object, Struct
from .players import FOLDER_NODE

LOST_REMEDY = "Put it back, or bake again"
_FIRST_VOLUME = "frame1.vdb"
_during_save: list[tuple[Object, Path]] = []


def home_for(blend: str) -> Path:
    """Of the caches of a .blend, which may have no path yet."""
    if not blend:
        return Path(bpy.app.tempdir, "physbake")
    return Path(blend).with_name(f"{Path(blend).stem}_physbake")


def players() -> Iterator[tuple[Object, Path]]:
    return ((obj, folder) for obj in bpy.data.objects if (folder := folder_of(obj)))


def folder_of(obj: Object | None) -> Path | None:
    if obj is None or not (holder := _holder_in(obj)):
        return None
    text = holder.filepath.removesuffix(_FIRST_VOLUME) if obj.type == "VOLUME" else holder.string
    folder = Path(os.path.normpath(bpy.path.abspath(text, library=obj.library)))
    return folder if folder.name.endswith(tags.FRAMES_SUFFIX) else None


def lost_folder_of(obj: Object | None) -> Path | None:
    folder = folder_of(obj)
    return folder if folder and not any(folder.glob("frame1.*")) else None


def size_of(obj: Object | None) -> int:
    with suppress(OSError):
        return sum(each.stat().st_size for each in f.iterdir()) if (f := folder_of(obj)) else 0
    return 0


def point_to(obj: Object, folder: Path, blend: str) -> None:
    """blend: the file that the path is to be relative to, if any."""
    text, holder = str(folder), _holder_in(obj)
    assert holder, "it is a player"
    with suppress(ValueError):  # It is on another drive.
        text = (
            f"//{Path(os.path.relpath(folder, Path(blend).parent)).as_posix()}" if blend else text
        )
    name, text = (
        ("filepath", f"{text}/{_FIRST_VOLUME}") if obj.type == "VOLUME" else ("string", text)
    )
    if getattr(holder, name) != text:
        setattr(holder, name, text)


def _holder_in(obj: Object) -> Struct | None:
    if obj.type == "VOLUME":
        return obj.data
    trees = (each.node_group for each in obj.modifiers if each.type == "NODES")
    ours = (tree for tree in trees if tags.has_role(tree, tags.FRAMES))
    return next((tree.nodes.get(FOLDER_NODE) for tree in ours), None)


def before_saving(path: str, *_: object) -> None:
    _during_save.clear()
    for obj, folder in players() if path else ():
        if obj.library or tags.SCRATCH in obj:
            continue
        if folder.parent == home_for("") and folder.is_dir():
            try:
                folder = Path(
                    shutil.copytree(folder, home_for(path) / folder.name, dirs_exist_ok=True)
                )
            except OSError as error:  # A handler has nowhere to report to.
                print(
                    f'physbake: "{obj.name}": its frames were not saved ({error}). Bake it again.'
                )
        _during_save.append((obj, folder))
        # Blender itself remaps a volume's path, once the file has one.
        point_to(obj, folder, bpy.data.filepath or path if obj.type == "VOLUME" else path)


def after_saving(*_: object) -> None:
    """A copy leaves the open file where it was."""
    while _during_save:
        point_to(*_during_save.pop(), bpy.data.filepath)


def report_lost(*_: object) -> None:
    """After loading. Blender itself would only show nothing."""
    for obj, folder in players():
        if lost_folder_of(obj):
            print(f'physbake: "{obj.name}": its cache folder "{folder}" is missing. {LOST_REMEDY}.')
