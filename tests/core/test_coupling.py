"""Rigid bodies with ropes, ragdolls and soft bodies: each pushes the other."""

import numpy as np
import pytest

from physbake.core.model.source import Window
from physbake.core.world.simulation import StageSolvers
from physbake.tests.scenes.core import CapsuleChain, Jelly, box, floor
from physbake.tests.scenes.rigid import ALONG_Y, G, Yard, block, marble, spins, wheel
from physbake.tests.scenes.rope import Line, lengths


def arc(centre, radius, start, stop):
    angles = np.linspace(start, stop, 16)
    return [(centre[0] + radius * np.cos(a), 0.0, centre[1] + radius * np.sin(a)) for a in angles]


def tackle(counterweight, is_fixed_a_body=True):
    """A rope from the ceiling goes under a wheel of 10 kg with its load, and over a fixed one."""
    yard, pulley = Yard(), wheel(0.2, 0.2)
    yard.add(pulley, (0.0, 0.0, -2.0), mass=1.0)
    yard.add(block(0.2), (0.0, 0.0, -2.6), mass=9.0)
    yard.add(block(0.1), (0.63, 0.0, -2.0), mass=counterweight)
    yard.join(1, 0, (0.0, 0.0, -2.0), ALONG_Y, type="HINGE")
    if is_fixed_a_body:
        yard.join(
            None,
            yard.add(pulley, (0.42, 0.0, 0.0), mass=0.1),
            (0.42, 0.0, 0.0),
            ALONG_Y,
            type="HINGE",
        )
    else:
        yard.colliders.append(
            (pulley.points + np.array([0.42, 0.0, 0.0]), pulley.triangles, 0.0, {"friction": 0.0})
        )
    path = [
        (-0.21, 0, 0),
        *arc((0, -2), 0.21, np.pi, 2 * np.pi),
        *arc((0.42, 0), 0.21, np.pi, 0),
        (0.63, 0, -2),
    ]
    yard.tie(Line(path, 80), end=2)
    return yard


@pytest.mark.parametrize("is_fixed_a_body", [True, False])
@pytest.mark.parametrize("counterweight", [4.0, 5.0, 6.0])
def test_a_load_on_a_hanging_pulley_is_balanced_by_half_its_mass(counterweight, is_fixed_a_body):
    yard = tackle(counterweight, is_fixed_a_body)
    moved = yard.run(25)[:, :, 3]
    rise = (
        G
        * (2.0 * counterweight - 10.0)
        / (10.0 + 4.0 * counterweight + 0.5 + 0.2 * is_fixed_a_body)
        / 2.0
    )
    assert moved[-1, 1:3, 2] - moved[0, 1:3, 2] == pytest.approx((rise, -2.0 * rise), abs=0.02)
    assert np.ptp(lengths(yard.others["rope 0"])) < 0.05


def test_a_rope_turns_the_pulley_that_it_runs_over():
    moved = tackle(6.0).run(25)
    assert spins(moved[:, 3], 24)[:, 1].sum() / 24 * 0.21 == pytest.approx(
        moved[0, 2, 3, 2] - moved[-1, 2, 3, 2], rel=0.05
    )


@pytest.mark.parametrize("ratio", [0.9, 1.1])
def test_two_bodies_over_a_post_hold_or_slip_as_the_capstan_equation_says(ratio):
    post = wheel(0.2, 0.4)
    yard = Yard((post.points, post.triangles, 0.0, {"friction": 0.3}))
    for x, mass in ((-0.21, 1.0), (0.21, ratio * np.exp(0.3 * np.pi))):
        yard.add(block(0.1), (x, 0.0, -1.0), mass=mass)
    yard.tie(
        Line([(-0.21, 0, -1), *arc((0, 0), 0.21, np.pi, 0), (0.21, 0, -1)], 60, friction=0.3), 0, 1
    )
    assert (yard.run(25)[-1, 0, 3, 2] > -0.98) == (ratio > 1.0)


def test_a_slack_rope_lets_go_until_it_is_taut_and_then_keeps_momentum():
    yard = Yard()
    yard.add(block(0.1), mass=3.0)
    yard.add(block(0.1), (1.0, 0.0, 0.0), mass=1.0, velocity=(2.0, 0.0, 0.0))
    yard.tie(Line([(0, 0, 0), (1, 0, 0)], 30, length=2.0), 0, 1)
    speeds = np.diff(yard.run(24, gravity=(0, 0, 0))[:, :, 3, 0], axis=0) * 24
    assert speeds[:11] == pytest.approx(np.tile((0.0, 2.0), (11, 1)), abs=1e-4)
    assert speeds[-1] == pytest.approx((0.5, 0.5), abs=0.02)


def test_a_slack_rope_on_the_floor_does_not_drag():
    yard, xs = Yard(floor()), np.linspace(0.0, 1.0, 60)
    yard.add(block(0.1), (1.0, 0.0, 0.05), friction=0.0, velocity=(0.5, 0.0, 0.0))
    yard.tie(
        Line(np.column_stack([xs, 0.4 * np.sin(4 * np.pi * xs), 0.011 + 0.039 * xs**20])), end=0
    )
    assert yard.run(25)[-1, 0, 3, 0] == pytest.approx(1.5, abs=0.02)
    assert yard.others["rope 0"][:, :, 2].min() > 0.005


def test_a_winch_lifts_a_body_which_is_let_go_and_a_rope_breaks():
    yard, frames = Yard(), np.arange(48)
    for y in (0.0, 1.0):
        yard.add(block(0.1), (0.0, y, -2.0), mass=10.0)
    pins = np.column_stack([np.ones(48), frames < 36])
    yard.tie(Line([(0, 0, 0), (0, 0, -2)], 20, length=2.0 - frames / 48, pins=pins), end=0)
    yard.tie(Line([(0, 1, 0), (0, 1, -2)], 20, break_force=80.0), end=1)
    heights = yard.run(48)[:, :, 3, 2]
    assert heights[:37, 0] == pytest.approx(frames[:37] / 48 - 2.0, abs=3e-3)
    assert heights[-1, 0] < -1.9 and heights[-1, 1] < -10.0


def lying(height=0.06, **settings):
    return CapsuleChain(
        [(-0.6, 0, height), (-0.2, 0, height), (0.2, 0, height), (0.6, 0, height)], **settings
    )


def test_a_body_and_a_ragdoll_share_their_momentum():
    yard = Yard()
    yard.puppets.append(ragdoll := lying(0.0))
    yard.add(
        block(1.4, 0.2, 0.3), (0.0, -0.6, 0.0), mass=ragdoll.masses.sum(), velocity=(0.0, 2.0, 0.0)
    )
    box_speed = np.diff(yard.run(24, gravity=(0, 0, 0))[-2:, 0, 3, 1])[0] * 24
    ragdoll_speed = np.diff(yard.others["ragdoll"][-2:, :, 3, 1].mean(axis=1))[0] * 24
    assert (box_speed, ragdoll_speed) == pytest.approx((1.0, 1.0), abs=0.15)


def test_a_ragdoll_tips_a_seesaw_and_bears_a_box():
    yard = Yard(floor(-0.4))
    yard.puppets.append(
        CapsuleChain([(0.5, -0.4, 0.2), (0.5, 0.0, 0.2), (0.5, 0.4, 0.2)], radius=0.08)
    )
    yard.add(block(2.0, 1.2, 0.05), mass=5.0)
    yard.join(None, 0, turn=ALONG_Y, type="HINGE", use_limits=True, max_angle=0.1)
    assert yard.run(48)[-1, 0, 0, 2] == pytest.approx(-0.1, abs=0.01)
    assert yard.others["ragdoll"][-1, :, 3, 2] == pytest.approx(0.055, abs=0.03)

    yard = Yard(floor())
    yard.puppets.append(lying(0.05))
    yard.add(block(0.5, 0.04, 0.04), (0.0, 0.0, 0.2))
    assert yard.run(8)[-1, 0, 3, 2] == pytest.approx(0.12, abs=0.01)


@pytest.mark.parametrize("mass", [0.05, 20.0, 60.0])
def test_a_body_rests_on_a_soft_body_and_dents_it_as_its_stiffness_says(mass):
    yard = Yard((*floor(), 0.0, {"friction": 0.0}))
    settings = {
        "young_modulus": 5e4,
        "poisson_ratio": 0.0,
        "density": 10.0,
        "damping": 0.5,
        "tet_count": 400,
    }
    yard.jellies.append(Jelly(box((0.4, 0.4, 0.2), (0.0, 0.0, 0.101)), **settings))
    yard.add(block(0.5, 0.5, 0.1), (0.0, 0.0, 0.255), mass=mass)
    heights, dent = yard.run(48)[:, 0, 3, 2], mass * G * 0.2 / (5e4 * 0.16)
    assert (
        0.252 - heights[-8:].mean() == pytest.approx(dent, rel=0.2, abs=2e-3)
        and np.ptp(heights[-8:]) < 2e-3
    )
    assert yard.others["jelly"][-1, :, 2].min() == pytest.approx(-dent, rel=0.2, abs=2e-3)


def test_a_soft_body_and_a_rigid_one_share_their_momentum():
    yard = Yard()
    yard.jellies.append(Jelly(box(0.2), tet_count=300, young_modulus=1e5, velocity=(2.0, 0.0, 0.0)))
    yard.add(block(0.1, 0.4, 0.4), (0.4, 0.0, 0.0), mass=4.0)
    speed = np.diff(yard.run(16, gravity=(0, 0, 0))[[-5, -1], 0, 3, 0])[0] * 6
    soft_speed = np.diff(yard.others["jelly"][[-5, -1], :, 0].mean(axis=1))[0] * 6
    assert speed > 1.3 and 4.0 * speed + 8.0 * soft_speed == pytest.approx(16.0, rel=0.05)


def test_they_all_go_on_from_a_snapshot():
    yard = tackle(6.0)
    yard.colliders.append(floor(-3.0))
    yard.puppets.append(CapsuleChain([(2, 0, -2.6), (2.4, 0, -2.6), (2.8, 0, -2.6)]))
    yard.jellies.append(Jelly(box(0.3, (-2.0, 0.0, -2.84)), tet_count=200))
    yard.add(marble(0.1), (-2.0, 0.0, -2.4))
    yard.add(block(0.3), (2.2, 0.0, -2.84))
    scene, source = yard.scene(14)
    window, solvers = Window(14, 1 / 24), StageSolvers(scene, 0)
    spans = [span for frame in range(14) for span in window.push(source.read(0, frame, {}))]

    def run(part):
        for span in part:
            solvers.step(span)
        return np.concatenate([track[0].ravel() for track in solvers.tracks().values()])

    solvers.launch(spans[0])
    run(spans[:6])
    state, first = solvers.snapshot(), run(spans[6:])
    solvers.restore(state)
    assert np.array_equal(run(spans[6:]), first)
