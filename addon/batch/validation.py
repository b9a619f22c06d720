"""Refusing files that would bake without an error, but wrongly.

In a window an artist would notice a missing library, a missing cache or a blocked driver. In a
batch nobody is watching.
"""

import ast
import math
from collections.abc import Iterator
from pathlib import Path

import bpy

from ...core.errors import BakeError
from ..bake.inputs import Inputs
from ..blender import tags
from ..blender.types import ID, Object, Scene, Struct

# The names that Blender lets a driver use while scripts are off.
_HARMLESS = {
    *("abs", "all", "any", "bool", "float", "int", "len", "max", "min", "pow", "round", "sum"),
    *("frame", "clamp", "lerp", "smoothstep"),
    *(name for name in dir(math) if not name.startswith("_")),
}
_CODE = ast.Attribute | ast.Lambda | ast.comprehension  # Syntax that always needs scripts.


def check_versions(path: Path) -> None:
    """Refuse the open file if it, or one of its libraries, was saved by a newer Blender."""
    own = tuple(bpy.app.version[:2])
    versions = {f'its library "{each.filepath}"': each.version for each in bpy.data.libraries}
    for subject, version in {"it": bpy.data.version, **versions}.items():
        if tuple(version[:2]) > own:
            theirs = f"Blender {version[0]}.{version[1]}"
            cause = f"{subject} was saved by {theirs}, and {own[0]}.{own[1]} may misread it"
            raise BakeError(str(path), cause, f"Bake it with {theirs} or later")


def check_inputs(scene: Scene, trusts_scripts: bool) -> None:
    """Refuse missing data, missing caches and broken drivers in what the simulations read."""
    names = Inputs(scene).sums.keys()
    read = [obj for obj in bpy.data.objects if obj.name_full in names]
    for block in (*scene.collection.children_recursive, *scene.objects, *_blocks_of(read, scene)):
        if block.is_missing:
            cause = f'it is missing from the library "{block.library.filepath}"'
            raise BakeError(block.name, cause, "Put it back there, or relocate the library")
        for driver in _drivers_of(block):
            if block.id_type != "OBJECT" or block.name_full in names:
                _check_driver(block, driver, trusts_scripts)
    for obj in read:
        for path in _caches_of(obj):
            if not Path(path).is_file():
                raise BakeError(obj.name, f'its cache "{path}" is missing', "Put that file back")


def _blocks_of(objects: list[Object], scene: Scene) -> Iterator[ID]:
    yield from (scene, *objects)
    for obj in objects:
        action = obj.animation_data and obj.animation_data.action
        yield from filter(None, (obj.data, getattr(obj.data, "shape_keys", None), action))
        yield from filter(None, (getattr(each, "node_group", None) for each in obj.modifiers))


def _drivers_of(block: ID) -> list[Struct]:
    curves = getattr(getattr(block, "animation_data", None), "drivers", ())
    return [each for each in curves if each.driver.type == "SCRIPTED" and not each.mute]


def _check_driver(owner: ID, curve: Struct, trusts_scripts: bool) -> None:
    driver = curve.driver
    # Of the scene's own drivers, only those on custom properties can affect a simulation.
    if driver.is_simple_expression or (owner.id_type == "SCENE" and curve.data_path[:1] != "["):
        return
    if not trusts_scripts and _needs_scripts(driver):
        cause = f"its driver on {curve.data_path} runs Python, and scripts are off"
        raise BakeError(owner.name, cause, "Add --trust-scripts, if you trust the file")
    if not driver.is_valid:
        cause = f"its driver on {curve.data_path} fails"
        remedy = "Mend or mute it" if trusts_scripts else "Mend it, or add --trust-scripts"
        raise BakeError(owner.name, cause, remedy)


def _needs_scripts(driver: Struct) -> bool:
    """Judge a driver by its expression, since Blender flags only those that it has evaluated."""
    try:
        nodes = list(ast.walk(ast.parse(driver.expression.strip(), mode="eval")))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return False
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    unknown = names - _HARMLESS - {variable.name for variable in driver.variables}
    return bool(unknown) or any(isinstance(node, _CODE) for node in nodes)


def _caches_of(obj: Object) -> Iterator[str]:
    for each in obj.modifiers:
        if each.type == "MESH_CACHE" and each.show_viewport and not tags.is_cache(each):
            yield from filter(None, [bpy.path.abspath(each.filepath, library=obj.library)])
    for each in (*obj.modifiers, *obj.constraints):
        file = getattr(each, "cache_file", None)
        if file and not file.is_sequence and getattr(each, "show_viewport", True):
            yield bpy.path.abspath(file.filepath, library=file.library)
