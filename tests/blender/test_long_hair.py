"""Long hair on a character, through the operators: posed starts, added strands, pins and ties."""

import bpy
import numpy as np
import pytest
from mathutils import Quaternion

from physbake.addon.bake.inputs import Inputs
from physbake.addon.bake.staleness import statuses
from physbake.addon.blender import arrays
from physbake.addon.demo import props, wardrobe
from physbake.tests.crossings import surface_of
from physbake.tests.scenes.blender import bake, check_bake, motion, snapshot
from physbake.tests.scenes.hair import (
    are_inside,
    fractions_inside,
    interpolate,
    long_haired_mannequin,
    strands_shown,
)


def turn_head(rig, rotation):
    rig.animation_data_clear()
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    rig.pose.bones["head"].rotation_quaternion = Quaternion(rotation)


def hang_from_the_bone(hair):
    """Take its Surface away, and make the head's bone its parent."""
    rig = hair.parent.find_armature()
    bpy.data.objects.remove(hair.parent)
    hair.modifiers.clear()
    rig.data.pose_position = "REST"
    hair.parent, hair.parent_type, hair.parent_bone = rig, "BONE", "head"
    bpy.context.view_layer.update()
    hair.matrix_parent_inverse = hair.matrix_world.inverted()
    rig.data.pose_position = "POSE"


@pytest.mark.parametrize("has_surface", [True, False])
def test_hair_that_a_turned_head_puts_into_the_body_is_eased_out(has_surface):
    body, hair = long_haired_mannequin("run", 3, 40)
    if not has_surface:
        hang_from_the_bone(hair)
    turn_head(body.find_armature(), (-0.5, 0.9, 0.0))
    assert fractions_inside(hair, body)[0] > 0.1
    assert bake() == ""
    assert not fractions_inside(hair, body).any()


def test_hair_on_a_head_that_starts_tilted_hangs_down():
    body, hair = long_haired_mannequin("run", 30, 12)
    body.physbake.collider.enabled, hair.physbake.hair.damping = False, 1.0
    turn_head(body.find_armature(), (0.0, 0.0, 0.7))

    def slopes():
        bpy.context.scene.frame_set(30)
        ends = strands_shown(hair)[:, -1] - strands_shown(hair)[:, -5]
        return abs(np.arctan2(ends[:, 0], -ends[:, 2]))

    assert np.median(slopes()) > 0.6
    bake()
    assert np.median(slopes()) < 0.15


def test_interpolated_strands_stay_out_of_a_runner_until_clear():
    body, hair = long_haired_mannequin("run", 4, 16)
    interpolate(hair, 5000.0)
    hair.physbake.hair.collides_interpolated = False
    bake()
    assert len(hair.modifiers) == 3 and fractions_inside(hair, body).max() > 0.005
    bpy.ops.physbake.clear()
    hair.physbake.hair.collides_interpolated = True
    before = snapshot()
    for _ in range(2):
        bake()
    assert not is_stale()
    assert hair.modifiers.keys()[1:] == ["physbake", "Interpolate Hair Curves", "physbake keep out"]
    assert not fractions_inside(hair, body).any()
    kept_out = strands_shown(hair)
    assert not are_inside((kept_out[:, 2:] + kept_out[:, 1:-1]) / 2.0, surface_of(body)).any()
    hair.modifiers[-1].show_viewport = False
    lengths = [np.linalg.norm(np.diff(e, axis=1), axis=2) for e in (kept_out, strands_shown(hair))]
    assert len(kept_out) > 200 and np.isclose(*lengths, rtol=1e-3).mean() > 0.995
    bpy.ops.physbake.clear()
    assert snapshot() == before


def test_it_meets_the_skin_of_a_head_that_is_subdivided_after_its_layers():
    bpy.context.scene.frame_end = 8
    hair = props.add_hair(wardrobe.shaking_head(40))
    head = hair.parent
    props.key(head, "location", {1: (0.0, 0.0, 0.6), 4: (0.2, 0.0, 0.6)})
    props.add_layer(head, "JIGGLE")
    head.modifiers.new("Subdivision", "SUBSURF").levels = 1
    plain = motion(hair, [6])[0, ::11]
    bake()
    assert abs(motion(hair, [6])[0, ::11] - plain).max() > 0.002  # The roots jiggle.
    assert not fractions_inside(hair, head).any()


def select(hair, weights):
    """weights: for the 11 points of every strand."""
    arrays.set_attribute(hair.data, ".selection", "FLOAT", np.tile(weights, len(hair.data.curves)))


def values_of(hair, name):
    field, _, dtype = arrays.ATTRIBUTE_TYPES[hair.data.attributes[name].data_type]
    return arrays.read(hair.data.attributes[name].data, field, dtype=dtype).reshape(-1, 11)


def test_selected_points_are_pinned_tied_and_stiffened():
    hair, along = props.add_hair(wardrobe.shaking_head(60), guide_count=20), np.arange(11)
    select(hair, np.interp(along, (4, 6), (1.0, 0.0)))
    bpy.ops.physbake.pin_hair()
    bpy.ops.physbake.stiffen_hair(factor=3.0)
    for point in (7, 8, 9):
        select(hair, along == point)
        bpy.ops.physbake.tie_hair()
    bpy.ops.physbake.tie_hair(untie=True)
    assert values_of(hair, "Pins")[0, 3:8].tolist() == [1.0, 1.0, 0.5, 0.0, 0.0]
    assert values_of(hair, "Bending Paint")[0, 3:8].tolist() == [3.0, 3.0, 2.0, 1.0, 1.0]
    assert values_of(hair, "Ties")[0, 6:].tolist() == [0, 1, 2, 0, 0]
    plain, baked = (each.reshape(24, 60, 11, 3) for each in check_bake(hair))
    assert baked[:, :, :5] == pytest.approx(plain[:, :, :5], abs=1e-6)
    select(hair, 0.0 * along)
    with pytest.raises(RuntimeError, match=r'"Hair": none of its points is selected'):
        bpy.ops.physbake.pin_hair()


def test_an_attribute_of_whole_curves_pins_them():
    bpy.context.scene.frame_end = 8
    hair = props.add_hair(wardrobe.shaking_head(10), pin_attribute="Still")
    hair.data.attributes.new("Still", "BOOLEAN", "CURVE").data[3].value = True
    plain = motion(hair, [8])
    bake()
    moves = abs(motion(hair, [8]) - plain).reshape(10, -1).max(axis=1)
    assert (moves < 1e-6).tolist() == [strand == 3 for strand in range(10)]


@pytest.mark.parametrize(
    ("name", "fault"),
    [("Gone", "is missing"), ("position", "is of the wrong type"), ("Bad", "has values")],
)
def test_an_attribute_that_cannot_be_read_is_refused(name, fault):
    hair = props.add_hair(wardrobe.groom("Hair", wardrobe.bob(3), None), tie_attribute=name)
    arrays.set_attribute(hair.data, "Bad", "FLOAT", np.full(33, np.nan))
    before = snapshot()
    with pytest.raises(
        RuntimeError, match=f'"Hair": .*"{name}", which {fault}.* its Ties, or none'
    ):
        bpy.ops.physbake.bake()
    assert snapshot() == before


def is_stale():
    return statuses(bpy.context.scene, Inputs(bpy.context.scene))["Hair"].is_due


def test_painting_makes_the_bake_stale_and_selecting_does_not():
    bpy.context.scene.frame_end = 3
    hair = props.add_hair(wardrobe.shaking_head(6))
    select(hair, np.arange(11) < 3)
    bpy.ops.physbake.pin_hair()
    bpy.ops.physbake.bake()
    select(hair, np.arange(11) < 5)
    assert not is_stale()
    bpy.ops.physbake.pin_hair()
    assert is_stale()
