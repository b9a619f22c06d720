"""Baking from a frame, start states, and the fixes that stay on top of a bake."""

import shutil

import bpy
import numpy as np
import pytest

from physbake.addon.bake.inputs import Inputs
from physbake.addon.blender import compat
from physbake.addon.demo import props, wardrobe
from physbake.core.world import history, history_files
from physbake.core.world.simulation import StageSolvers
from physbake.tests.scenes.blender import bake, bake_and_watch, motion, tail
from physbake.tests.scenes.keyable import LAST_FRAME, SHOTS, floor

FRAMES = range(1, LAST_FRAME + 1)


@pytest.fixture(autouse=True)
def steps(monkeypatch, tmp_path):
    """The frame at the end of each step that is solved. There is a snapshot on every frame."""
    taken, step = [], StageSolvers.step
    monkeypatch.setenv("PHYSBAKE_HISTORY_DIR", str(tmp_path / "history"))
    monkeypatch.setattr(history, "_FIRST_SNAPSHOT", -1.0)
    monkeypatch.setattr(history, "_SNAPSHOT_SHARE", 1e9)
    monkeypatch.setattr(
        StageSolvers, "step", lambda s, span: (taken.append(span.frame + 2), step(s, span))
    )
    return taken


def built(name):
    groups = SHOTS[name].build()
    bpy.context.scene.frame_end = LAST_FRAME
    return groups[0] if isinstance(groups, list) else groups


def baked(**options):
    tracks = zip(*bake_and_watch(**options).values(), strict=True)
    return [b"".join(np.asarray(e).tobytes() for t in frame for e in t) for frame in tracks]


@pytest.mark.parametrize("name", SHOTS)
def test_a_bake_from_a_frame_has_the_bits_of_the_whole_bake(name, steps):
    group = built(name)
    setting, value = next(iter(SHOTS[name].values.items()))
    if not getattr(group.id_data, "pose", None):
        props.key(group, setting, {1: np.array(getattr(group, setting)).tolist(), 4: value})
    whole = baked()
    steps.clear()
    assert baked(from_frame=8) == whole
    assert min(steps) == 8


@pytest.mark.parametrize("has_snapshots", [True, False])
@pytest.mark.parametrize("name", ["flag", "jelly", "ball", "rope", "liquid", "Dynamics layer"])
def test_a_new_value_acts_from_that_frame_as_a_key_would(name, has_snapshots, monkeypatch):
    monkeypatch.setattr(history, "_FIRST_SNAPSHOT", -1.0 if has_snapshots else 1e9)
    group = built(name)
    before = baked()
    group.wind = 0.0
    spliced = baked(from_frame=8)
    assert spliced[:7] == before[:7] and spliced[-1] != before[-1]
    assert baked(from_frame=5)[:4] == before[:4]
    group.wind = 1.0
    props.key(group, "wind", {1: 1.0, 7 + ("layer" in name): 0.0}, "CONSTANT")
    assert baked() == spliced


def test_it_goes_on_in_a_reopened_file_with_a_moved_collider_and_a_longer_range(tmp_path, steps):
    cloth = built("flag").id_data
    cloth.physbake.cloth.wind = 0.0
    bpy.ops.physbake.bake()
    before = motion(cloth, FRAMES)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.data.objects["Floor"].location.z -= 1.0
    bpy.context.scene.frame_end = 30
    steps.clear()
    bpy.ops.physbake.bake(from_frame=LAST_FRAME + 1)
    after = motion(bpy.data.objects["Cloth"], range(1, 31))
    assert np.array_equal(after[:LAST_FRAME], before) and min(steps) >= LAST_FRAME
    assert after[-1, :, 2].min() < -0.1


def other_release(monkeypatch):
    monkeypatch.setattr(history, "source_digest", lambda: "another")


def damaged(monkeypatch):
    for path in history_files.folder().glob("*.zip"):
        if "-" not in path.stem:
            path.write_bytes(path.read_bytes()[:-30])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: shutil.rmtree(history_files.folder()), "not on this machine"),
        (other_release, "another release"),
        (damaged, "damaged"),
        (lambda _: setattr(bpy.data.objects["Cloth"].physbake.cloth, "layer", 2), "has changed"),
    ],
)
def test_without_its_state_it_says_so_and_solves_from_the_start(spoil, cause, monkeypatch, capfd):
    built("flag")
    whole = baked()
    spoil(monkeypatch)
    assert baked(from_frame=8) == whole
    assert cause in "".join(capfd.readouterr())


def test_update_and_the_preview_solve_only_from_a_change_on(steps):
    group, scene = built("flag"), bpy.context.scene
    bpy.ops.physbake.bake()
    props.key(group, "pin", {1: 1.0, 9: 0.0}, "CONSTANT")
    steps.clear()
    updated = baked(outdated=True)
    assert 6 <= min(steps) <= 10 and updated == baked()

    scene.physbake.preview = True
    scene.frame_set(LAST_FRAME)
    props.key(group, "pin", {11: 1.0}, "CONSTANT")
    steps.clear()
    scene.frame_set(LAST_FRAME)
    previewed = motion(group.id_data, [LAST_FRAME])
    assert min(steps) >= 8
    scene.physbake.preview = False
    bpy.ops.physbake.bake()
    assert previewed == pytest.approx(motion(group.id_data, [LAST_FRAME]), abs=1e-5)


def draped():
    props.add_kind(props.block("Table", (0.4, 0.4, 0.4), (0, 0, 0.2)), "COLLIDER")
    line = np.linspace(-0.4, 0.4, 13)
    return props.add_cloth(wardrobe.sheet("Cloth", wardrobe.lattice(line, line, 0.45)))


def tilted(add, **settings):
    body = props.block("Body", (0.3, 0.3, 0.3), (0, 0, 0.4))
    body.rotation_euler = (0.3, 0.2, 0.0)
    return add(body, **settings)


def sagging():
    body = props.block("Body", (1.0, 0.2, 0.2), (0, 0, 1.0))
    props.paint(body, "Pins", [vertex.co.x < 0.0 for vertex in body.data.vertices])
    return props.add_soft_body(
        body, pin_group="Pins", damping=1.0, young_modulus=2e6, tet_count=800
    )


def fallen_rope():
    rope = props.edges_through("Rope", np.linspace((0, 0, 0.3), (1, 0, 0.4), 17))
    return props.add_rope(rope, pin_end=False, start_at_rest=False)


def blown_hair():
    strands = np.linspace((0, 0, 1.0), (0, 0, 0.7), 8) + np.arange(3)[:, None, None] * (0, 0.1, 0)
    bpy.ops.object.effector_add(type="WIND", rotation=(0.0, 1.57, 0.0))
    bpy.context.object.field.strength = 6.0
    return props.add_hair(wardrobe.groom("Hair", strands, None), damping=1.0)


def fallen_doll():
    rig = tail(jiggle=slice(0), moving=False)
    rig.location.z, rig.rotation_euler.x = 0.3, 0.3
    return props.add_ragdoll(rig)


SETTLING = {
    "cloth": draped,
    "rigid": lambda: tilted(props.add_rigid_body),
    "soft": lambda: tilted(props.add_soft_body, tet_count=500, damping=0.5),
    "pinned soft": sagging,
    "rope": fallen_rope,
    "hair": blown_hair,
    "ragdoll": fallen_doll,
}


@pytest.mark.parametrize("build", SETTLING.values(), ids=SETTLING)
def test_what_has_settled_starts_so_and_stays(build):
    floor()
    body, scene = build(), bpy.context.scene
    scene.frame_end = 72
    bpy.ops.physbake.bake()
    modelled, settled = motion(body, [1, 72])
    scene.frame_set(72)
    props.select_only(body.physbake.result or body)
    assert bpy.ops.physbake.set_start_state() == {"FINISHED"}
    scene.frame_end = 12
    bpy.ops.physbake.bake()
    errors = abs(motion(body, FRAMES) - settled).reshape(12, -1).max(axis=1)
    fall = abs(settled - modelled).max()
    assert fall > 0.03 and errors[0] < 0.02 * fall and errors.max() < 0.1 * fall

    bpy.ops.physbake.clear_start_state()
    bpy.ops.physbake.bake()
    assert motion(body, [1])[0] == pytest.approx(modelled, abs=1e-5)


def test_a_start_state_keeps_the_rest_shape():
    body, scene = sagging(), bpy.context.scene
    scene.frame_end = 24
    bpy.ops.physbake.bake()
    straight = motion(body, [1])
    scene.frame_set(24)
    bpy.ops.physbake.set_start_state()
    scene.use_gravity = False
    bpy.ops.physbake.bake()
    assert abs(motion(body, [1]) - straight).max() > 0.03
    assert motion(body, [24]) == pytest.approx(straight, abs=0.003)


def test_a_pile_of_sand_starts_as_it_has_fallen():
    floor()
    sand = props.add_fluid(props.block("Sand", (0.3,) * 3, (0, 0, 0.3)), "GRAINS", spacing=0.05)
    bpy.context.scene.frame_end = 24
    (tracks,) = bake_and_watch().values()
    bpy.context.scene.frame_set(24)
    props.select_only(sand.physbake.result)
    bpy.ops.physbake.set_start_state()
    (again,) = bake_and_watch().values()
    assert again[0].points == pytest.approx(tracks[-1].points)
    assert again[-1].points[:, 2].mean() == pytest.approx(tracks[-1].points[:, 2].mean(), rel=0.15)


@pytest.mark.parametrize("refine", ["NEVER", "ALWAYS"])
def test_a_shape_key_over_a_bake_stays_on_top_of_the_next(refine):
    group = built("flag")
    cloth, group.refine, group.resolution = group.id_data, refine, 8
    bpy.ops.physbake.bake()
    plain, sums, shown = (
        motion(cloth, FRAMES),
        Inputs(bpy.context.scene).sums,
        cloth.physbake.result or cloth,
    )
    fix = shown.shape_key_add(name="Fix", from_mix=False)
    fix.data[40].co.z += 0.2
    props.key(fix, "value", {4: 0.0, 8: 1.0})
    effect = motion(cloth, FRAMES) - plain
    assert effect.max() == pytest.approx(0.2) and Inputs(bpy.context.scene).sums == sums
    for _ in range(2):
        bpy.ops.physbake.bake()
        assert motion(cloth, FRAMES) - plain == pytest.approx(effect, abs=1e-6)


@pytest.mark.parametrize("is_strip", [False, True])
@pytest.mark.parametrize("name", ["ball", "jiggle rig"])
def test_keys_over_a_bake_stay_on_top_of_the_next(name, is_strip):
    obj = built(name).id_data
    bpy.ops.physbake.bake()
    plain, sums = motion(obj, FRAMES), Inputs(bpy.context.scene).sums
    props.select_only(obj)
    bpy.ops.physbake.add_fix()
    animation = obj.animation_data
    path = 'pose.bones["b2"].scale' if obj.pose else "location"
    curve = compat.only_curves(animation.action).new(path, index=1)
    for frame, value in ((4, 0.0), (8, 0.3)):
        curve.keyframe_points.insert(frame, value + bool(obj.pose))
    if is_strip:
        strip = animation.nla_tracks.new().strips.new("Fix", 4, animation.action)
        strip.blend_type, animation.action, animation.action_blend_type = "COMBINE", None, "REPLACE"
    fixed = motion(obj, FRAMES)
    assert abs(fixed - plain).max() > 0.05 and Inputs(bpy.context.scene).sums == sums
    for step in ("bake", "clear", "bake"):
        getattr(bpy.ops.physbake, step)()
        assert step == "clear" or motion(obj, FRAMES) == pytest.approx(fixed, abs=1e-6)
    assert bool(obj.animation_data.action) != is_strip


def falling_box():
    bpy.context.scene.frame_end = LAST_FRAME
    props.select_only(box := props.add_rigid_body(props.block("Box", (0.2,) * 3, (0, 0, 10))))
    return box


def test_update_notices_an_edit_to_a_fields_texture():
    falling_box()
    bpy.ops.object.effector_add(type="TEXTURE")
    bpy.context.object.field.texture = texture = bpy.data.textures.new("Noise", "CLOUDS")
    texture.cloud_type = "COLOR"
    before = baked()
    texture.noise_scale = 3.0
    assert before != baked(outdated=True) == baked()


@pytest.mark.parametrize("preroll", [0.0, 0.1])
def test_fields_can_come_and_go_from_a_frame_on(preroll):
    box, bpy.context.scene.physbake.preroll = falling_box(), preroll
    calm = baked()
    bpy.ops.object.effector_add(type="WIND", rotation=(0.0, 1.5, 0.0))
    wind, windy = bpy.context.object, baked(from_frame=4)
    assert windy[:3] == calm[:3] and windy[3] != calm[3]
    bpy.data.objects.remove(wind)
    assert baked(from_frame=8)[:7] == windy[:7]
    speeds = np.diff(motion(box, range(8, 13))[:, 0, 0])
    assert speeds == pytest.approx(speeds[0], rel=1e-3) and speeds[0] > 1e-3


@pytest.mark.parametrize("path", ["physbake.samples", "frame_start"])
def test_frames_are_not_kept_under_other_numbers(path):
    falling_box()
    baked()
    holder, _, name = path.rpartition(".")
    setattr(bpy.context.scene.physbake if holder else bpy.context.scene, name, 2)
    assert baked(from_frame=8) == baked()


def test_a_start_state_is_never_another_than_is_shown():
    falling_box()
    bpy.ops.physbake.bake()
    bpy.context.scene.frame_set(10)
    bpy.ops.physbake.set_start_state()
    with pytest.raises(RuntimeError, match="out of date"):
        bpy.ops.physbake.set_start_state()


def test_pins_that_have_let_go_do_not_carry_a_start_state_back():
    group = built("flag")
    group.pin = group.wind = 0.0
    bpy.ops.physbake.bake()
    lying = motion(group.id_data, [LAST_FRAME])
    props.select_only(group.id_data)
    bpy.context.scene.frame_set(LAST_FRAME)
    bpy.ops.physbake.set_start_state()
    bpy.ops.physbake.bake()
    assert motion(group.id_data, [1]) == pytest.approx(lying, abs=1e-3)


@pytest.mark.parametrize("stored", [1, {"kind": "RIGID"}, {"kind": "RIGID", "values": "x"}])
def test_a_damaged_start_state_is_ignored_with_a_warning(stored):
    falling_box()["physbake_start"] = stored
    assert "start state is ignored" in bake()


def test_a_fix_is_one_only_on_its_own_object_and_stays_muted():
    box, other = falling_box(), props.add_rigid_body(props.block("Other", (0.2,) * 3, (3, 0, 9)))
    props.key(other, "location", {1: (3, 0, 9), 2: (3.1, 0, 9)})
    bake()
    plain, action = motion(other, FRAMES), other.animation_data.nla_tracks[0].strips[0].action
    track, fall = box.animation_data.nla_tracks.new(), motion(box, FRAMES)
    track.name, track.strips.new("Fix", 1, action).blend_type = "Mine", "ADD"
    assert not bake() and not bake()
    box.animation_data.nla_tracks["Mine"].mute = True
    bake()
    assert np.array_equal(motion(other, FRAMES), plain)
    assert motion(box, FRAMES) == pytest.approx(fall, abs=1e-6)


def test_clear_keeps_a_fix_on_a_generated_mesh_and_another_output_says_that_it_is_lost():
    group = built("flag")
    cloth, group.refine, group.resolution = group.id_data, "ALWAYS", 8
    bake()
    plain = motion(cloth, FRAMES)
    props.select_only(cloth.physbake.result)
    bpy.ops.physbake.add_fix()
    cloth.physbake.result.active_shape_key.data[5].co.z += 0.2
    bpy.ops.physbake.clear()
    bake()
    assert abs(motion(cloth, FRAMES) - plain).max() == pytest.approx(0.2, abs=1e-5)

    group.refine = "NEVER"
    bake()
    props.select_only(cloth)
    bpy.ops.physbake.add_fix()
    group.tear_stretch = 0.5
    assert "does not show" in bake()
