"""The demo scenes whose settings are keyed."""

import math

import bpy
import numpy as np

from ..blender.types import Object
from . import props, wardrobe


def pillow() -> None:
    """Two flat squares of cloth, joined at their borders, are blown up."""
    props.add_kind(props.stage((1.1, -1.5, 0.8), (0.0, 0.0, 0.15), frames=60), "COLLIDER")
    cover = _flat_bag("Pillow", size=0.8, cells=32, gap=0.012)
    cover.location.z = 0.012
    props.colour(props.add_cloth(cover), (0.75, 0.2, 0.12))
    props.key(cover.physbake.cloth, "pressure", {1: 2.0, 26: 2.7, 56: 30.0})


def _flat_bag(name: str, size: float, cells: int, gap: float) -> Object:
    line = np.linspace(-size / 2.0, size / 2.0, cells + 1)
    top = wardrobe.lattice(line, line)
    top[1:-1, 1:-1, 2] = gap / 2.0
    upper = np.arange(top[..., 0].size).reshape(top.shape[:2])
    lower = upper.copy()
    lower[1:-1, 1:-1] = upper.size + np.arange((cells - 1) ** 2).reshape(cells - 1, -1)
    points = np.vstack([top.reshape(-1, 3), top[1:-1, 1:-1].reshape(-1, 3) * (1.0, 1.0, -1.0)])
    quads = [
        np.stack([each[:-1, :-1], each[1:, :-1], each[1:, 1:], each[:-1, 1:]], -1).reshape(-1, 4)
        for each in (upper, lower.T)
    ]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points.tolist(), [], np.vstack(quads).tolist())
    mesh.shade_smooth()
    return props.linked(name, mesh)


def banner() -> None:
    """A ball bursts through a banner, whose pins then let go."""
    props.add_kind(props.stage((2.6, -5.2, 1.7), (0.0, 0.0, 1.1), frames=80), "COLLIDER")
    points = wardrobe.lattice(np.linspace(-1.2, 1.2, 49), np.linspace(0.9, 2.0, 23))
    cloth = wardrobe.sheet("Banner", points[..., [0, 2, 1]])
    props.paint(cloth, "Pins", abs(points[..., 0].ravel()) > 1.19)
    props.colour(props.add_cloth(cloth, pin_group="Pins", tear_stretch=0.15), (0.8, 0.55, 0.1))
    props.key(cloth.physbake.cloth, "pin", {1: 1.0, 48: 0.0}, "CONSTANT")
    for x in (-1.24, 1.24):
        props.colour(props.block("Pole", (0.05, 0.05, 2.1), (x, 0.0, 1.05)), (0.25, 0.18, 0.12))
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.3)
    props.colour(ball := props.just_added("Ball", smooth=True), (0.08, 0.25, 0.75))
    props.key(ball, "location", {4: (0.1, 1.2, 1.45), 40: (0.1, -3.6, 1.45)}, "LINEAR")
    props.add_kind(ball, "COLLIDER")
    bpy.ops.object.effector_add(type="WIND", rotation=(math.pi / 2.0, 0.0, 0.3))
    bpy.context.object.field.strength = 1.5


def slam() -> None:
    """Loose shards stand as a wall until a ball strikes them, in slow motion."""
    props.add_kind(props.stage((3.4, -4.6, 1.7), (0.5, 0.0, 0.8), frames=96), "COLLIDER")
    wall = props.block("Wall", (0.2, 2.2, 1.6), (0.0, 0.0, 0.8))
    props.colour(wall, (0.55, 0.16, 0.1), roughness=1.0)
    props.add_rigid_body(wall, "STONE")
    bpy.context.scene.cursor.location = (0.0, 0.0, 0.95)
    bpy.ops.physbake.fracture(pieces=150, focus=0.6)

    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.2, location=(-4.0, 0.0, 1.0))
    ball = props.just_added("Ball", smooth=True)
    props.add_rigid_body(ball, "STEEL", release_frame=10, velocity=(14.0, 0.0, 1.2))
    props.colour(ball, (0.05, 0.05, 0.06), roughness=0.3)
    speeds = {14: 1.0, 17: 0.08, 54: 0.08, 64: 1.0}
    props.key(bpy.context.scene.physbake, "time_scale", speeds, "LINEAR")
