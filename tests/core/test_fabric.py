"""Warp and weft, painted stiffness, elastic, layers, and a cloth on several cores."""

from dataclasses import replace

import numpy as np
import pytest

from physbake.core import threads
from physbake.core.settings.cloth import FABRICS
from physbake.core.solvers.deformable.explicit.partition import Partition
from physbake.tests.scenes.cloth import Sheet, drape, hang, panel

G, WEIGHTLESS = 9.81, (0.0, 0.0, 0.0)


class Woven(Sheet):
    def __init__(self, mesh, warp, **settings):
        super().__init__(mesh, **settings)
        self.warp = warp

    def body(self, *arguments):
        warps = None if self.warp is None else np.tile(self.warp, (len(self.points), 1))
        return replace(super().body(*arguments), warps=warps)


@pytest.mark.parametrize(
    ("warp", "grain", "stiffness"),
    [
        (None, 0.0, 100.0),
        ((0.0, 0.0, 1.0), 0.0, 100.0),
        ((1.0, 0.0, 0.0), 0.0, 50.0),
        ((0.0, 0.0, 1.0), np.pi / 2.0, 50.0),
    ],
)
def test_it_stretches_under_its_weight_as_the_upright_threads_say(warp, grain, stiffness):
    points, triangles = panel((0.5, 1.0), (4, 8))
    points = points[:, [0, 2, 1]]
    pins = {"pin_group": points[:, 2] > 0.499}
    settings = {"stretch": 100.0, "weft": 0.5, "grain": grain, "damping": 3.0, "max_stretch": 0.2}
    (shown,), _ = hang([Woven((points, triangles), warp, paints=pins, **settings)], 24)
    sag = -0.5 - shown[-1, points[:, 2] < -0.499, 2].mean()
    assert sag == pytest.approx(0.15 * G / (2.0 * stiffness), rel=0.05)


@pytest.mark.parametrize("weight", [0.5, 1.0])
def test_a_painted_strip_droops_as_a_stiffer_cantilever(weight):
    length, cells = 0.2, 14
    step, bending = length / cells, 0.02 / 100.0**weight
    strip = panel((length + step, 0.05), (cells + 1, 3), ((length - step) / 2.0, 0.0, 0.0))
    along = strip[0][:, 0]
    paints = {"pin_group": along < 1e-9, "stiffness_group": np.full(len(along), weight)}
    (shown,), _ = hang([Sheet(strip, paints=paints, bending=bending, stiffening=100.0)], 16)
    droop = -shown[-1, along > length - 1e-9, 2].mean()
    assert droop == pytest.approx(0.15 * G * length**4 / (8.0 * 0.02), rel=0.1)


def test_a_free_elastic_band_shortens_by_its_fraction():
    mesh = panel((0.5, 0.04), (20, 2))
    band = Sheet(
        mesh, paints={"elastic_group": np.ones(len(mesh[0]))}, elastic=0.3, compression=1.0
    )
    (shown,), _ = hang([band], 48, gravity=WEIGHTLESS)
    middle = shown[-1, abs(mesh[0][:, 1]) < 1e-9]
    assert np.linalg.norm(np.diff(middle, axis=0), axis=1).sum() == pytest.approx(0.35, rel=0.02)


@pytest.mark.parametrize("outer", [0, 1])
def test_of_two_sheets_that_cross_the_higher_layer_comes_out_on_top(outer):
    flat, (points, triangles) = panel((0.4, 0.4), (10, 10)), panel((0.3, 0.3), (9, 9))
    points[:, 2] = 0.01 * np.sin(12.0 * points[:, 0] + 0.1)
    sheets = [
        Sheet(mesh, layer=int(at == outer)) for at, mesh in enumerate([flat, (points, triangles)])
    ]
    shown, notes = hang(sheets, 2, gravity=WEIGHTLESS)
    middles = [each[-1, (abs(each[0, :, :2]) < 0.13).all(axis=1), 2].mean() for each in shown]
    assert not notes and middles[outer] > middles[1 - outer] + 0.002


def test_a_large_cloth_has_the_same_bits_on_any_number_of_threads():
    sheets, _, colliders = drape(56)
    assert Partition(56**2, 56**2).count == 2
    results = []
    for count in (1, 2):
        threads.set_thread_limit(count)
        results.append(hang(sheets, 7, colliders)[0][0])
    threads.set_thread_limit(0)
    assert np.array_equal(*results) and np.ptp(results[0][-1, :, 2]) > 0.1


def test_a_fabric_leaves_no_weave_of_the_last_one():
    assert all({"stretch", "weft", "shear", "bending"} <= each.values.keys() for each in FABRICS)
