"""Reading vertex groups that modifiers change from frame to frame."""

from collections.abc import Collection, Iterator

from ...core.arrays import Floats
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.nodes import add_node, new_modifier_tree
from ..blender.types import ID, Object, Struct
from . import stack

_OUTPUT = "physbake live weights"
_WEIGHT_MODIFIERS = {"VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_PROXIMITY"}


def painting_length(obj: Object, groups: Collection[str]) -> int:
    """The number of modifiers up to the last that may write to one of some groups."""
    painting = (
        at for at, e in enumerate(obj.modifiers, 1) if e.show_viewport and _paints(e, groups)
    )
    return max(painting, default=0) if groups else 0


class LiveWeights:
    """It reads a stand-in, to which it adds nodes that copy each group to an attribute."""

    def __init__(self, stand_in: Object, groups: Collection[str], evaluator: Evaluator) -> None:
        self.stand_in, self._groups = stand_in, sorted(groups)
        tree = evaluator.own(new_modifier_tree(_OUTPUT))
        geometry = add_node(tree, "NodeGroupInput", 0)[0]
        for index, name in enumerate(self._groups):
            weights = add_node(tree, "GeometryNodeInputNamedAttribute", index, name)[0]
            stored = (geometry, None, f"{_OUTPUT} {index}", weights)
            geometry = add_node(tree, "GeometryNodeStoreNamedAttribute", index + 1, *stored)[0]
        add_node(tree, "NodeGroupOutput", len(groups) + 1, geometry)
        stand_in.modifiers.new(_OUTPUT, "NODES").node_group = tree
        evaluator.want_mesh(stand_in)

    def read(self, evaluator: Evaluator) -> dict[str, Floats]:
        """By each group's name, the weights of all vertices."""
        attributes = evaluator[self.stand_in].data.attributes
        return {
            name: arrays.read(attributes[f"{_OUTPUT} {index}"].data, "value")
            .clip(0, 1)
            .astype(float)
            for index, name in enumerate(self._groups)
        }


def _paints(modifier: Struct, groups: Collection[str]) -> bool:
    if modifier.type in _WEIGHT_MODIFIERS:
        return modifier.vertex_group in groups
    if modifier.type == "VERTEX_WEIGHT_MIX":
        return modifier.vertex_group_a in groups
    if modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
        surfaces = modifier.canvas_settings.canvas_surfaces
        return any(e.surface_type == "WEIGHT" and e.output_name_a in groups for e in surfaces)
    if not stack.has_artists_nodes(modifier):
        return False
    sockets = (e for e in modifier.node_group.interface.items_tree if e.item_type == "SOCKET")
    has_field_output = sum(each.in_out == "OUTPUT" for each in sockets) > 1
    names = _stored_names(modifier.node_group)
    return has_field_output or any(e.is_linked or e.default_value in groups for e in names)


def _stored_names(tree: ID) -> Iterator[Struct]:
    """The Name socket of each Store Named Attribute node, also in nested groups."""
    for node in tree.nodes:
        if node.bl_idname == "GeometryNodeStoreNamedAttribute":
            yield node.inputs["Name"]
        elif getattr(node, "node_tree", None):
            yield from _stored_names(node.node_tree)
