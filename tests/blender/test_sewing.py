"""Real sewing patterns on their body: Sew, a plain Bake of the panels, and wearing the result."""

import bpy
import numpy as np
import pytest

from physbake.addon.bake.job import BakeJob
from physbake.addon.blender import arrays
from physbake.addon.demo import props, wardrobe
from physbake.addon.kinds.cloth.pattern import seams_of, warps_of
from physbake.core.numerics.graphs import components
from physbake.tests.crossings import crossings, edge_strains
from physbake.tests.scenes.blender import shown, snapshot
from physbake.tests.scenes.outfit import animate, mean_body, rigged
from physbake.tests.scenes.patterns import panels


def is_welded(garment):
    """Whether each seam has closed, and its ends are shown as one vertex."""
    (weld,) = (each for each in garment.modifiers if each.type == "WELD")
    count, seams = len(shown(garment)), seams_of(garment.data)
    weld.show_viewport = False
    gaps = np.subtract(*shown(garment)[seams.T])
    weld.show_viewport = True
    return (
        abs(gaps).max() < 1e-5
        and count <= components(len(garment.data.vertices), *seams.T).max() + 1
    )


def two_panels():
    """Each of 5 by 5 vertices, with a seam between them."""
    bpy.context.scene.frame_end = 2
    places = np.linspace(0.0, 0.2, 5)
    grid = wardrobe.sheet("Half", wardrobe.lattice(places, places))
    points, faces = arrays.positions_of(grid.data), [e.vertices[:] for e in grid.data.polygons]
    mesh, seams = bpy.data.meshes.new("Panels"), [(20 + k, 25 + k) for k in range(5)]
    both = np.vstack([points, np.add(points, (0.3, 0.0, 0.0))])
    mesh.from_pydata(both.tolist(), seams, [*faces, *np.add(faces, 25).tolist()])
    bpy.data.objects.remove(grid)
    return props.add_cloth(props.linked("Panels", mesh))


@pytest.mark.parametrize(
    ("pattern", "hem", "reach"), [("dress_pencil", 0.4, 0.2), ("js_mean_all", 0.08, 0.5)]
)
def test_a_pattern_is_sewn_onto_its_body(pattern, hem, reach):
    body, garment = mean_body(), props.add_cloth(panels(pattern, 0.03))
    bpy.context.scene.frame_end, flat = 1, arrays.positions_of(garment.data)
    bpy.ops.physbake.sew()
    points = shown(garment)
    assert is_welded(garment) and crossings([garment], [body]) == [0]
    for side in (-1.0, 1.0):  # It lies on each shoulder, and the sleeves go along the arms.
        assert points[side * points[:, 0] > 0.0, 2].max() > 1.43
        assert (side * points[:, 0]).max() > reach
    assert points[:, 2].min() == pytest.approx(hem, abs=0.08)
    assert np.array_equal(arrays.positions_of(garment.data), flat)


def test_a_sewn_shirt_is_worn_into_a_run():
    body = mean_body()
    animate(rig := rigged(body), "run", 4)
    shirt = props.add_cloth(panels("shirt_mean"))
    bpy.ops.physbake.sew()
    assert shirt.find_armature() == rig == shirt.parent and rig.data.pose_position == "POSE"
    vertices, _, weights = arrays.weights_of(shirt.data)
    assert np.bincount(vertices, weights, len(shirt.data.vertices)).min() > 0.9
    bpy.ops.physbake.bake()
    assert not any(crossings([shirt], [body])) and is_welded(shirt)
    strains = edge_strains(shirt)
    assert strains.max() < 0.15 and np.quantile(strains, 0.99) < 0.05
    assert shown(shirt)[:, 1].mean() == pytest.approx(rig.pose.bones["chest"].head.y, abs=0.1)


def test_a_plain_bake_sews_panels_round_a_posed_body_and_clear_undoes_it():
    body = mean_body()
    animate(rigged(body), "walk", 2)
    shirt = props.add_cloth(panels("shirt_mean", 0.035))
    before = snapshot()
    bpy.ops.physbake.bake()
    assert not any(crossings([shirt], [body]))
    bpy.context.scene.frame_set(1)
    assert is_welded(shirt) and shown(shirt)[:, 2].max() > 1.4
    job = BakeJob(bpy.context.scene, [shirt], only_due=True)
    assert not list(job) and job.summary == "All bakes are up to date"
    bpy.ops.physbake.clear()
    assert snapshot() == before


def test_sewing_again_starts_from_the_panels_and_a_sewn_cloth_keeps_their_size():
    cloth = two_panels()
    bpy.context.scene.use_gravity = False
    bpy.ops.physbake.sew()
    first = shown(cloth)
    bpy.ops.physbake.sew()
    assert np.array_equal(shown(cloth), first) and len(first) == 45
    assert len(cloth.modifiers) == 1 and len(cloth.data.shape_keys.key_blocks) == 2
    key = cloth.data.shape_keys.key_blocks["Sewn"]
    key.points.foreach_set("co", (arrays.read(key.points, "co", 3) * 1.3).ravel())
    bpy.context.scene.frame_end = 12
    bpy.ops.physbake.bake()
    assert edge_strains(cloth)[-1].max() < 0.05


def test_the_warp_runs_up_the_uv_map():
    cloth = props.add_cloth(panels("shirt_mean", 0.06))
    points = arrays.positions_of(cloth.data).astype(float)
    upright = warps_of(cloth, cloth.data, points)[:, 2]
    is_torso = abs(abs(points[:, 1]) - 0.225) < 0.03
    assert abs(upright[is_torso]) == pytest.approx(1.0, abs=1e-4)
    assert abs(upright[~is_torso]) == pytest.approx(np.cos(np.radians(50.5)), abs=0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda obj: setattr(obj.physbake.cloth, "enabled", False), "no cloth is selected"),
        (lambda obj: setattr(obj.physbake.cloth, "sewing_time", 0.0), "Sewing Time is 0"),
        (lambda obj: obj.modifiers.new("Mirror", "MIRROR"), "apply any Mirror"),
        (
            lambda obj: props.add_cloth(wardrobe.sheet("Plain", np.eye(4, 3).reshape(2, 2, 3))),
            "no seams",
        ),
    ],
)
def test_what_cannot_be_sewn_is_refused(spoil, message):
    spoil(two_panels())
    before = snapshot()
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.physbake.sew()
    assert snapshot() == before


@pytest.mark.parametrize("is_sewn", [True, False])
def test_a_garment_is_exported_as_one_surface(tmp_path, is_sewn):
    cloth, scene = two_panels(), bpy.context.scene
    props.add_kind(props.block("Post", (0.004, 0.004, 0.004), (0.21, 0.1, -0.033)), "COLLIDER")
    cloth.rotation_euler.y, cloth.location.z = 0.3, 0.05
    props.select_only(cloth)
    if is_sewn:
        bpy.ops.physbake.sew()
    bpy.ops.physbake.bake()
    scene.frame_set(2)
    bounds = np.ptp(shown(cloth), axis=0)
    assert is_welded(cloth)
    bpy.ops.physbake.export(filepath=str(tmp_path / "sewn.glb"))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "sewn.glb"))
    bpy.context.scene.frame_set(2)
    assert np.ptp(shown(bpy.data.objects["Panels"]), axis=0) == pytest.approx(bounds, abs=5e-3)


def test_bones_keep_the_seams_closed_and_it_can_be_sewn_again():
    cloth = two_panels()
    bpy.context.scene.use_gravity = False
    bpy.ops.physbake.sew()
    bpy.context.scene.use_gravity, bpy.context.scene.frame_end = True, 6
    props.paint(cloth, "Pins", np.arange(50) < 5)
    cloth.physbake.cloth.pin_group, cloth.physbake.output = "Pins", "BONES"
    bpy.ops.physbake.bake()
    bpy.context.scene.frame_set(6)
    assert len(shown(cloth.physbake.result)) == 45
    props.select_only(cloth)
    assert bpy.ops.physbake.sew() == {"FINISHED"} and not cloth.physbake.result


def test_pins_on_a_seam_do_not_hold_it_open():
    cloth = two_panels()
    props.paint(cloth, "Pins", np.arange(50) % 5 == 0)
    cloth.physbake.cloth.pin_group, bpy.context.scene.use_gravity = "Pins", False
    bpy.ops.physbake.sew()
    assert is_welded(cloth)
