"""A generated object is the same object after the next bake, with all that the artist did to it."""

import bpy
import numpy as np
import pytest

from physbake.addon.bake.job import BakeJob
from physbake.addon.blender import compat
from physbake.addon.demo import props
from physbake.tests.scenes.blender import snapshot
from physbake.tests.scenes.small_bakes import GENERATED, LAST, build, fluid, reopen, said_by, seen

ops = bpy.ops.physbake
every = pytest.mark.parametrize("name", GENERATED)


def baked(name, folder):
    obj = build(name, folder)
    ops.bake()
    return obj, obj.physbake.result


def change_the_motion():
    bpy.context.scene.physbake.time_scale = 0.5


def dress(result):
    """Returns what points at it."""
    result.name, result.pass_index, result.visible_shadow = "Hero", 7, False
    result.hide_render, result["mine"] = True, 3
    bpy.context.scene.collection.objects.unlink(result)
    bpy.context.scene.collection.children.link(own := bpy.data.collections.new("Effects"))
    own.objects.link(result)
    props.key(result, "color", {1: (1, 0, 0, 1), LAST: (0, 0, 1, 1)})
    if result.type != "ARMATURE":
        result.modifiers.new("Mine", "NODES").show_viewport = False
        result.data.materials.clear()
        result.data.materials.append(bpy.data.materials.new("Gold"))
    aim, child = (
        props.linked("Camera", None).constraints.new("TRACK_TO"),
        props.linked("Child", None),
    )
    aim.target = child.parent = result
    return aim, child


def check_dressed(result, aim, child):
    assert (result.name, result.pass_index, result.visible_shadow) == ("Hero", 7, False)
    assert result.hide_render and not result.hide_viewport and result["mine"] == 3
    assert [each.name for each in result.users_collection] == ["Effects"]
    assert aim.target == child.parent == result
    for frame, colour in ((LAST, (0, 0, 1, 1)), (1, (1, 0, 0, 1))):
        bpy.context.scene.frame_set(frame)
        assert result.color[:] == colour
    if result.type != "ARMATURE":
        assert result.modifiers[-1].name == "Mine" and result.material_slots[0].name == "Gold"


@every
@pytest.mark.parametrize("between", [None, ops.clear], ids=["again", "after clear"])
def test_a_result_keeps_its_edits_and_shows_the_new_bake(name, between, tmp_path):
    obj = build(name, tmp_path)
    change_the_motion()
    ops.bake()
    expected, bpy.context.scene.physbake.time_scale = seen(obj), 1.0
    ops.bake()
    pointers, count = dress(result := obj.physbake.result), len(bpy.data.objects)
    if between:
        assert '"Hero" is kept, hidden' in said_by(between)
        assert obj.visible_get() and obj.physbake.result is None and not result.visible_get()
    change_the_motion()
    for _ in range(2):
        assert "kept" not in said_by(ops.bake)
        assert obj.physbake.result == result and len(bpy.data.objects) == count
        assert seen(obj) == pytest.approx(expected, abs=1e-6)
        check_dressed(result, *pointers)


@every
def test_one_that_is_not_edited_leaves_nothing_behind(name, tmp_path):
    obj = build(name, tmp_path).name
    before = snapshot()
    ops.bake()
    once = snapshot()["blocks"]
    change_the_motion()
    ops.bake()
    assert snapshot()["blocks"] == once
    bpy.ops.wm.save_mainfile()
    reopen(tmp_path / "shot.blend")
    bpy.data.objects[obj].physbake.mute = True
    bpy.data.objects[obj].physbake.mute = False
    assert not said_by(ops.clear) and snapshot() == before
    assert not (bpy.data.materials or bpy.data.volumes or bpy.data.cache_files)


@every
def test_a_cancelled_bake_leaves_it_as_it_was(name, tmp_path):
    obj, result = baked(name, tmp_path)
    pointers, scene = dress(result), bpy.context.scene
    steps = sum(1 for _ in BakeJob(scene, [obj]))
    before, expected = snapshot(), seen(obj)
    job = BakeJob(scene, [obj])
    assert len(list(zip(range(steps - 2), job, strict=False))) == steps - 2
    job.cancel()
    assert snapshot()["blocks"] == before["blocks"] and np.array_equal(seen(obj), expected)
    check_dressed(result, *pointers)


def test_edits_to_a_source_and_to_its_result_both_count(tmp_path):
    body, result = baked("mirrored skin", tmp_path)
    body.modifiers.new("Finer", "SUBSURF").levels = body.pass_index = 1
    body.modifiers.new("Thick", "SOLIDIFY")
    body.data.materials.append(bpy.data.materials.new("Skin"))
    ops.bake()
    assert result.modifiers.keys() == ["Finer", "Thick"] and result.material_slots[0].name == "Skin"
    body.modifiers["Finer"].levels, body.modifiers["Thick"].thickness = 2, 0.25
    result.modifiers["Thick"].thickness, result.location.x = 0.5, 2.0
    result.vertex_groups.new(name="Mask").add([3], 0.5, "REPLACE")
    assert "kept" not in said_by(ops.bake)
    assert (result.modifiers["Finer"].levels, result.modifiers["Thick"].thickness) == (2, 0.5)
    assert (result.pass_index, result.location.x) == (1, 2.0)
    assert result.modifiers.keys() == ["Finer", "Thick"]
    assert result.vertex_groups["Mask"].weight(3) == 0.5


@pytest.mark.parametrize("name", ["mirrored skin", "rope as TUBE", "cloth as BONES"])
def test_edits_to_its_mesh_are_kept_in_a_copy(name, tmp_path):
    obj, result = baked(name, tmp_path)
    fresh, key = seen(obj), result.data.shape_keys
    (key.key_blocks[-1].points if key else result.data.vertices)[2].co.z += 0.1
    result.data.update()
    edited = seen(obj)
    assert "are kept in the hidden object" in said_by(ops.bake)
    assert "kept" not in said_by(ops.bake) and seen(obj) == pytest.approx(fresh, abs=1e-6)
    ops.clear()
    kept = bpy.data.objects[f"{obj.name} physbake kept"]
    kept.hide_viewport = False
    assert seen(kept) == pytest.approx(edited, abs=1e-6)


def test_a_generated_rig_keeps_its_name_and_what_hangs_on_its_bones(tmp_path):
    _, result = baked("cloth as BONES", tmp_path)
    rig, pin = result.parent, props.linked("Pin", None)
    rig.name, pin.parent, pin.parent_type, pin.parent_bone = (
        "Cape rig",
        rig,
        "BONE",
        rig.pose.bones[0].name,
    )
    compat.curves_of(rig.animation_data)[0].keyframe_points[0].co.y += 0.1
    assert "is kept in the muted NLA track" in said_by(ops.bake)
    assert result.find_armature() == pin.parent == rig and rig.name == "Cape rig"
    assert (
        pin.parent_type == "BONE"
        and [each.mute for each in rig.animation_data.nla_tracks] == [True] * 2
    )


def test_nodes_that_the_artist_edited_play_the_new_frames(tmp_path):
    water, result = baked("liquid", tmp_path)
    tree = result.modifiers[0].node_group
    tree.nodes.new("GeometryNodeTransform").name = "Mine"
    bpy.context.scene.frame_end = LAST + 3
    assert "nodes that you edited" in said_by(ops.bake)
    assert "Mine" in result.modifiers[0].node_group.nodes
    assert seen(water, LAST + 3)[:, 2].mean() < seen(water)[:, 2].mean() - 0.1


def test_an_edited_material_outlives_clear(tmp_path):
    water, result = baked("liquid", tmp_path)
    material = result.material_slots[0].material
    material.node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 0.5
    ops.clear()
    ops.bake()
    assert water.physbake.result.material_slots[0].material == material


def test_the_edited_result_shows_the_liquid_when_another_emitter_comes_first(tmp_path):
    _, result = baked("liquid", tmp_path)
    result.name, first = "Hero", fluid("LIQUID")
    first.name, first.location.x = "A drop", 1.0
    ops.bake()
    assert first.physbake.result == result and np.ptp(seen(first)[:, 0]) > 1.0


def test_a_tube_waits_while_its_rope_has_bones(tmp_path):
    rope, tube = baked("rope as TUBE", tmp_path)
    tube.name, rope.physbake.rope.output = "Hose", "BONES"
    assert '"Hose" is kept, hidden' in said_by(ops.bake) and rope.physbake.result.pose
    rope.physbake.rope.output = "TUBE"
    ops.bake()
    assert rope.physbake.result == tube and tube.visible_get() and not bpy.data.armatures


def test_a_character_with_clips_keeps_its_copies(tmp_path):
    body = build("skin as MORPHS", tmp_path)
    ops.bake_clips()
    skin, rig, expected = body.physbake.result, body.parent.physbake.result, seen(body)
    skin.name, rig.name, rig.animation_data.action.name = "SK_Hero", "Hero", "Walk"
    assert "because you renamed it" in said_by(ops.bake_clips)
    assert (body.physbake.result, body.parent.physbake.result) == (skin, rig)
    assert skin.find_armature() == rig and "Walk" in bpy.data.actions
    assert seen(body) == pytest.approx(expected, abs=1e-6)


def test_a_result_in_tweak_mode_is_refused_before_anything_changes(tmp_path):
    _, rig = baked("rope as BONES", tmp_path)
    action, animation = rig.animation_data.action, rig.animation_data
    animation.nla_tracks.active = track = animation.nla_tracks.new()
    track.strips.new("Mine", 1, action).select = animation.use_tweak_mode = True
    with pytest.raises(RuntimeError, match="Leave Tweak Mode"):
        ops.bake()


def test_settings_of_generated_bones_are_kept_and_so_is_the_name_of_their_data(tmp_path):
    _, rig = baked("rope as BONES", tmp_path)
    rig.data.bones[1].bbone_segments, rig.data.name, rig.data["unit"] = 4, "Hose rig", "cm"
    assert "are kept in the hidden object" in said_by(ops.bake)
    assert bpy.data.objects["Line physbake kept"].data.bones[1].bbone_segments == 4
    assert (rig.data.name, rig.data["unit"]) == ("Hose rig", "cm")


def test_the_artists_keys_on_a_generated_rig_keep_their_modifiers(tmp_path):
    _, rig = baked("rope as BONES", tmp_path)
    props.key(rig, "delta_location", {1: (0, 0, 0), LAST: (1, 0, 0)}, "BACK")
    curve = next(c for c in compat.curves_of(rig.animation_data) if c.data_path == "delta_location")
    curve.keyframe_points[0].back, noise = 4.0, curve.modifiers.new("NOISE")
    noise.use_restricted_range, noise.frame_end, noise.frame_start = True, 4.0, 3.0
    expected = [curve.evaluate(time) for time in (2.5, 3.5)]
    ops.bake()
    curve = next(c for c in compat.curves_of(rig.animation_data) if c.data_path == "delta_location")
    assert [curve.evaluate(time) for time in (2.5, 3.5)] == expected


def test_keyed_visibility_does_not_bring_back_a_result_that_was_cleared(tmp_path):
    _, result = baked("rope as TUBE", tmp_path)
    props.key(result, "hide_render", {1: True, 3: False})
    for finish, is_hidden in ((ops.clear, True), (ops.bake, False)):
        finish()
        bpy.context.scene.frame_set(4)
        assert result.hide_render == is_hidden
