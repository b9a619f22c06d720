"""A baked object that the artist moves or poses starts from there in the next Bake and Clear."""

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mathutils import Euler, Matrix, Quaternion

from physbake.addon.blender.placing import rotation_axes
from physbake.addon.demo import props
from physbake.tests.scenes.baked import (
    bake_track,
    baked,
    either_way,
    move_origin,
    reason_of,
    rename,
)
from physbake.tests.scenes.blender import snapshot
from physbake.tests.scenes.small_bakes import (
    LAST,
    jiggle,
    ragdoll,
    rigid,
    said_by,
    seen,
)

ops = bpy.ops.physbake


@pytest.fixture(autouse=True)
def short(empty_scene):
    bpy.context.scene.frame_end = LAST


@given(
    mode=st.sampled_from(["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]),
    angles=st.tuples(*[st.floats(-7, 7)] * 3),
)
def test_rotations_are_read_as_blender_does(mode, angles):
    matrix, turn = np.array(Euler(angles, mode).to_matrix()).T, Euler(angles, mode).to_quaternion()
    forms = {mode: angles, "QUATERNION": 2.0 * turn, "AXIS_ANGLE": (turn.angle, *turn.axis)}
    for name, values in forms.items():
        assert rotation_axes(name, np.array(values, float)) == pytest.approx(matrix, abs=2e-3)


@either_way
@pytest.mark.parametrize("frame", [1, 3, LAST + 9])
def test_a_body_that_is_moved_stays_moved_through_playback(finish, frame):
    body = baked(rigid)
    start, end = seen(body, 1), seen(body)
    bpy.context.scene.frame_set(frame)
    bpy.ops.transform.translate(value=(3, 0, -0.5))
    assert seen(body) == pytest.approx(np.add(end, (3, 0, -0.5)), abs=1e-5)
    assert 'the place of "Box"' in reason_of(body)
    finish()
    assert seen(body, 1) == pytest.approx(np.add(start, (3, 0, -0.5)), abs=1e-5)


@either_way
@pytest.mark.parametrize("mode", ["XYZ", "QUATERNION", "AXIS_ANGLE"])
def test_values_that_a_script_sets_on_the_first_frame_are_the_start_exactly(finish, mode):
    body = rigid()
    body.rotation_mode = mode
    ops.bake()
    body.matrix_world = Euler((0.3, 1.0, 2.0)).to_matrix().to_4x4()
    body.location = (1.0, 2.0, 3.0)
    given = body.matrix_basis.copy()
    finish()
    bpy.context.scene.frame_set(1)
    assert np.array(body.matrix_basis) == pytest.approx(np.array(given), abs=1e-6)
    ops.clear()
    assert body.matrix_basis == given


@pytest.mark.parametrize("frame", [1, LAST])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("delta_location", (0.5, 0.0, 0.0), (0.0, 2.0, 0.0)),
        ("delta_rotation_euler", (0.5, 0.0, 0.0), (0.0, 1.0, 0.0)),
        ("delta_rotation_quaternion", (0.8, 0.6, 0.0, 0.0), (0.6, 0.0, 0.8, 0.0)),
        ("delta_scale", (2.0, 1.0, 1.0), (1.5, 3.0, 1.0)),
    ],
)
def test_update_starts_a_body_where_an_edit_to_its_delta_left_it(frame, name, before, after):
    body = rigid()
    body.rotation_mode = "QUATERNION" if len(before) == 4 else "XYZ"
    setattr(body, name, before)
    ops.bake()
    old = seen(body, 1)
    bpy.context.scene.frame_set(frame)
    assert not reason_of(body)
    setattr(body, name, after)
    bpy.context.view_layer.update()
    left = seen(body, 1)
    assert 'the place of "Box"' in reason_of(body) and abs(left - old).max() > 0.1
    ops.bake(outdated=True)
    assert not reason_of(body) and seen(body, 1) == pytest.approx(left, abs=1e-5)
    ops.clear()
    assert seen(body, 1) == pytest.approx(left, abs=1e-5)


@either_way
@pytest.mark.parametrize("frame", [1, LAST])
@pytest.mark.parametrize("edit", ["origin", "all", "rotation"])
def test_set_origin_and_apply_transform_change_nothing_that_is_seen(finish, frame, edit):
    body = rigid()
    body.rotation_euler, body.scale = (0.4, 0.2, 1.0), (1.0, 2.0, 1.5)
    ops.bake()
    start, end = seen(body, 1), seen(body)
    bpy.context.scene.frame_set(frame)
    if edit == "origin":
        bpy.context.scene.cursor.location = (0.5, -0.3, 0.2)
        bpy.ops.object.origin_set(type="ORIGIN_CURSOR")
    else:
        bpy.ops.object.transform_apply(location=edit == "all", scale=edit == "all")
    assert seen(body) == pytest.approx(end, abs=1e-5)
    finish()
    assert seen(body, 1) == pytest.approx(start, abs=1e-5)
    ops.bake()
    assert seen(body) == pytest.approx(end, abs=2e-3)


def test_set_origin_keeps_a_body_with_a_delta_in_place():
    body = rigid()
    body.delta_location.x = 0.5
    ops.bake()
    start = seen(body, 1)
    props.select_only(body)
    bpy.ops.object.origin_set(type="ORIGIN_CURSOR")
    ops.clear()
    assert seen(body, 1) == pytest.approx(start, abs=1e-5)


@either_way
@pytest.mark.parametrize("linked", [False, True])
def test_a_duplicate_starts_where_it_was_dropped(finish, linked):
    body = baked(rigid)
    start, end = seen(body, 1), seen(body)
    bpy.ops.object.duplicate_move(
        OBJECT_OT_duplicate={"linked": linked}, TRANSFORM_OT_translate={"value": (2, 0, 0)}
    )
    copy = bpy.context.object
    assert np.array_equal(seen(body), end) and "kept" not in said_by(finish)
    assert seen(copy, 1) == pytest.approx(np.add(start, (2, 0, 0)), abs=1e-5)
    assert seen(body, 1) == pytest.approx(start, abs=1e-6)
    ops.clear()
    assert not bpy.data.actions


@either_way
@pytest.mark.parametrize("frame", [1, 4])
@pytest.mark.parametrize("make", [jiggle, ragdoll])
def test_a_bone_that_is_posed_keeps_that_pose(finish, frame, make):
    rig, turn = baked(make), Quaternion((0, 0, 1), 0.3)
    bpy.context.scene.frame_set(frame)
    rig.pose.bones["b2"].rotation_quaternion = turn
    bpy.context.view_layer.update()
    bpy.context.scene.frame_set(2)
    finish()
    ops.clear()
    assert rig.pose.bones["b2"].rotation_quaternion == turn
    assert rig.pose.bones["b3"].rotation_quaternion == Quaternion()


def test_an_undo_takes_a_move_back_and_a_redo_makes_it_again():
    name, scene = baked(rigid).name, bpy.context.scene
    start = seen(bpy.data.objects[name], 1)
    bpy.ops.ed.undo_push()
    bpy.ops.transform.translate(value=(3, 0, 0))
    bpy.ops.ed.undo_push()
    scene.frame_set(4)
    for step, shift in ((bpy.ops.ed.undo, 0), (bpy.ops.ed.redo, 3), (bpy.ops.ed.undo, 0)):
        step()
        assert seen(bpy.data.objects[name], 1) == pytest.approx(
            np.add(start, (shift, 0, 0)), abs=1e-5
        )
    ops.clear()
    assert seen(bpy.data.objects[name], 1) == pytest.approx(start, abs=1e-6)


@pytest.mark.parametrize("make", [rigid, jiggle, ragdoll])
def test_what_is_no_edit_is_not_taken_for_one(make):
    obj, scene = make(), bpy.context.scene
    before = snapshot()
    ops.bake()
    for time in (3.3, -2.5, LAST + 2.25, 4):
        scene.frame_set(int(time // 1), subframe=time % 1)
        obj.matrix_world = obj.matrix_world.copy()
        bpy.context.view_layer.update()
    obj.hide_viewport = True
    scene.frame_current = 2
    bpy.context.view_layer.update()
    obj.hide_viewport, scene.render.frame_map_old, scene.frame_current = False, 70, 3
    bpy.context.view_layer.update()
    scene.render.frame_map_old, scene.frame_current = 100, 1
    ops.clear()
    assert snapshot() == before


def slide(track):
    track.strips[0].frame_start_ui += 2


@pytest.mark.parametrize(
    "change",
    [
        lambda track: rename(track.strips[0].action),
        lambda track: setattr(track, "mute", True),
        slide,
    ],
    ids=["renamed", "muted", "slid"],
)
def test_moves_count_once_each_whatever_was_done_to_the_bake(change):
    body = baked(rigid)
    change(bake_track(body))
    body.update_tag(refresh={"TIME"})
    bpy.context.scene.frame_set(1)
    for x in (1.0, 1.125, 0.875):
        body.location.x = x
        bpy.context.view_layer.update()
        assert seen(body, 1)[:, 0].mean() == pytest.approx(x)
    ops.clear()
    assert body.location[:] == (0.875, 0.0, 1.0)


def unparent(body):
    bpy.ops.object.parent_clear(type="CLEAR_KEEP_TRANSFORM")


def apply_on_parent(body):
    props.select_only(body.parent)
    bpy.ops.object.transform_apply()


def apply_on_both(body):
    props.select_only(body, body.parent)
    bpy.ops.object.transform_apply()


def change_mode(body):
    body.rotation_mode = "QUATERNION"
    bpy.context.view_layer.update()


@pytest.mark.parametrize("edit", [unparent, apply_on_parent, apply_on_both, change_mode])
def test_an_edit_that_moves_nothing_on_a_later_frame_leaves_the_start(edit):
    body = rigid()
    body.parent = props.block("Parent", (0.1,) * 3, (1.0, 2.0, 0.0))
    body.parent.rotation_euler, body.parent.scale = (1.0, 0.3, 0.0), (2.0, 2.0, 2.0)
    body.rotation_mode, body.rotation_euler = "ZXY", (0.2, 0.4, 0.6)
    props.select_only(body)
    ops.bake()
    start, middle = seen(body, 1), seen(body, 3)
    bpy.context.scene.frame_set(LAST)
    edit(body)
    assert seen(body, 3) == pytest.approx(middle, abs=1e-4)
    ops.clear()
    assert seen(body) == pytest.approx(start, abs=1e-4)


@pytest.mark.parametrize("edit", [move_origin, lambda obj: bpy.ops.object.transform_apply()])
def test_nor_does_one_that_is_made_while_the_preview_is_on(edit):
    body, scene = rigid(), bpy.context.scene
    body.data.transform(
        Euler((0.3, 0.0, 0.0)).to_matrix().to_4x4() @ Matrix.Translation((0, 0.2, 0))
    )
    start, scene.physbake.preview = seen(body), True
    scene.frame_set(LAST)
    edit(body)
    scene.physbake.preview = False
    assert seen(body) == pytest.approx(start, abs=1e-5)


def test_a_body_starts_where_it_is_left_on_a_new_first_frame():
    body, scene = baked(rigid), bpy.context.scene
    scene.frame_start = 4
    scene.frame_set(4)
    body.location.z = 3.0
    ops.bake()
    assert seen(body, 4)[:, 2].mean() == pytest.approx(3.0)


def test_a_duplicate_of_a_body_that_copies_empties_bakes_and_clears():
    body = rigid()
    body.driver_add("rotation_euler", 2).driver.expression = "0.5"
    ops.bake()
    bpy.ops.object.duplicate()
    bpy.context.object.location.x += 2.0
    ops.bake()
    ops.clear()
    assert len(bpy.data.objects) == 2 and not bpy.data.actions
