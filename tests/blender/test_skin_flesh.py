"""The Flesh layer and its muscles, through the operators."""

import math
from pathlib import Path

import bpy  # isort: skip  (It provides bmesh.)
import bmesh
import numpy as np
import pytest
from mathutils import Quaternion
from mathutils.bvhtree import BVHTree

from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.core.settings.skin_presets import STACK_PRESETS
from physbake.tests.crossings import crossings
from physbake.tests.scenes.blender import check_bake, effect_of, motion, posed_limb, sway
from physbake.tests.scenes.figures import figure, skull_of
from physbake.tests.theory import is_inside, volumes

ELBOW = Quaternion((1, 0, 0), math.radians(140))
REST = (1, 0, 0, 0)


def fleshy_limb(pose=REST, frames=12, **settings):
    body = posed_limb(frames=frames, around=20, along=40, radius=0.08)
    props.key(body.parent.pose.bones["b1"], "rotation_quaternion", {1: REST, 9: pose})
    props.add_layer(body, "FLESH", **{"tet_count": 6000, **settings})
    return body


def volume_ratios(body):
    frames = motion(body, range(1, bpy.context.scene.frame_end + 1))
    body.find_armature().data.pose_position, body.physbake.mute = "REST", True
    rest = motion(body, [1])
    body.find_armature().data.pose_position, body.physbake.mute = "POSE", False
    triangles = arrays.triangles_of(body.data)
    return volumes(frames, triangles) / volumes(rest, triangles)


def sizes(offsets):
    return np.linalg.norm(offsets, axis=-1)


def test_an_elbow_at_140_degrees_keeps_its_volume_and_presses_flat():
    body = fleshy_limb(ELBOW)
    assert volume_ratios(body).min() < 0.87
    check_bake(body, range(1, 13))
    assert volume_ratios(body) == pytest.approx(1.0, abs=0.02)
    assert not any(crossings([body]))
    # The inner line of the upper arm lies against the forearm for some centimetres.
    inner = motion(body, [12])[0, ::20]
    gaps = sizes(inner[:16, None] - inner[None, 25:]).min(axis=1)
    assert (gaps < 0.015).sum() >= 2


def test_no_light_falls_through_the_fold_of_a_limb_that_a_shape_key_thickens():
    body = fleshy_limb(Quaternion((1, 0, 0), 1.8))
    key = [body.shape_key_add() for _ in range(2)][1]
    rest = arrays.positions_of(body.data)
    along = np.ptp(rest, axis=0).argmax()
    key.data.foreach_set("co", (rest * np.where(np.arange(3) == along, 1.0, 1.8)).ravel())
    props.key(key, "value", {1: 0.0, 9: 1.0})
    bpy.ops.physbake.bake()
    assert not any(crossings([body]))
    tree = BVHTree.FromPolygons(motion(body, [12])[0], arrays.triangles_of(body.data).tolist())
    upper, lower = (body.parent.pose.bones[e] for e in ("b0", "b1"))
    fold = (lower.vector.normalized() - upper.vector.normalized()).normalized()
    # From the joint outwards, rays along its axis must meet skin within a few millimetres.
    places = [
        body.parent.matrix_world @ (lower.head + fold * float(d)) for d in np.arange(0, 0.15, 0.002)
    ]
    misses = [tree.ray_cast((-1.0, *place.yz), (1, 0, 0))[0] is None for place in places]
    assert sum(misses) <= 3


def test_hands_are_hard_where_nothing_else_is_skinned():
    bpy.ops.import_scene.gltf(
        filepath=str(Path(__file__).parents[1] / "assets/robot_expressive.glb")
    )
    hand = bpy.data.objects["Hand.R"]
    bpy.context.scene.frame_end = 6
    props.add_layer(hand, "FLESH")
    forearm = hand.vertex_groups["LowerArm.R"].index
    fingers = [v.index for v in hand.data.vertices if all(e.group != forearm for e in v.groups)]
    assert len(fingers) > 100 and sizes(effect_of(hand))[:, fingers].max() < 1e-4


def test_a_shot_that_starts_bent_starts_settled():
    body = fleshy_limb()
    body.parent.animation_data_clear()
    body.parent.pose.bones["b1"].rotation_quaternion = ELBOW
    effect = effect_of(body)
    assert sizes(effect[0] - effect[-1]).mean() < 0.05 * sizes(effect[-1]).mean()


def test_flesh_is_at_rest_under_gravity_in_the_rest_pose():
    assert sizes(effect_of(fleshy_limb())).max() < 1e-5


def test_flesh_sags_further_upside_down_than_on_its_side():
    """The stress of the rest pose turns with the body, so the loads are 2 g and sqrt(2) g."""
    sags = []
    for angle in (90, 180):
        body = fleshy_limb(frames=1)
        body.parent.pose.bones["b0"].rotation_quaternion = Quaternion(
            (0, 1, 0), math.radians(angle)
        )
        sags.append(sizes(effect_of(body)).mean())
    assert sags[1] / sags[0] == pytest.approx(math.sqrt(2.0), rel=0.1)


def test_flesh_swings_and_comes_back_and_the_paints_change_how_far():
    swings = {}
    for paint in ("", "fat_group", "firm_group"):
        body = fleshy_limb(frames=40)
        sway(body.parent, 0.6)
        if paint:
            props.paint(body, "Paint", [0.7] * len(body.data.vertices))
            setattr(body.physbake.skin.layers[0], paint, "Paint")
        effect = sizes(effect_of(body))
        swings[paint] = effect.max()
        assert effect[-1].max() < 0.05 * effect.max()
    assert swings["fat_group"] > 1.3 * swings[""] > 4.0 * swings["firm_group"] > 0.0


def test_a_cut_in_the_animation_carries_the_flesh_along():
    body = fleshy_limb(frames=30)
    props.key(body.parent, "location", {5: (0, 0, 0), 6: (100, 0, 0)}, "CONSTANT")
    effect = sizes(effect_of(body))
    assert effect.max() < 0.1 and effect[-1].max() < 1e-3


def test_a_collider_dents_flesh_which_bulges_beside_it():
    body = fleshy_limb()
    block = props.block("Press", (0.4, 0.15, 0.1), (0.0, 0.25, 0.2))
    props.add_kind(block, "COLLIDER")
    props.key(block, "location", {1: (0.0, 0.25, 0.2), 9: (0.0, 0.25, 0.1)})
    bpy.ops.physbake.bake()
    pressed = motion(body, [12])[0]
    assert not is_inside(pressed, motion(block, [12])[0], arrays.triangles_of(block.data)).any()
    assert abs(pressed[:, 0]).max() > 0.082
    assert volume_ratios(body)[-1] == pytest.approx(1.0, abs=0.01)


def test_a_muscle_bulges_on_the_side_that_flexes():
    heights, bend = [], Quaternion((1, 0, 0), math.radians(90))
    for has_muscle in (False, True):
        body = fleshy_limb(bend)
        if has_muscle:
            body.parent.pose.bones["b1"].rotation_quaternion = bend
            bpy.context.scene.frame_set(12)
            props.select_bones(body.parent, "b0", "b1")
            bpy.ops.physbake.add_muscle()
            assert body.physbake.skin.layers.keys() == ["Flesh"]
        bpy.ops.physbake.bake()
        heights.append(motion(body, [12])[0, 10 * 20 : 14 * 20 : 20, 2].mean())
    assert heights[1] > heights[0] + 0.004


def test_a_sheet_has_no_flesh_and_is_told_so(capfd):
    bpy.ops.mesh.primitive_grid_add()
    sheet = bpy.context.object
    sway(sheet)
    props.add_layer(sheet, "FLESH")
    assert not effect_of(sheet).any() and "has no volume" in capfd.readouterr().out


def test_flesh_without_a_rig_wobbles_round_its_middle():
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.3)
    ball = bpy.context.object
    sway(ball)
    props.add_layer(ball, "FLESH", tet_count=3000)
    assert 0.003 < sizes(effect_of(ball)).max() < 0.15


@pytest.mark.parametrize("action", ["run", "land"])
def test_the_fox_keeps_its_volume_and_its_skull(action):
    body = figure("fox", action, Path(), frames=16)
    bpy.ops.physbake.propose_muscles()
    muscles = body.physbake.skin.layers["Flesh"].muscles
    made = len(muscles.all_objects)
    bpy.ops.physbake.propose_muscles()
    assert len(muscles.all_objects) == made >= 2 * 8  # Each has an empty.
    effect = sizes(effect_of(body))
    assert effect.max() > 0.01 and effect[:, skull_of(body)].max() < 0.003
    assert volume_ratios(body) == pytest.approx(1.0, abs=0.02)


@pytest.mark.parametrize("preset", [each.choice.name for each in STACK_PRESETS])
def test_a_preset_leaves_a_skull_alone(preset):
    body = figure("fox", "land", Path(), frames=16)
    bpy.ops.physbake.skin_preset(preset=preset)
    effect = sizes(effect_of(body))
    assert effect.max() > 0.005 and effect[:, skull_of(body)].max() < 0.003


@pytest.mark.parametrize("preset", [each.choice.name for each in STACK_PRESETS])
def test_a_preset_leaves_no_crossing_at_an_elbow(preset):
    body = fleshy_limb(ELBOW)
    bpy.ops.physbake.skin_preset(preset=preset)
    bpy.ops.physbake.bake()
    assert not any(crossings([body]))


def test_a_mesh_without_faces_has_no_flesh(capfd):
    line = props.edges_through("Line", [(0, 0, 0), (0, 1, 0), (0, 1, 1)])
    props.add_layer(line, "FLESH")
    assert not effect_of(line).any() and "has no volume" in capfd.readouterr().out


def test_flipped_faces_do_not_change_flesh():
    wanted, body, mesh = effect_of(fleshy_limb(ELBOW, 6)), fleshy_limb(ELBOW, 6), bmesh.new()
    mesh.from_mesh(body.data)
    bmesh.ops.reverse_faces(mesh, faces=mesh.faces[:][::3])
    mesh.to_mesh(body.data)
    assert sizes(effect_of(body) - wanted).mean() < 0.1 * sizes(wanted).mean()


def test_a_tail_that_is_scaled_to_nothing_stays_hidden():
    body = figure("fox", "run", Path(), frames=3)
    rig = body.find_armature()
    rig.animation_data_clear()
    next(bone for bone in rig.pose.bones if "Tail01" in bone.name).scale = (0, 0, 0)
    props.add_layer(body, "FLESH", tet_count=4000)
    tip = motion(body, [1])[0, :, 1].max()
    bpy.ops.physbake.bake()
    assert motion(body, [3])[0, :, 1].max() < tip + 0.03


def test_muscles_are_proposed_in_the_same_place_on_any_frame_and_find_a_new_layer():
    places = []
    for frame in (1, 12):
        body = figure("fox", "land", Path())
        bpy.context.scene.frame_set(frame)
        bpy.ops.physbake.propose_muscles()
        bpy.ops.physbake.remove_layer()
        bpy.ops.physbake.propose_muscles()
        bpy.context.scene.frame_set(1)
        muscles = [e for e in body.physbake.skin.layers["Flesh"].muscles.all_objects if e.data]
        places.append(
            [e.matrix_world.translation[:] for e in sorted(muscles, key=lambda e: e.name)]
        )
    assert len(places[0]) >= 8 and np.array(places[1]) == pytest.approx(
        np.array(places[0]), abs=1e-4
    )
