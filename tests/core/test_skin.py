import numpy as np
import pytest

from physbake.core import threads
from physbake.tests.scenes.core import along_x, wobble
from physbake.tests.theory import ringing, shove

POINT = [(0.0, 0.0, 0.0)]


def shoved(fps):
    return along_x(shove(np.arange(3 * fps + 1) / fps))


@pytest.mark.parametrize("fps", [24, 60])
@pytest.mark.parametrize(("frequency", "damping"), [(2.0, 0.1), (0.7, 0.6), (9.0, 0.02)])
def test_a_vertex_rings_exactly_as_set(fps, frequency, damping):
    offsets = wobble(POINT, shoved(fps), fps, frequency=frequency, damping=damping)
    assert ringing(offsets[fps // 2 :, 0, 0], fps) == pytest.approx((frequency, damping), rel=1e-3)


@pytest.mark.parametrize("layers", [1, 2])
def test_a_shaken_vertex_has_the_transmissibility_of_theory(layers):
    times = np.arange(480) / 48
    moves = along_x(np.sin(2.0 * np.pi * 1.5 * times))
    shown = moves + wobble(POINT, moves, 48, layers=layers, frequency=2.0, damping=0.3)[:, 0]
    gain = abs((1 + 0.6j * 0.75) / (1 - 0.75**2 + 0.6j * 0.75))
    assert shown[192:448, 0].std() * np.sqrt(2.0) == pytest.approx(gain**layers, rel=0.003)


def test_frame_rate_does_not_change_the_motion():
    runs = [
        wobble(POINT, shoved(f), f, frequency=2.0, damping=0.1)[:: f // 6] for f in (24, 30, 60)
    ]
    assert np.ptp(runs, axis=0).max() < 0.03 * abs(runs[2]).max()


def test_steady_motion_leaves_no_offset():
    assert abs(wobble(POINT, along_x(np.arange(20) * 0.7))).max() < 1e-12


def test_weights_scale_the_offset_and_a_seam_takes_the_lesser():
    rest = [(0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0), (3, 0, 1e-8)]
    offsets = wobble(rest, shoved(24), weights=[1.0, 0.5, 0.0, 1.0, 0.0])
    assert offsets[:, 1] == pytest.approx(offsets[:, 0] / 2.0)
    assert offsets[:, 0].any() and not offsets[:, 2].any()
    assert not offsets[:, 3:].any()


def test_a_leap_stays_within_the_limit_and_is_soon_forgotten():
    offsets = wobble(POINT, along_x(np.interp(range(40), (4, 6), (0.0, 100.0))), limit=0.1)
    assert 0.09 < abs(offsets).max() <= np.float32(0.1)
    assert abs(offsets[-1]).max() < 1e-4


def test_threads_do_not_change_a_bit():
    random = np.random.default_rng(0)
    rest, moves = random.normal(size=(40_001, 3)), random.normal(size=(6, 3))
    runs = []
    for count in (1, 3, 0):
        threads.set_thread_limit(count)
        runs.append(wobble(rest, moves, limit=1.0).tobytes())
    assert len(set(runs)) == 1
