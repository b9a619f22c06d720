"""Skirts and capes of bones on the mannequin, judged on the meshes that Blender shows."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from physbake.addon.bake.inputs import Inputs
from physbake.addon.demo import props
from physbake.addon.demo.fox import FOX
from physbake.tests.scenes.characters import character, seam_of, watch
from physbake.tests.scenes.skirts import CAPE, SKIRT, dressed, wear_of

STRIDE = 16  # In frames: a little more than one cycle of the run.


@pytest.mark.parametrize(
    ("cut", "joined", "is_collider"),
    [
        (SKIRT, False, False),
        (SKIRT, True, True),
        (replace(SKIRT, is_sideways=True, bones=3, radii=(0.17, 0.27)), True, False),
        (replace(SKIRT, chains=8, bones=6, length=0.85, radii=(0.17, 0.42)), False, True),
        (replace(SKIRT, top=0.95, radii=(0.19, 0.3)), False, False),
        (CAPE, False, False),
    ],
)
def test_no_leg_passes_through_on_a_run_and_the_hem_holds(cut, joined, is_collider):
    scene = dressed(cut, frames=STRIDE, joined=joined)
    if is_collider:
        props.add_kind(scene.body, "COLLIDER")
    bpy.ops.physbake.bake()
    wear = wear_of(scene)
    assert not wear.legs.any()
    assert wear.hem.max() < 0.2


def test_without_its_own_body_the_legs_pass_through():
    scene = dressed(frames=3)
    scene.rig.physbake.jiggle.body_collision = False
    bpy.ops.physbake.bake()
    assert wear_of(scene).legs.all()


def test_a_bake_does_not_depend_on_the_current_frame():
    scene, motions = dressed(frames=4), []
    props.key(scene.rig.parent, "location", {1: (0, 0, 0), 9: (0.3, -1.7, 0)})
    for frame in 1, 7:
        bpy.context.scene.frame_set(frame)
        bpy.ops.physbake.bake()
        motions.append(watch([scene.garment]))
    assert np.array_equal(*motions)


def test_an_edit_of_the_body_makes_the_bake_out_of_date():
    scene = dressed(frames=2)
    then = Inputs(bpy.context.scene).sums
    scene.body.data.vertices[0].co.x += 0.1
    assert scene.rig.name in Inputs(bpy.context.scene).outdated(then, {scene.rig.name})


def test_a_tail_that_grows_out_of_the_hips_is_not_pushed():
    motions = []
    for is_on in False, True:
        rig, body = character(FOX, "Survey")
        bpy.context.scene.frame_end = 24
        props.mark_bones(rig, [bone.name for bone in rig.pose.bones if "Tail" in bone.name])
        rig.physbake.jiggle.body_collision = is_on
        bpy.ops.physbake.bake()
        motions.append(watch([body]))
    assert abs(motions[1] - motions[0]).max() < 1e-3


def test_a_skirt_loops_with_root_motion():
    scene = dressed(frames=15)
    props.key(scene.rig.parent, "location", {1: (0, 0, 0), 15: (0, -2, 0)}, "LINEAR")
    bpy.context.scene.physbake.loop = True
    bpy.ops.physbake.bake()
    assert seam_of(watch([scene.garment]))[0] < 1e-3
    assert not wear_of(scene).legs.any()
