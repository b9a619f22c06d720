"""Slow motion, pins, rest shapes, inertia, cuts, and weights that change."""

import bpy
import numpy as np
import pytest

from physbake.addon.bake.inputs import Inputs
from physbake.addon.blender.nodes import add_node, new_modifier_tree
from physbake.addon.demo import props, wardrobe
from physbake.tests.crossings import crossings
from physbake.tests.scenes.blender import bake, motion, tail, tube
from physbake.tests.scenes.keyable import floor
from physbake.tests.scenes.promise_cases import CASES


def frames(last):
    bpy.context.scene.frame_end = last
    return range(1, last + 1)


def curtain(cells=10, **settings):
    """A metre square, which hangs from z = 1."""
    line = np.linspace(0.0, 1.0, cells + 1)
    cloth = wardrobe.sheet("Curtain", wardrobe.lattice(line, line)[..., [0, 2, 1]])
    props.paint(cloth, "Pins", [vertex.co.z > 0.99 for vertex in cloth.data.vertices])
    return props.add_cloth(cloth, **{"pin_group": "Pins", **settings})


def hanging_jelly(**settings):
    body = props.block("Jelly", (0.3, 0.3, 1.0), (0.0, 0.0, 0.5))
    props.paint(body, "Pins", [vertex.co.z > 0.0 for vertex in body.data.vertices])
    return props.add_soft_body(body, **{"pin_group": "Pins", "tet_count": 500, **settings})


def dropped_rope():
    rope = props.edges_through("Rope", np.linspace((0, 0, 0), (1, 0, 0), 9))
    return props.add_rope(rope, pin_start=False, pin_end=False, drag=0.0, start_at_rest=False)


FALLING = {
    "rigid": lambda: props.add_rigid_body(props.block("Box", (0.2,) * 3, (0, 0, 0))),
    "cloth": lambda: curtain(4, pin_group="", drag=0.0),
    "soft": lambda: hanging_jelly(pin_group=""),
    "rope": dropped_rope,
    "ragdoll": lambda: props.add_ragdoll(tail(jiggle=slice(0), moving=False)),
}


@pytest.mark.parametrize("build", FALLING.values(), ids=FALLING)
@pytest.mark.parametrize("interpolation", ["LINEAR", "CONSTANT"])
def test_free_fall_follows_the_integral_of_a_keyed_time_scale(build, interpolation):
    body, timing, keys = build(), bpy.context.scene.physbake, {1: 1.0, 9: 0.05, 17: 0.05, 21: 2.0}
    props.key(timing, "time_scale", keys, interpolation)
    shot = frames(30)
    bake()
    middles = np.arange(1.5, 30.0)
    if interpolation == "LINEAR":
        scales = np.interp(middles, list(keys), list(keys.values()))
    else:
        scales = np.take(list(keys.values()), np.searchsorted(list(keys), middles) - 1)
    heights = motion(body, shot)[..., 2].reshape(30, -1).mean(axis=1)
    falls = 0.5 * 9.81 * (np.cumsum(scales) / 24.0) ** 2
    assert heights[0] - heights[4:] == pytest.approx(falls[3:], rel=0.01)


def test_keys_make_a_bake_out_of_date_and_the_present_frame_does_not():
    scene, cloth = bpy.context.scene, curtain(4)
    props.key(scene.physbake, "time_scale", {1: 1.0, 9: 0.2})
    props.key(cloth.physbake.cloth, "bending", {1: 1e-4, 9: 1e-2})
    scene.frame_set(1)
    sums = Inputs(scene).sums
    scene.frame_set(7)
    assert Inputs(scene).sums == sums
    props.key(scene.physbake, "time_scale", {12: 0.5})
    assert Inputs(scene).sums != sums


def test_a_driver_drives_a_setting():
    box = FALLING["rigid"]()
    box.physbake.rigid.driver_add("gravity_scale").driver.expression = "frame >= 5"
    shot = frames(9)
    bake()
    heights = motion(box, shot)[..., 2].mean(axis=1)
    assert heights[:5] == pytest.approx(0.0, abs=1e-6)
    assert heights[8] == pytest.approx(-0.5 * 9.81 * (4 / 24) ** 2, rel=0.02)


@pytest.mark.parametrize("kind", ["cloth", "soft"])
def test_pins_let_go_and_take_hold_again(kind):
    body = curtain(drag=0.0) if kind == "cloth" else hanging_jelly()
    props.key(getattr(body.physbake, kind), "pin", {1: 1.0, 5: 0.0, 11: 1.0}, "CONSTANT")
    shot = frames(40)
    bake()
    points = motion(body, shot)
    tops = points[:, points[0, :, 2] > 0.99, 2].mean(axis=1)
    assert tops[:5] == pytest.approx(1.0, abs=1e-5)
    assert 1.0 - tops[10] == pytest.approx(0.5 * 9.81 * (6 / 24) ** 2, rel=0.15)
    assert tops[-1] == pytest.approx(1.0, abs=1e-5)
    assert abs(np.diff(tops)).max() < 0.25 and tops.max() < 1.02


@pytest.mark.parametrize("scale", [0.7, 1.3])
@pytest.mark.parametrize("kind", ["cloth", "soft"])
def test_rest_scale_shrinks_and_swells_it(kind, scale):
    bpy.context.scene.use_gravity = False
    body = (
        curtain(pin_group="", compression=1.0) if kind == "cloth" else hanging_jelly(pin_group="")
    )
    props.key(getattr(body.physbake, kind), "rest_scale", {1: 1.0, 12: scale})
    frames(30)
    bake()
    assert np.ptp(motion(body, [30])[0, :, 2]) == pytest.approx(scale, rel=0.02)


def test_rest_scale_acts_only_where_it_is_painted():
    cloth = curtain(rest_scale=0.6)
    props.paint(cloth, "Low", [vertex.co.z < 0.45 for vertex in cloth.data.vertices])
    cloth.physbake.cloth.rest_group = "Low"
    frames(24)
    bake()
    rows = motion(cloth, [24])[0].reshape(11, 11, 3)
    widths = np.linalg.norm(np.diff(rows, axis=0), axis=2).sum(axis=0)
    assert np.linalg.norm(rows[5, 4] - rows[5, 0]) == pytest.approx(0.6 * 0.4, rel=0.02)
    assert widths[0] < 0.6 and widths[-2] > 0.95


@pytest.mark.parametrize("kind", ["cloth", "soft"])
def test_it_springs_to_a_rest_shape_from_a_shape_key(kind):
    bpy.context.scene.use_gravity = False
    body = curtain(pin_group="") if kind == "cloth" else hanging_jelly(pin_group="", damping=0.5)
    key = [body.shape_key_add(name="Rest") for _ in range(2)][1]
    key.value = 0.0
    for point in key.data:
        point.co.z *= 0.75
    getattr(body.physbake, kind).rest_key = key.name
    frames(24)
    bake()
    first, last = np.ptp(motion(body, [1, 24])[..., 2], axis=1)
    assert last == pytest.approx(0.75, abs=0.04) and (
        kind == "cloth" or first == pytest.approx(1.0)
    )


def test_a_missing_rest_shape_is_named():
    curtain(4).physbake.cloth.rest_key = "Gone"
    with pytest.raises(RuntimeError, match='shape key "Gone"'):
        bpy.ops.physbake.bake()


def test_a_box_falls_through_a_collider_that_is_switched_off_and_cloth_does_too():
    ground, box = floor(), props.add_rigid_body(props.block("Box", (0.2,) * 3, (2, 0, 0.1)))
    line = np.linspace(0.0, 0.5, 6)
    cloth = props.add_cloth(wardrobe.sheet("Cloth", wardrobe.lattice(line, line, 0.01)), drag=0.0)
    props.key(ground.physbake.collider, "active", {1: True, 30: False})
    frames(42)
    bake()
    for body in (box, cloth):
        first, resting, fallen = motion(body, [1, 30, 42])[..., 2].mean(axis=1)
        assert resting == pytest.approx(first, abs=0.01)
        assert resting - fallen == pytest.approx(0.5 * 9.81 * 0.25, rel=0.03)


def own_motion(body, shot):
    """Along the axes of the rig that carries it."""
    points, rig, seen = motion(body, shot), bpy.data.objects["Rig"], []
    for frame, each in zip(shot, points, strict=True):
        bpy.context.scene.frame_set(frame)
        placement = np.array(rig.matrix_world)
        seen.append((each - placement[:3, 3]) @ placement[:3, :3])
    return np.array(seen)


@pytest.mark.parametrize("kind", ["CLOTH", "HAIR", "JIGGLE"])
def test_inertia_is_the_share_of_its_carriers_acceleration_that_it_feels(kind):
    swings = []
    for inertia in (1.0, 0.5, 0.0):
        bpy.ops.wm.read_homefile(use_empty=True)
        body = CASES[kind].build()
        own = [bone.physbake.jiggle for bone in body.pose.bones] if body.pose else None
        for settings in own or [getattr(body.physbake, kind.lower())]:
            settings.inertia = inertia
        props.key(bpy.data.objects["Rig"], "location", {3: (0, 0, 0), 9: (0, 0, 0.1)})
        shot = frames(20)
        bake()
        points = own_motion(body, shot)
        swings.append(abs(points - points[0])[..., 2].max())
    assert swings[0] > 0.03
    error = 0.15 if kind == "JIGGLE" else 0.1  # It takes one acceleration for each frame.
    assert np.divide(swings, swings[0]) == pytest.approx([1.0, 0.5, 0.0], abs=error)


@pytest.mark.parametrize("kind", [each for each in CASES if each not in {"RIGID", "RAGDOLL"}])
def test_a_cut_carries_the_simulation_along(kind):
    seen = []
    for is_cut in (False, True):
        bpy.ops.wm.read_homefile(use_empty=True)
        body, rig = CASES[kind].build(), bpy.data.objects["Rig"]
        props.key(rig, "location", {2: (0, 0, 0), 8: (0.08, 0, 0.08)})
        rig.parent = stage = props.linked("Stage", None)
        if is_cut:  # It turns about gravity, which is along y in some of these.
            props.key(stage, "location", {1: (0, 0, 0), 10: (7.0, 0, 3.0)}, "CONSTANT")
            turn = (
                (0, 0, 2.5)
                if bpy.context.scene.gravity.z and bpy.context.scene.use_gravity
                else (0, 2.5, 0)
            )
            turn = (0, 0, 0) if kind == "ROPE" else turn  # Its ends lie on that axis.
            props.key(stage, "rotation_euler", {1: (0, 0, 0), 10: turn}, "CONSTANT")
        shot = frames(18)
        bake()
        seen.append(own_motion(body, shot))
    swing = abs(seen[0] - seen[0][0])[8:].max()
    assert swing > 0.003 and abs(seen[1] - seen[0]).max() < 0.1 * swing


@pytest.mark.parametrize("frame", [2, 8])
def test_a_cut_takes_a_cape_and_its_collider_along(frame):
    cloth, post = curtain(), props.block("Post", (0.4, 0.3, 0.6), (0.5, 0.16, 0.4))
    props.add_kind(post, "COLLIDER")
    cloth.parent = post.parent = carrier = props.linked("Carrier", None)
    props.key(carrier, "location", {1: (0, 0, 0), frame: (0, -3.0, 0)}, "CONSTANT")
    frames(14)
    assert not bake()
    before, after = motion(cloth, [frame - 1, 14])
    assert abs(after - before - (0, -3.0, 0)).max() < 0.01 and not any(crossings([cloth], [post]))


def by_proximity(cloth):
    modifier = cloth.modifiers.new("Weights", "VERTEX_WEIGHT_PROXIMITY")
    modifier.vertex_group, modifier.target = "Pins", props.linked("Near", None)
    modifier.proximity_mode, modifier.min_dist, modifier.max_dist = "OBJECT", 3.0, 2.0
    props.key(modifier.target, "location", {1: (0, 0, 0), 5: (0, 9.0, 0)}, "CONSTANT")


def by_nodes(cloth):
    tree = cloth.modifiers.new("Weights", "NODES").node_group = new_modifier_tree("Weights")
    frame = add_node(tree, "GeometryNodeInputSceneTime", 0)["Frame"]
    is_late = add_node(tree, "ShaderNodeMath", 1, frame, 4.5, operation="GREATER_THAN")[0]
    geometry = add_node(tree, "NodeGroupInput", 0)[0]
    stored = add_node(tree, "GeometryNodeStoreNamedAttribute", 2, geometry, is_late, "Pins", 0.0)
    add_node(tree, "NodeGroupOutput", 3, stored[0])


def by_dynamic_paint(cloth):
    """The brush paints a second group, which is taken off the pins."""
    brush = props.block("Brush", (3.0, 3.0, 3.0), (0, 9.0, 0))
    props.key(brush, "location", {1: (0, 9.0, 0), 5: (0.5, 0, 0.5)}, "CONSTANT")
    cloth.vertex_groups.new(name="dp_weight")
    for obj, role in ((brush, "BRUSH"), (cloth, "CANVAS")):
        props.select_only(obj)
        obj.modifiers.new("Paint", "DYNAMIC_PAINT").ui_type = role
        bpy.ops.dpaint.type_toggle(type=role)
    cloth.modifiers["Paint"].canvas_settings.canvas_surfaces[0].surface_type = "WEIGHT"
    mix = cloth.modifiers.new("Mix", "VERTEX_WEIGHT_MIX")
    mix.vertex_group_a, mix.vertex_group_b, mix.mix_mode = "Pins", "dp_weight", "SUB"


@pytest.mark.parametrize("unpin", [by_proximity, by_nodes, by_dynamic_paint])
def test_weights_follow_modifiers_on_each_frame(unpin):
    unpin(cloth := curtain(6, drag=0.0))
    shot = frames(11)
    bake()
    tops = motion(cloth, shot)[..., 2].max(axis=1)
    assert tops[:5] == pytest.approx(1.0, abs=1e-5)
    assert 1.0 - tops[10] == pytest.approx(0.5 * 9.81 * (6 / 24) ** 2, rel=0.15)


def test_a_skin_layers_weights_follow_a_modifier():
    body = tube(tail(jiggle=slice(0)))
    edit = body.modifiers.new("Edit", "VERTEX_WEIGHT_EDIT")
    edit.vertex_group, edit.use_remove = "Fat", True
    props.key(edit, "remove_threshold", {1: 0.0, 8: 1.0}, "CONSTANT")
    shot = frames(12)
    plain = motion(body, shot)
    bake()
    effects = abs(motion(body, shot) - plain).max(axis=(1, 2))
    assert effects[6] > 1e-3 and effects[7:].max() < 0.2 * effects[6]
