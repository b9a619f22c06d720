"""A fall that is keyed on a rig's controls."""

import bpy
import numpy as np
import pytest

from physbake.addon.blender import compat
from physbake.addon.demo import props
from physbake.tests.scenes.blender import bake, tail
from physbake.tests.scenes.ragdoll import Character, points_of


def watched(rig):
    scene = bpy.context.scene
    frames = range(scene.frame_start, scene.frame_end + 1)
    return np.array([(scene.frame_set(frame), points_of(rig))[1] for frame in frames])


def keyed_bones(rig):
    strip = rig.animation_data.nla_tracks["physbake"].strips[0]
    return {curve.data_path.split('"')[1] for curve in compat.curves_of(strip)}


def switch_limbs(rig, value):
    for bone in rig.pose.bones:
        if "IK_FK" in bone:
            bone["IK_FK"] = value
    rig.update_tag()


@pytest.mark.parametrize("limbs", [0.0, 1.0], ids=["IK", "FK"])
def test_a_rigify_human_falls_on_its_controls_as_on_its_deforming_bones(limbs):
    human = Character("rigify").fall((0, 0, 0.3), (0, -4.0, 0), 1.5)
    rig = human.rig
    human.floor()
    switch_limbs(rig, limbs)
    bake()
    deformed = watched(rig)
    rig.physbake.ragdoll.on_controls = True
    assert not bake()
    keyed = keyed_bones(rig)
    assert {"torso", "foot_ik.L", "shin_fk.R", "hand_ik.R", "head"} <= keyed
    assert not any(name.startswith(("DEF", "MCH", "ORG", "lip", "f_", "root")) for name in keyed)
    assert np.linalg.norm(watched(rig) - deformed, axis=2).max() < 0.01 * human.height
    switch_limbs(rig, 1.0 - limbs)  # Both sets of controls have the fall.
    assert np.linalg.norm(watched(rig) - deformed, axis=2)[8:].max() < 0.05 * human.height


def test_without_controls_it_says_so_and_keys_the_bones():
    rig = props.add_ragdoll(tail(jiggle=slice(0), moving=False), on_controls=True)
    bpy.context.scene.frame_end = 6
    assert "no controls" in bake() and keyed_bones(rig)
