"""Garments that are thick, dense or trimmed, baked on their proxy meshes with default settings."""

import bpy
import numpy as np
import pytest

from physbake.addon.bake.job import BakeJob
from physbake.addon.blender import arrays
from physbake.addon.demo import props
from physbake.tests.crossings import crossings, surface_of
from physbake.tests.scenes import garments
from physbake.tests.scenes.blender import bake, sway
from physbake.tests.scenes.drapery import drape


def on_frame(obj, frame):
    bpy.context.scene.frame_set(frame)
    return surface_of(obj)[0]


def test_a_solidified_blanket_keeps_its_thickness_and_the_report_names_its_proxy():
    cloth, ball = garments.blanket(30, 20)
    modelled = on_frame(cloth, 1)
    job = BakeJob(bpy.context.scene, [cloth])
    list(job)
    assert '"Cloth" on a proxy of 900 vertices' in job.summary
    assert not job.warnings
    assert on_frame(cloth, 1) == pytest.approx(modelled, abs=1e-6)
    front, back = np.split(on_frame(cloth, 20), 2)
    assert front[:, 2].min() < 0.0
    assert np.linalg.norm(front - back, axis=1) == pytest.approx(0.01, rel=0.01)
    assert not crossings([cloth], [ball])[-1]


@pytest.mark.parametrize("is_dirty", [False, True])
def test_buttons_and_a_pocket_stay_on(is_dirty):
    cloth, ball = garments.trimmed(30, 16)
    if is_dirty:
        garments.make_dirty(cloth)
    modelled = on_frame(cloth, 1)
    assert not bake()
    shown = on_frame(cloth, 16)
    assert not any(crossings([cloth], [ball]))
    is_sheet = abs(modelled[:, 2] - 0.5) < 1e-6
    for x in (-0.6, 0.0, 0.4):
        distances = np.linalg.norm(modelled - (x, 0.0, 0.505), axis=1)
        button = np.flatnonzero((distances < 0.021) & (modelled[:, 2] > 0.5005))
        before, after = (
            np.linalg.norm(e[button, None] - e[button], axis=2) for e in (modelled, shown)
        )
        assert after == pytest.approx(before, abs=1e-5)
        under = np.where(is_sheet, distances, np.inf).argmin()
        assert np.linalg.norm(shown[button].mean(axis=0) - shown[under]) < distances[under] + 0.01


def test_the_pins_of_a_thick_subdivided_cape_follow_exactly():
    cloth, _ = garments.blanket(14, 8, levels=2)
    is_pinned = arrays.positions_of(cloth.data)[:, 1] > 0.7
    props.paint(cloth, "Pins", is_pinned)
    cloth.physbake.cloth.pin_group, cloth.physbake.cloth.proxy_vertices = "Pins", 400
    sway(cloth)
    animated = on_frame(cloth, 8)
    assert not bake()
    offsets = np.linalg.norm(on_frame(cloth, 8) - animated, axis=1)
    assert offsets[is_pinned].max() < 1e-6
    assert offsets.max() > 0.3


def test_a_dense_sheet_drapes_as_a_light_one_does():
    hems = []
    for side in (50, 240):
        (cloth,), _ = drape(side, 10)
        assert bpy.ops.physbake.bake() == {"FINISHED"}
        hems.append((points := on_frame(cloth, 10))[:, 2].mean())
    assert hems[1] == pytest.approx(hems[0], abs=0.01)
    assert np.linalg.norm(points, axis=1).min() > 0.397  # The ball's faces are inside its radius.
