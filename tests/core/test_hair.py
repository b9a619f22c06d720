"""Hair in the core, against theory: stiffness along a strand, pins, ties and obstacles."""

import numpy as np
import pytest

from physbake.core.solvers.deformable.constants import HALF_PIN_FREQUENCY
from physbake.core.solvers.deformable.hair.constants import LINE_DENSITY
from physbake.core.solvers.deformable.hair.obstacles import BOTH_SIDES, blocking_side
from physbake.core.threads import set_thread_limit
from physbake.tests.scenes.cloth import Wig, hang, panel, shaking
from physbake.tests.scenes.core import ball

GROUND = panel((1.0, 1.0), (1, 1))
WEIGHTLESS = {"gravity": (0.0, 0.0, 0.0)}


def comb(count, points, length, width=0.2):
    """Straight strands that hang from a row along y."""
    roots = np.outer(np.linspace(-0.5, 0.5, count), (0.0, width, 0.0))
    return roots[:, None] + np.outer(np.linspace(0.0, length, points), (0.0, 0.0, -1.0))


def shown(wig, frames, colliders=(), **scene):
    (points,), notes = hang([wig], frames, colliders, **scene)
    assert not notes
    return points.reshape(frames, *wig.strands.shape)


def lag_of_tips(strands, acceleration, frames, **settings):
    """How far they trail once their scalp has sped up steadily along x for a while."""
    moves = np.outer(0.5 * acceleration * (np.arange(frames) / 24.0) ** 2, (1.0, 0.0, 0.0))
    last = shown(Wig(strands, GROUND, moves, drag=0.0, **settings), frames, **WEIGHTLESS)[-1]
    return last[:, 0, 0] - last[:, -1, 0]


@pytest.mark.parametrize("is_painted", [False, True])
@pytest.mark.parametrize("ratio", [1.0, 0.02])
def test_a_tapered_strand_bends_as_a_beam_does(ratio, is_painted):
    length, bending, acceleration, along = 0.2, 4e-5, 0.5, np.linspace(0.0, 1.0, 21)
    paints = {"bending_attribute": np.tile(ratio**along, 4)}
    taper = {"paints": paints} if is_painted else {"tip_bending": ratio}
    settings = {"bending": bending, "damping": 1.0, "segment_count": 20, **taper}
    lags = lag_of_tips(comb(4, 21, length), acceleration, 24, **settings)
    s = (np.arange(1000) + 0.5) / 1000
    curvatures = LINE_DENSITY * acceleration * (length * (1.0 - s)) ** 2 / (2 * bending * ratio**s)
    assert lags == pytest.approx(length**2 * np.mean(curvatures * (1.0 - s)), rel=0.04)


@pytest.mark.parametrize("weight", [0.5, 0.8])
def test_a_soft_pin_is_a_spring(weight):
    paints = {"pin_attribute": np.full(44, weight)}
    lags = lag_of_tips(comb(4, 11, 0.4), 0.5, 24, paints=paints, bending=0.0, damping=0.0)
    stiffness = HALF_PIN_FREQUENCY**2 * weight / (1.0 - weight)
    assert lags == pytest.approx(0.5 / stiffness, rel=0.05)


def test_pinned_points_follow_exactly_even_between_nodes_and_on_few_strands():
    strands, pins = comb(60, 24, 0.4), np.zeros((60, 24))
    pins[20:23, 10] = pins[40:, :8] = 1.0
    wig = Wig(
        strands, GROUND, shaking(GROUND[0], 16), {"pin_attribute": pins.ravel()}, guide_count=9
    )
    points = shown(wig, 16)
    animated = strands + shaking(strands.reshape(-1, 3), 16).reshape(points.shape)
    errors = np.linalg.norm(points - animated, axis=3).max(axis=0)
    assert errors[pins == 1.0].max() < 1e-9
    is_off_axis = abs(strands[:, 0, 1]) > 0.02  # The scalp turns about z, so those swing.
    assert errors[is_off_axis, -1].min() > 0.01 and errors[:10, 10].min() > 0.005
    lengths = np.linalg.norm(np.diff(points, axis=2), axis=3)
    assert lengths == pytest.approx(0.4 / 23, rel=0.03)


def pigtails():
    """Two fans of strands, each gathered to 1 cm at its sixth point. Also returns their ties."""
    strands = comb(40, 14, 0.4, 0.4).reshape(2, 20, 14, 3)
    strands[..., 0] = np.random.default_rng(0).uniform(-0.05, 0.05, (2, 20, 1))
    middles = strands[..., :2].mean(axis=1, keepdims=True)
    spreads = np.interp(np.arange(14), (0, 5), (1.0, 0.05))[:, None]
    strands[..., :2] = middles + (strands[..., :2] - middles) * spreads
    ties = np.zeros((2, 20, 14))
    ties[0, :, 4:7], ties[1, :, 5] = 3.0, 7.0
    return strands.reshape(40, 14, 3), ties.ravel()


def test_each_tie_holds_its_own_strands_together_and_swings_with_them():
    strands, ties = pigtails()
    moves = shaking(GROUND[0], 24, 1.2)
    animated = (strands[:, 5] + shaking(strands[:, 5], 24, 1.2)).reshape(24, 2, 20, 3)

    def bands(paints):
        wig = Wig(strands, GROUND, moves, paints, bending=1e-6, guide_count=16)
        return shown(wig, 24).reshape(24, 2, 20, 14, 3)

    def width(points):
        return np.linalg.norm(points[:, :, :, None] - points[:, :, None], axis=-1).max(
            axis=(0, 2, 3)
        )

    tied, loose = bands({"tie_attribute": ties}), bands({})
    assert (width(tied[..., 5, :]) < 1.3 * width(animated)).all()
    assert (width(loose[..., 5, :]) > 3.0 * width(animated)).all()
    # The bands themselves swing, and the tails swing further.
    middles = tied.mean(axis=2)
    assert abs(middles[:, :, 5] - animated.mean(axis=2)).max() > 0.005
    assert np.linalg.norm((middles[:, :, -1] - middles[:, :, 5])[..., :2], axis=2).max() > 0.1


def test_ties_without_a_guide_are_named():
    strands, ties = pigtails()
    _, notes = hang([Wig(strands, GROUND, 0.0, {"tie_attribute": ties}, guide_count=1)], 2)
    assert [note.remedy for note in notes] == ["Raise Guides"]


def test_a_groom_that_is_pinned_all_over_follows_its_scalp():
    strands = comb(5, 6, 0.2)
    points = shown(Wig(strands, GROUND, shaking(GROUND[0], 6), {"pin_attribute": np.ones(30)}), 6)
    assert points == pytest.approx(
        strands + shaking(strands.reshape(-1, 3), 6).reshape(points.shape)
    )


@pytest.mark.parametrize("winding", [1, -1])
def test_a_ball_that_passes_between_the_guides_parts_the_other_strands(winding):
    strands, (points, triangles) = comb(400, 21, 0.4, 0.6), ball((-0.1, 0.1, -0.2), 0.06, 16)
    moves = np.outer(np.linspace(0.0, 0.2, 9), (1.0, 0.0, 0.0))
    wig, results = Wig(strands, GROUND, guide_count=2), []
    for threads in (1, 2):
        set_thread_limit(threads)
        results.append(shown(wig, 9, [(points, triangles[:, ::winding].copy(), moves)]))
    set_thread_limit(0)
    assert np.array_equal(*results)
    offsets = results[0] - np.add((-0.1, 0.1, -0.2), moves)[:, None, None]
    assert 0.059 < np.linalg.norm(offsets, axis=3).min() < 0.062  # Its faces are inside the sphere.
    assert np.linalg.norm(np.diff(offsets, axis=2), axis=3) == pytest.approx(0.02)
    assert results[0][-1] == pytest.approx(strands, abs=1e-3)


def test_a_groom_that_passes_through_a_collider_starts_draped_over_it():
    centre = (0.02, 0.0, -0.2)
    points = shown(Wig(comb(12, 11, 0.4, 0.1), GROUND), 6, [ball(centre, 0.08, 16)])
    assert np.linalg.norm(points - centre, axis=3).min() > 0.079
    assert (points[:, :, -1, 2] < -0.28).all()


def test_a_sheet_stops_strands_from_the_side_on_which_they_grow():
    below, starts = comb(10, 5, 0.2), np.arange(11, dtype=np.int32) * 5
    both = below * np.where(np.arange(10) % 2, 1.0, -1.0)[:, None, None]
    grooms = (-below, below, below - (0.0, 0.0, 0.1), both)
    sides = [blocking_side(*GROUND, each.reshape(-1, 3), starts) for each in grooms]
    assert sides == [1.0, -1.0, BOTH_SIDES, None]
