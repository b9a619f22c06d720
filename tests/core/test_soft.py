"""Soft bodies against theory."""

import numpy as np
import pytest

from physbake.core.elasticity.solid import ElasticSolid, Pins, Substance
from physbake.core.geometry.tetrahedra.fill import tetrahedralise
from physbake.core.geometry.tetrahedra.shape import volumes_of
from physbake.core.model.force_field import ForceField
from physbake.core.numerics.bdf2 import StepSize
from physbake.core.numerics.graphs import neighbours_in
from physbake.tests.scenes.core import Jelly, along_x, ball, box, floor, squash
from physbake.tests.theory import ringing, shove, volumes

WEIGHTLESS = (0.0, 0.0, 0.0)
BEAM = box((1.0, 0.1, 0.1), (0.5, 0.0, 0.0))
ROOT = BEAM[0][:, 0] < 0.01


def tip_sag(frames, **settings):
    (shown,), notes = squash([Jelly(BEAM, ROOT, **{"young_modulus": 1e7, **settings})], frames)
    assert not notes and np.array_equal(shown[-1, ROOT], BEAM[0][ROOT])
    return -shown[:, ~ROOT, 2].mean(axis=1)


@pytest.mark.parametrize(("poisson_ratio", "true_sag"), [(0.3, 0.145), (0.49, 0.143)])
def test_a_cantilever_sags_and_swings_as_it_should(poisson_ratio, true_sag):
    material = {"poisson_ratio": poisson_ratio, "tet_count": 15_000}
    assert tip_sag(3, start_at_rest=True, **material) == pytest.approx(true_sag, rel=0.05)
    swing = tip_sag(72, damping=0.2, **material)
    assert swing[-1] == pytest.approx(true_sag, rel=0.05)
    frequency, damping = ringing(swing[6:40] - swing[-1], 24)
    assert frequency == pytest.approx(0.5596 * (1e7 * 0.1**2 / 12 / 1000) ** 0.5, rel=0.05)
    assert damping == pytest.approx(0.2, rel=0.05)


def test_paint_multiplies_the_stiffness():
    painted = tip_sag(
        1, start_at_rest=True, young_modulus=1e8, stiffening=0.5, stiffness_factor=4.0
    )
    assert painted == pytest.approx(tip_sag(1, start_at_rest=True, young_modulus=2e8), rel=1e-3)


def test_a_half_pin_is_a_spring_of_two_hertz():
    (shown,), _ = squash([Jelly(box(0.3), pins=0.5, start_at_rest=True)], 2)
    assert shown[..., 2].mean() == pytest.approx(-9.81 / (4.0 * np.pi) ** 2, rel=0.01)


@pytest.mark.parametrize("fps", [24, 60])
def test_free_fall(fps):
    (shown,), _ = squash([Jelly(box(1.0), tet_count=500)], fps + 1, fps=fps)
    assert shown[-1] - shown[0] == pytest.approx(np.tile((0.0, 0.0, -4.905), (8, 1)), abs=1e-3)


def test_a_spinning_body_keeps_its_volume_and_angular_momentum():
    mesh = box((1.0, 0.6, 0.3))
    spinning = Jelly(
        mesh, spin=(0.0, 0.0, 10.0), damping=0.0, young_modulus=1e6, poisson_ratio=0.49
    )
    (shown,), _ = squash([spinning], 49, gravity=WEIGHTLESS)
    rates = 24.0 * np.diff(np.unwrap(np.arctan2(shown[..., 1], shown[..., 0]), axis=0), axis=0)
    inertias = (shown[..., :2] ** 2).sum(axis=(1, 2))
    assert rates[-6:].mean() * inertias[-6:].mean() == pytest.approx(10.0 * inertias[0], rel=0.02)
    assert volumes(shown, mesh[1]) == pytest.approx(0.18, rel=0.01)


def test_it_leaves_its_animation_with_the_speed_that_it_had():
    moves = along_x(np.minimum(np.arange(13), 6) * 0.1)
    jelly = Jelly(box(0.5), moves=moves, release=6, velocity=(0.0, 1.0, 0.0), tet_count=500)
    (shown,), _ = squash([jelly], 13)
    assert np.array_equal(shown[:7], box(0.5)[0] + moves[:7, None])
    assert shown[-1].mean(axis=0) == pytest.approx((1.2, 0.25, -9.81 / 32.0), abs=1e-3)


def test_wind_accelerates_it():
    wind = (ForceField("wind"), np.array([(0, 1, 0), (0, 0, 1), (1, 0, 0), (0, 0, 0)]), 2.0)
    (shown,), _ = squash(
        [Jelly(box(0.5), wind=3.0, tet_count=500)], 25, fields=[wind], gravity=WEIGHTLESS
    )
    assert shown[-1].mean(axis=0) == pytest.approx((3.0, 0.0, 0.0), abs=0.03)


def folded(x):
    return np.minimum(x, (np.inf, np.inf, 0.2) - x)


def shaken(x):
    return x + 0.06 * np.random.default_rng(0).normal(size=x.shape)


@pytest.mark.parametrize("mangle", [folded, shaken, lambda x: x * (1.0, 1.0, 0.0)])
def test_it_recovers_from_inverted_and_flat_elements(mangle):
    filling = tetrahedralise("box", *box((1.0, 0.8, 0.6)), 500)
    nothing = np.zeros(len(filling.nodes))
    neighbours = neighbours_in(len(filling.nodes), filling.tetrahedra)
    solver = ElasticSolid(
        filling, neighbours, Substance(nothing + 3e5, 0.45, 1000.0), Pins(nothing > 0.0, nothing)
    )
    nodes = mangle(filling.nodes)
    assert (volumes_of(nodes, filling.tetrahedra) <= 0.0).sum() > 50
    for _ in range(100):
        solver.begin(StepSize(0.05, 0.05, False, 0.05), nodes.copy(), nodes.copy(), None)
        for _ in range(5):
            solver.iterate(np.zeros_like(nodes), nodes, 1e-4)
        solver.finish(nodes)
    rest = volumes_of(filling.nodes, filling.tetrahedra)
    assert volumes_of(nodes, filling.tetrahedra) == pytest.approx(rest, rel=0.01)


@pytest.mark.parametrize("young_modulus", [2e5, 1e9])
@pytest.mark.parametrize("degrees", [24.0, 30.0])
def test_a_block_on_a_slope_stays_or_slides(degrees, young_modulus):
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    block = Jelly(
        box((0.4, 0.4, 0.2), (0.0, 0.0, 0.1)),
        young_modulus=young_modulus,
        friction=1.0,
        tet_count=1000,
    )
    slope = (*floor(), 0.0, {"friction": 0.25})
    (shown,), notes = squash([block], 37, [slope], gravity=(9.81 * sin, 0.0, -9.81 * cos))
    x = shown[..., 0].mean(axis=1)
    assert 4.0 * (x[36] - 2.0 * x[24] + x[12]) == pytest.approx(
        max(9.81 * (sin - 0.5 * cos), 0.0), abs=0.02
    )
    assert (abs(x[36] - x[24]) < 1e-3) == (sin < 0.5 * cos) and not notes


def test_a_ball_bounces_and_keeps_its_volume():
    mesh = ball((0.0, 0.0, 1.5), 0.5)
    (shown,), notes = squash([Jelly(mesh, young_modulus=2e5, poisson_ratio=0.49)], 30, [floor()])
    lowest, volume = shown[..., 2].min(axis=1), volumes(shown, mesh[1])
    assert 0.0 < lowest.min() < 0.005 and 0.3 < lowest[16:].max() < 1.0
    assert volume.min() > 0.95 * volume[0] and not notes


@pytest.mark.parametrize("mesh", [ball((0.0, 0.0, 1.5), 0.5), box(0.1, (0.0, 0.0, 1.0))])
def test_a_fast_body_does_not_pass_through_a_sheet(mesh):
    (shown,), notes = squash(
        [Jelly(mesh, velocity=(0.0, 0.0, -50.0), tet_count=1000)], 4, [floor()]
    )
    assert shown[..., 2].min() > 0.0 and not notes


@pytest.mark.parametrize("height", np.linspace(0.3, 0.32, 6))
def test_a_hard_body_never_bounces_higher_than_it_fell(height):
    hard = Jelly(box(1.0, (0.0, 0.0, 0.5 + height)), young_modulus=1e9, tet_count=200)
    (shown,), _ = squash([hard], 20, [floor()])
    assert shown[7:, :, 2].mean(axis=1).max() < 0.5 + height


@pytest.mark.parametrize("radius", [0.01, 0.03])
def test_a_small_rubber_ball_bounces_alike_at_any_frame_rate(radius):
    def bounce(fps):
        mesh = ball((0.0, 0.0, 0.2 + radius), radius, 8)
        rubber = Jelly(mesh, young_modulus=1.5e6, poisson_ratio=0.49, damping=0.03, tet_count=800)
        (shown,), _ = squash([rubber], round(0.3 * fps) + 1, [floor()], fps)
        before, height = shown[-2:, :, 2].mean(axis=1) - radius
        return height + ((height - before) * fps - 0.5 * 9.81 / fps) ** 2 / (2.0 * 9.81)

    heights = [bounce(fps) for fps in (24, 30, 60)]
    assert np.ptp(heights) < 0.02 * 0.2 and 0.16 < min(heights) < 0.2


def test_a_collision_keeps_momentum():
    thrown = Jelly(ball((-0.4, 0.0, 0.0), 0.3), velocity=(2.0, 0.0, 0.0), tet_count=1000)
    struck = Jelly(ball((0.4, 0.0, 0.0), 0.3), density=3000.0, tet_count=1000)
    shown, _ = squash([thrown, struck], 25, gravity=WEIGHTLESS)
    light, heavy = (2.0 * (each[24] - each[12])[:, 0].mean() for each in shown)
    assert light + 3.0 * heavy == pytest.approx(2.0, rel=0.02) and light < 0.0


def pressed(depth):
    """A plate comes down on a cube of height 1, and goes back."""
    times = np.arange(54) / 24
    heights = (depth + 0.1) * (shove(times, 0.9, 0.6) - shove(times, 0.0, 0.8))
    cube = box(1.0, (0.0, 0.0, 0.5))
    (shown,), notes = squash(
        [Jelly(cube, tet_count=1000)], 54, [floor(), (*floor(1.1), np.outer(heights, (0, 0, 1)))]
    )
    assert volumes(shown, cube[1])[-1] == pytest.approx(1.0, rel=0.05)
    return shown, notes


def test_a_body_crushed_to_a_tenth_recovers():
    shown, notes = pressed(0.9)
    heights = np.ptp(shown[..., 2], axis=1)
    assert heights.min() < 0.1 and heights[-1] > 0.95 and not notes


def test_a_pinch_is_survived_and_reported():
    shown, notes = pressed(1.3)
    assert abs(shown).max() < 6.0 and 'it passes through "wall 1"' in [note.cause for note in notes]


def test_a_body_that_starts_in_the_floor_is_moved_clear():
    (shown,), (note,) = squash([Jelly(box(1.0, (0.0, 0.0, 0.4)), tet_count=500)], 12, [floor()])
    assert "moved clear" in note.cause and shown[0, :, 2].min() == pytest.approx(-0.1)
    assert 0.0 < shown[1:, :, 2].min() < shown[1:, :, 2].max() < 1.05


def test_a_body_that_cannot_be_moved_clear_is_survived_and_reported():
    mesh, pole = ball((0.0, 0.0, 0.6), 0.5), box((0.1, 0.1, 5.0))
    (shown,), notes = squash([Jelly(mesh, tet_count=1000)], 18, [floor(), pole])
    assert [note.cause for note in notes] == ['it passes through "wall 1"']
    assert shown[..., 2].min() > 0.0 and abs(shown).max() < 1.2


def test_a_stack_that_starts_in_touch_and_at_rest_stays_so():
    stack = [
        Jelly(box(size, (0.0, 0.0, z)), start_at_rest=True, tet_count=500)
        for size, z in ((1.0, 0.5), (0.5, 1.25))
    ]
    (lower, upper), notes = squash(stack, 12, [floor()])
    assert abs(upper - upper[0]).max() < 0.003 and 0.9 < upper[..., 2].min() < 0.995
    assert lower[..., 2].min() > 0.0 and not notes
