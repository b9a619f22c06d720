"""Capes that are skinned to a ragdoll and pull on it, through the operators."""

import bmesh
import bpy
import numpy as np
import pytest

from physbake.addon.bake.plan import plan_stages
from physbake.addon.demo import props, wardrobe
from physbake.addon.read.context import BakeContext
from physbake.core.solvers.deformable.system import DeformableSystem
from physbake.tests.scenes.blender import bake, motion
from physbake.tests.scenes.world import (
    block,
    empty,
    head_of,
    lying_man,
    rope,
    sheet,
    with_kind,
)


def caped_man(how="SKIN"):
    """His rig, his cape, and the place of its hem. The collar is the first seven vertices."""
    rig, _, _ = lying_man(3.0)
    chest = head_of(rig, "spine_02", 1)
    cape = sheet(chest + np.array([0.0, 0.3, 0.2]), 0.6, 6, pin_group="Collar")
    props.paint(cape, "Collar", np.arange(49) < 7)
    if how == "PARENT":
        place = cape.matrix_world.copy()
        cape.parent, cape.parent_type, cape.parent_bone = rig, "BONE", "spine_02"
        bpy.context.view_layer.update()
        cape.matrix_world = place
    else:
        wardrobe.wear(cape, rig, "spine_02")
        props.paint(cape, "spine_01", np.linspace(0.0, 1.0, 49))
        props.paint(cape, "clavicle.l", np.arange(49) < 3)
    return rig, cape, chest + np.array([0.0, 0.6, 0.2])


@pytest.fixture
def simulated(monkeypatch):
    """It collects the solver's own positions, at the end of each frame after the first."""
    frames, end_frame = [], DeformableSystem.end_frame

    def record(system):
        end_frame(system)
        frames.append(system.nodes().positions)

    monkeypatch.setattr(DeformableSystem, "end_frame", record)
    return frames


def test_a_skinned_cape_whose_hem_is_caught_holds_its_ragdoll(simulated):
    rig, cape, hem = caped_man()
    empty(hem, "JOINT", body_a=cape)
    bpy.context.scene.frame_end = 17
    assert not bake()
    seen = motion(cape, range(2, 18))
    assert head_of(rig, "spine_02", 17)[2] > hem[2] - 1.0  # A free fall would be over 2 m.
    assert seen[-1, 45] == pytest.approx(hem, abs=0.05)
    assert np.linalg.norm(seen[:, 7:] - seen[:, :-7], axis=2).max() < 1.1 * 0.1
    assert np.linalg.norm(seen - simulated, axis=2).max() < 1e-4 * 0.6


def test_a_cape_that_snags_on_a_hook_holds_its_ragdoll():
    rig, cape, hem = caped_man()
    hole = hem + np.array([0.05, -0.15, 0.0])
    mesh = bmesh.new()
    mesh.from_mesh(cape.data)
    centres = [cape.matrix_world @ face.calc_center_median() for face in mesh.faces]
    mesh.faces.remove(list(mesh.faces)[np.linalg.norm(np.array(centres) - hole, axis=1).argmin()])
    mesh.to_mesh(cape.data)
    for size, drop in (((0.04, 0.04, 0.6), 0.0), ((0.5, 0.08, 0.04), 0.05)):
        with_kind(props.block("Hook", size, hole - (0.0, 0.0, drop)), "COLLIDER")
    bpy.context.scene.frame_end = 17
    assert not bake()
    seen = motion(cape, range(1, 18))
    assert head_of(rig, "spine_02", 17)[2] > hem[2] - 1.0  # A free fall would be over 2 m.
    assert np.linalg.norm(seen[-1] - hole, axis=1).min() < 0.1
    assert np.linalg.norm(seen[-1, 7:] - seen[-1, :-7], axis=1).max() < 1.1 * 0.1


@pytest.mark.parametrize(("how", "output"), [("PARENT", "SHAPE_KEYS"), ("SKIN", "CACHE")])
def test_a_worn_cape_is_seen_as_simulated_before_and_after_the_release(
    how, output, simulated, tmp_path
):
    rig, cape, hem = caped_man(how)
    cape.physbake.output, rig.physbake.ragdoll.release_frame = output, 4
    props.key(rig.pose.bones["spine_01"], "location", {1: (0, 0, 0), 8: (0.05, 0, 0)}, "LINEAR")
    empty(hem, "JOINT", body_a=cape)
    bpy.context.scene.frame_end = 8
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "cape.blend"))
    assert not bake()
    seen = motion(cape, range(2, 9))
    assert seen[-1, :7, 2].max() < hem[2] - 0.1
    assert np.linalg.norm(seen - simulated, axis=2).max() < 1e-4 * 0.6


def stage_count():
    scene = bpy.context.scene
    return len(plan_stages(BakeContext(scene, []), list(scene.objects)))


def test_a_loose_cape_joins_its_ragdoll_only_if_it_could_snag_and_covers_no_close_garment():
    rig, _, hem = caped_man()
    with_kind(next(e for e in rig.children if e.type == "MESH" and e.name != "Grid"), "COLLIDER")
    with_kind(props.block("Floor", (9.0, 9.0, 0.2), (0.0, 0.0, -0.1)), "COLLIDER")
    assert stage_count() == 2
    block("COLLIDER", hem - 1.0)
    assert stage_count() == 1
    bpy.ops.mesh.primitive_cylinder_add(radius=0.2, depth=0.5, end_fill_type="NOTHING")
    wardrobe.wear(with_kind(bpy.context.object, "CLOTH"), rig, "spine_01")
    scene = bpy.context.scene
    assert len(plan_stages(BakeContext(scene, []), list(scene.objects))[0].bodies) == 1


def test_a_cape_joins_its_ragdoll_if_it_is_held_and_plainly_skinned():
    rig, cape, hem = caped_man()
    assert stage_count() == 2
    line = rope(hem + np.array([0.0, 0.0, 1.0]), hem, end_target=cape)
    assert stage_count() == 1
    bpy.data.objects.remove(line)
    cape.physbake.cloth.stitch_group = "Collar"
    cape.physbake.cloth.stitch_target = block("COLLIDER", hem)
    assert stage_count() == 1

    modifier = cape.modifiers["Armature"]
    modifier.use_deform_preserve_volume = True
    assert stage_count() == 2
    modifier.use_deform_preserve_volume, rig.physbake.ragdoll.blend = False, 0.5
    assert stage_count() == 2
    rig.physbake.ragdoll.blend, constraint = 0.0, cape.constraints.new("COPY_LOCATION")
    constraint.target, constraint.subtarget = rig, "head"
    assert stage_count() == 2
