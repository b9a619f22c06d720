"""The handlers that keep paths to caches right through Save As, Append, undo and moving a project.

Blender remaps the paths of modifiers and volumes when a file is saved elsewhere, but not a path in
a node. And caches that were baked before the first save lie in a temporary folder, from which they
must be copied.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import bpy

from ..blender import tags
from ..blender.types import ID, Struct
from . import store, users
from .clean_up import delete
from .damage import damage_to
from .references import NodeFrames, Reference, absolute, all_references

LOST_REMEDY = "Put it back, or bake again"

# Each reference with its cache, to restore after the save.
_during_save: list[tuple[Reference, Path]] = []
# Where each cache was last seen, by its name. An undo past a Save As brings back the old paths.
_last_places: dict[str, Path] = {}


def point(reference: Reference, path: Path) -> None:
    """Point a reference at a cache, by a path relative to the open file."""
    reference.point_to(path, bpy.data.filepath)
    if isinstance(reference, NodeFrames):
        reference.update_cache_file(bpy.data.filepath, path)


def before_saving(blend: str, *_: object) -> None:
    """Make the paths right for the file `blend`, and record that it uses their caches."""
    _during_save.clear()
    find_moved()
    for reference in _own() if blend else ():
        path = _out_of_temporary_folder(reference, blend)
        store.note_saved(path)
        # It was baked, appended or pasted since the last save.
        if path.name not in _last_places:
            store.note_wanted(path)
        users.note_user(path.parent, Path(blend))
        _last_places[path.name] = path
        _during_save.append((reference, path))
        # Once a file has a path, Blender remaps the paths that it knows as it saves.
        base = bpy.data.filepath or blend
        reference.point_to(path, base)
        if isinstance(reference, NodeFrames):
            reference.update_cache_file(base, path)
            reference.point_to(path, blend)


def after_saving(*_: object) -> None:
    """Make the paths relative to the open file again, which Save Copy leaves where it was."""
    while _during_save:
        point(*_during_save.pop())


def after_loading(*_: object) -> None:
    """Find caches that have moved, and print a warning for each whose first frame is lost."""
    find_moved()
    for reference in all_references():
        _last_places[reference.path.name] = reference.path
        if isinstance(reference, NodeFrames) and not reference.owner.library:
            reference.update_cache_file(bpy.data.filepath, reference.path)
        if damage := damage_to(reference.path, reference.files()[:1]):
            print(f'physbake: "{reference.owner.name}": {damage}. {LOST_REMEDY}.')


def after_importing(context: Struct, *_: object) -> None:
    find_moved(*{item.source_library for item in context.import_items} - {None})


def after_undo(*_: object) -> None:
    find_moved()


def find_moved(*libraries: ID) -> None:
    """Repair each path that leads nowhere, if its cache is in one of the likely places.

    libraries: those from which data has just been appended.
    """
    for reference in (each for each in _own() if not each.path.exists()):
        if found := next(filter(Path.exists, _places_for(reference, libraries)), None):
            reference.point_to(found, bpy.data.filepath)


def _places_for(reference: Reference, libraries: tuple[ID, ...]) -> Iterator[Path]:
    """Where a lost cache may be. Its name has a checksum of its content, so any copy will do."""
    name = reference.path.name
    yield from (absolute(reference.text, library) for library in libraries)
    if isinstance(reference, NodeFrames) and reference.cache_file:
        # Find Missing Files may have picked the first frame of another cache in the same folder.
        yield absolute(reference.cache_file.filepath, None).parent.parent / name
    yield store.cache_folder_for(bpy.data.filepath) / name
    if name in _last_places:
        yield _last_places[name]


def _own() -> list[Reference]:
    """The references that can be edited and will be saved: not linked, and not the preview's."""
    found = all_references()
    return [each for each in found if not (each.owner.library or tags.SCRATCH in each.owner)]


def _out_of_temporary_folder(reference: Reference, blend: str) -> Path:
    """Copy a cache from the temporary folder to beside the .blend. Returns the path to use."""
    path, home = reference.path, store.cache_folder_for(blend)
    if path.parent != store.cache_folder_for("") or not path.is_dir():
        return path
    copy = store.unfinished_in(home)
    try:
        store.install(Path(shutil.copytree(path, copy)), home / path.name)
    except OSError as error:  # A handler has nowhere to report to.
        delete(copy)
        cause = f"its frames were not saved ({error})"
        print(f'physbake: "{reference.owner.name}": {cause}. Make room, and save again.')
        return path
    store.note_saved(path)  # An undo may point at the temporary copy again.
    return home / path.name
