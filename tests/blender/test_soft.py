"""Soft bodies through the operators."""

from itertools import combinations

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from physbake.addon.bake.job import BakeJob
from physbake.addon.batch.assignments import assign
from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.core.settings.soft import MATERIALS
from physbake.tests.scenes.blender import (
    FRAMES,
    beam,
    check_bake,
    meshes,
    motion,
    shown,
    snapshot,
    sway,
    tail,
)
from physbake.tests.theory import size_of, volumes


def ground(height=0.0):
    bpy.ops.mesh.primitive_plane_add(size=500.0, location=(0.0, 0.0, height))
    props.add_kind(bpy.context.object, "COLLIDER")
    return bpy.context.object


def cube(size=0.2, location=(0.0, 0.0, 0.2), material="", **settings):
    bpy.ops.mesh.primitive_cube_add(size=size, location=location)
    return props.add_soft_body(bpy.context.object, material, **{"tet_count": 500, **settings})


def bake(**options):
    """Returns the warnings."""
    job = BakeJob(bpy.context.scene, list(bpy.context.scene.objects), **options)
    assert list(job)
    return job.warnings


def crossings(objects):
    """By Blender's own test: within each object, and between them."""
    within = between = 0
    for frame in range(1, bpy.context.scene.frame_end + 1):
        bpy.context.scene.frame_set(frame)
        faces = [arrays.triangles_of(obj.data).tolist() for obj in objects]
        trees = [
            BVHTree.FromPolygons(shown(obj).tolist(), f)
            for obj, f in zip(objects, faces, strict=True)
        ]
        within += sum(len(tree.overlap(tree)) for tree in trees)
        between += sum(len(a.overlap(b)) for a, b in combinations(trees, 2))
    return within, between


def test_rings_fall_into_a_bowl_without_crossing():
    bpy.ops.mesh.primitive_cone_add(radius1=0.0, radius2=0.5, depth=0.5, end_fill_type="NOTHING")
    props.add_kind(bowl := bpy.context.object, "COLLIDER")
    rings = []
    for number in range(3):
        place, turn = (0.02 * number, 0.0, 0.1 + 0.3 * number), (0.7 * number, 0.3, number)
        bpy.ops.mesh.primitive_torus_add(
            major_radius=0.1, minor_radius=0.04, major_segments=24, location=place, rotation=turn
        )
        rings.append(props.add_soft_body(bpy.context.object, "JELLY", tet_count=1500))
    assert not bake()
    assert crossings([bowl, *rings]) == (0, 0)
    assert all(-0.25 < shown(ring)[:, 2].mean() < 0.25 for ring in rings)


@pytest.mark.parametrize("self_collision", [True, False])
def test_a_ring_that_collapses_meets_itself(self_collision):
    ground()
    bpy.ops.mesh.primitive_torus_add(
        major_radius=0.5, minor_radius=0.08, location=(0, 0, 0.6), rotation=(np.pi / 2, 0, 0)
    )
    ring = props.add_soft_body(bpy.context.object, young_modulus=2e4, self_collision=self_collision)
    bake()
    assert (crossings([ring])[0] == 0) == self_collision


@pytest.mark.parametrize("material", [material.choice.name for material in MATERIALS])
def test_each_material_lands_and_stands(material):
    ground()
    body = cube(0.1, (0.0, 0.0, 0.1), material)
    assert not bake()
    heights = motion(body)[..., 2]
    assert heights.min() > 0.0 and 0.05 < heights[-1].max() < 0.13


def test_the_default_stiffness_suits_any_size():
    bpy.context.scene.unit_settings.scale_length = 0.1
    for size in (1.0, 200.0):
        body = cube(size, (0.6 * size, 0.0, size / 2.0), start_at_rest=True)
        ground()
        bpy.ops.physbake.bake()
        assert 0.97 < shown(body)[:, 2].max() / size < 0.999


def test_pins_follow_a_rig_exactly_and_the_rest_trails():
    body = beam((0.2, 1.0, 0.2), cuts=4)
    props.bind_along_chain(body, tail(jiggle=slice(0, 1)))  # So it rides on a baked bone.
    props.add_soft_body(body, pin_group="Root", young_modulus=3e6)
    bpy.ops.physbake.bake()
    baked, is_root = motion(body), arrays.positions_of(body.data)[:, 1] < 1e-6
    body.physbake.mute = True
    assert (
        abs(baked - motion(body))[:, is_root].max() < 1e-6 < 0.05 < abs(baked - motion(body)).max()
    )


def test_the_release_frame_and_a_velocity_in_scene_units():
    bpy.context.scene.unit_settings.scale_length, bpy.context.scene.use_gravity = 0.01, False
    body = cube(20.0, release_frame=12, refine="NEVER")
    props.key(body, "location", {1: (0, 0, 0), 12: (11, 0, 0)}, "LINEAR")
    assign(bpy.context.scene, "Cube.soft.velocity=0,48,0")
    plain, baked = check_bake(body)
    assert np.array_equal(baked[:12], plain[:12])
    assert baked[-1].mean(axis=0) == pytest.approx((23.0, 24.0, 0.0), abs=0.01)


@pytest.mark.parametrize("modifier", ["MIRROR", "SOLIDIFY"])
def test_a_modifier_that_makes_material_is_simulated(modifier):
    ground()
    bpy.ops.mesh.primitive_grid_add(size=0.3, location=(0.0, 0.0, 0.2))
    body = props.add_soft_body(bpy.context.object, tet_count=500)
    body.modifiers.new("Thick", "SOLIDIFY").thickness = 0.05
    if modifier == "MIRROR":
        body.data.transform(Matrix.Translation((0.15, 0.0, 0.0)))
        body.modifiers.new("Mirror", "MIRROR")
    body.physbake.soft.velocity = (1.0, 0.0, 0.0)
    plain, baked = check_bake(body)
    assert (
        size_of(baked[-1]) == pytest.approx(size_of(plain[0]), rel=0.05)
        and baked[..., 2].min() > 0.0
    )


def test_a_pinned_body_may_lie_on_the_floor():
    ground(-0.1)
    body = props.add_soft_body(beam((0.2, 1.0, 0.2), 4), pin_group="Root", young_modulus=1e5)
    assert not bake() and motion(body)[..., 2].min() > -0.1001


@pytest.mark.parametrize("odd_one", [0, 1])
@pytest.mark.parametrize("setting", [{"start_at_rest": True}, {"release_frame": 8}], ids=str)
def test_a_stack_may_start_in_touch_and_be_released_in_any_order(odd_one, setting):
    ground()
    stack = [
        cube(location=(0.0, 0.0, 0.1 + 0.2 * i), **setting if i == odd_one else {}) for i in (0, 1)
    ]
    assert not bake()
    assert motion(stack[0])[..., 2].min() > -1e-6 and motion(stack[1])[..., 2].min() > 0.17


def test_what_has_nothing_to_rest_on_starts_where_it_is():
    ground()
    body = cube(location=(0.0, 0.0, 2.0), start_at_rest=True, refine="NEVER")
    plain, baked = check_bake(body)
    assert baked[0] == pytest.approx(plain[0], abs=1e-6)


def test_a_tiny_hard_body_lands_and_lies_still():
    ground()
    body = cube(0.02, (0.0, 0.0, 0.02), young_modulus=1e10)
    assert not bake() and motion(body)[6:, :, 2].max() < 0.03


def test_a_collection_limits_what_it_meets():
    ground(), cube(0.5, (0.0, 0.0, 0.25))
    ghost = cube(location=(0.0, 0.0, 0.8))
    ghost.physbake.colliders = bpy.data.collections.new("Nothing")
    assert not bake()
    assert motion(ghost)[-1, :, 2].max() < -2.0


def test_a_warning_names_the_objects_and_the_frame():
    ground(), cube(location=(0.0, 0.0, 0.07))
    assert bake() == [
        '"Cube": on frame 1 it was inside "Plane", and was moved clear. Start them apart.'
    ]


def test_a_window_and_a_pre_roll_give_the_same_bake_as_a_script():
    ground(-0.3), sway(body := cube())
    bpy.context.scene.physbake.preroll = 0.5
    bake()
    scripted = snapshot()
    bake(in_window=True)
    assert snapshot() == scripted and shown(body)[:, 2].min() < -0.2


def test_the_tetrahedra_are_shown_cut_open_and_the_bake_is_left_alone():
    body = cube(tet_count=2000)
    bpy.ops.physbake.bake()
    baked = motion(body)
    for cut in (0.0, 0.5):
        bpy.ops.physbake.show_tetrahedra(cut=cut)
    bpy.context.view_layer.update()
    whole, half = bpy.data.objects["Cube tetrahedra"], bpy.data.objects["Cube tetrahedra.001"]
    assert (
        whole.dimensions[:] == pytest.approx((0.2, 0.2, 0.2), abs=0.002)
        and len(whole.data.polygons) > 300
    )
    assert half.dimensions[:] == pytest.approx((0.2, 0.1, 0.2), abs=0.04)
    assert np.array_equal(motion(body), baked)


@pytest.mark.parametrize(
    "path", [None, *meshes()], ids=lambda path: path.name if path else "monkey"
)
def test_a_real_mesh_lands_on_defaults(path):
    if path:
        (bpy.ops.wm.obj_import if path.suffix == ".obj" else bpy.ops.import_scene.gltf)(
            filepath=str(path)
        )
    else:
        bpy.ops.mesh.primitive_monkey_add()
    objects = [
        props.add_soft_body(obj) for obj in bpy.context.visible_objects if obj.type == "MESH"
    ]
    rest = np.concatenate([shown(obj) for obj in objects])
    height = rest[:, 2].min() - 0.02 * size_of(rest)
    ground(height)
    bake()
    baked = np.concatenate([motion(obj, FRAMES) for obj in objects], axis=1)
    assert height < baked[..., 2].min() < height + 0.01 * size_of(rest)
    assert size_of(baked[-1]) < 1.5 * size_of(rest)


def test_a_body_with_thin_parts_keeps_its_volume_when_it_collides_with_itself():
    bpy.context.scene.frame_end = 12
    props.add_kind(props.block("Floor", (4.0, 4.0, 0.2), (0.0, 0.0, -0.1)), "COLLIDER")
    bpy.ops.mesh.primitive_monkey_add(size=0.2, location=(0.02, 0.0, 0.37))
    body = props.add_soft_body(bpy.context.object, self_collision=True)
    bpy.ops.physbake.bake()
    frames = motion(body, range(1, 13))
    frames -= frames.mean(axis=1, keepdims=True)  # Its eye sockets are open.
    kept = volumes(frames, arrays.triangles_of(body.data))
    assert kept == pytest.approx(kept[0], rel=0.05)


def test_bodies_that_start_tangled_do_not_throw_each_other():
    """Each ball overlaps the next by a little, and the outer ones are too many to move clear."""
    bpy.context.scene.frame_end, bpy.context.scene.use_gravity, balls = 6, False, []
    for place in (*np.eye(3) * 1.6, *np.eye(3) * -1.6, (0.0, 0.0, 0.0)):
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=2, location=place)
        balls.append(props.add_soft_body(bpy.context.object, tet_count=300))
    bake()
    for ball in balls:
        assert abs(np.diff(motion(ball, range(3, 7)).mean(axis=1), axis=0)).max() < 0.002
