"""Jiggle bones, skin and smoke, which feel other bodies and push nothing back."""

import bpy
import numpy as np
import pytest
from mathutils.bvhtree import BVHTree

from physbake.addon.bake import pipeline
from physbake.addon.blender import arrays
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


@pytest.mark.parametrize(("layer", "thickness"), [("COLLIDE", 1e-4), ("DYNAMICS", 0.003)])
def test_skin_stays_the_thickness_of_a_cloth_under_it_between_the_vertices_too(layer, thickness):
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=0.3, location=(0.0, 0.0, 0.7))
    props.add_layer(ball := bpy.context.object, layer)
    cloth = sheet((0.013, 0.02, 1.06), 0.6, 8, drag=0.0, pin_group="Corners", thickness=thickness)
    props.paint(cloth, "Corners", abs(arrays.positions_of(cloth.data)[:, :2]).min(axis=1) > 0.29)
    bpy.context.scene.frame_end = 5
    assert not bake()
    skin = BVHTree.FromPolygons(last(ball).tolist(), arrays.triangles_of(ball.data).tolist())
    corners = last(cloth)[arrays.triangles_of(cloth.data)]
    on_edges = np.linspace(corners, np.roll(corners, 1, axis=1), 9).reshape(-1, 3)
    hits = ((point, skin.ray_cast((*point[:2], 2.0), (0.0, 0.0, -1.0))[0]) for point in on_edges)
    gap = min(point[2] - hit.z for point, hit in hits if hit)
    assert last(ball)[:, 2].max() < 0.98 and gap == pytest.approx(thickness, abs=2e-4) and gap > 0.0


def pool():
    """Still, weightless water, up to a height of 0.4 m."""
    bpy.context.scene.use_gravity = False
    return block("LIQUID", (0.0, 0.0, 0.0), 0.8, spacing=0.08)


def test_water_does_not_push_jiggle_bones_out_but_drags_them():
    def lag(is_wet, travel):
        reset()
        bpy.context.scene.frame_end = 12
        rig = props.bone_chain("Twig", [(x, 0.0, 0.0) for x in (-0.3, -0.1, 0.1, 0.3)])
        props.mark_bones(rig, ["b1", "b2"])
        props.key(rig, "location", {1: (0, 0, -0.2), 13: (0, 0, travel - 0.2)}, "LINEAR")
        if is_wet:
            pool()
        bake()
        return head_of(rig, "b1", 9)[2] - head_of(rig, "b2", 9)[2]

    assert abs(lag(True, 0.0)) < 1e-3 and abs(lag(False, 0.5)) < 1e-3
    assert 0.005 < lag(True, 0.5) < 0.15


@pytest.mark.parametrize("layer", ["COLLIDE", "DYNAMICS"])
def test_water_dents_skin_only_as_that_moves_through_it(layer):
    def dents(travel):
        reset()
        bpy.context.scene.frame_end = 6
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.2, location=(0, 0.0, 0.5))
        props.add_layer(ball := bpy.context.object, layer)
        props.key(ball, "location", {1: (0, 0, 0.55), 7: (0, 0, 0.55 - travel)}, "LINEAR")
        pool()
        before = last(ball)
        bake()
        return (last(ball) - before)[before[:, 2].argmin(), 2]

    still, slow, fast = map(dents, (0.0, 0.2, 0.4))
    assert abs(still) < 1e-4 and slow > 5e-4 and fast / slow == pytest.approx(4.0, rel=0.25)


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
