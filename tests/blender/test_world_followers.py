"""Jiggle bones, skin and smoke, which feel other bodies and push nothing back."""

import bpy
import numpy as np
import pytest

from physbake.addon.bake import pipeline
from physbake.addon.demo import props
from physbake.tests.scenes.blender import bake, motion, reset, sway
from physbake.tests.scenes.world import (
    block,
    falling,
    head_of,
    last,
    lying_man,
    rope,
    sheet,
    twig,
)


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
