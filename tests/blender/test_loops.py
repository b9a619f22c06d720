import bpy
import numpy as np
import pytest

from physbake.addon.demo import props, wardrobe
from physbake.tests.scenes.blender import bake, motion, snapshot, tail, tube
from physbake.tests.scenes.characters import (
    FOX,
    MANNEQUINY,
    character,
    runner,
    scene_frames,
    seam_of,
    watch,
)
from physbake.tests.scenes.promise_cases import CASES
from physbake.tests.theory import size_of

FRAMES = range(1, 18)


def wag(obj, speed=0.0, period=16, turn=0.0):
    """Round a small ellipse."""
    bpy.context.scene.frame_end, bpy.context.scene.physbake.loop = FRAMES[-1], True
    phases = {frame: 2.0 * np.pi * (frame - 1) / period for frame in FRAMES}
    places = {
        f: (0.05 * np.sin(a) + speed * (f - 1) / 24, 0, 0.03 * np.cos(a)) for f, a in phases.items()
    }
    props.key(obj, "location", places, "LINEAR")


def check_seam(seen):
    gap, jolt = seam_of(seen.reshape(len(seen), -1, 3))
    assert gap < 1e-4 * size_of(seen[0].reshape(-1, 3)) and jolt <= 1.0


@pytest.mark.parametrize("kind", CASES)
@pytest.mark.parametrize("speed", [0.0, 1.5])
def test_every_kind_loops_in_place_and_with_root_motion(kind, speed):
    obj = CASES[kind].build(frequency=2.0, damping=0.2)
    wag(bpy.data.objects["Rig"], speed)
    plain, before = motion(obj, FRAMES), snapshot()
    assert "loop" not in bake()
    looped = motion(obj, FRAMES)
    effect = looped - plain
    assert abs(effect[0]).max() > 0.003 and abs(effect[-1] - effect[0]).max() < 1e-4
    steps = np.diff(looped, axis=0)
    assert abs(steps[0] - steps[-1]).max() <= 1.02 * abs(np.diff(steps, axis=0)).max()
    bpy.ops.physbake.clear()
    assert snapshot() == before


def test_a_loop_is_the_steady_state_of_a_long_bake():
    rig = tail(moving=False, frequency=1.2, damping=0.15)
    wag(rig)
    props.play_in_a_loop(rig, rig.animation_data.action)
    bpy.ops.physbake.bake()
    looped = motion(rig, FRAMES)
    bpy.context.scene.frame_end, bpy.context.scene.physbake.loop = 340, False
    bpy.ops.physbake.bake()
    assert looped == pytest.approx(motion(rig, range(321, 338)), abs=2e-4)


def test_root_motion_may_turn():
    body = tube(rig := tail(moving=False))
    rig.parent, rig.location.x = (table := props.linked("Table", None)), 1.0
    props.key(table, "rotation_euler", {1: (0, 0, 0), 17: (0, 0, 1.0)}, "LINEAR")
    bpy.context.scene.frame_end, bpy.context.scene.physbake.loop = 17, True
    plain = motion(body, [1])
    assert "loop" not in bake()
    first, last = motion(body, [1, 17])
    turn = np.array([[np.cos(1), np.sin(1), 0], [-np.sin(1), np.cos(1), 0], [0, 0, 1]])
    assert last == pytest.approx(first @ turn, abs=1e-5) and abs(first - plain).max() > 1e-3


@pytest.mark.parametrize("is_fox", [True, False], ids=["fox", "mannequiny"])
def test_a_real_run_loops_with_bones_skin_and_a_cape(is_fox):
    _, body, cape = runner(is_fox)
    scene = bpy.context.scene
    scene.physbake.loop, scene.physbake.travel = True, (0.0, -3.0, 0.0)
    assert "does not loop" not in bake()
    for obj in (body, cape):
        check_seam(watch([obj]))


@pytest.mark.parametrize(
    ("path", "gait", "first", "last", "repeats", "advice"),
    [
        (FOX, "Run", 0, 28, True, ""),
        (FOX, "Run", 0, 27, False, "27.8 frames is played in 27"),
        (FOX, "Run", 1, 28, False, "end on frame 29"),
        (FOX, "Run", 0, 56, True, ""),
        (MANNEQUINY, "run", 1, 16, False, ""),
        (MANNEQUINY, "run", 0, 14, False, "15.0 frames is played in 14"),
    ],
)
def test_a_cycle_is_fitted_to_the_range(path, gait, first, last, repeats, advice):
    rig, body = character(path, gait)
    if repeats:
        props.play_in_a_loop(rig, rig.animation_data.action)
    props.add_layer(body, "JIGGLE", strength=0.1)
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.physbake.loop = first, last, True
    before, said = snapshot(), bake()
    assert advice in said if advice else not said
    seen = motion(body, scene_frames())
    check_seam(seen)
    strides = np.linalg.norm(np.diff(seen, axis=0), axis=2).mean(axis=1)
    assert min(strides[0], strides[-1]) > 0.2 * np.median(strides)  # It never stalls.
    props.select_only(body)
    bpy.ops.physbake.clear(selected=True)
    assert snapshot() == before


def test_input_that_does_not_loop_is_named_and_baked_as_it_is():
    body = tube(rig := tail(moving=False))
    poses = {1: (1, 0, 0, 0), 24: (0.8, 0.6, 0, 0)}
    props.key(rig.pose.bones["b1"], "rotation_quaternion", poses)
    bpy.ops.physbake.bake()
    once = motion(body)
    bpy.context.scene.physbake.loop = True
    said = bake()
    assert '"Body"' in said and "does not loop" in said
    assert np.array_equal(motion(body), once)


def test_a_late_release_does_not_loop():
    props.add_rigid_body(props.block("Box", (1, 1, 1), (0, 0, 0)), release_frame=5)
    bpy.context.scene.physbake.loop = True
    assert "Release Frame" in bake()


def test_what_falls_for_ever_is_reported():
    props.add_rigid_body(props.block("Box", (1, 1, 1), (0, 0, 0)))
    bpy.context.scene.physbake.loop = True
    assert "never came to repeat" in bake()


@pytest.mark.parametrize("output", ["TUBE", "BONES"])
def test_a_rope_and_its_load_come_back_untwisted(output):
    hook, load = props.linked("Hook", None), props.block("Load", (0.1, 0.1, 0.1), (0, 0, -1))
    rope = props.curve_through("Rope", [(0, 0, 0), (0, 0, -1)])
    props.add_rope(
        rope,
        start_target=hook,
        end_target=load,
        pin_end=False,
        end_mass=1.0,
        damping=0.3,
        output=output,
    )
    angles = {frame: 2.0 * np.pi * (frame - 1) / 32 for frame in range(1, 34)}
    props.key(
        hook,
        "location",
        {f: (0.2 * np.sin(a), 0.2 * np.cos(a) - 0.2, 0) for f, a in angles.items()},
    )
    bpy.context.scene.frame_end, bpy.context.scene.physbake.loop = 33, True
    assert "loop" not in bake()
    for obj in (rope, load):
        first, last = motion(obj, [1, 33])
        assert last == pytest.approx(first, abs=1e-5)


@pytest.mark.parametrize("kind", ["CLOTH", "ROPE", "HAIR"])
def test_travel_does_what_moving_would(kind):
    line = np.linspace((0, 0, 0), (0, 0, -0.5), 9)
    if kind == "CLOTH":
        obj = wardrobe.sheet("Strip", line[:, None] + np.outer([0, 0.06, 0.12], (0, 1, 0)))
        props.paint(obj, "Pins", np.arange(27) < 3)
        props.add_cloth(obj, pin_group="Pins", damping=0.0)
    elif kind == "ROPE":
        obj = props.add_rope(
            props.edges_through("Line", line), pin_end=False, drag=20.0, start_at_rest=False
        )
    else:
        obj = props.add_hair(wardrobe.groom("Hair", line[None], None))
    scene = bpy.context.scene
    scene.frame_end, scene.physbake.travel = 12, (2.0, 0.0, 0.0)
    bpy.ops.physbake.bake()
    in_place = motion(obj, [12])[0]
    scene.physbake.travel = (0.0, 0.0, 0.0)
    props.key(obj, "location", {1: (0, 0, 0), 13: (1.0, 0, 0)}, "LINEAR")
    bpy.ops.physbake.bake()
    assert in_place[-1, 0] < -0.02
    assert in_place == pytest.approx(motion(obj, [12])[0] - (11 / 12, 0, 0), abs=0.02)


@pytest.mark.parametrize("is_near", [False, True])
def test_only_what_comes_near_a_liquid_plays_once(is_near):
    hook, rig = props.linked("Hook", None), tail(moving=False)
    bob = props.add_rigid_body(props.block("Bob", (0.1, 0.1, 0.1), (0, 0, -0.2)))
    props.join(hook, bob, (0.0, 0.0, 0.0))
    rig.parent, rig.location.y = hook, 5.0
    wag(hook)
    bake()
    alone = [motion(obj, FRAMES) for obj in (bob, rig)]
    water = props.block("Water", (0.2, 0.2, 0.2), (0.0 if is_near else 3.0, 0.0, 0.1))
    props.add_kind(water, "LIQUID")
    water.physbake.liquid.spacing = 0.05
    said = bake()
    assert '"Water": on frame 17 it plays once' in said and '"Rig"' not in said
    assert ('"Bob": on frame 17 it comes near "Water"' in said) == is_near
    assert np.array_equal(motion(bob, FRAMES), alone[0]) != is_near
    assert np.array_equal(motion(rig, FRAMES), alone[1])
