"""A bake that Geometry Nodes play, for Curves objects, which cannot have shape keys.

The shape keys are on a helper mesh, and each point is offset by the helper's vertex with the same
index. The helper is in no scene. Only the node group points at it.
"""

from functools import partial

import bpy

from ..blender import tags
from ..blender.nodes import add_node, new_modifier_tree
from ..blender.types import ID, Object
from .bake import ModifierBake
from .layer import NlaLayer, layers_of

_ROLE = "player"


def played_bakes(obj: Object) -> list["PlayedBake"]:
    nodes = (modifier for modifier in obj.modifiers if modifier.type == "NODES")
    return [PlayedBake(each) for each in nodes if tags.has_role(each.node_group, _ROLE)]


class PlayedBake(ModifierBake):
    @classmethod
    def add(cls, obj: Object, name: str, point_count: int, place: int) -> "PlayedBake":
        """Add the modifier at index `place`, with a helper whose vertices are all at its origin."""
        helper = bpy.data.objects.new(name, bpy.data.meshes.new(name))
        helper.data.vertices.add(point_count)
        modifier = obj.modifiers.new("physbake", "NODES")
        modifier.node_group = _new_tree(name, helper)
        obj.modifiers.move(obj.modifiers.find(modifier.name), place)
        return cls(modifier)

    @property
    def helper(self) -> Object:
        return tags.details_of(self.modifier.node_group).get("helper")

    def keep(self) -> str:
        if self.modifier.node_group.users > 1:  # A copy of the object plays it too.
            self.modifier.node_group = self.modifier.node_group.copy()
        tags.untag(self.modifier.node_group)
        return super().keep()

    def remove(self) -> None:
        tree, helper = self.modifier.node_group, self.helper
        super().remove()
        if tree.users:  # A copy of the object plays it too.
            return
        bpy.data.node_groups.remove(tree)
        if helper:
            for layer in layers_of(helper.data.shape_keys, NlaLayer):
                layer.remove()
            bpy.data.meshes.remove(helper.data)  # The object goes with it.


def _new_tree(name: str, helper: Object) -> ID:
    tree = new_modifier_tree(name)
    tags.tag(tree, _ROLE, helper=helper)
    node = partial(add_node, tree)
    mesh = node("GeometryNodeObjectInfo", 0, helper)["Geometry"]
    position, index = (node(f"GeometryNodeInput{each}", 0)[0] for each in ("Position", "Index"))
    offset = node("GeometryNodeSampleIndex", 1, mesh, position, index, data_type="FLOAT_VECTOR")[0]
    moved = node("GeometryNodeSetPosition", 2, node("NodeGroupInput", 1)[0], None, None, offset)
    node("NodeGroupOutput", 3, moved[0])
    return tree
