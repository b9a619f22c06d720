import json

import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physbake.addon.bake.inputs import Inputs
from physbake.addon.bake.pipeline import Pipeline
from physbake.addon.bake.staleness import statuses
from physbake.addon.blender import tags
from physbake.addon.blender.nodes import add_node, new_modifier_tree
from physbake.addon.demo import props, wardrobe
from physbake.addon.write import ledger
from physbake.tests.scenes.blender import bake, bend, characters, motion, snapshot, sway, tail, tube
from physbake.tests.scenes.edits import CHANGES
from physbake.tests.scenes.promise_cases import CASES


def state():
    return statuses(bpy.context.scene, Inputs(bpy.context.scene))


def reasons():
    return {name: status.reason for name, status in state().items() if status.reason}


def check_stays_up_to_date(objects):
    scene, unbaked = bpy.context.scene, Inputs(bpy.context.scene).sums
    bake()
    for frame in (1, 7, 400):
        scene.frame_set(frame)
        assert Inputs(scene).sums == unbaked
    for is_muted in (True, False):
        for obj in objects:
            obj.physbake.mute = is_muted
        assert not any(status.is_due for status in state().values())
    scene.physbake.preview = True
    scene.frame_set(5)
    assert Inputs(scene).sums == unbaked
    scene.physbake.preview = False
    bpy.ops.physbake.clear()
    assert not any(status.is_baked for status in state().values()) and not tags.is_tagged(scene)


@pytest.mark.parametrize("kind", CASES)
def test_neither_a_frame_a_bake_nor_the_preview_is_a_change(kind):
    obj = CASES[kind].build()
    sway(bpy.data.objects["Rig"], 0.1)
    check_stays_up_to_date([obj])


@pytest.mark.parametrize("path", characters(), ids=lambda path: path.name)
def test_nor_on_a_real_character(path):
    (bpy.ops.import_anim.bvh if path.suffix == ".bvh" else bpy.ops.import_scene.gltf)(
        filepath=str(path)
    )
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, 8
    check_stays_up_to_date([*CASES["JIGGLE"].add_to_asset(), *CASES["SKIN"].add_to_asset()])


@pytest.mark.parametrize("output", ["MORPHS", "BONES", "CACHE"])
def test_nor_with_constraints_drivers_and_any_output(output, tmp_path):
    body, target = tube(rig := tail()), props.linked("Target", None)
    sway(target)
    rig.pose.bones["b3"].constraints.new("IK").target = target
    props.key(rig.pose.bones["b3"].constraints[0], "influence", {1: 0.2, 9: 0.9})
    rig.pose.bones["b1"].driver_add("scale", 0).driver.expression = "1 + frame / 500"
    rig.pose.bones["b2"].location.x, body.physbake.output = 0.1, output
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    check_stays_up_to_date([rig, body])


SAID = {
    "softer": 'the settings of "Rig" changed',
    "looser": 'the settings of "Body" changed',
    **dict.fromkeys(("rekeyed", "keyed", "stepped"), 'the animation of "Rig" changed'),
    "sculpted": 'the shape of "Body" changed',
    "repainted": 'the shape of "Body" changed',
    "raised": 'the place of "Floor" changed',
    "deleted": '"Floor" is gone',
    "posed": 'the pose of "Rig" changed',
    "slowed": "the scene's frame rate changed",
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_says_what_changed(change, tmp_path):
    tube(rig := tail())
    props.add_kind(props.block("Floor", (3, 3, 1), (0, 0, -0.55)), "COLLIDER")
    bake()
    bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(path))
    rig, body, floor = (bpy.data.objects[name] for name in ("Rig", "Body", "Floor"))
    assert not reasons()
    rig.physbake.mute = True  # As Edit Animation does.
    change(rig, body, floor)
    assert reasons()["Body"] == SAID[change.__name__]
    # The rig's capsules are fitted to the body's shape, and depend on nothing else of the body.
    said = SAID[change.__name__]
    assert ("Rig" in reasons()) == ("Body" not in said or "the shape" in said)
    bpy.ops.physbake.bake(outdated=True)
    assert not reasons()


def test_it_sees_into_nodes_drivers_and_wind():
    body, control = tube(tail()), props.linked("Control", None)
    tree = body.modifiers.new("Nodes", "NODES").node_group = new_modifier_tree("Nodes")
    moved = add_node(tree, "GeometryNodeSetPosition", 1, add_node(tree, "NodeGroupInput", 0)[0])
    add_node(tree, "NodeGroupOutput", 2, moved[0])
    control["size"], driver = 1.0, body.driver_add("scale", 0).driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id, target.data_path = control, '["size"]'
    for change in (
        lambda: setattr(moved[0].node.inputs["Offset"], "default_value", (0, 0, 1)),
        lambda: control.__setitem__("size", 2.0),
        lambda: bpy.ops.object.effector_add(type="WIND"),
        lambda: setattr(bpy.data.objects["Wind"].field, "strength", 5.0),
        lambda: setattr(body.physbake, "output", "MORPHS"),
        lambda: setattr(body, "name", "Renamed"),
    ):
        bake()
        assert not reasons()
        change()
        assert body.name in reasons()


def test_update_bakes_only_what_is_due_and_gives_what_a_whole_bake_would():
    bodies = [tube(tail(f"Rig {name}"), name) for name in "AB"]
    bake()
    kept = bodies[1].data.shape_keys.animation_data.nla_tracks[0].strips[0].action
    bodies[0].parent.physbake.mute = True
    bend(bodies[0].parent)
    assert list(reasons()) == ["A", "Rig A"]
    for _ in range(2):
        bpy.ops.physbake.bake(outdated=True)
        assert kept.name and not reasons()
    updated = snapshot()
    bake()
    assert snapshot() == updated and all(each.seconds for each in state().values())
    assert state()["A"].size == "32.3 kB"


def test_a_bake_without_what_it_meets_is_not_up_to_date():
    body = tube(tail())
    props.select_only(body)
    bpy.ops.physbake.bake(selected=True)
    assert reasons() == {"Body": 'it was baked without "Rig"'} and not state()["Rig"].is_baked


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(ledger.LedgerEntry._fields), inner, min_size=1)
    ),
    max_leaves=8,
)


def test_a_spoilt_record_only_loses_the_hints():
    tail()

    @settings(max_examples=40)
    @given(st.lists(st.fixed_dictionaries(dict.fromkeys(ledger.LedgerEntry._fields, JSON))) | JSON)
    def check(entries):
        tags.tag(bpy.context.scene, "ledger", entries=json.dumps(entries))
        assert list(state()) == ["Rig"]
        bake()
        assert not state()["Rig"].is_due

    check()


def spread_out():
    """One body of each system, 10 m apart, with a jiggle rig at the origin."""
    bpy.context.scene.frame_end = 6
    line = props.edges_through("Rope", np.linspace((10, -0.5, 0), (10, 0.5, 0), 11))
    props.add_rope(line, slack=0.1, start_at_rest=False)
    props.add_rigid_body(props.block("Crate", (0.2,) * 3, (20.0, 0.0, 0.2)), mass=1.0)
    flag = wardrobe.sheet(
        "Flag", wardrobe.lattice(np.linspace(30, 30.4, 5), np.linspace(0, 0.4, 5))
    )
    props.paint(flag, "Pins", np.arange(25) < 5)
    props.add_cloth(flag, pin_group="Pins")
    props.add_kind(water := props.block("Water", (0.2,) * 3, (40.0, 0.0, 0.0)), "LIQUID")
    water.physbake.liquid.spacing = 0.05
    tail(moving=False, gravity=1.0)
    bake()
    return bpy.data.objects


def updated():
    """Press Update. Returns the names that it baked, and the last frame of each object."""
    objects = [obj for obj in bpy.context.scene.objects if obj.name in state()]
    baked, run = set(), Pipeline.run

    def watched(pipeline, *arguments):
        baked.update(obj.name for obj in pipeline.objects)
        return run(pipeline, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "run", watched)
        bpy.ops.physbake.bake(outdated=True)
    assert not any(status.is_due for status in state().values())
    return baked, [motion(obj, [6]) for obj in objects], objects


def check_update(names):
    baked, seen, objects = updated()
    assert baked == set(names)
    bake()
    assert all(map(np.array_equal, seen, [motion(obj, [6]) for obj in objects]))


@pytest.mark.parametrize("name", ["Rope", "Crate", "Flag", "Water", "Rig"])
def test_update_leaves_out_what_never_comes_near(name):
    objects = spread_out()
    for _ in range(2):  # The second builds on the record of the first.
        objects[name].location.y += 0.1
        assert updated()[0] == {name}
    objects[name].location.y += 0.1
    check_update([name])


def test_update_leaves_out_a_distant_body_of_the_same_kind():
    objects = spread_out()
    for name, y in (("Flag", 10.0), ("Rope", 20.0)):
        props.copies(objects[name], np.array(objects[name].location) + np.outer((0, y), (0, 1, 0)))
    bake()
    for name in ("Flag", "Rope"):
        objects[name].location.y += 0.1
        check_update([name])


def test_update_takes_in_what_a_body_now_reaches_or_used_to_reach():
    crate = spread_out()["Crate"]
    crate.location.x = 10.0
    check_update(["Crate", "Rope"])
    crate.location.x = 0.0
    check_update(["Crate", "Rope", "Rig"])
    bpy.data.objects.remove(crate)
    check_update(["Rig"])
    bpy.data.objects.remove(bpy.data.objects["Flag"])
    check_update([])


def test_update_follows_joints_and_collections():
    objects = spread_out()
    props.add_kind(floor := props.block("Floor", (100, 9, 1), (0, 0, -0.7)), "COLLIDER")
    for name in ("Crate", "Flag", "Rig"):
        objects[name].physbake.colliders = bpy.data.collections.new("Nothing")
    joint = props.join(objects["Crate"], objects["Flag"], (30.0, 0.4, 0.0))
    bake()
    floor.location.z -= 0.01
    check_update(["Rope", "Water"])
    objects["Flag"].physbake.cloth.damping = 0.5
    check_update(["Crate", "Flag"])
    bpy.data.objects.remove(joint)
    check_update(["Crate", "Flag"])


def test_update_follows_a_change_through_the_load_of_a_rope():
    bpy.context.scene.frame_end = 6
    line = props.edges_through("Rope", np.linspace((0, 0, 1), (1, 0, 1), 11))
    arm = props.block("Arm", (0.4, 20.0, 0.2), (1.0, 0.0, 1.0))
    props.add_rope(line, start_at_rest=False, pin_end=False, end_target=arm, end_mass=5.0)
    rig = tail(moving=False, gravity=1.0)
    rig.parent, rig.location = arm, (0.0, -9.0, 0.5)
    bake()
    line.physbake.rope.length = 0.5
    check_update(["Rope", "Rig"])


def test_update_follows_a_change_through_a_body_that_it_only_needed():
    bpy.context.scene.frame_end = 6
    line = props.edges_through("Rope", np.linspace((-6, 0.7, -0.12), (6, 0.7, -0.12), 61))
    props.add_rope(line, slack=0.0, start_at_rest=False)
    crate = props.block("Crate", (0.4,) * 3, (0.0, 30.0, -0.45))
    props.add_rigid_body(crate, mass=50.0, velocity=(0.0, 0.0, 7.0))
    a, b = (tail(name, moving=False, gravity=1.0, radius=0.1, frequency=0.5) for name in "AB")
    a.location.x, b.location.x = -4.0, 4.5
    bake()
    crate.location.y, a.location.x = 0.7, -4.1
    check_update(["Crate", "Rope", "A", "B"])


def test_flesh_depends_on_the_shape_of_the_other_meshes_on_its_rig():
    rig = tail(jiggle=slice(0))
    bend(rig)
    body, sleeve, boot = (tube(rig, name, layer=False) for name in ("Body", "Sleeve", "Boot"))
    for obj in (body, sleeve):
        props.add_layer(obj, "SMOOTH", spares_bones=True)
    check_stays_up_to_date([body, sleeve])
    bake()
    boot.data.vertices[0].co.x += 0.1
    boot.data.update()
    assert {"Body", "Sleeve"} <= set(reasons())
