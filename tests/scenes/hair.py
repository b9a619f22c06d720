"""Long hair on a character, and the measure of how much of it is inside the body."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ...addon.blender import arrays
from ...addon.blender.nodes import add_node, new_modifier_tree
from ...addon.blender.types import Object
from ...addon.demo import props, wardrobe
from ...core.arrays import Array
from ...core.collision.colliders import still_colliders
from ...core.collision.interior import inside_of
from ...core.geometry.normals import unit_rows
from ...core.geometry.transforms import transform_points
from ..crossings import surface_of
from .characters import MANNEQUINY, character

_SCALP_SIDE = 13  # Its vertices along each side.
_BACK = np.array([0.0, 1.0, 0.0])  # The characters face along -y.


def long_haired_mannequin(
    action: str, frames: int, count: int, **groom: Any
) -> tuple[Object, Object]:
    """In a new scene: the body and its hair. The action starts on the first frame, and repeats."""
    rig, body = character(MANNEQUINY, action)
    props.play_in_a_loop(rig, rig.animation_data.action)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, frames
    return body, long_hair(body, count, **groom)


def long_hair(
    body: Object, count: int, points: int = 16, length: float = 0.55, is_tied: bool = False
) -> Object:
    """Hair on a scalp that the bone "head" carries, groomed in the rest pose. It hits the body.

    is_tied: it is gathered at the back of the head, and the attribute "Ties" marks the place.
    """
    rig = body.find_armature()
    rig.data.pose_position = "REST"
    bpy.context.view_layer.update()
    vertices, triangles = surface_of(body)
    mesh = BVHTree.FromPolygons(vertices.tolist(), triangles.tolist())
    head = vertices[vertices[:, 2] > vertices[:, 2].max() - 0.15]
    centre = np.append((head.min(axis=0) + head.max(axis=0))[:2] / 2.0, head[:, 2].max() - 0.1)
    scalp, grid = _scalp(mesh, centre)
    wardrobe.wear(scalp, rig, "head")

    places = np.random.default_rng(0).uniform(0.01, 0.99, (count, 2))
    band = _nearest(mesh, centre + 0.15 * _BACK[None])[0][0] + 0.03 * _BACK if is_tied else None
    strands = _combed(mesh, centre, _on_grid(grid, places), points, length, band)
    hair = wardrobe.groom("Hair", strands, scalp)
    hair.data.surface_uv_map = "UVMap"
    attachments = hair.data.attributes.new("surface_uv_coordinate", "FLOAT2", "CURVE")
    attachments.data.foreach_set("vector", places.ravel())
    arrays.set_attribute(hair.data, "radius", "FLOAT", np.full(count * points, 6e-4))
    if is_tied:
        nearest = np.linalg.norm(strands - band, axis=2).argmin(axis=1)
        arrays.set_attribute(hair.data, "Ties", "INT", np.arange(points) == nearest[:, None])
    tree = new_modifier_tree("Surface Deform")
    deform = add_node(
        tree, "GeometryNodeDeformCurvesOnSurface", 1, add_node(tree, "NodeGroupInput", 0)[0]
    )
    add_node(tree, "NodeGroupOutput", 2, deform[0])
    hair.modifiers.new(tree.name, "NODES").node_group = tree
    rig.data.pose_position = "POSE"
    props.add_kind(body, "COLLIDER")
    return props.add_hair(hair, **({"tie_attribute": "Ties"} if is_tied else {}))


def interpolate(hair: Object, density: float) -> None:
    """Add Blender's own Interpolate Hair Curves. density: in strands a square metre."""
    name, folder = "Interpolate Hair Curves", Path(bpy.utils.system_resource("DATAFILES"), "assets")
    (library,) = folder.rglob("procedural_hair_node_assets.blend")
    with bpy.data.libraries.load(str(library)) as (_, loaded):
        loaded.node_groups = [name]
    tree, (group,) = new_modifier_tree("Interpolate"), loaded.node_groups
    curves = add_node(tree, "NodeGroupInput", 0)[0]
    node = add_node(tree, "GeometryNodeGroup", 1, curves, node_tree=group).data
    if "Resting Surface" in node.inputs:  # Blender 5 finds the surface and its UVs by itself.
        node.inputs["Resting Surface"].default_value = False
    else:
        uvs = add_node(
            tree, "GeometryNodeInputNamedAttribute", 0, "UVMap", data_type="FLOAT_VECTOR"
        )
        tree.links.new(uvs[0], node.inputs["Surface UV Map"])
        next(e for e in node.inputs if e.type == "OBJECT").default_value = hair.data.surface
    node.inputs["Density"].default_value = density
    add_node(tree, "NodeGroupOutput", 2, node.outputs[0])
    hair.modifiers.new(name, "NODES").node_group = tree


def strands_shown(hair: Object) -> Array:
    """(strands, points, 3), in world space on the current frame."""
    shown = hair.evaluated_get(bpy.context.evaluated_depsgraph_get())
    points = transform_points(
        arrays.transform_of(shown.matrix_world), arrays.positions_of(shown.data)
    )
    return points.reshape(len(shown.data.curves), -1, 3)


def fractions_inside(hair: Object, body: Object) -> Array:
    """On each frame, the fraction of the points that are shown inside the body, roots apart."""
    scene, fractions = bpy.context.scene, []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        fractions.append(are_inside(strands_shown(hair)[:, 1:], surface_of(body)).mean())
    return np.array(fractions)


def are_inside(points: Array, mesh: tuple[Array, Array]) -> Array:
    """The mesh may have holes, so it must wind round a point as seen from above and from below."""
    answers = []
    for flip in ((1.0, 1.0, 1.0), (1.0, -1.0, -1.0)):
        solid = still_colliders([(mesh[0] * flip, mesh[1])])
        solid.surfaces.parts["closed"] = True
        answers.append(inside_of(solid, 0, points.reshape(-1, 3) * flip))
    return np.logical_and(*answers).reshape(points.shape[:-1])


def _nearest(mesh: BVHTree, points: Array) -> tuple[Array, Array]:
    """The nearest points of a mesh, and its normals there."""
    found = np.array(
        [(*foot, *normal) for foot, normal, *_ in map(mesh.find_nearest, points.tolist())]
    )
    return found[:, :3], found[:, 3:]


def _scalp(mesh: BVHTree, centre: Array) -> tuple[Object, Array]:
    """A square grid, wrapped onto the top and the back of the head. Also returns its points."""
    u, v = np.meshgrid(*[np.linspace(-1.0, 1.0, _SCALP_SIDE)] * 2, indexing="ij")
    x, y = 1.35 * u * np.sqrt(1.0 - v * v / 2.0), 1.35 * v * np.sqrt(1.0 - u * u / 2.0)
    angle, tilt = np.hypot(x, y), 0.55
    x, y, z = x * np.sinc(angle / np.pi), y * np.sinc(angle / np.pi), np.cos(angle)
    ways = np.stack(
        [x, y * np.cos(tilt) + z * np.sin(tilt), z * np.cos(tilt) - y * np.sin(tilt)], -1
    )
    grid = _nearest(mesh, centre + 0.115 * ways.reshape(-1, 3))[0].reshape(ways.shape)
    scalp = wardrobe.sheet("Scalp", grid)
    corners = arrays.read(scalp.data.loops, "vertex_index", dtype=np.int32)
    uvs = np.stack([u, v], axis=-1).reshape(-1, 2)[corners] / 2.0 + 0.5
    scalp.data.uv_layers.new(name="UVMap").data.foreach_set("uv", uvs.ravel())
    scalp.add_rest_position_attribute = True
    return scalp, grid


def _on_grid(grid: Array, places: Array) -> Array:
    cells, parts = np.divmod(places * (_SCALP_SIDE - 1), 1.0)
    (i, j), (s, t) = cells.astype(int).T, parts.T[..., None]
    rows = [grid[i + k, j] * (1.0 - t) + grid[i + k, j + 1] * t for k in (0, 1)]
    return rows[0] * (1.0 - s) + rows[1] * s


def _combed(
    mesh: BVHTree,
    centre: Array,
    roots: Array,
    points: int,
    length: float,
    band: Array | None,
) -> Array:
    """Strands that are combed back over the body, or to a band, and then hang down."""
    step, ways = length / (points - 1), unit_rows(roots - centre)
    heights = (
        0.008 + 0.006 * ways[:, 2:] + np.random.default_rng(1).uniform(0, 0.004, (len(roots), 1))
    )
    strands, is_past = [roots], np.zeros((len(roots), 1), bool)
    for _ in range(points - 1):
        last = strands[-1]
        sweep = 1.2 * np.clip((centre[1] + 0.08 - last[:, 1:2]) / 0.1, 0.0, 1.0)
        aims = unit_rows(sweep * _BACK + ways * (0.3, 0.0, 0.0) * (sweep > 0.0) - (0.0, 0.0, 0.7))
        if band is not None:
            goals: Array = band + 0.012 * ways * (1.0, 0.0, 1.0) - last
            is_past |= np.linalg.norm(goals, axis=1, keepdims=True) < 0.6 * step
            spread = 0.08 * ways * (1.0, 0.0, 0.0) + (0.05 + 0.1 * ways[:, 2:]) * _BACK
            aims = unit_rows(np.where(is_past, spread - (0.0, 0.0, 1.0), goals))
        point = last + step * aims
        for _ in range(3):
            feet, normals = _nearest(mesh, point)
            lift = heights - ((point - feet) * normals).sum(axis=1, keepdims=True)
            is_near = np.linalg.norm(point - feet, axis=1, keepdims=True) < step
            point = last + step * unit_rows(point + normals * lift.clip(0.0) * is_near - last)
        strands.append(point)
    return np.stack(strands, axis=1)
