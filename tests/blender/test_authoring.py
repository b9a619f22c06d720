import bpy
import numpy as np
import pytest

from physbake.addon import problems
from physbake.addon.blender import overlay_shapes
from physbake.addon.demo import props, wardrobe
from physbake.addon.demo.quick_effects import EFFECTS
from physbake.addon.kinds.soft.overlay import _cutaway
from physbake.addon.overlays.viewport import marks
from physbake.addon.read.checksums.aspects import Aspects
from physbake.core.world.kinds import KINDS
from physbake.operators.sharing import preset_menu
from physbake.tests.scenes.blender import beam, motion, shown, snapshot, sway, tail, tube
from physbake.tests.scenes.characters import FOX, character
from physbake.tests.scenes.promise_cases import CASES, FLUIDS

SIMULATED = [name for name, kind in KINDS.items() if kind.solver]


def check():
    bpy.ops.physbake.check()
    return problems.latest


def test_check_lists_several_faults_changes_nothing_and_mends_them():
    body, rig = tube(weight_group="Gone"), tail()
    rig.data.pose_position = "REST"
    rope = props.curve_through("Rope", [(0, 0, 0), (1, 0, 0)])
    props.add_rope(rope, end_target=rope)
    before = snapshot()
    assert {each.culprit for each in check()} == {"Body", "Rig", "Rope"} and snapshot() == before
    bpy.ops.physbake.go_to(name="Body", frame=7)
    assert bpy.context.selected_objects == [body] and bpy.context.scene.frame_current == 7
    for _ in range(3):
        bpy.ops.physbake.mend(index=0)
    assert not problems.latest and not check()
    assert bpy.ops.physbake.bake() == {"FINISHED"}


def test_check_marks_where_things_start_inside_each_other():
    bpy.context.scene.unit_settings.scale_length = 0.5
    for name, x in (("A", 5.0), ("B", 5.4)):
        props.add_rigid_body(props.block(name, (1, 1, 1), (x, 0, 2)))
    (problem,) = check()
    (mark,) = marks(bpy.context)
    assert "overlaps" in problem and problem.frame == 1
    assert mark.places[0] == pytest.approx(bpy.data.objects[problem.culprit].location[:], abs=1e-3)
    bpy.ops.physbake.dismiss()
    assert not list(marks(bpy.context))


def test_check_marks_where_a_post_pierces_a_sheet():
    across = np.linspace(-1.0, 1.0, 13)
    sheet = wardrobe.sheet("Sheet", wardrobe.lattice(across, across))
    props.add_cloth(sheet)
    assert "no pins" in check()[0]
    props.add_kind(props.block("Post", (0.1, 0.1, 2.0), (0.6, 0.4, 0.0)), "COLLIDER")
    (problem,) = check()
    assert abs(problem.places - (0.6, 0.4, 0.0)).max() < 0.25


def drawn(colour):
    return [mark.places for mark in marks(bpy.context) if mark.colour == colour]


def distances(points, start, end):
    span = np.subtract(end, start)
    along = np.clip((points - start) @ span / (span @ span), 0.0, 1.0)
    return np.linalg.norm(points - start - along[..., None] * span, axis=-1)


def test_jiggle_radii_lie_round_the_posed_bones():
    rig = tail(jiggle=slice(3, None), radius=0.07)
    rig.scale = (2, 2, 2)
    bpy.context.scene.frame_set(8)
    (lines,) = drawn(overlay_shapes.GUIDE)
    assert distances(lines, *shown(rig)[3, :2]) == pytest.approx(0.07, abs=1e-5)
    bpy.context.scene.physbake.overlays.radii = False
    assert not drawn(overlay_shapes.GUIDE)


def test_a_ragdoll_stays_inside_the_limits_that_are_drawn():
    rig = CASES["RAGDOLL"].build()
    part = rig.pose.bones["b1"].physbake.ragdoll
    part.joint, part.bend_min, part.bend_max = "HINGE", -0.1, 0.6
    part.bend_toward, part.direction = (1, 0, 0), (0, 1, 0)
    bpy.context.scene.gravity, bpy.context.scene.frame_end = (30, 0, 0), 48
    bpy.ops.physbake.bake()
    bpy.context.scene.frame_set(48)
    props.select_bones(rig, "b1")
    bpy.ops.object.mode_set(mode="POSE")
    (fan,), (capsules,), tip = (
        drawn(overlay_shapes.LIMIT),
        drawn(overlay_shapes.SHAPE),
        shown(rig)[3, 1],
    )
    assert fan[-1, 1] == pytest.approx(tip, abs=0.02)
    assert np.linalg.norm(capsules - tip, axis=-1).min() == pytest.approx(0.03, abs=1e-4)


def test_pins_and_tetrahedra_lie_on_the_body():
    body = props.add_soft_body(beam((0.2, 1.0, 0.2), 2), pin_group="Root", tet_count=300)
    sway(body)
    bpy.context.scene.physbake.overlays.tetrahedra = True
    bpy.context.scene.frame_set(8)
    before = snapshot()
    list(_cutaway.refresh(body))
    (pins,), (edges,), points = drawn(overlay_shapes.PIN), drawn(overlay_shapes.SHAPE), shown(body)
    assert pins == pytest.approx(points[points[:, 1] < 1e-6]) and snapshot() == before
    assert edges.max(axis=(0, 1)) == pytest.approx(points.max(axis=0), abs=0.05)
    assert edges[..., 1].min() > 0.3


def test_a_slider_shows_its_travel():
    box = props.add_rigid_body(props.block("Box", (1, 1, 1), (0, 0, 0)))
    props.join(None, box, (0, 0, 1), type="SLIDER", use_limits=True, max_travel=2.0)
    assert drawn(overlay_shapes.LIMIT)[1].tolist() == [[0, 0, 0], [0, 0, 3]]


OF_FLUIDS = {"LIQUID": "viscosity", "GRAINS": "friction", "SMOKE": "fuel", "OCEAN": "spread"}


def tuned(kind):
    if kind in FLUIDS:
        return FLUIDS[kind](**{OF_FLUIDS[kind]: 0.37})
    obj = CASES[kind].build(damping=0.37)
    if kind == "RIGID":
        obj.physbake.rigid.friction = 0.37
    props.select_only(obj)
    return obj


def settings_of(obj):
    return Aspects(obj, {}, trusts_updates=False).sums["settings"]


def spoil(obj, kind):
    group = getattr(obj.physbake, kind.lower())
    holders = {"SKIN": lambda: group.layers, "JIGGLE": lambda: [obj.pose.bones[3].physbake.jiggle]}
    for each in holders.get(kind, lambda: [group])():
        setattr(each, "friction" if kind == "RIGID" else OF_FLUIDS.get(kind, "damping"), 0.11)


@pytest.mark.parametrize("kind", SIMULATED)
def test_settings_are_copied_to_the_selection(kind):
    source = tuned(kind)
    bpy.context.scene.collection.objects.link(other := source.copy())
    spoil(other, kind)
    getattr(other.physbake, kind.lower()).enabled = False
    props.select_only(source, other)
    bpy.ops.physbake.copy_settings(kind=kind)
    assert settings_of(other) == settings_of(source)


def test_a_copy_leaves_out_a_group_that_the_other_lacks():
    source, other = tube(), props.block("Other", (1, 1, 1), (0, 0, 0))
    props.select_only(source, other)
    bpy.ops.physbake.copy_settings(kind="SKIN")
    assert [layer.weight_group for layer in other.physbake.skin.layers] == [""]


@pytest.mark.parametrize("kind", SIMULATED)
def test_a_preset_of_ones_own_is_saved_used_and_removed(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("BLENDER_USER_SCRIPTS", str(tmp_path))
    obj = tuned(kind)
    wanted = settings_of(obj)
    bpy.ops.physbake.save_preset(kind=kind, name="../My 'own")
    (file,) = tmp_path.rglob("*.py")
    assert file.parent == tmp_path / "presets" / "physbake" / kind.lower()
    spoil(obj, kind)
    bpy.ops.script.execute_preset(filepath=str(file), menu_idname=preset_menu(kind))
    assert settings_of(obj) == wanted
    bpy.ops.physbake.save_preset(kind=kind, remove_active=True)
    assert not file.exists()


def test_paint_makes_a_group_that_changes_nothing_yet():
    body = tube(tail(jiggle=slice(0)), weight_group="")
    bpy.context.scene.physbake.preview = True
    seen = motion(body)
    bpy.ops.physbake.paint(path="physbake.skin.layers[0].weight_group")
    assert body.mode == "WEIGHT_PAINT" and body.vertex_groups.active.name == "Weights"
    bpy.ops.physbake.paint(path="physbake.skin.layers[0].weight_group")
    assert body.mode == "OBJECT" and np.array_equal(motion(body), seen)
    for path in ("name", "physbake.skin.enabled", "physbake.nothing.pin_group"):
        with pytest.raises(RuntimeError, match="is not a weight"):
            bpy.ops.physbake.paint(path=path)


@pytest.mark.parametrize("effect", EFFECTS)
def test_a_quick_effect_moves_and_has_no_problems(effect):
    if effect in {"RAGDOLL", "JIGGLE", "FLESH"}:
        with pytest.raises(RuntimeError, match="no armature"):
            bpy.ops.physbake.quick_effect(effect=effect)
        props.select_only(character(FOX, "Run")[1])
    bpy.ops.physbake.quick_effect(effect=effect)
    obj = bpy.context.object.physbake.rope.end_target or bpy.context.object
    seen = motion(obj, [8])
    assert not problems.latest
    bpy.context.scene.physbake.preview = False
    assert 0.001 < abs(motion(obj, [8]) - seen).max() < 2.0
