"""Wrinkles, the Cloth layer and painted springs, through the operators."""

import math

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.core.solvers.skin.constants import HALF_HOLD_FREQUENCY
from physbake.tests.crossings import edge_strains
from physbake.tests.scenes.blender import (
    BEND,
    check_bake,
    effect_of,
    motion,
    posed_limb,
    shown,
    sway,
)


def sheet(cuts, size=1.0):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=cuts, y_subdivisions=cuts, size=size)
    return bpy.context.object


def squeezed_sheet(factor, angle=0.0, cuts=160):
    """A hook scales it along a direction."""
    bpy.context.scene.frame_end = 1
    obj = sheet(cuts)
    hook = obj.modifiers.new("Squeeze", "HOOK")
    hook.object = props.linked("Handle", None)
    hook.vertex_indices_set(range(len(obj.data.vertices)))
    hook.falloff_type, hook.matrix_inverse = "NONE", Matrix.Rotation(-angle, 4, "Z")
    hook.object.rotation_euler.z, hook.object.scale.x = angle, factor
    props.select_only(obj)
    return obj


@pytest.mark.parametrize("angle", [0.0, 0.6])
def test_wrinkles_lie_across_the_compression_at_their_wavelength_and_height(angle):
    obj = squeezed_sheet(0.8, angle)
    props.add_layer(obj, "WRINKLES", wavelength=0.05, depth=1.0, threshold=0.0)
    heights = effect_of(obj)[0, :, 2].reshape(161, 161)[:160, :160]
    spectrum = abs(np.fft.rfft2(heights.T)) ** 2
    across, along = np.meshgrid(np.fft.fftfreq(160, 1 / 160), np.arange(81), indexing="ij")
    peak = np.hypot(across - 20.0 * math.cos(angle), along - 20.0 * math.sin(angle))
    mirrored = np.hypot(across + 20.0 * math.cos(angle), along + 20.0 * math.sin(angle))
    assert spectrum[np.minimum(peak, mirrored) < 9.0].sum() > 0.7 * spectrum.sum()
    assert np.ptp(heights) == pytest.approx(2.0 * 0.05 / math.pi * math.sqrt(0.2), rel=0.1)


@pytest.mark.parametrize("factor", [1.3, 0.97])
def test_skin_that_is_stretched_or_under_the_threshold_stays_smooth(factor):
    obj = squeezed_sheet(factor, cuts=40)
    props.add_layer(obj, "WRINKLES", wavelength=0.2)
    assert not effect_of(obj).any()


def test_a_mesh_too_coarse_for_its_wrinkles_is_told_so(capfd):
    obj = squeezed_sheet(0.7, cuts=10)
    props.add_layer(obj, "WRINKLES")
    assert not effect_of(obj).any() and "too large for its wrinkles" in capfd.readouterr().out


def rendered_contrast(folder):
    scene = bpy.context.scene
    if not scene.camera:
        scene.camera = props.linked("Camera", bpy.data.cameras.new("Camera"))
        scene.camera.location.z, scene.camera.data.lens = 1.0, 200.0
        props.linked("Sun", bpy.data.lights.new("Sun", "SUN")).rotation_euler.y = 1.0
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
    scene.render.resolution_x = scene.render.resolution_y = 96
    scene.render.filepath = str(folder / "frame.png")
    bpy.ops.render.render(write_still=True)
    pixels = np.reshape(bpy.data.images.load(scene.render.filepath).pixels, (96, 96, 4))[..., 0]
    return abs(np.diff(pixels, axis=1)).mean(), abs(np.diff(pixels, axis=0)).mean()


def test_the_wrinkle_material_renders_ridges_only_where_skin_is_compressed(tmp_path):
    obj = squeezed_sheet(0.7, cuts=10)
    for _ in range(2):
        bpy.ops.physbake.add_wrinkle_material()
    groups = [node for node in obj.active_material.node_tree.nodes if node.type == "GROUP"]
    assert len(groups) == 1
    groups[0].inputs["Wavelength"].default_value = 0.02
    across, along = rendered_contrast(tmp_path)
    assert across > 0.03 and across > 2.0 * along
    bpy.data.objects["Handle"].scale.x = 1.0
    assert rendered_contrast(tmp_path)[0] < 0.1 * across


def flap(frames=60, **settings):
    """A level sheet of 0.4 m, whose edge at the least y follows the animation."""
    bpy.context.scene.frame_end = frames
    obj = sheet(12, 0.4)
    props.paint(obj, "Free", (arrays.positions_of(obj.data)[:, 1] > -0.19) * 1.0)
    props.add_layer(obj, "CLOTH", weight_group="Free", **settings)
    return obj


def test_a_cloth_layer_hangs_from_what_is_not_weighted_and_keeps_its_lengths():
    obj = flap()
    plain, baked = check_bake(obj, range(1, 61))
    assert np.array_equal(baked[:, :13], plain[:, :13])
    assert baked[-1, -13:, 2] == pytest.approx(-0.4, abs=0.02)
    assert abs(edge_strains(obj)).max() < 0.05


def test_a_half_weighted_cloth_layer_sags_as_its_spring_says():
    obj = sheet(4)
    props.paint(obj, "Half", [0.5] * 25)
    props.add_layer(obj, "CLOTH", weight_group="Half", damping=1.0)
    assert effect_of(obj)[-1, :, 2] == pytest.approx(-9.81 / HALF_HOLD_FREQUENCY**2, rel=0.03)


def test_a_cloth_layer_lies_on_a_collider():
    obj = flap()
    props.add_kind(props.block("Table", (2.0, 2.0, 0.2), (0.0, 0.0, -0.25)), "COLLIDER")
    bpy.ops.physbake.bake()
    heights = motion(obj, range(1, 61))[..., 2]
    assert heights.min() > -0.15 and heights[-1, -13:].max() < -0.13


def test_a_cloth_layer_blows_in_the_wind():
    obj = flap(density=0.1)
    bpy.ops.object.effector_add(type="WIND", rotation=(-math.pi / 2, 0.0, 0.0))
    bpy.context.object.field.strength = 20.0
    bpy.ops.physbake.bake()
    assert motion(obj, range(40, 61))[:, -13:, 1].mean() > -0.1


def test_a_painted_jiggle_swings_as_the_painted_spring_does():
    effects = []
    for settings in (
        {"frequency": 9.0, "damping": 0.6},
        {
            "stiffness_group": "All",
            "painted_frequency": 9.0,
            "damping_group": "All",
            "painted_damping": 0.6,
        },
    ):
        obj = sheet(2)
        props.paint(obj, "All", [1.0] * 9)
        sway(obj)
        props.add_layer(obj, "JIGGLE", **settings)
        effects.append(effect_of(obj))
    assert abs(effects[0]).max() > 0.002 and effects[1] == pytest.approx(effects[0], abs=1e-5)


@pytest.mark.parametrize("name", ["push", "pull"])
def test_painted_push_and_pull_multiply_the_settings(name):
    results = []
    for settings in ({}, {name: 0.25}, {f"{name}_group": "Quarter"}):
        body = posed_limb(BEND, around=12, along=24)
        props.paint(body, "Quarter", [0.25] * len(body.data.vertices))
        props.add_layer(body, "RELAX", **settings)
        bpy.ops.physbake.bake()
        results.append(shown(body))
    assert abs(results[1] - results[0]).max() > 0.002
    assert results[2] == pytest.approx(results[1], abs=1e-5)
