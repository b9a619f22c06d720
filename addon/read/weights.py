"""Reading vertex groups in bulk.

Python can read weights only one vertex at a time. But Geometry Nodes can copy a group to an
attribute, which is then read in one call.
"""

from collections.abc import Iterable

import bpy
import numpy as np

from ...core.arrays import Floats, Indices
from ...core.steps import Steps
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.nodes import add_node, new_modifier_tree
from ..blender.types import ID, Mesh, Scene, Struct

_OUTPUT = "physbake weights"

Weights = dict[str, tuple[Indices, Floats]]  # By a group's name: its vertices and their weights.


def read_weights(scene: Scene, mesh: Mesh, names: Iterable[str]) -> Steps[Weights]:
    """The vertices with a weight above 0, and those weights, for each named group that exists."""
    weights: Weights = {}
    if not (wanted := set(names)):
        return weights
    with Evaluator(scene) as evaluator:
        carrier = evaluator.own(bpy.data.objects.new(_OUTPUT, mesh))
        # The mesh is copied, without its shape keys, so that its groups can be renamed.
        carrier.data = evaluator.own(bpy.data.meshes.new_from_object(carrier))
        tree, group_name = _copying_nodes()
        carrier.modifiers.new(_OUTPUT, "NODES").node_group = evaluator.own(tree)
        evaluator.want_mesh(carrier)

        for group in carrier.vertex_groups:
            if (name := group.name) not in wanted or not mesh.vertices:
                continue
            # An attribute of the same name, such as a UV map, would be read in its place.
            group.name = f"{_OUTPUT} {group.index}"
            group_name.default_value = group.name
            evaluator.update()
            values = arrays.read(evaluator[carrier].data.attributes[_OUTPUT].data, "value")
            vertices = np.flatnonzero(values > 0.0).astype(np.int32)
            weights[name] = (vertices, values[vertices].astype(np.float64))
            yield 0.0
    return weights


def _copying_nodes() -> tuple[ID, Struct]:
    """A node tree that copies a vertex group to an attribute, and its socket for the name."""
    tree = new_modifier_tree(_OUTPUT)
    group = add_node(tree, "GeometryNodeInputNamedAttribute", 0)[0]
    geometry = add_node(tree, "NodeGroupInput", 0)[0]
    stored = add_node(tree, "GeometryNodeStoreNamedAttribute", 1, geometry, None, _OUTPUT, group)
    add_node(tree, "NodeGroupOutput", 2, stored[0])
    return tree, group.node.inputs["Name"]
