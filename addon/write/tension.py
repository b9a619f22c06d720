"""The tension map: Geometry Nodes that compare each edge's length with its length at rest.

They store the attributes `stretch` and `compression`, for shaders, and need no add-on to run.
"""

from functools import partial

import bpy

from ..blender import tags
from ..blender.nodes import add_node, new_modifier_tree
from ..blender.types import ID, Object, Struct
from ..read import stack

_ROLE = "tension"
# The modifiers that change the lengths of edges, but not their rest positions.
_RESHAPING = {
    *("BEVEL", "CAST", "DISPLACE", "LAPLACIANSMOOTH", "MULTIRES", "REMESH", "SCREW", "SKIN"),
    *("SMOOTH", "SOLIDIFY", "SUBSURF", "WIREFRAME"),
}
_NAME = "physbake Tension"
AXES_ATTRIBUTE = "compression_axes"  # The part of `compression` that lies along each axis at rest.


def tension_modifier(obj: Object) -> Struct | None:
    nodes = (modifier for modifier in obj.modifiers if modifier.type == "NODES")
    return next((modifier for modifier in nodes if tags.has_role(modifier.node_group, _ROLE)), None)


def add_tension_map(obj: Object) -> None:
    """Add the modifier right after the cage, since a Subdivision Surface would count as tension."""
    obj.add_rest_position_attribute = True
    if tension_modifier(obj) is None:
        place = stack.cage_length(obj)
        trees = (tree for tree in bpy.data.node_groups if tags.has_role(tree, _ROLE))
        modifier = obj.modifiers.new(_NAME, "NODES")
        modifier.node_group = next(trees, None) or _new_tree()
        obj.modifiers.move(obj.modifiers.find(modifier.name), place)


def add_compression_axes(modifier: Struct) -> None:
    """Make a tension map store them too, after all that it does already."""
    stores = (each for each in modifier.node_group.nodes if each.type == "STORE_NAMED_ATTRIBUTE")
    if any(each.inputs["Name"].default_value == AXES_ATTRIBUTE for each in stores):
        return
    if modifier.node_group.library:
        modifier.node_group = modifier.node_group.copy()
    tree = modifier.node_group
    node, output = partial(add_node, tree), next(e for e in tree.nodes if e.type == "GROUP_OUTPUT")
    rest_ends, now, then = _edge_lengths(tree)
    edge = node("ShaderNodeVectorMath", 2, *rest_ends, operation="SUBTRACT")[0]
    along = node("ShaderNodeVectorMath", 3, edge, operation="NORMALIZE")[0]
    squares = node("ShaderNodeVectorMath", 4, along, along, operation="MULTIPLY")[0]
    parts = node(
        "ShaderNodeVectorMath", 5, squares, _excess(tree, then, now, then), operation="MULTIPLY"
    )[0]
    mean = node("GeometryNodeFieldOnDomain", 6, parts, domain="EDGE", data_type="FLOAT_VECTOR")[0]
    for link in output.inputs[0].links:
        inputs = (link.from_socket, None, AXES_ATTRIBUTE, mean)
        store = node("GeometryNodeStoreNamedAttribute", 9, *inputs, data_type="FLOAT_VECTOR")
        tree.links.new(store[0], output.inputs[0])


def false_tension_from(obj: Object) -> Struct | None:
    """A modifier before the map that shows as tension even at rest, if there is one."""
    modifiers = [] if stack.rests_as_remade(obj) else stack.shaping_modifiers(obj)
    return next((each for each in modifiers if each.type in _RESHAPING), None)


def _new_tree() -> ID:
    tree = new_modifier_tree(_NAME)
    tags.tag(tree, _ROLE)
    node, (_, now, then) = partial(add_node, tree), _edge_lengths(tree)
    geometry = node("NodeGroupInput", 6)[0]
    differences = {"stretch": (now, then), "compression": (then, now)}
    for column, (name, pair) in enumerate(differences.items(), start=7):
        mean = node("GeometryNodeFieldOnDomain", 6, _excess(tree, *pair, then), domain="EDGE")[0]
        geometry = node("GeometryNodeStoreNamedAttribute", column, geometry, None, name, mean)[0]
    node("NodeGroupOutput", 10, geometry)
    return tree


def _excess(tree: ID, one: Struct, other: Struct, unit: Struct) -> Struct:
    """By how many units one length exceeds another, or 0."""
    change = add_node(tree, "ShaderNodeMath", 3, one, other, operation="SUBTRACT")[0]
    strain = add_node(tree, "ShaderNodeMath", 4, change, unit, operation="DIVIDE")[0]
    return add_node(tree, "ShaderNodeMath", 5, strain, 0.0, operation="MAXIMUM")[0]


def _edge_lengths(tree: ID) -> tuple[tuple[Struct, Struct], Struct, Struct]:
    """An edge's ends at rest, its length now, and its length at rest."""
    node = partial(add_node, tree)

    def rest_at(index: Struct) -> Struct:
        made = node("GeometryNodeFieldAtIndex", 1, data_type="FLOAT_VECTOR")[0]
        tree.links.new(index, made.node.inputs["Index"])
        tree.links.new(rest, made.node.inputs["Value"])
        return made

    rest = node("GeometryNodeInputNamedAttribute", 0, "rest_position", data_type="FLOAT_VECTOR")[0]
    first, second, *ends = node("GeometryNodeInputMeshEdgeVertices", 0)
    rest_ends = rest_at(first), rest_at(second)
    now, then = (
        node("ShaderNodeVectorMath", 2, *pair, operation="DISTANCE")["Value"]
        for pair in (ends, rest_ends)
    )
    return rest_ends, now, then
