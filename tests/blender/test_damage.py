"""Tears, dents, creases, and shards that wait for a blow."""

import bpy
import numpy as np
import pytest

from physbake.addon.demo import props, wardrobe
from physbake.addon.demo.scenes import SCENES
from physbake.core.numerics.graphs import components
from physbake.tests.crossings import crossings
from physbake.tests.scenes.blender import bake, motion
from physbake.tests.scenes.keyable import breeze, floor


def frames(last):
    bpy.context.scene.frame_end = last
    return range(1, last + 1)


def shown_mesh(obj, frame):
    bpy.context.scene.frame_set(frame)
    shown = obj.physbake.result or obj
    return shown.evaluated_get(bpy.context.evaluated_depsgraph_get()).data


def piece_count(obj, frame):
    mesh = shown_mesh(obj, frame)
    edges = np.array([edge.vertices[:] for edge in mesh.edges], np.int32)
    return len(np.unique(components(len(mesh.vertices), *edges.T)))


def pull(cloth, is_pulled, last, distance):
    """A shape key draws some vertices along x, evenly."""
    key = [cloth.shape_key_add(name="Pull") for _ in range(2)][1]
    for point, pulled in zip(key.data, is_pulled, strict=True):
        point.co.x += distance * pulled
    props.key(key, "value", {1: 0.0, last: 1.0}, "LINEAR")


def stretched_sheet(cells, **settings):
    """It is a metre long, and 1% longer on each frame."""
    bpy.context.scene.use_gravity = False
    points = wardrobe.lattice(np.linspace(0, 1, cells + 1), np.linspace(0, 0.5, cells // 2 + 1))
    cloth, xs = wardrobe.sheet("Sheet", points), points[..., 0].ravel()
    props.paint(cloth, "Pins", (xs == 0.0) | (xs == 1.0))
    props.paint(cloth, "Left", (xs > 0.15) & (xs < 0.35))
    pull(cloth, xs, 61, 0.6)
    return props.add_cloth(cloth, pin_group="Pins", **settings)


@pytest.mark.parametrize("stretch", [0.2, 0.4])
@pytest.mark.parametrize("cells", [16, 40])
def test_a_sheet_tears_at_its_stretch_and_no_piece_crosses_another(cells, stretch):
    cloth, shot = stretched_sheet(cells, tear_stretch=stretch), frames(56)
    bpy.context.scene.use_gravity = True
    bpy.context.scene.gravity = (0.0, 0.0, -1.0)
    assert not bake()
    whole = len(cloth.data.vertices)
    first = next(frame for frame in shot if len(shown_mesh(cloth, frame).vertices) > whole)
    assert (first - 1) / 100.0 == pytest.approx(stretch, rel=0.1)
    assert piece_count(cloth, first - 1) == 1 and 2 <= piece_count(cloth, 56) <= 4
    assert not any(crossings([cloth.physbake.result], []))


def test_it_tears_only_where_it_is_painted():
    cloth = stretched_sheet(20, tear_stretch=0.1, tear_group="Left")
    frames(50)
    bake()
    mesh = shown_mesh(cloth, 50)
    edges = np.array([edge.vertices[:] for edge in mesh.edges], np.int32)
    sizes = np.bincount(components(len(mesh.vertices), *edges.T))
    assert 0.1 < sizes[sizes > 0].min() / sizes.sum() < 0.4


def test_a_torn_mesh_needs_nothing_of_the_add_on():
    cloth = stretched_sheet(12, tear_stretch=0.2)
    cloth.data.uv_layers.new()
    frames(40)
    bake()
    result = cloth.physbake.result
    assert [each.type for each in result.modifiers] == ["WELD"] and result.data.uv_layers
    assert not result.data.shape_keys.animation_data.drivers
    assert len(shown_mesh(cloth, 1).vertices) == len(cloth.data.vertices)


@pytest.mark.parametrize(("strength", "rips"), [(0.3, True), (1.0, False)])
def test_a_weak_seam_rips_before_the_cloth(strength, rips):
    bpy.context.scene.use_gravity = False
    line = np.linspace(0.0, 0.5, 9)
    panels = [wardrobe.lattice(line + start, line).reshape(-1, 3) for start in (0.0, 0.51)]
    quads = [
        face.vertices[:] for face in wardrobe.sheet("", wardrobe.lattice(line, line)).data.polygons
    ]
    mesh, points = bpy.data.meshes.new("Sewn"), np.vstack(panels)
    ends = [np.flatnonzero(np.isclose(points[:, 0], x)) for x in (0.5, 0.51)]
    mesh.from_pydata(points, np.column_stack(ends).tolist(), [*quads, *np.add(quads, 81).tolist()])
    cloth = props.linked("Sewn", mesh)
    props.paint(cloth, "Pins", (points[:, 0] == 0.0) | (points[:, 0] > 1.0))
    pull(cloth, points[:, 0], 61, 0.25)
    props.add_cloth(cloth, pin_group="Pins", tear_stretch=0.4, seam_strength=strength)
    frames(61)
    bake()
    xs = np.sort([each.co.x for each in shown_mesh(cloth, 61).vertices])
    assert (np.diff(xs).max() > 0.2) == rips


def springback(curvature_ratio):
    """The fraction of a rectangular beam's curvature that returns, if it is perfectly plastic."""
    return 1.5 / curvature_ratio - 0.5 / curvature_ratio**3


@pytest.mark.parametrize("ratio", [0.7, 2.0, 4.0])
def test_a_bar_that_is_bent_past_its_yield_springs_back_as_theory_says(ratio):
    bpy.context.scene.use_gravity = False
    length, depth, strain = 1.0, 0.125, 0.01
    bar = props.block("Bar", (length, depth, depth), (0, 0, 0))
    props.select_only(bar)
    bar.modifiers.new("Cuts", "REMESH").voxel_size = depth / 6.0
    bar.modifiers["Cuts"].mode, bar.modifiers["Cuts"].octree_depth = "BLOCKS", 6
    bar.modifiers["Cuts"].scale = 0.75
    bpy.ops.object.modifier_apply(modifier="Cuts")
    rest = np.array([each.co for each in bar.data.vertices])
    xs, grip = rest[:, 0], 0.4 * length
    props.paint(bar, "Pins", abs(xs) > grip)
    curvature = ratio * strain / (np.ptp(rest[:, 2]) / 2.0)
    key = [bar.shape_key_add(name="Bend") for _ in range(2)][1]
    angles, radii = curvature * xs, 1.0 / curvature - rest[:, 2]
    bent = np.column_stack(
        [radii * np.sin(angles), rest[:, 1], 1 / curvature - radii * np.cos(angles)]
    )
    key.points.foreach_set("co", bent.ravel())
    props.key(key, "value", {1: 0.0, 12: 1.0})
    own = {"young_modulus": 2e7, "damping": 1.0, "tet_count": 12_000, "poisson_ratio": 0.3}
    props.add_soft_body(bar, pin_group="Pins", yield_strain=strain, **own)
    props.key(bar.physbake.soft, "pin", {1: 1.0, 16: 0.0}, "CONSTANT")
    frames(26)
    bake()
    is_middle = abs(xs) < 0.6 * grip

    def curvature_of(points):
        terms = np.column_stack([points[:, 0] ** 2, points[:, 0], rest[:, 2], np.ones(len(xs))])
        return 2.0 * np.linalg.lstsq(terms[is_middle], points[is_middle, 2], rcond=None)[0][0]

    held, freed = (curvature_of(each[: len(xs)]) for each in motion(bar, [15, 26]))
    expected = springback(ratio) if ratio > 1.0 else 1.0
    assert 1.0 - freed / held == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(("radius", "stays"), [(0.0, False), (0.5, True), (0.02, False)])
def test_a_fold_that_is_tighter_than_the_crease_radius_stays(radius, stays):
    bpy.context.scene.use_gravity = False
    points = wardrobe.lattice(np.linspace(0.0, 0.3, 13), np.linspace(0.0, 0.1, 5))
    strip = wardrobe.sheet("Strip", points)
    props.paint(strip, "Pins", np.ones(65))
    key = [strip.shape_key_add(name="Roll") for _ in range(2)][1]
    for point in key.data:  # To a radius of 0.1.
        point.co.x, point.co.z = 0.1 * np.sin(10 * point.co.x), 0.1 - 0.1 * np.cos(10 * point.co.x)
    props.key(key, "value", {1: 0.0, 10: 1.0})
    props.paint(strip, "Soft", np.full(65, 0.99))
    props.add_cloth(strip, pin_group="Soft", bending=0.01, crease_radius=radius, damping=0.5)
    props.key(strip.physbake.cloth, "pin", {1: 1.0, 16: 0.0}, "CONSTANT")
    frames(48)
    bake()
    ends = motion(strip, [48])[0].reshape(13, 5, 3)[[0, -1], 2]
    assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(0.23 if stays else 0.3, abs=0.02)


def wall(height=0.5, **settings):
    floor()
    whole = props.add_rigid_body(props.block("Wall", (1.6, 0.2, 1.0), (0, 0, height)))
    props.paint(whole, "Glue", [vertex.co.x < 0.0 for vertex in whole.data.vertices])
    for name, value in settings.items():
        setattr(whole.physbake.rigid, name, value)
    props.select_only(whole)
    bpy.ops.physbake.fracture(pieces=40)
    return list(whole.children)


def moves_of(shards, shot):
    places = []
    for frame in shot:
        bpy.context.scene.frame_set(frame)
        places.append([each.matrix_world.translation.copy() for each in shards])
    return np.linalg.norm(np.array(places) - places[0], axis=2)


@pytest.mark.parametrize("striker", ["RIGID", "COLLIDER", "SOFT"])
def test_shards_stand_under_a_load_and_in_a_breeze_until_they_are_struck(striker):
    shards, ball = wall(), props.block("Ball", (0.3,) * 3, (0, -1.5, 0.6))
    props.add_rigid_body(props.block("Vase", (0.15,) * 3, (0.6, 0, 1.076)))
    breeze()
    props.key(ball, "location", {20: (0, -1.5, 0.6), 28: (0, 1.5, 0.6)}, "LINEAR")
    if striker == "COLLIDER":
        props.add_kind(ball, striker)
    else:
        add = props.add_rigid_body if striker == "RIGID" else props.add_soft_body
        add(ball, release_frame=22)
    shot = frames(44)
    bake()
    moves = moves_of(shards, shot)
    assert moves[:21].max() < 1e-6 and moves[-1].max() > 0.5


@pytest.mark.parametrize("fault", ["in the air", "over an edge"])
def test_shards_that_nothing_holds_up_fall(fault):
    shards = wall(1.0 if fault == "in the air" else 0.5)
    bpy.data.objects["Floor"].location.x = 3.3 * (fault == "over an edge")
    shot = frames(12)
    bake()
    assert moves_of(shards, shot)[-1].max() > 0.3


def test_glue_holds_only_where_it_is_painted():
    shards = wall(1.5, glue=2e6, glue_group="Glue")
    for shard in shards:  # A sharp border, in place of the even slope that they have taken over.
        assert 0.0 < np.mean([v.groups[0].weight for v in shard.data.vertices if v.groups]) < 1.0
        props.paint(shard, "Sharp", np.full(len(shard.data.vertices), shard.location.x < 0.0))
        shard.physbake.rigid.glue_group = "Sharp"
    is_glued = np.array([each.location.x < 0.0 for each in shards])
    frames(36)
    bake()
    gaps = []
    for frame in (1, 36):
        bpy.context.scene.frame_set(frame)
        places = np.array([each.matrix_world.translation for each in shards])
        gaps.append(np.linalg.norm(places - places[:, None], axis=2))
    changes = abs(gaps[1] - gaps[0])
    assert np.median(changes[is_glued][:, is_glued]) < 0.005
    assert np.median(changes[~is_glued][:, ~is_glued]) > 0.05


@pytest.mark.parametrize("support", ["COLLIDER", "RIGID"])
def test_shards_fall_when_what_they_stand_on_goes(support):
    shards, ground = wall(), bpy.data.objects["Floor"]
    if support == "COLLIDER":
        props.key(ground.physbake.collider, "active", {1: True, 6: False})
    else:
        ground.physbake.collider.enabled = False
        props.add_rigid_body(ground, release_frame=6)
    shot = frames(18)
    bake()
    moves = moves_of(shards, shot)
    assert moves[5].max() < 1e-6 and moves[-1].min() > 0.8


@pytest.mark.parametrize("output", ["SHAPE_KEYS", "MORPHS", "CACHE"])
def test_a_torn_cloth_is_whole_at_first_and_can_be_exported(output, tmp_path):
    cloth = stretched_sheet(8, tear_stretch=0.1)
    cloth.physbake.output = output
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    frames(20)
    bake()
    assert bpy.ops.physbake.export(filepath=str(tmp_path / "shot.glb")) == {"FINISHED"}
    assert piece_count(cloth, 1) == 1 < piece_count(cloth, 20)


def test_the_banner_demo_tears_into_a_few_pieces_and_not_into_confetti():
    SCENES["banner"]()
    frames(30)
    bake()
    assert 2 <= piece_count(bpy.data.objects["Banner"], 30) <= 6
