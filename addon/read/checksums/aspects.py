"""The checksums of one object, split by aspect so that a message can say what has changed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from operator import attrgetter
from typing import Any

import bpy
import numpy as np

from ....core.settings.declare import Settings, Unit, specs
from ....core.settings.output import OutputSettings
from ....core.world.kinds import KINDS
from ...blender import changes, instances, tags
from ...blender.fields import has_field
from ...blender.placing import WIDTHS
from ...blender.settings import group_of, kinds_of
from ...blender.types import ID, FCurve, Object, Struct
from ...descriptor import DESCRIPTORS, Trait
from ...write.followers import FOLLOWER
from ...write.shape_keys import fix_keys
from ..authored_values import AuthoredValues
from ..start_state import stored_start
from .shapes import attributes_of, own_keys, shape_of
from .structs import StructReader, checksum

OUTPUT = "Output"  # The only aspect that has no effect on the motion.
MESHES = "meshes"  # Those that a kind measures. Bakes of format 1 have no such aspect.

# The properties of a pose bone that are left out when its other settings are read.
_POSED = (*WIDTHS, "bbone_custom_handle_start", "bbone_custom_handle_end")
# The number of components and the type of each property of a keyframe that is summed.
_KEYFRAME_FIELDS = {
    **dict.fromkeys(("co", "handle_left", "handle_right"), (2, "f4")),
    **dict.fromkeys(("interpolation", "easing"), (1, "i4")),
}
_INSTANCING = (
    *("instance_type", "use_instance_vertices_rotation"),
    *("use_instance_faces_scale", "instance_faces_scale"),
)
# The settings of a force field that Blender stores in one place, so that a key on one moves all.
_FIELD_ALIASES = (
    ("strength", "quadratic_drag", "guide_minimum"),
    ("linear_drag", "harmonic_damping"),
    ("flow", "inflow"),
    ("size", "rest_length"),
)


class Aspects:
    """Computes `sums`, an object's checksum for each aspect, and finds the objects that it uses."""

    def __init__(
        self, obj: Object, shapes: dict[ID, int], trusts_updates: bool, is_measured: bool = False
    ) -> None:
        """Read the object.

        shapes: a cache of the checksums of meshes, which many objects may share.
        trusts_updates: reuse costly checksums until Blender reports an edit to their data.
        is_measured: another object reads its shape. What it reads in turn is then left out.
        """
        self._is_trusted = trusts_updates and obj.visible_get()
        self._obj, self._structs = obj, StructReader(obj, self._follow)
        self.sources: set[Object] = set()  # The objects that it points to.
        self.listed: set[Object] = set()  # Those in its Colliders collection.
        self._trees: set[ID] = set()
        self.kinds = kinds_of(obj)
        data, key = obj.data, getattr(obj.data, "shape_keys", None)
        inner = [StructReader(each, self._follow) for each in (data, key) if each]
        if key and (fixes := tuple(each.path_from_id() for each in fix_keys(obj))):
            inner[1].authored.leave_out(fixes)
        if data and (data not in shapes or obj.type != "MESH"):
            parts = shape_of(obj, inner[0])
            # Other data may point to objects, which a cached checksum would not find.
            is_alone = obj.type in {"MESH", "ARMATURE"}
            shapes[data] = self._cached(data, "shape", parts) if is_alone else checksum(parts)
        blocks = [(inner[1].read(each, each.path_from_id()), each.mute) for each in own_keys(obj)]
        extras = (blocks, obj.vertex_groups.keys(), *attributes_of(obj, self._attribute_names()))
        further = [part for kind in self.kinds for part in DESCRIPTORS[kind].further_shape(obj)]
        found = {
            "settings": checksum(self._settings()),
            "place": checksum(self._place()),
            "pose": checksum(self._pose()),
            "shape": checksum([shapes[data], *extras, *further]) if data else 0,
            "modifiers": checksum(self._modifiers()),
            "instances": checksum(self._instances()),
            "animation": checksum(
                part for each in (self._structs, *inner) for part in self._animation(each)
            ),
            MESHES: checksum(() if is_measured else self._measured_meshes(shapes, trusts_updates)),
            OUTPUT: checksum(self._output()),
        }
        self.sums = {name: value for name, value in found.items() if value}

    def _cached(self, owner: ID, name: str, parts: Iterator[Any]) -> int:
        find = partial(checksum, parts)
        return changes.remembered(owner, name, find) if self._is_trusted else find()

    def _follow(self, other: ID) -> object:
        """A plain value that stands for another ID. An object is also added to `sources`."""
        if isinstance(other, bpy.types.Object):
            self.sources.add(other)
            return other.name_full
        if isinstance(other, bpy.types.Collection):
            theirs = (each for each in other.all_objects if not tags.is_ours(each))
            return sorted(map(str, map(self._follow, theirs)))
        if isinstance(other, bpy.types.NodeTree) and other not in self._trees:
            self._trees.add(other)
            return checksum(self._tree(other))
        if isinstance(other, bpy.types.Texture):
            return StructReader(other, self._follow).read(other, "")
        return None if isinstance(other, bpy.types.Key) else other.name_full

    def _settings(self) -> Iterator[Any]:
        obj, read = self._obj, self._structs.read
        for kind in self.kinds:
            values = read(group_of(obj, kind), f"physbake.{kind.lower()}")
            yield kind, _as_in_format_1(values, KINDS[kind].settings)
            descriptor = DESCRIPTORS[kind]
            for bone in obj.pose.bones if descriptor.has(Trait.BONE_SETTINGS) and obj.pose else ():
                if (group := getattr(bone.physbake, kind.lower())).enabled:
                    values = read(group, f"{bone.path_from_id()}.physbake.{kind.lower()}")
                    yield bone.name, _as_in_format_1(values, descriptor.bone_settings or Settings)
        if self.kinds and (collection := obj.physbake.colliders):
            self.listed = {each for each in collection.all_objects if not tags.is_ours(each)}
            yield sorted(each.name_full for each in self.listed)
        if self.kinds and len(start := stored_start(obj)):
            yield start
        if has_field(obj):
            yield from self._field()
        if obj.rigid_body:
            yield read(obj.rigid_body, "rigid_body")

    def _attribute_names(self) -> list[str]:
        """Those that its settings have picked."""
        names = (
            getattr(group_of(self._obj, kind), name)
            for kind in self.kinds
            for name, spec in specs(KINDS[kind].settings).items()
            if spec.unit is Unit.ATTRIBUTE
        )
        return list(filter(None, names))

    def _measured_meshes(self, shapes: dict[ID, int], trusts_updates: bool) -> Iterator[Any]:
        meshes = (m for kind in self.kinds for m in DESCRIPTORS[kind].measured_meshes(self._obj))
        for mesh in sorted(meshes, key=attrgetter("name_full")):
            sums = Aspects(mesh, shapes, trusts_updates, is_measured=True).sums
            yield [sums.get(name) for name in ("shape", "place", "modifiers")]

    def _field(self) -> Iterator[Any]:
        field, is_keyed = self._obj.field, self._structs.authored.is_overruled
        values = self._structs.read(field, "field")
        for names in _FIELD_ALIASES:
            if any(is_keyed(f"field.{name}") for name in names):
                values |= dict.fromkeys(names, 0.0)
        yield values
        if field.texture:
            yield from self._animation(StructReader(field.texture, self._follow))
        if field.texture and field.texture.use_color_ramp:
            ramp = field.texture.color_ramp
            yield self._structs.read(ramp, ""), [(e.position, e.color[:]) for e in ramp.elements]

    def _output(self) -> Iterator[Any]:
        if any(KINDS[kind].solver for kind in self.kinds):
            yield [getattr(self._obj.physbake, name) for name in specs(OutputSettings)]

    def _place(self) -> Iterator[Any]:
        obj = self._obj
        yield obj.rotation_mode, self._structs.authored.placement()
        if obj.parent:
            yield self._follow(obj.parent), obj.parent_type, obj.parent_bone, obj.parent_vertices[:]
            yield np.array(obj.matrix_parent_inverse, np.float32)
        yield from self._constraints(obj)

    def _pose(self) -> Iterator[Any]:
        if self._obj.pose:
            yield from self._structs.authored.pose()
            bones = self._obj.pose.bones
            is_plain = not any(bone.constraints or bone.bone.bbone_segments > 1 for bone in bones)
            yield [bone.rotation_mode for bone in bones]
            for bone in () if is_plain else bones:
                yield self._structs.read(bone, bone.path_from_id(), skip=_POSED)
                yield from self._constraints(bone)

    def _constraints(self, holder: Struct) -> Iterator[Any]:
        for each in holder.constraints:
            if not tags.has_role(getattr(each, "target", None), FOLLOWER):
                yield self._structs.read(each, each.path_from_id())

    def _modifiers(self) -> Iterator[Any]:
        for each in self._obj.modifiers:
            tree = getattr(each, "node_group", None)
            if tags.is_bake_modifier(each) or (tree and tags.is_ours(tree)):
                continue
            yield self._structs.read(each, each.path_from_id())
            # Only a nodes modifier has custom properties, and only in Blender 4.
            with suppress(TypeError):
                for name, value in each.items():
                    if not self._structs.authored.is_overruled(f'{each.path_from_id()}["{name}"]'):
                        yield self._structs.custom(value)

    def _instances(self) -> Iterator[Any]:
        obj, read = self._obj, self._structs.read
        if collection := instances.collection_of(obj):
            yield self._follow(collection), collection.instance_offset[:]
            inner = (collection, *collection.children_recursive, *collection.all_objects)
            yield _visibilities(inner)
        if instances.instances_children(obj):
            yield (
                [getattr(obj, name) for name in _INSTANCING],
                list(map(self._follow, obj.children)),
            )
        for system in obj.particle_systems:
            settings = StructReader(system.settings, self._follow)
            yield read(system, system.path_from_id()), settings.read(system.settings, "")
            yield from self._animation(settings)

    def _tree(self, tree: ID) -> Iterator[Any]:
        structs = StructReader(tree, self._follow)
        for node in tree.nodes:
            yield node.bl_idname, node.mute, structs.read(node, node.path_from_id())
        yield [(each.from_socket.path_from_id(), each.to_node.name) for each in tree.links]
        yield from self._animation(structs)

    def _animation(self, structs: StructReader) -> Iterator[Any]:
        authored = structs.authored
        for strip, curves in authored.players:
            if strip:
                yield structs.read(strip, "", skip=("influence",))
            else:
                yield authored.blending()
            if strip and strip.fcurves:
                yield from curve_parts(strip.fcurves[:], structs)
            # The address of the first curve tells the action's slots apart.
            if curves:
                name = f"{curves[0].as_pointer()} {len(curves)}"
                yield self._cached(curves[0].id_data, name, curve_parts(curves, structs))
            yield len(authored.keyed)  # This changes when a curve is muted.
        for curve in authored.drivers:
            yield curve.mute and curve not in authored.preview_muted, structs.read(curve.driver, "")
            yield from curve_parts([curve], structs)
            for variable in curve.driver.variables:
                yield from (self._driving(each) for each in variable.targets if each.id)

    def _driving(self, target: Struct) -> object:
        """The value or the animation of a custom property that a driver reads, or else None."""
        if not target.data_path.endswith('"]'):
            return None
        authored = AuthoredValues(target.id)
        curves = [
            c for _, each in authored.players for c in each if c.data_path == target.data_path
        ]
        if authored.is_overruled(target.data_path):
            return checksum(curve_parts(curves, self._structs))
        with suppress(ValueError):
            return self._structs.custom(target.id.path_resolve(target.data_path))
        return None


def curve_parts(curves: Sequence[FCurve], structs: StructReader) -> Iterator[Any]:
    """The keyframes, channels and modifiers of F-curves, as values for a checksum."""
    lists = [curve.keyframe_points for curve in curves]
    stops = np.cumsum([0, *map(len, lists)]).tolist()
    for name, (width, dtype) in _KEYFRAME_FIELDS.items():
        values = np.empty(width * stops[-1], dtype)
        for points, start, stop in zip(lists, stops, stops[1:], strict=False):
            points.foreach_get(name, values[width * start : width * stop])
        yield values
    yield stops, list(map(attrgetter("data_path", "array_index", "extrapolation"), curves))
    yield [[(each.mute, structs.plain(each)) for each in curve.modifiers] for curve in curves]


def _visibilities(some: Sequence[ID]) -> list[tuple[str, bool, bool]]:
    """The flags of the objects and collections that are hidden, unless those could be keyed."""
    steady = (each for each in some if not getattr(each, "animation_data", None))
    flags = ((each.name_full, each.hide_viewport, each.hide_render) for each in steady)
    return sorted(each for each in flags if any(each[1:]))


def _as_in_format_1(values: dict[str, Any], group: type[Settings]) -> dict[str, Any]:
    """Change a group's values so that those at their defaults sum as they did in format 1."""
    for name, groups in group.lists().items():
        for item, own in product(values[name], groups):
            _as_in_format_1(item, own)
    for name, spec in specs(group).items():
        if spec.is_new and name in values and _is_default(values[name], spec.default):
            del values[name]
        elif spec.first_default is not None:
            is_default = values[name] == spec.default
            values[name] = spec.first_default if is_default else [values[name]]
    return values


def _is_default(value: Any, default: Any) -> bool:
    """Blender keeps floats in single precision."""
    is_real = isinstance(default, float | tuple)
    return np.array_equal(value, np.float32(default)) if is_real else value == default
