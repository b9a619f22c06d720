import subprocess
import sys

import bpy
import numpy as np
import pytest

import physbake
from physbake.addon.blender import compat
from physbake.addon.demo import props
from physbake.core.settings.jiggle import PRESETS
from physbake.core.settings.skin_presets import JIGGLE_LAYER_PRESETS
from physbake.tests.scenes.blender import check_bake, motion, snapshot, tail, tube


def pose_mode(rig, names):
    props.select_only(rig)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        compat.selection_holder(bone).select = bone.name in names


def values(rig, name):
    return [getattr(bone.physbake.jiggle, name) for bone in rig.pose.bones]


def test_add_works_on_every_selected_object_and_fits_lengths_to_it():
    small, large = (props.bone_chain(name, [(0, 0, 0), (0, 1, 0)]) for name in "ab")
    large.scale = (100, 100, 100)
    bpy.context.view_layer.update()
    props.select_only(small, large, tube(layer=False))
    bpy.ops.physbake.add(kind="JIGGLE")
    assert small.physbake.jiggle.enabled and large.physbake.jiggle.enabled
    assert values(small, "radius") + values(large, "radius") == pytest.approx([0.15, 15.0])


def test_one_edit_reaches_all_selected_bones_with_a_falloff():
    rig = tail(bones=5, jiggle=slice(0))
    pose_mode(rig, ["b1", "b2", "b3"])
    view = bpy.context.scene.physbake.selected_bones
    view.enabled, view.falloff, view.frequency = True, 0.5, 8.0
    assert values(rig, "enabled") == [False, True, True, True, False]
    assert values(rig, "frequency") == [3.0, 8.0, 6.0, 4.0, 3.0] and view.frequency == 8.0
    rig.pose.bones["b2"].physbake.jiggle.damping = 1.0
    assert values(rig, "damping").count(1.0) == 1
    check_bake(rig)


def test_a_script_can_edit_bones_right_after_deleting_objects():
    rig, others = tail(), [props.linked(f"Gone {number}", None) for number in range(50)]
    pose_mode(rig, ["b1"])
    for obj in others:
        bpy.data.objects.remove(obj)
    bpy.context.scene.physbake.selected_bones.frequency = 8.0
    assert values(rig, "frequency") == [3.0, 8.0, 3.0, 3.0]


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.choice.name)
def test_a_bone_preset_marks_the_selection_and_bakes(preset):
    rig = tail(jiggle=slice(0))
    pose_mode(rig, ["b2", "b3"])
    bpy.ops.physbake.bone_preset(preset=preset.choice.name)
    assert values(rig, "enabled") == [False, False, True, True]
    assert values(rig, "frequency")[3] == pytest.approx(preset.settings.frequency)
    check_bake(rig)


@pytest.mark.parametrize("preset", JIGGLE_LAYER_PRESETS, ids=lambda preset: preset.choice.name)
def test_a_layer_preset_bakes(preset):
    body = tube(tail(jiggle=slice(0)))
    bpy.ops.physbake.layer_preset(preset=preset.choice.name)
    assert body.physbake.skin.layers[0].frequency == preset.values["frequency"]
    check_bake(body, least_effect=0.002)


def test_layers_are_added_moved_and_removed():
    skin = tube().physbake.skin
    bpy.ops.physbake.add_layer(type="JIGGLE")
    bpy.ops.physbake.move_layer(direction="UP")
    assert skin.layers.keys() == ["Jiggle.001", "Jiggle"]
    bpy.ops.physbake.remove_layer()
    assert skin.layers.keys() == ["Jiggle"] and skin.active_layer == 0


def test_selected_leaves_other_bakes_alone_and_remove_takes_its_own_off():
    first, second = tail("First"), tail("Second")
    plain = motion(first)
    props.select_only(first)
    bpy.ops.physbake.bake(selected=True)
    assert not np.array_equal(motion(first), plain) and np.array_equal(motion(second), plain)
    bpy.ops.physbake.remove(kind="JIGGLE")
    assert not first.physbake.jiggle.enabled and np.array_equal(motion(first), plain)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_short_ranges(count):
    body = tube(tail(gravity=1.0))
    bpy.context.scene.frame_end, bpy.context.scene.physbake.preroll = count, 0.5
    check_bake(body.parent, range(1, count + 1))


def test_bystanders_get_no_properties():
    tube(tail())
    others = [props.linked("Empty", None), props.linked("Prop", bpy.data.meshes.new("Prop"))]
    bpy.ops.physbake.bake()
    bpy.ops.physbake.clear()
    assert not any(obj.is_property_set("physbake", ghost=False) for obj in others)


def test_registering_again_keeps_settings_and_bakes():
    rig = tail(frequency=1.5)
    bpy.ops.physbake.bake()
    before = snapshot()
    physbake.unregister()
    assert not hasattr(rig, "physbake")
    physbake.register()
    assert values(rig, "frequency")[-1] == 1.5 and snapshot() == before


def test_enabling_the_add_on_does_not_load_numba():
    script = "import sys, physbake; physbake.register(); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
