"""Building Geometry Nodes trees, which let a bake play in a Blender without the add-on."""

import bpy

from .types import ID, Struct

_SPACING = 200  # Between the rows and columns of nodes, in the node editor's units.


def new_modifier_tree(name: str) -> ID:
    """An empty node group for a modifier, with one geometry input and one geometry output."""
    tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
    tree.is_modifier = True
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    return tree


def add_node(tree: ID, kind: str, column: int, *inputs: object, **settings: object) -> Struct:
    """Add a node at the bottom of a column, and return its output sockets.

    inputs: sockets to link or values to set, in the order of the node's inputs. None skips one.
    settings: properties of the node.
    """
    row = sum(each.location.x == _SPACING * column for each in tree.nodes)
    made = tree.nodes.new(kind)
    made.location = (_SPACING * column, -_SPACING * row)
    for name, value in settings.items():
        setattr(made, name, value)
    for socket, value in zip(made.inputs, inputs, strict=False):
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, socket)
        elif value is not None:
            socket.default_value = value
    return made.outputs
