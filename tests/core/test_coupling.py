"""Rigid bodies with ragdolls and soft bodies: each pushes the other."""

import numpy as np
import pytest

from physbake.core.model.scene import Stage
from physbake.core.world.simulation import StageSolvers
from physbake.core.world.window import Window
from physbake.tests.scenes.core import CapsuleChain, Jelly, box, floor
from physbake.tests.scenes.pairs import Shot, centres
from physbake.tests.scenes.rigid import ALONG_Y, G, Yard, block, frame, marble, tackle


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
    assert (box_speed, ragdoll_speed) == pytest.approx((1.0, 1.0), abs=0.02)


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


@pytest.mark.parametrize("mass", [0.07, 5.0, 500.0])
def test_a_ragdoll_lands_on_a_stack_of_crates_and_all_fall_asleep(mass):
    shot = Shot(60, floor())
    for level, name in enumerate("bcd"):
        shot.rigid(name, (0.0, 0.0, 0.15 + 0.3 * level), (0.8, 0.9, 0.3), mass)
    shot.ragdoll("a", (0.0, 0.0, 1.5), (0.2, 0.8, 0.16), 70.0)
    paths = np.array([centres(body) for body in shot.run().values()])
    assert paths[:, -1, 2] == pytest.approx([0.98, 0.15, 0.45, 0.75], abs=1e-3)
    assert paths[0, :, 2].min() > 0.97 and abs(paths[..., :2]).max() < 0.03
    assert np.array_equal(paths[:, -1], paths[:, -2])


@pytest.mark.parametrize("mass", [0.07, 70.0, 70_000.0])
def test_a_crate_of_any_weight_lands_on_ragdolls_and_lies_still(mass):
    shot = Shot(48, floor())
    for name, x in (("a", -0.2), ("b", 0.2)):
        shot.ragdoll(name, (x, 0.0, 0.08), (0.2, 1.2, 0.16), 70.0)
    shot.rigid("c", (0.0, 0.0, 0.6), (0.6, 0.6, 0.3), mass)
    path = centres(shot.run()["c"])
    assert path[8:] == pytest.approx(np.tile((0.0, 0.0, 0.31), (40, 1)), abs=3e-3)


def test_a_ragdoll_knocks_a_wall_down_and_no_brick_outruns_it():
    yard, brick = Yard(floor()), block(0.1, 0.2, 0.1)
    for row, column in np.ndindex(8, 6):
        yard.add(brick, (0.0, 0.2 * column - 0.55 + 0.1 * (row % 2), 0.05 + 0.1 * row), mass=1.0)
    points, moves = [(-0.6, y, 0.6) for y in (-0.4, 0.0, 0.4)], np.outer(range(36), (0.25, 0, 0))
    yard.puppets.append(CapsuleChain(points, moves, radius=0.08, mass=70.0))
    bricks = yard.run(36)[:, :, 3]
    assert bricks[-1, :, 2].max() < 0.5 and bricks[..., 2].min() > 0.045
    assert np.linalg.norm(np.diff(bricks, axis=0), axis=2).max() < 1.3 * 0.25
    assert yard.others["ragdoll"][-1, :, 3, 0].min() > 0.5


def test_whichever_is_animated_pushes_the_other_along():
    moves = np.outer(np.arange(24) / 24, (0.0, 1.0, 0.0))
    yard = Yard(floor())
    yard.puppets.append(lying(0.1, moves=moves, release=99))
    yard.add(block(0.4), (0.0, 0.4, 0.2), mass=20.0)
    assert yard.run(24)[-1, 0, 3] == pytest.approx(moves[-1] + (0.0, 0.25, 0.2), abs=2e-3)

    yard = Yard(floor())
    yard.puppets.append(lying(0.05))
    path = np.array([frame((0.0, y - 0.4, 0.2)) for y in moves[:, 1]])
    yard.add(block(2.0, 0.4, 0.4), path=path, release=99)
    yard.run(24)
    assert yard.others["ragdoll"][-1, :, 3, 1] == pytest.approx(moves[-1, 1] - 0.15, abs=2e-3)


def test_a_ragdoll_that_lands_on_a_sled_on_ice_shares_its_momentum():
    shot = Shot(16, (*floor(), 0.0, {"friction": 0.0}))
    shot.rigid("b", (0.0, 0.0, 0.025), (3.0, 1.5, 0.05), 10.0, (4.0, 0.0, 0.0))
    shot.ragdoll("a", (0.5, 0.0, 0.2), (0.2, 1.0, 0.16), 30.0)
    speeds = [24.0 * np.diff(centres(body)[-2:, 0])[0] for body in shot.run().values()]
    assert np.dot(speeds, (30.0, 10.0)) == pytest.approx(40.0, rel=0.01)
    assert speeds == pytest.approx([1.0, 1.0], abs=0.25)  # It is round, and still rolls.


def test_a_rope_and_a_ragdoll_both_load_one_platform():
    shot = Shot(48)
    shot.rigid("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.1), 20.0)
    shot.rope("c", (0.0, 0.0, 0.55), (0.0, 0.0, 1.0), 0.1, pins=(1, 1), holders=("", "b"))
    for name, x in (("a", -0.25), ("d", 0.25)):
        shot.ragdoll(name, (x, 0.0, 0.13), (0.2, 0.8, 0.16), 30.0)
    found = shot.run()
    assert centres(found["b"])[:, 2] == pytest.approx(0.0, abs=0.005)
    assert centres(found["a"])[:, 2] == pytest.approx(0.13, abs=0.01)


def load_on_a_soft_body(mass):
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
    return yard


@pytest.mark.parametrize("mass", [60.0, 65.0, 81.0, 86.5, 90.0])
def test_a_light_soft_body_under_a_heavy_load_stays_level(mass):
    (yard := load_on_a_soft_body(mass)).run(8)
    assert np.ptp(yard.others["jelly"][:, 1::2, 2], axis=1).max() < 1e-3  # Its top corners.


@pytest.mark.parametrize("mass", [0.05, 20.0, 60.0])
def test_a_body_rests_on_a_soft_body_and_dents_it_as_its_stiffness_says(mass):
    yard = load_on_a_soft_body(mass)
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
    window, solvers = Window(14, 1 / 24, Stage(())), StageSolvers(scene, 0)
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
