"""Muscles, pushers, generated weights and the tension map."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Quaternion

from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.tests.scenes.blender import (
    ASSETS,
    BEND,
    characters,
    effect_of,
    motion,
    posed_limb,
    shown,
    snapshot,
    subdivide,
)
from physbake.tests.theory import is_inside


def ball(radius, place, collection=None):
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=radius, location=place)
    if collection:
        collection.objects.link(bpy.context.object)
    return bpy.context.object


def collide(body, setting, radius, place, **settings):
    collection = bpy.data.collections.new(setting)
    obj = ball(radius, place, collection)
    props.add_layer(body, "COLLIDE", **{setting: collection}, **settings)
    return obj


def count_inside(body, other):
    frames = range(1, bpy.context.scene.frame_end + 1)
    pairs = zip(motion(body, frames), motion(other, frames), strict=True)
    return sum(is_inside(*pair, arrays.triangles_of(other.data)).sum() for pair in pairs)


def add_muscle(rig, *bones):
    props.select_bones(rig, *bones)
    bpy.ops.physbake.add_muscle()
    return bpy.data.objects[f"Muscle {bones[0]}"]


@pytest.mark.parametrize("method", ["LINEAR", "DUAL_QUATERNION", "SPLINE"])
def test_a_muscle_bulges_and_leaves_no_vertex_inside(method):
    body = posed_limb(frames=5)
    forearm = body.parent.pose.bones["b1"]
    props.key(forearm, "rotation_quaternion", {1: (1, 0, 0, 0), 5: BEND}, "LINEAR")
    props.add_layer(body, "SKINNING", method=method)
    muscle = add_muscle(body.parent, "b0", "b1")  # While the arm is bent.
    long, short = np.ptp(motion(muscle, [1, 5]), axis=1)
    assert short[0] > 1.1 * long[0] and short[1] < 0.8 * long[1] and muscle.hide_render
    assert count_inside(body, muscle) > 100
    assert not effect_of(body)[0].any() and count_inside(body, muscle) == 0


@pytest.mark.parametrize(("radius", "height"), [(0.07, 0.07), (0.14, 0.0), (0.03, 0.11)])
@pytest.mark.parametrize("mirror", [1.0, -1.0])
def test_any_mesh_is_a_muscle_at_any_density(radius, height, mirror):
    effects = []
    for is_fine in (True, False):
        body = posed_limb()
        body.parent.scale.x = mirror
        if is_fine:
            subdivide(body)
        muscle = collide(body, "muscles", radius, (0.0, 0.5, height))
        effects.append(effect_of(body)[0, : 65 * 32])
    assert count_inside(body, muscle) == 0 and muscle.hide_render
    assert shown(body)[:, 2].max() == pytest.approx(height + radius, abs=0.002)
    assert abs(effects[0] - effects[1]).max() < 0.1 * abs(effects[1]).max()


def test_skin_slides_over_a_muscle_without_a_pop_and_lets_it_go():
    body = posed_limb(frames=100)
    muscle = collide(body, "muscles", 0.06, (0.0, 0.2, 0.07))
    props.key(muscle, "location", {1: (0, 0.2, 0.07), 100: (0, 0.6, 0.07)}, "LINEAR")
    effect = effect_of(body)
    assert effect[20, :, 2].max() == pytest.approx(0.03, abs=0.002) and not effect[-1].any()
    assert abs(np.diff(effect, axis=0)).max() < 2.0 * 0.4 / 99


def test_a_ray_has_a_limit():
    body = posed_limb()
    collide(body, "muscles", 0.15, (0.0, 0.5, 0.0), max_distance=0.02)
    assert np.linalg.norm(effect_of(body), axis=2).max() == pytest.approx(0.02, rel=1e-3)


def test_a_hand_that_passes_through_the_ribs_is_not_caught():
    body = posed_limb(frames=9)
    count = len(body.data.vertices)
    hand = ball(0.04, (0.15, 0.25, 0.0))
    props.paint(hand, "b1", np.ones(len(hand.data.vertices)))
    props.select_only(body, hand)
    bpy.ops.object.join()
    poses = {1: (1, 0, 0, 0), 9: Quaternion((0, 0, 1), -0.6)}
    props.key(body.parent.pose.bones["b1"], "rotation_quaternion", poses)
    ribs = collide(body, "muscles", 0.105, (0.0, 0.25, 0.0), max_distance=0.2)
    effect = effect_of(body)
    assert count_inside(body, ribs) > 100 and effect.any() and not effect[:, count:].any()


def test_a_wall_that_faces_a_muscle_is_left_alone_at_rest():
    body = posed_limb()
    lining = ball(0.09, (0.0, 0.5, 0.0))
    lining.data.flip_normals()
    inner = ball(0.01, (0.0, 0.5, 0.075))
    props.select_only(body, lining, inner)
    bpy.ops.object.join()
    collide(body, "muscles", 0.06, (0.0, 0.5, 0.0), max_distance=0.2)
    assert not effect_of(body).any()


def test_a_keyed_pose_position_does_not_hide_the_rest_pose():
    body = posed_limb(BEND)
    add_muscle(body.parent, "b0", "b1")
    effect = effect_of(body)
    body.parent.data.keyframe_insert("pose_position")
    assert np.array_equal(effect_of(body), effect)


def test_a_new_muscle_joins_a_layer_that_is_on_and_keeps_the_jiggle():
    body = posed_limb()
    props.add_kind(body, "SKIN")
    add_muscle(body.parent, "b0", "b1")
    layers = body.physbake.skin.layers
    layers["Collide"].enabled = False
    add_muscle(body.parent, "b0", "b1")
    assert layers.keys() == ["Jiggle", "Collide", "Collide.001"] and layers[2].muscles


def test_a_muscle_under_no_skin_is_reported(capfd):
    collide(posed_limb(), "muscles", 0.05, (1.0, 0.5, 0.0))
    bpy.ops.physbake.bake()
    assert "pushes nothing" in capfd.readouterr().out


@pytest.mark.parametrize("kind", ["pushers", "COLLIDE", "DYNAMICS"])
def test_a_finger_dents_only_its_own_side(kind):
    body = posed_limb(frames=6)
    if kind == "pushers":
        finger = collide(body, kind, 0.07, (0.0, 0.5, 0.2))
    else:
        props.add_kind(finger := ball(0.07, (0.0, 0.5, 0.2)), "COLLIDER")
        props.add_layer(body, kind)
    props.key(finger, "location", {1: (0, 0.5, 0.2), 5: (0, 0.5, 0.13)})
    effect = effect_of(body)
    assert finger.is_property_set("physbake", ghost=False) == (kind != "pushers")
    assert effect[-1, 32 * 32] == pytest.approx((0.0, 0.0, -0.04), abs=0.004)
    assert abs(effect[:, 16::32]).max() < 1e-3 and count_inside(body, finger) == 0


@pytest.mark.parametrize("facing", [1.0, -1.0])
def test_a_floor_flattens_the_sole_and_leaves_the_instep(facing):
    body = posed_limb(radius=0.03)
    bpy.ops.mesh.primitive_plane_add(size=4.0, location=(0.0, 0.0, -0.022))
    bpy.context.object.scale.x = facing
    props.add_kind(bpy.context.object, "COLLIDER")
    props.add_layer(body, "COLLIDE")
    bpy.ops.physbake.bake()
    heights = shown(body)[32:-32, 2]
    assert (heights.min(), heights.max()) == pytest.approx((-0.022, 0.03), abs=5e-4)


@pytest.mark.parametrize("path", [p for p in characters() if p.stem == "fox"], ids=["fox"])
def test_a_muscle_fits_an_imported_rig(path):
    bpy.ops.import_scene.gltf(filepath=str(path))
    body = next(obj for obj in bpy.data.objects if obj.find_armature())
    rig = body.find_armature()
    muscle = add_muscle(rig, "b_LeftLeg01_015", "b_LeftLeg02_016")
    bpy.ops.physbake.bake()
    assert count_inside(body, muscle) == 0
    bpy.ops.physbake.clear()
    rig.data.pose_position = "REST"
    assert is_inside(shown(muscle), shown(body), arrays.triangles_of(body.data)).all()
    assert np.ptp(shown(muscle), axis=0).min() > 2.0


@pytest.mark.parametrize("bones", [("upperarm.l", "lowerarm.l"), ("thigh.l", "calf.l")])
def test_a_muscle_fits_between_the_shells_of_a_puppet(bones):
    bpy.ops.import_scene.gltf(filepath=str(ASSETS / "mannequiny.glb"))
    body = next(obj for obj in bpy.data.objects if obj.find_armature())
    body.find_armature().data.pose_position, bpy.context.scene.frame_end = "REST", 1
    muscle = add_muscle(body.find_armature(), *bones)
    assert np.ptp(shown(muscle), axis=0).min() > 0.02 and not effect_of(body).any()


def test_a_muscle_needs_two_bones():
    rig = posed_limb().parent
    props.select_bones(rig, "b0")
    before = snapshot()
    with pytest.raises(RuntimeError, match="the selection has 1"):
        bpy.ops.physbake.add_muscle()
    assert snapshot() == before


def weights_of(obj, name):
    index = obj.vertex_groups[name].index
    return np.array(
        [sum(g.weight for g in v.groups if g.group == index) for v in obj.data.vertices]
    )


def cone():
    """Its radius runs from 0 to 0.1."""
    body = posed_limb(BEND, around=12, along=20)
    x, y, z = arrays.positions_of(body.data).T
    body.data.vertices.foreach_set("co", np.column_stack([x * y, y, z * y]).ravel())
    return body, y


def test_weights_follow_the_depth_of_the_flesh():
    body, y = cone()
    layer = props.add_layer(body, "DYNAMICS")
    bpy.ops.physbake.weights_from_depth(thin=0.0)
    depths = np.minimum(y / np.percentile(y[y > 0], 95), 1.0)
    assert weights_of(body, "Flesh") == pytest.approx(3 * depths**2 - 2 * depths**3, abs=0.04)
    assert layer.weight_group == "Flesh"
    with pytest.raises(RuntimeError, match="belongs to a bone"):
        bpy.ops.physbake.weights_from_depth(group="b1")


@pytest.mark.parametrize("match", ["NEAREST", "INDEX"])
def test_weights_are_transferred_in_the_rest_pose(match):
    source = posed_limb(BEND, around=12, along=20)
    props.paint(source, 'Fat "1"', arrays.positions_of(source.data)[:, 1])
    props.add_layer(source, "JIGGLE", weight_group='Fat "1"')
    target = props.limb(*((12, 20) if match == "INDEX" else (7, 31)), radius=0.11)
    target.data.transform(Matrix.Scale(0.01, 4))
    target.parent.scale = (100.0,) * 3
    bones, blocks = weights_of(target, "b1"), snapshot()["blocks"]
    props.select_only(target, source)
    bpy.ops.physbake.transfer_weights(match=match)
    assert weights_of(target, 'Fat "1"') == pytest.approx(shown(target)[:, 1], abs=0.002)
    assert np.array_equal(weights_of(target, "b1"), bones) and snapshot()["blocks"] == blocks


def test_a_prop_on_a_bone_takes_its_weights_in_the_rest_pose():
    source = posed_limb(BEND)
    props.paint(source, "Fat", arrays.positions_of(source.data)[:, 1])
    prop = ball(0.01, (0.0, -0.1, 0.1))
    prop.parent, prop.parent_type, prop.parent_bone = source.parent, "BONE", "b1"
    props.select_only(prop, source)
    bpy.ops.physbake.transfer_weights(group="Fat")
    assert weights_of(prop, "Fat") == pytest.approx(0.9, abs=0.011)
    bpy.ops.physbake.weights_from_depth()
    assert "Flesh" in source.vertex_groups and "Flesh" not in prop.vertex_groups


def test_the_tension_map_warns_of_a_modifier_that_would_show_in_it(capfd):
    body = posed_limb()
    body.modifiers.new("Finer", "SUBSURF")
    body.modifiers.move(1, 0)
    bpy.ops.physbake.add_tension_map()
    assert '"Finer" does shows as tension' in capfd.readouterr().out


@pytest.mark.parametrize("is_generated", [False, True])
def test_the_tension_map_measures_the_baked_skin(is_generated):
    body = posed_limb(BEND, around=12, along=20)
    if is_generated:
        props.linked("Twin", body.data)
    body.modifiers.new("Finer", "SUBSURF")
    props.add_layer(body, "RELAX")
    for _ in range(2):
        bpy.ops.physbake.add_tension_map()
    assert [each.type for each in body.modifiers] == ["ARMATURE", "NODES", "SUBSURF"]
    body.modifiers.remove(body.modifiers["Finer"])
    bpy.ops.physbake.bake()
    assert bool(body.physbake.result) == is_generated

    ends = arrays.read(body.data.edges, "vertices", 2, dtype=np.int32)
    now, rest = (
        np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1)
        for points in (shown(body), arrays.positions_of(body.data))
    )
    mesh = (body.physbake.result or body).evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    for name, sign in (("stretch", 1.0), ("compression", -1.0)):
        strains = np.maximum(sign * (now / rest - 1.0), 0.0).repeat(2)
        means = np.bincount(ends.ravel(), strains) / np.bincount(ends.ravel())
        assert means.max() > 0.03
        assert arrays.read(mesh.attributes[name].data, "value") == pytest.approx(means, abs=1e-4)
