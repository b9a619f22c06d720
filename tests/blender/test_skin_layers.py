"""Skinning, relaxation, smoothing and dynamics, through the operators."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.core.settings.skin import LAYER_TYPES
from physbake.core.settings.skin_presets import STACK_PRESETS
from physbake.tests.scenes.blender import (
    BEND,
    TWIST,
    bend,
    characters,
    check_bake,
    effect_of,
    motion,
    posed_limb,
    shown,
    snapshot,
    subdivide,
    sway,
    tail,
    tube,
)
from physbake.tests.theory import size_of, volumes

PRESETS = [preset.choice.name for preset in STACK_PRESETS]
STACKS = [*((name, {}) for name in (*LAYER_TYPES, *PRESETS)), ("SKINNING", {"method": "SPLINE"})]
# The others act only where something touches, or on a much finer mesh.
WITHOUT_CONTACT = [stack for stack in STACKS if stack[0] not in {"COLLIDE", "UNTANGLE", "WRINKLES"}]


def give(obj, name, **settings):
    if name in PRESETS:
        props.select_only(obj)
        bpy.ops.physbake.skin_preset(preset=name)
    else:
        props.add_layer(obj, name)
    for layer in obj.physbake.skin.layers:
        for setting, value in settings.items():
            setattr(layer, setting, value)


def volume_kept(body):
    frames = np.array([shown(body), arrays.positions_of(body.data)])
    return np.divide(*volumes(frames, arrays.triangles_of(body.data)))


def edge_strain(body):
    ends = arrays.read(body.data.edges, "vertices", 2, dtype=np.int32)
    now, rest = (
        np.linalg.norm(np.diff(points[ends], axis=1), axis=2)
        for points in (shown(body), arrays.positions_of(body.data))
    )
    return np.sqrt(((now / rest - 1.0) ** 2).mean())


def largest(offsets):
    return np.linalg.norm(offsets, axis=-1).max()


def check_matches_modifier(body, method):
    modifier = next(each for each in body.modifiers if each.type == "ARMATURE")
    modifier.use_deform_preserve_volume = method == "DUAL_QUATERNION"
    wanted = motion(body)
    modifier.use_deform_preserve_volume = method != "DUAL_QUATERNION"
    assert largest(motion(body) - wanted) > 3e-4 * size_of(wanted[0])
    give(body, "SKINNING", method=method)
    bpy.ops.physbake.bake()
    assert not body.physbake.result
    assert largest(motion(body) - wanted) < 1e-5 * size_of(wanted[0])


def stretch_bones(rig):
    props.key(rig.pose.bones["b1"], "scale", {1: (1, 1, 1), 20: (0.7, 1.5, 1.2)})


def shear(rig):
    rig.parent, rig.rotation_euler = props.linked("Carrier", None), (0.4, 0.2, 0.7)
    rig.parent.scale = (-1.0, 2.0, 0.6)


def make_bendy(rig):
    for bone in rig.data.bones:
        bone.bbone_segments = 4


# By name: a function as a parameter can outlive the tests, and bpy then hangs at exit.
CHANGES = {each.__name__: each for each in (sway, stretch_bones, shear, make_bendy)}


@pytest.mark.parametrize("method", ["LINEAR", "DUAL_QUATERNION"])
@pytest.mark.parametrize("change", list(CHANGES))
def test_skinning_matches_the_armature_modifier(method, change):
    rig = tail(jiggle=slice(0), moving=False)
    body = tube(rig, layer=False)
    bend(rig, "b1")
    bend(rig, "b2")
    CHANGES[change](rig)
    check_matches_modifier(body, method)


@pytest.mark.parametrize("method", ["LINEAR", "DUAL_QUATERNION"])
@pytest.mark.parametrize(
    "path", [p for p in characters() if p.stem in {"fox", "cesium_man"}], ids=lambda p: p.stem
)
def test_skinning_matches_the_armature_modifier_on_a_character(method, path):
    bpy.ops.import_scene.gltf(filepath=str(path))
    check_matches_modifier(next(obj for obj in bpy.data.objects if obj.find_armature()), method)


@pytest.mark.parametrize(
    ("pose", "name", "settings"),
    [
        (TWIST, "SKINNING", {"method": "DUAL_QUATERNION"}),
        (TWIST, "SKINNING", {"method": "SPLINE"}),
        (BEND, "ATHLETIC", {}),
    ],
)
def test_a_joint_keeps_its_volume(pose, name, settings):
    body = posed_limb(pose)
    assert volume_kept(body) < 0.9
    give(body, name, **settings)
    bpy.ops.physbake.bake()
    assert volume_kept(body) == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("falloff", [1.0, 3.0])
def test_a_spline_spreads_a_twist_along_the_bone_before_it(falloff):
    body = posed_limb(TWIST)
    give(body, "SKINNING", method="SPLINE", twist_falloff=falloff)
    bpy.ops.physbake.bake()
    x, y, z = shown(body)[::32].T
    wanted = 170.0 * np.minimum(2.0 * y, 1.0) ** falloff
    assert np.degrees(np.arctan2(x, z)) == pytest.approx(wanted, abs=0.6)


@pytest.mark.parametrize("tightness", [0.0, 0.5])
def test_tightness_sets_how_far_a_spline_cuts_the_corner(tightness):
    body = posed_limb(BEND)
    give(body, "SKINNING", method="SPLINE", tightness=tightness)
    bpy.ops.physbake.bake()
    middle = shown(body).reshape(65, 32, 3)[32].mean(axis=0)
    bezier = (1.0 - tightness) * 0.25 * np.sin(np.radians(60.0)) / 2.0
    assert np.linalg.norm(middle - (0.0, 0.5, 0.0)) == pytest.approx(bezier, rel=1e-4)


def test_relax_halves_the_strain_of_a_bend():
    body = posed_limb(BEND)
    before = edge_strain(body)
    give(body, "RELAX")
    bpy.ops.physbake.bake()
    assert edge_strain(body) < 0.5 * before


@pytest.mark.parametrize(("scale", "idle"), [(1.4, "pull"), (0.7, "push")])
def test_push_acts_only_on_compression_and_pull_on_stretch(scale, idle):
    body = posed_limb()
    hook = body.modifiers.new("Stretch", "HOOK")
    body.modifiers.remove(body.modifiers["Armature"])
    hook.object = props.linked("Handle", None)
    hook.vertex_indices_set(range(len(body.data.vertices)))
    hook.falloff_type, hook.matrix_inverse, hook.object.scale.y = "NONE", Matrix(), scale
    give(body, "RELAX")
    assert largest(effect_of(body)) > 0.01
    setattr(body.physbake.skin.layers[0], idle, 0.0)
    assert largest(effect_of(body)) < 1e-5


def test_relaxed_skin_can_slide_along_its_surface():
    body = posed_limb(BEND)
    strain = edge_strain(body)
    surface = BVHTree.FromPolygons(shown(body).tolist(), arrays.triangles_of(body.data).tolist())
    give(body, "RELAX", slide=True)
    assert largest(effect_of(body)) > 0.01 and edge_strain(body) < 0.7 * strain
    assert max(surface.find_nearest(point)[3] for point in shown(body)) < 1e-3


def test_smoothing_shrinks_a_tube_as_theory_says_unless_it_keeps_volume():
    body = posed_limb()
    give(body, "SMOOTH", distance=0.05, keep_detail=False, keep_volume=False)
    bpy.ops.physbake.bake()
    assert shown(body)[32 * 32, 2] == pytest.approx(0.1 / (1.0 + 0.5**2), rel=0.01)
    body.physbake.skin.layers[0].keep_volume = True
    bpy.ops.physbake.bake()
    assert volume_kept(body) == pytest.approx(1.0, abs=0.02)


@pytest.mark.parametrize(("name", "settings"), STACKS)
def test_the_rest_pose_is_left_alone_wherever_it_stands(name, settings):
    body = posed_limb(frames=3)
    body.shape_key_add()
    smile = body.shape_key_add()
    smile.points[1000].co.x, smile.value = 0.2, 0.7
    root = body.parent.pose.bones["b0"]
    root.location, root.rotation_quaternion, root.scale = (1, 2, 3), (1, 2, 3, 4), (1.5,) * 3
    give(body, name, **settings)
    bpy.context.scene.use_gravity = name not in {"FLESH", "CLOTH"}  # They sag when they are turned.
    before = snapshot()
    bpy.ops.physbake.bake()
    assert snapshot() == before


@pytest.mark.parametrize(("name", "settings"), WITHOUT_CONTACT)
def test_unpainted_skin_and_seams_stay_as_they_are(name, settings):
    rig = tail(jiggle=slice(0))
    body = tube(rig, layer=False)
    bend(rig, "b2")
    body.vertex_groups["Fat"].remove([9 * 6])  # One side of the seam.
    give(body, name, weight_group="Fat", **settings)
    plain, baked = check_bake(body, least_effect=0.0005)
    unpainted = [9 * 6, *range(9 * 2)]
    assert np.array_equal(baked[:, unpainted], plain[:, unpainted])
    assert abs(baked[:, ::9] - baked[:, 8::9]).max() < 1e-6


@pytest.mark.parametrize(("name", "settings"), WITHOUT_CONTACT)
def test_a_subdivision_hardly_changes_the_effect(name, settings):
    effects = []
    for is_fine in (False, True):
        body = posed_limb(frames=10)
        props.key(body.parent.pose.bones["b1"], "rotation_quaternion", {1: (1, 0, 0, 0), 8: BEND})
        if is_fine:
            subdivide(body)
        give(body, name, **settings)
        effects.append(effect_of(body)[:, 32 : 64 * 32])  # Each cap gains a vertex in its middle.
    if name in {"FLESH", "CLOTH"}:  # Where a fold forms depends on the mesh.
        assert abs(effects[1] - effects[0]).mean() < 0.2 * abs(effects[0]).mean()
    else:
        assert largest(effects[1] - effects[0]) < 0.1 * largest(effects[0])


@pytest.mark.parametrize("name", ["JIGGLE", "DYNAMICS", "HEAVY"])
def test_a_rig_that_jumps_100_metres_stays_within_the_limit(name):
    body = posed_limb(frames=40)
    props.key(body.parent, "location", {5: (0, 0, 0), 7: (100, 0, 0)}, "LINEAR")  # Not a cut.
    give(body, name, limit=0.02)
    effect = effect_of(body)
    assert 0.01 < largest(effect) < 0.0201 * size_of(shown(body)) and largest(effect[-1]) < 1e-3


def test_flesh_trails_no_further_than_its_depth_allows():
    body = posed_limb(frames=10, radius=0.02)
    sway(body.parent, distance=3.0)
    give(body, "DYNAMICS", depth_limit=0.5)
    assert 0.008 < largest(effect_of(body)) < 0.01001


def test_a_keyed_strength_stays_with_its_layer_as_the_stack_is_edited():
    body = posed_limb(TWIST, frames=3)
    for name in ("JIGGLE", "SKINNING", "SMOOTH"):
        give(body, name)
    skin = body.physbake.skin
    skin.layers["Smooth"].enabled = False
    props.key(skin.layers["Jiggle"], "strength", {1: 0.0})
    props.key(skin.layers["Skinning"], "strength", {1: 0.0, 3: 1.0}, "LINEAR")
    effect = effect_of(body)
    assert not effect[0].any() and effect[1] == pytest.approx(effect[2] / 2.0, abs=1e-5)
    skin.active_layer = 1
    bpy.ops.physbake.move_layer(direction="DOWN")
    skin.active_layer = 0
    bpy.ops.physbake.remove_layer()
    assert skin.layers.keys() == ["Smooth", "Skinning"]
    assert effect_of(body) == pytest.approx(effect, abs=1e-5)


@pytest.mark.parametrize("other", ["HEAVY", "CARTOON", "JIGGLE", None])
def test_a_character_of_two_meshes_stays_closed(other, capfd):
    body = posed_limb(frames=12, around=12, along=24)
    props.key(body.parent.pose.bones["b1"], "rotation_quaternion", {1: (1, 0, 0, 0), 8: BEND})
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="DESELECT")
    bpy.ops.object.mode_set(mode="OBJECT")
    body.data.vertices.foreach_set("select", arrays.positions_of(body.data)[:, 1] > 0.58)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.separate()
    bpy.ops.object.mode_set(mode="OBJECT")
    hand = bpy.data.objects["Body.001"]
    rims = [abs(arrays.positions_of(obj.data)[:, 1] - 14 / 24) < 1e-4 for obj in (body, hand)]
    give(body, "HEAVY")
    if other:
        give(hand, other)
    effect = effect_of(body)
    assert rims[0].sum() == 12 and largest(effect) > 0.02
    assert abs(motion(body)[:, rims[0]] - motion(hand)[:, rims[1]]).max() < 1e-6
    assert (largest(effect[:, rims[0]]) > 0.01) == bool(other)
    props.select_only(body)
    bpy.ops.physbake.bake(selected=True)
    assert ("bake them together" in capfd.readouterr().out) == bool(other)


def test_a_spline_leaves_alone_what_the_modifier_masks(capfd):
    body = posed_limb(BEND)
    body.modifiers[0].vertex_group = body.vertex_groups.new(name="Nothing").name
    give(body, "SKINNING", method="SPLINE")
    assert not effect_of(body).any() and "masked" in capfd.readouterr().out


def test_a_character_that_grows_from_nothing_gets_a_warning(capfd):
    body = posed_limb(BEND, frames=3)
    props.key(body.parent, "scale", {1: (0.1,) * 3, 2: (1.0,) * 3})
    give(body, "SMOOTH")
    bpy.ops.physbake.bake()
    assert capfd.readouterr().out.count("doubled in size") == 1


def test_a_copy_of_a_mesh_does_not_hold_it():
    body = posed_limb(BEND)
    give(body, "ATHLETIC")
    alone = effect_of(body)
    props.linked("Copy", body.data.copy()).parent = body.parent
    assert np.array_equal(effect_of(body), alone)


def test_the_stack_works_under_a_mirror_and_a_subdivision():
    body = posed_limb(BEND, around=12, along=24)
    body.data.transform(Matrix.Translation((0.2, 0.0, 0.0)))
    body.modifiers.new("Mirror", "MIRROR")
    body.modifiers.move(1, 0)
    body.modifiers.new("Finer", "SUBSURF")
    give(body, "ATHLETIC")
    plain = shown(body)
    bpy.ops.physbake.bake()
    assert body.physbake.result
    assert 0.03 < largest(shown(body) - plain) < 0.12


def test_a_preset_replaces_the_stack_but_keeps_paint_and_muscles():
    body = tube(tail(jiggle=slice(0)))
    muscles = bpy.data.collections.new("Muscles")
    props.add_layer(body, "COLLIDE", muscles=muscles)
    props.add_layer(body, "COLLIDE", pushers=muscles)
    give(body, "ATHLETIC")
    layers = body.physbake.skin.layers
    assert layers.keys() == ["Skinning", "Collide", "Relax", "Smooth", "Dynamics", "Untangle"]
    assert layers["Collide"].muscles == layers["Collide"].pushers == muscles
    assert layers["Dynamics"].weight_group == "Fat"
    body.physbake.skin.active_layer = 0
    with pytest.raises(RuntimeError, match="has no spring"):
        bpy.ops.physbake.layer_preset(preset="BELLY")
