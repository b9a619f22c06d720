"""The ragdoll solver against theory."""

import math

import numpy as np
import pytest

from physbake.core import threads
from physbake.core.model.ragdoll import Hit
from physbake.core.model.scene import Explosion
from physbake.tests.scenes.core import CapsuleChain, along_x, drop, floor
from physbake.tests.theory import ringing

G = 9.81
WEIGHTLESS = {"gravity": (0.0, 0.0, 0.0)}
LOOSE = {"damping": 0.0, "joint_friction": 0.0}
FREE = {
    name: sign * 1.4
    for sign, end in ((-1, "min"), (1, "max"))
    for name in (f"bend_{end}", f"side_{end}")
}
BENT = [(0.0, 0.0, 1.0), (0.4, 0.0, 1.1), (0.8, 0.2, 1.0), (1.1, 0.0, 0.8)]
LEVEL = [(0.0, 0.0, 0.05), (0.5, 0.0, 0.05), (1.0, 0.0, 0.05)]


def middles(bones):
    return bones[:, :, 3] + bones[:, :, 1] / 2.0


def centre(puppet, bones):
    return np.average(middles(bones), axis=1, weights=puppet.masses)


def swing_of(bones):
    """The angle between the first two bones."""
    a, b = (bones[:, i, 1] / np.linalg.norm(bones[:, i, 1], axis=1)[:, None] for i in (0, 1))
    return np.arccos(np.clip((a * b).sum(axis=1), -1.0, 1.0))


@pytest.mark.parametrize("fps", [24, 60])
def test_it_keeps_its_velocity_and_falls_on_a_parabola(fps):
    release = fps // 4
    puppet = CapsuleChain(
        BENT, moves=along_x(3.0 * np.minimum(np.arange(2 * fps), release) / fps), release=release
    )
    (bones,) = drop([puppet], 2 * fps, fps=fps)
    times = np.arange(2 * fps - release) / fps
    expected = np.outer(times, (3.0, 0.0, 0.0)) + np.outer(times**2, (0.0, 0.0, -G / 2.0))
    path = centre(puppet, bones)[release:]
    assert path - path[0] == pytest.approx(expected, abs=1e-6)


def test_a_hit_gives_its_momentum_and_the_spin_lasts():
    puppet = CapsuleChain(BENT, hits=(Hit(2, 2, (0.0, 4.0, 3.0)),), damping=1.0)
    (bones,) = drop([puppet], 400, fps=100, scene=WEIGHTLESS)
    velocities = np.diff(centre(puppet, bones), axis=0) * 100
    assert velocities[2:] * puppet.masses.sum() == pytest.approx(
        np.tile((0, 4, 3), (397, 1)), abs=1e-4
    )
    arms = middles(bones) - centre(puppet, bones)[:, None]
    swept = np.einsum("b,fbi->fi", puppet.masses, np.cross(arms[:-1], arms[1:]))
    assert np.linalg.norm(swept[-50:].mean(axis=0)) == pytest.approx(
        np.linalg.norm(swept[100:150].mean(axis=0)), rel=0.05
    )


def test_an_explosion_falls_off_with_the_square_of_the_distance():
    def speed(distance):
        blast = Explosion(1, (-distance, 0.0, 0.0), 8.0, 2.0)
        puppet = CapsuleChain([(-0.1, 0, 0), (0.1, 0, 0)])
        (bones,) = drop([puppet], 4, scene=WEIGHTLESS, explosions=(blast,))
        return 24 * np.diff(middles(bones)[:, 0, 0])

    for distance, expected in ((1.0, 8.0), (4.0, 2.0), (8.0, 0.5)):
        assert speed(distance) == pytest.approx([0.0, expected, expected])


def pendulum(tilt, **settings):
    """The first bone is held to its animation, and the second hangs from it."""
    tip = (0.6 * math.sin(tilt), 0.0, -0.6 * math.cos(tilt))
    puppet = CapsuleChain(
        [(0, 0, 0.5), (0, 0, 0), tip], strength=(1.0, 0.0), part=FREE, radius=0.03, **settings
    )
    return drop([puppet], 300, fps=60)[0][:, 1, 1, 0]


@pytest.mark.parametrize("damping", [0.0, 0.1, 0.3])
def test_a_limb_swings_as_a_compound_pendulum_with_the_set_damping(damping):
    frequency, measured = ringing(pendulum(0.1, **LOOSE | {"damping": damping})[:150], 60)
    rod = math.sqrt(G * 0.3 / (0.3**2 + 0.64**2 / 12.0)) / (2.0 * math.pi)
    assert frequency == pytest.approx(rod, rel=0.015)
    assert measured == pytest.approx(damping, abs=0.008)


def test_joint_friction_holds_up_to_its_fraction_of_the_weight():
    held, slipping = (pendulum(math.asin(fraction), joint_friction=0.3) for fraction in (0.27, 0.4))
    assert held[-1] == pytest.approx(held[0], rel=0.02) and slipping[-1] < 0.3 * 0.6 * 1.02


@pytest.mark.parametrize("degrees", [24.0, 30.0, 40.0])
def test_friction_follows_coulombs_law(degrees):
    angle = math.radians(degrees)
    puppet, tilted = (
        CapsuleChain(LEVEL),
        {"gravity": (G * math.sin(angle), 0.0, -G * math.cos(angle))},
    )
    (bones,) = drop([puppet], 25, [floor(0.0)], scene=tilted)
    travel = np.ptp(centre(puppet, bones)[:, 0])
    expected = max(G * (math.sin(angle) - 0.5 * math.cos(angle)) / 2.0, 0.0)
    assert travel == pytest.approx(expected, rel=0.02, abs=1e-3)


@pytest.mark.parametrize("speed", [3.0, 30.0, 300.0])
def test_a_sheet_stops_it_at_any_speed_and_it_falls_asleep(speed):
    moves = np.outer(1 - np.arange(120), (0.0, 0.0, speed / 24))
    (bones,) = drop([CapsuleChain(BENT, moves=moves, release=1)], 120, [floor(0.0, 1e4)])
    ends = np.stack([bones[:, :, 3], bones[:, :, 3] + bones[:, :, 1]])
    assert ends[..., 2].min() > 0.05 - 0.003
    assert ends[1, :, :-1] == pytest.approx(ends[0, :, 1:], abs=1e-9)
    assert np.array_equal(bones[-1], bones[-10])


def test_a_moving_sheet_wakes_it_and_carries_it():
    lift = np.outer(np.clip(np.arange(72) - 40, 0, None) / 24, (0.3, 0.0, 0.5))
    (bones,) = drop([CapsuleChain(LEVEL)], 72, [(*floor(0.0), lift)])
    assert np.array_equal(bones[30], bones[38])
    assert bones[-1, 0, 3] - bones[0, 0, 3] == pytest.approx(lift[-1], abs=0.02)


def test_what_starts_under_the_floor_is_drawn_out_gently():
    points = [(0.0, 0.0, 0.4), (0.3, 0.0, 0.2), (0.5, 0.0, -0.08), (0.7, 0.0, -0.1)]
    (bones,) = drop([CapsuleChain(points)], 72, [floor(0.0)])
    tips = (bones[:, :, 3] + bones[:, :, 1])[..., 2]
    assert tips[-1].min() > 0.045 and np.diff(tips, axis=0).max() * 24 < 1.0


def test_a_limit_holds_and_one_that_the_pose_is_beyond_closes_smoothly():
    puppet = CapsuleChain(LEVEL, posed=[*LEVEL[:2], (0.5, 0.0, 0.55)])
    (bones,) = drop([puppet], 48, scene=WEIGHTLESS)
    angles = np.degrees(swing_of(bones))
    assert angles[0] == pytest.approx(90.0) and abs(np.diff(angles)).max() < 15.0
    assert angles[24:].max() < 43.0  # The corner of 30 degrees of bend and of side.


def test_ragdolls_push_each_other_and_keep_their_momentum():
    across = [(0.5, -0.5, 0.5), (0.5, 0.0, 0.5), (0.5, 0.5, 0.5)]
    puppets = [
        CapsuleChain(LEVEL, moves=np.outer(np.arange(30), (0, 0, 0.1))),
        CapsuleChain(across),
    ]
    one, two = (
        centre(*each) for each in zip(puppets, drop(puppets, 30, scene=WEIGHTLESS), strict=True)
    )
    assert two[-1, 2] - two[0, 2] > 1.0
    assert np.diff((one + two)[:, 2]) == pytest.approx(0.1, abs=1e-4)


def test_one_that_still_plays_its_animation_pushes_but_is_not_pushed():
    across = [(0.5, -0.5, 0.5), (0.5, 0.0, 0.5), (0.5, 0.5, 0.5)]
    rising = CapsuleChain(LEVEL, moves=np.outer(np.arange(30), (0, 0, 0.1)), release=99)
    one, two = drop([rising, CapsuleChain(across)], 30, scene=WEIGHTLESS)
    assert one[-1, :, 3, 2] == pytest.approx(2.95) and middles(two)[-1, :, 2].max() > 2.0


@pytest.mark.parametrize("meets", [True, False])
def test_self_collision_can_be_turned_off(meets):
    hook = [(0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (1.0, 0.0, 0.4), (0.3, 0.0, 0.4)]
    part = FREE | {
        "self_collision": meets,
        "side_min": 0.0,
        "side_max": 0.0,
        "bend_toward": (1.0, 0.0, 0.0),
    }
    puppet = CapsuleChain(hook, strength=(1.0, 1.0, 0.0), part=part, flat=True)
    (bones,) = drop([puppet], 72)
    lowest = (bones[:, 2, 3] + bones[:, 2, 1])[:, 2].min()
    assert lowest == pytest.approx(0.1, abs=0.01) if meets else lowest < -0.1


def test_a_pin_carries_the_body_until_it_lets_go():
    path = np.add(along_x(np.linspace(0.0, 2.0, 96)), BENT[-1])
    puppet = CapsuleChain(BENT, pin=(2, path, np.arange(96) < 72))
    (bones,) = drop([puppet], 96)
    misses = np.linalg.norm(bones[:, 2, 3] + bones[:, 2, 1] - path, axis=1)
    assert misses[:73].max() < 0.003 and misses[-1] > 3.0


def test_the_result_does_not_depend_on_the_threads():
    puppets = [
        CapsuleChain(np.add(BENT, (4.0 * (i // 2), 0.1 * i, 0.4 * (i % 2)))) for i in range(16)
    ]
    results = []
    for count in (1, 0):
        threads.set_thread_limit(count)
        results.append(drop(puppets, 30, [floor(0.0)]))
    assert np.array_equal(*results)
