"""Which objects and bones move which others, to put simulations in order.

Python cannot read Blender's dependency graph, so the relations that carry motion are found again
here. An edge goes from a leader to the follower that it moves.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import bpy

from ..blender.animation import drivers_of
from ..blender.types import FCurve, Object, PoseBone, Scene, Struct
from .chains import ik_chain

Node = Any  # An object or a pose bone.

# The start of a data path on a bone.
_BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]\.')
# For each property that points to an object, the property that names a bone of it.
_BONE_PROPERTIES = {"target": "subtarget", "object": "subtarget", "pole_target": "pole_subtarget"}
# The types of modifier and constraint that read their target's vertices.
_READ_SHAPES = {"SURFACE_DEFORM", "MESH_DEFORM", "SHRINKWRAP"}


class Dependence:
    """The graph of the parents, constraints, drivers and modifiers that move some objects.

    `shape_leaders` has the objects whose vertices, and not just transforms, move something.
    """

    def __init__(self, objects: Iterable[Object]) -> None:
        self.shape_leaders: set[Object] = set()
        self._followers: dict[Node, set[Node]] = defaultdict(set)
        self._skinned: dict[PoseBone, set[Object]] = defaultdict(set)
        seen, waiting = set(), list(objects)
        while waiting:
            if (obj := waiting.pop()) in seen:
                continue
            seen.add(obj)
            self.shape_leaders.update(_shape_leaders(obj))
            for leader, follower in _links(obj):
                if leader is not None:
                    self._followers[leader].add(follower)
                    waiting.append(leader.id_data)
            if rig := obj.find_armature():
                for name in set(obj.vertex_groups.keys()).intersection(rig.pose.bones.keys()):
                    self._skinned[rig.pose.bones[name]].add(obj)

    def moved_by(self, leaders: Iterable[Node], skinning: bool) -> set[Node]:
        """The leaders and all that they move, directly or not.

        skinning: also go from a bone to each mesh that has a vertex group for it.
        """
        if skinning:
            return reachable(leaders, lambda node: self._followers[node] | self._skinned[node])
        return reachable(leaders, self._followers.__getitem__)


def leads_by_shape(obj: Object, scene: Scene) -> bool:
    """Whether the object's vertices move anything in the scene."""
    return any(obj in _shape_leaders(each) for each in scene.objects)


def is_still(obj: Object, with_shape: bool) -> bool:
    """Whether the object is certain never to move, nor with `with_shape` to deform or be posed."""
    if obj.animation_data or obj.constraints or obj.rigid_body:
        return False
    data = (obj.data, getattr(obj.data, "shape_keys", None))
    has_animated_data = any(getattr(each, "animation_data", None) for each in data)
    if with_shape and (obj.modifiers or obj.pose or has_animated_data):
        return False
    return obj.parent is None or is_still(
        obj.parent, obj.parent_type != "OBJECT" or obj.parent.type == "CURVE"
    )


def depths(leads: Sequence[set[int]]) -> list[int]:
    """For each item, the length of the longest path to it. A cycle counts as one item.

    leads: for each item, the items that it acts on directly.
    """
    reach = [reachable([item], leads.__getitem__) for item in range(len(leads))]
    result = [0] * len(leads)
    for item in sorted(range(len(leads)), key=lambda each: -len(reach[each])):
        for later in reach[item]:
            if item not in reach[later]:
                result[later] = max(result[later], result[item] + 1)
    return result


def reachable(starts: Iterable[Any], successors: Callable[[Any], set[Any]]) -> set[Any]:
    """The starts, and all that follows from them in a graph."""
    found = set(starts)
    frontier = list(found)
    while frontier:
        new = successors(frontier.pop()) - found
        found |= new
        frontier.extend(new)
    return found


def _links(obj: Object) -> Iterator[tuple[Node | None, Node]]:
    """Pairs of a leader and its follower, which is this object or one of its bones."""
    yield node_of(obj.parent, obj.parent_bone if obj.parent_type == "BONE" else ""), obj
    for user in (*obj.constraints, *obj.modifiers):
        yield from ((target, obj) for target in _targets(user))
    for curve in (*drivers_of(obj), *drivers_of(getattr(obj.data, "shape_keys", None))):
        driven = _node_at(obj, curve.data_path)
        yield from ((variable, driven) for variable in _variables(curve))
    for bone in obj.pose.bones if obj.pose else ():
        yield bone.parent or obj, bone
        for constraint in bone.constraints:
            for moved in ik_chain(bone, constraint) or {bone}:
                yield from ((target, moved) for target in _targets(constraint))


def _shape_leaders(obj: Object) -> Iterator[Object]:
    if obj.parent and obj.parent_type in {"VERTEX", "VERTEX_3"}:
        yield obj.parent
    bones = obj.pose.bones if obj.pose else ()
    for user in (*obj.modifiers, *obj.constraints, *(c for b in bones for c in b.constraints)):
        # A constraint's subtarget on a mesh is a vertex group.
        if user.type in _READ_SHAPES or bool(getattr(user, "subtarget", None)):
            yield from (each for each in _targets(user) if each and each.id_data.type == "MESH")


def _targets(user: Struct) -> Iterator[Node | None]:
    """The objects and bones that a constraint or a modifier points at."""
    for holder in (user, *getattr(user, "targets", ())):
        for name, bone in _BONE_PROPERTIES.items():
            yield node_of(getattr(holder, name, None), getattr(holder, bone, ""))


def _variables(curve: FCurve) -> Iterator[Node | None]:
    """The objects and bones whose motion a driver reads."""
    for variable in curve.driver.variables:
        for target in variable.targets:
            if not isinstance(target.id, bpy.types.Object):
                continue
            if variable.type != "SINGLE_PROP":
                yield node_of(target.id, target.bone_target)
            elif not target.data_path.endswith('"]'):  # No simulation moves a custom property.
                yield _node_at(target.id, target.data_path)


def node_of(obj: Object | None, bone: str) -> Node | None:
    """The object's pose bone of that name, or else the object itself."""
    return obj.pose.bones.get(bone, obj) if obj and obj.pose else obj


def _node_at(obj: Object, path: str) -> Node:
    match = _BONE_PATH.match(path)
    return node_of(obj, bpy.utils.unescape_identifier(match[1])) if match else obj
