"""The mesh that cloth and soft bodies simulate: coarse meshes, modifier stacks, text and curves."""

import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mathutils import Vector

from physbake.addon.bake.inputs import Inputs
from physbake.addon.bake.staleness import statuses
from physbake.addon.blender import arrays
from physbake.addon.blender.nodes import add_node, new_modifier_tree
from physbake.addon.demo import props
from physbake.addon.preview import vertex_count
from physbake.addon.read.coarseness import edge_lengths
from physbake.addon.read.remesh import remesh
from physbake.core.geometry.normals import area_vectors
from physbake.tests.scenes.blender import bake, bake_and_watch, motion, reset, shown, snapshot, tail
from physbake.tests.scenes.world import block, empty, sheet, with_kind


def plane(frames=8, **chosen):
    """A cloth of one quad, 1 m wide, that hangs from its edge at +y."""
    bpy.context.scene.frame_end = frames
    bpy.ops.mesh.primitive_plane_add(size=1.0)
    obj = with_kind(bpy.context.object, "CLOTH", **{"resolution": 8, "pin_group": "Pins", **chosen})
    props.paint(obj, "Pins", (arrays.positions_of(obj.data)[:, 1] > 0.0) * 1.0)
    return obj


def modifier(obj, kind, **values):
    made = obj.modifiers.new(kind.title(), kind)
    for name, value in values.items():
        setattr(made, name, value)
    return made


def subdivided_plane(**chosen):
    modifier(obj := plane(**chosen), "SUBSURF", subdivision_type="SIMPLE")
    return obj


def counted(obj):
    props.select_only(obj)
    vertex_count.recount()
    return vertex_count.vertex_count_of(obj)


def evaluated_points(obj):
    """What the object itself shows, whatever its type, in world space."""
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    placement = arrays.transform_of(evaluated.matrix_world)
    return arrays.positions_of(evaluated.to_mesh()) @ placement[:3] + placement[3]


def check_promises(obj):
    """The preview shows what the bake will, which is what was simulated, and Clear undoes it.

    The object must have no animation. Returns its baked motion, and leaves it baked.
    """
    props.select_only(obj)
    scene, before = bpy.context.scene, snapshot()
    frames = range(1, scene.frame_end + 1)
    scene.physbake.preview = True
    scene.frame_set(frames[-1])
    previewed = evaluated_points(scene.objects.get(f"{obj.name} preview", obj))
    scene.physbake.preview = False
    scene.frame_set(1)
    assert snapshot() == before

    offsets = np.array([track.offsets for track in bake_and_watch()[obj.name]])
    baked = motion(obj, frames)
    assert obj.hide_render
    assert not obj.physbake.result.hide_render
    assert abs(baked - baked[0] - offsets + offsets[0]).max() < 1e-4
    assert abs(baked[-1] - previewed).max() < 1e-4
    assert abs(baked[-1] - baked[0]).max() > 0.05
    assert not statuses(scene, Inputs(scene))[obj.name].is_due
    assert counted(obj) == baked.shape[1]

    bpy.ops.physbake.clear()
    assert snapshot() == before
    assert bake() == ""
    assert np.array_equal(motion(obj, frames), baked)
    return baked


def multires_plane():
    name = modifier(obj := plane(), "MULTIRES").name
    for _ in range(3):
        bpy.ops.object.multires_subdivide(modifier=name, mode="LINEAR")
    return obj


@pytest.mark.parametrize("make", [plane, subdivided_plane, multires_plane])
def test_a_plane_bends_and_hangs_from_just_its_pinned_edge(make):
    cloth, fine = make(), sheet((3.0, 0.0, 0.0), 1.0, 8, pin_group="Pins")
    props.paint(fine, "Pins", (arrays.positions_of(fine.data)[:, 1] > 0.49) * 1.0)
    baked = check_promises(cloth)
    assert baked.shape[1] == 81
    assert not cloth.physbake.result.modifiers  # So the render has the viewport's vertices.
    assert np.array_equal(abs(baked[-1] - baked[0]).max(axis=1) < 1e-6, baked[0, :, 1] > 0.499)
    heights = [np.sort(each[:, 2]) for each in (baked[-1], motion(fine, [8])[0])]
    assert abs(heights[0] - heights[1]).max() < 0.01
    assert fine.physbake.result is None


def test_a_partial_weight_and_the_uv_map_carry_over():
    cloth = plane(2)
    cloth.vertex_groups["Pins"].add([2, 3], 0.5, "REPLACE")
    props.paint(cloth, "Other", np.array([0.0, 1.0, 0.0, 1.0]))
    bake()
    mesh = cloth.physbake.result.data
    x, y, _ = arrays.positions_of(mesh).T
    weights = np.zeros((2, len(x)))
    vertices, groups, values = arrays.weights_of(mesh)
    weights[groups, vertices] = values
    assert cloth.physbake.result.vertex_groups.keys() == ["Pins", "Other"]
    assert np.allclose(weights, [0.5 * (y > 0.499), x + 0.5], atol=1e-4)
    corners = arrays.read(mesh.loops, "vertex_index", dtype=np.int32)
    uvs = arrays.read(mesh.uv_layers[0].uv, "vector", 2)
    assert np.allclose(uvs, np.column_stack([x, y])[corners] + 0.5, atol=1e-4)


def test_a_hook_on_a_corner_carries_the_refined_edge():
    cloth, handle = plane(), empty((0.0, 0.0, 0.0))
    modifier(cloth, "HOOK", object=handle, falloff_type="NONE").vertex_indices_set([3])
    props.key(handle, "location", {1: (0.0, 0.0, 0.0), 8: (-0.1, 0.0, 0.3)})
    bake()
    first, last = motion(cloth, [1, 8])
    edge = first[:, 1] > 0.499
    assert np.allclose((last - first)[edge], (first[edge, :1] + 0.5) * (-0.1, 0, 0.3), atol=1e-4)


def test_quick_jelly_on_the_default_cube_bulges():
    bpy.context.scene.frame_end = 16
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    bpy.ops.physbake.quick_effect(effect="JELLY")
    cube.physbake.soft.tet_count = 500
    bpy.ops.physbake.bake()
    baked = motion(cube, range(1, 17))
    is_side = baked[0, :, 0] > 0.999
    assert np.ptp(baked[:, is_side, 0], axis=1).max() > 0.05  # A flat side would give 0.
    assert len(cube.data.vertices) == 8


def test_the_artist_chooses_where_the_simulation_stands():
    cloth = with_kind(sheet((0.0, 0.0, 0.0), 1.0, 8), "CLOTH")
    bpy.context.scene.frame_end, chosen = 3, cloth.physbake.cloth
    modifier(cloth, "SUBSURF", levels=1, render_levels=3)
    modifier(cloth, "SOLIDIFY", thickness=0.05)
    chosen.last_modifier = "Subsurf"
    for place, count, live in (
        ("AUTO", 81, 2),
        ("AFTER", 289, 1),
        ("LAST", 578, 0),
        ("FIRST", 81, 2),
    ):
        chosen.stack_place = place
        assert counted(cloth) == count
        assert len(bake_and_watch()[cloth.name][0].offsets) == count
        assert len((cloth.physbake.result or cloth).modifiers) == live
    chosen.stack_place, chosen.last_modifier = "AFTER", "Gone"
    with pytest.raises(RuntimeError, match=r'"Grid".*after the modifier "Gone", which it lacks'):
        bpy.ops.physbake.bake()
    chosen.stack_place = "FIRST"
    modifier(cloth, "HOOK", object=empty((0.0, 0.0, 0.0)))
    assert 'simulated after "Hook", because that animates it' in bake()


def test_which_meshes_are_refined():
    assert counted(plane(refine="NEVER")) == counted(subdivided_plane(refine="NEVER")) == 4
    assert counted(sheet((0.0, 0.0, 0.0), 1.0, 4)) == 25
    assert counted(sheet((0.0, 0.0, 0.0), 1.0, 4, refine="ALWAYS", resolution=16)) == 289
    (ribbon := plane(resolution=32)).scale.y = 0.1
    assert counted(ribbon) == 65 * 5
    modifier(thick := plane(), "SOLIDIFY")
    assert counted(thick) == 81
    proxy, rider = plane(), empty((0.0, 0.0, 0.0))
    rider.parent, rider.parent_type = proxy, "VERTEX"
    assert counted(proxy) == 4


@pytest.mark.parametrize("output", ["MORPHS", "BONES", "CACHE"])
def test_every_output_shows_the_refined_mesh(output, tmp_path):
    cloth = subdivided_plane()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bake()
    exact = motion(cloth, range(1, 9))
    cloth.physbake.output = output
    bake()
    assert abs(motion(cloth, range(1, 9)) - exact).max() < 0.01


def test_a_subdivided_plane_has_no_tension_at_rest():
    modifier(cloth := plane(2), "SUBSURF")
    bpy.ops.physbake.add_tension_map()
    bake()
    mesh = cloth.physbake.result.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    for name in "stretch", "compression":
        assert arrays.read(mesh.attributes[name].data, "value").max() < 1e-4


def test_instances_before_the_simulation_become_faces():
    cloth = plane(refine="NEVER", stack_place="LAST", pin_group="")
    modifier(cloth, "NODES", node_group=(tree := new_modifier_tree("Scatter")))
    points, tile = (
        add_node(tree, "NodeGroupInput", 0),
        add_node(tree, "GeometryNodeMeshGrid", 0, 0.2, 0.2),
    )
    tiles = add_node(tree, "GeometryNodeInstanceOnPoints", 1, points[0], None, tile[0])
    add_node(tree, "NodeGroupOutput", 2, tiles[0])
    assert check_promises(cloth).shape[1] == 4 * 9


@pytest.mark.parametrize("current", [1, 8])
def test_an_armature_that_is_keyed_off_lets_go_of_the_pins(current):
    rig, cloth = tail(jiggle=slice(0), moving=False), plane(refine="NEVER")
    props.bind_along_chain(cloth, rig)
    rig.pose.bones["b0"].location.z = 0.1
    props.key(cloth.modifiers[0], "show_viewport", {1: True, 5: False})
    plain = motion(cloth, [1, 8])
    bpy.context.scene.frame_set(current)
    bake()
    baked = motion(cloth, [1, 8])
    assert np.allclose(baked[:, 2:], plain[:, 2:], atol=1e-5)
    assert np.linalg.norm(baked[1, 0] - baked[1, 2]) == pytest.approx(1.0, abs=0.06)


def test_animation_without_effect_is_named():
    cloth = plane(3, refine="NEVER", pin_group="")
    assert bake() == bake() == ""
    bpy.ops.physbake.clear()  # Over a bake, a new shape key would be a fix.
    cloth.shape_key_add(name="Basis")
    props.key(cloth.shape_key_add(name="Swell"), "value", {1: 0.0, 3: 1.0})
    assert "animation of its shape keys has no effect" in bake()
    props.key(modifier(cloth, "DISPLACE"), "strength", {1: 0.0, 3: 0.1})
    assert 'animation of its modifier "Displace"' in bake()
    props.key(cloth, "scale", {1: (1, 1, 1), 3: (2, 2, 2)})
    assert "animation of its scale" in bake()
    cloth.physbake.cloth.pin_group = "Pins"
    assert "no effect" not in bake()
    modifier(cloth, "SOFT_BODY")
    assert "Blender's Soft Body modifier moves it too" in bake()


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(3, 24), st.floats(0.1, 0.5))
def test_a_remeshed_polygon_keeps_its_area_and_has_no_long_edge(seed, corners, length):
    random = np.random.default_rng(seed)
    angles = (np.arange(corners) + random.uniform(0.0, 0.4, corners)) * 2.0 * np.pi / corners
    outline = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(corners)])
    outline *= random.uniform(0.5, 1.0, (corners, 1))
    mesh, scale = bpy.data.meshes.new("Polygon"), random.uniform(0.5, 2.0, 3)
    mesh.from_pydata(outline, [], [range(corners)])
    area = mesh.polygons[0].area
    remesh(mesh, scale, length, is_from_curve=False)
    points = arrays.positions_of(mesh)
    assert not mesh.validate()
    assert np.allclose(points[:corners], outline, atol=1e-6)
    assert edge_lengths(mesh, points * scale).max() < 1.4143 * length
    areas = area_vectors(points, arrays.triangles_of(mesh))[:, 2]
    assert abs(areas).sum() == pytest.approx(area, rel=1e-4)


def text(**values):
    bpy.ops.object.text_add(rotation=(1.0, 0.0, 0.0), location=(0.0, 0.0, 0.15))
    for name, value in {"body": "Po", **values}.items():
        setattr(bpy.context.object.data, name, value)
    return bpy.context.object


def letters():
    return text(extrude=0.08)


def disc():
    bpy.ops.curve.primitive_bezier_circle_add(radius=0.3, location=(0.0, 0.0, 0.3))
    curve = bpy.context.object.data
    curve.dimensions, curve.fill_mode, curve.use_path = "2D", "BOTH", True
    return bpy.context.object


def hose():
    bpy.ops.curve.primitive_bezier_curve_add(radius=0.4, location=(0.0, 0.0, 0.3))
    bpy.context.object.data.bevel_depth, bpy.context.object.data.use_fill_caps = 0.08, True
    return bpy.context.object


def patch():
    bpy.ops.surface.primitive_nurbs_surface_surface_add(radius=0.5, location=(0.0, 0.0, -0.1))
    return bpy.context.object


def blob():
    for x in (0.25, 0.0):
        bpy.ops.object.metaball_add(radius=0.3, location=(x, 0.0, 0.3))
    bpy.data.objects["Mball"].data.resolution = 0.08
    return bpy.data.objects["Mball"]


def on_a_floor(obj, kind):
    bpy.context.scene.frame_end = 8
    block("COLLIDER", (0.0, 0.0, -2.0), 4.0)
    return with_kind(obj, kind, resolution=8, **({"tet_count": 400} if kind == "SOFT" else {}))


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (text, "CLOTH"),
        (disc, "CLOTH"),
        (patch, "CLOTH"),
        (hose, "SOFT"),
        (blob, "SOFT"),
        (letters, "SOFT"),
    ],
)
def test_text_and_curves_land_on_a_floor(make, kind):
    obj = on_a_floor(make(), kind)
    obj.data.materials.append(red := bpy.data.materials.new("Red"))
    seen = evaluated_points(obj)
    baked = check_promises(obj)
    assert np.allclose([baked[0].min(0), baked[0].max(0)], [seen.min(0), seen.max(0)], atol=1e-5)
    assert -1e-4 < baked[..., 2].min() < 0.01
    instances = bpy.context.evaluated_depsgraph_get().object_instances
    assert sum(each.object.type == "MESH" for each in instances) == 2  # The floor and the bake.
    assert [slot.material for slot in obj.physbake.result.material_slots] == [red]


def test_a_curve_keeps_its_later_modifiers_and_exports(tmp_path):
    obj = on_a_floor(disc(), "CLOTH")
    modifier(obj, "SOLIDIFY", thickness=0.02)
    bake()
    (live,) = obj.physbake.result.modifiers
    assert (live.type, live.thickness) == ("SOLIDIFY", pytest.approx(0.02))
    exact = motion(obj, range(1, 9))
    for output in "BONES", "MORPHS":
        obj.physbake.output = output
        bake()
        assert abs(motion(obj, range(1, 9)) - exact).max() < 0.01

    obj.physbake.output, name = "SHAPE_KEYS", obj.name
    bake()
    bpy.ops.physbake.export(filepath=str(tmp_path / "disc.glb"))
    reset()
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "disc.glb"))
    bpy.context.scene.frame_set(8)
    assert np.allclose(shown(bpy.data.objects[name]).min(0), exact[-1].min(0), atol=1e-3)


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (text, lambda data: setattr(data, "body", "Pa")),
        (patch, lambda data: setattr(data.splines[0].points[0], "co", (0.0, 0.0, 1.0, 1.0))),
        (blob, lambda _: setattr(bpy.data.objects["Mball.001"].data.elements[0], "radius", 0.2)),
    ],
)
def test_an_edit_to_its_data_makes_the_bake_out_of_date(make, edit):
    obj, scene = on_a_floor(make(), "CLOTH"), bpy.context.scene
    scene.frame_end = 2
    bake()
    edit(obj.data)
    assert statuses(scene, Inputs(scene))[obj.name].is_due


@pytest.mark.parametrize("make", [lambda: props.block("Cube", (0.3,) * 3, (0, 0, 0.3)), letters])
def test_a_later_stage_feels_the_refined_body(make):
    body = with_kind(make(), "SOFT", resolution=4, tet_count=200)
    body.location += Vector((0.0, 0.6, 0.2)) - Vector(evaluated_points(body).mean(axis=0))
    body.location.z += 0.3
    rig, bpy.context.scene.frame_end = tail(moving=False), 8
    bake()
    heights = motion(rig, [1, 8])[:, -1, 1, 2]
    assert heights[0] == pytest.approx(0.0, abs=1e-6)
    assert heights[1] < -0.05


def test_a_curve_without_a_steady_surface_is_refused():
    obj = on_a_floor(hose(), "SOFT")
    props.key(obj.data, "bevel_factor_end", {1: 1.0, 8: 0.5})
    before = snapshot()
    with pytest.raises(RuntimeError, match="number of vertices changes on frame"):
        bpy.ops.physbake.bake()
    assert snapshot() == before
    obj.data.bevel_depth = 0.0
    with pytest.raises(RuntimeError, match="shows no surface"):
        bpy.ops.physbake.bake()


@pytest.mark.parametrize("levels", [0, 3])
def test_a_plane_that_is_pinned_by_all_its_corners_hangs_by_those(levels):
    obj = plane(2)
    obj.vertex_groups["Pins"].add(range(4), 1.0, "REPLACE")
    if levels:
        obj.modifiers.new("Subdivision", "SUBSURF").levels = levels
    bake()
    first, last = motion(obj.physbake.result, [1, bpy.context.scene.frame_end])
    assert (np.linalg.norm(last - first, axis=1) < 1e-6).sum() == 4
    assert not any(
        each.name.startswith("physbake c") for each in obj.physbake.result.data.attributes
    )
