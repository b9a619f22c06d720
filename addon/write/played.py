"""A bake that Geometry Nodes play from a helper mesh, which is in no scene.

Only the node group points at the helper. Hair needs this since Curves objects cannot have shape
keys, and a rigid body to freeze its modifiers.
"""

from collections.abc import Callable

import bpy

from ..blender import tags
from ..blender.nodes import new_modifier_tree
from ..blender.transaction import Transaction
from ..blender.types import ID, Mesh, Object
from .bake import ModifierBake
from .layer import NlaLayer, layers_of


def played_bakes(obj: Object) -> list["PlayedBake"]:
    nodes = (modifier for modifier in obj.modifiers if modifier.type == "NODES")
    return [PlayedBake(each) for each in nodes if tags.has_role(each.node_group, tags.PLAYER)]


class PlayedBake(ModifierBake):
    @classmethod
    def add(
        cls,
        obj: Object,
        name: str,
        mesh: Mesh,
        place: int,
        add_nodes: Callable[[ID, Object], None],
        transaction: Transaction,
    ) -> "PlayedBake":
        """Add the modifier at index `place`. add_nodes: it gets the empty group and the helper."""
        helper, tree = bpy.data.objects.new(name, mesh), new_modifier_tree(name)
        tags.tag(tree, tags.PLAYER, helper=helper)
        add_nodes(tree, helper)
        return cls.insert(obj, tree, place, transaction)

    @classmethod
    def insert(cls, obj: Object, tree: ID, place: int, transaction: Transaction) -> "PlayedBake":
        """Add a modifier at index `place`, for a group that has the role PLAYER."""
        modifier = obj.modifiers.new("physbake", "NODES")
        modifier.node_group = tree
        transaction.on_failure((bake := cls(modifier)).remove)
        obj.modifiers.move(obj.modifiers.find(modifier.name), place)
        return bake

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
