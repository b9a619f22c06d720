"""Time Stretching and Frame Rate Base, in every kind and output, the preview and exports."""

import json
import struct

import bpy
import numpy as np
import pytest

from physbake.addon.demo import props
from physbake.addon.preview.live import preview
from physbake.tests.scenes import small_bakes
from physbake.tests.scenes.blender import bake, reset, shown
from physbake.tests.scenes.small_bakes import LAST, RECIPES, said_by, seen

FRAMES = (1, 2, 3, 4, LAST, LAST + 1)


def stretch(old, new):
    render = bpy.context.scene.render
    render.frame_map_old, render.frame_map_new = old, new


def scale_keys(factor):
    for action in bpy.data.actions:
        for curve in action.layers[0].strips[0].channelbags[0].fcurves:
            for name in ("co", "handle_left", "handle_right"):
                for key in curve.keyframe_points:
                    getattr(key, name).x *= factor


def state(obj, frame):
    """What it shows on a frame. For smoke, that is the number of its file."""
    if not (obj.physbake.result and obj.physbake.result.type == "VOLUME"):
        return seen(obj, frame)
    bpy.context.scene.frame_set(frame)
    volume = obj.physbake.result.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return np.array([volume.grids.frame])


@pytest.mark.parametrize("name", RECIPES)
def test_a_stretched_bake_is_that_of_the_same_motion_without_stretching(name, tmp_path):
    """At 100:400, keys on a quarter of their frames play as they did, and the physics is slowed."""
    obj = small_bakes.build(name, tmp_path)
    bpy.context.scene.physbake.time_scale = 0.5
    bake()
    plain = [state(obj, frame) for frame in FRAMES]
    bpy.ops.physbake.clear()
    scale_keys(0.25)
    stretch(100, 400)
    bpy.context.scene.physbake.time_scale = 2.0
    bake()
    assert "kept" not in said_by(bpy.ops.physbake.bake)  # The second is merged into the first.
    assert not np.array_equal(plain[0], plain[3])
    for frame, expected in zip(FRAMES, plain, strict=True):
        assert state(obj, frame) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", ["smoke", "liquid", "tube as CACHE"])
def test_a_result_is_retimed_when_the_stretching_changes(name, tmp_path):
    obj = small_bakes.build(name, tmp_path)
    bake()
    plain = state(obj, 3)
    for old, time_scale in ((200, 0.5), (100, 1.0)):
        stretch(old, 100)
        bpy.context.scene.physbake.time_scale = time_scale
        bake()
        assert state(obj, 3) == pytest.approx(plain, abs=2e-4)


@pytest.mark.parametrize("name", ["jiggle", "cloth as SHAPE_KEYS", "rigid"])
def test_the_preview_shows_the_stretched_bake(name, tmp_path):
    obj, scene = small_bakes.build(name, tmp_path), bpy.context.scene
    stretch(100, 300)
    bake()
    baked = seen(obj, 5)
    scene.physbake.preview = True
    scene.frame_set(5)
    preview.update(scene)
    assert shown(obj).reshape(-1, 3) == pytest.approx(baked, abs=1e-5)
    scene.physbake.preview = False


def falling_box(frames):
    bpy.context.scene.frame_end = frames
    props.add_rigid_body(props.block("Box", (0.2, 0.2, 0.2), (0.0, 0.0, 0.0)))
    bake()


@pytest.mark.parametrize(("fps", "base"), [(60, 2.0), (30, 1.001), (12, 0.4)])
def test_a_gltf_file_has_each_frame_at_its_time(fps, base, tmp_path):
    render = bpy.context.scene.render
    render.fps, render.fps_base = fps, base
    falling_box(31)
    bpy.ops.physbake.export(filepath=str(tmp_path / "shot.glb"))
    data = (tmp_path / "shot.glb").read_bytes()
    tree = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    times = tree["accessors"][tree["animations"][0]["samplers"][0]["input"]]
    assert times["count"] == 31
    assert [*times["min"], *times["max"]] == pytest.approx(np.array([1, 31]) * base / fps, rel=1e-5)


IMPORTERS = {
    "glb": lambda path: bpy.ops.import_scene.gltf(filepath=path),
    "fbx": lambda path: bpy.ops.import_scene.fbx(filepath=path, anim_offset=0.0),
    "abc": lambda path: bpy.ops.wm.alembic_import(filepath=path, as_background_job=False),
    "usdc": lambda path: bpy.ops.wm.usd_import(filepath=path),
}


@pytest.mark.parametrize("suffix", IMPORTERS)
def test_an_export_plays_as_the_stretched_scene_does(suffix, tmp_path):
    render = bpy.context.scene.render
    render.fps, render.fps_base = 48, 2.0
    stretch(100, 200)
    falling_box(25)
    bpy.ops.physbake.export(filepath=(path := str(tmp_path / f"shot.{suffix}")))
    reset()
    IMPORTERS[suffix](path)
    scene = bpy.context.scene
    scene.frame_set(round(25 / 24 * scene.render.fps / scene.render.fps_base))
    (box,) = (each for each in scene.objects if each.type == "MESH")
    assert shown(box)[:, 2].mean() == pytest.approx(-0.5 * 9.81 * 0.5**2, rel=0.002)


def test_a_clip_keeps_the_frames_of_its_action(tmp_path):
    rig, files = small_bakes.build("jiggle", tmp_path), []
    for new in (100, 300):
        stretch(100, new)
        props.select_only(rig)
        bpy.ops.physbake.bake_clips()
        bpy.ops.physbake.export(filepath=str(path := tmp_path / f"{new}.glb"))
        files.append(path.read_bytes())
    assert files[0] == files[1] and bpy.context.scene.render.frame_map_new == 300


@pytest.mark.parametrize("name", RECIPES)
def test_samples_between_frames_are_those_of_a_stretched_bake(name, tmp_path):
    obj, scene = small_bakes.build(name, tmp_path), bpy.context.scene
    scene.frame_start, scene.frame_end = 2, 2 * LAST
    stretch(100, 200)
    bake()
    slowed = [state(obj, frame) for frame in range(2, 2 * LAST + 1)]
    scene.frame_start, scene.frame_end, scene.physbake.samples = 1, LAST, 2
    stretch(100, 100)
    bake()
    assert "kept" not in said_by(bpy.ops.physbake.bake)
    stretch(100, 200)
    for frame, expected in enumerate(slowed, 2):
        assert state(obj, frame) == pytest.approx(expected, abs=2e-4)


def test_with_samples_a_fall_is_curved_between_frames_and_events_keep_their_frames():
    scene, box = bpy.context.scene, props.block("Box", (0.2, 0.2, 0.2), (0.0, 0.0, 0.0))
    props.add_rigid_body(box, release_frame=5)
    scene.frame_end, scene.physbake.samples = 10, 4
    bake()
    bpy.ops.physbake.bake(from_frame=7)
    for frame in (4.75, 5.25, 5.5, 8.5, 10.0):
        scene.frame_set(int(frame), subframe=frame % 1)
        fall = 0.5 * 9.81 * (max(frame - 5.0, 0.0) / 24.0) ** 2
        assert box.matrix_world.translation.z == pytest.approx(-fall, abs=1e-5)
