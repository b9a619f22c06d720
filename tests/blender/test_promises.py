"""The seven promises, for every kind. A new kind joins by adding a line to CASES."""

import subprocess
import sys

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from physbake.addon.bake.job import BakeJob
from physbake.addon.blender import arrays, compat
from physbake.addon.demo import props
from physbake.core.world.kinds import KINDS
from physbake.tests.scenes.blender import (
    FRAMES,
    bend,
    characters,
    check_bake,
    motion,
    reset,
    snapshot,
    sway,
)
from physbake.tests.scenes.promise_cases import CASES, FLUIDS
from physbake.tests.theory import ringing, shove, size_of


def test_every_simulated_kind_has_a_case():
    assert {name.split()[0] for name in (*CASES, *FLUIDS)} == {
        name for name, kind in KINDS.items() if kind.solver
    }


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def obj(case):
    obj = case.build()
    sway(bpy.data.objects["Rig"])
    bend(bpy.data.objects["Rig"])
    return obj


def without_the_add_on(tmp_path, names, frames):
    """What another process, which has never heard of physbake, shows for the saved file."""
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
    script = f"""
import bpy, numpy as np
bpy.ops.wm.open_mainfile(filepath={str(tmp_path / "saved.blend")!r}, use_scripts=False)
rows = []
for frame in {list(frames)}:
    bpy.context.scene.frame_set(frame)
    rows.append([])
    for name in {names!r}:
        obj = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
        if obj.type == "CURVES":
            points = [point.position for point in obj.data.points]
        elif obj.pose:
            points = [bone.tail for bone in obj.pose.bones]
        else:
            points = [vertex.co for vertex in obj.data.vertices]
        rows[-1] += [obj.matrix_world @ point for point in points]
np.save("shown.npy", rows)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=300)
    return np.load(tmp_path / "shown.npy")


def tails_or_vertices(obj, frames):
    seen = motion(obj, frames)
    return seen[:, :, 1] if obj.pose else seen


# 1. A bake is plain Blender data.


def test_a_bake_plays_without_the_add_on(obj, tmp_path):
    check_bake(obj)
    elsewhere = without_the_add_on(tmp_path, [obj.name], FRAMES)
    assert elsewhere == pytest.approx(tails_or_vertices(obj, FRAMES), abs=1e-6)


# 2. A bake is a layer.


def test_a_second_bake_replaces_the_first_bit_for_bit(obj):
    bpy.ops.physbake.bake()
    first = snapshot()
    bpy.context.scene.frame_set(13)
    bpy.ops.physbake.bake()
    bpy.context.scene.frame_set(1)
    assert snapshot() == first


def test_the_animation_stays_live_under_and_outside_a_bake(obj):
    """What the bake itself shows out there is tested in test_beyond_the_range.py."""
    timing = bpy.context.scene.physbake
    timing.use_scene_range, timing.frame_start, timing.frame_end = False, 6, 14
    outside, rig = [1, 4, 5, 15, 16, 24], bpy.data.objects["Rig"]

    def places():
        return [bpy.context.scene.frame_set(frame) or rig.location[:] for frame in outside]

    plain = places()
    bpy.context.scene.frame_set(1)
    _, baked = check_bake(obj, range(6, 15))
    assert places() == plain
    curves = compat.curves_in(action := bpy.data.actions["RigAction"], compat.only_slot(action))
    for point in next(c for c in curves if c.data_path == "location").keyframe_points:
        point.co.y, point.handle_left.y, point.handle_right.y = 5.0, 5.0, 5.0
    assert motion(obj, range(6, 15))[..., 0].min() > 4.0 > baked[..., 0].max()


def test_clear_keeps_edits_and_finds_its_bake_after_renames(obj):
    def edit():
        obj.name = "Renamed"
        bpy.data.objects.get("Rig", obj).pose.bones["b2"].name = 'new "name"'
        obj.animation_data_create().nla_tracks.new().name = "Mine"
        if obj.type == "MESH":
            obj.shape_key_add(name="Basis") if obj.data.shape_keys is None else None
            obj.shape_key_add(name="Smile", from_mix=False).value = 0.25

    bpy.ops.wm.save_as_mainfile(filepath=(path := f"{bpy.app.tempdir}/unbaked.blend"), copy=True)
    name = obj.name
    bpy.ops.physbake.bake()
    edit()
    if obj.type == "MESH" and len(obj.data.shape_keys.key_blocks) > 3:
        obj.data.shape_keys.key_blocks[3].name = "Also renamed"
    bpy.ops.physbake.clear()
    cleared = snapshot()

    bpy.ops.wm.open_mainfile(filepath=path)
    obj = bpy.data.objects[name]
    edit()
    assert cleared == snapshot()


def test_a_duplicate_keeps_its_bake_when_the_original_is_cleared(obj):
    plain, baked = check_bake(obj)
    props.select_only(obj)
    bpy.ops.object.duplicate()
    copy = bpy.context.object
    props.select_only(obj)
    bpy.ops.physbake.clear(selected=True)
    assert np.array_equal(motion(obj), plain) and np.array_equal(motion(copy), baked)
    bpy.ops.physbake.clear()
    assert np.array_equal(motion(copy), plain)
    assert not [action for action in bpy.data.actions if "physbake" in action.name]


def test_cancelling_at_any_step_leaves_the_previous_bake(obj):
    bpy.ops.physbake.bake()
    before, baked = snapshot(), motion(obj)
    scene = bpy.context.scene
    steps = sum(1 for _ in BakeJob(scene, list(scene.objects)))
    scene.physbake.time_scale = 0.5
    for stop in range(1, steps, max(steps // 12, 2)):
        job = BakeJob(scene, list(scene.objects))
        assert len(list(zip(range(stop), job, strict=False))) == stop
        job.cancel()
        assert snapshot() == before
    assert np.array_equal(motion(obj), baked)


def test_a_failed_bake_leaves_the_previous_one(obj):
    bpy.ops.physbake.bake()
    carrier = props.linked("Carrier", None)
    bpy.data.objects["Rig"].parent = carrier
    props.key(carrier, "scale", {10: (1, 1, 1), 20: (1, 0, 1)})
    before = snapshot()
    with pytest.raises(RuntimeError, match="zero on frame 20"):
        bpy.ops.physbake.bake()
    assert snapshot() == before


def test_mute_shows_the_object_without_its_bake(obj):
    plain, baked = check_bake(obj)
    obj.physbake.mute = True
    assert np.array_equal(motion(obj), plain)
    obj.physbake.mute = False
    assert np.array_equal(motion(obj), baked)
    obj.physbake.mute = True
    bpy.ops.physbake.bake()
    assert not obj.physbake.mute and np.array_equal(motion(obj), baked)


def test_what_never_moves_gets_no_keys(case):
    case.build()
    bpy.context.scene.use_gravity = False
    before = snapshot()
    assert bpy.ops.physbake.bake() == {"FINISHED"}
    assert snapshot() == before


# 3. What was simulated is what is seen.


@pytest.mark.parametrize("scale", [(100, 100, 100), (-1, 1, 1), (1, 2.5, 0.5)])
def test_what_was_simulated_is_seen_under_any_parent(obj, scale):
    carrier = props.linked("Carrier", None)
    carrier.scale = scale
    props.key(carrier, "rotation_euler", {1: (0, 0, 0), 24: (1, 2, 0.5)})
    rig = bpy.data.objects["Rig"]
    rig.parent, rig.rotation_euler = carrier, (0.4, 0.2, 0.7)
    check_bake(obj)


# 4. Settings are physical.


def swing_of(build, tip, fps=24, scale=1.0, unit=1.0, time_scale=1.0, quality="NORMAL"):
    """The tip's departure from its animation after a shove, in metres, for 3 seconds."""
    reset()
    scene, obj = bpy.context.scene, build(frequency=2.0, damping=0.1)
    rig = bpy.data.objects["Rig"]
    for each in {rig, obj}:
        if each.type == "CURVES":
            points = arrays.positions_of(each.data).ravel() / (scale * unit)
            each.data.attributes["position"].data.foreach_set("vector", points)
        else:
            each.data.transform(Matrix.Scale(1.0 / (scale * unit), 4))
    rig.scale = (scale,) * 3
    scene.unit_settings.scale_length, scene.render.fps = unit, fps
    if scene.gravity.y:
        scene.gravity.y /= unit
    scene.physbake.time_scale, scene.physbake.quality = time_scale, quality
    rate = round(fps / time_scale)
    frames = range(1, 3 * rate + 2)
    scene.frame_end = frames[-1]
    places = shove(np.arange(rate) / rate) * 0.1 / unit
    props.key(rig, "location", {f: (x, 0, 0) for f, x in enumerate(places, start=1)})
    plain = motion(obj, frames)
    bpy.ops.physbake.bake()
    return (motion(obj, frames) - plain)[:, *tip] * unit


def test_it_rings_as_set(case):
    frequency, damping = ringing(swing_of(case.build, case.tip)[24:, 0], 24)
    assert frequency == pytest.approx(2.0, rel=case.tuning) and damping == pytest.approx(
        0.1, rel=case.fading
    )


@pytest.mark.parametrize(
    "change",
    [
        {"fps": 30},
        {"fps": 60},
        {"scale": 0.01},
        {"scale": 100.0},
        {"unit": 0.01},
        {"time_scale": 0.5},
        {"quality": "DRAFT"},
        {"quality": "FINAL"},
    ],
    ids=str,
)
def test_the_motion_is_the_same_at_any_rate_scale_and_quality(case, change):
    reference, other = swing_of(case.build, case.tip), swing_of(case.build, case.tip, **change)
    difference = other[:: len(other) // 18] - reference[::4]
    assert abs(difference).max() < 0.03 * abs(reference).max()


def test_the_motion_is_the_same_at_any_resolution(case):
    coarse, fine = swing_of(case.build, case.tip), swing_of(case.subdivided, case.tip)
    assert abs(fine - coarse).max() < 0.03 * abs(coarse).max()


# 5. The same input gives the same baked values.


def test_the_command_line_on_one_thread_gives_the_same_bits(obj, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), copy=True)
    bpy.ops.physbake.bake()
    here = snapshot()
    command = [sys.executable, "-m", "physbake", "bake", "shot.blend", "-o", "out", "--threads=1"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out" / "shot.blend"))
    assert snapshot() == here


# 6 and 7. Defaults work, on real assets.


@pytest.mark.parametrize("path", characters(), ids=lambda path: path.name)
def test_defaults_work_on_a_real_character(case, path, tmp_path):
    importer = bpy.ops.import_anim.bvh if path.suffix == ".bvh" else bpy.ops.import_scene.gltf
    importer(filepath=str(path))
    objects = case.add_to_asset()
    if not objects:
        pytest.skip("it has nothing that takes this kind")
    # The capture's first frame is a calibration pose.
    frames = range(2, 25) if path.suffix == ".bvh" else FRAMES
    bpy.context.scene.frame_start = frames[0]

    def seen(objects=objects):
        return np.concatenate([tails_or_vertices(obj, frames) for obj in objects], axis=1)

    plain, reach, before = seen(), case.reach(objects, seen), snapshot()
    bpy.ops.physbake.bake()
    baked, size = seen(), size_of(plain[0])
    distances = np.linalg.norm(baked - plain, axis=2)
    assert distances.max() > 0.0 and (distances < reach).all()
    names = [(obj.physbake.result or obj).name for obj in objects]
    assert abs(without_the_add_on(tmp_path, names, frames) - baked).max() < 1e-6 * size
    bpy.ops.physbake.clear()
    assert snapshot() == before
