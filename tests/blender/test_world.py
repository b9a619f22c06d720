"""Several kinds in one shot, through the operators."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from physbake.addon.bake import pipeline
from physbake.addon.bake.plan import plan_stages
from physbake.addon.demo import props, wardrobe
from physbake.addon.demo.stunt import stunt
from physbake.addon.read.context import BakeContext
from physbake.core.solvers.deformable.system import DeformableSystem
from physbake.tests.scenes.blender import ASSETS, bake, motion, reset, snapshot, sway, tail, tube


def with_kind(obj, kind, **settings):
    props.select_only(obj)
    bpy.ops.physbake.add(kind=kind)
    for name, value in settings.items():
        setattr(getattr(obj.physbake, kind.lower()), name, value)
    return obj


def sheet(at, size, cells=12, **settings):
    bpy.ops.mesh.primitive_grid_add(
        size=size, x_subdivisions=cells, y_subdivisions=cells, location=at
    )
    return with_kind(bpy.context.object, "CLOTH", **settings)


def net():
    cloth = sheet((0.0, 0.0, 1.0), 2.6, 16, area_density=1.0, stretch=1e4, pin_group="Rim")
    rim = [each.index for each in cloth.data.vertices if max(map(abs, each.co.xy)) > 1.29]
    cloth.vertex_groups.new(name="Rim").add(rim, 1.0, "REPLACE")
    return cloth


def block(kind, at, size=0.3, **settings):
    return with_kind(props.block(kind.title(), (size,) * 3, at), kind, **settings)


def empty(at, kind=None, **settings):
    bpy.ops.object.empty_add(location=at)
    return with_kind(bpy.context.object, kind, **settings) if kind else bpy.context.object


def rope(start, end, **settings):
    mesh = bpy.data.meshes.new("Rope")
    mesh.from_pydata(np.linspace(start, end, 21), [(i, i + 1) for i in range(20)], [])
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new("Rope", mesh))
    return with_kind(obj, "ROPE", **settings)


def lying_man(height):
    """His rig, his mesh, and the name of a foot's bone."""
    bpy.ops.import_scene.gltf(filepath=str(ASSETS / "mannequiny.glb"), disable_bone_shape=True)
    top = rig = next(obj for obj in bpy.context.selected_objects if obj.pose)
    rig.animation_data_clear()
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    while top.parent:
        top = top.parent
    top.parent = empty((0.0, 0.9, height))
    top.parent.rotation_euler.x = np.pi / 2.0
    with_kind(rig, "RAGDOLL", mass=60.0)
    return rig, next(each for each in rig.children if each.type == "MESH"), "foot.l"


def head_of(rig, bone, frame):
    bpy.context.scene.frame_set(frame)
    return np.array(rig.matrix_world @ rig.pose.bones[bone].head)


def last(obj):
    return motion(obj, [bpy.context.scene.frame_end])[0]


@pytest.mark.parametrize("has_collider", [False, True])
def test_a_net_catches_a_ragdoll(has_collider):
    cloth, (_, man, _) = net(), lying_man(1.35)
    if has_collider:  # His capsules stand in for it.
        with_kind(man, "COLLIDER")
    assert not bake()
    assert 0.5 < last(cloth)[:, 2].min() < 0.95 and last(man)[:, 2].min() > 0.5


def test_a_rope_holds_a_ragdoll_by_a_foot():
    rig, man, foot = lying_man(3.0)
    place = head_of(rig, foot, 1)
    line = rope(place + np.array([0, 0, 1]), place, end_target=rig, end_bone=foot, slack=0.0)
    assert not bake()
    points = last(line)
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() == pytest.approx(1.0, abs=0.005)
    assert points[-1] == pytest.approx(head_of(rig, foot, bpy.context.scene.frame_end), abs=0.03)
    assert 1.5 < last(man)[:, 2].mean() < 2.9


def test_a_towel_hangs_on_a_line_and_a_heavy_block_does_not_bounce_higher_than_it_fell():
    for y in (0.0, 3.0, 3.2):
        rope((-1.5, y, 1.5), (1.5, y, 1.5), slack=0.005)
    towel, jelly = sheet((0.0, 0.0, 1.55), 1.0), block("SOFT", (0, 3.1, 1.8), 0.35, tet_count=300)
    bake()
    assert 1.25 < last(towel)[:, 2].max() < 1.55
    heights = motion(jelly)[..., 2].mean(axis=1)
    assert heights.min() > 1.3 and heights[2:].max() < 1.8


def test_a_cape_far_away_does_not_change_how_a_net_catches_a_crate():
    def heights(has_cape):
        reset()
        net()
        crate = block("RIGID", (0.0, 0.0, 1.3), mass=2.0)
        if has_cape:
            cape = sheet((50.0, 0.0, 1.0), 0.5, 4)
            cape.parent = rig = tail(moving=False)
            cape.parent_type, cape.parent_bone = "BONE", rig.pose.bones[-1].name
        bake()
        return motion(crate)

    assert np.array_equal(heights(True), heights(False))


def test_more_than_two_hundred_rigid_bodies_meet_a_cloth():
    cloth, crate = net(), block("RIGID", (0.0, 0.0, 1.3), mass=2.0)
    for number in range(250):
        bpy.context.scene.collection.objects.link(copy := crate.copy())
        copy.location.x = 5.0 + number
    bake()
    assert last(crate)[:, 2].min() > last(cloth)[:, 2].min() > 0.8


def test_an_explosion_throws_what_its_collection_allows():
    bpy.context.scene.use_gravity = False
    empty((0.0, 0.0, 0.0), "EXPLOSION", frame=3)
    thrown, spared = (block("SOFT", (x, 0.0, 0.0), tet_count=200) for x in (1.0, -1.0))
    spared.physbake.colliders = bpy.data.collections.new("Nothing")
    bake()
    assert last(thrown)[:, 0].mean() > 2.0
    assert last(spared)[:, 0].mean() == pytest.approx(-1.0, abs=1e-3)


def test_a_joint_holds_a_ragdolls_bone_until_it_lets_go():
    rig, _, foot = lying_man(3.0)
    place = head_of(rig, foot, 1)
    joint = empty(place, "JOINT", body_b=rig, bone_b=foot)
    props.key(joint.physbake.joint, "hold", {12: 1.0, 13: 0.0})
    assert not bake()
    assert head_of(rig, foot, 13) == pytest.approx(place, abs=0.03)
    assert head_of(rig, foot, 20)[2] < place[2] - 0.2


@pytest.mark.parametrize("kind", ["SOFT", "CLOTH"])
def test_add_joint_ties_a_body_to_an_animated_object(kind):
    hand = empty((0.0, 0.0, 0.3))
    props.key(hand, "location", {1: (0.0, 0.0, 0.3), 12: (1.0, 0.0, 0.3)})
    body = block(kind, (0, 0, 0), tet_count=200) if kind == "SOFT" else sheet((0, 0, 0.2), 0.3, 6)
    props.select_only(body)
    hand.select_set(True)
    bpy.ops.physbake.add_joint(type="LOCK")
    bake()
    assert last(body).mean(axis=0) == pytest.approx((1.0, 0.0, 0.05), abs=0.2)


def test_a_distance_joint_swings_a_rigid_body_and_catches_it_again():
    crate = block("RIGID", (1.0, 0.0, 0.0), 0.1)
    joint = empty((0.0, 0.0, 0.0), "JOINT", type="DISTANCE", body_b=crate)
    props.key(joint.physbake.joint, "hold", {10: 1.0, 11: 0.0, 14: 0.0, 15: 1.0})
    bake()
    distances = np.linalg.norm(motion(crate).mean(axis=1), axis=1)
    assert distances[:11] == pytest.approx(1.0, abs=2e-3) and distances[14] > 1.1
    assert distances[15:] == pytest.approx(distances[15], abs=1e-4)
    assert distances[15] == pytest.approx(distances[14], abs=0.01)  # It gives as it catches.


def test_a_motor_seeks_its_goal_and_holds_it_against_gravity():
    arm = block("RIGID", (0.5, 0.0, 0.0), 0.1, mass=1.0)
    settings = {"motor": "GOAL", "motor_angle": 0.5, "motor_force": 50.0}
    empty((0.0, 0.0, 0.0), "JOINT", type="HINGE", body_b=arm, **settings).rotation_euler.x = (
        np.pi / 2
    )
    bake()
    heights = motion(arm).mean(axis=1)[:, 2]
    assert heights[10:] == pytest.approx(0.5 * np.sin(0.5), abs=2e-3) and heights.max() < 0.245


def test_a_joint_on_a_missing_bone_is_refused():
    rig, _, _ = lying_man(1.0)
    empty((0.0, 0.0, 1.0), "JOINT", body_b=rig, bone_b="Wing")
    with pytest.raises(RuntimeError, match='the bone "Wing"'):
        bpy.ops.physbake.bake()


def test_a_collider_that_is_a_child_of_a_cloth_still_stops_it():
    cloth = sheet((0.0, 0.0, 0.3), 0.5, 4)
    bpy.ops.mesh.primitive_plane_add(size=4.0, location=(0.0, 0.0, -0.3))
    with_kind(bpy.context.object, "COLLIDER").parent = cloth
    bake()
    assert last(cloth)[:, 2] == pytest.approx(0.0, abs=0.01)


def test_a_rope_lies_on_a_cloth_that_is_also_a_collider():
    with_kind(net(), "COLLIDER")
    line = rope((-0.5, 0.0, 1.2), (0.5, 0.0, 1.2), pin_start=False, pin_end=False)
    bake()
    assert last(line)[:, 2].min() > 0.8


def test_two_ragdolls_that_are_pinned_to_each_other_hang_from_one_hand():
    (upper, _, _), (lower, _, _) = lying_man(4.0), lying_man(3.7)
    hook = empty(head_of(upper, "hand.l", 1))
    upper.pose.bones["hand.l"].physbake.ragdoll.pin_target = hook
    part = lower.pose.bones["foot.r"].physbake.ragdoll
    part.pin_target, part.pin_bone = upper, "foot.r"
    bpy.context.scene.frame_end = 48
    assert not bake()
    gaps = [head_of(upper, "foot.r", at) - head_of(lower, "foot.r", at) for at in range(24, 49)]
    assert np.linalg.norm(gaps, axis=1).max() < 0.15
    assert np.ptp(np.linalg.norm(gaps, axis=1)) < 0.02 and head_of(lower, "head", 48)[2] > 0.0


def test_a_ragdoll_that_is_pinned_to_a_crate_drags_it_off_a_shelf():
    rig, _, _ = lying_man(3.0)
    at = head_of(rig, "hand.l", 1)
    crate = block("RIGID", at, 0.1, mass=1.0)
    block("COLLIDER", at - (0.0, 0.0, 0.1), 0.1)
    rig.pose.bones["hand.l"].physbake.ragdoll.pin_target = crate
    bake()
    end = bpy.context.scene.frame_end
    assert last(crate)[:, 2].max() < 2.0
    assert last(crate).mean(axis=0) == pytest.approx(head_of(rig, "hand.l", end), abs=0.01)


@pytest.mark.parametrize("output", ["SHAPE_KEYS", "BONES"])
@pytest.mark.parametrize("how", ["SURFACE_DEFORM", "VERTEX_3"])
def test_a_cloth_that_is_bound_to_another_follows_it(how, output):
    leader = sheet((0.0, 0.0, 2.0), 1.0, 6, drag=0.0)
    leader.physbake.output = output
    follower = sheet((0.0, 0.0, 2.2), 0.4, 4, pin_group="Edge", drag=0.0, damping=0.0)
    follower.vertex_groups.new(name="Edge").add(range(5), 1.0, "REPLACE")
    if how == "VERTEX_3":
        follower.parent, follower.parent_type, follower.parent_vertices = leader, how, (0, 6, 48)
    else:
        follower.modifiers.new("Bound", how).target = leader
        bpy.ops.object.surfacedeform_bind(modifier="Bound")
    bpy.context.scene.frame_end = 12
    before = len(leader.modifiers), len(bpy.data.node_groups)
    bake()
    falls = [np.ptp(motion(obj)[[0, -1], :, 2], axis=0) for obj in (leader, follower)]
    assert falls[0].mean() > 1.0 and falls[1] == pytest.approx(falls[0].mean(), abs=0.05)
    assert (len(leader.modifiers), len(bpy.data.node_groups)) == before


def test_a_plain_object_follows_a_cloth_whose_output_is_bones():
    flag, button = sheet((0.0, 0.0, 2.0), 1.0, 6, pin_group="Edge"), empty((0.0, 0.0, 0.0))
    flag.vertex_groups.new(name="Edge").add(range(7), 1.0, "REPLACE")
    button.parent, button.parent_type, button.parent_vertices[0] = flag, "VERTEX", 48
    bpy.context.scene.frame_end = 10
    bake()
    simulated = last(flag)
    bpy.ops.physbake.clear()
    flag.physbake.output = "BONES"
    before = snapshot()
    for _ in range(2):
        bake()
        assert last(flag) == pytest.approx(simulated, abs=0.01)
        bpy.context.scene.frame_set(10)
        assert button.matrix_world.translation[:] == pytest.approx(simulated[48], abs=1e-4)
        assert flag.physbake.result.find_armature()
    bpy.context.scene.frame_set(1)
    bpy.ops.physbake.clear()
    assert snapshot() == before


def test_a_clip_shows_what_is_bound_to_a_simulated_mesh():
    body, strap = tube(rig := tail()), tube(name="Strap", layer=False)
    strap.parent, strap.modifiers.new("Bound", "SURFACE_DEFORM").target = rig, body
    bpy.ops.object.surfacedeform_bind(modifier="Bound")
    bake()
    baked = np.array([motion(body), motion(strap)])
    bpy.ops.physbake.clear()
    props.key(rig.pose.bones[0], "location", {1: (0, 0, 0), 24: (0, 0, 0)})
    props.select_only(rig)
    bpy.ops.physbake.bake_clips()
    assert abs(np.array([motion(body), motion(strap)]) - baked).max() < 0.01


def test_a_carried_cloth_meets_a_subdivided_one():
    net().modifiers.new("Smooth", "SUBSURF")
    crate = block("RIGID", (0.9, 0.9, 1.2), 0.2, mass=0.1)
    scarf = sheet((0.0, 0.0, 1.2), 0.4, 4)
    scarf.parent, scarf.matrix_parent_inverse = crate, crate.matrix_world.inverted()
    bake()
    assert last(scarf)[:, 2].min() > 0.8


@pytest.mark.parametrize("kind", ["CLOTH", "ROPE", "RIGID", "SOFT", None])
def test_a_cloth_hangs_from_what_it_is_stitched_to(kind):
    if kind == "CLOTH":
        target = net()
    elif kind == "ROPE":
        target = rope((-1.0, -0.2, 1.0), (1.0, -0.2, 1.0), slack=0.002)
    else:
        target = props.block("Beam", (0.6, 0.1, 0.1), (0.0, -0.2, 1.05))
        if kind:
            with_kind(target, kind, **({"tet_count": 200} if kind == "SOFT" else {}))
            for x in (-0.28, 0.28):
                block("COLLIDER", (x, -0.2, 0.948), 0.1)
    flag = sheet((0.0, 0.0, 0.9), 0.4, 8, stitch_group="Edge", stitch_target=target)
    flag.vertex_groups.new(name="Edge").add(range(9), 1.0, "REPLACE")
    bpy.context.scene.frame_end = 36
    assert not bake()
    held = last(target)[:, 2]
    top = held[abs(last(target)[:, :2] - (0.0, -0.2)).max(axis=1).argmin()]
    assert last(flag)[:9, 2] == pytest.approx(min(top, 1.0), abs=0.03)
    assert last(flag)[-9:, 2].max() < 0.75


def test_a_stitched_cloth_carries_a_crate():
    crate = block("RIGID", (0.0, 0.3, 0.93), 0.1, mass=0.5)
    sling = sheet((0.0, 0.0, 1.0), 0.6, 8, pin_group="Top", stitch_group="End", stitch_target=crate)
    sling.vertex_groups.new(name="Top").add(range(9), 1.0, "REPLACE")
    sling.vertex_groups.new(name="End").add([75, 76, 77], 1.0, "REPLACE")
    bake()
    assert np.linalg.norm(motion(crate).mean(axis=1) - (0.0, -0.3, 1.0), axis=1).max() < 0.8


@pytest.mark.parametrize("other", ["RIGID", "SOFT"])
def test_a_generic_joint_has_a_range_and_a_spring_on_each_axis(other):
    settings = {"tet_count": 200, "young_modulus": 1e6} if other == "SOFT" else {"mass": 1.0}
    body = block(other, (0.0, 0.0, 0.0), 0.1, velocity=(1.0, 1.0, 0.0), **settings)
    ranges = {"min_shift": (-0.1, 0.0, -1.0), "max_shift": (0.2, 0.0, 1.0), "damping": 1.0}
    turns = {"min_turn": (0.0,) * 3, "max_turn": (0.0,) * 3, "radius": 1.0}
    empty(
        (0, 0, 0), "JOINT", type="GENERIC", body_b=body, shift_spring=(0, 0, 2), **ranges, **turns
    )
    bake()
    path, sag = motion(body).mean(axis=1), 9.81 / (4.0 * np.pi) ** 2
    assert path[:, 0].max() == pytest.approx(0.2, abs=0.005) and abs(path[:, 1]).max() < 0.005
    assert path[-1, 2] == pytest.approx(-sag, rel=0.05)


@pytest.mark.parametrize("further", [0, 250])
def test_a_carried_cloth_lies_on_rigid_bodies_however_many(further):
    block("COLLIDER", (0.0, 0.0, -10.0), 20.0)
    places = [(0.1 + 0.2 * (at % 16 - 8), 1.0 + 0.2 * (at // 16), 0.1) for at in range(further)]
    props.copies(block("RIGID", (0, 0, 0), 0.2), np.array([(0.0, 0.0, 0.1), *places]))
    carrier, scarf = block("RIGID", (-3.0, 0.0, 0.15)), sheet((0.0, 0.0, 0.3), 0.15, 4)
    scarf.parent, scarf.matrix_parent_inverse = carrier, carrier.matrix_world.inverted()
    bpy.context.scene.frame_end = 10
    bake()
    assert last(scarf)[:, 2] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("kind", ["RIGID", "RAGDOLL"])
def test_a_falling_body_brushes_jiggle_bones_aside(kind):
    rig = twig()
    lying_man(1.5) if kind == "RAGDOLL" else block("RIGID", (0.1, 0.0, 1.5))
    bpy.context.scene.frame_end = 14
    bake()
    assert min(head_of(rig, "b2", frame)[2] for frame in range(1, 15)) < 0.95


def test_a_rigid_body_dents_skin():
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=0.5)
    props.add_layer(ball := bpy.context.object, "COLLIDE")
    block("RIGID", (0.0, 0.0, 0.7), 0.2)
    bpy.context.scene.frame_end = 5
    top = motion(ball)[0, :, 2].argmax()
    bake()
    assert last(ball)[top, 2] < 0.48


def test_the_stunt_ends_with_the_fox_on_its_wire_and_crates_in_the_pool():
    stunt()
    bpy.context.scene.frame_end = 66
    bake()
    objects = bpy.data.objects
    fox = next(obj for obj in objects if obj.pose)
    wire = next(obj for obj in objects if obj.physbake.rope.end_target == fox)
    foot = head_of(fox, wire.physbake.rope.end_bone, 66)
    assert np.linalg.norm(foot - (0.0, -4.6, 5.55)) < 3.5  # The wire's length on that frame.
    assert np.linalg.norm(last(objects["Cape"]) - foot, axis=1).max() < 2.0
    crates = [last(obj).mean(axis=0) for obj in objects if obj.name.startswith("Crate")]
    assert sum(y < -3.85 and z < 0.8 for _, y, z in crates) >= 2


def test_stitches_that_cannot_hold_are_reported():
    crate, flag = block("RIGID", (0.0, 0.0, 1.2)), sheet((0.0, 0.0, 1.0), 0.4, 4)
    flag.vertex_groups.new(name="Edge").add(range(5), 1.0, "REPLACE")
    flag.physbake.cloth.stitch_group, flag.physbake.cloth.stitch_target = "Edge", crate
    crate.physbake.colliders = bpy.data.collections.new("Nothing")
    bpy.context.scene.frame_end = 3
    assert "its stitches hold nothing" in bake()
    flag.physbake.cloth.stitch_target = None
    assert "needs Stitches and Stitch To" in (warnings := bake()) and "Colliders" not in warnings


def test_a_joint_to_a_light_link_carries_the_load_that_hangs_from_that():
    line = rope((0.0, 0.0, 2.0), (0.0, 0.0, 1.0), pin_end=False)
    link = block("RIGID", (0.0, 0.0, 0.95), 0.1, mass=0.1)
    props.join(line, link, (0.0, 0.0, 1.0))
    props.join(link, block("RIGID", (0.0, 0.0, 0.7), mass=50.0), (0.0, 0.0, 0.9))
    bake()
    assert motion(link)[..., 2].mean() == pytest.approx(0.95, abs=0.01)


def test_a_stream_of_water_bends_hair():
    def lean(has_water):
        reset()
        roots = wardrobe.lattice(np.linspace(-0.03, 0.03, 3), np.linspace(-0.03, 0.03, 3))
        strands = roots.reshape(-1, 1, 3) + np.linspace((0, 0, 0), (0, 0, 0.2), 6)
        hair = props.add_hair(wardrobe.groom("Hair", strands, None))
        if has_water:
            block("LIQUID", (-0.22, 0.0, 0.15), spacing=0.04, velocity=(1.0, 0.0, 0.0))
        bpy.context.scene.frame_end, bpy.context.scene.use_gravity = 8, False
        bake()
        return last(hair)[:, 0].max() - 0.03

    assert lean(False) == pytest.approx(0.0, abs=1e-3) and 0.08 < lean(True) < 0.21


def test_a_stitched_cape_that_is_caught_holds_its_ragdoll():
    rig, man, _ = lying_man(3.0)
    rig.physbake.ragdoll.mass, chest = 10.0, head_of(rig, "spine_02", 1)
    settings = {"pin_group": "Hem", "stitch_group": "Collar", "stitch_target": man}
    cape = sheet(
        chest + np.array([0.3, 0.0, 0.2]), 0.6, 8, area_density=1.0, stretch=1e4, **settings
    )
    cape.vertex_groups.new(name="Collar").add(range(0, 81, 9), 1.0, "REPLACE")
    cape.vertex_groups.new(name="Hem").add(range(8, 81, 9), 1.0, "REPLACE")
    bpy.context.scene.frame_end = 24
    bake()
    assert head_of(rig, "spine_02", 24)[2] > chest[2] - 1.0


def twig():
    rig = props.bone_chain("Twig", [(x, 0.0, 1.0) for x in (-0.6, -0.3, 0.0, 0.3)])
    props.mark_bones(rig, ["b1", "b2"], gravity=0.0)
    return rig


def falling(kind, height, x=0.0):
    """Something of a kind that lies along y, and comes down on the point below it."""
    if kind == "CLOTH":
        return sheet((x, 0.0, height), 0.4, 6, drag=0.0)
    if kind == "ROPE":
        ends = {"pin_start": False, "pin_end": False, "start_at_rest": False}
        return rope((x, -0.4, height), (x, 0.4, height), radius=0.02, **ends)
    if kind == "HAIR":
        strands = np.linspace((x, -0.3, height), (x, 0.3, height), 7) + np.outer(
            [-0.02, 0.0, 0.02], (1, 0, 0)
        ).reshape(3, 1, 3)
        hair = props.add_hair(wardrobe.groom("Hair", strands, None), thickness=0.02, bending=1.0)
        props.key(hair, "location", {1: (0, 0, 0), 9: (0, 0, -0.4)}, "LINEAR")
        return hair
    return block(kind, (x, 0.0, height + 0.1), 0.2, spacing=0.04)


FALLING = ["CLOTH", "ROPE", "HAIR", "LIQUID", "GRAINS"]


@pytest.mark.parametrize("kind", FALLING)
def test_jiggle_bones_and_skin_feel_every_body_and_only_when_it_is_near(kind):
    def motions(x):
        reset()
        bpy.context.scene.frame_end, rig = 6, twig()
        sway(rig, 0.01)
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=0.3, location=(0, 0.0, 0.7))
        props.add_layer(ball := bpy.context.object, "COLLIDE")
        if x is not None:
            falling(kind, 1.08, x)
        bake()
        return [motion(obj, range(1, 7)) for obj in (rig, ball)]

    for alone, far, near in zip(*map(motions, (None, 20.0, 0.0)), strict=True):
        assert np.array_equal(alone, far)
        assert 0.01 < (alone - near)[..., 2].max() < 0.6


@pytest.mark.parametrize(
    ("kind", "least"), [("ROPE", 5e-4), ("HAIR", 5e-4), ("LIQUID", 0.02), ("GRAINS", 0.02)]
)
def test_smoke_is_pushed_down_by_every_body_and_only_when_it_is_near(kind, least):
    def soot_height(x):
        reset()
        bpy.context.scene.frame_end = 6
        source = block("SMOKE", (0.0, 0.0, 0.85), 0.2, spacing=0.03)
        if x is not None:
            falling(kind, 1.08, x)
        tracks, simulate = [], pipeline.simulate

        def watched(*arguments):
            for frame in simulate(*arguments):
                tracks.append(frame.tracks.get(f"{source.name}\0SMOKE"))
                yield frame

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pipeline, "simulate", watched)
            bake()
        blocks, values, placement = tracks[-1]
        heights = placement[2] + placement[3] * (4 * blocks[:, 2:] + np.arange(4))
        return np.average(heights, weights=values[..., 0].sum(axis=(1, 2)))

    alone = soot_height(None)
    assert soot_height(20.0) == alone and soot_height(0.0) < alone - least


def test_jiggle_bones_that_carry_a_cape_feel_another_cloth():
    rig, cape = twig(), sheet((0.0, 0.0, 0.0), 0.2, 3, pin_group="All")
    cape.vertex_groups.new(name="All").add(range(16), 1.0, "REPLACE")
    cape.parent, cape.parent_type, cape.parent_bone = rig, "BONE", "b2"
    falling("CLOTH", 1.08)
    bpy.context.scene.frame_end = 6
    bake()
    assert head_of(rig, "b2", 6)[2] < 0.95
    assert last(cape).mean(axis=0) == pytest.approx(last(rig)[-1, 1], abs=1e-3)


def test_jiggle_bones_on_a_ropes_load_feel_its_swing():
    rig = twig()
    rig.location.z = -1.0
    rope((-1, 0, 0), (0, 0, 0), end_target=rig, pin_end=False, end_mass=1.0, start_at_rest=False)
    assert not bake()
    bpy.context.scene.frame_set(18)
    assert rig.pose.bones["b1"].matrix_basis.to_quaternion().angle > 0.01


def copier(body, how):
    follower = empty((0.0, 0.0, 0.0))
    constraint = follower.constraints.new(how)
    constraint.target = body
    if how == "CHILD_OF":
        constraint.set_inverse_pending, constraint.inverse_matrix = False, Matrix()
    return follower


@pytest.mark.parametrize("how", ["COPY_LOCATION", "COPY_TRANSFORMS", "CHILD_OF"])
def test_a_ragdoll_holds_the_crate_that_its_pin_copies(how):
    rig, _, _ = lying_man(3.0)
    crate = block("RIGID", head_of(rig, "hand.l", 1), 0.1, mass=1.0)
    rig.pose.bones["hand.l"].physbake.ragdoll.pin_target = copier(crate, how)
    bpy.context.scene.frame_end = 12
    assert not bake()
    assert last(crate)[:, 2].max() < 2.3
    assert last(crate).mean(axis=0) == pytest.approx(head_of(rig, "hand.l", 12), abs=0.01)


@pytest.mark.parametrize("how", ["RIGID", "SOFT", "ROPE", "ROPE TO RIGID"])
def test_a_joint_or_a_rope_goes_with_the_crate_that_its_target_copies(how):
    target = copier(crate := block("RIGID", (0.0, 0.0, 1.0), 0.1), "COPY_LOCATION")
    if how == "ROPE":
        held = rope((0, 0, 1), (0, 0, 0.5), start_target=target, pin_end=False)
    else:
        held = block("SOFT", (0, 0, 0.5), tet_count=200) if how == "SOFT" else None
        held = held or block("RIGID", (0.0, 0.0, 0.5), 0.1)
        if how == "ROPE TO RIGID":
            rope((0, 0, 1), (0, 0, 0.5), start_target=target, end_target=held, slack=0.0)
        else:
            empty((0.0, 0.0, 0.6), "JOINT", type="LOCK", body_a=target, body_b=held)
    bpy.context.scene.frame_end = 12
    assert not bake()
    assert last(crate)[:, 2].max() < 0.1 and last(held)[:, 2].max() < 0.1


def test_a_target_that_cannot_be_followed_is_reported():
    target = copier(block("RIGID", (0.0, 0.0, 1.0), 0.1), "COPY_LOCATION")
    target.constraints[0].influence, bpy.context.scene.frame_end = 0.5, 2
    empty((0, 0, 0), "JOINT", body_a=target, body_b=block("RIGID", (0.0, 0.0, 0.2), 0.1))
    assert f'it does not follow "{target.name}"' in bake()


def worn(kind, has_crate=False):
    """A cloth, hair or a soft body round (0, 0, 1), which a distant jiggle bone carries."""
    bpy.context.scene.frame_end, bpy.context.scene.use_gravity, rig = 6, False, twig()
    rig.location.y = 5.0
    if has_crate:  # It draws all that is not carried into the first stage.
        block("RIGID", (9.0, 0.0, 0.0))
    if kind == "HAIR":
        roots = wardrobe.lattice(np.linspace(-0.03, 0.03, 3), np.linspace(-0.03, 0.03, 3))
        strands = roots.reshape(-1, 1, 3) + np.linspace((-0.1, 0, 1), (0.1, 0, 1), 6)
        obj = props.add_hair(wardrobe.groom("Hair", strands, None))
    elif kind == "SOFT":
        obj = block("SOFT", (0.0, 0.0, 0.95), 0.1, tet_count=200)
    else:
        obj = sheet((0.0, 0.0, 1.0), 0.15, 4, drag=0.0)
    constraint = obj.constraints.new("COPY_SCALE")
    constraint.target, constraint.subtarget = rig, "b2"
    return obj


def descending(kind):
    """Something that comes down through (0, 0, 1) without gravity."""
    if kind != "ROPE":
        return block(kind, (0.0, 0.0, 1.2), 0.24, spacing=0.04, velocity=(0.0, 0.0, -1.5))
    line = rope((0, -0.4, 1.1), (0, 0.4, 1.1), radius=0.02, slack=0.0, start_at_rest=False)
    props.key(line, "location", {1: (0, 0, 0), 6: (0, 0, -0.3)}, "LINEAR")
    return line


@pytest.mark.parametrize("has_crate", [False, True])
@pytest.mark.parametrize(
    ("kind", "other"),
    [
        ("CLOTH", "ROPE"),
        ("SOFT", "ROPE"),
        ("HAIR", "LIQUID"),
        ("CLOTH", "GRAINS"),
        ("SOFT", "GRAINS"),
    ],
)
def test_a_carried_body_is_pushed_by_ropes_and_fluids(kind, other, has_crate):
    obj, pusher = worn(kind, has_crate), descending(other)
    said = bake()
    assert 0.03 < (motion(obj, [1])[0] - last(obj))[:, 2].max() < 0.5
    assert (f'"{pusher.name}": it does not feel "{obj.name}"' in said) == has_crate


@pytest.mark.parametrize("kind", ["CLOTH", "SOFT"])
def test_a_carried_body_lies_on_grains_of_an_earlier_stage(kind):
    obj = worn(kind, has_crate=True)
    props.add_kind(props.block("Ground", (3.0, 3.0, 0.1), (0.0, 0.0, 0.55)), "COLLIDER")
    with_kind(props.block("Heap", (0.7, 0.7, 0.2), (0.0, 0.0, 0.7)), "GRAINS", spacing=0.05)
    bpy.context.scene.frame_end, bpy.context.scene.use_gravity = 18, True
    bake()
    assert motion(obj, range(12, 19))[..., 2].min(axis=1) == pytest.approx(0.8, abs=0.02)


def test_a_carried_cloth_falls_through_the_gap_of_an_earlier_rope_that_snaps():
    cape = worn("CLOTH", has_crate=True)
    ends = [empty((0.0, y, 0.5)) for y in (-0.1, 0.1)]
    for end in ends:
        props.key(end, "location", {1: end.location[:], 9: (0.0, 4.0 * end.location.y, 0.5)})
    targets = {"start_target": ends[0], "end_target": ends[1]}
    rope((0, -0.1, 0.5), (0, 0.1, 0.5), radius=0.004, slack=0.0, break_force=200.0, **targets)
    bpy.context.scene.frame_end, bpy.context.scene.use_gravity = 12, True
    bake()
    assert last(cape)[:, 2] == pytest.approx(1.0 - 9.81 / 2.0 * (11 / 24) ** 2, abs=0.02)


def test_a_carried_cloth_is_pushed_by_hair_of_an_earlier_stage():
    cape, _ = worn("CLOTH", has_crate=True), falling("HAIR", 1.08)
    bake()
    assert 0.6 < last(cape)[:, 2].mean() < 0.9


@pytest.mark.parametrize("kind", ["ROPE", "CLOTH"])
def test_a_cape_on_jiggle_bones_pushes_a_free_body(kind):
    cape = worn("CLOTH")
    cape.vertex_groups.new(name="All").add(range(25), 1.0, "REPLACE")
    cape.physbake.cloth.pin_group = "All"
    props.key(cape, "location", {1: (0, 0, 1.0), 6: (0, 0, 1.3)}, "LINEAR")
    free = falling(kind, 1.08)
    bpy.data.objects["Twig"].physbake.colliders = bpy.data.collections.new("Nothing")
    assert not bake()
    assert last(free)[:, 2].max() > 1.28


@pytest.mark.parametrize("x", [0.0, 20.0])
def test_jiggle_bones_warn_of_a_rope_nearby_that_waits_for_their_cape(x):
    cape = worn("CLOTH")
    cape.parent = bpy.data.objects["Twig"]
    cape.parent.location.y = 0.0
    falling("ROPE", 1.08, x)
    assert ('"Twig": it does not feel "Rope"' in bake()) == (x == 0.0)


def caped_man(how="SKIN"):
    """His rig, his cape, and the place of its hem. The collar is the first seven vertices."""
    rig, _, _ = lying_man(3.0)
    chest = head_of(rig, "spine_02", 1)
    cape = sheet(chest + np.array([0.0, 0.3, 0.2]), 0.6, 6, pin_group="Collar")
    props.paint(cape, "Collar", np.arange(49) < 7)
    if how == "PARENT":
        place = cape.matrix_world.copy()
        cape.parent, cape.parent_type, cape.parent_bone = rig, "BONE", "spine_02"
        bpy.context.view_layer.update()
        cape.matrix_world = place
    else:
        wardrobe.wear(cape, rig, "spine_02")
        props.paint(cape, "spine_01", np.linspace(0.0, 1.0, 49))
        props.paint(cape, "clavicle.l", np.arange(49) < 3)
    return rig, cape, chest + np.array([0.0, 0.6, 0.2])


@pytest.fixture
def simulated(monkeypatch):
    """It collects the solver's own positions, at the end of each frame after the first."""
    frames, end_frame = [], DeformableSystem.end_frame

    def record(system):
        end_frame(system)
        frames.append(system.nodes().positions)

    monkeypatch.setattr(DeformableSystem, "end_frame", record)
    return frames


def test_a_skinned_cape_whose_hem_is_caught_holds_its_ragdoll(simulated):
    rig, cape, hem = caped_man()
    empty(hem, "JOINT", body_a=cape)
    bpy.context.scene.frame_end = 17
    assert not bake()
    seen = motion(cape, range(2, 18))
    assert head_of(rig, "spine_02", 17)[2] > hem[2] - 1.0  # A free fall would be over 2 m.
    assert seen[-1, 45] == pytest.approx(hem, abs=0.05)
    assert np.linalg.norm(seen[:, 7:] - seen[:, :-7], axis=2).max() < 1.1 * 0.1
    assert np.linalg.norm(seen - simulated, axis=2).max() < 1e-4 * 0.6


@pytest.mark.parametrize(("how", "output"), [("PARENT", "SHAPE_KEYS"), ("SKIN", "CACHE")])
def test_a_worn_cape_is_seen_as_simulated_before_and_after_the_release(
    how, output, simulated, tmp_path
):
    rig, cape, hem = caped_man(how)
    cape.physbake.output, rig.physbake.ragdoll.release_frame = output, 4
    props.key(rig.pose.bones["spine_01"], "location", {1: (0, 0, 0), 8: (0.05, 0, 0)}, "LINEAR")
    empty(hem, "JOINT", body_a=cape)
    bpy.context.scene.frame_end = 8
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "cape.blend"))
    assert not bake()
    seen = motion(cape, range(2, 9))
    assert seen[-1, :7, 2].max() < hem[2] - 0.1
    assert np.linalg.norm(seen - simulated, axis=2).max() < 1e-4 * 0.6


def stage_count():
    scene = bpy.context.scene
    return len(plan_stages(BakeContext(scene, []), list(scene.objects)))


def test_a_cape_joins_its_ragdoll_only_if_it_is_held_and_plainly_skinned():
    rig, cape, hem = caped_man()
    assert stage_count() == 2
    line = rope(hem + np.array([0.0, 0.0, 1.0]), hem, end_target=cape)
    assert stage_count() == 1
    bpy.data.objects.remove(line)
    cape.physbake.cloth.stitch_group = "Collar"
    cape.physbake.cloth.stitch_target = block("COLLIDER", hem)
    assert stage_count() == 1

    modifier = cape.modifiers["Armature"]
    modifier.use_deform_preserve_volume = True
    assert stage_count() == 2
    modifier.use_deform_preserve_volume, rig.physbake.ragdoll.blend = False, 0.5
    assert stage_count() == 2
    rig.physbake.ragdoll.blend, constraint = 0.0, cape.constraints.new("COPY_LOCATION")
    constraint.target, constraint.subtarget = rig, "head"
    assert stage_count() == 2
