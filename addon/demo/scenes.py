"""The demo scenes. Each fills an empty file, and leaves it ready to bake."""

import math

import bpy
import numpy as np
from mathutils import Matrix

from ..blender import arrays
from ..blender.types import Object
from . import directed, fluids, props, wardrobe
from .fox import STRIDE, running_fox
from .mage import make_hat_floppy, running_mage
from .stunt import stunt


def mage() -> None:
    floor = props.stage(eye=(3.3, -0.7, 0.9), target=(0.0, 0.1, 0.68), frames=48)
    props.add_kind(floor, "COLLIDER")
    running_mage()
    make_hat_floppy(bpy.data.objects["Hat"])
    # The run stays on the spot, so a headwind stands in for its speed.
    bpy.ops.object.effector_add(type="WIND", rotation=(-math.pi / 2.0, 0.0, 0.0))
    bpy.context.object.field.strength = 3.0
    bpy.context.scene.physbake.preroll = 1.0


def fox() -> None:
    _, body = running_fox()
    from_navel = (arrays.positions_of(body.data) - (0.0, 5.0, 28.0)) / (40.0, 34.0, 28.0)
    legs = {g.index for g in body.vertex_groups if "Leg" in g.name or "Arm" in g.name}
    on_legs = [sum(g.weight for g in v.groups if g.group in legs) for v in body.data.vertices]
    belly = 1.6 * (1.0 - np.linalg.norm(from_navel, axis=1))
    props.paint(body, "Belly", belly * np.clip(1.0 - 2.0 * np.array(on_legs), 0.0, 1.0))
    props.add_layer(body, "JIGGLE", weight_group="Belly")
    bpy.ops.physbake.layer_preset(preset="BELLY")
    props.stage(eye=(3.0, -0.4, 0.7), target=(0.0, 0.1, 0.5), frames=3 * STRIDE)


def plants() -> None:
    floor = props.stage(eye=(0.5, -3.6, 1.3), target=(0.0, 0.0, 0.45), frames=72)
    for number in range(7):
        height = 0.85 + 0.2 * math.sin(2.4 * number)
        rig = props.bone_chain(f"Plant {number}", [(0.0, 0.0, height * i / 6) for i in range(7)])
        bpy.ops.mesh.primitive_grid_add(x_subdivisions=2, y_subdivisions=18, size=1.0)
        leaf = props.just_added(f"Leaf {number}")
        for vertex in leaf.data.vertices:
            across, along = vertex.co.x, vertex.co.y + 0.5
            width = 0.11 * math.sin(math.pi * (0.12 + 0.88 * along))
            vertex.co = (across * width, -abs(across) * width * 0.7, along * height)
        props.colour(leaf, (0.08 + 0.02 * (number % 3), 0.35, 0.06))
        props.bind_along_chain(leaf, rig)
        rig.location = (0.27 * (number - 3), 0.16 * (-1) ** number, 0.0)
        props.mark_bones(rig, rig.pose.bones.keys(), radius=0.03)
        bpy.ops.physbake.bone_preset(preset="PLANT")

    bpy.ops.object.effector_add(
        type="WIND", location=(-2.0, 0.0, 0.5), rotation=(0, math.pi / 2, 0)
    )
    bpy.context.object.field.strength = 1.5
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.28)
    ball = props.just_added("Ball", smooth=True)
    props.colour(ball, (0.7, 0.1, 0.08))
    props.key(ball, "location", {12: (2.0, 0.0, 0.5), 52: (-2.0, 0.0, 0.5)}, "LINEAR")
    for collider in (ball, floor):
        props.add_kind(collider, "COLLIDER")
    bpy.context.scene.physbake.preroll = 2.0


def jelly() -> None:
    props.stage(eye=(0.0, -1.25, 0.45), target=(0.0, 0.0, 0.13), frames=60)
    bpy.ops.mesh.primitive_cylinder_add(radius=0.24, depth=0.02, location=(0.0, 0.0, 0.01))
    plate = props.just_added("Plate")
    props.colour(plate, (0.85, 0.85, 0.85))
    places = {3: -0.08, 9: 0.08, 32: 0.08, 38: -0.08}
    props.key(plate, "location", {frame: (x, 0.0, 0.01) for frame, x in places.items()})

    bpy.ops.mesh.primitive_uv_sphere_add(segments=64, ring_count=48, radius=1.0)
    pudding = props.just_added("Pudding", smooth=True)
    for vertex in pudding.data.vertices:
        x, y, z = vertex.co
        flutes = 1.0 + 0.07 * math.cos(8.0 * math.atan2(y, x))
        vertex.co = (x * flutes, y * flutes, max(z, 0.0) ** 0.7)
    pudding.data.transform(Matrix.Diagonal((0.16, 0.16, 0.27, 1.0)))
    pudding.parent = plate
    props.colour(pudding, (0.75, 0.04, 0.12), roughness=0.25)
    props.paint(pudding, "Wobble", (arrays.positions_of(pudding.data)[:, 2] / 0.27) ** 1.5)
    props.add_layer(pudding, "JIGGLE", weight_group="Wobble")
    bpy.ops.physbake.layer_preset(preset="JELLY")


def arm() -> None:
    props.stage(eye=(1.45, 0.42, 0.55), target=(0.0, 0.48, 0.38), frames=60)
    body = props.limb(around=48, along=96, radius=1.0)
    x, y, z = arrays.positions_of(body.data).T
    girths = (0.1 - 0.04 * y) * np.sqrt(1.0 - (0.999 * (2.0 * y - 1.0)) ** 10)
    body.data.vertices.foreach_set("co", np.column_stack([x * girths, y, z * girths]).ravel())
    body.data.shade_smooth()
    props.colour(body, (0.1, 0.42, 0.36), roughness=0.3)
    rig = body.parent
    rig.location.z = 0.22
    forearm = rig.pose.bones["b1"]
    forearm.rotation_mode = "XYZ"
    bends = {3: 0.0, 12: 1.9, 22: 1.9, 29: 0.0}
    props.key(forearm, "rotation_euler", {frame: (x, 0.0, 0.0) for frame, x in bends.items()})

    props.select_only(body)
    bpy.ops.physbake.skin_preset(preset="HEAVY")
    body.physbake.skin.layers["Skinning"].method = "SPLINE"
    props.select_bones(rig, "b0", "b1")
    bpy.ops.physbake.add_muscle()

    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.05)
    ball = props.just_added("Ball", smooth=True)
    props.colour(ball, (0.7, 0.1, 0.08))
    heights = {36: 0.6, 42: 0.325, 48: 0.6}
    props.key(ball, "location", {frame: (0.02, 0.22, z) for frame, z in heights.items()}, "LINEAR")
    props.add_kind(ball, "COLLIDER")


def tumble() -> None:
    floor = props.stage(eye=(0.25, -1.3, 0.55), target=(0.0, 0.0, 0.19), frames=60)
    bpy.ops.mesh.primitive_cylinder_add(radius=0.03, depth=0.5, location=(-0.12, 0.0, 0.1))
    bar = bpy.context.object
    bar.name, bar.rotation_euler.x = "Bar", math.pi / 2.0
    props.colour(bar, (0.3, 0.3, 0.33))
    for collider in (bar, floor):
        props.add_kind(collider, "COLLIDER")

    def drop(material: str, colour: props.Colour, **settings: object) -> None:
        obj = props.just_added(material.title(), smooth=True)
        props.colour(obj, colour, roughness=0.3)
        props.add_soft_body(obj, material, **settings)

    bpy.ops.mesh.primitive_torus_add(
        major_radius=0.12, minor_radius=0.04, location=(-0.13, 0.0, 0.3)
    )
    drop("JELLY", (0.75, 0.04, 0.12))
    bpy.ops.mesh.primitive_monkey_add(
        size=0.2, location=(0.17, 0.0, 0.25), rotation=(-0.5, 0.3, 0.0)
    )
    bpy.ops.object.subdivision_set(level=1)
    bpy.ops.object.modifier_apply(modifier=bpy.context.object.modifiers[0].name)
    drop("MUSCLE", (0.85, 0.5, 0.1))
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.05, location=(0.42, 0.02, 0.4))
    drop("RUBBER", (0.08, 0.25, 0.75), velocity=(-1.0, 0.0, 0.0), release_frame=18, tet_count=1000)


def stairs() -> None:
    rig = running_mage()
    floor = props.stage(eye=(8.2, -3.6, 2.3), target=(0.0, -1.5, 1.0), frames=60)
    for collider in (floor, props.stairs(7, 0.17, 0.3, 2.0, 3.0)):
        props.add_kind(collider, "COLLIDER")
    props.key(rig, "location", {1: (0.0, 0.9, 1.19), 60: (0.4, -3.5, 1.19)}, "LINEAR")
    props.add_ragdoll(rig, release_frame=13)


def crane() -> None:
    floor = props.stage(eye=(1.0, -8.6, 2.2), target=(0.0, 0.0, 1.35), frames=96)
    props.add_kind(floor, "COLLIDER")

    def post(name: str, at: tuple[float, float, float], height: float, radius: float) -> Object:
        """Add a cylinder whose origin is at its top."""
        bpy.ops.mesh.primitive_cylinder_add(vertices=48, radius=radius, depth=height, location=at)
        obj = props.just_added(name)
        obj.data.transform(Matrix.Translation((0.0, 0.0, -height / 2.0)))
        props.colour(obj, (0.25, 0.18, 0.12))
        return obj

    props.select_only(*(post("Pole", (x, 1.5, 2.9), 2.9, 0.05) for x in (-3.0, 0.0, 3.0)))
    bpy.ops.physbake.add_rope(slack=0.08)
    bpy.ops.physbake.rope_preset(preset="ROPE")
    for cable in bpy.context.selected_objects:
        props.colour(cable, (0.03, 0.03, 0.03))
    bpy.ops.object.effector_add(type="WIND", rotation=(math.pi / 2.0, 0.0, 0.0))
    bpy.context.object.field.strength = 1.5

    pulley = post("Pulley", (-1.2, -0.3, 2.4), 0.6, 0.2)
    pulley.rotation_euler.x = math.pi / 2.0
    props.add_kind(pulley, "COLLIDER")
    bpy.ops.mesh.primitive_cube_add(size=0.45, location=(-0.35, 0.0, 0.9))
    crate = props.just_added("Crate")
    props.colour(crate, (0.7, 0.1, 0.08))
    over = [
        (-1.2 + 0.23 * math.cos(a), 0.0, 2.4 + 0.23 * math.sin(a))
        for a in np.linspace(2.4, 0.5, 12)
    ]
    hoist = props.curve_through("Hoist", [(-3.0, 0.0, 0.5), *over, crate.location])
    props.add_rope(
        hoist,
        "ROPE",
        radius=0.025,
        segments=80,
        pin_end=False,
        end_target=crate,
        end_mass=80.0,
        start_at_rest=False,
    )
    props.key(hoist.physbake.rope, "length", {30: 4.74, 90: 4.2})
    props.colour(hoist, (0.6, 0.45, 0.2))

    bar = post("Bar", (2.0, -0.5, 1.5), 1.0, 0.04)
    bar.rotation_euler.x = math.pi / 2.0
    props.add_kind(bar, "COLLIDER")
    line = props.curve_through("Line", [(0.9, -0.3, 2.6), (2.6, 0.3, 2.6)])
    props.add_rope(line, "ROPE", radius=0.02, segments=100, length=3.2)
    props.key(line.physbake.rope, "pin_end", {1: True, 12: False}, "CONSTANT")
    props.key(line.physbake.rope, "pin_start", {1: True, 50: False}, "CONSTANT")
    props.colour(line, (0.08, 0.25, 0.75))


def wreck() -> None:
    """A ball on a rope swings through a glued wall, beside a chain of rings."""
    props.add_kind(props.stage((4.8, -6.8, 2.8), (0.1, 0.0, 1.5), frames=80), "COLLIDER")
    wall = props.block("Wall", (0.25, 2.4, 1.8), (0.0, 0.0, 0.9))
    props.colour(wall, (0.55, 0.16, 0.1), roughness=1.0)
    props.add_rigid_body(wall, "STONE")
    bpy.context.scene.cursor.location = (0.0, 0.0, 1.1)
    bpy.ops.physbake.fracture(pieces=70, focus=0.6, glue=1.2e6)

    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.3, location=(-2.9, 0.0, 3.3))
    ball = props.add_rigid_body(props.just_added("Ball", smooth=True), "STEEL")
    props.colour(ball, (0.05, 0.05, 0.06), roughness=0.3)
    rope = props.curve_through("Rope", [(-0.2, 0.0, 4.0), ball.location])
    props.colour(props.add_rope(rope, "ROPE", radius=0.02, end_target=ball), (0.6, 0.45, 0.2))

    bpy.ops.mesh.primitive_torus_add(major_radius=0.16, minor_radius=0.04)
    bpy.ops.object.shade_smooth()
    props.colour(bpy.context.object, (0.8, 0.55, 0.1), roughness=0.4)
    places = np.array([(0.6 - 0.23 * number, 2.6, 3.0) for number in range(8)])
    for number, ring in enumerate(props.copies(props.add_rigid_body(bpy.context.object), places)):
        ring.rotation_euler.x = math.pi / 2.0 * (number % 2)
        if not number:
            props.join(None, ring, (0.76, 2.6, 3.0))


def laundry() -> None:
    """A sheet drapes over a ball, a flag flies, and a net catches a box."""
    props.add_kind(props.stage((0.3, -6.3, 2.6), (0.0, 0.0, 0.9), frames=60), "COLLIDER")
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.4, location=(-1.35, 0.0, 0.6))
    props.colour(bpy.context.object, (0.3, 0.3, 0.33))
    props.add_kind(bpy.context.object, "COLLIDER")
    sides = np.linspace(-0.7, 0.7, 44)
    sheet = wardrobe.sheet("Sheet", wardrobe.lattice(sides - 1.35, sides, 1.25))
    props.colour(props.add_cloth(sheet, wind=0.0), (0.7, 0.1, 0.08))

    props.colour(props.block("Pole", (0.03, 0.03, 2.1), (-0.42, 1.0, 1.05)), (0.25, 0.18, 0.12))
    points = wardrobe.lattice(np.linspace(-0.4, 0.6, 31), np.linspace(1.45, 2.05, 19), 1.0)
    flag = wardrobe.sheet("Flag", points[..., [0, 2, 1]])
    props.paint(flag, "Pins", points[..., 0].ravel() < -0.39)
    props.colour(props.add_cloth(flag, "SILK", pin_group="Pins"), (0.8, 0.55, 0.1))
    bpy.ops.object.effector_add(type="WIND", rotation=(0.2, math.pi / 2.0, 0.0))
    bpy.context.object.field.strength = 4.0

    points = wardrobe.lattice(np.linspace(0.6, 1.8, 25), np.linspace(-0.6, 0.6, 25), 0.8)
    net = wardrobe.sheet("Net", points)
    props.paint(net, "Pins", (abs(points[..., :2] - (1.2, 0.0)) > 0.54).all(axis=-1).ravel())
    props.add_cloth(net, pin_group="Pins", wind=0.0, max_stretch=0.15)
    props.colour(net, (0.08, 0.25, 0.75))
    box = props.block("Box", (0.25, 0.25, 0.25), (1.2, 0.0, 1.15))
    box.rotation_euler = (0.4, 0.3, 0.0)
    props.colour(props.add_rigid_body(box, density=100.0, wind=0.0), (0.6, 0.45, 0.2))


def shake() -> None:
    props.stage((0.55, -1.1, 0.75), (0.0, 0.0, 0.55), frames=54)
    hair = props.add_hair(wardrobe.shaking_head(5000))
    props.colour(hair, (0.35, 0.12, 0.03), roughness=0.4)
    props.colour(hair.parent, (0.75, 0.55, 0.45))


SCENES = {
    "mage": mage,
    "fox": fox,
    "plants": plants,
    "jelly": jelly,
    "arm": arm,
    "tumble": tumble,
    "stairs": stairs,
    "crane": crane,
    "wreck": wreck,
    "laundry": laundry,
    "shake": shake,
    "splash": fluids.splash,
    "drink": fluids.drink,
    "honey": fluids.honey,
    "heaps": fluids.heaps,
    "plume": fluids.plume,
    "sea": fluids.sea,
    "pillow": directed.pillow,
    "banner": directed.banner,
    "slam": directed.slam,
    "stunt": stunt,
}
