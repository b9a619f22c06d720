"""Helpers that build sheets, garments and hair, for the demos, the tests and the benchmarks."""

import math

import bpy
import numpy as np

from ...core.arrays import Array
from ..blender.types import Object
from . import props

_GOLDEN_ANGLE = math.pi * (3.0 - math.sqrt(5.0))  # In radians. It spreads the roots evenly.


def sheet(name: str, points: Array, is_tube: bool = False) -> Object:
    """Make quads from (rows, columns, 3) points. A tube joins its last column to its first."""
    corners = np.arange(points.size // 3).reshape(points.shape[:2])
    if is_tube:
        corners = np.column_stack([corners, corners[:, 0]])
    quads = np.stack([corners[:-1, :-1], corners[1:, :-1], corners[1:, 1:], corners[:-1, 1:]], -1)
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points.reshape(-1, 3).tolist(), [], quads.reshape(-1, 4).tolist())
    mesh.shade_smooth()
    return props.linked(name, mesh)


def lattice(xs: Array, ys: Array, z: float = 0.0) -> Array:
    """A level grid of points, as (xs, ys, 3)."""
    x, y = np.meshgrid(xs, ys, indexing="ij")
    return np.stack([x, y, np.full_like(x, z)], axis=-1)


def skirt(name: str, heights: Array, radii: Array, around: int, depth: float = 1.0) -> Object:
    """Make a tube whose first ring is pinned. `depth` is its size along y over that along x."""
    angles = np.linspace(0.0, math.tau, around, endpoint=False)
    ring = np.column_stack([np.cos(angles), depth * np.sin(angles), np.zeros(around)])
    points = radii[:, None, None] * ring + heights[:, None, None] * np.eye(3)[2]
    obj = sheet(name, points, is_tube=True)
    props.paint(obj, "Pins", np.arange(len(heights) * around) < around)
    return obj


def wear(obj: Object, rig: Object, bone: str) -> None:
    """Skin the whole mesh to one bone."""
    props.paint(obj, bone, np.ones(len(obj.data.vertices)))
    obj.modifiers.new("Armature", "ARMATURE").object = rig


def bob(count: int, points: int = 11, length: float = 0.3, radius: float = 0.1) -> Array:
    """A haircut, as (count, points, 3): strands that grow from a ball's top and fall around it."""
    ups = 1.0 - 0.9 * (np.arange(count) + 0.5) / count
    angles, flat = _GOLDEN_ANGLE * np.arange(count), np.sqrt(1.0 - ups**2)
    way = np.column_stack([flat * np.cos(angles), flat * np.sin(angles), ups])
    strands = [radius * way]
    for _ in range(points - 1):
        strands.append(strands[-1] + way * length / (points - 1))
        outward = strands[-1] / np.linalg.norm(strands[-1], axis=1, keepdims=True)
        way = way * (0.4, 0.4, 0.3) - (0.0, 0.0, 1.0)
        way -= outward * np.minimum((way * outward).sum(axis=1, keepdims=True), 0.0)
        way /= np.linalg.norm(way, axis=1, keepdims=True)
    return np.stack(strands, axis=1)


def groom(name: str, strands: Array, surface: Object | None) -> Object:
    """Make a hair object from (count, points, 3) strands in the surface's space."""
    curves = bpy.data.hair_curves.new(name)
    curves.add_curves([strands.shape[1]] * len(strands))
    curves.attributes["position"].data.foreach_set("vector", strands.astype(np.float32).ravel())
    obj = props.linked(name, curves)
    obj.parent = curves.surface = surface
    return obj


def shaking_head(strand_count: int) -> Object:
    """Make an animated head, and return its hair, which is not simulated yet."""
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.1, location=(0.0, 0.0, 0.6))
    head = props.just_added("Head", smooth=True)
    turns = {1: 0.0, 6: 0.6, 14: -0.7, 22: 0.7, 30: -0.7, 38: 0.0}
    props.key(head, "rotation_euler", {f: (0.0, 0.3 * z, z) for f, z in turns.items()})
    hair = groom("Hair", bob(strand_count), head)
    radii = hair.data.attributes.new("radius", "FLOAT", "POINT")
    radii.data.foreach_set("value", np.full(len(hair.data.points), 4e-4, np.float32))
    return hair
