"""Small scenes in which every keyable setting matters, each with a value that it is keyed to."""

from functools import partial
from typing import NamedTuple

import bpy
import numpy as np

from physbake.addon.demo import props, wardrobe
from physbake.core.settings.jiggle import BoneSettings
from physbake.core.settings.ragdoll import PartSettings
from physbake.core.settings.skin import LAYER_TYPES
from physbake.core.settings.timing import SceneSettings
from physbake.core.world.kinds import KINDS
from physbake.tests.scenes.blender import bend, sway, tail

LAST_FRAME = 12


class Shot(NamedTuple):
    settings: type
    build: object  # () -> the property group, or a list of those that are keyed together.
    values: dict


def breeze():
    bpy.ops.object.effector_add(type="WIND", rotation=(0.0, 1.2, 0.3))
    bpy.context.object.field.strength, bpy.context.object.field.flow = 4.0, 1.0
    bpy.context.object.field.seed = 1  # Blender gives each new field another.


def floor(height=0.0):
    props.add_kind(made := props.block("Floor", (6.0, 6.0, 0.2), (0, 0, height - 0.1)), "COLLIDER")
    return made


def flag(**settings):
    """It is dragged over a floor by one edge, in wind."""
    line = np.linspace(0.0, 0.6, 9)
    cloth = wardrobe.sheet("Cloth", wardrobe.lattice(line, line, 0.02))
    props.paint(cloth, "Pins", np.arange(81) < 9)
    props.paint(cloth, "Half", np.arange(81) > 40)
    props.key(cloth, "location", {1: (0, 0, 0), 6: (0.35, 0.1, 0.15), 12: (-0.6, 0, 0.1)})
    floor(), breeze()
    own = {"pin_group": "Pins", "stiffness_group": "Half", "elastic_group": "Half"}
    return props.add_cloth(cloth, **own | settings).physbake.cloth


def balloon():
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.3, location=(0, 0, 0.32))
    ball = props.just_added("Cloth")
    floor()
    return props.add_cloth(ball, pressure=5.0, velocity=(0, 0, -1.0)).physbake.cloth


def sewn_sheets():
    """Two panels, whose seam is pulled open."""
    line = np.linspace(0.0, 0.4, 6)
    points = np.vstack([wardrobe.lattice(line + x, line).reshape(-1, 3) for x in (0.0, 0.41)])
    quads = [(a, a + 6, a + 7, a + 1) for a in range(66) if a % 6 < 5 and a // 6 != 5]
    cloth = props.linked("Cloth", bpy.data.meshes.new("Cloth"))
    cloth.data.from_pydata(points, [(30 + k, 36 + k) for k in range(6)], quads)
    props.paint(cloth, "Pins", (np.arange(72) < 6) | (np.arange(72) >= 66))
    props.key(cloth, "scale", {1: (1, 1, 1), 12: (1.25, 1, 1)}, "LINEAR")
    return props.add_cloth(cloth, pin_group="Pins", tear_stretch=1.0).physbake.cloth


def jelly(**settings):
    body = props.block("Soft", (0.8, 0.25, 0.25), (0, 0, 0.14))
    props.paint(body, "Pins", [vertex.co.x < 0.0 for vertex in body.data.vertices])
    props.key(body, "location", {1: (0, 0, 0.14), 5: (0, 0.2, 0.2), 12: (0, -0.2, 0.15)})
    floor(), breeze()
    own = {"pin_group": "Pins", "stiffness_group": "Pins", "tet_count": 300, "young_modulus": 3e4}
    return props.add_soft_body(body, **own | settings).physbake.soft


def two_jellies():
    """They are one mesh, and one falls on the other."""
    parts = [props.block("Soft", (0.3, 0.3, 0.3), (0, 0, z)) for z in (0.16, 0.75)]
    props.select_only(*parts)
    bpy.ops.object.join()
    body = bpy.context.object
    floor()
    return props.add_soft_body(body, tet_count=400).physbake.soft


def groom():
    hair = wardrobe.shaking_head(40)
    breeze()
    return props.add_hair(hair, guide_count=40, thickness=0.006).physbake.hair


def tumbler(**settings):
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.2, location=(0, 0, 0.5))
    ball = props.just_added("Ball")
    bpy.ops.object.effector_add(type="DRAG")
    breeze()
    ground = floor()
    ground.physbake.collider.restitution = 0.2
    props.add_rigid_body(props.block("Box", (0.3, 0.3, 0.3), (0.75, 0.1, 0.15)))
    own = {"velocity": (2.0, 0, 0), "spin": (3.0, 0, 0), "restitution": 0.1}
    return props.add_rigid_body(ball, **own | settings).physbake.rigid


def ground():
    tumbler()
    return bpy.data.objects["Floor"].physbake.collider


def glued():
    floor()
    blocks = [props.block("Block", (0.4, 0.4, 0.4), (x, 0, z)) for x, z in ((0, 0.2), (0.3, 0.6))]
    return [props.add_rigid_body(each, glue=1e6).physbake.rigid for each in blocks]


def jointed(**settings):
    body = props.block("Body", (0.6, 0.2, 0.2), (0.4, 0.2, 0.1))
    props.add_rigid_body(body, velocity=(1.0, -1.0, 2.0), spin=(3.0, -4.0, 5.0))
    return props.join(None, body, (0, 0, 0), (1.0, 0.4, 0.0), **settings).physbake.joint


def weak_lock():
    """Its load lies between two axes, and is too great only for both together."""
    body = props.add_rigid_body(props.block("Body", (0.2, 0.2, 0.2), (0, 0, 0)), mass=10.0)
    own = {"type": "LOCK", "break_force": 85.0, "break_per_axis": True}
    return props.join(None, body, (0, 0, 0), (np.pi / 4.0, 0, 0), **own).physbake.joint


def line():
    rope = props.curve_through("Rope", np.linspace((-0.6, 0, 0.35), (0.6, 0, 0.35), 5))
    props.key(rope, "location", {1: (0, 0, 0), 6: (0, 0.3, 0), 12: (0, -0.2, 0)})
    floor(), breeze()
    return props.add_rope(rope, slack=0.4, segments=20).physbake.rope


def loaded_line(end):
    rope = line()
    setattr(rope, f"pin_{end}", False)
    rope.start_at_rest = False
    return rope


def coil():
    rope = props.curve_through("Rope", np.linspace((0, 0, 0.03), (0.01, 0.01, 1.5), 5))
    floor()
    own = {"pin_start": False, "pin_end": False, "start_at_rest": False, "radius": 0.03}
    return props.add_rope(rope, bending=0.01, **own).physbake.rope


def chain(**settings):
    rig = tail(**settings)
    floor(-0.03), breeze()
    return rig


def jiggling():
    return [bone.physbake.jiggle for bone in chain(gravity=1.0).pose.bones[1:]]


def doll(**settings):
    rig = tail(jiggle=slice(0), moving=False)
    bend(rig)
    rig.rotation_euler = (0.6, 0.3, 0.0)
    floor(-0.15), breeze()
    props.add_ragdoll(rig, **settings)
    return rig


def doll_parts(**settings):
    return [bone.physbake.ragdoll for bone in doll(**settings).pose.bones[1:]]


def pinned_part():
    part = doll_parts()[-1]
    part.pin_target = props.linked("Pin", None)
    part.pin_target.location = (0.0, 0.7, 0.6)
    return part


def folded_doll():
    """Its limbs are bent back through each other."""
    parts = doll_parts()
    props.key(parts[0].id_data.physbake.ragdoll, "strength", {1: 0.0})
    for part in parts:
        part.bend_min, part.bend_max = 2.4, 2.6
        part.capsules[0].radius = 0.06
    return parts


def poured(kind, **settings):
    props.add_kind(props.block("Tank", (0.6, 0.3, 1.0), (0.0, 0.0, 0.5)), "COLLIDER")
    breeze()
    props.add_rigid_body(props.block("Box", (0.15, 0.15, 0.15), (0.1, 0, 0.08)), density=500.0)
    source = props.block("Source", (0.16, 0.16, 0.06), (0.0, 0.0, 0.3))
    own = {"spacing": 0.04, "velocity": (0, 0, -1.5)} | (
        {} if kind == "SMOKE" else {"inflow": True}
    )
    props.add_fluid(source, kind, **own | settings)
    return getattr(source.physbake, kind.lower())


def sea():
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=16, y_subdivisions=16, size=40.0)
    return props.add_fluid(props.just_added("Sea"), "OCEAN").physbake.ocean


def layer(layer_type, **settings):
    body = props.limb(12, 24, 0.1)
    props.key(
        body.parent.pose.bones["b1"],
        "rotation_quaternion",
        {1: (1, 0, 0, 0), 6: (0.35, 0.9, 0.3, 0)},
    )
    sway(body.parent)
    props.paint(body, "Half", [vertex.co.x > 0.0 for vertex in body.data.vertices])
    props.paint(body, "Loose", [0.8 * (vertex.co.y > 0.2) for vertex in body.data.vertices])
    floor(-0.07), breeze()
    return props.add_layer(body, layer_type, **settings)


def with_muscle(layer_type, **settings):
    made = layer(layer_type, **settings)
    props.select_bones(made.id_data.parent, "b0", "b1")
    bpy.ops.physbake.add_muscle()
    return made


def pierced():
    """One part of the mesh is drawn right through another."""
    parts = [
        props.block("Body", size, at)
        for size, at in (((1, 1, 0.1), (0, 0, 0)), ((0.3, 0.3, 0.3), (0, 0, 0.3)))
    ]
    props.select_only(*parts)
    bpy.ops.object.join()
    body = bpy.context.object
    key = [body.shape_key_add() for _ in range(2)][1]
    for point in key.data[8:]:
        point.co.z -= 0.3 if body == parts[0] else -0.3
    props.key(key, "value", {1: 0.0, 10: 1.0})
    return props.add_layer(body, "UNTANGLE")


def scene_timing():
    flag()
    return bpy.context.scene.physbake


def _of(kind):
    return KINDS[kind].settings


def _layer(name, values, build=layer, **settings):
    return Shot(LAYER_TYPES[name].settings, partial(build, name, **settings), values)


_PAINTED = {"stiffness_group": "Half", "damping_group": "Half"}
_SPRINGS = {"frequency": 2.0, "damping": 1.0, "painted_frequency": 3.0, "painted_damping": 0.1}
_POURED = {"velocity": (1.0, 0, -1.0), "flow": 0.0, "wind": 0.0}
_BOTH = {"strength": 0.3}
SHOTS = {
    "scene": Shot(SceneSettings, scene_timing, {"time_scale": 0.3, "travel": (5.0, 0, 0)}),
    "flag": Shot(
        _of("CLOTH"),
        flag,
        {
            "area_density": 1.0,
            "bending": 1e-2,
            "max_stretch": 0.01,
            "friction": 0.0,
            "thickness": 0.008,
            "pin": 0.0,
            "inertia": 0.2,
            "self_collision": False,
            "stretch": 20.0,
            "weft": 0.1,
            "grain": 0.7,
            "shear": 200.0,
            "compression": 1.0,
            "stiffening": 1.0,
            "elastic": 0.5,
            "damping": 2.0,
            "drag": 5.0,
            "lift": 0.0,
            "linear_drag": 5.0,
            "wind": 0.0,
            "pressure": 3.0,
            "max_distance": 0.05,
            "rest_scale": 0.8,
            "crease_radius": 1.0,
        },
    ),
    "held flag": Shot(_of("CLOTH"), partial(flag, max_distance=0.02), {"hold": 0.0}),
    "balloon": Shot(_of("CLOTH"), balloon, {"sealed": True}),
    "seam": Shot(_of("CLOTH"), sewn_sheets, {"tear_stretch": 0.05, "seam_strength": 0.02}),
    "jelly": Shot(
        _of("SOFT"),
        jelly,
        {
            "young_modulus": 3e5,
            "poisson_ratio": 0.1,
            "density": 100.0,
            "damping": 1.0,
            "friction": 0.0,
            "pin": 0.0,
            "stiffness_factor": 1.0,
            "wind": 0.0,
            "rest_scale": 1.2,
            "yield_strain": 0.01,
        },
    ),
    "jellies": Shot(_of("SOFT"), two_jellies, {"self_collision": False}),
    "hair": Shot(
        _of("HAIR"),
        groom,
        {
            "bending": 1e-3,
            "tip_bending": 0.1,
            "damping": 1.0,
            "friction": 0.0,
            "thickness": 0.003,
            "self_collision": False,
            "twist": 0.1,
            "drag": 5.0,
            "inertia": 0.0,
            "wind": 0.0,
        },
    ),
    "ball": Shot(
        _of("RIGID"),
        tumbler,
        {
            "density": 10.0,
            "mass": 500.0,
            "friction": 0.0,
            "restitution": 0.9,
            "rolling": 0.5,
            "wind": 0.0,
            "field_drag": 0.0,
            "gravity_scale": 0.0,
            "linear_drag": 3.0,
            "angular_drag": 3.0,
            "bounce_mix": "PRODUCT",
        },
    ),
    "glue": Shot(_of("RIGID"), glued, {"glue": 0.0}),
    "floor": Shot(
        _of("COLLIDER"),
        ground,
        {"friction": 0.0, "restitution": 0.9, "thickness": 0.02, "active": False},
    ),
    "hinge": Shot(
        _of("JOINT"),
        partial(jointed, type="HINGE", min_angle=-0.01, max_angle=0.01),
        {
            "hold": 0.0,
            "use_limits": True,
            "frequency": 3.0,
            "friction": 50.0,
            "motor_force": 100.0,
            "break_force": 1.0,
            "break_torque": 0.1,
        },
    ),
    "limited hinge": Shot(
        _of("JOINT"),
        partial(jointed, type="HINGE", use_limits=True, frequency=2.0),
        {"min_angle": 0.5, "max_angle": -0.5, "damping": 2.0},
    ),
    "motor": Shot(
        _of("JOINT"),
        partial(jointed, type="HINGE", motor_force=200.0, motor_spin=2.0),
        {"motor": "GOAL", "motor_spin": -3.0},
    ),
    "servo": Shot(
        _of("JOINT"),
        partial(jointed, type="HINGE", motor_force=200.0, motor_spin=5.0, motor="GOAL"),
        {"motor_angle": 1.0},
    ),
    "slider": Shot(
        _of("JOINT"),
        partial(
            jointed,
            type="SLIDER",
            use_limits=True,
            motor_force=900.0,
            motor_speed=1.0,
            motor="GOAL",
            motor_travel=0.5,
        ),
        {"min_travel": 0.6, "max_travel": 0.0, "motor_travel": -0.5, "motor_speed": 0.1},
    ),
    "weak lock": Shot(_of("JOINT"), weak_lock, {"break_per_axis": False}),
    "ball joint": Shot(_of("JOINT"), partial(jointed, use_limits=True), {"max_swing": 0.05}),
    "generic": Shot(
        _of("JOINT"),
        partial(
            jointed,
            type="GENERIC",
            motor_force=100.0,
            min_shift=(-1.0,) * 3,
            max_shift=(1.0,) * 3,
            shift_spring=(2.0,) * 3,
            turn_spring=(2.0,) * 3,
        ),
        {
            "min_shift": (0.1,) * 3,
            "max_shift": (-0.1,) * 3,
            "motor_axis": "TURN",
            "min_turn": (0.3,) * 3,
            "max_turn": (-0.3,) * 3,
            "shift_spring": (5.0,) * 3,
            "turn_spring": (5.0,) * 3,
            "shift_damping_factor": (4.0,) * 3,
            "turn_damping_factor": (4.0,) * 3,
        },
    ),
    "rope": Shot(
        _of("ROPE"),
        line,
        {
            "length": 1.4,
            "slack": 0.2,
            "mass_per_length": 2.0,
            "bending": 0.5,
            "pin_start": False,
            "pin_end": False,
            "break_force": 0.01,
            "friction": 0.0,
            "drag": 20.0,
            "damping": 2.0,
            "wind": 0.0,
            "gusts": 0.0,
        },
    ),
    "rope's start": Shot(_of("ROPE"), partial(loaded_line, "start"), {"start_mass": 2.0}),
    "rope's end": Shot(_of("ROPE"), partial(loaded_line, "end"), {"end_mass": 2.0}),
    "coil": Shot(_of("ROPE"), coil, {"self_collision": False}),
    "jiggle rig": Shot(_of("JIGGLE"), lambda: chain().physbake.jiggle, {"blend": 0.3}),
    "jiggle": Shot(
        BoneSettings,
        jiggling,
        {
            "frequency": 9.0,
            "damping": 2.0,
            "gravity": 0.0,
            "blend": 0.3,
            "stretch": 0.5,
            "gather": 0.5,
            "angle_limit": 0.02,
            "radius": 0.06,
            "friction": 0.0,
            "inertia": 0.0,
            "wind": 0.0,
            "gusts": 1.0,
        },
    ),
    "ragdoll": Shot(
        _of("RAGDOLL"),
        lambda: doll().physbake.ragdoll,
        {
            "mass": 3.0,
            "friction": 0.0,
            "strength": 1.0,
            "blend": 0.5,
            "damping": 3.0,
            "joint_friction": 1.0,
            "wind": 0.0,
        },
    ),
    "strong ragdoll": Shot(
        _of("RAGDOLL"), lambda: doll(strength=0.8).physbake.ragdoll, {"balance": 0.0}
    ),
    "parts": Shot(
        PartSettings,
        partial(doll_parts, strength=0.3),
        {
            "bend_min": 0.5,
            "bend_max": -0.5,
            "side_min": 0.5,
            "side_max": -0.5,
            "twist_min": 0.25,
            "twist_max": -0.25,
            "strength": 0.0,
            "mass": 9.0,
            "density": 50.0,
        },
    ),
    "pinned part": Shot(PartSettings, pinned_part, {"pin": 0.0}),
    "folded parts": Shot(PartSettings, folded_doll, {"self_collision": False}),
    "liquid": Shot(
        _of("LIQUID"),
        partial(poured, "LIQUID"),
        {"viscosity": 50.0, "spray": 5.0, "surface_tension": 5.0, "density": 100.0, **_POURED},
    ),
    "snow": Shot(
        _of("GRAINS"),
        partial(poured, "GRAINS", material="SNOW"),
        {"friction": 0.1, "cohesion": 100.0, "density": 2000.0, **_POURED},
    ),
    "smoke": Shot(
        _of("SMOKE"),
        partial(poured, "SMOKE", spacing=0.08, fuel=1.0),
        {
            "buoyancy": 9.0,
            "vorticity": 0.0,
            "soot": 3.0,
            "fuel": 0.0,
            "lifetime": 0.2,
            "cooling_time": 0.1,
            "burning_time": 2.0,
            **_POURED,
        },
    ),
    "ocean": Shot(
        _of("OCEAN"), sea, {"wind_speed": 8.0, "choppiness": 0.0, "direction": 1.0, "spread": 0.9}
    ),
    "Jiggle layer": _layer("JIGGLE", {"limit": 0.01, **_SPRINGS, **_BOTH}, **_PAINTED),
    "Skinning layer": _layer(
        "SKINNING", {"tightness": 0.9, "twist_falloff": 4.0, **_BOTH}, method="SPLINE"
    ),
    "Collide layer": _layer("COLLIDE", {"max_distance": 0.002, "distance": 0.1, **_BOTH}),
    "Relax layer": _layer(
        "RELAX", {"distance": 0.02, "push": 0.1, "pull": 0.1, "slide": True, **_BOTH}
    ),
    "Smooth layer": _layer(
        "SMOOTH", {"distance": 0.1, "keep_volume": False, "keep_detail": False, **_BOTH}
    ),
    "Dynamics layer": _layer(
        "DYNAMICS",
        {
            "distance": 0.2,
            "shape_matching": 0.0,
            "viscosity": 0.5,
            "bone_hold": 0.0,
            "limit": 0.002,
            "depth_limit": 0.01,
            "wind": 0.0,
            **_SPRINGS,
            **_BOTH,
        },
        **_PAINTED,
    ),
    "Untangle layer": _layer("UNTANGLE", {"gap": 0.01, **_BOTH}),
    "Flesh layer": _layer(
        "FLESH",
        {
            "firmness": 5e4,
            "damping": 1.0,
            "tautness": 0.1,
            "self_collision": False,
            "wind": 0.0,
            **_BOTH,
        },
        tet_count=4000,
    ),
    "muscle": _layer("FLESH", {"bulge": 0.0}, with_muscle, tet_count=4000),
    "pierced": Shot(LAYER_TYPES["UNTANGLE"].settings, pierced, {"holds_back": False}),
    "Wrinkles layer": _layer(
        "WRINKLES", {"wavelength": 0.4, "depth": 0.1, "threshold": 0.3, **_BOTH}, wavelength=0.25
    ),
    "Cloth layer": _layer(
        "CLOTH",
        {
            "density": 5.0,
            "bending": 0.1,
            "damping": 1.0,
            "gravity": 0.0,
            "drag": 9.0,
            "wind": 0.0,
            **_BOTH,
        },
        weight_group="Loose",
    ),
}
