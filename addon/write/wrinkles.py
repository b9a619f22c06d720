"""The wrinkle material: shader nodes that turn the tension map into a bump. They need no add-on.

Three sets of ridges lie across the three axes of the rest shape. Each shows as far as the skin is
compressed along its axis, so the wrinkles run across the compression, and stay on the skin.
"""

import math
from functools import partial

import bpy

from ...core.errors import BakeError
from ..blender import tags
from ..blender.nodes import add_node
from ..blender.types import ID, Object, Struct
from .tension import AXES_ATTRIBUTE, add_compression_axes, add_tension_map, tension_modifier

_ROLE = "wrinkles"
_NAME = "physbake Wrinkles"
# The group's inputs, with their defaults and tips.
_INPUTS = {
    "Wavelength": (0.02, "Distance from one furrow to the next, in the object's own units"),
    "Depth": (0.7, "Factor on the height of the wrinkles"),
    "Threshold": (0.15, "Compression that the skin takes without wrinkling"),
}
_ONSET = 0.2  # The compression beyond the threshold over which wrinkles fade in.
_SKIN_COLOUR = (0.6, 0.36, 0.27, 1.0)


def add_wrinkle_material(obj: Object, wavelength: float) -> None:
    """Add the tension map, and put the bump into the object's materials, or into a new one."""
    materials = {slot.material for slot in obj.material_slots if slot.material}
    for material in materials:
        if material.library or material.override_library:
            cause = f'its material "{material.name}" is linked from another file'
            raise BakeError(obj.name, cause, "Make the material local first")
    if not materials and (obj.data.library or obj.data.override_library):
        raise BakeError(
            obj.name, "its mesh is linked, and has no material", "Give the object one first"
        )
    if materials and not any(map(_shaders_of, materials)):
        cause = "none of its materials has a shader that takes a normal"
        raise BakeError(obj.name, cause, "Give one a Principled BSDF")
    add_tension_map(obj)
    add_compression_axes(tension_modifier(obj))
    for material in materials or [_new_material(obj)]:
        _insert(material, wavelength)


def _new_material(obj: Object) -> ID:
    material = bpy.data.materials.new("Skin")
    if not material.node_tree:  # Blender 5 makes the nodes by itself.
        material.use_nodes = True
    _shaders_of(material)[0].inputs["Base Color"].default_value = _SKIN_COLOUR
    obj.active_material = material
    return material


def _shaders_of(material: ID) -> list[Struct]:
    nodes = material.node_tree.nodes if material.node_tree else ()
    return [
        e for e in nodes if "Normal" in e.inputs and any(out.type == "SHADER" for out in e.outputs)
    ]


def _insert(material: ID, wavelength: float) -> None:
    """Whatever gave a shader its normal now gives it to the wrinkles."""
    for shader in _shaders_of(material):
        tree, normal = material.node_tree, shader.inputs["Normal"]
        before = normal.links[0].from_socket if normal.is_linked else None
        if before and before.node.type == "GROUP" and tags.has_role(before.node.node_tree, _ROLE):
            continue
        group = tree.nodes.new("ShaderNodeGroup")
        known = (each for each in bpy.data.node_groups if tags.has_role(each, _ROLE))
        group.node_tree = next(known, None) or _new_tree()
        group.location = (shader.location.x - 200, shader.location.y - 400)
        group.inputs["Wavelength"].default_value = wavelength
        before = before or add_node(tree, "ShaderNodeNewGeometry", -3)["Normal"]
        tree.links.new(before, group.inputs["Normal"])
        tree.links.new(group.outputs["Normal"], normal)


def _new_tree() -> ID:
    tree = bpy.data.node_groups.new(_NAME, "ShaderNodeTree")
    tags.tag(tree, _ROLE)
    for name, (default, tip) in _INPUTS.items():
        socket = tree.interface.new_socket(name, description=tip, socket_type="NodeSocketFloat")
        socket.default_value, socket.min_value = default, 0.0
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Normal", in_out=side, socket_type="NodeSocketVector")
    tree.interface.new_socket("Height", in_out="OUTPUT", socket_type="NodeSocketFloat")
    node = partial(add_node, tree)

    def number(column: int, operation: str, *inputs: object) -> Struct:
        return node("ShaderNodeMath", column, *inputs, operation=operation)[0]

    def vector(column: int, operation: str, *inputs: object) -> Struct:
        return node("ShaderNodeVectorMath", column, *inputs, operation=operation)[
            operation == "DOT_PRODUCT"
        ]

    def attribute(name: str) -> Struct:
        return node("ShaderNodeAttribute", 0, attribute_name=name)["Vector"]

    given, axes = node("NodeGroupInput", 0), attribute(AXES_ATTRIBUTE)
    place = vector(1, "DIVIDE", attribute("rest_position"), given["Wavelength"])
    noise = node("ShaderNodeTexNoise", 2)
    tree.links.new(place, noise[0].node.inputs["Vector"])
    noise[0].node.inputs["Scale"].default_value = 0.3
    noise[0].node.inputs["Detail"].default_value = 1.0
    phases = vector(
        4, "MULTIPLY", vector(3, "MULTIPLY_ADD", noise["Color"], (2.0,) * 3, place), (math.pi,) * 3
    )
    ridges = vector(
        6, "SUBTRACT", vector(5, "ABSOLUTE", vector(5, "COSINE", phases)), (2.0 / math.pi,) * 3
    )

    # The axis that is compressed most takes nearly all, since two sets of ridges would make a grid.
    sharpened = vector(2, "MULTIPLY", *[vector(1, "MULTIPLY", axes, axes)] * 2)
    total = vector(3, "DOT_PRODUCT", sharpened, (1.0,) * 3)
    wave = number(7, "DIVIDE", vector(7, "DOT_PRODUCT", ridges, sharpened), total)
    # Half of a vertex's edges run along a compression, so their mean is half of it.
    compression = number(
        3, "SUBTRACT", vector(2, "DOT_PRODUCT", axes, (2.0,) * 3), given["Threshold"]
    )
    # Unlike the root of the compression, this sets in gradually, so that wrinkles have no border.
    excess = number(4, "MAXIMUM", compression, 0.0)
    root = number(5, "DIVIDE", excess, number(5, "SQRT", number(4, "ADD", excess, _ONSET)))
    amplitude = number(6, "MULTIPLY", root, given["Depth"])
    height = number(8, "MULTIPLY", wave, amplitude)

    # The bump's distance is in the world's units, so the wavelength is carried there.
    scaled = node(
        "ShaderNodeVectorTransform", 7, (1.0, 0.0, 0.0), convert_from="OBJECT", convert_to="WORLD"
    )[0]
    length = node("ShaderNodeVectorMath", 8, scaled, operation="LENGTH")["Value"]
    bump = node("ShaderNodeBump", 10)[0]
    distance = number(
        9, "MULTIPLY", number(8, "MULTIPLY", given["Wavelength"], 2.0 / math.pi), length
    )
    for name, socket in (("Distance", distance), ("Height", height), ("Normal", given["Normal"])):
        tree.links.new(socket, bump.node.inputs[name])
    node("NodeGroupOutput", 11, bump, height)
    return tree
