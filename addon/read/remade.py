"""Making a stand-in show a remade cage: the mesh of a curve, or a finer mesh than the artist's.

It is all done with modifiers on the stand-in, so Blender evaluates it on any frame and in any pose.
The finer mesh is made once, and each of its vertices follows the nearest point of the coarse one.
Hooks, bindings and shape keys therefore act on the vertices that they were made for.
"""

from collections.abc import Callable
from functools import partial

import bpy
import numpy as np

from ...core.geometry.weld import diagonal
from ..blender import arrays, metaballs
from ..blender.evaluator import Evaluator
from ..blender.nodes import add_node, new_modifier_tree
from ..blender.types import Mesh, Object, Scene, Struct
from . import stack
from .coarseness import fineness_of, steady_scale
from .remesh import remesh

_NAME = "physbake cage"
_HOLDING_GROUPS = ("pin_group", "stitch_group")  # The settings whose groups must not spread.
_WHOLLY_INSIDE = 0.9999  # An interpolated 1, apart from rounding.
_PLACE, _SQUARE = "physbake corner", "physbake corner squared"  # Attributes of `_mark_corners`.
_MAX_CORNER_VARIANCE = 1e-6  # In squared diagonals of the mesh. It is a few times the rounding.

Node = Callable[..., Struct]  # `add_node`, for one tree.


def remake(copy: Object, obj: Object, evaluator: Evaluator) -> Object:
    """The stand-in for an object's remade cage, given a copy with only the cage's modifiers."""
    settings, scale = stack.cage_settings(obj), steady_scale(obj)
    assert settings
    if subdivision := stack.adopted_subdivision(obj):
        levels = fineness_of(obj.data, scale).levels_for(settings.resolution)
        copy.modifiers[subdivision.name].levels = max(subdivision.levels, levels)
    is_curve = obj.type != "MESH"
    stand_in = _as_mesh(copy, obj, evaluator) if is_curve else copy
    if is_curve or any(map(stack.has_artists_nodes, copy.modifiers)):
        _add_modifier(stand_in, evaluator, _realised)
    held = list(dict.fromkeys(filter(None, (getattr(settings, n, "") for n in _HOLDING_GROUPS))))
    hangs = not is_curve and _hangs_by_corners(obj, settings.pin_group)
    for group in held:
        _mark_painted(stand_in, group, evaluator)
    if hangs:
        _mark_corners(stand_in, evaluator)

    if settings.refine != "NEVER":
        coarse = evaluator.own(_first_mesh(stand_in, evaluator.original_scene))
        fineness = fineness_of(coarse, scale)
        is_forced = is_curve or settings.refine == "ALWAYS"
        if fineness.size and (is_forced or fineness.is_under(stack.MIN_FACES_ACROSS)):
            fine = evaluator.own(coarse.copy())
            remesh(fine, scale, fineness.size / settings.resolution, is_curve)
            _add_modifier(stand_in, evaluator, partial(_following, coarse, fine, evaluator))
    for group in held:
        _add_modifier(stand_in, evaluator, partial(_confined, group))
    if hangs:
        _add_modifier(stand_in, evaluator, partial(_at_corners, settings.pin_group))
    if stack.can_tear(obj):
        _add_modifier(stand_in, evaluator, partial(_split, settings.tear_group))
    if obj.add_rest_position_attribute and stack.rests_as_remade(obj):
        _add_modifier(stand_in, evaluator, _at_rest)
    return stand_in


def _as_mesh(copy: Object, obj: Object, evaluator: Evaluator) -> Object:
    """A mesh object that moves with the copy of a curve or a metaball, and has its surface.

    Blender makes a metaball's vertices anew whenever it changes, so only its first ones are used.
    """
    is_live = obj.type != "META"
    mesh = (
        bpy.data.meshes.new(_NAME)
        if is_live
        else metaballs.surface_of(obj, evaluator.original_scene)
    )
    made = evaluator.own(bpy.data.objects.new(_NAME, evaluator.own(mesh)))
    made.constraints.new("COPY_TRANSFORMS").target = copy
    if is_live:
        _add_modifier(
            made, evaluator, lambda node, _: node("GeometryNodeObjectInfo", 0, copy)["Geometry"]
        )
    return made


def _realised(node: Node, geometry: Struct) -> Struct:
    """One mesh of all that the geometry shows, with its instances."""
    whole = node("GeometryNodeRealizeInstances", 1, geometry)[0]
    return node("GeometryNodeSeparateComponents", 2, whole)["Mesh"]


def _split(group: str, node: Node, geometry: Struct) -> Struct:
    """Give each face its own vertices, along the edges that have any weight in a group."""
    split = node("GeometryNodeSplitEdges", 2, geometry)
    if group:
        weights = node("GeometryNodeInputNamedAttribute", 1, group)[0]
        split[0].id_data.links.new(weights, split[0].node.inputs["Selection"])
    return split[0]


def _first_mesh(stand_in: Object, scene: Scene) -> Mesh:
    """A new mesh with the stand-in's shape on the scene's first frame."""
    with Evaluator(scene) as evaluator:
        evaluator.want_mesh(stand_in)
        evaluator.go_to(scene.frame_start)
        return evaluator.mesh_copy(stand_in)


def _following(
    coarse: Mesh, fine: Mesh, evaluator: Evaluator, node: Node, geometry: Struct
) -> Struct:
    """The fine mesh, moved as the input has moved from the coarse one.

    An input with another number of vertices passes through, so that the cage notices it.
    """
    holders = (evaluator.own(bpy.data.objects.new(_NAME, mesh)) for mesh in (coarse, fine))
    before, finer = (node("GeometryNodeObjectInfo", 0, each)["Geometry"] for each in holders)
    position, index = (node(f"GeometryNodeInput{each}", 0)[0] for each in ("Position", "Index"))
    now = node("GeometryNodeSampleIndex", 1, geometry, position, index, data_type="FLOAT_VECTOR")[0]
    moves = node("ShaderNodeVectorMath", 2, now, position, operation="SUBTRACT")[0]
    # The next node would otherwise count the index over face corners.
    moves = node("GeometryNodeFieldOnDomain", 2, moves, data_type="FLOAT_VECTOR")[0]
    near = node("GeometryNodeSampleNearestSurface", 3, before, moves, data_type="FLOAT_VECTOR")[0]
    moved = node("GeometryNodeSetPosition", 4, finer, None, None, near)[0]
    count = node("GeometryNodeAttributeDomainSize", 1, geometry)["Point Count"]
    is_same = node("ShaderNodeMath", 2, count, len(coarse.vertices), 0.0, operation="COMPARE")[0]
    return node("GeometryNodeSwitch", 5, is_same, geometry, moved, input_type="GEOMETRY")[0]


def _mark_painted(stand_in: Object, group: str, evaluator: Evaluator) -> None:
    """Before the mesh is divided, give 1 to the vertices that have a weight, for `_confined`."""

    def marked(node: Node, geometry: Struct) -> Struct:
        weight = node("GeometryNodeInputNamedAttribute", 0, group)[0]
        mark = node("ShaderNodeMath", 1, weight, 0.0, operation="GREATER_THAN")[0]
        return node("GeometryNodeStoreNamedAttribute", 2, geometry, None, _mark_of(group), mark)[0]

    modifiers = stand_in.modifiers
    last = len(modifiers)
    place = next((i for i, each in enumerate(modifiers) if stack.adds_detail(each)), last)
    if all(each.type != "MULTIRES" for each in modifiers[place:]):
        _add_modifier(stand_in, evaluator, marked)
        modifiers.move(last, place)
        return
    # No nodes can go above a Multires modifier, so the marks go into a copy of the mesh.
    mesh = stand_in.data = evaluator.own(stand_in.data.copy())
    vertices, groups, weights = arrays.weights_of(mesh)
    painted = vertices[(groups == stand_in.vertex_groups.find(group)) & (weights > 0.0)]
    marks = np.isin(np.arange(len(mesh.vertices)), painted).astype(np.float32)
    mesh.attributes.new(_mark_of(group), "FLOAT", "POINT").data.foreach_set("value", marks)


def _confined(group: str, node: Node, geometry: Struct) -> Struct:
    """Keep a weight only between vertices that all had one.

    Interpolation would spread the pins of an edge over the whole face, and hang that on springs.
    """
    weight, mark = (
        node("GeometryNodeInputNamedAttribute", 0, n)[0] for n in (group, _mark_of(group))
    )
    is_outside = node("ShaderNodeMath", 1, mark, _WHOLLY_INSIDE, operation="LESS_THAN")[0]
    kept = node("GeometryNodeSwitch", 2, is_outside, weight, 0.0, input_type="FLOAT")[0]
    stored = node("GeometryNodeStoreNamedAttribute", 3, geometry, None, group, kept)[0]
    cleaned = node("GeometryNodeRemoveAttribute", 4, stored)[0]
    cleaned.node.inputs["Name"].default_value = _mark_of(group)
    return cleaned


def _hangs_by_corners(obj: Object, group: str) -> bool:
    """Whether it is one face, with all its corners pinned. That would pin the whole face."""
    _, groups, weights = arrays.weights_of(obj.data)
    is_pin = (groups == obj.vertex_groups.find(group)) & (weights == 1.0)
    return len(obj.data.polygons) == 1 and int(is_pin.sum()) == len(obj.data.vertices)


def _mark_corners(stand_in: Object, evaluator: Evaluator) -> None:
    """Give each vertex its place p and p², for `_at_corners`."""
    mesh = stand_in.data = evaluator.own(stand_in.data.copy())
    places = arrays.positions_of(mesh)
    places = ((places - places.mean(axis=0)) / (diagonal(places) or 1.0)).astype(np.float32)
    mesh.attributes.new(_PLACE, "FLOAT_VECTOR", "POINT").data.foreach_set("vector", places.ravel())
    mesh.attributes.new(_SQUARE, "FLOAT", "POINT").data.foreach_set(
        "value", (places**2).sum(axis=1)
    )


def _at_corners(group: str, node: Node, geometry: Struct) -> Struct:
    """Keep a weight only at the artist's own vertices. Between them, p² exceeds p . p."""
    weight = node("GeometryNodeInputNamedAttribute", 0, group)[0]
    square = node("GeometryNodeInputNamedAttribute", 0, _SQUARE)[0]
    place = node("GeometryNodeInputNamedAttribute", 0, _PLACE, data_type="FLOAT_VECTOR")[0]
    own = node("ShaderNodeVectorMath", 1, place, place, operation="DOT_PRODUCT")["Value"]
    is_corner = node("ShaderNodeMath", 2, square, own, _MAX_CORNER_VARIANCE, operation="COMPARE")[0]
    kept = node("ShaderNodeMath", 3, weight, is_corner, operation="MULTIPLY")[0]
    geometry = node("GeometryNodeStoreNamedAttribute", 4, geometry, None, group, kept)[0]
    for name in (_PLACE, _SQUARE):
        geometry = node("GeometryNodeRemoveAttribute", 5, geometry)[0]
        geometry.node.inputs["Name"].default_value = name
    return geometry


def _at_rest(node: Node, geometry: Struct) -> Struct:
    """Take the present positions for the rest positions, which the tension map measures from."""
    inputs = (geometry, None, "rest_position", node("GeometryNodeInputPosition", 0)[0])
    return node("GeometryNodeStoreNamedAttribute", 1, *inputs, data_type="FLOAT_VECTOR")[0]


def _mark_of(group: str) -> str:
    return f"physbake {group}"


def _add_modifier(
    obj: Object, evaluator: Evaluator, build: Callable[[Node, Struct], Struct]
) -> None:
    """Add a nodes modifier at the end. `build` turns its input geometry into its output."""
    tree = evaluator.own(new_modifier_tree(f".{_NAME}"))
    node = partial(add_node, tree)
    node("NodeGroupOutput", 6, build(node, node("NodeGroupInput", 0)[0]))
    for each in obj.modifiers:
        each.use_pin_to_last = False
    obj.modifiers.new(_NAME, "NODES").node_group = tree
