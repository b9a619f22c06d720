"""An action or a shape key that the artist has made their own outlives Bake and Clear."""

import bpy
import numpy as np
import pytest

from physbake.addon.blender import arrays, compat
from physbake.addon.demo import props
from physbake.tests.scenes.baked import (
    bake_track,
    baked,
    either_way,
    move_origin,
    reason_of,
    rename,
)
from physbake.tests.scenes.blender import FRAMES, snapshot
from physbake.tests.scenes.small_bakes import (
    LAST,
    RECIPES,
    build,
    cloth,
    jiggle,
    rigid,
    said_by,
    seen,
)

ops = bpy.ops.physbake


@pytest.fixture(autouse=True)
def short(empty_scene):
    bpy.context.scene.frame_end = LAST


def unmute(track):
    """From a script, that alone does not make Blender sort out again what depends on what."""
    track.mute = False
    bpy.data.objects.remove(props.linked("Nudge", None))


def protect(action):
    action.use_fake_user = True


def edit_a_key(action):
    compat.only_curves(action)[0].keyframe_points[0].co.y += 0.25


def owner_of(obj):
    return getattr(obj.data, "shape_keys", None) or obj


@either_way
@pytest.mark.parametrize("claim", [rename, protect, edit_a_key])
@pytest.mark.parametrize("make", [rigid, jiggle, cloth])
def test_a_claimed_action_is_kept_muted_and_can_be_played_again(finish, claim, make):
    obj = make()
    plain = seen(obj)
    ops.bake()
    fresh = seen(obj)
    claim(action := bake_track(owner_of(obj)).strips[0].action)
    theirs, is_baked = seen(obj), finish.idname_py() == "physbake.bake"
    assert "its last bake is kept" in said_by(finish)
    assert seen(obj) == pytest.approx(fresh if is_baked else plain, abs=1e-6)
    assert not (is_baked and reason_of(obj))
    assert not said_by(ops.bake) and not said_by(ops.clear)
    (track,) = (t for t in owner_of(obj).animation_data.nla_tracks if t.strips[0].action == action)
    unmute(track)
    assert seen(obj) == pytest.approx(theirs, abs=1e-6)


@either_way
@pytest.mark.parametrize("is_copy", [False, True])
@pytest.mark.parametrize("is_active", [False, True])
def test_a_bake_that_another_object_plays_goes_on_playing_there(finish, is_copy, is_active):
    body, other = baked(rigid), props.block("Other", (0.1,) * 3, (5, 0, 0))
    action = bake_track(body).strips[0].action
    action, animation = action.copy() if is_copy else action, other.animation_data_create()
    player = animation if is_active else animation.nla_tracks.new().strips.new("Mine", 1, action)
    compat.assign(player, action, compat.only_slot(action))
    expected, body.location.x = seen(other), 1.0
    assert '"Other": it plays' in said_by(finish)
    ops.clear()
    assert np.array_equal(seen(other), expected) and player.action == action


@pytest.mark.parametrize("is_active", [False, True])
@pytest.mark.parametrize("make", [rigid, jiggle])
def test_a_new_bake_does_not_feed_on_a_copy_of_the_last(make, is_active):
    obj = baked(make)
    expected, action, animation = (
        seen(obj),
        bake_track(obj).strips[0].action.copy(),
        obj.animation_data,
    )
    player = animation if is_active else animation.nla_tracks.new().strips.new("Mine", 1, action)
    compat.assign(player, action, compat.only_slot(action))
    assert "It is kept, muted" in said_by(ops.bake)
    assert seen(obj) == pytest.approx(expected, abs=1e-6) and action.users == 1


def shape(block):
    return arrays.read(block.points, "co", 3)


def turn_and_apply(obj):
    obj.rotation_euler, obj.scale = (0.3, 0.5, 0.7), (1.0, 2.0, 3.0)
    bpy.ops.object.transform_apply()


def edit_the_basis(obj):
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.transform.vertex_random(offset=0.01)
    bpy.ops.object.mode_set(mode="OBJECT")


@either_way
@pytest.mark.parametrize("then", [None, turn_and_apply, move_origin, edit_the_basis])
@pytest.mark.parametrize("is_sculpted", [False, True])
def test_a_sculpted_key_is_kept_and_no_other(finish, then, is_sculpted):
    bpy.context.scene.frame_end = FRAMES[-1]
    flag = baked(cloth)
    block = flag.data.shape_keys.key_blocks["physbake 0004"]
    if is_sculpted:
        block.points[9].co.z += 0.002
    if then:
        then(flag)
    sculpt = shape(block)
    assert ('"physbake 0004"' in said_by(finish)) == is_sculpted
    ops.bake()
    ops.clear()
    if is_sculpted:
        _, kept = flag.data.shape_keys.key_blocks
        assert kept.mute and np.array_equal(shape(kept), sculpt)
    else:
        assert flag.data.shape_keys is None


@pytest.mark.parametrize(
    "name", ["rigid", "cloth as SHAPE_KEYS", "cloth as CACHE", "hair", "liquid"]
)
def test_a_bake_that_a_linked_scene_shares_is_kept(name, tmp_path):
    obj, first = build(name, tmp_path), bpy.context.scene
    plain = seen(obj)
    ops.bake()
    expected = seen(obj)
    bpy.ops.scene.new(type="LINK_COPY")
    second = bpy.context.window.scene = next(each for each in bpy.data.scenes if each != first)
    assert f'the scene "{first.name}" shows it too' in said_by(ops.clear)
    assert np.array_equal(seen(obj), expected)
    second.physbake.time_scale = 0.5
    assert "its last bake is kept" in said_by(ops.bake)
    assert not np.array_equal(seen(obj), expected) and not said_by(ops.bake)
    ops.clear()
    assert seen(obj) == pytest.approx(plain, abs=1e-6)
    for owner in (obj, owner_of(obj)):
        for track in owner.animation_data.nla_tracks if owner.animation_data else ():
            unmute(track)
    for modifier in obj.modifiers:
        modifier.show_viewport = True
    kept = bpy.data.objects.get(f"{obj.name} physbake kept", obj)
    kept.hide_viewport = False
    assert seen(kept) == pytest.approx(expected, abs=1e-6)


def delete_the_action(owner):
    bpy.data.actions.remove(bake_track(owner).strips[0].action)


def delete_the_track(owner):
    owner.animation_data.nla_tracks.remove(bake_track(owner))


@pytest.mark.parametrize("delete", [delete_the_action, delete_the_track])
@pytest.mark.parametrize("name", ["rigid", "jiggle", "ragdoll", "cloth as MORPHS", "skin as CACHE"])
def test_a_deleted_bake_leaves_nothing_after_clear(name, delete, tmp_path):
    obj = build(name, tmp_path)
    if name == "jiggle":  # It then needs followers.
        obj.pose.bones["b2"].driver_add("rotation_quaternion", 1).driver.expression = "0.1"
    before = snapshot()
    ops.bake()
    bpy.context.scene.frame_set(4)
    delete(owner_of(obj))
    bpy.context.scene.frame_set(1)
    ops.clear()
    assert snapshot() == before


@pytest.mark.parametrize("into", ["plain", "baked", "shaped"])
def test_a_joined_mesh_has_no_baked_keys_after_clear(into):
    flag = cloth()
    other = RECIPES["soft"]() if into == "baked" else props.block("Other", (0.1,) * 3, (2, 0, 0))
    for name in ("Basis", "physbake 0003 of my own") if into == "shaped" else ():
        other.shape_key_add(name=name, from_mix=False)
    plain = np.vstack([seen(other), seen(flag)])
    ops.bake()
    bpy.context.scene.frame_set(4)
    props.select_only(other, flag)
    bpy.ops.object.join()
    ops.clear()
    assert seen(other) == pytest.approx(plain, abs=1e-6)
    assert len(getattr(other.data.shape_keys, "key_blocks", ())) == 2 * (into == "shaped")


def test_a_sculpted_key_outlives_new_vertices_and_a_deleted_track():
    for then in (subdivide_in_edit_mode, lambda flag: delete_the_track(flag.data.shape_keys)):
        flag = baked(cloth)
        flag.data.shape_keys.key_blocks["physbake 0004"].points[9].co.z += 0.01
        then(flag)
        for finish in (ops.clear, ops.bake, ops.clear):
            finish()
        assert flag.data.shape_keys.key_blocks.keys() == ["Basis", "physbake 0004"]


def subdivide_in_edit_mode(obj):
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.subdivide()
    bpy.ops.object.mode_set(mode="OBJECT")


def test_a_copy_that_was_frozen_on_one_baked_key_is_the_artists():
    baked(cloth)
    bpy.ops.object.duplicate()
    still = bpy.context.object
    still.physbake.cloth.enabled = False
    still.data.shape_keys.animation_data_clear()
    still.data.shape_keys.key_blocks["physbake 0005"].value = 1.0
    pose = seen(still)
    ops.bake()
    ops.clear()
    assert np.array_equal(seen(still), pose)


def test_a_retimed_strip_keeps_its_timing_through_mute_and_is_kept_by_bake():
    body = baked(rigid)
    strip = bake_track(body).strips[0]
    strip.use_animated_time = True
    for frame, time in ((1, 1.0), (LAST, 3.0)):
        strip.strip_time = time
        strip.keyframe_insert("strip_time", frame=frame)
    slow = seen(body)
    body.physbake.mute = True
    body.physbake.mute = False
    assert np.array_equal(seen(body), slow) and "you changed its strip" in said_by(ops.bake)
    ops.clear()
    unmute(body.animation_data.nla_tracks[0])
    assert np.array_equal(seen(body), slow)


@pytest.mark.parametrize("name", ["rigid", "liquid", "cloth as CACHE", "cloth as MORPHS"])
def test_an_override_of_a_baked_asset_plays_its_librarys_bake_and_says_so(name, tmp_path):
    obj = build(name, tmp_path)
    ops.bake()
    own, expected = obj.name, seen(obj)
    asset = bpy.data.collections.new("Asset")
    for each in bpy.data.objects:
        asset.objects.link(each)
    asset.use_fake_user = True
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    with bpy.data.libraries.load(str(tmp_path / "shot.blend"), link=True) as (_, linked):
        linked.collections = ["Asset"]
    linked.collections[0].override_hierarchy_create(
        scene, scene.view_layers[0], do_fully_editable=True
    )
    scene.frame_end, count = LAST, len(scene.objects)
    props.add_cloth(cloth()).location.x = 5.0
    for finish in (ops.bake, ops.clear):
        assert "a bake from its library" in said_by(finish)
        assert seen(scene.objects[own]) == pytest.approx(expected, abs=1e-6)
    assert len(scene.objects) == count + 1
