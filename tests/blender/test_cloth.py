"""Cloth, Untangle and Inflate, through the operators. Blender's own tree counts the crossings."""

import bpy
import numpy as np
import pytest

from physbake.addon.bake.job import BakeJob
from physbake.addon.blender import arrays
from physbake.addon.demo import props, wardrobe
from physbake.core.settings.cloth import FABRICS
from physbake.tests.crossings import crossings, own_crossings, worst_stretch
from physbake.tests.scenes import drapery
from physbake.tests.scenes.blender import (
    check_bake,
    effect_of,
    motion,
    posed_limb,
    shown,
    snapshot,
    sway,
    tail,
)
from physbake.tests.scenes.drapery import dressed_man


def square(side=13, size=1.0, z=0.0, name="Cloth", pins=None):
    points = wardrobe.lattice(*[np.linspace(-size / 2, size / 2, side)] * 2, z)
    cloth = wardrobe.sheet(name, points)
    if pins:
        props.paint(cloth, "Pins", pins(*abs(points.reshape(-1, 3).T[:2]) > 0.49 * size))
    return props.add_cloth(cloth, pin_group="Pins" if pins else "")


def sphere(radius, location, kind="COLLIDER"):
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=radius, location=location)
    props.add_kind(bpy.context.object, kind)
    return bpy.context.object


def warnings_of_bake(frames=None):
    scene = bpy.context.scene
    scene.frame_end = frames or scene.frame_end
    job = BakeJob(scene, list(scene.objects))
    for _ in job:
        pass
    return job.warnings


@pytest.mark.parametrize("fabric", [each.choice.name for each in FABRICS])
def test_every_fabric_drapes_without_crossing_or_stretching(fabric):
    (cloth,), colliders = drapery.drape(20, frames=24)
    props.add_cloth(cloth, fabric)
    assert not warnings_of_bake() and not any(crossings([cloth], colliders))
    assert worst_stretch(cloth) < cloth.physbake.cloth.max_stretch
    assert shown(cloth)[:, 2].min() < 0.1


@pytest.mark.parametrize(
    "scene",
    [
        lambda: drapery.twist(50, 50),
        lambda: drapery.knot(90, 40),
        lambda: drapery.funnel(13, 36),
        lambda: drapery.shot(20, 10),
        lambda: drapery.shot(20, 10, is_rigid=False),
    ],
    ids=["twist", "knot", "funnel", "rigid ball", "animated ball"],
)
def test_nothing_crosses_in_a_hard_case(scene):
    cloths, others = scene()
    assert not warnings_of_bake() and not any(crossings(cloths, others))
    assert abs(shown(cloths[0]) - arrays.positions_of(cloths[0].data)).max() > 0.2


def test_garments_are_put_on_a_runner_who_starts_in_mid_stride():
    body, *cloths = dressed_man("run", 6)
    assert crossings(cloths, [body])[0] > 20
    bpy.context.scene.frame_set(1)
    points = shown(body)
    strand = points[points[:, 2].argmax()] + np.linspace((0.0, 0.0, 0.0), (0.0, 0.0, 0.1), 5)
    hair = props.add_hair(wardrobe.groom("Hair", strand[None], None))
    hair.data.surface = body
    assert not warnings_of_bake() and not any(crossings(cloths, [body]))
    first, second = motion(hair, [1, 2])
    assert first == pytest.approx(strand, abs=1e-3) and second[-1, 2] > second[0, 2] + 0.08


def test_it_catches_a_rigid_body_and_a_soft_one():
    net = square(pins=np.logical_or)
    box = props.add_rigid_body(props.block("Box", (0.15,) * 3, (0.2, 0.0, 0.3)), density=150.0)
    blob = props.add_soft_body(sphere(0.07, (-0.2, 0.0, 0.3), "SOFT"), tet_count=200, density=300.0)
    assert not warnings_of_bake() and not any(crossings([net], [box, blob]))
    for obj in (net, box, blob):
        assert -0.3 < motion(obj)[..., 2].min() < -0.03


def test_a_box_never_bounces_higher_than_it_fell():
    square(25, 1.2, pins=np.logical_and)
    box = props.add_rigid_body(props.block("Box", (0.25,) * 3, (0.0, 0.0, 0.7)), density=100.0)
    bpy.ops.physbake.bake()
    heights = motion(box)[..., 2].mean(axis=1)
    assert -0.3 < heights.min() < 0.0 and heights[12:].max() < 0.7


def test_it_follows_a_jiggling_rig_though_a_rigid_body_is_near():
    rig, cloth = tail(), square(5, pins=np.logical_and)
    wardrobe.wear(cloth, rig, "b3")
    props.add_rigid_body(props.block("Box", (0.1,) * 3, (3.0, 0.0, 0.0)))
    bpy.ops.physbake.bake()
    assert worst_stretch(cloth) < 0.05


def test_a_start_in_a_collider_or_another_cloth_is_mended():
    ball, lower, upper = sphere(0.3, (0.0, 0.0, -0.2)), square(), square(size=0.5, name="Upper")
    upper.location, upper.rotation_euler.y = (0.45, 0.01, -0.02), 0.3
    bpy.context.scene.frame_end = 3
    assert crossings([lower], [ball])[0] and crossings([lower, upper])[0]
    assert not warnings_of_bake() and not any(crossings([lower, upper], [ball]))


def test_a_start_that_cannot_be_mended_is_reported_and_stays_calm():
    cloth = square(pins=np.logical_or)
    props.add_kind(props.block("Post", (0.1, 0.1, 3.0), (0.02, 0.03, 0.0)), "COLLIDER")
    (warning,) = warnings_of_bake(8)
    assert 'on frame 1 it passes through "Post" at vertex' in warning
    assert worst_stretch(cloth) < 0.05 and abs(shown(cloth)[:, 2]).max() < 0.15


def test_wind_blows_it_and_the_tension_map_shows_where_it_is_pulled():
    cloth = square(pins=np.logical_and)
    bpy.ops.physbake.add_tension_map()
    bpy.ops.object.effector_add(type="WIND")
    bpy.context.object.field.strength = 5.0
    bpy.ops.physbake.bake()
    assert motion(cloth, [24])[0, :, 2].mean() > 0.03
    bpy.context.scene.frame_set(24)
    mesh = cloth.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert 0.01 < arrays.read(mesh.attributes["stretch"].data, "value").max() < 0.05


def test_it_follows_its_animation_up_to_its_release_under_solidify():
    cloth = square(5)
    sway(cloth)
    cloth.physbake.cloth.release_frame = 10
    plain, baked = check_bake(cloth)
    assert np.array_equal(plain[:10], baked[:10]) and baked[-1, :, 2].max() < -0.3
    cloth.modifiers.new("Solidify", "SOLIDIFY").thickness = 0.002
    bpy.ops.physbake.bake()
    assert not cloth.physbake.result and motion(cloth)[:, :25] == pytest.approx(baked, abs=0.002)


def test_a_loose_edge_is_a_seam_and_a_mirror_is_part_of_the_cloth():
    mesh = bpy.data.meshes.new("Cloth")
    points = [(x + shift, y, 0.0) for shift in (1.0, 1.4) for x in (0.0, 0.2) for y in (0.0, 0.2)]
    mesh.from_pydata(points, [(2, 4), (3, 5)], [(0, 2, 3, 1), (4, 6, 7, 5)])
    cloth = props.add_cloth(props.linked("Cloth", mesh))
    cloth.modifiers.new("Mirror", "MIRROR")
    bpy.ops.physbake.bake()
    last = motion(cloth, [24])[0]
    assert cloth.physbake.result and last[[2, 11]] == pytest.approx(last[[4, 13]], abs=1e-5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda obj: props.add_kind(obj, "SOFT"), "both Cloth and Soft Body"),
        (lambda obj: setattr(obj.physbake.cloth, "hold_group", "Gone"), 'group "Gone"'),
        (lambda obj: obj.data.vertices.foreach_set("co", np.zeros(27)), "no faces with any size"),
    ],
)
def test_bad_cloth_is_refused(spoil, message):
    spoil(square(3))
    before = snapshot()
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.physbake.bake()
    assert snapshot() == before


def test_untangle_parts_a_limb_bent_through_itself_and_leaves_the_rest():
    body = posed_limb(frames=8)
    bone = body.parent.pose.bones["b1"]
    bone.rotation_mode = "XYZ"
    props.key(bone, "rotation_euler", {1: (2.5, 0, 0), 4: (2.7, 0, 0), 8: (1.0, 0, 0)})
    assert min(crossings([body])[:4]) > 100
    bpy.context.scene.frame_set(4)
    crossed = np.unique(arrays.triangles_of(body.data)[list(own_crossings(body))])
    plain = shown(body)
    is_far = np.linalg.norm(plain[:, None] - plain[crossed], axis=2).min(axis=1) > 0.08

    props.add_layer(body, "UNTANGLE")
    effect = np.linalg.norm(effect_of(body), axis=2)
    assert not any(crossings([body]))
    assert is_far.sum() > 300 and effect[3, is_far].max() < 1e-3 and not effect[-1].any()


def test_untangle_leaves_unpainted_skin_exactly_as_it_is():
    body = posed_limb((np.cos(1.35), np.sin(1.35), 0.0, 0.0))
    is_painted = arrays.positions_of(body.data)[:, 0] > 0.0
    props.paint(body, "Half", is_painted)
    props.add_layer(body, "UNTANGLE", weight_group="Half")
    (effect,) = effect_of(body)
    assert abs(effect[is_painted]).max() > 0.01 and not effect[~is_painted].any()


def test_untangle_and_inflate_report_what_crosses_at_rest_and_add_none():
    bpy.ops.mesh.primitive_monkey_add()
    head = bpy.context.object
    head.modifiers.new("Triangles", "TRIANGULATE")
    bpy.ops.object.modifier_apply(modifier="Triangles")
    modelled = own_crossings(head)
    bpy.ops.physbake.inflate(distance=0.08)
    assert modelled and own_crossings(head) <= modelled
    moved = np.linalg.norm(shown(head) - arrays.positions_of(head.data), axis=1)
    assert np.median(moved) == pytest.approx(0.08, rel=0.1)

    key = head.shape_key_add(name="Pinch", from_mix=False)
    points = arrays.positions_of(head.data)
    key.points.foreach_set("co", (points - (points[:, :1] > 0.9) * (0.6, 0.0, 0.0)).ravel())
    head.data.shape_keys.key_blocks["Inflate"].value = 0.0
    props.key(key, "value", {1: 0.0, 4: 1.0})
    props.add_layer(head, "UNTANGLE")
    (warning,) = warnings_of_bake(4)
    bpy.context.scene.frame_set(4)
    assert "pairs of its faces cross at rest" in warning and own_crossings(head) <= modelled
    head.physbake.mute = True
    bpy.context.scene.frame_set(4)
    assert own_crossings(head) - modelled


@pytest.mark.parametrize(("distance", "scale"), [(0.05, 1.0), (-0.05, 1.0), (0.05, -2.0)])
def test_inflate_offsets_a_sphere_by_its_distance_in_the_world(distance, scale):
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.5)
    bpy.context.object.scale = (scale,) * 3
    bpy.ops.physbake.inflate(distance=distance)
    radii = np.linalg.norm(shown(bpy.context.object), axis=1)
    assert radii == pytest.approx(0.5 * abs(scale) + distance, abs=1e-3)
