"""The baseline of a generated object, and finding what the artist has changed since.

Blender keeps no history of edits, so the object's state is recorded in its tag when it is made.
Properties are recorded by name, so that a version of Blender with further ones sees no edit.
"""

import json
import zlib
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.arrays import Array
from ..blender import arrays, compat, tags
from ..blender.animation import animated_paths
from ..blender.placing import TRANSFORM_PROPERTIES
from ..blender.types import ID, Mesh, Object, Struct
from ..caches import volume_frames
from . import baselines
from .layer import NlaLayer, layers_of
from .shape_keys import ShapeBake, baked_keys, fix_keys
from .strips import actions_with_role, result_actions_of

Properties = dict[str, Any]  # Values by the property's name, in the form that JSON gives back.

_PARENTING = {"parent_type", "parent_bone", "matrix_parent_inverse"}
PLACING = {*TRANSFORM_PROPERTIES, "rotation_mode", *_PARENTING}
# These properties follow from others, only arrange the interface, or are set by the bake.
_IGNORED = {
    *("rna_type", "name", "tag", "use_extra_user", "dimensions", "matrix_world", "matrix_local"),
    *("matrix_basis", "hide_viewport", "hide_render", "is_active", "show_expanded", "filepath"),
    *("frame_start", "frame_duration", "bake_directory", "use_nodes", "parent_vertices"),
    "is_override_data",
    # The defaults that Blender reports for these are not those of a new object.
    *("track_axis", "up_axis", "empty_image_offset", "use_grease_pencil_lights"),
}
_VOLUME_SETTINGS = (
    "frame_offset",
    "sequence_mode",
    "velocity_grid",
    "display.density",
    "render.clipping",
)
_BONE_SETTINGS = (
    "name",
    "use_deform",
    "use_connect",
    "bbone_segments",
    "inherit_scale",
    "color.palette",
)
# The names that an attribute's items may have for their value.
_FIELDS = {"vector": 3, "color": 4, "value": 1}


class Baseline(NamedTuple):
    """A result as it was made. The names of the fields are stored in the .blend."""

    values: Properties
    modifiers: dict[str, Properties]
    materials: list[str]  # For each slot, the material's name, or "" if the bake did not choose it.
    groups: list[str]
    content: Any  # A checksum of its mesh or its bones.
    others: list[Any]  # All else that counts as an edit, but needs no merging.


def baseline_of(result: Object) -> Baseline:
    return Baseline(**json.loads(tags.details_of(result)["made"]))


def has_baseline(made: ID) -> bool:
    return "made" in tags.details_of(made)


def record_baseline(result: Object) -> None:
    """Record the baselines that the result, its actions and its nodes do not have yet.

    A file that was saved without baselines may have edits already, so only what a bake could have
    given the result is recorded.
    """
    details, source = tags.details_of(result), tags.details_of(result).get("source")
    if not has_baseline(result):
        theirs = source.modifiers.keys() if source else ()
        modifiers = [each for each in result.modifiers if plays_bake(each) or each.name in theirs]
        chosen = {slot.material for slot in source.material_slots} if source else set()
        materials = [slot.material for slot in result.material_slots]
        groups = result.vertex_groups.keys()
        baseline = Baseline(
            _as_made(result, source),
            {each.name: values_of_modifier(each) for each in modifiers},
            [m.name if m and (m in chosen or tags.is_tagged(m)) else "" for m in materials],
            groups,
            _content_of(result, groups),
            _others_of(result),
        )
        details["made"] = json.dumps(baseline._asdict())
        if result.parent:
            details["parent"] = result.parent
    for bake in shape_bakes_of(result):
        bake.record_baseline()
    for action in result_actions_of(result):
        baselines.record_curves(action)
    for made in _nodes_of(result):
        if not has_baseline(made):
            tags.details_of(made)["made"] = json.dumps(_values_of_nodes(made))


def _as_made(result: Object, source: Object | None) -> Properties:
    """The result's properties, with the default for any that cannot have come from its source."""
    values = values_of_result(result)
    theirs, definitions = values_of(source) if source else {}, result.bl_rna.properties
    for name in values.keys() - PLACING:
        if values[name] != theirs.get(name):
            values[name] = _plain(_default_of(definitions[name]))
    return values


def is_edited(result: Object) -> bool:
    """Whether the artist has changed anything about the result."""
    baseline, details = baseline_of(result), tags.details_of(result)
    modifiers = {each.name: values_of_modifier(each) for each in result.modifiers}
    return bool(
        baselines.is_renamed(result)
        or (has_own_data(result) and not baselines.could_be_ours(result.data.name))
        or details.get("visibility")
        or result.parent != details.get("parent")
        or differ(baseline.values, values_of_result(result))
        or list(modifiers) != list(baseline.modifiers)
        or any(differ(baseline.modifiers[name], values) for name, values in modifiers.items())
        or [slot.name for slot in result.material_slots] != baseline.materials
        or result.vertex_groups.keys() != baseline.groups
        or _others_of(result) != baseline.others
        or has_edited_content(result)
        or fix_keys(result)
        or any(map(baselines.reason_to_keep, result_actions_of(result)))
        or any(map(has_edited_nodes, _nodes_of(result)))
    )


def has_edited_content(result: Object) -> bool:
    """Whether the artist has edited the mesh, keys or bones, which the next bake must replace."""
    baseline = baseline_of(result)
    has_edits = any(any(bake.edits()) for bake in shape_bakes_of(result))
    actions = actions_with_role(getattr(result.data, "shape_keys", None), tags.RESULT)
    has_edits |= any(baselines.reason_to_keep(each, counts_added_curves=False) for each in actions)
    if has_edits or result.type == "VOLUME":
        return has_edits
    return _content_of(result, baseline.groups) != baseline.content


def has_edited_nodes(made: ID) -> bool:
    """Whether the artist has edited a node group or a material that a bake made."""
    now = _values_of_nodes(made)
    return bool(differ(json.loads(tags.details_of(made).get("made", "{}")), now))


def differ(then: Properties, now: Properties) -> set[str]:
    """The names of the properties that both have, with different values."""
    return {name for name in then.keys() & now.keys() if then[name] != now[name]}


def plays_bake(modifier: Struct) -> bool:
    """Whether a result needs this modifier to show its bake."""
    if modifier.type == "ARMATURE":
        return tags.has_role(modifier.object, tags.RESULT)
    tree = getattr(modifier, "node_group", None)
    return tags.is_cache(modifier) or tags.has_role(tree, tags.FRAMES)


def has_own_data(result: Object) -> bool:
    """Whether a result has its own data. A clip's copy of a mesh that never deforms does not."""
    source = tags.details_of(result).get("source")
    return not (source and source.data == result.data)


def shape_bakes_of(result: Object) -> list[ShapeBake]:
    key = result.data.shape_keys if result.type == "MESH" and has_own_data(result) else None
    return [ShapeBake(result, layer) for layer in layers_of(key, NlaLayer)]


def values_of(struct: Struct) -> Properties:
    """A struct's editable properties, without pointers and collections."""
    return {
        name: _plain(getattr(struct, name))
        for name, each in struct.bl_rna.properties.items()
        if not (each.is_readonly or name in _IGNORED or name.startswith(("active_", "open_")))
        and each.type not in {"POINTER", "COLLECTION"}
    }


def values_of_result(result: Object) -> Properties:
    """A result's properties, without the animated ones, which change with the frame."""
    animated = animated_paths(result)
    return {name: value for name, value in values_of(result).items() if name not in animated}


def values_of_modifier(modifier: Struct) -> Properties:
    """A modifier's unanimated settings, or only its visibility if it plays the bake."""
    if plays_bake(modifier):
        return {"shown": [modifier.show_viewport, modifier.show_render]}
    values = values_of(modifier) | compat.inputs_of(modifier)
    for name, each in modifier.bl_rna.properties.items():
        if each.type == "POINTER" and not each.is_readonly:
            values[name] = getattr(modifier, name)
    start = f"{modifier.path_from_id()}."
    animated = {path.removeprefix(start) for path in animated_paths(modifier.id_data)}
    return {name: _plain(value) for name, value in values.items() if name not in animated}


def _plain(value: Any) -> Any:
    if isinstance(value, bpy.types.bpy_struct):
        return getattr(value, "name", "")
    if isinstance(value, set):
        return sorted(value)
    return list(map(_plain, value)) if arrays.is_sequence(value) else value


def _default_of(definition: Struct) -> Any:
    if getattr(definition, "is_array", False):
        return definition.default_array
    return definition.default_flag if definition.is_enum_flag else definition.default


def _others_of(result: Object) -> list[Any]:
    bones = result.pose.bones if result.pose else ()
    return [
        sorted(each.name for each in result.users_collection),
        sorted(name for name in result.keys() if not name.startswith(("physbake", "cycles"))),  # noqa: SIM118
        sum(len(each.constraints) for each in (result, *bones)),
        _count_artist_animation(result),
        _volume_settings(result.data) if result.type == "VOLUME" else [],
        len(result.data.keys()),
    ]


def _volume_settings(volume: ID) -> list[Any]:
    offset, *others = attrgetter(*_VOLUME_SETTINGS)(volume)
    return [0 if volume_frames.is_driven(volume) else offset, *others]


def _count_artist_animation(owner: ID) -> int:
    """The number of drivers, plus that of strips and active actions that play the artist's keys."""
    if not (animation := owner.animation_data):
        return 0
    players = [animation, *(strip for track in animation.nla_tracks for strip in track.strips)]
    actions = [each.action for each in players if each.action and not tags.is_tagged(each.action)]
    return len(animation.drivers) + len(actions)


def _content_of(result: Object, groups: list[str]) -> int:
    """A checksum of the result's bones, or of its mesh with the weights of these vertex groups."""
    total, data = 0, result.data
    if result.type == "ARMATURE":
        parts = [arrays.read(data.bones, name, 3) for name in ("head_local", "tail_local")]
        settings = [attrgetter(*_BONE_SETTINGS)(bone) for bone in data.bones]
        total = zlib.crc32(repr([settings, len(data.collections_all)]).encode())
    elif result.type == "MESH" and has_own_data(result):
        parts = list(_arrays_of(result, groups))
    else:
        parts = []
    for part in parts:
        total = zlib.crc32(part.tobytes(), total)
    return total


def _arrays_of(result: Object, groups: list[str]) -> Iterator[Array]:
    mesh: Mesh = result.data
    yield arrays.read(mesh.loops, "vertex_index", dtype=np.int32)
    for attribute in sorted(mesh.attributes, key=lambda each: each.name):
        if attribute.data_type == "STRING":
            yield np.frombuffer(attribute.name.encode(), np.uint8)
        elif not attribute.name.startswith(".") and len(attribute.data):
            name = next(each for each in _FIELDS if hasattr(attribute.data[0], each))
            yield arrays.read(attribute.data, name, np.size(getattr(attribute.data[0], name)))
    if groups:
        vertices, numbers, weights = arrays.weights_of(mesh)
        is_ours = np.isin(numbers, [result.vertex_groups.find(name) for name in groups])
        yield from (vertices[is_ours].astype(np.int32), weights[is_ours])
    baked = set(baked_keys(result))
    baked.update(fixed := fix_keys(result))  # The next bake takes those over, with their keys.
    if mesh.shape_keys and not fixed and (theirs := _count_artist_animation(mesh.shape_keys)):
        yield np.array([theirs])
    for block in mesh.shape_keys.key_blocks[1:] if mesh.shape_keys else ():
        if block not in baked:
            yield arrays.read(block.points, "co", 3)


def _nodes_of(result: Object) -> list[ID]:
    """The node groups and materials that a bake made for the result."""
    trees = (each.node_group for each in result.modifiers if each.type == "NODES")
    found = (*trees, *(slot.material for slot in result.material_slots))
    return [each for each in found if tags.has_role(each, tags.FRAMES) and not each.library]


def _values_of_nodes(made: ID) -> Properties:
    tree = made.node_tree if made.id_type == "MATERIAL" else made
    values = values_of(made) if made.id_type == "MATERIAL" else {}
    values["counts"] = [len(tree.nodes), len(tree.links), sum(node.mute for node in tree.nodes)]
    values["animated"] = sorted(animated_paths(tree))
    for node in tree.nodes:
        for socket in (each for each in node.inputs if hasattr(each, "default_value")):
            if socket.type not in {"MATERIAL", "OBJECT"}:
                values[f"{node.name} {socket.identifier}"] = _plain(socket.default_value)
    return values
