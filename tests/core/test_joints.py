"""Joints and glue, against theory."""

import numpy as np
import pytest

from physbake.core.numerics.rotations import rotation_vectors_of
from physbake.tests.scenes.core import floor
from physbake.tests.scenes.rigid import ALONG_X, ALONG_Y, G, Yard, block, frame, marble, spins
from physbake.tests.theory import ringing

NO_GRAVITY = (0.0, 0.0, 0.0)


def angles(frames, fps=24, axis=(0.0, 0.0, 1.0)):
    return np.append(0.0, np.cumsum(spins(frames, fps) @ axis) / fps)


def chain(load):
    """Twenty links of 0.1 m and 1 kg, let go level. Returns each frame's widest joint gap."""
    yard = Yard()
    for link in range(20):
        yard.add(block(0.1, 0.02, 0.02), (0.1 * link + 0.05, 0.0, 0.0), mass=1.0)
    yard.add(block(0.1), (2.05, 0.0, 0.0), mass=load)
    for link in range(21):
        yard.join(link - 1 if link else None, link, (0.1 * link, 0.0, 0.0))
    moved = yard.run(120)
    heads, tails = (moved[:, :, 3] + side * moved[:, :, 0] for side in (-0.05, 0.05))
    assert moved[:, -1, 3, 2].min() < -2.0
    return np.linalg.norm(
        heads - np.concatenate([0.0 * tails[:, :1], tails[:, :-1]], axis=1), axis=2
    ).max(axis=1)


@pytest.mark.parametrize("load", [100.0, 2000.0])
def test_a_loaded_chain_opens_no_joint(load):
    assert chain(load).max() < 0.01 * 0.1


def test_a_pendulum_keeps_its_period_and_its_energy():
    yard = Yard()
    yard.add(marble(0.02), (0.1, 0.0, -np.sqrt(0.99)))
    yard.join(None, 0)
    frequency, damping = ringing(yard.run(240)[:, 0, 3, 0], 24)
    assert frequency == pytest.approx(np.sqrt(G) / (2.0 * np.pi), rel=0.003) and abs(damping) < 1e-3


def test_a_hinge_turns_a_hundred_times_without_a_flip():
    yard = Yard()
    yard.add(block(0.4, 0.1, 0.05), (0.15, 0.0, 0.1), (0.3, 0.2, 0.0))
    yard.join(None, 0, turn=ALONG_X, type="HINGE", motor=(60.0, 1e4))
    moved = yard.run(270)[:, 0]
    assert angles(moved, axis=(1, 0, 0))[-1] == pytest.approx(60.0 * 269 / 24, rel=0.005)
    assert abs(moved[:, :, 0] - moved[0, :, 0]).max() < 2e-3


@pytest.mark.parametrize("aim", [0.0, 0.5, 1.0], ids=["first shaft", "between", "second shaft"])
def test_a_bent_constant_velocity_joint_passes_on_its_speed(aim):
    yard, bend = Yard(), np.pi / 4.0
    shaft = frame(turn=(bend, 0.0, 0.0))[2]
    yard.add(block(0.1, 0.1, 0.5), (0.0, 0.0, -0.4))
    yard.add(block(0.1, 0.1, 0.5), 0.4 * shaft, (bend, 0.0, 0.0))
    yard.join(None, 0, (0.0, 0.0, -0.4), type="HINGE", motor=(5.0, 1e3))
    yard.join(None, 1, 0.4 * shaft, (bend, 0.0, 0.0), type="HINGE", friction=0.5)
    yard.join(0, 1, turn=(aim * bend, 0.0, 0.0), type="CV")
    assert spins(yard.run(96)[6:, 1], 24) @ shaft == pytest.approx(5.0, rel=0.002)


def test_a_lock_holds_a_beam_out_level():
    yard = Yard()
    for number in range(5):
        yard.add(block(0.2, 0.1, 0.1), (0.2 * number + 0.1, 0.0, 0.0))
    for number in range(5):
        yard.join(number - 1 if number else None, number, (0.2 * number, 0.0, 0.0), type="LOCK")
    moved = yard.run(72)
    assert abs(moved - moved[0])[:, :, 3].max() < 3e-3 and np.array_equal(moved[-1], moved[-2])


def test_limits_stop_a_hinge_a_slider_and_a_ball_and_they_come_to_rest():
    yard = Yard()
    for y in range(3):
        yard.add(block(0.4, 0.05, 0.05), (0.2, y, 0.0))
    yard.join(None, 0, turn=ALONG_Y, type="HINGE", use_limits=True, max_angle=0.5)
    yard.join(None, 1, (0, 1, 0), type="SLIDER", use_limits=True, min_travel=-0.3)
    yard.join(None, 2, (0, 2, 0), ALONG_X, type="BALL", use_limits=True, max_swing=0.7)
    moved = yard.run(72)
    assert np.arcsin(-moved[:, ::2, 0, 2]).max(axis=0) == pytest.approx((0.5, 0.7), abs=5e-3)
    assert abs(moved[-1, 1] - frame((0.2, 1.0, -0.3))).max() < 1e-3
    assert np.array_equal(moved[-1], moved[-2])


@pytest.mark.parametrize("kind", ["HINGE", "SLIDER", "BALL"])
def test_a_spring_rings_as_set(kind):
    yard = Yard()
    yard.add(block(0.4, 0.1, 0.1), (0.3, 0.0, 0.0), velocity=(0.0, 0.2, 0.2 * (kind == "SLIDER")))
    yard.join(None, 0, type=kind, frequency=2.0, damping=0.05)
    rung = ringing(yard.run(96, gravity=NO_GRAVITY)[1:, 0, 3, 1 + (kind == "SLIDER")], 24)
    assert rung == pytest.approx((2.0, 0.05), rel=0.02)


@pytest.mark.parametrize(
    ("settings", "pull"),
    [({"friction": 4.0}, 4.0 - G), ({"motor": (9.0, 12.0)}, 12.0 - G), ({"friction": 10.0}, 0.0)],
)
def test_friction_and_a_motor_give_their_force(settings, pull):
    yard = Yard()
    yard.add(block(0.1), (0.3, 0.0, 0.0), mass=1.0)
    yard.join(None, 0, type="SLIDER", **settings)
    assert yard.run(25)[-1, 0, 3, 2] == pytest.approx(pull / 2.0, abs=0.01)


@pytest.mark.parametrize("ratio", [0.9, 1.1])
def test_a_joint_breaks_at_its_force(ratio):
    yard = Yard()
    yard.add(block(0.1), (0.0, 0.0, -0.3), mass=10.0)
    yard.join(None, 0, break_force=ratio * 10.0 * G)
    assert (yard.run(24)[-1, 0, 3, 2] < -1.0) == (ratio < 1.0)


def test_a_joint_follows_an_animated_holder():
    yard = Yard()
    path = np.array([frame((np.sin(t), 0.0, 0.0), (0.0, t, 0.0)) for t in np.arange(48) ** 2 / 600])
    yard.add(block(0.1), (0.0, 0.0, -0.5))
    yard.join(yard.add(None, path=path), 0, type="LOCK")
    assert abs(yard.run(48)[:, 0, 3] - path[:, 3] + 0.5 * path[:, 2]).max() < 1e-3


@pytest.mark.parametrize("ratio", [0.8, 1.25])
def test_glue_bears_its_stress(ratio):
    yard, stress = Yard(), ratio * 0.2 * 1000.0 * G
    yard.add(block(0.2), release=99, glue=stress)
    yard.add(block(0.2), (0.0, 0.0, -0.2), glue=stress)
    assert (yard.run(24)[-1, 1, 3, 2] < -1.0) == (ratio < 1.0)


def test_a_glued_wall_stands_until_it_is_hit():
    yard = Yard(floor())
    yard.add(marble(0.15), (0.0, -1.5, 0.8), velocity=(0.0, 12.0, 0.0), density=7800.0, release=48)
    for column, row in np.ndindex(6, 8):  # It overhangs, so without glue it would fall.
        yard.add(
            block(0.3, 0.15, 0.15),
            (0.3 * column - 0.75 + 0.15 * (row % 2), 0.0, 0.075 + 0.15 * row),
            glue=1e5,
        )
    moves = np.linalg.norm((moved := yard.run(96))[:, 1:, 3] - moved[0, 1:, 3], axis=2)
    assert moves[:49].max() < 1e-3 and not yard.notes
    spans = np.linalg.norm(moved[:, 1:, None, 3] - moved[:, None, 1:, 3], axis=3)
    assert abs(spans[-1] - spans[0]).max() > 1.0


@pytest.mark.parametrize("axis", range(3))
def test_a_generic_joint_turns_about_each_axis_up_to_its_own_limit(axis):
    yard, limits = Yard(), (0.3, 0.6, 0.9)
    yard.add(block(0.2), spin=tuple(3.0 * np.eye(3)[axis]))
    yard.join(None, 0, type="GENERIC", min_turn=(-0.1,) * 3, max_turn=limits)
    poses = yard.run(12)[:, 0]
    assert rotation_vectors_of(poses[:, :3]).max(axis=0) == pytest.approx(
        limits * np.eye(3)[axis], abs=0.01
    )
    assert poses[:, 3] == pytest.approx(0.0, abs=1e-3)
