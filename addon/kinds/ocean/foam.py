"""Add Water and Foam: a material that shows foam where the tension map finds compression."""

from functools import partial

import bpy

from ...blender import compat
from ...blender.nodes import add_node
from ...blender.types import ID, Object
from ...write.tension import add_tension_map

# The mean compression of the edges at which foam begins, and at which it is solid.
_BEGINS, _FULL = 0.09, 0.2


def add_foam(obj: Object) -> None:
    """Add the tension map, and put the new material in the first slot."""
    add_tension_map(obj)
    obj.data.materials.append(_new_material())
    first, last = obj.material_slots[0], obj.material_slots[-1]
    first.material, last.material = last.material, first.material


def _new_material() -> ID:
    material = bpy.data.materials.new("Ocean")
    material.diffuse_color = (0.02, 0.12, 0.2, 1.0)
    tree = compat.node_tree_of(material)
    node, shader = partial(add_node, tree), tree.nodes["Principled BSDF"]
    squeeze = node("ShaderNodeAttribute", -4, attribute_name="compression")["Fac"]
    grain = node("ShaderNodeTexNoise", -4)
    grain[0].node.inputs["Scale"].default_value = 120.0
    grain[0].node.inputs["Detail"].default_value = 6.0
    ragged = node("ShaderNodeMath", -3, squeeze, grain[0], operation="MULTIPLY")[0]
    # The noise averages 0.5, so the thresholds are halved.
    foam = node("ShaderNodeMapRange", -2, ragged, _BEGINS / 2.0, _FULL / 2.0)[0]
    foam.node.label = "Foam"
    colour = node("ShaderNodeMixRGB", -1, foam, (0.005, 0.05, 0.09, 1.0), (0.85, 0.88, 0.9, 1.0))[0]
    tree.links.new(colour, shader.inputs["Base Color"])
    roughness = node("ShaderNodeMapRange", -1, foam, 0.0, 1.0, 0.08, 0.8)[0]
    tree.links.new(roughness, shader.inputs["Roughness"])
    shader.inputs["IOR"].default_value = 1.333
    return material
