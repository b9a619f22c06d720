"""Models in and out, through Blender's own importers and exporters."""

from pathlib import Path
from typing import Any

import bpy

from ...core import disk
from ...core.errors import BakeError
from .. import files

_IMPORTERS = {
    ".obj": ("wm", "obj_import"),
    ".stl": ("wm", "stl_import"),
    ".ply": ("wm", "ply_import"),
    ".glb": ("import_scene", "gltf"),
    ".gltf": ("import_scene", "gltf"),
    ".fbx": ("import_scene", "fbx"),
}


def open_model(path: Path, trust_scripts: bool) -> None:
    suffix = path.suffix.lower()
    if suffix == ".blend":
        return files.open_blend(path, trust_scripts)
    if suffix not in _IMPORTERS or not path.is_file():
        cause = "it is of a type that cannot be read" if path.is_file() else "there is no such file"
        raise BakeError(str(path), cause, f"Give a .blend, {', '.join(_IMPORTERS)} file")
    group, name = _IMPORTERS[suffix]
    try:
        with files.quiet():
            bpy.ops.wm.read_homefile(use_empty=True)
            getattr(getattr(bpy.ops, group), name)(filepath=str(path.absolute()))
    except RuntimeError as error:
        cause = f"Blender cannot read it ({files.reason_for(error)})"
        raise BakeError(str(path), cause, "Check that the file is whole") from None


def save_model(path: Path, source: Path) -> None:
    """source: the file that was opened, whose axes are kept."""
    suffix = path.suffix.lower()
    if suffix == ".blend":
        return files.save_blend(path)
    options: dict[str, Any] = {}
    if suffix == ".obj":
        # A library of materials would be named for the temporary file.
        export, options = bpy.ops.wm.obj_export, {"export_materials": False}
        if source.suffix.lower() != ".obj":
            options |= {"forward_axis": "Y", "up_axis": "Z"}
    elif suffix == ".fbx":
        export, options = bpy.ops.export_scene.fbx, {"add_leaf_bones": False}
    else:
        export = bpy.ops.export_scene.gltf
    with disk.written_whole(path, suffix) as temporary:
        try:
            with files.quiet():
                export(filepath=str(temporary), **options)
        except RuntimeError as error:
            raise OSError(files.reason_for(error)) from None
