"""The demo scenes of liquids, grains, smoke and oceans."""

import bpy

from ..blender.types import Object
from ..kinds.ocean.foam import add_foam
from . import props


def _ball(name: str, radius: float, at: tuple[float, float, float]) -> Object:
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=radius, location=at)
    return props.just_added(name, smooth=True)


def splash() -> None:
    """A dam breaks in an unseen tank, round a post, and lifts a crate."""
    props.stage((0.9, -3.1, 1.7), (0.0, 0.0, 0.25), frames=60).location.z = -0.005
    props.add_kind(tank := props.block("Tank", (2.0, 0.8, 2.0), (0.0, 0.0, 1.0)), "COLLIDER")
    tank.hide_render, tank.display_type = True, "WIRE"
    props.add_kind(post := props.block("Post", (0.14, 0.14, 0.6), (0.1, -0.12, 0.29)), "COLLIDER")
    props.colour(post, (0.3, 0.3, 0.33))
    crate = props.block("Crate", (0.2, 0.2, 0.14), (0.55, 0.15, 0.071))
    props.colour(props.add_rigid_body(crate, density=400.0), (0.7, 0.35, 0.08))
    water = props.block("Water", (0.6, 0.8, 0.7), (-0.7, 0.0, 0.35))
    props.add_fluid(water, "LIQUID", spacing=0.03, spray=0.4)


def heaps() -> None:
    """Sand is poured, beads fall, and a snowball hits a wall."""
    props.add_kind(props.stage((-0.55, -2.5, 1.0), (0.0, 0.0, 0.2), frames=48), "COLLIDER")
    spout = props.block("Sand", (0.07, 0.07, 0.03), (-0.55, 0.0, 0.4))
    props.add_fluid(spout, "GRAINS", inflow=True, spacing=0.018)
    beads = props.block("Beads", (0.16, 0.16, 0.22), (-0.08, -0.2, 0.14))
    props.add_fluid(beads, "GRAINS", material="BEADS", spacing=0.018)
    props.add_kind(wall := props.block("Wall", (0.06, 0.7, 0.6), (0.7, 0.1, 0.29)), "COLLIDER")
    props.colour(wall, (0.35, 0.12, 0.08))
    wall.rotation_euler.z = 0.1
    snow = _ball("Snow", 0.1, (0.05, 0.1, 0.42))
    props.add_fluid(snow, "GRAINS", material="SNOW", spacing=0.014, velocity=(8.0, 0.0, 0.0))


def plume() -> None:
    """Smoke parts round a ball, beside a fire."""
    props.stage((0.0, -5.2, 1.3), (0.0, 0.0, 0.95), frames=60)
    props.add_fluid(_ball("Fire", 0.16, (0.6, 0.0, 0.18)), "SMOKE", soot=0.0, fuel=1.0)
    props.add_fluid(_ball("Smoke", 0.14, (-0.6, 0.0, 0.18)), "SMOKE")
    props.add_kind(ball := _ball("Ball", 0.2, (-0.57, 0.0, 0.95)), "COLLIDER")
    props.colour(ball, (0.7, 0.1, 0.08))


def sea() -> None:
    """Crates ride on waves."""
    bpy.data.objects.remove(props.stage((0.0, -17.0, 6.5), (0.0, -4.0, -0.5), frames=72))
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=192, y_subdivisions=192, size=40.0)
    water = props.just_added("Sea", smooth=True)
    add_foam(props.add_fluid(water, "OCEAN", wind_speed=5.0, choppiness=1.6))
    for x, y in ((-2.0, -7.0), (1.5, -5.0), (0.5, -9.0)):
        crate = props.block("Crate", (1.1, 0.8, 0.5), (x, y, 0.0))
        props.colour(props.add_rigid_body(crate, density=400.0), (0.7, 0.35, 0.08))
