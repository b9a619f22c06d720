"""The tension map: Geometry Nodes that compare each edge's length with its length at rest.

They store the attributes `stretch`, `compression` and `compression_axes`, for shaders, and need no
add-on to run.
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
    if (modifier := tension_modifier(obj)) is None:
        place, modifier = stack.cage_length(obj), obj.modifiers.new(_NAME, "NODES")
        obj.modifiers.move(obj.modifiers.find(modifier.name), place)
    if not _is_complete(modifier.node_group):
        trees = (tree for tree in bpy.data.node_groups if _is_complete(tree))
        modifier.node_group = next(trees, None) or _new_tree()


def _is_complete(tree: ID | None) -> bool:
    """A map from format 1 lacks the axes."""
    nodes = tree.nodes if tree and tags.has_role(tree, _ROLE) else ()
    stores = (each for each in nodes if each.type == "STORE_NAMED_ATTRIBUTE")
    return any(each.inputs["Name"].default_value == AXES_ATTRIBUTE for each in stores)


def false_tension_from(obj: Object) -> Struct | None:
    """A modifier before the map that shows as tension even at rest, if there is one."""
    modifiers = [] if stack.rests_as_remade(obj) else stack.shaping_modifiers(obj)
    return next((each for each in modifiers if each.type in _RESHAPING), None)


def _new_tree() -> ID:
    tree = new_modifier_tree(_NAME)
    tags.tag(tree, _ROLE)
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
    geometry = node("NodeGroupInput", 6)[0]
    differences = {"stretch": (now, then), "compression": (then, now)}
    for column, (name, pair) in enumerate(differences.items(), start=7):
        change = node("ShaderNodeMath", 3, *pair, operation="SUBTRACT")[0]
        strain = node("ShaderNodeMath", 4, change, then, operation="DIVIDE")[0]
        positive = node("ShaderNodeMath", 5, strain, 0.0, operation="MAXIMUM")[0]
        mean = node("GeometryNodeFieldOnDomain", 6, positive, domain="EDGE")[0]
        geometry = node("GeometryNodeStoreNamedAttribute", column, geometry, None, name, mean)[0]
    edge = node("ShaderNodeVectorMath", 2, *rest_ends, operation="SUBTRACT")[0]
    along = node("ShaderNodeVectorMath", 3, edge, operation="NORMALIZE")[0]
    squares = node("ShaderNodeVectorMath", 4, along, along, operation="MULTIPLY")[0]
    parts = node("ShaderNodeVectorMath", 5, squares, positive, operation="MULTIPLY")[0]
    mean = node("GeometryNodeFieldOnDomain", 6, parts, domain="EDGE", data_type="FLOAT_VECTOR")[0]
    inputs = (geometry, None, AXES_ATTRIBUTE, mean)
    node(
        "NodeGroupOutput",
        10,
        node("GeometryNodeStoreNamedAttribute", 9, *inputs, data_type="FLOAT_VECTOR")[0],
    )
    return tree
