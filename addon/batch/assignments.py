"""Applying `--set OBJECT.PATH=VALUE` to a scene. The text is only looked up, never evaluated.

Names may contain dots, brackets and equals signs, so no grammar can split the text. Instead, at
each level every existing name is tried against the start of the remaining text, longest first.
"""

import math
from collections.abc import Iterator
from typing import Any

import bpy

from ...core.errors import BakeError
from ..blender.types import Scene, Struct

_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True}
_BOOLEANS |= {"0": False, "false": False, "no": False, "off": False}
# Internal properties, which `--set` must not change.
_NOT_SETTINGS = {"rna_type", "name", "version", "selected_bones", "span"}
_NOT_SETTINGS |= {"result", "parked", "replaced"}


def assign(scene: Scene, text: str) -> None:
    matches = (hit for group, rest in _roots(scene, text) for hit in _settings(group, rest))
    found = next(matches, None)
    if found is None:
        known = any(True for _ in _roots(scene, text))
        cause = "there is no such setting" if known else "there is no such object in the scene"
        raise BakeError(f"--set {text}", cause, "See the paths in the manual's command-line page")
    group, name, value = found
    try:
        setattr(group, name, _parsed(group.bl_rna.properties[name], value))
    except ValueError as error:
        raise BakeError(f"--set {text}", f'"{value}" does not fit', f"Use {error}") from None


def _roots(scene: Scene, text: str) -> Iterator[tuple[Struct, str]]:
    """Each `physbake` group that the text could begin with, and the text after it."""
    for obj in sorted(scene.objects, key=lambda each: -len(each.name)):
        if text.startswith(f"{obj.name}."):
            rest = text.removeprefix(obj.name)
            yield obj.physbake, rest.removeprefix(".physbake")
            for prefix in (".pose.bones", ".bones", "") if obj.pose else ():
                if rest.startswith(prefix):
                    for bone, after in _items(obj.pose.bones, rest.removeprefix(prefix)):
                        yield bone.physbake, after.removeprefix(".physbake")
    for name in (scene.name, "scene"):
        if text.startswith(f"{name}."):
            yield scene.physbake, text.removeprefix(name).removeprefix(".physbake")


def _settings(group: Struct, text: str) -> Iterator[tuple[Struct, str, str]]:
    """Each group, setting and value that text such as ".skin.layers[0].damping=1" can mean."""
    for name, definition in group.bl_rna.properties.items():
        if name in _NOT_SETTINGS or not text.startswith(f".{name}"):
            continue
        rest, member = text.removeprefix(f".{name}"), getattr(group, name)
        if definition.type == "COLLECTION":
            for item, after in _items(member, rest):
                yield from _settings(item, after)
        elif isinstance(member, bpy.types.PropertyGroup):
            yield from _settings(member, rest)
        elif rest.startswith("="):
            yield group, name, rest[1:]


def _items(collection: Struct, text: str) -> Iterator[tuple[Struct, str]]:
    """Each item that the text could begin with, by name or by index, and the text after it."""
    for index, item in sorted(enumerate(collection), key=lambda pair: -len(pair[1].name)):
        name = item.name
        quoted = (f'["{bpy.utils.escape_identifier(name)}"]', f"['{name}']")
        for key in (*quoted, f"[{name}]", f".{name}", f"[{index}]", f".{index}"):
            if text.startswith(f"{key}."):
                yield item, text.removeprefix(key)


def _parsed(definition: Struct, text: str) -> Any:
    """Convert a text for a property, or raise a ValueError that says what would fit.

    Blender itself would silently clamp a value that is out of range.
    """
    if definition.type == "STRING":
        return text
    if definition.type == "POINTER":
        is_object = definition.fixed_type.identifier == "Object"
        blocks = bpy.data.objects if is_object else bpy.data.collections
        if text not in {"", "None", *blocks.keys()}:
            noun = "an object" if is_object else "a collection"
            raise ValueError(f"the name of {noun}, or nothing")
        return blocks.get(text)
    if definition.type in {"BOOLEAN", "ENUM"}:
        choices: dict[str, Any] = _BOOLEANS
        if definition.type == "ENUM":
            choices = {name.lower(): name for name in definition.enum_items.keys()}  # noqa: SIM118
        if text.strip().lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return choices[text.strip().lower()]

    if not definition.is_array:
        return _number(definition, text)
    if len(parts := text.strip("()[] ").split(",")) != definition.array_length:
        raise ValueError(f"{definition.array_length} numbers with commas between them")
    return [_number(definition, part) for part in parts]


def _number(definition: Struct, text: str) -> float:
    whole, low, high = definition.type == "INT", definition.hard_min, definition.hard_max
    try:
        number = int(text) if whole else float(text)
    except ValueError:
        number = math.nan
    # The limits come back rounded to single precision.
    if not low - 1e-6 * abs(low) <= number <= high + 1e-6 * abs(high):
        raise ValueError(f"a {'whole ' * whole}number from {low:g} to {high:g}")
    return number
